//! The functions of the CUDA driver API and of HIP's module API.
//!
//! The two are alike enough for one table with two sets of names. Fields that start with `cuda_` or
//! `hip_` are those where they differ. Every function returns a [`Status`].

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::os::unix::Library;
use offloadkit_core::target::Vendor;
use offloadkit_sys::function_table::function_table;

use super::constants::{PerVendor, Status};

/// A context, stream, event, module or function. Both drivers also pass addresses in a word.
pub type Handle = usize;

/// A device's unique identifier.
pub type Uuid = [u8; 16];

function_table! {
    pub struct Functions {
        init(c_uint);
        driver_version(*mut c_int);
        device_count(*mut c_int);
        device(*mut c_int, c_int);
        device_name(*mut c_char, c_int, c_int);
        device_uuid(*mut Uuid, c_int);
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
        launch(
            Handle,                 // the function
            c_uint, c_uint, c_uint, // the number of groups
            c_uint, c_uint, c_uint, // the size of a group
            c_uint,                 // dynamic shared memory
            Handle,                 // the stream
            *const usize,           // `kernelParams`, a pointer for each argument
            *const usize            // `extra`, a list of keys and values
        );
    }
    optional {
        // The same parameters as `launch`, but for `extra`.
        launch_cooperative(
            Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const usize
        );
        event_elapsed_time(*mut f32, Handle, Handle);
        prefetch(usize, usize, c_int, Handle);
        groups_per_unit(*mut c_int, Handle, c_int, usize);
        pointer_attribute(*mut c_int, c_int, usize);
        error_text(Status, *mut *const c_char);
        cuda_instance_uuid(*mut Uuid, c_int);
        cuda_retain_context(*mut Handle, c_int);
        cuda_set_context(Handle);
        cuda_enable_peer(Handle, c_uint);
        cuda_copy_peer(usize, Handle, usize, Handle, usize, Handle);
        cuda_occupancy(*mut c_int, *mut c_int, Handle, *const c_void, usize, c_int);
        cuda_get_attribute(*mut c_int, c_int, Handle);
        cuda_set_attribute(Handle, c_int, c_int);
        cuda_parameter(Handle, usize, *mut usize, *mut usize);
        hip_set_device(c_int);
        hip_enable_peer(c_int, c_uint);
        hip_copy_peer(usize, c_int, usize, c_int, usize, Handle);
        hip_occupancy(*mut c_int, *mut c_int, Handle, usize, c_int);
        hip_properties(*mut c_void, c_int);
        hip_5_properties(*mut c_void, c_int);
    }
}

/// Each field of [`Functions`], with its CUDA name and its HIP name. A dash marks a missing one.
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
    cuda_instance_uuid  cuDeviceGetUuid_v2                  -
    launch_cooperative  cuLaunchCooperativeKernel           hipModuleLaunchCooperativeKernel
    event_elapsed_time  cuEventElapsedTime                  hipEventElapsedTime
    prefetch            cuMemPrefetchAsync                  hipMemPrefetchAsync
    groups_per_unit     cuOccupancyMaxActiveBlocksPerMultiprocessor hipModuleOccupancyMaxActiveBlocksPerMultiprocessor
    pointer_attribute   cuPointerGetAttribute               hipPointerGetAttribute
    cuda_retain_context cuDevicePrimaryCtxRetain            -
    cuda_set_context    cuCtxSetCurrent                     -
    cuda_enable_peer    cuCtxEnablePeerAccess               -
    cuda_copy_peer      cuMemcpyPeerAsync                   -
    cuda_occupancy      cuOccupancyMaxPotentialBlockSize    -
    cuda_get_attribute  cuFuncGetAttribute                  -
    cuda_set_attribute  cuFuncSetAttribute                  -
    cuda_parameter      cuFuncGetParamInfo                  -
    hip_set_device      -                                   hipSetDevice
    hip_enable_peer     -                                   hipDeviceEnablePeerAccess
    hip_copy_peer       -                                   hipMemcpyPeerAsync
    hip_occupancy       -                                   hipModuleOccupancyMaxPotentialBlockSize
    hip_5_properties    -                                   hipGetDeviceProperties
    hip_properties      -                                   hipGetDevicePropertiesR0600";

impl Functions {
    /// Finds the functions in a vendor's driver, or says which one is missing.
    ///
    /// # Safety
    /// The library is that vendor's driver, and is never unloaded.
    pub unsafe fn of_driver(library: &Library, vendor: Vendor) -> Result<Self, String> {
        // SAFETY: `NAMES` pairs each field with a function of its signature, and the caller vouches
        // for the library.
        unsafe { Self::bind(library, |field| symbol_name(field, vendor).into()) }
    }
}

fn symbol_name(field: &str, vendor: Vendor) -> &'static str {
    for row in NAMES.lines() {
        let mut columns = row.split_ascii_whitespace();
        if columns.next() == Some(field)
            && let Some(cuda) = columns.next()
            && let Some(hip) = columns.next()
        {
            return PerVendor { cuda, hip }.of(vendor);
        }
    }
    unreachable!("{field} has no row in the table of names")
}
