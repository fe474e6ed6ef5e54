//! Which compiles may be cached: those that depend on nothing but the request and the compiler.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::key::{self, Digest};
use super::reason::Reason;
use super::{options, products, source};
use crate::{Action, ActionInfo, Data, DataKind, Language};

/// Each asks the vendor's library for files or logs, which a stored result would not give.
const LOGGING_VARIABLES: [&str; 7] = [
    "AMD_COMGR_SAVE_TEMPS",
    "AMD_COMGR_SAVE_LLVM_TEMPS",
    "AMD_COMGR_REDIRECT_LOGS",
    "AMD_COMGR_EMIT_VERBOSE_LOGS",
    "AMD_COMGR_LOG_LEVEL",
    "AMD_COMGR_TIME_STATISTICS",
    "LLD_REPRODUCE",
];
/// Asks for other code than a stored result has.
const OPTIONS_VARIABLE: &str = "AMD_COMGR_DRIVER_OPTIONS_APPEND";

/// HIP passes these to the step that links bitcode, which ignores them. Any other step would take
/// them for the names of files.
const BITCODE_LINK_OPTIONS: [&str; 8] = [
    "code_object_v4",
    "code_object_v5",
    "code_object_v6",
    "correctly_rounded_sqrt",
    "daz_opt",
    "finite_only",
    "unsafe_math",
    "wavefrontsize64",
];

/// A step whose result may be stored, and taken from the cache.
pub struct Request {
    /// Covers all that the caller gave.
    pub digest: Digest,
    /// The [results](super::Entry::result) that its inputs came from.
    pub earlier_steps: Vec<Digest>,
    pub input_count: usize,
    /// What its options would name, if there were such files.
    possible_files: Vec<PathBuf>,
}

impl Request {
    /// Fails for a step that could read a file or the clock.
    pub fn new(action: Action, info: &ActionInfo, inputs: &[&Data]) -> Result<Self, Reason> {
        if is_on(OPTIONS_VARIABLE) {
            return Err(Reason::Variable(OPTIONS_VARIABLE));
        }
        if !is_known_step(action, info) {
            return Err(Reason::KindOfStep);
        }
        let possible_files = possible_files(action, info)?;
        let mut earlier_steps = Vec::new();
        for input in inputs {
            earlier_steps.extend(origin_of_pure_input(input, info)?);
        }
        Ok(Self {
            digest: key::of_request(action, info, inputs),
            earlier_steps,
            input_count: inputs.len(),
            possible_files,
        })
    }

    /// Fails if a compiler would now do something that a stored result does not show.
    pub fn check_surroundings(&self) -> Result<(), Reason> {
        if let Some(variable) = turned_off_by() {
            return Err(Reason::Variable(variable));
        }
        match self.possible_files.iter().find(|path| path.exists()) {
            Some(path) => Err(Reason::NamesFile(path.clone())),
            None => Ok(()),
        }
    }
}

/// The environment variable that makes a compiler run in spite of the cache, if there is one.
pub fn turned_off_by() -> Option<&'static str> {
    if env::var_os("AMD_COMGR_CACHE").is_some_and(|value| value == "0") {
        return Some("AMD_COMGR_CACHE");
    }
    let mut variables = LOGGING_VARIABLES.into_iter().chain([OPTIONS_VARIABLE]);
    variables.find(|name| is_on(name))
}

pub fn is_on(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| value != "0")
}

fn is_known_step(action: Action, info: &ActionInfo) -> bool {
    match action {
        // For HIP source, clang includes headers from disk without being asked.
        Action::AddPrecompiledHeaders
        | Action::CompileToBitcode
        | Action::CompileWithDeviceLibraries
        | Action::CompileToExecutable => {
            matches!(info.language, Some(Language::OpenCl12 | Language::OpenCl20))
        }
        Action::LinkBitcode
        | Action::GenerateRelocatable
        | Action::LinkRelocatable
        | Action::LinkExecutable => true,
        _ => false,
    }
}

fn possible_files(action: Action, info: &ActionInfo) -> Result<Vec<PathBuf>, Reason> {
    let texts: Vec<_> = info
        .options
        .iter()
        .map(|text| text.to_string_lossy())
        .collect();
    let mut options: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
    if action == Action::LinkBitcode {
        options.retain(|option| !BITCODE_LINK_OPTIONS.contains(option));
    }
    let names = options::possible_file_names(&options);
    let names = names.map_err(|option| Reason::Option(option.to_owned()))?;

    let mut files: Vec<PathBuf> = names.iter().map(PathBuf::from).collect();
    if !info.working_directory.is_empty() {
        let folder = Path::new(OsStr::from_bytes(info.working_directory.as_bytes()));
        files.extend(names.iter().map(|name| folder.join(name)));
    }
    Ok(files)
}

/// The result that `input` came from, if any did. Fails if it could name a file.
fn origin_of_pure_input(input: &Data, info: &ActionInfo) -> Result<Option<Digest>, Reason> {
    // The vendor's library makes a path and a command-line argument of the name.
    let name = input.name().unwrap_or_default();
    if name.contains(&b'/') {
        return Err(Reason::InputIsPath(name));
    }
    match input.kind {
        DataKind::Source | DataKind::Include => {
            match source::impure_text_in(&input.content().unwrap_or_default()) {
                Some(text) => Err(Reason::Source(text)),
                None => Ok(products::origin_of(input, info)),
            }
        }
        // Every action passes over these.
        DataKind::Log | DataKind::Diagnostic => Ok(None),
        // Bitcode, objects and precompiled headers can name files where no scan would see it. So
        // they are pure only if a pure step made them.
        _ => match products::origin_of(input, info) {
            Some(origin) => Ok(Some(origin)),
            None => Err(Reason::UnknownInput(name)),
        },
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;

    use super::*;
    use crate::Output;

    fn compile(info: &ActionInfo) -> Result<Request, Reason> {
        let source = "kernel void one(global int *p) { *p = 7 % 2 ? 1 : 0; }";
        let input = Data::named(DataKind::Source, "k.cl", source);
        Request::new(Action::CompileToBitcode, info, &[&input])
    }

    fn in_language(language: Language) -> ActionInfo {
        ActionInfo {
            language: Some(language),
            ..ActionInfo::default()
        }
    }

    #[test]
    fn plain_source_is_cached_only_as_opencl() {
        assert!(compile(&in_language(Language::OpenCl12)).is_ok());
        assert!(compile(&in_language(Language::Hip)).is_err());
    }

    #[test]
    fn an_options_value_is_looked_for_in_the_actions_working_folder() {
        let folder = tempfile::tempdir().unwrap();
        let mut info = in_language(Language::OpenCl12);
        info.options = vec![c"-fsetting=rules.txt".into()];
        info.working_directory = CString::new(folder.path().as_os_str().as_bytes()).unwrap();
        let request = compile(&info).ok().unwrap();
        assert!(
            request
                .possible_files
                .contains(&folder.path().join("rules.txt"))
        );
    }

    #[test]
    fn bitcode_is_pure_only_if_a_cached_step_made_it() {
        const RESULT: Digest = [7; _];
        let info = ActionInfo::default();
        let made = |kind| Data::named(kind, "k", "the output of a step");
        let origin = |kind| origin_of_pure_input(&made(kind), &info).ok();
        assert_eq!(origin(DataKind::Bitcode), None);

        products::remember(RESULT, &info, &[], &[Output::New(made(DataKind::Bitcode))]);
        assert_eq!(origin(DataKind::Bitcode), Some(Some(RESULT)));
        assert_eq!(origin(DataKind::Relocatable), None);
    }
}
