//! Reading what each kernel takes of the GPU from an AMDGPU code object's metadata.

use std::collections::HashMap;

use offloadkit_core::code_object::metadata::{Document, NodeRef, Scalar};
use offloadkit_core::code_object::{Elf, SymbolTable};
use offloadkit_core::target::Processor;
use offloadkit_core::{Error, ErrorKind, Result, limits};

use super::findings::Source;
use super::occupancy::{Hardware, Launch};
use super::{AmdResources, Kernel, Resources, SpilledRegisters, arguments};

/// The kernels of the code object `content`.
pub fn kernels(content: &[u8], source: &Source<'_>) -> Result<Vec<Kernel>> {
    let Some(elf) = Elf::parse(content).ok().filter(Elf::is_amdgpu) else {
        return Err(source.mislabelled("an AMDGPU code object"));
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
    let hardware = hardware_of(&elf);
    let descriptors = elf.kernel_descriptors()?;
    let sizes = symbol_sizes(&elf)?;

    let mut kernels = source.kernels(&nodes, |&node| {
        let symbol = node.get(".symbol").and_then(NodeRef::printed);
        let launch = Launch {
            descriptor: symbol.and_then(|symbol| descriptors.get(symbol).copied()),
            required_work_group_size: required_work_group_size_in(node),
        };
        let mut resources = resources_in(node);
        resources.occupancy = hardware.and_then(|hardware| hardware.occupancy(&resources, &launch));
        let name = name_in(node);
        (
            name,
            sizes.get(name).copied().unwrap_or(0),
            Resources::Amd(resources),
        )
    });
    for (kernel, &node) in kernels.iter_mut().zip(&nodes) {
        if source.wants_arguments_of(kernel)
            && let Resources::Amd(resources) = &mut kernel.resources
        {
            resources.arguments = Some(arguments::of_kernel(node)?);
        }
    }
    Ok(kernels)
}

/// A linked code object may have lost its full table, and an unlinked one has no other.
fn symbol_sizes<'a>(elf: &Elf<'a>) -> Result<HashMap<&'a [u8], u64>> {
    let table = if elf.is_shared_object() {
        SymbolTable::Dynamic
    } else {
        SymbolTable::Static
    };
    elf.symbols(table)?
        .map(|symbol| symbol.map(|symbol| (symbol.name, symbol.size)))
        .collect()
}

/// This goes by the code's own header, whatever its entry is labelled.
fn hardware_of(elf: &Elf<'_>) -> Option<&'static Hardware> {
    let target = elf.target().ok()?;
    Hardware::of(Processor::named(target.processor())?)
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

fn required_work_group_size_in(node: NodeRef<'_>) -> Option<u64> {
    let old_sides = || node.get("Attrs")?.get("ReqdWorkGroupSize");
    let mut sides = node
        .get(".reqd_workgroup_size")
        .or_else(old_sides)?
        .items()?;
    sides.try_fold(1, |size: u64, side| size.checked_mul(side.count()?))
}

/// Code objects of version 2 have other keys, most of them under `CodeProps`.
fn resources_in(node: NodeRef<'_>) -> AmdResources {
    let old_properties = node.get("CodeProps");
    let field = |key: &str, old_key: &str| node.get(key).or_else(|| old_properties?.get(old_key));
    let stated_number = |key, old_key| field(key, old_key).and_then(NodeRef::count);
    let number = |key, old_key| stated_number(key, old_key).unwrap_or(0);
    let dynamic_stack = field(".uses_dynamic_stack", "IsDynamicCallStack");
    AmdResources {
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
        dynamic_stack: dynamic_stack.and_then(NodeRef::scalar) == Some(Scalar::Bool(true)),
        kernarg_bytes: number(".kernarg_segment_size", "KernargSegmentSize"),
        max_work_group_size: stated_number(".max_flat_workgroup_size", "MaxFlatWorkGroupSize"),
        occupancy: None,
        arguments: None,
    }
}
