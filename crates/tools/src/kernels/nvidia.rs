//! Reading what each kernel takes of the GPU from a cubin, and which of NVIDIA's entries to read.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use offloadkit_core::Result;
use offloadkit_core::code_object::{CubinKernel, Elf, ptx_target};
use offloadkit_core::format::{Bundle, Entry, Format, fatbin};
use offloadkit_core::target::nvidia::Sm;

use super::read::{Findings, Gap, Place};
use super::{NvidiaResources, Resources};

/// Reads an NVIDIA entry that is not bitcode.
pub fn read(content: &[u8], place: &Place<'_>) -> Result<Findings> {
    if content.starts_with(fatbin::MAGIC) {
        return Ok(Gap::NestedFatbin.into());
    }
    if ptx_target(content).is_some() {
        return Ok(Gap::Uncompiled("PTX").into());
    }
    let Some(elf) = Elf::parse(content).ok().filter(Elf::is_cubin) else {
        return Err(place.mislabelled("a cubin"));
    };
    elf.check_extent()?;
    let relocatable = elf.is_relocatable();
    let kernels = place.kernels(&elf.cubin_kernels()?, |kernel| {
        (kernel.name, resources_of(kernel, relocatable))
    })?;

    let mut findings = Findings::from(kernels);
    if relocatable && !findings.kernels.is_empty() {
        findings.gaps.insert(Gap::Unlinked);
    }
    Ok(findings)
}

fn resources_of(kernel: &CubinKernel<'_>, relocatable: bool) -> Resources {
    Resources::Nvidia(NvidiaResources {
        registers: kernel.registers.map(u64::from),
        spill_instructions: kernel.spill_instructions,
        shared_bytes: kernel.shared_bytes,
        stack_bytes: kernel.stack_bytes.map(u64::from),
        relocatable,
    })
}

/// Leaves only the cubins among a fatbin's `places`, so that nothing else is decompressed.
///
/// Gives what is missed by that. PTX beside a cubin for the same GPU is not missed.
pub fn keep_cubins(bundle: &Bundle, places: &mut Vec<Place<'_>>) -> BTreeSet<Gap> {
    if bundle.format != Format::Fatbin {
        return BTreeSet::new();
    }
    let is_no_cubin = |place: &mut Place<'_>| gap_for(place.entry).is_some();
    let others: Vec<Place<'_>> = places.extract_if(.., is_no_cubin).collect();

    let sm_number = |place: &Place<'_>| Sm::parse(&place.entry.target_name()).map(|sm| sm.number);
    let compiled: HashSet<_> = places.iter().map(sm_number).collect();
    let is_missed = |place: &&Place<'_>| !compiled.contains(&sm_number(place));
    let missed = others.iter().filter(is_missed);
    missed.filter_map(|place| gap_for(place.entry)).collect()
}

/// Why a fatbin's entry has no figures, going by its kind. `None` for a cubin.
fn gap_for(entry: &Entry) -> Option<Gap> {
    match entry.parsed.as_ref()?.kind.as_str() {
        "cubin" => None,
        "ptx" | "relocatable_ptx" => Some(Gap::Uncompiled("PTX")),
        "lto_ir" => Some(Gap::Uncompiled("LTO IR")),
        "tile_ir" => Some(Gap::Uncompiled("Tile IR")),
        _ => Some(Gap::UnknownKind),
    }
}

/// The indices of the relocatable fatbins that lie beside runnable ones, in one host file.
///
/// A device link leaves its inputs in the file. They have the same kernels again, with figures that
/// are not final, so cuobjdump leaves them out too.
pub fn superseded_bundles(bundles: &[Bundle]) -> HashSet<usize> {
    let host_of = |bundle: &Bundle| bundle.member.as_ref().map(Arc::as_ptr);
    let is_runnable = |bundle: &&Bundle| bundle.section == Some(fatbin::SECTION);
    let linked_hosts: HashSet<_> = bundles.iter().filter(is_runnable).map(host_of).collect();

    let mut superseded = HashSet::new();
    for (index, bundle) in bundles.iter().enumerate() {
        let is_relocatable = bundle.section == Some(fatbin::RELOCATABLE_SECTION);
        if is_relocatable && linked_hosts.contains(&host_of(bundle)) {
            superseded.insert(index);
        }
    }
    superseded
}
