//! The numbers that can be copied to a device, and their bytes.

use std::slice;

/// An integer or a floating-point number. For any other data, copy its bytes.
pub trait Scalar: Copy + sealed::Sealed {}

mod sealed {
    /// Only for types that have no padding, and for which any bytes are a value.
    pub trait Sealed {}
}

macro_rules! scalars {
    ($($number:ty),*) => {$(
        impl sealed::Sealed for $number {}
        impl Scalar for $number {}
    )*};
}

scalars!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);

pub(super) fn bytes_of<T: Scalar>(values: &[T]) -> &[u8] {
    // SAFETY: a scalar has no padding, so all its bytes are initialised.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}
