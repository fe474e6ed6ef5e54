//! Code objects for any target, made by changing the header of a real one.

use super::fixture;

const ABI_VERSION_OFFSET: usize = 8;
const FLAGS_OFFSET: usize = 48;
const SECTION_TABLE_OFFSET: usize = 40;
const SECTION_HEADER_SIZE: usize = 64;
const SECTION_TYPE_OFFSET: usize = 4;
const SHT_SYMTAB: u8 = 2;

const XNACK_OFF: u32 = 0x200;
const XNACK_ON: u32 = 0x300;

/// A code object of version 6 whose header says `target`.
pub fn code_for(target: &str) -> Vec<u8> {
    let flags: u32 = match target {
        "gfx906" => 0x2f,
        "gfx908" => 0x30,
        "gfx90a" => 0x3f,
        "gfx90a:xnack-" => 0x3f | XNACK_OFF,
        "gfx90a:xnack+" => 0x3f | XNACK_ON,
        "gfx1100" => 0x41,
        "gfx942" => 0x4c,
        "gfx950" => 0x4f,
        "gfx11-generic" => 0x54,
        "gfx1310" => 0x50,
        other => panic!("add the flags of {other}"),
    };
    let mut code = fixture("gfx1100.co");
    code[FLAGS_OFFSET..][..4].copy_from_slice(&flags.to_le_bytes());
    code
}

/// `code` with another code object version.
pub fn with_version(mut code: Vec<u8>, version: u8) -> Vec<u8> {
    // The header counts from version 2.
    code[ABI_VERSION_OFFSET] = version - 2;
    code
}

/// `code` with a figure in the metadata of its first kernel set to `value`.
///
/// Both the old value and the new must be below 128, so that each takes one byte.
pub fn with_figure(mut code: Vec<u8>, key: &str, value: u8) -> Vec<u8> {
    let start = code
        .windows(key.len())
        .position(|bytes| bytes == key.as_bytes());
    code[start.unwrap() + key.len()] = value;
    code
}

/// `code` without its symbol table.
pub fn stripped(mut code: Vec<u8>) -> Vec<u8> {
    let table_offset = code[SECTION_TABLE_OFFSET..][..8].try_into().unwrap();
    let table_offset = u64::from_le_bytes(table_offset) as usize;
    for header in code[table_offset..].chunks_exact_mut(SECTION_HEADER_SIZE) {
        if header[SECTION_TYPE_OFFSET] == SHT_SYMTAB {
            header.fill(0);
        }
    }
    code
}
