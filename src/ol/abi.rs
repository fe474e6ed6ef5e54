//! The types of `OffloadAPI.h`, laid out as in LLVM 22. Their comments go into the header.
//!
//! A handle's C type is a pointer to a struct that is never defined. Each enum ends in two entries
//! that are not values: `_LAST` follows the last one, and `_FORCE_UINT32` makes the type 32 bits.

#![allow(non_camel_case_types, non_snake_case, dead_code)]

use std::ffi::{c_char, c_void};

pub struct ol_context_impl_t;
/// Declared for compatibility. No call takes one.
pub type ol_context_handle_t = *mut ol_context_impl_t;

pub struct ol_device_impl_t;
/// The host or a GPU, from `olIterateDevices`.
pub type ol_device_handle_t = *mut ol_device_impl_t;

pub struct ol_event_impl_t;
/// A point in a queue, from `olCreateEvent`.
pub type ol_event_handle_t = *mut ol_event_impl_t;

pub struct ol_platform_impl_t;
/// The devices of one driver, from `OL_DEVICE_INFO_PLATFORM`.
pub type ol_platform_handle_t = *mut ol_platform_impl_t;

pub struct ol_program_impl_t;
/// Code that is loaded on one device, from `olCreateProgram`.
pub type ol_program_handle_t = *mut ol_program_impl_t;

pub struct ol_queue_impl_t;
/// Work that runs in order, from `olCreateQueue`.
pub type ol_queue_handle_t = *mut ol_queue_impl_t;

pub struct ol_symbol_impl_t;
/// A program's kernel or variable, from `olGetSymbol`.
pub type ol_symbol_handle_t = *mut ol_symbol_impl_t;

/// Where an allocation lives: pinned on the host, on the device, or reachable from both.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_alloc_type_t {
    OL_ALLOC_TYPE_HOST = 0,
    OL_ALLOC_TYPE_DEVICE = 1,
    OL_ALLOC_TYPE_MANAGED = 2,
    OL_ALLOC_TYPE_LAST = 3,
    OL_ALLOC_TYPE_FORCE_UINT32 = 0x7fffffff,
}

/// The bits of the `_FP_CONFIG` properties.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_device_fp_capability_flag_t {
    OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1,
    OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST = 2,
    OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO = 4,
    OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF = 8,
    OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN = 16,
    OL_DEVICE_FP_CAPABILITY_FLAG_DENORM = 32,
    OL_DEVICE_FP_CAPABILITY_FLAG_FMA = 64,
    OL_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT = 128,
    OL_DEVICE_FP_CAPABILITY_FLAG_LAST = 256,
    OL_DEVICE_FP_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff,
}

/// A device's properties. Names, the UID, the vendor and the driver version are C strings; memory
/// sizes are `uint64_t`; `_PER_DIMENSION` ones are `ol_dimensions_t`; the platform is its handle;
/// the rest have 32 bits.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_device_info_t {
    OL_DEVICE_INFO_TYPE = 0,
    OL_DEVICE_INFO_PLATFORM = 1,
    OL_DEVICE_INFO_NAME = 2,
    OL_DEVICE_INFO_PRODUCT_NAME = 3,
    OL_DEVICE_INFO_UID = 4,
    OL_DEVICE_INFO_VENDOR = 5,
    OL_DEVICE_INFO_DRIVER_VERSION = 6,
    OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE = 7,
    OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION = 8,
    OL_DEVICE_INFO_MAX_WORK_SIZE = 9,
    OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION = 10,
    OL_DEVICE_INFO_VENDOR_ID = 11,
    OL_DEVICE_INFO_NUM_COMPUTE_UNITS = 12,
    OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY = 13,
    OL_DEVICE_INFO_MEMORY_CLOCK_RATE = 14,
    OL_DEVICE_INFO_ADDRESS_BITS = 15,
    OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE = 16,
    OL_DEVICE_INFO_GLOBAL_MEM_SIZE = 17,
    OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE = 18,
    OL_DEVICE_INFO_SINGLE_FP_CONFIG = 19,
    OL_DEVICE_INFO_DOUBLE_FP_CONFIG = 20,
    OL_DEVICE_INFO_HALF_FP_CONFIG = 21,
    OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR = 22,
    OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT = 23,
    OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT = 24,
    OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG = 25,
    OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT = 26,
    OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE = 27,
    OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF = 28,
    OL_DEVICE_INFO_LAST = 29,
    OL_DEVICE_INFO_FORCE_UINT32 = 0x7fffffff,
}

/// The value of `OL_DEVICE_INFO_TYPE`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_device_type_t {
    OL_DEVICE_TYPE_DEFAULT = 0,
    OL_DEVICE_TYPE_ALL = 1,
    OL_DEVICE_TYPE_GPU = 2,
    OL_DEVICE_TYPE_CPU = 3,
    OL_DEVICE_TYPE_HOST = 4,
    OL_DEVICE_TYPE_LAST = 5,
    OL_DEVICE_TYPE_FORCE_UINT32 = 0x7fffffff,
}

/// Why a call failed.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_errc_t {
    OL_ERRC_SUCCESS = 0,
    OL_ERRC_UNKNOWN = 1,
    OL_ERRC_HOST_IO = 2,
    OL_ERRC_INVALID_BINARY = 3,
    OL_ERRC_INVALID_NULL_POINTER = 4,
    OL_ERRC_INVALID_ARGUMENT = 5,
    OL_ERRC_NOT_FOUND = 6,
    OL_ERRC_OUT_OF_RESOURCES = 7,
    OL_ERRC_INVALID_SIZE = 8,
    OL_ERRC_INVALID_ENUMERATION = 9,
    OL_ERRC_HOST_TOOL_NOT_FOUND = 10,
    OL_ERRC_INVALID_VALUE = 11,
    OL_ERRC_UNIMPLEMENTED = 12,
    OL_ERRC_UNSUPPORTED = 13,
    OL_ERRC_ASSEMBLE_FAILURE = 14,
    OL_ERRC_COMPILE_FAILURE = 15,
    OL_ERRC_LINK_FAILURE = 16,
    OL_ERRC_BACKEND_FAILURE = 17,
    OL_ERRC_UNINITIALIZED = 18,
    OL_ERRC_INVALID_NULL_HANDLE = 19,
    OL_ERRC_INVALID_PLATFORM = 20,
    OL_ERRC_INVALID_DEVICE = 21,
    OL_ERRC_INVALID_QUEUE = 22,
    OL_ERRC_INVALID_EVENT = 23,
    OL_ERRC_SYMBOL_KIND = 24,
    OL_ERRC_LAST = 25,
    OL_ERRC_FORCE_UINT32 = 0x7fffffff,
}

/// An event's properties: an `ol_queue_handle_t` and a `bool`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_event_info_t {
    OL_EVENT_INFO_QUEUE = 0,
    OL_EVENT_INFO_IS_COMPLETE = 1,
    OL_EVENT_INFO_LAST = 2,
    OL_EVENT_INFO_FORCE_UINT32 = 0x7fffffff,
}

/// An allocation's properties: an `ol_device_handle_t`, a pointer, a `size_t` and an
/// `ol_alloc_type_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_mem_info_t {
    OL_MEM_INFO_DEVICE = 0,
    OL_MEM_INFO_BASE = 1,
    OL_MEM_INFO_SIZE = 2,
    OL_MEM_INFO_TYPE = 3,
    OL_MEM_INFO_LAST = 4,
    OL_MEM_INFO_FORCE_UINT32 = 0x7fffffff,
}

/// The value of `OL_PLATFORM_INFO_BACKEND`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_platform_backend_t {
    OL_PLATFORM_BACKEND_UNKNOWN = 0,
    OL_PLATFORM_BACKEND_CUDA = 1,
    OL_PLATFORM_BACKEND_AMDGPU = 2,
    OL_PLATFORM_BACKEND_LEVEL_ZERO = 3,
    OL_PLATFORM_BACKEND_HOST = 4,
    OL_PLATFORM_BACKEND_LAST = 5,
    OL_PLATFORM_BACKEND_FORCE_UINT32 = 0x7fffffff,
}

/// A platform's properties: three C strings and an `ol_platform_backend_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_platform_info_t {
    OL_PLATFORM_INFO_NAME = 0,
    OL_PLATFORM_INFO_VENDOR_NAME = 1,
    OL_PLATFORM_INFO_VERSION = 2,
    OL_PLATFORM_INFO_BACKEND = 3,
    OL_PLATFORM_INFO_LAST = 4,
    OL_PLATFORM_INFO_FORCE_UINT32 = 0x7fffffff,
}

/// A queue's properties: an `ol_device_handle_t` and a `bool`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_queue_info_t {
    OL_QUEUE_INFO_DEVICE = 0,
    OL_QUEUE_INFO_EMPTY = 1,
    OL_QUEUE_INFO_LAST = 2,
    OL_QUEUE_INFO_FORCE_UINT32 = 0x7fffffff,
}

/// A symbol's properties: an `ol_symbol_kind_t` and, for variables only, a pointer and a `size_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_symbol_info_t {
    OL_SYMBOL_INFO_KIND = 0,
    OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS = 1,
    OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE = 2,
    OL_SYMBOL_INFO_LAST = 3,
    OL_SYMBOL_INFO_FORCE_UINT32 = 0x7fffffff,
}

/// What `olGetSymbol` is to find.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_symbol_kind_t {
    OL_SYMBOL_KIND_KERNEL = 0,
    OL_SYMBOL_KIND_GLOBAL_VARIABLE = 1,
    OL_SYMBOL_KIND_LAST = 2,
    OL_SYMBOL_KIND_FORCE_UINT32 = 0x7fffffff,
}

/// A set of `ol_device_fp_capability_flag_t`.
pub type ol_device_fp_capability_flags_t = u32;
/// None is defined; pass 0.
pub type ol_memory_register_flags_t = u32;
/// Null on success. An error is never freed, and stays readable for the life of the process.
pub type ol_result_t = *const ol_error_struct_t;
/// Returns whether to go on to the next device.
pub type ol_device_iterate_cb_t =
    Option<unsafe extern "C" fn(Device: ol_device_handle_t, UserData: *mut c_void) -> bool>;
/// Runs on the queue's own thread. It may call the API, but not wait for its own queue.
pub type ol_host_function_cb_t = Option<unsafe extern "C" fn(UserData: *mut c_void)>;

/// Where a call was made. It is accepted, and not used.
#[repr(C)]
pub struct ol_code_location_t {
    pub FunctionName: *const c_char,
    pub SourceFile: *const c_char,
    pub LineNumber: u32,
    pub ColumnNumber: u32,
}

/// A count along each of three axes.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ol_dimensions_t {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

/// What a call that has failed points to.
#[repr(C)]
pub struct ol_error_struct_t {
    pub Code: ol_errc_t,
    /// What was wrong, for a person.
    pub Details: *const c_char,
}

/// How many work-groups a launch has, and how many work items are in each.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ol_kernel_launch_size_args_t {
    /// Ignored: set the dimensions that you do not use to 1.
    pub Dimensions: usize,
    pub NumGroups: ol_dimensions_t,
    pub GroupSize: ol_dimensions_t,
    /// Bytes for each group.
    pub DynSharedMemory: usize,
}
