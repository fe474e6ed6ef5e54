//! The calls for queues, events and host functions.

use std::ffi::c_void;
use std::ptr;

use offloadkit_runtime::raw::{Queue, Timing};

use super::abi::ol_event_info_t::*;
use super::abi::ol_queue_info_t::*;
use super::abi::*;
use super::call::CallResult;
use super::failure::Result;
use super::info::{self, Buffer, Value};
use super::objects::{self, EVENTS, QUEUES, RecordedEvent, check_not_null};
use super::parameters::{Enumerator, Output};
use crate::arguments::{Null, array};

/// A queue runs its work in order, apart from its caller and from other queues.
pub fn olCreateQueue(device: ol_device_handle_t, queue: Output<ol_queue_handle_t>) -> CallResult {
    check_not_null(device, "device")?;
    let out = queue.required()?;
    let device = objects::device(device)?;
    let queue = Queue::new(device)?;
    let handle = QUEUES.insert(queue)?;
    out.set(handle)
}

/// Returns at once. Pending work still runs, and the queue's events stay valid.
pub fn olDestroyQueue(queue: ol_queue_handle_t) -> CallResult {
    QUEUES.remove(queue)
}

/// Waits for the work enqueued so far, and reports any of it that failed.
pub fn olSyncQueue(queue: ol_queue_handle_t) -> CallResult {
    let queue = QUEUES.get(queue)?;
    queue.synchronize()?;
    Ok(())
}

/// Holds back the queue's later work until these events are complete. It does not block, and they
/// may be destroyed.
pub unsafe fn olWaitEvents(
    queue: ol_queue_handle_t,
    events: *mut ol_event_handle_t,
    num_events: usize,
) -> CallResult {
    check_not_null(queue, "queue")?;
    // As in LLVM, even an empty list may not be null.
    if events.is_null() {
        return Err(Null("the events").into());
    }
    let queue = QUEUES.get(queue)?;
    // SAFETY: passed on to the caller.
    let handles = unsafe { array(events, num_events, "the events") }?;

    // All are looked up first, so that a bad handle leaves the queue as it was.
    let mut events = Vec::new();
    for &handle in handles {
        events.push(EVENTS.get(handle)?);
    }
    for recorded in &events {
        queue.wait_for(&recorded.event)?;
    }
    Ok(())
}

/// Calls `Callback` on another thread after the queue's earlier work, and before its later work.
pub unsafe fn olLaunchHostFunction(
    queue: ol_queue_handle_t,
    callback: ol_host_function_cb_t,
    user_data: *mut c_void,
) -> CallResult {
    check_not_null(queue, "queue")?;
    let callback = callback.ok_or(Null("the callback"))?;
    let queue = QUEUES.get(queue)?;
    // Rust lets a number pass to another thread, but not a pointer.
    let data_address = user_data.expose_provenance();
    queue.submit_task(move || {
        let user_data = ptr::with_exposed_provenance_mut(data_address);
        // SAFETY: the caller vouches that its callback accepts its data, on any thread.
        unsafe { callback(user_data) };
        Ok(())
    })?;
    Ok(())
}

/// The event is complete once the work enqueued before it has finished.
pub fn olCreateEvent(queue: ol_queue_handle_t, event: Output<ol_event_handle_t>) -> CallResult {
    create_event(queue, Timing::Off, event)
}

/// What `olCreateEvent` does, with or without timing.
#[inline]
pub fn create_event(
    queue: ol_queue_handle_t,
    timing: Timing,
    event: Output<ol_event_handle_t>,
) -> Result<()> {
    check_not_null(queue, "queue")?;
    let out = event.required()?;
    let queue_handle = objects::to_number(queue);
    let queue = QUEUES.get(queue)?;
    let event = queue.record(timing)?;
    let handle = EVENTS.insert(RecordedEvent {
        event,
        queue_handle,
    })?;
    out.set(handle)
}

/// Queues that wait for the event still do.
pub fn olDestroyEvent(event: ol_event_handle_t) -> CallResult {
    EVENTS.remove(event)
}

/// Waits until the event is complete.
pub fn olSyncEvent(event: ol_event_handle_t) -> CallResult {
    let recorded = EVENTS.get(event)?;
    recorded.event.synchronize()?;
    Ok(())
}

/// Copies a queue's property into a buffer of at least its size.
pub unsafe fn olGetQueueInfo(
    queue: ol_queue_handle_t,
    prop_name: Enumerator<ol_queue_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> CallResult {
    let size = info::buffer_size(prop_size)?;
    check_not_null(queue, "queue")?;
    // SAFETY: passed on to the caller.
    let buffer = unsafe { Buffer::new(prop_value, size) }?;
    let value = queue_property(queue, prop_name)?;
    buffer.store(value)
}

/// Gives the size that `olGetQueueInfo` needs.
#[inline]
pub fn olGetQueueInfoSize(
    queue: ol_queue_handle_t,
    prop_name: Enumerator<ol_queue_info_t>,
    prop_size_ret: Output<usize>,
) -> CallResult {
    check_not_null(queue, "queue")?;
    let out = prop_size_ret.required()?;
    let value = queue_property(queue, prop_name)?;
    out.set(value.size())
}

/// Copies an event's property into a buffer of at least its size.
pub unsafe fn olGetEventInfo(
    event: ol_event_handle_t,
    prop_name: Enumerator<ol_event_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> CallResult {
    let size = info::buffer_size(prop_size)?;
    check_not_null(event, "event")?;
    // SAFETY: passed on to the caller.
    let buffer = unsafe { Buffer::new(prop_value, size) }?;
    let value = event_property(event, prop_name)?;
    buffer.store(value)
}

/// Gives the size that `olGetEventInfo` needs.
#[inline]
pub fn olGetEventInfoSize(
    event: ol_event_handle_t,
    prop_name: Enumerator<ol_event_info_t>,
    prop_size_ret: Output<usize>,
) -> CallResult {
    check_not_null(event, "event")?;
    let out = prop_size_ret.required()?;
    let value = event_property(event, prop_name)?;
    out.set(value.size())
}

fn queue_property(
    queue: ol_queue_handle_t,
    property: Enumerator<ol_queue_info_t>,
) -> Result<Value> {
    let queue = QUEUES.get(queue)?;
    let value = match property.checked()? {
        OL_QUEUE_INFO_DEVICE => Value::U64(objects::device_handle(queue.device())?),
        OL_QUEUE_INFO_EMPTY => Value::Bool(queue.is_empty()?),
        OL_QUEUE_INFO_LAST | OL_QUEUE_INFO_FORCE_UINT32 => unreachable!(),
    };
    Ok(value)
}

fn event_property(
    event: ol_event_handle_t,
    property: Enumerator<ol_event_info_t>,
) -> Result<Value> {
    let recorded = EVENTS.get(event)?;
    let value = match property.checked()? {
        OL_EVENT_INFO_QUEUE => Value::U64(recorded.queue_handle),
        OL_EVENT_INFO_IS_COMPLETE => Value::Bool(recorded.event.is_complete()?),
        OL_EVENT_INFO_LAST | OL_EVENT_INFO_FORCE_UINT32 => unreachable!(),
    };
    Ok(value)
}
