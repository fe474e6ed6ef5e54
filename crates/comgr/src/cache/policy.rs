//! Which compiles may be cached: those that depend on nothing but the request and the compiler.
//! An input or an option is *pure* if it cannot make the compiler read a file or the clock.
//!
//! Everything here lists what is allowed, so that whatever is new or unknown is simply not cached.

use std::collections::VecDeque;
use std::env;

use memchr::memmem;
use offloadkit_sys::fork::ForkSafe;

use super::key::Digest;
use crate::{Action, ActionInfo, Data, DataKind, Language, Output};

/// Each asks the vendor's library for files, logs or options that a stored result would not give.
const SIDE_EFFECT_VARIABLES: [&str; 7] = [
    "AMD_COMGR_SAVE_TEMPS",
    "AMD_COMGR_SAVE_LLVM_TEMPS",
    "AMD_COMGR_REDIRECT_LOGS",
    "AMD_COMGR_EMIT_VERBOSE_LOGS",
    "AMD_COMGR_TIME_STATISTICS",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "LLD_REPRODUCE",
];

/// Text by which source could read a file or the clock, or hide that it does.
const IMPURE_TEXTS: [&str; 12] = [
    // A directive or token pasting, in its three spellings.
    "#",
    "%:",
    "??",
    // A line splice, which can break up any of the others.
    "\\",
    // Assembly has `.incbin` and `.include`.
    "asm",
    "_Pragma",
    "__has_include",
    "__has_embed",
    "__DATE__",
    "__TIME__",
    "__TIMESTAMP__",
    // Such as `__FILE__`, which names a temporary folder.
    "_FILE",
];

const PURE_OPTIONS: [&str; 19] = [
    "-O0",
    "-O1",
    "-O2",
    "-O3",
    "-Os",
    "-Oz",
    "-w",
    "-mcumode",
    "-mno-cumode",
    "-mwavefrontsize64",
    "-mno-wavefrontsize64",
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
];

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

/// Options that go on with a name or a number.
const PURE_OPTION_PREFIXES: [&str; 4] = ["-D", "-U", "-cl-std=", "-mcode-object-version="];

/// What may follow `-mllvm`.
const PURE_LLVM_OPTIONS: [&str; 3] = [
    "-amdgpu-prelink",
    "-amdgpu-internalize-symbols",
    "-amdgpu-early-inline-all",
];

/// Enough for the start-up kernels of some hundreds of GPUs at once.
const MOST_PRODUCTS: usize = 1024;

/// The latest outputs of self-contained steps in this process.
static PRODUCTS: ForkSafe<VecDeque<Product>> = ForkSafe::new(VecDeque::new());

/// An output of a self-contained step, known by its content.
#[derive(PartialEq)]
struct Product {
    kind: DataKind,
    digest: Digest,
}

impl Product {
    fn of(data: &Data) -> Self {
        Self {
            kind: data.kind,
            digest: data.digest(),
        }
    }
}

/// The environment variable that keeps the cache from being used, if there is one.
pub fn turned_off_by() -> Option<&'static str> {
    if env::var_os("AMD_COMGR_CACHE").is_some_and(|value| value == "0") {
        return Some("AMD_COMGR_CACHE");
    }
    let is_on = |name: &&str| env::var_os(name).is_some_and(|value| value != "0");
    SIDE_EFFECT_VARIABLES.into_iter().find(is_on)
}

/// Whether the action's result may be stored, and taken from the cache.
pub fn is_self_contained(action: Action, info: &ActionInfo, inputs: &[&Data]) -> bool {
    let is_known_step = match action {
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
    };
    let mut options: Vec<_> = info
        .options
        .iter()
        .map(|option| option.to_string_lossy())
        .collect();
    if action == Action::LinkBitcode {
        options.retain(|option| !BITCODE_LINK_OPTIONS.contains(&option.as_ref()));
    }
    is_known_step && are_pure_options(&options) && inputs.iter().all(|input| is_pure_input(input))
}

/// Lets these outputs be the inputs of a cached step.
///
/// HIP copies them out and back in, so they are known by their content and not by their handles.
pub fn remember_products(outputs: &[Output]) {
    for output in outputs {
        let Output::New(data) = output else { continue };
        let product = Product::of(data);
        let mut products = PRODUCTS.lock();
        if products.len() == MOST_PRODUCTS {
            products.pop_front();
        }
        products.push_back(product);
    }
}

fn is_pure_input(input: &Data) -> bool {
    // The vendor's library makes a path and a command-line argument of the name.
    let name = input.name().unwrap_or_default();
    if name.contains(&b'/') {
        return false;
    }
    match input.kind {
        DataKind::Source | DataKind::Include => is_pure_text(&input.content().unwrap_or_default()),
        // Every action passes over these.
        DataKind::Log | DataKind::Diagnostic => true,
        // Bitcode, objects and precompiled headers can name files where no scan would see it. So
        // they are pure only if a pure step made them.
        _ => {
            let product = Product::of(input);
            PRODUCTS.lock().contains(&product)
        }
    }
}

fn is_pure_text(text: &[u8]) -> bool {
    IMPURE_TEXTS
        .iter()
        .all(|impure| memmem::find(text, impure.as_bytes()).is_none())
}

/// Whether every option, with the value that follows it if it takes one, is on the lists above.
pub fn are_pure_options(options: &[impl AsRef<str>]) -> bool {
    let mut options = options.iter().map(AsRef::as_ref);
    while let Some(option) = options.next() {
        let is_pure = match option {
            "-mllvm" => options
                .next()
                .is_some_and(|value| PURE_LLVM_OPTIONS.contains(&value)),
            "-Xclang" => options
                .next()
                .is_some_and(|value| is_plain_value_after("-cl-ext=", value)),
            _ if PURE_OPTIONS.contains(&option) => true,
            _ => PURE_OPTION_PREFIXES
                .iter()
                .any(|prefix| is_plain_value_after(prefix, option)),
        };
        if !is_pure {
            return false;
        }
    }
    true
}

/// Whether `option` is `prefix` and then a simple name or number, as in `-DSIZE=4`.
fn is_plain_value_after(prefix: &str, option: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_=.,+-".contains(&byte);
    let Some(value) = option.strip_prefix(prefix) else {
        return false;
    };
    // A bare `-D` would take the next option for its value.
    !value.is_empty() && value.bytes().all(is_plain) && is_pure_text(value.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_cached(source: &'static str, language: Language) -> bool {
        let info = ActionInfo {
            language: Some(language),
            ..ActionInfo::default()
        };
        let input = Data::named(DataKind::Source, "k.cl", source);
        is_self_contained(Action::CompileToBitcode, &info, &[&input])
    }

    #[test]
    fn plain_source_is_cached_only_as_opencl() {
        let source = "kernel void one(global int *p) { *p = 7 % 2 ? 1 : 0; }";
        assert!(is_cached(source, Language::OpenCl12));
        assert!(!is_cached(source, Language::Hip));
    }

    #[test]
    fn source_that_may_read_a_file_or_the_clock_is_not_cached() {
        for source in [
            "#include \"a.h\"",
            "%:include \"a.h\"",
            "??=include \"a.h\"",
            "constant char d[] = __DA\\\nTE__;",
            "constant char t[] = __TIME__;",
            "constant char t[] = __TIMESTAMP__;",
            "constant char f[] = __FILE__;",
            "__asm__(\".incbin \\\"a\\\"\");",
            "_Pragma(\"clang module import a\")",
        ] {
            assert!(!is_cached(source, Language::OpenCl12), "{source}");
        }
    }

    #[test]
    fn hips_options_are_pure() {
        let options = [
            "-O3",
            "-D__OPENCL_VERSION__=200",
            "-Xclang",
            "-cl-ext=+a,+b",
            "-mllvm",
            "-amdgpu-prelink",
        ];
        assert!(are_pure_options(&options));
    }

    #[test]
    fn options_that_may_name_a_file_are_not() {
        let lists: [&[&str]; 10] = [
            &["daz_opt"],
            &["-include", "a.h"],
            &["-I."],
            &["@options"],
            &["-g"],
            &["-DWHEN=__TIME__"],
            &["-D", "-O3"],
            &["-Xclang", "-O3"],
            &["-mllvm", "-print-after-all"],
            &["-mllvm"],
        ];
        for options in lists {
            assert!(!are_pure_options(options), "{options:?}");
        }
    }

    #[test]
    fn bitcode_is_pure_only_if_a_cached_step_made_it() {
        let bitcode = || Data::named(DataKind::Bitcode, "k.bc", "the output of a step");
        assert!(!is_pure_input(&bitcode()));
        remember_products(&[Output::New(bitcode())]);
        assert!(is_pure_input(&bitcode()));
        assert!(!is_pure_input(&Data::named(
            DataKind::Relocatable,
            "k.o",
            "the output of a step"
        )));
    }
}
