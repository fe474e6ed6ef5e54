//! Which package a file belongs to.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::records::{Record, records_in};

/// Names packages, and reads the records of each folder once.
#[derive(Default)]
pub struct Packages {
    /// For each folder that was looked at, the package of every path that its records list.
    by_folder: HashMap<PathBuf, HashMap<PathBuf, String>>,
}

impl Packages {
    /// Such as `torch 2.9.1`. A file or folder of no package goes by its own name.
    pub fn name_of(&mut self, path: &Path) -> String {
        let path = std::path::absolute(path).unwrap_or(path.into());
        for above in path.ancestors().skip(1) {
            if above.is_file() {
                return name_of_archive(above);
            }
            let owners = self
                .by_folder
                .entry(above.into())
                .or_insert_with(|| owners_in(above));
            if let Some(package) = path
                .strip_prefix(above)
                .ok()
                .and_then(|below| owners.get(below))
            {
                return package.clone();
            }
        }
        file_name(&path)
    }
}

fn owners_in(folder: &Path) -> HashMap<PathBuf, String> {
    let mut owners = HashMap::new();
    for (kind, record) in records_in(folder) {
        let package = match kind {
            Record::Python => python_name(&file_stem(record.parent().unwrap_or(&record))),
            Record::Conda => conda_name(&file_stem(&record)),
        };
        for file in kind.files(&fs::read(&record).unwrap_or_default()) {
            // A folder of files for one GPU each is judged as a whole.
            for path in file.ancestors() {
                if owners.insert(path.to_owned(), package.clone()).is_some() {
                    break;
                }
            }
        }
    }
    owners
}

fn name_of_archive(path: &Path) -> String {
    let name = file_name(path);
    if let Some(stem) = name.strip_suffix(".whl") {
        return python_name(stem);
    }
    let stem = name
        .strip_suffix(".conda")
        .or(name.strip_suffix(".tar.bz2"));
    stem.map_or(name.clone(), conda_name)
}

/// From `NAME-VERSION`, which tags may follow.
fn python_name(stem: &str) -> String {
    stem.split('-').take(2).collect::<Vec<_>>().join(" ")
}

/// From `NAME-VERSION-BUILD`, in which the name may have dashes.
fn conda_name(stem: &str) -> String {
    match stem.rsplitn(3, '-').collect::<Vec<_>>()[..] {
        [_build, version, name] => format!("{name} {version}"),
        _ => stem.into(),
    }
}

fn file_stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

/// The last part of a path.
pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or(path.as_os_str())
        .to_string_lossy()
        .into()
}
