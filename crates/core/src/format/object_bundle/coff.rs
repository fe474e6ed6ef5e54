//! Adds and removes sections of a COFF object, plain or `/bigobj`.

use object::pe::{self, ImageSectionHeader};
use object::read::coff::{CoffHeader, ImageSymbol};
use object::{FileKind, LittleEndian as LE, pod};

use crate::reader::{Reader, slice};
use crate::storage::{self, Bytes};
use crate::{Error, Result};

const RELOCATION_SIZE: u64 = 10;
const LINE_NUMBER_SIZE: u64 = 6;
const DISCARDED: u32 = pe::IMAGE_SCN_MEM_READ | pe::IMAGE_SCN_LNK_REMOVE;

struct Part {
    header: ImageSectionHeader,
    /// The content, the relocations and the line numbers.
    blobs: [Bytes; 3],
}

/// `added` holds NUL-terminated names with their content.
pub fn edit(
    file: &Bytes,
    stays: impl FnMut(&[u8]) -> bool,
    added: Vec<(Vec<u8>, Bytes)>,
) -> Result<Vec<Bytes>> {
    match FileKind::parse(&file[..])? {
        FileKind::Coff => edit_as::<pe::ImageFileHeader>(file, stays, added),
        FileKind::CoffBig => edit_as::<pe::AnonObjectHeaderBigobj>(file, stays, added),
        _ => Err(Error::unsupported(
            "only ELF files and COFF objects can carry bundle sections",
        )),
    }
}

fn edit_as<H: CoffHeader>(
    file: &Bytes,
    mut stays: impl FnMut(&[u8]) -> bool,
    added: Vec<(Vec<u8>, Bytes)>,
) -> Result<Vec<Bytes>> {
    let bytes = &file[..];
    let mut table_offset = 0;
    let header = H::parse(bytes, &mut table_offset)?;
    let symbols = header.symbols(bytes)?;
    let symbols_offset = u64::from(header.pointer_to_symbol_table());
    let symbols_size =
        u64::from(header.number_of_symbols()) * size_of::<H::ImageSymbolBytes>() as u64;
    let (symbol_table, mut strings) = if symbols_offset == 0 {
        (&[][..], Vec::new())
    } else {
        let size =
            Reader::little_endian(bytes, symbols_offset + symbols_size).u32("the string table")?;
        let strings = slice(
            bytes,
            symbols_offset + symbols_size,
            size.into(),
            "the string table",
        )?;
        (
            slice(bytes, symbols_offset, symbols_size, "the symbol table")?,
            storage::to_vec(strings)?,
        )
    };
    strings.resize(strings.len().max(4), 0);

    // Sections that symbols or later sections depend on keep their numbers, and are emptied instead.
    let mut needed = symbols
        .iter()
        .map(|(_, symbol)| symbol.section_number().max(0) as usize)
        .max()
        .unwrap_or(0);
    let mut parts = Vec::new();
    for section in header.sections(bytes, table_offset)?.iter() {
        if stays(section.name(symbols.strings())?) {
            parts.push(Part::read(file, section)?);
            needed = needed.max(parts.len());
        } else {
            parts.push(Part::discarded(*b".removed", Bytes::new()));
        }
    }
    parts.truncate(needed);
    if parts
        .iter()
        .flat_map(|part| &part.blobs)
        .map(Bytes::len)
        .sum::<usize>()
        > file.len()
    {
        return Err(Error::malformed(
            table_offset,
            "the COFF object's sections overlap",
        ));
    }
    for (name, content) in added {
        parts.push(Part::discarded(long_name(strings.len()), content));
        strings.extend(name);
    }
    let strings_size = fit::<u32>(strings.len())?;
    strings[..4].copy_from_slice(&strings_size.to_le_bytes());

    let mut head = bytes[..table_offset as usize].to_vec();
    let mut end = head.len() + parts.len() * size_of::<ImageSectionHeader>();
    let count = parts.len();
    let mut pieces = vec![Bytes::new()];
    for Part {
        header: mut section,
        blobs,
    } in parts
    {
        if !blobs[0].is_empty() {
            section.size_of_raw_data.set(LE, fit(blobs[0].len())?);
        }
        let pointers = [
            &mut section.pointer_to_raw_data,
            &mut section.pointer_to_relocations,
            &mut section.pointer_to_linenumbers,
        ];
        for (pointer, blob) in pointers.into_iter().zip(blobs) {
            pointer.set(LE, if blob.is_empty() { 0 } else { fit(end)? });
            end += blob.len();
            pieces.push(blob);
        }
        head.extend(pod::bytes_of(&section));
    }
    if H::is_type_bigobj() {
        head[44..52].copy_from_slice(
            &[fit::<u32>(count)?, fit(end)?]
                .map(u32::to_le_bytes)
                .concat(),
        );
    } else {
        head[2..4].copy_from_slice(&fit::<u16>(count)?.to_le_bytes());
        head[8..12].copy_from_slice(&fit::<u32>(end)?.to_le_bytes());
    }
    pieces[0] = head.into();
    pieces.extend([file.slice_ref(symbol_table), strings.into()]);
    Ok(pieces)
}

impl Part {
    fn read(file: &Bytes, header: &ImageSectionHeader) -> Result<Self> {
        let blob = |offset: u32, size: u64| -> Result<Bytes> {
            Ok(if offset == 0 {
                Bytes::new()
            } else {
                file.slice_ref(slice(file, offset.into(), size, "a COFF section")?)
            })
        };
        let relocations = header.pointer_to_relocations.get(LE);
        let mut count = u64::from(header.number_of_relocations.get(LE));
        if count == 0xffff && header.characteristics.get(LE) & pe::IMAGE_SCN_LNK_NRELOC_OVFL != 0 {
            count = Reader::little_endian(&file[..], relocations.into())
                .u32("the relocation count")?
                .into();
        }
        let line_numbers = u64::from(header.number_of_linenumbers.get(LE));
        let blobs = [
            blob(
                header.pointer_to_raw_data.get(LE),
                header.size_of_raw_data.get(LE).into(),
            )?,
            blob(relocations, count * RELOCATION_SIZE)?,
            blob(
                header.pointer_to_linenumbers.get(LE),
                line_numbers * LINE_NUMBER_SIZE,
            )?,
        ];
        Ok(Self {
            header: *header,
            blobs,
        })
    }

    fn discarded(name: [u8; 8], content: Bytes) -> Self {
        let header = ImageSectionHeader {
            name,
            characteristics: object::U32::new(LE, DISCARDED),
            ..Default::default()
        };
        Self {
            header,
            blobs: [content, Bytes::new(), Bytes::new()],
        }
    }
}

/// Refers to the string table: in decimal while that fits, then in base 64.
fn long_name(offset: usize) -> [u8; 8] {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let decimal = format!("/{offset}");
    std::array::from_fn(|index| match index {
        _ if decimal.len() <= 8 => decimal.as_bytes().get(index).copied().unwrap_or(0),
        0 | 1 => b'/',
        _ => DIGITS[offset >> (6 * (7 - index)) & 63],
    })
}

fn fit<T: TryFrom<usize>>(value: usize) -> Result<T> {
    value
        .try_into()
        .map_err(|_| Error::unsupported("the entries are too many or too large for a COFF object"))
}
