//! The life of a worker.

use std::ffi::CStr;
use std::time::Duration;

use offloadkit_core::{Error, Result};
use offloadkit_sys::helper::Caller;

use super::jobs::AnyJob;
use super::{VERSION, usable_cores, wire};

const PROCESS_NAME: &CStr = c"offloadkit-work";
/// Long beside the time that a start takes, and short beside a program's life.
const MOST_IDLE_TIME: Duration = Duration::from_secs(5);

/// Does jobs for the process that started this one, until none comes.
pub fn serve() -> Result<()> {
    let caller = Caller::meet(PROCESS_NAME)?;
    caller.accept_call(MOST_IDLE_TIME)?;
    let version: String = wire::receive(&caller.socket)?;
    if version != VERSION {
        let message =
            format!("OffloadKit {VERSION} has replaced {version}; start the program again");
        return Err(Error::unsupported(message));
    }
    wire::send(&caller.socket, &usable_cores())?;
    loop {
        let job: AnyJob = wire::receive(&caller.socket)?;
        job.answer(&caller)?;
        if caller.accept_call(MOST_IDLE_TIME).is_err() {
            return Ok(());
        }
    }
}
