//! Calls a host kernel: once, with one word per parameter, unless it has opted in to a grid.

use std::sync::Arc;

use super::grid;
use super::module::SharedObject;
use crate::backend::{Kernel, LaunchSize};
use crate::{Code, Result};

const WORD: usize = size_of::<usize>();
/// CUDA's classic limit.
const MOST_ARGUMENT_BYTES: usize = 4096;

pub struct Function {
    pub address: usize,
    pub is_grid: bool,
    /// Keeps the code loaded while a launch is pending.
    pub _module: Arc<SharedObject>,
}

/// Calls `$address` with one word for each `_`, after doubling the `_`s once for each `*`.
macro_rules! call_with_words {
    ($address:expr, $next:expr, [$($slot:tt)+] * $($more:tt)*) => {
        call_with_words!($address, $next, [$($slot)+ $($slot)+] $($more)*)
    };
    ($address:expr, $next:expr, [$($slot:tt)+]) => {
        std::mem::transmute::<usize, unsafe extern "C" fn($($slot: usize),+)>($address)($(call_with_words!($slot $next)),+)
    };
    (_ $next:expr) => {
        $next
    };
}

impl Function {
    /// # Safety
    /// The arguments suit the kernel.
    pub unsafe fn launch(&self, arguments: &[u8], size: &LaunchSize) -> Result<()> {
        if self.is_grid {
            // SAFETY: passed on to the caller.
            return unsafe { grid::run(self.address, arguments, size) };
        }
        let mut words = arguments.chunks(WORD).map(word);
        let mut next = || words.next().unwrap_or(0);
        // SAFETY: in the C conventions of our targets the caller removes the arguments, so surplus ones do no harm.
        unsafe {
            if arguments.len() <= 16 * WORD {
                call_with_words!(self.address, next(), [_ _ _ _] * *);
            } else {
                call_with_words!(self.address, next(), [_ _ _ _] * * * * * * *);
            }
        }
        Ok(())
    }
}

#[expect(
    clippy::host_endian_bytes,
    reason = "arguments are in the host's memory, not on disk"
)]
fn word(bytes: &[u8]) -> usize {
    usize::from_ne_bytes(std::array::from_fn(|index| {
        bytes.get(index).copied().unwrap_or(0)
    }))
}

impl Kernel for Function {
    fn check_launch(&self, arguments: &[u8], size: &LaunchSize) -> Result<()> {
        if self.is_grid {
            return grid::check(size);
        }
        Code::InvalidSize.unless(
            arguments.len() <= MOST_ARGUMENT_BYTES,
            "a host kernel takes at most 4096 bytes of arguments",
        )
    }

    /// A group is one call on one thread, so the largest spreads that call's cost best.
    fn best_group_size(&self, _: usize) -> Result<usize> {
        Ok(if self.is_grid {
            grid::MOST_GROUP_SIZE as usize
        } else {
            1
        })
    }
}
