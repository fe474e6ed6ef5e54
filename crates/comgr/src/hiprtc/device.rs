//! The current GPU, for which hipRTC links, and compiles unless an option names another.
//!
//! It opens HIP to ask. Only the caller's own thread knows the answer, and a worker must not start a
//! runtime of its own. So in a worker, hipRTC is shown a HIP that repeats what the caller's has said.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, OsStr, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use offloadkit_core::Result as CoreResult;
use offloadkit_core::text::base_name;
use offloadkit_sys::fork;
use offloadkit_sys::function_table::function;
use offloadkit_sys::loaded_library::LoadedLibrary;
use serde::{Deserialize, Serialize};

use super::Replayed;
use crate::{Result, vendor};

const HIP_PREFIX: &[u8] = b"libamdhip64";
const GET_DEVICE: &str = "hipGetDevice";
const GET_PROPERTIES: &str = "hipGetDevicePropertiesR0600";
/// That function's struct has no pointers, and its name fixes its size.
type Properties = [u64; 184];

const HIP_SUCCESS: c_int = 0;
const HIP_NO_DEVICE: c_int = 100;

type GetDevice = unsafe extern "C" fn(*mut c_int) -> c_int;
type GetProperties = unsafe extern "C" fn(*mut Properties, c_int) -> c_int;

/// What the caller's HIP has said.
#[derive(Serialize, Deserialize)]
pub enum Device {
    NoRuntime,
    NoGpu,
    /// Its [`Properties`].
    Gpu(Vec<u64>),
}

impl Device {
    /// Asks the HIP that this process has, or else the one that `hiprtc` would open as `name`.
    pub fn current(name: &OsStr, hiprtc: &Path) -> Self {
        let is_hip = |path: &PathBuf| is_hip(path.as_os_str().as_bytes());
        let loaded = vendor::loaded_hip().into_iter().map(|hip| hip.path);
        let mut files = loaded
            .filter(is_hip)
            .chain([hiprtc.with_file_name(name), name.into()]);
        // SAFETY: a library of this name is HIP, whose constructors are harmless.
        let open = |file| unsafe { Library::open(Some(file), RTLD_LAZY | RTLD_LOCAL) }.ok();
        let Some(hip) = fork::postponed_during(|| files.find_map(open)) else {
            return Self::NoRuntime;
        };
        // SAFETY: the library is HIP.
        let properties = unsafe { properties_from(&hip) };
        // HIP has started threads.
        hip.into_raw();
        properties.map_or(Self::NoGpu, |properties| Self::Gpu(properties.into()))
    }
}

/// # Safety
/// The library is HIP.
unsafe fn properties_from(hip: &Library) -> Option<Properties> {
    let mut device = 0;
    let mut properties: Properties = [0; _];
    // SAFETY: these are the functions' signatures, and both outputs are writable.
    let is_known = unsafe {
        function::<GetDevice>(hip, GET_DEVICE).ok()?(&mut device) == HIP_SUCCESS
            && function::<GetProperties>(hip, GET_PROPERTIES).ok()?(&mut properties, device)
                == HIP_SUCCESS
    };
    is_known.then_some(properties)
}

fn is_hip(path: &[u8]) -> bool {
    base_name(path).starts_with(HIP_PREFIX)
}

thread_local! {
    static PRETENDED: RefCell<Option<Device>> = const { RefCell::new(None) };
    /// The name by which hipRTC has opened HIP while there was nothing to pretend.
    static MISSED: Cell<Option<OsString>> = const { Cell::new(None) };
}

/// Runs `calls` with `device` as the current one. Their result counts only if they needed no more than that.
pub fn pretend<T>(
    device: Option<Device>,
    calls: impl FnOnce() -> Result<T>,
) -> Result<Replayed<T>> {
    PRETENDED.set(device);
    let result = calls();
    match MISSED.take() {
        Some(name) => Ok(Replayed::NeedsDevice(name)),
        None => result.map(Replayed::Done),
    }
}

/// Takes the place of the loader's functions for `hiprtc`, which has been loaded for good.
pub fn stand_in_for_hip(hiprtc: &LoadedLibrary<'_>) -> CoreResult<()> {
    for binding in hiprtc.bindings(b"dl") {
        let function = match binding.name {
            b"dlopen" => open as *const (),
            b"dlsym" => look_up as *const (),
            _ => continue,
        };
        // SAFETY: each has its namesake's signature, and passes on all that is not about HIP.
        unsafe { hiprtc.rebind(&binding, function.expose_provenance()) }?;
    }
    Ok(())
}

unsafe extern "C" fn open(mut path: *const c_char, flags: c_int) -> *mut c_void {
    // SAFETY: as for `dlopen`, a path is null or a C string.
    let text = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes());
    if let Some(text) = text.filter(|text| is_hip(text)) {
        let has_runtime = PRETENDED.with_borrow(|device| {
            if device.is_none() {
                MISSED.set(Some(OsStr::from_bytes(base_name(text)).into()));
            }
            matches!(device, Some(Device::NoGpu | Device::Gpu(_)))
        });
        if !has_runtime {
            return ptr::null_mut();
        }
        // The program's own handle will do.
        path = ptr::null();
    }
    // SAFETY: the caller has made the promises that `dlopen` needs.
    unsafe { libc::dlopen(path, flags) }
}

unsafe extern "C" fn look_up(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: as for `dlsym`, the name is a C string.
    match unsafe { CStr::from_ptr(name) }.to_str() {
        Ok(GET_DEVICE) => get_device as GetDevice as *mut c_void,
        Ok(GET_PROPERTIES) => get_properties as GetProperties as *mut c_void,
        // SAFETY: the caller has made the promises that `dlsym` needs.
        _ => unsafe { libc::dlsym(library, name) },
    }
}

unsafe extern "C" fn get_device(device: *mut c_int) -> c_int {
    // SAFETY: as for HIP's function, the output is writable.
    unsafe { device.write(0) };
    HIP_SUCCESS
}

unsafe extern "C" fn get_properties(properties: *mut Properties, _device: c_int) -> c_int {
    let known = PRETENDED.with_borrow(|device| match device {
        Some(Device::Gpu(words)) => Properties::try_from(&words[..]).ok(),
        _ => None,
    });
    let Some(known) = known else {
        return HIP_NO_DEVICE;
    };
    // SAFETY: as for HIP's function, the output is writable.
    unsafe { properties.write(known) };
    HIP_SUCCESS
}
