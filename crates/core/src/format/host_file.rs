//! The sections of ELF, COFF and PE files that have to do with device code.

use std::collections::BTreeSet;
use std::ops::Range;

use object::{FileKind, LittleEndian, Object, ObjectKind, ObjectSection, SectionKind, elf, pe};

use super::elf_layout::ElfLayout;
use super::{CONTAINERS, Container, Record, Role, Unread, kpack, offload_binary, plain, unread};
use crate::reader::{Reader, slice};
use crate::{Error, Result, limits, storage};

/// The first field of a wrapper, which is the record that clang gives HIP for each bundle.
pub const WRAPPER_MAGIC: u32 = 0x4849_5046;
/// The size of a wrapper: a magic, a version and two pointers.
pub const WRAPPER_SIZE: usize = 24;

// PE cuts section names to eight bytes, so each has a second spelling.
const KPACK_SECTIONS: [&[u8]; 2] = [b".rocm_kpack_ref", b".kpackrf"];
/// The section that clang adds when it links device code, under `-fgpu-rdc`.
const DEVICE_LINK_SECTIONS: [&[u8]; 2] = [b".hip_gpubin_handle", b".hip_gpu"];
pub const WRAPPER_SECTIONS: [&[u8]; 2] = [b".hipFatBinSegment", b".hipFatB"];

/// How the names of the usual sections of data begin.
const DATA_SECTIONS: [&str; 6] = [
    ".rodata",
    ".rdata",
    ".data.rel.ro",
    ".data",
    ".lrodata",
    ".ldata",
];
/// The same for large tables that the compiler and the linker make, and that hold no arrays.
const TABLE_SECTIONS: [&str; 6] = [
    ".eh_frame",
    ".gcc_except_table",
    ".got",
    ".pdata",
    ".xdata",
    ".debug",
];

/// What a host file's section table says about device code.
#[derive(Default)]
pub struct HostFile<'a> {
    pub is_relocatable: bool,
    /// The sections that make this an object bundle.
    pub entries: Vec<Record<'a>>,
    pub sections: Vec<BundleSection>,
    /// The sections of ordinary data, each with what reports call it.
    pub data: Vec<(&'static str, Range<usize>)>,
    pub kpack: Option<kpack::Reference>,
    pub has_wrappers: bool,
    pub unread: Option<Unread>,
}

/// A section that holds whole bundles, one after another.
pub struct BundleSection {
    pub name: &'static str,
    /// The kind that its name promises.
    pub container: &'static Container,
    pub role: Role,
    /// Where it lies in the file.
    pub range: Range<usize>,
}

impl BundleSection {
    /// The section of this name, if some container goes there. Its range is left empty.
    fn named(name: &[u8]) -> Option<Self> {
        CONTAINERS.iter().find_map(|&container| {
            let mut names = container
                .sections
                .iter()
                .chain(container.relocatable_sections);
            let name = names.find(|known| known.as_bytes() == name)?;
            Some(Self {
                name,
                container,
                role: match container.relocatable_sections.contains(name) {
                    true => Role::LinkInput,
                    false => Role::Runnable,
                },
                range: 0..0,
            })
        })
    }
}

/// Whether `bytes` are an ELF, COFF or PE file. A GPU's code object is an ELF file too.
pub fn is_host_file(bytes: &[u8]) -> bool {
    match FileKind::parse(bytes) {
        // COFF's magic is only a machine number, so ask for an object's empty optional header too.
        Ok(FileKind::Coff) => object::from_bytes::<pe::ImageFileHeader>(bytes)
            .is_ok_and(|(header, _)| header.size_of_optional_header.get(LittleEndian) == 0),
        Ok(FileKind::CoffBig | FileKind::Pe32 | FileKind::Pe64) => true,
        _ => bytes.starts_with(&elf::ELFMAG),
    }
}

/// Like [`is_host_file`], for only the first bytes of a file. PE's own header lies further in.
pub fn may_be_host_file(start: &[u8]) -> bool {
    is_host_file(start) || start.starts_with(&pe::IMAGE_DOS_SIGNATURE.to_le_bytes())
}

/// Reads the section table.
pub fn read(bytes: &[u8]) -> Result<HostFile<'_>> {
    let file = object::File::parse(bytes).map_err(|error| explain(bytes, error))?;
    let mut host = HostFile {
        is_relocatable: file.kind() == ObjectKind::Relocatable,
        ..HostFile::default()
    };
    let mut kpack_marker: &[u8] = &[];
    let mut kpack_wrappers = BTreeSet::new();
    let mut is_device_linked = false;
    for section in file.sections() {
        let name = section.name_bytes()?;
        let range = || file_range(bytes, &section, name);
        if let Some(id) = name.strip_prefix(plain::MAGIC) {
            limits::ID_LENGTH.check(id.len() as u64)?;
            let id = id.into();
            let payload = range()?;
            host.entries.try_reserve(1)?;
            host.entries.push(Record { id, payload });
        } else if let Some(known) = BundleSection::named(name) {
            let range = range()?;
            storage::push(&mut host.sections, BundleSection { range, ..known })?;
        } else if has_offloading_type(&file, &section) {
            host.sections.push(BundleSection {
                name: "SHT_LLVM_OFFLOADING",
                container: &offload_binary::CONTAINER,
                role: Role::Runnable,
                range: range()?,
            });
        } else if KPACK_SECTIONS.contains(&name) {
            kpack_marker = &bytes[range()?];
        } else if DEVICE_LINK_SECTIONS.contains(&name) {
            is_device_linked = true;
        } else if WRAPPER_SECTIONS.contains(&name) {
            host.has_wrappers = true;
            add_kpack_wrappers(&file, &bytes[range()?], &mut kpack_wrappers)?;
        } else if let (Some(name), Ok(range)) = (data_name(&section, name), range()) {
            storage::push(&mut host.data, (name, range))?;
        }
    }
    // A PE file's section moves to the end when it grows, and its entries must keep their addresses.
    if file.format() == object::BinaryFormat::Pe {
        host.sections.sort_by_key(|section| section.name);
    }
    if !kpack_marker.is_empty() || !kpack_wrappers.is_empty() {
        host.kpack = Some(kpack::Reference::read(
            kpack_marker,
            kpack_wrappers,
            is_device_linked,
        ));
        // What the splitter leaves of the old bundles is debris, or code that HIP no longer uses.
        host.sections
            .retain(|section| *section.container != plain::CONTAINER);
    }
    if file.sections().next().is_none() && unread::registers_device_code(bytes) {
        host.unread = Some(Unread::NoSectionTable);
    }
    Ok(host)
}

/// What reports call a section that may hold arrays. `None` for any other.
fn data_name(section: &object::Section, name: &[u8]) -> Option<&'static str> {
    let starts_name = |start: &&str| name.starts_with(start.as_bytes());
    let is_data = matches!(
        section.kind(),
        SectionKind::Data | SectionKind::ReadOnlyData | SectionKind::ReadOnlyDataWithRel
    );
    let usual_name = DATA_SECTIONS.into_iter().find(starts_name);
    (is_data && !TABLE_SECTIONS.iter().any(starts_name)).then_some(usual_name.unwrap_or("data"))
}

/// [`ElfLayout`] says where an ELF file is cut, so its complaint is the better one.
fn explain(bytes: &[u8], error: object::Error) -> Error {
    if bytes.starts_with(&elf::ELFMAG)
        && let Err(with_offset) = ElfLayout::read(bytes)
    {
        return with_offset;
    }
    error.into()
}

/// Whether an ELF section is marked as holding offload binaries, whatever its name.
fn has_offloading_type(file: &object::File, section: &object::Section) -> bool {
    const SHT_LLVM_OFFLOADING: u32 = 0x6fff_4c0b;
    let order = file.endianness();
    let section_type = match file {
        object::File::Elf64(elf) => elf
            .elf_section_table()
            .section(section.index())
            .map(|header| header.sh_type.get(order)),
        object::File::Elf32(elf) => elf
            .elf_section_table()
            .section(section.index())
            .map(|header| header.sh_type.get(order)),
        _ => return false,
    };
    section_type == Ok(SHT_LLVM_OFFLOADING)
}

fn file_range(bytes: &[u8], section: &object::Section, name: &[u8]) -> Result<Range<usize>> {
    let (offset, size) = section.file_range().unwrap_or_default();
    let field = format!("the section {}", String::from_utf8_lossy(name));
    slice(bytes, offset, size, &field)?;
    Ok(offset as usize..(offset + size) as usize)
}

/// Adds the number of each wrapper whose code was moved to kpack archives.
fn add_kpack_wrappers(
    file: &object::File,
    section: &[u8],
    numbers: &mut BTreeSet<u32>,
) -> Result<()> {
    const NUMBER_OFFSET: u64 = 16;
    for wrapper in section.chunks_exact(WRAPPER_SIZE) {
        let field_at = |offset| Reader::with_order(wrapper, offset, file.endianness());
        if field_at(0).u32("a wrapper's magic")? == kpack::WRAPPER_MAGIC {
            numbers.insert(field_at(NUMBER_OFFSET).u32("a wrapper's number")?);
            limits::ENTRIES.check(numbers.len() as u64)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::samples::fixture;

    #[test]
    fn a_pe_files_section_is_found_by_its_shortened_name() {
        let file = fixture("tiny.dll");
        let host = read(&file).unwrap();
        assert!(!host.is_relocatable);
        assert_eq!(host.sections[0].name, ".hip_fat");
    }

    #[test]
    fn text_that_starts_with_a_machine_number_is_not_coff() {
        let machine = pe::IMAGE_FILE_MACHINE_AMD64.to_le_bytes();
        let text = [&machine[..], b" and then a line of ordinary text"].concat();
        assert!(!is_host_file(&text));
    }

    #[test]
    fn a_cut_elf_file_is_reported_with_an_offset() {
        let file = fixture("tiny.o");
        let error = read(&file[..file.len() - 1]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Cut);
        assert!(error.offset().is_some());
    }
}
