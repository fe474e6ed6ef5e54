//! What every export does around its call: the panic guard, the check for `olInit`, and the trace.

use std::ptr;

use offloadkit_runtime::lifecycle;

use super::abi::{ol_error_struct_t, ol_result_t};
use super::failure::{Failure, Result};
use super::trace::{self, Line};
use crate::guard;

/// A function that returns this is exported as a call that needs a prior `olInit`.
pub type CallResult = Result<()>;

/// A function that returns this is exported as a call that needs no prior `olInit`.
pub type InitResult = Result<()>;

/// What must hold before a call looks at its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precondition {
    None,
    /// The runtime has been started.
    Started,
}

/// Runs the call named `name`, and gives its result as C sees it.
///
/// `describe` adds the call's arguments to its line of the trace, if tracing is on.
#[inline(always)]
pub fn run(
    name: &'static str,
    precondition: Precondition,
    body: impl FnOnce() -> Result<()>,
    describe: impl FnOnce(&mut Line),
) -> ol_result_t {
    let checked_body = || {
        if precondition == Precondition::Started {
            lifecycle::epoch()?;
        }
        body()
    };
    let error = match guard::catch(checked_body, Failure::from_panic) {
        Ok(()) => None,
        Err(failure) => Some(failure.intern()),
    };
    if trace::is_on() {
        trace_call(name, error, describe);
    }
    error.map_or(ptr::null(), ptr::from_ref)
}

/// The trace has a guard of its own. A call that has panicked is then traced like any other, and a
/// panic in the trace loses only the line, not the result of a call that has done its work.
#[cold]
#[inline(never)]
fn trace_call(
    name: &str,
    error: Option<&'static ol_error_struct_t>,
    describe: impl FnOnce(&mut Line),
) {
    let print = || {
        let mut line = Line::new(name, error);
        describe(&mut line);
        line.print();
        Ok(())
    };
    let _ = guard::catch(print, drop);
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::ol::abi::ol_errc_t;

    fn code_of(result: ol_result_t) -> u32 {
        // SAFETY: an error lasts as long as the process.
        let error = unsafe { result.as_ref() }.expect("the call failed");
        error.Code as u32
    }

    #[test]
    fn a_panic_in_a_call_is_an_unknown_error() {
        let result = run("olTest", Precondition::None, || panic!("bug"), |_| {});
        assert_eq!(code_of(result), ol_errc_t::OL_ERRC_UNKNOWN as u32);
    }

    #[test]
    fn a_call_does_not_run_before_the_runtime_is_started() {
        let result = run("olTest", Precondition::Started, || Ok(()), |_| {});
        assert_eq!(code_of(result), ol_errc_t::OL_ERRC_UNINITIALIZED as u32);
    }

    #[test]
    fn a_panic_in_the_trace_goes_no_further() {
        let was_described = Cell::new(false);
        trace_call("olTest", None, |_| {
            was_described.set(true);
            panic!("bug");
        });
        assert!(was_described.get());
    }
}
