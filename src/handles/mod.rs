//! The one table of handles.
//!
//! A handle packs a kind, a shard, a slot and that slot's generation, so null, made-up, stale and wrong-type
//! handles are all refused without touching what they might point to. A slot whose generations run out is retired,
//! so no handle is ever issued twice. Each thread inserts into its own shard, and so rarely waits for another.
//! Objects are always dropped after the lock is released, since dropping one may use the table or block.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use offloadkit_core::{Error, Result};
use offloadkit_sys::fork::ForkSafe;

const GENERATION_BITS: u32 = 26;
const SLOT_BITS: u32 = 27;
const SHARD_BITS: u32 = 3;
const KIND_SHIFT: u32 = GENERATION_BITS + SLOT_BITS + SHARD_BITS;
pub const MOST_SPAN: u32 = 1 << 10;
const LAST_GENERATION: u64 = (1 << GENERATION_BITS) - 1;

/// With these as its top byte, no handle is a small number or a valid address.
#[derive(Clone, Copy)]
pub enum Kind {
    Data = 0xa1,
    DataSet,
    ActionInfo,
    MetadataNode,
    ElfSymbol,
    Disassembler,
    Symbolizer,
    Platform,
    Device,
    Queue,
    Event,
    Program,
    ProgramSymbol,
    Binary,
}

type Object = Arc<dyn Any + Send + Sync>;

struct Slot {
    /// The first handle that is valid for this slot or, while it is empty, the last one that was.
    handle: u64,
    /// How many handles in a row are valid, each for the next part. 0 while the slot is empty.
    span: u32,
    /// Which part of the object is meant. A metadata node is its document and an index, and so costs no allocation.
    part: u32,
    /// While the slot is empty: the next empty one.
    next_free: u32,
    object: Option<Object>,
}

struct Shard {
    slots: Vec<Slot>,
    first_free: u32,
}

const NO_SLOT: u32 = u32::MAX;

#[repr(align(64))]
struct Padded(ForkSafe<Shard>);

static SHARDS: [Padded; 1 << SHARD_BITS] = [const {
    Padded(ForkSafe::new(Shard {
        slots: Vec::new(),
        first_free: NO_SLOT,
    }))
}; 1 << SHARD_BITS];

thread_local! {
    static OWN_SHARD: usize = {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        THREADS.fetch_add(1, Ordering::Relaxed) % SHARDS.len()
    };
}

fn shard_of(handle: u64) -> &'static ForkSafe<Shard> {
    &SHARDS[(handle >> (GENERATION_BITS + SLOT_BITS)) as usize % SHARDS.len()].0
}

fn slot_of(handle: u64) -> usize {
    (handle >> GENERATION_BITS) as usize % (1 << SLOT_BITS)
}

impl Shard {
    /// The object, and the part of it that the handle means.
    #[inline]
    fn find(&self, handle: u64) -> Option<(&Object, u32)> {
        let slot = self.slots.get(slot_of(handle))?;
        let distance = handle.wrapping_sub(slot.handle);
        (distance < slot.span.into())
            .then(|| Some((slot.object.as_ref()?, slot.part + distance as u32)))?
    }

    #[inline]
    fn vacate(&mut self, handle: u64, span: u32) -> Option<Object> {
        let slot = self
            .slots
            .get_mut(slot_of(handle))
            .filter(|slot| (slot.handle, slot.span) == (handle, span))?;
        (slot.handle, slot.span) = (handle + u64::from(span - 1), 0);
        if (slot.handle & LAST_GENERATION) + u64::from(MOST_SPAN) <= LAST_GENERATION {
            slot.next_free = std::mem::replace(&mut self.first_free, slot_of(handle) as u32);
        }
        slot.object.take()
    }

    #[cold]
    fn grow(&mut self, shard: usize) -> Result<()> {
        let index = self.slots.len();
        if index >> SLOT_BITS != 0 {
            return Err(Error::out_of_memory(size_of::<Slot>()));
        }
        self.slots.try_reserve(1)?;
        let handle = ((shard << SLOT_BITS | index) as u64) << GENERATION_BITS;
        self.slots.push(Slot {
            handle,
            span: 0,
            part: 0,
            next_free: NO_SLOT,
            object: None,
        });
        self.first_free = index as u32;
        Ok(())
    }
}

/// The table's objects of one type.
pub struct Handles<T>(Kind, PhantomData<fn() -> T>);

impl<T: Any + Send + Sync> Handles<T> {
    pub const fn new(kind: Kind) -> Self {
        Self(kind, PhantomData)
    }

    pub fn insert(&self, object: impl Into<Arc<T>>) -> Result<u64> {
        self.insert_part(object.into(), 0)
    }

    #[inline]
    pub fn insert_part(&self, object: Arc<T>, part: u32) -> Result<u64> {
        self.insert_span(object, part, 1)
    }

    #[inline]
    fn insert_span(&self, object: Arc<T>, part: u32, span: u32) -> Result<u64> {
        assert!((1..=MOST_SPAN).contains(&span));
        let number = OWN_SHARD.with(|number| *number);
        let mut shard = SHARDS[number].0.lock();
        if shard.first_free == NO_SLOT {
            shard.grow(number)?;
        }
        let index = shard.first_free as usize;
        shard.first_free = shard.slots[index].next_free;
        let slot = &mut shard.slots[index];
        slot.handle = (self.0 as u64) << KIND_SHIFT | ((slot.handle & ((1 << KIND_SHIFT) - 1)) + 1);
        (slot.part, slot.span) = (part, span);
        slot.object = Some(object);
        Ok(slot.handle)
    }

    pub fn get(&self, handle: u64) -> Option<Arc<T>> {
        self.get_part(handle).map(|(object, _)| object)
    }

    #[inline]
    pub fn get_part(&self, handle: u64) -> Option<(Arc<T>, u32)> {
        let shard = self.shard(handle)?.lock();
        let (object, part) = shard.find(handle)?;
        Some((Arc::clone(object).downcast().ok()?, part))
    }

    /// Looks at an object under the table's lock, which spares counting a reference. `look` must be brief.
    #[inline]
    pub fn peek<R>(&self, handle: u64, look: impl FnOnce(&T, u32) -> R) -> Option<R> {
        let shard = self.shard(handle)?.lock();
        let (object, part) = shard.find(handle)?;
        Some(look(object.downcast_ref()?, part))
    }

    /// Says whether the handle was valid.
    #[inline]
    pub fn remove(&self, handle: u64) -> bool {
        self.remove_span(handle, 1)
    }

    #[inline]
    fn remove_span(&self, handle: u64, span: u32) -> bool {
        let object = self
            .shard(handle)
            .and_then(|shard| shard.lock().vacate(handle, span));
        object.is_some()
    }

    /// Ends every handle of this type. The caller drops the objects.
    pub fn take_all(&self) -> Vec<Object> {
        let take = |Padded(shard): &'static Padded| {
            let mut shard = shard.lock();
            let handles: Vec<u64> = shard
                .slots
                .iter()
                .map(|slot| slot.handle)
                .filter(|&handle| self.is_kind(handle))
                .collect();
            handles
                .into_iter()
                .filter_map(|handle| shard.vacate(handle, 1))
                .collect::<Vec<_>>()
        };
        SHARDS.iter().flat_map(take).collect()
    }

    /// A handle that ends when the result is dropped.
    pub fn lend(&'static self, object: Arc<T>) -> Result<Lent<T>> {
        self.lend_parts(object, 0..1)
    }

    /// The same for up to [`MOST_SPAN`] parts at the price of one: their handles are consecutive numbers.
    #[inline]
    pub fn lend_parts(&'static self, object: Arc<T>, parts: Range<u32>) -> Result<Lent<T>> {
        let span = parts.end - parts.start;
        Ok(Lent {
            handle: self.insert_span(object, parts.start, span)?,
            span,
            table: self,
        })
    }

    fn is_kind(&self, handle: u64) -> bool {
        handle >> KIND_SHIFT == self.0 as u64
    }

    #[inline]
    fn shard(&self, handle: u64) -> Option<&'static ForkSafe<Shard>> {
        self.is_kind(handle).then(|| shard_of(handle))
    }
}

pub struct Lent<T: Any + Send + Sync> {
    pub handle: u64,
    span: u32,
    table: &'static Handles<T>,
}

impl<T: Any + Send + Sync> Drop for Lent<T> {
    fn drop(&mut self) {
        self.table.remove_span(self.handle, self.span);
    }
}

/// Devices and platforms are never destroyed, so their handles need no slot and no lock: they hold an index,
/// and in place of a generation the runtime's epoch.
impl Kind {
    #[inline]
    pub fn permanent_handle(self, epoch: u32, index: usize) -> u64 {
        (self as u64) << KIND_SHIFT | u64::from(epoch) << 16 | index as u64
    }

    #[inline]
    pub fn permanent_index(self, epoch: u32, handle: u64) -> Option<usize> {
        let index = handle as u16 as usize;
        (handle == self.permanent_handle(epoch, index)).then_some(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static NUMBERS: Handles<u32> = Handles::new(Kind::Data);
    static OTHERS: Handles<u32> = Handles::new(Kind::Queue);

    #[test]
    fn only_live_handles_of_the_right_kind_work() {
        let first = NUMBERS.insert(1).unwrap();
        assert!(OTHERS.get(first).is_none() && !OTHERS.remove(first));
        assert!(NUMBERS.remove(first));
        let second = NUMBERS.insert(2).unwrap();
        assert_eq!(slot_of(first), slot_of(second));
        assert!(NUMBERS.get(first).is_none() && !NUMBERS.remove(first));
        assert_eq!(NUMBERS.get(second).as_deref(), Some(&2));
        assert!(
            [0, 1, u64::MAX, second ^ 1 << 40]
                .iter()
                .all(|&handle| NUMBERS.get(handle).is_none())
        );

        let lent = NUMBERS.lend_parts(Arc::new(4), 10..13).unwrap();
        let parts =
            |first: u64| [0, 2, 3].map(|step| NUMBERS.get_part(first + step).map(|(_, part)| part));
        let first = lent.handle;
        assert!(parts(first) == [Some(10), Some(12), None] && !NUMBERS.remove(first));
        drop(lent);
        assert!(NUMBERS.remove(NUMBERS.insert(5).unwrap()) && parts(first) == [None; 3]);

        // A slot on its last generation is not used again.
        let last = second | LAST_GENERATION;
        shard_of(second).lock().slots[slot_of(second)].handle = last;
        assert!(NUMBERS.remove(last));
        assert_ne!(slot_of(NUMBERS.insert(3).unwrap()), slot_of(last));
    }
}
