//! The symbol table that LLVM appends to bitcode, which an archive's index is made from.

use crate::reader::{Reader, slice};

pub const MAGIC: &[u8] = b"BC\xc0\xde";
const STRING_TABLE_BLOCK: u32 = 23;
const SYMBOL_TABLE_BLOCK: u32 = 25;
const SYMBOL_SIZE: u64 = 24;
const UNDEFINED: u32 = 1 << 3;
const GLOBAL: u32 = 1 << 10;
const INTERNAL_TO_LLVM: u32 = 1 << 11;

/// `None` if the file has no table that we can read.
pub fn defined_symbols(bitcode: &[u8]) -> Option<Vec<&[u8]>> {
    let (strings, table) = (
        blob(bitcode, STRING_TABLE_BLOCK)?,
        blob(bitcode, SYMBOL_TABLE_BLOCK)?,
    );
    let word = |offset: u64| Reader::little_endian(table, offset).u32("a symbol").ok();
    // A version, the producer's name, then offset and count of the modules, the comdats and the symbols.
    let (start, count) = (u64::from(word(28)?), u64::from(word(32)?));
    let mut names = Vec::new();
    for symbol in (0..count).map(|index| start + index * SYMBOL_SIZE) {
        if word(symbol + 20)? & (UNDEFINED | GLOBAL | INTERNAL_TO_LLVM) == GLOBAL {
            names.push(
                slice(
                    strings,
                    word(symbol)?.into(),
                    word(symbol + 4)?.into(),
                    "a name",
                )
                .ok()?,
            );
        }
    }
    Some(names)
}

/// The content of the first top-level block with this ID, which LLVM writes as a single blob record.
fn blob(bitcode: &[u8], wanted: u32) -> Option<&[u8]> {
    // Each such block starts on a word: 2 bits of "enter block", 8 of ID, then a word with its length in words.
    let mut blocks = Reader::little_endian(bitcode, MAGIC.len() as u64);
    let body = loop {
        let start = blocks.u32("a block").ok().filter(|start| start & 3 == 1)?;
        let words = blocks.u32("a block's length").ok()?;
        let body = blocks.bytes(u64::from(words) * 4, "a block").ok()?;
        if start >> 2 & 0xff == wanted {
            break body;
        }
    };
    // 21 bits define the record's abbreviation and 3 select it. The length follows in groups of 5 bits and a flag.
    let bits = u64::from_le_bytes(*body.first_chunk()?) >> 24;
    let groups = (0..6).find(|group| bits >> (6 * group) & 0x20 == 0)? + 1;
    let length = (0..groups)
        .map(|group| (bits >> (6 * group) & 0x1f) << (5 * group))
        .sum();
    slice(
        body,
        (24 + 6 * groups as u64).div_ceil(32) * 4,
        length,
        "a blob",
    )
    .ok()
}
