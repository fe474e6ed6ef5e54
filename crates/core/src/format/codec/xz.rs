//! Decoding xz streams.

use std::io::Read;

use lzma_rust2::XzReader;

use crate::storage::Buffer;
use crate::{Error, Result, limits};

/// The best that LZMA2 does, on zeros, is about 7,000.
pub const BEST_RATIO: u64 = 1 << 13;

/// Reads what one or more xz streams expand to.
pub fn reader<R: Read>(stream: R) -> impl Read {
    const ALLOWS_SEVERAL_STREAMS: bool = true;
    let most_kib = (limits::WINDOW_SIZE.most >> 10) as u32;
    XzReader::new_mem_limit(stream, ALLOWS_SEVERAL_STREAMS, most_kib)
}

/// All of a stream that must expand to `stated_size` bytes.
pub fn decode(stream: &[u8], stated_size: usize) -> Result<Buffer> {
    let damaged =
        |error| Error::malformed(0, format_args!("the xz stream is cut or damaged: {error}"));
    let mut output = Buffer::zeroed(stated_size)?;
    let mut reader = reader(stream);
    reader.read_exact(&mut output).map_err(damaged)?;
    // The checksum is compared only once the reader has come to the end.
    if reader.read(&mut [0]).map_err(damaged)? > 0 {
        return Err(super::longer_than_stated(0));
    }
    Ok(output)
}
