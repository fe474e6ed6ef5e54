//! Fatbins made from the format's description, without the product's writer.

pub const PTX: u16 = 1;
pub const CUBIN: u16 = 2;

const MAGIC: u32 = 0xba55_ed50;
const VERSION: u16 = 1;
const HEADER_SIZE: u16 = 16;
const ENTRY_HEADER_SIZE: u32 = 64;
const ALIGNMENT: usize = 8;

// Where an entry's header has the fields that are not zero.
const HEADER_SIZE_OFFSET: usize = 4;
const PAYLOAD_SIZE_OFFSET: usize = 8;
const SM_NUMBER_OFFSET: usize = 28;

/// A fatbin of plain entries, each given as its kind, its SM number and its content.
pub fn fatbin(entries: &[(u16, u32, &[u8])]) -> Vec<u8> {
    let mut stored = Vec::new();
    for &(kind, sm_number, content) in entries {
        let mut payload = content.to_vec();
        payload.resize(content.len().next_multiple_of(ALIGNMENT), 0);
        stored.extend(entry_header(kind, sm_number, payload.len() as u64));
        stored.extend(payload);
    }
    let mut fatbin = MAGIC.to_le_bytes().to_vec();
    fatbin.extend(VERSION.to_le_bytes());
    fatbin.extend(HEADER_SIZE.to_le_bytes());
    fatbin.extend((stored.len() as u64).to_le_bytes());
    fatbin.extend(stored);
    fatbin
}

/// The fixture's cubin, with the header that a toolkit before CUDA 13 writes.
pub fn cubin_from(toolkit: u32) -> Vec<u8> {
    const ABI_VERSION_AT: usize = 8;
    const VERSION_AT: usize = 20;
    const FLAGS_AT: usize = 48;
    let mut cubin = super::fixture("nvidia/sm_86.cubin");
    cubin[ABI_VERSION_AT] = 7;
    cubin[VERSION_AT..][..4].copy_from_slice(&toolkit.to_le_bytes());
    cubin[FLAGS_AT..][..4].copy_from_slice(&86_u32.to_le_bytes());
    cubin
}

fn entry_header(kind: u16, sm_number: u32, payload_size: u64) -> Vec<u8> {
    let mut header = vec![0; ENTRY_HEADER_SIZE as usize];
    let mut set = |offset: usize, field: &[u8]| {
        header[offset..][..field.len()].copy_from_slice(field);
    };
    set(0, &kind.to_le_bytes());
    set(HEADER_SIZE_OFFSET, &ENTRY_HEADER_SIZE.to_le_bytes());
    set(PAYLOAD_SIZE_OFFSET, &payload_size.to_le_bytes());
    set(SM_NUMBER_OFFSET, &sm_number.to_le_bytes());
    header
}
