//! The one list of containers, and telling which of them some bytes are.

use std::path::Path;

use super::budget::Budget;
use super::container::{Container, Reader, Table};
use crate::storage::Bytes;
use crate::{Error, Result, reader};

/// Every kind of container. Of two that recognise a file, the first reads it.
pub static CONTAINERS: &[&Container] = &[
    &super::plain::CONTAINER,
    &super::compressed::CONTAINER,
    &super::object_bundle::CONTAINER,
    &super::text::CONTAINER,
    &super::offload_binary::CONTAINER,
    &super::fatbin::CONTAINER,
    &super::kpack::CONTAINER,
    &super::aks2::CONTAINER,
    &super::bare_code::AMDGPU,
    &super::bare_code::CUBIN,
    &super::bare_code::PTX,
];

/// How many unexpected bytes an error quotes.
const QUOTED_BYTES: usize = 8;

/// The containers that may follow one another, each with its magic.
pub(super) fn bundle_magics() -> impl Iterator<Item = (&'static Container, &'static [u8])> {
    CONTAINERS.iter().filter_map(|&kind| match kind.reader {
        Reader::Bundle { magic, .. } => Some((kind, magic)),
        _ => None,
    })
}

/// The bundle whose magic starts `bytes`, or of whose magic they are `least` or more bytes.
pub(super) fn bundle_starting(bytes: &[u8], least: usize) -> Option<&'static Container> {
    let is_cut_from = |magic: &[u8]| bytes.len() >= least && magic.starts_with(bytes);
    let mut magics = bundle_magics();
    let found = magics.find(|(_, magic)| bytes.starts_with(magic) || is_cut_from(magic));
    found.map(|(container, _)| container)
}

/// Whether `bytes` start with the whole magic of a bundle.
pub fn starts_with_bundle(bytes: &[u8]) -> bool {
    bundle_starting(bytes, usize::MAX).is_some()
}

/// The container that a file should be, going by its extension.
pub fn named_by_extension(path: &Path) -> Option<&'static Container> {
    let extension = path.extension()?.to_str()?;
    let mut containers = CONTAINERS.iter().copied();
    containers.find(|container| container.extensions.contains(&extension))
}

/// Whether `start` has the magic of a container that is a whole file.
pub(super) fn starts_whole_file(start: &[u8]) -> bool {
    CONTAINERS.iter().any(|container| match container.reader {
        Reader::File { magic, .. } => !magic.is_empty() && start.starts_with(magic),
        _ => false,
    })
}

/// Reads the bundle that starts `bytes`, whichever its kind. No more is decoded than that takes.
pub(super) fn read_bundle(bytes: &Bytes, budget: &Budget) -> Result<Table> {
    for container in CONTAINERS {
        if let Reader::Bundle { magic, read } = container.reader
            && bytes.starts_with(magic)
        {
            return read(bytes, budget);
        }
    }
    if let Some((_, magic)) = bundle_magics().find(|(_, magic)| magic.starts_with(bytes)) {
        let (needed, present) = (magic.len() as u64, bytes.len() as u64);
        return Err(reader::cut(0, needed, present, "a bundle's magic"));
    }
    let found = bytes[..bytes.len().min(QUOTED_BYTES)].escape_ascii();
    let cause = format_args!("expected a bundle or zero padding, but found \"{found}\"");
    Err(Error::malformed(0, cause))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::samples::{bundle_for, compressed};

    #[test]
    fn a_compressed_table_longer_than_the_first_guess_is_read_whole() {
        const COUNT: usize = 10_000;
        let bundle = compressed(bundle_for(&["gfx90a"; COUNT]));
        let table = read_bundle(&bundle, &Budget::default()).unwrap();
        assert_eq!(table.entries.len(), COUNT);
        assert_eq!(table.length, bundle.len());
    }

    #[test]
    fn compressed_data_that_is_no_bundle_is_refused() {
        let error = read_bundle(&compressed("hello".into()), &Budget::default())
            .err()
            .unwrap();
        let expected = "at offset 0: the compressed data is neither a plain nor a text bundle";
        assert_eq!(error.to_string(), expected);
    }

    #[test]
    fn half_a_magic_is_a_cut_bundle() {
        let error = read_bundle(&"__CLANG_OFF".into(), &Budget::default())
            .err()
            .unwrap();
        assert_eq!(error.kind(), ErrorKind::Cut);
    }
}
