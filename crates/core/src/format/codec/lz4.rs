//! One bare LZ4 block, as NVIDIA's fatbins have them. It cannot be decoded in part.
//!
//! Input is decoded in safe Rust. Only the reference library, which is C, compresses at high levels.

use lz4::block::{self, CompressionMode};

use crate::storage::{Buffer, Bytes};
use crate::{Error, ErrorKind, Result};

/// Each further byte of a match's length adds at most this much to it.
pub const BEST_RATIO: u64 = 255;

/// One token, for no literals and no match.
const EMPTY_BLOCK: &[u8] = &[0];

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

/// `content` as one block. Levels beyond LZ4's highest count as that.
pub fn encode(content: &[u8], level: i32) -> Result<Bytes> {
    // At its highest levels the library reads from an empty slice's made-up address.
    if content.is_empty() {
        return Ok(Bytes::from_static(EMPTY_BLOCK));
    }
    let too_large = |_| Error::unsupported("an LZ4 block cannot hold 2 GiB");
    let mut output = Buffer::zeroed(block::compress_bound(content.len()).map_err(too_large)?)?;
    let mode = Some(CompressionMode::HIGHCOMPRESSION(level));
    let has_size_prefix = false;
    let length = block::compress_to_buffer(content, mode, has_size_prefix, &mut output);
    let length = length.map_err(|_| Error::out_of_memory(content.len()))?;
    output.keep(0..length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_can_be_encoded_at_every_level() {
        for level in 1..=12 {
            let block = encode(&[], level).unwrap();
            assert!(decode(&block, 0).unwrap().is_empty());
        }
    }
}
