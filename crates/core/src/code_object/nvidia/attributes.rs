//! The records that a cubin's `.nv.info` and `.nv.compat` sections are rows of.
//!
//! A record is a format byte, an attribute byte and a 16-bit value. Each of the two kinds of
//! section has its own numbers for attributes.

use crate::Result;
use crate::reader::Reader;

/// The format whose value is the length of data that follows the record.
const FORMAT_WITH_DATA: u8 = 4;

/// One record.
pub struct Attribute<'a> {
    /// What it describes.
    pub number: u8,
    pub value: Value<'a>,
}

/// What a record says.
pub enum Value<'a> {
    /// A number that fits in the record itself.
    Small(u16),
    /// Bytes that follow the record.
    Data(&'a [u8]),
}

/// Reads a section's records in order.
pub struct Attributes<'a> {
    reader: Reader<'a>,
    size: u64,
    /// Where the section starts in the cubin, for errors.
    offset: u64,
}

impl<'a> Attributes<'a> {
    pub fn new(section: &'a [u8], offset: u64) -> Self {
        Self {
            reader: Reader::little_endian(section, 0),
            size: section.len() as u64,
            offset,
        }
    }

    /// The next record, or `None` after the last.
    pub fn read(&mut self) -> Result<Option<Attribute<'a>>> {
        if self.reader.position() == self.size {
            return Ok(None);
        }
        match self.read_record() {
            Ok(attribute) => Ok(Some(attribute)),
            Err(error) => Err(error.shifted(self.offset)),
        }
    }

    fn read_record(&mut self) -> Result<Attribute<'a>> {
        let [format, number] = self.reader.array("a cubin attribute")?;
        let small = self.reader.u16("a cubin attribute's value")?;
        let value = if format == FORMAT_WITH_DATA {
            let data = self
                .reader
                .bytes(small.into(), "a cubin attribute's data")?;
            Value::Data(data)
        } else {
            Value::Small(small)
        };
        Ok(Attribute { number, value })
    }
}
