//! Adds and removes sections of a COFF object, plain or `/bigobj`.
//!
//! An object is a header, a table of sections, their data, a table of symbols and a table of long
//! names. It is written again in that order. No section is ever renumbered, so the symbols and
//! relocations need no change.

use object::pe::{self, AnonObjectHeaderBigobj, ImageFileHeader, ImageSectionHeader};
use object::read::coff::{CoffHeader, ImageSymbol};
use object::{FileKind, LittleEndian as LE, U32, pod};

use super::append_section_name;
use crate::format::Named;
use crate::reader::{Reader, slice};
use crate::storage::{self, Bytes};
use crate::{Error, Result};

/// The flags of a section that linkers leave out.
const DISCARDED: u32 = pe::IMAGE_SCN_MEM_READ | pe::IMAGE_SCN_LNK_REMOVE;
/// The string table starts with its own size, in this many bytes.
const STRING_TABLE_HEADER_SIZE: usize = size_of::<u32>();

/// A section header's name field.
type ShortName = [u8; pe::IMAGE_SIZEOF_SHORT_NAME];

/// `file` with the sections whose names `keep` accepts, and then one for each `added` entry.
pub fn edit(
    file: &Bytes,
    keep: impl FnMut(&[u8]) -> bool,
    added: &[Named<'_>],
) -> Result<Vec<Bytes>> {
    match FileKind::parse(&file[..])? {
        FileKind::Coff => Object::<ImageFileHeader>::read(file, keep)?.write(added),
        FileKind::CoffBig => Object::<AnonObjectHeaderBigobj>::read(file, keep)?.write(added),
        _ => Err(Error::unsupported(
            "only ELF files and COFF objects can carry bundle sections",
        )),
    }
}

/// Either kind of file header.
trait Header: CoffHeader {
    /// Restates the two fields that an edit changes.
    fn restate(&mut self, section_count: usize, symbols_offset: usize) -> Result<()>;
}

impl Header for ImageFileHeader {
    fn restate(&mut self, section_count: usize, symbols_offset: usize) -> Result<()> {
        self.number_of_sections.set(LE, narrow(section_count)?);
        self.pointer_to_symbol_table
            .set(LE, narrow(symbols_offset)?);
        Ok(())
    }
}

impl Header for AnonObjectHeaderBigobj {
    fn restate(&mut self, section_count: usize, symbols_offset: usize) -> Result<()> {
        self.number_of_sections.set(LE, narrow(section_count)?);
        self.pointer_to_symbol_table
            .set(LE, narrow(symbols_offset)?);
        Ok(())
    }
}

/// An object, taken apart.
struct Object<H> {
    header: H,
    /// Whatever lies between the header and the section table; usually nothing.
    optional_header: Bytes,
    sections: Vec<Section>,
    symbols: Bytes,
    strings: Vec<u8>,
    /// What other tools have put after the string table.
    appended: Bytes,
}

impl<H: Header> Object<H> {
    /// Reads `file`, without the sections that `keep` refuses.
    fn read(file: &Bytes, keep: impl FnMut(&[u8]) -> bool) -> Result<Self> {
        let mut table_offset = 0;
        let header = H::parse(&file[..], &mut table_offset)?;
        let sections = kept_sections(file, header, table_offset, keep)?;
        let headers = file.slice_ref(slice(file, 0, table_offset, "the COFF header")?);

        let mut symbols = Bytes::new();
        let mut strings = Vec::new();
        let mut appended = Bytes::new();
        let symbols_offset = u64::from(header.pointer_to_symbol_table());
        if symbols_offset != 0 {
            let symbol_size = size_of::<H::ImageSymbolBytes>() as u64;
            let size = u64::from(header.number_of_symbols()) * symbol_size;
            symbols = file.slice_ref(slice(file, symbols_offset, size, "the symbol table")?);
            strings = storage::to_vec(string_table(file, symbols_offset + size)?)?;
            let end =
                (symbols_offset + size) as usize + strings.len().max(STRING_TABLE_HEADER_SIZE);
            appended = file.slice(end..);
        }
        if strings.len() < STRING_TABLE_HEADER_SIZE {
            strings.resize(STRING_TABLE_HEADER_SIZE, 0);
        }
        Ok(Self {
            header: *header,
            optional_header: headers.slice(size_of::<H>()..),
            sections,
            symbols,
            strings,
            appended,
        })
    }

    /// The object with a section for each `added` entry, in pieces to be written in turn.
    fn write(mut self, added: &[Named<'_>]) -> Result<Vec<Bytes>> {
        for entry in added {
            let name = reference_to_string(self.strings.len());
            append_section_name(&mut self.strings, entry);
            let section = Section::discarded(name, entry.content.clone());
            self.sections.push(section);
        }
        let strings_size: u32 = narrow(self.strings.len())?;
        self.strings[..STRING_TABLE_HEADER_SIZE].copy_from_slice(&strings_size.to_le_bytes());

        let section_count = self.sections.len();
        let table_offset = size_of::<H>() + self.optional_header.len();
        let mut data = Data {
            pieces: Vec::new(),
            end: table_offset + section_count * size_of::<ImageSectionHeader>(),
        };
        let mut table: Vec<u8> = Vec::new();
        for section in self.sections {
            let header = section.place(&mut data)?;
            table.extend(pod::bytes_of(&header));
        }
        self.header.restate(section_count, data.end)?;

        let header = Bytes::copy_from_slice(pod::bytes_of(&self.header));
        let mut pieces = vec![header, self.optional_header, table.into()];
        pieces.extend(data.pieces);
        pieces.extend([self.symbols, self.strings.into(), self.appended]);
        Ok(pieces)
    }
}

fn string_table(file: &[u8], offset: u64) -> Result<&[u8]> {
    const FIELD: &str = "the string table";
    let size = Reader::little_endian(file, offset).u32(FIELD)?;
    slice(file, offset, size.into(), FIELD)
}

/// The sections that `keep` accepts, each under its old number.
///
/// A refused section is left as an empty one if a symbol or a later section needs its number.
fn kept_sections<H: CoffHeader>(
    file: &Bytes,
    header: &H,
    table_offset: u64,
    mut keep: impl FnMut(&[u8]) -> bool,
) -> Result<Vec<Section>> {
    let symbols = header.symbols(&file[..])?;
    // Sections are numbered from 1; symbols that have none use 0 and negative numbers.
    let mut last_needed = 0;
    for (_, symbol) in symbols.iter() {
        let number = usize::try_from(symbol.section_number()).unwrap_or(0);
        last_needed = last_needed.max(number);
    }

    let mut sections = Vec::new();
    for section in header.sections(&file[..], table_offset)?.iter() {
        if keep(section.name(symbols.strings())?) {
            sections.push(Section::read(file, section)?);
            last_needed = last_needed.max(sections.len());
        } else {
            sections.push(Section::discarded(*b".removed", Bytes::new()));
        }
    }
    sections.truncate(last_needed);

    // Each section is written in full, so overlapping ones could make a small file into a huge one.
    let total_size: usize = sections.iter().map(Section::stored_size).sum();
    if total_size > file.len() {
        let cause = "the COFF object's sections overlap";
        return Err(Error::malformed(table_offset, cause));
    }
    Ok(sections)
}

/// A section's header, and the three runs of bytes that it points to.
struct Section {
    header: ImageSectionHeader,
    content: Bytes,
    relocations: Bytes,
    line_numbers: Bytes,
}

impl Section {
    fn read(file: &Bytes, header: &ImageSectionHeader) -> Result<Self> {
        let bytes_at = |pointer: U32<LE>, size: u64| -> Result<Bytes> {
            let offset = pointer.get(LE);
            if offset == 0 {
                return Ok(Bytes::new());
            }
            Ok(file.slice_ref(slice(file, offset.into(), size, "a COFF section")?))
        };
        let content_size = u64::from(header.size_of_raw_data.get(LE));
        let relocation_count = relocation_count(file, header)?;
        let relocations_size = relocation_count * size_of::<pe::ImageRelocation>() as u64;
        let line_count = u64::from(header.number_of_linenumbers.get(LE));
        let lines_size = line_count * size_of::<pe::ImageLinenumber>() as u64;
        Ok(Self {
            header: *header,
            content: bytes_at(header.pointer_to_raw_data, content_size)?,
            relocations: bytes_at(header.pointer_to_relocations, relocations_size)?,
            line_numbers: bytes_at(header.pointer_to_linenumbers, lines_size)?,
        })
    }

    /// A section that linkers leave out.
    fn discarded(name: ShortName, content: Bytes) -> Self {
        let header = ImageSectionHeader {
            name,
            characteristics: U32::new(LE, DISCARDED),
            ..ImageSectionHeader::default()
        };
        Self {
            header,
            content,
            relocations: Bytes::new(),
            line_numbers: Bytes::new(),
        }
    }

    fn stored_size(&self) -> usize {
        self.content.len() + self.relocations.len() + self.line_numbers.len()
    }

    /// Appends the section's bytes to `data`, and gives the header that points at them.
    fn place(self, data: &mut Data) -> Result<ImageSectionHeader> {
        let mut header = self.header;
        // A section such as `.bss` has a size, but no content.
        if !self.content.is_empty() {
            header.size_of_raw_data.set(LE, narrow(self.content.len())?);
        }
        header.pointer_to_raw_data = data.append(self.content)?;
        header.pointer_to_relocations = data.append(self.relocations)?;
        header.pointer_to_linenumbers = data.append(self.line_numbers)?;
        Ok(header)
    }
}

/// How many records a section's relocation table has.
///
/// A count too large for the header is stored in an extra first record. `object`'s reader skips
/// that record, but a copy needs it.
fn relocation_count(file: &[u8], header: &ImageSectionHeader) -> Result<u64> {
    let count = header.number_of_relocations.get(LE);
    let may_overflow = header.characteristics.get(LE) & pe::IMAGE_SCN_LNK_NRELOC_OVFL != 0;
    if count < u16::MAX || !may_overflow {
        return Ok(count.into());
    }
    let first_record = header.pointer_to_relocations.get(LE).into();
    let count = Reader::little_endian(file, first_record).u32("the relocation count")?;
    Ok(count.into())
}

/// What has been laid out after the section table.
struct Data {
    pieces: Vec<Bytes>,
    /// The file offset just after the last piece.
    end: usize,
}

impl Data {
    /// Adds `bytes`, and gives the pointer to them, which is 0 if there are none.
    fn append(&mut self, bytes: Bytes) -> Result<U32<LE>> {
        if bytes.is_empty() {
            return Ok(U32::new(LE, 0));
        }
        let offset = narrow(self.end)?;
        self.end += bytes.len();
        self.pieces.push(bytes);
        Ok(U32::new(LE, offset))
    }
}

/// The name field that stands for the string at `offset` in the string table.
///
/// It is `/` and the offset in decimal while that fits, and then `//` and the offset in base 64.
fn reference_to_string(offset: usize) -> ShortName {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut name = ShortName::default();
    let decimal = format!("/{offset}");
    if decimal.len() <= name.len() {
        name[..decimal.len()].copy_from_slice(decimal.as_bytes());
        return name;
    }
    let (slashes, digits) = name.split_at_mut("//".len());
    slashes.fill(b'/');
    let mut rest = offset;
    for digit in digits.iter_mut().rev() {
        *digit = DIGITS[rest % DIGITS.len()];
        rest /= DIGITS.len();
    }
    name
}

/// A count, size or offset as the narrower integer that COFF stores.
fn narrow<T: TryFrom<usize>>(value: usize) -> Result<T> {
    let too_large = "the entries are too many or too large for a COFF object";
    T::try_from(value).map_err(|_| Error::unsupported(too_large))
}

#[cfg(test)]
mod tests {
    use object::{Object as _, ObjectSection};

    use super::*;
    use crate::ErrorKind;
    use crate::format::elf_layout::sample::fixture;

    fn section_names(file: &[u8]) -> Vec<String> {
        let file = object::File::parse(file).unwrap();
        let names = file
            .sections()
            .map(|section| section.name().unwrap().into());
        names.collect()
    }

    #[test]
    fn a_removed_section_leaves_an_empty_one_so_that_no_other_is_renumbered() {
        let file = fixture("tiny.obj");
        let mut expected = section_names(&file);
        let data = expected.iter().position(|name| name == ".data").unwrap();
        expected[data] = ".removed".into();
        let edited = edit(&file, |name| name != b".data", &[]).unwrap().concat();
        assert_eq!(section_names(&edited), expected);
    }

    #[test]
    fn a_bigobj_gains_a_section() {
        let mut bytes = vec![0; size_of::<AnonObjectHeaderBigobj>()];
        let (header, _) = pod::from_bytes_mut::<AnonObjectHeaderBigobj>(&mut bytes).unwrap();
        header.sig2.set(LE, u16::MAX);
        header.version.set(LE, 2);
        header.class_id = pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID;
        let entry = Named {
            name: b"id",
            content: Bytes::from_static(b"code"),
        };
        let edited = edit(&bytes.into(), |_| true, &[entry]).unwrap().concat();
        assert_eq!(section_names(&edited), ["__CLANG_OFFLOAD_BUNDLE__id"]);
    }

    #[test]
    fn references_to_long_names_read_back_in_both_notations() {
        for offset in [4, 9_999_999, 10_000_000, u32::MAX] {
            let header = ImageSectionHeader {
                name: reference_to_string(offset as usize),
                ..ImageSectionHeader::default()
            };
            assert_eq!(header.name_offset(), Ok(Some(offset)));
        }
    }

    #[test]
    fn a_linked_pe_file_cannot_carry_entries() {
        let error = edit(&fixture("tiny.dll"), |_| true, &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}
