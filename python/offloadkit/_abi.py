# Generated from OffloadKit's sources, as the C headers are; do not edit.
"""The constants, types and functions of offloadkit.h and of LLVM 23's OffloadAPI.h."""

import ctypes
from typing import Any

SIZE_MAX = ctypes.c_size_t(-1).value
OLK_ANY_BUNDLE = SIZE_MAX

# olk_status_t
OLK_SUCCESS = 0
OLK_INVALID_ARGUMENT = 1
OLK_NOT_FOUND = 2
OLK_BAD_INPUT = 3
OLK_IO_ERROR = 4
OLK_OUT_OF_MEMORY = 5
OLK_BUFFER_TOO_SMALL = 6
OLK_INTERNAL_ERROR = 7

# olk_compression_t
OLK_COMPRESSION_NONE = 0
OLK_COMPRESSION_ZLIB = 1
OLK_COMPRESSION_ZSTD = 2
OLK_COMPRESSION_LZ4 = 3
OLK_COMPRESSION_XZ = 4

# ol_alloc_type_t
OL_ALLOC_TYPE_HOST = 0
OL_ALLOC_TYPE_DEVICE = 1
OL_ALLOC_TYPE_MANAGED = 2

# ol_device_fp_capability_flag_t
OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1
OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST = 2
OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO = 4
OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF = 8
OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN = 16
OL_DEVICE_FP_CAPABILITY_FLAG_DENORM = 32
OL_DEVICE_FP_CAPABILITY_FLAG_FMA = 64
OL_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT = 128

# ol_device_type_t
OL_DEVICE_TYPE_DEFAULT = 0
OL_DEVICE_TYPE_ALL = 1
OL_DEVICE_TYPE_GPU = 2
OL_DEVICE_TYPE_CPU = 3
OL_DEVICE_TYPE_HOST = 4

# ol_errc_t
OL_ERRC_SUCCESS = 0
OL_ERRC_UNKNOWN = 1
OL_ERRC_HOST_IO = 2
OL_ERRC_INVALID_BINARY = 3
OL_ERRC_INVALID_NULL_POINTER = 4
OL_ERRC_INVALID_ARGUMENT = 5
OL_ERRC_NOT_FOUND = 6
OL_ERRC_OUT_OF_RESOURCES = 7
OL_ERRC_INVALID_SIZE = 8
OL_ERRC_INVALID_ENUMERATION = 9
OL_ERRC_HOST_TOOL_NOT_FOUND = 10
OL_ERRC_INVALID_VALUE = 11
OL_ERRC_UNIMPLEMENTED = 12
OL_ERRC_UNSUPPORTED = 13
OL_ERRC_ASSEMBLE_FAILURE = 14
OL_ERRC_COMPILE_FAILURE = 15
OL_ERRC_LINK_FAILURE = 16
OL_ERRC_BACKEND_FAILURE = 17
OL_ERRC_UNINITIALIZED = 18
OL_ERRC_INVALID_NULL_HANDLE = 19
OL_ERRC_INVALID_PLATFORM = 20
OL_ERRC_INVALID_DEVICE = 21
OL_ERRC_INVALID_QUEUE = 22
OL_ERRC_INVALID_EVENT = 23
OL_ERRC_SYMBOL_KIND = 24

# ol_event_info_t
OL_EVENT_INFO_QUEUE = 0
OL_EVENT_INFO_IS_COMPLETE = 1

# ol_mem_info_t
OL_MEM_INFO_DEVICE = 0
OL_MEM_INFO_BASE = 1
OL_MEM_INFO_SIZE = 2
OL_MEM_INFO_TYPE = 3

# ol_platform_backend_t
OL_PLATFORM_BACKEND_UNKNOWN = 0
OL_PLATFORM_BACKEND_CUDA = 1
OL_PLATFORM_BACKEND_AMDGPU = 2
OL_PLATFORM_BACKEND_LEVEL_ZERO = 3
OL_PLATFORM_BACKEND_HOST = 4

# ol_platform_info_t
OL_PLATFORM_INFO_NAME = 0
OL_PLATFORM_INFO_VENDOR_NAME = 1
OL_PLATFORM_INFO_VERSION = 2
OL_PLATFORM_INFO_BACKEND = 3

# ol_queue_info_t
OL_QUEUE_INFO_DEVICE = 0
OL_QUEUE_INFO_EMPTY = 1

# ol_symbol_info_t
OL_SYMBOL_INFO_KIND = 0
OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS = 1
OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE = 2

# ol_symbol_kind_t
OL_SYMBOL_KIND_KERNEL = 0
OL_SYMBOL_KIND_GLOBAL_VARIABLE = 1

# ol_device_info_t
OL_DEVICE_INFO_TYPE = 0
OL_DEVICE_INFO_PLATFORM = 1
OL_DEVICE_INFO_NAME = 2
OL_DEVICE_INFO_PRODUCT_NAME = 3
OL_DEVICE_INFO_UID = 4
OL_DEVICE_INFO_VENDOR = 5
OL_DEVICE_INFO_DRIVER_VERSION = 6
OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE = 7
OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION = 8
OL_DEVICE_INFO_MAX_WORK_SIZE = 9
OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION = 10
OL_DEVICE_INFO_VENDOR_ID = 11
OL_DEVICE_INFO_NUM_COMPUTE_UNITS = 12
OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY = 13
OL_DEVICE_INFO_MEMORY_CLOCK_RATE = 14
OL_DEVICE_INFO_ADDRESS_BITS = 15
OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE = 16
OL_DEVICE_INFO_GLOBAL_MEM_SIZE = 17
OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE = 18
OL_DEVICE_INFO_SINGLE_FP_CONFIG = 19
OL_DEVICE_INFO_DOUBLE_FP_CONFIG = 20
OL_DEVICE_INFO_HALF_FP_CONFIG = 21
OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR = 22
OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT = 23
OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT = 24
OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG = 25
OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT = 26
OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE = 27
OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF = 28
OL_DEVICE_INFO_SINGLE_FP_SUPPORT = 29
OL_DEVICE_INFO_DOUBLE_FP_SUPPORT = 30
OL_DEVICE_INFO_HALF_FP_SUPPORT = 31
OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT = 32

# ol_event_flags_t
OL_EVENT_FLAGS_NONE = 0
OL_EVENT_FLAGS_ENABLE_PROFILING = 1

# ol_kernel_launch_prop_type_t
OL_KERNEL_LAUNCH_PROP_TYPE_NONE = 0
OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE = 1

# ol_mem_migration_flag_t
OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE = 1
OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST = 2

# ol_memory_register_flag_t
OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY = 1
OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY = 2


class olk_entry_t(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("bundle", ctypes.c_size_t),
        ("id", ctypes.c_char_p),
        ("target", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
        ("compression", ctypes.c_uint32),
    )


class ol_error_struct_t(ctypes.Structure):
    _fields_ = (
        ("Code", ctypes.c_uint32),
        ("Details", ctypes.c_char_p),
    )


class ol_init_args_t(ctypes.Structure):
    _fields_ = (
        ("Size", ctypes.c_size_t),
        ("NumPlatforms", ctypes.c_uint32),
        ("Platforms", ctypes.POINTER(ctypes.c_uint32)),
    )


class ol_dimensions_t(ctypes.Structure):
    _fields_ = (
        ("x", ctypes.c_uint32),
        ("y", ctypes.c_uint32),
        ("z", ctypes.c_uint32),
    )


class ol_kernel_launch_size_args_t(ctypes.Structure):
    _fields_ = (
        ("Dimensions", ctypes.c_size_t),
        ("NumGroups", ol_dimensions_t),
        ("GroupSize", ol_dimensions_t),
        ("DynSharedMemory", ctypes.c_size_t),
    )


class ol_kernel_launch_prop_t(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_uint32),
        ("data", ctypes.c_void_p),
    )


olk_binary_t = ctypes.c_uint64
ol_result_t = ctypes.POINTER(ol_error_struct_t)
ol_device_handle_t = ctypes.c_void_p
ol_device_iterate_cb_t = ctypes.CFUNCTYPE(ctypes.c_bool, ol_device_handle_t, ctypes.c_void_p)
ol_platform_handle_t = ctypes.c_void_p
ol_memory_register_flags_t = ctypes.c_uint32
ol_queue_handle_t = ctypes.c_void_p
ol_program_handle_t = ctypes.c_void_p
ol_symbol_handle_t = ctypes.c_void_p
ol_event_handle_t = ctypes.c_void_p
ol_host_function_cb_t = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
ol_platform_rpc_cb_t = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_uint)
ol_mem_migration_flags_t = ctypes.c_uint32

# Each function's result, and then its parameters.
OLK_FUNCTIONS: dict[str, list[Any]] = {
    "olk_open_path": [ctypes.c_uint32, ctypes.c_char_p, ctypes.POINTER(olk_binary_t)],
    "olk_open_memory": [ctypes.c_uint32, ctypes.c_void_p, ctypes.c_size_t, ctypes.POINTER(olk_binary_t)],
    "olk_open_bundle": [ctypes.c_uint32, ctypes.c_void_p, ctypes.POINTER(olk_binary_t)],
    "olk_close": [ctypes.c_uint32, olk_binary_t],
    "olk_entry_count": [ctypes.c_uint32, olk_binary_t, ctypes.POINTER(ctypes.c_size_t)],
    "olk_get_entry": [ctypes.c_uint32, olk_binary_t, ctypes.c_size_t, ctypes.POINTER(olk_entry_t)],
    "olk_entry_kpack_key": [ctypes.c_uint32, olk_binary_t, ctypes.c_size_t, ctypes.POINTER(ctypes.c_char_p)],
    "olk_read_entry": [
        ctypes.c_uint32,
        olk_binary_t,
        ctypes.c_size_t,
        ctypes.c_void_p,
        ctypes.POINTER(ctypes.c_size_t),
    ],
    "olk_select_entry": [
        ctypes.c_uint32,
        olk_binary_t,
        ctypes.c_size_t,
        ctypes.c_char_p,
        ctypes.POINTER(ctypes.c_size_t),
    ],
    "olk_select_all": [
        ctypes.c_uint32,
        olk_binary_t,
        ctypes.c_char_p,
        ctypes.POINTER(ctypes.c_size_t),
        ctypes.POINTER(ctypes.c_size_t),
    ],
    "olk_entry_metadata": [
        ctypes.c_uint32,
        olk_binary_t,
        ctypes.c_size_t,
        ctypes.c_char_p,
        ctypes.POINTER(ctypes.c_size_t),
    ],
    "olk_device_target": [ctypes.c_uint32, ctypes.c_void_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_size_t)],
    "olk_last_error": [ctypes.c_char_p],
    "olk_version": [ctypes.c_char_p],
}

OL_FUNCTIONS: dict[str, list[Any]] = {
    "olInit": [ol_result_t, ctypes.POINTER(ol_init_args_t)],
    "olShutDown": [ol_result_t],
    "olIterateDevices": [ol_result_t, ol_device_iterate_cb_t, ctypes.c_void_p],
    "olGetPlatformInfo": [ol_result_t, ol_platform_handle_t, ctypes.c_uint32, ctypes.c_size_t, ctypes.c_void_p],
    "olGetPlatformInfoSize": [ol_result_t, ol_platform_handle_t, ctypes.c_uint32, ctypes.POINTER(ctypes.c_size_t)],
    "olGetDeviceInfo": [ol_result_t, ol_device_handle_t, ctypes.c_uint32, ctypes.c_size_t, ctypes.c_void_p],
    "olGetDeviceInfoSize": [ol_result_t, ol_device_handle_t, ctypes.c_uint32, ctypes.POINTER(ctypes.c_size_t)],
    "olMemAlloc": [ol_result_t, ol_device_handle_t, ctypes.c_uint32, ctypes.c_size_t, ctypes.POINTER(ctypes.c_void_p)],
    "olMemFree": [ol_result_t, ctypes.c_void_p],
    "olMemRegister": [
        ol_result_t,
        ol_device_handle_t,
        ctypes.c_void_p,
        ctypes.c_size_t,
        ol_memory_register_flags_t,
        ctypes.POINTER(ctypes.c_void_p),
    ],
    "olMemUnregister": [ol_result_t, ol_device_handle_t, ctypes.c_void_p, ol_memory_register_flags_t],
    "olMemcpy": [
        ol_result_t,
        ol_queue_handle_t,
        ctypes.c_void_p,
        ol_device_handle_t,
        ctypes.c_void_p,
        ol_device_handle_t,
        ctypes.c_size_t,
    ],
    "olMemFill": [ol_result_t, ol_queue_handle_t, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_size_t],
    "olGetMemInfo": [ol_result_t, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_size_t, ctypes.c_void_p],
    "olGetMemInfoSize": [ol_result_t, ctypes.c_void_p, ctypes.c_uint32, ctypes.POINTER(ctypes.c_size_t)],
    "olCreateProgram": [
        ol_result_t,
        ol_device_handle_t,
        ctypes.c_void_p,
        ctypes.c_size_t,
        ctypes.POINTER(ol_program_handle_t),
    ],
    "olIsValidBinary": [
        ol_result_t,
        ol_device_handle_t,
        ctypes.c_void_p,
        ctypes.c_size_t,
        ctypes.POINTER(ctypes.c_bool),
    ],
    "olDestroyProgram": [ol_result_t, ol_program_handle_t],
    "olGetSymbol": [
        ol_result_t,
        ol_program_handle_t,
        ctypes.c_char_p,
        ctypes.c_uint32,
        ctypes.POINTER(ol_symbol_handle_t),
    ],
    "olLaunchKernel": [
        ol_result_t,
        ol_queue_handle_t,
        ol_device_handle_t,
        ol_symbol_handle_t,
        ctypes.POINTER(ol_kernel_launch_size_args_t),
        ctypes.POINTER(ol_kernel_launch_prop_t),
        ctypes.c_size_t,
        ctypes.POINTER(ctypes.c_void_p),
        ctypes.POINTER(ctypes.c_size_t),
    ],
    "olCalculateOptimalOccupancy": [
        ol_result_t,
        ol_device_handle_t,
        ol_symbol_handle_t,
        ctypes.c_size_t,
        ctypes.POINTER(ctypes.c_size_t),
    ],
    "olGetSymbolInfo": [ol_result_t, ol_symbol_handle_t, ctypes.c_uint32, ctypes.c_size_t, ctypes.c_void_p],
    "olGetSymbolInfoSize": [ol_result_t, ol_symbol_handle_t, ctypes.c_uint32, ctypes.POINTER(ctypes.c_size_t)],
    "olCreateQueue": [ol_result_t, ol_device_handle_t, ctypes.POINTER(ol_queue_handle_t)],
    "olDestroyQueue": [ol_result_t, ol_queue_handle_t],
    "olSyncQueue": [ol_result_t, ol_queue_handle_t],
    "olWaitEvents": [ol_result_t, ol_queue_handle_t, ctypes.POINTER(ol_event_handle_t), ctypes.c_size_t],
    "olLaunchHostFunction": [ol_result_t, ol_queue_handle_t, ol_host_function_cb_t, ctypes.c_void_p],
    "olCreateEvent": [ol_result_t, ol_queue_handle_t, ctypes.c_uint32, ctypes.POINTER(ol_event_handle_t)],
    "olDestroyEvent": [ol_result_t, ol_event_handle_t],
    "olSyncEvent": [ol_result_t, ol_event_handle_t],
    "olGetQueueInfo": [ol_result_t, ol_queue_handle_t, ctypes.c_uint32, ctypes.c_size_t, ctypes.c_void_p],
    "olGetQueueInfoSize": [ol_result_t, ol_queue_handle_t, ctypes.c_uint32, ctypes.POINTER(ctypes.c_size_t)],
    "olGetEventInfo": [ol_result_t, ol_event_handle_t, ctypes.c_uint32, ctypes.c_size_t, ctypes.c_void_p],
    "olGetEventInfoSize": [ol_result_t, ol_event_handle_t, ctypes.c_uint32, ctypes.POINTER(ctypes.c_size_t)],
    "olPlatformRegisterRPCCallback": [ol_result_t, ol_platform_handle_t, ol_platform_rpc_cb_t],
    "olMemAllocAligned": [
        ol_result_t,
        ol_device_handle_t,
        ctypes.c_uint32,
        ctypes.c_size_t,
        ctypes.c_size_t,
        ctypes.POINTER(ctypes.c_void_p),
    ],
    "olMemPrefetch": [
        ol_result_t,
        ol_queue_handle_t,
        ctypes.c_size_t,
        ctypes.POINTER(ctypes.c_void_p),
        ctypes.POINTER(ctypes.c_size_t),
        ol_mem_migration_flags_t,
    ],
    "olGetKernelMaxCooperativeGroupCount": [
        ol_result_t,
        ol_device_handle_t,
        ol_symbol_handle_t,
        ctypes.POINTER(ol_kernel_launch_size_args_t),
        ctypes.POINTER(ctypes.c_uint32),
    ],
    "olQueryQueue": [ol_result_t, ol_queue_handle_t, ctypes.POINTER(ctypes.c_bool)],
    "olGetEventElapsedTime": [ol_result_t, ol_event_handle_t, ol_event_handle_t, ctypes.POINTER(ctypes.c_float)],
}
