//! The host's programs: shared objects, loaded from memory.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::elf;
use offloadkit_core::code_object::{Elf, SymbolTable};
use offloadkit_core::text::printable;
use offloadkit_sys::fork;
use offloadkit_sys::function_table::loader_message;

use super::image::{is_executable, patches_for_unique_symbols, read_only_ranges};
use super::kernel::{Convention, HostKernel};
use super::memory_file::MemoryFile;
use crate::backend::{Function, Global, Module};
use crate::{Error, ErrorKind, Result};

/// `OLK_GRID_KERNEL` marks its kernel by defining a variable of the same name with this prefix.
const GRID_MARK_PREFIX: &[u8] = b"__olk_grid_";

/// A loaded shared object.
pub struct SharedObject {
    library: ManuallyDrop<Library>,
    /// What the image itself defines. The loader would also find its dependencies' symbols, and
    /// cannot tell a function from a variable.
    definitions: HashMap<Vec<u8>, Definition>,
}

/// What the symbol table says of a symbol.
struct Definition {
    /// One of ELF's `STT_` values.
    symbol_type: u8,
    size: usize,
    is_read_only: bool,
}

/// Fails unless the image is a whole shared object for this machine.
pub fn check(image: &[u8]) -> Result<()> {
    let elf = Elf::parse(image)?;
    if elf.machine() != host_machine() {
        let message = "the image is for another kind of processor";
        return Err(Error::invalid_binary(message));
    }
    if !elf.is_shared_object() {
        return Err(Error::invalid_binary("the image is not a shared object"));
    }
    elf.check_extent()?;
    if is_executable(image).unwrap_or(false) {
        let message = "the image is an executable, not a shared object";
        return Err(Error::invalid_binary(message));
    }
    Ok(())
}

/// ELF's number for the processor that this code runs on.
fn host_machine() -> u16 {
    match std::env::consts::ARCH {
        "x86_64" => elf::EM_X86_64,
        "aarch64" => elf::EM_AARCH64,
        "powerpc64" => elf::EM_PPC64,
        "riscv64" => elf::EM_RISCV,
        "s390x" => elf::EM_S390,
        "loongarch64" => elf::EM_LOONGARCH,
        _ => elf::EM_NONE,
    }
}

impl SharedObject {
    /// Loads a copy of the image, with global variables of its own.
    ///
    /// # Safety
    /// The image has passed [`check`], and its constructors and destructors are sound.
    pub unsafe fn load(image: &[u8]) -> Result<Self> {
        let definitions = read_definitions(image)?;
        let patches = patches_for_unique_symbols(image).map_err(offloadkit_core::Error::from)?;
        let file = MemoryFile::new(image, &patches).map_err(|error| {
            let message = format!("cannot hold the image in memory: {error}");
            Error::new(ErrorKind::Io, message).caused_by(error)
        })?;
        // SAFETY: passed on to the caller.
        let open = || unsafe { Library::open(Some(file.path()), RTLD_NOW | RTLD_LOCAL) };
        let library = fork::postponed_during(open).map_err(|error| {
            // The loader starts with the path, which means nothing to the caller.
            let reason = loader_message(&error).replace(file.path(), "the image");
            let message = format!("cannot load {}", printable(reason));
            Error::invalid_binary(message).caused_by(error)
        })?;
        Ok(Self {
            library: ManuallyDrop::new(library),
            definitions,
        })
    }

    /// Where the symbol lies, if the image defines it with one of these `STT_` types.
    fn find(&self, name: &[u8], symbol_types: &[u8]) -> Option<Global> {
        let definition = self.definitions.get(name)?;
        if !symbol_types.contains(&definition.symbol_type) {
            return None;
        }
        // SAFETY: only the symbol's address is taken, so its type does not matter.
        let symbol = unsafe { self.library.get::<*mut ()>(name) }.ok()?;
        Some(Global {
            address: symbol.into_raw().expose_provenance(),
            size: definition.size,
            is_read_only: definition.is_read_only,
        })
    }
}

impl Drop for SharedObject {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let library = unsafe { ManuallyDrop::take(&mut self.library) };
        fork::postponed_during(|| drop(library));
    }
}

impl Module for SharedObject {
    fn function(self: Arc<Self>, name: &[u8]) -> Result<Arc<dyn Function>> {
        let Some(code) = self.find(name, &[elf::STT_FUNC, elf::STT_GNU_IFUNC]) else {
            return Err(Error::no_such_symbol("kernel", name));
        };
        let grid_mark = [GRID_MARK_PREFIX, name].concat();
        let convention = if self.definitions.contains_key(&grid_mark) {
            Convention::Grid
        } else {
            Convention::Plain
        };
        Ok(Arc::new(HostKernel::new(self, code.address, convention)))
    }

    fn global(&self, name: &[u8]) -> Result<Global> {
        self.find(name, &[elf::STT_OBJECT])
            .ok_or_else(|| Error::no_such_symbol("global variable", name))
    }
}

fn read_definitions(image: &[u8]) -> Result<HashMap<Vec<u8>, Definition>> {
    let mut definitions = HashMap::new();
    let elf = Elf::parse(image)?;
    let read_only = read_only_ranges(image).map_err(offloadkit_core::Error::from)?;
    for symbol in elf.symbols(SymbolTable::Dynamic)? {
        let symbol = symbol?;
        if symbol.defined {
            let definition = Definition {
                symbol_type: symbol.kind,
                size: symbol.size as usize,
                is_read_only: read_only.iter().any(|range| range.contains(&symbol.value)),
            };
            definitions.insert(symbol.name.to_vec(), definition);
        }
    }
    Ok(definitions)
}
