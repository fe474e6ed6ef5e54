//! A shared library as the dynamic loader has laid it out in this process.

mod binding;
mod exports;
mod list;

use std::ffi::{CStr, CString, OsStr, c_char};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, mem, ptr, slice};

use libc::Elf64_Phdr;
use object::NativeEndian;
use object::elf::{self, Dyn64, FileHeader64};
use object::read::elf::NoteIterator;

use crate::{fork, loader};
pub use binding::Binding;
pub use exports::{Export, Redirector};
pub use list::{filter_map_loaded, find_map_loaded, load_count};

type Notes<'a> = NoteIterator<'a, FileHeader64<NativeEndian>>;

/// The public start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    _base: usize,
    _name: *const c_char,
    /// The address of the dynamic section.
    dynamic: usize,
}

/// A library that stays loaded for `'a`.
#[derive(Clone, Copy)]
pub struct LoadedLibrary<'a> {
    /// What the loader added to each address of the file.
    base: usize,
    name: &'a CStr,
    segments: &'a [Elf64_Phdr],
}

impl LoadedLibrary<'static> {
    /// The library with this path or soname, if the process has it already. It then stays loaded
    /// for good, since the reference is never given back.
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
        find_map_loaded(|library| {
            // SAFETY: the handle is never closed, so this library stays where it is.
            let keep = || unsafe { mem::transmute::<LoadedLibrary<'_>, Self>(library) };
            library.contains(map.dynamic).then(keep)
        })
    }
}

impl LoadedLibrary<'_> {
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

    /// The name by which others ask for it.
    pub fn soname(&self) -> Option<&OsStr> {
        let offset = self.dynamic_values(elf::DT_SONAME).next()?;
        self.string(offset).map(OsStr::from_bytes)
    }

    /// The folders of its run path of the old kind, which comes before `LD_LIBRARY_PATH` and also
    /// serves the libraries that it loads.
    pub fn rpath(&self) -> Vec<PathBuf> {
        self.folders(elf::DT_RPATH)
    }

    /// The folders of its run path of the new kind, which comes after `LD_LIBRARY_PATH`.
    pub fn runpath(&self) -> Vec<PathBuf> {
        self.folders(elf::DT_RUNPATH)
    }

    /// The names of all the symbols that it defines or uses, with a NUL before and after each.
    pub fn symbol_names(&self) -> &[u8] {
        let Some(extent) = self.table_extent(elf::DT_STRTAB, elf::DT_STRSZ) else {
            return &[];
        };
        // SAFETY: the string table is mapped, and read-only.
        unsafe { view(extent) }
    }

    /// Whether `address` is in its code or data.
    pub fn contains(&self, address: usize) -> bool {
        let mut segments = self.segments_of_type(libc::PT_LOAD);
        address >= self.base && segments.any(|segment| self.extent(segment).contains(&address))
    }

    fn folders(&self, tag: u32) -> Vec<PathBuf> {
        let offset = self.dynamic_values(tag).next();
        let Some(list) = offset.and_then(|offset| self.string(offset)) else {
            return Vec::new();
        };
        // The program is the one that has no name.
        let file = path::absolute(self.path()).or_else(|_| env::current_exe());
        loader::folders_in(OsStr::from_bytes(list), &file.unwrap_or_default())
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

    /// The name at `offset` in the dynamic string table.
    fn string(&self, offset: usize) -> Option<&[u8]> {
        let string = CStr::from_bytes_until_nul(self.symbol_names().get(offset..)?).ok()?;
        Some(string.to_bytes())
    }
}

/// The items that lie at `addresses`.
///
/// # Safety
/// The addresses are mapped and not written for `'a`, and are aligned for `T`.
unsafe fn view<'a, T>(addresses: Range<usize>) -> &'a [T] {
    let start = ptr::with_exposed_provenance(addresses.start);
    // SAFETY: passed on to the caller.
    unsafe { slice::from_raw_parts(start, addresses.len() / size_of::<T>()) }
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
