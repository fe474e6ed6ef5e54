//! What an entry's own bytes say, as against its ID.

use std::fmt;

use super::{Bundle, Entry, Format, bitcode, nvidia_images};
use crate::Error;
use crate::code_object::{Elf, code_object_version, is_nvidia_stub};
use crate::target::nvidia::{Image, Sm};
use crate::target::{EntryId, TargetId, Vendor};

const SPIRV_MAGIC: &[u8] = b"\x03\x02\x23\x07";
/// The first version whose header can say that a feature's setting does not matter.
const VERSION_WITH_OPEN_FEATURES: u8 = 4;

/// What kind of code some bytes are, judging by how they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    /// An ELF file of any machine.
    Elf,
    /// LLVM bitcode.
    Bitcode,
    /// SPIR-V.
    SpirV,
    /// Anything else.
    Unknown,
}

impl CodeKind {
    /// The kind of `content`.
    pub fn of(content: &[u8]) -> Self {
        if content.starts_with(&object::elf::ELFMAG) {
            Self::Elf
        } else if content.starts_with(bitcode::MAGIC) {
            Self::Bitcode
        } else if content.starts_with(SPIRV_MAGIC) {
            Self::SpirV
        } else {
            Self::Unknown
        }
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
    /// What NVIDIA code holds, for [`EntryId::fit_with`].
    pub nvidia_images: Vec<Image>,
    /// Whether it is NVIDIA code with no function, such as nvcc's link step adds.
    pub is_stub: bool,
}

impl Inspection {
    /// Fails if the header rules out `target`, which is a GPU's or an entry's own.
    pub fn check_runs_on(&self, target: &TargetId) -> Result<(), Flaw> {
        let Some(built_for) = &self.built_for else {
            return self.check_images_run_on(target);
        };
        // An old header sets every feature, even where the code does not depend on it.
        let needed = if self.version >= Some(VERSION_WITH_OPEN_FEATURES) {
            built_for.clone()
        } else {
            TargetId::new(built_for.processor())
        };
        let as_entry = EntryId::of_kind("hip", &format!("amdgcn-amd-amdhsa--{needed}"));
        let fits = as_entry.is_some_and(|id| id.fit(target).is_some());
        // A processor newer than our table has only a number in the header, which proves nothing.
        let both_are_new = built_for.is_unnamed() && target.known_processor().is_none();
        if fits || both_are_new || target.as_str().is_empty() {
            return Ok(());
        }
        Err(Flaw::OtherTarget(built_for.clone()))
    }

    fn check_images_run_on(&self, target: &TargetId) -> Result<(), Flaw> {
        let (Some(first), Some(device)) =
            (self.nvidia_images.first(), Sm::parse(target.processor()))
        else {
            return Ok(());
        };
        if self
            .nvidia_images
            .iter()
            .any(|image| image.fit(device).is_some())
        {
            return Ok(());
        }
        Err(Flaw::OtherTarget(TargetId::new(first.target.to_string())))
    }
}

impl Bundle {
    /// Whether a runtime could choose `entry`. In clang's bundles and in kpack archives it goes by
    /// the ID alone, so it may choose one that is empty.
    pub fn offers_code(&self, entry: &Entry) -> bool {
        let goes_by_id = self.format.is_clang_bundle() || self.format == Format::Kpack;
        entry.is_device_code() || (goes_by_id && !entry.is_host())
    }

    /// Looks into `content`, the bytes of `entry`. Only AMD's and NVIDIA's code is judged.
    ///
    /// `is_linked` says that the bundle lies in a library or an executable.
    pub fn inspect(
        &self,
        entry: &Entry,
        content: &[u8],
        is_linked: bool,
    ) -> Result<Inspection, Flaw> {
        let vendor = Vendor::of_entry(&entry.id);
        let is_opaque = entry
            .parsed
            .as_ref()
            .is_some_and(EntryId::is_nvidia_intermediate);
        if is_opaque || !matches!(vendor, Some(Vendor::Amd | Vendor::Nvidia)) {
            return Ok(Inspection::default());
        }
        if content.is_empty() {
            return Err(Flaw::Empty);
        }
        if vendor == Some(Vendor::Nvidia) {
            return inspect_nvidia(content);
        }
        // OpenMP's runtime compiles what it needs, and the linker does so for an object file.
        let must_be_finished =
            (is_linked && self.format == Format::Plain) || self.format == Format::Kpack;
        match CodeKind::of(content) {
            CodeKind::Elf => inspect_amd_elf(content, must_be_finished),
            CodeKind::Bitcode if must_be_finished => Err(Flaw::Unfinished),
            CodeKind::Bitcode => Ok(Inspection::default()),
            CodeKind::SpirV if entry.parsed.as_ref().is_some_and(is_for_spirv) => {
                Ok(Inspection::default())
            }
            CodeKind::SpirV => Err(Flaw::OtherMachine),
            CodeKind::Unknown => Err(Flaw::NotCode),
        }
    }

    /// The entry's code object version, if that can be had without decompressing any more.
    pub fn version_at_hand(&self, entry: &Entry) -> Option<u8> {
        // Even a glance at each entry of a large CUDA library would cost more than listing it.
        if self.format == Format::Fatbin {
            return None;
        }
        match self.view(entry) {
            Some(content) => code_object_version(&content),
            None => entry.version_seen,
        }
    }
}

fn is_for_spirv(id: &EntryId) -> bool {
    id.triple.family() == "spirv64" || id.target.as_str() == "amdgcnspirv"
}

fn inspect_amd_elf(content: &[u8], must_be_finished: bool) -> Result<Inspection, Flaw> {
    let elf = Elf::parse(content).map_err(Flaw::Damaged)?;
    if !elf.is_amdgpu() {
        return Err(Flaw::OtherMachine);
    }
    elf.check_extent().map_err(Flaw::Damaged)?;
    if elf.is_shared_object() && !elf.has_symbol_table().map_err(Flaw::Damaged)? {
        return Err(Flaw::Stripped);
    }
    if must_be_finished && !elf.is_shared_object() {
        return Err(Flaw::Unfinished);
    }
    Ok(Inspection {
        version: code_object_version(content),
        built_for: Some(elf.target().map_err(Flaw::Damaged)?),
        ..Inspection::default()
    })
}

fn inspect_nvidia(content: &[u8]) -> Result<Inspection, Flaw> {
    let nvidia_images = match (nvidia_images(content), CodeKind::of(content)) {
        (Ok(images), _) => images,
        (Err(_), CodeKind::Bitcode) => Vec::new(),
        (Err(error), CodeKind::Elf) => return Err(Flaw::Damaged(error)),
        (Err(_), CodeKind::SpirV | CodeKind::Unknown) => return Err(Flaw::NotCode),
    };
    Ok(Inspection {
        nvidia_images,
        is_stub: is_nvidia_stub(content),
        ..Inspection::default()
    })
}
