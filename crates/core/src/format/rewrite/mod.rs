//! The one way to change a file: [`rewrite`] its tree with some [`Edits`].
//!
//! First each bundle is rebuilt by itself, and then each container is put together again around
//! its new bundles. The result is a list of pieces, most of them views of the old file.

mod assemble;
mod rebuild;

use std::collections::{BTreeMap, BTreeSet};

use super::select::{self, Address};
use super::{Bundle, Contents, Edit};
use crate::Result;
use crate::storage::Bytes;
pub use rebuild::{Rebuild, Rebuilt};

/// All the changes to one file.
pub struct Edits {
    /// An entry that is not listed here is kept.
    pub entries: BTreeMap<Address, Edit>,
    /// The indexes of the bundles that stay byte for byte, whatever the other fields say.
    pub exempt: BTreeSet<usize>,
    /// Whether to compress clang's bundles that are not compressed yet, and to rewrite version 1.
    pub compress: bool,
    /// A zstd level for every compressed bundle, even one that does not otherwise change.
    pub level: Option<i32>,
}

impl Edits {
    /// No change at all.
    pub const NONE: Self = Self {
        entries: BTreeMap::new(),
        exempt: BTreeSet::new(),
        compress: false,
        level: None,
    };

    /// What becomes of the entry at `address`.
    pub fn of(&self, address: Address) -> &Edit {
        match self.entries.get(&address) {
            Some(edit) if !self.exempt.contains(&address.bundle) => edit,
            _ => &Edit::Keep,
        }
    }

    /// Whether one of clang's bundles must be compressed anew even if all its entries stay.
    pub fn change_form_of(&self, bundle: &Bundle) -> bool {
        let Some(header) = bundle.compression else {
            return self.compress;
        };
        // A header does not record its level, and no runtime reads version 1.
        self.level.is_some() || (self.compress && header.version == 1)
    }

    /// Whether the bundle with this index is copied unread. A section of such bundles is too.
    pub fn leave_alone(&self, index: usize, bundle: &Bundle) -> bool {
        let mut entries = select::entries_of(index, bundle);
        let keeps_all = entries.all(|(address, _)| *self.of(address) == Edit::Keep);
        let may_be_compressed = bundle.container.is_clang_bundle && bundle.can_change();
        self.exempt.contains(&index) || (keeps_all && !may_be_compressed)
    }
}

/// Decides where and when bundles are rebuilt, which is nearly all the work of a rewrite.
pub trait Schedule {
    /// Runs every task, and gives each one's pieces, in the tasks' order.
    fn run_all(&self, tasks: &[Rebuild<'_>]) -> Result<Vec<Vec<Bytes>>>;
}

/// Rebuilds one bundle after another on the calling thread, and keeps them all in memory.
pub struct InTurn;

impl Schedule for InTurn {
    fn run_all(&self, tasks: &[Rebuild<'_>]) -> Result<Vec<Vec<Bytes>>> {
        let pieces_of = |task: &Rebuild<'_>| task.run().map(Rebuilt::into_pieces);
        tasks.iter().map(pieces_of).collect()
    }
}

/// The file of `tree` after `edits`, in pieces to be written in turn.
///
/// Gives `None` for a linked file whose new bundles are larger than their section, unless an entry
/// there is replaced. Only for that is the section made to grow.
pub fn rewrite(
    tree: &Contents,
    edits: &Edits,
    schedule: &dyn Schedule,
) -> Result<Option<Vec<Bytes>>> {
    let mut tasks = Vec::new();
    for (index, bundle) in tree.bundles.iter().enumerate() {
        tasks.push(Rebuild::new(index, bundle, edits));
    }
    let rebuilt = schedule.run_all(&tasks)?;
    assemble::file(&tree.root, &tasks, rebuilt)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::samples::{archive_of, bundle_for, compressed, fixture, walked};
    use crate::format::{Named, object_bundle, select};
    use crate::storage::join;

    fn edit(bundle: usize, entry: usize, edit: Edit) -> Edits {
        let mut edits = Edits::NONE;
        edits.entries.insert(Address { bundle, entry }, edit);
        edits
    }

    fn rewritten(file: &Bytes, edits: &Edits) -> Bytes {
        let pieces = rewrite(&walked(file), edits, &InTurn).unwrap();
        join(&pieces.unwrap()).unwrap()
    }

    fn payloads(file: &Bytes) -> Vec<Bytes> {
        let bundles = walked(file).bundles;
        let addresses = select::entries(&bundles).map(|(address, _)| address);
        let contents = select::read(&bundles, addresses).unwrap();
        contents.into_values().collect()
    }

    #[test]
    fn no_edits_give_the_same_bytes() {
        let file = archive_of(&[("k", &compressed(bundle_for(&["gfx906", "gfx90a"])))]);
        assert_eq!(rewritten(&file, &Edits::NONE), file);
    }

    #[test]
    fn an_entry_is_dropped_from_a_nested_archive() {
        let nested = |bundle| archive_of(&[("inner.a", &archive_of(&[("k", &bundle)]))]);
        let before = nested(bundle_for(&["gfx906", "gfx90a"]));
        let after = rewritten(&before, &edit(0, 0, Edit::Drop));
        assert_eq!(after, nested(bundle_for(&["gfx90a"])));
    }

    #[test]
    fn an_entry_of_a_compressed_bundle_is_replaced() {
        let before = compressed(bundle_for(&["gfx906", "gfx90a"]));
        let after = rewritten(&before, &edit(0, 0, Edit::Replace("new".into())));
        assert_eq!(payloads(&after), ["new", "code for gfx90a"]);
        assert!(walked(&after).bundles[0].compression.is_some());
    }

    #[test]
    fn an_entry_of_an_object_bundle_is_replaced_in_its_place() {
        let entry = |id: &'static str| Named {
            name: id.as_bytes(),
            content: "old".into(),
        };
        let entries = [
            entry("hip-amdgcn-amd-amdhsa--gfx906"),
            entry("hip-amdgcn-amd-amdhsa--gfx90a"),
        ];
        let pieces = object_bundle::write(&fixture("tiny.o"), |_| false, &entries).unwrap();
        let before = join(&pieces).unwrap();
        let after = rewritten(&before, &edit(0, 0, Edit::Replace("new".into())));
        assert_eq!(payloads(&after)[..2], ["new", "old"]);
    }

    #[test]
    fn compressing_keeps_every_entry() {
        let before = bundle_for(&["gfx906", "gfx90a"]);
        let mut edits = Edits::NONE;
        edits.compress = true;
        let after = rewritten(&before, &edits);
        assert_eq!(payloads(&after), payloads(&before));
        assert_eq!(walked(&after).bundles[0].compression.unwrap().version, 2);
    }

    #[test]
    fn the_entry_of_a_bare_code_object_cannot_be_dropped() {
        let tree = walked(&fixture("gfx1100.co"));
        let error = rewrite(&tree, &edit(0, 0, Edit::Drop), &InTurn).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}
