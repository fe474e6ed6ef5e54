//! A GPU's kernels: checking a launch, starting it, and choosing a group size.

use std::ptr;
use std::sync::Arc;

use super::amd_kernels::KernelMetadata;
use super::constants::{Vendor, launch_param};
use super::device::Gpu;
use super::functions::Handle;
use super::limits::Limits;
use super::signature::Signature;
use crate::backend::{Function, LaunchSize, Module};
use crate::{Error, ErrorKind, Result};

/// A kernel in a loaded module.
pub struct GpuKernel {
    gpu: &'static Gpu,
    handle: Handle,
    /// Its parameters, unless neither its image nor its driver tells them.
    signature: Option<Signature>,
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
        let signature = match &metadata {
            Some(metadata) => Some(Signature::from_metadata(metadata)),
            // SAFETY: passed on to the caller.
            None => unsafe { Signature::from_driver(gpu, handle) },
        };
        Ok(Self {
            gpu,
            handle,
            signature,
            limits,
            _module: module,
        })
    }

    /// Starts the kernel.
    ///
    /// # Safety
    /// `stream` is a live stream of the kernel's GPU. The arguments suit the kernel, and the launch
    /// has passed [`Function::check_launch`].
    pub unsafe fn launch(&self, stream: Handle, arguments: &[u8], size: &LaunchSize) -> Result<()> {
        self.limits.allow_shared_memory(size.shared_memory)?;
        let unpadded = match &self.signature {
            Some(signature) => signature.trim(arguments),
            None => arguments,
        };
        // SAFETY: the module keeps the function, and the caller vouches for the rest.
        unsafe { launch_function(self.gpu, self.handle, stream, unpadded, size) }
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
        if let Some(signature) = &self.signature {
            signature.check_struct(arguments)?;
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
