//! Reading a tar file, plain or compressed, as a stream: nothing is unpacked to disk.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use offloadkit_core::format::wheel::START_LENGTH;
use offloadkit_core::format::{self, Budget};
use offloadkit_core::{Error, ErrorKind, Result, limits};
use tar::EntryType;

const MAGIC: &[u8] = b"ustar";
const MAGIC_OFFSET: usize = 257;

type Source<'a> = Box<dyn Read + 'a>;
type Decoder = for<'a> fn(Source<'a>) -> io::Result<Source<'a>>;

/// How each compressed form begins, and what expands it.
const DECODERS: [(&[u8], Decoder); 4] = [
    (b"\x1f\x8b\x08", |source| {
        Ok(Box::new(flate2::read::MultiGzDecoder::new(source)))
    }),
    (b"BZh", |source| {
        Ok(Box::new(bzip2::read::MultiBzDecoder::new(source)))
    }),
    (b"\xfd7zXZ\0", |source| {
        Ok(Box::new(format::xz_reader(io::BufReader::new(source))))
    }),
    (b"\x28\xb5\x2f\xfd", |source| {
        let mut decoder = zstd::Decoder::new(source)?;
        decoder.window_log_max(limits::WINDOW_SIZE.most.ilog2())?;
        Ok(Box::new(decoder))
    }),
];

/// What a stream turns out to hold, once it is expanded.
pub enum Opened<'a> {
    Tar(Source<'a>),
    /// One piece of device code.
    Code,
    Other,
}

/// One name in a tar file.
pub enum Member<'a> {
    File {
        path: PathBuf,
        size: u64,
        content: &'a mut dyn Read,
    },
    /// Both paths start at the top of the tar file.
    Link { path: PathBuf, target: PathBuf },
}

/// Whether a file that begins with `start` is a tar file, or is compressed and so may be one.
pub fn may_be(start: &[u8]) -> bool {
    is_tar(start) || DECODERS.iter().any(|(magic, _)| start.starts_with(magic))
}

fn is_tar(start: &[u8]) -> bool {
    start
        .get(MAGIC_OFFSET..)
        .is_some_and(|rest| rest.starts_with(MAGIC))
}

/// Expands just enough of `source` to tell what it holds.
pub fn open<'a>(source: impl Read + 'a) -> Result<Opened<'a>> {
    let (mut start, mut source) = peek(Box::new(source)).map_err(damaged)?;
    if !is_tar(&start)
        && let Some((_, decoder)) = DECODERS.iter().find(|(magic, _)| start.starts_with(magic))
    {
        (start, source) = decoder(source).and_then(peek).map_err(damaged)?;
    }
    Ok(if is_tar(&start) {
        Opened::Tar(source)
    } else if format::starts_gpu_code(&start) {
        Opened::Code
    } else {
        Opened::Other
    })
}

/// The first bytes of `source`, and all of it again.
pub fn peek(mut source: Source<'_>) -> io::Result<(Vec<u8>, Source<'_>)> {
    let mut start = Vec::new();
    source.by_ref().take(START_LENGTH).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(source))))
}

/// Shows `visit` each file and link in turn. Every byte that is expanded counts against `budget`.
pub fn for_each_member(
    source: Source<'_>,
    budget: &Budget,
    mut visit: impl FnMut(Member<'_>) -> Result<()>,
) -> Result<()> {
    let meter = Meter::default();
    let mut archive = tar::Archive::new(Metered {
        source,
        meter: &meter,
    });
    meter.allow(0);
    for (count, entry) in (1..).zip(archive.entries().map_err(damaged)?) {
        limits::PACKAGE_MEMBERS.check(count)?;
        let mut entry = entry.map_err(damaged)?;
        let size = entry.size();
        budget.charge(size.saturating_add(meter.used.get()))?;
        meter.allow(size);

        let path = entry.path().map_err(damaged)?.into_owned();
        limits::ID_LENGTH.check(path.as_os_str().len() as u64)?;
        let target = entry.link_name().map_err(damaged)?.unwrap_or_default();
        let folder = path.parent().unwrap_or(&path);
        match entry.header().entry_type() {
            EntryType::Symlink => visit(Member::Link {
                target: folder.join(target),
                path,
            })?,
            EntryType::Link => visit(Member::Link {
                target: target.into(),
                path,
            })?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                visit(Member::File {
                    path,
                    size,
                    content: &mut entry,
                })?;
            }
            _ => {}
        }
        io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        meter.allow(0);
    }
    if meter.has_ended.get() {
        return Err(Error::new(
            ErrorKind::Cut,
            "the tar file is cut: it has no end marker",
        ));
    }
    // A decoder compares its checksum only at the end.
    let mut rest = archive.into_inner().source.take(limits::TAR_HEADERS.most);
    io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
    Ok(())
}

/// The error for a stream that cannot be read on.
pub fn damaged(error: io::Error) -> Error {
    let cause = format_args!("the package is cut or damaged: {error}");
    Error::new(ErrorKind::Malformed, cause).caused_by(error)
}

/// Bounds what is read between members, since the tar reader keeps a long name whole.
#[derive(Default)]
struct Meter {
    content_size: Cell<u64>,
    used: Cell<u64>,
    has_ended: Cell<bool>,
}

impl Meter {
    fn allow(&self, content_size: u64) {
        self.content_size.set(content_size);
        self.used.set(0);
    }
}

struct Metered<'a> {
    source: Source<'a>,
    meter: &'a Meter,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Meter {
            content_size,
            used,
            has_ended,
        } = self.meter;
        let count = self.source.read(buffer)?;
        has_ended.set(has_ended.get() || (count == 0 && !buffer.is_empty()));
        used.set(used.get() + count as u64);
        let beyond_content = used.get().saturating_sub(content_size.get());
        limits::TAR_HEADERS
            .check(beyond_content)
            .map_err(io::Error::other)?;
        Ok(count)
    }
}
