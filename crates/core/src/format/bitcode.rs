//! The symbol table that LLVM appends to bitcode, which an archive's index is made from.
//!
//! Bitcode is a stream of bits, grouped into blocks. Two of the top-level blocks each hold a single
//! *blob*, a run of plain bytes: one is the symbol table, and the other has the names. So the
//! symbols can be listed without decoding any module.

use crate::reader::Reader;

/// The first bytes of a bitcode file.
pub const MAGIC: &[u8] = b"BC\xc0\xde";

/// Blocks and blobs are aligned to these.
const WORD_SIZE: usize = 4;
const WORD_BITS: u32 = 32;

// A top-level block starts with a word that holds an operation and then the block's ID.
const OPERATION_BITS: u32 = 2;
const ENTER_BLOCK: u32 = 1;
const BLOCK_ID_BITS: u32 = 8;
const STRING_TABLE_BLOCK: u32 = 23;
const SYMBOL_TABLE_BLOCK: u32 = 25;

/// In a blob's block, 21 bits define the form of its one record and 3 select that form.
const BITS_BEFORE_BLOB_LENGTH: u32 = 24;
// The length is stored in groups, lowest first. Each has 5 of its bits, and a flag for "more".
const GROUP_BITS: u32 = 6;
const GROUP_VALUE_BITS: u32 = 5;
const MORE_GROUPS: u64 = 1 << GROUP_VALUE_BITS;
/// As many as fit in the block's first 64 bits, which is enough for 1 GiB.
const MOST_GROUPS: u32 = 6;

// The table starts with a version. Then come an offset and a count each for the producer's name,
// the modules, the comdats and the symbols.
const SYMBOLS_OFFSET_FIELD: usize = 28;
const SYMBOL_COUNT_FIELD: usize = 32;

const SYMBOL_SIZE: usize = 24;
const NAME_OFFSET_FIELD: usize = 0;
const NAME_SIZE_FIELD: usize = 4;
const FLAGS_FIELD: usize = 20;

const UNDEFINED: u32 = 1 << 3;
const GLOBAL: u32 = 1 << 10;
const INTERNAL_TO_LLVM: u32 = 1 << 11;

/// The names that a bitcode file defines for others. `None` if it has no table that we can read.
pub fn defined_symbols(bitcode: &[u8]) -> Option<Vec<&[u8]>> {
    let strings = blob(block(bitcode, STRING_TABLE_BLOCK)?)?;
    let table = blob(block(bitcode, SYMBOL_TABLE_BLOCK)?)?;
    let first_symbol = word(table, SYMBOLS_OFFSET_FIELD)? as usize;
    let count = word(table, SYMBOL_COUNT_FIELD)? as usize;

    let mut names = Vec::new();
    for index in 0..count {
        let symbol = table.get(first_symbol + index * SYMBOL_SIZE..)?;
        let flags = word(symbol, FLAGS_FIELD)?;
        if flags & GLOBAL == 0 || flags & (UNDEFINED | INTERNAL_TO_LLVM) != 0 {
            continue;
        }
        let start = word(symbol, NAME_OFFSET_FIELD)? as usize;
        let size = word(symbol, NAME_SIZE_FIELD)? as usize;
        names.push(strings.get(start..start + size)?);
    }
    Some(names)
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    let word = bytes.get(offset..)?.first_chunk()?;
    Some(u32::from_le_bytes(*word))
}

/// The body of the first top-level block with this ID.
fn block(bitcode: &[u8], wanted_id: u32) -> Option<&[u8]> {
    let mut reader = Reader::little_endian(bitcode, MAGIC.len() as u64);
    loop {
        let start = reader.u32("a block").ok()?;
        let operation = start % (1 << OPERATION_BITS);
        let id = (start >> OPERATION_BITS) % (1 << BLOCK_ID_BITS);
        if operation != ENTER_BLOCK {
            return None;
        }
        let word_count = reader.u32("a block's length").ok()?;
        let size = u64::from(word_count) * WORD_SIZE as u64;
        let body = reader.bytes(size, "a block").ok()?;
        if id == wanted_id {
            return Some(body);
        }
    }
}

/// The blob in the body of a block that holds nothing else.
fn blob(body: &[u8]) -> Option<&[u8]> {
    let bits = u64::from_le_bytes(*body.first_chunk()?);
    let mut position = BITS_BEFORE_BLOB_LENGTH;
    let mut length = 0;
    for index in 0..MOST_GROUPS {
        let group = bits >> position;
        position += GROUP_BITS;
        let value = group % (1 << GROUP_VALUE_BITS);
        length |= value << (index * GROUP_VALUE_BITS);
        if group & MORE_GROUPS == 0 {
            let start = position.div_ceil(WORD_BITS) as usize * WORD_SIZE;
            return body.get(start..start + length as usize);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::elf_layout::sample::fixture;

    #[test]
    fn the_symbols_are_those_that_llvm_nm_lists() {
        let bitcode = fixture("gfx906.bc");
        let names = defined_symbols(&bitcode).unwrap();
        let names: Vec<_> = names.into_iter().map(String::from_utf8_lossy).collect();
        let expected = [
            "_Z5scaleIfEvPT_S0_",
            "mirror",
            "launches",
            "__hip_cuid_8223b9a03842cac4",
        ];
        assert_eq!(names, expected);
    }

    #[test]
    fn a_file_that_ends_before_its_tables_has_no_symbols() {
        let bitcode = fixture("gfx906.bc");
        assert_eq!(defined_symbols(&bitcode[..bitcode.len() / 2]), None);
    }

    #[test]
    fn a_blob_starts_at_the_word_after_its_length() {
        let one_group = [0, 0, 0, 2, b'a', b'b', 0, 0];
        assert_eq!(blob(&one_group), Some(&b"ab"[..]));

        // 33 is stored as the groups 1, with the flag for more, and 1.
        let two_groups = [&[0, 0, 0, 0b0110_0001, 0, 0, 0, 0][..], &[7; 33]].concat();
        assert_eq!(blob(&two_groups), Some(&[7; 33][..]));
    }

    #[test]
    fn a_blob_longer_than_its_block_is_refused() {
        assert_eq!(blob(&[0, 0, 0, 5, 1, 2, 3, 4]), None);
    }
}
