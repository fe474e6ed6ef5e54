//! Makes an interrupt wait while outputs get their names, so that all appear or none does.

use std::mem::MaybeUninit;
use std::sync::mpsc;
use std::{ptr, thread};

use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
use offloadkit_tools::output;
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

const INTERRUPTS: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];

/// Call this before writing any file.
pub fn clean_up_on_interrupt() {
    // Passing the limit on file size is then an ordinary write error.
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };

    // The thread comes first. Without it nobody would act on a caught signal, so none is caught.
    let (sender, receiver) = mpsc::channel();
    let watcher = thread::Builder::new().spawn(move || receiver.recv().map(die_of_first));
    if watcher.is_err() {
        return;
    }
    let handled = INTERRUPTS.into_iter().filter(|&signal| !is_ignored(signal));
    if let Ok(signals) = Signals::new(handled) {
        let _ = sender.send(signals);
    }
}

/// Turns the abort that follows a failed allocation into an ordinary failure.
///
/// Buffers and tables are allocated fallibly, but a report's many strings and rows cannot be.
pub fn exit_when_out_of_memory() {
    const MESSAGE: &[u8] = b"offloadkit: error: out of memory\n";
    const EXIT_ERROR: c_int = 2;
    let on_abort = || {
        if std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
            // SAFETY: the message has that many bytes.
            unsafe { libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
            signal_hook::low_level::exit(EXIT_ERROR);
        }
    };
    // SAFETY: the handler only reads `errno`, writes and exits, which a signal handler may do.
    let _ = unsafe { signal_hook::low_level::register(libc::SIGABRT, on_abort) };
}

fn die_of_first(mut signals: Signals) {
    if let Some(signal) = signals.forever().next() {
        output::abandon_all();
        let _ = emulate_default_handler(signal);
    }
}

/// Whether our parent chose to ignore `signal`, as `nohup` does. That choice stands.
pub fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action, this only writes the present one to `action`.
    let status = unsafe { libc::sigaction(signal, ptr::null(), action.as_mut_ptr()) };
    // SAFETY: zeros are valid for this struct, and so is whatever the call wrote.
    let action = unsafe { action.assume_init() };
    status == 0 && action.sa_sigaction == libc::SIG_IGN
}
