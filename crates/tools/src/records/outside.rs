//! The records of an environment, when only a folder or a file inside it is changed in place.

use std::fs;
use std::path::{Path, PathBuf};

use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};

use super::{Changes, Record, Seal, conda, python};
use crate::output::{Claim, Outputs, Rights, Succession};

/// The records in the folders around a file or a folder.
#[derive(Default)]
pub struct OutsideRecords {
    paths: Vec<PathBuf>,
}

impl OutsideRecords {
    /// Those around `input`, which is absolute and free of links.
    pub fn around(input: &Path) -> Self {
        let records = input.ancestors().skip(1).flat_map(records_in);
        let mut paths: Vec<PathBuf> = records.map(|(_, path)| path).collect();
        paths.retain(|path| !path.starts_with(input));
        paths.sort_by_cached_key(|path| (Record::order(path), path.clone()));
        Self { paths }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Runs `commit`, which makes `changes`, and updates the records that list those absolute paths.
    ///
    /// Their new content is written first, so a record that cannot be replaced stops it all.
    pub fn update_with<T>(
        &self,
        mut changes: Changes,
        commit: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let outputs = Outputs::default();
        let mut claims = Vec::new();
        for path in &self.paths {
            // What we cannot read is no record of ours, and most list nothing that changes.
            if !matches!(updated(path, &changes), Ok(Some(_))) {
                continue;
            }
            // Another job may be changing another file of the same package.
            claims.push(Claim::on(path)?);
            let pieces = Vec::from_iter(updated(path, &changes)?);
            if !pieces.is_empty() {
                let rights = Rights::of(path, Succession::Revision)?;
                outputs.stage_with(path, &pieces, Some(rights))?;
                changes.insert(path.clone(), Some(Seal::of(&pieces)));
            }
        }
        let committed = commit()?;
        outputs.commit()?;
        Ok(committed)
    }
}

/// The records whose paths start from `folder`.
pub fn records_in(folder: &Path) -> Vec<(Record, PathBuf)> {
    let of_python = paths_in(folder).map(|beside| beside.join(python::FILE_NAME));
    let paths = of_python.chain(paths_in(&folder.join(conda::FOLDER)));
    let records = paths.filter_map(|path| Some((Record::at(&path)?, path)));
    records.filter(|(_, path)| path.is_file()).collect()
}

fn updated(path: &Path, changes: &Changes) -> Result<Option<Bytes>> {
    let content = fs::read(path).map_err(|error| Error::from(error).in_file(path))?;
    Record::at(path).map_or(Ok(None), |record| record.updated(path, &content, changes))
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
