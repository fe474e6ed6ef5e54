//! A point in a queue, which can be waited for.
//!
//! Work passes first through the queue's worker and then through its stream. So an event has a
//! ticket for the one and a marker for the other, and is complete when both have been reached.

use std::sync::{Arc, OnceLock};

use super::worker::{Ticket, Worker};
use crate::backend::{Marker, Stream, Timing};
use crate::raw::Device;
use crate::{Error, ErrorKind, Result};

/// Stands for the work that a queue had been given when it was [recorded](super::Queue::record).
#[derive(Clone)]
pub struct Event {
    pub(super) device: &'static Device,
    pub(super) worker: Arc<Worker>,
    pub(super) ticket: Ticket,
    /// Filled by the time that the worker reaches the ticket, if the stream is asynchronous or
    /// the event is timed.
    pub(super) marker: Arc<MarkerSlot>,
    pub(super) timing: Timing,
}

impl Event {
    /// Waits until the event is complete.
    pub fn synchronize(&self) -> Result<()> {
        self.worker.wait(self.ticket)?;
        match self.marker.get()? {
            Some(marker) => marker.synchronize(),
            None => Ok(()),
        }
    }

    /// Whether the event's work has all finished. It does not block.
    pub fn is_complete(&self) -> Result<bool> {
        if !self.has_left_worker() {
            return Ok(false);
        }
        match self.marker.get()? {
            Some(marker) => marker.is_reached(),
            None => Ok(true),
        }
    }

    /// The time from `start` to this event, both of which it waits for.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        if self.device != start.device {
            let message = "the two events belong to different devices";
            return Err(Error::new(ErrorKind::InvalidDevice, message));
        }
        if self.timing == Timing::Off || start.timing == Timing::Off {
            let message = "both events must have been created with profiling";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let start = start.reached_marker()?;
        let end = self.reached_marker()?;
        end.milliseconds_since(start)
    }

    /// Waits for a timed event, and gives its marker.
    fn reached_marker(&self) -> Result<&dyn Marker> {
        self.synchronize()?;
        let marker = self.marker.get()?;
        Ok(marker.expect("a timed mark gives a marker"))
    }

    /// Whether the worker has handed all the event's work to the stream.
    pub(super) fn has_left_worker(&self) -> bool {
        self.worker.has_reached(self.ticket)
    }
}

/// Holds the outcome of marking a stream, which may happen later and on another thread.
#[derive(Default)]
pub(super) struct MarkerSlot(OnceLock<Result<Option<Arc<dyn Marker>>>>);

impl MarkerSlot {
    /// Marks the work that `stream` has now. A failure is also kept, for [`Self::get`].
    pub(super) fn mark(&self, stream: &dyn Stream, timing: Timing) -> Result<()> {
        // Whoever waits for a failed mark goes on at once, so the work must be over by then.
        let finish_work = |_: &Error| drop(stream.synchronize());
        self.0
            .get_or_init(|| stream.mark(timing).inspect_err(finish_work));
        self.get()?;
        Ok(())
    }

    /// The marker, or `None` if the stream has nothing to wait for.
    pub(super) fn get(&self) -> Result<Option<&dyn Marker>> {
        match self.0.get() {
            None => Ok(None),
            Some(Ok(marker)) => Ok(marker.as_deref()),
            Some(Err(error)) => Err(error.clone()),
        }
    }
}
