//! Pruning a folder: where the result goes, and the order of the steps.

use std::fs;
use std::path::{Path, PathBuf};

use offloadkit_core::format::{self, Contents};
use offloadkit_core::storage::{Bytes, FileReader, total_size};
use offloadkit_core::{Error, Result};

use super::commit::set_times;
use super::listing::Listing;
use super::mirror::{Mirror, Purpose};
use super::{Decide, Item, Report, Service, Store, find_comgr, names, records};
use crate::output::{Claim, behind_links, write_failure};
use crate::prune::{Choice, Destination, Refusal, comgr_beside};
use crate::records::OutsideRecords;
use crate::walk::LEFTOVER;
use crate::{Input, Output, Progress};

/// A folder's files, and the mirror that takes the changed ones.
struct FolderStore<'a> {
    listing: &'a Listing,
    files: FileReader,
    /// `None` in a dry run.
    mirror: Option<&'a Mirror<'a>>,
    outside_records: &'a OutsideRecords,
}

pub(super) fn change(
    input: &Input,
    choice: &Choice<'_>,
    destination: &Destination,
    progress: &dyn Progress,
    decide: Decide<'_>,
) -> Result<Report, Refusal> {
    let is_in_place = matches!(destination, Destination::InPlace);
    let _claim = is_in_place.then(|| Claim::on(input.path())).transpose()?;
    let listing = Listing::of(input.path())?;
    let report = choice.until_it_fits(|choice| {
        change_listed(input, &listing, choice, destination, progress, decide)
    });
    if is_in_place {
        for folder in &listing.folders {
            // It may have gone, or belong to someone else.
            let _ = set_times(&listing.top.join(&folder.path), &folder.status);
        }
    }
    report
}

fn change_listed(
    input: &Input,
    listing: &Listing,
    choice: &Choice<'_>,
    destination: &Destination,
    progress: &dyn Progress,
    decide: Decide<'_>,
) -> Result<Report, Refusal> {
    let outside_records = match destination {
        Destination::InPlace => OutsideRecords::around(&listing.top),
        Destination::Nowhere | Destination::New(_) => OutsideRecords::default(),
    };
    let purpose = match destination {
        Destination::Nowhere => None,
        Destination::InPlace => Some(Purpose::Update),
        Destination::New(output) => Some(Purpose::Copy(new_folder(&listing.top, output)?)),
    };
    let service = Service::of_input(input, choice)?;
    let mirror = purpose.map(|purpose| Mirror::new(listing, purpose));
    let mirror = mirror.transpose()?;

    let store = FolderStore {
        listing,
        outside_records: &outside_records,
        files: input.files(),
        mirror: mirror.as_ref(),
    };
    let mut outcomes = decide(&store, choice)?;
    let changes = records::update(&store, &mut outcomes)?;
    let mut report = Report::new(&listing.items, &outcomes, service.unserved.clone());
    choice.check_fits(report.bytes_after, &report.effects)?;
    for path in &listing.leftovers {
        report
            .warnings
            .push(format!("{}: {LEFTOVER}", path.display()));
    }
    if let Some(mirror) = mirror {
        mirror.complete(&outcomes, progress)?;
        let checked = service.check_is_kept_in(&Input::at(mirror.path(), input.files()));
        checked.map_err(|error| input.locate(error))?;
        let from_root = |(path, change)| (listing.top.join(path), change);
        let changes = changes.into_iter().map(from_root).collect();
        let warnings = outside_records.update_with(changes, || mirror.commit(&outcomes))?;
        report.warnings.extend(warnings);
    }
    Ok(report)
}

/// The folder to make, behind any links. Nothing may be there yet but an empty folder.
fn new_folder(input: &Path, output: &Output) -> Result<PathBuf, Refusal> {
    let refusal = |cause| Error::invalid_argument(cause).in_file(output.name());
    let Output::Path(path) = output else {
        return Err(refusal("the output must be a folder").into());
    };
    // This drops a final slash.
    let path: PathBuf = path.components().collect();
    let real_path = behind_links(&path).map_err(|error| write_failure(error, &path))?;
    if real_path == input {
        return Err(Refusal::OutputIsInput(refusal("the output is the input")));
    }
    if real_path.starts_with(input) {
        return Err(refusal("the output lies inside the input").into());
    }
    let is_empty_folder = fs::read_dir(&real_path).is_ok_and(|mut names| names.next().is_none());
    if real_path.exists() && !is_empty_folder {
        return Err(refusal("the output exists already, and is not an empty folder").into());
    }
    Ok(real_path)
}

impl Store for FolderStore<'_> {
    fn items(&self) -> &[Item] {
        &self.listing.items
    }

    fn files(&self) -> FileReader {
        self.files
    }

    fn workplace(&self) -> Option<&Path> {
        self.mirror.map(Mirror::path)
    }

    fn walk(&self, index: usize) -> Result<Option<Contents>> {
        let path = &self.items()[index].path;
        let input = Input::at(self.listing.top.join(path), self.files);
        let scope = input.beside(names::as_found(path).scope());
        format::walk(&self.read(index)?, scope).map(Some)
    }

    fn read(&self, index: usize) -> Result<Bytes> {
        let item = &self.items()[index];
        // Reading one of the kernel's files, which claim to be empty, might never end.
        if item.size == 0 {
            return Ok(Bytes::new());
        }
        self.files.read_whole(&self.listing.top.join(&item.path))
    }

    fn stage(&self, index: usize, pieces: &[Bytes]) -> Result<Option<Bytes>> {
        let Some(mirror) = self.mirror else {
            return Ok(None);
        };
        let file = mirror.write(index, pieces)?;
        self.files
            .read_range(&file, 0, total_size(pieces))
            .map(Some)
    }

    fn deflates(&self) -> bool {
        false
    }

    fn has_outside_records(&self) -> bool {
        !self.outside_records.is_empty()
    }

    fn own_comgr(&self) -> Result<Option<Box<dyn AsRef<Path>>>> {
        let top = &self.listing.top;
        let inside = find_comgr(self.items()).map(|index| top.join(&self.items()[index].path));
        Ok(inside
            .or_else(|| comgr_beside(top))
            .map(|path| Box::new(path) as _))
    }
}
