//! The types of `amd_comgr.h`. Their comments become the header's.
//!
//! As in AMD's header, each has a tag that ends in `_s` and a typedef that ends in `_t`. A
//! callback's status is `MaybeUninit`, since it may be any integer.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

/// What a call returns.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum amd_comgr_status_s {
    AMD_COMGR_STATUS_SUCCESS = 0,
    /// The call was valid but failed. An action's log says why.
    AMD_COMGR_STATUS_ERROR = 1,
    /// A bad handle, enumerator or pointer, or data of the wrong kind.
    AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT = 2,
    /// An allocation failed.
    AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES = 3,
}
pub type amd_comgr_status_t = amd_comgr_status_s;

/// The language of source data.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum amd_comgr_language_s {
    AMD_COMGR_LANGUAGE_NONE = 0,
    AMD_COMGR_LANGUAGE_OPENCL_1_2 = 1,
    AMD_COMGR_LANGUAGE_OPENCL_2_0 = 2,
    AMD_COMGR_LANGUAGE_HIP = 3,
    AMD_COMGR_LANGUAGE_LLVM_IR = 4,
}
pub type amd_comgr_language_t = amd_comgr_language_s;

/// What a data object holds. Actions pick their inputs by kind.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum amd_comgr_data_kind_s {
    AMD_COMGR_DATA_KIND_UNDEF = 0,
    AMD_COMGR_DATA_KIND_SOURCE = 1,
    AMD_COMGR_DATA_KIND_INCLUDE = 2,
    AMD_COMGR_DATA_KIND_PRECOMPILED_HEADER = 3,
    AMD_COMGR_DATA_KIND_DIAGNOSTIC = 4,
    AMD_COMGR_DATA_KIND_LOG = 5,
    AMD_COMGR_DATA_KIND_BC = 6,
    AMD_COMGR_DATA_KIND_RELOCATABLE = 7,
    AMD_COMGR_DATA_KIND_EXECUTABLE = 8,
    AMD_COMGR_DATA_KIND_BYTES = 9,
    AMD_COMGR_DATA_KIND_PACKAGE = 10,
    AMD_COMGR_DATA_KIND_FATBIN = 16,
    AMD_COMGR_DATA_KIND_AR = 17,
    AMD_COMGR_DATA_KIND_BC_BUNDLE = 18,
    AMD_COMGR_DATA_KIND_AR_BUNDLE = 19,
    AMD_COMGR_DATA_KIND_OBJ_BUNDLE = 20,
    AMD_COMGR_DATA_KIND_SPIRV = 21,
}
pub type amd_comgr_data_kind_t = amd_comgr_data_kind_s;

/// The jobs of `amd_comgr_do_action`. All but `UNBUNDLE` and `UNPACKAGE` are forwarded to the
/// vendor's COMGR.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum amd_comgr_action_kind_s {
    AMD_COMGR_ACTION_SOURCE_TO_PREPROCESSOR = 0,
    AMD_COMGR_ACTION_ADD_PRECOMPILED_HEADERS = 1,
    AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC = 2,
    AMD_COMGR_ACTION_LINK_BC_TO_BC = 3,
    AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE = 4,
    AMD_COMGR_ACTION_CODEGEN_BC_TO_ASSEMBLY = 5,
    AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_RELOCATABLE = 6,
    AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE = 7,
    AMD_COMGR_ACTION_ASSEMBLE_SOURCE_TO_RELOCATABLE = 8,
    AMD_COMGR_ACTION_DISASSEMBLE_RELOCATABLE_TO_SOURCE = 9,
    AMD_COMGR_ACTION_DISASSEMBLE_EXECUTABLE_TO_SOURCE = 10,
    AMD_COMGR_ACTION_DISASSEMBLE_BYTES_TO_SOURCE = 11,
    AMD_COMGR_ACTION_COMPILE_SOURCE_WITH_DEVICE_LIBS_TO_BC = 12,
    AMD_COMGR_ACTION_COMPILE_SOURCE_TO_RELOCATABLE = 13,
    AMD_COMGR_ACTION_COMPILE_SOURCE_TO_EXECUTABLE = 14,
    AMD_COMGR_ACTION_UNBUNDLE = 15,
    AMD_COMGR_ACTION_COMPILE_SPIRV_TO_RELOCATABLE = 16,
    AMD_COMGR_ACTION_UNPACKAGE = 17,
    AMD_COMGR_ACTION_TRANSLATE_SPIRV_TO_BC = 19,
    AMD_COMGR_ACTION_COMPILE_SOURCE_TO_SPIRV = 20,
}
pub type amd_comgr_action_kind_t = amd_comgr_action_kind_s;

/// The shape of a metadata node. Every scalar is a `STRING`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum amd_comgr_metadata_kind_s {
    AMD_COMGR_METADATA_KIND_NULL = 0,
    AMD_COMGR_METADATA_KIND_STRING = 1,
    AMD_COMGR_METADATA_KIND_MAP = 2,
    AMD_COMGR_METADATA_KIND_LIST = 3,
}
pub type amd_comgr_metadata_kind_t = amd_comgr_metadata_kind_s;

/// A symbol's ELF type.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum amd_comgr_symbol_type_s {
    AMD_COMGR_SYMBOL_TYPE_UNKNOWN = -1,
    AMD_COMGR_SYMBOL_TYPE_NOTYPE = 0,
    AMD_COMGR_SYMBOL_TYPE_OBJECT = 1,
    AMD_COMGR_SYMBOL_TYPE_FUNC = 2,
    AMD_COMGR_SYMBOL_TYPE_SECTION = 3,
    AMD_COMGR_SYMBOL_TYPE_FILE = 4,
    AMD_COMGR_SYMBOL_TYPE_COMMON = 5,
    AMD_COMGR_SYMBOL_TYPE_AMDGPU_HSA_KERNEL = 10,
}
pub type amd_comgr_symbol_type_t = amd_comgr_symbol_type_s;

/// What `amd_comgr_symbol_get_info` can be asked, each with the type that it stores.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum amd_comgr_symbol_info_s {
    /// `uint64_t`, not counting the NUL.
    AMD_COMGR_SYMBOL_INFO_NAME_LENGTH = 0,
    /// `char[]`, with a NUL.
    AMD_COMGR_SYMBOL_INFO_NAME = 1,
    /// `amd_comgr_symbol_type_t`.
    AMD_COMGR_SYMBOL_INFO_TYPE = 2,
    /// `uint64_t`.
    AMD_COMGR_SYMBOL_INFO_SIZE = 3,
    /// `bool`.
    AMD_COMGR_SYMBOL_INFO_IS_UNDEFINED = 4,
    /// `uint64_t`.
    AMD_COMGR_SYMBOL_INFO_VALUE = 5,
}
pub type amd_comgr_symbol_info_t = amd_comgr_symbol_info_s;

/// A named, reference-counted run of bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct amd_comgr_data_s {
    pub handle: u64,
}
pub type amd_comgr_data_t = amd_comgr_data_s;

/// An ordered set of data objects.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct amd_comgr_data_set_s {
    pub handle: u64,
}
pub type amd_comgr_data_set_t = amd_comgr_data_set_s;

/// The settings of an action.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct amd_comgr_action_info_s {
    pub handle: u64,
}
pub type amd_comgr_action_info_t = amd_comgr_action_info_s;

/// A place in a metadata tree. It keeps the whole tree alive.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct amd_comgr_metadata_node_s {
    pub handle: u64,
}
pub type amd_comgr_metadata_node_t = amd_comgr_metadata_node_s;

/// An ELF symbol.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct amd_comgr_symbol_s {
    pub handle: u64,
}
pub type amd_comgr_symbol_t = amd_comgr_symbol_s;

/// A disassembler for one ISA.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct amd_comgr_disassembly_info_s {
    pub handle: u64,
}
pub type amd_comgr_disassembly_info_t = amd_comgr_disassembly_info_s;

/// Maps the addresses of one code object to source lines.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct amd_comgr_symbolizer_info_s {
    pub handle: u64,
}
pub type amd_comgr_symbolizer_info_t = amd_comgr_symbolizer_info_s;

/// One query of `amd_comgr_lookup_code_object`: the caller sets `isa`, and gets the rest.
#[repr(C)]
pub struct code_object_info_s {
    pub isa: *const c_char,
    pub size: usize,
    pub offset: u64,
}
pub type amd_comgr_code_object_info_t = code_object_info_s;

/// An image that `UNPACKAGE` asks for, such as `amdgcn-amd-amdhsa` and `gfx90a`.
#[repr(C)]
pub struct amd_comgr_target_id_s {
    pub triple: *const c_char,
    pub arch: *const c_char,
}
pub type amd_comgr_target_id_t = amd_comgr_target_id_s;

/// The bits of a rewrite's `flags`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum amd_comgr_hotswap_rewrite_flag_s {
    AMD_COMGR_HOTSWAP_REWRITE_FLAG_NONE = 0,
    AMD_COMGR_HOTSWAP_REWRITE_FLAG_ENTRY_TRAMPOLINES = 1,
    AMD_COMGR_HOTSWAP_REWRITE_FLAG_STRICT_MODE = 2,
}
pub type amd_comgr_hotswap_rewrite_flag_t = amd_comgr_hotswap_rewrite_flag_s;

/// The options of a rewrite. The caller sets `size` to that of this struct.
#[repr(C)]
pub struct amd_comgr_hotswap_rewrite_options_s {
    pub size: usize,
    pub flags: u64,
}
pub type amd_comgr_hotswap_rewrite_options_t = amd_comgr_hotswap_rewrite_options_s;

/// Receives a map's key and value, which last until it returns. Its status is ignored.
pub type amd_comgr_map_callback_t = Option<
    unsafe extern "C" fn(
        key: amd_comgr_metadata_node_t,
        value: amd_comgr_metadata_node_t,
        user_data: *mut c_void,
    ) -> MaybeUninit<amd_comgr_status_t>,
>;

/// Receives a symbol, which lasts until it returns. Its status is ignored.
pub type amd_comgr_symbol_callback_t = Option<
    unsafe extern "C" fn(
        symbol: amd_comgr_symbol_t,
        user_data: *mut c_void,
    ) -> MaybeUninit<amd_comgr_status_t>,
>;

/// Copies up to `size` bytes of code, and returns how many it had.
pub type amd_comgr_read_callback_t = Option<
    unsafe extern "C" fn(from: u64, to: *mut c_char, size: u64, user_data: *mut c_void) -> u64,
>;

/// Receives an instruction's or a symbol's text.
pub type amd_comgr_text_callback_t =
    Option<unsafe extern "C" fn(text: *const c_char, user_data: *mut c_void)>;

/// Receives the address that an instruction refers to.
pub type amd_comgr_address_callback_t =
    Option<unsafe extern "C" fn(address: u64, user_data: *mut c_void)>;
