//! The leaves of the container tree: bundles of entries, and how to get at their bytes.

use std::fmt;
use std::sync::Arc;

use super::{Container, Entry, Packing, Storage, Stream, ccob, object_bundle};
use crate::code_object::code_object_version;
use crate::storage::{self, Buffer, Bytes};
use crate::target::Vendor;
use crate::{Error, Result};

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

/// What a bundle is for, going by where it lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It is handed to a runtime.
    #[default]
    Runnable,
    /// It is from before the device link.
    LinkInput,
    /// It lies among the host's data. The host's own code loads it, if and when that chooses to.
    Embedded,
}

/// A table of entries, and the place in its file where it was found.
pub struct Bundle {
    /// Its kind, once it is decompressed.
    pub container: &'static Container,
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
    /// What it is there for.
    pub role: Role,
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
            None if self.stored.is_empty() => self.sum_of_streams(Stream::size),
            None => self.stored.len() as u64,
        }
    }

    /// Its size on disk.
    pub fn stored_size(&self) -> u64 {
        if self.stored.is_empty() {
            return self.sum_of_streams(|stream| stream.stored().len());
        }
        self.stored.len() as u64
    }

    /// Whether its entries can be dropped or replaced.
    pub fn can_change(&self) -> bool {
        self.container.is_writable() && self.role != Role::Embedded
    }

    /// Whether a runtime could choose `entry`. One that goes by IDs may choose one that is empty.
    pub fn offers_code(&self, entry: &Entry) -> bool {
        entry.is_device_code() || (self.container.is_chosen_by_id && !entry.is_host())
    }

    /// The entry's code object version, if that can be had without decompressing any more.
    pub fn version_at_hand(&self, entry: &Entry) -> Option<u8> {
        // Even a glance at each entry of a large CUDA library would cost more than listing it.
        if entry.vendor() == Some(Vendor::Nvidia) {
            return None;
        }
        match self.view(entry) {
            Some(content) => code_object_version(&content),
            None => entry.version_seen,
        }
    }

    fn sum_of_streams(&self, size_of: impl Fn(&Stream) -> usize) -> u64 {
        let streams = self.entries.iter().filter_map(Entry::stream);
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
        let content = match entry.stream() {
            Some(stream) if stream.packing() == Packing::Plain => stream.stored(),
            None if self.compression.is_none() && !self.is_host_placeholder(entry) => &self.stored,
            _ => return None,
        };
        Some(content.slice(entry.payload.clone()))
    }

    /// How the entry is compressed, by itself or with the whole bundle.
    pub fn method_of(&self, entry: &Entry) -> Option<ccob::Method> {
        match entry.stream().map(|stream| stream.packing()) {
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
        self.container.is_host_file()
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
            let content = match group[0].stream() {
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
        if let Storage::Kpack(_, placement) = &entry.storage {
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
