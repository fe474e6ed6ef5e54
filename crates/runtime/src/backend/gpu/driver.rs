//! The CUDA driver API and HIP's module API, which are alike enough for one table with two sets of names.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use crate::{Code, Result};
use offloadkit_core::text::printable;
use offloadkit_sys::function_table::{function_table, loader_message};

/// A context, stream, event, module or function. Both drivers also pass device addresses in a word.
pub type Handle = usize;

pub const NOT_READY: u32 = 600;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Nvidia,
    Amd,
}

function_table! {
    pub struct Functions {
        init(c_uint);
        error_text(u32, *mut *const c_char);
        driver_version(*mut c_int);
        device_count(*mut c_int);
        device(*mut c_int, c_int);
        device_name(*mut c_char, c_int, c_int);
        device_uuid(*mut [u8; 16], c_int);
        device_memory(*mut usize, c_int);
        device_attribute(*mut c_int, c_int, c_int);
        device_synchronize();
        allocate(*mut usize, usize);
        allocate_host(*mut usize, usize, c_uint);
        allocate_managed(*mut usize, usize, c_uint);
        free(usize);
        free_host(usize);
        register(usize, usize, c_uint);
        registered_address(*mut usize, usize, c_uint);
        unregister(usize);
        stream_create(*mut Handle, c_uint);
        stream_destroy(Handle);
        stream_synchronize(Handle);
        stream_query(Handle);
        stream_wait(Handle, Handle, c_uint);
        event_create(*mut Handle, c_uint);
        event_destroy(Handle);
        event_record(Handle, Handle);
        event_synchronize(Handle);
        event_query(Handle);
        copy_to_device(usize, usize, usize, Handle);
        copy_to_host(usize, usize, usize, Handle);
        copy_on_device(usize, usize, usize, Handle);
        set_8(usize, u8, usize, Handle);
        set_16(usize, u16, usize, Handle);
        set_32(usize, u32, usize, Handle);
        module_load(*mut Handle, *const u8);
        module_unload(Handle);
        module_function(*mut Handle, Handle, *const c_char);
        module_global(*mut usize, *mut usize, Handle, *const c_char);
        launch(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *const usize);
    }
    optional {
        cuda_retain_context(*mut Handle, c_int);
        cuda_set_context(Handle);
        cuda_enable_peer(Handle, c_uint);
        cuda_copy_peer(usize, Handle, usize, Handle, usize, Handle);
        cuda_occupancy(*mut c_int, *mut c_int, Handle, *const c_void, usize, c_int);
        cuda_set_attribute(Handle, c_int, c_int);
        cuda_parameter(Handle, usize, *mut usize, *mut usize);
        hip_set_device(c_int);
        hip_enable_peer(c_int, c_uint);
        hip_copy_peer(usize, c_int, usize, c_int, usize, Handle);
        hip_occupancy(*mut c_int, *mut c_int, Handle, usize, c_int);
        hip_properties(*mut c_void, c_int);
    }
}

/// Each field of [`Functions`], with its CUDA name and its HIP name. A dash marks one that the driver lacks.
const NAMES: &str = "\
    init                cuInit                              hipInit
    error_text          cuGetErrorString                    hipDrvGetErrorString
    driver_version      cuDriverGetVersion                  hipDriverGetVersion
    device_count        cuDeviceGetCount                    hipGetDeviceCount
    device              cuDeviceGet                         hipDeviceGet
    device_name         cuDeviceGetName                     hipDeviceGetName
    device_uuid         cuDeviceGetUuid                     hipDeviceGetUuid
    device_memory       cuDeviceTotalMem_v2                 hipDeviceTotalMem
    device_attribute    cuDeviceGetAttribute                hipDeviceGetAttribute
    device_synchronize  cuCtxSynchronize                    hipDeviceSynchronize
    allocate            cuMemAlloc_v2                       hipMalloc
    allocate_host       cuMemHostAlloc                      hipHostMalloc
    allocate_managed    cuMemAllocManaged                   hipMallocManaged
    free                cuMemFree_v2                        hipFree
    free_host           cuMemFreeHost                       hipHostFree
    register            cuMemHostRegister_v2                hipHostRegister
    registered_address  cuMemHostGetDevicePointer_v2        hipHostGetDevicePointer
    unregister          cuMemHostUnregister                 hipHostUnregister
    stream_create       cuStreamCreate                      hipStreamCreateWithFlags
    stream_destroy      cuStreamDestroy_v2                  hipStreamDestroy
    stream_synchronize  cuStreamSynchronize                 hipStreamSynchronize
    stream_query        cuStreamQuery                       hipStreamQuery
    stream_wait         cuStreamWaitEvent                   hipStreamWaitEvent
    event_create        cuEventCreate                       hipEventCreateWithFlags
    event_destroy       cuEventDestroy_v2                   hipEventDestroy
    event_record        cuEventRecord                       hipEventRecord
    event_synchronize   cuEventSynchronize                  hipEventSynchronize
    event_query         cuEventQuery                        hipEventQuery
    copy_to_device      cuMemcpyHtoDAsync_v2                hipMemcpyHtoDAsync
    copy_to_host        cuMemcpyDtoHAsync_v2                hipMemcpyDtoHAsync
    copy_on_device      cuMemcpyDtoDAsync_v2                hipMemcpyDtoDAsync
    set_8               cuMemsetD8Async                     hipMemsetD8Async
    set_16              cuMemsetD16Async                    hipMemsetD16Async
    set_32              cuMemsetD32Async                    hipMemsetD32Async
    module_load         cuModuleLoadData                    hipModuleLoadData
    module_unload       cuModuleUnload                      hipModuleUnload
    module_function     cuModuleGetFunction                 hipModuleGetFunction
    module_global       cuModuleGetGlobal_v2                hipModuleGetGlobal
    launch              cuLaunchKernel                      hipModuleLaunchKernel
    cuda_retain_context cuDevicePrimaryCtxRetain            -
    cuda_set_context    cuCtxSetCurrent                     -
    cuda_enable_peer    cuCtxEnablePeerAccess               -
    cuda_copy_peer      cuMemcpyPeerAsync                   -
    cuda_occupancy      cuOccupancyMaxPotentialBlockSize    -
    cuda_set_attribute  cuFuncSetAttribute                  -
    cuda_parameter      cuFuncGetParamInfo                  -
    hip_set_device      -                                   hipSetDevice
    hip_enable_peer     -                                   hipDeviceEnablePeerAccess
    hip_copy_peer       -                                   hipMemcpyPeerAsync
    hip_occupancy       -                                   hipModuleOccupancyMaxPotentialBlockSize
    hip_properties      -                                   hipGetDevicePropertiesR0600";

pub struct Driver {
    pub vendor: Vendor,
    pub call: Functions,
}

impl Vendor {
    pub fn pick<T>(self, nvidia: T, amd: T) -> T {
        if self == Self::Nvidia { nvidia } else { amd }
    }

    fn symbol(self, field: &str) -> String {
        let mut row = NAMES
            .lines()
            .map(str::split_ascii_whitespace)
            .find(|row| row.clone().next() == Some(field));
        row.as_mut()
            .and_then(|row| row.nth(self.pick(1, 2)))
            .unwrap_or(field)
            .into()
    }
}

impl Driver {
    /// The library stays loaded: drivers start threads of their own.
    pub fn load(vendor: Vendor) -> Result<Self, String> {
        let amd = [
            "libamdhip64.so.7",
            "libamdhip64.so.6",
            "/opt/rocm/lib/libamdhip64.so.7",
            "/opt/rocm/lib/libamdhip64.so.6",
        ];
        let mut reasons = Vec::new();
        for &name in vendor.pick(&["libcuda.so.1"][..], &amd) {
            // SAFETY: a library of this name is the driver, whose functions have the table's signatures.
            match unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_LOCAL) } {
                Ok(library) => {
                    let library = std::mem::ManuallyDrop::new(library);
                    // SAFETY: as above.
                    return Ok(Self {
                        vendor,
                        call: unsafe { Functions::bind(&library, |field| vendor.symbol(field)) }?,
                    });
                }
                Err(error) => reasons.push(loader_message(&error)),
            }
        }
        // A library that is there but broken says more than those that are absent.
        let telling = reasons.iter().position(|reason| {
            !(reason.contains("libamdhip64") && reason.contains("No such file"))
        });
        Err(reasons.swap_remove(telling.unwrap_or(0)))
    }

    /// The two drivers number these errors alike.
    #[inline]
    pub fn check(&self, status: u32, doing: &'static str) -> Result<()> {
        if status == 0 {
            Ok(())
        } else {
            Err(self.failure(status, doing))
        }
    }

    #[cold]
    fn failure(&self, status: u32, doing: &str) -> crate::Error {
        let code = match status {
            1 | 9 => Code::InvalidValue,
            2 | 701 => Code::OutOfResources,
            101 => Code::InvalidDevice,
            200 | 209 | 218 | 222 | 300 | 302 | 303 => Code::InvalidBinary,
            500 => Code::NotFound,
            712 | 713 => Code::InvalidArgument,
            801 => Code::Unsupported,
            _ => Code::Unknown,
        };
        let mut text = std::ptr::null();
        // SAFETY: on success the driver stores a static C string.
        let text = unsafe {
            ((self.call.error_text)(status, &mut text) == 0 && !text.is_null())
                .then(|| CStr::from_ptr(text))
        };
        let (name, text) = (
            self.vendor.pick("CUDA", "HIP"),
            printable(text.unwrap_or(c"unknown error").to_bytes()),
        );
        code.because(format!("cannot {doing}: {text} ({name} error {status})"))
    }
}

/// An optional function that this call cannot do without.
pub fn needed<F>(function: Option<F>) -> Result<F> {
    function.ok_or_else(|| {
        Code::Unsupported.because("the GPU driver lacks a function that this call needs")
    })
}
