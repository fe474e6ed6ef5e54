//! Allocates memory on any device, and pins the host's memory for a GPU to reach.
//!
//! Addresses are plain numbers, since the host cannot follow those of a GPU's own memory.

mod registrations;
pub(crate) mod variables;

use std::collections::BTreeMap;
use std::ops::Range;

use offloadkit_sys::fork::ForkSafe;

use self::registrations::Registrations;
use crate::raw::{Device, MemoryKind};
use crate::{Error, ErrorKind, Result};

/// A block that [`allocate`] gave out.
#[derive(Clone, Copy)]
pub struct Allocation {
    /// The device that it was asked of.
    pub device: &'static Device,
    /// Where it lives.
    pub kind: MemoryKind,
    /// The address of its first byte.
    pub base: usize,
    /// The size that was asked for.
    pub size: usize,
    /// The address that the back end gave, which lies below `base` if that had to be aligned.
    block: usize,
    /// Only a `const` variable is.
    pub(crate) is_read_only: bool,
}

/// Whether registering a range pins its pages, or unregistering it unpins them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinning {
    /// It does.
    Change,
    /// The pages stay as they are.
    Leave,
}

/// Every back end's blocks are aligned to this at least.
const LEAST_ALIGNMENT: usize = 64;

/// The live allocations, by base address.
static ALLOCATIONS: ForkSafe<BTreeMap<usize, Allocation>> = ForkSafe::new(BTreeMap::new());

/// Allocates `size` bytes, aligned to 64 at least, and gives their address.
pub fn allocate(device: &'static Device, kind: MemoryKind, size: usize) -> Result<usize> {
    allocate_aligned(device, kind, size, LEAST_ALIGNMENT)
}

/// Like [`allocate`], for any `alignment` that is a power of two.
#[inline]
pub fn allocate_aligned(
    device: &'static Device,
    kind: MemoryKind,
    size: usize,
    alignment: usize,
) -> Result<usize> {
    // The drivers take no alignment, so the block has room for the worst case.
    let most_padding = alignment.saturating_sub(LEAST_ALIGNMENT);
    let block_size = size.saturating_add(most_padding);
    let block = device.backend.allocate(kind, block_size)?;
    let base = if most_padding == 0 {
        block
    } else {
        block.next_multiple_of(alignment)
    };
    let allocation = Allocation {
        device,
        kind,
        base,
        size,
        block,
        is_read_only: false,
    };
    ALLOCATIONS.lock().insert(base, allocation);
    Ok(base)
}

/// Frees what [`allocate`] gave. It does not wait for queues that still use the memory.
///
/// # Safety
/// Nothing uses the memory afterwards.
pub unsafe fn free(base: usize) -> Result<()> {
    let Some(allocation) = ALLOCATIONS.lock().remove(&base) else {
        let message = "the address is not the start of a live allocation";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    };
    if allocation.kind == MemoryKind::Host {
        registrations::forget_allocation(allocation.device, base);
    }
    // SAFETY: it was in the record until now, so it is live and nobody else can free it.
    unsafe { allocation.free() }
}

/// The allocation that holds `address`.
pub fn find(address: usize) -> Result<Allocation> {
    let [found] = find_each([address]);
    let message = "the address is not inside a live allocation";
    found.ok_or_else(|| Error::new(ErrorKind::NotFound, message))
}

/// Whether `address` is in a constant variable of a host program, which must not be written.
pub fn is_read_only(address: usize) -> bool {
    variables::find(address).is_some_and(|variable| variable.is_read_only)
}

/// The allocation that holds each address, if any does, at the price of one lock.
#[inline]
pub(crate) fn find_each<const N: usize>(addresses: [usize; N]) -> [Option<Allocation>; N] {
    let allocations = ALLOCATIONS.lock();
    addresses.map(|address| holder(&allocations, address))
}

/// The block that holds `address`, of blocks that are kept by their base addresses.
#[inline]
fn holder(blocks: &BTreeMap<usize, Allocation>, address: usize) -> Option<Allocation> {
    let (_, nearest) = blocks.range(..=address).next_back()?;
    (address < nearest.end()).then_some(*nearest)
}

/// Registers `size` bytes of host memory, and gives the address at which `device` sees `start`.
///
/// A range inside one that is already registered counts as another user of that one. So does a
/// range inside a [`MemoryKind::Host`] allocation. A partial overlap is an error.
pub fn register(
    device: &'static Device,
    start: usize,
    size: usize,
    pinning: Pinning,
) -> Result<usize> {
    let Some(end) = start.checked_add(size) else {
        let message = "the range wraps around the address space";
        return Err(Error::new(ErrorKind::InvalidSize, message));
    };
    let allocation = host_allocation_overlapping(device, start..end);
    registrations::add_user(device, start..end, allocation, pinning)
}

/// Drops one user of the registered range that holds `address`. The last one may unpin it.
pub fn unregister(device: &'static Device, address: usize, pinning: Pinning) -> Result<()> {
    registrations::remove_user(device, address, pinning)
}

/// The extent of a host allocation that overlaps `range`, and that `device`'s driver has pinned.
fn host_allocation_overlapping(device: &Device, range: Range<usize>) -> Option<Range<usize>> {
    let allocations = ALLOCATIONS.lock();
    for (_, allocation) in allocations.range(..range.end).rev() {
        if allocation.end() <= range.start {
            break;
        }
        if allocation.kind == MemoryKind::Host && allocation.device.shares_platform_with(device) {
            return Some(allocation.base..allocation.end());
        }
    }
    None
}

impl Allocation {
    /// The address just past its last byte.
    pub fn end(&self) -> usize {
        self.base + self.size
    }

    /// # Safety
    /// The allocation is live, and is not freed again.
    unsafe fn free(self) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.device.backend.free(self.kind, self.block) }
    }
}

/// The memory that the program still held at shutdown.
pub(crate) struct Leftovers {
    allocations: BTreeMap<usize, Allocation>,
    registrations: Registrations,
}

/// Empties the records of allocations and registrations, without calling a driver yet.
pub(crate) fn take_all() -> Leftovers {
    let allocations = std::mem::take(&mut *ALLOCATIONS.lock());
    let registrations = registrations::take_all();
    Leftovers {
        allocations,
        registrations,
    }
}

impl Leftovers {
    /// Unpins and frees it all. A driver that fails now has nobody left to tell.
    pub(crate) fn release(self) {
        self.registrations.release();
        for allocation in self.allocations.into_values() {
            // SAFETY: it was taken out of the record, so it is live and nobody else can free it.
            let _ = unsafe { allocation.free() };
        }
    }
}
