//! Our own subcommands. Each exits with 0 for success, 1 for "no" and 2 for an error.

mod cache;
mod check;
mod devices;
mod extract;
mod kernels;
mod list;
mod prune;
mod verify;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::terminal::remark;

/// Whether the answer is "yes".
type Answer = Result<bool, Box<dyn std::error::Error>>;

/// Reads, checks and shrinks the GPU code in ROCm libraries and offload bundles.
#[derive(Parser)]
#[command(
    name = "offloadkit",
    bin_name = "offloadkit",
    version,
    after_help = "\
Examples:
  offloadkit list librocblas.so
  offloadkit check /opt/rocm/lib --target gfx1100
  offloadkit prune librocblas.so --keep gfx90a --compress -o small/librocblas.so

Exit status: 0 on success, 1 when the answer is no, 2 on an error."
)]
enum Command {
    List(list::Arguments),
    Extract(extract::Arguments),
    Verify(verify::Arguments),
    Check(check::Arguments),
    Kernels(kernels::Arguments),
    Prune(prune::Arguments),
    Devices(devices::Arguments),
    Cache(cache::Arguments),
    /// Run as clang-offload-bundler, with its arguments
    Bundler,
    /// Run as clang-unbundle-archive, with its arguments
    UnbundleArchive,
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  offloadkit completions bash > ~/.local/share/bash-completion/completions/offloadkit"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let command = Command::parse_from(arguments);
    let mut out = BufWriter::new(io::stdout().lock());
    match answer(command, &mut out).and_then(|yes| Ok(out.flush().map(|()| yes)?)) {
        Ok(yes) => ExitCode::from(u8::from(!yes)),
        // The reader has seen enough. This is the status of a process that the signal had killed.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::from(128 + libc::SIGPIPE as u8)
        }
        Err(error) => {
            remark(format_args!("offloadkit: error: {error}"));
            ExitCode::from(2)
        }
    }
}

fn answer(command: Command, out: &mut dyn Write) -> Answer {
    match command {
        Command::List(arguments) => list::run(&arguments, out),
        Command::Extract(arguments) => extract::run(&arguments, out),
        Command::Verify(arguments) => verify::run(&arguments, out),
        Command::Check(arguments) => check::run(&arguments, out),
        Command::Kernels(arguments) => kernels::run(&arguments, out),
        Command::Prune(arguments) => prune::run(&arguments, out),
        Command::Devices(arguments) => devices::run(&arguments, out),
        Command::Cache(arguments) => cache::run(&arguments, out),
        Command::Bundler | Command::UnbundleArchive => {
            unreachable!("the stand-ins parse their own arguments")
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "offloadkit", &mut script);
            out.write_all(&script)?;
            Ok(true)
        }
    }
}
