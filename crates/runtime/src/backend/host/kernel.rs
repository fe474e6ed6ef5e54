//! Calls a host kernel.
//!
//! A plain kernel is called once, with one word for each parameter. One that was
//! defined with `OLK_GRID_KERNEL` is called for each work-group instead, by [`grid`].

use std::sync::Arc;

use super::grid;
use crate::backend::{Arguments, Function, LaunchSize, Module};
use crate::{Error, ErrorKind, Result};

const WORD_SIZE: usize = size_of::<usize>();

/// The arguments of a short call, which is enough for nearly every kernel.
const SHORT_CALL_WORDS: usize = 16;

/// The arguments of a long call. It is also CUDA's classic limit.
const MAX_ARGUMENT_BYTES: usize = 4096;

/// A function in a loaded shared object.
pub struct HostKernel {
    address: usize,
    convention: Convention,
    /// Keeps the code loaded while a launch is pending.
    _module: Arc<dyn Module>,
}

/// How a kernel expects to be called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    /// Once, with a word for each parameter.
    Plain,
    /// Once for each work-group, with a pointer to the arguments.
    Grid,
}

/// Calls the C function at `$address` with a fixed number of words, each the value of `$next`.
///
/// Rust cannot make a call whose number of arguments is known only at run time, and a macro cannot
/// count. So each `_` in the brackets stands for one argument, and each `double` doubles them:
/// `[_ _] double double` passes eight.
macro_rules! call_with_words {
    ($address:expr, $next:expr, [$($slot:tt)+] double $($more:tt)*) => {
        call_with_words!($address, $next, [$($slot)+ $($slot)+] $($more)*)
    };
    ($address:expr, $next:expr, [$($slot:tt)+]) => {{
        type Target = unsafe extern "C" fn($($slot: usize),+);
        let function = std::mem::transmute::<usize, Target>($address);
        function($(call_with_words!(@argument $slot $next)),+)
    }};
    (@argument _ $next:expr) => {
        $next
    };
}

impl HostKernel {
    /// The function at `address`, which lies in `module`.
    pub fn new(module: Arc<dyn Module>, address: usize, convention: Convention) -> Self {
        Self {
            address,
            convention,
            _module: module,
        }
    }

    /// Runs the kernel, and waits for it.
    ///
    /// # Safety
    /// The arguments suit the kernel, and the launch has passed [`Function::check_launch`].
    pub unsafe fn launch(&self, arguments: Arguments<'_>, size: &LaunchSize) -> Result<()> {
        match (self.convention, arguments) {
            (Convention::Grid, Arguments::Struct(bytes)) => {
                // SAFETY: passed on to the caller.
                unsafe { grid::run(self.address, bytes, size) }?;
            }
            (Convention::Grid, Arguments::List(list)) => {
                let bytes = list.packed()?;
                // SAFETY: passed on to the caller.
                unsafe { grid::run(self.address, &bytes, size) }?;
            }
            (Convention::Plain, Arguments::Struct(bytes)) => {
                // SAFETY: passed on to the caller.
                unsafe { self.call(&mut bytes.chunks(WORD_SIZE), word_count(arguments)) };
            }
            (Convention::Plain, Arguments::List(list)) => {
                // SAFETY: passed on to the caller.
                unsafe { self.call(&mut list.values(), word_count(arguments)) };
            }
        }
        Ok(())
    }

    /// Calls a plain kernel, with a word for each of the `count` values.
    ///
    /// # Safety
    /// The values suit the kernel.
    unsafe fn call(&self, values: &mut dyn Iterator<Item = &[u8]>, count: usize) {
        let mut next = || next_word(values);
        if count <= SHORT_CALL_WORDS {
            // SAFETY: this passes 16 words, which may be more than the kernel takes. In the C
            // conventions of our targets the caller removes the arguments, so that does no harm.
            unsafe { call_with_words!(self.address, next(), [_ _ _ _] double double) };
        } else {
            // SAFETY: likewise, with 512 words.
            unsafe {
                call_with_words!(self.address, next(), [_ _ _ _ _ _ _ _]
                    double double double double double double)
            };
        }
    }
}

/// How many words a plain kernel would be called with.
fn word_count(arguments: Arguments<'_>) -> usize {
    match arguments {
        Arguments::Struct(bytes) => bytes.len().div_ceil(WORD_SIZE),
        Arguments::List(list) => list.sizes().len(),
    }
}

/// Reads the next value as a word. A shorter one, or none, is padded with zeros.
// A long call would have 512 copies of this, which are half a megabyte.
#[inline(never)]
#[expect(
    clippy::host_endian_bytes,
    reason = "arguments are in the host's memory, not on disk"
)]
fn next_word(values: &mut dyn Iterator<Item = &[u8]>) -> usize {
    let bytes = values.next().unwrap_or_default();
    let padded = std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
    usize::from_ne_bytes(padded)
}

impl Function for HostKernel {
    fn check_launch(&self, arguments: Arguments<'_>, size: &LaunchSize) -> Result<()> {
        if self.convention == Convention::Grid {
            return grid::check(size);
        }
        if let Arguments::List(list) = arguments
            && list.sizes().iter().any(|&size| size > WORD_SIZE)
        {
            let message = "a plain host kernel takes only pointers and integers; use a grid kernel";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        if word_count(arguments) > MAX_ARGUMENT_BYTES / WORD_SIZE {
            let message = "a host kernel takes at most 4096 bytes of arguments";
            return Err(Error::new(ErrorKind::InvalidSize, message));
        }
        Ok(())
    }

    /// Groups that wait for each other spin, so each needs a core.
    fn max_cooperative_groups(&self, size: &LaunchSize) -> Result<u32> {
        if self.convention == Convention::Grid {
            let groups = LaunchSize::ONE.groups;
            grid::check(&LaunchSize { groups, ..*size })?;
        }
        Ok(grid::cores() as u32)
    }

    fn best_group_size(&self, _: usize) -> Result<usize> {
        match self.convention {
            Convention::Plain => Ok(1),
            // A group is one call on one thread, so the largest spreads that call's cost best.
            Convention::Grid => Ok(grid::MAX_GROUP_SIZE as usize),
        }
    }
}
