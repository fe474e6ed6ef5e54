//! The one decompressor, which stops at the last byte wanted, and the compressor.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr::NonNull;

use flate2::{Decompress, FlushDecompress, Status};
use zstd_sys::{self as zstd, ZSTD_cParameter};

use crate::reader::Reader;
use crate::storage::{Buffer, Bytes, total_size};
use crate::{Error, ErrorKind, Result};

/// The most that one zstd block expands to, and so the most that decoding overshoots.
const BLOCK: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Zlib,
    Zstd,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
        }
    }

    /// No stream expands by more than this factor.
    pub fn best_ratio(self) -> u64 {
        match self {
            Self::Zlib => 1032,
            Self::Zstd => BLOCK as u64 / 4,
        }
    }
}

/// Decodes a stream that should expand to `size` bytes: the first `wanted` at least or, given `None`,
/// to its very end. Returns the buffer and how much of it is filled. Offsets in errors are the stream's.
pub fn decode(
    method: Method,
    stream: &[u8],
    size: usize,
    wanted: Option<usize>,
) -> Result<(Buffer, usize)> {
    // One byte of room beyond the size lets a longer stream show itself.
    let mut output = Buffer::new(wanted.map_or(size, |wanted| size.min(wanted + BLOCK)) + 1)?;
    let stop = wanted.unwrap_or(usize::MAX);
    let filled = match method {
        Method::Zstd => decode_zstd(stream, &mut output, stop)?,
        Method::Zlib => {
            let room = stop.min(output.len());
            decode_zlib(stream, &mut output[..room])?
        }
    };
    if filled > size {
        return Err(longer_than_stated(0));
    }
    if filled < wanted.unwrap_or(size) {
        let cause = format!(
            "the compressed stream ends after {filled} of the {size} bytes that its header states"
        );
        return Err(Error::malformed(stream.len() as u64, cause));
    }
    Ok((output, filled))
}

/// The length of the stream that starts `bytes`, for a header that does not state it.
pub fn stream_length(method: Method, bytes: &[u8]) -> Result<usize> {
    match method {
        Method::Zstd => {
            let mut end = 0;
            while end == 0 || is_zstd_frame(&bytes[end..]) {
                let rest = &bytes[end..];
                // SAFETY: the pointer and length are those of a slice.
                let length =
                    unsafe { zstd::ZSTD_findFrameCompressedSize(rest.as_ptr().cast(), rest.len()) };
                end += checked(length, end)?;
            }
            Ok(end)
        }
        Method::Zlib => {
            let mut inflater = Decompress::new(true);
            let mut scratch = Buffer::new(BLOCK)?;
            while inflate(&mut inflater, bytes, &mut scratch)? != Status::StreamEnd {}
            Ok(inflater.total_in() as usize)
        }
    }
}

fn is_zstd_frame(bytes: &[u8]) -> bool {
    bytes.starts_with(&zstd::ZSTD_MAGICNUMBER.to_le_bytes()) || is_skippable_frame(bytes)
}

fn is_skippable_frame(bytes: &[u8]) -> bool {
    matches!(bytes, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

/// Block by block, straight into `output`, which thereby serves as the window too.
fn decode_zstd(stream: &[u8], output: &mut [u8], stop: usize) -> Result<usize> {
    let context = Decoder::take()?;
    let mut reader = Reader::little_endian(stream, 0);
    let (start, capacity) = (output.as_mut_ptr(), output.len());
    let mut filled = 0;
    while filled < stop && reader.position() < stream.len() as u64 {
        if is_skippable_frame(&stream[reader.position() as usize..]) {
            reader.u32("a skippable frame")?;
            let length = reader.u32("a skippable frame's length")?;
            reader.bytes(length.into(), "a skippable frame")?;
            continue;
        }
        // SAFETY: the context is live, and ours alone.
        unsafe { zstd::ZSTD_decompressBegin(context.0.as_ptr()) };
        while filled < stop {
            // SAFETY: as above.
            let needed = unsafe { zstd::ZSTD_nextSrcSizeToDecompress(context.0.as_ptr()) };
            if needed == 0 {
                break;
            }
            let at = reader.position() as usize;
            let input = reader.bytes(needed as u64, "the compressed stream")?;
            // SAFETY: zstd writes at most `capacity - filled` bytes, and what it wrote before is still in place.
            let written = unsafe {
                let free = start.add(filled).cast();
                zstd::ZSTD_decompressContinue(
                    context.0.as_ptr(),
                    free,
                    capacity - filled,
                    input.as_ptr().cast(),
                    needed,
                )
            };
            filled += checked(written, at)?;
        }
    }
    context.put_back();
    Ok(filled)
}

fn decode_zlib(stream: &[u8], output: &mut [u8]) -> Result<usize> {
    let mut inflater = Decompress::new(true);
    loop {
        let filled = inflater.total_out() as usize;
        if filled == output.len()
            || inflate(&mut inflater, stream, &mut output[filled..])? == Status::StreamEnd
        {
            return Ok(inflater.total_out() as usize);
        }
    }
}

fn inflate(inflater: &mut Decompress, stream: &[u8], output: &mut [u8]) -> Result<Status> {
    let result = inflater.decompress(
        &stream[inflater.total_in() as usize..],
        output,
        FlushDecompress::None,
    );
    match result {
        Ok(Status::BufError) => {
            Err(Error::new(ErrorKind::Cut, "the zlib stream is cut short").at(inflater.total_in()))
        }
        Ok(status) => Ok(status),
        Err(error) => Err(Error::malformed(
            inflater.total_in(),
            format_args!("the zlib stream is damaged: {error}"),
        )),
    }
}

/// One frame with LLVM's parameters, after `headroom` bytes left for the caller. Returns where it ends.
/// With `workers`, zstd compresses on that many threads; its output is the same for every number but 0.
pub fn encode_zstd(
    pieces: &[Bytes],
    level: i32,
    workers: usize,
    headroom: usize,
) -> Result<(Buffer, usize)> {
    use zstd::ZSTD_EndDirective::{ZSTD_e_continue, ZSTD_e_end};
    let size = total_size(pieces);
    // SAFETY: a pure function of its argument.
    let mut buffer =
        Buffer::new(headroom + checked(unsafe { zstd::ZSTD_compressBound(size) }, 0)?)?;
    let mut output = zstd::ZSTD_outBuffer {
        dst: buffer.as_mut_ptr().cast(),
        size: buffer.len(),
        pos: headroom,
    };
    // SAFETY: the context is checked, used by this thread alone and then freed; the buffers are slices.
    unsafe {
        let context = NonNull::new(zstd::ZSTD_createCCtx())
            .ok_or_else(|| Error::out_of_memory(BLOCK))?
            .as_ptr();
        zstd::ZSTD_CCtx_setParameter(context, ZSTD_cParameter::ZSTD_c_compressionLevel, level);
        zstd::ZSTD_CCtx_setParameter(
            context,
            ZSTD_cParameter::ZSTD_c_enableLongDistanceMatching,
            1,
        );
        zstd::ZSTD_CCtx_setParameter(context, ZSTD_cParameter::ZSTD_c_nbWorkers, workers as i32);
        // At fast levels zstd gives each worker so little that the output grows by 2%.
        if level < 10 {
            zstd::ZSTD_CCtx_setParameter(context, ZSTD_cParameter::ZSTD_c_jobSize, 16 << 20);
        }
        zstd::ZSTD_CCtx_setPledgedSrcSize(context, size as u64);
        let result = pieces.iter().enumerate().try_for_each(|(index, piece)| {
            let mut input = zstd::ZSTD_inBuffer {
                src: piece.as_ptr().cast(),
                size: piece.len(),
                pos: 0,
            };
            let is_last = index + 1 == pieces.len();
            let directive = if is_last { ZSTD_e_end } else { ZSTD_e_continue };
            loop {
                let unflushed = checked(
                    zstd::ZSTD_compressStream2(context, &mut output, &mut input, directive),
                    0,
                )?;
                if input.pos == input.size && (!is_last || unflushed == 0) {
                    return Ok(());
                }
            }
        });
        zstd::ZSTD_freeCCtx(context);
        result.map(|()| (buffer, output.pos))
    }
}

fn checked(code: usize, offset: usize) -> Result<usize> {
    use zstd::ZSTD_ErrorCode::*;
    // SAFETY: these only inspect the code; the name is a static C string.
    let (kind, name) = unsafe {
        if zstd::ZSTD_isError(code) == 0 {
            return Ok(code);
        }
        (
            zstd::ZSTD_getErrorCode(code),
            CStr::from_ptr(zstd::ZSTD_getErrorName(code)).to_string_lossy(),
        )
    };
    Err(match kind {
        ZSTD_error_memory_allocation => {
            Error::new(ErrorKind::OutOfMemory, format_args!("zstd: {name}"))
        }
        ZSTD_error_dstSize_tooSmall => longer_than_stated(offset),
        ZSTD_error_srcSize_wrong => {
            Error::new(ErrorKind::Cut, "the zstd stream is cut short").at(offset as u64)
        }
        _ => Error::malformed(
            offset as u64,
            format_args!("the zstd stream is damaged: {name}"),
        ),
    })
}

fn longer_than_stated(offset: usize) -> Error {
    Error::malformed(
        offset as u64,
        "the compressed stream is damaged: it holds more than its header states",
    )
}

struct Decoder(NonNull<zstd::ZSTD_DCtx>);

thread_local! {
    /// Creating a context runs `cpuid`, which a virtual machine traps; that costs as much as reading a table.
    static SPARE: Cell<Option<Decoder>> = const { Cell::new(None) };
}

impl Decoder {
    fn take() -> Result<Self> {
        // SAFETY: no preconditions.
        let create = || NonNull::new(unsafe { zstd::ZSTD_createDCtx() }).map(Self);
        SPARE
            .try_with(Cell::take)
            .ok()
            .flatten()
            .or_else(create)
            .ok_or_else(|| Error::out_of_memory(BLOCK))
    }

    fn put_back(self) {
        let _ = SPARE.try_with(|spare| spare.set(Some(self)));
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        // SAFETY: the context came from `ZSTD_createDCtx`, and has no other owner.
        unsafe { zstd::ZSTD_freeDCtx(self.0.as_ptr()) };
    }
}
