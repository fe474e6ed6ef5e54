//! The runtime's objects behind their handles. A handle is a number, though its C type is a pointer.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::abi::*;
use crate::handles::{Handles, Kind, Lent};
use offloadkit_runtime::{
    Code, Device, Discovery, Error, Event, Platform, Program, Queue, Result, Symbol, SymbolKind,
    lifecycle,
};

pub static QUEUES: Objects<Queue, ol_queue_impl_t> =
    Objects::new(Kind::Queue, Code::InvalidQueue, "queue");
pub static EVENTS: Objects<(Event, u64), ol_event_impl_t> =
    Objects::new(Kind::Event, Code::InvalidEvent, "event");
pub static PROGRAMS: Objects<LoadedProgram, ol_program_impl_t> =
    Objects::new(Kind::Program, Code::InvalidArgument, "program");
pub static SYMBOLS: Objects<Symbol, ol_symbol_impl_t> =
    Objects::new(Kind::ProgramSymbol, Code::InvalidArgument, "symbol");

pub struct LoadedProgram {
    pub program: Program,
    /// Their handles end with the program.
    pub symbols: Mutex<HashMap<NameAndKind, Lent<Symbol>>>,
}

type NameAndKind = (Vec<u8>, SymbolKind);

/// The objects of type `T`, whose handles C sees as pointers to `C`.
pub struct Objects<T, C> {
    pub table: Handles<T>,
    code: Code,
    noun: &'static str,
    c_type: std::marker::PhantomData<fn() -> C>,
}

impl<T: Any + Send + Sync, C> Objects<T, C> {
    const fn new(kind: Kind, code: Code, noun: &'static str) -> Self {
        Self {
            table: Handles::new(kind),
            code,
            noun,
            c_type: std::marker::PhantomData,
        }
    }

    pub fn insert(&self, object: T) -> Result<*mut C> {
        Ok(pointer(self.table.insert(object)?))
    }

    pub fn get(&self, handle: *mut C) -> Result<Arc<T>> {
        self.table
            .get(number(handle))
            .ok_or_else(|| invalid(handle, self.code, self.noun))
    }

    pub fn get_optional(&self, handle: *mut C) -> Result<Option<Arc<T>>> {
        (!handle.is_null()).then(|| self.get(handle)).transpose()
    }

    pub fn remove(&self, handle: *mut C) -> Result<()> {
        if self.table.remove(number(handle)) {
            Ok(())
        } else {
            Err(invalid(handle, self.code, self.noun))
        }
    }
}

/// Ends every handle, at shutdown.
pub fn take_all() -> impl Sized {
    [
        QUEUES.table.take_all(),
        EVENTS.table.take_all(),
        SYMBOLS.table.take_all(),
        PROGRAMS.table.take_all(),
    ]
}

pub fn pointer<C>(handle: u64) -> *mut C {
    std::ptr::without_provenance_mut(handle as usize)
}

pub fn number<C>(handle: *mut C) -> u64 {
    handle.addr() as u64
}

/// Null handles are reported before null pointers, and other bad handles after them.
#[inline]
pub fn present<C>(handle: *mut C, noun: &'static str) -> Result<()> {
    if handle.is_null() {
        Err(invalid(handle, Code::InvalidNullHandle, noun))
    } else {
        Ok(())
    }
}

#[cold]
fn invalid<C>(handle: *mut C, code: Code, noun: &str) -> Error {
    if handle.is_null() {
        return Code::InvalidNullHandle.because(format!("the {noun} handle is null"));
    }
    code.because(format!(
        "not a live {noun} handle: it was destroyed, is of another type, or dates from before olShutDown"
    ))
}

#[inline]
fn permanent<C>(handle: *mut C, kind: Kind, code: Code, noun: &str) -> Result<&'static Device> {
    let index = kind.permanent_index(lifecycle::epoch()?, number(handle));
    index
        .and_then(|index| Discovery::get().devices.get(index))
        .ok_or_else(|| invalid(handle, code, noun))
}

#[inline]
pub fn device(handle: ol_device_handle_t) -> Result<&'static Device> {
    permanent(handle, Kind::Device, Code::InvalidDevice, "device")
}

pub fn platform(handle: ol_platform_handle_t) -> Result<&'static Platform> {
    permanent(handle, Kind::Platform, Code::InvalidPlatform, "platform")
        .map(|device| device.platform)
}

pub fn device_handle(device: &Device) -> Result<u64> {
    Ok(Kind::Device.permanent_handle(lifecycle::epoch()?, device.index))
}

/// A platform goes by the index of its first device.
pub fn platform_handle(platform: &Platform) -> Result<u64> {
    let first = Discovery::get()
        .devices
        .iter()
        .position(|device| device.platform.kind == platform.kind);
    Ok(Kind::Platform.permanent_handle(lifecycle::epoch()?, first.unwrap_or(0)))
}
