//! NVIDIA code with no function in it.
//!
//! When nvcc links a program, it adds a fatbin of such code. That is for nvcc's default GPU unless the
//! link names others, so it proves nothing about where the program's kernels run.

use memchr::memmem;
use object::elf::{EM_CUDA, SHF_EXECINSTR};
use object::read::elf::SectionHeader;

use super::{Elf, ptx_target};

/// The directives with which PTX defines a kernel and any other function.
const PTX_FUNCTIONS: [&[u8]; 2] = [b".entry", b".func"];

/// Whether `code` is a cubin or PTX that has no kernel and no other function.
pub fn is_nvidia_stub(code: &[u8]) -> bool {
    if let Ok(elf) = Elf::parse(code) {
        return elf.machine() == EM_CUDA && has_sections_but_no_instructions(&elf);
    }
    let is_absent = |directive: &&[u8]| memmem::find(code, directive).is_none();
    ptx_target(code).is_some() && PTX_FUNCTIONS.iter().all(is_absent)
}

fn has_sections_but_no_instructions(elf: &Elf<'_>) -> bool {
    let Ok(sections) = elf.sections() else {
        return false;
    };
    let mut flags = sections.iter().map(|section| section.sh_flags(elf.order));
    !sections.is_empty() && flags.all(|flags| flags & u64::from(SHF_EXECINSTR) == 0)
}
