//! Writing a PE file with one section's stored bytes changed, and every file offset following suit.

use std::ops::Range;

use object::pe::{self, ImageDebugDirectory, ImageSectionHeader};
use object::{LittleEndian as LE, Pod, U32, pod};

use super::super::packed::Packed;
use super::super::patches::Patched;
use super::Host;
use crate::format::plain::zeros;
use crate::reader::slice;
use crate::storage::{self, Bytes, total_size};
use crate::{Error, ErrorKind, Result};

/// What the old section is called once the bundles have left it.
const VACATED_NAME: [u8; 8] = *b".vacated";
const LARGEST_FILE_ALIGNMENT: u64 = 64 << 10;

/// Parts of the old file, each with what takes its place.
#[derive(Default)]
struct Splices(Vec<(Range<u64>, Vec<Bytes>)>);

/// A copy of the file's headers, in which a field is found by where the original lies.
struct Headers<'a> {
    original: &'a [u8],
    bytes: Vec<u8>,
}

/// The new file, whose section has `packed` at `address`. `patched` has its pointers.
pub(super) fn write(
    host: &Host<'_>,
    mut patched: Patched<'_>,
    packed: Packed,
    address: u64,
) -> Result<Vec<Bytes>> {
    let alignment = u64::from(host.header().file_alignment.get(LE));
    if !(1..=LARGEST_FILE_ALIGNMENT).contains(&alignment) {
        return Err(Error::new(
            ErrorKind::Malformed,
            "the PE file's alignment is impossible",
        ));
    }
    let stored_size = packed.size.next_multiple_of(alignment);
    let mut content = packed.pieces;
    content.extend(zeros((stored_size - packed.size) as usize));
    let moves = address != host.addresses().start;
    let old_headers_size = host.header().size_of_headers.get(LE).into();
    let mut headers = Headers {
        original: host.file,
        bytes: storage::to_vec(slice(host.file, 0, old_headers_size, "the PE headers")?)?,
    };
    let mut section = *host.section;
    let mut place = stored_range(host.section);

    let mut splices = Splices::default();
    if moves {
        splices.0.push((place, Vec::new()));
        let end = host
            .pe
            .section_table()
            .iter()
            .map(|section| stored_range(section).end)
            .max();
        place = end.unwrap_or_default()..end.unwrap_or_default();
        headers.make_room_for_section(host, alignment)?;
    }
    splices.0.push((place.clone(), content));
    splices
        .0
        .push((0..old_headers_size, zeros(headers.bytes.len()).collect()));
    if let Some(signature) = host.pe.data_directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY) {
        // This directory alone has a file offset for its address.
        let (offset, size) = signature.address_range();
        splices.0.push((
            offset.into()..u64::from(offset) + u64::from(size),
            Vec::new(),
        ));
        headers.set_number(&signature.virtual_address, 0)?;
        headers.set_number(&signature.size, 0)?;
    }
    splices.put_in_order(host.file)?;
    restate_offsets(host, &splices, &mut headers, &mut patched)?;

    let memory_size = if moves {
        packed.size
    } else {
        packed.size.max(section.virtual_size.get(LE).into())
    };
    section.virtual_address = narrow(address)?;
    section.virtual_size = narrow(memory_size)?;
    section.pointer_to_raw_data = narrow(splices.new_offset(place.end) - stored_size)?;
    section.size_of_raw_data = narrow(stored_size)?;
    if moves {
        headers.vacate_and_add(host, section)?;
    } else {
        headers.set(host.section, section)?;
    }
    let page = host.header().section_alignment.get(LE).max(1).into();
    let end_in_memory = (address + memory_size)
        .next_multiple_of(page)
        .max(host.end_in_memory());
    headers.set_number(&host.header().size_of_image, end_in_memory)?;

    let body = splices.body(&patched, host.file);
    headers.restate_checksum(host, &body)?;
    Ok([vec![headers.bytes.into()], body].concat())
}

/// Updates the file offsets of the sections, the symbols and the debugger's data.
fn restate_offsets(
    host: &Host<'_>,
    splices: &Splices,
    headers: &mut Headers<'_>,
    patched: &mut Patched<'_>,
) -> Result<()> {
    let sections = host.pe.section_table();
    let symbols = &host.pe.nt_headers().file_header.pointer_to_symbol_table;
    for field in sections
        .iter()
        .map(|section| &section.pointer_to_raw_data)
        .chain([symbols])
    {
        headers.set_number(field, splices.new_offset(field.get(LE).into()))?;
    }
    let Some(directory) = host.pe.data_directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG) else {
        return Ok(());
    };
    let records =
        pod::slice_from_all_bytes::<ImageDebugDirectory>(directory.data(host.file, &sections)?);
    let records =
        records.map_err(|()| Error::new(ErrorKind::Malformed, "the debug directory is cut"))?;
    for field in records.iter().map(|record| &record.pointer_to_raw_data) {
        let new = narrow(splices.new_offset(field.get(LE).into()))?;
        patched.set(
            offset_in(host.file, field) as u64,
            pod::bytes_of(&new).to_vec(),
        );
    }
    Ok(())
}

impl Splices {
    fn put_in_order(&mut self, file: &[u8]) -> Result<()> {
        self.0.sort_by_key(|(old, _)| (old.start, old.end));
        let are_apart = self
            .0
            .windows(2)
            .all(|pair| pair[0].0.end <= pair[1].0.start);
        if !are_apart || self.0.iter().any(|(old, _)| old.end > file.len() as u64) {
            return Err(Error::new(
                ErrorKind::Malformed,
                "the PE file's parts overlap, or it is cut",
            ));
        }
        Ok(())
    }

    fn new_offset(&self, old_offset: u64) -> u64 {
        let earlier = self.0.iter().filter(|(old, _)| old.end <= old_offset);
        earlier.fold(old_offset, |offset, (old, new)| {
            offset + total_size(new) as u64 - (old.end - old.start)
        })
    }

    /// All that follows the headers, which are the first splice.
    fn body(self, patched: &Patched<'_>, file: &[u8]) -> Vec<Bytes> {
        let mut pieces = Vec::new();
        let mut position = self.0[0].0.end;
        for (old, new) in self.0.into_iter().skip(1) {
            pieces.extend(patched.pieces(position..old.start));
            pieces.extend(new);
            position = old.end;
        }
        pieces.extend(patched.pieces(position..file.len() as u64));
        pieces
    }
}

impl Headers<'_> {
    fn set<T: Pod>(&mut self, field: &T, value: T) -> Result<()> {
        self.set_at(offset_in(self.original, field), value)
    }

    fn set_at<T: Pod>(&mut self, offset: usize, value: T) -> Result<()> {
        let Some(place) = self.bytes.get_mut(offset..offset + size_of::<T>()) else {
            return Err(Error::malformed(
                offset as u64,
                "a header lies beyond the size that is stated for them",
            ));
        };
        place.copy_from_slice(pod::bytes_of(&value));
        Ok(())
    }

    fn set_number(&mut self, field: &U32<LE>, value: u64) -> Result<()> {
        self.set(field, narrow(value)?)
    }

    fn end_of_table(&self, host: &Host<'_>) -> usize {
        let last = host
            .pe
            .section_table()
            .iter()
            .next_back()
            .unwrap_or(host.section);
        offset_in(self.original, last) + size_of::<ImageSectionHeader>()
    }

    /// The headers may grow as far as the first section's address.
    fn make_room_for_section(&mut self, host: &Host<'_>, alignment: u64) -> Result<()> {
        let start = self.end_of_table(host);
        let end = start + size_of::<ImageSectionHeader>();
        let size = self
            .bytes
            .len()
            .max(end.next_multiple_of(alignment as usize));
        self.bytes.resize(size, 0);
        let mut addresses = host
            .pe
            .section_table()
            .iter()
            .map(|section| section.virtual_address.get(LE));
        if addresses.any(|address| (address as usize) < size)
            || self.bytes[start..end].iter().any(|&byte| byte != 0)
        {
            return Err(Error::unsupported(
                "the table of sections has no room to grow",
            ));
        }
        self.set_number(&host.header().size_of_headers, size as u64)
    }

    fn vacate_and_add(&mut self, host: &Host<'_>, new: ImageSectionHeader) -> Result<()> {
        self.set(&host.section.name, VACATED_NAME)?;
        self.set_number(&host.section.pointer_to_raw_data, 0)?;
        self.set_number(&host.section.size_of_raw_data, 0)?;
        self.set_at(self.end_of_table(host), new)?;
        let count = &host.pe.nt_headers().file_header.number_of_sections;
        self.set(count, object::U16::new(LE, count.get(LE).saturating_add(1)))
    }

    /// The sum of all 16-bit words with its carries folded in, plus the length. Zero means none.
    fn restate_checksum(&mut self, host: &Host<'_>, body: &[Bytes]) -> Result<()> {
        let field = &host.header().check_sum;
        if field.get(LE) == 0 {
            return Ok(());
        }
        self.set_number(field, 0)?;
        let bytes = self
            .bytes
            .iter()
            .chain(body.iter().flat_map(|piece| &piece[..]));
        let mut sum: u64 = bytes
            .zip([0, 8].iter().cycle())
            .map(|(&byte, shift)| u64::from(byte) << shift)
            .sum();
        while sum > u16::MAX.into() {
            sum = (sum & 0xffff) + (sum >> 16);
        }
        self.set_number(field, sum + (self.bytes.len() + total_size(body)) as u64)
    }
}

fn stored_range(section: &ImageSectionHeader) -> Range<u64> {
    let start = u64::from(section.pointer_to_raw_data.get(LE));
    start..start + u64::from(section.size_of_raw_data.get(LE))
}

/// Where `field`, which is borrowed from `file`, lies in it.
fn offset_in<T: Pod>(file: &[u8], field: &T) -> usize {
    pod::bytes_of(field).as_ptr().addr() - file.as_ptr().addr()
}

fn narrow(number: u64) -> Result<U32<LE>> {
    let number =
        u32::try_from(number).map_err(|_| Error::unsupported("a PE file cannot hold 4 GiB"))?;
    Ok(U32::new(LE, number))
}
