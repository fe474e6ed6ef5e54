//! The record of host ranges that are registered with a device.
//!
//! Each device has registrations of its own, which never overlap and which count their users. A
//! driver, however, pins a range for all its devices at once and refuses to pin it twice. So the
//! registrations of one range on several devices share one [`Pin`].

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use offloadkit_sys::fork::ForkSafe;

use crate::{Device, Error, ErrorKind, Result};

/// It is held while a driver pins, so that two threads cannot both pin one range.
static REGISTRATIONS: ForkSafe<Registrations> = ForkSafe::new(Registrations(BTreeMap::new()));

#[derive(Default)]
pub struct Registrations(BTreeMap<Key, Registration>);

/// Sorts each device's registrations together, by address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    device_index: usize,
    start: usize,
}

struct Registration {
    range: Range<usize>,
    /// Where the device sees the start of the range.
    device_address: usize,
    users: u64,
    /// A host allocation has none, since it is pinned for as long as it lives.
    pin: Option<Arc<Pin>>,
}

/// A range that a driver has pinned, and what is needed to unpin it.
struct Pin {
    device: &'static Device,
    start: usize,
}

/// Registers `range`, and gives the address at which the device sees its start.
///
/// `host_allocation` is the extent of the host allocation that overlaps the range, if one does.
pub fn add_user(
    device: &'static Device,
    range: Range<usize>,
    host_allocation: Option<Range<usize>>,
) -> Result<usize> {
    let mut registrations = REGISTRATIONS.lock();
    if let Some(allocation) = host_allocation {
        if !encloses(&allocation, &range) {
            return Err(partial_overlap());
        }
        registrations.add_host_allocation(device, allocation);
    }
    let Some(known) = registrations.overlapping(device, &range) else {
        return registrations.add_new(device, range);
    };
    if !encloses(&known.range, &range) {
        return Err(partial_overlap());
    }
    known.users += 1;
    Ok(known.device_address + (range.start - known.range.start))
}

/// Drops one user of the registration that holds `address`.
pub fn remove_user(device: &Device, address: usize) -> Result<()> {
    let mut registrations = REGISTRATIONS.lock();
    let Some(known) = registrations.holding(device, address) else {
        let message = "the address is not inside a registered range";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    };
    known.users -= 1;
    if known.users > 0 {
        return Ok(());
    }
    let key = Key::new(device, known.range.start);
    let pin = known.pin.take();
    registrations.0.remove(&key);
    match pin {
        Some(pin) => pin.release(),
        None => Ok(()),
    }
}

/// Drops the registrations of a host allocation that is being freed.
pub fn forget_allocation(owner: &Device, base: usize) {
    let mut registrations = REGISTRATIONS.lock();
    for device in owner.platform.kind.devices() {
        registrations.0.remove(&Key::new(device, base));
    }
}

/// Empties the record, without unpinning anything yet.
pub fn take_all() -> Registrations {
    std::mem::take(&mut *REGISTRATIONS.lock())
}

impl Registrations {
    /// Unpins every range, whatever the drivers say.
    pub fn release(self) {
        for registration in self.0.into_values() {
            if let Some(pin) = registration.pin {
                let _ = pin.release();
            }
        }
    }

    /// Enters a host allocation as a registration without users, unless it is there already.
    fn add_host_allocation(&mut self, device: &Device, range: Range<usize>) {
        let key = Key::new(device, range.start);
        self.0.entry(key).or_insert(Registration {
            device_address: range.start,
            range,
            users: 0,
            pin: None,
        });
    }

    /// Registers a range that overlaps none of the device's others.
    fn add_new(&mut self, device: &'static Device, range: Range<usize>) -> Result<usize> {
        let pin = match self.pin_enclosing(device, &range) {
            Some(pin) => pin,
            None => Pin::new(device, &range)?,
        };
        let device_address = match device.backend.pinned_address(range.start) {
            Ok(address) => address,
            Err(error) => {
                pin.release()?;
                return Err(error);
            }
        };
        let key = Key::new(device, range.start);
        let registration = Registration {
            range,
            device_address,
            users: 1,
            pin: Some(pin),
        };
        self.0.insert(key, registration);
        Ok(device_address)
    }

    /// A pin that covers `range`, held by another device of the same driver.
    fn pin_enclosing(&mut self, device: &Device, range: &Range<usize>) -> Option<Arc<Pin>> {
        for sibling in device.platform.kind.devices() {
            if let Some(known) = self.holding(sibling, range.start)
                && encloses(&known.range, range)
                && let Some(pin) = &known.pin
            {
                return Some(Arc::clone(pin));
            }
        }
        None
    }

    fn holding(&mut self, device: &Device, address: usize) -> Option<&mut Registration> {
        self.overlapping(device, &(address..address.saturating_add(1)))
    }

    /// The last of the device's registrations that overlaps `range`.
    fn overlapping(&mut self, device: &Device, range: &Range<usize>) -> Option<&mut Registration> {
        let starts_before_end = Key::new(device, 0)..Key::new(device, range.end);
        let (_, last) = self.0.range_mut(starts_before_end).next_back()?;
        if last.range.end <= range.start {
            return None;
        }
        Some(last)
    }
}

impl Key {
    fn new(device: &Device, start: usize) -> Self {
        Self {
            device_index: device.index,
            start,
        }
    }
}

impl Pin {
    fn new(device: &'static Device, range: &Range<usize>) -> Result<Arc<Self>> {
        let start = range.start;
        device.backend.pin(start, range.len())?;
        Ok(Arc::new(Self { device, start }))
    }

    /// Unpins the range, unless another registration still shares this pin.
    fn release(self: Arc<Self>) -> Result<()> {
        match Arc::into_inner(self) {
            Some(pin) => pin.device.backend.unpin(pin.start),
            None => Ok(()),
        }
    }
}

fn encloses(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn partial_overlap() -> Error {
    let message = "the range partly overlaps one that is already registered";
    Error::new(ErrorKind::InvalidArgument, message)
}
