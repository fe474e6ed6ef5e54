//! Archives: GNU, BSD and thin ones are read, and GNU ones written.

use std::ops::Range;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use super::{Named, bitcode};
use crate::reader::slice;
use crate::storage::{Bytes, total_size};
use crate::{Error, Result, limits};

pub const MAGIC: &[u8] = &object::archive::MAGIC;
pub const THIN_MAGIC: &[u8] = &object::archive::THIN_MAGIC;
const HEADER_SIZE: usize = 60;
const MOST_MEMBER_SIZE: usize = 9_999_999_999;

pub struct ArchiveMember<'a> {
    pub name: &'a [u8],
    /// `None` in a thin archive, where the name is the content's path.
    pub content: Option<Range<usize>>,
    /// What the archive's index says that it defines.
    pub symbols: Vec<&'a [u8]>,
}

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(THIN_MAGIC)
}

pub fn read(bytes: &[u8]) -> Result<Vec<ArchiveMember<'_>>> {
    let archive =
        ArchiveFile::parse(bytes).map_err(|error| Error::from(error).at(MAGIC.len() as u64))?;
    let mut members = Vec::new();
    let mut position = MAGIC.len() as u64;
    for member in archive.members() {
        let member = member.map_err(|error| Error::from(error).at(position))?;
        limits::ID_LENGTH
            .check(member.name().len() as u64)
            .map_err(|error| error.at(position))?;
        let (offset, size) = member.file_range();
        let content = if member.is_thin() {
            None
        } else {
            slice(
                bytes,
                offset,
                size,
                &format!("the member {}", String::from_utf8_lossy(member.name())),
            )?;
            position = offset + size;
            Some(offset as usize..position as usize)
        };
        members.push(ArchiveMember {
            name: member.name(),
            content,
            symbols: Vec::new(),
        });
    }
    let index = archive
        .symbols()
        .map_err(|error| Error::from(error).at(MAGIC.len() as u64))?;
    for symbol in index
        .into_iter()
        .flatten()
        .map_while(std::result::Result::ok)
    {
        // Only the index can tell that an archive was cut between two members.
        let header = symbol.offset().0;
        slice(
            bytes,
            header,
            HEADER_SIZE as u64,
            "a member that the symbol index lists",
        )?;
        let owner = members.partition_point(|member| {
            member
                .content
                .as_ref()
                .is_none_or(|range| range.start as u64 <= header)
        });
        members
            .get_mut(owner)
            .into_iter()
            .for_each(|member| member.symbols.push(symbol.name()));
    }
    Ok(members)
}

/// A deterministic archive, in pieces, with an index if any member defines symbols.
pub fn write(members: &[Named<'_>]) -> Result<Vec<Bytes>> {
    let parts = members.iter().map(|member| {
        (
            member.name,
            vec![member.content.clone()],
            defined_symbols(&member.content),
        )
    });
    write_indexed(parts)
}

/// The same from each member's name, pieces and symbols.
pub fn write_indexed<'a>(
    members: impl Iterator<Item = (&'a [u8], Vec<Bytes>, Vec<&'a [u8]>)>,
) -> Result<Vec<Bytes>> {
    let mut long_names = Vec::new();
    let mut body = Vec::new();
    // Each symbol, with its member's offset from the first member.
    let mut symbols = Vec::new();
    let mut end = 0;
    for (name, content, defined) in members {
        if total_size(&content) > MOST_MEMBER_SIZE {
            return Err(Error::unsupported("an archive member cannot hold 10 GB"));
        }
        let name: Vec<u8> = name
            .iter()
            .map(|&byte| {
                if matches!(byte, b'\n' | 0) {
                    b'_'
                } else {
                    byte
                }
            })
            .collect();
        let field = if (1..16).contains(&name.len()) && !name.contains(&b'/') {
            [&name[..], b"/"].concat()
        } else {
            let reference = format!("/{}", long_names.len()).into_bytes();
            long_names.extend([&name[..], b"/\n"].concat());
            reference
        };
        symbols.extend(defined.into_iter().map(|symbol| (symbol, end)));
        let pieces = member(&field, "644", content);
        end += total_size(&pieces);
        body.extend(pieces);
    }
    let long_names = if long_names.is_empty() {
        Vec::new()
    } else {
        member(b"//", "", padded(long_names, b'\n'))
    };
    let before_members = MAGIC.len() + total_size(&long_names);
    let index = if symbols.is_empty() {
        Vec::new()
    } else {
        index(&symbols, before_members, end)
    };
    Ok([vec![Bytes::from_static(MAGIC)], index, long_names, body].concat())
}

fn index(symbols: &[(&[u8], usize)], before_members: usize, members_size: usize) -> Vec<Bytes> {
    let names: Vec<u8> = symbols
        .iter()
        .flat_map(|(name, _)| [name, &b"\0"[..]])
        .flatten()
        .copied()
        .collect();
    let first_member = |width: usize| {
        before_members
            + HEADER_SIZE
            + (width * (symbols.len() + 1) + names.len()).next_multiple_of(2)
    };
    let (name, width) = if first_member(4) + members_size <= u32::MAX as usize {
        ("/", 4)
    } else {
        ("/SYM64/", 8)
    };
    let numbers = [symbols.len()].into_iter().chain(
        symbols
            .iter()
            .map(|(_, offset)| first_member(width) + offset),
    );
    let mut table: Vec<u8> = numbers
        .flat_map(|number| (number as u64).to_be_bytes().into_iter().skip(8 - width))
        .collect();
    table.extend(&names);
    member(name.as_bytes(), "0", padded(table, 0))
}

/// The name table, which has no `mode`, has no date or owner either.
fn member(name: &[u8], mode: &str, content: Vec<Bytes>) -> Vec<Bytes> {
    let zero = if mode.is_empty() { "" } else { "0" };
    let mut header = name.to_vec();
    header.resize(16, b' ');
    header.extend(
        format!(
            "{zero:<12}{zero:<6}{zero:<6}{mode:<8}{:<10}`\n",
            total_size(&content)
        )
        .bytes(),
    );
    let padding = Bytes::from_static(&b"\n"[..total_size(&content) % 2]);
    [vec![header.into()], content, vec![padding]].concat()
}

fn padded(mut table: Vec<u8>, filler: u8) -> Vec<Bytes> {
    table.resize(table.len().next_multiple_of(2), filler);
    vec![table.into()]
}

fn defined_symbols(member: &[u8]) -> Vec<&[u8]> {
    if member.starts_with(bitcode::MAGIC) {
        return bitcode::defined_symbols(member).unwrap_or_default();
    }
    let Ok(file) = object::File::parse(member) else {
        return Vec::new();
    };
    let defined = file
        .symbols()
        .filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    defined
        .filter_map(|symbol| symbol.name_bytes().ok())
        .collect()
}
