//! AMD's GPUs. HIP loads a GPU's own code, else its generic target's, else SPIR-V.

use super::{Family, Fit, Flaw, Inspection, form_of};
use crate::Result;
use crate::code_object::{Elf, SymbolTable, code_object_version};
use crate::format::{Bundle, Entry};
use crate::machine::Machine;
use crate::release::{Cause, Release, Requirement};
use crate::target::{AMD_SPIRV, Form, PROCESSORS, Processor, TargetId};

/// ROCm 6 had these. Later releases dropped them, so [`PROCESSORS`] lacks them too.
const DROPPED_PROCESSORS: [&str; 2] = ["gfx940", "gfx941"];
/// The first version whose header can say that a feature's setting does not matter.
const VERSION_WITH_OPEN_FEATURES: u8 = 4;
/// How the symbol of a kernel's descriptor ends. The rest is the kernel's name.
const DESCRIPTOR_ENDING: &[u8] = b".kd";

/// The ROCm release that brought each part of the format. Generic targets came with version 6.
const REQUIREMENTS: [Requirement; 4] = [
    Requirement::new(Release(6, 2), Cause::CompressedBundle(2)),
    Requirement::new(Release(7, 1), Cause::CompressedBundle(3)),
    Requirement::new(Release(6, 4), Cause::CodeObject(6)),
    Requirement::new(Release(6, 4), Cause::SpirV),
];

pub(super) struct Amd;

impl Family for Amd {
    fn known_names(&self) -> Vec<String> {
        let names = PROCESSORS.iter().map(Processor::name);
        let names = names.chain(DROPPED_PROCESSORS).chain([AMD_SPIRV]);
        names.map(String::from).collect()
    }

    fn fit(&self, _: &Bundle, entry: &Entry, machine: &Machine) -> Option<Fit> {
        target_fit(entry.target()?, &machine.target)
    }

    fn is_stub(&self, _: &Bundle, _: &Entry) -> bool {
        false
    }

    fn inspect(&self, entry: &Entry, content: &[u8], is_final: bool) -> Result<Inspection, Flaw> {
        match form_of(content) {
            Form::MachineCode => inspect_code_object(content, is_final),
            Form::Bitcode if is_final => Err(Flaw::Unfinished),
            Form::SpirV if entry.form != Form::SpirV => Err(Flaw::OtherMachine),
            Form::Bitcode | Form::SpirV => Ok(Inspection::default()),
            _ => Err(Flaw::NotCode),
        }
    }

    fn check_runs_on(&self, seen: &Inspection, target: &TargetId) -> Result<(), Flaw> {
        let Some(built_for) = &seen.built_for else {
            return Ok(());
        };
        // An old header sets every feature, so a label that leaves one open does not contradict it.
        let mut needed = built_for.clone();
        for (feature, _) in built_for.features() {
            if seen.version < Some(VERSION_WITH_OPEN_FEATURES) && target.setting(feature).is_none()
            {
                needed = needed.without(feature);
            }
        }
        // A processor newer than our table has only a number in the header, which proves nothing.
        let both_are_new = built_for.is_unnamed() && target.known_processor().is_none();
        if target_fit(&needed, target).is_some() || both_are_new || target.as_str().is_empty() {
            return Ok(());
        }
        Err(Flaw::OtherTarget(built_for.clone()))
    }

    fn requirement(&self, bundle: &Bundle, entry: &Entry, code: &[u8]) -> Option<Requirement> {
        let causes = [
            bundle
                .compression
                .map(|header| Cause::CompressedBundle(header.version)),
            code_object_version(code).map(Cause::CodeObject),
            (entry.form == Form::SpirV).then_some(Cause::SpirV),
        ];
        let known = REQUIREMENTS.into_iter();
        known
            .filter(|known| causes.contains(&Some(known.cause)))
            .max()
    }

    fn kernel_names<'a>(&self, code: &'a [u8]) -> Result<Vec<&'a [u8]>> {
        let mut names = Vec::new();
        for symbol in Elf::parse(code)?.symbols(SymbolTable::Static)? {
            names.extend(symbol?.name.strip_suffix(DESCRIPTOR_ENDING));
        }
        Ok(names)
    }
}

/// How well code for one target suits `gpu`, if it runs there.
pub fn target_fit(code: &TargetId, gpu: &TargetId) -> Option<Fit> {
    if let Some(fit) = Fit::by_name(code, gpu) {
        return Some(fit);
    }
    let generic = gpu.known_processor().and_then(|known| known.generic);
    if generic == Some(code.processor()) && code.features_allow(gpu) {
        let features = code.features().count();
        return Some(Fit::Generic { features });
    }
    let is_real = gpu.known_processor().is_some() || is_well_formed(gpu.processor());
    (code.as_str() == AMD_SPIRV && is_real).then_some(Fit::SpirV)
}

/// Whether a processor is named as AMD names them, so that it may be newer than our table.
fn is_well_formed(name: &str) -> bool {
    // A major version in decimal, and then a minor version and a stepping in hexadecimal.
    let [b'g', b'f', b'x', major @ .., minor, stepping] = name.as_bytes() else {
        return false;
    };
    matches!(major, [b'1'..=b'9'] | [b'1'..=b'9', b'0'..=b'9'])
        && minor.is_ascii_hexdigit()
        && stepping.is_ascii_hexdigit()
}

fn inspect_code_object(content: &[u8], is_final: bool) -> Result<Inspection, Flaw> {
    let elf = Elf::parse(content).map_err(Flaw::Damaged)?;
    if !elf.is_amdgpu() {
        return Err(Flaw::OtherMachine);
    }
    elf.check_extent().map_err(Flaw::Damaged)?;
    if elf.is_shared_object() && !elf.has_symbol_table().map_err(Flaw::Damaged)? {
        return Err(Flaw::Stripped);
    }
    if is_final && !elf.is_shared_object() {
        return Err(Flaw::Unfinished);
    }
    Ok(Inspection {
        version: code_object_version(content),
        built_for: Some(elf.target().map_err(Flaw::Damaged)?),
        ..Inspection::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(code: &str, gpu: &str) -> Option<Fit> {
        target_fit(&TargetId::new(code), &TargetId::new(gpu))
    }

    #[test]
    fn a_runtime_prefers_specific_to_generic_to_spirv() {
        let from_worst_to_best = [
            "amdgcnspirv",
            "gfx9-4-generic",
            "gfx9-4-generic:xnack-",
            "gfx942",
            "gfx942:xnack-",
        ];
        let fits = from_worst_to_best.map(|code| fit(code, "gfx942:sramecc+:xnack-").unwrap());
        assert!(fits.is_sorted_by(|worse, better| worse < better));
    }

    #[test]
    fn a_gpu_outside_our_table_gets_spirv_and_a_slip_does_not() {
        for gpu in ["gfx940", "gfx1400", "gfx90d"] {
            assert_eq!(fit(AMD_SPIRV, gpu), Some(Fit::SpirV), "{gpu}");
        }
        for slip in ["gfx1l00", "gfx11000", "gfx11", "gfx", "sm_100"] {
            assert_eq!(fit(AMD_SPIRV, slip), None, "{slip}");
        }
    }

    #[test]
    fn a_near_relative_does_not_fit() {
        assert_eq!(fit("gfx950", "gfx942"), None);
        assert_eq!(fit("gfx1100", "gfx1103"), None);
    }
}
