//! An open file, and its entries.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use super::Code;
use crate::storage::{self, Bytes, FileReader};
use crate::target::TargetId;
use crate::{Error, Result, format, raw};

/// The code that a runtime would load from `bundle` on the GPU `target`, decompressed.
///
/// This is [`Binary::from_bytes`] on a copy of `bundle`, then [`Binary::select`] and
/// [`Entry::read`]. So it also takes a fatbin or a bare code object. A library has a bundle for
/// each source file, and needs [`Binary::select_all`].
pub fn code_for(bundle: &[u8], target: &str) -> Result<Code> {
    let binary = Binary(raw::Binary::from_bytes(&storage::copy(bundle)?)?);
    binary.select(target)?.read()
}

/// A library, executable, object, archive, bundle, offload binary, fatbin or code object.
///
/// Opening one reads only its tables. A host file without device code has no entries, and a file of
/// no known format is an error.
pub struct Binary(raw::Binary);

/// The code for one target in a [`Binary`], not yet read.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    binary: &'a raw::Binary,
    index: usize,
}

impl Binary {
    /// Reads a whole file into memory.
    ///
    /// The members of a thin archive and the kpack archives of a split library are read too.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        raw::Binary::open(path.as_ref(), FileReader::COPYING).map(Self)
    }

    /// Like [`Self::open`], but maps the files, which is much cheaper for a large library.
    ///
    /// # Safety
    /// No process writes to those files or shortens them, until the binary and all [`Code`] that
    /// was read from it have been dropped.
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: passed on to the caller.
        let files = unsafe { FileReader::mapping() };
        raw::Binary::open(path.as_ref(), files).map(Self)
    }

    /// Takes a file's content without copying it: a `Vec<u8>`, an `Arc<[u8]>`, the result of
    /// `include_bytes!` and so on.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        raw::Binary::from_bytes(&Bytes::from_owner(bytes)).map(Self)
    }

    /// Every entry of every bundle, in file order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = Entry<'_>> + DoubleEndedIterator {
        let count = self.0.entries().len();
        (0..count).map(|index| self.entry(index))
    }

    /// The entry that suits the GPU `target` best. Of equally good ones, it is the first.
    ///
    /// | GPU | Example | Choice |
    /// | --- | --- | --- |
    /// | AMD | `gfx90a:sramecc+:xnack-` | The most specific code that runs, else generic code, else SPIR-V |
    /// | NVIDIA | `sm_90` | The nearest cubin that runs, else the nearest PTX |
    ///
    /// `target` is a GPU's full ID, so `gfx90a` alone does not find code for `gfx90a:xnack-`.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound), with the targets that are there, if none suits.
    pub fn select(&self, target: &str) -> Result<Entry<'_>> {
        let index = self.0.select(None, &parse_target(target)?)?;
        Ok(self.entry(index))
    }

    /// All of a GPU's code in a library: what [`Self::select`] would choose for each source file.
    ///
    /// A source file that has nothing for the GPU is left out.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound), if that leaves nothing.
    pub fn select_all(&self, target: &str) -> Result<Vec<Entry<'_>>> {
        let indexes = self.0.select_all(&parse_target(target)?)?;
        storage::collect(indexes.into_iter().map(|index| Ok(self.entry(index))))
    }

    fn entry(&self, index: usize) -> Entry<'_> {
        let binary = &self.0;
        Entry { binary, index }
    }
}

fn parse_target(text: &str) -> Result<TargetId> {
    TargetId::typed(text).map_err(Error::invalid_argument)
}

impl<'a> Entry<'a> {
    /// Its ID, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. Invalid UTF-8 is replaced.
    pub fn id(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(&self.stored().id)
    }

    /// What it is for: a GPU such as `gfx90a:xnack-` or `sm_90`, a triple, or `host`.
    pub fn target(&self) -> String {
        self.stored().target_name()
    }

    /// Whether it is for a device, and not empty. Most bundles also have an empty entry for the host.
    pub fn is_device_code(&self) -> bool {
        self.stored().is_device_code()
    }

    /// Which of the binary's bundles holds it, counted from 0.
    pub fn bundle(&self) -> usize {
        let (address, _) = self.binary.entry(self.index);
        address.bundle
    }

    /// The size of what [`Self::read`] gives, found without decompressing anything.
    ///
    /// It can fail only for the host's entry of an object bundle, which has to be put together.
    pub fn size(&self) -> Result<usize> {
        Ok(self.binary.details(self.index)?.size)
    }

    /// Its bytes. They are not copied if the binary holds them uncompressed.
    ///
    /// A compressed bundle is decoded only as far as this entry, so its hash is not checked. Reading
    /// a second entry decodes all of it, and the binary keeps that until another one is read from.
    pub fn read(&self) -> Result<Code> {
        self.binary.read(self.index).map(Code)
    }

    fn stored(&self) -> &'a format::Entry {
        let (_, entry) = self.binary.entry(self.index);
        entry
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Binary")
            .field("entries", &self.entries().len())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Entry")
            .field("bundle", &self.bundle())
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}
