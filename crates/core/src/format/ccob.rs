//! Compressed bundles, whose magic is `CCOB`: a header, then one plain or text bundle as a stream.
//!
//! | Field | Version 1 | Version 2 | Version 3 |
//! | --- | --- | --- | --- |
//! | Magic, version, method | 4, 2 and 2 bytes | the same | the same |
//! | Length with this header | absent | 4 bytes | 8 bytes |
//! | Size of the content | 4 bytes | 4 bytes | 8 bytes |
//! | Hash | 8 bytes | 8 bytes | 8 bytes |

use std::ops::Range;
use std::thread;

use md5::{Digest, Md5};
use object::ReadRef;
use offloadkit_sys::bare_thread;

pub use super::codec::Method;
use super::codec::{self, Extent, Settings};
use crate::reader::{Reader, slice};
use crate::storage::{self, Buffer, Bytes};
use crate::{Error, ErrorKind, Result, limits};

/// The first bytes of every compressed bundle.
pub const MAGIC: &[u8] = b"CCOB";
/// The zstd level that LLVM's bundler uses unless it is given one.
pub const DEFAULT_LEVEL: i32 = 3;

const VERSION_OFFSET: u64 = 4;
const METHOD_OFFSET: u64 = 6;
const LENGTH_OFFSET: usize = 8;

const METHOD_ZLIB: u16 = 0;
const METHOD_ZSTD: u16 = 1;

/// Version 2 stores sizes in 32 bits. This leaves room for content that compression enlarges.
const LEAST_SIZE_FOR_VERSION_3: usize = 0xf000_0000;
/// Below this size, starting zstd's threads costs more than they save.
const LEAST_SIZE_FOR_THREADS: usize = 8 << 20;

/// The start of the content's MD5 digest.
pub type Hash = [u8; 8];

/// What precedes the compressed stream.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// 1, 2 or 3.
    pub version: u16,
    /// How the stream is compressed.
    pub method: Method,
    /// The bundle's length with this header. Version 1 does not store it.
    pub stated_length: Option<u64>,
    /// The size of the bundle inside.
    pub content_size: u64,
    /// The hash of the bundle inside.
    pub hash: Hash,
    stream_offset: u64,
}

impl Header {
    /// Reads the header at the start of `source`, whose magic has been checked.
    pub fn read<'a>(source: impl ReadRef<'a>) -> Result<Self> {
        let mut reader = Reader::little_endian(source, VERSION_OFFSET);
        let version = reader.u16("the compressed bundle's version")?;
        if !(1..=3).contains(&version) {
            let cause = format_args!("unknown compressed bundle version {version}");
            return Err(Error::malformed(VERSION_OFFSET, cause));
        }
        let method = match reader.u16("the compression method")? {
            METHOD_ZLIB => Method::Zlib,
            METHOD_ZSTD => Method::Zstd,
            other => {
                let cause = format_args!("unknown compression method {other}");
                return Err(Error::malformed(METHOD_OFFSET, cause));
            }
        };

        let has_wide_sizes = version == 3;
        let stated_length = match version {
            1 => None,
            _ => Some(reader.word(has_wide_sizes, "the total size")?),
        };
        let content_size = reader.word(has_wide_sizes, "the uncompressed size")?;
        let hash = reader.array("the hash")?;
        let stream_offset = reader.position();
        if stated_length.is_some_and(|length| length < stream_offset) {
            let cause = "the total size is less than the header's";
            return Err(Error::malformed(LENGTH_OFFSET as u64, cause));
        }
        Ok(Self {
            version,
            method,
            stated_length,
            content_size,
            hash,
            stream_offset,
        })
    }

    /// The length of the bundle that starts `bytes`, from its structure alone.
    pub fn length(&self, bytes: &[u8]) -> Result<usize> {
        let length = match self.stated_length {
            Some(length) => slice(bytes, 0, length, "the compressed bundle")?.len(),
            None => {
                let stream_length = self
                    .method
                    .stream_length(self.stream(bytes), self.content_size);
                let stream_length =
                    stream_length.map_err(|error| error.shifted(self.stream_offset))?;
                self.stream_offset as usize + stream_length
            }
        };
        self.check_content_size(length)?;
        Ok(length)
    }

    /// Decodes the content as [`Extent::Part`] says. The hash is not checked.
    pub fn decode_part(&self, bundle: &[u8], wanted: Range<usize>) -> Result<Buffer> {
        let end = wanted.end.min(self.content_size as usize);
        self.decode(bundle, Extent::Part(wanted.start.min(end)..end))
    }

    /// Decodes the whole content, and checks it against the stated size and hash.
    pub fn decode_checked(&self, bundle: &[u8]) -> Result<Bytes> {
        let content = self.decode(bundle, Extent::Whole)?;
        let stored = u64::from_be_bytes(self.hash);
        let actual = u64::from_be_bytes(hash(&[&content]));
        if stored != actual {
            let cause = format!(
                "hash mismatch: the header has {stored:016x}, but the content has {actual:016x}"
            );
            return Err(Error::malformed(0, cause));
        }
        Ok(content.share())
    }

    /// Refuses a size that no stream of this length could fill, before memory is taken for it.
    fn check_content_size(&self, length: usize) -> Result<()> {
        let size = self.content_size;
        limits::DECOMPRESSED_SIZE
            .check(size)
            .map_err(|error| error.at(0))?;
        if size / self.method.best_ratio() > length as u64 {
            let cause =
                format!("{length} compressed bytes cannot hold the {size} that the header states");
            return Err(Error::malformed(0, cause));
        }
        Ok(())
    }

    fn decode(&self, bundle: &[u8], extent: Extent) -> Result<Buffer> {
        let size = self.content_size as usize;
        let content = self.method.decode(self.stream(bundle), size, extent);
        content.map_err(|error| error.shifted(self.stream_offset))
    }

    /// The compressed stream in `bundle`, which this header starts.
    pub fn stream<'a>(&self, bundle: &'a [u8]) -> &'a [u8] {
        &bundle[self.stream_offset as usize..]
    }
}

/// The versions that we write. No runtime reads version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// With 32-bit sizes. More runtimes read it.
    Two = 2,
    /// With 64-bit sizes.
    Three = 3,
}

impl Version {
    /// The version that most runtimes read, of those that can hold `size` bytes of content.
    pub fn oldest_for(size: usize) -> Self {
        if size < LEAST_SIZE_FOR_VERSION_3 {
            Self::Two
        } else {
            Self::Three
        }
    }

    /// A size as this version stores it.
    fn size_field(self, size: usize) -> Result<Vec<u8>> {
        match (self, u32::try_from(size)) {
            (Self::Two, Ok(narrow)) => Ok(narrow.to_le_bytes().into()),
            (Self::Two, Err(_)) => Err(Error::unsupported(
                "a bundle of 4 GiB or more needs version 3",
            )),
            (Self::Three, _) => Ok((size as u64).to_le_bytes().into()),
        }
    }
}

/// How many cores one bundle may be compressed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// For a caller that compresses many bundles at once.
    One,
    /// As many as the process may use.
    All,
}

/// Compresses the bundle that `pieces` make up.
pub fn write(pieces: &[Bytes], version: Version, level: i32, threads: Threads) -> Result<Bytes> {
    let size = storage::total_size(pieces);
    limits::DECOMPRESSED_SIZE.check(size as u64)?;
    // The length and the hash are known only afterwards.
    let blank_header = header_bytes(version, 0, size, Hash::default())?;

    let mut hashed_meanwhile = None;
    let compressed = bare_thread::beside(
        || hashed_meanwhile = Some(hash(pieces)),
        |_| compress(&blank_header, pieces, level, threads),
    );
    // A process at its limit of threads hashes here instead.
    let hash = hashed_meanwhile.unwrap_or_else(|| hash(pieces));

    let mut bundle = compressed?;
    let length = bundle.len();
    let header = header_bytes(version, length, size, hash)?;
    bundle[..header.len()].copy_from_slice(&header);
    bundle.keep(0..length)
}

fn compress(header: &[u8], pieces: &[Bytes], level: i32, threads: Threads) -> Result<Buffer> {
    if threads == Threads::All && storage::total_size(pieces) >= LEAST_SIZE_FOR_THREADS {
        let mut workers = thread::available_parallelism().map_or(1, usize::from) as u32;
        while workers > 0 {
            match codec::encode(header, pieces, Settings { level, workers }) {
                // That is also how zstd reports a thread that it could not start.
                Err(error) if error.kind() == ErrorKind::OutOfMemory => workers /= 2,
                result => return result,
            }
        }
    }
    // Given everything at once, zstd needs no window of its own and writes what LLVM does.
    let whole = storage::join(pieces)?;
    codec::encode(header, &[whole], Settings { level, workers: 0 })
}

fn header_bytes(
    version: Version,
    length: usize,
    content_size: usize,
    hash: Hash,
) -> Result<Vec<u8>> {
    let mut header = MAGIC.to_vec();
    header.extend((version as u16).to_le_bytes());
    header.extend(METHOD_ZSTD.to_le_bytes());
    header.extend(version.size_field(length)?);
    header.extend(version.size_field(content_size)?);
    header.extend(hash);
    Ok(header)
}

/// The hash that a header stores for the content that `pieces` make up.
pub fn hash(pieces: &[impl AsRef<[u8]>]) -> Hash {
    let mut hasher = Md5::new();
    for piece in pieces {
        hasher.update(piece);
    }
    let digest = hasher.finalize();
    std::array::from_fn(|index| digest[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTENT: &[u8] = b"the bundle inside";

    fn compressed(version: Version) -> Vec<u8> {
        let pieces = [Bytes::from_static(CONTENT)];
        write(&pieces, version, DEFAULT_LEVEL, Threads::One)
            .unwrap()
            .into()
    }

    #[test]
    fn what_is_written_reads_back_in_both_versions() {
        for version in [Version::Two, Version::Three] {
            let bundle = compressed(version);
            let header = Header::read(&bundle[..]).unwrap();
            assert_eq!(header.version, version as u16);
            assert_eq!(header.length(&bundle).unwrap(), bundle.len());
            assert_eq!(header.decode_checked(&bundle).unwrap(), CONTENT);
        }
    }

    #[test]
    fn version_1_ends_with_its_stream() {
        let mut bundle = compressed(Version::Two);
        bundle[VERSION_OFFSET as usize] = 1;
        bundle.drain(LENGTH_OFFSET..LENGTH_OFFSET + size_of::<u32>());
        let followed = [&bundle[..], MAGIC].concat();
        let header = Header::read(&followed[..]).unwrap();
        assert_eq!(header.length(&followed).unwrap(), bundle.len());
    }

    #[test]
    fn an_unknown_version_is_refused_at_its_offset() {
        let mut bundle = compressed(Version::Three);
        bundle[VERSION_OFFSET as usize] = 4;
        let error = Header::read(&bundle[..]).unwrap_err();
        assert_eq!(error.offset(), Some(VERSION_OFFSET));
    }

    #[test]
    fn a_wrong_hash_fails_only_the_checked_reading() {
        let bundle = compressed(Version::Two);
        let mut header = Header::read(&bundle[..]).unwrap();
        header.hash[0] ^= 1;
        assert!(header.decode_part(&bundle, 0..CONTENT.len()).is_ok());
        let error = header.decode_checked(&bundle).unwrap_err();
        assert!(error.to_string().contains("hash mismatch"));
    }

    #[test]
    fn a_size_that_the_stream_cannot_hold_is_malformed() {
        let bundle = compressed(Version::Two);
        let mut header = Header::read(&bundle[..]).unwrap();
        header.content_size = u32::MAX.into();
        assert_eq!(
            header.length(&bundle).unwrap_err().kind(),
            ErrorKind::Malformed
        );
    }

    #[test]
    fn version_2_cannot_state_4_gib() {
        let error = Version::Two.size_field(1 << 32).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}
