//! The record of host ranges that are registered with a device.
//!
//! Each device has registrations of its own, which never overlap and which count their users. A
//! driver, however, pins a range for all its devices at once and refuses to pin it twice. So the
//! registrations of one range on several devices share one [`Pin`].

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use offloadkit_sys::fork::ForkSafe;

use super::Pinning;
use crate::raw::Device;
use crate::{Error, ErrorKind, Result};

/// It is held while a driver pins, so that two threads cannot both pin one range.
static REGISTRATIONS: ForkSafe<Registrations> = ForkSafe::new(Registrations {
    ranges: BTreeMap::new(),
    kept_pins: Vec::new(),
});

#[derive(Default)]
pub struct Registrations {
    ranges: BTreeMap<Key, Registration>,
    /// Those whose last user left them in place. A later registration of the range takes one over.
    kept_pins: Vec<Arc<Pin>>,
}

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
    pages: Pages,
}

/// What keeps a registration's pages in place.
enum Pages {
    /// Nothing that we know of.
    Unpinned,
    /// They are a host allocation, which is pinned for as long as it lives.
    Allocated,
    Pinned(Arc<Pin>),
}

/// A range that a driver has pinned, and what is needed to unpin it.
struct Pin {
    device: &'static Device,
    range: Range<usize>,
}

/// Registers `range`, and gives the address at which the device sees its start.
///
/// `host_allocation` is the extent of the host allocation that overlaps the range, if one does.
pub fn add_user(
    device: &'static Device,
    range: Range<usize>,
    host_allocation: Option<Range<usize>>,
    pinning: Pinning,
) -> Result<usize> {
    let mut registrations = REGISTRATIONS.lock();
    if let Some(allocation) = host_allocation {
        if !encloses(&allocation, &range) {
            return Err(partial_overlap());
        }
        registrations.add_host_allocation(device, allocation);
    }
    let Some(known) = registrations.overlapping(device, &range) else {
        return registrations.add_new(device, range, pinning, 1);
    };
    if !encloses(&known.range, &range) {
        return Err(partial_overlap());
    }
    let offset = range.start - known.range.start;
    let users = known.users + 1;
    if pinning == Pinning::Change && matches!(known.pages, Pages::Unpinned) {
        // This is the first user to want it pinned, so the whole is registered anew.
        let whole = known.range.clone();
        let device_address = registrations.add_new(device, whole, pinning, users)?;
        return Ok(device_address + offset);
    }
    known.users = users;
    Ok(known.device_address + offset)
}

/// Drops one user of the registration that holds `address`.
pub fn remove_user(device: &Device, address: usize, pinning: Pinning) -> Result<()> {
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
    let pages = std::mem::replace(&mut known.pages, Pages::Unpinned);
    registrations.ranges.remove(&key);
    let Pages::Pinned(pin) = pages else {
        return Ok(());
    };
    if pinning == Pinning::Change {
        return pin.release();
    }
    // If another device shares the pin, the last of them decides.
    if Arc::strong_count(&pin) == 1 {
        registrations.kept_pins.push(pin);
    }
    Ok(())
}

/// Drops the registrations of a host allocation that is being freed.
pub fn forget_allocation(owner: &Device, base: usize) {
    let mut registrations = REGISTRATIONS.lock();
    for device in owner.platform.kind.devices() {
        registrations.ranges.remove(&Key::new(device, base));
    }
}

/// Empties the record, without unpinning anything yet.
pub fn take_all() -> Registrations {
    std::mem::take(&mut *REGISTRATIONS.lock())
}

impl Registrations {
    /// Unpins every range, whatever the drivers say.
    pub fn release(self) {
        for registration in self.ranges.into_values() {
            if let Pages::Pinned(pin) = registration.pages {
                let _ = pin.release();
            }
        }
        for pin in self.kept_pins {
            let _ = pin.release();
        }
    }

    /// Enters a host allocation as a registration without users, unless it is there already.
    fn add_host_allocation(&mut self, device: &Device, range: Range<usize>) {
        let key = Key::new(device, range.start);
        self.ranges.entry(key).or_insert(Registration {
            device_address: range.start,
            range,
            users: 0,
            pages: Pages::Allocated,
        });
    }

    /// Registers a range that overlaps none of the device's others.
    fn add_new(
        &mut self,
        device: &'static Device,
        range: Range<usize>,
        pinning: Pinning,
        users: u64,
    ) -> Result<usize> {
        let pages = self.pages_for(device, &range, pinning)?;
        let device_address = match device.backend.pinned_address(range.start) {
            Ok(address) => address,
            Err(error) => {
                if let Pages::Pinned(pin) = pages {
                    pin.release()?;
                    return Err(error);
                }
                // The program has not pinned it either, so it is ordinary memory to the driver.
                range.start
            }
        };
        let key = Key::new(device, range.start);
        let registration = Registration {
            range,
            device_address,
            users,
            pages,
        };
        self.ranges.insert(key, registration);
        Ok(device_address)
    }

    /// Finds a pin that covers `range`, or else makes one if that is wanted.
    fn pages_for(
        &mut self,
        device: &'static Device,
        range: &Range<usize>,
        pinning: Pinning,
    ) -> Result<Pages> {
        if let Some(pin) = self.pin_enclosing(device, range) {
            return Ok(Pages::Pinned(pin));
        }
        let is_in_the_way = |pin: &mut Arc<Pin>| {
            let overlaps = pin.range.start < range.end && range.start < pin.range.end;
            overlaps && pin.device.shares_platform_with(device)
        };
        let covers = |pin: &mut Arc<Pin>| is_in_the_way(pin) && encloses(&pin.range, range);
        if let Some(pin) = self.kept_pins.extract_if(.., covers).next() {
            return Ok(Pages::Pinned(pin));
        }
        if pinning == Pinning::Leave {
            return Ok(Pages::Unpinned);
        }
        // A driver refuses to pin a page twice.
        for pin in self.kept_pins.extract_if(.., is_in_the_way) {
            pin.release()?;
        }
        let pin = Pin::new(device, range)?;
        Ok(Pages::Pinned(pin))
    }

    /// A pin that covers `range`, held by another device of the same driver.
    fn pin_enclosing(&mut self, device: &Device, range: &Range<usize>) -> Option<Arc<Pin>> {
        for sibling in device.platform.kind.devices() {
            if let Some(known) = self.holding(sibling, range.start)
                && encloses(&known.range, range)
                && let Pages::Pinned(pin) = &known.pages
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
        let (_, last) = self.ranges.range_mut(starts_before_end).next_back()?;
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
        device.backend.pin(range.start, range.len())?;
        let range = range.clone();
        Ok(Arc::new(Self { device, range }))
    }

    /// Unpins the range, unless another registration still shares this pin.
    fn release(self: Arc<Self>) -> Result<()> {
        match Arc::into_inner(self) {
            Some(pin) => pin.device.backend.unpin(pin.range.start),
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
