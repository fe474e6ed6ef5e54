//! Reading what each kernel takes of the GPU from a cubin, and which of NVIDIA's entries to read.

use std::collections::{BTreeSet, HashSet};

use offloadkit_core::Result;
use offloadkit_core::code_object::{CubinKernel, Elf, ptx_target};
use offloadkit_core::format::{Entry, fatbin};
use offloadkit_core::target::nvidia::Sm;
use offloadkit_core::target::{Form, Intermediate};

use super::findings::{Findings, Gap, Source};
use super::{NvidiaResources, Resources};

/// Reads an NVIDIA entry that is not bitcode.
pub fn read(content: &[u8], source: &Source<'_>) -> Result<Findings> {
    if content.starts_with(fatbin::MAGIC) {
        return Ok(Gap::NestedFatbin.into());
    }
    if ptx_target(content).is_some() {
        return Ok(Gap::Uncompiled("PTX").into());
    }
    let Some(elf) = Elf::parse(content).ok().filter(Elf::is_cubin) else {
        return Err(source.mislabelled("a cubin"));
    };
    elf.check_extent()?;
    let relocatable = elf.is_relocatable();
    let kernels = source.kernels(&elf.cubin_kernels()?, |kernel| {
        (
            kernel.name,
            kernel.code_bytes,
            resources_of(kernel, relocatable),
        )
    });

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

/// Takes out the entries that a fatbin says are no cubins, so that they are not decompressed.
///
/// Gives what is missed by that. PTX beside a cubin for the same GPU is not missed.
pub fn keep_cubins(sources: &mut Vec<Source<'_>>) -> BTreeSet<Gap> {
    let is_no_cubin = |source: &mut Source<'_>| gap_for(source.entry).is_some();
    let others: Vec<Source<'_>> = sources.extract_if(.., is_no_cubin).collect();

    let sm_number =
        |source: &Source<'_>| Sm::parse(&source.entry.target_name()).map(|sm| sm.number);
    let compiled: HashSet<_> = sources.iter().map(sm_number).collect();
    let is_missed = |source: &&Source<'_>| !compiled.contains(&sm_number(source));
    let missed = others.iter().filter(is_missed);
    missed.filter_map(|source| gap_for(source.entry)).collect()
}

/// Why an entry has no figures, going by what its fatbin says that it is.
fn gap_for(entry: &Entry) -> Option<Gap> {
    match entry.form {
        Form::Ptx | Form::Opaque(Intermediate::RelocatablePtx) => Some(Gap::Uncompiled("PTX")),
        Form::Opaque(Intermediate::LtoIr) => Some(Gap::Uncompiled("LTO IR")),
        Form::Opaque(Intermediate::TileIr) => Some(Gap::Uncompiled("Tile IR")),
        Form::Opaque(Intermediate::Other(_)) => Some(Gap::UnknownKind),
        _ => None,
    }
}
