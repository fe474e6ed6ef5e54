//! The life of a worker.

use std::ffi::CStr;
use std::time::Duration;

use offloadkit_core::Result;
use offloadkit_sys::helper::Caller;

use super::jobs::AnyJob;
use super::wire;

const PROCESS_NAME: &CStr = c"offloadkit-work";
/// Long beside the time that a start takes, and short beside a program's life.
const MOST_IDLE_TIME: Duration = Duration::from_secs(5);

/// Does jobs for the process that started this one, until none comes.
pub fn serve() -> Result<()> {
    let caller = Caller::meet(PROCESS_NAME)?;
    while caller.accept_call(MOST_IDLE_TIME).is_ok() {
        let job: AnyJob = wire::receive(&caller.socket)?;
        job.answer(&caller)?;
    }
    Ok(())
}
