//! A link of bitcode: its options, its inputs, and the code that came of them.

use std::ffi::CString;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::{ptr, slice};

use offloadkit_core::Result as CoreResult;
use offloadkit_core::storage::{self, Bytes};
use offloadkit_core::text::c_string;
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use super::library::{Functions, Object};
use super::status::SUCCESS;
use super::{Release, Replayed, Stage, Status, replay};
use crate::Result;
use crate::vendor::pointers;
use crate::worker::{Blob, Job};

/// The options for the list of the compiler's arguments, and for its length.
const ARGUMENTS: u32 = 10_000;
const ARGUMENT_COUNT: u32 = 10_001;
/// The options for the time taken, two logs and two lists of symbols. They are CUDA's: hipRTC only
/// stores their values, and puts nothing at those addresses.
const UNUSED_ADDRESSES: [u32; 5] = [2, 3, 5, 17, 18];

/// Each `hiprtcJIT_option`, with its value. That is a number or one of the caller's addresses.
#[derive(Clone, Serialize, Deserialize)]
pub struct LinkOptions(pub Vec<(u32, usize)>);

impl LinkOptions {
    /// The address and the length of the caller's list of arguments for the compiler.
    pub fn argument_list(&self) -> (usize, usize) {
        let value_of = |wanted| {
            let found = self.0.iter().rfind(|(option, _)| *option == wanted);
            found.map_or(0, |(_, value)| *value)
        };
        (value_of(ARGUMENTS), value_of(ARGUMENT_COUNT))
    }
}

/// Something to link.
pub enum Input {
    /// What was in a file, unless that could not be read.
    File(Option<Bytes>),
    /// Bytes, and their name.
    Data(Bytes, CString),
}

/// Each `u32` is a `hiprtcJITInputType`.
#[derive(Clone, Serialize, Deserialize)]
enum Call {
    AddFile(u32, Option<Blob>),
    AddData(u32, Blob, CString),
    Complete,
}

/// The status of the last call, and its code if it completed a link.
#[derive(Serialize, Deserialize)]
pub struct Linked(Status, Blob);

/// What a `hiprtcLinkState` stands for. Each method gives AMD's status, or an error if there is none.
pub struct Linker {
    release: Release,
    options: LinkOptions,
    calls: Vec<Call>,
    code: Bytes,
}

impl Linker {
    /// A link with no inputs, which is of use only if the status is a success.
    pub fn new(release: Release, options: LinkOptions) -> Result<(Status, Self)> {
        let linker = Self {
            release,
            options,
            calls: Vec::new(),
            code: Bytes::new(),
        };
        let Linked(status, _) = linker.replay(&[], &[])?;
        Ok((status, linker))
    }

    /// As they were given.
    pub fn options(&self) -> &LinkOptions {
        &self.options
    }

    /// Adds an input of this `hiprtcJITInputType`.
    pub fn add(&mut self, kind: u32, input: Input) -> Result<Status> {
        let call = match input {
            Input::File(content) => Call::AddFile(kind, content.map(Blob)),
            Input::Data(content, name) => Call::AddData(kind, Blob(content), name),
        };
        // Whether one is accepted does not depend on the others.
        let Linked(status, _) = self.replay(slice::from_ref(&call), &[])?;
        if status == SUCCESS {
            self.calls.push(call);
        }
        Ok(status)
    }

    /// Links the inputs, with these arguments for the compiler.
    pub fn complete(&mut self, arguments: &[CString]) -> Result<Status> {
        let calls = [&self.calls[..], &[Call::Complete]].concat();
        let Linked(status, Blob(code)) = self.replay(&calls, arguments)?;
        self.calls = calls;
        if status == SUCCESS {
            self.code = code;
        }
        Ok(status)
    }

    /// What the last successful link gave. It stays where it is until the next.
    pub fn code(&self) -> &[u8] {
        &self.code
    }

    fn replay(&self, calls: &[Call], arguments: &[CString]) -> Result<Linked> {
        replay(self.release, |stage| Link {
            stage,
            options: self.options.clone(),
            arguments: arguments.to_vec(),
            calls: calls.to_vec(),
        })
    }
}

/// Makes a link's calls in a worker.
#[derive(Serialize, Deserialize)]
pub struct Link {
    stage: Stage,
    options: LinkOptions,
    /// They are read only when a link is completed.
    arguments: Vec<CString>,
    calls: Vec<Call>,
}

impl Job for Link {
    type Answer = Replayed<Linked>;

    fn run(self) -> Result<Self::Answer> {
        let arguments = pointers(&self.arguments);
        let spare = 0_u64;
        let value_here = |option, value| match option {
            _ if value == 0 => value,
            ARGUMENTS => arguments.as_ptr().expose_provenance(),
            _ if UNUSED_ADDRESSES.contains(&option) => (&raw const spare).expose_provenance(),
            _ => value,
        };
        let pairs = self.options.0.iter();
        let (options, values): (Vec<u32>, Vec<usize>) = pairs
            .map(|&(option, value)| (option, value_here(option, value)))
            .unzip();

        self.stage.perform(|hiprtc| {
            let mut link = Object::default();
            // SAFETY: both arrays have that many items, which outlast the link.
            let status = unsafe {
                (hiprtc.LinkCreate)(
                    options.len() as u32,
                    options.as_ptr(),
                    values.as_ptr(),
                    &mut link,
                )
            };
            let mut last = Linked(status, Blob::default());
            if status == SUCCESS {
                let link = AmdLink { hiprtc, link };
                for call in &self.calls {
                    last = link.make(call)?;
                }
            }
            Ok(last)
        })
    }
}

/// A live link of AMD's.
struct AmdLink<'a> {
    hiprtc: &'a Functions,
    link: Object,
}

impl AmdLink<'_> {
    fn make(&self, call: &Call) -> CoreResult<Linked> {
        let Self { hiprtc, link } = *self;
        let status = match call {
            Call::AddFile(kind, content) => {
                let file = content.as_ref().map(file_with).transpose()?;
                let path = file
                    .as_ref()
                    .map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()));
                let path = c_string(path.unwrap_or_default());
                // SAFETY: the link is live, and there are no options.
                unsafe {
                    (hiprtc.LinkAddFile)(link, *kind, path.as_ptr(), 0, ptr::null(), ptr::null())
                }
            }
            // SAFETY: the link is live, hipRTC copies the bytes, and there are no options.
            Call::AddData(kind, Blob(bytes), name) => unsafe {
                (hiprtc.LinkAddData)(
                    link,
                    *kind,
                    bytes.as_ptr(),
                    bytes.len(),
                    name.as_ptr(),
                    0,
                    ptr::null(),
                    ptr::null(),
                )
            },
            Call::Complete => return self.complete(),
        };
        Ok(Linked(status, Blob::default()))
    }

    fn complete(&self) -> CoreResult<Linked> {
        let mut start = ptr::null();
        let mut size = 0;
        // SAFETY: the link is live, and both outputs are writable.
        let status = unsafe { (self.hiprtc.LinkComplete)(self.link, &mut start, &mut size) };
        if start.is_null() {
            return Ok(Linked(status, Blob::default()));
        }
        // SAFETY: the link has that many bytes there.
        let code = storage::copy(unsafe { slice::from_raw_parts(start, size) })?;
        Ok(Linked(status, Blob(code)))
    }
}

impl Drop for AmdLink<'_> {
    fn drop(&mut self) {
        // SAFETY: the link is live until now.
        unsafe { (self.hiprtc.LinkDestroy)(self.link) };
    }
}

/// The caller's own file may be gone by now.
fn file_with(content: &Blob) -> std::io::Result<File> {
    let mut file = File::from(memfd_create(c"input", MemfdFlags::CLOEXEC)?);
    file.write_all(&content.0)?;
    Ok(file)
}
