//! Compressed bundles (`CCOB`), versions 1 to 3: a header, then one whole plain or text bundle as a stream.

use md5::{Digest, Md5};
use object::ReadRef;

use super::codec;
pub use super::codec::Method;
use crate::reader::{Reader, slice};
use crate::storage::{self, Buffer, Bytes};
use crate::{Error, Result, limits};

pub const MAGIC: &[u8] = b"CCOB";
pub const DEFAULT_LEVEL: i32 = 3;

/// Below this size, starting zstd's threads costs more than they save.
const LEAST_SHARED: usize = 8 << 20;

pub type Hash = [u8; 8];

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub version: u16,
    pub method: Method,
    /// The length with this header. Version 1 does not store it.
    pub stated_length: Option<u64>,
    pub content_size: u64,
    /// The start of the content's MD5 digest.
    pub hash: Hash,
    stream_offset: u64,
}

impl Header {
    pub fn read<'a>(source: impl ReadRef<'a>) -> Result<Self> {
        let mut reader = Reader::little_endian(source, MAGIC.len() as u64);
        let version = reader.u16("the compressed bundle's version")?;
        if !(1..=3).contains(&version) {
            return Err(Error::malformed(
                4,
                format_args!("unknown compressed bundle version {version}"),
            ));
        }
        let method = match reader.u16("the compression method")? {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => {
                return Err(Error::malformed(
                    6,
                    format_args!("unknown compression method {other}"),
                ));
            }
        };
        let stated_length = (version > 1)
            .then(|| reader.word(version == 3, "the total size"))
            .transpose()?;
        let content_size = reader.word(version == 3, "the uncompressed size")?;
        let hash = reader.array("the hash")?;
        if stated_length.is_some_and(|length| length < reader.position()) {
            return Err(Error::malformed(
                8,
                "the total size is less than the header's",
            ));
        }
        Ok(Self {
            version,
            method,
            stated_length,
            content_size,
            hash,
            stream_offset: reader.position(),
        })
    }

    /// The length of the bundle that starts `bytes`, from its structure alone.
    pub fn length(&self, bytes: &[u8]) -> Result<usize> {
        let length = match self.stated_length {
            Some(length) => slice(bytes, 0, length, "the compressed bundle")?.len(),
            None => {
                let stream = codec::stream_length(self.method, self.stream(bytes));
                self.stream_offset as usize
                    + stream.map_err(|error| error.shifted(self.stream_offset))?
            }
        };
        limits::DECOMPRESSED_SIZE
            .check(self.content_size)
            .map_err(|error| error.at(0))?;
        if self.content_size / self.method.best_ratio() > length as u64 {
            let cause = format!(
                "{length} compressed bytes cannot hold the {} that the header states",
                self.content_size
            );
            return Err(Error::malformed(0, cause));
        }
        Ok(length)
    }

    /// Decodes the first `wanted` bytes at least, and says how many. The hash is not checked.
    pub fn decode_start(&self, bundle: &[u8], wanted: usize) -> Result<(Buffer, usize)> {
        self.decode(bundle, Some(wanted.min(self.content_size as usize)))
    }

    /// Decodes the whole stream, and checks it against the stated size and hash.
    pub fn decode_checked(&self, bundle: &[u8]) -> Result<Bytes> {
        let (buffer, filled) = self.decode(bundle, None)?;
        let actual = hash(&[&buffer[..filled]]);
        if actual != self.hash {
            let [stored, actual] = [self.hash, actual].map(u64::from_be_bytes);
            let cause = format!(
                "hash mismatch: the header has {stored:016x}, but the content has {actual:016x}"
            );
            return Err(Error::malformed(0, cause));
        }
        Ok(buffer.share(filled))
    }

    fn decode(&self, bundle: &[u8], wanted: Option<usize>) -> Result<(Buffer, usize)> {
        codec::decode(
            self.method,
            self.stream(bundle),
            self.content_size as usize,
            wanted,
        )
        .map_err(|error| error.shifted(self.stream_offset))
    }

    fn stream<'a>(&self, bundle: &'a [u8]) -> &'a [u8] {
        &bundle[self.stream_offset as usize..]
    }
}

/// The versions that we write. No runtime reads version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Two = 2,
    Three = 3,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Threads {
    /// For a caller that compresses many bundles at once.
    One,
    All,
}

/// Compresses the bundle that `pieces` make up, hashing it on another thread meanwhile.
pub fn write(pieces: &[Bytes], version: Version, level: i32, threads: Threads) -> Result<Bytes> {
    let size = storage::total_size(pieces);
    limits::DECOMPRESSED_SIZE.check(size as u64)?;
    let field_size = if version == Version::Two { 4 } else { 8 };
    let field = |value: usize| match version {
        Version::Two if u32::try_from(value).is_err() => {
            Err(Error::refused("a bundle of 4 GiB or more needs version 3"))
        }
        _ => Ok((value as u64).to_le_bytes()[..field_size].to_vec()),
    };
    let size_field = field(size)?;
    let header_size = 16 + 2 * field_size;
    let (compressed, hash) = std::thread::scope(|scope| {
        let hasher = std::thread::Builder::new().spawn_scoped(scope, || hash(pieces));
        let compressed = if threads == Threads::All && size >= LEAST_SHARED {
            codec::encode_zstd(
                pieces,
                level,
                std::thread::available_parallelism().map_or(1, usize::from),
                header_size,
            )
        } else {
            storage::join(pieces)
                .and_then(|whole| codec::encode_zstd(&[whole], level, 0, header_size))
        };
        (
            compressed,
            hasher
                .ok()
                .and_then(|hasher| hasher.join().ok())
                .unwrap_or_else(|| hash(pieces)),
        )
    });
    let (mut buffer, length) = compressed?;
    let header = [
        MAGIC,
        &(version as u16).to_le_bytes(),
        &1u16.to_le_bytes(),
        &field(length)?,
        &size_field,
        &hash,
    ];
    buffer[..header_size].copy_from_slice(&header.concat());
    buffer.keep(0..length)
}

fn hash(pieces: &[impl AsRef<[u8]>]) -> Hash {
    let digest = pieces.iter().fold(Md5::new(), Md5::chain_update).finalize();
    std::array::from_fn(|index| digest[index])
}
