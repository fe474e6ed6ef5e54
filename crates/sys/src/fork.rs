//! Process-wide state that stays usable in the child of a `fork`.
//!
//! A child has only the thread that forked, so a lock that another thread held would stay locked
//! for good. The forking thread therefore takes every [`ForkSafe`] lock just before the fork, and
//! releases them just after it, in both processes.

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every [`ForkSafe`] that has ever been locked.
static ENROLLED: Mutex<Vec<&'static dyn AnyLock>> = Mutex::new(Vec::new());
/// How many forks lie between this process and the one that loaded us.
static FORKS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The guards that this thread holds while it forks.
    static HELD: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// A static mutex that is held across every `fork`. Never take one while holding another.
///
/// It is the standard library's, whose whole state is one word: `parking_lot` queues waiters in
/// a table, where the child would find threads that no longer exist.
pub struct ForkSafe<T> {
    mutex: Mutex<T>,
    is_enrolled: AtomicBool,
}

impl<T: Send> ForkSafe<T> {
    /// An unlocked mutex, for a `static`.
    pub const fn new(value: T) -> Self {
        Self {
            mutex: Mutex::new(value),
            is_enrolled: AtomicBool::new(false),
        }
    }

    /// Waits for the lock, and takes it even if an earlier holder panicked.
    #[inline]
    pub fn lock(&'static self) -> MutexGuard<'static, T> {
        if !self.is_enrolled.load(Ordering::Acquire) {
            self.enrol();
        }
        lock(&self.mutex)
    }

    #[cold]
    fn enrol(&'static self) {
        install_handlers();
        let mut enrolled = lock(&ENROLLED);
        let was_enrolled = self.is_enrolled.swap(true, Ordering::AcqRel);
        if !was_enrolled {
            enrolled.push(self);
        }
    }
}

/// A [`ForkSafe`] of any type.
trait AnyLock: Sync {
    /// Takes the lock, and gives its guard.
    fn hold(&'static self) -> Box<dyn Any>;
}

impl<T: Send> AnyLock for ForkSafe<T> {
    fn hold(&'static self) -> Box<dyn Any> {
        Box::new(lock(&self.mutex))
    }
}

/// A number that differs between a process and its forked children.
///
/// Whoever starts a thread records this, and can then tell that the thread is not in this process.
#[inline]
pub fn generation() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

/// Locks a mutex even if an earlier holder panicked, so that one panic does not fail later calls.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `fork` hold every [`ForkSafe`] lock. Only the first call has an effect.
///
/// The first use of a lock calls this, unless the program has done so earlier.
pub fn install_handlers() {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    let was_installed = IS_INSTALLED.swap(true, Ordering::AcqRel);
    if was_installed {
        return;
    }
    // SAFETY: the handlers stay mapped, since the library is linked with `-z nodelete`.
    unsafe { libc::pthread_atfork(Some(hold_all), Some(release_all), Some(start_child)) };
}

extern "C" fn hold_all() {
    // A thread that forks while it is ending has lost `HELD`, and goes without.
    let _ = HELD.try_with(|held| {
        let enrolled = lock(&ENROLLED);
        let mut guards = held.borrow_mut();
        for mutex in enrolled.iter() {
            guards.push(mutex.hold());
        }
        guards.push(Box::new(enrolled));
    });
}

extern "C" fn release_all() {
    let guards = HELD.try_with(RefCell::take);
    drop(guards);
}

extern "C" fn start_child() {
    FORKS.fetch_add(1, Ordering::Relaxed);
    release_all();
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_lock_is_held_from_before_a_fork_until_after_it() {
        static COUNT: ForkSafe<u32> = ForkSafe::new(0);
        *COUNT.lock() += 1;
        hold_all();
        let was_held = COUNT.mutex.try_lock().is_err();
        release_all();
        assert!(was_held);
        assert_eq!(*COUNT.lock(), 1);
    }

    #[test]
    fn a_lock_outlives_a_holder_that_panics() {
        static COUNT: ForkSafe<u32> = ForkSafe::new(0);
        let holder = thread::spawn(|| {
            let mut count = COUNT.lock();
            *count += 1;
            panic!("while holding the lock");
        });
        assert!(holder.join().is_err());
        assert_eq!(*COUNT.lock(), 1);
    }
}
