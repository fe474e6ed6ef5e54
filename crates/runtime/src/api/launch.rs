//! What describes a launch: its grid and its arguments.

use std::slice;

use super::scalar::bytes_of;
use super::{Memory, Scalar};
use crate::raw::LaunchSize;

/// How many times a kernel runs: so many work-groups, of so many work items each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid(pub(super) LaunchSize);

impl Grid {
    /// A grid along x alone.
    pub fn new(groups: u32, group_size: u32) -> Self {
        Self::new_3d([groups, 1, 1], [group_size, 1, 1])
    }

    /// A grid along x, y and z.
    pub fn new_3d(groups: [u32; 3], group_size: [u32; 3]) -> Self {
        Self(LaunchSize {
            groups,
            group_size,
            ..LaunchSize::ONE
        })
    }

    /// Gives each group this many bytes of shared memory, beyond what the kernel declares.
    pub fn with_shared_memory(mut self, bytes: usize) -> Self {
        self.0.shared_memory = bytes;
        self
    }
}

/// The value of one of a kernel's parameters.
///
/// | Argument | The kernel gets |
/// | --- | --- |
/// | A [`Scalar`] | The number. Write a literal's type, as in `3.0_f32` |
/// | A [`Memory`] | A pointer to it |
/// | An array of scalars | Its bytes, as for a vector or a struct |
pub trait Argument: sealed::Sealed {}

pub(super) mod sealed {
    use super::Memory;

    pub trait Sealed {
        /// What the kernel gets.
        fn bytes(&self) -> &[u8];

        /// What those bytes point to, if we own it.
        fn memory(&self) -> Option<&Memory> {
            None
        }
    }
}

impl<T: Scalar> Argument for T {}

impl<T: Scalar> sealed::Sealed for T {
    fn bytes(&self) -> &[u8] {
        bytes_of(slice::from_ref(self))
    }
}

impl<T: Scalar, const N: usize> Argument for [T; N] {}

impl<T: Scalar, const N: usize> sealed::Sealed for [T; N] {
    fn bytes(&self) -> &[u8] {
        bytes_of(self)
    }
}

impl Argument for Memory {}

impl sealed::Sealed for Memory {
    fn bytes(&self) -> &[u8] {
        self.address.bytes()
    }

    fn memory(&self) -> Option<&Memory> {
        Some(self)
    }
}
