//! The forms that device code takes on its way from source to GPU.

use std::fmt;

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// An AMDGPU code object, a cubin, or any other ELF file.
    MachineCode,
    /// Text that NVIDIA's driver compiles when it loads it.
    Ptx,
    /// SPIR-V, which HIP compiles when it loads it.
    SpirV,
    /// LLVM bitcode.
    Bitcode,
    /// Source text, or assembly.
    Source,
    /// A kind of fatbin entry that only NVIDIA's tools can look into.
    Opaque(Intermediate),
    /// Its container does not say, or its bytes are of no kind that we know.
    Unknown,
}

/// NVIDIA code that is an input of the device link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intermediate {
    /// For link-time optimisation.
    LtoIr,
    /// From `nvFatbinAddReloc`.
    RelocatablePtx,
    /// CUDA Tile's.
    TileIr,
    /// A kind of entry with this number, which we have not met.
    Other(u16),
}

/// What the ID of a fatbin's entry has where a bundle's has its offload kind.
impl fmt::Display for Intermediate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LtoIr => out.write_str("lto_ir"),
            Self::RelocatablePtx => out.write_str("relocatable_ptx"),
            Self::TileIr => out.write_str("tile_ir"),
            Self::Other(number) => write!(out, "fatbin_kind_{number}"),
        }
    }
}
