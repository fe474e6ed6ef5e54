//! A back end for tests, which records its work instead of doing it.
//!
//! It takes only launches, and a launch's arguments are its label. An asynchronous fake behaves as
//! a GPU that makes no progress until somebody waits for it, so no test depends on timing.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};

use offloadkit_core::machine::Machine;

use super::gpu::image::Architecture;
use super::{
    Arguments, Backend, Function, LaunchSize, Marker, MemoryKind, Module, Operation, Stream,
};
use crate::raw::{Device, Platform, Properties, Timing};
use crate::{Error, ErrorKind, Result};

const ONLY_LAUNCHES: &str = "the fake back end takes only labelled launches, and their markers";

/// A launch whose label starts with this is refused by the stream. The label is the error's text.
pub const BAD: &str = "bad";

/// A launch with this label meets [`Fake::meet_slow_launch`] twice before the stream has it.
pub const SLOW: &str = "slow";

/// Decides which images a fake accepts.
const ARCHITECTURE: Architecture = Architecture::Nvidia { sm: 86 };

/// One fake device.
pub struct Fake {
    is_asynchronous: bool,
    /// The labels of all its streams' finished work, in order.
    finished: Mutex<Vec<String>>,
    refuses_markers: AtomicBool,
    slow_launch: Barrier,
}

/// A kernel that needs at least one byte of arguments.
pub struct FakeFunction;

#[derive(Clone)]
struct FakeStream {
    device: &'static Fake,
    pending: Arc<Mutex<VecDeque<Step>>>,
}

/// What a stream has been given.
enum Step {
    Work(String),
    Reach(Arc<AtomicBool>),
    WaitFor(FakeMarker),
}

#[derive(Clone)]
struct FakeMarker {
    stream: FakeStream,
    is_reached: Arc<AtomicBool>,
}

impl Fake {
    /// A device whose streams only start their work, as a GPU's do.
    pub fn asynchronous() -> (&'static Self, &'static Device) {
        Self::leak(true, &Platform::CUDA)
    }

    /// A device whose streams do their work on the spot, as the host's do.
    pub fn synchronous() -> (&'static Self, &'static Device) {
        Self::leak(false, &Platform::HOST)
    }

    /// The labels of the work that has finished, in order.
    pub fn finished(&self) -> Vec<String> {
        self.finished.lock().unwrap().clone()
    }

    /// Adds a label to the finished work.
    pub fn note(&self, label: &str) {
        self.finished.lock().unwrap().push(label.into());
    }

    /// The first call waits for a [`SLOW`] launch to begin, and the second lets it go on.
    pub fn meet_slow_launch(&self) {
        self.slow_launch.wait();
    }

    /// Makes every later [`Stream::mark`] fail.
    pub fn refuse_markers(&self) {
        self.refuses_markers.store(true, Ordering::SeqCst);
    }

    fn leak(
        is_asynchronous: bool,
        platform: &'static Platform,
    ) -> (&'static Self, &'static Device) {
        static NEXT_INDEX: AtomicUsize = AtomicUsize::new(0);
        let fake: &'static Self = Box::leak(Box::new(Self {
            is_asynchronous,
            finished: Mutex::default(),
            refuses_markers: AtomicBool::new(false),
            slow_launch: Barrier::new(2),
        }));
        let index = NEXT_INDEX.fetch_add(1, Ordering::Relaxed);
        let device = Box::leak(Box::new(Device::new(index, platform, fake)));
        (fake, device)
    }
}

impl Backend for Fake {
    fn create_stream(&'static self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(FakeStream {
            device: self,
            pending: Arc::default(),
        }))
    }

    fn properties(&self) -> Properties {
        panic!("{ONLY_LAUNCHES}")
    }

    fn allocate(&self, _: MemoryKind, _: usize) -> Result<usize> {
        panic!("{ONLY_LAUNCHES}")
    }

    unsafe fn free(&self, _: MemoryKind, _: usize) -> Result<()> {
        panic!("{ONLY_LAUNCHES}")
    }

    fn pin(&self, _: usize, _: usize) -> Result<()> {
        panic!("{ONLY_LAUNCHES}")
    }

    fn pinned_address(&self, _: usize) -> Result<usize> {
        panic!("{ONLY_LAUNCHES}")
    }

    fn unpin(&self, _: usize) -> Result<()> {
        panic!("{ONLY_LAUNCHES}")
    }

    fn finish(&self) -> Result<()> {
        panic!("{ONLY_LAUNCHES}")
    }

    fn machine(&self) -> Machine {
        ARCHITECTURE.machine()
    }

    fn check_image(&self, image: &[u8]) -> Result<()> {
        ARCHITECTURE.check(image)
    }

    unsafe fn load(&'static self, _: &[u8]) -> Result<Arc<dyn Module>> {
        panic!("{ONLY_LAUNCHES}")
    }
}

impl FakeStream {
    fn push(&self, step: Step) {
        self.pending.lock().unwrap().push_back(step);
    }

    /// Takes pending steps in order, until none is left or `is_far_enough` says so.
    fn advance(&self, is_far_enough: impl Fn() -> bool) -> Result<()> {
        let mut pending = self.pending.lock().unwrap();
        while !is_far_enough() {
            match pending.pop_front() {
                Some(Step::Work(label)) => self.device.note(&label),
                Some(Step::Reach(is_reached)) => is_reached.store(true, Ordering::SeqCst),
                Some(Step::WaitFor(marker)) => marker.synchronize()?,
                None => break,
            }
        }
        Ok(())
    }
}

impl Stream for FakeStream {
    fn is_asynchronous(&self) -> bool {
        self.device.is_asynchronous
    }

    unsafe fn run(&self, operation: &Operation<'_>) -> Result<()> {
        let Operation::Launch { arguments, .. } = operation else {
            panic!("{ONLY_LAUNCHES}")
        };
        let Arguments::Struct(label) = arguments.get() else {
            panic!("{ONLY_LAUNCHES}")
        };
        let label = String::from_utf8(label.to_vec()).unwrap();
        if label.starts_with(BAD) {
            return Err(Error::new(ErrorKind::Driver, label));
        }
        if label == SLOW {
            self.device.meet_slow_launch();
            self.device.meet_slow_launch();
        }
        if self.is_asynchronous() {
            self.push(Step::Work(label));
        } else {
            self.device.note(&label);
        }
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.advance(|| false)
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(self.pending.lock().unwrap().is_empty())
    }

    fn mark(&self, _: Timing) -> Result<Option<Arc<dyn Marker>>> {
        if self.device.refuses_markers.load(Ordering::SeqCst) {
            return Err(Error::new(ErrorKind::OutOfResources, "no marker"));
        }
        let is_reached = Arc::new(AtomicBool::new(false));
        self.push(Step::Reach(Arc::clone(&is_reached)));
        let stream = self.clone();
        Ok(Some(Arc::new(FakeMarker { stream, is_reached })))
    }

    fn wait_for(&self, marker: &dyn Marker) -> Result<()> {
        let marker: &dyn Any = marker;
        let marker: &FakeMarker = marker.downcast_ref().unwrap();
        self.push(Step::WaitFor(marker.clone()));
        Ok(())
    }
}

impl Marker for FakeMarker {
    fn synchronize(&self) -> Result<()> {
        self.stream
            .advance(|| self.is_reached.load(Ordering::SeqCst))
    }

    fn is_reached(&self) -> Result<bool> {
        Ok(self.is_reached.load(Ordering::SeqCst))
    }

    fn milliseconds_since(&self, _: &dyn Marker) -> Result<f32> {
        panic!("{ONLY_LAUNCHES}")
    }
}

impl Function for FakeFunction {
    fn check_launch(&self, arguments: Arguments<'_>, _: &LaunchSize) -> Result<()> {
        if matches!(arguments, Arguments::Struct([])) {
            return Err(Error::new(ErrorKind::InvalidArgument, "no label"));
        }
        Ok(())
    }

    fn max_cooperative_groups(&self, _: &LaunchSize) -> Result<u32> {
        panic!("{ONLY_LAUNCHES}")
    }

    fn best_group_size(&self, _: usize) -> Result<usize> {
        panic!("{ONLY_LAUNCHES}")
    }
}
