//! The one walker. Content decides what a file is, and each bundle ends where its structure says.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::bundle::within_member;
use super::plain::padding;
use super::{
    Bundle, Entry, Format, Member, Record, archive, ccob, host_file, kpack, offload_binary, plain,
    text,
};
use crate::code_object::Elf;
use crate::storage::{Bytes, FileReader};
use crate::{Error, ErrorKind, Result, limits, reader};

const MAGICS: [&[u8]; 3] = [plain::MAGIC, ccob::MAGIC, offload_binary::MAGIC];
/// How much of a compressed bundle to decode in the hope of finding its whole table.
const FIRST_GUESS: usize = 4096;

/// How far an interface looks.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Without it the members of a thin archive cannot be found.
    pub origin: Option<Origin<'a>>,
    pub sections: Sections,
    /// Whether to search a file that has no magic for the markers of a text bundle.
    pub text: bool,
    /// Whether bytes after the last bundle that begin no other are passed over, as LLVM does.
    pub ignores_tail: bool,
}

/// Where a file lies, and how to read the files beside it.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub path: &'a Path,
    pub files: FileReader,
}

/// Which files' fat binary sections are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sections {
    All,
    OfLinkedFiles,
    None,
}

impl Scope<'_> {
    pub const EVERYTHING: Self = Self {
        origin: None,
        sections: Sections::All,
        text: true,
        ignores_tail: false,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Unrecognised,
    /// Nothing but bundles or offload binaries, and padding.
    Bundles,
    CodeObject,
    Relocatable,
    Linked,
    Archive,
}

pub struct Contents {
    pub kind: FileKind,
    pub bundles: Vec<Bundle>,
    /// Set if device code was moved out of the file.
    pub kpack: Option<kpack::Reference>,
}

impl Contents {
    /// For jobs that need the code itself: a file of no known format, or whose code has moved, is then an error.
    pub fn into_bundles(self) -> Result<Vec<Bundle>> {
        self.check_recognised()?;
        match self.kpack {
            Some(reference) if self.bundles.is_empty() => Err(Error::unsupported(reference)),
            _ => Ok(self.bundles),
        }
    }

    pub fn check_recognised(&self) -> Result<()> {
        if self.kind != FileKind::Unrecognised {
            return Ok(());
        }
        Err(Error::malformed(
            0,
            "not a bundle, offload binary, code object, archive, or ELF, COFF or PE file",
        ))
    }
}

/// Whether a file that begins with `start` is worth reading whole. Text bundles are not counted.
pub fn may_hold_code(start: &[u8]) -> bool {
    archive::is_archive(start)
        || starts_a_container(start, 4)
        || host_file::is_host_file(start)
        || start.starts_with(b"MZ")
}

/// Finds every bundle and reads its table. No more of a compressed one is decoded than that takes.
pub fn walk(file: &Bytes, scope: Scope<'_>) -> Result<Contents> {
    let mut walker = Walker {
        scope,
        bundles: Vec::new(),
        kpack: None,
        count: 0,
        table_size: 0,
    };
    let kind = walker.file(
        file,
        &Place {
            offset: 0,
            member: None,
            section: None,
            depth: 0,
        },
        scope.origin.map(|origin| origin.path),
    )?;
    Ok(Contents {
        kind,
        bundles: walker.bundles,
        kpack: walker.kpack,
    })
}

struct Walker<'a> {
    scope: Scope<'a>,
    bundles: Vec<Bundle>,
    kpack: Option<kpack::Reference>,
    count: u64,
    table_size: u64,
}

#[derive(Clone)]
struct Place {
    offset: u64,
    member: Option<Arc<Member>>,
    section: Option<&'static str>,
    depth: u64,
}

impl Place {
    fn plus(&self, offset: usize) -> Self {
        Self {
            offset: self.offset + offset as u64,
            ..self.clone()
        }
    }

    fn locate(&self, error: Error) -> Error {
        let error = error.shifted(self.offset);
        let error = match self.section {
            Some(name) => error.within(format_args!("section {name}")),
            None => error,
        };
        within_member(error, self.member.as_deref())
    }
}

/// A bundle whose place is not yet filled in.
struct Found {
    format: Format,
    compression: Option<ccob::Header>,
    length: usize,
    entries: Vec<Entry>,
}

impl Found {
    fn new(format: Format, length: usize, records: Vec<Record<'_>>) -> Self {
        Self {
            format,
            compression: None,
            length,
            entries: records.into_iter().map(Entry::from).collect(),
        }
    }
}

impl Walker<'_> {
    fn file(&mut self, bytes: &Bytes, place: &Place, path: Option<&Path>) -> Result<FileKind> {
        if archive::is_archive(bytes) {
            self.archive(bytes, place, path)?;
            Ok(FileKind::Archive)
        } else if starts_a_container(&bytes[padding(bytes)..], 4) {
            self.sequence(bytes, place)?;
            Ok(FileKind::Bundles)
        } else if host_file::is_host_file(bytes) {
            self.host_file(bytes, place)
        } else if self.scope.text && text::comment_sign(bytes).is_some() {
            self.add(
                bytes,
                place,
                text::read(bytes).map(|records| Found::new(Format::Text, bytes.len(), records)),
            )?;
            Ok(FileKind::Bundles)
        } else {
            Ok(FileKind::Unrecognised)
        }
    }

    fn archive(&mut self, bytes: &Bytes, place: &Place, path: Option<&Path>) -> Result<()> {
        let members = limits::CONTAINER_DEPTH
            .check(place.depth + 1)
            .and_then(|()| archive::read(bytes));
        for member in members.map_err(|error| place.locate(error))? {
            self.spend(1, member.name.len())
                .map_err(|error| place.locate(error))?;
            let inner = Place {
                member: Some(Arc::new(Member {
                    name: member.name.into(),
                })),
                depth: place.depth + 1,
                ..place.clone()
            };
            if let Some(range) = member.content {
                self.file(&bytes.slice(range.clone()), &inner.plus(range.start), None)?;
            } else {
                let folder = path.and_then(Path::parent).ok_or_else(|| {
                    Error::unsupported("a thin archive can only be read from its file, since its members lie beside it")
                })?;
                let path = folder.join(OsStr::from_bytes(member.name));
                if path.exists() && !path.is_file() {
                    return Err(Error::unsupported(
                        "a member of a thin archive is not a regular file",
                    )
                    .in_file(&path));
                }
                self.file(
                    &self
                        .scope
                        .origin
                        .map_or(FileReader::COPYING, |origin| origin.files)
                        .read(&path)?,
                    &Place { offset: 0, ..inner },
                    Some(&path),
                )?;
            }
        }
        Ok(())
    }

    fn host_file(&mut self, bytes: &Bytes, place: &Place) -> Result<FileKind> {
        let code_object = Elf::parse(bytes).ok().filter(Elf::is_amdgpu);
        code_object
            .as_ref()
            .map_or(Ok(()), Elf::check_extent)
            .map_err(|error| place.locate(error))?;
        let host = host_file::read(bytes).map_err(|error| place.locate(error))?;
        if !host.entries.is_empty() {
            self.add(
                bytes,
                place,
                Ok(Found::new(Format::Object, bytes.len(), host.entries)),
            )?;
        } else if let Some(elf) = code_object {
            let record = elf.isa_name().map(|isa| Record {
                id: format!("hipv4-{isa}").into_bytes().into(),
                payload: 0..bytes.len(),
            });
            self.add(
                bytes,
                place,
                record.map(|record| Found::new(Format::CodeObject, bytes.len(), vec![record])),
            )?;
            return Ok(FileKind::CodeObject);
        }
        if self.scope.sections == Sections::All
            || self.scope.sections == Sections::OfLinkedFiles && !host.is_relocatable
        {
            for (name, range) in host.containers {
                self.sequence(
                    &bytes.slice(range.clone()),
                    &Place {
                        section: Some(name),
                        ..place.plus(range.start)
                    },
                )?;
            }
            self.kpack = host.kpack.or(self.kpack.take());
        }
        Ok(if host.is_relocatable {
            FileKind::Relocatable
        } else {
            FileKind::Linked
        })
    }

    /// Containers one after another, with zeros between them.
    fn sequence(&mut self, bytes: &Bytes, place: &Place) -> Result<()> {
        let mut position = padding(bytes);
        while position < bytes.len() {
            let rest = bytes.slice(position..);
            if self.scope.ignores_tail && !starts_a_container(&rest, 1) {
                break;
            }
            position += self.add(&rest, &place.plus(position), container(&rest))?;
            position += padding(&bytes[position..]);
        }
        Ok(())
    }

    /// Records the bundle that starts `bytes`, and gives its length.
    fn add(&mut self, bytes: &Bytes, place: &Place, found: Result<Found>) -> Result<usize> {
        let Found {
            format,
            compression,
            length,
            entries,
        } = found.map_err(|error| place.locate(error))?;
        let table_size = entries
            .iter()
            .map(|entry| plain::RECORD_SIZE + entry.id.len())
            .sum();
        self.spend(entries.len() + 1, table_size)
            .map_err(|error| place.locate(error))?;
        let Place {
            offset,
            member,
            section,
            ..
        } = place.clone();
        self.bundles.push(Bundle {
            format,
            compression,
            stored: bytes.slice(..length),
            offset,
            member,
            section,
            entries,
        });
        Ok(length)
    }

    fn spend(&mut self, count: usize, table_size: usize) -> Result<()> {
        self.count += count as u64;
        self.table_size += table_size as u64;
        limits::ENTRIES
            .check(self.count)
            .and(limits::TABLE_SIZE.check(self.table_size))
    }
}

/// Whether `bytes` start with a magic, or are at least `least` bytes of one that was cut.
fn starts_a_container(bytes: &[u8], least: usize) -> bool {
    MAGICS
        .iter()
        .any(|magic| bytes.starts_with(magic) || bytes.len() >= least && magic.starts_with(bytes))
}

fn container(bytes: &[u8]) -> Result<Found> {
    if bytes.starts_with(plain::MAGIC) {
        plain_bundle(bytes, bytes.len())
    } else if bytes.starts_with(ccob::MAGIC) {
        let header = ccob::Header::read(bytes)?;
        let length = header.length(bytes)?;
        Ok(Found {
            compression: Some(header),
            length,
            ..compressed_table(&header, &bytes[..length])?
        })
    } else if bytes.starts_with(offload_binary::MAGIC) {
        offload_binary::read(bytes)
            .map(|(records, length)| Found::new(Format::OffloadBinary, length, records))
    } else if let Some(magic) = MAGICS.iter().find(|magic| magic.starts_with(bytes)) {
        Err(reader::cut(
            0,
            magic.len() as u64,
            bytes.len() as u64,
            "a bundle's magic",
        ))
    } else {
        let found = bytes[..bytes.len().min(8)].escape_ascii();
        Err(Error::malformed(
            0,
            format_args!("expected a bundle or zero padding, but found \"{found}\""),
        ))
    }
}

/// `start` holds the table at least, of a bundle that has `available` bytes to lie in.
fn plain_bundle(start: &[u8], available: usize) -> Result<Found> {
    let table = plain::Table::read(start)?;
    table.check_fits(available)?;
    Ok(Found::new(Format::Plain, table.length, table.records))
}

fn compressed_table(header: &ccob::Header, bundle: &[u8]) -> Result<Found> {
    let size = header.content_size as usize;
    let mut wanted = FIRST_GUESS;
    loop {
        let start = &*header.decode_start(bundle, wanted)?;
        let filled = start.len();
        if start.starts_with(plain::MAGIC) {
            match plain::Table::read(start) {
                Err(error) if error.kind() == ErrorKind::Cut && filled < size => {
                    wanted = filled * 4
                }
                _ => return plain_bundle(start, size).map_err(Error::after_decompression),
            }
        } else if text::comment_sign(start).is_none() {
            return Err(Error::malformed(
                0,
                "the compressed data is neither a plain nor a text bundle",
            ));
        } else if filled < size {
            // A text bundle has no table: all of it must be read.
            limits::DECOMPRESSED_TEXT_SIZE.check(header.content_size)?;
            wanted = size;
        } else {
            return Ok(Found::new(
                Format::Text,
                size,
                text::read(start).map_err(Error::after_decompression)?,
            ));
        }
    }
}
