//! One bare LZ4 block, as NVIDIA's fatbins have them. It cannot be decoded in part.

use crate::storage::{Buffer, Bytes};
use crate::{Error, ErrorKind, Result};

/// Each further byte of a match's length adds at most this much to it.
pub const BEST_RATIO: u64 = 255;

/// Decodes `block`, which must expand to exactly `size` bytes.
pub fn decode(block: &[u8], size: usize) -> Result<Buffer> {
    let mut output = Buffer::zeroed(size)?;
    let cause = match lz4_flex::block::decompress_into(block, &mut output) {
        Ok(decoded) if decoded == size => return Ok(output),
        Ok(decoded) => format!("the LZ4 block ends after {decoded} of its stated {size} bytes"),
        Err(error) => format!("the LZ4 block is damaged: {error}"),
    };
    Err(Error::new(ErrorKind::Malformed, cause))
}

/// `content` as one block.
pub fn encode(content: &[u8]) -> Result<Bytes> {
    let mut output = Buffer::zeroed(lz4_flex::block::get_maximum_output_size(content.len()))?;
    let length = lz4_flex::block::compress_into(content, &mut output);
    let length = length.map_err(|_| Error::internal("an LZ4 block outgrew its bound"))?;
    output.keep(0..length)
}
