//! Shared objects, loaded from memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::elf;

use super::kernel::Function;
use crate::backend::{Kernel, Module};
use crate::{Code, Result};
use offloadkit_core::code_object::{Elf, SymbolTable};
use offloadkit_core::text::printable;
use offloadkit_sys::function_table::loader_message;

/// `OLK_GRID_KERNEL` defines a variable of the kernel's name with this prefix.
const GRID_PREFIX: &[u8] = b"__olk_grid_";

pub struct SharedObject {
    library: Library,
    /// Each defined symbol's type and size. The loader alone would also find those of the image's dependencies.
    symbols: HashMap<Vec<u8>, (u8, usize)>,
    /// Dropped after `library`.
    _file: MemoryFile,
}

/// The loader knows a library by its path, so the descriptor's number must not be reused while it is loaded.
struct MemoryFile(Option<File>, String);

pub fn check(image: &[u8]) -> Result<()> {
    let machine = match std::env::consts::ARCH {
        "x86_64" => elf::EM_X86_64,
        "aarch64" => elf::EM_AARCH64,
        "powerpc64" => elf::EM_PPC64,
        "riscv64" => elf::EM_RISCV,
        "s390x" => elf::EM_S390,
        "loongarch64" => elf::EM_LOONGARCH,
        _ => elf::EM_NONE,
    };
    let elf = Elf::parse(image)?;
    Code::InvalidBinary.unless(
        elf.machine() == machine,
        "the image is for another kind of processor",
    )?;
    Code::InvalidBinary.unless(elf.is_shared_object(), "the image is not a shared object")?;
    Ok(elf.check_extent()?)
}

impl SharedObject {
    pub fn load(image: &[u8]) -> Result<Self> {
        let mut symbols = HashMap::new();
        for symbol in Elf::parse(image)?.symbols(SymbolTable::Dynamic)? {
            let symbol = symbol?;
            if symbol.defined {
                symbols.insert(symbol.name.to_vec(), (symbol.kind, symbol.size as usize));
            }
        }
        let file = MemoryFile::new(image).map_err(|error| {
            Code::HostIo.because(format!("cannot hold the image in memory: {error}"))
        })?;
        // SAFETY: running the image's constructors is what the caller asked for.
        let library =
            unsafe { Library::open(Some(&file.1), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
                Code::InvalidBinary.because(format!(
                    "cannot load {}",
                    loader_message(&error).replace(&file.1, "the image")
                ))
            })?;
        Ok(Self {
            library,
            symbols,
            _file: file,
        })
    }

    fn find(&self, name: &[u8], types: &[u8], what: &str) -> Result<(usize, usize)> {
        let missing = || {
            Code::NotFound.because(format!(
                "the program has no {what} named {}",
                printable(name)
            ))
        };
        let &(_, size) = self
            .symbols
            .get(name)
            .filter(|(kind, _)| types.contains(kind))
            .ok_or_else(missing)?;
        // SAFETY: only the address is taken.
        let symbol = unsafe { self.library.get::<*mut ()>(name) }.map_err(|_| missing())?;
        Ok((symbol.into_raw().expose_provenance(), size))
    }
}

impl Module for SharedObject {
    fn kernel(self: Arc<Self>, name: &[u8]) -> Result<Arc<dyn Kernel>> {
        let (address, _) = self.find(name, &[elf::STT_FUNC, elf::STT_GNU_IFUNC], "kernel")?;
        let is_grid = self.symbols.contains_key(&[GRID_PREFIX, name].concat());
        Ok(Arc::new(Function {
            address,
            is_grid,
            _module: self,
        }))
    }

    fn global(&self, name: &[u8]) -> Result<(usize, usize)> {
        self.find(name, &[elf::STT_OBJECT], "global variable")
    }
}

impl MemoryFile {
    fn new(content: &[u8]) -> std::io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor =
            unsafe { libc::memfd_create(c"offload-program".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(std::io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and has no other owner.
        let mut file = unsafe { File::from_raw_fd(descriptor) };
        file.write_all(content)?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(Self(Some(file), path))
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        // An image with C++'s unique symbols, or linked with `-z nodelete`, is never unloaded.
        // SAFETY: `RTLD_NOLOAD` runs no code.
        if unsafe { Library::open(Some(&self.1), RTLD_NOW | libc::RTLD_NOLOAD) }.is_ok() {
            std::mem::forget(self.0.take());
        }
    }
}
