//! Reading what each kernel takes of the GPU from an AMDGPU code object's metadata.

use offloadkit_core::code_object::metadata::{Document, NodeRef};
use offloadkit_core::code_object::{Elf, SymbolTable};
use offloadkit_core::{Error, ErrorKind, Result, limits};

use super::read::Place;
use super::{AmdResources, Kernel, Resources, SpilledRegisters};

/// The kernels of the code object `content`.
pub fn kernels(content: &[u8], place: &Place<'_>) -> Result<Vec<Kernel>> {
    let Some(elf) = Elf::parse(content).ok().filter(Elf::is_amdgpu) else {
        return Err(place.mislabelled("an AMDGPU code object"));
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
    let nodes: Vec<NodeRef> = nodes.collect();
    place.kernels(&nodes, |&node| (name_in(node), resources_in(node)))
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

fn name_in(node: NodeRef<'_>) -> &[u8] {
    let name = node.get(".name").or_else(|| node.get("Name"));
    name.and_then(NodeRef::printed).unwrap_or_default()
}

/// Code objects of version 2 have other keys, most of them under `CodeProps`.
fn resources_in(node: NodeRef<'_>) -> Resources {
    let number = |key: &str, old_key: &str| {
        let old_value = || node.get("CodeProps")?.get(old_key);
        let value = node.get(key).or_else(old_value);
        value.and_then(NodeRef::count).unwrap_or(0)
    };
    Resources::Amd(AmdResources {
        vgprs: number(".vgpr_count", "NumVGPRs"),
        agprs: number(".agpr_count", "NumAGPRs"),
        sgprs: number(".sgpr_count", "NumSGPRs"),
        spills: SpilledRegisters {
            vgpr_spills: number(".vgpr_spill_count", "NumSpilledVGPRs"),
            sgpr_spills: number(".sgpr_spill_count", "NumSpilledSGPRs"),
        },
        lds_bytes: number(".group_segment_fixed_size", "GroupSegmentFixedSize"),
        scratch_bytes: number(".private_segment_fixed_size", "PrivateSegmentFixedSize"),
        wavefront_size: number(".wavefront_size", "WavefrontSize"),
    })
}
