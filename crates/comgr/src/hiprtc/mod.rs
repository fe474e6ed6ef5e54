//! hipRTC's programs and links, whose work AMD's own hipRTC does in a worker.
//!
//! This process only records the calls that were made on an object. A worker makes them again, all
//! of them, on an object of AMD's, and sends back whatever could then be asked of that. So the
//! results are AMD's, and no object is lost with a worker.

mod device;
mod library;
mod link;
mod program;
mod search;

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::vendor::{self, LoadedHip, Surroundings};
use crate::worker::{Job, Lease};
use device::Device;
pub(crate) use link::Link;
pub use link::{Input, LinkOptions, Linker};
pub(crate) use program::Compile;
pub use program::{Program, Source};
pub use search::{HIP_6, use_library_of_program};

/// A value of `hiprtcResult`.
pub type Status = u32;

/// The values that are given without asking AMD's library.
#[allow(missing_docs, reason = "each is called as in hipRTC")]
pub mod status {
    use super::Status;

    pub const SUCCESS: Status = 0;
    pub const OUT_OF_MEMORY: Status = 1;
    pub const INVALID_INPUT: Status = 3;
    pub const INVALID_PROGRAM: Status = 4;
    pub const COMPILATION: Status = 6;
    pub const NAME_EXPRESSION_NOT_VALID: Status = 10;
    pub const INTERNAL_ERROR: Status = 11;
    pub const LINKING: Status = 100;
}

/// The number in hipRTC's soname.
#[derive(Clone, Copy)]
pub enum Release {
    /// Its HIP exports the same functions.
    Six = 6,
    /// The first whose HIP does not.
    Seven = 7,
}

/// What a worker needs beside the calls themselves.
#[derive(Serialize, Deserialize)]
struct Stage {
    hiprtc: OsString,
    surroundings: Surroundings,
    /// `None` until AMD's library has asked, since finding out starts the GPU's runtime.
    device: Option<Device>,
}

/// How far a worker got.
#[derive(Serialize, Deserialize)]
#[doc(hidden)]
pub enum Replayed<T> {
    Done(T),
    /// AMD's library opened HIP by this name, to ask it for the current GPU.
    NeedsDevice(OsString),
}

/// Has a worker do the job that `make_job` gives for a stage.
fn replay<T, J: Job<Answer = Replayed<T>>>(
    release: Release,
    make_job: impl Fn(Stage) -> J,
) -> Result<T> {
    let hiprtc = search::find(release)?;
    let candidates = vendor::candidates_beside(LoadedHip {
        path: hiprtc.to_owned(),
        has_rpath: false,
    })?;
    let mut device = None;
    loop {
        let stage = Stage {
            hiprtc: hiprtc.into(),
            surroundings: Surroundings::of_this_process(),
            device: device.take(),
        };
        let worker = Lease::take(&candidates)?;
        if let (Err(reason), false) = (worker.comgr(), candidates.is_empty()) {
            return Err(reason.clone());
        }
        match worker.run(make_job(stage))? {
            Replayed::Done(answer) => return Ok(answer),
            // The worker is free by now. HIP may need it, to compile its own kernels as it starts.
            Replayed::NeedsDevice(hip) => device = Some(Device::current(&hip, hiprtc)),
        }
    }
}
