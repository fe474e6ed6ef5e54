//! Scanning the members of zip and tar files, such as wheels and conda packages.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use offloadkit_core::format::kpack::{self, Members, normal_form};
use offloadkit_core::format::wheel::{self, Wheel};
use offloadkit_core::format::{self, Budget, Contents, Unread};
use offloadkit_core::storage::{Buffer, Bytes};
use offloadkit_core::{Error, Result, limits};
use rayon::prelude::*;

use super::split::{Home, OpenPackage};
use super::{Found, Scan, Scanner};
use crate::tar_stream::{self, Member, Opened};
use crate::{Input, threads};

/// Enough for a zip of wheels that hold AOTriton's zips. A small file could nest without end.
const MOST_NESTED: usize = 3;
/// Beside its files, a conda package has only its metadata and its recipe.
const MOST_CONDA_MEMBERS: usize = 4;

/// How a scan came to be inside some packages.
#[derive(Clone, Copy)]
pub struct Descent<'a> {
    /// The input that it started from.
    root: &'a Input,
    /// Whether that names a member, or a folder of members.
    is_for_member: bool,
    /// How many packages it has entered.
    levels: usize,
}

impl<'a> Descent<'a> {
    pub fn new(root: &'a Input) -> Self {
        Self {
            root,
            is_for_member: root.package().is_some(),
            levels: 0,
        }
    }

    /// The path of the only member that is wanted.
    pub fn member(self) -> Option<&'a Path> {
        self.is_for_member.then_some(self.root.path())
    }

    fn deeper(self) -> Option<Self> {
        let levels = self.levels + 1;
        (levels <= MOST_NESTED).then_some(Self { levels, ..self })
    }

    /// A member of `package`, unless nothing at or under its path is wanted.
    fn find(self, package: &Found, name: &Path) -> Option<Found> {
        // Not `join`, which would let a member with an absolute name hide the package's path.
        let path = PathBuf::from(format!("{}/{}", package.path.display(), name.display()));
        let mut depth = package.depth + name.iter().count();
        if let Some(wanted) = self.member() {
            match path.strip_prefix(wanted) {
                Ok(below) => depth = below.iter().count(),
                Err(_) if wanted.starts_with(&path) => {}
                Err(_) => return None,
            }
        }
        let is_excluded = self.root.filter().excludes(&path, depth);
        (!is_excluded).then_some(Found { path, depth })
    }
}

/// The index of the tar file in which a conda package has its files.
fn conda_payload(zip: &Wheel) -> Option<usize> {
    let is_payload = |index: &usize| {
        let name = zip.member_name(*index);
        name.starts_with("pkg-") && name.ends_with(".tar.zst")
    };
    let count = zip.member_count();
    (count <= MOST_CONDA_MEMBERS).then(|| (0..count).find(is_payload))?
}

/// Whether a zip file is a conda package.
pub fn is_conda_package(zip: &Wheel) -> bool {
    conda_payload(zip).is_some()
}

impl<T: Send> Scanner<'_, T> {
    /// Whether to read the whole of a member that begins with `start`.
    fn wants_member(&self, found: &Found, start: &[u8], descent: Descent<'_>) -> bool {
        let is_of_interest =
            format::may_hold_code(start) || found.scope().text || (self.is_wanted)(found, None);
        start.starts_with(wheel::MAGIC)
            || (is_of_interest && descent.root.filter().takes(&found.path, found.depth))
    }

    /// Says that a file holds something that was not read.
    fn unread(&self, found: &Found, what: Unread, descent: Descent<'_>) -> Scan<T> {
        let tree = Contents::unread(what);
        self.tree(found, tree, Home::Nowhere, descent)
    }

    pub(super) fn zip(&self, found: &Found, contents: &Contents, outside: Descent<'_>) -> Scan<T> {
        let mut zip = match contents.open_wheel() {
            Ok(zip) => zip.with_spool(outside.root.spool().filter(|_| outside.levels == 0)),
            Err(error) => return Scan::failed(error, found, found.may_hold_code()),
        };
        if let Some(index) = conda_payload(&zip) {
            // Its files go by the paths that they have once installed.
            let budget = zip.budget();
            return match zip.stream_member(index).and_then(tar_stream::open) {
                Ok(Opened::Tar(source)) => self.tar(found, source, &budget, outside),
                Ok(_) => Scan::default(),
                Err(error) => Scan::failed(error, found, true),
            };
        }
        let Some(descent) = outside.deeper() else {
            return self.unread(found, Unread::NestedPackage, outside);
        };
        let members = || Members::of_wheel(found.path.clone(), &zip);
        let package = OpenPackage {
            found,
            members: &members,
            archives: OnceLock::new(),
        };
        threads::start();
        let indexes = (0..zip.member_count()).into_par_iter();
        let scan_member = |zip: &mut Wheel, index| self.zip_member(zip, index, &package, descent);
        let parts: Vec<_> = indexes.map_with(zip.clone(), scan_member).collect();

        let mut whole = Scan::default();
        for part in parts {
            whole.append(part);
        }
        whole
    }

    fn zip_member(
        &self,
        zip: &mut Wheel,
        index: usize,
        package: &OpenPackage<'_>,
        descent: Descent<'_>,
    ) -> Scan<T> {
        let name = zip.member_name(index);
        let found = descent.find(package.found, name.as_ref());
        let Some(found) = found.filter(|_| !name.ends_with('/')) else {
            return Scan::default();
        };
        let budget = zip.budget();
        let mut start = Vec::new();
        let content = zip.read_member(index, |first_bytes| {
            start = first_bytes.to_vec();
            !tar_stream::may_be(&start) && self.wants_member(&found, &start, descent)
        });
        let walk = |content| format::walk_within(&content, found.scope(), Arc::clone(&budget));
        let mut scan = match content.and_then(|content| content.map(walk).transpose()) {
            Ok(Some(contents)) => self.tree(&found, contents, Home::Package(package), descent),
            Ok(None) if !tar_stream::may_be(&start) => Scan::default(),
            Ok(None) => match zip.stream_member(index) {
                Ok(source) => self.stream(&found, source, &budget, descent),
                Err(error) => Scan::unreadable(error, &found, &start),
            },
            Err(error) => Scan::unreadable(error, &found, &start),
        };
        scan.names.insert(found.path.clone(), found.path);
        scan
    }

    /// Scans a file that is a tar file or is compressed, or both.
    pub(super) fn stream(
        &self,
        found: &Found,
        source: impl Read,
        budget: &Arc<Budget>,
        descent: Descent<'_>,
    ) -> Scan<T> {
        let is_taken = descent.root.filter().takes(&found.path, found.depth);
        match tar_stream::open(source) {
            Ok(Opened::Tar(source)) => self.tar(found, source, budget, descent),
            _ if !is_taken => Scan::default(),
            Ok(Opened::Code) => self.unread(found, Unread::CompressedFile, descent),
            Ok(Opened::Other) if found.is_named() => {
                let cause = "it is compressed, but holds neither a tar file nor device code";
                Scan::failed(Error::unsupported(cause), found, true)
            }
            Ok(Opened::Other) => Scan::default(),
            Err(error) => Scan::failed(error, found, found.may_hold_code()),
        }
    }

    fn tar(
        &self,
        found: &Found,
        source: Box<dyn Read + '_>,
        budget: &Arc<Budget>,
        outside: Descent<'_>,
    ) -> Scan<T> {
        let Some(descent) = outside.deeper() else {
            return self.unread(found, Unread::NestedPackage, outside);
        };
        let mut tar = TarScan {
            scanner: self,
            found,
            budget,
            descent,
            scan: Scan::default(),
            split_libraries: Vec::new(),
            archives: Vec::new(),
            links: Vec::new(),
        };
        let read = tar_stream::for_each_member(source, budget, |member| match member {
            Member::File {
                path,
                size,
                content,
            } => tar.add_file(&path, size, content),
            Member::Link { path, target } => {
                tar.links.push((path, target));
                Ok(())
            }
        });
        let mut scan = tar.finish();
        if let Err(error) = read {
            scan.append(Scan::failed(error, found, true));
        }
        scan
    }
}

/// The scan of one tar file. Its members come in any order, so some must wait for its end.
struct TarScan<'a, T> {
    scanner: &'a Scanner<'a, T>,
    found: &'a Found,
    budget: &'a Arc<Budget>,
    descent: Descent<'a>,
    scan: Scan<T>,
    split_libraries: Vec<(Found, Contents)>,
    /// The kpack archives that those may need.
    archives: Vec<(PathBuf, Bytes)>,
    /// Each link's path, and its target's.
    links: Vec<(PathBuf, PathBuf)>,
}

impl<T: Send> TarScan<'_, T> {
    fn find(&self, path: &Path) -> Option<Found> {
        self.descent
            .find(self.found, &normal_form(path).unwrap_or(path.into()))
    }

    fn add_file(&mut self, path: &Path, size: u64, content: &mut dyn Read) -> Result<()> {
        let Self {
            scanner,
            budget,
            descent,
            ..
        } = *self;
        let (start, content) = tar_stream::peek(Box::new(content)).map_err(tar_stream::damaged)?;
        let found = self.find(path);
        if let Some(found) = &found {
            self.scan
                .names
                .insert(found.path.clone(), found.path.clone());
            if tar_stream::may_be(&start) {
                self.scan
                    .append(scanner.stream(found, content, budget, descent));
                return Ok(());
            }
        }
        let found = found.filter(|found| scanner.wants_member(found, &start, descent));
        let archive_path = normal_form(path).filter(|_| start.starts_with(kpack::MAGIC));
        if found.is_none() && archive_path.is_none() {
            return Ok(());
        }

        let content = read_whole(content, size)?;
        self.archives
            .extend(archive_path.map(|path| (path, content.clone())));
        let Some(found) = found else {
            return Ok(());
        };
        match format::walk_within(&content, found.scope(), Arc::clone(budget)) {
            Ok(tree) if tree.kpack.is_some() => self.split_libraries.push((found, tree)),
            Ok(tree) => self
                .scan
                .append(scanner.tree(&found, tree, Home::Nowhere, descent)),
            Err(error) => self.scan.append(Scan::unreadable(error, &found, &start)),
        }
        Ok(())
    }

    fn finish(mut self) -> Scan<T> {
        for (link, target) in &self.links {
            if let (Some(link), Some(target)) = (self.find(link), self.find(target))
                && let Some(first_name) = self.scan.names.get(&target.path).cloned()
            {
                self.scan.names.insert(link.path, first_name);
            }
        }
        let members = || Members::in_memory(self.found.path.clone(), self.archives.clone());
        let package = OpenPackage {
            found: self.found,
            members: &members,
            archives: OnceLock::new(),
        };
        for (library, tree) in self.split_libraries {
            let home = Home::Package(&package);
            self.scan
                .append(self.scanner.tree(&library, tree, home, self.descent));
        }
        self.scan
    }
}

fn read_whole(mut content: impl Read, size: u64) -> Result<Bytes> {
    limits::DECOMPRESSED_SIZE.check(size)?;
    let mut buffer = Buffer::zeroed(size as usize)?;
    content
        .read_exact(&mut buffer)
        .map_err(tar_stream::damaged)?;
    Ok(buffer.share())
}
