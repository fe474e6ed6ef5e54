//! Process-wide state that stays usable in the child of a `fork`, whatever other threads were doing.

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A static mutex that is held across every `fork`. Never take one while holding another.
///
/// It is the standard library's, whose whole state is one word: `parking_lot` queues waiters in
/// a table, where the child would find threads that no longer exist.
pub struct ForkSafe<T> {
    mutex: Mutex<T>,
    enrolled: AtomicBool,
}

trait Enrolled: Sync {
    fn hold(&'static self) -> Box<dyn Any>;
}

static ENROLLED: Mutex<Vec<&'static dyn Enrolled>> = Mutex::new(Vec::new());
static FORKS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static HELD: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

impl<T: Send> ForkSafe<T> {
    pub const fn new(value: T) -> Self {
        Self {
            mutex: Mutex::new(value),
            enrolled: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn lock(&'static self) -> MutexGuard<'static, T> {
        if !self.enrolled.load(Ordering::Acquire) {
            self.enrol();
        }
        lock(&self.mutex)
    }

    #[cold]
    fn enrol(&'static self) {
        install_handlers();
        let mut enrolled = lock(&ENROLLED);
        if !self.enrolled.swap(true, Ordering::AcqRel) {
            enrolled.push(self);
        }
    }
}

impl<T: Send> Enrolled for ForkSafe<T> {
    fn hold(&'static self) -> Box<dyn Any> {
        Box::new(lock(&self.mutex))
    }
}

/// Differs between a process and its forked children, which have none of its threads.
#[inline]
pub fn generation() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `fork` hold every [`ForkSafe`] lock. The first lock calls this, unless the program has done so earlier.
pub fn install_handlers() {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if IS_INSTALLED.swap(true, Ordering::AcqRel) {
        return;
    }
    // SAFETY: the handlers stay mapped, since the library is linked with `-z nodelete`.
    unsafe {
        libc::pthread_atfork(
            Some(before_fork),
            Some(after_fork),
            Some(after_fork_in_child),
        )
    };
}

extern "C" fn before_fork() {
    let _ = HELD.try_with(|held| {
        let enrolled = lock(&ENROLLED);
        let mut held = held.borrow_mut();
        held.extend(enrolled.iter().map(|mutex| mutex.hold()));
        held.push(Box::new(enrolled));
    });
}

extern "C" fn after_fork() {
    let _ = HELD.try_with(RefCell::take);
}

extern "C" fn after_fork_in_child() {
    FORKS.fetch_add(1, Ordering::Relaxed);
    after_fork();
}
