//! Runs of huge pages, and the pool that they return to.
//!
//! Faulting in fresh pages costs about as much as decompressing into them, so released runs are
//! kept. Runs split and join again: a caller keeps just the pages of its entry, and the rest serve
//! the next call.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use crate::fork::ForkSafe;

/// The size of a huge page, and the unit in which [`Pages`] are taken and released.
pub const HUGE_PAGE: usize = 2 << 20;
/// The most that the pool holds. The kernel may take any of it back under memory pressure.
const MOST_POOLED: usize = 256 << 20;
/// How much of a run in the pool stays resident. Few bundles are larger, and a process should not
/// pay for its largest one for the rest of its life.
const MOST_KEPT_WARM: usize = 64 << 20;

/// The addresses of whole huge pages that are mapped.
type Run = Range<usize>;

static POOL: ForkSafe<Pool> = ForkSafe::new(Pool::new());

/// Sole ownership of one or more consecutive huge pages.
pub struct Pages(Run);

impl Pages {
    /// Enough pages for `size` bytes, or `None` if the system has no memory for them.
    pub fn take(size: usize) -> Option<Self> {
        let length = size.checked_next_multiple_of(HUGE_PAGE)?;
        let pooled = POOL.lock().take(length);
        if let Some(run) = pooled {
            return Some(Self(run));
        }
        // Map a whole pool's worth if that is allowed. Untouched address space costs nothing, and a
        // later, larger request can then join these pages, already faulted in, to the rest.
        let mapped = map(length.max(MOST_POOLED)).or_else(|| map(length))?;
        let end = mapped.start + length;
        add_to_pool(end..mapped.end);
        Some(Self(mapped.start..end))
    }

    /// Releases the pages outside `range`, which is in bytes and starts on a page boundary.
    pub fn narrow(mut self, range: Range<usize>) -> Self {
        assert!(range.start.is_multiple_of(HUGE_PAGE));
        assert!(!range.is_empty() && range.end <= self.0.len());
        let whole = self.0.clone();
        let start = whole.start + range.start;
        let end = whole.start + range.end.next_multiple_of(HUGE_PAGE);
        self.0 = start..end;
        recycle(whole.start..start);
        recycle(end..whole.end);
        self
    }

    /// The pages' bytes. Until a page is written to, the kernel may clear it at any moment.
    pub fn bytes(&self) -> &[MaybeUninit<u8>] {
        let start = ptr::with_exposed_provenance(self.0.start);
        // SAFETY: the range is mapped, and ours alone.
        unsafe { std::slice::from_raw_parts(start, self.0.len()) }
    }

    /// The same bytes, for writing.
    pub fn bytes_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        let start = ptr::with_exposed_provenance_mut(self.0.start);
        // SAFETY: the range is mapped and ours alone, and `&mut self` excludes other borrows.
        unsafe { std::slice::from_raw_parts_mut(start, self.0.len()) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        recycle(self.0.clone());
    }
}

/// The runs that nobody uses. This only keeps the books: it makes no system call.
struct Pool {
    /// In address order, none touching another.
    runs: Vec<Run>,
}

impl Pool {
    const fn new() -> Self {
        Self { runs: Vec::new() }
    }

    /// The start of the first run that is long enough.
    fn take(&mut self, length: usize) -> Option<Run> {
        let index = self.runs.iter().position(|run| run.len() >= length)?;
        let run = &mut self.runs[index];
        let taken = run.start..run.start + length;
        run.start = taken.end;
        if run.start == run.end {
            self.runs.remove(index);
        }
        Some(taken)
    }

    /// Adds a run, and joins it to those that it touches.
    fn add(&mut self, mut run: Run) {
        let mut index = self.runs.partition_point(|other| other.start < run.start);
        if index < self.runs.len() && self.runs[index].start == run.end {
            run.end = self.runs.remove(index).end;
        }
        if index > 0 && self.runs[index - 1].end == run.start {
            index -= 1;
            run.start = self.runs.remove(index).start;
        }
        self.runs.insert(index, run);
    }

    /// Gives up the part of the run around `address` that lies beyond its first `length` bytes.
    fn take_tail(&mut self, address: usize, length: usize) -> Option<Run> {
        let run = self.runs.iter_mut().find(|run| run.contains(&address))?;
        let tail = run.end.min(run.start + length)..run.end;
        run.end = tail.start;
        Some(tail)
    }

    /// Gives up what the pool holds beyond `most` bytes. The shortest runs serve the fewest
    /// requests, so they go first.
    fn trim_to(&mut self, most: usize) -> Vec<Run> {
        let total: usize = self.runs.iter().map(Range::len).sum();
        let mut excess = total.saturating_sub(most);
        let mut surplus = Vec::new();
        while excess > 0
            && let Some(shortest) = self.runs.iter_mut().min_by_key(|run| run.len())
        {
            let length = excess.min(shortest.len());
            surplus.push(shortest.end - length..shortest.end);
            shortest.end -= length;
            excess -= length;
            self.runs.retain(|run| !run.is_empty());
        }
        surplus
    }
}

/// Pools a run that has been used, and tells the kernel that its content is no longer needed.
fn recycle(run: Run) {
    // This advice leaves pages in place until memory is short.
    advise(
        run.start..run.end.min(run.start + MOST_KEPT_WARM),
        libc::MADV_FREE,
    );
    if run.is_empty() {
        return;
    }
    // Requests are served from a run's start, so its tail is freed now. That is out of the pool
    // meanwhile, where no other thread can take it.
    let mut pool = POOL.lock();
    pool.add(run.clone());
    let tail = pool
        .take_tail(run.start, MOST_KEPT_WARM)
        .unwrap_or_default();
    let surplus = pool.trim_to(MOST_POOLED);
    drop(pool);
    surplus.into_iter().for_each(unmap);
    advise(tail.clone(), libc::MADV_DONTNEED);
    add_to_pool(tail);
}

/// Has the kernel fault in the pages at `addresses` now. Their content stays as it is.
pub fn populate(addresses: Range<usize>) {
    if !addresses.is_empty() {
        advise(
            page_of(addresses.start)..addresses.end,
            libc::MADV_POPULATE_WRITE,
        );
    }
}

pub(crate) fn page_size() -> usize {
    // SAFETY: the call has no preconditions.
    let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    size as usize
}

/// The start of the small page that holds `address`.
pub(crate) fn page_of(address: usize) -> usize {
    address - address % page_size()
}

/// Frees the memory of whole pages, which stay mapped and then read as zeros.
///
/// # Safety
/// They are part of the caller's [`Pages`], and there is no reference to them.
pub unsafe fn discard(addresses: Range<usize>) {
    advise(addresses, libc::MADV_DONTNEED);
}

fn add_to_pool(run: Run) {
    if run.is_empty() {
        return;
    }
    let mut pool = POOL.lock();
    pool.add(run);
    let surplus = pool.trim_to(MOST_POOLED);
    drop(pool);
    surplus.into_iter().for_each(unmap);
}

/// A new run of `length` bytes.
fn map(length: usize) -> Option<Run> {
    // `mmap` aligns to small pages only, so map more than is needed and unmap both ends.
    let padded_length = length.checked_add(HUGE_PAGE)?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping aliases nothing.
    let mapping = unsafe { libc::mmap(ptr::null_mut(), padded_length, access, flags, -1, 0) };
    if mapping == libc::MAP_FAILED {
        return None;
    }
    let base = mapping.expose_provenance();
    let start = base.next_multiple_of(HUGE_PAGE);
    let end = start + length;
    unmap(base..start);
    unmap(end..base + padded_length);
    advise(start..end, libc::MADV_HUGEPAGE);
    Some(start..end)
}

fn unmap(addresses: Range<usize>) {
    if addresses.is_empty() {
        return;
    }
    let start = ptr::with_exposed_provenance_mut(addresses.start);
    // SAFETY: callers pass mapped ranges that neither the pool nor any `Pages` holds.
    unsafe { libc::munmap(start, addresses.len()) };
}

/// Advises the kernel about a run. An older kernel may refuse, which only costs speed.
fn advise(run: Run, advice: c_int) {
    if run.is_empty() {
        return;
    }
    let start = ptr::with_exposed_provenance_mut(run.start);
    // SAFETY: the advice changes no content, or the range is ours and nobody needs its content.
    unsafe { libc::madvise(start, run.len(), advice) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_takes_the_start_of_the_first_run_that_is_long_enough() {
        let mut pool = Pool {
            runs: vec![0..1, 4..8, 10..20],
        };
        assert_eq!(pool.take(3), Some(4..7));
        assert_eq!(pool.runs, [0..1, 7..8, 10..20]);
    }

    #[test]
    fn a_run_joins_both_of_its_neighbours() {
        let mut pool = Pool {
            runs: vec![0..2, 4..6, 8..9],
        };
        pool.add(2..4);
        assert_eq!(pool.runs, [0..6, 8..9]);
    }

    #[test]
    fn only_a_long_run_has_a_tail() {
        let mut pool = Pool {
            runs: vec![0..2, 4..10],
        };
        assert_eq!(pool.take_tail(1, 3), Some(2..2));
        assert_eq!(pool.take_tail(9, 3), Some(7..10));
        assert_eq!(pool.runs, [0..2, 4..7]);
    }

    #[test]
    fn a_full_pool_gives_up_its_shortest_runs() {
        let mut pool = Pool {
            runs: vec![0..10, 12..13, 20..24],
        };
        assert_eq!(pool.trim_to(12), [12..13, 22..24]);
        assert_eq!(pool.runs, [0..10, 20..22]);
    }

    #[test]
    fn narrowing_keeps_whole_pages_where_they_are() {
        let pages = Pages::take(3 * HUGE_PAGE).unwrap();
        let second_page = pages.0.start + HUGE_PAGE;
        let kept = pages.narrow(HUGE_PAGE..HUGE_PAGE + 1);
        assert_eq!(kept.0, second_page..second_page + HUGE_PAGE);
    }
}
