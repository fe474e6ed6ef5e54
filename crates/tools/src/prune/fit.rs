//! Getting under a limit on the size, with no more work than that takes.

use super::recompress::DEFAULT_LEVEL;
use super::{Choice, Effects, Refusal};

const QUICK_LEVEL: i32 = 3;
/// LZ4 has no level above the first of these.
const SLOW_LEVELS: [i32; 2] = [15, 19];

/// A result that was over the limit, and was not written.
pub struct TooLarge {
    /// Its size.
    pub size: u64,
    /// What takes that.
    pub effects: Effects,
}

impl Choice<'_> {
    /// Fails if a result of this size is over the limit.
    pub(super) fn check_fits(&self, size: u64, effects: &Effects) -> Result<(), Refusal> {
        if self.max_size.is_some_and(|limit| size > limit) {
            let effects = effects.clone();
            return Err(Refusal::TooLarge(Box::new(TooLarge { size, effects })));
        }
        Ok(())
    }

    /// Runs `attempt` with more and more compression, until its result is under the limit if there is one.
    pub(crate) fn until_it_fits<T>(
        &self,
        attempt: impl Fn(&Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let Some(limit) = self.max_size else {
            return attempt(self);
        };
        let at = |level| {
            attempt(&Self {
                compress: true,
                level: Some(level),
                ..*self
            })
        };
        if !self.compress && self.level.is_none() {
            match attempt(self) {
                Err(Refusal::TooLarge(_)) => {}
                outcome => return outcome,
            }
        }
        if let Some(level) = self.level {
            return at(level);
        }

        let mut sizes = Vec::new();
        let mut smallest: Option<Box<TooLarge>> = None;
        for level in [QUICK_LEVEL, DEFAULT_LEVEL].into_iter().chain(SLOW_LEVELS) {
            let miss = match at(level) {
                Err(Refusal::TooLarge(miss)) => miss,
                outcome => return outcome,
            };
            sizes.push(miss.size);
            // The slow levels take minutes, and gain less than twice what the step to the default did.
            let is_hopeless = matches!(sizes[..], [quick, usual] if usual - limit > 2 * quick.saturating_sub(usual));
            let has_reached_last_of_lz4 =
                level == SLOW_LEVELS[0] && miss.effects.zstd_would_save > 0;
            smallest = smallest
                .filter(|known| known.size < miss.size)
                .or(Some(miss));
            if is_hopeless || has_reached_last_of_lz4 {
                break;
            }
        }
        Err(Refusal::TooLarge(smallest.expect("a level was tried")))
    }
}
