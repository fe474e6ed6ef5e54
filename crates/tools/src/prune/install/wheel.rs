//! Pruning a wheel. Members that do not change are copied as they are stored.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use offloadkit_core::format::wheel::Wheel;
use offloadkit_core::format::{self, Contents, Scope, WheelWriter};
use offloadkit_core::storage::{Bytes, FileReader};
use offloadkit_core::{Error, Result};
use parking_lot::Mutex;

use super::decision::{Decision, Outcome};
use super::{Item, Report, Service, Store, find_comgr, judge_all, names};
use crate::output::{nameless_file_near, write_failure};
use crate::prune::{Choice, Destination, Placement, Refusal};
use crate::scan::is_conda_package;
use crate::{Input, Output, Progress, tar_stream};

/// A wheel's members. An item's index is its member's.
struct WheelStore<'a> {
    wheel: Wheel,
    items: Vec<Item>,
    files: FileReader,
    /// A path in the folder that takes the work in progress.
    workplace: &'a Path,
    /// For each member that changes, a zip file with its new content alone.
    staged: Mutex<BTreeMap<usize, Wheel>>,
}

pub fn prune(
    input: &Input,
    choice: &Choice<'_>,
    destination: &Destination,
    progress: &dyn Progress,
) -> Result<Report, Refusal> {
    let in_folder = in_named_folder(input, destination);
    let destination = in_folder.as_ref().unwrap_or(destination);
    let place = Placement::new(input, destination)?;
    let locate = |error| input.locate(error);
    let refusal = || {
        let cause = "a conda package or a tar file cannot be pruned; install or unpack it, and prune that folder";
        locate(Error::unsupported(cause)).into()
    };
    if tar_stream::may_be(&input.read()?) {
        return Err(refusal());
    }
    let tree = input.walk(Scope::EVERYTHING)?;
    let wheel = tree.open_wheel().map_err(locate)?;
    if is_conda_package(&wheel) {
        return Err(refusal());
    }
    let service = Service::of_input(input, choice)?;

    // Only compressing the members tells the result's size, so a dry run does that too.
    let temporary = std::env::temp_dir().join("wheel");
    let store = WheelStore::new(wheel, input.files(), place.path().unwrap_or(&temporary));
    let (outcomes, _) = judge_all(input, &store, choice, progress)?;
    let result = store.finish(&outcomes)?;
    let result = result.unwrap_or_else(|| tree.root.bytes.clone());

    let mut report = Report::new(&store.items, &outcomes, service.unserved.clone());
    report.bytes_before = tree.root.bytes.len() as u64;
    report.bytes_after = result.len() as u64;
    let written = Input::in_memory(input.path(), result.clone(), input.files());
    service.check_is_kept_in(&written).map_err(locate)?;

    // Each changed member has been read back already.
    let losses = place.write(&[result], |_| Ok(()))?;
    report.warnings.extend(losses);
    Ok(report)
}

/// pip goes by a wheel's file name. So an output that is a folder gets a wheel of the input's name.
fn in_named_folder(input: &Input, destination: &Destination) -> Option<Destination> {
    let Destination::New(Output::Path(path)) = destination else {
        return None;
    };
    let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    let name = input.path().file_name().filter(|_| is_folder)?;
    Some(Destination::New(Output::Path(path.join(name))))
}

impl<'a> WheelStore<'a> {
    fn new(mut wheel: Wheel, files: FileReader, workplace: &'a Path) -> Self {
        let mut items = Vec::new();
        for index in 0..wheel.member_count() {
            let path = PathBuf::from(wheel.member_name(index));
            items.push(Item::new(path, wheel.member_size(index)));
        }
        Self {
            wheel,
            items,
            files,
            workplace,
            staged: Mutex::default(),
        }
    }

    /// The new wheel, or `None` if no member changes.
    fn finish(&self, outcomes: &[Outcome]) -> Result<Option<Bytes>> {
        let goes = |outcome: &Outcome| matches!(outcome.decision, Decision::Remove(_));
        if self.staged.lock().is_empty() && !outcomes.iter().any(goes) {
            return Ok(None);
        }
        let mut staying: Vec<usize> = (0..outcomes.len()).collect();
        staying.retain(|&index| !goes(&outcomes[index]));

        let mut staged = self.staged.lock();
        let mut original = self.wheel.clone();
        let wheel = self.write_zip(|writer| {
            for index in staying {
                match staged.get_mut(&index) {
                    Some(zip) => writer.copy(zip, 0)?,
                    None => writer.copy(&mut original, index)?,
                }
            }
            Ok(())
        });
        wheel.map(Some)
    }

    /// The zip file that `fill` makes. It lies on disk, with no name.
    fn write_zip(
        &self,
        fill: impl FnOnce(&mut WheelWriter<BufWriter<&File>>) -> io::Result<()>,
    ) -> Result<Bytes> {
        let write = || -> io::Result<File> {
            let file = nameless_file_near(self.workplace)?;
            let mut writer = WheelWriter::new(BufWriter::new(&file));
            fill(&mut writer)?;
            writer.finish()?;
            Ok(file)
        };
        let file = write().map_err(|error| write_failure(error, self.workplace))?;
        let length = file.metadata()?.len();
        self.files.read_range(&file, 0, length as usize)
    }
}

impl Store for WheelStore<'_> {
    fn items(&self) -> &[Item] {
        &self.items
    }

    fn files(&self) -> FileReader {
        self.files
    }

    fn workplace(&self) -> Option<&Path> {
        Some(self.workplace)
    }

    fn walk(&self, index: usize) -> Result<Option<Contents>> {
        let scope = names::as_found(&self.items[index].path).scope();
        let is_wanted = |start: &[u8]| scope.text || format::may_hold_code(start);
        let content = self.wheel.clone().read_member(index, is_wanted)?;
        let walk = |content| format::walk_within(&content, scope, self.wheel.budget());
        content.map(walk).transpose()
    }

    fn read(&self, index: usize) -> Result<Bytes> {
        let content = self.wheel.clone().read_whole_member(index);
        content.map_err(|error: Error| error.in_file(&self.items[index].path))
    }

    fn stage(&self, index: usize, pieces: &[Bytes]) -> Result<Option<Bytes>> {
        let mut original = self.wheel.clone();
        let file = self.write_zip(|writer| writer.replace(&mut original, index, pieces))?;
        let mut zip = format::walk(&file, Scope::EVERYTHING)?.open_wheel()?;
        let written = zip.read_whole_member(0)?;
        self.staged.lock().insert(index, zip);
        Ok(Some(written))
    }

    fn has_outside_records(&self) -> bool {
        false
    }

    fn own_comgr(&self) -> Result<Option<Box<dyn AsRef<Path>>>> {
        let Some(index) = find_comgr(&self.items) else {
            return Ok(None);
        };
        let copy = tempfile::NamedTempFile::new()?.into_temp_path();
        std::fs::write(&copy, self.read(index)?).map_err(|error| write_failure(error, &copy))?;
        Ok(Some(Box::new(copy)))
    }
}
