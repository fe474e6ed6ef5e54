//! An action's settings, its checks, and the choice between doing it here and forwarding it.

use std::ffi::{CStr, CString};

use super::abi::amd_comgr_data_kind_s::AMD_COMGR_DATA_KIND_LOG;
use super::abi::{amd_comgr_action_kind_s::*, amd_comgr_action_kind_t};
use super::abi::{amd_comgr_language_s::*, amd_comgr_language_t};
use super::{Data, Failure, Result, cache, require, unbundle};
use offloadkit_core::target::TargetId;

const SPIRV_ISA_NAMES: [&CStr; 2] = [
    c"spirv64-amd-amdhsa--amdgcnspirv",
    c"spirv64-amd-amdhsa-unknown-amdgcnspirv",
];

#[derive(Clone)]
pub struct ActionInfo {
    pub(crate) isa_name: CString,
    pub language: amd_comgr_language_t,
    pub options: Vec<CString>,
    pub bundle_entry_ids: Vec<CString>,
    pub working_directory: CString,
    pub logging: bool,
    /// `None` leaves the vendor's default.
    pub links_device_libraries: Option<bool>,
    pub uses_virtual_files: Option<bool>,
}

impl Default for ActionInfo {
    fn default() -> Self {
        Self {
            isa_name: CString::default(),
            language: AMD_COMGR_LANGUAGE_NONE,
            options: Vec::new(),
            bundle_entry_ids: Vec::new(),
            working_directory: CString::default(),
            logging: false,
            links_device_libraries: None,
            uses_virtual_files: None,
        }
    }
}

impl ActionInfo {
    pub fn isa_name(&self) -> &CStr {
        &self.isa_name
    }

    /// An empty name clears it.
    pub fn set_isa_name(&mut self, name: &CStr) -> Result<()> {
        require(
            name.is_empty()
                || SPIRV_ISA_NAMES.contains(&name)
                || TargetId::of_isa_name(name.to_bytes()).is_some(),
        )?;
        self.isa_name = name.into();
        Ok(())
    }
}

pub enum Output {
    New(Data),
    /// The input at this index, passed on.
    Input(usize),
}

/// Gives the outputs, the log among them, and the status. A failure has outputs too.
pub fn perform(
    action: amd_comgr_action_kind_t,
    info: &ActionInfo,
    inputs: &[&Data],
) -> (Vec<Output>, Result<()>) {
    let mut outputs = Vec::new();
    let result = check(action, info).and_then(|()| match action {
        AMD_COMGR_ACTION_UNBUNDLE => unbundle::unbundle(&info.bundle_entry_ids, inputs)
            .map(|made| outputs.extend(made.into_iter().map(Output::New))),
        _ => cache::forward(action, info, inputs, &mut outputs),
    });
    let has_log = outputs
        .iter()
        .any(|output| matches!(output, Output::New(data) if data.kind == AMD_COMGR_DATA_KIND_LOG));
    if info.logging && !has_log {
        let prefix = if action == AMD_COMGR_ACTION_UNBUNDLE {
            "Unbundle Error"
        } else {
            "Error"
        };
        let log = if let Err(Failure::Error(reason)) = &result {
            format!("{prefix}: {reason}\n")
        } else {
            String::new()
        };
        outputs.push(Output::New(Data::with(
            AMD_COMGR_DATA_KIND_LOG,
            "comgr.log",
            log,
        )));
    }
    (outputs, result)
}

/// What the vendor's library would refuse, so that the answer is the same without it.
fn check(action: amd_comgr_action_kind_t, info: &ActionInfo) -> Result<()> {
    require(match action {
        AMD_COMGR_ACTION_DISASSEMBLE_RELOCATABLE_TO_SOURCE
        | AMD_COMGR_ACTION_DISASSEMBLE_EXECUTABLE_TO_SOURCE
        | AMD_COMGR_ACTION_DISASSEMBLE_BYTES_TO_SOURCE => !info.isa_name.is_empty(),
        AMD_COMGR_ACTION_SOURCE_TO_PREPROCESSOR
        | AMD_COMGR_ACTION_ADD_PRECOMPILED_HEADERS
        | AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC
        | AMD_COMGR_ACTION_COMPILE_SOURCE_WITH_DEVICE_LIBS_TO_BC
        | AMD_COMGR_ACTION_COMPILE_SOURCE_TO_EXECUTABLE => info.language != AMD_COMGR_LANGUAGE_NONE,
        AMD_COMGR_ACTION_COMPILE_SOURCE_TO_RELOCATABLE => info.language == AMD_COMGR_LANGUAGE_HIP,
        _ => true,
    })
}
