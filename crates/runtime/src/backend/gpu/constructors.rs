//! Runs the constructors or destructors of an NVIDIA image that LLVM compiled.
//!
//! On a CPU, the linker gathers pointers to them into `.init_array` and `.fini_array`. NVIDIA's
//! linker does not, so LLVM leaves the gathering to whoever loads the image. For constructors:
//!
//! - Each has a variable that points to it, named `__init_array_object_..._PRIORITY`.
//! - The loader copies those pointers into an array, in order of priority.
//! - It sets the variables `__init_array_start` and `__init_array_end` to the array's bounds.
//! - It launches the kernel `nvptx$device$init`, which calls everything in between.
//!
//! Destructors are the same with `fini` for `init`.

use std::collections::BTreeSet;
use std::ptr;

use super::device::Gpu;
use super::functions::Handle;
use super::kernel::launch_function;
use super::stream::GpuStream;
use crate::Result;
use crate::backend::{Global, LaunchSize, MemoryKind, Stream};

const POINTER_SIZE: usize = size_of::<usize>();

/// What could not be done, if a copy into the array or its bounds fails.
const GATHER: &str = "gather constructors";

/// What is needed of a loaded image. Its handles and addresses are valid while it is borrowed.
pub trait LoadedImage {
    fn gpu(&self) -> &'static Gpu;
    fn bytes(&self) -> &[u8];
    fn find_function(&self, name: &[u8]) -> Result<Handle>;
    fn find_global(&self, name: &[u8]) -> Result<Global>;
}

/// Which of the two sets of functions to run.
#[derive(Clone, Copy)]
pub enum Stage {
    Constructors,
    Destructors,
}

/// A variable that points to a constructor or a destructor. They sort by priority.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    priority: u32,
    address: usize,
}

impl Stage {
    /// The stage's word in the names of symbols.
    fn word(self) -> &'static str {
        match self {
            Self::Constructors => "init",
            Self::Destructors => "fini",
        }
    }
}

/// Runs the stage's functions, if the image has any, and waits for them.
///
/// # Safety
/// Those functions are sound to run now.
pub unsafe fn run(image: &impl LoadedImage, stage: Stage) -> Result<()> {
    let kernel_name = format!("nvptx$device${}", stage.word());
    let Ok(kernel) = image.find_function(kernel_name.as_bytes()) else {
        return Ok(());
    };
    let entries = find_entries(image, stage);
    if entries.is_empty() {
        return Ok(());
    }

    let gpu = image.gpu();
    let stream = GpuStream::new(gpu)?;
    let array_size = entries.len() * POINTER_SIZE;
    let array_start = gpu.allocate_memory(MemoryKind::Device, array_size)?;
    let array_end = array_start + array_size;
    let bounds = [("start", &array_start), ("end", &array_end)];
    let stream_handle = stream.handle();

    let start_work = || {
        for (index, entry) in entries.iter().enumerate() {
            let slot = array_start + index * POINTER_SIZE;
            let source = entry.address;
            gpu.call(GATHER, |driver| {
                // SAFETY: the array has a slot for each entry, and outlives the stream's work.
                unsafe { (driver.copy_on_device)(slot, source, POINTER_SIZE, stream_handle) }
            })?;
        }
        for (bound, value) in bounds {
            let name = format!("__{}_array_{bound}", stage.word());
            let variable = image.find_global(name.as_bytes())?.address;
            let source = ptr::from_ref(value).expose_provenance();
            gpu.call(GATHER, |driver| {
                // SAFETY: the variable holds a pointer, and the source outlives the stream's work.
                unsafe { (driver.copy_to_device)(variable, source, POINTER_SIZE, stream_handle) }
            })?;
        }
        // SAFETY: the kernel takes no arguments, and the caller vouches for what it calls.
        unsafe { launch_function(gpu, kernel, stream_handle, &[], &LaunchSize::ONE) }
    };

    // Whatever fails, the work that did start must finish before the array and the bounds go.
    let started = start_work();
    let finished = stream.synchronize();
    // SAFETY: the array was allocated above, and nothing uses it any more.
    let freed = unsafe { gpu.free_memory(MemoryKind::Device, array_start) };
    started.and(finished).and(freed)
}

/// The drivers cannot list an image's variables, so their names are searched for in its bytes.
/// That works for a cubin and for PTX alike. A name that occurs twice gives one entry.
fn find_entries(image: &impl LoadedImage, stage: Stage) -> BTreeSet<Entry> {
    let prefix = format!("__{}_array_object_", stage.word());
    let bytes = image.bytes();
    let mut entries = BTreeSet::new();
    for start in memchr::memmem::find_iter(bytes, &prefix) {
        let name = leading_name(&bytes[start..]);
        if let Some(priority) = priority_of(name)
            && let Ok(Global { address, .. }) = image.find_global(name)
        {
            entries.insert(Entry { priority, address });
        }
    }
    entries
}

/// The symbol's name that `bytes` start with.
fn leading_name(bytes: &[u8]) -> &[u8] {
    let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let length = bytes.iter().take_while(is_name_byte).count();
    &bytes[..length]
}

/// The number after a name's last underscore.
fn priority_of(name: &[u8]) -> Option<u32> {
    let name = str::from_utf8(name).ok()?;
    let (_, digits) = name.rsplit_once('_')?;
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_ptx_ends_before_its_initialiser_and_gives_its_priority() {
        let name = leading_name(b"__init_array_object_set$up_1f_101 = setup;");
        assert_eq!(name, b"__init_array_object_set$up_1f_101");
        assert_eq!(priority_of(name), Some(101));
    }

    #[test]
    fn a_name_that_ends_in_no_number_has_no_priority() {
        assert_eq!(priority_of(b"__init_array_object_setup"), None);
    }
}
