//! Bounds-checked reading of on-disk fields. A failed read names its field and offset.

use std::marker::PhantomData;

use object::{Endian, Endianness, ReadRef};

use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub struct Reader<'a, R = &'a [u8]> {
    source: R,
    position: u64,
    order: Endianness,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a, R: ReadRef<'a>> Reader<'a, R> {
    pub fn little_endian(source: R, position: u64) -> Self {
        Self::with_order(source, position, Endianness::Little)
    }

    pub fn with_order(source: R, position: u64, order: Endianness) -> Self {
        Self {
            source,
            position,
            order,
            borrow: PhantomData,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn bytes(&mut self, size: u64, field: &str) -> Result<&'a [u8]> {
        let length = self.source.len().unwrap_or(0);
        let fits = self
            .position
            .checked_add(size)
            .is_some_and(|end| end <= length);
        match self.source.read_bytes_at(self.position, size) {
            Ok(bytes) if fits => {
                self.position += size;
                Ok(bytes)
            }
            _ => Err(cut(self.position, size, length, field)),
        }
    }

    pub fn array<const N: usize>(&mut self, field: &str) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N as u64, field)?);
        Ok(array)
    }

    pub fn u16(&mut self, field: &str) -> Result<u16> {
        Ok(self.order.read_u16_bytes(self.array(field)?))
    }

    pub fn u32(&mut self, field: &str) -> Result<u32> {
        Ok(self.order.read_u32_bytes(self.array(field)?))
    }

    pub fn u64(&mut self, field: &str) -> Result<u64> {
        Ok(self.order.read_u64_bytes(self.array(field)?))
    }

    /// A field that has 64 bits in the `wide` variant of its format and 32 in the other.
    pub fn word(&mut self, wide: bool, field: &str) -> Result<u64> {
        if wide {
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

#[cold]
pub fn cut(offset: u64, size: u64, length: u64, field: &str) -> Error {
    let left = length.saturating_sub(offset);
    Error::new(
        ErrorKind::Cut,
        format_args!("the data is cut short: {field} needs {size} bytes, but {left} are left"),
    )
    .at(offset)
}
