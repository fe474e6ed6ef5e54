//! Finds every stored pointer into the bundles' section of a linked file.
//!
//! A program hands each bundle to HIP or CUDA through a *wrapper*, a small record with the bundle's
//! address. Where the file stores that address depends on how it was linked:
//!
//! | File | The address is in |
//! | --- | --- |
//! | Position-independent | The addend of a relative relocation; GNU ld repeats it in the wrapper |
//! | With packed (RELR) relocations, or at a fixed address | The wrapper itself |
//! | Compiled with `-fgpu-rdc` | A symbol, which a relocation refers to |

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Relr64};
use object::read::elf::RelrIterator;

use super::kind::Wrappers;
use super::{ADDRESS_SPACE, SectionKind, records};
use crate::format::elf_layout::{ElfLayout, Section};
use crate::format::host_file::WRAPPER_SIZE;
use crate::reader::Reader;
use crate::{Error, Result};

/// A wrapper's pointer follows its magic and its version.
const WRAPPER_POINTER_OFFSET: u64 = 8;

/// A 64-bit word of the file that holds an address inside the section.
pub struct Pointer {
    /// Its own file offset.
    pub at: u64,
    /// The address that it holds.
    pub target: u64,
    /// The file offset of the word that holds the target's size, if there is one.
    pub size_at: Option<u64>,
}

/// Every pointer into the section at `index`. Fails unless all of them can be followed.
pub fn find(
    file: &[u8],
    layout: &ElfLayout,
    index: usize,
    kind: &SectionKind,
) -> Result<Vec<Pointer>> {
    records::check_relocation_kinds(layout)?;
    let bundles = layout.sections[index];
    let mut search = Search {
        file,
        layout,
        index,
        addresses: bundles.address..bundles.address + bundles.size,
        candidates: Vec::new(),
        found: Vec::new(),
    };
    for section in layout.sections.iter().filter(|section| section.is_loaded()) {
        if section.kind == elf::SHT_RELA {
            search.read_relocations(section)?;
        } else if section.kind == elf::SHT_RELR {
            search.read_packed_relocations(section)?;
        } else if layout.name(file, section) == kind.wrappers.section.as_bytes() {
            search.read_wrappers(section, &kind.wrappers)?;
        }
    }
    search.read_candidates()?;
    search.read_symbols()?;
    if search.found.is_empty() {
        return Err(none_found(kind));
    }
    Ok(search.found)
}

/// The refusal of a section that nothing points into.
pub fn none_found(kind: &SectionKind) -> Error {
    Error::unsupported(format_args!(
        "no wrapper or symbol points at the bundles in {}, \
         so there is no telling how the code finds them",
        kind.name
    ))
}

struct Search<'a> {
    file: &'a [u8],
    layout: &'a ElfLayout,
    /// The index of the bundles' section.
    index: usize,
    /// That section's addresses.
    addresses: Range<u64>,
    /// The addresses of words that are known to hold pointers, though not yet to what.
    candidates: Vec<u64>,
    found: Vec<Pointer>,
}

impl Search<'_> {
    fn read_relocations(&mut self, table: &Section) -> Result<()> {
        let symbols = match self.layout.sections.get(table.link as usize) {
            Some(symbol_table) => records::symbols(self.file, self.layout, symbol_table)?,
            None => Vec::new(),
        };
        let relative = match self.layout.machine {
            elf::EM_AARCH64 => elf::R_AARCH64_RELATIVE,
            _ => elf::R_X86_64_RELATIVE,
        };
        for relocation in records::relocations(self.file, table)? {
            let addend = relocation.addend;
            if relocation.kind == relative && self.addresses.contains(&addend.value) {
                self.found.push(Pointer {
                    at: addend.at,
                    target: addend.value,
                    size_at: None,
                });
                // The word that it relocates may repeat the addend.
                self.candidates.push(relocation.address);
            } else if let Some(symbol) = symbols.get(relocation.symbol)
                && symbol.section == self.index
                && addend.value != 0
            {
                let cause = "a relocation points into the middle of a bundle";
                return Err(Error::unsupported(cause).at(addend.at));
            }
        }
        Ok(())
    }

    /// A RELR table only lists the words to relocate. Each of them holds its own addend.
    fn read_packed_relocations(&mut self, table: &Section) -> Result<()> {
        let entries: &[Relr64<LE>] = records::table(self.file, table)?;
        // An odd entry is a bitmap. An even one is an address, which `object` adds to unchecked.
        for entry in entries.iter().map(|entry| entry.0.get(LE)) {
            if entry.is_multiple_of(2) && entry >= ADDRESS_SPACE {
                let cause = "a relocation has an address that no process can have";
                return Err(Error::malformed(table.offset, cause));
            }
        }
        let addresses = RelrIterator::<FileHeader64<LE>>::new(LE, entries);
        self.candidates.extend(addresses);
        Ok(())
    }

    fn read_wrappers(&mut self, section: &Section, known: &Wrappers) -> Result<()> {
        let wrappers = section.content(self.file)?.chunks(WRAPPER_SIZE);
        for (number, wrapper) in wrappers.enumerate() {
            let start = (number * WRAPPER_SIZE) as u64;
            if wrapper.len() < WRAPPER_SIZE || !known.recognise(wrapper) {
                let cause = "a fat binary wrapper has an unknown magic or version";
                return Err(Error::unsupported(cause).at(section.offset + start));
            }
            let pointer_address = section.address + start + WRAPPER_POINTER_OFFSET;
            self.candidates.push(pointer_address);
        }
        Ok(())
    }

    /// Keeps the candidates that point into the section.
    fn read_candidates(&mut self) -> Result<()> {
        // A wrapper's pointer is usually named by a relocation too.
        self.candidates.sort_unstable();
        self.candidates.dedup();
        for &address in &self.candidates {
            let Some(at) = self.layout.offset_of(address) else {
                continue;
            };
            let target = Reader::little_endian(self.file, at).u64("a pointer")?;
            if self.addresses.contains(&target) {
                self.found.push(Pointer {
                    at,
                    target,
                    size_at: None,
                });
            }
        }
        Ok(())
    }

    fn read_symbols(&mut self) -> Result<()> {
        for symbol in records::all_symbols(self.file, self.layout)? {
            if !symbol.is_inside(self.index) {
                continue;
            }
            if !self.addresses.contains(&symbol.address.value) {
                let cause = "a symbol marks the end of the bundles";
                return Err(Error::unsupported(cause).at(symbol.address.at));
            }
            let has_size = symbol.size.value != 0;
            self.found.push(Pointer {
                at: symbol.address.at,
                target: symbol.address.value,
                size_at: has_size.then_some(symbol.size.at),
            });
        }
        Ok(())
    }
}
