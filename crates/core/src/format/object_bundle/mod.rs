//! Object bundles: a host object with one more section per entry. `host_file` reads them.

mod coff;
mod elf;

use super::{Named, plain};
use crate::Result;
use crate::storage::Bytes;

/// What the host's entry holds; the host's code is the rest of the file.
pub const HOST_PLACEHOLDER: Bytes = Bytes::from_static(&[0]);

/// `host` without the entries that `keep` refuses, given their positions, and with `more` appended.
pub fn write(host: &Bytes, keep: impl Fn(usize) -> bool, more: &[Named<'_>]) -> Result<Vec<Bytes>> {
    let mut position = 0;
    let stays = |name: &[u8]| {
        let is_entry = name.starts_with(plain::MAGIC);
        position += usize::from(is_entry);
        !is_entry || keep(position - 1)
    };
    let added = more
        .iter()
        .map(|entry| {
            (
                [plain::MAGIC, entry.name, b"\0"].concat(),
                entry.content.clone(),
            )
        })
        .collect();
    if host.starts_with(&object::elf::ELFMAG) {
        elf::edit(host, stays, added)
    } else {
        coff::edit(host, stays, added)
    }
}

/// The host's own object.
pub fn without_entries(bundle: &Bytes) -> Result<Vec<Bytes>> {
    write(bundle, |_| false, &[])
}
