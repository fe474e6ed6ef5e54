//! Runs a grid kernel once per work-group, across all cores.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use super::work_group::olk_work_group_t;
use crate::backend::LaunchSize;
use crate::worker::STACK_SIZE;
use crate::{Code, Result};
use offloadkit_core::storage;

pub(super) const MOST_GROUP_SIZE: u32 = 1024;
pub(super) const MOST_SHARED_MEMORY: usize = 1 << 20;
/// Enough turns to even out groups of unequal cost, and few enough that taking one costs nothing.
const TURNS_PER_THREAD: u64 = 64;

type GridKernel = unsafe extern "C" fn(*const olk_work_group_t, *const c_void);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine([u8; 64]);

pub(super) fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

fn product(dimensions: [u32; 3]) -> u128 {
    dimensions.into_iter().map(u128::from).product()
}

pub(super) fn check(size: &LaunchSize) -> Result<()> {
    let invalid = Code::InvalidValue;
    invalid.unless(
        (1..1 << 62).contains(&product(size.groups)),
        "the number of groups is 0 in some dimension, or too large",
    )?;
    invalid.unless(
        (1..=MOST_GROUP_SIZE.into()).contains(&product(size.group_size)),
        "a group must have 1 to 1024 work items",
    )?;
    invalid.unless(
        size.shared_memory <= MOST_SHARED_MEMORY,
        "a group may have at most 1 MiB of shared memory",
    )
}

/// # Safety
/// `address` is a grid kernel that these arguments suit, and `size` has passed [`check`].
pub(super) unsafe fn run(address: usize, arguments: &[u8], size: &LaunchSize) -> Result<()> {
    // SAFETY: passed on to the caller.
    let kernel = unsafe { std::mem::transmute::<usize, GridKernel>(address) };
    let mut aligned_arguments = aligned(arguments.len())?;
    for (line, bytes) in aligned_arguments
        .iter_mut()
        .zip(arguments.chunks(size_of::<CacheLine>()))
    {
        line.0[..bytes.len()].copy_from_slice(bytes);
    }
    let total = product(size.groups) as u64;
    let threads = total.min(cores() as u64);
    let turn = total.div_ceil(threads * TURNS_PER_THREAD);
    let next = AtomicU64::new(0);
    let [columns, rows, _] = size.groups.map(u64::from);

    let work = || -> Result<()> {
        let mut scratch = aligned(size.shared_memory)?;
        let mut group = olk_work_group_t {
            struct_size: size_of::<olk_work_group_t>(),
            group_id: [0; 3],
            num_groups: size.groups,
            group_size: size.group_size,
            shared_memory: scratch.as_mut_ptr().cast(),
            shared_memory_size: size.shared_memory,
        };
        let turns = std::iter::repeat_with(|| next.fetch_add(turn, Ordering::Relaxed))
            .take_while(|&first| first < total);
        for index in turns.flat_map(|first| first..total.min(first + turn)) {
            group.group_id = [
                index % columns,
                index / columns % rows,
                index / columns / rows,
            ]
            .map(|id| id as u32);
            // SAFETY: passed on to the caller; both pointers are to live locals.
            unsafe { kernel(&group, aligned_arguments.as_ptr().cast()) };
        }
        Ok(())
    };
    thread::scope(|scope| {
        // A short grid is over before many helpers have started. One that cannot start leaves its share to the rest.
        let helpers: Vec<_> = ((1..threads).take_while(|_| next.load(Ordering::Relaxed) < total))
            .map_while(|_| {
                thread::Builder::new()
                    .stack_size(STACK_SIZE)
                    .spawn_scoped(scope, work)
                    .ok()
            })
            .collect();
        let result = work();
        helpers.into_iter().for_each(|helper| drop(helper.join()));
        result
    })
}

fn aligned(size: usize) -> Result<Vec<CacheLine>> {
    let count = size.div_ceil(size_of::<CacheLine>());
    let mut lines = storage::with_capacity(count)?;
    lines.resize(count, CacheLine([0; 64]));
    Ok(lines)
}
