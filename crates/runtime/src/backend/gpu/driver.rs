//! Loads a vendor's driver, and turns its statuses into errors.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use offloadkit_core::target::Vendor;
use offloadkit_core::text::printable;
use offloadkit_sys::function_table::{function, loader_message};
use offloadkit_sys::loaded_library::find_map_loaded;

use super::constants::{PerVendor, Status, status};
use super::functions::Functions;
use crate::{Error, ErrorKind, Result};

/// Where a driver is looked for, in order.
const LIBRARIES: PerVendor<&[&str]> = PerVendor {
    cuda: &["libcuda.so.1"],
    hip: &[
        "libamdhip64.so.7",
        "libamdhip64.so.6",
        "/opt/rocm/lib/libamdhip64.so.7",
        "/opt/rocm/lib/libamdhip64.so.6",
        "libamdhip64.so.5",
        "/opt/rocm/lib/libamdhip64.so.5",
    ],
};

/// How the name of HIP's file begins. A wheel's own copy may go on with a hash, or have no number.
const HIP_FILE_PREFIXES: [&[u8]; 2] = [b"libamdhip64.so", b"libamdhip64-"];

/// `hipGetErrorString`, which unlike the other functions returns no status.
type HipErrorText = unsafe extern "C" fn(Status) -> *const c_char;

const DRIVER_NAME: PerVendor<&str> = PerVendor {
    cuda: "CUDA",
    hip: "HIP",
};

/// Why the child of a `fork` has no use of a GPU, and what to do.
pub const STARTED_BEFORE_FORK: &str = "a forked child cannot use a GPU driver that its parent has \
    started, which listing the devices does; fork first, or start a new program, as with Python's \
    'spawn' method";

/// A loaded driver. It is never unloaded, since drivers start threads of their own.
pub struct Driver {
    pub vendor: Vendor,
    pub functions: Functions,
    /// For HIP 5.2, which has no `error_text`.
    hip_error_text: Option<HipErrorText>,
}

impl Driver {
    /// Loads the vendor's library and finds its functions. It calls none of them.
    pub fn load(vendor: Vendor) -> Result<Self> {
        let library = ManuallyDrop::new(open_library(vendor)?);
        // SAFETY: a library of that name is the vendor's driver, and it is never dropped.
        let functions = unsafe { Functions::of_driver(&library, vendor) }
            .map_err(|reason| Error::new(ErrorKind::Unsupported, printable(reason)))?;
        // SAFETY: that is the function's type, and the library is never dropped.
        let hip_error_text = unsafe { function(&library, "hipGetErrorString") }.ok();
        Ok(Self {
            vendor,
            functions,
            hip_error_text,
        })
    }

    /// Whether it is a HIP from before release 6, which changed the call for properties.
    #[inline]
    pub fn is_hip_5(&self) -> bool {
        self.vendor == Vendor::Amd && self.functions.hip_properties.is_none()
    }

    /// Fails unless a call has succeeded. `action` completes the words "cannot ...".
    #[inline]
    pub fn check(&self, status: Status, action: &'static str) -> Result<()> {
        if status != status::SUCCESS {
            return Err(self.error(status, action));
        }
        Ok(())
    }

    #[cold]
    fn error(&self, status: Status, action: &str) -> Error {
        let description = self.describe(status).unwrap_or(c"unknown error");
        let description = printable(description.to_bytes());
        let driver = DRIVER_NAME.of(self.vendor);
        let mut message = format!("cannot {action}: {description} ({driver} error {status})");
        // Another library may have started it, before ours was even loaded.
        if status == status::NOT_INITIALIZED {
            message += &format!("; {STARTED_BEFORE_FORK}");
        }
        Error::new(kind_of(status), message)
    }

    /// The driver's own words for a status, if it has any.
    fn describe(&self, status: Status) -> Option<&'static CStr> {
        let mut text = std::ptr::null();
        if let Some(error_text) = self.functions.error_text {
            // SAFETY: the output is a local.
            if unsafe { error_text(status, &mut text) } != status::SUCCESS {
                return None;
            }
        } else if let Some(error_text) = self.hip_error_text {
            // SAFETY: the call takes no pointer or handle.
            text = unsafe { error_text(status) };
        }
        if text.is_null() {
            return None;
        }
        // SAFETY: the driver has given a C string that lasts as long as it does.
        Some(unsafe { CStr::from_ptr(text) })
    }
}

/// An optional function that this call cannot do without.
pub fn required<F>(function: Option<F>) -> Result<F> {
    let message = "the GPU driver lacks a function that this call needs";
    function.ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
}

/// The HIP that the process has already. A second one would know nothing of the first's memory.
fn loaded_hip() -> Option<PathBuf> {
    find_map_loaded(|library| {
        let soname = Path::new(library.soname().unwrap_or_default());
        let is_hip = is_hip_file(library.path()) || is_hip_file(soname);
        is_hip.then(|| library.path().to_owned())
    })
}

fn is_hip_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    HIP_FILE_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// The libraries to try, in order.
fn candidates(vendor: Vendor) -> Vec<PathBuf> {
    if vendor == Vendor::Amd
        && let Some(loaded) = loaded_hip()
    {
        return vec![loaded];
    }
    LIBRARIES.of(vendor).iter().map(PathBuf::from).collect()
}

fn open_library(vendor: Vendor) -> Result<Library> {
    let mut failures = Vec::new();
    for name in candidates(vendor) {
        // SAFETY: a library of this name is the driver, whose constructors are trusted.
        match unsafe { Library::open(Some(&name), RTLD_LAZY | RTLD_LOCAL) } {
            Ok(library) => return Ok(library),
            Err(error) => failures.push(error),
        }
    }
    // A library that is there but broken says more than those that are absent.
    let first_broken = failures.iter().position(|error| !says_hip_is_absent(error));
    let error = failures.swap_remove(first_broken.unwrap_or(0));
    let message = printable(loader_message(&error));
    Err(Error::new(ErrorKind::NotFound, message).caused_by(error))
}

/// Whether the file that the loader missed is HIP itself, rather than one that HIP needs.
fn says_hip_is_absent(error: &libloading::Error) -> bool {
    let message = loader_message(error);
    message.contains("libamdhip64") && message.contains("No such file")
}

fn kind_of(status: Status) -> ErrorKind {
    match status {
        status::INVALID_VALUE | status::INVALID_CONFIGURATION => ErrorKind::InvalidValue,
        status::OUT_OF_MEMORY
        | status::LAUNCH_OUT_OF_RESOURCES
        | status::COOPERATIVE_LAUNCH_TOO_LARGE => ErrorKind::OutOfResources,
        status::INVALID_DEVICE => ErrorKind::InvalidDevice,
        status::INVALID_IMAGE
        | status::NO_BINARY_FOR_GPU
        | status::INVALID_PTX
        | status::UNSUPPORTED_PTX_VERSION
        | status::INVALID_SOURCE
        | status::SHARED_OBJECT_SYMBOL_NOT_FOUND
        | status::SHARED_OBJECT_INIT_FAILED => ErrorKind::InvalidBinary,
        status::NOT_FOUND => ErrorKind::NotFound,
        status::HOST_MEMORY_ALREADY_REGISTERED | status::HOST_MEMORY_NOT_REGISTERED => {
            ErrorKind::InvalidArgument
        }
        status::NOT_SUPPORTED => ErrorKind::Unsupported,
        _ => ErrorKind::Driver,
    }
}
