//! In-order queues and their events.
//!
//! A queue is a back end's stream and a worker thread. Work goes straight to an asynchronous stream while the worker
//! is idle, and otherwise waits its turn on the worker. Host functions run on the worker too, never as driver
//! callbacks, so they may call the API and cannot hold up another queue.

pub(crate) mod worker;

use std::sync::{Arc, OnceLock};

use self::worker::Worker;
use super::backend::{Marker, Operation, Stream};
use super::{Device, Result};

pub struct Queue {
    pub device: &'static Device,
    stream: Arc<dyn Stream>,
    worker: Arc<Worker>,
}

#[derive(Clone)]
pub struct Event {
    device: &'static Device,
    worker: Arc<Worker>,
    ticket: u64,
    /// Set by the time that the worker reaches the ticket, if the stream is asynchronous.
    marker: Arc<OnceLock<Recorded>>,
}

type Recorded = Result<Option<Arc<dyn Marker>>>;

impl Queue {
    pub fn new(device: &'static Device) -> Result<Self> {
        Ok(Self {
            device,
            stream: device.backend.create_stream()?,
            worker: Worker::new(),
        })
    }

    /// # Safety
    /// As for [`Stream::run`].
    pub unsafe fn submit(&self, operation: Operation<'_>) -> Result<()> {
        if self.is_direct() {
            // SAFETY: passed on to the caller.
            return unsafe { self.stream.run(&operation) };
        }
        let operation = operation.into_owned()?;
        // SAFETY: passed on to the caller.
        self.defer(move |stream| unsafe { stream.run(&operation) })
            .map(drop)
    }

    /// Runs `task` on the worker once all earlier work has finished, and before any later work starts.
    pub fn submit_task(&self, task: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        self.defer(|stream| stream.synchronize().and_then(|()| task()))
            .map(drop)
    }

    pub fn record(&self) -> Result<Event> {
        let marker = Arc::new(OnceLock::new());
        let ticket = if !self.stream.is_asynchronous() {
            self.worker.ticket()
        } else if self.worker.is_idle() {
            let _ = marker.set(Ok(self.stream.mark()?));
            0
        } else {
            let marker = Arc::clone(&marker);
            self.defer(move |stream| marker.get_or_init(|| stream.mark()).clone().map(drop))?
        };
        Ok(Event {
            device: self.device,
            worker: Arc::clone(&self.worker),
            ticket,
            marker,
        })
    }

    /// Holds back later work until `event` is complete, without blocking the caller.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        if Arc::ptr_eq(&self.worker, &event.worker) {
            return Ok(());
        }
        let same_platform = self.device.platform.kind == event.device.platform.kind;
        if same_platform && self.is_direct() && event.worker.has_reached(event.ticket) {
            return event
                .marker()?
                .map_or(Ok(()), |marker| self.stream.wait_for(marker));
        }
        if event.is_complete()? {
            return Ok(());
        }
        let event = event.clone();
        self.defer(move |_| event.synchronize()).map(drop)
    }

    pub fn synchronize(&self) -> Result<()> {
        let ticket = self.worker.ticket();
        self.worker.wait(ticket)?;
        let finished = self.stream.synchronize();
        if ticket == 0 {
            finished
        } else {
            self.worker.take_failure().and(finished)
        }
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.worker.is_idle() && self.stream.is_idle()?)
    }

    fn is_direct(&self) -> bool {
        self.stream.is_asynchronous() && self.worker.is_idle()
    }

    fn defer(&self, job: impl FnOnce(&dyn Stream) -> Result<()> + Send + 'static) -> Result<u64> {
        let stream = Arc::clone(&self.stream);
        self.worker.push(move || job(&*stream))
    }
}

/// Pending work still runs: each job keeps the stream.
impl Drop for Queue {
    fn drop(&mut self) {
        if self.is_direct() && !self.stream.is_idle().unwrap_or(true) {
            // A driver may wait when a busy stream is destroyed, so the worker does that.
            let _ = self.defer(|stream| stream.synchronize());
        }
        self.worker.close();
    }
}

impl Event {
    pub fn synchronize(&self) -> Result<()> {
        self.worker.wait(self.ticket)?;
        self.marker()?.map_or(Ok(()), Marker::synchronize)
    }

    pub fn is_complete(&self) -> Result<bool> {
        Ok(self.worker.has_reached(self.ticket)
            && self.marker()?.map_or(Ok(true), Marker::is_reached)?)
    }

    fn marker(&self) -> Result<Option<&dyn Marker>> {
        self.marker.get().map_or(Ok(None), |marker| {
            marker.as_ref().map(Option::as_deref).map_err(Clone::clone)
        })
    }
}
