//! The record of allocations and of registered host ranges.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::backend::MemoryKind;
use super::{Code, Device, Discovery, Result};
use offloadkit_sys::fork::ForkSafe;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub device: &'static Device,
    pub kind: MemoryKind,
    pub base: usize,
    pub size: usize,
}

struct Registration {
    end: usize,
    device_address: usize,
    users: u64,
    /// A driver pins for all its devices at once, so they share this: who pinned, and from where.
    /// A host allocation has none, since it is pinned for as long as it lives.
    pin: Option<Arc<(&'static Device, usize)>>,
}

/// By base address.
static ALLOCATIONS: ForkSafe<BTreeMap<usize, Allocation>> = ForkSafe::new(BTreeMap::new());
/// By device index and start. Held while the driver pins, so that two threads cannot both pin one range.
static REGISTRATIONS: ForkSafe<Registrations> = ForkSafe::new(BTreeMap::new());

type Registrations = BTreeMap<(usize, usize), Registration>;

pub fn allocate(device: &'static Device, kind: MemoryKind, size: usize) -> Result<usize> {
    let base = device.backend.allocate(kind, size)?;
    ALLOCATIONS.lock().insert(
        base,
        Allocation {
            device,
            kind,
            base,
            size,
        },
    );
    Ok(base)
}

pub fn free(base: usize) -> Result<()> {
    let allocation = ALLOCATIONS.lock().remove(&base);
    let allocation = allocation.ok_or_else(|| {
        Code::InvalidArgument.because("the address is not the start of a live allocation")
    })?;
    if allocation.kind == MemoryKind::Host {
        let mut registrations = REGISTRATIONS.lock();
        siblings(allocation.device)
            .for_each(|device| drop(registrations.remove(&(device.index, base))));
    }
    allocation.release()
}

/// The allocation that holds `address`.
pub fn find(address: usize) -> Result<Allocation> {
    let below = ALLOCATIONS
        .lock()
        .range(..=address)
        .next_back()
        .map(|(_, allocation)| *allocation);
    below
        .filter(|allocation| address - allocation.base < allocation.size)
        .ok_or_else(|| Code::NotFound.because("the address is not inside a live allocation"))
}

/// Gives the address at which the device sees `start`.
pub fn register(device: &'static Device, start: usize, size: usize) -> Result<usize> {
    let end = start
        .checked_add(size)
        .ok_or_else(|| Code::InvalidSize.because("the range wraps around the address space"))?;
    let overlap = || {
        Code::InvalidArgument.because("the range partly overlaps one that is already registered")
    };
    let host_allocation = (ALLOCATIONS
        .lock()
        .range(..end)
        .rev()
        .map(|(_, allocation)| *allocation))
    .take_while(|allocation| allocation.base + allocation.size > start)
    .find(|allocation| {
        allocation.kind == MemoryKind::Host
            && allocation.device.platform.kind == device.platform.kind
    });
    let mut registrations = REGISTRATIONS.lock();
    if let Some(Allocation { base, size, .. }) = host_allocation {
        if start < base || end > base + size {
            return Err(overlap());
        }
        let whole = Registration {
            end: base + size,
            device_address: base,
            users: 0,
            pin: None,
        };
        registrations.entry((device.index, base)).or_insert(whole);
    }
    match last_before(&mut registrations, device, end).filter(|(_, known)| known.end > start) {
        Some((base, known)) if base <= start && end <= known.end => {
            known.users += 1;
            Ok(known.device_address + (start - base))
        }
        Some(_) => Err(overlap()),
        None => {
            let covering = |sibling| {
                last_before(&mut registrations, sibling, start + 1)
                    .filter(|(_, known)| end <= known.end)?
                    .1
                    .pin
                    .clone()
            };
            let pin = match siblings(device).find_map(covering) {
                Some(pin) => pin,
                None => device
                    .backend
                    .pin(start, size)
                    .map(|()| Arc::new((device, start)))?,
            };
            let mut registration = Registration {
                end,
                device_address: 0,
                users: 1,
                pin: Some(pin),
            };
            let device_address = match device.backend.pinned_address(start) {
                Ok(address) => address,
                Err(error) => return registration.release().and(Err(error)),
            };
            registration.device_address = device_address;
            registrations.insert((device.index, start), registration);
            Ok(device_address)
        }
    }
}

pub fn unregister(device: &'static Device, address: usize) -> Result<()> {
    let mut registrations = REGISTRATIONS.lock();
    let (base, known) = (last_before(&mut registrations, device, address.saturating_add(1))
        .filter(|(_, known)| address < known.end))
    .ok_or_else(|| Code::InvalidArgument.because("the address is not inside a registered range"))?;
    known.users -= 1;
    if known.users > 0 {
        return Ok(());
    }
    registrations
        .remove(&(device.index, base))
        .map_or(Ok(()), Registration::release)
}

fn siblings(device: &Device) -> impl Iterator<Item = &'static Device> {
    Discovery::get()
        .devices
        .iter()
        .filter(|other| other.platform.kind == device.platform.kind)
}

fn last_before<'a>(
    all: &'a mut Registrations,
    device: &Device,
    end: usize,
) -> Option<(usize, &'a mut Registration)> {
    all.range_mut((device.index, 0)..(device.index, end))
        .next_back()
        .map(|(&(_, base), known)| (base, known))
}

impl Allocation {
    fn release(self) -> Result<()> {
        // SAFETY: only called on an allocation just taken out of the record, so it is live, and freed once.
        unsafe { self.device.backend.free(self.kind, self.base) }
    }
}

impl Registration {
    fn release(self) -> Result<()> {
        self.pin
            .and_then(Arc::into_inner)
            .map_or(Ok(()), |(device, start)| device.backend.unpin(start))
    }
}

/// What the program still held at shutdown.
pub(crate) struct Leftovers(BTreeMap<usize, Allocation>, Registrations);

pub(crate) fn take_all() -> Leftovers {
    let allocations = std::mem::take(&mut *ALLOCATIONS.lock());
    Leftovers(allocations, std::mem::take(&mut *REGISTRATIONS.lock()))
}

impl Leftovers {
    /// A driver that fails now has nobody left to tell.
    pub(crate) fn release(self) {
        self.1
            .into_values()
            .for_each(|registration| drop(registration.release()));
        self.0
            .into_values()
            .for_each(|allocation| drop(allocation.release()));
    }
}
