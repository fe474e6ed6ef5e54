//! An open binary: its entries in one list, with the C strings that describe them.

use std::ffi::CString;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::abi::{olk_compression_t::*, olk_entry_t, olk_status_t::*};
use super::{Failure, Result};
use offloadkit_core::Error;
use offloadkit_core::code_object::Elf;
use offloadkit_core::format::ccob::Method;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{self, Bundle, Scope};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::TargetId;
use offloadkit_core::text::{c_string, printable};

pub struct Binary {
    path: Option<PathBuf>,
    bundles: Vec<Bundle>,
    entries: Vec<(Address, CString, CString)>,
    recent: Mutex<Recent>,
}

/// Spares a caller who reads a compressed bundle's entries in turn, or asks for a size first, the same work again.
#[derive(Default)]
struct Recent {
    /// The bundle last read and, from its second reading on, all its entries.
    bundle: Option<(usize, Vec<Bytes>)>,
    metadata: Option<(usize, Bytes)>,
}

impl Binary {
    pub fn open(bytes: &Bytes, origin: Option<format::Origin<'_>>) -> Result<Self> {
        let path = origin.map(|origin| origin.path);
        let locate = |error: Error| path.into_iter().fold(error, Error::in_file);
        let bundles = format::walk(
            bytes,
            Scope {
                origin,
                ..Scope::EVERYTHING
            },
        )
        .and_then(format::Contents::into_bundles)
        .map_err(locate)?;
        let entries = select::entries(&bundles)
            .map(|(address, entry)| (address, c_string(&entry.id), c_string(entry.target_name())))
            .collect();
        Ok(Self {
            path: path.map(Into::into),
            bundles,
            entries,
            recent: Mutex::default(),
        })
    }

    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    pub fn describe(&self, index: usize) -> Result<olk_entry_t> {
        let (address, id, target) = self.entry(index)?;
        let (bundle, entry) = address.of(&self.bundles);
        Ok(olk_entry_t {
            struct_size: size_of::<olk_entry_t>(),
            bundle: address.bundle,
            id: id.as_ptr(),
            target: target.as_ptr(),
            size: bundle.size_of(entry).map_err(|error| self.locate(error))?,
            data: bundle
                .view(entry)
                .map_or(std::ptr::null(), |bytes| bytes.as_ptr().cast()),
            compression: match bundle.compression.map(|header| header.method) {
                None => OLK_COMPRESSION_NONE,
                Some(Method::Zlib) => OLK_COMPRESSION_ZLIB,
                Some(Method::Zstd) => OLK_COMPRESSION_ZSTD,
            },
        })
    }

    pub fn read(&self, index: usize) -> Result<Bytes> {
        let address = self.entry(index)?.0;
        let (bundle, entry) = address.of(&self.bundles);
        if bundle.compression.is_none() || entry.payload.is_empty() {
            return bundle.read_one(entry).map_err(|error| self.locate(error));
        }
        let again = self
            .recent
            .lock()
            .bundle
            .as_ref()
            .filter(|(last, _)| *last == address.bundle)
            .map(|(_, all)| all.get(address.entry).cloned());
        let (content, all) = match again {
            Some(Some(content)) => return Ok(content),
            Some(None)
                if let Ok(all) =
                    bundle.read_briefly(&bundle.entries.iter().collect::<Vec<_>>()) =>
            {
                (all[address.entry].clone(), all)
            }
            _ => (
                bundle
                    .read_briefly(&[entry])
                    .map_err(|error| self.locate(error))?
                    .remove(0),
                Vec::new(),
            ),
        };
        self.recent.lock().bundle = Some((address.bundle, all));
        Ok(content)
    }

    /// As JSON, with a NUL.
    pub fn metadata(&self, index: usize) -> Result<Bytes> {
        if let Some((_, json)) = self
            .recent
            .lock()
            .metadata
            .as_ref()
            .filter(|(last, _)| *last == index)
        {
            return Ok(json.clone());
        }
        let content = self.read(index)?;
        let within = |error: Error| {
            self.locate(error.within(format_args!("entry {}", self.entries[index].0)))
        };
        let json = Elf::parse(&content)
            .and_then(|elf| elf.metadata()?.to_json())
            .map_err(within)?;
        let json = Bytes::from([json, vec![0]].concat());
        self.recent.lock().metadata = Some((index, json.clone()));
        Ok(json)
    }

    pub fn select(&self, bundle: Option<usize>, target: &str) -> Result<usize> {
        let target = TargetId::typed(target)
            .map_err(|fault| Failure(OLK_INVALID_ARGUMENT, printable(fault)))?;
        let bundles = match bundle {
            Some(index) => self
                .bundles
                .get(index..=index)
                .ok_or_else(|| out_of_range("bundle", index, self.bundles.len()))?,
            None => &self.bundles,
        };
        let Some(best) = select::best(bundles, &target) else {
            let (wanted, present) = (
                printable(target.as_str()),
                select::describe(&select::targets(bundles)),
            );
            let holder =
                bundle.map_or_else(|| "the binary".into(), |index| format!("bundle {index}"));
            return Err(Failure(
                OLK_NOT_FOUND,
                format!("there is no code for {wanted}; {holder} has {present}"),
            ));
        };
        let best = Address {
            bundle: best.bundle + bundle.unwrap_or(0),
            ..best
        };
        Ok(self
            .entries
            .partition_point(|(address, ..)| *address < best))
    }

    fn entry(&self, index: usize) -> Result<&(Address, CString, CString)> {
        self.entries
            .get(index)
            .ok_or_else(|| out_of_range("entry", index, self.entries.len()))
    }

    fn locate(&self, error: Error) -> Failure {
        self.path
            .as_deref()
            .into_iter()
            .fold(error, Error::in_file)
            .into()
    }
}

fn out_of_range(noun: &str, index: usize, count: usize) -> Failure {
    Failure(
        OLK_INVALID_ARGUMENT,
        format!("there is no {noun} {index}: the binary has {count}"),
    )
}
