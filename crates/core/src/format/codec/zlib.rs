//! Decoding zlib streams, which older bundlers wrote.

use std::mem::MaybeUninit;

use flate2::{Decompress, FlushDecompress, Status};

use super::{BLOCK_SIZE, longer_than_stated};
use crate::storage::Buffer;
use crate::{Error, ErrorKind, Result};

const HAS_ZLIB_HEADER: bool = true;

/// Fills the empty `output` until it has `enough` bytes, or the stream ends.
pub fn decode(stream: &[u8], output: &mut Buffer, enough: usize) -> Result<()> {
    let mut inflater = Decompress::new(HAS_ZLIB_HEADER);
    while output.len() < enough {
        let missing = enough - output.len();
        let status = inflate(&mut inflater, stream, &mut output.unfilled()[..missing])?;
        // SAFETY: the inflater has written every byte that it counts to this buffer.
        unsafe { output.set_filled(inflater.total_out() as usize) };
        if status == Status::StreamEnd {
            break;
        }
    }
    Ok(())
}

/// The length of the stream that starts `bytes`. Only decoding it tells.
pub fn stream_length(bytes: &[u8], stated_size: u64) -> Result<usize> {
    let mut inflater = Decompress::new(HAS_ZLIB_HEADER);
    let mut discarded = Buffer::with_capacity(BLOCK_SIZE)?;
    while inflate(&mut inflater, bytes, discarded.unfilled())? != Status::StreamEnd {
        if inflater.total_out() > stated_size {
            return Err(longer_than_stated(0));
        }
    }
    Ok(inflater.total_in() as usize)
}

/// Goes on from where the inflater stopped in `stream`.
fn inflate(
    inflater: &mut Decompress,
    stream: &[u8],
    output: &mut [MaybeUninit<u8>],
) -> Result<Status> {
    let unread = &stream[inflater.total_in() as usize..];
    let result = inflater.decompress_uninit(unread, output, FlushDecompress::None);
    let offset = inflater.total_in();
    match result {
        Ok(Status::BufError) => {
            Err(Error::new(ErrorKind::Cut, "the zlib stream is cut short").at(offset))
        }
        Ok(status) => Ok(status),
        Err(error) => {
            let cause = format!("the zlib stream is damaged: {error}");
            Err(Error::malformed(offset, cause).caused_by(error))
        }
    }
}
