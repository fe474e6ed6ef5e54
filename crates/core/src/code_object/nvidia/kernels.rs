//! What each kernel of a cubin takes of the GPU.
//!
//! A kernel is a marked symbol, with a section of code to itself. Its figures are in two places:
//! attributes that name the symbol, and sections whose `sh_info` names that section of code.

use std::collections::HashMap;

use object::elf::{SHT_SYMTAB, STT_FUNC};
use object::read::elf::{SectionHeader, Sym};
use object::{Endianness, SectionIndex, SymbolIndex, elf};

use super::attributes::{Attribute, Value};
use crate::code_object::Elf;
use crate::reader::Reader;
use crate::{Error, ErrorKind, Result, limits, storage};

type Section = elf::SectionHeader64<Endianness>;

/// The type of `.nv.info`, and of each function's `.nv.info.NAME`.
const SHT_CUDA_INFO: u32 = 0x7000_0000;
const SHARED_MEMORY_PREFIX: &[u8] = b".nv.shared.";
/// The bit of a symbol's `st_other` that makes a function a kernel.
const STO_CUDA_ENTRY: u8 = 0x10;

/// A symbol's index, and the bytes of stack for that function and its callees.
const ATTRIBUTE_STACK_SIZE: u8 = 0x12;
/// A symbol's index, and that function's number of registers.
const ATTRIBUTE_REGISTERS: u8 = 0x2f;
/// The CUDA release that compiled the function, such as 129 for 12.9.
const ATTRIBUTE_CUDA_VERSION: u8 = 0x37;
/// Pairs of a kind of annotation, and the offset of the instruction that has it.
const ATTRIBUTE_ANNOTATIONS: u8 = 0x55;

const UNKNOWN_STACK_SIZE: u32 = u32::MAX;
const ANNOTATION_SIZE: usize = 8;
const ANNOTATION_SPILL_OR_RELOAD: [u8; 4] = 1u32.to_le_bytes();
/// Code from an earlier release may spill without saying so.
const FIRST_VERSION_TO_ANNOTATE: u32 = 129;

/// One kernel of a cubin, with the figures that `cuobjdump -res-usage` gives for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CubinKernel<'a> {
    /// As stored, and so perhaps mangled.
    pub name: &'a [u8],
    /// The size of its instructions.
    pub code_bytes: u64,
    /// Registers for each thread, if the cubin says.
    pub registers: Option<u32>,
    /// Stack for each thread, callees included. `None` if it has no known bound, as with recursion.
    ///
    /// The linker works this out, so in a relocatable cubin it is 0.
    pub stack_bytes: Option<u32>,
    /// Static shared memory for each block. From SM 90 on, that includes what the system reserves.
    pub shared_bytes: u64,
    /// The instructions that spill a register or reload one. `None` if its compiler did not say.
    pub spill_instructions: Option<u64>,
}

struct KernelSymbol<'a> {
    name: &'a [u8],
    index: SymbolIndex,
    code_index: SectionIndex,
}

/// What attributes say of one function's symbol.
#[derive(Clone, Copy, Default)]
struct SymbolFigures {
    registers: Option<u32>,
    stack_size: u32,
}

/// What other sections say of one function's section of code.
#[derive(Clone, Copy, Default)]
struct CodeFigures {
    shared_bytes: u64,
    cuda_version: u32,
    spill_instructions: u64,
}

impl CodeFigures {
    fn spills_if_recorded(self) -> Option<u64> {
        let is_recorded =
            self.spill_instructions > 0 || self.cuda_version >= FIRST_VERSION_TO_ANNOTATE;
        is_recorded.then_some(self.spill_instructions)
    }
}

/// The figures of all functions, by the indices of their symbols and of their sections of code.
#[derive(Default)]
struct Figures {
    by_symbol: HashMap<usize, SymbolFigures>,
    by_code: HashMap<usize, CodeFigures>,
}

impl Figures {
    fn of_symbol(&mut self, index: u32) -> Result<&mut SymbolFigures> {
        self.by_symbol.try_reserve(1)?;
        Ok(self.by_symbol.entry(index as usize).or_default())
    }

    fn of_code(&mut self, index: u32) -> Result<&mut CodeFigures> {
        self.by_code.try_reserve(1)?;
        Ok(self.by_code.entry(index as usize).or_default())
    }

    /// Takes in one attribute from a section whose `sh_info` is `code_index`.
    fn add(&mut self, attribute: Attribute<'_>, code_index: u32) -> Result<()> {
        const FIELD: &str = "a cubin attribute's data";
        let Value::Data(data) = attribute.value else {
            return Ok(());
        };
        let mut fields = Reader::little_endian(data, 0);
        match attribute.number {
            ATTRIBUTE_REGISTERS => {
                let function = self.of_symbol(fields.u32(FIELD)?)?;
                function.registers = Some(fields.u32(FIELD)?);
            }
            ATTRIBUTE_STACK_SIZE => {
                let function = self.of_symbol(fields.u32(FIELD)?)?;
                function.stack_size = fields.u32(FIELD)?;
            }
            ATTRIBUTE_CUDA_VERSION => self.of_code(code_index)?.cuda_version = fields.u32(FIELD)?,
            ATTRIBUTE_ANNOTATIONS => {
                let annotations = data.chunks_exact(ANNOTATION_SIZE);
                let spills = annotations.filter(|it| it.starts_with(&ANNOTATION_SPILL_OR_RELOAD));
                self.of_code(code_index)?.spill_instructions += spills.count() as u64;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Counts bytes that are read. Without it, parts that overlap would make a small file take long.
struct Allowance(usize);

impl Allowance {
    fn take(&mut self, size: usize, what: &str) -> Result<()> {
        let Some(left) = self.0.checked_sub(size) else {
            let cause = format_args!("{what} add up to more than the whole cubin");
            return Err(Error::new(ErrorKind::Malformed, cause));
        };
        self.0 = left;
        Ok(())
    }
}

impl<'a> Elf<'a> {
    /// The kernels of a cubin, in the order of their symbols. Other functions are left out.
    pub fn cubin_kernels(&self) -> Result<Vec<CubinKernel<'a>>> {
        let named = self.kernel_symbols()?;
        let sections = self.sections()?;
        let figures = self.figures()?;

        let mut kernels = Vec::new();
        for KernelSymbol {
            name,
            index,
            code_index,
        } in named
        {
            let code = sections.section(code_index)?;
            let of_symbol = figures.by_symbol.get(&index.0).copied().unwrap_or_default();
            let of_code = figures
                .by_code
                .get(&code_index.0)
                .copied()
                .unwrap_or_default();
            let kernel = CubinKernel {
                name,
                code_bytes: code.sh_size(self.order),
                registers: of_symbol.registers.or(self.registers_in_header(code)),
                stack_bytes: Some(of_symbol.stack_size).filter(|&size| size != UNKNOWN_STACK_SIZE),
                shared_bytes: of_code.shared_bytes,
                spill_instructions: of_code.spills_if_recorded(),
            };
            storage::push(&mut kernels, kernel)?;
        }
        Ok(kernels)
    }

    /// The names of those kernels, which are much quicker to find than their figures.
    pub fn cubin_kernel_names(&self) -> Result<Vec<&'a [u8]>> {
        storage::collect(self.kernel_symbols()?.iter().map(|symbol| Ok(symbol.name)))
    }

    fn kernel_symbols(&self) -> Result<Vec<KernelSymbol<'a>>> {
        self.check_is_cubin()?;
        let order = self.order;
        let symbols = self.sections()?.symbols(order, self.bytes, SHT_SYMTAB)?;
        let mut kernels = Vec::new();
        let mut allowance = Allowance(self.bytes.len());
        for (index, symbol) in symbols.enumerate() {
            if symbol.st_type() != STT_FUNC || symbol.st_other() & STO_CUDA_ENTRY == 0 {
                continue;
            }
            // A kernel that is launched from here, but defined elsewhere, has no section.
            let Some(code_index) = symbols.symbol_section(order, symbol, index)? else {
                continue;
            };
            let name = symbols.symbol_name(order, symbol)?;
            allowance.take(name.len(), "the kernels' names")?;
            storage::push(
                &mut kernels,
                KernelSymbol {
                    name,
                    index,
                    code_index,
                },
            )?;
            limits::KERNELS.check(kernels.len() as u64)?;
        }
        Ok(kernels)
    }

    fn figures(&self) -> Result<Figures> {
        let names = self.section_names()?;
        let mut figures = Figures::default();
        let mut allowance = Allowance(self.bytes.len());
        for section in self.sections()?.iter() {
            let code_index = section.sh_info(self.order);
            let size = section.sh_size(self.order);
            let name_start = section.sh_name(self.order) as usize;
            let name_onwards = names.get(name_start..).unwrap_or_default();

            if name_onwards.starts_with(SHARED_MEMORY_PREFIX) {
                figures.of_code(code_index)?.shared_bytes = size;
            } else if section.sh_type(self.order) == SHT_CUDA_INFO {
                let mut attributes = self.attributes(section)?;
                allowance.take(size as usize, "the sections of attributes")?;
                while let Some(attribute) = attributes.read()? {
                    let added = figures.add(attribute, code_index);
                    added.map_err(|error| error.at(section.sh_offset(self.order)))?;
                }
            }
        }
        Ok(figures)
    }

    /// Below SM 90, the top byte of a code section's `sh_info` has the number of registers too.
    fn registers_in_header(&self, code: &Section) -> Option<u32> {
        let [count, ..] = code.sh_info(self.order).to_be_bytes();
        (count > 0).then_some(count.into())
    }
}

#[cfg(test)]
mod tests {
    use object::read::elf::FileHeader;

    use super::*;

    /// Built from `sources/sample.cu`. The figures below are those of cuobjdump and `ptxas -v`.
    const CUBIN: &[u8] = include_bytes!("../../../../../capi-tests/fixtures/nvidia/sm_86.cubin");
    const FORMAT_WITH_DATA: u8 = 4;
    const UNUSED_ATTRIBUTE: u8 = 0xff;

    fn kernel<'a>(cubin: &'a [u8], name: &str) -> CubinKernel<'a> {
        let mut kernels = Elf::parse(cubin).unwrap().cubin_kernels().unwrap();
        kernels.retain(|kernel| kernel.name == name.as_bytes());
        kernels[0]
    }

    fn error_in(cubin: &[u8]) -> String {
        let kernels = Elf::parse(cubin).unwrap().cubin_kernels();
        kernels.unwrap_err().to_string()
    }

    /// The fixture, with every run of bytes `old` replaced by `new`.
    fn altered<const N: usize>(old: [u8; N], new: [u8; N]) -> Vec<u8> {
        let mut cubin = CUBIN.to_vec();
        for start in memchr::memmem::find_iter(CUBIN, &old) {
            cubin[start..][..N].copy_from_slice(&new);
        }
        assert!(cubin != CUBIN);
        cubin
    }

    /// The start of a record that has `length` bytes of data.
    fn record(attribute: u8, length: u8) -> [u8; 4] {
        [FORMAT_WITH_DATA, attribute, length, 0]
    }

    #[test]
    fn each_kernel_has_its_own_figures() {
        let expected = CubinKernel {
            name: b"hoard",
            code_bytes: 1792,
            registers: Some(24),
            stack_bytes: Some(56),
            shared_bytes: 0,
            spill_instructions: Some(26),
        };
        assert_eq!(kernel(CUBIN, "hoard"), expected);
        assert_eq!(kernel(CUBIN, "mirror").shared_bytes, 256);
    }

    #[test]
    fn an_array_on_the_stack_is_no_spill() {
        let pick = kernel(CUBIN, "pick");
        assert_eq!(pick.stack_bytes, Some(128));
        assert_eq!(pick.spill_instructions, Some(0));
    }

    #[test]
    fn recursion_leaves_the_stack_unknown() {
        assert_eq!(kernel(CUBIN, "recurse").stack_bytes, None);
    }

    #[test]
    fn without_their_attribute_registers_come_from_the_section_header() {
        let cubin = altered(record(ATTRIBUTE_REGISTERS, 8), record(UNUSED_ATTRIBUTE, 8));
        assert_eq!(kernel(&cubin, "mirror").registers, Some(10));
    }

    #[test]
    fn the_silence_of_an_older_compiler_is_not_taken_for_no_spills() {
        let version = |number| [FORMAT_WITH_DATA, ATTRIBUTE_CUDA_VERSION, 4, 0, number];
        let cubin = altered(version(135), version(128));
        assert_eq!(kernel(&cubin, "pick").spill_instructions, None);
        assert_eq!(kernel(&cubin, "hoard").spill_instructions, Some(26));
    }

    #[test]
    fn an_attribute_that_lacks_its_figure_is_an_error() {
        let cubin = altered(
            record(ATTRIBUTE_REGISTERS, 8),
            record(ATTRIBUTE_REGISTERS, 4),
        );
        assert!(error_in(&cubin).contains("a cubin attribute's data"));
    }

    #[test]
    fn one_section_of_attributes_cannot_be_listed_again_and_again() {
        const SECTION_TABLE_OFFSET_FIELD: usize = 40;
        const SECTION_COUNT_FIELD: usize = 60;
        const COPIES: usize = 1000;
        let order = Endianness::Little;
        let header = elf::FileHeader64::<Endianness>::parse(CUBIN).unwrap();
        let mut sections = header.section_headers(order, CUBIN).unwrap().to_vec();
        let is_info = |section: &&Section| section.sh_type(order) == SHT_CUDA_INFO;
        let info = *sections.iter().find(is_info).unwrap();
        sections.extend([info; COPIES]);

        let mut cubin = CUBIN.to_vec();
        cubin.extend(object::bytes_of_slice(&sections));
        let offset = (CUBIN.len() as u64).to_le_bytes();
        let count = (sections.len() as u16).to_le_bytes();
        cubin[SECTION_TABLE_OFFSET_FIELD..][..8].copy_from_slice(&offset);
        cubin[SECTION_COUNT_FIELD..][..2].copy_from_slice(&count);
        assert!(error_in(&cubin).contains("add up to more than the whole cubin"));
    }
}
