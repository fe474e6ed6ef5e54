//! The process's environment, which a set-user-ID program must not trust.

use std::env;
use std::ffi::OsString;

/// Whether the process has more rights than the user who chose its environment.
pub fn is_privileged() -> bool {
    // SAFETY: the call has no preconditions.
    let is_secure_mode = unsafe { libc::getauxval(libc::AT_SECURE) };
    is_secure_mode != 0
}

/// A variable that chooses code to run. A privileged process sees none.
pub fn trusted_variable(name: &str) -> Option<OsString> {
    if is_privileged() {
        return None;
    }
    env::var_os(name)
}
