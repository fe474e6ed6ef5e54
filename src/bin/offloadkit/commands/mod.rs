//! Our own subcommands. Each exits with 0 for success, 1 for "no" and 2 for an error.

mod cache;
mod check;
mod devices;
mod diff;
mod doctor;
mod extract;
mod kernels;
mod list;
mod prune;
mod replace;
mod run;
mod schema;
mod split;
mod verify;

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use offloadkit_tools::output;

use offloadkit_tools::Problems;

use crate::comgr_trial;
use crate::terminal::{counted, remark};

const EXIT_NO: u8 = 1;
const EXIT_ERROR: u8 = 2;
/// What a shell reports for a process that `SIGPIPE` has killed.
const EXIT_BROKEN_PIPE: u8 = 128 + libc::SIGPIPE as u8;

/// Whether a command's answer is "yes", unless it failed.
type Answer = Result<bool, Box<dyn Error>>;

/// Reads, checks and shrinks the GPU code in ROCm and CUDA libraries, and starts HIP programs faster.
#[derive(Parser)]
#[command(
    name = "offloadkit",
    bin_name = "offloadkit",
    version,
    after_help = "\
Examples:
  offloadkit doctor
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
    Doctor(doctor::Arguments),
    Kernels(kernels::Arguments),
    Diff(diff::Arguments),
    Prune(prune::Arguments),
    Split(split::Arguments),
    Replace(replace::Arguments),
    Run(run::Arguments),
    Devices(devices::Arguments),
    Cache(cache::Arguments),
    Schema(schema::Arguments),
    #[command(name = comgr_trial::SUBCOMMAND, hide = true)]
    TryComgr,
    /// Run as clang-offload-bundler, with its arguments
    Bundler,
    /// Run as clang-unbundle-archive, with its arguments
    UnbundleArchive,
    /// Print a shell's completion script
    #[command(after_help = "\
Example:
  offloadkit completions bash > ~/.local/share/bash-completion/completions/offloadkit")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the subcommand that `arguments` name.
pub fn run(arguments: Vec<OsString>) -> ExitCode {
    match print_answer(Command::parse_from(arguments)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(EXIT_NO),
        // Whoever reads our output has seen enough, as `head` does.
        Err(error) if is_broken_pipe(&*error) => ExitCode::from(EXIT_BROKEN_PIPE),
        Err(error) => {
            remark(format_args!("offloadkit: error: {error}"));
            ExitCode::from(EXIT_ERROR)
        }
    }
}

/// Prints what a scan could not read, after its report. Fails if any of that may hold device code.
fn report_problems(problems: &Problems, out: &mut dyn Write) -> Result<(), Box<dyn Error>> {
    out.flush()?;
    for warning in &problems.warnings {
        remark(format_args!("offloadkit: warning: {warning}"));
    }
    match &problems.errors[..] {
        [] => Ok(()),
        [only] => Err(only.clone().into()),
        errors => {
            for error in errors {
                remark(format_args!("offloadkit: error: {error}"));
            }
            let count = counted(errors.len(), "thing");
            Err(format!("{count} that may hold device code could not be read").into())
        }
    }
}

fn is_broken_pipe(error: &(dyn Error + 'static)) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    kind == Some(io::ErrorKind::BrokenPipe)
}

fn print_answer(command: Command) -> Answer {
    let out = &mut BufWriter::new(io::stdout().lock());
    let answer = match command {
        Command::List(arguments) => list::run(&arguments, out),
        Command::Extract(arguments) => {
            output::prepare_for_many();
            extract::run(&arguments, out)
        }
        Command::Verify(arguments) => verify::run(&arguments, out),
        Command::Check(arguments) => check::run(&arguments, out),
        Command::Doctor(arguments) => doctor::run(&arguments, out),
        Command::Kernels(arguments) => kernels::run(&arguments, out),
        Command::Diff(arguments) => diff::run(&arguments, out),
        Command::Prune(arguments) => prune::run(&arguments, out),
        Command::Split(arguments) => split::run(&arguments, out),
        Command::Replace(arguments) => replace::run(&arguments, out),
        Command::Run(arguments) => run::run(&arguments),
        Command::Devices(arguments) => devices::run(&arguments, out),
        Command::Cache(arguments) => cache::run(&arguments, out),
        Command::Schema(arguments) => schema::run(&arguments, out),
        Command::TryComgr => comgr_trial::report(out),
        Command::Completions { shell } => print_completions(shell, out),
        Command::Bundler | Command::UnbundleArchive => {
            unreachable!("the stand-ins parse their own arguments")
        }
    }?;
    out.flush()?;
    Ok(answer)
}

fn print_completions(shell: clap_complete::Shell, out: &mut dyn Write) -> Answer {
    // The generator panics if it cannot write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "offloadkit", &mut script);
    out.write_all(&script)?;
    Ok(true)
}
