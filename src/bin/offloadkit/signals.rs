//! Leaves no unfinished output behind when the command is interrupted.

use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
use offloadkit_tools::output;
use signal_hook::iterator::Signals;

/// Call it before writing any file.
pub fn clean_up_on_interrupt() {
    // SAFETY: ignoring a signal runs no code. Passing the limit on file size is then an ordinary write error.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let _ = std::thread::Builder::new().spawn({
        let signals = Signals::new(
            [SIGINT, SIGTERM, SIGHUP]
                .into_iter()
                .filter(|&signal| !is_ignored(signal)),
        );
        move || {
            if let Some(signal) = signals
                .ok()
                .and_then(|mut signals| signals.forever().next())
            {
                output::abandon_all();
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    });
}

/// As under `nohup`, whose choice stands.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: this only reads the disposition, into a struct for which zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
