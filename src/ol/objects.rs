//! The runtime's objects behind their handles. A handle is a number that C sees as a pointer.
//!
//! Queues, events, programs and symbols come and go, so they are in the library's table of handles.
//! Devices and platforms last for good, so their handles just hold an index.

use std::any::Any;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

use offloadkit_runtime::lifecycle;
use offloadkit_runtime::raw::{Device, Event, Platform, Program, Queue, Symbol, SymbolKind};
use parking_lot::Mutex;

use super::abi::ol_errc_t::*;
use super::abi::*;
use super::failure::{Failure, Result};
use crate::handles::{Handles, Kind, Lent};

pub static QUEUES: Objects<Queue, ol_queue_impl_t> =
    Objects::new(Kind::Queue, "queue", OL_ERRC_INVALID_QUEUE);
pub static EVENTS: Objects<RecordedEvent, ol_event_impl_t> =
    Objects::new(Kind::Event, "event", OL_ERRC_INVALID_EVENT);
pub static PROGRAMS: Objects<LoadedProgram, ol_program_impl_t> =
    Objects::new(Kind::Program, "program", OL_ERRC_INVALID_ARGUMENT);
pub static SYMBOLS: Objects<Symbol, ol_symbol_impl_t> =
    Objects::new(Kind::ProgramSymbol, "symbol", OL_ERRC_INVALID_ARGUMENT);

/// The objects of type `T`, whose handles C sees as pointers to `C`.
pub struct Objects<T, C> {
    table: Handles<T>,
    /// What an error calls one of them.
    noun: &'static str,
    /// The code for a handle that is not null, but is not one of them.
    invalid_code: ol_errc_t,
    c_type: PhantomData<fn() -> C>,
}

/// An event, and the handle of its queue, which it reports even after the queue is destroyed.
pub struct RecordedEvent {
    pub event: Event,
    pub queue_handle: u64,
}

/// A program, and the handles of the symbols that have been asked for. They end with it.
pub struct LoadedProgram {
    pub program: Program,
    symbols: Mutex<HashMap<SymbolKey, Lent<Symbol>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct SymbolKey {
    name: Vec<u8>,
    kind: SymbolKind,
}

impl<T: Any + Send + Sync, C> Objects<T, C> {
    const fn new(kind: Kind, noun: &'static str, invalid_code: ol_errc_t) -> Self {
        Self {
            table: Handles::new(kind),
            noun,
            invalid_code,
            c_type: PhantomData,
        }
    }

    /// Gives the object a handle.
    pub fn insert(&self, object: T) -> Result<*mut C> {
        let handle = self.table.insert(object).map_err(no_room)?;
        Ok(to_pointer(handle))
    }

    pub fn get(&self, handle: *mut C) -> Result<Arc<T>> {
        let object = self.table.get(to_number(handle));
        object.ok_or_else(|| bad_handle(handle, self.noun, self.invalid_code))
    }

    /// For a handle that may be null.
    pub fn get_optional(&self, handle: *mut C) -> Result<Option<Arc<T>>> {
        if handle.is_null() {
            return Ok(None);
        }
        self.get(handle).map(Some)
    }

    /// Ends the handle. The object lives on while another thread's call is using it.
    pub fn remove(&self, handle: *mut C) -> Result<()> {
        let was_live = self.table.remove(to_number(handle));
        if !was_live {
            return Err(bad_handle(handle, self.noun, self.invalid_code));
        }
        Ok(())
    }
}

impl LoadedProgram {
    pub fn new(program: Program) -> Self {
        Self {
            program,
            symbols: Mutex::default(),
        }
    }

    /// The handle of a symbol, which is the same every time.
    pub fn symbol_handle(&self, name: &[u8], kind: SymbolKind) -> Result<ol_symbol_handle_t> {
        let key = SymbolKey {
            name: name.to_vec(),
            kind,
        };
        if let Some(known) = self.symbols.lock().get(&key) {
            return Ok(to_pointer(known.handle));
        }
        // No lock is held: the search may wait for a `dlopen`, whose constructors may call this.
        let symbol = Arc::new(self.program.symbol(name, kind)?);
        let found = SYMBOLS.table.lend(symbol).map_err(no_room)?;
        let mut symbols = self.symbols.lock();
        let lent = symbols.entry(key).or_insert(found);
        Ok(to_pointer(lent.handle))
    }
}

/// Ends every handle, at shutdown. Dropping the result drops the objects, in this order.
pub fn take_all() -> impl Sized {
    [
        QUEUES.table.take_all(),
        EVENTS.table.take_all(),
        SYMBOLS.table.take_all(),
        PROGRAMS.table.take_all(),
    ]
}

#[inline]
pub fn device(handle: ol_device_handle_t) -> Result<&'static Device> {
    let device = indexed_device(Kind::Device, to_number(handle))?;
    device.ok_or_else(|| bad_handle(handle, "device", OL_ERRC_INVALID_DEVICE))
}

pub fn platform(handle: ol_platform_handle_t) -> Result<&'static Platform> {
    match indexed_device(Kind::Platform, to_number(handle))? {
        Some(device) => Ok(device.platform),
        None => Err(bad_handle(handle, "platform", OL_ERRC_INVALID_PLATFORM)),
    }
}

/// The device's handle, which lasts until the runtime is shut down.
pub fn device_handle(device: &Device) -> Result<u64> {
    let epoch = lifecycle::epoch()?;
    Ok(Kind::Device.permanent_handle(epoch, device.index))
}

/// The handle of the device's platform, which holds the index of the platform's first device.
pub fn platform_handle(device: &Device) -> Result<u64> {
    let epoch = lifecycle::epoch()?;
    let first = device.platform.kind.devices().first();
    let index = first.unwrap_or(device).index;
    Ok(Kind::Platform.permanent_handle(epoch, index))
}

/// The device whose index a handle holds, if the handle is of this kind and this epoch.
#[inline]
fn indexed_device(kind: Kind, handle: u64) -> Result<Option<&'static Device>> {
    let epoch = lifecycle::epoch()?;
    let Some(index) = kind.permanent_index(epoch, handle) else {
        return Ok(None);
    };
    Ok(Device::with_index(index))
}

/// A handle as C sees it.
pub fn to_pointer<C>(handle: u64) -> *mut C {
    std::ptr::without_provenance_mut(handle as usize)
}

/// A handle as the table sees it.
pub fn to_number<C>(handle: *mut C) -> u64 {
    handle.addr() as u64
}

/// Refuses a null handle.
///
/// Looking a handle up refuses null too. This is a step of its own for calls that take pointers as
/// well, since null handles are reported before null pointers, and other bad handles after them.
#[inline]
pub fn check_not_null<C>(handle: *mut C, noun: &'static str) -> Result<()> {
    if handle.is_null() {
        return Err(null_handle(noun));
    }
    Ok(())
}

#[cold]
fn null_handle(noun: &str) -> Failure {
    let details = format!("the {noun} handle is null");
    Failure::new(OL_ERRC_INVALID_NULL_HANDLE, details)
}

#[cold]
fn bad_handle<C>(handle: *mut C, noun: &str, code: ol_errc_t) -> Failure {
    if handle.is_null() {
        return null_handle(noun);
    }
    let causes = "it was destroyed, is of another type, or dates from before olShutDown";
    Failure::new(code, format!("not a live {noun} handle: {causes}"))
}

/// The table fails only when it cannot grow.
#[cold]
fn no_room(error: offloadkit_core::Error) -> Failure {
    Failure::new(OL_ERRC_OUT_OF_RESOURCES, error.to_string())
}
