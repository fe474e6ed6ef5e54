//! The addresses that AArch64 code uses.
//!
//! An instruction is too short for an address. Code makes one from its own with `ADRP`, `ADR` or a
//! literal load, from constants with `MOVZ` and `MOVK`, or loads it from a pool among the instructions.

use super::{HEADER_SIZE, HostSection, Search};

/// What `ADRP` counts in, whatever the system's page size.
const PAGE: u64 = 4096;
const REGISTER_COUNT: usize = 32;

/// The bits that tell a class of instructions, and their values.
type Class = (u32, u32);
const ADRP: Class = (0x9f00_0000, 0x9000_0000);
const ADR: Class = (0x9f00_0000, 0x1000_0000);
const LOAD_LITERAL: Class = (0x3b00_0000, 0x1800_0000);
const ADD_IMMEDIATE: Class = (0xffc0_0000, 0x9100_0000);
const LOAD_OR_STORE: Class = (0x3b00_0000, 0x3900_0000);
const LOAD_OR_STORE_16_BYTES: Class = (0xff80_0000, 0x3d80_0000);
const MOVZ: Class = (0x7f80_0000, 0x5280_0000);
const MOVK: Class = (0x7f80_0000, 0x7280_0000);

#[derive(Clone, Copy)]
struct Instruction(u32);

impl Instruction {
    fn is(self, (mask, value): Class) -> bool {
        self.0 & mask == value
    }

    fn bits(self, lowest: u32, count: u32) -> u64 {
        u64::from(self.0 >> lowest) & ((1 << count) - 1)
    }

    fn destination(self) -> usize {
        self.bits(0, 5) as usize
    }

    fn base(self) -> usize {
        self.bits(5, 5) as usize
    }

    /// The signed field of 19 bits that `ADRP`, `ADR` and literal loads share, times four.
    fn distance(self) -> i64 {
        i64::from((self.0 << 8) as i32 >> 13) * 4
    }

    /// The same with the two low bits that the first two add.
    fn fine_distance(self) -> i64 {
        self.distance() + self.bits(29, 2) as i64
    }

    /// What it adds to its base register, if it is of a class that can complete an `ADRP`.
    fn offset(self) -> Option<u64> {
        let scale = match self {
            _ if self.is(ADD_IMMEDIATE) => 0,
            _ if self.is(LOAD_OR_STORE_16_BYTES) => 4,
            _ if self.is(LOAD_OR_STORE) => self.bits(30, 2),
            _ => return None,
        };
        Some(self.bits(10, 12) << scale)
    }

    /// A register's value after `MOVZ` or `MOVK`.
    fn moved_into(self, old: u64) -> u64 {
        let shift = self.bits(21, 2) * 16;
        let kept = if self.is(MOVK) {
            old & !(0xffff << shift)
        } else {
            0
        };
        kept | self.bits(5, 16) << shift
    }
}

/// Where the code makes or holds an address that leads to a moved bundle.
pub(super) fn first_use(search: &mut Search<'_>, code: &HostSection<'_>) -> Option<usize> {
    let mut pages = [None; REGISTER_COUNT];
    let mut constants = [0; REGISTER_COUNT];
    for (index, word) in code.content.as_chunks().0.iter().enumerate() {
        let position = index * word.len();
        let here = code.address + position as u64;
        let instruction = Instruction(u32::from_le_bytes(*word));
        let is_use = if instruction.is(ADRP) {
            let page = (here / PAGE)
                .wrapping_add_signed(instruction.fine_distance())
                .wrapping_mul(PAGE);
            pages[instruction.destination()] = Some(page);
            is_only_for_moved(search, page)
        } else if instruction.is(ADR) {
            search.take(here.wrapping_add_signed(instruction.fine_distance()))
        } else if instruction.is(LOAD_LITERAL) {
            search.is_in_moved_header(here.wrapping_add_signed(instruction.distance()))
        } else if instruction.is(MOVZ) || instruction.is(MOVK) {
            let constant = &mut constants[instruction.destination()];
            *constant = instruction.moved_into(*constant);
            search.image.has_fixed_addresses && search.is_in_moved_header(*constant)
        } else if let (Some(page), Some(offset)) = (pages[instruction.base()], instruction.offset())
        {
            search.take(page.wrapping_add(offset))
        } else {
            false
        };
        if is_use {
            return Some(position);
        }
    }
    search.stored_addresses(code.content).next()
}

/// Whether the page has a moved header, and no host data. It then does not matter what follows the `ADRP`.
fn is_only_for_moved(search: &Search<'_>, page: u64) -> bool {
    let end = page.saturating_add(PAGE);
    let mut headers = search
        .moved
        .range(page.saturating_sub(HEADER_SIZE - 1)..end);
    search.bundles.start <= page && end <= search.bundles.end && headers.next().is_some()
}
