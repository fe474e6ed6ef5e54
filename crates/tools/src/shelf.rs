//! Bytes that wait on disk, so that a job's memory does not grow with its input.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use offloadkit_core::Result;
use offloadkit_core::format::wheel::{self, MemberKey};
use offloadkit_core::storage::{Bytes, FileReader};
use parking_lot::Mutex;

use crate::output::{nameless_file_near, write_failure};

/// A file without a name, which only ever grows. Any thread may add to it.
pub struct Shelf {
    file: File,
    length: AtomicUsize,
    place: PathBuf,
    files: FileReader,
}

impl Shelf {
    /// One beside `output`. With none, it is in the temporary folder.
    pub fn near(output: Option<&Path>, files: FileReader) -> Result<Self> {
        let place = place_for(output);
        Ok(Self {
            file: nameless_file_near(&place).map_err(|error| write_failure(error, &place))?,
            length: AtomicUsize::new(0),
            place,
            files,
        })
    }

    /// Adds `bytes`, and says where they lie.
    pub fn put(&self, bytes: &[u8]) -> Result<Range<usize>> {
        let start = self.length.fetch_add(bytes.len(), Ordering::Relaxed);
        let written = self.file.write_all_at(bytes, start as u64);
        written.map_err(|error| write_failure(error, &self.place))?;
        Ok(start..start + bytes.len())
    }

    /// All that was put there.
    pub fn into_bytes(self) -> Result<Bytes> {
        match self.length.into_inner() {
            0 => Ok(Bytes::new()),
            length => self.files.read_range(&self.file, 0, length),
        }
    }
}

/// A path in the folder that has room for the work on `output`.
pub fn place_for(output: Option<&Path>) -> PathBuf {
    output.map_or_else(|| std::env::temp_dir().join("offloadkit"), Path::to_owned)
}

/// A wheel's large members, each inflated once.
pub struct Spool {
    place: PathBuf,
    files: FileReader,
    members: Mutex<HashMap<MemberKey, Bytes>>,
}

impl Spool {
    pub fn near(output: Option<&Path>, files: FileReader) -> Self {
        let (place, members) = (place_for(output), Mutex::default());
        Self {
            place,
            files,
            members,
        }
    }
}

impl wheel::Spool for Spool {
    fn content(&self, key: MemberKey, member: &mut dyn Read) -> Result<Bytes> {
        const STEP: u64 = 1 << 20;
        if let Some(content) = self.members.lock().get(&key) {
            return Ok(content.clone());
        }
        let shelf = Shelf::near(Some(&self.place), self.files)?;
        let mut part = Vec::new();
        while io::Read::take(&mut *member, STEP).read_to_end(&mut part)? > 0 {
            shelf.put(&part)?;
            part.clear();
        }
        let content = shelf.into_bytes()?;
        self.members.lock().insert(key, content.clone());
        Ok(content)
    }
}
