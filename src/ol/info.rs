//! Property queries. One function gives a property's value, and both the size query and the value query call it.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use crate::arguments::{self, Enumeration, Null, Out};
use offloadkit_runtime::{Code, Result};

pub enum Info {
    Text(&'static str),
    Flag(bool),
    Number(u32),
    /// Also handles and addresses.
    Wide(u64),
    Dimensions([u32; 3]),
}

impl Info {
    #[inline]
    fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len() + 1,
            Self::Flag(flag) => size_of_val(flag),
            Self::Number(number) => size_of_val(number),
            Self::Wide(number) => size_of_val(number),
            Self::Dimensions(dimensions) => size_of_val(dimensions),
        }
    }
}

#[inline]
pub unsafe fn property<E: Enumeration>(name: MaybeUninit<E>) -> Result<E> {
    unsafe { arguments::enumerator(name) }.ok_or_else(|| {
        Code::InvalidEnumeration.because("the enumerator is not one of its type's values")
    })
}

/// `subject` is the result of checking the handle for null.
#[inline]
pub unsafe fn get_size(
    subject: Result<()>,
    size: *mut usize,
    info: impl FnOnce() -> Result<Info>,
) -> Result<()> {
    subject?;
    unsafe { Out::new(size) }?.set(info()?.size())
}

pub unsafe fn get(
    subject: Result<()>,
    size: usize,
    value: *mut c_void,
    info: impl FnOnce() -> Result<Info>,
) -> Result<()> {
    Code::InvalidSize.unless(size > 0, "PropSize is 0")?;
    subject?;
    if value.is_null() {
        return Err(Null("the value").into());
    }
    let info = info()?;
    Code::InvalidSize.unless(
        size >= info.size(),
        "PropSize is less than the property's size",
    )?;
    unsafe {
        match info {
            Info::Text(text) => {
                value
                    .cast::<u8>()
                    .copy_from_nonoverlapping(text.as_ptr(), text.len());
                Out::new(value.cast::<u8>().add(text.len()))?.set(0)
            }
            Info::Flag(flag) => Out::new(value.cast())?.set(flag),
            Info::Number(number) => Out::new(value.cast())?.set(number),
            Info::Wide(number) => Out::new(value.cast())?.set(number),
            Info::Dimensions(dimensions) => Out::new(value.cast())?.set(dimensions),
        }
    }
}
