//! Targets for the forms that wrap code in something else: tar files, AKS2 files and a host's data.

use std::io::Write;

use lzma_rust2::{XzOptions, XzWriter};
use object::write::{Object, StandardSection};
use object::{Architecture, BinaryFormat, Endianness};
use offloadkit_core::storage::Bytes;
use offloadkit_tools::inventory::{self, Aspect, Versions};

use crate::containers;
use crate::wheel::{as_input, check_is_printable, check_problems};

const TAR_BLOCK: usize = 512;
const TAR_MAGIC_AT: usize = 257;
const TAR_CHECKSUM: std::ops::Range<usize> = 148..156;

/// Lists the input, and again with its checksums mended, so that changed headers are read.
pub fn tar(input: &[u8]) {
    let mut mended = input.to_vec();
    for block in mended.chunks_exact_mut(TAR_BLOCK) {
        if block[TAR_MAGIC_AT..].starts_with(b"ustar") {
            block[TAR_CHECKSUM].fill(b' ');
            let sum: u32 = block.iter().copied().map(u32::from).sum();
            block[TAR_CHECKSUM].copy_from_slice(format!("{sum:07o}\0").as_bytes());
        }
    }
    for file in [Bytes::copy_from_slice(input), mended.into()] {
        match inventory::take(
            &[as_input(&file)],
            Versions::All,
            &[Aspect::Target, Aspect::Kernel],
        ) {
            Ok(inventory) => check_problems(&inventory.problems),
            Err(error) => check_is_printable(&error),
        }
    }
}

/// Takes the input for an AKS2 file's kernel count and directory size, and then what its stream holds.
pub fn aks2(input: &[u8]) {
    let Some((counts, content)) = input.split_first_chunk::<8>() else {
        return;
    };
    let mut file = b"AKS2".to_vec();
    file.extend((content.len() as u32).to_le_bytes());
    file.extend(counts);
    let mut writer = XzWriter::new(file, XzOptions::with_preset(0)).unwrap();
    writer.write_all(content).unwrap();
    containers::walk(&writer.finish().unwrap());
}

/// Takes the input for an object file's constants.
pub fn embedded(input: &[u8]) {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let constants = object.section_id(StandardSection::ReadOnlyData);
    object.append_section_data(constants, input, 1);
    let file = object.write().unwrap();
    for bundle in containers::find_bundles(&file.clone().into()) {
        assert!(file[bundle.offset as usize..].starts_with(&bundle.stored));
        assert!(!bundle.can_change());
    }
    containers::walk(&file);
}
