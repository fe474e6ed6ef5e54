//! Rebuilding bundles on every core, with little memory.
//!
//! Plain bundles are views of the input. Newly compressed ones wait in a file beside the output, so
//! the private memory in use is only what one bundle for each thread needs.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use offloadkit_core::Result;
use offloadkit_core::format::{Rebuild, Rebuilt, Schedule, plain};
use offloadkit_core::storage::{Bytes, FileReader};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::Progress;
use crate::output::{nameless_file_near, write_failure};

/// Smaller bundles wait in memory, since a process may have only so many mappings.
const LEAST_SIZE_SET_ASIDE: usize = 256 << 10;

/// The schedule of `prune`.
pub struct InParallel<'a> {
    /// `None` if nothing will be written.
    output: Option<&'a Path>,
    files: FileReader,
    progress: &'a dyn Progress,
    /// Made when it is first needed.
    store: Mutex<Option<Store>>,
}

/// A file without a name, which only ever grows.
struct Store {
    file: File,
    length: u64,
}

impl<'a> InParallel<'a> {
    pub fn new(output: Option<&'a Path>, files: FileReader, progress: &'a dyn Progress) -> Self {
        Self {
            output,
            files,
            progress,
            store: Mutex::new(None),
        }
    }

    fn run(&self, task: &Rebuild<'_>) -> Result<Vec<Bytes>> {
        let pieces = match task.run()? {
            Rebuilt::Compressed(bundle) if bundle.len() >= LEAST_SIZE_SET_ASIDE => {
                self.set_aside(&bundle)?
            }
            rebuilt => rebuilt.into_pieces(),
        };
        self.progress.advance(task.bundle.content_size());
        Ok(pieces)
    }

    fn set_aside(&self, bundle: &[u8]) -> Result<Vec<Bytes>> {
        let Some(output) = self.output else {
            // Only its size will be reported.
            return Ok(plain::zeros(bundle.len()).collect());
        };
        let unwritable = |error| write_failure(error, output);
        let mut store = self.store.lock();
        let store = match &mut *store {
            Some(store) => store,
            absent => {
                let file = nameless_file_near(output).map_err(unwritable)?;
                absent.insert(Store { file, length: 0 })
            }
        };
        let start = store.length;
        store.length += bundle.len() as u64;
        store.file.write_all(bundle).map_err(unwritable)?;
        Ok(vec![self.files.read_range(
            &store.file,
            start,
            bundle.len(),
        )?])
    }
}

impl Schedule for InParallel<'_> {
    fn run_all(&self, tasks: &[Rebuild<'_>]) -> Result<Vec<Vec<Bytes>>> {
        // Bundles differ greatly in size, so threads take them one at a time.
        let tasks = tasks.par_iter().with_max_len(1);
        tasks.map(|task| self.run(task)).collect()
    }
}
