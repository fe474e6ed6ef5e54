//! The functions for a `hiprtcProgram`.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::Arc;

use offloadkit_comgr::hiprtc::status::{
    COMPILATION, INVALID_INPUT, INVALID_PROGRAM, NAME_EXPRESSION_NOT_VALID,
};
use offloadkit_comgr::hiprtc::{Program, Source, Status};
use parking_lot::Mutex;

use super::hip_6::{self, pass_back};
use super::{Failure, copy_text, copy_texts, guard, release};
use crate::arguments::{self, Null, Out};
use crate::handles::{Handles, Kind};

static PROGRAMS: Handles<Mutex<Program>> = Handles::new(Kind::RtcProgram);

/// One of the things that a compile gives, if the program has it.
type Part = fn(&Program) -> Option<&[u8]>;

const LOG: Part = |program| Some(program.log());
const CODE: Part = |program| Some(program.code());
const BITCODE: Part = Program::bitcode;

fn find(program: u64) -> Result<Arc<Mutex<Program>>, Failure> {
    PROGRAMS.get(program).ok_or(Failure(INVALID_PROGRAM))
}

pub unsafe extern "C" fn create<const RELEASE: u32>(
    program: *mut u64,
    text: *const c_char,
    name: *const c_char,
    header_count: c_int,
    headers: *const *const c_char,
    header_names: *const *const c_char,
) -> Status {
    guard(|| {
        // SAFETY: `program` is null or writable.
        let out = unsafe { Out::new(program) }.map_err(|_| Failure(INVALID_PROGRAM))?;
        // SAFETY: each is null, a C string, or a list of that many.
        let source = unsafe {
            Source {
                text: copy_text(text)?,
                name: copy_text(name).unwrap_or_default(),
                headers: copy_texts(headers, header_count)?,
                header_names: copy_texts(header_names, header_count)?,
            }
        };
        let program = Program::new(release(RELEASE), source).ok_or(Failure(INVALID_INPUT))?;
        out.set(PROGRAMS.insert(Mutex::new(program))?)
    })
}

pub unsafe extern "C" fn destroy(place: *mut u64) -> Status {
    if place.is_null() {
        return INVALID_INPUT;
    }
    // SAFETY: `place` is readable.
    let program = unsafe { place.read_unaligned() };
    pass_back!(PROGRAMS, program, hiprtcDestroyProgram(place));
    guard(|| {
        let was_valid = program == 0 || PROGRAMS.remove(program);
        was_valid.then_some(()).ok_or(Failure(INVALID_PROGRAM))
    })
}

pub unsafe extern "C" fn add_name_expression(program: u64, expression: *const c_char) -> Status {
    pass_back!(
        PROGRAMS,
        program,
        hiprtcAddNameExpression(program, expression)
    );
    guard(|| {
        // SAFETY: `expression` is null or a C string.
        let expression = unsafe { arguments::text(expression, "an expression") }?;
        if expression.is_empty() {
            return Err(Failure(INVALID_INPUT));
        }
        find(program)?.lock().add_name_expression(expression);
        Ok(())
    })
}

pub unsafe extern "C" fn compile(
    program: u64,
    count: c_int,
    options: *const *const c_char,
) -> Status {
    pass_back!(
        PROGRAMS,
        program,
        hiprtcCompileProgram(program, count, options)
    );
    guard(|| {
        // SAFETY: `options` is null or a list of that many C strings.
        let options = unsafe { copy_texts(options, count) }?;
        let status = find(program)?.lock().compile(options);
        Failure::unless_success(status.unwrap_or(COMPILATION))
    })
}

pub unsafe extern "C" fn lowered_name(
    program: u64,
    expression: *const c_char,
    name: *mut *const c_char,
) -> Status {
    pass_back!(
        PROGRAMS,
        program,
        hiprtcGetLoweredName(program, expression, name)
    );
    guard(|| {
        // SAFETY: the one is null or a C string, and the other null or writable.
        let (expression, out) = unsafe {
            (
                arguments::text(expression, "an expression")?,
                Out::new(name)?,
            )
        };
        let program = find(program)?;
        let program = program.lock();
        let name = program.lowered_name(expression);
        out.set(name.ok_or(Failure(NAME_EXPRESSION_NOT_VALID))?.as_ptr())
    })
}

/// Defines the function that gives a part's size, and the one that copies it.
macro_rules! getters {
    ($part:ident, $get_size:ident as $amd_get_size:ident, $get:ident as $amd_get:ident) => {
        pub unsafe extern "C" fn $get_size(program: u64, size: *mut usize) -> Status {
            pass_back!(PROGRAMS, program, $amd_get_size(program, size));
            // SAFETY: `size` is null or writable.
            guard(|| unsafe { give_size(program, $part, size) })
        }

        pub unsafe extern "C" fn $get(program: u64, to: *mut u8) -> Status {
            pass_back!(PROGRAMS, program, $amd_get(program, to));
            // SAFETY: `to` is null, or has room for the size that was given.
            guard(|| unsafe { give(program, $part, to) })
        }
    };
}

getters!(
    LOG,
    log_size as hiprtcGetProgramLogSize,
    log as hiprtcGetProgramLog
);
getters!(CODE, code_size as hiprtcGetCodeSize, code as hiprtcGetCode);
getters!(
    BITCODE,
    bitcode_size as hiprtcGetBitcodeSize,
    bitcode as hiprtcGetBitcode
);

/// # Safety
/// `size` is null or writable.
unsafe fn give_size(program: u64, part: Part, size: *mut usize) -> Result<(), Failure> {
    // SAFETY: passed on to the caller.
    let out = unsafe { Out::new(size) }?;
    let length = part(&find(program)?.lock()).map(<[u8]>::len);
    out.set(length.ok_or(Failure(INVALID_PROGRAM))?)
}

/// # Safety
/// `to` is null, or has room for the part.
unsafe fn give(program: u64, part: Part, to: *mut u8) -> Result<(), Failure> {
    if to.is_null() {
        return Err(Null("an output").into());
    }
    let program = find(program)?;
    let program = program.lock();
    let bytes = part(&program).ok_or(Failure(INVALID_PROGRAM))?;
    // SAFETY: passed on to the caller.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), to, bytes.len()) };
    Ok(())
}
