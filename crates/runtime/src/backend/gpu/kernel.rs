//! A GPU's kernels: checking a launch, starting it, and choosing a group size.

use std::ptr;
use std::sync::Arc;

use super::amd_kernels::KernelMetadata;
use super::constants::{Vendor, launch_param, status};
use super::device::Gpu;
use super::functions::Handle;
use super::limits::Limits;
use crate::backend::{Function, LaunchSize, Module};
use crate::{Error, ErrorKind, Result};

/// A kernel in a loaded module.
pub struct GpuKernel {
    gpu: &'static Gpu,
    handle: Handle,
    /// What its image says about it, on an AMD GPU.
    metadata: Option<KernelMetadata>,
    /// The size of its arguments without tail padding, which CUDA refuses. Only CUDA 12.4 and later
    /// can tell.
    arguments_size: Option<usize>,
    limits: Limits,
    /// Keeps the handle valid.
    _module: Arc<dyn Module>,
}

impl GpuKernel {
    /// # Safety
    /// `handle` is a function of `module`, which is loaded on `gpu`.
    pub unsafe fn new(
        gpu: &'static Gpu,
        module: Arc<dyn Module>,
        handle: Handle,
        metadata: Option<KernelMetadata>,
    ) -> Result<Self> {
        // SAFETY: the kernel keeps the module for as long as the limits.
        let limits = unsafe { Limits::read(gpu, handle, metadata.as_ref()) }?;
        let mut kernel = Self {
            gpu,
            handle,
            metadata,
            arguments_size: None,
            limits,
            _module: module,
        };
        kernel.arguments_size = kernel.measure_arguments();
        Ok(kernel)
    }

    /// Starts the kernel.
    ///
    /// # Safety
    /// `stream` is a live stream of the kernel's GPU. The arguments suit the kernel, and the launch
    /// has passed [`Function::check_launch`].
    pub unsafe fn launch(&self, stream: Handle, arguments: &[u8], size: &LaunchSize) -> Result<()> {
        self.limits.allow_shared_memory(size.shared_memory)?;
        let unpadded = match self.arguments_size {
            Some(length) => &arguments[..length],
            None => arguments,
        };
        // SAFETY: the module keeps the function, and the caller vouches for the rest.
        unsafe { launch_function(self.gpu, self.handle, stream, unpadded, size) }
    }

    /// Where the last parameter ends, if the driver can tell.
    fn measure_arguments(&self) -> Option<usize> {
        let get_parameter = self.gpu.driver.functions.cuda_parameter?;
        let mut end = 0;
        // There is no call for the number of parameters; asking for one too many fails.
        for index in 0.. {
            let mut offset = 0;
            let mut size = 0;
            // SAFETY: the module keeps the function, and the outputs are locals.
            let status = unsafe { get_parameter(self.handle, index, &mut offset, &mut size) };
            if status != status::SUCCESS {
                break;
            }
            end = offset + size;
        }
        Some(end)
    }

    /// Whether the driver can launch this many work items along one axis.
    fn can_count_items(&self, groups: u32, group_size: u32) -> bool {
        match groups.checked_mul(group_size) {
            Some(items) => items > 0,
            // AMD's GPUs count an axis's work items in 32 bits. NVIDIA's count its groups.
            None => self.gpu.vendor() == Vendor::Nvidia,
        }
    }
}

impl Function for GpuKernel {
    fn check_launch(&self, arguments: &[u8], size: &LaunchSize) -> Result<()> {
        if arguments.len() < self.arguments_size.unwrap_or(0) {
            let message = "the kernel takes more bytes of arguments";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        for (groups, group_size) in size.groups.into_iter().zip(size.group_size) {
            if !self.can_count_items(groups, group_size) {
                let message = "a dimension has no work items, or more than the device can count";
                return Err(Error::new(ErrorKind::InvalidValue, message));
            }
        }
        self.limits.check(size)
    }

    fn best_group_size(&self, shared_memory: usize) -> Result<usize> {
        self.limits.best_group_size(shared_memory)
    }
}

/// Starts a function. The driver copies the arguments before it returns.
///
/// # Safety
/// `function` and `stream` are live objects of `gpu`, and the arguments suit the function.
#[inline]
pub unsafe fn launch_function(
    gpu: &Gpu,
    function: Handle,
    stream: Handle,
    arguments: &[u8],
    size: &LaunchSize,
) -> Result<()> {
    // The drivers take either a pointer for each argument or, through `extra`, one struct.
    let no_argument_pointers = ptr::null_mut();
    let length = arguments.len();
    let argument_struct = [
        launch_param::BUFFER_POINTER,
        arguments.as_ptr().expose_provenance(),
        launch_param::BUFFER_SIZE,
        ptr::from_ref(&length).expose_provenance(),
        launch_param::END.of(gpu.vendor()),
    ];
    let extra = if arguments.is_empty() {
        ptr::null()
    } else {
        argument_struct.as_ptr()
    };
    gpu.call("launch the kernel", |driver| {
        // SAFETY: `extra` and what it points to outlive the call. The caller vouches for the rest.
        unsafe {
            (driver.launch)(
                function,
                size.groups[0],
                size.groups[1],
                size.groups[2],
                size.group_size[0],
                size.group_size[1],
                size.group_size[2],
                size.shared_memory as u32,
                stream,
                no_argument_pointers,
                extra,
            )
        }
    })
}
