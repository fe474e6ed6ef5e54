//! Where a changed file goes, and how it gets there. `replace` and a wheel go the same way.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};

use super::Refusal;
use crate::output::{Claim, Outputs, Rights, Succession, behind_links, folder_of};
use crate::records::{Changes, OutsideRecords, Seal};
use crate::{Input, Output};

/// Where the pruned file goes.
pub enum Destination {
    /// Nowhere: only the report is wanted.
    Nowhere,
    /// A regular file or, for a folder, a new folder. It is not the input.
    New(Output),
    /// Over the input.
    InPlace,
}

/// A destination that has been found to make sense. If it is the input, no other job may change that.
pub struct Placement<'a> {
    input: &'a Input,
    /// `None` in a dry run.
    path: Option<PathBuf>,
    /// Held if the input is changed in place.
    claim: Option<Claim>,
}

impl<'a> Placement<'a> {
    /// Call this before reading the input.
    pub fn new(input: &'a Input, destination: &Destination) -> Result<Self, Refusal> {
        if input.is_on_disk() {
            input
                .path()
                .metadata()
                .map_err(|error| input.locate(error.into()))?;
        }
        let path = output_path(input, destination)?;
        let is_in_place = matches!(destination, Destination::InPlace);
        let claim = is_in_place.then(|| Claim::on(input.path())).transpose()?;
        Ok(Self { input, path, claim })
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Writes the file, has `read_back` check it and gives it its name. Says what was not carried over.
    pub fn write(
        &self,
        pieces: &[Bytes],
        read_back: impl FnOnce(&File) -> Result<()>,
    ) -> Result<Vec<String>> {
        let Some(path) = &self.path else {
            return Ok(Vec::new());
        };
        let mut outputs = Outputs::default();
        outputs.create_folder(folder_of(path))?;
        let rights = self.rights().map_err(|error| self.input.locate(error))?;
        let staged = outputs.stage_with(path, pieces, rights)?;
        read_back(&staged.file)?;
        if self.claim.is_none() {
            outputs.commit()?;
            return Ok(Vec::new());
        }

        let mut losses = Vec::new();
        match path.metadata().map_or(1, |status| status.nlink()) {
            0 | 1 => {}
            2 => losses.push("1 other hard link keeps the old bytes".into()),
            names => losses.push(format!("{} other hard links keep the old bytes", names - 1)),
        }
        losses.extend(
            staged
                .lost_rights
                .iter()
                .map(|lost| format!("could not keep {lost}")),
        );

        let records = OutsideRecords::around(path);
        let mut changes = Changes::new();
        if !records.is_empty() {
            changes.insert(path.clone(), Some(Seal::of(pieces)));
        }
        records.update_with(changes, || outputs.commit())?;
        Ok(losses)
    }

    /// What the new file takes over from the input, if that is a regular file.
    fn rights(&self) -> Result<Option<Rights>> {
        if !self.input.is_on_disk() || !self.input.path().is_file() {
            return Ok(None);
        }
        let succession = match self.claim {
            Some(_) => Succession::Revision,
            None => Succession::Copy,
        };
        Ok(Some(Rights::of(self.input.path(), succession)?))
    }
}

/// The regular file to write, behind any links.
fn output_path(input: &Input, destination: &Destination) -> Result<Option<PathBuf>, Refusal> {
    let over_input = Output::Path(input.path().into());
    let output = match destination {
        Destination::Nowhere => return Ok(None),
        Destination::New(output) => output,
        Destination::InPlace => &over_input,
    };
    let refusal = |cause| Error::invalid_argument(cause).in_file(output.name());

    let is_in_place = matches!(destination, Destination::InPlace);
    let has_a_place = input.is_on_disk() || !is_in_place;
    let Some(path) = output.regular_file()?.filter(|_| has_a_place) else {
        let cause = "the output must be a regular file, since it is read back and checked";
        return Err(refusal(cause).into());
    };
    if !is_in_place && behind_links(input.path()).is_ok_and(|input| input == path) {
        return Err(Refusal::OutputIsInput(refusal("the output is the input")));
    }
    Ok(Some(path))
}
