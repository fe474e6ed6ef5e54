//! Keeps two jobs from changing the same files in place.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, process, thread};

use offloadkit_core::{Error, ErrorKind, Result};
use offloadkit_sys::marks;
use rustix::fs::{Mode, OFlags};

/// The marks lie far beyond any file's end, where no other program locks a byte.
const IS_CHANGING: i64 = 0x6f6c_6b00_0000_0000;
const HAS_CHANGING_PART: i64 = IS_CHANGING + 1;

/// Long enough for another job to finish with one file, as when two names lead to it.
const PATIENCE: Duration = Duration::from_secs(10);

/// The sole right to change a file or a folder, until this is dropped.
pub struct Claim {
    _marked: Vec<File>,
}

impl Claim {
    /// Waits a while for any job that is changing `path`, a part of it or a folder around it.
    pub fn on(path: &Path) -> Result<Self> {
        let start = Instant::now();
        // Two jobs that have both stepped back must not keep meeting.
        let pause = Duration::from_millis(u64::from(10 + process::id() % 40));
        while start.elapsed() < PATIENCE {
            let attempt = Self::attempt(path).map_err(|error| Error::from(error).in_file(path));
            if let Some(claim) = attempt? {
                return Ok(claim);
            }
            thread::sleep(pause);
        }
        let cause = "another offloadkit is changing it, so nothing was written";
        Err(Error::new(ErrorKind::Io, cause).in_file(path))
    }

    /// Each job sets its own marks before it looks for others', so at least one sees the other.
    fn attempt(path: &Path) -> io::Result<Option<Self>> {
        let real_path = path.canonicalize()?;
        let own = open(&real_path)?;
        // A folder that we may not read is one that a job of ours could not be changing either.
        let around: Vec<File> = real_path.ancestors().skip(1).flat_map(open).collect();

        // A file system without locks has no marks to set or to see.
        let is_set = |file, mark| marks::is_set_by_another(file, mark).unwrap_or(false);
        let _ = marks::set(&own, IS_CHANGING);
        for folder in &around {
            let _ = marks::set(folder, HAS_CHANGING_PART);
        }
        let is_taken = is_set(&own, IS_CHANGING)
            || is_set(&own, HAS_CHANGING_PART)
            || around.iter().any(|folder| is_set(folder, IS_CHANGING));
        // A job that has just ended may have put another file there.
        let is_replaced = rustix::fs::stat(&real_path)?.st_ino != rustix::fs::fstat(&own)?.st_ino;
        if is_taken || is_replaced {
            return Ok(None);
        }
        let mut marked = around;
        marked.push(own);
        Ok(Some(Self { _marked: marked }))
    }
}

fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_claim_bars_what_is_around_and_inside_it_but_not_what_is_beside_it() {
        let top = tempfile::tempdir().unwrap();
        for name in ["claimed/inside", "beside"] {
            fs::create_dir_all(top.path().join(name)).unwrap();
        }
        let is_free = |name| Claim::attempt(&top.path().join(name)).unwrap().is_some();
        let _claim = Claim::on(&top.path().join("claimed")).unwrap();
        assert_eq!(
            ["claimed", "claimed/inside", "", "beside"].map(is_free),
            [false, false, false, true]
        );
    }
}
