//! The conversions between COMGR's C types and ours.

use std::mem::MaybeUninit;

use object::elf;
use offloadkit_comgr::{Action, DataKind, Error, Language, Result, Status};
use offloadkit_core::code_object::metadata::Kind as NodeKind;

use super::abi::amd_comgr_action_kind_s::*;
use super::abi::amd_comgr_data_kind_s::*;
use super::abi::amd_comgr_language_s::*;
use super::abi::amd_comgr_metadata_kind_s::*;
use super::abi::amd_comgr_status_s::*;
use super::abi::amd_comgr_symbol_type_s::*;
use super::abi::*;
use crate::arguments;

// Implements `Enumeration` for each enum of `abi`.
include!(concat!(env!("OUT_DIR"), "/comgr_enums.rs"));

/// Checks that the integer which C passed for an enum is one of its values.
///
/// # Safety
/// `value` holds an integer.
#[inline]
pub unsafe fn enumerator<E: arguments::Enumeration>(value: MaybeUninit<E>) -> Result<E> {
    // SAFETY: passed on to the caller.
    let known = unsafe { arguments::enumerator(value) };
    known.ok_or(Error::invalid_argument(
        c"an enum argument has a value that amd_comgr.h does not define",
    ))
}

/// One of our types that C passes in as an enum.
pub trait FromC: Sized {
    type C: arguments::Enumeration;

    fn from_enumerator(value: Self::C) -> Result<Self>;

    /// # Safety
    /// `value` holds an integer.
    #[inline]
    unsafe fn from_c(value: MaybeUninit<Self::C>) -> Result<Self> {
        // SAFETY: passed on to the caller.
        let value = unsafe { enumerator(value) }?;
        Self::from_enumerator(value)
    }
}

/// One of our types that C gets back as an enum.
pub trait ToC {
    type C;

    fn to_c(self) -> Self::C;
}

impl ToC for Status {
    type C = amd_comgr_status_t;

    fn to_c(self) -> Self::C {
        match self {
            Self::Failed => AMD_COMGR_STATUS_ERROR,
            Self::InvalidArgument => AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT,
            Self::OutOfResources => AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES,
        }
    }
}

/// For the calls that accept `UNDEF`, which is `None`.
impl FromC for Option<DataKind> {
    type C = amd_comgr_data_kind_t;

    fn from_enumerator(value: Self::C) -> Result<Self> {
        let kind = match value {
            AMD_COMGR_DATA_KIND_UNDEF => return Ok(None),
            AMD_COMGR_DATA_KIND_SOURCE => DataKind::Source,
            AMD_COMGR_DATA_KIND_INCLUDE => DataKind::Include,
            AMD_COMGR_DATA_KIND_PRECOMPILED_HEADER => DataKind::PrecompiledHeader,
            AMD_COMGR_DATA_KIND_DIAGNOSTIC => DataKind::Diagnostic,
            AMD_COMGR_DATA_KIND_LOG => DataKind::Log,
            AMD_COMGR_DATA_KIND_BC => DataKind::Bitcode,
            AMD_COMGR_DATA_KIND_RELOCATABLE => DataKind::Relocatable,
            AMD_COMGR_DATA_KIND_EXECUTABLE => DataKind::Executable,
            AMD_COMGR_DATA_KIND_BYTES => DataKind::Bytes,
            AMD_COMGR_DATA_KIND_FATBIN => DataKind::Fatbin,
            AMD_COMGR_DATA_KIND_AR => DataKind::Archive,
            AMD_COMGR_DATA_KIND_BC_BUNDLE => DataKind::BitcodeBundle,
            AMD_COMGR_DATA_KIND_AR_BUNDLE => DataKind::ArchiveBundle,
            AMD_COMGR_DATA_KIND_OBJ_BUNDLE => DataKind::ObjectBundle,
            AMD_COMGR_DATA_KIND_SPIRV => DataKind::Spirv,
            AMD_COMGR_DATA_KIND_PACKAGE => DataKind::Package,
        };
        Ok(Some(kind))
    }
}

impl FromC for DataKind {
    type C = amd_comgr_data_kind_t;

    fn from_enumerator(value: Self::C) -> Result<Self> {
        let kind = Option::<Self>::from_enumerator(value)?;
        kind.ok_or(Error::invalid_argument(
            c"the kind of data may not be UNDEF",
        ))
    }
}

impl ToC for Option<DataKind> {
    type C = amd_comgr_data_kind_t;

    fn to_c(self) -> Self::C {
        let Some(kind) = self else {
            return AMD_COMGR_DATA_KIND_UNDEF;
        };
        match kind {
            DataKind::Source => AMD_COMGR_DATA_KIND_SOURCE,
            DataKind::Include => AMD_COMGR_DATA_KIND_INCLUDE,
            DataKind::PrecompiledHeader => AMD_COMGR_DATA_KIND_PRECOMPILED_HEADER,
            DataKind::Diagnostic => AMD_COMGR_DATA_KIND_DIAGNOSTIC,
            DataKind::Log => AMD_COMGR_DATA_KIND_LOG,
            DataKind::Bitcode => AMD_COMGR_DATA_KIND_BC,
            DataKind::Relocatable => AMD_COMGR_DATA_KIND_RELOCATABLE,
            DataKind::Executable => AMD_COMGR_DATA_KIND_EXECUTABLE,
            DataKind::Bytes => AMD_COMGR_DATA_KIND_BYTES,
            DataKind::Fatbin => AMD_COMGR_DATA_KIND_FATBIN,
            DataKind::Archive => AMD_COMGR_DATA_KIND_AR,
            DataKind::BitcodeBundle => AMD_COMGR_DATA_KIND_BC_BUNDLE,
            DataKind::ArchiveBundle => AMD_COMGR_DATA_KIND_AR_BUNDLE,
            DataKind::ObjectBundle => AMD_COMGR_DATA_KIND_OBJ_BUNDLE,
            DataKind::Spirv => AMD_COMGR_DATA_KIND_SPIRV,
            DataKind::Package => AMD_COMGR_DATA_KIND_PACKAGE,
        }
    }
}

impl FromC for Option<Language> {
    type C = amd_comgr_language_t;

    fn from_enumerator(value: Self::C) -> Result<Self> {
        Ok(match value {
            AMD_COMGR_LANGUAGE_NONE => None,
            AMD_COMGR_LANGUAGE_OPENCL_1_2 => Some(Language::OpenCl12),
            AMD_COMGR_LANGUAGE_OPENCL_2_0 => Some(Language::OpenCl20),
            AMD_COMGR_LANGUAGE_HIP => Some(Language::Hip),
            AMD_COMGR_LANGUAGE_LLVM_IR => Some(Language::LlvmIr),
        })
    }
}

impl ToC for Option<Language> {
    type C = amd_comgr_language_t;

    fn to_c(self) -> Self::C {
        match self {
            None => AMD_COMGR_LANGUAGE_NONE,
            Some(Language::OpenCl12) => AMD_COMGR_LANGUAGE_OPENCL_1_2,
            Some(Language::OpenCl20) => AMD_COMGR_LANGUAGE_OPENCL_2_0,
            Some(Language::Hip) => AMD_COMGR_LANGUAGE_HIP,
            Some(Language::LlvmIr) => AMD_COMGR_LANGUAGE_LLVM_IR,
        }
    }
}

impl FromC for Action {
    type C = amd_comgr_action_kind_t;

    fn from_enumerator(value: Self::C) -> Result<Self> {
        Ok(match value {
            AMD_COMGR_ACTION_SOURCE_TO_PREPROCESSOR => Self::Preprocess,
            AMD_COMGR_ACTION_ADD_PRECOMPILED_HEADERS => Self::AddPrecompiledHeaders,
            AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC => Self::CompileToBitcode,
            AMD_COMGR_ACTION_LINK_BC_TO_BC => Self::LinkBitcode,
            AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE => Self::GenerateRelocatable,
            AMD_COMGR_ACTION_CODEGEN_BC_TO_ASSEMBLY => Self::GenerateAssembly,
            AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_RELOCATABLE => Self::LinkRelocatable,
            AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE => Self::LinkExecutable,
            AMD_COMGR_ACTION_ASSEMBLE_SOURCE_TO_RELOCATABLE => Self::Assemble,
            AMD_COMGR_ACTION_DISASSEMBLE_RELOCATABLE_TO_SOURCE => Self::DisassembleRelocatable,
            AMD_COMGR_ACTION_DISASSEMBLE_EXECUTABLE_TO_SOURCE => Self::DisassembleExecutable,
            AMD_COMGR_ACTION_DISASSEMBLE_BYTES_TO_SOURCE => Self::DisassembleBytes,
            AMD_COMGR_ACTION_COMPILE_SOURCE_WITH_DEVICE_LIBS_TO_BC => {
                Self::CompileWithDeviceLibraries
            }
            AMD_COMGR_ACTION_COMPILE_SOURCE_TO_RELOCATABLE => Self::CompileToRelocatable,
            AMD_COMGR_ACTION_COMPILE_SOURCE_TO_EXECUTABLE => Self::CompileToExecutable,
            AMD_COMGR_ACTION_UNBUNDLE => Self::Unbundle,
            AMD_COMGR_ACTION_COMPILE_SPIRV_TO_RELOCATABLE => Self::CompileSpirv,
            AMD_COMGR_ACTION_TRANSLATE_SPIRV_TO_BC => Self::TranslateSpirv,
            AMD_COMGR_ACTION_COMPILE_SOURCE_TO_SPIRV => Self::CompileToSpirv,
            AMD_COMGR_ACTION_UNPACKAGE => Self::Unpackage,
        })
    }
}

impl ToC for NodeKind {
    type C = amd_comgr_metadata_kind_t;

    #[inline]
    fn to_c(self) -> Self::C {
        match self {
            Self::List => AMD_COMGR_METADATA_KIND_LIST,
            Self::Map => AMD_COMGR_METADATA_KIND_MAP,
            _ => AMD_COMGR_METADATA_KIND_STRING,
        }
    }
}

/// COMGR's name for an ELF symbol's type.
pub fn symbol_type(elf_type: u8) -> amd_comgr_symbol_type_t {
    const STT_AMDGPU_HSA_KERNEL: u8 = elf::STT_LOOS;
    match elf_type {
        elf::STT_NOTYPE => AMD_COMGR_SYMBOL_TYPE_NOTYPE,
        elf::STT_OBJECT => AMD_COMGR_SYMBOL_TYPE_OBJECT,
        elf::STT_FUNC => AMD_COMGR_SYMBOL_TYPE_FUNC,
        elf::STT_SECTION => AMD_COMGR_SYMBOL_TYPE_SECTION,
        elf::STT_FILE => AMD_COMGR_SYMBOL_TYPE_FILE,
        elf::STT_COMMON => AMD_COMGR_SYMBOL_TYPE_COMMON,
        STT_AMDGPU_HSA_KERNEL => AMD_COMGR_SYMBOL_TYPE_AMDGPU_HSA_KERNEL,
        _ => AMD_COMGR_SYMBOL_TYPE_UNKNOWN,
    }
}

/// One of the C structs that hold nothing but a number from the handle table.
pub trait Handle: Copy {
    fn from_number(number: u64) -> Self;
    fn number(self) -> u64;
}

macro_rules! impl_handle {
    ($($name:ty),*) => {$(
        impl Handle for $name {
            #[inline]
            fn from_number(number: u64) -> Self {
                Self { handle: number }
            }

            #[inline]
            fn number(self) -> u64 {
                self.handle
            }
        }
    )*};
}

impl_handle!(
    amd_comgr_action_info_t,
    amd_comgr_data_set_t,
    amd_comgr_data_t,
    amd_comgr_disassembly_info_t,
    amd_comgr_symbol_t,
    amd_comgr_symbolizer_info_t
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_data_comes_back_from_c_as_itself() {
        for kind in DataKind::ALL {
            assert_eq!(DataKind::from_enumerator(Some(kind).to_c()).unwrap(), kind);
        }
    }

    #[test]
    fn undef_is_a_kind_only_where_having_none_is_allowed() {
        let undef = AMD_COMGR_DATA_KIND_UNDEF;
        assert_eq!(Option::<DataKind>::from_enumerator(undef).unwrap(), None);
        assert!(DataKind::from_enumerator(undef).is_err());
    }
}
