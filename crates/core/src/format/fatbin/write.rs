//! Writes a fatbin again, without some of its entries or with other code in them.
//!
//! An entry's offsets count from its own start, so it is copied as it is. Only a group in which
//! some members change has to be expanded and compressed again.

use std::borrow::Cow;

use super::header::{
    ALIGNMENT, FIXED_SIZE, FLAG_LZ4, FLAG_ZSTD, Header, KIND_GROUP, PACKING_FLAGS,
};
use super::{Item, Layout, new_code};
use crate::format::codec::{self, Method, Settings};
use crate::format::plain::zeros;
use crate::format::{Edit, Packing, Repacked};
use crate::reader::slice;
use crate::storage::{self, Bytes, total_size};
use crate::{Error, Result};

/// Where a fatbin's header has the size of its entries.
const ENTRIES_SIZE_AT: usize = 8;

// Where an entry's header has the fields that change.
const SIZE_OR_OFFSET_AT: usize = 4;
const PADDED_SIZE_AT: usize = 8;
const COMPRESSED_SIZE_AT: usize = 16;
const FLAGS_AT: usize = 40;
const EXPANDED_SIZE_AT: usize = 56;

/// A group's list starts with a 32-bit count, and then its own 32-bit size.
const LIST_SIZE_AT: usize = 4;
const LIST_HEADER_SIZE: usize = 8;

/// The level is high so that a group which loses little still comes out smaller.
const LEVEL_FOR_CHANGES: i32 = 17;

/// `fatbin` after `edits`, of which there is one for each entry.
pub fn edited(fatbin: &Bytes, mut edits: &[&Edit]) -> Result<Vec<Bytes>> {
    let items = Layout::read(fatbin)?.items;
    let mut entries = Vec::new();
    for item in &items {
        let Some(own_edits) = edits.split_off(..item.entry_count()) else {
            return Err(Error::internal("a fatbin has more entries than its table"));
        };
        let pieces = item.edited(fatbin, own_edits);
        entries.extend(pieces.map_err(|error| error.at(item.start() as u64))?);
    }

    let header_size = items.first().map_or(fatbin.len(), Item::start);
    let mut header = storage::to_vec(&fatbin[..header_size])?;
    set_u64(&mut header, ENTRIES_SIZE_AT, total_size(&entries) as u64);
    entries.insert(0, header.into());
    Ok(entries)
}

/// One member of a group.
struct Member<'a> {
    header: &'a Header,
    /// That header as it is stored, with the member's name and options.
    stored_header: Cow<'a, [u8]>,
    /// With its padding.
    content: Cow<'a, [u8]>,
}

impl Member<'_> {
    fn replace(&mut self, code: &[u8]) -> Result<()> {
        let mut header = new_code::header_for(self.header, &self.stored_header, code)?;
        let mut pieces = new_code::content_for(self.header, &storage::copy(code)?);
        pad(&mut pieces);
        set_u64(&mut header, PADDED_SIZE_AT, total_size(&pieces) as u64);
        self.stored_header = header.into();
        self.content = storage::to_vec(&storage::join(&pieces)?)?.into();
        Ok(())
    }
}

impl Item {
    fn start(&self) -> usize {
        self.payload.start - self.header.size_or_offset as usize
    }

    fn entry_count(&self) -> usize {
        match self.header.kind {
            KIND_GROUP => self.members.len(),
            _ => 1,
        }
    }

    /// What takes its place, given an edit for each of its entries.
    fn edited(&self, fatbin: &Bytes, edits: &[&Edit]) -> Result<Vec<Bytes>> {
        let are_all = |wanted: Edit| edits.iter().all(|edit| **edit == wanted);
        match edits {
            _ if are_all(Edit::Keep) => Ok(vec![fatbin.slice(self.start()..self.payload.end)]),
            _ if are_all(Edit::Drop) => Ok(Vec::new()),
            [Edit::Replace(code)] if self.header.kind != KIND_GROUP => self.with(fatbin, code),
            [Edit::Repack(new)] if self.header.kind != KIND_GROUP => self.repacked(fatbin, new),
            _ => self.edited_group(fatbin, edits),
        }
    }

    /// This ordinary entry with other code, which is stored in the same way.
    fn with(&self, fatbin: &Bytes, code: &Bytes) -> Result<Vec<Bytes>> {
        let stored_header = &fatbin[self.start()..self.payload.start];
        let header = new_code::header_for(&self.header, stored_header, code)?;
        let content = new_code::content_for(&self.header, code);
        match self.header.packing() {
            Packing::Compressed(method) => compressed_item(header, &content, method),
            _ if self.header.flags & PACKING_FLAGS == 0 => item(header, content),
            _ => Err(Error::unsupported(
                "the entry is stored in a way that OffloadKit does not know",
            )),
        }
    }

    fn repacked(&self, fatbin: &Bytes, new: &Repacked) -> Result<Vec<Bytes>> {
        let mut header = storage::to_vec(&fatbin[self.start()..self.payload.start])?;
        let other_flags = self.header.flags & !(FLAG_LZ4 | FLAG_ZSTD);
        set_u64(&mut header, FLAGS_AT, other_flags | flag_of(new.method));
        item_of_stream(header, new.stored.clone(), new.size)
    }

    /// This group with some members changed. A lone member becomes an ordinary entry, as nvcc has it.
    fn edited_group(&self, fatbin: &Bytes, edits: &[&Edit]) -> Result<Vec<Bytes>> {
        let Packing::Compressed(method) = self.header.packing() else {
            return Err(cannot_split("is stored in a way"));
        };
        let whole_header = &fatbin[self.start()..self.payload.start];
        let content = self.stream(fatbin)?.expand()?;
        let members = self.split(whole_header, &content)?;
        let mut kept = storage::with_capacity(members.len())?;
        for (mut member, edit) in members.into_iter().zip(edits) {
            match edit {
                Edit::Keep | Edit::Repack(_) => {}
                Edit::Drop => continue,
                Edit::Replace(code) => member.replace(code)?,
            }
            kept.push(member);
        }

        match &kept[..] {
            [only] => ordinary_entry(only, method),
            _ => group(&whole_header[..self.list_start()], &kept, method),
        }
    }

    fn list_start(&self) -> usize {
        self.header.options_offset as usize
    }

    /// The members of this group, given its header and what its payload expands to.
    fn split<'a>(&'a self, whole_header: &'a [u8], content: &'a [u8]) -> Result<Vec<Member<'a>>> {
        let mut members = storage::with_capacity(self.members.len())?;
        let mut rest = &whole_header[self.list_start() + LIST_HEADER_SIZE..];
        let mut content_size = 0;
        for header in &self.members {
            let stored_header;
            (stored_header, rest) = rest.split_at(header.measured_size(rest)? as usize);
            let start = header.size_or_offset;
            content_size += header.padded_size;
            members.push(Member {
                header,
                stored_header: stored_header.into(),
                content: slice(content, start, header.padded_size, "a group's member")?.into(),
            });
        }
        // Whatever else a header held would be lost, and shared bytes would be multiplied.
        let is_list_last = self.header.options_offset >= FIXED_SIZE && rest.is_empty();
        let is_ordinary =
            |member: &Header| member.kind != KIND_GROUP && member.flags & PACKING_FLAGS == 0;
        if !is_list_last
            || !self.members.iter().all(is_ordinary)
            || content_size != content.len() as u64
        {
            return Err(cannot_split("has a layout"));
        }
        Ok(members)
    }
}

fn cannot_split(what: &str) -> Error {
    Error::unsupported(format_args!(
        "a group of entries {what} that OffloadKit does not know, so it cannot be split"
    ))
}

fn ordinary_entry(member: &Member<'_>, method: Method) -> Result<Vec<Bytes>> {
    let mut header = storage::to_vec(&member.stored_header)?;
    set_u64(&mut header, FLAGS_AT, member.header.flags | flag_of(method));
    compressed_item(header, &[&member.content], method)
}

fn flag_of(method: Method) -> u64 {
    match method {
        Method::Lz4 => FLAG_LZ4,
        _ => FLAG_ZSTD,
    }
}

/// A group of `members`. `before_list` is the part of an old group's header that it takes over.
fn group(before_list: &[u8], members: &[Member<'_>], method: Method) -> Result<Vec<Bytes>> {
    let stored_headers = members.iter().map(|member| member.stored_header.len());
    let list_size = LIST_HEADER_SIZE + stored_headers.sum::<usize>();
    let mut header = storage::with_capacity(before_list.len() + list_size)?;
    header.extend(before_list);
    header.extend([0; LIST_HEADER_SIZE]);
    set_u32(&mut header, before_list.len(), members.len())?;
    set_u32(&mut header, before_list.len() + LIST_SIZE_AT, list_size)?;

    let mut contents = storage::with_capacity(members.len())?;
    let mut offset = 0;
    for member in members {
        let start = header.len();
        header.extend_from_slice(&member.stored_header);
        set_u32(&mut header, start + SIZE_OR_OFFSET_AT, offset)?;
        contents.push(&member.content);
        offset += member.content.len();
    }
    compressed_item(header, &contents, method)
}

/// `header` with its sizes filled in, followed by `contents` as one compressed payload.
fn compressed_item(
    header: Vec<u8>,
    contents: &[impl AsRef<[u8]>],
    method: Method,
) -> Result<Vec<Bytes>> {
    let content = storage::join(contents)?;
    item_of_stream(
        header,
        compress(&content, method, LEVEL_FOR_CHANGES)?,
        content.len(),
    )
}

/// `content` as a fatbin stores it: one LZ4 block, or else one zstd frame.
pub fn compress(content: &[u8], method: Method, level: i32) -> Result<Bytes> {
    match method {
        Method::Lz4 => codec::encode_lz4(content, level),
        _ => storage::copy(&codec::encode(
            &[],
            &[content],
            Settings { level, workers: 0 },
        )?),
    }
}

fn item_of_stream(mut header: Vec<u8>, stream: Bytes, expanded_size: usize) -> Result<Vec<Bytes>> {
    set_u32(&mut header, COMPRESSED_SIZE_AT, stream.len())?;
    set_u64(&mut header, EXPANDED_SIZE_AT, expanded_size as u64);
    item(header, vec![stream])
}

/// `header` with its own size and its payload's filled in, followed by that payload and its padding.
fn item(mut header: Vec<u8>, mut payload: Vec<Bytes>) -> Result<Vec<Bytes>> {
    pad(&mut payload);
    let header_size = header.len();
    set_u32(&mut header, SIZE_OR_OFFSET_AT, header_size)?;
    set_u64(&mut header, PADDED_SIZE_AT, total_size(&payload) as u64);
    payload.insert(0, header.into());
    Ok(payload)
}

fn pad(pieces: &mut Vec<Bytes>) {
    let size = total_size(pieces);
    pieces.extend(zeros(size.next_multiple_of(ALIGNMENT as usize) - size));
}

pub(super) fn set_u32(header: &mut [u8], at: usize, value: usize) -> Result<()> {
    let Ok(value) = u32::try_from(value) else {
        return Err(Error::unsupported(
            "a compressed entry or a group cannot hold 4 GiB",
        ));
    };
    header[at..][..size_of::<u32>()].copy_from_slice(&value.to_le_bytes());
    Ok(())
}

fn set_u64(header: &mut [u8], at: usize, value: u64) {
    header[at..][..size_of::<u64>()].copy_from_slice(&value.to_le_bytes());
}
