//! An action's settings, its checks, and the choice between doing it here and forwarding it.

use std::ffi::{CStr, CString};

use serde::{Deserialize, Serialize};

use crate::{Action, Data, DataKind, Error, Language, PackageId, Result, Status};
use crate::{cache, isa, unbundle, unpackage};

/// ISA names that actions accept although they name no processor.
const SPIRV_ISA_NAMES: [&CStr; 2] = [
    c"spirv64-amd-amdhsa--amdgcnspirv",
    c"spirv64-amd-amdhsa-unknown-amdgcnspirv",
];

const LOG_NAME: &str = "comgr.log";

/// The settings of an action. An empty text means that the setting is not made.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ActionInfo {
    pub(crate) isa_name: CString,
    /// The language of the source data.
    pub language: Option<Language>,
    /// The compiler's command-line options.
    pub options: Vec<CString>,
    /// The entries that [`Action::Unbundle`] asks for.
    pub bundle_entry_ids: Vec<CString>,
    /// The images that [`Action::Unpackage`] asks for.
    pub package_entry_ids: Vec<PackageId>,
    /// The block sizes for which a compile of SPIR-V adds a copy of each kernel.
    pub block_sizes: Vec<usize>,
    /// Where the compiler looks for relative includes.
    pub working_directory: CString,
    /// Whether the outputs include a log.
    pub logging: bool,
    /// Whether the compiler links its device libraries. `None` leaves the vendor's default.
    pub links_device_libraries: Option<bool>,
    /// Whether the compiler keeps its inputs in memory. `None` leaves the vendor's default.
    pub uses_virtual_files: Option<bool>,
}

impl ActionInfo {
    /// What to compile for, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub fn isa_name(&self) -> &CStr {
        &self.isa_name
    }

    /// Fails for a name that the vendor's library does not know either. An empty name clears the setting.
    pub fn set_isa_name(&mut self, name: &CStr) -> Result<()> {
        if !name.is_empty() && !SPIRV_ISA_NAMES.contains(&name) {
            isa::check(name)?;
        }
        self.isa_name = name.into();
        Ok(())
    }
}

/// One member of an action's result.
#[derive(Serialize, Deserialize)]
pub enum Output {
    /// Data that the action made.
    New(Data),
    /// The input at this index, passed on.
    Input(usize),
}

impl Output {
    fn is_log(&self) -> bool {
        matches!(self, Self::New(data) if data.kind == DataKind::Log)
    }
}

/// What came of an action.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// A failure may have outputs too, such as the log that explains it.
    pub outputs: Vec<Output>,
    /// Whether the action succeeded.
    pub result: Result<()>,
}

/// Runs an action on `inputs`.
pub fn perform(action: Action, info: &ActionInfo, inputs: &[&Data]) -> Outcome {
    let mut outputs = Vec::new();
    let result = run(action, info, inputs, &mut outputs);
    // The vendor's library writes a log of its own, if the action gets that far.
    if info.logging && !outputs.iter().any(Output::is_log) {
        outputs.push(Output::New(own_log(action, &result)));
    }
    Outcome { outputs, result }
}

fn run(
    action: Action,
    info: &ActionInfo,
    inputs: &[&Data],
    outputs: &mut Vec<Output>,
) -> Result<()> {
    check_settings(action, info)?;
    let entries = match action {
        Action::Unbundle => unbundle::unbundle(&info.bundle_entry_ids, inputs)?,
        Action::Unpackage => unpackage::unpackage(&info.package_entry_ids, inputs)?,
        _ => return cache::forward(action, info, inputs, outputs),
    };
    outputs.extend(entries.into_iter().map(Output::New));
    Ok(())
}

/// Refuses what the vendor's library would, so that the answer is the same without that library.
fn check_settings(action: Action, info: &ActionInfo) -> Result<()> {
    use Action::*;
    let reason = match action {
        DisassembleRelocatable | DisassembleExecutable | DisassembleBytes
            if info.isa_name.is_empty() =>
        {
            c"this action needs an ISA name"
        }
        Preprocess
        | AddPrecompiledHeaders
        | CompileToBitcode
        | CompileWithDeviceLibraries
        | CompileToExecutable
            if info.language.is_none() =>
        {
            c"this action needs a language"
        }
        CompileToRelocatable | CompileToSpirv if info.language != Some(Language::Hip) => {
            c"this action needs the language to be HIP"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid_argument(reason))
}

/// The log is empty unless a valid action failed.
fn own_log(action: Action, result: &Result<()>) -> Data {
    let label = match action {
        Action::Unbundle => "Unbundle Error",
        _ => "Error",
    };
    let text = match result {
        Err(error) if error.status() == Status::Failed => format!("{label}: {error}\n"),
        _ => String::new(),
    };
    Data::named(DataKind::Log, LOG_NAME, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logging() -> ActionInfo {
        ActionInfo {
            logging: true,
            ..ActionInfo::default()
        }
    }

    fn only_log(outcome: &Outcome) -> String {
        let [Output::New(log)] = &outcome.outputs[..] else {
            panic!("there is not exactly one new output");
        };
        assert_eq!(log.kind, DataKind::Log);
        String::from_utf8(log.content().unwrap().to_vec()).unwrap()
    }

    #[test]
    fn a_failed_action_explains_itself_in_its_log() {
        let mut info = logging();
        info.bundle_entry_ids = vec![c"nonsense".into()];
        let bundle = Data::named(DataKind::ObjectBundle, "a.o", "");
        let outcome = perform(Action::Unbundle, &info, &[&bundle]);
        assert!(only_log(&outcome).starts_with("Unbundle Error: 'nonsense' is not an entry ID"));
        assert_eq!(outcome.result.unwrap_err().status(), Status::Failed);
    }

    #[test]
    fn a_compile_with_no_language_is_invalid_and_has_an_empty_log() {
        let outcome = perform(Action::CompileToBitcode, &logging(), &[]);
        assert_eq!(only_log(&outcome), "");
        assert_eq!(
            outcome.result.unwrap_err().status(),
            Status::InvalidArgument
        );
    }

    #[test]
    fn an_unknown_isa_name_leaves_the_old_one() {
        let mut info = ActionInfo::default();
        info.set_isa_name(c"amdgcn-amd-amdhsa--gfx90a").unwrap();
        assert!(info.set_isa_name(c"amdgcn-amd-amdhsa--fiji").is_err());
        assert_eq!(info.isa_name(), c"amdgcn-amd-amdhsa--gfx90a");
    }
}
