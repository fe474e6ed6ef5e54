//! The `offloadkit` command: arguments and presentation. The jobs themselves are in `offloadkit_tools`.

mod commands;
mod progress;
mod signals;
mod stand_ins;
mod table;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    stand_ins::run(&arguments).unwrap_or_else(|| commands::run(arguments))
}
