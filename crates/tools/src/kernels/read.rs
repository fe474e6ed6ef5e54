//! Reading what each kernel takes of the GPU from a code object's metadata.

use std::path::Path;

use offloadkit_core::code_object::metadata::NodeRef;
use offloadkit_core::code_object::{Elf, demangle};
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Entry};
use offloadkit_core::storage::Headroom;
use offloadkit_core::target::TargetId;
use offloadkit_core::{Result, limits};
use rayon::prelude::*;

use super::{Kernel, Spills};

/// What a kernel's description takes, with names of a usual length.
const MEMORY_FOR_A_KERNEL: usize = 1024;

/// Where some kernels were found.
struct Place<'a> {
    file: &'a Path,
    address: Address,
    entry: &'a Entry,
}

/// The kernels for `targets` in the bundle that has this index in `file`.
pub fn kernels_in_bundle(
    file: &Path,
    index: usize,
    bundle: &Bundle,
    targets: &[TargetId],
) -> Result<Vec<Kernel>> {
    let mut places = Vec::new();
    for (address, entry) in select::entries_of(index, bundle) {
        if entry.is_device_code() && entry.is_picked_by(targets) {
            places.push(Place {
                file,
                address,
                entry,
            });
        }
    }
    let entries: Vec<&Entry> = places.iter().map(|place| place.entry).collect();
    let contents = bundle.read_briefly(&entries)?;

    let mut kernels = Vec::new();
    for (place, content) in places.iter().zip(contents) {
        let found = kernels_in_code(&content, place);
        let address = place.address;
        kernels.extend(found.map_err(|error| error.within(format_args!("entry {address}")))?);
    }
    Ok(kernels)
}

fn kernels_in_code(content: &[u8], place: &Place<'_>) -> Result<Vec<Kernel>> {
    // Bitcode, SPIR-V and other vendors' code say nothing of registers.
    let Some(elf) = Elf::parse(content).ok().filter(Elf::is_amdgpu) else {
        return Ok(Vec::new());
    };
    elf.check_extent()?;
    let Some(document) = elf.metadata_if_any()? else {
        return Ok(Vec::new());
    };
    let root = document.root();
    let list = root.get("amdhsa.kernels").or_else(|| root.get("Kernels"));
    let Some(nodes) = list.and_then(NodeRef::items) else {
        return Ok(Vec::new());
    };
    limits::KERNELS.check(nodes.len() as u64)?;
    Headroom::default().take(nodes.len() * MEMORY_FOR_A_KERNEL)?;
    // Demangling is most of the work, and one code object may have thousands of kernels.
    let nodes: Vec<NodeRef> = nodes.collect();
    Ok(nodes
        .par_iter()
        .map(|&node| describe(node, place))
        .collect())
}

/// Code objects of version 2 have other keys, most of them under `CodeProps`.
fn describe(node: NodeRef<'_>, place: &Place<'_>) -> Kernel {
    let number = |key: &str, old_key: &str| {
        let old_value = || node.get("CodeProps")?.get(old_key);
        let value = node.get(key).or_else(old_value);
        value.and_then(NodeRef::count).unwrap_or(0)
    };
    let name = node.get(".name").or_else(|| node.get("Name"));
    let name = name.and_then(NodeRef::printed).unwrap_or_default();
    let name = String::from_utf8_lossy(name).into_owned();
    Kernel {
        demangled_name: demangle(name.as_bytes()).unwrap_or_else(|| name.clone()),
        name,
        target: place.entry.target_name(),
        file: place.file.display().to_string(),
        address: place.address.to_string(),
        vgprs: number(".vgpr_count", "NumVGPRs"),
        agprs: number(".agpr_count", "NumAGPRs"),
        sgprs: number(".sgpr_count", "NumSGPRs"),
        spills: Spills {
            vgpr_spills: number(".vgpr_spill_count", "NumSpilledVGPRs"),
            sgpr_spills: number(".sgpr_spill_count", "NumSpilledSGPRs"),
        },
        lds_bytes: number(".group_segment_fixed_size", "GroupSegmentFixedSize"),
        scratch_bytes: number(".private_segment_fixed_size", "PrivateSegmentFixedSize"),
        wavefront_size: number(".wavefront_size", "WavefrontSize"),
    }
}
