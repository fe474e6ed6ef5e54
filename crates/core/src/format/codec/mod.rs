//! The one decompressor, which stops at the last byte wanted, and the compressor.
//!
//! Offsets in errors count from the start of the compressed stream.

mod lz4;
mod xz;
mod zlib;
mod zstd;
mod zstd_blocks;
mod zstd_helper;
mod zstd_reach;

use std::ops::Range;

use crate::storage::Buffer;
use crate::{Error, Result};
pub use lz4::encode as encode_lz4;
pub use xz::reader as xz_reader;
pub use zstd::{Settings, encode};

/// The most that one zstd block expands to, and so the most that decoding overshoots.
const BLOCK_SIZE: usize = 128 << 10;
/// The fewest bytes that a zstd block can take: a header, and one byte to repeat.
const SMALLEST_BLOCK: u64 = 4;
/// Deflate's longest match, 258 bytes, takes two bits at least.
const BEST_ZLIB_RATIO: u64 = 1032;

/// How a stream was compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Deflate in zlib's wrapper.
    Zlib,
    /// One or more Zstandard frames.
    Zstd,
    /// One bare LZ4 block.
    Lz4,
    /// An xz stream.
    Xz,
}

/// How much of a stream to decode.
pub enum Extent {
    /// These bytes, and not many after them. Those before them may read as zeros.
    Part(Range<usize>),
    /// Up to the stream's very end.
    Whole,
}

impl Method {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
            Self::Lz4 => "lz4",
            Self::Xz => "xz",
        }
    }

    /// No stream expands by more than this factor.
    pub fn best_ratio(self) -> u64 {
        match self {
            Self::Zlib => BEST_ZLIB_RATIO,
            Self::Zstd => BLOCK_SIZE as u64 / SMALLEST_BLOCK,
            Self::Lz4 => lz4::BEST_RATIO,
            Self::Xz => xz::BEST_RATIO,
        }
    }

    /// The length of the stream that starts `bytes`, for a header that does not state it.
    pub(super) fn stream_length(self, bytes: &[u8], stated_size: u64) -> Result<usize> {
        match self {
            Self::Zlib => zlib::stream_length(bytes, stated_size),
            Self::Zstd => zstd::stream_length(bytes),
            Self::Lz4 | Self::Xz => Err(Error::unsupported("the stream's length must be stated")),
        }
    }

    /// Decodes a stream whose header says that it expands to `stated_size` bytes.
    pub(super) fn decode(
        self,
        stream: &[u8],
        stated_size: usize,
        extent: Extent,
    ) -> Result<Buffer> {
        // One byte of room beyond the stated size lets a longer stream show itself.
        let (needed, wanted) = match extent {
            Extent::Part(wanted) => (wanted.end, wanted),
            Extent::Whole => (stated_size, 0..stated_size + 1),
        };
        let capacity = stated_size.min(needed + BLOCK_SIZE) + 1;
        match self {
            Self::Lz4 => return lz4::decode(stream, stated_size),
            Self::Xz => return xz::decode(stream, stated_size),
            Self::Zlib | Self::Zstd => {}
        }
        let mut output = Buffer::with_capacity(capacity)?;
        match self {
            Self::Zlib => zlib::decode(stream, &mut output, wanted.end)?,
            _ => zstd_blocks::decode(stream, &mut output, wanted)?,
        }

        let decoded = output.len();
        if decoded > stated_size {
            return Err(longer_than_stated(0));
        }
        if decoded < needed {
            let cause = format!(
                "the compressed stream ends after {decoded} of the {stated_size} bytes \
                 that its header states"
            );
            return Err(Error::malformed(stream.len() as u64, cause));
        }
        Ok(output)
    }
}

fn longer_than_stated(offset: u64) -> Error {
    let cause = "the compressed stream is damaged: it holds more than its header states";
    Error::malformed(offset, cause)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::ZlibEncoder;

    use super::*;
    use crate::ErrorKind;

    const METHODS: [Method; 2] = [Method::Zlib, Method::Zstd];
    const SIZE: usize = 5 * BLOCK_SIZE;

    fn content() -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(1);
        (0..SIZE).map(|_| random.u8(..16)).collect()
    }

    fn compress(method: Method, content: &[u8]) -> Vec<u8> {
        match method {
            Method::Xz => unreachable!("only read"),
            Method::Lz4 => lz4_flex::block::compress(content),
            Method::Zlib => {
                let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(content).unwrap();
                encoder.finish().unwrap()
            }
            Method::Zstd => {
                let settings = Settings {
                    level: 1,
                    workers: 0,
                };
                encode(&[], &[content], settings).unwrap().to_vec()
            }
        }
    }

    #[test]
    fn a_whole_stream_decodes_to_its_content() {
        let content = content();
        for method in METHODS {
            let decoded = method.decode(&compress(method, &content), SIZE, Extent::Whole);
            assert!(*decoded.unwrap() == content);
        }
    }

    #[test]
    fn decoding_stops_soon_after_the_last_byte_wanted() {
        let content = content();
        for method in METHODS {
            let stream = compress(method, &content);
            let decoded = method.decode(&stream, SIZE, Extent::Part(0..10)).unwrap();
            assert!((10..=BLOCK_SIZE).contains(&decoded.len()));
            assert!(content.starts_with(&decoded));
        }
    }

    #[test]
    fn the_end_of_a_large_stream_survives_the_loss_of_its_start() {
        const PIECE: usize = 3 << 20;
        let mut random = fastrand::Rng::with_seed(2);
        let mut content = vec![0; 4 * PIECE];
        random.fill(&mut content);
        while content.len() < 32 * PIECE {
            let start = random.usize(..content.len() - PIECE);
            content.extend_from_within(start..start + PIECE);
        }
        let stream = compress(Method::Zstd, &content);
        let wanted = content.len() - PIECE..content.len();
        let decoded = Method::Zstd.decode(&stream, content.len(), Extent::Part(wanted.clone()));
        assert!(decoded.unwrap()[wanted.clone()] == content[wanted]);
    }

    #[test]
    fn a_stream_of_another_size_than_stated_is_malformed() {
        for method in METHODS {
            let stream = compress(method, &content());
            for stated_size in [SIZE - 1, SIZE + 1] {
                let error = method.decode(&stream, stated_size, Extent::Whole).err();
                assert_eq!(error.unwrap().kind(), ErrorKind::Malformed);
            }
        }
    }

    #[test]
    fn half_a_stream_is_cut() {
        for method in METHODS {
            let stream = compress(method, &content());
            let half = &stream[..stream.len() / 2];
            let error = method.decode(half, SIZE, Extent::Whole).err();
            assert_eq!(error.unwrap().kind(), ErrorKind::Cut);
        }
    }

    #[test]
    fn a_streams_length_leaves_out_what_follows_it() {
        for method in METHODS {
            let stream = compress(method, b"content");
            let followed = [&stream[..], b"CCOB"].concat();
            assert_eq!(
                method.stream_length(&followed, SIZE as u64).unwrap(),
                stream.len()
            );
        }
    }
}
