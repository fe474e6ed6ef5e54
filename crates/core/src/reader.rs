//! Bounds-checked reading of on-disk fields. A failed read names its field and offset.
//!
//! ```
//! use offloadkit_core::reader::Reader;
//!
//! let mut header = Reader::little_endian(&[2, 0, 9][..], 0);
//! assert_eq!(header.u16("the version").unwrap(), 2);
//! assert_eq!(
//!     header.u32("the size").unwrap_err().to_string(),
//!     "at offset 2: the data is cut short: the size needs 4 bytes, but 1 are left"
//! );
//! ```

use std::marker::PhantomData;

use object::{Endian, Endianness, ReadRef};

use crate::{Error, ErrorKind, Result};

/// A position in some bytes, which each read moves on. A copy of it reads on independently.
///
/// Every read takes the name of its `field`, as an error message should say it.
#[derive(Clone, Copy)]
pub struct Reader<'a, R = &'a [u8]> {
    source: R,
    position: u64,
    order: Endianness,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a, R: ReadRef<'a>> Reader<'a, R> {
    /// A reader of little-endian fields that starts at `position`.
    pub fn little_endian(source: R, position: u64) -> Self {
        Self::with_order(source, position, Endianness::Little)
    }

    /// A reader that starts at `position`, for a format that has either byte order.
    pub fn with_order(source: R, position: u64, order: Endianness) -> Self {
        Self {
            source,
            position,
            order,
            borrow: PhantomData,
        }
    }

    /// The offset of the next field.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next `size` bytes, not copied.
    pub fn bytes(&mut self, size: u64, field: &str) -> Result<&'a [u8]> {
        let length = self.source.len().unwrap_or(0);
        // The source alone would allow a read of no bytes at any offset, even past its end.
        if let Some(end) = self.position.checked_add(size)
            && end <= length
            && let Ok(bytes) = self.source.read_bytes_at(self.position, size)
        {
            self.position = end;
            return Ok(bytes);
        }
        Err(cut(self.position, size, length, field))
    }

    /// A copy of the next `N` bytes.
    pub fn array<const N: usize>(&mut self, field: &str) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N as u64, field)?);
        Ok(array)
    }

    /// The next field, of 16 bits.
    pub fn u16(&mut self, field: &str) -> Result<u16> {
        let bytes = self.array(field)?;
        Ok(self.order.read_u16_bytes(bytes))
    }

    /// The next field, of 32 bits.
    pub fn u32(&mut self, field: &str) -> Result<u32> {
        let bytes = self.array(field)?;
        Ok(self.order.read_u32_bytes(bytes))
    }

    /// The next field, of 64 bits.
    pub fn u64(&mut self, field: &str) -> Result<u64> {
        let bytes = self.array(field)?;
        Ok(self.order.read_u64_bytes(bytes))
    }

    /// A field that has 64 bits in the wide variant of its format, and 32 in the other.
    pub fn word(&mut self, is_wide: bool, field: &str) -> Result<u64> {
        if is_wide {
            self.u64(field)
        } else {
            self.u32(field).map(u64::from)
        }
    }
}

/// The `size` bytes at `offset`.
pub fn slice<'a>(bytes: &'a [u8], offset: u64, size: u64, field: &str) -> Result<&'a [u8]> {
    Reader::little_endian(bytes, offset).bytes(size, field)
}

/// The error for a `field` of `size` bytes at `offset`, in data that has only `length` bytes.
#[cold]
pub fn cut(offset: u64, size: u64, length: u64, field: &str) -> Error {
    let left = length.saturating_sub(offset);
    let cause =
        format_args!("the data is cut short: {field} needs {size} bytes, but {left} are left");
    Error::new(ErrorKind::Cut, cause).at(offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: &[u8] = &[1, 2, 3, 4];

    #[test]
    fn fields_are_read_in_the_given_order() {
        let mut big = Reader::with_order(BYTES, 0, Endianness::Big);
        assert_eq!(big.u32("a field").unwrap(), 0x0102_0304);
        let mut little = Reader::little_endian(BYTES, 0);
        assert_eq!(little.u32("a field").unwrap(), 0x0403_0201);
    }

    #[test]
    fn a_size_that_overflows_is_cut() {
        let error = slice(BYTES, 2, u64::MAX, "a field").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cut);
    }

    #[test]
    fn an_empty_field_may_lie_at_the_end_but_not_past_it() {
        assert!(slice(BYTES, 4, 0, "a field").unwrap().is_empty());
        assert!(slice(BYTES, 5, 0, "a field").is_err());
    }
}
