//! The one table of the objects that C code holds handles to.
//!
//! A handle is a number, not a pointer; [`fields`] gives its layout. So a handle that is null, made
//! up, stale or of the wrong type is refused without touching what it might point to.
//!
//! The table is split into shards, each with a lock. A thread inserts into its own shard, and so
//! rarely waits for another. An object is always dropped after the lock has been released, since
//! dropping it may use the table, or block.
//!
//! A handle can mean a numbered *part* of its object. A metadata node, for example, is a part of
//! its document, and so costs no allocation of its own.

mod fields;
mod shard;

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, MutexGuard};

use offloadkit_core::Result;
use offloadkit_sys::fork::ForkSafe;

pub use fields::Kind;
use fields::SHARD_COUNT;
pub use shard::MOST_SPAN;
use shard::{Object, Shard};

/// A shard on a cache line of its own, so that threads in different shards do not slow each other.
#[repr(align(64))]
struct Padded(ForkSafe<Shard>);

static SHARDS: [Padded; SHARD_COUNT] = [const { Padded(ForkSafe::new(Shard::new())) }; SHARD_COUNT];

thread_local! {
    /// The shard that this thread inserts into. Threads take the shards in turn.
    static OWN_SHARD: usize = {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        THREADS.fetch_add(1, Ordering::Relaxed) % SHARD_COUNT
    };
}

#[inline]
fn lock_shard(number: usize) -> MutexGuard<'static, Shard> {
    SHARDS[number].0.lock()
}

/// The table's objects of one type.
pub struct Handles<T> {
    kind: Kind,
    object_type: PhantomData<fn() -> T>,
}

impl<T: Any + Send + Sync> Handles<T> {
    /// The view of the table for `kind`, which no other type may use.
    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            object_type: PhantomData,
        }
    }

    /// Gives an object a new handle, which is valid until it is removed.
    pub fn insert(&self, object: impl Into<Arc<T>>) -> Result<u64> {
        self.insert_part(object.into(), 0)
    }

    /// Gives one part of an object a new handle.
    #[inline]
    pub fn insert_part(&self, object: Arc<T>, part: u32) -> Result<u64> {
        self.insert_span(object, part, 1)
    }

    /// Whether `handle` is of this type, be it valid or stale. No address is.
    pub fn claims(&self, handle: u64) -> bool {
        self.kind.marks(handle)
    }

    /// The handle's object, or `None` if the handle is not valid.
    pub fn get(&self, handle: u64) -> Option<Arc<T>> {
        let (object, _part) = self.get_part(handle)?;
        Some(object)
    }

    /// The handle's object, and the part of it that is meant.
    #[inline]
    pub fn get_part(&self, handle: u64) -> Option<(Arc<T>, u32)> {
        let shard = self.lock_shard_of(handle)?;
        let found = shard.find(handle)?;
        let object = Arc::clone(found.object).downcast().ok()?;
        Some((object, found.part))
    }

    /// Ends a handle, and says whether it was valid.
    #[inline]
    pub fn remove(&self, handle: u64) -> bool {
        self.remove_span(handle, 1)
    }

    /// Ends every handle of this type. The caller chooses when the objects are dropped.
    pub fn take_all(&self) -> Vec<Object> {
        let mut taken = Vec::new();
        for number in 0..SHARD_COUNT {
            lock_shard(number).vacate_all(self.kind, &mut taken);
        }
        taken
    }

    /// Gives an object a handle that ends when the result is dropped.
    pub fn lend(&'static self, object: Arc<T>) -> Result<Lent<T>> {
        self.lend_parts(object, 0..1)
    }

    /// Lends from 1 to [`MOST_SPAN`] parts at the price of one. Their handles are consecutive.
    #[inline]
    pub fn lend_parts(&'static self, object: Arc<T>, parts: Range<u32>) -> Result<Lent<T>> {
        let span = parts.end - parts.start;
        let handle = self.insert_span(object, parts.start, span)?;
        Ok(Lent {
            handle,
            span,
            table: self,
        })
    }

    #[inline]
    fn insert_span(&self, object: Arc<T>, first_part: u32, span: u32) -> Result<u64> {
        assert!((1..=MOST_SPAN).contains(&span));
        let number = OWN_SHARD.with(|number| *number);
        let mut shard = lock_shard(number);
        shard.reserve(number)?;
        Ok(shard.occupy(self.kind, object, first_part, span))
    }

    #[inline]
    fn remove_span(&self, handle: u64, span: u32) -> bool {
        let Some(mut shard) = self.lock_shard_of(handle) else {
            return false;
        };
        let object = shard.vacate(handle, span);
        // The object is dropped after the lock, since its destructor may use the table.
        drop(shard);
        object.is_some()
    }

    /// The shard that `handle` names, unless the handle is of another kind.
    #[inline]
    fn lock_shard_of(&self, handle: u64) -> Option<MutexGuard<'static, Shard>> {
        if !self.kind.marks(handle) {
            return None;
        }
        Some(lock_shard(fields::shard_of(handle)))
    }
}

/// One or more consecutive handles that end when this is dropped.
pub struct Lent<T: Any + Send + Sync> {
    /// The first of them.
    pub handle: u64,
    span: u32,
    table: &'static Handles<T>,
}

impl<T: Any + Send + Sync> Drop for Lent<T> {
    fn drop(&mut self) {
        self.table.remove_span(self.handle, self.span);
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    static NUMBERS: Handles<u32> = Handles::new(Kind::Data);

    fn part_of(handle: u64) -> Option<u32> {
        NUMBERS.get_part(handle).map(|(_, part)| part)
    }

    #[test]
    fn a_handle_is_valid_until_it_is_removed() {
        let handle = NUMBERS.insert(7).unwrap();
        assert_eq!(NUMBERS.get(handle).as_deref(), Some(&7));
        assert!(NUMBERS.remove(handle));
        assert_eq!(NUMBERS.get(handle), None);
        assert!(!NUMBERS.remove(handle));
    }

    #[test]
    fn a_handle_is_valid_in_other_threads() {
        let handle = thread::spawn(|| NUMBERS.insert(7)).join().unwrap().unwrap();
        assert_eq!(NUMBERS.get(handle).as_deref(), Some(&7));
    }

    #[test]
    fn a_handle_of_another_kind_is_refused() {
        let others = Handles::<u32>::new(Kind::DataSet);
        let handle = NUMBERS.insert(7).unwrap();
        for foreign in [handle, Kind::DataSet.mark(handle)] {
            assert_eq!(others.get(foreign), None);
            assert!(!others.remove(foreign));
        }
    }

    #[test]
    fn null_and_made_up_handles_are_refused() {
        let in_a_distant_slot = NUMBERS.insert(7).unwrap() ^ 1 << 40;
        for handle in [0, 1, u64::MAX, in_a_distant_slot] {
            assert_eq!(NUMBERS.get(handle), None);
        }
    }

    #[test]
    fn lent_parts_have_consecutive_handles_until_the_loan_ends() {
        let lent = NUMBERS.lend_parts(Arc::new(7), 10..13).unwrap();
        let handles = [0, 2, 3].map(|step| lent.handle + step);
        assert_eq!(handles.map(part_of), [Some(10), Some(12), None]);
        drop(lent);
        assert_eq!(part_of(handles[0]), None);
        assert_eq!(part_of(handles[1]), None);
    }

    #[test]
    fn one_of_several_lent_parts_cannot_be_removed() {
        let lent = NUMBERS.lend_parts(Arc::new(7), 10..13).unwrap();
        assert!(!NUMBERS.remove(lent.handle));
        assert_eq!(part_of(lent.handle), Some(10));
    }

    #[test]
    fn taking_all_of_one_kind_leaves_the_others() {
        let doomed = Handles::<u32>::new(Kind::Symbolizer);
        let taken = doomed.insert(1).unwrap();
        let left = NUMBERS.insert(2).unwrap();
        assert_eq!(doomed.take_all().len(), 1);
        assert_eq!(doomed.get(taken), None);
        assert_eq!(NUMBERS.get(left).as_deref(), Some(&2));
    }

    #[test]
    fn an_object_may_use_the_table_while_it_is_dropped() {
        let owners = Handles::<Lent<u32>>::new(Kind::Disassembler);
        let lent = NUMBERS.lend(Arc::new(7)).unwrap();
        let inner = lent.handle;
        let outer = owners.insert(lent).unwrap();
        assert!(owners.remove(outer));
        assert_eq!(NUMBERS.get(inner), None);
    }
}
