//! What the walker, the rewriter and the jobs need to know of a kind of container.
//!
//! Each kind has one [`Container`], in its own module. No other code asks which kind it has.

use super::budget::Budget;
use super::{Edit, Entry, Record, ccob};
use crate::Result;
use crate::storage::{self, Bytes};
use crate::target::Vendor;

/// One kind of container of entries. Start a new one from [`Container::DEFAULTS`].
pub struct Container {
    /// What the JSON and `list --entries` call it.
    pub name: &'static str,
    /// What a message calls it, with its article.
    pub title: &'static str,
    /// How it is recognised and read.
    pub reader: Reader,
    /// How it is written again with other entries.
    pub writer: Writer,
    /// The sections of host files that hold it. PE cuts their names to eight bytes.
    pub sections: &'static [&'static str],
    /// Those that hold it from before the device link.
    pub relocatable_sections: &'static [&'static str],
    /// The extensions of files that should be nothing but this.
    pub extensions: &'static [&'static str],
    /// What it is aligned to among others of its kind.
    pub alignment: u64,
    /// Whose it is, even when it has no entries.
    pub vendor: Option<Vendor>,
    /// Whether LLVM's own tools know it.
    pub is_llvms: bool,
    /// Whether `clang-offload-bundler` writes it.
    pub is_clang_bundle: bool,
    /// Whether it is one piece of code with nothing around it.
    pub is_bare_code: bool,
    /// Whether it is for one target, and its neighbours in the file are for the others.
    pub has_one_target: bool,
    /// Whether it has many entries for one target, any of which may be loaded.
    pub repeats_targets: bool,
    /// Whether a runtime goes by its IDs alone, and so may choose an entry that is empty.
    pub is_chosen_by_id: bool,
    /// Whether a driver is given all of it. A program then starts even if it lacks the GPU.
    pub is_loaded_whole: bool,
    /// Whether an entry may end in a few zeros that are no part of the code.
    pub pads_entries: bool,
    /// Where its code goes to a loader as it is.
    pub is_final: Final,
}

/// How a kind of container is recognised and read.
pub enum Reader {
    /// It states its own length, so others may follow it in a file or a section.
    Bundle {
        /// Its first bytes.
        magic: &'static [u8],
        /// Reads the one that starts some bytes.
        read: fn(&Bytes, &Budget) -> Result<Table>,
    },
    /// It is a whole file.
    File {
        /// Its first bytes. With none, it is looked for only in a file that is meant to be code.
        magic: &'static [u8],
        /// Whether a file that starts with them really is one.
        confirms: fn(&[u8]) -> bool,
        /// Reads the table of each bundle in it.
        read: fn(&Bytes, &Budget) -> Result<Vec<Table>>,
    },
    /// Each entry is a section of a host file.
    HostSections,
}

/// How a kind of container is written again.
pub enum Writer {
    /// As new bytes, in pieces.
    Entries(fn(&Revision<'_>) -> Result<Vec<Bytes>>),
    /// Along with its host file.
    HostSections,
    /// It is not.
    None {
        /// What to do instead of pruning it.
        advice: &'static str,
    },
}

/// Where a container's code must be compiled and linked already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Final {
    /// Everywhere.
    Always,
    /// In a library or an executable. In an object file, the linker is still to come.
    InLinkedFile,
    /// Nowhere, since its runtime compiles what it needs.
    Never,
}

/// What a bundle's own bytes say of it.
pub struct Table {
    /// Its kind, once it is decompressed.
    pub container: &'static Container,
    /// Set if it is compressed as a whole.
    pub compression: Option<ccob::Header>,
    /// How many bytes it takes in its file.
    pub length: usize,
    /// Its key in a kpack archive.
    pub kpack_key: Option<String>,
    /// Its entries.
    pub entries: Vec<Entry>,
}

/// A bundle, with what is to become of each entry.
pub struct Revision<'a> {
    /// The bundle, decompressed.
    pub content: &'a Bytes,
    /// Its entries.
    pub entries: &'a [Entry],
    /// One for each of them.
    pub edits: &'a [&'a Edit],
}

/// What a writer takes.
pub struct Named<'a> {
    /// An entry's ID, or an archive member's name.
    pub name: &'a [u8],
    /// Its bytes.
    pub content: Bytes,
}

impl Container {
    /// A container that can only be read, and has an entry for each target.
    pub const DEFAULTS: Self = Self {
        name: "",
        title: "this kind of container",
        reader: Reader::HostSections,
        writer: Writer::None {
            advice: "build it again for fewer GPUs",
        },
        sections: &[],
        relocatable_sections: &[],
        extensions: &[],
        alignment: 4096,
        vendor: None,
        is_llvms: false,
        is_clang_bundle: false,
        is_bare_code: false,
        has_one_target: false,
        repeats_targets: false,
        is_chosen_by_id: false,
        is_loaded_whole: false,
        pads_entries: false,
        is_final: Final::Never,
    };

    /// What the formats of `clang-offload-bundler` have in common.
    pub(super) const CLANG_BUNDLE: Self = Self {
        title: "a bundle",
        is_llvms: true,
        is_clang_bundle: true,
        is_chosen_by_id: true,
        ..Self::DEFAULTS
    };

    /// Whether its entries can be dropped or replaced.
    pub fn is_writable(&self) -> bool {
        !matches!(self.writer, Writer::None { .. })
    }

    /// Whether its entries are sections of a host file, which is then the bundle.
    pub fn is_host_file(&self) -> bool {
        matches!(self.reader, Reader::HostSections)
    }
}

impl PartialEq for Container {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Table {
    /// The table of a bundle that is not compressed as a whole.
    pub fn new(container: &'static Container, length: usize, entries: Vec<Entry>) -> Self {
        Self {
            container,
            compression: None,
            length,
            kpack_key: None,
            entries,
        }
    }

    /// The same, for a container that stores its entries' IDs.
    pub fn of_records(
        container: &'static Container,
        length: usize,
        records: Vec<Record<'_>>,
    ) -> Result<Self> {
        let mut entries = storage::with_capacity(records.len())?;
        for record in records {
            storage::push(&mut entries, Entry::from(record))?;
        }
        Ok(Self::new(container, length, entries))
    }

    /// How many more bytes than the bundle holds it takes to read each entry.
    ///
    /// Entries may overlap. And choosing among NVIDIA's decodes up to each of them in turn.
    pub(super) fn repeated_work(&self) -> u64 {
        let mut work: u64 = 0;
        for entry in &self.entries {
            let size = if let Some(stream) = entry.stream().filter(|stream| !stream.is_kept()) {
                stream.size()
            } else if entry.vendor() == Some(Vendor::Nvidia) && self.compression.is_some() {
                entry.payload.end
            } else {
                entry.payload.len()
            };
            work = work.saturating_add(size as u64);
        }
        let content_size = self
            .compression
            .map_or(self.length as u64, |header| header.content_size);
        work.saturating_sub(content_size)
    }
}

impl<'a> Revision<'a> {
    /// The entries that are not dropped, with their new bytes.
    pub fn new_entries(&self) -> Vec<Named<'a>> {
        let mut entries = Vec::new();
        for (entry, edit) in self.entries.iter().zip(self.edits) {
            let content = match edit {
                Edit::Drop => continue,
                Edit::Keep | Edit::Repack(_) => self.content.slice(entry.payload.clone()),
                Edit::Replace(new) => new.clone(),
            };
            let name = &entry.id;
            entries.push(Named { name, content });
        }
        entries
    }
}
