//! A GPU's kernels: checking a launch, starting it, and choosing a group size.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use offloadkit_core::target::Vendor;

use super::amd_kernels::KernelMetadata;
use super::constants::launch_param;
use super::device::Gpu;
use super::driver::required;
use super::functions::Handle;
use super::limits::Limits;
use super::signature::Signature;
use crate::backend::{ArgumentList, Arguments, Function, LaunchSize, Module};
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
    pub unsafe fn launch(
        &self,
        stream: Handle,
        arguments: Arguments<'_>,
        size: &LaunchSize,
    ) -> Result<()> {
        self.limits.allow_shared_memory(size.shared_memory)?;
        let arguments = match arguments {
            Arguments::Struct(bytes) => bytes,
            // SAFETY: passed on to the caller.
            Arguments::List(list) => return unsafe { self.launch_with_list(stream, list, size) },
        };
        let unpadded = match &self.signature {
            Some(signature) => signature.trim(arguments),
            None => arguments,
        };
        // SAFETY: the module keeps the function, and the caller vouches for the rest.
        unsafe { launch_function(self.gpu, self.handle, stream, unpadded, size) }
    }

    /// The driver copies the values before it returns.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn launch_with_list(
        &self,
        stream: Handle,
        list: ArgumentList<'_>,
        size: &LaunchSize,
    ) -> Result<()> {
        let pointers = match list.addresses() {
            [] => ptr::null(),
            addresses => addresses.as_ptr(),
        };
        let kernel = self.handle;
        let [gx, gy, gz] = size.groups;
        let [sx, sy, sz] = size.group_size;
        let shared = size.shared_memory as u32;

        let driver = self.gpu.select()?;
        let status = if size.is_cooperative {
            let launch = required(driver.launch_cooperative)?;
            // SAFETY: the module keeps the function, and the caller vouches for the rest.
            unsafe { launch(kernel, gx, gy, gz, sx, sy, sz, shared, stream, pointers) }
        } else {
            let launch = driver.launch;
            let extra = ptr::null();
            // SAFETY: likewise.
            unsafe {
                launch(
                    kernel, gx, gy, gz, sx, sy, sz, shared, stream, pointers, extra,
                )
            }
        };
        self.gpu.driver.check(status, "launch the kernel")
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
    fn check_launch(&self, arguments: Arguments<'_>, size: &LaunchSize) -> Result<()> {
        if let Some(signature) = &self.signature {
            signature.check(arguments)?;
        }
        if size.is_cooperative && matches!(arguments, Arguments::Struct(_)) {
            let message = "the drivers take a cooperative launch's arguments only as a list";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        for (groups, group_size) in size.groups.into_iter().zip(size.group_size) {
            if !self.can_count_items(groups, group_size) {
                let message = "a dimension has no work items, or more than the device can count";
                return Err(Error::new(ErrorKind::InvalidValue, message));
            }
        }
        self.limits.check(size)
    }

    fn max_cooperative_groups(&self, size: &LaunchSize) -> Result<u32> {
        let properties = &self.gpu.properties;
        if !properties.cooperative_launch {
            let message = "the device cannot launch cooperatively";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let items = size.items_per_group();
        if !(1..=properties.max_work_group_size.into()).contains(&items) {
            let message = "a group has no work items, or more than the device allows";
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        self.limits.check(size)?;
        self.limits.allow_shared_memory(size.shared_memory)?;

        let count_groups = required(self.gpu.driver.functions.groups_per_unit)?;
        let mut groups = 0;
        self.gpu.call("calculate the occupancy", |_| {
            // SAFETY: the module keeps the function, and the output is a local.
            unsafe { count_groups(&mut groups, self.handle, items as c_int, size.shared_memory) }
        })?;
        let groups_per_unit = u32::try_from(groups).unwrap_or(0);
        Ok(groups_per_unit.saturating_mul(properties.compute_units))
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
    let no_argument_pointers = ptr::null();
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
