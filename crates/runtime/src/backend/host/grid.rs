//! Runs a grid kernel once for each work-group, across all cores.
//!
//! The groups are numbered in a row. Each thread claims a batch of numbers from a shared counter,
//! runs those groups, and comes back for more.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use offloadkit_core::storage;
use offloadkit_sys::fork::SetOnce;

use crate::backend::{LaunchSize, STACK_SIZE};
use crate::{Error, ErrorKind, Result};

/// The most work items in a group. It is nominal, since a kernel loops over its items itself.
pub const MAX_GROUP_SIZE: u32 = 1024;

/// The most scratch memory for a group, which is nominal too.
pub const MAX_SHARED_MEMORY: usize = 1 << 20;

/// Leaves the shared counter room to run past the last group without wrapping.
const MAX_GROUPS: u128 = (1 << 62) - 1;

/// Enough batches to even out groups of unequal cost, and so few that claiming them costs nothing.
const BATCHES_PER_THREAD: u64 = 64;

const CACHE_LINE_SIZE: usize = 64;

/// What a grid kernel on the host is told about the work-group that it is to compute.
///
/// Kernels are compiled against this layout. Arrays are in the order x, y, z.
#[repr(C)]
pub struct WorkGroup {
    /// The size of this struct. Later versions may append fields.
    pub struct_size: usize,
    /// This group's position in the grid.
    pub group_id: [u32; 3],
    /// The launch's [`LaunchSize::groups`].
    pub num_groups: [u32; 3],
    /// The launch's [`LaunchSize::group_size`].
    pub group_size: [u32; 3],
    /// Scratch memory for this call alone, aligned to 64 bytes.
    pub shared_memory: *mut c_void,
    /// The launch's [`LaunchSize::shared_memory`].
    pub shared_memory_size: usize,
}

type GridKernel = unsafe extern "C" fn(group: *const WorkGroup, arguments: *const c_void);

/// A vector of these is memory that is aligned well enough for any type.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine([u8; CACHE_LINE_SIZE]);

/// One launch, shared by the threads that work on it.
struct Grid<'a> {
    kernel: GridKernel,
    arguments: Vec<CacheLine>,
    size: &'a LaunchSize,
    group_count: u64,
    batch_size: u64,
    /// The number of the first group that no thread has claimed.
    next_group: AtomicU64,
}

/// How many threads can run at once.
pub fn cores() -> usize {
    static CORES: SetOnce<usize> = SetOnce::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

/// Fails unless the launch is within the host's limits.
pub fn check(size: &LaunchSize) -> Result<()> {
    let fault = if !(1..=MAX_GROUPS).contains(&size.group_count()) {
        "the number of groups is 0 in some dimension, or too large"
    } else if !(1..=MAX_GROUP_SIZE.into()).contains(&size.items_per_group()) {
        "a group must have 1 to 1024 work items"
    } else if size.shared_memory > MAX_SHARED_MEMORY {
        "a group may have at most 1 MiB of shared memory"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidValue, fault))
}

/// Runs every group, and waits for them all.
///
/// # Safety
/// `address` is a grid kernel that these arguments suit, and `size` has passed [`check`].
pub unsafe fn run(address: usize, arguments: &[u8], size: &LaunchSize) -> Result<()> {
    // SAFETY: passed on to the caller.
    let kernel = unsafe { std::mem::transmute::<usize, GridKernel>(address) };
    let group_count = size.group_count() as u64;
    let thread_count = group_count.min(cores() as u64);
    let grid = Grid {
        kernel,
        arguments: aligned_copy(arguments)?,
        size,
        group_count,
        batch_size: group_count.div_ceil(thread_count * BATCHES_PER_THREAD),
        next_group: AtomicU64::new(0),
    };
    if size.is_cooperative {
        // SAFETY: passed on to the caller.
        return unsafe { grid.run_together() };
    }
    let work = || {
        let scratch = aligned_zeros(size.shared_memory)?;
        // SAFETY: passed on to the caller.
        unsafe { grid.run_groups(scratch) };
        Ok(())
    };

    thread::scope(|scope| {
        let mut helpers = Vec::new();
        // A short grid is over before many helpers have started.
        for _ in 1..thread_count {
            if !grid.has_unclaimed_groups() {
                break;
            }
            // A helper that cannot start, or that gets no memory, leaves its share to the rest.
            let builder = thread::Builder::new().stack_size(STACK_SIZE);
            match builder.spawn_scoped(scope, work) {
                Ok(helper) => helpers.push(helper),
                Err(_) => break,
            }
        }
        let outcome = work();
        for helper in helpers {
            let _ = helper.join();
        }
        outcome
    })
}

impl Grid<'_> {
    /// Runs the groups on as many threads, or else runs none: each may wait for all the others.
    ///
    /// # Safety
    /// The arguments suit the kernel, and a batch is one group.
    unsafe fn run_together(&self) -> Result<()> {
        let have_all_started = OnceLock::new();
        let work = |scratch| {
            if *have_all_started.wait() {
                // SAFETY: passed on to the caller.
                unsafe { self.run_groups(scratch) };
            }
        };
        thread::scope(|scope| {
            let mut threads = Vec::new();
            let start_one = |_| {
                let scratch = aligned_zeros(self.size.shared_memory)?;
                let builder = thread::Builder::new().stack_size(STACK_SIZE);
                let thread = builder.spawn_scoped(scope, move || work(scratch));
                threads.push(thread.map_err(no_thread)?);
                Ok(())
            };
            let outcome = (0..self.group_count).try_for_each(start_one);
            have_all_started.get_or_init(|| outcome.is_ok());
            for thread in threads {
                let _ = thread.join();
            }
            outcome
        })
    }

    /// Runs groups on this thread until none is left.
    ///
    /// # Safety
    /// The arguments suit the kernel.
    unsafe fn run_groups(&self, mut scratch: Vec<CacheLine>) {
        let mut group = WorkGroup {
            struct_size: size_of::<WorkGroup>(),
            group_id: [0; 3],
            num_groups: self.size.groups,
            group_size: self.size.group_size,
            shared_memory: scratch.as_mut_ptr().cast(),
            shared_memory_size: self.size.shared_memory,
        };
        let kernel = self.kernel;
        let arguments = self.arguments.as_ptr().cast();
        while let Some(batch) = self.claim_batch() {
            for number in batch {
                group.group_id = position(number, self.size.groups);
                // SAFETY: both pointers outlive the call, and the caller vouches for the rest.
                unsafe { kernel(&group, arguments) };
            }
        }
    }

    fn claim_batch(&self) -> Option<Range<u64>> {
        let first = self
            .next_group
            .fetch_add(self.batch_size, Ordering::Relaxed);
        if first >= self.group_count {
            return None;
        }
        Some(first..self.group_count.min(first + self.batch_size))
    }

    fn has_unclaimed_groups(&self) -> bool {
        self.next_group.load(Ordering::Relaxed) < self.group_count
    }
}

fn no_thread(error: std::io::Error) -> Error {
    let message = format!("cannot start a thread for each group: {error}");
    Error::new(ErrorKind::OutOfResources, message).caused_by(error)
}

/// Where the group with this number lies in a grid. x changes fastest.
fn position(number: u64, groups: [u32; 3]) -> [u32; 3] {
    let columns = u64::from(groups[0]);
    let rows = u64::from(groups[1]);
    let x = number % columns;
    let y = number / columns % rows;
    let z = number / columns / rows;
    [x as u32, y as u32, z as u32]
}

fn aligned_zeros(size: usize) -> Result<Vec<CacheLine>> {
    let count = size.div_ceil(CACHE_LINE_SIZE);
    let mut lines = storage::with_capacity(count)?;
    lines.resize(count, CacheLine([0; CACHE_LINE_SIZE]));
    Ok(lines)
}

fn aligned_copy(bytes: &[u8]) -> Result<Vec<CacheLine>> {
    let mut lines = aligned_zeros(bytes.len())?;
    for (line, piece) in lines.iter_mut().zip(bytes.chunks(CACHE_LINE_SIZE)) {
        line.0[..piece.len()].copy_from_slice(piece);
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_numbered_along_x_then_y_then_z() {
        let groups = [2, 3, 4];
        assert_eq!(position(1, groups), [1, 0, 0]);
        assert_eq!(position(2, groups), [0, 1, 0]);
        assert_eq!(position(6, groups), [0, 0, 1]);
        assert_eq!(position(23, groups), [1, 2, 3]);
    }

    #[test]
    fn a_grid_that_is_empty_or_cannot_be_counted_is_refused() {
        for groups in [[1, 0, 1], [u32::MAX; 3]] {
            let size = LaunchSize {
                groups,
                ..LaunchSize::ONE
            };
            assert_eq!(check(&size).unwrap_err().kind(), ErrorKind::InvalidValue);
        }
    }
}
