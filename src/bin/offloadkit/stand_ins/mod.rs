//! The two LLVM tools that we stand in for. They keep their originals' syntax, and exit with 0 or 1.

mod bundler;
mod figures;
mod options;
mod response_file;
mod unbundle_archive;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use offloadkit_core::text::printable;
use offloadkit_tools::bundler::Failure;

use crate::terminal::remark;
use options::{Flag, Options, SyntaxError};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const TOOLS: [&Tool; 2] = [&bundler::TOOL, &unbundle_archive::TOOL];

/// One of LLVM's tools.
struct Tool {
    /// The name of LLVM's program. A link of that name to ours runs this tool.
    name: &'static str,
    /// The subcommand of `offloadkit` that runs it too.
    subcommand: &'static str,
    /// The start of its help.
    about: &'static str,
    flags: &'static [Flag],
    run: fn(&Options) -> Result,
}

/// Runs the tool that the program's name or its first argument asks for, if either does.
pub fn run(arguments: &[OsString]) -> Option<ExitCode> {
    let (program, arguments) = arguments.split_first()?;
    let program = Path::new(program).file_name()?.to_string_lossy();
    for tool in TOOLS {
        // Distributions add a version or a triple to the name.
        if program.contains(tool.name) {
            return Some(tool.main(arguments));
        }
        if arguments
            .first()
            .is_some_and(|word| word == tool.subcommand)
        {
            return Some(tool.main(&arguments[1..]));
        }
    }
    None
}

impl Tool {
    fn main(&self, arguments: &[OsString]) -> ExitCode {
        let Err(error) = self.parse_and_run(arguments) else {
            return ExitCode::SUCCESS;
        };
        let message = printable(error.to_string());
        let name = self.name;
        match error.downcast_ref() {
            Some(SyntaxError::Unknown(_)) => {
                remark(format_args!("{name}: {message}  Try: '{name} --help'"));
            }
            Some(SyntaxError::Option { .. }) => remark(format_args!("{name}: {message}")),
            None => remark(format_args!("{name}: error: {message}")),
        }
        let failure = error.downcast_ref::<Failure>();
        if let Some(note) = failure.and_then(|failure| failure.note.as_ref()) {
            remark(format_args!("{name}: note: {}", printable(note)));
        }
        ExitCode::FAILURE
    }

    fn parse_and_run(&self, arguments: &[OsString]) -> Result {
        let words = response_file::expand(arguments)?;
        let options = Options::parse(self.flags, words)?;
        let Self { name, about, .. } = self;
        let mut out = io::stdout();
        if options.wants_help() {
            let flags = options.help();
            write!(
                out,
                "{about}\n\nUSAGE: {name} [options]\n\nOPTIONS:\n{flags}"
            )?;
        } else if options.is_on("version") {
            let version = env!("CARGO_PKG_VERSION");
            writeln!(out, "OffloadKit {name} version {version}")?;
        } else {
            (self.run)(&options)?;
        }
        Ok(())
    }

    fn warn(&self, message: &str) {
        let message = printable(message);
        remark(format_args!("{}: warning: {message}", self.name));
    }
}
