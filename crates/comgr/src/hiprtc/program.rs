//! A program: its source, the calls that have changed it, and what its last compile gave.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;

use offloadkit_core::storage::{Buffer, Bytes};
use serde::{Deserialize, Serialize};

use super::library::{Functions, Object};
use super::status::SUCCESS;
use super::{Release, Replayed, Stage, Status, replay};
use crate::Result;
use crate::vendor::pointers;
use crate::worker::{Blob, Job};

/// What a program is made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    /// The code.
    pub text: CString,
    /// What logs call it. For an empty name, hipRTC makes one up.
    pub name: CString,
    /// The code of each header.
    pub headers: Vec<CString>,
    /// The name by which each is included.
    pub header_names: Vec<CString>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Call {
    AddNameExpression(CString),
    Compile(Vec<CString>),
}

/// All that can be asked of one of AMD's programs.
#[derive(Default, Serialize, Deserialize)]
pub struct Compiled {
    /// Of the last call.
    status: Status,
    log: Blob,
    code: Blob,
    bitcode: Option<Blob>,
    /// Each name expression that has one, and its mangled name.
    lowered_names: Vec<(CString, CString)>,
}

/// What a `hiprtcProgram` stands for.
pub struct Program {
    release: Release,
    source: Source,
    calls: Vec<Call>,
    compiled: Compiled,
    /// Those of every compile, since the caller may still point to any.
    lowered_names: Vec<(CString, CString)>,
}

impl Program {
    /// Gives `None` for a source that hipRTC refuses.
    pub fn new(release: Release, source: Source) -> Option<Self> {
        let is_valid = !source.text.is_empty()
            && source.headers.iter().all(|text| !text.is_empty())
            && source.header_names.iter().all(|name| !name.is_empty());
        is_valid.then_some(Self {
            release,
            source,
            calls: Vec::new(),
            compiled: Compiled::default(),
            lowered_names: Vec::new(),
        })
    }

    /// Has the next compile find the mangled name of this expression.
    pub fn add_name_expression(&mut self, expression: &CStr) {
        self.calls.push(Call::AddNameExpression(expression.into()));
    }

    /// Gives AMD's status. An error means that its library gave none, and is also added to the log.
    pub fn compile(&mut self, options: Vec<CString>) -> Result<Status> {
        let calls = [&self.calls[..], &[Call::Compile(options)]].concat();
        let compiled = replay(self.release, |stage| Compile {
            stage,
            source: self.source.clone(),
            calls: calls.clone(),
        });
        self.compiled = compiled.inspect_err(|error| {
            let line = format!("error: OffloadKit: {error}\n");
            self.compiled.log.0 = [self.log(), line.as_bytes()].concat().into();
        })?;
        self.calls = calls;
        self.lowered_names.append(&mut self.compiled.lowered_names);
        Ok(self.compiled.status)
    }

    /// What every compile so far has said.
    pub fn log(&self) -> &[u8] {
        &self.compiled.log.0
    }

    /// The code object, which is empty until there is one.
    pub fn code(&self) -> &[u8] {
        &self.compiled.code.0
    }

    /// What a compile with `-fgpu-rdc` gives in its place.
    pub fn bitcode(&self) -> Option<&[u8]> {
        Some(&self.compiled.bitcode.as_ref()?.0)
    }

    /// The mangled name, which stays where it is for as long as the program lasts.
    pub fn lowered_name(&self, expression: &CStr) -> Option<&CStr> {
        let mut names = self.lowered_names.iter();
        let (_, name) = names.rfind(|(known, _)| essence(known) == essence(expression))?;
        Some(name)
    }
}

/// The part by which hipRTC tells expressions apart. So `&kernel` is also found as `kernel`.
fn essence(expression: &CStr) -> &[u8] {
    let mut text = expression.to_bytes();
    if let Some(open) = text.strip_suffix(b")") {
        let start = open.iter().position(|&byte| byte == b'(');
        text = &open[start.unwrap_or(open.len())..];
    }
    text.strip_prefix(b"&").unwrap_or(text)
}

/// Makes a program's calls in a worker.
#[derive(Serialize, Deserialize)]
pub struct Compile {
    stage: Stage,
    source: Source,
    calls: Vec<Call>,
}

impl Job for Compile {
    type Answer = Replayed<Compiled>;

    fn run(self) -> Result<Self::Answer> {
        self.stage
            .perform(|hiprtc| match AmdProgram::new(hiprtc, &self.source) {
                Ok(program) => program.after(&self.calls),
                Err(status) => Ok(Compiled {
                    status,
                    ..Compiled::default()
                }),
            })
    }
}

/// A live program of AMD's.
struct AmdProgram<'a> {
    hiprtc: &'a Functions,
    object: Object,
}

impl<'a> AmdProgram<'a> {
    fn new(hiprtc: &'a Functions, source: &Source) -> Result<Self, Status> {
        let headers = pointers(&source.headers);
        let names = pointers(&source.header_names);
        let mut object = Object::default();
        // SAFETY: `object` is writable, and both arrays have that many C strings.
        let status = unsafe {
            (hiprtc.CreateProgram)(
                &mut object,
                source.text.as_ptr(),
                source.name.as_ptr(),
                headers.len().min(names.len()) as c_int,
                headers.as_ptr(),
                names.as_ptr(),
            )
        };
        match status {
            SUCCESS => Ok(Self { hiprtc, object }),
            failure => Err(failure),
        }
    }

    fn after(&self, calls: &[Call]) -> Result<Compiled> {
        let hiprtc = self.hiprtc;
        let mut status = SUCCESS;
        for call in calls {
            status = self.make(call);
        }
        Ok(Compiled {
            status,
            log: self
                .fetch(hiprtc.GetProgramLogSize, hiprtc.GetProgramLog)?
                .unwrap_or_default(),
            code: self
                .fetch(hiprtc.GetCodeSize, hiprtc.GetCode)?
                .unwrap_or_default(),
            bitcode: self.fetch(hiprtc.GetBitcodeSize, hiprtc.GetBitcode)?,
            lowered_names: calls
                .iter()
                .filter_map(|call| self.lowered_name(call))
                .collect(),
        })
    }

    fn make(&self, call: &Call) -> Status {
        match call {
            // SAFETY: the program is live.
            Call::AddNameExpression(expression) => unsafe {
                (self.hiprtc.AddNameExpression)(self.object, expression.as_ptr())
            },
            Call::Compile(options) => {
                let options = pointers(options);
                // SAFETY: the program is live, and the array has that many C strings.
                unsafe {
                    (self.hiprtc.CompileProgram)(
                        self.object,
                        options.len() as c_int,
                        options.as_ptr(),
                    )
                }
            }
        }
    }

    fn fetch(
        &self,
        get_size: unsafe extern "C" fn(Object, *mut usize) -> Status,
        get: unsafe extern "C" fn(Object, *mut u8) -> Status,
    ) -> Result<Option<Blob>> {
        let mut size = 0;
        // SAFETY: the program is live, and `size` is writable.
        if unsafe { get_size(self.object, &mut size) } != SUCCESS {
            return Ok(None);
        }
        let mut buffer = Buffer::zeroed(size)?;
        // SAFETY: the program is live, and the buffer has the size that was asked for.
        unsafe { get(self.object, buffer.as_mut_ptr()) };
        let bytes: Bytes = buffer.keep(0..size)?;
        Ok(Some(Blob(bytes)))
    }

    fn lowered_name(&self, call: &Call) -> Option<(CString, CString)> {
        let Call::AddNameExpression(expression) = call else {
            return None;
        };
        let mut name: *const c_char = ptr::null();
        // SAFETY: the program is live, and `name` is writable.
        let status =
            unsafe { (self.hiprtc.GetLoweredName)(self.object, expression.as_ptr(), &mut name) };
        // SAFETY: a success has stored a C string, which lasts as long as the program.
        (status == SUCCESS).then(|| (expression.clone(), unsafe { CStr::from_ptr(name) }.into()))
    }
}

impl Drop for AmdProgram<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is live until now.
        unsafe { (self.hiprtc.DestroyProgram)(&mut self.object) };
    }
}
