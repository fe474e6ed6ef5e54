//! Rebuilding bundles on every core, with little memory.
//!
//! Plain bundles are views of the input. Newly compressed ones wait in a file beside the output, so
//! the private memory in use is only what one bundle for each thread needs.

use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use offloadkit_core::Result;
use offloadkit_core::format::{Rebuild, Rebuilt, Schedule};
use offloadkit_core::storage::{Bytes, FileReader};
use rayon::prelude::*;

use crate::Progress;
use crate::shelf::Shelf;

/// Where a file is worked on.
#[derive(Clone, Copy)]
pub struct Workshop<'a> {
    /// A path in the folder that has room for work in progress. `None` if nothing will be written.
    pub place: Option<&'a Path>,
    pub files: FileReader,
    pub progress: &'a dyn Progress,
    /// Whether the result goes into a zip file.
    pub deflates: bool,
}

enum Waiting {
    InMemory(Vec<Bytes>),
    OnShelf(Range<usize>),
}

impl Schedule for Workshop<'_> {
    fn run_all(&self, tasks: &[Rebuild<'_>]) -> Result<Vec<Vec<Bytes>>> {
        let shelf = OnceLock::new();
        let run = |task: &Rebuild<'_>| {
            let waiting = match task.run()? {
                Rebuilt::Views(pieces) => Waiting::InMemory(pieces),
                Rebuilt::Compressed(bundle) => {
                    let shelf = shelf.get_or_init(|| Shelf::near(self.place, self.files));
                    Waiting::OnShelf(shelf.as_ref().map_err(Clone::clone)?.put(&bundle)?)
                }
            };
            self.progress.advance(task.bundle.content_size());
            Ok(waiting)
        };
        // Bundles differ greatly in size, so threads take them one at a time.
        let rebuilt: Vec<Waiting> = tasks
            .par_iter()
            .with_max_len(1)
            .map(run)
            .collect::<Result<_>>()?;
        let shelved = shelf
            .into_inner()
            .map_or(Ok(Bytes::new()), |shelf| shelf?.into_bytes())?;
        let pieces_of = |waiting| match waiting {
            Waiting::InMemory(pieces) => pieces,
            Waiting::OnShelf(range) => vec![shelved.slice(range)],
        };
        Ok(rebuilt.into_iter().map(pieces_of).collect())
    }
}
