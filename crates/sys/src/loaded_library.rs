//! A shared library as the dynamic loader has laid it out in this process.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, ptr, slice};

use libc::Elf64_Phdr;
use object::NativeEndian;
use object::elf::{self, Dyn64, FileHeader64, Rela64, Sym64};
use object::read::elf::{NoteIterator, Sym};

use crate::fork::{self, ForkSafe};

type Notes<'a> = NoteIterator<'a, FileHeader64<NativeEndian>>;

/// The relocations that store a function's address for calls, on x86-64 and AArch64.
const CALL_RELOCATIONS: [u32; 4] = [
    elf::R_X86_64_JUMP_SLOT,
    elf::R_X86_64_GLOB_DAT,
    elf::R_AARCH64_JUMP_SLOT,
    elf::R_AARCH64_GLOB_DAT,
];

/// Held while a page is made writable, so that no other thread protects it again too soon.
static UNPROTECTING: ForkSafe<()> = ForkSafe::new(());

/// The public start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
    /// The address of the dynamic section.
    dynamic: usize,
}

/// A library that is loaded, and stays so: its reference is never given back.
pub struct LoadedLibrary {
    /// What the loader added to each address of the file.
    base: usize,
    name: &'static CStr,
    segments: &'static [Elf64_Phdr],
}

impl LoadedLibrary {
    /// The library with this path or soname, if the process has it already.
    pub fn find(name: &OsStr) -> Option<Self> {
        let name = CString::new(name.as_bytes()).ok()?;
        fork::postponed_during(|| Self::ask_loader(&name))
    }

    fn ask_loader(name: &CStr) -> Option<Self> {
        // SAFETY: with `RTLD_NOLOAD` no code is loaded or run.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        if handle.is_null() {
            return None;
        }
        let mut map: *const LinkMap = ptr::null();
        // SAFETY: the handle is live, and this request stores one pointer.
        unsafe { libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) };
        // SAFETY: the map lasts as long as the library.
        let map = unsafe { map.as_ref() }?;
        // SAFETY: so does its name.
        let name = unsafe { CStr::from_ptr(map.name) };
        let segments = segments_around(map.dynamic)?;
        Some(Self {
            base: map.base,
            name,
            segments,
        })
    }

    /// The path by which the loader opened it.
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.name.to_bytes()))
    }

    /// The GNU build ID of the copy in memory, which the file on disk may no longer have.
    pub fn build_id(&self) -> Option<&[u8]> {
        for segment in self.segments_of_type(libc::PT_NOTE) {
            // SAFETY: a note segment is mapped, and read-only.
            let bytes = unsafe { view(self.extent(segment)) };
            let Ok(notes) = Notes::new(NativeEndian, segment.p_align, bytes) else {
                continue;
            };
            for note in notes.map_while(Result::ok) {
                let is_gnu = note.name() == elf::ELF_NOTE_GNU;
                if is_gnu && note.n_type(NativeEndian) == elf::NT_GNU_BUILD_ID {
                    return Some(note.desc());
                }
            }
        }
        None
    }

    /// The sonames of the libraries that it needs directly.
    pub fn needed(&self) -> Vec<&OsStr> {
        let offsets = self.dynamic_values(elf::DT_NEEDED);
        let names = offsets.filter_map(|offset| self.string(offset));
        names.map(OsStr::from_bytes).collect()
    }

    /// Makes the library call its own functions, for those whose names start with `prefix`.
    ///
    /// The loader would give such calls to any namesake in the global scope. `RTLD_DEEPBIND`
    /// prevents that too, but for every symbol, and so splits the process between two allocators
    /// when `malloc` has been replaced.
    pub fn bind_to_itself(&self, prefix: &str) -> io::Result<()> {
        let for_calls = self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ);
        let others = self.relocations(elf::DT_RELA, elf::DT_RELASZ);
        let Some(symbols) = self.table_address(elf::DT_SYMTAB) else {
            return Ok(());
        };
        let symbols: *const Sym64<NativeEndian> = ptr::with_exposed_provenance(symbols);
        let is_mips = false;
        for relocation in for_calls.iter().chain(others) {
            if !CALL_RELOCATIONS.contains(&relocation.r_type(NativeEndian, is_mips)) {
                continue;
            }
            let index = relocation.r_sym(NativeEndian, is_mips) as usize;
            // SAFETY: the loader has accepted this relocation, so its symbol is in the table.
            let symbol = unsafe { symbols.add(index).read() };
            if self.is_own_function(&symbol, prefix) {
                let slot = self.base + relocation.r_offset.get(NativeEndian) as usize;
                let function = self.base + symbol.st_value.get(NativeEndian) as usize;
                self.fill_slot(slot, function)?;
            }
        }
        Ok(())
    }

    fn is_own_function(&self, symbol: &Sym64<NativeEndian>, prefix: &str) -> bool {
        if symbol.is_undefined(NativeEndian) || symbol.st_type() != elf::STT_FUNC {
            return false;
        }
        let name = self.string(symbol.st_name.get(NativeEndian) as usize);
        name.is_some_and(|name| name.starts_with(prefix.as_bytes()))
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

    fn segments_of_type(&self, segment_type: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        self.segments
            .iter()
            .filter(move |segment| segment.p_type == segment_type)
    }

    /// The addresses that a segment occupies in this process.
    fn extent(&self, segment: &Elf64_Phdr) -> Range<usize> {
        let start = self.base.wrapping_add(segment.p_vaddr as usize);
        start..start + segment.p_memsz as usize
    }

    /// The value of each entry of the dynamic section that has this tag.
    fn dynamic_values(&self, tag: u32) -> impl Iterator<Item = usize> {
        let entries = self.segments_of_type(libc::PT_DYNAMIC).flat_map(|segment| {
            // SAFETY: the dynamic section is mapped, and the loader has finished with it.
            unsafe { view::<Dyn64<NativeEndian>>(self.extent(segment)) }
        });
        entries
            .take_while(|entry| entry.d_tag.get(NativeEndian) != u64::from(elf::DT_NULL))
            .filter(move |entry| entry.d_tag.get(NativeEndian) == u64::from(tag))
            .map(|entry| entry.d_val.get(NativeEndian) as usize)
    }

    /// Where the table that a dynamic tag points to is in this process.
    fn table_address(&self, tag: u32) -> Option<usize> {
        let address = self.dynamic_values(tag).next()?;
        // glibc adds the base to these entries in place, unless the section is read-only.
        if address < self.base {
            return Some(self.base + address);
        }
        Some(address)
    }

    /// The addresses of a table that has one dynamic tag for its start and one for its size.
    fn table_extent(&self, address_tag: u32, size_tag: u32) -> Option<Range<usize>> {
        let address = self.table_address(address_tag)?;
        let size = self.dynamic_values(size_tag).next()?;
        Some(address..address + size)
    }

    fn relocations(&self, address_tag: u32, size_tag: u32) -> &[Rela64<NativeEndian>] {
        let Some(extent) = self.table_extent(address_tag, size_tag) else {
            return &[];
        };
        // SAFETY: the loader has read this table, which is read-only.
        unsafe { view(extent) }
    }

    /// The name at `offset` in the dynamic string table.
    fn string(&self, offset: usize) -> Option<&[u8]> {
        let extent = self.table_extent(elf::DT_STRTAB, elf::DT_STRSZ)?;
        // SAFETY: the string table is mapped, and read-only.
        let strings: &[u8] = unsafe { view(extent) };
        let string = CStr::from_bytes_until_nul(strings.get(offset..)?).ok()?;
        Some(string.to_bytes())
    }
}

fn page_size() -> usize {
    // SAFETY: the call has no preconditions.
    let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    size as usize
}

/// The start of the page that holds `address`.
fn page_of(address: usize) -> usize {
    address - address % page_size()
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

/// The items that lie at `addresses`.
///
/// # Safety
/// The addresses are mapped for good, aligned for `T`, and never written again.
unsafe fn view<T>(addresses: Range<usize>) -> &'static [T] {
    let start = ptr::with_exposed_provenance(addresses.start);
    // SAFETY: passed on to the caller.
    unsafe { slice::from_raw_parts(start, addresses.len() / size_of::<T>()) }
}

/// The paths by which the loader opened the process's libraries, in that order.
pub fn loaded_paths() -> Vec<PathBuf> {
    /// The loader calls this for each library, as long as it returns 0.
    unsafe extern "C" fn visit(
        library: *mut libc::dl_phdr_info,
        _: usize,
        paths: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, whose name is a C string.
        let name = unsafe { CStr::from_ptr((*library).dlpi_name) };
        // SAFETY: this is the argument given below, which nothing else uses meanwhile.
        let paths = unsafe { &mut *paths.cast::<Vec<PathBuf>>() };
        paths.push(OsStr::from_bytes(name.to_bytes()).into());
        0
    }

    let mut paths: Vec<PathBuf> = Vec::new();
    fork::postponed_during(|| {
        // SAFETY: `visit` takes a list of paths, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut paths).cast()) }
    });
    paths
}

/// The program headers of the library whose dynamic section is at `dynamic`.
///
/// The caller keeps that library loaded.
fn segments_around(dynamic: usize) -> Option<&'static [Elf64_Phdr]> {
    struct Search {
        dynamic: usize,
        found: Option<&'static [Elf64_Phdr]>,
    }

    /// The loader calls this for each library, until it returns something other than 0.
    unsafe extern "C" fn visit(
        library: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description.
        let library = unsafe { &*library };
        // SAFETY: this is the argument given below, which nothing else uses meanwhile.
        let search = unsafe { &mut *search.cast::<Search>() };
        let count = usize::from(library.dlpi_phnum);
        // SAFETY: the headers last as long as their library, and only the wanted one's are kept.
        let segments = unsafe { slice::from_raw_parts(library.dlpi_phdr, count) };
        let is_wanted = segments.iter().any(|segment| {
            let address = library.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
            segment.p_type == libc::PT_DYNAMIC && address == search.dynamic
        });
        if is_wanted {
            search.found = Some(segments);
        }
        is_wanted.into()
    }

    let mut search = Search {
        dynamic,
        found: None,
    };
    // SAFETY: `visit` takes a `Search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loaded_library_is_found_by_its_soname() {
        let library = LoadedLibrary::find(OsStr::new("libc.so.6")).unwrap();
        assert!(library.path().is_absolute());
        assert!(library.path().ends_with("libc.so.6"));
    }

    #[test]
    fn a_library_names_those_that_it_needs() {
        let library = LoadedLibrary::find(OsStr::new("libgcc_s.so.1")).unwrap();
        assert!(library.needed().contains(&OsStr::new("libc.so.6")));
    }

    #[test]
    fn looking_for_a_library_does_not_load_it() {
        // Every system with glibc has this one, and no Rust program needs it.
        assert!(LoadedLibrary::find(OsStr::new("libresolv.so.2")).is_none());
    }
}
