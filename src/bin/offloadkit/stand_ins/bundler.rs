//! The command line of `clang-offload-bundler`.

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::PathBuf;

use offloadkit_core::format::ccob::{self, Version};
use offloadkit_core::target::Rules;
use offloadkit_core::text::printable;
use offloadkit_tools::bundler::{self, Bundled, Bundling, Figures, FileType, Target, Unbundling};

use super::options::{Options, switch, valued};
use super::{Result, Tool};
use crate::signals;
use crate::terminal::remark;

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

fn run(options: &Options) -> Result {
    let file_type = match options.required("type")?.to_string_lossy().as_ref() {
        "i" | "ii" | "cui" | "hipi" => FileType::Text("//"),
        "d" | "s" => FileType::Text("#"),
        "ll" => FileType::Text(";"),
        "bc" | "gch" | "ast" => FileType::Plain,
        "o" => FileType::Object,
        "a" => FileType::Archive,
        other => return Err(format!("'{other}': invalid file type specified").into()),
    };
    let (inputs, outputs) = (
        files(options, "input", "inputs")?,
        files(options, "output", "outputs")?,
    );
    let ids: Vec<String> = options
        .all_split("targets")
        .map(|id| id.to_string_lossy().into())
        .collect();
    let (unbundles, checks_archive) = (
        options.is_on("unbundle"),
        options.is_on("check-input-archive"),
    );
    let (alignment, compression) = (
        options.number::<u64>("bundle-align")?,
        compression(options)?,
    );

    let figures = if options.is_on("list") {
        require(inputs.len() == 1, "only one input file supported for -list")?;
        require(!unbundles, "-unbundle and -list cannot be used together")?;
        require(outputs.is_empty(), "-outputs option is invalid for -list")?;
        require(ids.is_empty(), "-targets option is invalid for -list")?;
        let (ids, figures) = bundler::list(file_type, &inputs[0])?;
        io::stdout().write_all(
            ids.iter()
                .map(|id| printable(id) + "\n")
                .collect::<String>()
                .as_bytes(),
        )?;
        figures
    } else {
        require(!outputs.is_empty(), "no output file specified")?;
        require(
            !ids.is_empty(),
            "the --targets option must be specified at least once",
        )?;
        require(
            !checks_archive || unbundles && file_type == FileType::Archive,
            "-check-input-archive needs -unbundle -type=a",
        )?;
        signals::clean_up_on_interrupt();
        if unbundles {
            require(
                inputs.len() == 1,
                "only one input file supported in unbundling mode",
            )?;
            require(
                outputs.len() == ids.len(),
                "number of output files and targets should match in unbundling mode",
            )?;
            let rules = if options.is_on("hip-openmp-compatible") {
                Rules::HIP_AND_OPENMP
            } else {
                Rules::HIP
            };
            let job = Unbundling {
                file_type,
                rules,
                allows_missing: options.is_on("allow-missing-bundles"),
                checks_archive,
            };
            bundler::unbundle(&job, &inputs[0], &targets(&ids, outputs)?)?
        } else {
            require(
                file_type != FileType::Archive,
                "Archive files are only supported for unbundling",
            )?;
            require(
                outputs.len() == 1,
                "only one output file supported in bundling mode",
            )?;
            require(
                inputs.len() == ids.len(),
                "number of input files and targets should match in bundling mode",
            )?;
            let alignment = NonZeroU64::new(alignment.unwrap_or(1))
                .ok_or("-bundle-align must be at least 1")?;
            let job = Bundling {
                file_type,
                alignment,
                compression,
                skips_objects: options.is_on("###"),
            };
            match bundler::bundle(&job, &targets(&ids, inputs)?, &outputs[0])? {
                Bundled::Written(figures) => figures.into_iter().collect(),
                Bundled::SkippedObject => {
                    TOOL.warn(
                        "there is no command to print, since object bundles need no llvm-objcopy; nothing was written",
                    );
                    Vec::new()
                }
            }
        }
    };
    if switched(options, "verbose", "OFFLOAD_BUNDLER_VERBOSE") {
        figures.iter().for_each(print_figures);
    }
    Ok(())
}

fn require(condition: bool, fault: &str) -> Result {
    if condition { Ok(()) } else { Err(fault.into()) }
}

fn files(options: &Options, flag: &'static str, old_flag: &'static str) -> Result<Vec<PathBuf>> {
    if options.last(old_flag).is_some() {
        require(
            options.last(flag).is_none(),
            &format!("-{old_flag} and -{flag} cannot be used together, use only -{flag} instead"),
        )?;
        TOOL.warn(&format!("-{old_flag} is deprecated, use -{flag} instead"));
    }
    Ok(options
        .all(flag)
        .chain(options.all_split(old_flag))
        .map(PathBuf::from)
        .collect())
}

fn targets(ids: &[String], files: Vec<PathBuf>) -> Result<Vec<Target>> {
    Ok(bundler::parse_targets(ids)?
        .into_iter()
        .zip(files)
        .map(|(id, file)| Target { id, file })
        .collect())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|_| {
        std::env::var_os("OFFLOAD_BUNDLER_IGNORE_ENV_VAR").is_none_or(|ignore| ignore != "1")
    })
}

/// The flag wins over the variable.
fn switched(options: &Options, flag: &'static str, name: &str) -> bool {
    options
        .setting(flag)
        .unwrap_or_else(|| variable(name).is_some_and(|value| value == "1"))
}

fn compression(options: &Options) -> Result<Option<(Version, i32)>> {
    let ignore = |name: &str, value: &str| {
        TOOL.warn(&format!("Invalid value for {name}: {value}. Ignoring it"))
    };
    let name = "OFFLOAD_BUNDLER_COMPRESSION_LEVEL";
    let usual_level =
        variable(name).and_then(|value| value.parse().inspect_err(|_| ignore(name, &value)).ok());
    let level = options
        .number("compression-level")?
        .or(usual_level)
        .unwrap_or(ccob::DEFAULT_LEVEL);
    let name = "COMPRESSED_BUNDLE_FORMAT_VERSION";
    let version = match variable(name).as_deref() {
        Some("2") => Version::Two,
        Some("3") | None => Version::Three,
        Some(other) => {
            ignore(name, other);
            Version::Three
        }
    };
    Ok(switched(options, "compress", "OFFLOAD_BUNDLER_COMPRESS").then_some((version, level)))
}

fn print_figures((header, length): &Figures) {
    remark(format_args!(
        "Compressed bundle format version: {}\nTotal file size (including headers): {length} bytes\n\
         Compression method: {}\nUncompressed size: {} bytes\nCompression rate: {:.2}\nTruncated MD5 hash: {:#018x}",
        header.version,
        header.method.name(),
        header.content_size,
        header.content_size as f64 / *length as f64,
        u64::from_le_bytes(header.hash),
    ));
}
