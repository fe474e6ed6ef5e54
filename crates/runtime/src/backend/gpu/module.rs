//! A GPU's loaded images and their kernels.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Gpu;
use super::driver::{Handle, Vendor, needed};
use super::stream::GpuStream;
use crate::backend::{Backend, Kernel, LaunchSize, MemoryKind, Module, Stream};
use crate::{Code, Result};
use offloadkit_core::storage::{self, Bytes};
use offloadkit_core::text::c_string;

/// A CUDA kernel must ask for this much dynamic shared memory or more, through this attribute.
const LARGE_SHARED_MEMORY: usize = 48 << 10;
const MOST_SHARED_MEMORY_ATTRIBUTE: c_int = 8;

pub struct GpuModule {
    gpu: &'static Gpu,
    handle: Handle,
    /// Drivers load lazily, and may go on reading this. It ends in the NUL that PTX needs.
    image: Bytes,
    has_started: bool,
}

pub struct GpuKernel {
    module: Arc<GpuModule>,
    handle: Handle,
    /// Without tail padding, which CUDA refuses. Only CUDA 12.4 and later can tell.
    arguments_size: Option<usize>,
    shared_memory_allowed: Mutex<usize>,
}

impl GpuModule {
    pub fn load(gpu: &'static Gpu, image: &[u8]) -> Result<Self> {
        let image = storage::join(&[image, b"\0"])?;
        let handle = gpu.create("load the image", |call, module| unsafe {
            (call.module_load)(module, image.as_ptr())
        })?;
        let mut module = Self {
            gpu,
            handle,
            image,
            has_started: false,
        };
        module.run_array("init")?;
        module.has_started = true;
        Ok(module)
    }

    fn function(&self, name: &[u8]) -> Result<Handle> {
        self.gpu.create("find the kernel", |call, function| unsafe {
            (call.module_function)(function, self.handle, c_string(name).as_ptr())
        })
    }

    /// Runs constructors or destructors. NVIDIA's linker makes no arrays of them, so LLVM leaves a variable for each,
    /// ending in its priority, and a kernel that calls whatever lies between two pointers.
    fn run_array(&self, stage: &str) -> Result<()> {
        let is_nvidia = self.gpu.driver.vendor == Vendor::Nvidia;
        let Some(kernel) = is_nvidia
            .then(|| {
                self.function(format!("nvptx$device${stage}").as_bytes())
                    .ok()
            })
            .flatten()
        else {
            return Ok(());
        };
        let variable = |start: usize| {
            let name = self.image[start..]
                .split(|byte| !byte.is_ascii_alphanumeric() && !b"_$".contains(byte))
                .next()?;
            let priority: u32 = str::from_utf8(name)
                .ok()?
                .rsplit('_')
                .next()?
                .parse()
                .ok()?;
            Some((priority, self.global(name).ok()?.0))
        };
        let prefix = format!("__{stage}_array_object_");
        let variables: BTreeSet<(u32, usize)> = memchr::memmem::find_iter(&self.image, &prefix)
            .filter_map(variable)
            .collect();
        if variables.is_empty() {
            return Ok(());
        }
        let (gpu, stream, word) = (self.gpu, GpuStream::new(self.gpu)?, size_of::<usize>());
        let array = gpu.allocate(MemoryKind::Device, variables.len() * word)?;
        let bounds = [array, array + variables.len() * word];
        let run = || {
            for ((_, from), to) in variables.iter().zip((array..).step_by(word)) {
                gpu.run("gather constructors", |call| unsafe {
                    (call.copy_on_device)(to, *from, word, stream.handle)
                })?;
            }
            for (end, bound) in ["start", "end"].iter().zip(&bounds) {
                let (to, _) = self.global(format!("__{stage}_array_{end}").as_bytes())?;
                gpu.run("gather constructors", |call| unsafe {
                    (call.copy_to_device)(
                        to,
                        ptr::from_ref(bound).expose_provenance(),
                        word,
                        stream.handle,
                    )
                })?;
            }
            unsafe {
                launch(
                    gpu,
                    kernel,
                    &stream,
                    &[],
                    &LaunchSize {
                        groups: [1; 3],
                        group_size: [1; 3],
                        shared_memory: 0,
                    },
                )
            }
        };
        run()
            .and(stream.synchronize())
            .and(unsafe { gpu.free(MemoryKind::Device, array) })
    }
}

impl Module for GpuModule {
    fn kernel(self: Arc<Self>, name: &[u8]) -> Result<Arc<dyn Kernel>> {
        let handle = self.function(name)?;
        let arguments_size = self.gpu.driver.call.cuda_parameter.map(|parameter| {
            let end_of = |index| {
                let (mut offset, mut size) = (0, 0);
                (unsafe { parameter(handle, index, &mut offset, &mut size) } == 0)
                    .then_some(offset + size)
            };
            (0..).map_while(end_of).last().unwrap_or(0)
        });
        Ok(Arc::new(GpuKernel {
            module: self,
            handle,
            arguments_size,
            shared_memory_allowed: Mutex::new(0),
        }))
    }

    fn global(&self, name: &[u8]) -> Result<(usize, usize)> {
        let (name, mut size) = (c_string(name), 0);
        let address = self
            .gpu
            .create("find the variable", |call, address| unsafe {
                (call.module_global)(address, &mut size, self.handle, name.as_ptr())
            })?;
        Ok((address, size))
    }
}

/// Launches that the driver already has must finish before their code goes.
impl Drop for GpuModule {
    fn drop(&mut self) {
        let _ = self.gpu.finish();
        if self.has_started {
            let _ = self.run_array("fini");
        }
        let _ = self.gpu.run("unload the image", |call| unsafe {
            (call.module_unload)(self.handle)
        });
    }
}

impl GpuKernel {
    /// # Safety
    /// The arguments suit the kernel, and have passed [`Kernel::check_launch`].
    pub unsafe fn launch(
        &self,
        stream: &GpuStream,
        arguments: &[u8],
        size: &LaunchSize,
    ) -> Result<()> {
        self.allow_shared_memory(size.shared_memory)?;
        unsafe {
            launch(
                self.module.gpu,
                self.handle,
                stream,
                &arguments[..self.arguments_size.unwrap_or(arguments.len())],
                size,
            )
        }
    }

    #[inline]
    fn allow_shared_memory(&self, size: usize) -> Result<()> {
        let gpu = self.module.gpu;
        if let Some(set) = gpu
            .driver
            .call
            .cuda_set_attribute
            .filter(|_| size >= LARGE_SHARED_MEMORY)
        {
            let mut allowed = self.shared_memory_allowed.lock();
            if size > *allowed {
                let asked = size.try_into().unwrap_or(c_int::MAX);
                gpu.run("get that much shared memory", |_| unsafe {
                    set(self.handle, MOST_SHARED_MEMORY_ATTRIBUTE, asked)
                })?;
                *allowed = size;
            }
        }
        Ok(())
    }
}

#[inline]
unsafe fn launch(
    gpu: &Gpu,
    function: Handle,
    stream: &GpuStream,
    arguments: &[u8],
    size: &LaunchSize,
) -> Result<()> {
    let (
        LaunchSize {
            groups: [x, y, z],
            group_size: [width, height, depth],
            shared_memory,
        },
        length,
    ) = (*size, arguments.len());
    // Key 1 is the buffer and key 2 its size. The list ends in 0 for CUDA, but in 3 for HIP.
    let extra = [
        1,
        arguments.as_ptr().expose_provenance(),
        2,
        ptr::from_ref(&length).expose_provenance(),
        gpu.driver.vendor.pick(0, 3),
    ];
    let extra = if arguments.is_empty() {
        ptr::null()
    } else {
        extra.as_ptr()
    };
    gpu.run("launch the kernel", |call| unsafe {
        (call.launch)(
            function,
            x,
            y,
            z,
            width,
            height,
            depth,
            shared_memory as u32,
            stream.handle,
            ptr::null_mut(),
            extra,
        )
    })
}

impl Kernel for GpuKernel {
    fn check_launch(&self, arguments: &[u8], size: &LaunchSize) -> Result<()> {
        Code::InvalidArgument.unless(
            arguments.len() >= self.arguments_size.unwrap_or(0),
            "the kernel takes more bytes of arguments",
        )?;
        let is_amd = self.module.gpu.driver.vendor == Vendor::Amd;
        let fits = |axis: usize| {
            size.groups[axis]
                .checked_mul(size.group_size[axis])
                .map_or(!is_amd, |items| items > 0)
        };
        Code::InvalidValue.unless(
            (0..3).all(fits),
            "a dimension has no work items, or more than the device can count",
        )?;
        Code::InvalidValue.unless(
            c_int::try_from(size.shared_memory).is_ok(),
            "no device has that much shared memory",
        )
    }

    fn best_group_size(&self, shared_memory: usize) -> Result<usize> {
        self.allow_shared_memory(shared_memory)?;
        let (gpu, mut groups, mut size) = (self.module.gpu, 0, 0);
        let call = gpu.enter()?;
        let status = match gpu.driver.vendor {
            Vendor::Nvidia => unsafe {
                needed(call.cuda_occupancy)?(
                    &mut groups,
                    &mut size,
                    self.handle,
                    ptr::null(),
                    shared_memory,
                    0,
                )
            },
            Vendor::Amd => unsafe {
                needed(call.hip_occupancy)?(&mut groups, &mut size, self.handle, shared_memory, 0)
            },
        };
        gpu.driver.check(status, "calculate the occupancy")?;
        Code::OutOfResources
            .unless(size > 0, "no group fits with that much shared memory")
            .map(|()| size as usize)
    }
}
