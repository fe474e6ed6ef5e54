//! A second thread for a large decode, which saves the first one page faults and memory.
//!
//! It has the kernel clear pages just ahead of the decoder. It also [scans](Scan) the stream, so that
//! the decoder can give back the pages that are not wanted and that nothing will copy from.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;

use offloadkit_sys::pages::{self, HUGE_PAGE};

use super::zstd_reach::Scan;

/// Less than this fits in pages that the pool keeps warm.
const LEAST_SIZE: usize = 64 << 20;
/// A scan slows the decoder where the two threads share a core, so it must have this much to save.
const LEAST_UNWANTED: usize = 80 << 20;
/// How far ahead of the decoder pages are cleared.
const LEAD: usize = 3 * HUGE_PAGE;
const ALREADY_DISCARDED: usize = usize::MAX;

/// How many large decodes are under way in this process.
static DECODES: AtomicUsize = AtomicUsize::new(0);

/// The decoder's side.
pub struct Helper {
    /// The address of the output.
    start: usize,
    progress: Sender<usize>,
    next_report: usize,
    /// Brings the scan's result, unless the thread gives up.
    scanned: Receiver<Vec<usize>>,
    /// With this much output the decoder waits for the scan, which has nearly always ended by then.
    most_before_scan: usize,
    /// For each page before the wanted bytes, how much output there is when it is last needed.
    last_uses: Vec<usize>,
}

/// Runs `decode`, with a helper if that pays. `output` is on pooled pages if it is large.
///
/// The bytes before `wanted` may then read as zeros.
pub fn with_helper<T>(
    stream: &[u8],
    output: *mut u8,
    wanted: Range<usize>,
    decode: impl FnOnce(Option<Helper>) -> T,
) -> T {
    if wanted.end < LEAST_SIZE {
        return decode(None);
    }
    let start = output.expose_provenance();
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let has_spare_core = || 2 * DECODES.load(Ordering::Relaxed) <= cores;
    let (progress, reports) = mpsc::channel();
    let (result, scanned) = mpsc::channel();
    let unwanted_pages = wanted.start / HUGE_PAGE;
    let work = Work {
        uncleared: start..start + wanted.end,
        start,
        reports,
        has_spare_core: &has_spare_core,
    };

    DECODES.fetch_add(1, Ordering::Relaxed);
    let decoded = thread::scope(|scope| {
        let scan = Scan::new(stream, unwanted_pages).filter(|_| wanted.start >= LEAST_UNWANTED);
        let run = move || work.run(scan, wanted.end, result);
        // Without the thread, decoding only takes longer and more memory.
        let is_helped = has_spare_core() && thread::Builder::new().spawn_scoped(scope, run).is_ok();
        decode(is_helped.then(|| Helper {
            start,
            progress,
            next_report: 0,
            scanned,
            most_before_scan: wanted.end / 8 * 5,
            last_uses: Vec::new(),
        }))
    });
    DECODES.fetch_sub(1, Ordering::Relaxed);
    decoded
}

impl Helper {
    /// To be called between blocks, with the size of the output so far.
    ///
    /// # Safety
    /// The output is that of [`with_helper`], and there is no reference to it.
    pub unsafe fn note_progress(&mut self, filled: usize) {
        if filled < self.next_report {
            return;
        }
        self.next_report = filled + HUGE_PAGE;
        // The thread may have given up.
        let _ = self.progress.send(filled);

        let scanned = if filled < self.most_before_scan {
            self.scanned.try_recv().ok()
        } else {
            self.scanned.recv().ok()
        };
        self.last_uses.extend(scanned.unwrap_or_default());
        for (page, last_use) in self.last_uses.iter_mut().enumerate() {
            if *last_use <= filled {
                let address = self.start + page * HUGE_PAGE;
                // SAFETY: the page is the output's, is not wanted, and is not copied from again.
                unsafe { pages::discard(address..address + HUGE_PAGE) };
                *last_use = ALREADY_DISCARDED;
            }
        }
    }
}

/// The second thread's side. Each method gives `None` once there is nothing more to do.
struct Work<'a> {
    start: usize,
    /// The addresses that are still to be cleared.
    uncleared: Range<usize>,
    reports: Receiver<usize>,
    has_spare_core: &'a (dyn Fn() -> bool + Sync),
}

impl Work<'_> {
    fn run(mut self, scan: Option<Scan<'_>>, end: usize, result: Sender<Vec<usize>>) -> Option<()> {
        if let Some(found) = scan.and_then(|scan| self.finish(scan, end)) {
            result.send(found).ok()?;
        }
        // The decoder may be waiting for it.
        drop(result);
        loop {
            let filled = self.reports.recv().ok()?;
            self.clear_ahead_of(filled)?;
        }
    }

    /// Scans as far as the decoder will go, and keeps ahead of its pages meanwhile.
    fn finish(&mut self, mut scan: Scan<'_>, end: usize) -> Option<Vec<usize>> {
        while scan.position() < end {
            match self.reports.try_recv() {
                Ok(filled) => self.clear_ahead_of(filled)?,
                Err(TryRecvError::Empty) => scan.advance()?,
                Err(TryRecvError::Disconnected) => return None,
            }
        }
        Some(scan.into_last_uses())
    }

    fn clear_ahead_of(&mut self, filled: usize) -> Option<()> {
        // The decoder has touched the page that it is on.
        let next_page = (self.start + filled).next_multiple_of(HUGE_PAGE);
        let end = self.uncleared.end.min(next_page + LEAD);
        pages::populate(self.uncleared.start.max(next_page)..end);
        self.uncleared.start = end;
        (self.has_spare_core)().then_some(())
    }
}
