//! The types that LLVM 23's `OffloadAPI.h` adds or changes. Their comments go into the header.

#![allow(non_camel_case_types, non_snake_case, dead_code)]

use std::ffi::{c_uint, c_void};
use std::mem::MaybeUninit;

pub use crate::ol::abi::*;

/// A device's properties. Names, the UID, the vendor and the driver version are C strings; memory
/// sizes are `uint64_t`; `_PER_DIMENSION` ones are `ol_dimensions_t`; the platform is its handle;
/// `_SUPPORT` ones are `bool`; the rest have 32 bits.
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
    OL_DEVICE_INFO_SINGLE_FP_SUPPORT = 29,
    OL_DEVICE_INFO_DOUBLE_FP_SUPPORT = 30,
    OL_DEVICE_INFO_HALF_FP_SUPPORT = 31,
    OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT = 32,
    OL_DEVICE_INFO_LAST = 33,
    OL_DEVICE_INFO_FORCE_UINT32 = 0x7fffffff,
}

/// The bits of `olCreateEvent`'s flags. Others are ignored.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_event_flags_t {
    OL_EVENT_FLAGS_NONE = 0,
    OL_EVENT_FLAGS_ENABLE_PROFILING = 1,
    OL_EVENT_FLAGS_LAST = 2,
    OL_EVENT_FLAGS_FORCE_UINT32 = 0x7fffffff,
}

/// A launch's properties: the end of the list, and a `bool`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_kernel_launch_prop_type_t {
    OL_KERNEL_LAUNCH_PROP_TYPE_NONE = 0,
    OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE = 1,
    OL_KERNEL_LAUNCH_PROP_TYPE_LAST = 2,
    OL_KERNEL_LAUNCH_PROP_TYPE_FORCE_UINT32 = 0x7fffffff,
}

/// The bits of `olMemPrefetch`'s flags.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_mem_migration_flag_t {
    OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE = 1,
    OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST = 2,
    OL_MEM_MIGRATION_FLAG_LAST = 4,
    OL_MEM_MIGRATION_FLAG_FORCE_UINT32 = 0x7fffffff,
}

/// The bits of the flags of `olMemRegister` and `olMemUnregister`. Others are ignored.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum ol_memory_register_flag_t {
    OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY = 1,
    OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY = 2,
    OL_MEMORY_REGISTER_FLAG_LAST = 4,
    OL_MEMORY_REGISTER_FLAG_FORCE_UINT32 = 0x7fffffff,
}

/// A set of `ol_mem_migration_flag_t`.
pub type ol_mem_migration_flags_t = u32;
/// A set of `ol_memory_register_flag_t`.
pub type ol_memory_register_flags_t = u32;
/// Would answer a device's remote procedure call.
pub type ol_platform_rpc_cb_t =
    Option<unsafe extern "C" fn(Port: *mut c_void, NumLanes: c_uint) -> c_uint>;

/// The platforms that `olInit` is to start. Begin with `OL_INIT_ARGS_INIT`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ol_init_args_t {
    /// The size of this struct.
    pub Size: usize,
    /// 0 means all of them.
    pub NumPlatforms: u32,
    pub Platforms: *const MaybeUninit<ol_platform_backend_t>,
}

/// One of a launch's properties. A list of them ends in `OL_KERNEL_LAUNCH_PROP_END`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ol_kernel_launch_prop_t {
    pub r#type: MaybeUninit<ol_kernel_launch_prop_type_t>,
    /// Points to the value.
    pub data: *mut c_void,
}
