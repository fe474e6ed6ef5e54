//! The lists in which pip and conda record a package's files, which must stay true when files change.

mod conda;
mod outside;
mod python;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use offloadkit_core::Result;
use offloadkit_core::storage::{Bytes, total_size};
use sha2::{Digest, Sha256};

pub use outside::{OutsideRecords, records_in};
pub use python::{row as python_row, signed_record};

/// What a record says of a file's content.
#[derive(Clone, Copy)]
pub struct Seal {
    sha256: [u8; 32],
    size: u64,
}

/// The new seal of each file that changes, and `None` for each that goes.
pub type Changes = HashMap<PathBuf, Option<Seal>>;

/// Whose record a file is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Record {
    /// `NAME.dist-info/RECORD`.
    Python,
    /// `conda-meta/NAME.json`.
    Conda,
}

impl Seal {
    /// The seal of the file that `pieces` make up.
    pub fn of(pieces: &[Bytes]) -> Self {
        let mut hasher = Sha256::new();
        for piece in pieces {
            hasher.update(piece);
        }
        Self {
            sha256: hasher.finalize().into(),
            size: total_size(pieces) as u64,
        }
    }
}

impl Record {
    /// The kind of record that a file with this path is, if it is one.
    pub fn at(path: &Path) -> Option<Self> {
        let folder = path.parent()?.file_name()?.as_encoded_bytes();
        if folder.ends_with(python::FOLDER_ENDING.as_bytes()) && path.ends_with(python::FILE_NAME) {
            return Some(Self::Python);
        }
        let is_condas = folder == conda::FOLDER.as_bytes() && path.extension()? == conda::EXTENSION;
        is_condas.then_some(Self::Conda)
    }

    /// The files that a record lists, from the folder that holds its own. A damaged one lists none.
    pub fn files(self, content: &[u8]) -> Vec<PathBuf> {
        let names = match self {
            Self::Python => python::files(content),
            Self::Conda => conda::files(content),
        };
        names
            .unwrap_or_default()
            .into_iter()
            .map(PathBuf::from)
            .collect()
    }

    /// Sorts the record at `path` before those that may list it.
    pub fn order(path: &Path) -> impl Ord + use<> {
        (Self::at(path), std::cmp::Reverse(path.components().count()))
    }

    /// The new content of the record at `path`, or `None` if it lists nothing that changes.
    ///
    /// The paths in `changes` start from the same place as `path`.
    pub fn updated(self, path: &Path, content: &[u8], changes: &Changes) -> Result<Option<Bytes>> {
        // Both kinds name a file from the folder that holds their own.
        let base = path.ancestors().nth(2).unwrap_or(Path::new(""));
        let change_of = |name: &str| changes.get(&without_dots(&base.join(name))).copied();
        let updated = match self {
            Self::Python => python::updated(content, change_of),
            Self::Conda => conda::updated(content, change_of),
        };
        updated.map_err(|error| error.in_file(path))
    }
}

/// A record names a script as `../../bin/NAME`.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        let goes_back = component == Component::ParentDir && plain.file_name().is_some();
        if goes_back {
            plain.pop();
        } else if component != Component::CurDir {
            plain.push(component);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    fn updated(path: &str, content: &str) -> Option<String> {
        let changes = Changes::from([
            ("lib/site/a,b".into(), Some(Seal::of(&[]))),
            ("bin/gone".into(), None),
        ]);
        let path = Path::new(path);
        let updated = Record::at(path)
            .unwrap()
            .updated(path, content.as_bytes(), &changes);
        updated
            .unwrap()
            .map(|bytes| String::from_utf8(bytes.into()).unwrap())
    }

    #[test]
    fn only_the_rows_of_changed_files_differ() {
        let old = "\"same\",x,1\r\n\"a,b\",sha256=old,9\r\n../../bin/gone,x,1\r\nlast,,";
        let new = "\"same\",x,1\r\n\"a,b\",sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0\r\nlast,,";
        assert_eq!(
            updated("lib/site/demo-1.dist-info/RECORD", old).unwrap(),
            new
        );
        assert_eq!(
            updated("elsewhere/site/demo-1.dist-info/RECORD", "\"a,b\",x,1\n"),
            None
        );
    }

    #[test]
    fn condas_record_loses_a_file_from_both_its_lists() {
        let old = r#"{"files": ["bin/gone", "lib/site/a,b"], "paths_data": {"paths": [
            {"_path": "bin/gone"}, {"_path": "lib/site/a,b", "sha256": "old", "size_in_bytes": 9}]}}"#;
        let new = updated("conda-meta/demo-1-0.json", old).unwrap();
        let empty_digest = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
        let paths = serde_json::json!([{"_path": "lib/site/a,b", "sha256": empty_digest, "size_in_bytes": 0}]);
        let expected =
            serde_json::json!({"files": ["lib/site/a,b"], "paths_data": {"paths": paths}});
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&new).unwrap(),
            expected
        );
    }
}
