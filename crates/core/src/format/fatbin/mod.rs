//! NVIDIA's fatbins: a short header, and then a run of entries, each a header and a payload.
//!
//! A payload is plain, or compressed by itself, or compressed with the other members of a group.
//! Nothing is decoded here. An entry gets an ID such as `cubin-nvptx64-nvidia-cuda--sm_90a`.

mod header;
mod new_code;
mod write;
#[cfg(test)]
mod write_tests;

use std::ops::Range;
use std::sync::Arc;

use object::ReadRef;

use super::Entry;
use super::container::{self, Container, Table, Writer};
use super::stream::{Packing, Stream};
use crate::code_object::Elf;
use crate::reader::{Reader, slice};
use crate::storage::{self, Bytes};
use crate::target::Vendor;
use crate::target::nvidia::Image;
use crate::{Error, Result, limits};
use header::{Header, KIND_CUBIN, KIND_GROUP, KIND_PTX};
pub use write::compress;
use write::edited;

/// What nvcc gives CUDA for each source file.
pub static CONTAINER: Container = Container {
    name: "fatbin",
    title: "a fatbin",
    reader: container::Reader::Bundle {
        magic: MAGIC,
        read: |bytes, _| table(bytes),
    },
    writer: Writer::Entries(|revision| edited(revision.content, revision.edits)),
    sections: &[SECTION, ".nv_fatb"],
    relocatable_sections: &[RELOCATABLE_SECTION, "__nv_rel"],
    extensions: &["fatbin"],
    alignment: header::ALIGNMENT,
    vendor: Some(Vendor::Nvidia),
    is_loaded_whole: true,
    pads_entries: true,
    ..Container::DEFAULTS
};

/// The first bytes of a fatbin.
pub const MAGIC: &[u8] = b"\x50\xed\x55\xba";
/// The first field of the record that nvcc gives CUDA for each fatbin.
pub const WRAPPER_MAGIC: u32 = 0x4662_43b1;
/// The section of fatbins that a driver is given.
pub const SECTION: &str = ".nv_fatbin";
/// The section of fatbins from before the device link, which `nvcc -rdc=true` leaves in the file.
pub const RELOCATABLE_SECTION: &str = "__nv_relfatbin";

const VERSION_OFFSET: u64 = 4;
const VERSION: u16 = 1;
const LEAST_HEADER_SIZE: u64 = 16;

/// A fatbin's entries as they are stored, where a group is one.
struct Layout {
    items: Vec<Item>,
    /// How many bytes the fatbin takes.
    length: usize,
}

/// An ordinary entry or a group. Ranges count from the fatbin's start.
struct Item {
    header: Header,
    /// The payload with its padding.
    payload: Range<usize>,
    /// A group's members.
    members: Vec<Header>,
}

/// Where the header of the fatbin that starts `source` says that its entries lie. They end the fatbin.
pub fn entries_extent<'a>(source: impl ReadRef<'a>) -> Result<Range<u64>> {
    let mut fields = Reader::little_endian(source, VERSION_OFFSET);
    let version = fields.u16("the fatbin's version")?;
    let header_size = u64::from(fields.u16("the fatbin's header")?);
    let entries_size = fields.u64("the fatbin's size")?;
    if version != VERSION {
        let cause = format_args!("unknown fatbin version {version}");
        return Err(Error::malformed(VERSION_OFFSET, cause));
    }
    if header_size < LEAST_HEADER_SIZE {
        return Err(Error::malformed(0, "the fatbin's header is too short"));
    }
    Ok(header_size..header_size.saturating_add(entries_size))
}

impl Layout {
    /// Reads the headers of the fatbin that starts `bytes`.
    fn read(bytes: &[u8]) -> Result<Self> {
        let extent = entries_extent(bytes)?;
        let fatbin = slice(bytes, 0, extent.end, "the fatbin")?;

        let mut items = Vec::new();
        let mut position = extent.start as usize;
        while position < fatbin.len() {
            let item = Item::read(fatbin, position);
            let item = item.map_err(|error| error.shifted(position as u64))?;
            position = item.payload.end;
            items.try_reserve(1)?;
            items.push(item);
            limits::ENTRIES.check(items.len() as u64)?;
        }
        let length = fatbin.len();
        Ok(Self { items, length })
    }
}

impl Item {
    /// Reads the item at `start`. Offsets in errors count from there.
    fn read(fatbin: &[u8], start: usize) -> Result<Self> {
        let bytes = &fatbin[start..];
        let header = Header::read(bytes)?;
        let header_size = header.stated_size()?;
        let whole_header = slice(bytes, 0, header_size, "a fatbin entry's header")?;
        let payload = slice(bytes, header_size, header.padded_size, "a fatbin entry")?;
        if header.compressed_size > header.padded_size {
            let cause = "a fatbin entry's compressed size is more than its payload's";
            return Err(Error::malformed(0, cause));
        }

        let mut members = Vec::new();
        if header.kind == KIND_GROUP {
            members = read_members(whole_header, &header)?;
        }
        let payload_start = start + whole_header.len();
        Ok(Self {
            header,
            payload: payload_start..payload_start + payload.len(),
            members,
        })
    }

    /// What the payload expands to, or the payload itself if it is plain.
    fn stream(&self, fatbin: &Bytes) -> Result<Stream> {
        let payload = fatbin.slice(self.payload.clone());
        match self.header.packing() {
            Packing::Plain => Ok(Stream::plain(payload)),
            packing => {
                let compressed = payload.slice(..self.header.compressed_size as usize);
                Stream::packed(packing, compressed, self.header.expanded_size)
            }
        }
    }

    /// Adds its entry, or a group's entries.
    fn add_entries(&self, fatbin: &Bytes, entries: &mut Vec<Entry>) -> Result<()> {
        if self.header.kind != KIND_GROUP && self.header.packing() == Packing::Plain {
            let length = unpadded_length(self.header.kind, &fatbin[self.payload.clone()]);
            let start = self.payload.start;
            return storage::push(entries, entry_for(&self.header, start..start + length));
        }

        let stream = Arc::new(self.stream(fatbin)?);
        if self.header.kind != KIND_GROUP {
            let entry = entry_for(&self.header, 0..stream.size());
            return storage::push(entries, entry.in_stream(stream));
        }
        for member in &self.members {
            let start = member.size_or_offset;
            let end = start.saturating_add(member.padded_size);
            if end > stream.size() as u64 {
                return Err(Error::malformed(
                    0,
                    "a member lies outside its group's payload",
                ));
            }
            let entry = entry_for(member, start as usize..end as usize);
            storage::push(entries, entry.in_stream(Arc::clone(&stream)))?;
        }
        Ok(())
    }
}

/// A group's header goes on with a count, a size, and then the members' own headers.
fn read_members(whole_header: &[u8], group: &Header) -> Result<Vec<Header>> {
    let mut list = Reader::little_endian(whole_header, group.options_offset);
    let count = list.u32("a group's member count")?;
    let _size = list.u32("the size of a group's list")?;
    limits::ENTRIES.check(count.into())?;

    let mut members = Vec::new();
    for _ in 0..count {
        let start = list.position();
        let locate = |error: Error| error.shifted(start);
        let bytes = &whole_header[start as usize..];
        let member = Header::read(bytes).map_err(locate)?;
        let size = member.measured_size(bytes).map_err(locate)?;
        list.bytes(size, "the header of a group's member")?;
        members.try_reserve(1)?;
        members.push(member);
    }
    Ok(members)
}

/// The length of an entry's cubin. A group's member keeps its padding, which no header tells apart.
pub fn cubin_length(content: &[u8]) -> usize {
    unpadded_length(KIND_CUBIN, content)
}

/// A plain cubin ends with its last table, and plain PTX with its NUL.
fn unpadded_length(kind: u16, payload: &[u8]) -> usize {
    let length = match kind {
        KIND_CUBIN => Elf::parse(payload)
            .map(|elf| elf.end_of_tables() as usize)
            .ok(),
        KIND_PTX => payload
            .iter()
            .rposition(|&byte| byte != 0)
            .map(|last| last + 2),
        _ => None,
    };
    // Anything more than padding belongs to the entry, whatever it is.
    let padding = payload.len().saturating_sub(header::ALIGNMENT as usize)..payload.len();
    length
        .filter(|length| padding.contains(length))
        .filter(|&length| payload[length..].iter().all(|&byte| byte == 0))
        .unwrap_or(payload.len())
}

fn entry_for(header: &Header, payload: Range<usize>) -> Entry {
    let target = header.target.to_string();
    Entry::of_gpu(Vendor::Nvidia, &target, header.form(), payload)
}

/// The table of the fatbin that starts `bytes`. A group's members are entries like the others.
fn table(bytes: &Bytes) -> Result<Table> {
    let layout = Layout::read(bytes)?;
    let mut table = Table::new(&CONTAINER, layout.length, Vec::new());
    for item in &layout.items {
        let added = item.add_entries(bytes, &mut table.entries);
        added.map_err(|error| error.at(item.payload.start as u64))?;
        limits::ENTRIES.check(table.entries.len() as u64)?;
    }
    Ok(table)
}

/// The cubins and PTX modules of the fatbin that starts `bytes`. Other kinds are left out.
pub fn images(bytes: &[u8]) -> Result<Vec<Image>> {
    let mut images = Vec::new();
    for item in Layout::read(bytes)?.items {
        for header in item.members.iter().chain([&item.header]) {
            match header.kind {
                KIND_PTX => images.push(Image::ptx(header.target)),
                KIND_CUBIN => images.push(Image::cubin(header.target)),
                _ => {}
            }
        }
    }
    Ok(images)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::samples::walked;
    use crate::format::{Scope, walk};

    const KIND_LTO_IR: u16 = 8;
    const FLAG_UNKNOWN_PACKING: u64 = 0x1000;
    const FLAG_LZ4: u64 = 0x2000;

    /// An entry with a header of 64 bytes. With [`FLAG_LZ4`] its content is compressed.
    fn entry(kind: u16, sm_number: u32, flags: u64, content: &[u8]) -> Vec<u8> {
        let mut header = vec![0; 64];
        let mut payload = content.to_vec();
        if flags & FLAG_LZ4 != 0 {
            payload = lz4_flex::block::compress(content);
            header[16..20].copy_from_slice(&(payload.len() as u32).to_le_bytes());
            header[56..64].copy_from_slice(&(content.len() as u64).to_le_bytes());
        }
        payload.resize(payload.len().next_multiple_of(8), 0);
        header[0..2].copy_from_slice(&kind.to_le_bytes());
        header[4..8].copy_from_slice(&64u32.to_le_bytes());
        header[8..16].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        header[28..32].copy_from_slice(&sm_number.to_le_bytes());
        header[40..48].copy_from_slice(&flags.to_le_bytes());
        [header, payload].concat()
    }

    fn fatbin(entries: &[Vec<u8>]) -> Bytes {
        let entries = entries.concat();
        let size = entries.len() as u64;
        [MAGIC, &[1, 0, 16, 0], &size.to_le_bytes(), &entries]
            .concat()
            .into()
    }

    fn read_first_entry(file: &Bytes) -> Result<Bytes> {
        let bundle = &walked(file).bundles[0];
        bundle.read_one(&bundle.entries[0])
    }

    #[test]
    fn each_entry_has_its_kind_and_suffix_in_its_id() {
        let file = fatbin(&[
            entry(KIND_CUBIN, 90, 0x10_0011, b"a"),
            entry(KIND_PTX, 100, 0x20_0011, b"b"),
            entry(0x400, 86, 0, b"c"),
        ]);
        let entries = table(&file).unwrap().entries;
        assert_eq!(entries[0].id, b"cubin-nvptx64-nvidia-cuda--sm_90a");
        assert_eq!(entries[1].id, b"ptx-nvptx64-nvidia-cuda--sm_100f");
        assert_eq!(
            entries[2].id,
            b"fatbin_kind_1024-nvptx64-nvidia-cuda--sm_86"
        );
    }

    #[test]
    fn ptx_ends_with_its_nul_whether_it_is_compressed_or_not() {
        for flags in [0, FLAG_LZ4] {
            let file = fatbin(&[entry(KIND_PTX, 80, flags, b"text\0")]);
            assert_eq!(read_first_entry(&file).unwrap(), "text\0");
        }
    }

    #[test]
    fn an_entry_in_an_unknown_packing_is_listed_but_not_read() {
        let mut packed = entry(KIND_CUBIN, 80, FLAG_LZ4, b"code");
        packed[40..48].copy_from_slice(&FLAG_UNKNOWN_PACKING.to_le_bytes());
        let error = read_first_entry(&fatbin(&[packed])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }

    #[test]
    fn a_stated_size_must_be_exact_and_possible() {
        let with_size = |size: u64| {
            let mut packed = entry(KIND_PTX, 80, FLAG_LZ4, b"text\0");
            packed[56..64].copy_from_slice(&size.to_le_bytes());
            fatbin(&[packed])
        };
        assert_eq!(
            read_first_entry(&with_size(6)).unwrap_err().kind(),
            ErrorKind::Malformed
        );
        assert_eq!(
            table(&with_size(1 << 30)).err().unwrap().kind(),
            ErrorKind::Malformed
        );
    }

    #[test]
    fn intermediate_code_is_not_taken_for_a_cubin() {
        assert_eq!(
            images(&fatbin(&[entry(KIND_LTO_IR, 90, 0, b"ir")])).unwrap(),
            []
        );
    }

    #[test]
    fn a_fatbin_that_is_cut_anywhere_is_an_error() {
        let bytes = fatbin(&[entry(KIND_PTX, 70, 0, b"text")]);
        for length in 0..bytes.len() {
            assert_eq!(images(&bytes[..length]).unwrap_err().kind(), ErrorKind::Cut);
        }
    }

    #[test]
    fn an_entry_of_no_size_is_an_error() {
        let error = images(&fatbin(&[vec![0; 64]])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Malformed);
        assert_eq!(error.offset(), Some(16));
    }

    #[test]
    fn to_llvms_tools_a_fatbin_is_ordinary_data() {
        let mut scope = Scope::EVERYTHING;
        scope.only_llvms = true;
        let file = fatbin(&[entry(KIND_PTX, 70, 0, b"text")]);
        assert!(walk(&file, scope).unwrap().bundles.is_empty());
    }
}
