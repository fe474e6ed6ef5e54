//! Where archives are read from: the disk, or the members of wheels.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};
use std::{io, iter};

use super::archive::{HEADER_SIZE, MAGIC};
use crate::format::wheel::Wheel;
use crate::storage::{Bytes, FileReader};
use crate::{Error, Result};

/// Some folders of files. The paths come from a marker, and so may name anything.
pub trait Source {
    /// The names in a folder. One that does not exist has none.
    fn names_in(&self, folder: &Path) -> Result<Vec<OsString>>;

    /// The one path by which the file at `path` is known, if there is such a file.
    fn find(&self, path: &Path) -> Option<PathBuf>;

    /// The content of a file that was found, unless its first bytes show it to be no archive.
    fn read_archive(&self, path: &Path) -> Result<Option<Bytes>>;
}

/// The file system.
pub struct Disk(pub FileReader);

impl Source for Disk {
    fn names_in(&self, folder: &Path) -> Result<Vec<OsString>> {
        match fs::read_dir(folder) {
            Ok(entries) => entries.map(|entry| Ok(entry?.file_name())).collect(),
            Err(error) if is_absence(&error) => Ok(Vec::new()),
            Err(error) => Err(Error::from(error).in_file(folder)),
        }
    }

    fn find(&self, path: &Path) -> Option<PathBuf> {
        match path.canonicalize() {
            Ok(real_path) => Some(real_path),
            Err(error) if is_absence(&error) => None,
            // Reading it will say what is wrong.
            Err(_) => Some(path.into()),
        }
    }

    fn read_archive(&self, path: &Path) -> Result<Option<Bytes>> {
        // Opening a pipe or a device might never end. Nor might reading one of the kernel's files,
        // which claim to be empty.
        let status = fs::metadata(path)?;
        if !status.is_file() {
            return Err(Error::unsupported("not a regular file"));
        }
        if status.len() < HEADER_SIZE {
            return Ok(None);
        }
        let file = File::open(path)?;
        let mut magic = [0; MAGIC.len()];
        file.read_exact_at(&mut magic, 0)?;
        if magic != MAGIC {
            return Ok(None);
        }
        let size = file.metadata()?.len() as usize;
        self.0.read_range(&file, 0, size).map(Some)
    }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        NotFound | NotADirectory | InvalidFilename | InvalidInput
    )
}

/// The members of a library's package, and of others that would be installed into the same folder.
///
/// A member's path is its package's with its own appended. Whichever package has it, it is looked for
/// under the first one's path.
pub struct Packages {
    packages: Vec<Members>,
}

/// The files of one package.
pub struct Members {
    path: PathBuf,
    /// By their paths inside the package.
    files: BTreeMap<PathBuf, Stored>,
}

enum Stored {
    InWheel(Wheel, usize),
    InMemory(Bytes),
}

impl Members {
    /// Those of the wheel at `path`.
    pub fn of_wheel(path: PathBuf, wheel: &Wheel) -> Self {
        let mut files = BTreeMap::new();
        for index in 0..wheel.member_count() {
            let name = wheel.member_name(index);
            if !name.ends_with('/') {
                let stored = Stored::InWheel(wheel.clone(), index);
                files.extend(normal_form(name.as_ref()).map(|name| (name, stored)));
            }
        }
        Self { path, files }
    }

    /// Some files that were read from the package at `path`, with their paths inside it.
    pub fn in_memory(path: PathBuf, files: Vec<(PathBuf, Bytes)>) -> Self {
        let files = files.into_iter();
        let files = files
            .map(|(name, content)| (name, Stored::InMemory(content)))
            .collect();
        Self { path, files }
    }
}

impl Packages {
    /// `own` is the one that holds the library.
    pub fn new(own: Members, others: impl Iterator<Item = Members>) -> Self {
        let packages = iter::once(own).chain(others).collect();
        Self { packages }
    }

    /// Whether `path` is that of a member.
    pub fn holds(&self, path: &Path) -> bool {
        self.member_at(path).is_some()
    }

    fn member_at(&self, path: &Path) -> Option<&Stored> {
        let mut packages = self.packages.iter();
        packages.find_map(|members| members.files.get(path.strip_prefix(&members.path).ok()?))
    }

    /// What `path` is called inside any of the wheels, unless it leads out of them.
    fn inner_path(&self, path: &Path) -> Option<PathBuf> {
        normal_form(path.strip_prefix(&self.packages[0].path).ok()?)
    }
}

impl Source for Packages {
    fn names_in(&self, folder: &Path) -> Result<Vec<OsString>> {
        let Some(folder) = self.inner_path(folder) else {
            return Ok(Vec::new());
        };
        let mut names = Vec::new();
        for members in &self.packages {
            let later = members.files.range(folder.clone()..);
            let inside = later.map_while(|(path, _)| path.strip_prefix(&folder).ok());
            names.extend(inside.filter_map(|path| path.iter().next().map(OsString::from)));
        }
        Ok(names)
    }

    fn find(&self, path: &Path) -> Option<PathBuf> {
        let name = self.inner_path(path)?;
        let mut wheels = self.packages.iter();
        let holder = wheels.find(|members| members.files.contains_key(&name))?;
        Some(holder.path.join(name))
    }

    fn read_archive(&self, path: &Path) -> Result<Option<Bytes>> {
        let is_archive = |start: &[u8]| start.starts_with(MAGIC);
        match self.member_at(path) {
            Some(Stored::InWheel(wheel, index)) => wheel.clone().read_member(*index, is_archive),
            Some(Stored::InMemory(content)) => Ok(is_archive(content).then(|| content.clone())),
            None => Ok(None),
        }
    }
}

/// A path inside a package without `.` and `..`, unless it leads out of the package.
pub fn normal_form(path: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => normal.push(name),
            Component::CurDir => {}
            Component::ParentDir if normal.pop() => {}
            _ => return None,
        }
    }
    Some(normal)
}
