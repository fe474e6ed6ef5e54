//! The numbers of the two drivers' interfaces, under the names that their headers give them.
//!
//! A name is CUDA's, from `cuda.h`, without the prefix of its group. Its comment gives HIP's, from
//! `hip_runtime_api.h`. A plain number is the same in both.

use std::ffi::{c_int, c_uint};

use offloadkit_core::target::Vendor;

/// A value that differs between the two drivers.
#[derive(Clone, Copy)]
pub struct PerVendor<T> {
    pub cuda: T,
    pub hip: T,
}

impl<T> PerVendor<T> {
    pub fn of(self, vendor: Vendor) -> T {
        match vendor {
            Vendor::Nvidia => self.cuda,
            Vendor::Amd => self.hip,
        }
    }
}

/// `CU_DEVICE_CPU` and `hipCpuDeviceId`: the host, in place of a device's number.
pub const DEVICE_CPU: c_int = -1;

/// `CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL`, `HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL`.
pub const POINTER_DEVICE_ORDINAL: c_int = 9;

/// What a driver's function returns: `CUresult` or `hipError_t`.
pub type Status = u32;

/// `CUDA_ERROR_*` and `hipError*`.
pub mod status {
    use super::Status;

    /// `CUDA_SUCCESS` and `hipSuccess`.
    pub const SUCCESS: Status = 0;
    /// `hipErrorInvalidValue`.
    pub const INVALID_VALUE: Status = 1;
    /// `hipErrorOutOfMemory`.
    pub const OUT_OF_MEMORY: Status = 2;
    /// `CUDA_ERROR_NOT_INITIALIZED`, `hipErrorNotInitialized`.
    pub const NOT_INITIALIZED: Status = 3;
    /// `hipErrorInvalidConfiguration`, which CUDA's driver does not have.
    pub const INVALID_CONFIGURATION: Status = 9;
    /// `hipErrorInvalidDevice`.
    pub const INVALID_DEVICE: Status = 101;
    /// `hipErrorInvalidImage`.
    pub const INVALID_IMAGE: Status = 200;
    /// `hipErrorNoBinaryForGpu`.
    pub const NO_BINARY_FOR_GPU: Status = 209;
    /// `hipErrorInvalidKernelFile`.
    pub const INVALID_PTX: Status = 218;
    /// CUDA only.
    pub const UNSUPPORTED_PTX_VERSION: Status = 222;
    /// `hipErrorInvalidSource`.
    pub const INVALID_SOURCE: Status = 300;
    /// `hipErrorSharedObjectSymbolNotFound`.
    pub const SHARED_OBJECT_SYMBOL_NOT_FOUND: Status = 302;
    /// `hipErrorSharedObjectInitFailed`.
    pub const SHARED_OBJECT_INIT_FAILED: Status = 303;
    /// `hipErrorNotFound`.
    pub const NOT_FOUND: Status = 500;
    /// `hipErrorNotReady`. It is how a query says "not yet", and no failure.
    pub const NOT_READY: Status = 600;
    /// `hipErrorLaunchOutOfResources`.
    pub const LAUNCH_OUT_OF_RESOURCES: Status = 701;
    /// `hipErrorHostMemoryAlreadyRegistered`.
    pub const HOST_MEMORY_ALREADY_REGISTERED: Status = 712;
    /// `hipErrorHostMemoryNotRegistered`.
    pub const HOST_MEMORY_NOT_REGISTERED: Status = 713;
    /// `hipErrorCooperativeLaunchTooLarge`.
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Status = 720;
    /// `hipErrorNotSupported`.
    pub const NOT_SUPPORTED: Status = 801;
}

/// `CU_DEVICE_ATTRIBUTE_*` and `hipDeviceAttribute*`.
pub mod device_attribute {
    use super::{PerVendor, c_int};

    pub type Attribute = PerVendor<c_int>;

    /// `hipDeviceAttributeMaxThreadsPerBlock`.
    pub const MAX_THREADS_PER_BLOCK: Attribute = Attribute { cuda: 1, hip: 56 };
    /// `hipDeviceAttributeMaxBlockDimX`.
    pub const MAX_BLOCK_DIM_X: Attribute = Attribute { cuda: 2, hip: 26 };
    /// `hipDeviceAttributeMaxBlockDimY`.
    pub const MAX_BLOCK_DIM_Y: Attribute = Attribute { cuda: 3, hip: 27 };
    /// `hipDeviceAttributeMaxBlockDimZ`.
    pub const MAX_BLOCK_DIM_Z: Attribute = Attribute { cuda: 4, hip: 28 };
    /// `hipDeviceAttributeMaxGridDimX`.
    pub const MAX_GRID_DIM_X: Attribute = Attribute { cuda: 5, hip: 29 };
    /// `hipDeviceAttributeMaxGridDimY`.
    pub const MAX_GRID_DIM_Y: Attribute = Attribute { cuda: 6, hip: 30 };
    /// `hipDeviceAttributeMaxGridDimZ`.
    pub const MAX_GRID_DIM_Z: Attribute = Attribute { cuda: 7, hip: 31 };
    /// `hipDeviceAttributeMaxSharedMemoryPerBlock`.
    pub const MAX_SHARED_MEMORY_PER_BLOCK: Attribute = Attribute { cuda: 8, hip: 74 };
    /// `hipDeviceAttributeClockRate`, in kHz.
    pub const CLOCK_RATE: Attribute = Attribute { cuda: 13, hip: 5 };
    /// `hipDeviceAttributeMultiprocessorCount`.
    pub const MULTIPROCESSOR_COUNT: Attribute = Attribute { cuda: 16, hip: 63 };
    /// `hipDeviceAttributeMemoryClockRate`, in kHz.
    pub const MEMORY_CLOCK_RATE: Attribute = Attribute { cuda: 36, hip: 60 };
    /// `hipDeviceAttributeCooperativeLaunch`.
    pub const COOPERATIVE_LAUNCH: Attribute = Attribute { cuda: 95, hip: 10 };

    /// Asked of CUDA only.
    pub const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
    /// Asked of CUDA only.
    pub const COMPUTE_CAPABILITY_MINOR: c_int = 76;
}

/// `CU_FUNC_ATTRIBUTE_*`, which is used for CUDA only.
pub mod function_attribute {
    use super::c_int;

    /// The shared memory that a kernel declares itself.
    pub const SHARED_SIZE_BYTES: c_int = 1;
    pub const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
}

/// `CU_LAUNCH_PARAM_*` and `HIP_LAUNCH_PARAM_*`: the keys of a launch's `extra` list.
pub mod launch_param {
    use super::PerVendor;

    pub const BUFFER_POINTER: usize = 1;
    pub const BUFFER_SIZE: usize = 2;
    pub const END: PerVendor<usize> = PerVendor { cuda: 0, hip: 3 };
}

/// Flags, which CUDA's header prefixes with `CU_`.
pub mod flag {
    use super::c_uint;

    /// For a call that defines no flags, or of whose flags none is wanted.
    pub const NONE: c_uint = 0;
    /// `hipHostMallocPortable`: pinned for every device.
    pub const MEMHOSTALLOC_PORTABLE: c_uint = 1;
    /// `hipHostMallocMapped`: kernels can reach it.
    pub const MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
    /// `hipHostRegisterPortable`: pinned for every device.
    pub const MEMHOSTREGISTER_PORTABLE: c_uint = 1;
    /// `hipHostRegisterMapped`: kernels can reach it.
    pub const MEMHOSTREGISTER_DEVICEMAP: c_uint = 2;
    /// `hipMemAttachGlobal`: managed memory that every stream may use.
    pub const MEM_ATTACH_GLOBAL: c_uint = 1;
    /// `hipStreamNonBlocking`: not ordered with the driver's default stream.
    pub const STREAM_NON_BLOCKING: c_uint = 1;
    /// `hipEventDisableTiming`.
    pub const EVENT_DISABLE_TIMING: c_uint = 2;
}
