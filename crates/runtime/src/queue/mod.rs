//! In-order queues and their events.
//!
//! A queue is a back end's stream and a worker thread. Work takes one of two ways:
//!
//! - While the worker is idle, work for a GPU goes straight to the driver's stream.
//! - Otherwise it waits its turn on the worker, which then gives it to the stream. The host's
//!   streams do the work on the spot, so all the host's work goes this way.
//!
//! Host functions run on the worker too, never as driver callbacks. So they may call the runtime,
//! and they cannot hold up another queue.

mod event;
#[cfg(test)]
mod tests;
pub(crate) mod worker;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock};

pub use self::event::Event;
use self::event::MarkerSlot;
use self::worker::{Ticket, Worker};
use crate::Result;
use crate::backend::{Operation, Stream, Timing};
use crate::raw::Device;

/// Runs work on one device in order, apart from its caller and from other queues.
///
/// Dropping it does not wait: pending work still runs, and its events stay valid.
pub struct Queue {
    device: &'static Device,
    stream: Arc<dyn Stream>,
    worker: Arc<Worker>,
    /// Shared by the threads that have found the worker idle, until the stream has their work.
    bypass: Arc<RwLock<()>>,
    /// Whether another library uses the stream too. Its work would overtake any that was left with the worker.
    is_shared: AtomicBool,
}

impl Queue {
    /// An empty queue on `device`.
    pub fn new(device: &'static Device) -> Result<Self> {
        Ok(Self::on(device, device.backend.create_stream()?))
    }

    /// A queue whose work goes to another library's stream, in order with that library's.
    ///
    /// # Safety
    /// `stream` is the driver's handle of a stream of `device`, which outlives the queue and its work.
    pub unsafe fn on_stream(device: &'static Device, stream: usize) -> Result<Self> {
        // SAFETY: passed on to the caller.
        let queue = Self::on(device, unsafe { device.backend.borrow_stream(stream) }?);
        queue.share()?;
        Ok(queue)
    }

    fn on(device: &'static Device, stream: Arc<dyn Stream>) -> Self {
        Self {
            device,
            stream,
            worker: Worker::new(),
            bypass: Arc::default(),
            is_shared: AtomicBool::new(false),
        }
    }

    /// The driver's handle of the queue's stream. A host's queue has none.
    pub fn driver_stream(&self) -> Option<usize> {
        self.stream.driver_handle()
    }

    /// Lets another library give work to that stream. From now on, a call whose work the driver
    /// cannot put in order by itself waits for that work.
    pub fn share(&self) -> Result<()> {
        self.is_shared.store(true, Ordering::SeqCst);
        self.worker.wait(self.worker.ticket())
    }

    /// The device that the queue was made for.
    pub fn device(&self) -> &'static Device {
        self.device
    }

    /// Runs `task` on the queue's thread, after all earlier work and before any later work.
    ///
    /// If it fails, the next [`Self::synchronize`] says so.
    pub fn submit_task(&self, task: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let bypass = Arc::clone(&self.bypass);
        self.defer(move |stream| {
            // Another thread's work may be on its way to the stream, and must not run beside this.
            drop(bypass.write());
            stream.synchronize()?;
            task()
        })?;
        Ok(())
    }

    /// An event that is complete once the work submitted so far has finished.
    pub fn record(&self, timing: Timing) -> Result<Event> {
        let marker = Arc::new(MarkerSlot::default());
        let ticket = if timing == Timing::Off && !self.stream.is_asynchronous() {
            // Work is finished when the worker is done with it, so no marker is needed.
            self.worker.ticket()
        } else if self.worker.is_idle() {
            marker.mark(&*self.stream, timing)?;
            Ticket::NO_JOBS
        } else {
            let marker = Arc::clone(&marker);
            self.defer(move |stream| marker.mark(stream, timing))?
        };
        Ok(Event {
            device: self.device,
            worker: Arc::clone(&self.worker),
            ticket,
            marker,
            timing,
        })
    }

    /// Holds back later work until `event` is complete, without blocking the caller.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        let is_own_event = Arc::ptr_eq(&self.worker, &event.worker);
        if is_own_event {
            return Ok(());
        }
        let driver_can_wait = self.device.shares_platform_with(event.device)
            && self.can_bypass_worker()
            && event.has_left_worker();
        if driver_can_wait {
            return match event.marker.get()? {
                Some(marker) => self.stream.wait_for(marker),
                None => Ok(()),
            };
        }
        if !event.is_complete()? {
            let event = event.clone();
            self.defer(move |_| event.synchronize())?;
        }
        Ok(())
    }

    /// Waits for the work submitted so far, and reports the first of it that failed.
    pub fn synchronize(&self) -> Result<()> {
        let ticket = self.worker.ticket();
        self.worker.wait(ticket)?;
        let stream_outcome = self.stream.synchronize();
        // A worker that has never had a job has no failure, so its lock can be left alone.
        if ticket != Ticket::NO_JOBS {
            self.worker.take_failure()?;
        }
        stream_outcome
    }

    /// Whether all the work submitted so far has finished. It does not block.
    pub fn is_empty(&self) -> Result<bool> {
        if !self.worker.is_idle() {
            return Ok(false);
        }
        self.stream.is_idle()
    }

    /// Adds an operation for the queue's own device.
    ///
    /// # Safety
    /// As for [`Stream::run`].
    unsafe fn submit(&self, operation: Operation<'_>) -> Result<()> {
        if self.stream.is_asynchronous()
            && let Ok(_bypassing) = self.bypass.try_read()
            && self.worker.is_idle()
        {
            // SAFETY: passed on to the caller.
            return unsafe { self.stream.run(&operation) };
        }
        let operation = operation.into_owned()?;
        // SAFETY: passed on to the caller.
        self.defer(move |stream| unsafe { stream.run(&operation) })?;
        Ok(())
    }

    /// Whether work can go straight to the stream, without blocking or overtaking earlier work.
    fn can_bypass_worker(&self) -> bool {
        self.stream.is_asynchronous() && self.worker.is_idle()
    }

    /// Leaves `job` to the worker. The job keeps the stream, even if the queue is dropped.
    fn defer(
        &self,
        job: impl FnOnce(&dyn Stream) -> Result<()> + Send + 'static,
    ) -> Result<Ticket> {
        let stream = Arc::clone(&self.stream);
        let ticket = self.worker.push(move || job(&*stream))?;
        if self.is_shared.load(Ordering::SeqCst) {
            self.worker.wait(ticket)?;
        }
        Ok(ticket)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A driver may block when a busy stream is destroyed, so the worker is left to do that.
        if !*self.is_shared.get_mut()
            && self.can_bypass_worker()
            && matches!(self.stream.is_idle(), Ok(false))
        {
            let _ = self.defer(|stream| stream.synchronize());
        }
        self.worker.close();
    }
}

/// Has `device` carry out an operation in the order of `queue`, which may be another device's.
///
/// Without a queue, it waits for the operation to finish.
///
/// # Safety
/// As for [`Stream::run`].
pub(crate) unsafe fn perform(
    queue: Option<&Queue>,
    device: &'static Device,
    operation: Operation<'_>,
) -> Result<()> {
    let Some(queue) = queue else {
        // SAFETY: passed on to the caller.
        return unsafe { device.run_now(&operation) };
    };
    if queue.device == device {
        // SAFETY: passed on to the caller.
        return unsafe { queue.submit(operation) };
    }
    let operation = operation.into_owned()?;
    // SAFETY: passed on to the caller.
    queue.submit_task(move || unsafe { device.run_now(&operation) })
}
