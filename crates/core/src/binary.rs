//! An open file of any format, as one numbered list of entries.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::choose::{Coverage, explain_miss};
use crate::code_object::Elf;
use crate::format::ccob::Method;
use crate::format::select::{self, Address};
use crate::format::{self, Bundle, Entry, Origin, Scope, Unit, kpack};
use crate::machine::Machine;
use crate::storage::{self, Bytes, FileReader};
use crate::target::{TargetId, Vendor};
use crate::{Error, Result};

/// What a target's name takes in the list of those present, beyond its text.
const MEMORY_FOR_A_NAME: usize = 128;
/// How often that text is copied on its way into an error.
const NAME_COPIES: usize = 6;

/// A library, executable, object, archive, bundle or code object, with its tables read.
///
/// Entries are numbered from 0, in file order, through all bundles.
pub struct Binary {
    /// The file that errors name, if there is one.
    path: Option<PathBuf>,
    bundles: Vec<Bundle>,
    units: Vec<Unit>,
    /// Set if its code lies in kpack archives.
    kpack: Option<kpack::Reference>,
    /// Where each entry is, by its number.
    addresses: Vec<Address>,
    /// Spares a caller who reads a compressed bundle's entries in turn a decoding for each.
    last_bundle: Mutex<Option<LastBundle>>,
    /// Spares a caller who asks for the metadata's size, and then for its text, a second parse.
    last_metadata: Mutex<Option<LastMetadata>>,
}

/// What is known of an entry without decompressing it.
pub struct EntryDetails {
    /// Which bundle holds it, counted from 0.
    pub bundle: usize,
    /// The size of what [`Binary::read`] gives.
    pub size: usize,
    /// Its bytes, if the binary holds them as they are.
    pub view: Option<Bytes>,
    /// How it is compressed, by itself or with its bundle.
    pub compression: Option<Method>,
}

/// The compressed bundle that was read last.
struct LastBundle {
    /// The entry that was read from it.
    address: Address,
    /// The bytes of all its entries, kept only once a second one is read: most callers want one.
    contents: Option<Vec<Bytes>>,
}

struct LastMetadata {
    entry: usize,
    json: Bytes,
}

impl Binary {
    /// Opens a file. `files` reads it, and a thin archive's members or a split library's archives.
    pub fn open(path: &Path, files: FileReader) -> Result<Self> {
        let bytes = files.read(path)?;
        let origin = Origin { path, files };
        Self::new(&bytes, Some(origin)).map_err(|error| error.in_file(path))
    }

    /// Opens the content of a file, without copying it.
    pub fn from_bytes(bytes: &Bytes) -> Result<Self> {
        Self::new(bytes, None)
    }

    fn new(bytes: &Bytes, origin: Option<Origin<'_>>) -> Result<Self> {
        let scope = Scope {
            origin,
            ..Scope::EVERYTHING
        };
        let mut tree = format::walk(bytes, scope)?;
        if let (Some(origin), Some(_)) = (origin, &tree.kpack) {
            kpack::Finder::new(origin.files).follow(&mut tree, origin.path)?;
        }
        let kpack = tree.kpack.take();
        let units = tree.units();
        let bundles = tree.into_bundles()?;
        if bundles.is_empty()
            && let Some(complaint) = kpack.iter().flat_map(kpack::Reference::complaints).next()
        {
            return Err(Error::unsupported(complaint));
        }
        let addresses =
            storage::collect(select::entries(&bundles).map(|(address, _)| Ok(address)))?;
        Ok(Self {
            path: origin.map(|origin| origin.path.into()),
            bundles,
            units,
            kpack,
            addresses,
            last_bundle: Mutex::new(None),
            last_metadata: Mutex::new(None),
        })
    }

    /// The entries, in the order of their numbers.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.addresses.iter().map(|address| {
            let (_, entry) = address.of(&self.bundles);
            entry
        })
    }

    /// An entry and its place. There must be one with this number.
    pub(crate) fn entry(&self, index: usize) -> (Address, &Entry) {
        let address = self.addresses[index];
        let (_, entry) = address.of(&self.bundles);
        (address, entry)
    }

    /// Each bundle's key in kpack archives, if it has one.
    pub fn kpack_keys(&self) -> impl Iterator<Item = Option<&str>> {
        self.bundles
            .iter()
            .map(|bundle| bundle.kpack_key.as_deref())
    }

    /// Describes an entry without decompressing it.
    pub fn details(&self, index: usize) -> Result<EntryDetails> {
        let address = self.address(index)?;
        let (bundle, entry) = address.of(&self.bundles);
        let size = bundle.size_of(entry).map_err(|error| self.locate(error))?;
        Ok(EntryDetails {
            bundle: address.bundle,
            size,
            view: bundle.view(entry),
            compression: bundle.method_of(entry),
        })
    }

    /// An entry's bytes. A compressed bundle's hash is not checked.
    pub fn read(&self, index: usize) -> Result<Bytes> {
        let address = self.address(index)?;
        let (bundle, entry) = address.of(&self.bundles);
        let content = if bundle.compression.is_none() || entry.payload.is_empty() {
            bundle.read_one(entry)
        } else {
            self.decompress(address)
        };
        content.map_err(|error| self.locate(error))
    }

    /// No lock is held while decoding, so threads do not wait for each other.
    fn decompress(&self, address: Address) -> Result<Bytes> {
        let (bundle, entry) = address.of(&self.bundles);
        let mut is_second_entry = false;
        if let Some(last) = &*self.last_bundle.lock()
            && last.address.bundle == address.bundle
        {
            if let Some(contents) = &last.contents {
                return Ok(contents[address.entry].clone());
            }
            is_second_entry = last.address != address;
        }

        let mut contents = None;
        if is_second_entry {
            let all_entries: Vec<&Entry> = bundle.entries.iter().collect();
            // Damage beyond the wanted entry must not keep that entry from being read.
            contents = bundle.read_briefly(&all_entries).ok();
        }
        let content = match &contents {
            Some(contents) => contents[address.entry].clone(),
            None => bundle.read_briefly(&[entry])?.remove(0),
        };
        *self.last_bundle.lock() = Some(LastBundle { address, contents });
        Ok(content)
    }

    /// The merged metadata of an entry that is an AMDGPU code object, as JSON.
    pub fn metadata_json(&self, index: usize) -> Result<Bytes> {
        if let Some(last) = &*self.last_metadata.lock()
            && last.entry == index
        {
            return Ok(last.json.clone());
        }
        let address = self.address(index)?;
        let content = self.read(index)?;
        let json = metadata_json_of(&content)
            .map_err(|error| self.locate(error.within(format_args!("entry {address}"))))?;
        *self.last_metadata.lock() = Some(LastMetadata {
            entry: index,
            json: json.clone(),
        });
        Ok(json)
    }

    /// The number of the entry that a runtime would load on `device`, from one bundle or from all.
    pub fn select(&self, bundle: Option<usize>, device: &TargetId) -> Result<usize> {
        let machine = Machine::new(device.clone());
        let coverage = match bundle {
            Some(index) => {
                self.bundle(index)?;
                Coverage::of(&self.bundles, &[Unit::alone(index..index + 1)], &machine)
            }
            None => Coverage::of(&self.bundles, &self.units, &machine),
        };
        let best = coverage.best(&self.bundles);
        match best.and_then(|address| self.number_of_code(address)) {
            Some(number) => Ok(number),
            None => Err(self.miss(bundle, &machine)?),
        }
    }

    /// The numbers of all the entries that a runtime would load on `device`, in file order.
    ///
    /// A library has one for each source file. Having none is an error.
    pub fn select_all(&self, device: &TargetId) -> Result<Vec<usize>> {
        let machine = Machine::new(device.clone());
        let coverage = Coverage::of(&self.bundles, &self.units, &machine);
        let numbers = coverage
            .entries()
            .filter_map(|address| self.number_of_code(address));
        let numbers = storage::collect(numbers.map(Ok))?;
        if numbers.is_empty() {
            return Err(self.miss(None, &machine)?);
        }
        Ok(numbers)
    }

    /// The number of the entry at `address`, unless that is empty.
    fn number_of_code(&self, address: Address) -> Option<usize> {
        let (_, entry) = address.of(&self.bundles);
        let number = self.addresses.partition_point(|other| *other < address);
        entry.is_device_code().then_some(number)
    }

    /// The error for finding no code in one bundle, or in all. Making it may run out of memory.
    fn miss(&self, bundle: Option<usize>, machine: &Machine) -> Result<Error> {
        let name_size = |entry: &Entry| MEMORY_FOR_A_NAME + NAME_COPIES * entry.id.len();
        storage::check_free(self.entries().map(name_size).sum())?;
        let mut cause = match bundle {
            Some(index) => explain_miss(
                &self.bundles[index..=index],
                machine,
                &format!("bundle {index}"),
            ),
            None => explain_miss(&self.bundles, machine, "the binary"),
        };
        if let Some(reference) = &self.kpack
            && machine.target.vendor() != Some(Vendor::Nvidia)
        {
            for reason in reference.explain_miss(&machine.target) {
                cause += &format!("; {reason}");
            }
        }
        Ok(Error::not_found(cause))
    }

    fn bundle(&self, index: usize) -> Result<&Bundle> {
        match self.bundles.get(index) {
            Some(bundle) => Ok(bundle),
            None => Err(out_of_range("bundle", index, self.bundles.len())),
        }
    }

    fn address(&self, index: usize) -> Result<Address> {
        match self.addresses.get(index) {
            Some(&address) => Ok(address),
            None => Err(out_of_range("entry", index, self.addresses.len())),
        }
    }

    /// Adds the file's name to an error.
    fn locate(&self, error: Error) -> Error {
        match &self.path {
            Some(path) => error.in_file(path),
            None => error,
        }
    }
}

fn metadata_json_of(code_object: &[u8]) -> Result<Bytes> {
    let document = Elf::parse(code_object)?.metadata()?;
    Ok(document.to_json()?.into())
}

fn out_of_range(noun: &str, index: usize, count: usize) -> Error {
    let cause = format_args!("there is no {noun} {index}: the binary has {count}");
    Error::invalid_argument(cause)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const ENTRIES_IN_A_BUNDLE: usize = 5;
    const GFX1100_ENTRY: usize = 1;

    /// One bundle compressed, and then the same again plain.
    fn two_bundles() -> Binary {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../capi-tests/fixtures");
        let files = ["sample.hipfb", "plain.hipfb"];
        let contents = files.map(|name| std::fs::read(folder.join(name)).unwrap());
        Binary::from_bytes(&contents.concat().into()).unwrap()
    }

    #[test]
    fn entries_are_numbered_through_all_bundles() {
        let binary = two_bundles();
        let gpu = TargetId::new("gfx1100");
        assert_eq!(binary.entries().len(), 2 * ENTRIES_IN_A_BUNDLE);
        assert_eq!(binary.select(None, &gpu).unwrap(), GFX1100_ENTRY);
        let in_second_bundle = binary.select(Some(1), &gpu).unwrap();
        assert_eq!(in_second_bundle, ENTRIES_IN_A_BUNDLE + GFX1100_ENTRY);
    }

    #[test]
    fn each_source_files_offload_binary_is_selected() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../capi-tests/fixtures");
        let for_two_gpus = std::fs::read(folder.join("offload-v1.bin")).unwrap();
        let binary = Binary::from_bytes(&for_two_gpus.repeat(2).into()).unwrap();
        let selected = binary.select_all(&TargetId::new("gfx906")).unwrap();
        assert_eq!(selected, [0, 2]);
    }

    #[test]
    fn a_compressed_entry_is_the_same_on_every_reading() {
        let binary = two_bundles();
        for index in [1, 4, 2, 1] {
            let plain = binary.details(ENTRIES_IN_A_BUNDLE + index).unwrap();
            assert_eq!(binary.read(index).unwrap(), plain.view.unwrap());
        }
    }

    #[test]
    fn a_bundle_stays_decoded_only_once_a_second_entry_is_read() {
        let binary = two_bundles();
        let is_kept = || {
            let last = binary.last_bundle.lock();
            last.as_ref().unwrap().contents.is_some()
        };
        binary.read(GFX1100_ENTRY).unwrap();
        binary.metadata_json(GFX1100_ENTRY).unwrap();
        binary.read(GFX1100_ENTRY).unwrap();
        assert!(!is_kept());

        binary.read(GFX1100_ENTRY + 1).unwrap();
        assert!(is_kept());
    }

    #[test]
    fn each_entry_has_its_own_metadata() {
        let binary = two_bundles();
        let first = binary.metadata_json(GFX1100_ENTRY).unwrap();
        assert_ne!(binary.metadata_json(GFX1100_ENTRY + 1).unwrap(), first);
        assert_eq!(binary.metadata_json(GFX1100_ENTRY).unwrap(), first);
    }

    #[test]
    fn a_missing_target_is_told_from_a_bad_index() {
        let binary = two_bundles();
        let gpu = TargetId::new("gfx1103");
        let kind = |bundle| binary.select(Some(bundle), &gpu).unwrap_err().kind();
        assert_eq!(kind(0), ErrorKind::NotFound);
        assert_eq!(kind(2), ErrorKind::InvalidArgument);
    }
}
