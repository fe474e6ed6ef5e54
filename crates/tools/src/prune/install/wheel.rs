//! Pruning a wheel. Members that do not change are copied as they are stored.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use offloadkit_core::format::wheel::{Wheel, WheelWriter};
use offloadkit_core::format::{self, Contents};
use offloadkit_core::storage::{Bytes, FileReader};
use offloadkit_core::{Error, Result};
use parking_lot::Mutex;

use super::fate::{Fate, Outcome};
use super::record::{self, Seal};
use super::{Item, Report, SCOPE, Service, Store, judge_all};
use crate::output::{Outputs, folder_of, nameless_file_near, write_failure};
use crate::prune::{Choice, Destination, Refusal, output_path, rights_of};
use crate::{Input, Output, Progress};

/// A wheel's members. An item's index is its member's.
struct WheelStore<'a> {
    wheel: Wheel,
    items: Vec<Item>,
    files: FileReader,
    /// A path in the folder that takes the work in progress.
    workplace: &'a Path,
    staged: Mutex<BTreeMap<usize, Staged>>,
}

/// A member's new content.
struct Staged {
    /// A zip file with that one member.
    zip: Wheel,
    seal: Seal,
}

pub fn prune(
    input: &Input,
    choice: &Choice<'_>,
    destination: &Destination,
    progress: &dyn Progress,
) -> Result<Report, Refusal> {
    let in_folder = in_named_folder(input, destination);
    let destination = in_folder.as_ref().unwrap_or(destination);
    let output = output_path(input, destination)?;
    let locate = |error| input.locate(error);
    let tree = input.walk(SCOPE)?;
    let wheel = Wheel::open(&tree).map_err(locate)?;
    let service = Service::of_input(input, choice)?;

    // Only compressing the members tells the result's size, so a dry run does that too.
    let temporary = std::env::temp_dir().join("wheel");
    let store = WheelStore::new(wheel, input.files(), output.as_ref().unwrap_or(&temporary));
    let mut outcomes = judge_all(&store, choice, progress)?;
    let result = store.finish(&mut outcomes)?;
    let result = result.unwrap_or_else(|| tree.root.bytes.clone());

    let mut report = Report::new(&store.items, &outcomes, service.unserved.clone());
    report.bytes_before = tree.root.bytes.len() as u64;
    report.bytes_after = result.len() as u64;
    let written = Input::in_memory(input.path(), result.clone(), input.files());
    service.check_is_kept_in(&written).map_err(locate)?;

    if let Some(output) = &output {
        let mut outputs = Outputs::default();
        outputs.create_folder(folder_of(output))?;
        let rights = rights_of(input, destination).map_err(locate)?;
        let staged = outputs.stage_with(output, &[result], rights)?;
        let lost = staged.lost_rights.iter();
        report
            .warnings
            .extend(lost.map(|lost| format!("could not keep {lost}")));
        let has_other_names = output.metadata().is_ok_and(|status| status.nlink() > 1);
        if has_other_names && matches!(destination, Destination::InPlace) {
            report
                .warnings
                .push("its other hard links keep the old bytes".into());
        }
        outputs.commit()?;
    }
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
    fn finish(&self, outcomes: &mut [Outcome]) -> Result<Option<Bytes>> {
        let goes = |outcome: &Outcome| matches!(outcome.fate, Fate::Goes(_));
        if self.staged.lock().is_empty() && !outcomes.iter().any(goes) {
            return Ok(None);
        }
        let mut records = Vec::new();
        for (index, outcome) in outcomes.iter_mut().enumerate() {
            let name = self.wheel.member_name(index);
            if record::is_signature(&name) {
                outcome.fate = Fate::Goes("it signs the RECORD, which changes".into());
            } else if record::is_record(&name) {
                records.push(index);
            }
        }
        let mut staying: Vec<usize> = (0..outcomes.len()).collect();
        staying.retain(|&index| !goes(&outcomes[index]));
        for index in records {
            self.stage(index, &[self.new_record(index, &staying)?])?;
        }

        let mut staged = self.staged.lock();
        let mut original = self.wheel.clone();
        let wheel = self.write_zip(|writer| {
            for index in staying {
                match staged.get_mut(&index) {
                    Some(Staged { zip, .. }) => writer.copy(zip, 0)?,
                    None => writer.copy(&mut original, index)?,
                }
            }
            Ok(())
        });
        wheel.map(Some)
    }

    /// A member that does not change keeps its row, so an installer can still tell if it was altered.
    fn new_record(&self, record_index: usize, members: &[usize]) -> Result<Bytes> {
        let mut old_seals = record::read(&self.read(record_index)?)?;
        let staged = self.staged.lock();
        let mut rows = Vec::new();
        for &index in members {
            let name = self.wheel.member_name(index);
            let seal = match (staged.get(&index), old_seals.remove(&name)) {
                _ if name.ends_with('/') => continue,
                _ if index == record_index => Seal::default(),
                (Some(new), _) => new.seal.clone(),
                (None, Some(old)) => old,
                (None, None) => Seal::of(&[self.read(index)?]),
            };
            rows.push((name, seal));
        }
        record::write(&rows)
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
        let mut wheel = self.wheel.clone();
        wheel.walk_member(index, SCOPE, format::may_hold_code)
    }

    fn read(&self, index: usize) -> Result<Bytes> {
        let content = self.wheel.clone().read_whole_member(index);
        content.map_err(|error: Error| error.in_file(&self.items[index].path))
    }

    fn stage(&self, index: usize, pieces: &[Bytes]) -> Result<Option<Bytes>> {
        let mut original = self.wheel.clone();
        let file = self.write_zip(|writer| writer.replace(&mut original, index, pieces))?;
        let mut zip = Wheel::open(&format::walk(&file, SCOPE)?)?;
        let written = zip.read_whole_member(0)?;
        let seal = Seal::of(pieces);
        self.staged.lock().insert(index, Staged { zip, seal });
        Ok(Some(written))
    }
}
