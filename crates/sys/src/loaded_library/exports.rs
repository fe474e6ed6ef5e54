//! A library's own table of symbols, and changing what the loader finds there.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;

use object::NativeEndian;
use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{GnuHashTable, Sym};

use super::{Binding, LoadedLibrary, view};

/// A symbol that a library defines.
pub struct Export<'a> {
    /// The symbol's name.
    pub name: &'a [u8],
    /// Where it leads now.
    pub address: usize,
    /// Where the table says so.
    place: usize,
    /// What the loader adds to that.
    base: usize,
}

impl LoadedLibrary<'_> {
    /// Those whose names start with `prefix`. Unlike `dlsym`, this does not wait for the loader.
    pub fn exports(&self, prefix: &[u8]) -> Vec<Export<'_>> {
        let symbols = self.symbol_table().unwrap_or_default().iter();
        let export = |symbol: &Sym64<NativeEndian>| {
            let name = self
                .symbol_names()
                .get(symbol.st_name(NativeEndian) as usize..);
            let name =
                name.filter(|name| name.starts_with(prefix) && !symbol.is_undefined(NativeEndian))?;
            Some(Export {
                name: CStr::from_bytes_until_nul(name).ok()?.to_bytes(),
                address: self
                    .base
                    .wrapping_add(symbol.st_value(NativeEndian) as usize),
                place: std::ptr::from_ref(symbol).addr()
                    + offset_of!(Sym64<NativeEndian>, st_value),
                base: self.base,
            })
        };
        symbols.filter_map(export).collect()
    }

    /// Only the hash table tells how long it is.
    fn symbol_table(&self) -> Option<&[Sym64<NativeEndian>]> {
        let hashes = self.table_address(elf::DT_GNU_HASH)?;
        let mut extents = self
            .segments_of_type(libc::PT_LOAD)
            .map(|segment| self.extent(segment));
        let end = extents.find(|extent| extent.contains(&hashes))?.end;
        // SAFETY: the segment is mapped, and only the table's own part of it is read.
        let table = GnuHashTable::<FileHeader64<NativeEndian>>::parse(NativeEndian, unsafe {
            view(hashes..end)
        });
        let count = table.ok()?.symbol_table_length(NativeEndian)? as usize;
        let start = self.table_address(elf::DT_SYMTAB)?;
        // SAFETY: the loader searches these very symbols.
        Some(unsafe { view(start..start + count * size_of::<Sym64<NativeEndian>>()) })
    }
}

/// Changes where symbols lead. It changes no page's rights, so another thread may be loading a library.
pub struct Redirector(File);

impl Redirector {
    /// Fails where a process may not write to its own memory through `/proc`.
    pub fn new() -> io::Result<Self> {
        File::options().write(true).open("/proc/self/mem").map(Self)
    }

    /// Has every later search for the symbol give `function`.
    ///
    /// # Safety
    /// The function can stand for the symbol for good.
    pub unsafe fn export(&self, export: &Export<'_>, function: usize) -> io::Result<()> {
        self.write(export.place, function.wrapping_sub(export.base))
    }

    /// Changes what an earlier search has given.
    ///
    /// # Safety
    /// As for [`Self::export`].
    pub unsafe fn binding(&self, binding: &Binding<'_>, function: usize) -> io::Result<()> {
        self.write(binding.slot, function)
    }

    #[expect(clippy::host_endian_bytes, reason = "it is this process's memory")]
    fn write(&self, address: usize, word: usize) -> io::Result<()> {
        self.0.write_all_at(&word.to_ne_bytes(), address as u64)
    }
}
