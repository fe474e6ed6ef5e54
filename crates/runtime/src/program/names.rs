//! The kernels and variables that an image defines, read without loading it, and kernels' readable names.

use object::elf::{STT_FUNC, STT_GNU_IFUNC, STT_OBJECT};
use offloadkit_core::code_object::{
    Elf, SymbolTable, demangle, ptx_kernel_names, ptx_variable_names,
};
use offloadkit_core::text::printable;

use super::SymbolKind::{self, Global, Kernel};
use crate::backend::gpu::amd_symbols::{DESCRIPTOR_SUFFIX, STT_AMDGPU_HSA_KERNEL};
use crate::{Error, ErrorKind, Result};

/// How the kernels begin with which LLVM runs an image's constructors and destructors.
const LOADERS_KERNELS: [&[u8]; 2] = [b"nvptx$device$", b"amdgcn.device."];
/// An error names no more candidates than this.
const MOST_NAMED: usize = 5;

/// Gives nothing for code that cannot be read. A driver may still make sense of that.
pub fn defined_in(code: &[u8]) -> Vec<(SymbolKind, &[u8])> {
    let mut names = match Elf::parse(code) {
        Ok(elf) => defined_in_elf(&elf).unwrap_or_default(),
        Err(_) => {
            let kernels = ptx_kernel_names(code)
                .into_iter()
                .map(|name| (Kernel, name));
            kernels
                .chain(ptx_variable_names(code).map(|name| (Global, name)))
                .collect()
        }
    };
    names.retain(|(_, name)| !LOADERS_KERNELS.iter().any(|start| name.starts_with(start)));
    names
}

fn defined_in_elf<'a>(elf: &Elf<'a>) -> Result<Vec<(SymbolKind, &'a [u8])>> {
    let mut names = Vec::new();
    let mut table = SymbolTable::Dynamic;
    if elf.is_cubin() {
        names.extend(
            elf.cubin_kernel_names()?
                .into_iter()
                .map(|name| (Kernel, name)),
        );
        table = SymbolTable::Static;
    }
    let is_for_host = !elf.is_cubin() && !elf.is_amdgpu();
    for symbol in elf.symbols(table)? {
        let symbol = symbol?;
        let described = symbol.name.strip_suffix(DESCRIPTOR_SUFFIX);
        names.extend(match symbol.kind {
            _ if !symbol.defined => None,
            STT_OBJECT if elf.is_amdgpu() && described.is_some() => {
                described.map(|name| (Kernel, name))
            }
            STT_OBJECT => Some((Global, symbol.name)),
            STT_AMDGPU_HSA_KERNEL if elf.is_amdgpu() => Some((Kernel, symbol.name)),
            STT_FUNC | STT_GNU_IFUNC if is_for_host => Some((Kernel, symbol.name)),
            _ => None,
        });
    }
    Ok(names)
}

/// The one of `kernels` that a person means by `wanted`.
///
/// That is its demangled name, whose result, parameters and template arguments may be left off.
pub fn find_readable<'a>(kernels: &[&'a [u8]], wanted: &str) -> Result<&'a [u8]> {
    let compact_wanted = compact(wanted);
    let mut found = Vec::new();
    for &kernel in kernels {
        if let Some(readable) = demangle(kernel)
            && shorter_forms(&compact(&readable)).contains(&compact_wanted.as_str())
        {
            found.push((kernel, readable));
        }
    }
    match &found[..] {
        [] => Err(Error::no_such_symbol("kernel", wanted.as_bytes())),
        [(kernel, _)] => Ok(kernel),
        several => {
            let named = several
                .iter()
                .take(MOST_NAMED)
                .map(|(_, readable)| &readable[..]);
            let message = format!(
                "{wanted} may mean any of {} kernels, such as: {}",
                several.len(),
                named.collect::<Vec<_>>().join("; ")
            );
            Err(Error::new(ErrorKind::InvalidArgument, printable(message)))
        }
    }
}

/// Every kernel returns `void`, and people and tools differ in where they put spaces.
fn compact(name: &str) -> String {
    let name = name.trim();
    name.strip_prefix("void ").unwrap_or(name).replace(' ', "")
}

fn shorter_forms(name: &str) -> [&str; 3] {
    let without_parameters = without_last_group(name, '(', ')');
    [
        name,
        without_parameters,
        without_last_group(without_parameters, '<', '>'),
    ]
}

/// `name` up to the bracket that its last character closes, or all of it.
fn without_last_group(name: &str, opening: char, closing: char) -> &str {
    let mut depth = 0;
    for (position, character) in name.char_indices().rev() {
        depth += i32::from(character == closing) - i32::from(character == opening);
        if depth <= 0 {
            return if character == opening {
                &name[..position]
            } else {
                name
            };
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCALE_FLOATS: &[u8] = b"_Z5scaleIfEvPT_S0_";
    const SCALE_INTEGERS: &[u8] = b"_Z5scaleIiEvPT_S0_";
    const APPLY: &[u8] = b"_ZN3ops5applyEPFviE";
    const KERNELS: [&[u8]; 4] = [SCALE_FLOATS, SCALE_INTEGERS, APPLY, b"plain"];

    #[test]
    fn a_kernel_is_found_by_as_much_of_its_name_as_tells_it_apart() {
        for (wanted, kernel) in [
            ("void scale<float>(float*, float)", SCALE_FLOATS),
            ("scale<float>(float *,float)", SCALE_FLOATS),
            ("scale<int>", SCALE_INTEGERS),
            ("ops::apply", APPLY),
        ] {
            assert_eq!(find_readable(&KERNELS, wanted).unwrap(), kernel);
        }
        for absent in ["apply", "scale<", ""] {
            let error = find_readable(&KERNELS, absent).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NotFound);
        }
    }

    #[test]
    fn an_ambiguous_name_gets_its_candidates() {
        let message = find_readable(&KERNELS, "scale").unwrap_err().to_string();
        assert!(
            message.contains("2 kernels, such as: void scale<float>(float*, float); "),
            "{message}"
        );
    }

    #[test]
    fn ptx_has_kernels_and_variables() {
        let ptx = b".version 8.0\n.target sm_80\n.visible .global .align 4 .u32 counter = 41;\n\
            .const .b8 table[8];\n.extern .global .u32 elsewhere;\n\
            .entry k() { ld.global.u32 %r1, [counter]; }";
        let expected: [(_, &[u8]); 3] = [(Kernel, b"k"), (Global, b"counter"), (Global, b"table")];
        assert_eq!(defined_in(ptx), expected);
    }
}
