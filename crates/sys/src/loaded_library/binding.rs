//! The calls that a library makes through the loader, and changing where they lead.
//!
//! That includes calls to its own exports, which the loader gives to any namesake in the global
//! scope. `RTLD_DEEPBIND` prevents that, but for every symbol, and so splits the process between two
//! allocators when `malloc` has been replaced.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, ptr};

use object::NativeEndian;
use object::elf::{self, Rela64, Sym64};
use object::read::elf::Sym;

use super::{LoadedLibrary, view};
use crate::fork::ForkSafe;
use crate::pages::{page_of, page_size};

/// The relocations that store a symbol's address, on x86-64 and AArch64.
const ADDRESS_RELOCATIONS: [u32; 6] = [
    elf::R_X86_64_JUMP_SLOT,
    elf::R_X86_64_GLOB_DAT,
    elf::R_X86_64_64,
    elf::R_AARCH64_JUMP_SLOT,
    elf::R_AARCH64_GLOB_DAT,
    elf::R_AARCH64_ABS64,
];

/// Held while a page is made writable, so that no other thread protects it again too soon.
static UNPROTECTING: ForkSafe<()> = ForkSafe::new(());

/// A place where the loader stores the address of a symbol for a library.
pub struct Binding<'a> {
    /// The symbol's name.
    pub name: &'a [u8],
    pub(super) slot: usize,
    /// The address of the library's own function of that name, if it has one.
    own_function: Option<usize>,
}

impl Binding<'_> {
    /// Where it leads now. Until a lazy call has first been made, that is inside the library itself.
    pub fn target(&self) -> usize {
        self.slot().load(Ordering::Relaxed)
    }

    fn slot(&self) -> &AtomicUsize {
        // SAFETY: the slot is mapped and aligned. Other threads only load it, or bind it lazily in
        // one store.
        unsafe { AtomicUsize::from_ptr(ptr::with_exposed_provenance_mut(self.slot)) }
    }
}

impl LoadedLibrary<'_> {
    /// Makes the library call its own functions, for those whose names start with `prefix`.
    pub fn bind_to_itself(&self, prefix: &str) -> io::Result<()> {
        for binding in self.bindings(prefix.as_bytes()) {
            if let Some(function) = binding.own_function {
                // SAFETY: this is the function that the library was linked against.
                unsafe { self.rebind(&binding, function) }?;
            }
        }
        Ok(())
    }

    /// The address of the library's function `name`, if it calls that through the loader.
    pub fn own_function(&self, name: &[u8]) -> Option<usize> {
        let mut bindings = self.bindings(name);
        bindings.find(|binding| binding.name == name)?.own_function
    }

    /// Its bindings of the symbols whose names start with `prefix`.
    pub fn bindings(&self, prefix: &[u8]) -> impl Iterator<Item = Binding<'_>> {
        let for_calls = self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ);
        let others = self.relocations(elf::DT_RELA, elf::DT_RELASZ);
        let symbols = self.table_address(elf::DT_SYMTAB).unwrap_or_default();
        let names = self.symbol_names();
        for_calls
            .iter()
            .chain(others)
            .filter_map(move |relocation| {
                let is_mips = false;
                let slot = self.base + relocation.r_offset.get(NativeEndian) as usize;
                if !ADDRESS_RELOCATIONS.contains(&relocation.r_type(NativeEndian, is_mips))
                    || !slot.is_multiple_of(align_of::<usize>())
                {
                    return None;
                }
                let symbols: *const Sym64<NativeEndian> = ptr::with_exposed_provenance(symbols);
                let index = relocation.r_sym(NativeEndian, is_mips) as usize;
                // SAFETY: the loader has accepted this relocation, so its symbol is in the table.
                let symbol = unsafe { symbols.add(index).read() };
                let name = names.get(symbol.st_name.get(NativeEndian) as usize..);
                let name = name.filter(|name| name.starts_with(prefix))?;
                let is_own =
                    !symbol.is_undefined(NativeEndian) && symbol.st_type() == elf::STT_FUNC;
                Some(Binding {
                    name: CStr::from_bytes_until_nul(name).ok()?.to_bytes(),
                    slot,
                    own_function: is_own
                        .then(|| self.base + symbol.st_value.get(NativeEndian) as usize),
                })
            })
    }

    fn relocations(&self, address_tag: u32, size_tag: u32) -> &[Rela64<NativeEndian>] {
        let Some(extent) = self.table_extent(address_tag, size_tag) else {
            return &[];
        };
        // SAFETY: the loader has read this table, which is read-only.
        unsafe { view(extent) }
    }

    /// Has one of the library's bindings lead to `function`.
    ///
    /// # Safety
    /// The loader has finished with the library, and the function can stand for the symbol for good.
    pub unsafe fn rebind(&self, binding: &Binding<'_>, function: usize) -> io::Result<()> {
        let address = binding.slot;
        let slot = binding.slot();
        if slot.load(Ordering::Relaxed) == function {
            return Ok(());
        }
        if !self.is_protected(address) {
            slot.store(function, Ordering::Release);
            return Ok(());
        }
        let _unprotecting = UNPROTECTING.lock();
        // SAFETY: the page holds data, and only gains a right.
        unsafe { protect_page(address, libc::PROT_READ | libc::PROT_WRITE) }?;
        slot.store(function, Ordering::Release);
        // SAFETY: this is how the loader left the page.
        unsafe { protect_page(address, libc::PROT_READ) }
    }

    /// Whether the loader made this address read-only after it had relocated the library.
    fn is_protected(&self, address: usize) -> bool {
        self.segments_of_type(libc::PT_GNU_RELRO).any(|segment| {
            let extent = self.extent(segment);
            // The loader rounds both ends down.
            let protected = page_of(extent.start)..page_of(extent.end);
            protected.contains(&address)
        })
    }
}

/// Sets the rights of the page that holds `address`.
///
/// # Safety
/// Nothing uses the page in a way that `access` forbids.
unsafe fn protect_page(address: usize, access: c_int) -> io::Result<()> {
    let page = ptr::with_exposed_provenance_mut(page_of(address));
    // SAFETY: passed on to the caller.
    let status = unsafe { libc::mprotect(page, page_size(), access) };
    if status != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
