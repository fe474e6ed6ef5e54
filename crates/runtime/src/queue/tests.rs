//! The queue's rules, on a fake back end.

use std::borrow::Cow;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use super::*;
use crate::backend::Function;
use crate::backend::fake::{Fake, FakeFunction, SLOW};
use crate::backend::{Arguments, HeldArguments};
use crate::raw::LaunchSize;
use crate::{Error, ErrorKind};

/// A queue, and the fake that records its work.
struct Rig {
    fake: &'static Fake,
    queue: Queue,
}

/// Holds a queue's thread inside a host function until it is dropped.
struct Gate {
    _opener: Sender<()>,
}

impl Rig {
    fn like_a_gpu() -> Self {
        let (fake, device) = Fake::asynchronous();
        let queue = Queue::new(device).unwrap();
        Self { fake, queue }
    }

    fn like_the_host() -> Self {
        let (fake, device) = Fake::synchronous();
        let queue = Queue::new(device).unwrap();
        Self { fake, queue }
    }

    fn of_both_kinds() -> [Self; 2] {
        [Self::like_a_gpu(), Self::like_the_host()]
    }

    /// Another queue on the same device.
    fn sibling(&self) -> Self {
        let queue = Queue::new(self.queue.device).unwrap();
        Self {
            fake: self.fake,
            queue,
        }
    }

    fn try_launch_on(&self, device: &'static Device, label: &str) -> Result<()> {
        let function: Arc<dyn Function> = Arc::new(FakeFunction);
        let operation = Operation::Launch {
            function: Cow::Borrowed(&function),
            arguments: HeldArguments::Borrowed(Arguments::Struct(label.as_bytes())),
            size: LaunchSize::ONE,
        };
        // SAFETY: a fake kernel uses no memory.
        unsafe { perform(Some(&self.queue), device, operation) }
    }

    fn launch(&self, label: &str) {
        self.try_launch_on(self.queue.device, label).unwrap();
    }

    /// Submits a host function that notes its label.
    fn call(&self, label: &'static str) {
        let fake = self.fake;
        let task = move || {
            fake.note(label);
            Ok(())
        };
        self.queue.submit_task(task).unwrap();
    }

    fn hold(&self) -> Gate {
        let (opener, gate) = mpsc::channel();
        let task = move || {
            // This returns when the other end is dropped.
            let _ = gate.recv();
            Ok(())
        };
        self.queue.submit_task(task).unwrap();
        Gate { _opener: opener }
    }

    /// Waits for the queue, and gives all that its device has finished.
    fn finish(&self) -> Vec<String> {
        self.queue.synchronize().unwrap();
        self.fake.finished()
    }
}

#[test]
fn launches_and_host_functions_finish_in_the_order_given() {
    for rig in Rig::of_both_kinds() {
        rig.launch("first");
        rig.call("second");
        rig.launch("third");
        rig.call("fourth");
        assert_eq!(rig.finish(), ["first", "second", "third", "fourth"]);
    }
}

#[test]
fn a_queue_is_empty_only_once_its_stream_has_finished() {
    let rig = Rig::like_a_gpu();
    rig.launch("work");
    assert!(!rig.queue.is_empty().unwrap());
    rig.finish();
    assert!(rig.queue.is_empty().unwrap());
}

#[test]
fn work_for_an_idle_gpu_queue_needs_no_thread() {
    let rig = Rig::like_a_gpu();
    rig.launch("work");
    rig.queue.record(Timing::Off).unwrap();
    assert!(rig.queue.worker.ticket() == Ticket::NO_JOBS);
}

#[test]
fn a_host_function_waits_for_a_launch_that_another_thread_has_begun() {
    const TIME_TO_OVERTAKE: Duration = Duration::from_millis(100);
    let rig = Rig::like_a_gpu();
    thread::scope(|scope| {
        scope.spawn(|| rig.launch(SLOW));
        rig.fake.meet_slow_launch();
        rig.call("host function");
        thread::sleep(TIME_TO_OVERTAKE);
        rig.fake.meet_slow_launch();
    });
    assert_eq!(rig.finish(), [SLOW, "host function"]);
}

#[test]
fn a_host_function_holds_back_later_work() {
    for rig in Rig::of_both_kinds() {
        let gate = rig.hold();
        rig.launch("later");
        assert!(rig.queue.stream.is_idle().unwrap());
        assert!(rig.fake.finished().is_empty());
        assert!(!rig.queue.is_empty().unwrap());
        drop(gate);
        assert_eq!(rig.finish(), ["later"]);
    }
}

#[test]
fn a_host_function_does_not_hold_back_another_queue() {
    for rig in Rig::of_both_kinds() {
        let other = rig.sibling();
        let _gate = rig.hold();
        other.call("elsewhere");
        assert_eq!(other.finish(), ["elsewhere"]);
    }
}

#[test]
fn a_host_function_runs_on_another_thread() {
    let rig = Rig::like_a_gpu();
    let (sender, receiver) = mpsc::channel();
    let task = move || {
        sender.send(thread::current().id()).unwrap();
        Ok(())
    };
    rig.queue.submit_task(task).unwrap();
    assert_ne!(receiver.recv().unwrap(), thread::current().id());
}

#[test]
fn a_host_function_that_waits_for_its_own_queue_is_refused() {
    let queue = Arc::new(Rig::like_the_host().queue);
    let own_queue = Arc::clone(&queue);
    queue.submit_task(move || own_queue.synchronize()).unwrap();
    let error = queue.synchronize().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn another_device_s_work_keeps_its_place_in_the_queue() {
    let rig = Rig::like_the_host();
    let (other_fake, other_device) = Fake::asynchronous();
    let gate = rig.hold();
    rig.try_launch_on(other_device, "foreign").unwrap();
    assert!(other_fake.finished().is_empty());
    drop(gate);
    rig.finish();
    assert_eq!(other_fake.finished(), ["foreign"]);
}

#[test]
fn a_dropped_queue_still_runs_its_work() {
    for rig in Rig::of_both_kinds() {
        let gate = rig.hold();
        rig.launch("pending");
        let event = rig.queue.record(Timing::Off).unwrap();
        drop(rig.queue);
        drop(gate);
        event.synchronize().unwrap();
        assert_eq!(rig.fake.finished(), ["pending"]);
    }
}

#[test]
fn work_that_an_idle_gpu_refuses_fails_at_once() {
    let rig = Rig::like_a_gpu();
    let error = rig.try_launch_on(rig.queue.device, "bad").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Driver);
    assert!(rig.finish().is_empty());
}

#[test]
fn the_first_deferred_failure_is_reported_once() {
    for rig in Rig::of_both_kinds() {
        let gate = rig.hold();
        rig.launch("bad first");
        rig.launch("bad second");
        drop(gate);
        let error = rig.queue.synchronize().unwrap_err();
        assert_eq!(error.to_string(), "bad first");
        assert!(rig.queue.synchronize().is_ok());
    }
}

#[test]
fn work_after_a_failed_host_function_still_runs() {
    let rig = Rig::like_a_gpu();
    let task = || Err(Error::new(ErrorKind::Io, "no"));
    rig.queue.submit_task(task).unwrap();
    rig.launch("after");
    assert_eq!(rig.queue.synchronize().unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(rig.fake.finished(), ["after"]);
}

#[test]
fn a_panic_in_a_job_is_an_error_and_the_queue_goes_on() {
    let rig = Rig::like_the_host();
    rig.queue.submit_task(|| panic!("on purpose")).unwrap();
    rig.launch("after");
    let error = rig.queue.synchronize().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Internal);
    assert_eq!(rig.fake.finished(), ["after"]);
}

#[test]
fn an_event_covers_earlier_work_and_nothing_later() {
    let rig = Rig::like_a_gpu();
    rig.launch("before");
    let event = rig.queue.record(Timing::Off).unwrap();
    rig.launch("after");
    assert!(!event.is_complete().unwrap());
    event.synchronize().unwrap();
    assert!(event.is_complete().unwrap());
    assert_eq!(rig.fake.finished(), ["before"]);
}

#[test]
fn an_event_on_an_idle_host_queue_starts_complete() {
    let event = Rig::like_the_host().queue.record(Timing::Off).unwrap();
    assert!(event.is_complete().unwrap());
}

#[test]
fn an_event_behind_a_host_function_completes_after_it() {
    for rig in Rig::of_both_kinds() {
        let gate = rig.hold();
        rig.launch("work");
        let event = rig.queue.record(Timing::Off).unwrap();
        assert!(!event.is_complete().unwrap());
        drop(gate);
        event.synchronize().unwrap();
        assert_eq!(rig.fake.finished(), ["work"]);
    }
}

#[test]
fn an_event_that_could_not_be_recorded_later_says_so_every_time() {
    let rig = Rig::like_a_gpu();
    let gate = rig.hold();
    let event = rig.queue.record(Timing::Off).unwrap();
    rig.fake.refuse_markers();
    drop(gate);
    assert_eq!(event.synchronize().unwrap_err().to_string(), "no marker");
    assert_eq!(event.is_complete().unwrap_err().to_string(), "no marker");
}

#[test]
fn two_idle_gpu_queues_leave_a_wait_to_the_driver() {
    let producer = Rig::like_a_gpu();
    let consumer = producer.sibling();
    producer.launch("produce");
    let event = producer.queue.record(Timing::Off).unwrap();
    consumer.queue.wait_for(&event).unwrap();
    consumer.launch("consume");
    assert!(consumer.queue.worker.ticket() == Ticket::NO_JOBS);
    assert_eq!(consumer.finish(), ["produce", "consume"]);
}

#[test]
fn waiting_for_a_held_queue_holds_back_later_work_but_not_the_caller() {
    for producer in Rig::of_both_kinds() {
        let consumer = producer.sibling();
        let gate = producer.hold();
        producer.launch("produce");
        let event = producer.queue.record(Timing::Off).unwrap();
        consumer.queue.wait_for(&event).unwrap();
        consumer.launch("consume");
        drop(event);
        drop(gate);
        assert_eq!(consumer.finish(), ["produce", "consume"]);
    }
}

#[test]
fn a_queue_can_wait_for_another_platform_s_event() {
    let producer = Rig::like_a_gpu();
    let consumer = Rig::like_the_host();
    producer.launch("produce");
    let event = producer.queue.record(Timing::Off).unwrap();
    consumer.queue.wait_for(&event).unwrap();
    consumer.finish();
    assert_eq!(producer.fake.finished(), ["produce"]);
}

#[test]
fn waiting_for_its_own_event_gives_a_queue_nothing_to_do() {
    let rig = Rig::like_the_host();
    let _gate = rig.hold();
    let event = rig.queue.record(Timing::Off).unwrap();
    let before = rig.queue.worker.ticket();
    rig.queue.wait_for(&event).unwrap();
    assert!(rig.queue.worker.ticket() == before);
}
