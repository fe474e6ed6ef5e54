//! A second thread for a large decode, which saves the first one page faults and memory.
//!
//! It has the kernel clear pages just ahead of the decoder. It also [scans](Scan) the stream, so that
//! the decoder can give back the pages that are not wanted and that nothing will copy from.

use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use offloadkit_sys::bare_thread;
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

/// What the two threads tell each other.
#[derive(Default)]
struct Exchange {
    news: Mutex<News>,
    has_changed: Condvar,
}

#[derive(Default)]
struct News {
    /// The size of the output so far.
    filled: usize,
    has_decoder_ended: bool,
    /// The scan's result, which is empty if it gave up. `None` while it goes on.
    last_uses: Option<Vec<usize>>,
}

/// The decoder's side.
pub struct Helper<'a> {
    exchange: &'a Exchange,
    /// The address of the output.
    start: usize,
    next_report: usize,
    /// With this much output the decoder waits for the scan, which has nearly always ended by then.
    most_before_scan: usize,
    /// For each page before the wanted bytes, how much output there is when it is last needed.
    last_uses: Vec<usize>,
}

/// The second thread's side.
struct Worker<'a> {
    exchange: &'a Exchange,
    start: usize,
    /// The part of the output whose pages are still to be cleared.
    uncleared: Range<usize>,
    cores: usize,
}

/// Runs `decode`, with a helper if that pays. `output` is on pooled pages if it is large.
///
/// The bytes before `wanted` may then read as zeros.
pub fn with_helper<T>(
    stream: &[u8],
    output: *mut u8,
    wanted: Range<usize>,
    decode: impl FnOnce(Option<Helper<'_>>) -> T,
) -> T {
    if wanted.end < LEAST_SIZE {
        return decode(None);
    }
    let exchange = &Exchange::default();
    let start = output.expose_provenance();
    let mut worker = Worker {
        exchange,
        start,
        uncleared: 0..wanted.end,
        cores: thread::available_parallelism().map_or(1, usize::from),
    };
    let helper = Helper {
        exchange,
        start,
        next_report: 0,
        most_before_scan: wanted.end / 8 * 5,
        last_uses: Vec::new(),
    };
    let scan = Scan::new(stream, wanted.start / HUGE_PAGE);
    let mut scan = scan.filter(|_| wanted.start >= LEAST_UNWANTED);

    DECODES.fetch_add(1, Ordering::Relaxed);
    let decoded = bare_thread::beside(
        || worker.run(scan.take()),
        // Without the thread, decoding only takes longer and more memory.
        |has_started| decode(has_started.then_some(helper)),
    );
    DECODES.fetch_sub(1, Ordering::Relaxed);
    decoded
}

impl Exchange {
    fn tell(&self, change: impl FnOnce(&mut News)) {
        change(&mut self.once(|_| true));
        self.has_changed.notify_all();
    }

    fn once(&self, is_ready: impl Fn(&News) -> bool) -> MutexGuard<'_, News> {
        let news = self.news.lock().unwrap_or_else(PoisonError::into_inner);
        let news = self.has_changed.wait_while(news, |news| !is_ready(news));
        news.unwrap_or_else(PoisonError::into_inner)
    }
}

impl Helper<'_> {
    /// To be called between blocks, with the size of the output so far.
    ///
    /// # Safety
    /// The output is that of [`with_helper`], and there is no reference to it.
    pub unsafe fn note_progress(&mut self, filled: usize) {
        if filled < self.next_report {
            return;
        }
        self.next_report = filled + HUGE_PAGE;
        self.exchange.tell(|news| news.filled = filled);

        let may_go_on = |news: &News| filled < self.most_before_scan || news.last_uses.is_some();
        let scanned = self
            .exchange
            .once(may_go_on)
            .last_uses
            .as_mut()
            .map(mem::take);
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

impl Drop for Helper<'_> {
    fn drop(&mut self) {
        self.exchange.tell(|news| news.has_decoder_ended = true);
    }
}

impl Worker<'_> {
    fn run(&mut self, scan: Option<Scan<'_>>) {
        let last_uses = scan.and_then(|scan| self.finish(scan)).unwrap_or_default();
        self.exchange.tell(|news| news.last_uses = Some(last_uses));

        let mut seen = 0;
        while let Some(filled) = self.keep_ahead(|news| news.filled > seen) {
            seen = filled;
        }
    }

    /// Scans as far as the decoder will go, and keeps ahead of its pages meanwhile.
    fn finish(&mut self, mut scan: Scan<'_>) -> Option<Vec<usize>> {
        while scan.position() < self.uncleared.end {
            self.keep_ahead(|_| true)?;
            scan.advance()?;
        }
        Some(scan.into_last_uses())
    }

    /// Waits for news, clears the next pages and gives the decoder's position. `None` means stop.
    fn keep_ahead(&mut self, is_news: impl Fn(&News) -> bool) -> Option<usize> {
        let news = self
            .exchange
            .once(|news| news.has_decoder_ended || is_news(news));
        let has_spare_core = 2 * DECODES.load(Ordering::Relaxed) <= self.cores;
        if news.has_decoder_ended || !has_spare_core {
            return None;
        }
        let filled = news.filled;
        drop(news);

        // The decoder has touched the page that it is on.
        let next_page = filled.next_multiple_of(HUGE_PAGE);
        let first = self.uncleared.start.max(next_page);
        let end = self.uncleared.end.min(next_page + LEAD);
        pages::populate(self.start + first..self.start + end);
        self.uncleared.start = end;
        Some(filled)
    }
}
