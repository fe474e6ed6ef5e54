//! `offloadkit run`: becomes another program, with the stand-ins in place of AMD's and LLVM's libraries.

mod inherited;
mod libraries;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::{env, io};

use offloadkit_comgr::cache;

use super::Answer;
use crate::terminal::{printable_path, remark};

/// As a shell has them.
const EXIT_CANNOT_START: i32 = 126;
const EXIT_NOT_FOUND: i32 = 127;

const AUDITORS_VARIABLE: &str = "LD_AUDIT";

/// Start a program on OffloadKit, in place of AMD's COMGR and LLVM's liboffload
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  offloadkit run -- python3 train.py

From its second start on, a HIP program loads no LLVM. This holds for its children too. The exit status is the \
program's own, or 127 if it is not found and 126 if it cannot be started.")]
pub struct Arguments {
    /// Say on stderr what the cache does with each compile, and why
    #[arg(long)]
    explain: bool,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Returns only if the stand-ins cannot be used.
pub fn run(arguments: &Arguments) -> Answer {
    let program = &arguments.command[0];
    let mut command = Command::new(program);
    command.args(&arguments.command[1..]);
    command.env(AUDITORS_VARIABLE, auditors(&libraries::auditor()?)?);
    if arguments.explain {
        command.env(cache::LOG_VARIABLE, "1");
    }
    inherited::restore_for(&mut command);

    let error = command.exec();
    let name = printable_path(Path::new(program));
    remark(format_args!("offloadkit: error: {name}: {error}"));
    process::exit(match error.kind() {
        io::ErrorKind::NotFound => EXIT_NOT_FOUND,
        _ => EXIT_CANNOT_START,
    })
}

/// The user's own auditors, and then ours. One from an outer `run` is left out.
fn auditors(ours: &Path) -> Result<OsString, env::JoinPathsError> {
    let inherited = env::var_os(AUDITORS_VARIABLE).unwrap_or_default();
    let mut auditors: Vec<_> = env::split_paths(&inherited).collect();
    auditors.retain(|path| path.file_name().is_some() && path.file_name() != ours.file_name());
    auditors.push(ours.to_owned());
    env::join_paths(auditors)
}
