//! A shared library as the dynamic loader has laid it out in this process.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym};
use object::NativeEndian;
use object::elf::{self, Dyn64, FileHeader64, Rela64};
use object::read::elf::NoteIterator;

/// The relocations that store a function's address for calls, on x86-64 and AArch64.
const CALL_RELOCATIONS: [u32; 4] = [
    elf::R_X86_64_JUMP_SLOT,
    elf::R_X86_64_GLOB_DAT,
    elf::R_AARCH64_JUMP_SLOT,
    elf::R_AARCH64_GLOB_DAT,
];

/// The public start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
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
        Some(Self {
            base: map.base,
            name,
            segments: segments_around(map.dynamic)?,
        })
    }

    /// The path by which the loader opened it.
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.name.to_bytes()))
    }

    /// The GNU build ID of the copy in memory, which the file on disk may no longer have.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.segments_of_type(libc::PT_NOTE).find_map(|segment| {
            // SAFETY: a note segment is mapped, and read-only.
            let bytes = unsafe { view(self.extent(segment)) };
            let notes = NoteIterator::<FileHeader64<NativeEndian>>::new(
                NativeEndian,
                segment.p_align,
                bytes,
            )
            .ok()?;
            let build_id = notes.map_while(Result::ok).find(|note| {
                note.name() == elf::ELF_NOTE_GNU
                    && note.n_type(NativeEndian) == elf::NT_GNU_BUILD_ID
            });
            build_id.map(|note| note.desc())
        })
    }

    /// The sonames of the libraries that it needs directly.
    pub fn needed(&self) -> Vec<&OsStr> {
        let names = self
            .dynamic_values(elf::DT_NEEDED)
            .filter_map(|offset| self.string(offset));
        names.map(OsStr::from_bytes).collect()
    }

    /// Points the library's calls to those of its own functions that start with `prefix` at its own definitions.
    ///
    /// The loader would give them to any namesake in the global scope. `RTLD_DEEPBIND` prevents that too, but for every
    /// symbol, and so splits the process between two allocators when `malloc` has been replaced.
    pub fn bind_to_itself(&self, prefix: &str) -> io::Result<()> {
        let Some(symbols) = self.table_address(elf::DT_SYMTAB) else {
            return Ok(());
        };
        let for_calls = self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ);
        let others = self.relocations(elf::DT_RELA, elf::DT_RELASZ);
        for relocation in for_calls.iter().chain(others) {
            if !CALL_RELOCATIONS.contains(&relocation.r_type(NativeEndian, false)) {
                continue;
            }
            let symbol_address =
                symbols + relocation.r_sym(NativeEndian, false) as usize * size_of::<Elf64_Sym>();
            // SAFETY: the loader has accepted this relocation, so it names one of the table's symbols.
            let symbol =
                unsafe { ptr::with_exposed_provenance::<Elf64_Sym>(symbol_address).read() };
            let is_own_function =
                symbol.st_shndx != elf::SHN_UNDEF && symbol.st_info & 0xf == elf::STT_FUNC;
            let has_prefix = |name: &[u8]| name.starts_with(prefix.as_bytes());
            if is_own_function && self.string(symbol.st_name as usize).is_some_and(has_prefix) {
                let slot = self.base + relocation.r_offset.get(NativeEndian) as usize;
                self.fill_slot(slot, self.base + symbol.st_value as usize)?;
            }
        }
        Ok(())
    }

    /// Stores `function` in a slot of the global offset table, which the loader may have made read-only.
    fn fill_slot(&self, address: usize, function: usize) -> io::Result<()> {
        // SAFETY: the slot is mapped and aligned. Other threads only load it, or bind it lazily in one store.
        let slot = unsafe { AtomicUsize::from_ptr(ptr::with_exposed_provenance_mut(address)) };
        if slot.load(Ordering::Relaxed) == function {
            return Ok(());
        }
        // SAFETY: no preconditions.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address - address % page_size;
        let page = page_of(address);
        // The loader rounds both ends of this segment down.
        let is_read_only = self.segments_of_type(libc::PT_GNU_RELRO).any(|segment| {
            let extent = self.extent(segment);
            (page_of(extent.start)..page_of(extent.end)).contains(&page)
        });
        let protect = |access: c_int| {
            // SAFETY: the page holds data, and stays readable throughout.
            let status = unsafe {
                libc::mprotect(ptr::with_exposed_provenance_mut(page), page_size, access)
            };
            if status == 0 {
                Ok(())
            } else {
                Err(io::Error::last_os_error())
            }
        };
        if is_read_only {
            protect(libc::PROT_READ | libc::PROT_WRITE)?;
        }
        slot.store(function, Ordering::Release);
        if is_read_only {
            protect(libc::PROT_READ)?;
        }
        Ok(())
    }

    fn segments_of_type(&self, segment_type: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        self.segments
            .iter()
            .filter(move |segment| segment.p_type == segment_type)
    }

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

    fn table_address(&self, tag: u32) -> Option<usize> {
        let address = self.dynamic_values(tag).next()?;
        // glibc adds the base to these entries in place, unless the section is read-only.
        Some(if address < self.base {
            self.base + address
        } else {
            address
        })
    }

    fn relocations(&self, address_tag: u32, size_tag: u32) -> &[Rela64<NativeEndian>] {
        match (
            self.table_address(address_tag),
            self.dynamic_values(size_tag).next(),
        ) {
            // SAFETY: the loader has read this table, which is read-only.
            (Some(address), Some(size)) => unsafe { view(address..address + size) },
            _ => &[],
        }
    }

    fn string(&self, offset: usize) -> Option<&[u8]> {
        let address = self.table_address(elf::DT_STRTAB)?;
        let size = self.dynamic_values(elf::DT_STRSZ).next()?;
        // SAFETY: the string table is mapped, and read-only.
        let strings: &[u8] = unsafe { view(address..address + size) };
        CStr::from_bytes_until_nul(strings.get(offset..)?)
            .ok()
            .map(CStr::to_bytes)
    }
}

/// # Safety
/// The addresses are mapped for good, aligned for `T`, and never written again.
unsafe fn view<T>(addresses: Range<usize>) -> &'static [T] {
    let start = ptr::with_exposed_provenance(addresses.start);
    // SAFETY: passed on to the caller.
    unsafe { slice::from_raw_parts(start, addresses.len() / size_of::<T>()) }
}

/// The program headers of the library whose dynamic section is at `dynamic`. The caller keeps that library loaded.
fn segments_around(dynamic: usize) -> Option<&'static [Elf64_Phdr]> {
    struct Search {
        dynamic: usize,
        found: Option<&'static [Elf64_Phdr]>,
    }

    unsafe extern "C" fn visit(
        library: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and our own argument.
        let (library, search) = unsafe { (&*library, &mut *search.cast::<Search>()) };
        // SAFETY: the headers last as long as their library, and only those of the one that stays are kept.
        let segments =
            unsafe { slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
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
