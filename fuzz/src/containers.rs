//! The walker, and the editing of ELF files.

use offloadkit_core::format::fat_section::{self, Replacement};
use offloadkit_core::format::{
    self, Bundle, Format, Named, Scope, archive, fatbin, object_bundle, select,
};
use offloadkit_core::storage::{self, Bytes};
use offloadkit_core::target::TargetId;

/// A few bytes may rightly expand to more than a fuzzer has time for.
const MOST_DECODED: u64 = 1 << 20;

fn bundles(file: &Bytes) -> Vec<Bundle> {
    match format::walk(file, Scope::EVERYTHING) {
        Ok(contents) => contents.bundles,
        Err(error) => {
            assert!(!error.to_string().contains(char::is_control));
            Vec::new()
        }
    }
}

/// Every way to read an entry gives the same bytes.
pub fn walk(input: &[u8]) {
    let _ = fatbin::read(input);
    let bundles = bundles(&input.to_vec().into());
    select::best(&bundles, &TargetId::new("gfx90a:xnack-"));
    for bundle in bundles.iter().filter(|it| {
        it.compression
            .is_none_or(|header| header.content_size <= MOST_DECODED)
    }) {
        let whole = bundle.checked_content();
        let entries: Vec<_> = bundle.entries.iter().take(8).collect();
        let Ok(contents) = bundle.read(&entries) else {
            continue;
        };
        assert!(contents == bundle.read_briefly(&entries).unwrap());
        for (entry, content) in entries.iter().zip(&contents) {
            assert_eq!(bundle.size_of(entry).unwrap(), content.len());
            if let (Ok(whole), false) = (&whole, bundle.is_host_placeholder(entry)) {
                assert!(whole[entry.payload.clone()] == *content);
            }
        }
    }
    // The writer reads a member's symbols, be it bitcode or an object file.
    let written = archive::write(&[Named {
        name: b"member",
        content: input.to_vec().into(),
    }])
    .unwrap();
    assert_eq!(
        archive::read(&storage::join(&written).unwrap())
            .unwrap()
            .len(),
        1
    );
}

/// Calls the editors directly, since `prune`'s own reading back would hide a wrong edit.
pub fn prune(input: &[u8]) {
    let file = Bytes::from(input.to_vec());
    let before = bundles(&file);
    if before
        .iter()
        .any(|bundle| bundle.format == Format::Object && bundle.member.is_none())
    {
        let added = Named {
            name: b"hip-amdgcn-amd-amdhsa--gfx942",
            content: Bytes::from_static(b"added"),
        };
        let _ = object_bundle::write(&file, |position| position != 1, &[added]);
    }
    let is_embedded =
        |bundle: &&Bundle| bundle.section == Some(fat_section::NAME) && bundle.member.is_none();
    let empty = Bytes::from([format::plain::MAGIC, &[0; 8]].concat());
    let replacements: Vec<_> = (before.iter().filter(is_embedded))
        .map(|bundle| Replacement {
            old_offset: bundle.offset,
            pieces: vec![empty.clone()],
        })
        .collect();
    let count = replacements.len();
    if count > 0
        && let Ok(Some(pieces)) = fat_section::replace(&file, replacements)
    {
        let pruned = storage::join(&pieces).unwrap();
        let _ = (bundles(&pruned), fat_section::pointer_targets(&pruned));
    }
}
