//! The header of one entry of a fatbin. All integers are little-endian.

use crate::format::codec::Method;
use crate::format::stream::Packing;
use crate::reader::Reader;
use crate::target::nvidia::{Sm, Suffix};
use crate::target::{Form, Intermediate};
use crate::{Error, Result};

/// The size of a header's fixed fields. A name and options may follow them.
pub const FIXED_SIZE: u64 = 64;
/// Headers and payloads are padded to a multiple of this.
pub const ALIGNMENT: u64 = 8;

pub const KIND_PTX: u16 = 1;
pub const KIND_CUBIN: u16 = 2;
const KIND_LTO_IR: u16 = 8;
const KIND_RELOCATABLE_PTX: u16 = 0x40;
const KIND_TILE_IR: u16 = 0x80;
/// Several entries in one compressed payload, as `nvcc --concat` makes them.
pub const KIND_GROUP: u16 = 0x100;

pub const FLAG_LZ4: u64 = 0x2000;
pub const FLAG_ZSTD: u64 = 0x8000;
/// These are said to mean compression too, but nobody agrees on which.
const FLAGS_OF_UNKNOWN_PACKING: u64 = 0x1000 | 0x4000;
/// LTO IR has this beside zstd's flag, and is then no zstd frame.
const FLAG_SCRAMBLED: u64 = 0x1_0000;
/// All that say how a payload is stored.
pub const PACKING_FLAGS: u64 = FLAG_LZ4 | FLAG_ZSTD | FLAGS_OF_UNKNOWN_PACKING | FLAG_SCRAMBLED;
const FLAG_SUFFIX_A: u64 = 0x10_0000;
const FLAG_SUFFIX_F: u64 = 0x20_0000;

/// What errors call any field of a header.
const FIELD: &str = "a fatbin entry";

/// The fields that we use. Offsets count from the header's start.
pub struct Header {
    pub kind: u16,
    /// The size of the header. For a member of a group, its offset in the expanded payload.
    pub size_or_offset: u64,
    /// The size of the payload as it is stored, with its padding.
    pub padded_size: u64,
    /// The size of a compressed payload, without its padding.
    pub compressed_size: u64,
    /// The size of a compressed payload once it is expanded.
    pub expanded_size: u64,
    /// Where the record of options is, or a group's list of members. 0 means none.
    pub options_offset: u64,
    pub target: Sm,
    /// Where the name's NUL ends, or 0 if there is no name.
    pub name_end: u64,
    pub flags: u64,
}

impl Header {
    /// Reads the header that starts `bytes`.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut fields = Reader::little_endian(bytes, 0);
        let kind = fields.u16(FIELD)?;
        let _version = fields.u16(FIELD)?;
        let size_or_offset = fields.u32(FIELD)?.into();
        let padded_size = fields.u64(FIELD)?;
        let compressed_size = fields.u32(FIELD)?.into();
        let options_offset = fields.u32(FIELD)?.into();
        let _code_version = fields.u32(FIELD)?;
        let number = fields.u32(FIELD)?;
        let name_offset = u64::from(fields.u32(FIELD)?);
        let name_length = u64::from(fields.u32(FIELD)?);
        let flags = fields.u64(FIELD)?;
        let _reserved = fields.u64(FIELD)?;
        let expanded_size = fields.u64(FIELD)?;

        let suffix = if flags & FLAG_SUFFIX_A != 0 {
            Suffix::Architecture
        } else if flags & FLAG_SUFFIX_F != 0 {
            Suffix::Family
        } else {
            Suffix::None
        };
        let name_end = match name_offset {
            0 => 0,
            _ => name_offset + name_length + 1,
        };
        Ok(Self {
            kind,
            size_or_offset,
            padded_size,
            compressed_size,
            expanded_size,
            options_offset,
            target: Sm { number, suffix },
            name_end,
            flags,
        })
    }

    /// The size of an ordinary entry's header, which it states.
    pub fn stated_size(&self) -> Result<u64> {
        if self.size_or_offset < FIXED_SIZE {
            return Err(Error::malformed(0, "a fatbin entry's header is too short"));
        }
        Ok(self.size_or_offset)
    }

    /// The size of a group member's header, which reaches as far as its name and its options do.
    pub fn measured_size(&self, bytes: &[u8]) -> Result<u64> {
        let mut end = FIXED_SIZE.max(self.name_end);
        if self.options_offset != 0 {
            let mut record = Reader::little_endian(bytes, self.options_offset);
            let text_offset = u64::from(record.u32("a fatbin entry's options")?);
            let text_length = u64::from(record.u32("a fatbin entry's options")?);
            end = end.max(record.position());
            if text_offset != 0 {
                end = end.max(text_offset + text_length + 1);
            }
        }
        Ok(end.next_multiple_of(ALIGNMENT))
    }

    /// How the payload is stored. A scrambled one counts as plain, since it is given out as it is.
    pub fn packing(&self) -> Packing {
        if self.flags & FLAG_SCRAMBLED != 0 {
            Packing::Plain
        } else if self.flags & FLAGS_OF_UNKNOWN_PACKING != 0 {
            Packing::Unknown
        } else if self.flags & FLAG_ZSTD != 0 {
            Packing::Compressed(Method::Zstd)
        } else if self.flags & FLAG_LZ4 != 0 {
            Packing::Compressed(Method::Lz4)
        } else {
            Packing::Plain
        }
    }

    /// What the header says that the entry holds.
    pub fn form(&self) -> Form {
        match self.kind {
            KIND_PTX => Form::Ptx,
            KIND_CUBIN => Form::MachineCode,
            KIND_LTO_IR => Form::Opaque(Intermediate::LtoIr),
            KIND_RELOCATABLE_PTX => Form::Opaque(Intermediate::RelocatablePtx),
            KIND_TILE_IR => Form::Opaque(Intermediate::TileIr),
            other => Form::Opaque(Intermediate::Other(other)),
        }
    }
}
