//! A second thread that is safe to wait for in a library's constructor, where HIP may call us.
//!
//! The loader's lock is held there. A thread of Rust's needs that lock to start, since it registers
//! destructors for its thread-local variables. So does a channel's receiver.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

/// Runs `main` here, and `side` meanwhile on a new thread. `main` is told whether that has started.
///
/// `side` must not panic, nor use a thread-local variable that has a destructor.
pub fn beside<Side: FnMut() + Send, T>(mut side: Side, main: impl FnOnce(bool) -> T) -> T {
    extern "C" fn run<Side: FnMut()>(side: *mut c_void) -> *mut c_void {
        // SAFETY: this is the closure given below, which nothing else uses until the join.
        let side = unsafe { &mut *side.cast::<Side>() };
        side();
        ptr::null_mut()
    }

    let mut thread = MaybeUninit::uninit();
    let argument = (&raw mut side).cast();
    // SAFETY: `Joined` is dropped before `side`, so the closure outlives the thread.
    let status =
        unsafe { libc::pthread_create(thread.as_mut_ptr(), ptr::null(), run::<Side>, argument) };
    // SAFETY: a success has stored the thread.
    let joined = (status == 0).then(|| Joined(unsafe { thread.assume_init() }));
    main(joined.is_some())
}

/// Waits for the thread when it is dropped, which a panic does too.
struct Joined(libc::pthread_t);

impl Drop for Joined {
    fn drop(&mut self) {
        // SAFETY: the thread has not been joined before.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}
