//! Inputs made from the formats' descriptions, without the product's writers.

use std::io::Write;

use md5::Digest;

use super::AMD;

/// `@` in an ID stands for `hipv4-amdgcn-amd-amdhsa--`.
pub fn plain(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let ids: Vec<String> = entries
        .iter()
        .map(|(id, _)| id.replace('@', &format!("hipv4-{AMD}-")))
        .collect();
    let mut bundle = [
        &b"__CLANG_OFFLOAD_BUNDLE__"[..],
        &(ids.len() as u64).to_le_bytes(),
    ]
    .concat();
    let mut offset = bundle.len() + ids.iter().map(|id| 24 + id.len()).sum::<usize>();
    for (id, (_, payload)) in ids.iter().zip(entries) {
        bundle.extend(
            [offset, payload.len(), id.len()]
                .map(|field| (field as u64).to_le_bytes())
                .concat(),
        );
        bundle.extend(id.bytes());
        offset += payload.len();
    }
    bundle.extend(entries.iter().flat_map(|(_, payload)| *payload));
    bundle
}

/// One zstd frame of raw blocks, in which the content shows as it is.
pub fn raw_frame(content: &[u8]) -> Vec<u8> {
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
    let count = content.len().div_ceil(1 << 17);
    for (index, block) in content.chunks(1 << 17).enumerate() {
        frame.extend(
            &((block.len() as u32) << 3 | u32::from(index + 1 == count)).to_le_bytes()[..3],
        );
        frame.extend(block);
    }
    frame
}

pub fn skippable_frame(content: &[u8]) -> Vec<u8> {
    [
        &0x184d_2a57u32.to_le_bytes(),
        &(content.len() as u32).to_le_bytes(),
        content,
    ]
    .concat()
}

pub fn zlib(content: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::new(level));
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// Method 0 is zlib, and 1 zstd.
pub fn ccob(version: u16, method: u16, content: &[u8], stream: &[u8]) -> Vec<u8> {
    let sizes = match version {
        1 => (content.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + stream.len(), content.len()]
            .map(|size| (size as u32).to_le_bytes())
            .concat(),
        _ => [32 + stream.len(), content.len()]
            .map(|size| (size as u64).to_le_bytes())
            .concat(),
    };
    [
        &b"CCOB"[..],
        &version.to_le_bytes(),
        &method.to_le_bytes(),
        &sizes,
        &md5::Md5::digest(content)[..8],
        stream,
    ]
    .concat()
}

/// Every entry of a file, as its target and its bytes.
pub fn read_all(file: &[u8]) -> offloadkit_core::Result<Vec<(String, Vec<u8>)>> {
    let contents = offloadkit_core::format::walk(
        &file.to_vec().into(),
        offloadkit_core::format::Scope::EVERYTHING,
    )?;
    let mut all = Vec::new();
    for bundle in contents.into_bundles()? {
        for entry in &bundle.entries {
            all.push((entry.target_name(), bundle.read_one(entry)?.to_vec()));
        }
    }
    Ok(all)
}
