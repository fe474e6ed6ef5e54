//! Which names of an AMD code object HIP may be asked for.
//!
//! HIP looks a name up among the ELF symbols of roughly the right type, and aborts the process if
//! its loader then has no such kernel or variable.

use std::collections::HashSet;

use object::elf::STT_OBJECT;
use offloadkit_core::code_object::{Elf, SymbolTable};
use offloadkit_core::text::printable;

use super::amd_kernels::{AmdKernels, KernelMetadata};
use crate::{Error, Result};

/// Ends the name of a kernel's descriptor, which is data to the linker but no variable to HIP.
pub const DESCRIPTOR_SUFFIX: &[u8] = b".kd";

/// The type of a kernel's symbol in a code object of version 2.
pub const STT_AMDGPU_HSA_KERNEL: u8 = 10;

/// The kernels and variables of one code object.
pub struct AmdSymbols {
    kernels: AmdKernels,
    /// Those of version 2, whose metadata has another form and is not read.
    old_kernels: HashSet<Vec<u8>>,
    variables: HashSet<Vec<u8>>,
}

impl AmdSymbols {
    pub fn read(image: &[u8]) -> Result<Self> {
        let elf = Elf::parse(image)?;
        let mut old_kernels = HashSet::new();
        let mut variables = HashSet::new();
        for symbol in elf.symbols(SymbolTable::Dynamic)? {
            let symbol = symbol?;
            let is_descriptor = symbol.name.ends_with(DESCRIPTOR_SUFFIX);
            if symbol.kind == STT_AMDGPU_HSA_KERNEL {
                old_kernels.insert(symbol.name.to_vec());
            } else if symbol.kind == STT_OBJECT && symbol.defined && !is_descriptor {
                variables.insert(symbol.name.to_vec());
            }
        }
        Ok(Self {
            kernels: AmdKernels::read(&elf)?,
            old_kernels,
            variables,
        })
    }

    /// The metadata of a kernel.
    pub fn metadata(&self, name: &[u8]) -> Option<&KernelMetadata> {
        self.kernels.get(name)
    }

    /// Fails unless `name` is a kernel.
    pub fn check_kernel(&self, name: &[u8]) -> Result<()> {
        if self.metadata(name).is_none() && !self.old_kernels.contains(name) {
            return Err(Error::no_such_symbol("kernel", name));
        }
        Ok(())
    }

    /// Fails unless `name` is an exported variable.
    pub fn check_variable(&self, name: &[u8]) -> Result<()> {
        if !self.variables.contains(name) {
            return Err(Error::no_such_symbol("variable", name));
        }
        Ok(())
    }
}

/// Refuses an exported variable that lies in no section, on which HIP's loader crashes.
pub fn check_loadable(elf: &Elf) -> Result<()> {
    for symbol in elf.symbols(SymbolTable::Dynamic)? {
        let symbol = symbol?;
        if symbol.kind == STT_OBJECT && symbol.absolute {
            let name = printable(symbol.name);
            let cause = format!("HIP cannot load the absolute variable {name}");
            return Err(Error::invalid_binary(cause));
        }
    }
    Ok(())
}
