//! The `offloadkit` command: arguments and presentation. The jobs are in `offloadkit_tools`.

mod allocator;
mod comgr_trial;
mod commands;
mod markdown;
mod paths;
mod progress;
mod signals;
mod stand_ins;
mod table;
mod targets;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> ExitCode {
    signals::exit_when_out_of_memory();
    let arguments: Vec<OsString> = std::env::args_os().collect();
    match stand_ins::run(&arguments) {
        Some(code) => code,
        None => commands::run(arguments),
    }
}
