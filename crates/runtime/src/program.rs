//! Programs, from a device's own image or from any container that holds one, and their symbols.

use std::cmp::Reverse;
use std::sync::Arc;

use super::backend::{Kernel, Module};
use super::{Code, Device, Result};
use offloadkit_core::format::{self, FileKind, Scope, select};
use offloadkit_core::storage::Bytes;

pub struct Program {
    pub device: &'static Device,
    module: Arc<dyn Module>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Kernel,
    Global,
}

pub enum Symbol {
    Kernel(&'static Device, Arc<dyn Kernel>),
    Global { address: usize, size: usize },
}

impl Program {
    pub fn new(device: &'static Device, bytes: &Bytes) -> Result<Self> {
        Ok(Self {
            device,
            module: device.backend.load(&image_for(device, bytes)?)?,
        })
    }

    /// Whether [`Self::new`] would find an image for the device.
    pub fn is_valid(device: &Device, bytes: &Bytes) -> Result<bool> {
        match image_for(device, bytes) {
            Err(error) if error.code() != Code::InvalidBinary => Err(error),
            image => Ok(image.is_ok()),
        }
    }

    pub fn symbol(&self, name: &[u8], kind: SymbolKind) -> Result<Symbol> {
        Ok(match kind {
            SymbolKind::Kernel => {
                Symbol::Kernel(self.device, Arc::clone(&self.module).kernel(name)?)
            }
            SymbolKind::Global => self
                .module
                .global(name)
                .map(|(address, size)| Symbol::Global { address, size })?,
        })
    }
}

/// A pending copy or fill may name one of the program's variables.
impl Drop for Program {
    fn drop(&mut self) {
        super::worker::keep_for_pending_work(&self.module);
    }
}

fn image_for(device: &Device, bytes: &Bytes) -> Result<Bytes> {
    Code::InvalidBinary.unless(!bytes.is_empty(), "the image is empty")?;
    let contents = format::walk(
        bytes,
        Scope {
            ignores_tail: true,
            ..Scope::EVERYTHING
        },
    );
    let bundles = contents
        .as_ref()
        .map_or(&[][..], |contents| &contents.bundles);
    let mut candidates: Vec<_> = (select::entries(bundles)
        .filter(|(_, entry)| !entry.payload.is_empty()))
    .filter_map(|(address, entry)| {
        Some((
            Reverse(device.backend.rank(entry.parsed.as_ref()?)?),
            address,
        ))
    })
    .collect();
    candidates.sort_unstable();

    // A host library may carry GPU code and still be the host's image itself.
    let is_container = contents
        .as_ref()
        .map_or(!format::is_host_file(bytes), |contents| {
            contents.kind == FileKind::Bundles
        });
    let mut fault = None;
    if !is_container {
        match device.backend.check_image(bytes) {
            Ok(()) => return Ok(bytes.clone()),
            Err(error) if bundles.is_empty() => {
                return Err(contents.err().map_or(error, Into::into));
            }
            Err(_) => {}
        }
    }
    for (_, address) in candidates {
        let (bundle, entry) = address.of(bundles);
        let image = bundle.read_one(entry)?;
        match device.backend.check_image(&image) {
            Ok(()) => return Ok(image),
            Err(error) => fault = fault.or(Some(error)),
        }
    }
    let present = select::describe(&select::targets(bundles));
    contents?;
    Err(fault.unwrap_or_else(|| {
        Code::InvalidBinary.because(format!(
            "there is no code for {}; the image has {present}",
            device.properties().name
        ))
    }))
}
