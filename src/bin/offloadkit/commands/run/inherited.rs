//! Gives a program the signals and streams that this process was started with.
//!
//! Before `main`, Rust ignores `SIGPIPE` and opens any closed standard stream. We also catch `SIGABRT`.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use libc::c_int;

use crate::signals;

const SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGABRT];
const STREAMS: [c_int; 3] = [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO];

struct Inherited {
    ignored_signals: Vec<c_int>,
    closed_streams: Vec<c_int>,
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = record;

extern "C" fn record() {
    // SAFETY: this only asks for the descriptor's flags.
    let is_closed = |stream: &c_int| unsafe { libc::fcntl(*stream, libc::F_GETFD) } < 0;
    let is_ignored = |signal: &c_int| signals::is_ignored(*signal);
    INHERITED.get_or_init(|| Inherited {
        ignored_signals: SIGNALS.into_iter().filter(is_ignored).collect(),
        closed_streams: STREAMS.into_iter().filter(is_closed).collect(),
    });
}

/// Has `command` undo those changes as it starts.
pub fn restore_for(command: &mut Command) {
    let Some(inherited) = INHERITED.get() else {
        return;
    };
    let restore = || {
        for &signal in &inherited.ignored_signals {
            // SAFETY: ignoring a signal runs no code.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        for &stream in &inherited.closed_streams {
            // SAFETY: the descriptor stays open for as long as this program runs.
            unsafe { libc::fcntl(stream, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(restore) };
}
