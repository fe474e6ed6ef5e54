//! Where the variables of all programs lie. A fill is given nothing but an address.

use std::collections::BTreeMap;

use offloadkit_sys::fork::ForkSafe;
use parking_lot::Mutex;

use super::Allocation;
use crate::raw::{Device, Global, MemoryKind};

/// Every variable whose address has been given out, by that address. None lies inside another.
static VARIABLES: ForkSafe<BTreeMap<usize, Allocation>> = ForkSafe::new(BTreeMap::new());

/// The addresses that one program has put on record. They are forgotten with this.
#[derive(Default)]
pub(crate) struct Variables(Mutex<Vec<usize>>);

impl Variables {
    /// Records a variable of a program on `device`.
    pub(crate) fn add(&self, device: &'static Device, global: &Global) {
        if global.size == 0 {
            return;
        }
        let variable = Allocation {
            device,
            kind: MemoryKind::Device,
            base: global.address,
            block: global.address,
            size: global.size,
            is_read_only: global.is_read_only,
        };
        if record(variable) {
            self.0.lock().push(variable.base);
        }
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        for address in self.0.get_mut() {
            VARIABLES.lock().remove(address);
        }
    }
}

/// The variable that holds `address`.
pub(crate) fn find(address: usize) -> Option<Allocation> {
    super::holder(&VARIABLES.lock(), address)
}

/// Puts the variable on record in place of any that lie inside it, and says whether it did so.
///
/// It does not if the variable is itself an alias for all of another, or for a part of one.
fn record(variable: Allocation) -> bool {
    let mut variables = VARIABLES.lock();
    let outer = super::holder(&variables, variable.base);
    if outer.is_some_and(|outer| outer.end() >= variable.end()) {
        return false;
    }
    let extent = variable.base..variable.end();
    let inner = variables.extract_if(extent, |_, other| other.end() <= variable.end());
    inner.for_each(drop);
    variables.insert(variable.base, variable);
    true
}
