//! Reading what each kernel takes of the GPU from a code object's metadata.

use std::collections::BTreeSet;
use std::path::Path;

use offloadkit_core::code_object::metadata::{Document, NodeRef};
use offloadkit_core::code_object::{Elf, SymbolTable, demangle};
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, CodeKind, Entry, Format};
use offloadkit_core::storage::Headroom;
use offloadkit_core::target::Vendor;
use offloadkit_core::{Error, ErrorKind, Result, limits};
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

/// What some entries hold.
#[derive(Default)]
pub struct Findings {
    pub kernels: Vec<Kernel>,
    /// Why some entries could not be read.
    pub damage: Vec<Error>,
    /// What the entries are that have yet to be compiled, and so say nothing of registers.
    pub uncompiled: BTreeSet<&'static str>,
}

/// Reads those entries of one bundle that are for AMD's GPUs, and that `is_wanted` picks.
pub fn read_bundle(
    file: &Path,
    index: usize,
    bundle: &Bundle,
    is_wanted: impl Fn(Address) -> bool,
) -> Result<Findings> {
    let mut places = Vec::new();
    for (address, entry) in select::entries_of(index, bundle) {
        let may_be_amds = matches!(Vendor::of_entry(&entry.id), Some(Vendor::Amd) | None);
        if may_be_amds && bundle.offers_code(entry) && is_wanted(address) {
            places.push(Place {
                file,
                address,
                entry,
            });
        }
    }
    let entries: Vec<&Entry> = places.iter().map(|place| place.entry).collect();
    let contents = bundle.read_briefly(&entries)?;

    let mut findings = Findings::default();
    for (place, content) in places.iter().zip(contents) {
        let uncompiled = match CodeKind::of(&content) {
            CodeKind::Bitcode => Some("LLVM bitcode"),
            CodeKind::SpirV => Some("SPIR-V"),
            _ if bundle.format == Format::Text => Some("source text"),
            CodeKind::Elf | CodeKind::Unknown => None,
        };
        if let Some(kind) = uncompiled {
            findings.uncompiled.insert(kind);
            continue;
        }
        match kernels_in_code(&content, place) {
            Ok(kernels) => findings.kernels.extend(kernels),
            Err(error) => {
                let error = error.within(format_args!("entry {}", place.address));
                findings.damage.push(error.in_file(file));
            }
        }
    }
    Ok(findings)
}

fn kernels_in_code(content: &[u8], place: &Place<'_>) -> Result<Vec<Kernel>> {
    let Some(elf) = Elf::parse(content).ok().filter(Elf::is_amdgpu) else {
        let cause = format!(
            "labelled {}, but not an AMDGPU code object",
            place.entry.target_name()
        );
        return Err(Error::new(ErrorKind::Malformed, cause));
    };
    elf.check_extent()?;
    let document = elf.metadata_if_any()?;
    let root = document.as_ref().map(Document::root);
    let list = root.and_then(|root| root.get("amdhsa.kernels").or_else(|| root.get("Kernels")));
    let Some(nodes) = list.and_then(NodeRef::items) else {
        check_has_no_kernels(&elf)?;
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

/// Fails if a code object whose metadata lists no kernels has some, going by its symbols.
fn check_has_no_kernels(elf: &Elf<'_>) -> Result<()> {
    const DESCRIPTOR_SUFFIX: &[u8] = b".kd";
    for symbol in elf.symbols(SymbolTable::Dynamic)? {
        if symbol?.name.ends_with(DESCRIPTOR_SUFFIX) {
            let cause = "it has kernels, but no metadata that describes them";
            return Err(Error::new(ErrorKind::Malformed, cause));
        }
    }
    Ok(())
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
