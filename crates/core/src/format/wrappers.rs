//! Following a linked file's wrappers, the records through which it hands its bundles to HIP.
//!
//! A tool that removes or replaces the section of bundles leaves the wrappers pointing at nothing.
//! The file still loads, and fails at its first kernel.

use std::collections::BTreeMap;

use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationTarget,
};

use super::host_file::{WRAPPER_MAGIC, WRAPPER_SECTIONS, WRAPPER_SIZE};
use super::{Contents, FileKind, starts_with_bundle};
use crate::Result;
use crate::reader::Reader;

/// A wrapper's pointer follows its magic and its version.
const POINTER_OFFSET: u64 = 8;

/// The wrappers by the address of their pointer.
type Wrappers = BTreeMap<u64, Wrapper>;

struct Wrapper {
    /// Its position in its section.
    number: usize,
    /// The address that it points at, or `None` if another library supplies that.
    target: Option<u64>,
}

impl Contents {
    /// The numbers of the wrappers that point at no bundle. Only 64-bit linked files can have any.
    pub fn stray_wrappers(&self) -> Result<Vec<usize>> {
        if self.kind != FileKind::Linked || !self.has_wrappers {
            return Ok(Vec::new());
        }
        let file = object::File::parse(&self.root.bytes[..])?;
        if !file.is_64() {
            return Ok(Vec::new());
        }
        let mut wrappers = read_wrappers(&file)?;
        for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if let Some(wrapper) = wrappers.get_mut(&address)
                && !relocation.has_implicit_addend()
            {
                wrapper.target = relocated_value(&file, &relocation);
            }
        }

        let is_stray = |wrapper: &&Wrapper| wrapper.target.is_some_and(|at| !is_bundle(&file, at));
        let stray = wrappers.values().filter(is_stray);
        Ok(stray.map(|wrapper| wrapper.number).collect())
    }
}

/// The wrappers with their pointers as stored, before any relocation.
fn read_wrappers(file: &object::File) -> Result<Wrappers> {
    let mut wrappers = Wrappers::new();
    for section in file.sections() {
        if !WRAPPER_SECTIONS.contains(&section.name_bytes()?) {
            continue;
        }
        for (number, record) in section.data()?.chunks_exact(WRAPPER_SIZE).enumerate() {
            let mut fields = Reader::with_order(record, 0, file.endianness());
            if fields.u32("a wrapper's magic")? != WRAPPER_MAGIC {
                continue;
            }
            fields.u32("a wrapper's version")?;
            let target = Some(fields.u64("a wrapper's pointer")?);
            let distance = (number * WRAPPER_SIZE) as u64 + POINTER_OFFSET;
            let address = section.address().wrapping_add(distance);
            wrappers.insert(address, Wrapper { number, target });
        }
    }
    Ok(wrappers)
}

/// What the loader will store, unless that depends on another library.
fn relocated_value(file: &object::File, relocation: &Relocation) -> Option<u64> {
    let mut base = 0;
    if let RelocationTarget::Symbol(index) = relocation.target() {
        let symbol = file.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
        if symbol.is_undefined() {
            return None;
        }
        base = symbol.address();
    }
    Some(base.wrapping_add_signed(relocation.addend()))
}

/// Whether a bundle starts at this address, in whichever section.
fn is_bundle(file: &object::File, address: u64) -> bool {
    // Sections that are not loaded have the address 0.
    let mut loaded = file.sections().filter(|section| section.address() != 0);
    loaded.any(|section| {
        let Some(distance) = address.checked_sub(section.address()) else {
            return false;
        };
        let content = section.data().unwrap_or_default();
        let rest = content.get(distance as usize..).unwrap_or_default();
        starts_with_bundle(rest)
    })
}
