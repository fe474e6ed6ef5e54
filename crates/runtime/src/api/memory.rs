//! Memory on a device, and what keeps safe code from racing on it or freeing it too soon.
//!
//! A block remembers the queues that have used it. A copy or a fill first has its queue wait for the
//! others, and freeing waits for them all. A program with one queue pays for no event until then.

use std::ops::{Bound, RangeBounds};
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};
use std::{fmt, mem};

use parking_lot::Mutex;

use super::Device;
use crate::raw::{self, MemoryKind, Timing};
use crate::transfer::{self, Location};
use crate::{Error, ErrorKind, Result, memory};

/// Bytes on a device, from [`Device::allocate`] or [`Program::variable`](crate::Program::variable).
///
/// When it and its slices have all been dropped, it waits for the queues that use it, and is freed.
pub struct Memory {
    pub(super) block: Arc<Block>,
    pub(super) device: Device,
    pub(super) address: usize,
    pub(super) size: usize,
}

/// An allocation, or all the variables of a program.
pub(super) struct Block {
    owner: Owner,
    /// The queues whose unfinished work may use it. A queue finishes its work before it goes.
    users: Mutex<Vec<Weak<raw::Queue>>>,
}

pub(super) enum Owner {
    Allocation {
        base: usize,
    },
    /// It stays loaded for pending work by itself.
    Program {
        _program: Arc<raw::Program>,
    },
}

impl Memory {
    pub(super) fn zeroed(device: Device, size: usize) -> Result<Self> {
        // The drivers have no empty allocation.
        let base = memory::allocate(device.0, MemoryKind::Device, size.max(1))?;
        let block = Block::new(Owner::Allocation { base });
        // SAFETY: the range is the allocation, and without a queue the fill ends within the call.
        unsafe { transfer::fill(None, base, &[0], size) }?;
        Ok(Self {
            block,
            device,
            address: base,
            size,
        })
    }

    /// Where it lies.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Where its first byte is on the device, as for a pointer inside a struct.
    pub fn address(&self) -> usize {
        self.address
    }

    /// Some of its bytes, which are not copied.
    ///
    /// # Errors
    /// [`InvalidSize`](ErrorKind::InvalidSize), if the range does not lie within it.
    pub fn slice(&self, bytes: impl RangeBounds<usize>) -> Result<Self> {
        let start = match bytes.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match bytes.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.size,
        };
        if start > end || end > self.size {
            let message = format!("{start}..{end} is not within {} bytes", self.size);
            return Err(Error::new(ErrorKind::InvalidSize, message));
        }
        Ok(Self {
            block: Arc::clone(&self.block),
            device: self.device,
            address: self.address + start,
            size: end - start,
        })
    }

    pub(super) fn location(&self) -> Location {
        Location {
            device: self.device.0,
            address: self.address,
        }
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.block, &other.block)
            && self.address < other.address + other.size
            && other.address < self.address + self.size
    }
}

impl Block {
    pub(super) fn new(owner: Owner) -> Arc<Self> {
        let users = Mutex::default();
        Arc::new(Self { owner, users })
    }

    /// Notes that `queue` has been given work on the block, without putting it in order with other queues.
    pub(super) fn add_user(&self, queue: &Arc<raw::Queue>) {
        let mut users = self.users.lock();
        if !users.iter().any(|user| user.as_ptr() == Arc::as_ptr(queue)) {
            *users = live(&users).iter().map(Arc::downgrade).collect();
            users.push(Arc::downgrade(queue));
        }
    }
}

/// Calls `submit`, whose work on `queue` then runs after all that other queues do with `memories`.
pub(super) fn in_turn(
    queue: &Arc<raw::Queue>,
    memories: &[&Memory],
    submit: impl FnOnce() -> Result<()>,
) -> Result<()> {
    // Every thread takes the locks in one order, and holds them until its work is in the queue.
    let mut blocks: Vec<&Arc<Block>> = memories.iter().map(|memory| &memory.block).collect();
    blocks.sort_by_key(|block| Arc::as_ptr(block));
    blocks.dedup_by_key(|block| Arc::as_ptr(block));
    let mut locked: Vec<_> = blocks.iter().map(|block| block.users.lock()).collect();

    for users in &mut locked {
        for user in live(users) {
            if !Arc::ptr_eq(&user, queue) {
                queue.wait_for(&user.record(Timing::Off)?)?;
            }
        }
        // To wait for this queue is now to wait for the others too.
        users.clear();
        users.push(Arc::downgrade(queue));
    }
    submit()
}

/// The queues that still exist.
fn live(users: &[Weak<raw::Queue>]) -> Vec<Arc<raw::Queue>> {
    let queues = users.iter().filter_map(Weak::upgrade).collect();
    // A failed upgrade orders nothing by itself, and the work of those that are gone must be seen.
    fence(Ordering::Acquire);
    queues
}

impl Drop for Block {
    fn drop(&mut self) {
        let Owner::Allocation { base } = self.owner else {
            return;
        };
        let users = mem::take(self.users.get_mut());
        // An event leaves a queue's failure for its owner to see, which `synchronize` would take.
        let wait = |user: Arc<raw::Queue>| user.record(Timing::Off)?.synchronize();
        let finished = live(&users).into_iter().try_for_each(wait);
        // Work that could not be waited for may still be using it.
        if finished.is_ok() {
            // SAFETY: no `Memory` of the block is left, and the work on it has finished.
            let _ = unsafe { memory::free(base) };
        }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Memory")
            .field("device", &self.device)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}
