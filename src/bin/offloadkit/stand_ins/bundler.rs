//! The command line of `clang-offload-bundler`.

use std::env;
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use offloadkit_core::format::ccob::{self, Version};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::Rules;
use offloadkit_core::text::printable;
use offloadkit_tools::Input;
use offloadkit_tools::bundler::{
    self, Bundled, Bundling, CompressedBundle, FileType, Source, Unbundling, Wanted,
};

use super::options::{Options, switch, valued};
use super::{Result, Tool, figures};
use crate::terminal::remark;
use crate::{paths, signals};

const COMPRESS_VARIABLE: &str = "OFFLOAD_BUNDLER_COMPRESS";
const LEVEL_VARIABLE: &str = "OFFLOAD_BUNDLER_COMPRESSION_LEVEL";
const VERSION_VARIABLE: &str = "COMPRESSED_BUNDLE_FORMAT_VERSION";
const VERBOSE_VARIABLE: &str = "OFFLOAD_BUNDLER_VERBOSE";
/// Set to 1, it makes all the others count for nothing.
const IGNORE_VARIABLE: &str = "OFFLOAD_BUNDLER_IGNORE_ENV_VAR";

pub const TOOL: Tool = Tool {
    name: "clang-offload-bundler",
    subcommand: "bundler",
    about: "Joins one file for each target into a bundle, or takes a bundle apart.\n\n\
        EXAMPLE: -type=o -unbundle -input=k.hipfb -targets=hipv4-amdgcn-amd-amdhsa--gfx90a -output=k.co",
    flags: &[
        valued(
            "type",
            "TYPE",
            "Text: i ii cui hipi d ll s. Binary: bc gch ast. Object: o. Archive: a",
        ),
        valued(
            "targets",
            "ID,...",
            "Entry IDs, paired in order with the inputs or, when unbundling, the outputs",
        ),
        valued("input", "FILE", "May be repeated; - is standard input"),
        valued("output", "FILE", "May be repeated; - is standard output"),
        valued("inputs", "FILE,...", "The old form of --input"),
        valued("outputs", "FILE,...", "The old form of --output"),
        switch("unbundle", "Take the input apart"),
        switch("list", "Print the input's entry IDs"),
        switch(
            "allow-missing-bundles",
            "Write an empty file for a target that has no entry",
        ),
        valued(
            "bundle-align",
            "N",
            "Align the payloads of a binary bundle; the default is 1",
        ),
        switch(
            "compress",
            "Compress the bundle with zstd, unless it is an object bundle",
        ),
        valued("compression-level", "N", "zstd's level; the default is 3"),
        switch(
            "check-input-archive",
            "Fail if a member holds conflicting targets",
        ),
        switch(
            "hip-openmp-compatible",
            "Let HIP and OpenMP entries serve each other",
        ),
        switch("verbose", "Print the figures of compressed bundles"),
        switch("###", "Do not write an object bundle"),
    ],
    run,
};

/// The options that have values. A bad one is reported in every mode, as LLVM does.
struct Values {
    file_type: FileType,
    inputs: Vec<PathBuf>,
    outputs: Vec<PathBuf>,
    ids: Vec<String>,
    alignment: u64,
    level: i32,
    version: Version,
}

fn run(options: &Options) -> Result {
    let ids = options.all_split("targets");
    let values = Values {
        file_type: file_type(options)?,
        inputs: files(options, "input", "inputs")?,
        outputs: files(options, "output", "outputs")?,
        ids: ids.map(|id| id.to_string_lossy().into()).collect(),
        alignment: options.number("bundle-align")?.unwrap_or(1),
        level: compression_level(options)?,
        version: compression_version(),
    };
    let decompressed = if options.is_on("list") {
        list(options, &values)?
    } else {
        write_outputs(options, &values)?
    };
    if is_verbose(options) {
        decompressed.iter().for_each(figures::print_decompression);
    }
    Ok(())
}

fn is_verbose(options: &Options) -> bool {
    flag_or_variable(options, "verbose", VERBOSE_VARIABLE)
}

fn list(options: &Options, values: &Values) -> Result<Vec<CompressedBundle>> {
    let [input] = &values.inputs[..] else {
        return Err("only one input file supported for -list".into());
    };
    if options.is_on("unbundle") {
        return Err("-unbundle and -list cannot be used together".into());
    }
    if !values.outputs.is_empty() {
        return Err("-outputs option is invalid for -list".into());
    }
    if !values.ids.is_empty() {
        return Err("-targets option is invalid for -list".into());
    }

    let listing = bundler::list(values.file_type, &paths::input(input)?)?;
    let lines: String = listing.ids.iter().map(|id| printable(id) + "\n").collect();
    io::stdout().write_all(lines.as_bytes())?;
    Ok(listing.compressed)
}

/// Gives the compressed bundles that it read.
fn write_outputs(options: &Options, values: &Values) -> Result<Vec<CompressedBundle>> {
    if values.outputs.is_empty() {
        return Err("no output file specified!".into());
    }
    if values.ids.is_empty() {
        return Err("for the --targets option: must be specified at least once!".into());
    }
    let unbundles = options.is_on("unbundle");
    let checks_archive = options.is_on("check-input-archive");
    if checks_archive && !unbundles {
        return Err("-check-input-archive cannot be used while bundling".into());
    }
    if checks_archive && values.file_type != FileType::Archive {
        let cause = "-check-input-archive can only be used for unbundling archives (-type=a)";
        return Err(cause.into());
    }

    signals::clean_up_on_interrupt();
    if unbundles {
        unbundle(options, values)
    } else {
        bundle(options, values)?;
        Ok(Vec::new())
    }
}

fn unbundle(options: &Options, values: &Values) -> Result<Vec<CompressedBundle>> {
    let [input] = &values.inputs[..] else {
        return Err("only one input file supported in unbundling mode".into());
    };
    if values.outputs.len() != values.ids.len() {
        return Err("number of output files and targets should match in unbundling mode".into());
    }
    let rules = if options.is_on("hip-openmp-compatible") {
        Rules::HIP_AND_OPENMP
    } else {
        Rules::HIP
    };
    let job = Unbundling {
        file_type: values.file_type,
        rules,
        allows_missing: options.is_on("allow-missing-bundles"),
        checks_archive: options.is_on("check-input-archive"),
    };

    let ids = bundler::parse_targets(&values.ids)?;
    let mut wanted = Vec::new();
    for (id, path) in ids.into_iter().zip(&values.outputs) {
        let output = paths::output(path);
        wanted.push(Wanted { id, output });
    }
    Ok(bundler::unbundle(&job, &paths::input(input)?, wanted)?)
}

fn bundle(options: &Options, values: &Values) -> Result {
    if values.file_type == FileType::Archive {
        return Err("Archive files are only supported for unbundling".into());
    }
    let [output] = &values.outputs[..] else {
        return Err("only one output file supported in bundling mode".into());
    };
    if values.inputs.len() != values.ids.len() {
        return Err("number of input files and targets should match in bundling mode".into());
    }
    let compresses = flag_or_variable(options, "compress", COMPRESS_VARIABLE);
    let job = Bundling {
        file_type: values.file_type,
        alignment: NonZeroU64::new(values.alignment).ok_or("-bundle-align must be at least 1")?,
        compression: compresses.then_some(values.version),
        level: values.level,
        skips_objects: options.is_on("###"),
    };

    let ids = bundler::parse_targets(&values.ids)?;
    let mut sources = Vec::new();
    for (id, path) in ids.into_iter().zip(&values.inputs) {
        let input = payload(path)?;
        sources.push(Source { id, input });
    }
    match bundler::bundle(&job, &sources, paths::output(output))? {
        Bundled::Compressed { bundle, time } if is_verbose(options) => {
            figures::print_compression(&bundle, values.level, time);
        }
        Bundled::Compressed { .. } | Bundled::Uncompressed => {}
        Bundled::SkippedObject => TOOL.warn(
            "there is no command to print, since object bundles need no llvm-objcopy; \
             nothing was written",
        ),
    }
    Ok(())
}

/// Scripts from Windows name its null device for the empty host entry.
fn payload(path: &Path) -> Result<Input> {
    if path.as_os_str().eq_ignore_ascii_case("nul") && !path.exists() {
        return Ok(Input::in_memory(path, Bytes::new(), paths::FILES));
    }
    Ok(paths::input(path)?)
}

fn file_type(options: &Options) -> Result<FileType> {
    match options.required("type")?.to_string_lossy().as_ref() {
        "i" | "ii" | "cui" | "hipi" => Ok(FileType::Text("//")),
        "d" | "s" => Ok(FileType::Text("#")),
        "ll" => Ok(FileType::Text(";")),
        "bc" | "gch" | "ast" => Ok(FileType::Plain),
        "o" => Ok(FileType::Object),
        "a" => Ok(FileType::Archive),
        other => Err(format!("'{other}': invalid file type specified").into()),
    }
}

/// The files of `flag`, which is repeated, or of `old_flag`, which takes a list.
fn files(options: &Options, flag: &'static str, old_flag: &'static str) -> Result<Vec<PathBuf>> {
    if options.last(old_flag).is_none() {
        return Ok(options.all(flag).map(PathBuf::from).collect());
    }
    if options.last(flag).is_some() {
        let clash = format!("-{old_flag} and -{flag} cannot be used together");
        return Err(format!("{clash}, use only -{flag} instead").into());
    }
    TOOL.warn(&format!("-{old_flag} is deprecated, use -{flag} instead"));
    Ok(options.all_split(old_flag).map(PathBuf::from).collect())
}

fn variable(name: &str) -> Option<String> {
    if env::var_os(IGNORE_VARIABLE).is_some_and(|value| value == "1") {
        return None;
    }
    env::var(name).ok()
}

fn warn_of_variable(name: &str, value: &str, consequence: &str) {
    let value = printable(value);
    remark(format_args!(
        "Warning: Invalid value for {name}: {value}. {consequence}"
    ));
}

/// A switch that the environment can also turn on. The flag wins.
fn flag_or_variable(options: &Options, flag: &'static str, name: &str) -> bool {
    match options.setting(flag) {
        Some(is_on) => is_on,
        None => variable(name).is_some_and(|value| value == "1"),
    }
}

fn compression_level(options: &Options) -> Result<i32> {
    let mut usual_level = ccob::DEFAULT_LEVEL;
    if let Some(value) = variable(LEVEL_VARIABLE) {
        match value.parse() {
            Ok(level) => usual_level = level,
            Err(_) => warn_of_variable(LEVEL_VARIABLE, &value, "Ignoring it."),
        }
    }
    Ok(options.number("compression-level")?.unwrap_or(usual_level))
}

fn compression_version() -> Version {
    match variable(VERSION_VARIABLE).as_deref() {
        Some("2") => Version::Two,
        Some("3") | None => Version::Three,
        Some(other) => {
            let consequence = "Valid values are 2 or 3. Using default version 3.";
            warn_of_variable(VERSION_VARIABLE, other, consequence);
            Version::Three
        }
    }
}
