//! What an entry's own bytes say, as against its label.

use std::fmt;

use crate::Error;
use crate::code_object::ptx_target;
use crate::format::bitcode;
use crate::target::nvidia::Image;
use crate::target::{Form, TargetId};

const SPIRV_MAGIC: &[u8] = b"\x03\x02\x23\x07";

/// The form of some code, judging by how it starts.
pub fn form_of(content: &[u8]) -> Form {
    if content.starts_with(&object::elf::ELFMAG) {
        Form::MachineCode
    } else if content.starts_with(bitcode::MAGIC) {
        Form::Bitcode
    } else if content.starts_with(SPIRV_MAGIC) {
        Form::SpirV
    } else if ptx_target(content).is_some() {
        Form::Ptx
    } else {
        Form::Unknown
    }
}

/// Why no runtime can load an entry. It prints as what follows "the entry".
#[derive(Clone, Debug)]
pub enum Flaw {
    /// It has no bytes.
    Empty,
    /// It is not code of any kind that we know.
    NotCode,
    /// It is an ELF file that is cut or malformed, or it cannot be decompressed.
    Damaged(Error),
    /// It is code for another machine than its ID says.
    OtherMachine,
    /// It is not in this form, which its header states.
    NotAsStated(Form),
    /// It is PTX that ends inside a function.
    CutPtx,
    /// It is a linked AMDGPU code object with no symbol table.
    Stripped,
    /// It lies where HIP expects finished code, but has yet to be compiled or linked.
    Unfinished,
    /// It is code for this target, which is not what the ID promises.
    OtherTarget(TargetId),
}

impl fmt::Display for Flaw {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => out.write_str("is empty"),
            Self::NotCode => out.write_str("is not code of any known kind"),
            Self::Damaged(error) => write!(out, "is damaged: {error}"),
            Self::OtherMachine => out.write_str("holds code for another kind of processor"),
            Self::NotAsStated(Form::Ptx) => out.write_str("is not PTX, as the entry's header says"),
            Self::NotAsStated(_) => out.write_str("is not a cubin, as the entry's header says"),
            Self::CutPtx => out.write_str("is PTX that ends inside a function"),
            Self::Stripped => out.write_str("was stripped of its symbol table, which crashes HIP"),
            Self::Unfinished => out.write_str("holds code that is not yet compiled and linked"),
            Self::OtherTarget(target) => write!(out, "holds code for {target}"),
        }
    }
}

/// What was learnt from the bytes of an entry that a runtime could load.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    /// The code object version, of an AMDGPU code object.
    pub version: Option<u8>,
    /// The target in such a code object's header.
    pub built_for: Option<TargetId>,
    /// The cubins and PTX modules that NVIDIA code is or holds.
    pub nvidia_images: Vec<Image>,
}
