//! Whether a compiler's option could name a file.
//!
//! HIP adds options from one release and GPU to the next, so they are judged by their form. A switch
//! such as `-mcumode` names nothing. A setting such as `-amdgpu-kernarg-preload-count=8` has no `/`,
//! so it can name only a file of the working folder, and the caller sees that there is none.

use super::source::impure_text_in;

/// How the options begin whose names are words. Others, such as `-I` and `-include`, run on into a
/// path.
const FAMILIES: [&str; 7] = ["-f", "-m", "-O", "-W", "-cl-", "-nogpu", "-std="];
/// Hides every warning. Other options that begin so are the linker's.
const NO_WARNINGS: &str = "-w";

/// These go on with text for the preprocessor, or with a choice from a list.
const NEVER_PATHS: [&str; 5] = ["-D", "-U", "-cl-ext=", "-cl-std=", "-mcode-object-version="];

/// Parts of the names of options that do more than their text shows.
#[rustfmt::skip]
const WORDS_OF_EFFECT: &[&str] = &[
    // They read a file of a usual name, or search folders for one.
    "-dir", "-load", "apinotes", "codegen-data", "config", "cuid", "embed", "file", "header",
    "include", "libc", "lto", "mlink", "module", "openacc", "openmp", "path", "pch", "pgo",
    "plugin", "prof", "rtlib", "sanit", "sycl", "use-ld", "xray",
    // They write a file or print, which a replay would not.
    "crash", "debug", "diagnos", "dot", "dump", "fixit", "log", "print", "remark", "report", "save",
    "show", "stats", "trace", "usage", "verbose", "view",
    // They put the time, chance or a temporary folder's name into the result.
    "cover", "random", "record", "time", "unique",
];

/// The value that stands for this machine.
const NATIVE: &str = "native";

/// The words in `options` that could be names of files in the working folder.
///
/// An error is the first option that could do more than that.
pub fn possible_file_names<'a>(options: &[&'a str]) -> Result<Vec<&'a str>, &'a str> {
    let mut names = Vec::new();
    let mut options = options.iter().copied();
    while let Some(first) = options.next() {
        let option = match first {
            "-mllvm" | "-Xclang" => options.next().ok_or(first)?,
            _ => first,
        };
        if is_never_a_path(option) {
            continue;
        }
        // LLVM's own options have no families, and never run on into their values.
        let is_in_family = first == "-mllvm" || is_in_a_family(option);
        let values = values_of(option).filter(|_| is_in_family).ok_or(option)?;
        // The option before it may take it for a value.
        names.push(option);
        names.extend(values);
    }
    Ok(names)
}

fn is_in_a_family(option: &str) -> bool {
    option == NO_WARNINGS || FAMILIES.iter().any(|family| option.starts_with(family))
}

fn is_never_a_path(option: &str) -> bool {
    let rest = NEVER_PATHS
        .iter()
        .find_map(|start| option.strip_prefix(start));
    // A bare `-D` would take the next option for its value.
    rest.is_some_and(|rest| is_word(rest, "_=.,+-") && impure_text_in(rest.as_bytes()).is_none())
}

/// The values of `-NAME` or `-NAME=VALUE,...`, if it has that form and the name is harmless.
fn values_of(option: &str) -> Option<Vec<&str>> {
    let (name, values) = match option.split_once('=') {
        Some((name, values)) => (name, values.split(',').collect()),
        None => (option, Vec::new()),
    };
    let is_plain = |value: &&str| is_word(value, "_.+-") && *value != NATIVE;
    let is_harmless = name.starts_with('-')
        && is_word(name, "_-")
        && !WORDS_OF_EFFECT.iter().any(|word| name.contains(word))
        && values.iter().all(is_plain);
    is_harmless.then_some(values)
}

/// Whether `text` is one or more letters, digits and `marks`.
fn is_word(text: &str, marks: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
    !text.is_empty() && text.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_in(line: &str) -> Result<Vec<&str>, &str> {
        possible_file_names(&Vec::from_iter(line.split(' ')))
    }

    #[test]
    fn switches_and_numbers_pass_whatever_their_spelling() {
        for line in [
            "-O3 -w -D__OPENCL_VERSION__=200 -cl-std=CL2.0 -Xclang -cl-ext=+a,+b",
            "-mcumode -mno-wavefrontsize64 -mcode-object-version=6",
            "-cl-kernel-arg-info -cl-fp32-correctly-rounded-divide-sqrt -cl-denorms-are-zero",
            "-mllvm -amdgpu-prelink -mllvm -amdgpu-internalize-symbols",
            "-mllvm -amdgpu-early-inline-all -mllvm -amdgpu-kernarg-preload-count=8",
            "-mllvm -amdgpu-not-invented-yet=true -fno-unroll-loops -Wno-unused -ffp-contract=fast",
            "-Xclang -fallow-half-arguments-and-returns",
        ] {
            assert_eq!(names_in(line).err(), None);
        }
    }

    #[test]
    fn a_settings_value_may_be_a_file_of_the_working_folder() {
        let names = names_in("-DA=b -mllvm -dfsan-abilist=one,2").unwrap();
        assert_eq!(names, ["-dfsan-abilist=one,2", "one", "2"]);
    }

    #[test]
    fn an_option_that_could_do_more_is_named() {
        for (line, culprit) in [
            ("daz_opt", "daz_opt"),
            ("-O3 -include a.h", "-include"),
            ("-includea.h", "-includea.h"),
            ("-I.", "-I."),
            ("@options", "@options"),
            ("-g", "-g"),
            ("-DWHEN=__TIME__", "-DWHEN=__TIME__"),
            ("-D -O3", "-D"),
            ("-Wl,-Tscript", "-Wl,-Tscript"),
            ("-fprofile-use", "-fprofile-use"),
            ("-fsanitize=address", "-fsanitize=address"),
            ("-mcpu=native", "-mcpu=native"),
            ("-Xclang -mlink-builtin-bitcode", "-mlink-builtin-bitcode"),
            ("-Xclang -load", "-load"),
            ("-mllvm -print-after-all", "-print-after-all"),
            ("-mllvm -abilist=/a", "-abilist=/a"),
            ("-mllvm @options", "@options"),
            ("-mllvm", "-mllvm"),
        ] {
            assert_eq!(names_in(line), Err(culprit));
        }
    }
}
