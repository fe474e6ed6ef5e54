//! Archives: GNU, BSD and thin ones are read, and GNU ones written.

use std::ops::Range;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use super::{Named, bitcode};
use crate::reader::slice;
use crate::storage::{self, Bytes, total_size};
use crate::{Error, Result, limits};

/// The first bytes of an ordinary archive.
pub const MAGIC: &[u8] = &object::archive::MAGIC;
/// The first bytes of a thin archive, whose members are files beside it.
pub const THIN_MAGIC: &[u8] = &object::archive::THIN_MAGIC;

const HEADER_SIZE: usize = size_of::<object::archive::Header>();
const NAME_FIELD_SIZE: usize = 16;
/// A member's size is stored as ten decimal digits.
const LARGEST_MEMBER: usize = 9_999_999_999;
/// Every member starts at an even offset.
const MEMBER_ALIGNMENT: usize = 2;

/// A member of an archive that has been read.
pub struct ArchiveMember<'a> {
    /// Its name, which in a thin archive is the path of its file.
    pub name: &'a [u8],
    /// Where its bytes lie in the archive. `None` in a thin archive.
    pub content: Option<Range<usize>>,
    /// What the archive's index says that it defines.
    pub symbols: Vec<&'a [u8]>,
}

/// A member to write, with its part of the archive's index.
pub struct IndexedMember<'a> {
    /// Its name.
    pub name: &'a [u8],
    /// Its bytes, in pieces.
    pub content: Vec<Bytes>,
    /// The symbols that it defines.
    pub symbols: Vec<&'a [u8]>,
}

/// Whether `bytes` start an archive of any kind.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(THIN_MAGIC)
}

/// The members of an archive, without its index and its table of names.
pub fn read(bytes: &[u8]) -> Result<Vec<ArchiveMember<'_>>> {
    let archive = ArchiveFile::parse(bytes).map_err(damaged_index)?;
    let mut members = Vec::new();
    let mut position = MAGIC.len() as u64;
    for member in archive.members() {
        let member = member.map_err(|error| Error::from(error).at(position))?;
        let name = member.name();
        let name_check = limits::ID_LENGTH.check(name.len() as u64);
        name_check.map_err(|error| error.at(position))?;

        let mut content = None;
        if !member.is_thin() {
            let (offset, size) = member.file_range();
            let field = format!("the member {}", String::from_utf8_lossy(name));
            slice(bytes, offset, size, &field)?;
            position = offset + size;
            content = Some(offset as usize..position as usize);
        }
        members.try_reserve(1)?;
        members.push(ArchiveMember {
            name,
            content,
            symbols: Vec::new(),
        });
    }
    read_index(bytes, &archive, &mut members)?;
    Ok(members)
}

/// Gives each member the symbols that the index lists for it.
fn read_index<'a>(
    bytes: &[u8],
    archive: &ArchiveFile<'a>,
    members: &mut [ArchiveMember<'a>],
) -> Result<()> {
    let Some(symbols) = archive.symbols().map_err(damaged_index)? else {
        return Ok(());
    };
    for symbol in symbols.map_while(Result::ok) {
        // Only the index can tell that an archive was cut between two members.
        let header = symbol.offset().0;
        let field = "a member that the symbol index lists";
        slice(bytes, header, HEADER_SIZE as u64, field)?;

        let starts_before_header = |member: &ArchiveMember| match &member.content {
            Some(content) => content.start as u64 <= header,
            None => true,
        };
        let owner = members.partition_point(starts_before_header);
        if let Some(member) = members.get_mut(owner) {
            member.symbols.try_reserve(1)?;
            member.symbols.push(symbol.name());
        }
    }
    Ok(())
}

/// The index and the table of names come straight after the magic.
fn damaged_index(error: object::Error) -> Error {
    Error::from(error).at(MAGIC.len() as u64)
}

/// An archive with no dates or owners, in pieces. It has an index if any member defines symbols.
pub fn write(members: &[Named<'_>]) -> Result<Vec<Bytes>> {
    let mut indexed = Vec::new();
    for member in members {
        indexed.push(IndexedMember {
            name: member.name,
            content: vec![member.content.clone()],
            symbols: defined_symbols(&member.content),
        });
    }
    write_indexed(indexed)
}

/// Like [`write`], for members whose symbols are known.
pub fn write_indexed(members: Vec<IndexedMember<'_>>) -> Result<Vec<Bytes>> {
    // Symbols may share their text, so a small member can have a huge index. It grows by doubling.
    let all_symbols = members.iter().flat_map(|member| &member.symbols);
    let index_size: usize = all_symbols
        .map(|name| size_of::<Symbol>() + name.len())
        .sum();
    storage::check_free(index_size.saturating_mul(3))?;

    let mut long_names = Vec::new();
    let mut symbols = Vec::new();
    let mut body = Vec::new();
    let mut body_size = 0;
    for member in members {
        if total_size(&member.content) > LARGEST_MEMBER {
            return Err(Error::unsupported("an archive member cannot hold 10 GB"));
        }
        for name in member.symbols {
            let member_offset = body_size;
            symbols.push(Symbol {
                name,
                member_offset,
            });
        }
        let name = name_field(member.name, &mut long_names);
        let pieces = with_header(&name, Role::File, member.content);
        body_size += total_size(&pieces);
        body.extend(pieces);
    }

    let mut name_table = Vec::new();
    if !long_names.is_empty() {
        name_table = with_header(b"//", Role::NameTable, padded(long_names, b'\n'));
    }
    let mut pieces = vec![Bytes::from_static(MAGIC)];
    if !symbols.is_empty() {
        pieces.extend(index(&symbols, total_size(&name_table), body_size));
    }
    pieces.extend(name_table);
    pieces.extend(body);
    Ok(pieces)
}

/// A line of the index.
struct Symbol<'a> {
    name: &'a [u8],
    /// Where the member that defines it starts, from the first member.
    member_offset: usize,
}

/// What a member is for, which decides the fields of its header.
enum Role {
    File,
    Index,
    NameTable,
}

/// What a header has for `name`: the name itself, or its place in `long_names`, where it is added.
fn name_field(name: &[u8], long_names: &mut Vec<u8>) -> Vec<u8> {
    let mut name = name.to_vec();
    // A reader would take either of these for the name's end.
    for byte in name.iter_mut().filter(|byte| matches!(byte, b'\n' | 0)) {
        *byte = b'_';
    }
    if (1..NAME_FIELD_SIZE).contains(&name.len()) && !name.contains(&b'/') {
        name.push(b'/');
        return name;
    }
    let reference = format!("/{}", long_names.len());
    long_names.extend(name);
    long_names.extend(b"/\n");
    reference.into_bytes()
}

/// The index: a count, each symbol's member, and then the names. Numbers are big-endian.
fn index(symbols: &[Symbol<'_>], name_table_size: usize, body_size: usize) -> Vec<Bytes> {
    const NARROW: usize = size_of::<u32>();
    const WIDE: usize = size_of::<u64>();

    let mut names = Vec::new();
    for symbol in symbols {
        names.extend(symbol.name);
        names.push(0);
    }
    let body_start = |width: usize| {
        let index_size = width * (1 + symbols.len()) + names.len();
        MAGIC.len() + HEADER_SIZE + index_size.next_multiple_of(MEMBER_ALIGNMENT) + name_table_size
    };
    let is_narrow = body_start(NARROW) + body_size <= u32::MAX as usize;
    let width = if is_narrow { NARROW } else { WIDE };

    let mut table = Vec::new();
    let mut add_number = |number: usize| {
        table.extend_from_slice(&(number as u64).to_be_bytes()[WIDE - width..]);
    };
    add_number(symbols.len());
    for symbol in symbols {
        add_number(body_start(width) + symbol.member_offset);
    }
    table.extend(&names);

    let name: &[u8] = if is_narrow { b"/" } else { b"/SYM64/" };
    with_header(name, Role::Index, padded(table, 0))
}

/// `content` between its header and its padding.
fn with_header(name: &[u8], role: Role, content: Vec<Bytes>) -> Vec<Bytes> {
    let mode = match role {
        Role::File => "644",
        Role::Index => "0",
        Role::NameTable => "",
    };
    // For the date, the owner and the group.
    let zero = match role {
        Role::File | Role::Index => "0",
        Role::NameTable => "",
    };
    let size = total_size(&content);
    let mut header = name.to_vec();
    header.resize(NAME_FIELD_SIZE, b' ');
    header.extend(format!("{zero:<12}{zero:<6}{zero:<6}{mode:<8}{size:<10}`\n").bytes());

    let mut pieces = vec![Bytes::from(header)];
    pieces.extend(content);
    if !size.is_multiple_of(MEMBER_ALIGNMENT) {
        pieces.push(Bytes::from_static(b"\n"));
    }
    pieces
}

/// The archive's own tables count their padding in their size.
fn padded(mut table: Vec<u8>, filler: u8) -> Vec<Bytes> {
    table.resize(table.len().next_multiple_of(MEMBER_ALIGNMENT), filler);
    vec![table.into()]
}

/// The global symbols of bitcode or an object file. Anything else has none.
fn defined_symbols(member: &[u8]) -> Vec<&[u8]> {
    if member.starts_with(bitcode::MAGIC) {
        return bitcode::defined_symbols(member).unwrap_or_default();
    }
    let Ok(file) = object::File::parse(member) else {
        return Vec::new();
    };
    file.symbols()
        .filter(|symbol| symbol.is_global() && !symbol.is_undefined())
        .filter_map(|symbol| symbol.name_bytes().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::samples::archive_of;
    use crate::storage::join;

    /// Two members, `first.o` and `second.o`, of which the second defines `kernel`.
    fn indexed_archive() -> Bytes {
        let member = |name: &'static str, symbols| IndexedMember {
            name: name.as_bytes(),
            content: vec!["odd".into()],
            symbols,
        };
        let first = member("first.o", vec![]);
        let second = member("second.o", vec![&b"kernel"[..]]);
        join(&write_indexed(vec![first, second]).unwrap()).unwrap()
    }

    #[test]
    fn a_long_name_is_read_back() {
        let name = "a-name-of-more-than-sixteen-bytes.o";
        let file = archive_of(&[(name, &"content".into())]);
        let members = read(&file).unwrap();
        assert_eq!(members[0].name, name.as_bytes());
        assert_eq!(file.slice(members[0].content.clone().unwrap()), "content");
    }

    #[test]
    fn a_symbol_stays_with_its_member() {
        let file = indexed_archive();
        let members = read(&file).unwrap();
        assert!(members[0].symbols.is_empty());
        assert_eq!(members[1].symbols, [b"kernel"]);
    }

    #[test]
    fn the_index_shows_a_cut_between_two_members() {
        let file = indexed_archive();
        let second_content = read(&file).unwrap()[1].content.clone().unwrap();
        let error = read(&file[..second_content.start - HEADER_SIZE]).err();
        assert_eq!(error.unwrap().kind(), ErrorKind::Cut);
    }
}
