//! The harness itself must not let a broken step pass.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use super::{Scratch, Step};

/// The message with which requiring this step to succeed fails a test.
fn failure_of(step: Step) -> String {
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| step.succeeds()));
    match outcome {
        Ok(finished) => panic!("the harness accepted {finished}"),
        Err(message) => *message.downcast().unwrap(),
    }
}

#[test]
fn a_step_that_fails_is_named_with_its_diagnostics() {
    let scratch = Scratch::new();
    let message = failure_of(scratch.command("cat absent").env("LC_ALL", "C"));
    assert!(
        message.contains("`cat absent` (exit status: 1)"),
        "{message}"
    );
    assert!(message.contains("No such file"), "{message}");
}

#[test]
fn a_step_that_hangs_is_ended_and_named() {
    let scratch = Scratch::new();
    let step = scratch.command("sleep 1000").within(Duration::ZERO);
    let message = failure_of(step);
    assert!(message.starts_with("did not end within"), "{message}");
    assert!(message.contains("`sleep 1000`"), "{message}");
}
