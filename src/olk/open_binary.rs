//! What an `olk_binary_t` stands for: a [`Binary`], and the C strings that its entries point to.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Arc;

use offloadkit_core::format::Entry;
use offloadkit_core::format::ccob::Method;
use offloadkit_core::raw::Binary;
use offloadkit_core::storage::{self};
use offloadkit_core::text::c_string;

use super::abi::olk_compression_t::*;
use super::abi::olk_status_t::OLK_INVALID_ARGUMENT;
use super::abi::{olk_binary_t, olk_entry_t};
use super::{Failure, Result};
use crate::handles::{Handles, Kind};

static BINARIES: Handles<OpenBinary> = Handles::new(Kind::Binary);

/// A binary that a C caller has open.
pub struct OpenBinary {
    pub binary: Binary,
    /// One for each entry. They are made at once, so that describing an entry takes no lock.
    names: Vec<EntryNames>,
    /// One for each bundle.
    kpack_keys: Vec<Option<CString>>,
}

struct EntryNames {
    id: CString,
    target: CString,
}

impl OpenBinary {
    /// Gives `binary` a handle, which keeps it until [`Self::close`].
    pub fn register(binary: Binary) -> Result<olk_binary_t> {
        let mut names = storage::with_capacity(binary.entries().len())?;
        for entry in binary.entries() {
            storage::push(&mut names, EntryNames::of(entry))?;
        }
        let kpack_keys = storage::collect(binary.kpack_keys().map(|key| Ok(key.map(c_string))))?;
        Ok(BINARIES.insert(Self {
            binary,
            names,
            kpack_keys,
        })?)
    }

    /// The binary behind a handle, which may be any number.
    pub fn get(handle: olk_binary_t) -> Result<Arc<Self>> {
        BINARIES.get(handle).ok_or_else(not_open)
    }

    /// Ends a handle. Calls that other threads have begun with it still finish.
    pub fn close(handle: olk_binary_t) -> Result<()> {
        if !BINARIES.remove(handle) {
            return Err(not_open());
        }
        Ok(())
    }

    /// An entry as C sees it. Its pointers last as long as `self`.
    pub fn describe(&self, index: usize) -> Result<olk_entry_t> {
        let details = self.binary.details(index)?;
        let names = &self.names[index];
        let data = match details.view {
            Some(bytes) => bytes.as_ptr().cast(),
            None => ptr::null(),
        };
        let compression = match details.compression {
            None => OLK_COMPRESSION_NONE,
            Some(Method::Zlib) => OLK_COMPRESSION_ZLIB,
            Some(Method::Zstd) => OLK_COMPRESSION_ZSTD,
            Some(Method::Lz4) => OLK_COMPRESSION_LZ4,
            Some(Method::Xz) => OLK_COMPRESSION_XZ,
        };
        Ok(olk_entry_t {
            struct_size: size_of::<olk_entry_t>(),
            bundle: details.bundle,
            id: names.id.as_ptr(),
            target: names.target.as_ptr(),
            size: details.size,
            data,
            compression,
        })
    }

    /// An entry's key, if it lies in a kpack archive.
    pub fn kpack_key(&self, index: usize) -> Result<Option<&CStr>> {
        let bundle = self.binary.details(index)?.bundle;
        Ok(self.kpack_keys[bundle].as_deref())
    }
}

impl EntryNames {
    fn of(entry: &Entry) -> Self {
        Self {
            id: c_string(&entry.id),
            target: c_string(entry.target_name()),
        }
    }
}

fn not_open() -> Failure {
    Failure::new(OLK_INVALID_ARGUMENT, "not the handle of an open binary")
}
