//! Locks that the forking thread holds across a `fork`.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

/// Every other [`ForkSafe`] that has ever been locked. Its holder never waits for one of those.
static ENROLLED: ForkSafe<Vec<&'static dyn AnyLock>> = ForkSafe::new(Vec::new());

/// A mutex that lasts as long as the process, and is held across every `fork`.
///
/// It is the standard library's, whose whole state is one word: `parking_lot` queues waiters in
/// a table, where the child would find threads that no longer exist.
pub struct ForkSafe<T: 'static> {
    mutex: Mutex<T>,
    is_enrolled: AtomicBool,
    /// The guard of a thread that is forking, from one handler to the next.
    held: UnsafeCell<Option<MutexGuard<'static, T>>>,
}

// SAFETY: only the mutex's holder touches `held`, and it drops the guard on the same thread.
unsafe impl<T: Send> Sync for ForkSafe<T> {}
// SAFETY: `held` is filled only through a `'static` borrow, after which the value cannot move.
unsafe impl<T: Send> Send for ForkSafe<T> {}

impl<T: Send> ForkSafe<T> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self {
            mutex: Mutex::new(value),
            is_enrolled: AtomicBool::new(false),
            held: UnsafeCell::new(None),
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
        // The lock works without the handlers, and its next use tries again.
        if super::install_handlers().is_err() {
            return;
        }
        let mut enrolled = lock(&ENROLLED.mutex);
        if !self.is_enrolled.load(Ordering::Acquire) {
            enrolled.push(self);
            self.is_enrolled.store(true, Ordering::Release);
        }
    }

    /// Keeps this mutex's guard until [`AnyLock::release`].
    fn keep(&self, guard: MutexGuard<'static, T>) {
        // SAFETY: the guard shows that this thread holds the mutex.
        unsafe { *self.held.get() = Some(guard) };
    }

    /// # Safety
    /// This thread has kept the mutex's guard.
    unsafe fn take_kept(&self) -> Option<MutexGuard<'static, T>> {
        // SAFETY: passed on to the caller.
        unsafe { (*self.held.get()).take() }
    }
}

/// A [`ForkSafe`] of any type.
trait AnyLock: Sync {
    /// Waits for the lock, and keeps it.
    fn hold(&'static self);

    /// Keeps the lock if it is free, and says whether it was.
    fn try_hold(&'static self) -> bool;

    /// # Safety
    /// This thread took the lock with one of the other two methods.
    unsafe fn release(&self);
}

impl<T: Send> AnyLock for ForkSafe<T> {
    fn hold(&'static self) {
        self.keep(lock(&self.mutex));
    }

    fn try_hold(&'static self) -> bool {
        match self.mutex.try_lock() {
            Ok(guard) => self.keep(guard),
            Err(TryLockError::Poisoned(poisoned)) => self.keep(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => return false,
        }
        true
    }

    unsafe fn release(&self) {
        // SAFETY: passed on to the caller.
        drop(unsafe { self.take_kept() });
    }
}

/// Locks a mutex even if an earlier holder panicked, so that one panic does not fail later calls.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes every lock.
///
/// The holder of a busy one may need another, as when a driver that is pinning memory calls COMGR.
/// So this lets go of them all before it waits, and then starts again with that one in hand.
pub(super) fn hold_all() {
    let mut in_hand = None;
    loop {
        let enrolled = lock(&ENROLLED.mutex);
        let try_to_hold = |index: usize| in_hand == Some(index) || enrolled[index].try_hold();
        let Some(busy) = (0..enrolled.len()).find(|&index| !try_to_hold(index)) else {
            ENROLLED.keep(enrolled);
            return;
        };
        for (index, mutex) in enrolled.iter().enumerate() {
            if index < busy || in_hand == Some(index) {
                // SAFETY: the search took those before the busy one, and the last round the other.
                unsafe { mutex.release() };
            }
        }
        let awaited = enrolled[busy];
        drop(enrolled);
        awaited.hold();
        in_hand = Some(busy);
    }
}

/// # Safety
/// This thread has called [`hold_all`], and has not released the locks since.
pub(super) unsafe fn release_all() {
    // SAFETY: passed on to the caller.
    let Some(enrolled) = (unsafe { ENROLLED.take_kept() }) else {
        return;
    };
    for mutex in enrolled.iter() {
        // SAFETY: passed on to the caller.
        unsafe { mutex.release() };
    }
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
        // SAFETY: this thread holds them all.
        unsafe { release_all() };
        assert!(was_held);
        assert_eq!(*COUNT.lock(), 1);
    }

    #[test]
    fn a_fork_does_not_deadlock_with_a_thread_that_nests_locks() {
        const ROUNDS: u32 = 20_000;
        static INNER: ForkSafe<u32> = ForkSafe::new(0);
        static OUTER: ForkSafe<()> = ForkSafe::new(());
        // The inner one is enrolled first, so a fork takes them in the opposite order.
        drop(INNER.lock());
        let nester = thread::spawn(|| {
            for _ in 0..ROUNDS {
                let _outer = OUTER.lock();
                *INNER.lock() += 1;
            }
        });
        while !nester.is_finished() {
            hold_all();
            // SAFETY: this thread holds them all.
            unsafe { release_all() };
        }
        assert_eq!(*INNER.lock(), ROUNDS);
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
