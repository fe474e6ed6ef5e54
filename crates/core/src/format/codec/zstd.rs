//! Compressing with zstd, and finding where its frames end.

use zstd_safe::zstd_sys::{self, ZSTD_EndDirective, ZSTD_ErrorCode};
use zstd_safe::{CCtx, CParameter, ErrorCode, InBuffer, OutBuffer, WriteBuf};

use super::{BLOCK_SIZE, longer_than_stated};
use crate::storage::{Buffer, total_size};
use crate::{Error, ErrorKind, Result};

/// Below this level zstd gives each worker so little that the output grows by 2%.
const FIRST_SLOW_LEVEL: i32 = 10;
/// What each worker is given at the fast levels instead.
const FAST_JOB_SIZE: u32 = 16 << 20;

/// How to compress.
#[derive(Clone, Copy)]
pub struct Settings {
    /// zstd's level.
    pub level: i32,
    /// How many threads zstd starts. Its output is the same for every number but 0.
    pub workers: u32,
}

/// `prefix` as it is, followed by `pieces` as one frame with LLVM's parameters.
pub fn encode(prefix: &[u8], pieces: &[impl AsRef<[u8]>], settings: Settings) -> Result<Buffer> {
    let size = total_size(pieces);
    let mut buffer = Buffer::with_capacity(prefix.len() + zstd_safe::compress_bound(size))?;
    buffer.append(prefix);

    let mut context = CCtx::try_create().ok_or_else(|| Error::out_of_memory(BLOCK_SIZE))?;
    configure(&mut context, size, settings).map_err(encoding_error)?;
    let mut output = OutBuffer::around_pos(&mut buffer, prefix.len());
    for (index, piece) in pieces.iter().enumerate() {
        let is_last = index + 1 == pieces.len();
        compress_piece(&mut context, piece.as_ref(), is_last, &mut output)
            .map_err(encoding_error)?;
    }
    Ok(buffer)
}

fn configure(context: &mut CCtx<'_>, size: usize, settings: Settings) -> Result<(), ErrorCode> {
    context.set_parameter(CParameter::CompressionLevel(settings.level))?;
    context.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
    context.set_parameter(CParameter::NbWorkers(settings.workers))?;
    if settings.level < FIRST_SLOW_LEVEL {
        context.set_parameter(CParameter::JobSize(FAST_JOB_SIZE))?;
    }
    context.set_pledged_src_size(Some(size as u64))?;
    Ok(())
}

fn compress_piece(
    context: &mut CCtx<'_>,
    piece: &[u8],
    is_last: bool,
    output: &mut OutBuffer<'_, Buffer>,
) -> Result<(), ErrorCode> {
    let directive = if is_last {
        ZSTD_EndDirective::ZSTD_e_end
    } else {
        ZSTD_EndDirective::ZSTD_e_continue
    };
    let mut input = InBuffer::around(piece);
    loop {
        let unflushed = context.compress_stream2(output, &mut input, directive)?;
        let is_consumed = input.pos() == piece.len();
        if is_consumed && (!is_last || unflushed == 0) {
            return Ok(());
        }
    }
}

/// The length of all the frames that start `bytes`.
pub fn stream_length(bytes: &[u8]) -> Result<usize> {
    let mut end = 0;
    loop {
        let frame = zstd_safe::find_frame_compressed_size(&bytes[end..]);
        end += frame.map_err(|code| decoding_error(code, end as u64))?;
        if !zstd_safe::is_frame(&bytes[end..]) {
            return Ok(end);
        }
    }
}

/// Whether `bytes` start with a frame that holds no content, and that decoders pass over.
pub fn is_skippable_frame(bytes: &[u8]) -> bool {
    bytes.first_chunk().is_some_and(|magic| {
        let magic = u32::from_le_bytes(*magic);
        magic & zstd_sys::ZSTD_MAGIC_SKIPPABLE_MASK == zstd_sys::ZSTD_MAGIC_SKIPPABLE_START
    })
}

/// Our error for zstd's failure to read the bytes at `offset`.
pub fn decoding_error(code: ErrorCode, offset: u64) -> Error {
    let is = |kind| zstd_safe::is_error_kind(code, kind);
    let name = zstd_safe::get_error_name(code);
    if is(ZSTD_ErrorCode::ZSTD_error_memory_allocation) {
        Error::new(ErrorKind::OutOfMemory, format_args!("zstd: {name}"))
    } else if is(ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall) {
        longer_than_stated(offset)
    } else if is(ZSTD_ErrorCode::ZSTD_error_srcSize_wrong) {
        Error::new(ErrorKind::Cut, "the zstd stream is cut short").at(offset)
    } else {
        Error::malformed(offset, format_args!("the zstd stream is damaged: {name}"))
    }
}

fn encoding_error(code: ErrorCode) -> Error {
    let is_memory = zstd_safe::is_error_kind(code, ZSTD_ErrorCode::ZSTD_error_memory_allocation);
    let kind = if is_memory {
        ErrorKind::OutOfMemory
    } else {
        ErrorKind::Internal
    };
    Error::new(
        kind,
        format_args!("zstd: {}", zstd_safe::get_error_name(code)),
    )
}

// SAFETY: the pointer is valid for the whole capacity, and the slice is what has been written.
unsafe impl WriteBuf for Buffer {
    fn as_slice(&self) -> &[u8] {
        self
    }

    fn capacity(&self) -> usize {
        Buffer::capacity(self)
    }

    fn as_mut_ptr(&mut self) -> *mut u8 {
        self.start()
    }

    unsafe fn filled_until(&mut self, filled: usize) {
        // SAFETY: the caller has written that many bytes.
        unsafe { self.set_filled(filled) }
    }
}
