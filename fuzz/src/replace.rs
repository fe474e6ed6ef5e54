//! The target for replacing an entry: judging the code, and every writer that then has to run.

use offloadkit_core::format::fat_section::{self, SectionKind};
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{self, Contents, Edit, Edits, InTurn, Scope};
use offloadkit_core::storage::{self, Bytes};

use crate::containers::{find_bundles, is_quick_to_decode};

/// How many of a file's entries are replaced, one at a time.
const MOST_ENTRIES: usize = 6;
/// More than the seeds' sections hold, and a multiple of a fatbin's padding.
const LARGE_SIZE: usize = 20 << 10;

/// Gives each of the input's first entries its neighbour's code, and then much more than that.
pub fn first_entries(input: &[u8]) {
    let Ok(tree) = format::walk(&input.to_vec().into(), Scope::EVERYTHING) else {
        return;
    };
    if !tree.bundles.iter().all(is_quick_to_decode) {
        return;
    }
    let mut neighbours_code = Bytes::new();
    let with_code = select::entries(&tree.bundles).filter(|(_, entry)| !entry.is_host());
    for (address, entry) in with_code.take(MOST_ENTRIES) {
        let bundle = &tree.bundles[address.bundle];
        let own_code = bundle.read_one(entry).unwrap_or_default();
        let _ = bundle.check_replacement(entry, &neighbours_code, &own_code, true);
        let _ = bundle.check_replacement(entry, &own_code, &neighbours_code, false);
        replaced(&tree, address, neighbours_code);
        check_large_code_reads_back(&tree, address);
        neighbours_code = own_code;
    }
}

/// The file with `code` at `address`, unless the writers refuse it.
fn replaced(tree: &Contents, address: Address, code: Bytes) -> Option<Bytes> {
    let mut edits = Edits::NONE;
    edits.entries.insert(address, Edit::Replace(code));
    edits.exempt.extend(0..tree.bundles.len());
    edits.exempt.remove(&address.bundle);
    let pieces = format::rewrite(tree, &edits, &InTurn).ok()?;
    Some(storage::join(&pieces.expect("a section with new code may grow")).unwrap())
}

fn check_large_code_reads_back(tree: &Contents, address: Address) {
    let mut code = vec![b'x'; LARGE_SIZE];
    code[LARGE_SIZE - 1] = 0;
    let code = Bytes::from(code);
    let Some(file) = replaced(tree, address, code.clone()) else {
        return;
    };
    let bundles = find_bundles(&file);
    for kind in SectionKind::ALL {
        let _ = fat_section::pointer_targets(&file, kind);
    }
    // A host file may have tables that overlap, and `replace` then refuses what it reads back.
    let (old_bundle, old_entry) = address.of(&tree.bundles);
    if old_bundle.container.pads_entries && old_bundle.stored.len() == tree.root.bytes.len() {
        let (bundle, entry) = address.of(&bundles);
        assert_eq!(entry.id, old_entry.id);
        assert!(bundle.read_one(entry).unwrap() == code);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fixtures_pass() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../capi-tests/fixtures");
        for name in [
            "sample.hipfb",
            "gnu.a",
            "nvidia/lz4.fatbin",
            "nvidia/host.o",
        ] {
            super::first_entries(&std::fs::read(format!("{folder}/{name}")).unwrap());
        }
    }
}
