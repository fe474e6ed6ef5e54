//! Kernel descriptors: the 64 bytes from which an AMD GPU sets up each wave of a kernel.

use std::collections::HashMap;

use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STT_OBJECT};
use object::read::elf::{SectionHeader, Sym};

use super::Elf;
use crate::reader::Reader;
use crate::{Error, ErrorKind, Result};

/// A descriptor's symbol is its kernel's name and this.
const SYMBOL_SUFFIX: &[u8] = b".kd";
/// Where a descriptor has the register `COMPUTE_PGM_RSRC1`, whose fields follow.
const RSRC1_OFFSET: u64 = 48;
const GRANULATED_WORKITEM_VGPR_COUNT: u32 = 0x3f;
const WGP_MODE: u32 = 1 << 29;

/// What a kernel asks of the hardware, which may be more than its metadata says that it uses.
#[derive(Clone, Copy)]
pub struct KernelDescriptor {
    rsrc1: u32,
}

impl KernelDescriptor {
    /// The vector registers set aside for each work-item, in blocks whose size the processor decides.
    pub fn vgpr_blocks(self) -> u32 {
        (self.rsrc1 & GRANULATED_WORKITEM_VGPR_COUNT) + 1
    }

    /// Whether a work-group may spread over a pair of compute units. Only RDNA has the mode.
    pub fn is_in_wgp_mode(self) -> bool {
        self.rsrc1 & WGP_MODE != 0
    }
}

impl<'a> Elf<'a> {
    /// Each descriptor, under its symbol's name. Code objects of version 2 have none.
    pub fn kernel_descriptors(&self) -> Result<HashMap<&'a [u8], KernelDescriptor>> {
        let Self { bytes, order, .. } = *self;
        let table_type = if self.is_relocatable() {
            SHT_SYMTAB
        } else {
            SHT_DYNSYM
        };
        let sections = self.sections()?;
        let symbols = sections.symbols(order, bytes, table_type)?;

        let mut descriptors = HashMap::new();
        descriptors.try_reserve(symbols.len())?;
        for (index, symbol) in symbols.enumerate() {
            if symbol.st_type() != STT_OBJECT {
                continue;
            }
            let name = symbols.symbol_name(order, symbol)?;
            let section_index = symbols.symbol_section(order, symbol, index)?;
            let Some(section_index) = section_index.filter(|_| name.ends_with(SYMBOL_SUFFIX))
            else {
                continue;
            };
            let section = sections.section(section_index)?;
            let start = symbol.st_value(order).checked_sub(section.sh_addr(order));
            let offset = start.and_then(|start| start.checked_add(RSRC1_OFFSET));
            let content = section.data(order, bytes)?;
            let read_at = |offset| Reader::with_order(content, offset, order).u32("RSRC1").ok();
            let Some(rsrc1) = offset.and_then(read_at) else {
                let cause = "a kernel descriptor lies outside its section";
                return Err(Error::new(ErrorKind::Malformed, cause));
            };
            descriptors.insert(name, KernelDescriptor { rsrc1 });
        }
        Ok(descriptors)
    }
}
