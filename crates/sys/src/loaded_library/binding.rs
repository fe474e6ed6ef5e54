//! The calls that a library makes to its own exports, which go through the loader.
//!
//! The loader gives such a call to any namesake in the global scope. `RTLD_DEEPBIND` prevents that,
//! but for every symbol, and so splits the process between two allocators when `malloc` has been
//! replaced.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, ptr};

use object::NativeEndian;
use object::elf::{self, Rela64, Sym64};
use object::read::elf::Sym;

use super::{LoadedLibrary, view};
use crate::fork::ForkSafe;
use crate::pages::{page_of, page_size};

/// The relocations that store a function's address for calls, on x86-64 and AArch64.
const CALL_RELOCATIONS: [u32; 4] = [
    elf::R_X86_64_JUMP_SLOT,
    elf::R_X86_64_GLOB_DAT,
    elf::R_AARCH64_JUMP_SLOT,
    elf::R_AARCH64_GLOB_DAT,
];

/// Held while a page is made writable, so that no other thread protects it again too soon.
static UNPROTECTING: ForkSafe<()> = ForkSafe::new(());

/// A call from a library to a function that it defines itself.
struct OwnCall<'a> {
    name: &'a [u8],
    /// Where the loader stores the address that it chose.
    slot: usize,
    /// The address of the library's own function.
    function: usize,
}

impl LoadedLibrary<'_> {
    /// Makes the library call its own functions, for those whose names start with `prefix`.
    pub fn bind_to_itself(&self, prefix: &str) -> io::Result<()> {
        for call in self.own_calls() {
            if call.name.starts_with(prefix.as_bytes()) {
                self.fill_slot(call.slot, call.function)?;
            }
        }
        Ok(())
    }

    /// The address of the library's function `name`, if it calls that through the loader.
    pub fn own_function(&self, name: &[u8]) -> Option<usize> {
        let call = self.own_calls().find(|call| call.name == name)?;
        Some(call.function)
    }

    fn own_calls(&self) -> impl Iterator<Item = OwnCall<'_>> {
        let for_calls = self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ);
        let others = self.relocations(elf::DT_RELA, elf::DT_RELASZ);
        let relocations = for_calls.iter().chain(others);
        relocations.filter_map(|relocation| self.own_call(relocation))
    }

    fn own_call(&self, relocation: &Rela64<NativeEndian>) -> Option<OwnCall<'_>> {
        let is_mips = false;
        if !CALL_RELOCATIONS.contains(&relocation.r_type(NativeEndian, is_mips)) {
            return None;
        }
        let symbols = self.table_address(elf::DT_SYMTAB)?;
        let symbols: *const Sym64<NativeEndian> = ptr::with_exposed_provenance(symbols);
        let index = relocation.r_sym(NativeEndian, is_mips) as usize;
        // SAFETY: the loader has accepted this relocation, so its symbol is in the table.
        let symbol = unsafe { symbols.add(index).read() };
        if symbol.is_undefined(NativeEndian) || symbol.st_type() != elf::STT_FUNC {
            return None;
        }
        Some(OwnCall {
            name: self.string(symbol.st_name.get(NativeEndian) as usize)?,
            slot: self.base + relocation.r_offset.get(NativeEndian) as usize,
            function: self.base + symbol.st_value.get(NativeEndian) as usize,
        })
    }

    fn relocations(&self, address_tag: u32, size_tag: u32) -> &[Rela64<NativeEndian>] {
        let Some(extent) = self.table_extent(address_tag, size_tag) else {
            return &[];
        };
        // SAFETY: the loader has read this table, which is read-only.
        unsafe { view(extent) }
    }

    /// Stores `function` in a slot of the global offset table.
    fn fill_slot(&self, address: usize, function: usize) -> io::Result<()> {
        let pointer = ptr::with_exposed_provenance_mut(address);
        // SAFETY: the slot is mapped and aligned. Other threads only load it, or bind it lazily in
        // one store.
        let slot = unsafe { AtomicUsize::from_ptr(pointer) };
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
