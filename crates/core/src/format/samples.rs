//! Small files for the unit tests of the containers.

use std::num::NonZeroU64;

use super::{Contents, Named, Scope, archive, ccob, plain, walk};
use crate::storage::{Bytes, join};

/// A file from `capi-tests/fixtures`.
pub fn fixture(name: &str) -> Bytes {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../capi-tests/fixtures");
    std::fs::read(format!("{folder}/{name}")).unwrap().into()
}

/// A plain bundle with an entry for each processor, which holds `code for PROCESSOR`.
pub fn bundle_for(processors: &[&str]) -> Bytes {
    let id_of = |processor| format!("hipv4-amdgcn-amd-amdhsa--{processor}");
    let ids: Vec<String> = processors.iter().map(id_of).collect();
    let mut entries = Vec::new();
    for (id, processor) in ids.iter().zip(processors) {
        entries.push(Named {
            name: id.as_bytes(),
            content: format!("code for {processor}").into(),
        });
    }
    join(&plain::write(&entries, NonZeroU64::MIN).unwrap()).unwrap()
}

/// `bundle` inside a compressed bundle of version 3.
pub fn compressed(bundle: Bytes) -> Bytes {
    let level = ccob::DEFAULT_LEVEL;
    ccob::write(&[bundle], ccob::Version::Three, level, ccob::Threads::One).unwrap()
}

/// An archive of these names and contents.
pub fn archive_of(members: &[(&str, &Bytes)]) -> Bytes {
    let mut named = Vec::new();
    for &(name, content) in members {
        named.push(Named {
            name: name.as_bytes(),
            content: content.clone(),
        });
    }
    join(&archive::write(&named).unwrap()).unwrap()
}

/// The tree of a file that must be sound.
pub fn walked(file: &Bytes) -> Contents {
    walk(file, Scope::EVERYTHING).unwrap()
}
