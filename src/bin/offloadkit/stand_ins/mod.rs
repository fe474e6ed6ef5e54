//! The two LLVM tools that we stand in for. They keep their originals' syntax, and exit with 0 or 1.

mod bundler;
mod options;
mod response_file;
mod unbundle_archive;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use offloadkit_core::text::printable;

use crate::terminal::remark;
use options::{Flag, Options};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Tool {
    name: &'static str,
    subcommand: &'static str,
    about: &'static str,
    flags: &'static [Flag],
    run: fn(&Options) -> Result,
}

/// `None` unless the program's name or its first argument asks for one of them.
pub fn run(arguments: &[OsString]) -> Option<ExitCode> {
    let program = Path::new(arguments.first()?).file_name()?.to_string_lossy();
    let (tool, skipped) = [&bundler::TOOL, &unbundle_archive::TOOL]
        .into_iter()
        .find_map(|tool| match arguments.get(1) {
            // Distributions add a version or a triple to the name.
            _ if program.contains(tool.name) => Some((tool, 1)),
            Some(word) if word == tool.subcommand => Some((tool, 2)),
            _ => None,
        })?;
    Some(tool.start(&arguments[skipped..]).map_or_else(
        |error| {
            remark(format_args!(
                "{}: error: {}",
                tool.name,
                printable(error.to_string())
            ));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

impl Tool {
    fn start(&self, arguments: &[OsString]) -> Result {
        let options = Options::parse(self.flags, response_file::expand(arguments)?)?;
        if options.wants_help() {
            Ok(write!(
                io::stdout(),
                "{}\n\nUSAGE: {} [options]\n\nOPTIONS:\n{}",
                self.about,
                self.name,
                options.help()
            )?)
        } else if options.is_on("version") {
            Ok(writeln!(
                io::stdout(),
                "OffloadKit {} version {}",
                self.name,
                env!("CARGO_PKG_VERSION")
            )?)
        } else {
            (self.run)(&options)
        }
    }

    fn warn(&self, message: &str) {
        remark(format_args!(
            "{}: warning: {}",
            self.name,
            printable(message)
        ));
    }
}
