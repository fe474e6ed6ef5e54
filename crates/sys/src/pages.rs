//! Runs of huge pages, and the pool that they return to.
//!
//! Faulting in fresh pages costs about as much as decompressing into them, so released runs are kept.
//! Runs split and join again: a caller keeps just the pages of its entry, and the rest serve the next call.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use crate::fork::ForkSafe;

pub const HUGE_PAGE: usize = 2 << 20;
/// The most that the pool holds. The kernel may take any of it back under memory pressure.
const POOL_CAP: usize = 256 << 20;
/// How much of one released run stays resident. Few bundles are larger, and a process should not pay for its largest
/// one for the rest of its life.
const MOST_KEPT_WARM: usize = 48 << 20;

/// Address ranges that nobody uses, in address order, none touching another.
static POOL: ForkSafe<Vec<Range<usize>>> = ForkSafe::new(Vec::new());

/// Sole ownership of a non-empty, mapped, huge-page-aligned address range.
pub struct Pages(Range<usize>);

impl Pages {
    pub fn take(size: usize) -> Option<Self> {
        let length = size.checked_next_multiple_of(HUGE_PAGE)?;
        if let Some(run) = take_pooled(length) {
            return Some(Self(run));
        }
        // Untouched address space is free, and a later, larger request then finds these pages warm.
        let run = map(length.max(POOL_CAP)).or_else(|| map(length))?;
        release(run.start + length..run.end);
        Some(Self(run.start..run.start + length))
    }

    /// Releases the pages outside `range`, which starts on a page boundary.
    pub fn narrow(mut self, range: Range<usize>) -> Self {
        assert!(range.start.is_multiple_of(HUGE_PAGE));
        assert!(!range.is_empty() && range.end <= self.0.len());
        let whole = self.0.clone();
        self.0 = whole.start + range.start..whole.start + range.end.next_multiple_of(HUGE_PAGE);
        recycle(whole.start..self.0.start);
        recycle(self.0.end..whole.end);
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

fn take_pooled(length: usize) -> Option<Range<usize>> {
    let mut pool = POOL.lock();
    let index = pool.iter().position(|run| run.len() >= length)?;
    let start = pool[index].start;
    pool[index].start += length;
    if pool[index].is_empty() {
        pool.remove(index);
    }
    Some(start..start + length)
}

fn recycle(run: Range<usize>) {
    let warm_end = run.end.min(run.start + MOST_KEPT_WARM);
    advise(&(run.start..warm_end), libc::MADV_FREE);
    advise(&(warm_end..run.end), libc::MADV_DONTNEED);
    release(run);
}

fn release(mut run: Range<usize>) {
    if run.is_empty() {
        return;
    }
    let mut surplus = Vec::new();
    let mut pool = POOL.lock();
    let mut index = pool.partition_point(|other| other.start < run.start);
    if pool.get(index).is_some_and(|next| next.start == run.end) {
        run.end = pool.remove(index).end;
    }
    if index > 0 && pool[index - 1].end == run.start {
        index -= 1;
        run.start = pool.remove(index).start;
    }
    pool.insert(index, run);

    let mut excess = pool
        .iter()
        .map(Range::len)
        .sum::<usize>()
        .saturating_sub(POOL_CAP);
    while excess > 0
        && let Some(shortest) = pool.iter_mut().min_by_key(|run| run.len())
    {
        let dropped = excess.min(shortest.len());
        surplus.push(shortest.end - dropped..shortest.end);
        shortest.end -= dropped;
        excess -= dropped;
        pool.retain(|run| !run.is_empty());
    }
    drop(pool);
    surplus.into_iter().for_each(unmap);
}

fn map(length: usize) -> Option<Range<usize>> {
    let padded = length.checked_add(HUGE_PAGE)?;
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: a new anonymous mapping aliases nothing.
    let mapping = unsafe { libc::mmap(ptr::null_mut(), padded, access, flags, -1, 0) };
    if mapping == libc::MAP_FAILED {
        return None;
    }
    let base = mapping.expose_provenance();
    let start = base.next_multiple_of(HUGE_PAGE);
    unmap(base..start);
    unmap(start + length..base + padded);
    advise(&(start..start + length), libc::MADV_HUGEPAGE);
    Some(start..start + length)
}

fn unmap(run: Range<usize>) {
    if !run.is_empty() {
        // SAFETY: callers pass mapped ranges that neither the pool nor any `Pages` holds.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(run.start), run.len()) };
    }
}

/// A kernel that lacks the advice ignores it, which only costs speed.
fn advise(run: &Range<usize>, advice: libc::c_int) {
    if !run.is_empty() {
        // SAFETY: the range is ours, and nobody needs its present content.
        unsafe {
            libc::madvise(
                ptr::with_exposed_provenance_mut(run.start),
                run.len(),
                advice,
            )
        };
    }
}
