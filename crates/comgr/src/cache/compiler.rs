//! Tells one compiler from another without loading it, by its files, environment and configuration.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};
use offloadkit_sys::loaded_library::LoadedLibrary;

use super::key::{Digest, Fields};
use super::policy;
use crate::vendor;

/// The environment variables that a compile reads. It also reads `PATH`, `PWD` and `TMPDIR`, which
/// do not change self-contained code.
const VARIABLES: [&str; 15] = [
    "ROCM_PATH",
    "HIP_PATH",
    "LLVM_PATH",
    "HIP_DEVICE_LIB_PATH",
    "COMPILER_PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "OBJCPLUS_INCLUDE_PATH",
    "CLANG_NO_DEFAULT_CONFIG",
    "SOURCE_DATE_EPOCH",
    "LLVM_OVERRIDE_PRODUCER",
    "LLD_VERSION",
    "AMD_COMGR_USE_VFS",
];

/// The files that clang takes default options from.
const CONFIGURATION_FILES: [&str; 3] = [
    "clang.cfg",
    "amdgcn-amd-amdhsa.cfg",
    "amdgcn-amd-amdhsa-clang.cfg",
];

/// Configuration files may include one another this deep.
const MOST_CONFIGURATION_DEPTH: usize = 4;

/// A compiler as it is on disk now.
pub struct Compiler {
    /// Covers the library's path, the variables and the configuration files.
    pub digest: Digest,
}

/// The compiler that this process has loaded.
pub struct LoadedCompiler {
    /// As [`Compiler::digest`].
    pub digest: Digest,
    /// The vendor's library, and all that it needs. Distributions upgrade LLVM apart from it.
    pub libraries: Vec<Library>,
}

/// One file of a compiler, as it was when an entry was made.
pub struct Library {
    pub path: PathBuf,
    /// Changes when the file is replaced, or when the loader would take another in its place.
    pub stamp: Digest,
}

impl Compiler {
    /// Gives `None` if the result of a compile could depend on more than is covered here.
    pub fn identify(library: &Path) -> Option<Self> {
        let resolved = fs::canonicalize(library).ok()?;
        let mut fields = Fields::new();
        fields.bytes(resolved.as_os_str().as_bytes());
        for name in VARIABLES {
            fields.optional(env::var_os(name).as_deref().map(OsStr::as_bytes));
        }
        for folder in configuration_folders([library, &resolved]) {
            for name in CONFIGURATION_FILES {
                add_configuration(&mut fields, &folder.join(name), 0)?;
            }
        }
        Some(Self {
            digest: fields.finish(),
        })
    }
}

impl LoadedCompiler {
    /// Follows the loaded library at `path` to all that it needs. Gives `None` if anything is
    /// unclear.
    pub fn identify(path: &Path) -> Option<Self> {
        let mut libraries = Vec::new();
        let mut seen = BTreeSet::new();
        let mut pending = vec![path.as_os_str().to_owned()];
        while let Some(name) = pending.pop() {
            let loaded = LoadedLibrary::find(&name)?;
            // The vendor's library is checked by the path that later processes will look at.
            let path = if libraries.is_empty() {
                path
            } else {
                loaded.path()
            };
            let path = std::path::absolute(path).ok()?;
            let stamp = stamp(&path, loaded.build_id())?;
            libraries.push(Library { path, stamp });
            for needed in loaded.needed() {
                let is_new = seen.insert(needed.to_owned());
                if is_new {
                    pending.push(needed.to_owned());
                }
            }
        }
        Some(Self {
            digest: Compiler::identify(path)?.digest,
            libraries,
        })
    }

    /// False once a file or a variable has changed since the compiler was identified. What it
    /// compiles may then match neither the old state nor the new.
    pub fn is_still_current(&self) -> bool {
        let now = Compiler::identify(&self.libraries[0].path);
        now.is_some_and(|now| now.digest == self.digest)
            && self.libraries.iter().all(Library::is_unchanged)
    }
}

impl Library {
    pub fn is_unchanged(&self) -> bool {
        let build_id = build_id_on_disk(&self.path);
        stamp(&self.path, build_id.as_deref()) == Some(self.stamp)
    }
}

fn stamp(path: &Path, build_id: Option<&[u8]>) -> Option<Digest> {
    let resolved = fs::canonicalize(path).ok()?;
    let status = fs::metadata(&resolved).ok()?;
    let mut fields = Fields::new();
    fields.bytes(resolved.as_os_str().as_bytes());
    fields.number(status.len());
    fields.number(status.mtime().cast_unsigned());
    fields.number(status.mtime_nsec().cast_unsigned());
    fields.optional(build_id);
    // Recorded even if it is this very file, so that taking its folder off the path is noticed too.
    let rival = rival_on_loader_path(path);
    fields.optional(rival.as_ref().map(|rival| rival.as_os_str().as_bytes()));
    Some(fields.finish())
}

/// The file that `LD_LIBRARY_PATH` would have the loader take for this dependency.
fn rival_on_loader_path(path: &Path) -> Option<PathBuf> {
    // The vendor's own library is opened by its full path, and its namesake there is our stand-in.
    let name = path.file_name()?;
    if name == vendor::FILE_NAME {
        return None;
    }
    let rival = vendor::loader_folders()
        .into_iter()
        .map(|folder| folder.join(name))
        .find(|rival| rival.exists())?;
    fs::canonicalize(rival).ok()
}

fn build_id_on_disk(path: &Path) -> Option<Vec<u8>> {
    let file = &ReadCache::new(fs::File::open(path).ok()?);
    let header = FileHeader64::<Endianness>::parse(file).ok()?;
    let order = header.endian().ok()?;
    let segments = header.program_headers(order, file).ok()?;
    for segment in segments {
        let Ok(Some(notes)) = segment.notes(order, file) else {
            continue;
        };
        for note in notes.map_while(Result::ok) {
            if note.name() == ELF_NOTE_GNU && note.n_type(order) == NT_GNU_BUILD_ID {
                return Some(note.desc().to_vec());
            }
        }
    }
    None
}

/// Every folder where some release of COMGR takes clang to be.
fn configuration_folders(library_paths: [&Path; 2]) -> BTreeSet<PathBuf> {
    // With no `LLVM_PATH`, COMGR 7.2 takes the root folder for it.
    let mut llvm_roots = vec![PathBuf::from("/")];
    llvm_roots.extend(env::var_os("LLVM_PATH").map(PathBuf::from));

    // COMGR 7.0 goes by `ROCM_PATH`, or else by where it lies itself.
    let mut rocm_roots = Vec::new();
    rocm_roots.extend(env::var_os("ROCM_PATH").map(PathBuf::from));
    for folder in library_paths.into_iter().filter_map(Path::parent) {
        // That folder is `ROOT/lib` or `ROOT/lib/ARCHITECTURE`.
        let parent = folder.parent();
        let grandparent = parent.and_then(Path::parent);
        rocm_roots.extend(parent.map(Path::to_owned));
        rocm_roots.extend(grandparent.map(Path::to_owned));
    }
    for root in rocm_roots {
        llvm_roots.push(root.join("llvm"));
        llvm_roots.push(root.join("lib/llvm"));
    }
    llvm_roots.iter().map(|root| root.join("bin")).collect()
}

/// Adds the file, if it exists, and those that it includes.
///
/// Gives `None` if one cannot be read, or has an option that may read another file.
fn add_configuration(fields: &mut Fields, path: &Path, depth: usize) -> Option<()> {
    let text = match fs::read_to_string(path) {
        Ok(text) if depth < MOST_CONFIGURATION_DEPTH => text,
        Err(error) if is_absence(&error) => return Some(()),
        _ => return None,
    };
    fields.bytes(path.as_os_str().as_bytes());
    fields.bytes(&text);

    let mut options = Vec::new();
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    for word in lines.flat_map(str::split_whitespace) {
        if let Some(included) = word.strip_prefix('@') {
            let included = path.parent()?.join(included);
            // An included file must exist. A name with quotes or placeholders, which are not
            // understood here, would otherwise pass for a file that is absent.
            fs::metadata(&included).ok()?;
            add_configuration(fields, &included, depth + 1)?;
        } else if !is_rocms_own_option(word) {
            options.push(word);
        }
    }
    policy::are_pure_options(&options).then_some(())
}

fn is_absence(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory)
}

/// What ROCm's packages put in these files. None matters here, since COMGR brings its own device
/// libraries and links no host code.
fn is_rocms_own_option(option: &str) -> bool {
    option.starts_with("--rocm-path=")
        || matches!(option, "-frtlib-add-rpath" | "-Wl,--enable-new-dtags")
}
