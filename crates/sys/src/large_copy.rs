//! Copying into memory that may never have been touched, where page faults cost more than the copy.

use std::mem::MaybeUninit;
use std::sync::Mutex;

use crate::{bare_thread, pages};

/// From this size on, one call for all the pages is quicker than a fault for each.
const LEAST_TO_POPULATE: usize = 256 << 10;
/// From this size on, a second thread saves far more than it takes to start.
const LEAST_TO_SHARE: usize = 4 << 20;
const PIECE: usize = 1 << 20;

/// Fills `destination`, which is as long as `source`.
pub fn copy(destination: &mut [MaybeUninit<u8>], source: &[u8]) {
    if source.len() < LEAST_TO_SHARE {
        return copy_alone(destination, source);
    }
    let pieces = Mutex::new(destination.chunks_mut(PIECE).zip(source.chunks(PIECE)));
    let next_piece = || pieces.lock().ok()?.next();
    let work = || {
        while let Some((destination, source)) = next_piece() {
            copy_alone(destination, source);
        }
    };
    // Without the second thread, this one takes every piece.
    bare_thread::beside(work, |_| work());
}

fn copy_alone(destination: &mut [MaybeUninit<u8>], source: &[u8]) {
    if source.len() >= LEAST_TO_POPULATE {
        let start = destination.as_mut_ptr().expose_provenance();
        pages::populate(start..start + source.len());
    }
    destination.write_copy_of_slice(source);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_arrives_whole() {
        for size in [0, LEAST_TO_POPULATE + 1, LEAST_TO_SHARE + PIECE / 3] {
            let source: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
            let mut destination = vec![MaybeUninit::new(0); size];
            copy(&mut destination, &source);
            // SAFETY: every byte began as zero.
            assert!(unsafe { destination.assume_init_ref() } == source);
        }
    }
}
