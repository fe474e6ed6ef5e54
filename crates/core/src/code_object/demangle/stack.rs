//! Keeps recursion within the stack.
//!
//! A runtime may call us on a thread with a small stack, so we use little of the caller's. That is
//! enough for nearly every Itanium name. Anything else borrows a large stack for the call.

use std::ptr;

use crate::limits::NAME_DEPTH;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// How much of the caller's stack the recursion may take.
const CALLERS_STACK_SHARE: usize = 32 * KIB;

/// Room for the deepest Microsoft name, whose parser needs the most. Frames are far larger without
/// optimisation.
const LARGE_STACK_SIZE: usize = if cfg!(debug_assertions) {
    128 * MIB
} else {
    16 * MIB
};

/// Runs `work` on this thread, but on a large stack that is mapped for it.
pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(LARGE_STACK_SIZE, work)
}

/// How deep a recursion is, in levels and in bytes.
pub struct Depth {
    levels: usize,
    stack_start: usize,
    stack_share: usize,
    ran_out_of_stack: bool,
}

impl Depth {
    /// For a recursion that starts here, on a stack of unknown size.
    pub fn on_callers_stack() -> Self {
        Self {
            levels: 0,
            stack_start: stack_position(),
            stack_share: CALLERS_STACK_SHARE,
            ran_out_of_stack: false,
        }
    }

    /// For a recursion inside [`on_large_stack`], where only the levels count.
    pub fn on_large_stack() -> Self {
        Self {
            stack_share: usize::MAX,
            ..Self::on_callers_stack()
        }
    }

    /// Goes one level down, or gives `None` if that is too deep.
    pub fn descend(&mut self) -> Option<()> {
        if self.stack_start.abs_diff(stack_position()) > self.stack_share {
            self.ran_out_of_stack = true;
            return None;
        }
        self.levels += 1;
        (self.levels <= NAME_DEPTH).then_some(())
    }

    /// Comes back from [`Self::descend`].
    pub fn ascend(&mut self) {
        self.levels -= 1;
    }

    /// Whether a larger stack would have let the recursion go on.
    pub fn ran_out_of_stack(&self) -> bool {
        self.ran_out_of_stack
    }
}

fn stack_position() -> usize {
    let local = 0_u8;
    ptr::from_ref(&local).addr()
}
