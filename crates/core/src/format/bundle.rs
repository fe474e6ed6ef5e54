//! The leaves of the container tree: bundles of entries, and how to get at their bytes.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{Packing, Record, Stream, ccob, kpack, object_bundle};
use crate::storage::{self, Buffer, Bytes};
use crate::target::{EntryId, TargetId};
use crate::{Error, Result};

/// How a bundle lays out its entries, once it is decompressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A table, and then the payloads.
    Plain,
    /// Payloads between comment lines.
    Text,
    /// A host object file with a section for each entry.
    Object,
    /// One of LLVM's offload binaries.
    OffloadBinary,
    /// One of NVIDIA's fatbins.
    Fatbin,
    /// The code under one key of kpack archives.
    Kpack,
    /// A bare code object or cubin, seen as a bundle with one entry.
    CodeObject,
}

impl Format {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Text => "text",
            Self::Object => "object",
            Self::OffloadBinary => "offload-binary",
            Self::Fatbin => "fatbin",
            Self::Kpack => "kpack",
            Self::CodeObject => "code-object",
        }
    }

    /// Whether it is one of `clang-offload-bundler`'s own formats.
    pub fn is_clang_bundle(self) -> bool {
        matches!(self, Self::Plain | Self::Text | Self::Object)
    }
}

/// The archive member that a bundle lies in. It prints as `t.o`, or `inner.a(t.o)` when nested.
pub struct Member {
    /// Its name in its own archive.
    pub name: Vec<u8>,
    /// If that archive is itself a member of another, that member.
    pub outer: Option<Arc<Member>>,
}

impl fmt::Display for Member {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::from_utf8_lossy(&self.name).into_owned();
        let mut member = self;
        while let Some(outer) = &member.outer {
            text = format!("{}({text})", String::from_utf8_lossy(&outer.name));
            member = outer;
        }
        out.write_str(&text)
    }
}

/// Names the member, if there is one, as the place of a fault.
pub(super) fn within_member(error: Error, member: Option<&Member>) -> Error {
    match member {
        Some(member) => error.within(format_args!("member {member}")),
        None => error,
    }
}

/// The code for one target.
pub struct Entry {
    /// Its ID, as stored.
    pub id: Vec<u8>,
    /// `None` if the stored ID has no form that we know. Such an entry serves no request.
    pub parsed: Option<EntryId>,
    /// Where its bytes lie within its stream, or else within the bundle, once that is decompressed.
    pub payload: Range<usize>,
    /// Set if it is compressed apart from its bundle, or lies in another file.
    pub stream: Option<Arc<Stream>>,
    /// Set if it lies in a kpack archive.
    pub kpack: Option<Box<kpack::Placement>>,
    /// Its code object version, if its header was decompressed along with the bundle's table.
    pub(super) version_seen: Option<u8>,
}

impl From<Record<'_>> for Entry {
    fn from(record: Record<'_>) -> Self {
        Self {
            parsed: EntryId::parse(&record.id),
            id: record.id.into_owned(),
            payload: record.payload,
            stream: None,
            kpack: None,
            version_seen: None,
        }
    }
}

impl Entry {
    /// The same entry, with its payload counted within `stream`.
    pub(super) fn in_stream(mut self, stream: Arc<Stream>) -> Self {
        self.stream = Some(stream);
        self
    }

    /// Whether it is the host's entry.
    pub fn is_host(&self) -> bool {
        self.parsed.as_ref().is_some_and(EntryId::is_host)
    }

    /// Whether it is for a device, and not empty.
    pub fn is_device_code(&self) -> bool {
        !self.is_host() && !self.payload.is_empty()
    }

    /// Whether it is among `targets`, as a person means them. No targets at all means every entry.
    pub fn is_picked_by(&self, targets: &[TargetId]) -> bool {
        if targets.is_empty() {
            return true;
        }
        let Some(id) = &self.parsed else {
            return false;
        };
        targets.iter().any(|target| id.is_picked_by(target))
    }

    /// Whether it is SPIR-V that may suit `device`, as [`EntryId::may_compile_for`] says.
    pub fn may_compile_for(&self, device: &TargetId) -> bool {
        let id = self.parsed.as_ref();
        id.is_some_and(|id| id.may_compile_for(device)) && self.is_found_on(device)
    }

    /// Whether a runtime on `device` gets to see it at all. In a kpack archive it may not.
    pub fn is_found_on(&self, device: &TargetId) -> bool {
        let placement = self.kpack.as_ref();
        placement.is_none_or(|placement| placement.is_found_on(device))
    }

    /// The kpack archive that it lies in, if that is another file than its bundle's.
    pub fn kpack_archive(&self) -> Option<&Path> {
        self.kpack.as_ref()?.archive.as_deref()
    }

    /// What people call its target, such as `gfx90a:xnack-`; or the whole ID, if that is unreadable.
    pub fn target_name(&self) -> String {
        match &self.parsed {
            Some(id) => id.target_name(),
            None => String::from_utf8_lossy(&self.id).into_owned(),
        }
    }

    /// What entries of one stream have in common.
    pub fn stream_address(&self) -> Option<*const Stream> {
        self.stream.as_ref().map(Arc::as_ptr)
    }

    /// Its part of the bundle's content. An empty entry may lie beyond what was decoded.
    fn bytes_in<'a>(&self, content: &'a [u8]) -> &'a [u8] {
        if self.payload.is_empty() {
            return &[];
        }
        &content[self.payload.clone()]
    }
}

/// A table of entries, and the place in its file where it was found.
pub struct Bundle {
    /// How it lays out its entries.
    pub format: Format,
    /// Set if it is compressed.
    pub compression: Option<ccob::Header>,
    /// The bundle as the file has it. For a kpack key that is nothing: the entries lie apart.
    pub stored: Bytes,
    /// Where `stored` starts in the file; for a member of a thin archive, in the member's own file.
    pub offset: u64,
    /// The archive member that holds it, if one does.
    pub member: Option<Arc<Member>>,
    /// The section that holds it, if one does.
    pub section: Option<&'static str>,
    /// Its key in kpack archives, such as `lib/libdemo.so#0`.
    pub kpack_key: Option<String>,
    /// Its entries, in the table's order.
    pub entries: Vec<Entry>,
}

impl Bundle {
    /// Its size once it is decompressed.
    pub fn content_size(&self) -> u64 {
        match self.compression {
            Some(header) => header.content_size,
            None if self.format == Format::Kpack => self.sum_of_streams(Stream::size),
            None => self.stored.len() as u64,
        }
    }

    /// Its size on disk.
    pub fn stored_size(&self) -> u64 {
        match self.format {
            Format::Kpack => self.sum_of_streams(|stream| stream.stored().len()),
            _ => self.stored.len() as u64,
        }
    }

    fn sum_of_streams(&self, size_of: impl Fn(&Stream) -> usize) -> u64 {
        let streams = self
            .entries
            .iter()
            .filter_map(|entry| entry.stream.as_deref());
        streams.map(|stream| size_of(stream) as u64).sum()
    }

    /// The size of what [`Self::read`] gives.
    pub fn size_of(&self, entry: &Entry) -> Result<usize> {
        if self.is_host_placeholder(entry) {
            return Ok(storage::total_size(&self.host_object()?));
        }
        Ok(entry.payload.len())
    }

    /// The entry's bytes, if the file holds them as they are.
    pub fn view(&self, entry: &Entry) -> Option<Bytes> {
        let content = match &entry.stream {
            Some(stream) if stream.packing() == Packing::Plain => stream.stored(),
            None if self.compression.is_none() && !self.is_host_placeholder(entry) => &self.stored,
            _ => return None,
        };
        Some(content.slice(entry.payload.clone()))
    }

    /// How the entry is compressed, by itself or with the whole bundle.
    pub fn method_of(&self, entry: &Entry) -> Option<ccob::Method> {
        match entry.stream.as_ref().map(|stream| stream.packing()) {
            Some(Packing::Compressed(method)) => Some(method),
            Some(Packing::Plain | Packing::Unknown) => None,
            None => self.compression.map(|header| header.method),
        }
    }

    /// Whether reading its entries means decompressing any.
    pub fn is_any_compressed(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| self.method_of(entry).is_some())
    }

    /// One entry's bytes, as [`Self::read`] gives them.
    pub fn read_one(&self, entry: &Entry) -> Result<Bytes> {
        Ok(self.read(&[entry])?.remove(0))
    }

    /// The entries' bytes, for keeping: none of them holds on to the rest of a decoded bundle.
    ///
    /// Decoding stops at the last byte wanted, so the hash is not checked.
    pub fn read(&self, entries: &[&Entry]) -> Result<Vec<Bytes>> {
        let payloads = entries.iter().map(|entry| &entry.payload);
        let largest = payloads.max_by_key(|payload| payload.len());
        let (Some(header), Some(largest)) = (&self.compression, largest) else {
            return self.views(&self.stored, entries);
        };
        let buffer = self.decode(header, entries)?;

        // The others are copied out, and then the buffer shrinks to the largest, in place.
        let mut contents = Vec::new();
        for entry in entries {
            contents.push(if entry.payload == *largest {
                Bytes::new()
            } else {
                storage::copy(entry.bytes_in(&buffer))?
            });
        }
        if !largest.is_empty() {
            let kept = buffer.keep(largest.clone())?;
            for (entry, content) in entries.iter().zip(&mut contents) {
                if entry.payload == *largest {
                    *content = kept.clone();
                }
            }
        }
        Ok(contents)
    }

    /// Like [`Self::read`] but with no copy, for bytes that are soon dropped: they share one buffer.
    pub fn read_briefly(&self, entries: &[&Entry]) -> Result<Vec<Bytes>> {
        match &self.compression {
            Some(header) => self.views(&self.decode(header, entries)?.share(), entries),
            None => self.views(&self.stored, entries),
        }
    }

    /// The whole bundle, decompressed if need be and then checked against its stored size and hash.
    pub fn checked_content(&self) -> Result<Bytes> {
        let Some(header) = &self.compression else {
            return Ok(self.stored.clone());
        };
        let content = header.decode_checked(&self.stored);
        content.map_err(|error| self.locate(error))
    }

    /// Like [`Self::read_briefly`], but a compressed bundle is decoded whole and its hash checked.
    pub fn read_checked(&self, entries: &[&Entry]) -> Result<Vec<Bytes>> {
        self.views(&self.checked_content()?, entries)
    }

    /// Restates a fault inside this bundle as one in its file.
    pub fn locate(&self, error: Error) -> Error {
        within_member(error.shifted(self.offset), self.member.as_deref())
    }

    /// Whether the entry only stands for the host's code, which is the rest of the object file.
    ///
    /// Such an entry is one zero byte. It is several after `ld -r` has joined object bundles.
    pub fn is_host_placeholder(&self, entry: &Entry) -> bool {
        self.format == Format::Object
            && entry.is_host()
            && entry.bytes_in(&self.stored).iter().all(|&byte| byte == 0)
    }

    /// Decodes as far as the last byte of any of `entries`. What comes before them may be lost.
    fn decode(&self, header: &ccob::Header, entries: &[&Entry]) -> Result<Buffer> {
        let payloads = entries.iter().map(|entry| entry.payload.clone());
        let with_bytes = payloads.filter(|payload| !payload.is_empty());
        let span = with_bytes.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let buffer = header.decode_part(&self.stored, span.unwrap_or_default());
        buffer.map_err(|error| self.locate(error))
    }

    /// Each entry's part of `content`.
    fn views(&self, content: &Bytes, entries: &[&Entry]) -> Result<Vec<Bytes>> {
        let mut views = Vec::with_capacity(entries.len());
        // Entries that share a stream follow one another, so it is expanded once for them all.
        for group in entries.chunk_by(|a, b| a.stream_address() == b.stream_address()) {
            let content = match &group[0].stream {
                Some(stream) => &self.expand(stream, group[0])?,
                None => content,
            };
            for entry in group {
                views.push(if self.is_host_placeholder(entry) {
                    storage::join(&self.host_object()?)?
                } else {
                    content.slice_ref(entry.bytes_in(content))
                });
            }
        }
        Ok(views)
    }

    fn expand(&self, stream: &Stream, entry: &Entry) -> Result<Bytes> {
        if let Some(placement) = &entry.kpack {
            let content = stream
                .expand()
                .map_err(|error| error.shifted(placement.offset));
            return content.map_err(|error| match &placement.archive {
                Some(path) => error.in_file(path),
                None => self.locate(error),
            });
        }
        let start = stream.stored().first();
        let start = start.and_then(|byte| self.stored.element_offset(byte));
        stream.expand().map_err(|error| match start {
            Some(start) => self.locate(error.shifted(start as u64)),
            None => error,
        })
    }

    fn host_object(&self) -> Result<Vec<Bytes>> {
        object_bundle::without_entries(&self.stored).map_err(|error| self.locate(error))
    }
}

#[cfg(test)]
mod tests {
    use crate::format::samples::{bundle_for, compressed, walked};

    #[test]
    fn entries_come_back_in_the_order_asked_for_and_may_repeat() {
        let file = compressed(bundle_for(&["gfx906", "gfx1100"]));
        let bundle = &walked(&file).bundles[0];
        let wanted = [&bundle.entries[1], &bundle.entries[0], &bundle.entries[1]];
        let expected = ["code for gfx1100", "code for gfx906", "code for gfx1100"];
        assert_eq!(bundle.read(&wanted).unwrap(), expected);
        assert_eq!(bundle.read_briefly(&wanted).unwrap(), expected);
    }

    #[test]
    fn only_a_bundle_that_is_not_compressed_gives_views() {
        let file = bundle_for(&["gfx906"]);
        let plain = &walked(&file).bundles[0];
        assert_eq!(plain.view(&plain.entries[0]).unwrap(), "code for gfx906");

        let packed = &walked(&compressed(file)).bundles[0];
        assert_eq!(packed.view(&packed.entries[0]), None);
    }
}
