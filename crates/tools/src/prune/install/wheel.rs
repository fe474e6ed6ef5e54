//! Pruning a wheel. Members that do not change are copied as they are stored.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use offloadkit_core::format::wheel::Wheel;
use offloadkit_core::format::{self, Contents, Scope, WheelWriter, write_deflated_member};
use offloadkit_core::storage::{Bytes, FileReader, total_size};
use offloadkit_core::{Error, Result};
use parking_lot::Mutex;

use super::decision::{Decision, Outcome};
use super::{Decide, Item, Report, Service, Store, find_comgr, judge_all, names, records};
use crate::output::{nameless_file_near, write_failure};
use crate::prune::{Choice, Destination, Placement, Refusal};
use crate::scan::is_conda_package;
use crate::shelf::{Spool, place_for};
use crate::split::Variant;
use crate::{Input, Output, Progress, deflate, tar_stream};

/// A wheel from which others are made. However many those are, a large member is inflated once.
pub struct Source {
    input: Input,
    tree: Contents,
    /// A path in the folder that takes the work in progress.
    workplace: PathBuf,
}

/// A wheel's members. An item's index is its member's.
struct WheelStore<'a> {
    source: &'a Source,
    wheel: Wheel,
    items: Vec<Item>,
    /// For each member that changes, a zip file with its new content alone.
    staged: Mutex<BTreeMap<usize, Wheel>>,
}

pub(super) fn change(
    input: &Input,
    choice: &Choice<'_>,
    destination: &Destination,
    decide: Decide<'_>,
) -> Result<Report, Refusal> {
    let in_folder = in_named_folder(input, destination);
    let place = Placement::new(input, in_folder.as_ref().unwrap_or(destination))?;
    let source = Source::open(input, place.path())?;
    // Only compressing the members tells the result's size, so a dry run does that too.
    let (mut report, result) = source.make(choice, None, decide)?;
    // Each changed member has been read back already.
    report.warnings.extend(place.write(&[result], |_| Ok(()))?);
    Ok(report)
}

impl Source {
    /// `output` is where the results will go, if anywhere.
    pub fn open(input: &Input, output: Option<&Path>) -> Result<Self> {
        let refusal = || {
            let cause = "a conda package or a tar file cannot be changed; install or unpack it, and name that folder";
            input.locate(Error::unsupported(cause))
        };
        if tar_stream::may_be(&input.read()?) {
            return Err(refusal());
        }
        let spool = Arc::new(Spool::near(output, input.files()));
        let source = Self {
            input: input.clone().with_spool(Some(spool)),
            tree: input.walk(Scope::EVERYTHING)?,
            workplace: place_for(output),
        };
        if is_conda_package(&source.wheel()?) {
            return Err(refusal());
        }
        Ok(source)
    }

    /// Its members. Each call has a budget of its own, since each result reads them all again.
    pub fn wheel(&self) -> Result<Wheel> {
        self.open_zip(&self.tree.root.bytes)
    }

    fn open_zip(&self, file: &Bytes) -> Result<Wheel> {
        let wheel = format::walk(file, Scope::EVERYTHING)?.open_wheel();
        Ok(wheel
            .map_err(|error| self.input.locate(error))?
            .with_spool(self.input.spool()))
    }

    /// A pruned wheel that goes by the names of `variant`.
    pub fn prune_as(
        &self,
        choice: &Choice<'_>,
        variant: &Variant,
        progress: &dyn Progress,
    ) -> Result<(Report, Bytes), Refusal> {
        self.make(choice, Some(variant), &|store, choice| {
            judge_all(&self.input, store, choice, progress)
        })
    }

    fn make(
        &self,
        choice: &Choice<'_>,
        variant: Option<&Variant>,
        decide: Decide<'_>,
    ) -> Result<(Report, Bytes), Refusal> {
        let input = &self.input;
        let service = Service::of_input(input, choice)?;
        let (report, result) = choice.until_it_fits(|choice| {
            let store = WheelStore::new(self)?;
            let mut outcomes = decide(&store, choice)?;
            records::update(&store, &mut outcomes)?;
            let result = store.finish(&outcomes, variant)?;
            let mut report = Report::new(&store.items, &outcomes, service.unserved.clone());
            report.bytes_before = self.tree.root.bytes.len() as u64;
            report.bytes_after = result.len() as u64;
            choice.check_fits(report.bytes_after, &report.effects)?;
            Ok((report, result))
        })?;
        let written = Input::in_memory(input.path(), result.clone(), input.files());
        let checked = service.check_is_kept_in(&written.with_spool(input.spool()));
        checked.map_err(|error| input.locate(error))?;
        Ok((report, result))
    }

    /// What `fill` writes into a file on disk, with no name.
    fn write_file(&self, fill: impl FnOnce(&File) -> io::Result<()>) -> Result<Bytes> {
        let unwritable = |error| write_failure(error, &self.workplace);
        let file = nameless_file_near(&self.workplace).map_err(unwritable)?;
        fill(&file).map_err(unwritable)?;
        let length = file.metadata()?.len();
        self.input.files().read_range(&file, 0, length as usize)
    }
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
    fn new(source: &'a Source) -> Result<Self> {
        let mut wheel = source.wheel()?;
        let mut items = Vec::new();
        for index in 0..wheel.member_count() {
            let path = PathBuf::from(wheel.member_name(index));
            items.push(Item::new(path, wheel.member_size(index)));
        }
        Ok(Self {
            source,
            wheel,
            items,
            staged: Mutex::default(),
        })
    }

    /// The new wheel.
    fn finish(&self, outcomes: &[Outcome], variant: Option<&Variant>) -> Result<Bytes> {
        let mut staged = self.staged.lock();
        let mut staying: Vec<usize> = (0..outcomes.len()).collect();
        staying.retain(|&index| !matches!(outcomes[index].decision, Decision::Remove(_)));
        if staged.is_empty() && staying.len() == outcomes.len() && variant.is_none() {
            return Ok(self.source.tree.root.bytes.clone());
        }
        let mut original = self.wheel.clone();
        let mut new_members = Vec::new();
        if let Some(variant) = variant {
            new_members = variant.new_members(|index| match staged.get_mut(&index) {
                Some(zip) => zip.read_whole_member(0),
                None => original.read_whole_member(index),
            })?;
            staying.retain(|&index| !variant.supersedes(&original.member_name(index)));
        }

        self.source.write_file(|file| {
            let mut writer = WheelWriter::new(BufWriter::new(file));
            for index in staying {
                let name = original.member_name(index);
                let name = variant.map_or(name.clone(), |variant| variant.rename(&name));
                match staged.get_mut(&index) {
                    Some(zip) => writer.copy(zip, 0, &name)?,
                    None => writer.copy(&mut original, index, &name)?,
                }
            }
            for member in new_members {
                writer.add_like(&mut original, member.model, &member.name, &member.content)?;
            }
            writer.finish()
        })
    }
}

impl Store for WheelStore<'_> {
    fn items(&self) -> &[Item] {
        &self.items
    }

    fn files(&self) -> FileReader {
        self.source.input.files()
    }

    fn workplace(&self) -> Option<&Path> {
        Some(&self.source.workplace)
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
        let size = total_size(pieces) as u64;
        let fill = |file: &File| {
            write_deflated_member(file, &mut original, index, size, |out| {
                deflate::write(pieces, out)
            })
        };
        let mut zip = self.source.open_zip(&self.source.write_file(fill)?)?;
        let written = zip.read_whole_member(0)?;
        self.staged.lock().insert(index, zip);
        Ok(Some(written))
    }

    fn deflates(&self) -> bool {
        true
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
