//! A value that is made on first use, and that no thread ever waits for another to make.

use std::sync::OnceLock;

use super::ForkSafe;

/// Held while any [`SetOnce`] is filled, so that a child never finds one half filled.
static FILLING: ForkSafe<()> = ForkSafe::new(());

/// Like [`OnceLock`], where a forked child would wait for ever for its parent's thread.
///
/// Here each thread that finds it empty makes a value, and the first to finish wins.
pub struct SetOnce<T>(OnceLock<T>);

impl<T> SetOnce<T> {
    /// An empty cell.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The value, if there is one yet.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    /// The value. `make` runs under no lock, and may run on several threads at once.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        match self.get() {
            Some(value) => value,
            None => self.fill(make),
        }
    }

    #[cold]
    fn fill(&self, make: impl FnOnce() -> T) -> &T {
        let value = make();
        let filling = FILLING.lock();
        let unwanted = self.0.set(value);
        drop(filling);
        drop(unwanted);
        self.get().expect("this thread or another has set it")
    }
}

impl<T> Default for SetOnce<T> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_thread_does_not_wait_for_another_and_the_first_value_stays() {
        static NUMBER: SetOnce<u32> = SetOnce::new();
        let overtaken = || {
            let other = thread::spawn(|| *NUMBER.get_or_init(|| 1));
            other.join().unwrap() + 1
        };
        assert_eq!(*NUMBER.get_or_init(overtaken), 1);
    }
}
