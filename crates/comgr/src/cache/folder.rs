//! The folder of entries, which many processes share without a lock.
//!
//! An entry is written under a temporary name and renamed, so a reader sees all of it or none.
//! Every file is reached through the descriptor of the folder that was found trustworthy, so that
//! no other folder can be swapped in.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, process};

use offloadkit_core::storage::{self, Buffer, Bytes};
use offloadkit_sys::environment;
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::process::{Resource, geteuid, getrlimit};

use super::key::Digest;

/// Past this total size, the entries that were used longest ago are removed.
pub const MOST_BYTES: u64 = 256 << 20;
/// Past this number, the entries that were used longest ago are removed.
pub const MOST_ENTRIES: usize = 4096;
/// One result may not push all the others out.
const LARGEST_ENTRY: u64 = MOST_BYTES / 8;

/// Only files with this ending are ever removed, since the folder may hold something of the user's.
const ENDING: &str = ".offloadkit-entry";
/// Of each digest, this much is in the entry's name. The entry has the rest.
const DIGEST_BYTES_IN_NAME: usize = 12;
/// A hit renews an entry's time only if that is this old, so that most hits write nothing.
const RENEWAL_SECONDS: i64 = 60 * 60;

/// How much the cache holds.
#[derive(Debug, Default, PartialEq)]
pub struct Usage {
    /// How many entries there are.
    pub entries: usize,
    /// Their total size.
    pub bytes: u64,
}

/// The cache's folder: `OFFLOADKIT_CACHE_DIR`, or else `offloadkit` in the user's cache folder.
///
/// A privileged process has none.
pub fn location() -> Option<PathBuf> {
    if environment::is_privileged() {
        return None;
    }
    if let Some(named) = path_variable("OFFLOADKIT_CACHE_DIR") {
        return Some(named);
    }
    let user_cache = match path_variable("XDG_CACHE_HOME") {
        Some(folder) if folder.is_absolute() => folder,
        _ => env::home_dir()?.join(".cache"),
    };
    Some(user_cache.join("offloadkit"))
}

/// An empty variable counts as unset.
fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// How much the folder holds. A missing one is empty, and one that compiles would not use is an
/// error.
pub fn usage(path: &Path) -> io::Result<Usage> {
    match Folder::open(path) {
        Ok(folder) => Ok(total(&folder.list()?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Usage::default()),
        Err(error) => Err(error),
    }
}

/// Removes every entry, and says what went.
pub fn clear(path: &Path) -> io::Result<Usage> {
    let folder = match File::open(path) {
        Ok(folder) => Folder(folder),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Usage::default()),
        Err(error) => return Err(error),
    };
    let files = folder.list()?;
    for file in &files {
        folder.remove(&file.name)?;
    }
    Ok(total(&files))
}

/// How the names of a request's entries begin.
pub(super) fn name_prefix(request: &Digest) -> String {
    in_name(request)
}

/// How the names of one compiler's entries for a request begin.
pub(super) fn name_prefix_for(request: &Digest, compiler: &Digest) -> String {
    format!("{}-{}", in_name(request), in_name(compiler))
}

/// An entry is named by its content too. A compile may give other bytes each time, and the steps
/// that were stored after this one are found only through its bytes, so it must never be replaced.
pub(super) fn entry_name(request: &Digest, compiler: &Digest, content: &Digest) -> String {
    let prefix = name_prefix_for(request, compiler);
    format!("{prefix}-{}{ENDING}", in_name(content))
}

fn in_name(digest: &Digest) -> String {
    digest[..DIGEST_BYTES_IN_NAME]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// An open folder of entries.
pub(super) struct Folder(File);

/// Why an entry is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// This counts as a use, and so puts off its eviction.
    Replay,
    Survey,
}

/// What a listing says of one entry.
struct Listed {
    name: String,
    size: u64,
    /// Seconds and nanoseconds.
    last_used: (i64, i128),
}

impl Folder {
    /// Fails for a folder that is not to be trusted.
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = fs::open(path, flags, Mode::empty())?;
        check_trust(&fs::fstat(&folder)?)?;
        Ok(Self(folder.into()))
    }

    /// Like [`Folder::open`], but first makes a missing folder, for this user alone.
    pub fn create(path: &Path) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(Mode::RWXU.bits())
            .create(path)?;
        Self::open(path)
    }

    /// The entry is read, since a mapping would crash the process if the file were cut.
    pub fn read(&self, name: &str, purpose: Purpose) -> io::Result<Bytes> {
        // Without `NONBLOCK`, a pipe by this name would stall the compile.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(&self.0, name, flags, Mode::empty())?);
        let status = fs::fstat(&file)?;
        check_trust(&status)?;
        let size = status.st_size as usize;
        if !FileType::from_raw_mode(status.st_mode).is_file() || size as u64 > LARGEST_ENTRY {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut content = Buffer::zeroed(size).map_err(io::Error::other)?;
        file.read_exact(&mut content)?;

        let now = since_epoch().as_secs().cast_signed();
        let age = now.saturating_sub(status.st_mtime);
        if purpose == Purpose::Replay && age > RENEWAL_SECONDS {
            // This fails in a read-only folder, from which nothing is evicted either.
            let _ = file.set_modified(SystemTime::now());
        }
        Ok(content.share())
    }

    /// The entries whose names begin with `prefix`, the latest first.
    pub fn names(&self, prefix: &str) -> Vec<String> {
        let files = self.list_starting_with(prefix).unwrap_or_default();
        files.into_iter().rev().map(|file| file.name).collect()
    }

    /// Adds or replaces an entry, and evicts others if the folder is then too full.
    pub fn write(&self, name: &str, pieces: &[Bytes]) -> io::Result<()> {
        // Writing past the process's limit would kill it with a signal.
        let process_limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        if storage::total_size(pieces) as u64 > LARGEST_ENTRY.min(process_limit) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }

        // It ends like an entry, so that one left by a killed process is counted and evicted like
        // one.
        let temporary = format!("unfinished-{}{ENDING}", unique_text());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::RUSR | Mode::WUSR | Mode::RGRP | Mode::ROTH;
        let mut file = File::from(fs::openat(&self.0, &temporary, flags, mode)?);
        let written = pieces.iter().try_for_each(|piece| file.write_all(piece));
        let placed = written.and_then(|()| Ok(fs::renameat(&self.0, &temporary, &self.0, name)?));
        if placed.is_err() {
            self.remove(&temporary)?;
        }
        placed?;
        self.trim(&Usage {
            entries: MOST_ENTRIES,
            bytes: MOST_BYTES,
        })
    }

    /// Removes the entries that were used longest ago, until the rest are within `cap`.
    fn trim(&self, cap: &Usage) -> io::Result<()> {
        let files = self.list()?;
        let mut usage = total(&files);
        for file in files {
            if usage.entries <= cap.entries && usage.bytes <= cap.bytes {
                break;
            }
            self.remove(&file.name)?;
            usage.entries -= 1;
            usage.bytes -= file.size;
        }
        Ok(())
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        match fs::unlinkat(&self.0, name, AtFlags::empty()) {
            // Another process was quicker.
            Ok(()) | Err(rustix::io::Errno::NOENT) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn list(&self) -> io::Result<Vec<Listed>> {
        self.list_starting_with("")
    }

    /// Our files, the one that was used longest ago first.
    fn list_starting_with(&self, prefix: &str) -> io::Result<Vec<Listed>> {
        let mut files = Vec::new();
        for entry in Dir::read_from(&self.0)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.starts_with(prefix)
                && name.ends_with(ENDING)
                && let Ok(status) = fs::statat(&self.0, &name, AtFlags::SYMLINK_NOFOLLOW)
                && !FileType::from_raw_mode(status.st_mode).is_dir()
            {
                // The nanoseconds' own type differs between processors.
                let last_used = (status.st_mtime, i128::from(status.st_mtime_nsec));
                files.push(Listed {
                    name,
                    size: status.st_size as u64,
                    last_used,
                });
            }
        }
        files.sort_by_key(|file| file.last_used);
        Ok(files)
    }
}

fn total(files: &[Listed]) -> Usage {
    Usage {
        entries: files.len(),
        bytes: files.iter().map(|file| file.size).sum(),
    }
}

/// Entries are code that will run, so only this user and root may be able to write them.
fn check_trust(status: &Stat) -> io::Result<()> {
    let refusal = |reason: &str| Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
    if status.st_uid != 0 && status.st_uid != geteuid().as_raw() {
        return refusal("it belongs to another user");
    }
    // The group's bits also bound what an access control list grants.
    if Mode::from_raw_mode(status.st_mode).intersects(Mode::WGRP | Mode::WOTH) {
        return refusal("other users can write to it");
    }
    Ok(())
}

/// The process ID alone is not enough: containers that share a folder number their processes alike.
fn unique_text() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    let time = since_epoch().as_nanos();
    format!("{}-{time}-{count}", process::id())
}

fn since_epoch() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 60 * 60);

    /// A folder with entries `a`, `b` and `c` of ten bytes each, of which `a` is the oldest.
    fn three_entries() -> (tempfile::TempDir, Folder) {
        let parent = tempfile::tempdir().unwrap();
        let path = parent.path().join("cache");
        let folder = Folder::create(&path).unwrap();
        for (name, age) in [("a", 3 * DAY), ("b", 2 * DAY), ("c", DAY)] {
            let name = format!("{name}{ENDING}");
            folder.write(&name, &["0123456789".into()]).unwrap();
            File::open(path.join(name))
                .unwrap()
                .set_modified(SystemTime::now() - age)
                .unwrap();
        }
        (parent, folder)
    }

    fn trim(folder: &Folder, entries: usize, bytes: u64) {
        folder.trim(&Usage { entries, bytes }).unwrap();
    }

    fn names(folder: &Folder) -> Vec<String> {
        folder
            .list()
            .unwrap()
            .iter()
            .map(|file| file.name.replace(ENDING, ""))
            .collect()
    }

    #[test]
    fn each_cap_evicts_the_oldest() {
        let (_parent, folder) = three_entries();
        trim(&folder, 2, 100);
        assert_eq!(names(&folder), ["b", "c"]);
        trim(&folder, 2, 19);
        assert_eq!(names(&folder), ["c"]);
    }

    #[test]
    fn a_hit_saves_an_entry_from_eviction() {
        let (_parent, folder) = three_entries();
        assert_eq!(
            folder.read(&format!("a{ENDING}"), Purpose::Replay).unwrap(),
            "0123456789"
        );
        trim(&folder, 1, 100);
        assert_eq!(names(&folder), ["a"]);
    }

    #[test]
    fn clearing_leaves_other_files_alone() {
        let (parent, _folder) = three_entries();
        let path = parent.path().join("cache");
        std::fs::write(path.join("notes.txt"), "mine").unwrap();
        assert_eq!(
            clear(&path).unwrap(),
            Usage {
                entries: 3,
                bytes: 30
            }
        );
        assert_eq!(usage(&path).unwrap(), Usage::default());
        assert!(path.join("notes.txt").exists());
    }

    #[test]
    fn what_others_can_write_is_not_trusted() {
        let (parent, folder) = three_entries();
        let path = parent.path().join("cache");
        let entry = format!("a{ENDING}");
        for mode in [0o775, 0o757] {
            std::fs::set_permissions(path.join(&entry), PermissionsExt::from_mode(mode)).unwrap();
            assert!(folder.read(&entry, Purpose::Replay).is_err());
            std::fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
            assert!(Folder::open(&path).is_err());
        }
    }

    #[test]
    fn what_another_user_owns_is_not_trusted() {
        let (_parent, folder) = three_entries();
        let mut status = fs::fstat(&folder.0).unwrap();
        status.st_uid = geteuid().as_raw() + 1;
        assert!(check_trust(&status).is_err());
        status.st_uid = 0;
        assert!(check_trust(&status).is_ok());
    }
}
