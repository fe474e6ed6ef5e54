//! Targets for the walker, and for the editing of ELF files.

use offloadkit_core::choose::choose;
use offloadkit_core::format::fat_section::{self, Replacement, SectionEdit, SectionKind};
use offloadkit_core::format::{
    self, Bundle, Edit, Edits, InTurn, Named, Scope, Unit, archive, fatbin, object_bundle,
    offload_binary, select,
};
use offloadkit_core::machine::Machine;
use offloadkit_core::storage::{self, Bytes};
use offloadkit_core::target::TargetId;

/// A few bytes may rightly expand to more than a fuzzer has time for.
pub const MOST_DECODED: u64 = 1 << 20;
/// How many of a bundle's entries are read, for the same reason.
const MOST_ENTRIES_READ: usize = 8;

/// Walks the input as any container, and reads its entries.
pub fn walk(input: &[u8]) {
    let file = Bytes::from(input.to_vec());
    let _ = fatbin::images(input);
    let bundles = find_bundles(&file);
    let machine = Machine::new(TargetId::new("gfx90a:xnack-"));
    choose(&bundles, &Unit::alone(0..bundles.len()), &machine);
    for bundle in &bundles {
        if is_quick_to_decode(bundle) {
            check_readings_agree(bundle);
        }
    }
    check_archiving(file);
}

/// Walks the input as what follows a fatbin's magic, so that no time goes to other containers.
pub fn walk_fatbin(input: &[u8]) {
    walk(&[fatbin::MAGIC, input].concat());
}

/// The same for an offload binary.
pub fn walk_offload_binary(input: &[u8]) {
    walk(&[offload_binary::MAGIC, input].concat());
}

/// Edits the input. The editors are called directly: `prune` reads its output back, which would
/// turn a wrong edit into a plain error.
pub fn prune(input: &[u8]) {
    let file = Bytes::from(input.to_vec());
    let mut own_bundles = find_bundles(&file);
    own_bundles.retain(|bundle| bundle.member.is_none());
    rewrite_object_bundle(&file, &own_bundles);
    empty_fat_sections(&file, &own_bundles);
    for bundle in own_bundles {
        if *bundle.container == fatbin::CONTAINER && is_quick_to_decode(&bundle) {
            drop_every_third_entry(&bundle.stored);
        }
    }
}

/// The file's bundles, or none if it is refused. A refusal must be safe to print on a terminal.
pub fn find_bundles(file: &Bytes) -> Vec<Bundle> {
    match format::walk(file, Scope::EVERYTHING) {
        Ok(contents) => contents.bundles,
        Err(error) => {
            assert!(!error.to_string().contains(char::is_control));
            Vec::new()
        }
    }
}

pub fn is_quick_to_decode(bundle: &Bundle) -> bool {
    let whole_size = bundle.compression.map(|header| header.content_size);
    let streams = bundle.entries.iter().flat_map(|entry| entry.stream());
    let stream_sizes = streams.map(|stream| stream.size() as u64);
    stream_sizes
        .chain(whole_size)
        .all(|size| size <= MOST_DECODED)
}

/// Every way to read an entry gives the same bytes.
fn check_readings_agree(bundle: &Bundle) {
    let whole = bundle.checked_content();
    let entries: Vec<_> = bundle.entries.iter().take(MOST_ENTRIES_READ).collect();
    let Ok(contents) = bundle.read(&entries) else {
        return;
    };
    assert!(contents == bundle.read_briefly(&entries).unwrap());
    for (entry, content) in entries.iter().zip(&contents) {
        assert_eq!(bundle.size_of(entry).unwrap(), content.len());
        if let Some(view) = bundle.view(entry) {
            assert!(view == *content);
        }
        if let Ok(whole) = &whole
            && entry.stream().is_none()
            && !bundle.is_host_placeholder(entry)
        {
            assert!(whole[entry.payload.clone()] == *content);
        }
    }
}

/// Any bytes can be an archive's member, though the writer parses them to index their symbols.
fn check_archiving(content: Bytes) {
    let member = Named {
        name: b"member",
        content,
    };
    let pieces = archive::write(&[member]).unwrap();
    let written = storage::join(&pieces).unwrap();
    assert_eq!(archive::read(&written).unwrap().len(), 1);
}

/// Drops the second entry of a bundled object, and adds another.
fn rewrite_object_bundle(file: &Bytes, bundles: &[Bundle]) {
    if !bundles.iter().any(|bundle| bundle.container.is_host_file()) {
        return;
    }
    let added = Named {
        name: b"hip-amdgcn-amd-amdhsa--gfx942",
        content: Bytes::from_static(b"added"),
    };
    let _ = object_bundle::write(file, |position| position != 1, &[added]);
}

/// Puts an empty bundle in place of each one in a section that can be rewritten, and reads the result.
fn empty_fat_sections(file: &Bytes, bundles: &[Bundle]) {
    let entry_count = 0u64.to_le_bytes();
    let empty_bundle = Bytes::from([format::plain::MAGIC, &entry_count].concat());
    let mut edits = Vec::new();
    for kind in SectionKind::ALL {
        let mut replacements = Vec::new();
        for bundle in bundles {
            if bundle.section == Some(kind.name) {
                replacements.push(Replacement {
                    old_offset: bundle.offset,
                    pieces: vec![empty_bundle.clone()],
                });
            }
        }
        if !replacements.is_empty() {
            edits.push(SectionEdit {
                kind,
                replacements,
                may_grow: false,
            });
        }
    }
    if let Ok(Some(pieces)) = fat_section::replace(file, edits) {
        let pruned = storage::join(&pieces).unwrap();
        find_bundles(&pruned);
        for kind in SectionKind::ALL {
            let _ = fat_section::pointer_targets(&pruned, kind);
        }
    }
}

/// Whatever a fatbin's writer accepts must read back as the entries that it was to keep.
fn drop_every_third_entry(fatbin: &Bytes) {
    let tree = format::walk(fatbin, Scope::EVERYTHING).unwrap();
    let mut edits = Edits::NONE;
    let mut kept = Vec::new();
    for (address, entry) in select::entries(&tree.bundles) {
        if address.entry % 3 == 1 {
            edits.entries.insert(address, Edit::Drop);
        } else {
            kept.push(entry);
        }
    }
    let Ok(Some(pieces)) = format::rewrite(&tree, &edits, &InTurn) else {
        return;
    };

    let pruned = find_bundles(&storage::join(&pieces).unwrap()).remove(0);
    assert_eq!(pruned.entries.len(), kept.len());
    for (new, old) in pruned.entries.iter().zip(kept).take(MOST_ENTRIES_READ) {
        assert_eq!(new.id, old.id);
        assert!(pruned.read_one(new).ok() == tree.bundles[0].read_one(old).ok());
    }
}
