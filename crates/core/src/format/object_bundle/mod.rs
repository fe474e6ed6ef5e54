//! Writes object bundles: a host's ELF or COFF object with one more section for each entry.
//!
//! Such a section is named by the plain bundle's magic and then the entry's ID, and is marked so
//! that linkers leave it out. Reading needs no more than the section table, so it is not here.

mod coff;
mod elf;

use object::elf::ELFMAG;
use object::{Object, ObjectSection};

use super::container::{Container, Reader, Writer};
use super::{Named, plain};
use crate::Result;
use crate::storage::Bytes;

/// What clang makes of a source file under `-fgpu-rdc`.
pub static CONTAINER: Container = Container {
    name: "object",
    reader: Reader::HostSections,
    writer: Writer::HostSections,
    ..Container::CLANG_BUNDLE
};

/// What the host's entry holds; the host's code is the rest of the file.
pub const HOST_PLACEHOLDER: Bytes = Bytes::from_static(&[0]);

/// Whether any section of the object `file` is an entry.
pub(super) fn has_entries(file: &[u8]) -> bool {
    let is_entry = |name: &[u8]| name.starts_with(plain::MAGIC);
    object::File::parse(file).is_ok_and(|file| {
        let mut sections = file.sections();
        sections.any(|section| section.name_bytes().is_ok_and(is_entry))
    })
}

/// `host` with some of its entries removed and `more` appended, in pieces to be written in turn.
///
/// `keep` is asked about each entry that `host` has, by its position among them.
pub fn write(host: &Bytes, keep: impl Fn(usize) -> bool, more: &[Named<'_>]) -> Result<Vec<Bytes>> {
    let mut entries_seen = 0;
    let keep_section = |name: &[u8]| {
        if !name.starts_with(plain::MAGIC) {
            return true;
        }
        let position = entries_seen;
        entries_seen += 1;
        keep(position)
    };
    if host.starts_with(&ELFMAG) {
        elf::edit(host, keep_section, more)
    } else {
        coff::edit(host, keep_section, more)
    }
}

/// The host's own object.
pub fn without_entries(bundle: &Bytes) -> Result<Vec<Bytes>> {
    write(bundle, |_| false, &[])
}

/// Appends the name of an entry's section to a table of NUL-terminated names.
fn append_section_name(names: &mut Vec<u8>, entry: &Named<'_>) {
    names.extend(plain::MAGIC);
    names.extend(entry.name);
    names.push(0);
}

#[cfg(test)]
mod tests {
    use object::{Object, ObjectSection, ObjectSymbol};

    use super::*;
    use crate::format::elf_layout::sample::fixture;

    /// An ELF and a COFF object, each with entries for the host, gfx906 and gfx1100.
    const BUNDLES: [&str; 2] = ["tiny.o", "tiny.obj"];

    /// The content of each entry, as `object` reads it.
    fn entries(file: &[u8]) -> Vec<&[u8]> {
        let file = object::File::parse(file).unwrap();
        let mut entries = Vec::new();
        for section in file.sections() {
            if section.name_bytes().unwrap().starts_with(plain::MAGIC) {
                entries.push(section.data().unwrap());
            }
        }
        entries
    }

    /// The content of the section that defines the host's one function.
    fn host_code(file: &[u8]) -> &[u8] {
        let file = object::File::parse(file).unwrap();
        let function = file.symbol_by_name("answer").unwrap();
        let section = file.section_by_index(function.section_index().unwrap());
        section.unwrap().data().unwrap()
    }

    #[test]
    fn entries_are_kept_by_their_position() {
        for name in BUNDLES {
            let pieces = write(&fixture(name), |position| position != 1, &[]).unwrap();
            let expected = [&HOST_PLACEHOLDER[..], b"code for gfx1100"];
            assert_eq!(entries(&pieces.concat()), expected, "{name}");
        }
    }

    #[test]
    fn an_entry_is_added_in_every_kind_of_object() {
        for name in ["tiny.o", "tiny.obj", "32-bit.o", "big-endian.o"] {
            let entry = Named {
                name: b"id",
                content: Bytes::from_static(b"new code"),
            };
            let bytes = write(&fixture(name), |_| true, &[entry]).unwrap().concat();
            let file = object::File::parse(&bytes[..]).unwrap();
            let section = file.section_by_name("__CLANG_OFFLOAD_BUNDLE__id").unwrap();
            assert_eq!(section.data().unwrap(), b"new code", "{name}");
        }
    }

    #[test]
    fn the_hosts_code_outlives_the_entries() {
        for name in BUNDLES {
            let bundle = fixture(name);
            let host = without_entries(&bundle).unwrap().concat();
            assert_eq!(entries(&host).len(), 0, "{name}");
            assert_eq!(host_code(&host), host_code(&bundle), "{name}");
        }
    }
}
