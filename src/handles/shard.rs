//! One part of the handle table: its slots, and the list of those that are free.
//!
//! A slot usually answers to one handle. It can also answer to a *span* of consecutive handles,
//! each for the next part of its object, and then uses up that many generations.

use std::any::Any;
use std::sync::Arc;

use offloadkit_core::{Error, Result};

use super::fields::{self, Kind, LAST_GENERATION, MOST_SLOTS, generation_of, slot_of};

/// The most handles that one slot answers to at a time.
pub const MOST_SPAN: u32 = 1 << 10;

/// Ends the list of free slots.
const NO_SLOT: u32 = u32::MAX;

/// An object of any type.
pub type Object = Arc<dyn Any + Send + Sync>;

struct Slot {
    /// The first handle that is valid for this slot or, while it is empty, the last one that was.
    handle: u64,
    /// How many handles in a row are valid. 0 while the slot is empty.
    span: u32,
    /// The part of the object that the first handle means.
    first_part: u32,
    /// While the slot is free: the next free one.
    next_free: u32,
    object: Option<Object>,
}

/// What a valid handle stands for.
pub(super) struct Found<'a> {
    pub object: &'a Object,
    pub part: u32,
}

/// Its methods run under its lock, so none of them drops an object.
pub(super) struct Shard {
    slots: Vec<Slot>,
    first_free: u32,
}

impl Shard {
    pub const fn new() -> Self {
        Self {
            slots: Vec::new(),
            first_free: NO_SLOT,
        }
    }

    /// Makes sure that a slot is free. `number` is this shard's place in the table.
    #[inline]
    pub fn reserve(&mut self, number: usize) -> Result<()> {
        if self.first_free == NO_SLOT {
            self.add_slot(number)?;
        }
        Ok(())
    }

    #[cold]
    fn add_slot(&mut self, number: usize) -> Result<()> {
        let index = self.slots.len();
        if index == MOST_SLOTS {
            return Err(Error::out_of_memory(size_of::<Slot>()));
        }
        self.slots.try_reserve(1)?;
        self.slots.push(Slot {
            handle: fields::before_first_handle(number, index),
            span: 0,
            first_part: 0,
            next_free: NO_SLOT,
            object: None,
        });
        self.first_free = index as u32;
        Ok(())
    }

    /// Puts an object into the slot that [`Self::reserve`] left free, and gives its first handle.
    #[inline]
    pub fn occupy(&mut self, kind: Kind, object: Object, first_part: u32, span: u32) -> u64 {
        let slot = &mut self.slots[self.first_free as usize];
        self.first_free = slot.next_free;
        slot.handle = kind.mark(slot.handle + 1);
        slot.span = span;
        slot.first_part = first_part;
        slot.object = Some(object);
        slot.handle
    }

    #[inline]
    pub fn find(&self, handle: u64) -> Option<Found<'_>> {
        let slot = self.slots.get(slot_of(handle))?;
        // An older handle wraps round to a great distance, so one comparison checks both ends.
        let distance = handle.wrapping_sub(slot.handle);
        if distance >= u64::from(slot.span) {
            return None;
        }
        Some(Found {
            object: slot.object.as_ref()?,
            part: slot.first_part + distance as u32,
        })
    }

    /// Takes the object out of its slot, if that answers to exactly `span` handles from `handle`.
    #[inline]
    pub fn vacate(&mut self, handle: u64, span: u32) -> Option<Object> {
        let index = slot_of(handle);
        let slot = self.slots.get_mut(index)?;
        if slot.handle != handle || slot.span != span {
            return None;
        }
        let last_handle = handle + u64::from(span - 1);
        slot.handle = last_handle;
        slot.span = 0;

        // A slot that could run out of generations is retired, so no handle is ever issued twice.
        let generations_left = LAST_GENERATION - generation_of(last_handle);
        if generations_left >= u64::from(MOST_SPAN) {
            slot.next_free = self.first_free;
            self.first_free = index as u32;
        }
        slot.object.take()
    }

    /// Moves every object of one kind that has a single handle to `taken`.
    pub fn vacate_all(&mut self, kind: Kind, taken: &mut Vec<Object>) {
        for index in 0..self.slots.len() {
            let handle = self.slots[index].handle;
            if kind.marks(handle) {
                taken.extend(self.vacate(handle, 1));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn insert(shard: &mut Shard, span: u32) -> u64 {
        shard.reserve(0).unwrap();
        shard.occupy(Kind::Data, Arc::new(()), 0, span)
    }

    #[test]
    fn a_slot_is_used_again_under_a_new_handle() {
        let mut shard = Shard::new();
        let first = insert(&mut shard, 1);
        shard.vacate(first, 1).unwrap();
        let second = insert(&mut shard, 1);
        assert_eq!(slot_of(second), slot_of(first));
        assert!(shard.find(first).is_none());
        assert!(shard.vacate(first, 1).is_none());
        assert!(shard.find(second).is_some());
    }

    #[test]
    fn no_handle_of_a_span_is_issued_again() {
        let mut shard = Shard::new();
        let first = insert(&mut shard, 3);
        shard.vacate(first, 3).unwrap();
        assert_eq!(insert(&mut shard, 1), first + 3);
    }

    #[test]
    fn a_slot_is_retired_once_the_longest_span_would_not_fit() {
        let mut shard = Shard::new();
        shard.reserve(0).unwrap();
        shard.slots[0].handle += LAST_GENERATION - u64::from(MOST_SPAN) - 1;
        let late = insert(&mut shard, 1);
        shard.vacate(late, 1).unwrap();

        let last = insert(&mut shard, MOST_SPAN);
        assert_eq!(slot_of(last + u64::from(MOST_SPAN) - 1), 0);
        shard.vacate(last, MOST_SPAN).unwrap();
        assert_eq!(slot_of(insert(&mut shard, 1)), 1);
    }
}
