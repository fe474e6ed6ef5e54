//! A launch's arguments, in the two forms that callers give, and their copies for a queue.

use std::{ptr, slice};

use offloadkit_core::storage;

use crate::{Error, ErrorKind, Result};

/// No struct of pointers, integers and floating-point numbers is aligned more than this.
const LARGEST_FIELD_ALIGNMENT: usize = 8;

/// A kernel's arguments. They are free for reuse as soon as the launch has been made.
#[derive(Clone, Copy)]
pub enum Arguments<'a> {
    /// The bytes of one naturally aligned struct that has a field for each parameter.
    Struct(&'a [u8]),
    /// Each argument in a place of its own.
    List(ArgumentList<'a>),
}

/// The address and the size of each argument's value.
#[derive(Clone, Copy)]
pub struct ArgumentList<'a> {
    addresses: &'a [usize],
    sizes: &'a [usize],
}

/// Arguments that are borrowed from the caller until they have to wait in a queue.
pub enum HeldArguments<'a> {
    Borrowed(Arguments<'a>),
    Struct(Vec<u8>),
    List(Box<CopiedList>),
}

/// An [`ArgumentList`] that owns its values.
pub struct CopiedList {
    /// Each points into `_values`, which never grows.
    addresses: Vec<usize>,
    sizes: Vec<usize>,
    _values: Vec<Cell>,
}

/// Each copied value starts a new one, since a driver may expect it to be aligned for its type.
type Cell = u128;

impl<'a> ArgumentList<'a> {
    /// Fails if no memory could hold the values.
    ///
    /// # Safety
    /// Each address is exposed, and has as many readable bytes as its size says, for `'a`.
    #[inline]
    pub unsafe fn new(addresses: &'a [usize], sizes: &'a [usize]) -> Result<Self> {
        assert_eq!(addresses.len(), sizes.len());
        if addresses.contains(&0) {
            let message = "the pointer to one of the arguments is null";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        if sizes.iter().any(|&size| i32::try_from(size).is_err()) {
            let message = "no argument can be that large";
            return Err(Error::new(ErrorKind::InvalidSize, message));
        }
        Ok(Self { addresses, sizes })
    }

    /// The array of pointers that the GPU drivers take.
    pub(crate) fn addresses(self) -> &'a [usize] {
        self.addresses
    }

    pub(crate) fn sizes(self) -> &'a [usize] {
        self.sizes
    }

    pub(crate) fn values(self) -> impl Iterator<Item = &'a [u8]> {
        let places = self.addresses.iter().zip(self.sizes);
        places.map(|(&address, &size)| {
            // SAFETY: the caller of `new` has vouched for the range.
            unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), size) }
        })
    }

    /// The values as the fields of a C struct.
    ///
    /// Their types are unknown, so each is aligned as well as a type of its size can be.
    pub(crate) fn packed(self) -> Result<Vec<u8>> {
        let most_padding = self.sizes.len() * LARGEST_FIELD_ALIGNMENT;
        let total_size: usize = self.sizes.iter().sum();
        let mut packed = storage::with_capacity(total_size + most_padding)?;
        for value in self.values() {
            let offset = packed.len().next_multiple_of(field_alignment(value.len()));
            packed.resize(offset, 0);
            packed.extend_from_slice(value);
        }
        Ok(packed)
    }

    /// A copy in which each value is aligned for any type.
    pub fn copied(self) -> Result<CopiedList> {
        let cells_for = |size: usize| size.div_ceil(size_of::<Cell>());
        let cell_count = self.sizes.iter().copied().map(cells_for).sum();
        let mut values: Vec<Cell> = storage::with_capacity(cell_count)?;
        values.resize(cell_count, 0);

        let mut addresses = Vec::with_capacity(self.sizes.len());
        let mut next = values.as_mut_ptr();
        for value in self.values() {
            // SAFETY: the vector has the cells for every value.
            unsafe { ptr::copy_nonoverlapping(value.as_ptr(), next.cast(), value.len()) };
            addresses.push(next.expose_provenance());
            next = next.wrapping_add(cells_for(value.len()));
        }
        Ok(CopiedList {
            addresses,
            sizes: self.sizes.to_vec(),
            _values: values,
        })
    }
}

impl CopiedList {
    /// The values, for as long as this lasts.
    #[inline]
    pub fn list(&self) -> ArgumentList<'_> {
        ArgumentList {
            addresses: &self.addresses,
            sizes: &self.sizes,
        }
    }
}

impl HeldArguments<'_> {
    #[inline]
    pub fn get(&self) -> Arguments<'_> {
        match self {
            Self::Borrowed(arguments) => *arguments,
            Self::Struct(bytes) => Arguments::Struct(bytes),
            Self::List(list) => Arguments::List(list.list()),
        }
    }

    /// A copy that borrows nothing.
    pub fn copied(&self) -> Result<HeldArguments<'static>> {
        let copy = match self.get() {
            Arguments::Struct(bytes) => HeldArguments::Struct(storage::to_vec(bytes)?),
            Arguments::List(list) => HeldArguments::List(Box::new(list.copied()?)),
        };
        Ok(copy)
    }
}

/// A type's alignment divides its size.
fn field_alignment(size: usize) -> usize {
    if size == 0 {
        return 1;
    }
    let largest_power_of_two_in_it = 1 << size.trailing_zeros();
    LARGEST_FIELD_ALIGNMENT.min(largest_power_of_two_in_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [&[u8]; 6] = [&[1], &[2; 2], &[], &[3; 12], &[4], &[5; 24]];

    fn with_list(check: impl FnOnce(ArgumentList)) {
        let addresses = VALUES.map(|value| value.as_ptr().expose_provenance());
        let sizes = VALUES.map(<[u8]>::len);
        // SAFETY: the values are constants.
        check(unsafe { ArgumentList::new(&addresses, &sizes) }.unwrap());
    }

    #[test]
    fn each_packed_value_is_aligned_by_its_size() {
        let fields: [&[u8]; 6] = [&[1, 0], &[2; 2], &[3; 12], &[4], &[0; 7], &[5; 24]];
        with_list(|list| assert_eq!(list.packed().unwrap(), fields.concat()));
    }

    #[test]
    fn a_copy_has_the_same_values_in_other_places() {
        with_list(|list| {
            let held = HeldArguments::Borrowed(Arguments::List(list));
            let held = held.copied().unwrap();
            let Arguments::List(copy) = held.get() else {
                panic!("the list has become a struct");
            };
            assert!(copy.values().eq(VALUES));
            assert_ne!(copy.addresses()[0], list.addresses()[0]);
        });
    }
}
