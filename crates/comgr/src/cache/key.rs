//! Digests, and the one that names a request.

use std::ffi::CString;

pub(super) use crate::data::Digest;
use crate::{Action, ActionInfo, Data, Language};

/// Part of every digest and of every entry. People ship caches, and a change here would void them:
/// a key or an entry grows by parts that may be absent.
pub const FORMAT: &str = "OffloadKit compile cache, format 2\n";

/// Hashes a sequence of fields. Each carries its length, so no two sequences hash the same bytes.
pub struct Fields(blake3::Hasher);

impl Fields {
    pub fn new() -> Self {
        let mut fields = Self(blake3::Hasher::new());
        fields.bytes(FORMAT);
        fields
    }

    pub fn number(&mut self, number: u64) {
        self.0.update(&number.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.number(bytes.len() as u64);
        self.0.update(bytes);
    }

    /// A field for which absent and empty differ.
    pub fn optional(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        self.number(bytes.is_some().into());
        if let Some(bytes) = bytes {
            self.bytes(bytes);
        }
    }

    fn list(&mut self, texts: &[CString]) {
        self.number(texts.len() as u64);
        for text in texts {
            self.bytes(text.as_bytes());
        }
    }

    pub fn finish(&self) -> Digest {
        self.0.finalize().into()
    }
}

/// Covers everything that the caller gave the action.
///
/// Enums go in by name, so that reordering their variants cannot give an old key a new meaning.
pub fn of_request(action: Action, info: &ActionInfo, inputs: &[&Data]) -> Digest {
    // Spelt out in full, so that a new setting cannot be forgotten here.
    let ActionInfo {
        isa_name,
        language,
        options,
        bundle_entry_ids,
        package_entry_ids,
        block_sizes,
        working_directory,
        logging,
        links_device_libraries,
        uses_virtual_files,
    } = info;

    let mut fields = Fields::new();
    fields.bytes(action.name());
    fields.bytes(isa_name.as_bytes());
    fields.optional(language.map(Language::name));
    fields.list(options);
    fields.list(bundle_entry_ids);
    fields.bytes(working_directory.as_bytes());
    fields.number((*logging).into());
    for switch in [links_device_libraries, uses_virtual_files] {
        fields.optional(switch.map(|is_on| [u8::from(is_on)]));
    }

    fields.number(inputs.len() as u64);
    for input in inputs {
        fields.bytes(input.kind.name());
        fields.optional(input.name());
        fields.bytes(input.digest());
    }

    // These come last, and only if set, so that a cache that was shipped without them still hits.
    if !block_sizes.is_empty() || !package_entry_ids.is_empty() {
        fields.number(block_sizes.len() as u64);
        for &size in block_sizes {
            fields.number(size as u64);
        }
        for id in package_entry_ids {
            fields.bytes(id.triple.as_bytes());
            fields.bytes(id.architecture.as_bytes());
        }
    }
    fields.finish()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::ffi::CStr;

    use super::*;
    use crate::{DataKind, PackageId};

    fn package_id(triple: &CStr, architecture: &CStr) -> PackageId {
        PackageId {
            triple: triple.into(),
            architecture: architecture.into(),
        }
    }

    #[test]
    fn each_setting_changes_the_key() {
        let changes: [fn(&mut ActionInfo); 18] = [
            |_| {},
            |info| info.isa_name = c"amdgcn-amd-amdhsa--gfx90a".into(),
            |info| info.isa_name = c"amdgcn-amd-amdhsa--gfx90a:xnack+".into(),
            |info| info.language = Some(Language::OpenCl20),
            |info| info.options = vec![c"-O1".into(), c"-O2".into()],
            |info| info.options = vec![c"-O2".into(), c"-O1".into()],
            |info| info.options = vec![c"-O1-O2".into()],
            |info| info.bundle_entry_ids = vec![c"-O1-O2".into()],
            |info| info.working_directory = c"here".into(),
            |info| info.logging = true,
            |info| info.block_sizes = vec![64],
            |info| info.block_sizes = vec![64, 256],
            |info| info.package_entry_ids = vec![package_id(c"a", c"bc")],
            |info| info.package_entry_ids = vec![package_id(c"ab", c"c")],
            |info| info.links_device_libraries = Some(false),
            |info| info.links_device_libraries = Some(true),
            |info| info.uses_virtual_files = Some(false),
            |info| info.uses_virtual_files = Some(true),
        ];
        let mut keys = HashSet::new();
        for change in changes {
            let mut info = ActionInfo::default();
            change(&mut info);
            assert!(keys.insert(of_request(Action::LinkBitcode, &info, &[])));
            assert!(keys.insert(of_request(Action::CompileToBitcode, &info, &[])));
        }
    }

    #[test]
    fn each_part_of_an_input_changes_the_key() {
        let first = Data::named(DataKind::Source, "a", "bc");
        let other_kind = Data::named(DataKind::Include, "a", "bc");
        let other_name = Data::named(DataKind::Source, "b", "bc");
        let other_content = Data::named(DataKind::Source, "a", "bd");
        let other_split = Data::named(DataKind::Source, "ab", "c");
        let lists: [&[&Data]; 7] = [
            &[&first],
            &[&other_kind],
            &[&other_name],
            &[&other_content],
            &[&other_split],
            &[&first, &other_name],
            &[&other_name, &first],
        ];
        let key = |inputs| of_request(Action::CompileToBitcode, &ActionInfo::default(), inputs);
        assert_eq!(HashSet::from(lists.map(key)).len(), lists.len());
    }

    #[test]
    fn new_content_replaces_a_remembered_digest() {
        let data = Data::named(DataKind::Source, "a", "old");
        let old = data.digest();
        data.set_content("new".into());
        assert_ne!(data.digest(), old);
    }
}
