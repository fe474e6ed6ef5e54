//! Programs, from a device's own image or from any container that holds one, and their symbols.

mod images;
mod names;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use offloadkit_core::storage::{self, Bytes};
use offloadkit_sys::fork::SetOnce;
use parking_lot::Mutex;

use crate::backend::{Function, Module};
use crate::memory::variables::Variables;
use crate::queue::worker;
use crate::raw::{Device, Global};
use crate::{Error, ErrorKind, Result};
use images::images_for;

/// A file's code for one device. It may be dropped while its launches are pending.
pub struct Program {
    device: &'static Device,
    /// Dropped before the modules, whose addresses the driver may then give out again.
    variables: Variables,
    /// One for each name, since a kernel's limits belong to the driver's one function.
    functions: Mutex<HashMap<Vec<u8>, Arc<dyn Function>>>,
    /// At least one.
    units: Vec<Unit>,
    /// The first unit that defines each symbol.
    owners: BTreeMap<(SymbolKind, Vec<u8>), usize>,
    /// Why a unit was left out, if one was.
    damage: Option<Error>,
}

/// The code of one source file.
#[derive(Default)]
struct Unit {
    /// A copy, for a unit that is loaded later.
    image: Bytes,
    module: SetOnce<Arc<dyn Module>>,
}

/// What [`Program::symbol`] is to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SymbolKind {
    /// A function that can be launched.
    Kernel,
    /// A global variable.
    Global,
}

/// Something that a program defines.
pub enum Symbol {
    /// A function that can be [launched](crate::launch).
    Kernel(Kernel),
    /// A global variable, which lasts as long as its program.
    Global(Global),
}

/// A kernel, which keeps its program's code loaded.
pub struct Kernel {
    pub(crate) device: &'static Device,
    pub(crate) function: Arc<dyn Function>,
}

impl Program {
    /// Copies an image for `device`, or the best one from each unit of a container.
    ///
    /// A single image is loaded now. Of several, each is loaded when one of its symbols is asked for.
    ///
    /// # Safety
    /// The images' constructors and destructors are sound.
    pub unsafe fn new(device: &'static Device, bytes: &Bytes) -> Result<Self> {
        let (first, others) = images_for(device, bytes)?;
        let is_alone = others.is_empty();
        let mut program = Self {
            device,
            variables: Variables::default(),
            functions: Mutex::default(),
            units: Vec::new(),
            owners: BTreeMap::new(),
            damage: others
                .iter()
                .find_map(|other| other.as_ref().err().cloned()),
        };
        for image in [first].into_iter().chain(others.into_iter().flatten()) {
            for (kind, name) in names::defined_in(&image.code) {
                let owner = program.owners.entry((kind, name.into()));
                owner.or_insert(program.units.len());
            }
            let mut unit = Unit::default();
            if is_alone {
                // SAFETY: the image has been checked, and the caller vouches for its code.
                let module = unsafe { device.backend.load(&image.whole) }?;
                unit.module.get_or_init(|| module);
            } else {
                unit.image = storage::copy(&image.whole)?;
            }
            program.units.push(unit);
        }
        Ok(program)
    }

    /// Whether [`Self::new`] would find an image for the device. It loads nothing.
    pub fn is_valid(device: &Device, bytes: &Bytes) -> Result<bool> {
        match images_for(device, bytes) {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == ErrorKind::InvalidBinary => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The symbol name of each kernel, in order. It loads nothing.
    pub fn kernel_names(&self) -> Vec<&[u8]> {
        let kernels = self
            .owners
            .keys()
            .filter(|(kind, _)| *kind == SymbolKind::Kernel);
        kernels.map(|(_, name)| &name[..]).collect()
    }

    /// The kernel with this symbol name or else this demangled name, and its symbol name.
    pub fn kernel_called<'a>(&'a self, name: &'a str) -> Result<(Symbol, &'a [u8])> {
        let missed = match self.symbol(name.as_bytes(), SymbolKind::Kernel) {
            Err(error) if error.kind() == ErrorKind::NotFound => error,
            found => return Ok((found?, name.as_bytes())),
        };
        match names::find_readable(&self.kernel_names(), name) {
            Ok(mangled) => Ok((self.symbol(mangled, SymbolKind::Kernel)?, mangled)),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(missed),
            Err(ambiguity) => Err(ambiguity),
        }
    }

    /// Finds a kernel or a variable that the program itself defines.
    pub fn symbol(&self, name: &[u8], kind: SymbolKind) -> Result<Symbol> {
        match kind {
            SymbolKind::Kernel => {
                let device = self.device;
                let function = self.function(name)?;
                Ok(Symbol::Kernel(Kernel { device, function }))
            }
            SymbolKind::Global => self.global(name).map(Symbol::Global),
        }
    }

    /// Finds a variable that the program itself defines.
    pub(crate) fn global(&self, name: &[u8]) -> Result<Global> {
        let global = self.module_with(SymbolKind::Global, name)?.global(name)?;
        self.variables.add(self.device, &global);
        Ok(global)
    }

    fn function(&self, name: &[u8]) -> Result<Arc<dyn Function>> {
        // No lock is held: the search may wait for a `dlopen`, whose constructors may call this.
        let found = Arc::clone(self.module_with(SymbolKind::Kernel, name)?).function(name)?;
        let mut functions = self.functions.lock();
        Ok(Arc::clone(functions.entry(name.into()).or_insert(found)))
    }

    fn module_with(&self, kind: SymbolKind, name: &[u8]) -> Result<&Arc<dyn Module>> {
        let unit = match self.owners.get(&(kind, name.into())) {
            Some(&index) => &self.units[index],
            // Its loader has the last word.
            None if self.units.len() == 1 && self.damage.is_none() => &self.units[0],
            None => return Err(self.lacks(kind, name)),
        };
        if let Some(module) = unit.module.get() {
            return Ok(module);
        }
        // SAFETY: the image has been checked, and the caller of `new` has vouched for its code.
        let module = unsafe { self.device.backend.load(&unit.image) }?;
        Ok(unit.module.get_or_init(|| module))
    }

    fn lacks(&self, kind: SymbolKind, name: &[u8]) -> Error {
        let noun = match kind {
            SymbolKind::Kernel => "kernel",
            SymbolKind::Global => "variable",
        };
        let missing = Error::no_such_symbol(noun, name);
        match &self.damage {
            Some(damage) => {
                let message = format!("{missing}, but a part of it cannot be read: {damage}");
                Error::new(missing.kind(), message)
            }
            None => missing,
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // A pending copy or fill may name one of the program's variables.
        for module in self.units.iter().filter_map(|unit| unit.module.get()) {
            worker::keep_for_pending_work(module);
        }
    }
}
