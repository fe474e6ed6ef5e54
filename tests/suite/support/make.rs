//! Inputs made from the formats' descriptions, without the product's writers.

use std::io::Write;

use md5::{Digest, Md5};

use super::{AMD, fixture};

/// The compression methods, as a compressed bundle's header numbers them.
pub const ZLIB: u16 = 0;
pub const ZSTD: u16 = 1;

/// zlib's level that leaves the content as it is.
pub const ZLIB_STORED: u32 = 0;
pub const ZLIB_DEFAULT: u32 = 6;

const PLAIN_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// Where a plain bundle has its number of entries.
pub const PLAIN_COUNT_OFFSET: usize = PLAIN_MAGIC.len();
const PLAIN_HEADER_SIZE: usize = PLAIN_COUNT_OFFSET + 8;
/// A row of the table has the payload's offset, the payload's size and the ID's size, then the ID.
const PLAIN_ROW_SIZE: usize = 3 * 8;
/// Where a plain bundle has the size of its first ID.
pub const PLAIN_FIRST_ID_SIZE_OFFSET: usize = PLAIN_HEADER_SIZE + 2 * 8;
/// Where a plain bundle has its first ID.
pub const PLAIN_FIRST_ID_OFFSET: usize = PLAIN_HEADER_SIZE + PLAIN_ROW_SIZE;

const CCOB_MAGIC: &[u8] = b"CCOB";
const CCOB_2_HEADER_SIZE: usize = 24;
const CCOB_3_HEADER_SIZE: usize = 32;
/// Where a compressed bundle of version 3 has the size of its content.
pub const CCOB_3_CONTENT_SIZE_OFFSET: usize = 16;
const CCOB_3_HASH_OFFSET: usize = 24;
/// The hash is the start of the content's MD5.
const CCOB_HASH_SIZE: usize = 8;

const ZSTD_MAGIC: u32 = 0xfd2f_b528;
/// Any of sixteen numbers opens a skippable frame.
const ZSTD_SKIPPABLE_MAGIC: u32 = 0x184d_2a57;
/// The frame has no content size, checksum or dictionary.
const ZSTD_FRAME_DESCRIPTOR: u8 = 0;
/// A window of 128 KiB.
const ZSTD_WINDOW_DESCRIPTOR: u8 = 0x38;
const ZSTD_LARGEST_BLOCK: usize = 128 * 1024;
const ZSTD_BLOCK_HEADER_SIZE: usize = 3;

/// A plain bundle of these IDs and payloads. `@` in an ID stands for `hipv4-amdgcn-amd-amdhsa--`.
pub fn plain(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let prefix = format!("hipv4-{AMD}-");
    let ids: Vec<String> = entries
        .iter()
        .map(|(id, _)| id.replace('@', &prefix))
        .collect();
    let table_size: usize = ids.iter().map(|id| PLAIN_ROW_SIZE + id.len()).sum();
    let payloads_offset = PLAIN_HEADER_SIZE + table_size;

    let mut bundle = PLAIN_MAGIC.to_vec();
    push_u64(&mut bundle, entries.len());
    let mut payloads = Vec::new();
    for (id, (_, payload)) in ids.iter().zip(entries) {
        push_u64(&mut bundle, payloads_offset + payloads.len());
        push_u64(&mut bundle, payload.len());
        push_u64(&mut bundle, id.len());
        bundle.extend_from_slice(id.as_bytes());
        payloads.extend_from_slice(payload);
    }
    bundle.append(&mut payloads);
    bundle
}

/// One zstd frame of raw blocks, in which the content shows as it is.
pub fn raw_frame(content: &[u8]) -> Vec<u8> {
    let mut frame = ZSTD_MAGIC.to_le_bytes().to_vec();
    frame.push(ZSTD_FRAME_DESCRIPTOR);
    frame.push(ZSTD_WINDOW_DESCRIPTOR);

    let mut blocks = content.chunks(ZSTD_LARGEST_BLOCK).peekable();
    while let Some(block) = blocks.next() {
        // From the lowest bit: whether the block is the last, two bits of type (0 is raw), the
        // size.
        let is_last = blocks.peek().is_none();
        let header = usize::from(is_last) | block.len() << 3;
        frame.extend_from_slice(&header.to_le_bytes()[..ZSTD_BLOCK_HEADER_SIZE]);
        frame.extend_from_slice(block);
    }
    frame
}

/// A zstd frame whose content a decoder must pass over.
pub fn skippable_frame(content: &[u8]) -> Vec<u8> {
    let mut frame = ZSTD_SKIPPABLE_MAGIC.to_le_bytes().to_vec();
    push_u32(&mut frame, content.len());
    frame.extend_from_slice(content);
    frame
}

/// A zlib stream.
pub fn zlib(content: &[u8], level: u32) -> Vec<u8> {
    let level = flate2::Compression::new(level);
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), level);
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// A compressed bundle whose header describes `content`. `stream` need not really hold that.
pub fn ccob(version: u16, method: u16, content: &[u8], stream: &[u8]) -> Vec<u8> {
    let mut bundle = CCOB_MAGIC.to_vec();
    bundle.extend(version.to_le_bytes());
    bundle.extend(method.to_le_bytes());
    match version {
        1 => push_u32(&mut bundle, content.len()),
        2 => {
            push_u32(&mut bundle, CCOB_2_HEADER_SIZE + stream.len());
            push_u32(&mut bundle, content.len());
        }
        _ => {
            push_u64(&mut bundle, CCOB_3_HEADER_SIZE + stream.len());
            push_u64(&mut bundle, content.len());
        }
    }
    bundle.extend_from_slice(&Md5::digest(content)[..CCOB_HASH_SIZE]);
    bundle.extend_from_slice(stream);
    bundle
}

/// A sound compressed bundle that uses zstd.
pub fn zstd_ccob(version: u16, content: &[u8]) -> Vec<u8> {
    ccob(version, ZSTD, content, &raw_frame(content))
}

/// A sound compressed bundle that uses zlib.
pub fn zlib_ccob(version: u16, content: &[u8]) -> Vec<u8> {
    ccob(version, ZLIB, content, &zlib(content, ZLIB_DEFAULT))
}

/// The fixture `sample.hipfb`, with one bit of its hash changed.
pub fn sample_with_wrong_hash() -> Vec<u8> {
    let mut bundle = fixture("sample.hipfb");
    bundle[CCOB_3_HASH_OFFSET] ^= 1;
    bundle
}

/// An archive of one member. It is in BSD's format, where a name may hold any byte.
pub fn bsd_archive(name: &[u8], content: &[u8]) -> Vec<u8> {
    // The name itself follows the header, and counts as part of the member.
    let name_field = format!("#1/{}", name.len());
    let date_owner_and_mode = "";
    let size = name.len() + content.len();
    let header = format!("{name_field:<16}{date_owner_and_mode:<32}{size:<10}`\n");
    [b"!<arch>\n", header.as_bytes(), name, content].concat()
}

/// A zip file, such as a wheel, of these paths and contents.
pub fn zip(members: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (path, content) in members {
        let options = zip::write::SimpleFileOptions::default();
        writer.start_file(path, options).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Bytes that do not compress, and are the same in every run.
pub fn noise(size: usize) -> Vec<u8> {
    let blocks = (0u64..).flat_map(|number| Md5::digest(number.to_le_bytes()));
    blocks.take(size).collect()
}

fn push_u32(bytes: &mut Vec<u8>, number: usize) {
    bytes.extend((number as u32).to_le_bytes());
}

fn push_u64(bytes: &mut Vec<u8>, number: usize) {
    bytes.extend((number as u64).to_le_bytes());
}
