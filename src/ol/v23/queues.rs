//! LLVM 23's calls for queues and events.

use offloadkit_runtime::raw::Timing;

use super::abi::ol_event_flags_t::OL_EVENT_FLAGS_ENABLE_PROFILING;
use super::abi::*;
use crate::ol::call::CallResult;
use crate::ol::objects::{EVENTS, QUEUES, check_not_null};
use crate::ol::parameters::{Enumerator, Output};
use crate::ol::queues;

/// Says whether the work enqueued so far has finished. It does not block, and the output may be
/// null.
pub fn olQueryQueue(queue: ol_queue_handle_t, is_queue_work_completed: Output<bool>) -> CallResult {
    let queue = QUEUES.get(queue)?;
    let is_empty = queue.is_empty()?;
    match is_queue_work_completed.optional() {
        Some(out) => out.set(is_empty),
        None => Ok(()),
    }
}

/// The event is complete once the work enqueued before it has finished. With `ENABLE_PROFILING`, it
/// notes when that was.
pub fn olCreateEvent(
    queue: ol_queue_handle_t,
    flags: Enumerator<ol_event_flags_t>,
    event: Output<ol_event_handle_t>,
) -> CallResult {
    let is_timed = flags.integer() & OL_EVENT_FLAGS_ENABLE_PROFILING as u32 != 0;
    let timing = if is_timed { Timing::On } else { Timing::Off };
    queues::create_event(queue, timing, event)
}

/// Waits for two events of one device, both made with `ENABLE_PROFILING`, and gives the
/// milliseconds from the one to the other.
pub fn olGetEventElapsedTime(
    start_event: ol_event_handle_t,
    end_event: ol_event_handle_t,
    elapsed_time: Output<f32>,
) -> CallResult {
    check_not_null(start_event, "start event")?;
    check_not_null(end_event, "end event")?;
    let out = elapsed_time.required()?;
    let start = EVENTS.get(start_event)?;
    let end = EVENTS.get(end_event)?;
    let milliseconds = end.event.milliseconds_since(&start.event)?;
    out.set(milliseconds)
}
