//! What the 64 bits of a handle mean.
//!
//! | Bits, from the top | Field | Says |
//! | --- | --- | --- |
//! | 8 | Kind | What type of object it is |
//! | 3 | Shard | Which part of the table holds it |
//! | 27 | Slot | Where in that part |
//! | 26 | Generation | Which of the slot's successive occupants is meant |

const GENERATION_BITS: u32 = 26;
const SLOT_BITS: u32 = 27;
const SHARD_BITS: u32 = 3;

const SLOT_SHIFT: u32 = GENERATION_BITS;
const SHARD_SHIFT: u32 = SLOT_SHIFT + SLOT_BITS;
const KIND_SHIFT: u32 = SHARD_SHIFT + SHARD_BITS;

/// How many parts the table has.
pub(super) const SHARD_COUNT: usize = 1 << SHARD_BITS;
/// How many slots one shard can have.
pub(super) const MOST_SLOTS: usize = 1 << SLOT_BITS;
/// The largest generation that fits its field.
pub(super) const LAST_GENERATION: u64 = (1 << GENERATION_BITS) - 1;

/// A permanent handle has an index in these lowest bits, and the runtime's epoch above them.
const INDEX_BITS: u32 = 16;

/// The type of a handle's object. With these as its top byte, no handle is a small number or a
/// valid address.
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
    RtcProgram,
    RtcLink,
}

impl Kind {
    /// Whether `handle` claims to be of this kind.
    #[inline]
    pub(super) fn marks(self, handle: u64) -> bool {
        handle >> KIND_SHIFT == self as u64
    }

    /// `handle` with this kind in place of its own.
    #[inline]
    pub(super) fn mark(self, handle: u64) -> u64 {
        let other_fields = handle % (1 << KIND_SHIFT);
        (self as u64) << KIND_SHIFT | other_fields
    }

    /// The handle of the device or platform with this index.
    ///
    /// These are never destroyed, so they need no slot and no lock. The runtime's epoch takes the
    /// place of a generation, so that a handle from before a shutdown is refused.
    #[inline]
    pub fn permanent_handle(self, epoch: u32, index: usize) -> u64 {
        self.mark(u64::from(epoch) << INDEX_BITS | index as u64)
    }

    /// The index in a permanent handle, if that is of this kind and this epoch.
    #[inline]
    pub fn permanent_index(self, epoch: u32, handle: u64) -> Option<usize> {
        let index = handle as usize % (1 << INDEX_BITS);
        if handle != self.permanent_handle(epoch, index) {
            return None;
        }
        Some(index)
    }
}

/// The number that a new slot's handles count up from. It has no kind, and so is never valid.
pub(super) fn before_first_handle(shard: usize, slot: usize) -> u64 {
    (shard as u64) << SHARD_SHIFT | (slot as u64) << SLOT_SHIFT
}

#[inline]
pub(super) fn shard_of(handle: u64) -> usize {
    (handle >> SHARD_SHIFT) as usize % SHARD_COUNT
}

#[inline]
pub(super) fn slot_of(handle: u64) -> usize {
    (handle >> SLOT_SHIFT) as usize % MOST_SLOTS
}

#[inline]
pub(super) fn generation_of(handle: u64) -> u64 {
    handle & LAST_GENERATION
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_values_keep_to_their_fields() {
        let place = before_first_handle(SHARD_COUNT - 1, MOST_SLOTS - 1);
        let handle = Kind::Event.mark(place + LAST_GENERATION);
        assert!(Kind::Event.marks(handle));
        assert_eq!(shard_of(handle), SHARD_COUNT - 1);
        assert_eq!(slot_of(handle), MOST_SLOTS - 1);
        assert_eq!(generation_of(handle), LAST_GENERATION);
    }

    #[test]
    fn a_permanent_handle_is_valid_only_for_its_kind_and_epoch() {
        let handle = Kind::Device.permanent_handle(4, 2);
        assert_eq!(Kind::Device.permanent_index(4, handle), Some(2));
        assert_eq!(Kind::Device.permanent_index(5, handle), None);
        assert_eq!(Kind::Platform.permanent_index(4, handle), None);
    }
}
