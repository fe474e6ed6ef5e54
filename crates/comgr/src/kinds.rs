//! The kinds of data, the languages and the actions.
//!
//! The order of the variants means nothing. COMGR's numbers for them are known only where C is
//! spoken: at the library's boundary, and in the calls to the vendor's library.

use serde::{Deserialize, Serialize};

/// What a data object holds. Actions pick their inputs by kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DataKind {
    /// Source code, in the action's [`Language`] or in assembly.
    Source,
    /// A header, which sources find by the data's name.
    Include,
    /// A header that clang has already parsed.
    PrecompiledHeader,
    /// The compiler's warnings and errors.
    Diagnostic,
    /// What an action has to say, if logging is on.
    Log,
    /// LLVM bitcode.
    Bitcode,
    /// A code object that is not linked yet.
    Relocatable,
    /// A linked code object.
    Executable,
    /// Anything at all.
    Bytes,
    /// A plain bundle, to look up code objects in.
    Fatbin,
    /// An archive of bitcode or objects.
    Archive,
    /// A bundle that unbundles to bitcode.
    BitcodeBundle,
    /// An archive of bundles, which unbundles to an archive.
    ArchiveBundle,
    /// A bundle that unbundles to an executable.
    ObjectBundle,
    /// A SPIR-V module.
    Spirv,
    /// LLVM offload binaries, to unpackage.
    Package,
}

impl DataKind {
    /// Every kind, in the order in which an action's outputs are collected.
    pub const ALL: [Self; 16] = [
        Self::Source,
        Self::Include,
        Self::PrecompiledHeader,
        Self::Diagnostic,
        Self::Log,
        Self::Bitcode,
        Self::Relocatable,
        Self::Executable,
        Self::Bytes,
        Self::Fatbin,
        Self::Archive,
        Self::BitcodeBundle,
        Self::ArchiveBundle,
        Self::ObjectBundle,
        Self::Spirv,
        Self::Package,
    ];

    /// COMGR's name for it, without the prefix.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Source => "SOURCE",
            Self::Include => "INCLUDE",
            Self::PrecompiledHeader => "PRECOMPILED_HEADER",
            Self::Diagnostic => "DIAGNOSTIC",
            Self::Log => "LOG",
            Self::Bitcode => "BC",
            Self::Relocatable => "RELOCATABLE",
            Self::Executable => "EXECUTABLE",
            Self::Bytes => "BYTES",
            Self::Fatbin => "FATBIN",
            Self::Archive => "AR",
            Self::BitcodeBundle => "BC_BUNDLE",
            Self::ArchiveBundle => "AR_BUNDLE",
            Self::ObjectBundle => "OBJ_BUNDLE",
            Self::Spirv => "SPIRV",
            Self::Package => "PACKAGE",
        }
    }
}

/// The language of source data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    /// OpenCL C 1.2.
    OpenCl12,
    /// OpenCL C 2.0.
    OpenCl20,
    /// HIP C++.
    Hip,
    /// LLVM's intermediate representation.
    LlvmIr,
}

impl Language {
    /// COMGR's name for it, without the prefix.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::OpenCl12 => "OPENCL_1_2",
            Self::OpenCl20 => "OPENCL_2_0",
            Self::Hip => "HIP",
            Self::LlvmIr => "LLVM_IR",
        }
    }
}

/// A job that turns a set of data into new data. All but `Unbundle` and `Unpackage` need the
/// vendor's library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Source to preprocessed source.
    Preprocess,
    /// Passes the inputs on, with the language's precompiled headers.
    AddPrecompiledHeaders,
    /// Source to bitcode.
    CompileToBitcode,
    /// Several modules of bitcode to one.
    LinkBitcode,
    /// Bitcode to a relocatable.
    GenerateRelocatable,
    /// Bitcode to assembly source.
    GenerateAssembly,
    /// Several relocatables to one.
    LinkRelocatable,
    /// Relocatables to an executable.
    LinkExecutable,
    /// Assembly source to a relocatable.
    Assemble,
    /// A relocatable to assembly source.
    DisassembleRelocatable,
    /// An executable to assembly source.
    DisassembleExecutable,
    /// Bare machine code to assembly source.
    DisassembleBytes,
    /// Source to bitcode that has the device libraries linked in.
    CompileWithDeviceLibraries,
    /// HIP source to a relocatable.
    CompileToRelocatable,
    /// Source to an executable.
    CompileToExecutable,
    /// Bundles to the entries that the settings ask for.
    Unbundle,
    /// SPIR-V to a relocatable.
    CompileSpirv,
    /// SPIR-V to bitcode.
    TranslateSpirv,
    /// HIP source to SPIR-V.
    CompileToSpirv,
    /// Packages to the images that the settings ask for.
    Unpackage,
}

impl Action {
    /// COMGR's name for it, without the prefix.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Preprocess => "SOURCE_TO_PREPROCESSOR",
            Self::AddPrecompiledHeaders => "ADD_PRECOMPILED_HEADERS",
            Self::CompileToBitcode => "COMPILE_SOURCE_TO_BC",
            Self::LinkBitcode => "LINK_BC_TO_BC",
            Self::GenerateRelocatable => "CODEGEN_BC_TO_RELOCATABLE",
            Self::GenerateAssembly => "CODEGEN_BC_TO_ASSEMBLY",
            Self::LinkRelocatable => "LINK_RELOCATABLE_TO_RELOCATABLE",
            Self::LinkExecutable => "LINK_RELOCATABLE_TO_EXECUTABLE",
            Self::Assemble => "ASSEMBLE_SOURCE_TO_RELOCATABLE",
            Self::DisassembleRelocatable => "DISASSEMBLE_RELOCATABLE_TO_SOURCE",
            Self::DisassembleExecutable => "DISASSEMBLE_EXECUTABLE_TO_SOURCE",
            Self::DisassembleBytes => "DISASSEMBLE_BYTES_TO_SOURCE",
            Self::CompileWithDeviceLibraries => "COMPILE_SOURCE_WITH_DEVICE_LIBS_TO_BC",
            Self::CompileToRelocatable => "COMPILE_SOURCE_TO_RELOCATABLE",
            Self::CompileToExecutable => "COMPILE_SOURCE_TO_EXECUTABLE",
            Self::Unbundle => "UNBUNDLE",
            Self::CompileSpirv => "COMPILE_SPIRV_TO_RELOCATABLE",
            Self::TranslateSpirv => "TRANSLATE_SPIRV_TO_BC",
            Self::CompileToSpirv => "COMPILE_SOURCE_TO_SPIRV",
            Self::Unpackage => "UNPACKAGE",
        }
    }
}
