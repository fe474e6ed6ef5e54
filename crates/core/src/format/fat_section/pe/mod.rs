//! Replaces the bundles of a Windows DLL or program.
//!
//! Sections must stay adjacent in memory, so the section keeps its addresses and only stores less.
//! One that outgrows them moves to the end. A signature cannot survive either, and is removed.

mod splice;

use std::collections::BTreeSet;
use std::ops::Range;

use object::pe::{self, ImageSectionHeader};
use object::read::coff::CoffHeader;
use object::read::pe::PeFile64;
use object::{FileKind, LittleEndian as LE};

use super::direct_uses::{HostSection, Image, Processor};
use super::packed::Packed;
use super::patches::Patched;
use super::pointers::Pointer;
use super::{SectionKind, cannot_rewrite};
use crate::reader::Reader;
use crate::storage::Bytes;
use crate::{Error, Result};

/// A PE file, and its section of bundles. Addresses count from the start of the loaded file.
struct Host<'a> {
    file: &'a [u8],
    pe: PeFile64<'a>,
    processor: Processor,
    section: &'a ImageSectionHeader,
}

pub fn is_pe(file: &[u8]) -> bool {
    FileKind::parse(file) == Ok(FileKind::Pe64)
}

/// Whether it is a PE file with an Authenticode signature.
pub fn is_signed(file: &[u8]) -> bool {
    PeFile64::parse(file).is_ok_and(|pe| {
        pe.data_directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY)
            .is_some()
    })
}

/// Where the section's content lies in the file.
pub fn range_of(file: &[u8], kind: &SectionKind) -> Result<Range<u64>> {
    let (offset, size) = Host::read(file, kind)?.section.pe_file_range();
    Ok(offset.into()..u64::from(offset) + u64::from(size))
}

/// The file offset that each pointer into the section leads to.
pub fn pointer_targets(file: &[u8], kind: &SectionKind) -> Result<Vec<u64>> {
    let host = Host::read(file, kind)?;
    let offset = u64::from(host.section.pointer_to_raw_data.get(LE));
    let offset_of = |pointer: &Pointer| offset + (pointer.target - host.addresses().start);
    Ok(host.pointers(kind)?.iter().map(offset_of).collect())
}

/// `file` with `packed` as the content of its section.
pub fn replace(file: &Bytes, packed: Packed) -> Result<Vec<Bytes>> {
    let host = Host::read(file, packed.kind)?;
    let old = host.addresses();
    let new_address = if packed.size <= host.room() {
        old.start
    } else {
        host.end_in_memory()
    };

    let pointers = host.pointers(packed.kind)?;
    let moved: BTreeSet<u64> = packed.moved(old.start, new_address).collect();
    host.refuse_exports(&moved)?;
    host.image()?
        .refuse_uses(file, old.clone(), &moved, &pointers)?;
    let mut patched = Patched::new(file);
    for pointer in pointers {
        let place = packed.place_of(pointer.target - old.start, pointer.at)?;
        patched.set_word(
            pointer.at,
            host.base().wrapping_add(new_address + place.start),
        );
    }
    splice::write(&host, patched, packed, new_address)
}

impl<'a> Host<'a> {
    fn read(file: &'a [u8], kind: &SectionKind) -> Result<Self> {
        let pe = PeFile64::parse(file)?;
        let processor = match pe.nt_headers().file_header.machine.get(LE) {
            pe::IMAGE_FILE_MACHINE_AMD64 => Processor::X86_64,
            pe::IMAGE_FILE_MACHINE_ARM64 => Processor::Aarch64,
            _ => return Err(cannot_rewrite(kind.name)),
        };
        let sections = pe.section_table().iter();
        let found: Vec<_> = sections
            .filter(|section| kind.is_called(name_of(&pe, section)))
            .collect();
        let [section] = found[..] else {
            return Err(Error::unsupported(format_args!(
                "the file must have exactly one {} section",
                kind.name
            )));
        };
        Ok(Self {
            file,
            pe,
            processor,
            section,
        })
    }

    fn header(&self) -> &'a pe::ImageOptionalHeader64 {
        &self.pe.nt_headers().optional_header
    }

    fn base(&self) -> u64 {
        self.header().image_base.get(LE)
    }

    fn addresses(&self) -> Range<u64> {
        let (address, size) = self.section.pe_address_range();
        address.into()..u64::from(address) + u64::from(size)
    }

    /// How large the section may get before it meets the next.
    fn room(&self) -> u64 {
        let start = self.addresses().start;
        let starts = self
            .pe
            .section_table()
            .iter()
            .map(|section| u64::from(section.virtual_address.get(LE)));
        starts
            .filter(|&other| other > start)
            .min()
            .map_or(u64::MAX, |next| next - start)
    }

    fn end_in_memory(&self) -> u64 {
        let alignment = self.header().section_alignment.get(LE).max(1);
        u64::from(self.header().size_of_image.get(LE)).next_multiple_of(alignment.into())
    }

    /// The loader must relocate every stored address, so its table has them all.
    fn pointers(&self, kind: &SectionKind) -> Result<Vec<Pointer>> {
        let sections = self.pe.section_table();
        let blocks = self
            .pe
            .data_directories()
            .relocation_blocks(self.file, &sections)?;
        let mut pointers = Vec::new();
        for block in blocks.into_iter().flatten() {
            for relocation in
                block?.filter(|relocation| relocation.typ == pe::IMAGE_REL_BASED_DIR64)
            {
                let Some((at, _)) = sections.pe_file_range_at(relocation.virtual_address) else {
                    continue;
                };
                let stored = Reader::little_endian(self.file, at.into()).u64("a pointer")?;
                let target = stored.wrapping_sub(self.base());
                if self.addresses().contains(&target) {
                    pointers.push(Pointer {
                        at: at.into(),
                        target,
                        size_at: None,
                    });
                }
            }
        }
        if pointers.is_empty() {
            return Err(super::pointers::none_found(kind));
        }
        Ok(pointers)
    }

    fn refuse_exports(&self, moved: &BTreeSet<u64>) -> Result<()> {
        let table = self.pe.export_table()?;
        let mut exported = table.iter().flat_map(|table| table.addresses());
        if exported.any(|address| moved.contains(&address.get(LE).into())) {
            return Err(Error::unsupported(
                "the file exports a bundle or fatbin, so that cannot move",
            ));
        }
        Ok(())
    }

    fn image(&self) -> Result<Image<'a>> {
        let mut sections = Vec::new();
        for section in self.pe.section_table().iter() {
            let name = name_of(&self.pe, section);
            let flags = section.characteristics.get(LE);
            let has_bundles = SectionKind::ALL.iter().any(|kind| kind.is_called(name));
            if !has_bundles && flags & pe::IMAGE_SCN_MEM_DISCARDABLE == 0 {
                sections.push(HostSection {
                    name,
                    address: section.virtual_address.get(LE).into(),
                    offset: section.pointer_to_raw_data.get(LE).into(),
                    content: section.pe_data(self.file)?,
                    is_code: flags & pe::IMAGE_SCN_MEM_EXECUTE != 0,
                });
            }
        }
        Ok(Image {
            processor: self.processor,
            sections,
            has_fixed_addresses: false,
            counts_from_start: true,
            origins: Vec::new(),
            end: self.end_in_memory(),
        })
    }
}

/// MinGW's linker keeps a long name in the table of strings.
fn name_of<'a>(pe: &PeFile64<'a>, section: &'a ImageSectionHeader) -> &'a [u8] {
    let symbols = pe.nt_headers().file_header.symbols(pe.data());
    symbols
        .and_then(|symbols| section.name(symbols.strings()))
        .unwrap_or(section.raw_name())
}
