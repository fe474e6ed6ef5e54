//! Decoding zstd a block at a time, straight into the output.
//!
//! The output then serves as the window too, which saves a copy of up to 128 MiB, and decoding can
//! stop after any block. `zstd-safe` does not wrap these calls, and its streaming decoder either
//! keeps a window of its own or needs room for the whole frame.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;

use zstd_safe::{SafeResult, zstd_sys};

use super::BLOCK_SIZE;
use super::zstd::{decoding_error, is_skippable_frame};
use super::zstd_helper::{Helper, with_helper};
use crate::reader::Reader;
use crate::storage::Buffer;
use crate::{Error, Result};

/// Fills the empty `output` up to the end of `wanted`, or of the stream.
///
/// The bytes before `wanted` may read as zeros.
pub fn decode(stream: &[u8], output: &mut Buffer, wanted: Range<usize>) -> Result<()> {
    let enough = wanted.end;
    with_helper(stream, output.start(), wanted, |mut helper| {
        decode_frames(stream, output, enough, &mut helper)
    })
}

fn decode_frames(
    stream: &[u8],
    output: &mut Buffer,
    enough: usize,
    helper: &mut Option<Helper<'_>>,
) -> Result<()> {
    let mut context = Context::take()?;
    let mut reader = Reader::little_endian(stream, 0);
    while output.len() < enough && reader.position() < stream.len() as u64 {
        if is_skippable_frame(&stream[reader.position() as usize..]) {
            skip_frame(&mut reader)?;
        } else {
            context.decode_frame(&mut reader, output, enough, helper)?;
        }
    }
    context.put_back();
    Ok(())
}

fn skip_frame(reader: &mut Reader<'_>) -> Result<()> {
    reader.u32("a skippable frame")?;
    let length = reader.u32("a skippable frame's length")?;
    reader.bytes(length.into(), "a skippable frame")?;
    Ok(())
}

/// Sole ownership of one of zstd's decoding contexts.
struct Context(NonNull<zstd_sys::ZSTD_DCtx>);

thread_local! {
    /// Creating a context runs `cpuid`, which a virtual machine traps. That costs as much as
    /// reading a bundle's table.
    static SPARE: Cell<Option<Context>> = const { Cell::new(None) };
}

impl Context {
    /// This thread's spare context, or a new one.
    fn take() -> Result<Self> {
        if let Ok(Some(spare)) = SPARE.try_with(Cell::take) {
            return Ok(spare);
        }
        // SAFETY: the call has no preconditions.
        let created = unsafe { zstd_sys::ZSTD_createDCtx() };
        let created = NonNull::new(created).ok_or_else(|| Error::out_of_memory(BLOCK_SIZE))?;
        Ok(Self(created))
    }

    fn put_back(self) {
        // A thread that is ending has no storage left, and the context is then freed.
        let _ = SPARE.try_with(|spare| spare.set(Some(self)));
    }

    /// Appends the next frame to `output`, or stops early once that has `enough` bytes.
    fn decode_frame(
        &mut self,
        reader: &mut Reader<'_>,
        output: &mut Buffer,
        enough: usize,
        helper: &mut Option<Helper<'_>>,
    ) -> Result<()> {
        let context = self.0.as_ptr();
        // zstd keeps pointers into the output from one block to the next, so this is taken once.
        let start = output.start();
        let capacity = output.capacity();
        let mut filled = output.len();

        // SAFETY: the context is live, and ours alone.
        unsafe { zstd_sys::ZSTD_decompressBegin(context) };
        while filled < enough {
            // SAFETY: as above.
            let needed = unsafe { zstd_sys::ZSTD_nextSrcSizeToDecompress(context) };
            let is_frame_finished = needed == 0;
            if is_frame_finished {
                break;
            }
            if let Some(helper) = helper {
                // SAFETY: it was made for this output, which is reached only through `start` here.
                unsafe { helper.note_progress(filled) };
            }
            let offset = reader.position();
            let input = reader.bytes(needed as u64, "the compressed stream")?;
            let unfilled = start.wrapping_add(filled).cast();
            let room = capacity - filled;
            // SAFETY: zstd writes at most `room` bytes, and its earlier output is still in place.
            let code = unsafe {
                zstd_sys::ZSTD_decompressContinue(
                    context,
                    unfilled,
                    room,
                    input.as_ptr().cast(),
                    needed,
                )
            };
            filled += size_or_error(code).map_err(|code| decoding_error(code, offset))?;
        }
        // SAFETY: zstd has written every byte that was counted.
        unsafe { output.set_filled(filled) };
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context came from `ZSTD_createDCtx`, and has no other owner.
        unsafe { zstd_sys::ZSTD_freeDCtx(self.0.as_ptr()) };
    }
}

fn size_or_error(code: usize) -> SafeResult {
    // SAFETY: the call only inspects the number.
    let is_error = unsafe { zstd_sys::ZSTD_isError(code) } != 0;
    if is_error { Err(code) } else { Ok(code) }
}
