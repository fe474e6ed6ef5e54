//! Queues, events and host functions.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::abi::{ol_event_info_t::*, ol_queue_info_t::*, *};
use super::info::{self, Info, property};
use super::objects::{self, EVENTS, QUEUES, present};
use crate::arguments::{Null, Out, array};
use offloadkit_runtime::{Queue, Result};

/// A queue runs its work in order, apart from its caller and from other queues.
pub unsafe fn olCreateQueue(
    device: ol_device_handle_t,
    queue: *mut ol_queue_handle_t,
) -> Result<()> {
    present(device, "device")?;
    unsafe { Out::new(queue) }?.set(QUEUES.insert(Queue::new(objects::device(device)?)?)?)
}

/// Returns at once. Pending work still runs, and the queue's events stay valid.
pub fn olDestroyQueue(queue: ol_queue_handle_t) -> Result<()> {
    QUEUES.remove(queue)
}

/// Waits for the work enqueued so far, and reports any of it that failed.
pub fn olSyncQueue(queue: ol_queue_handle_t) -> Result<()> {
    QUEUES.get(queue)?.synchronize()
}

/// Holds back the queue's later work until these events are complete. It does not block, and they may be destroyed.
pub unsafe fn olWaitEvents(
    queue: ol_queue_handle_t,
    events: *mut ol_event_handle_t,
    num_events: usize,
) -> Result<()> {
    present(queue, "queue")?;
    if events.is_null() {
        return Err(Null("the events").into());
    }
    let (queue, handles) = (QUEUES.get(queue)?, unsafe {
        array(events, num_events, "the events")
    }?);
    let events: Vec<_> = handles
        .iter()
        .map(|&event| EVENTS.get(event))
        .collect::<Result<_>>()?;
    events.iter().try_for_each(|event| queue.wait_for(&event.0))
}

/// Calls `Callback` on another thread after the queue's earlier work, and before its later work.
pub unsafe fn olLaunchHostFunction(
    queue: ol_queue_handle_t,
    callback: ol_host_function_cb_t,
    user_data: *mut c_void,
) -> Result<()> {
    present(queue, "queue")?;
    let (callback, user_data) = (
        callback.ok_or(Null("the callback"))?,
        user_data.expose_provenance(),
    );
    QUEUES.get(queue)?.submit_task(move || {
        unsafe { callback(std::ptr::with_exposed_provenance_mut(user_data)) };
        Ok(())
    })
}

/// The event is complete once the work enqueued before it has finished.
pub unsafe fn olCreateEvent(queue: ol_queue_handle_t, event: *mut ol_event_handle_t) -> Result<()> {
    present(queue, "queue")?;
    unsafe { Out::new(event) }?
        .set(EVENTS.insert((QUEUES.get(queue)?.record()?, objects::number(queue)))?)
}

/// Queues that wait for the event still do.
pub fn olDestroyEvent(event: ol_event_handle_t) -> Result<()> {
    EVENTS.remove(event)
}

/// Waits until the event is complete.
pub fn olSyncEvent(event: ol_event_handle_t) -> Result<()> {
    EVENTS.get(event)?.0.synchronize()
}

/// Copies a queue's property into a buffer of at least its size.
pub unsafe fn olGetQueueInfo(
    queue: ol_queue_handle_t,
    prop_name: MaybeUninit<ol_queue_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> Result<()> {
    unsafe {
        info::get(present(queue, "queue"), prop_size, prop_value, || {
            queue_info(queue, prop_name)
        })
    }
}

/// Gives the size that `olGetQueueInfo` needs.
#[inline]
pub unsafe fn olGetQueueInfoSize(
    queue: ol_queue_handle_t,
    prop_name: MaybeUninit<ol_queue_info_t>,
    prop_size_ret: *mut usize,
) -> Result<()> {
    unsafe {
        info::get_size(present(queue, "queue"), prop_size_ret, || {
            queue_info(queue, prop_name)
        })
    }
}

/// Copies an event's property into a buffer of at least its size.
pub unsafe fn olGetEventInfo(
    event: ol_event_handle_t,
    prop_name: MaybeUninit<ol_event_info_t>,
    prop_size: usize,
    prop_value: *mut c_void,
) -> Result<()> {
    unsafe {
        info::get(present(event, "event"), prop_size, prop_value, || {
            event_info(event, prop_name)
        })
    }
}

/// Gives the size that `olGetEventInfo` needs.
#[inline]
pub unsafe fn olGetEventInfoSize(
    event: ol_event_handle_t,
    prop_name: MaybeUninit<ol_event_info_t>,
    prop_size_ret: *mut usize,
) -> Result<()> {
    unsafe {
        info::get_size(present(event, "event"), prop_size_ret, || {
            event_info(event, prop_name)
        })
    }
}

unsafe fn queue_info(queue: ol_queue_handle_t, name: MaybeUninit<ol_queue_info_t>) -> Result<Info> {
    let queue = QUEUES.get(queue)?;
    Ok(match unsafe { property(name) }? {
        OL_QUEUE_INFO_DEVICE => Info::Wide(objects::device_handle(queue.device)?),
        OL_QUEUE_INFO_EMPTY => Info::Flag(queue.is_empty()?),
        OL_QUEUE_INFO_LAST | OL_QUEUE_INFO_FORCE_UINT32 => unreachable!(),
    })
}

unsafe fn event_info(event: ol_event_handle_t, name: MaybeUninit<ol_event_info_t>) -> Result<Info> {
    let (event, queue) = &*EVENTS.get(event)?;
    Ok(match unsafe { property(name) }? {
        OL_EVENT_INFO_QUEUE => Info::Wide(*queue),
        OL_EVENT_INFO_IS_COMPLETE => Info::Flag(event.is_complete()?),
        OL_EVENT_INFO_LAST | OL_EVENT_INFO_FORCE_UINT32 => unreachable!(),
    })
}
