//! Tells one compiler from another without loading it, by its files, environment and configuration.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};
use offloadkit_sys::loaded_library::find_map_loaded;

use super::key::{Digest, Fields};
use super::reason::Reason;
use super::{configuration, preloads};
use crate::vendor::{self, LoadedComgr, LoadedFile};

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

/// Like those, but part of the digest only if set, so that older entries keep theirs.
const LATER_VARIABLES: [&str; 1] = ["AMD_COMGR_LOG_LEVEL"];

/// A compiler as it is on disk now.
pub struct Compiler {
    /// Covers the library's path, the variables, the configuration files, and what is preloaded
    /// over LLVM's functions.
    pub digest: Digest,
}

/// The compiler that a worker has loaded.
pub struct LoadedCompiler {
    /// The path by which it was opened.
    pub path: PathBuf,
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
    /// Fails if the result of a compile could depend on more than is covered here.
    pub fn identify(library: &Path) -> Result<Self, Reason> {
        let resolved = fs::canonicalize(library).map_err(|_| Reason::CompilerUnclear)?;
        let mut fields = Fields::new();
        fields.bytes(resolved.as_os_str().as_bytes());
        for name in VARIABLES {
            fields.optional(env::var_os(name).as_deref().map(OsStr::as_bytes));
        }
        configuration::add_all(&mut fields, [library, &resolved])?;
        for name in LATER_VARIABLES {
            if let Some(value) = env::var_os(name) {
                fields.bytes(name);
                fields.bytes(value.as_bytes());
            }
        }
        for preload in preloads::all()
            .iter()
            .filter(|preload| preload.touches_llvm)
        {
            let stamp = stamp(&preload.path, preload.build_id.as_deref());
            fields.bytes(stamp.ok_or(Reason::CompilerUnclear)?);
        }
        Ok(Self {
            digest: fields.finish(),
        })
    }
}

impl LoadedCompiler {
    /// Fails if one of its files has been replaced since.
    pub fn identify(comgr: &LoadedComgr) -> Result<Self, Reason> {
        let path = PathBuf::from(&comgr.path);
        let files = comgr.files.as_ref().ok_or(Reason::CompilerUnclear)?;
        let libraries: Option<Vec<Library>> = files.iter().map(Library::as_loaded).collect();
        Ok(Self {
            digest: Compiler::identify(&path)?.digest,
            libraries: libraries.ok_or(Reason::CompilerChanged)?,
            path,
        })
    }

    /// False once a file or a variable has changed since the compiler was identified. What it
    /// compiles may then match neither the old state nor the new.
    pub fn is_still_current(&self) -> bool {
        let now = Compiler::identify(&self.path);
        now.is_ok_and(|now| now.digest == self.digest)
            && self.libraries.iter().all(Library::is_unchanged)
    }
}

impl Library {
    fn as_loaded(file: &LoadedFile) -> Option<Self> {
        let path = PathBuf::from(&file.path);
        let mut stamp = stamp(&path, file.build_id.as_deref())?;
        if file.is_lent {
            stamp = as_lent(stamp);
        }
        let modified = fs::metadata(&path).ok()?.modified().ok()?;
        (modified == file.modified).then_some(Self { path, stamp })
    }

    pub fn is_unchanged(&self) -> bool {
        let build_id = build_id_on_disk(&self.path);
        let Some(now) = stamp(&self.path, build_id.as_deref()) else {
            return false;
        };
        let is_lent = as_lent(now) == self.stamp;
        (is_lent || now == self.stamp) && !self.is_displaced(is_lent)
    }

    /// Whether this process has another file under this name, which a worker would be given.
    fn is_displaced(&self, is_lent: bool) -> bool {
        let Some(name) = dependency_name(&self.path) else {
            return false;
        };
        let namesake = find_map_loaded(|library| {
            (library.soname() == Some(name)).then(|| library.path().to_owned())
        });
        let is_preloaded = |path: &Path| {
            let mut preloads = preloads::all().iter();
            preloads.any(|preload| is_same_file(&preload.path, path))
        };
        namesake.is_some_and(|namesake| {
            !is_same_file(&namesake, &self.path) && (is_lent || is_preloaded(&namesake))
        })
    }
}

/// The stamp of a file that a worker finds only with the help of its caller.
fn as_lent(stamp: Digest) -> Digest {
    let mut fields = Fields::new();
    fields.bytes(stamp);
    fields.bytes("lent");
    fields.finish()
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
    // Without the preload, the loader would take another file.
    let mut preloads = preloads::all().iter();
    if dependency_name(path).is_some() && preloads.any(|preload| preload.path == resolved) {
        fields.bytes("preloaded");
    }
    Some(fields.finish())
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || fs::canonicalize(one).ok() == fs::canonicalize(other).ok()
}

/// The name that the loader searches for. The vendor's own library has none: it is opened by its
/// full path, and its namesake is our stand-in.
fn dependency_name(path: &Path) -> Option<&OsStr> {
    path.file_name().filter(|name| *name != vendor::FILE_NAME)
}

/// The file that `LD_LIBRARY_PATH` would have the loader take for this dependency.
fn rival_on_loader_path(path: &Path) -> Option<PathBuf> {
    let name = dependency_name(path)?;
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
