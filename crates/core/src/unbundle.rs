//! Taking a file apart as `clang-offload-bundler` does, with its defaults and its member names.
//!
//! COMGR's `UNBUNDLE` action and the two stand-in commands all build on this.

use std::collections::BTreeMap;

use crate::format::select::{self, Address};
use crate::format::{self, Bundle, Entry, Named, Scope, archive};
use crate::storage::{self, Bytes, total_size};
use crate::target::{EntryId, Rules, TargetId, Vendor};
use crate::text::{base_name, split_extension};
use crate::{Error, Result};

/// The most that a member's header and pieces take while an archive is written.
const MEMORY_FOR_A_MEMBER: usize = 1024;

/// The archive made for one request.
pub struct DeviceArchive {
    /// How many entries served the request.
    pub member_count: usize,
    /// The archive's bytes, in pieces.
    pub pieces: Vec<Bytes>,
}

/// The bundles in the members of `file`, which must be an archive.
pub fn archive_bundles(file: &Bytes, scope: Scope<'_>) -> Result<Vec<Bundle>> {
    if !archive::is_archive(file) {
        return Err(Error::malformed(0, "not an archive"));
    }
    Ok(format::walk(file, scope)?.bundles)
}

/// For each request, an archive of the entries that serve it. A host gets the host objects.
pub fn device_archives(
    bundles: &[Bundle],
    requests: &[EntryId],
    rules: Rules,
) -> Result<Vec<DeviceArchive>> {
    let mut chosen: Vec<Vec<Address>> = Vec::new();
    for request in requests {
        chosen.push(select::serving(bundles, request, rules).collect());
    }
    let contents = select::read(bundles, chosen.iter().flatten().copied())?;

    let mut archives = Vec::new();
    for addresses in &chosen {
        archives.push(DeviceArchive {
            member_count: addresses.len(),
            pieces: archive_of(bundles, addresses, &contents, device_member_name)?,
        });
    }
    Ok(archives)
}

/// An archive of the entries at `addresses`, whose bytes are in `contents`.
///
/// `name_member` is given the name of the member that an entry came from, without its folders.
pub fn archive_of(
    bundles: &[Bundle],
    addresses: &[Address],
    contents: &BTreeMap<Address, Bytes>,
    name_member: impl Fn(&[u8], &Entry) -> Vec<u8>,
) -> Result<Vec<Bytes>> {
    let mut names = Vec::new();
    for address in addresses {
        let (bundle, entry) = address.of(bundles);
        let old_name = match &bundle.member {
            Some(member) => base_name(&member.name),
            None => &[],
        };
        storage::push(&mut names, name_member(old_name, entry))?;
    }

    // The table of long names grows by doubling.
    storage::check_free(names.len() * MEMORY_FOR_A_MEMBER + 3 * total_size(&names))?;
    let mut members = Vec::new();
    for (name, address) in names.iter().zip(addresses) {
        let content = contents[address].clone();
        members.push(Named { name, content });
    }
    archive::write(&members)
}

/// `STEM-IDSTEM.EXTENSION`. Repeating the stem is odd, but build scripts know these names.
fn device_member_name(member: &[u8], entry: &Entry) -> Vec<u8> {
    let (stem, old_extension) = split_extension(member);
    let extension: &[u8] = match entry.target().and_then(TargetId::vendor) {
        Some(Vendor::Amd) => b"bc",
        Some(Vendor::Nvidia) => b"cubin",
        None => old_extension,
    };

    let mut name = [stem, b"-", &entry.id, stem].concat();
    if !extension.is_empty() {
        name.push(b'.');
        name.extend(extension);
    }
    for byte in &mut name {
        if matches!(byte, b':' | b'/') {
            *byte = b'_';
        }
    }
    name
}

/// The bytes of the entry chosen for each request, or no bytes where none was chosen.
///
/// A file that serves no request at all is taken to be the host's own code.
pub fn read_or_default(
    file: &Bytes,
    bundles: &[Bundle],
    requests: &[EntryId],
    chosen: &[Option<Address>],
) -> Result<Vec<Bytes>> {
    let found = select::read(bundles, chosen.iter().flatten().copied())?;
    let mut contents = Vec::new();
    for (request, address) in requests.iter().zip(chosen) {
        contents.push(match address {
            Some(address) => found[address].clone(),
            None if found.is_empty() && request.is_host() => whole_file(file, bundles)?,
            None => Bytes::new(),
        });
    }
    Ok(contents)
}

/// A file that is just one compressed bundle comes back decompressed, as it does from LLVM 22.
fn whole_file(file: &Bytes, bundles: &[Bundle]) -> Result<Bytes> {
    match bundles {
        [only] if only.stored.len() == file.len() => only.checked_content(),
        _ => Ok(file.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Record;

    fn name_for(member: &str, id: &str) -> String {
        let id = id.as_bytes().into();
        let entry = Entry::from(Record { id, payload: 0..1 });
        String::from_utf8(device_member_name(member.as_bytes(), &entry)).unwrap()
    }

    #[test]
    fn amd_code_is_named_as_bitcode_without_colons() {
        let name = name_for("k.o", "hip-amdgcn-amd-amdhsa--gfx90a:xnack-");
        assert_eq!(name, "k-hip-amdgcn-amd-amdhsa--gfx90a_xnack-k.bc");
    }

    #[test]
    fn other_code_keeps_the_extension_or_lack_of_one() {
        let id = "openmp-x86_64-pc-linux-gnu-";
        assert_eq!(name_for("k.o", id), "k-openmp-x86_64-pc-linux-gnu-k.o");
        assert_eq!(name_for("k", id), "k-openmp-x86_64-pc-linux-gnu-k");
    }
}
