//! `extract`: one file for each chosen entry.

use std::collections::BTreeSet;
use std::path::Path;
use std::slice;

use object::elf::{EM_AMDGPU, EM_CUDA};
use offloadkit_core::Result;
use offloadkit_core::code_object::Elf;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{self, Bundle, Entry, Format};
use offloadkit_core::target::TargetId;
use rayon::prelude::*;

use crate::output::Outputs;
use crate::{Input, Progress, threads};

/// Leaves room for both parts of a name, and the address, within a file system's 255 bytes.
const LONGEST_NAME_PART: usize = 96;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";
const SPIRV_MAGIC: &[u8] = b"\x03\x02\x23\x07";

/// Which entries to extract. If both lists are empty, that is all of them.
pub struct Selection<'a> {
    /// Every entry for one of these.
    pub targets: &'a [TargetId],
    /// And the entries at these.
    pub addresses: &'a [Address],
}

/// What was written.
pub struct Extraction {
    /// How many files.
    pub files: usize,
    /// Their sizes together.
    pub bytes: u64,
    /// The targets and addresses that picked nothing.
    pub unmatched: Vec<String>,
    /// The targets that the input has.
    pub present: BTreeSet<String>,
}

impl Selection<'_> {
    fn picks(&self, address: Address, entry: &Entry) -> bool {
        let is_by_address_alone = self.targets.is_empty() && !self.addresses.is_empty();
        self.addresses.contains(&address)
            || (!is_by_address_alone && entry.is_picked_by(self.targets))
    }

    /// The parts of the selection that none of the `chosen` entries answers to.
    fn unmatched(&self, bundles: &[Bundle], chosen: &[Address]) -> Vec<String> {
        let mut unmatched = Vec::new();
        for target in self.targets {
            let mut entries = chosen.iter().map(|address| address.of(bundles).1);
            if !entries.any(|entry| entry.is_picked_by(slice::from_ref(target))) {
                unmatched.push(target.to_string());
            }
        }
        for address in self.addresses {
            if !chosen.contains(address) {
                unmatched.push(format!("entry {address}"));
            }
        }
        unmatched
    }
}

/// Writes the selected entries that are not empty into `folder`, which is made if any are.
pub fn extract(
    input: &Input,
    selection: &Selection<'_>,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<Extraction> {
    let bundles = input.bundles()?;
    let mut chosen = Vec::new();
    let mut work = 0;
    for (address, entry) in select::entries(&bundles) {
        if !entry.payload.is_empty() && selection.picks(address, entry) {
            chosen.push(address);
            work += entry.payload.len() as u64;
        }
    }

    let mut bytes = 0;
    if !chosen.is_empty() {
        let mut outputs = Outputs::default();
        outputs.create_folder(folder)?;
        progress.begin("Extracting", work);
        let writer = Writer {
            input,
            bundles: &bundles,
            folder,
            outputs: &outputs,
            progress,
        };
        threads::start();
        let by_bundle = chosen.par_chunk_by(|a, b| a.bundle == b.bundle);
        let sizes = by_bundle.map(|group| writer.write(group));
        bytes = sizes.sum::<Result<u64>>()?;
        outputs.commit()?;
    }
    Ok(Extraction {
        files: chosen.len(),
        bytes,
        unmatched: selection.unmatched(&bundles, &chosen),
        present: select::targets(&bundles),
    })
}

/// What every thread of one extraction needs.
struct Writer<'a> {
    input: &'a Input,
    bundles: &'a [Bundle],
    folder: &'a Path,
    outputs: &'a Outputs,
    progress: &'a dyn Progress,
}

impl Writer<'_> {
    /// Writes some entries of one bundle, and gives their total size.
    fn write(&self, addresses: &[Address]) -> Result<u64> {
        let bundle = &self.bundles[addresses[0].bundle];
        let entry_at = |address: &Address| &bundle.entries[address.entry];
        let entries: Vec<&Entry> = addresses.iter().map(entry_at).collect();
        let contents = bundle.read_briefly(&entries);
        let contents = contents.map_err(|error| self.input.locate(error))?;

        let input_name = self.input.path().file_name().unwrap_or_default();
        let stem = name_part(&input_name.to_string_lossy());
        let mut total_size = 0;
        for (address, content) in addresses.iter().zip(contents) {
            let entry = entry_at(address);
            let target = name_part(&entry.target_name());
            let extension = extension(bundle, &content);
            let name = format!("{stem}-{address}-{target}.{extension}");
            total_size += content.len() as u64;
            self.outputs.stage(&self.folder.join(name), &[content])?;
            self.progress.advance(entry.payload.len() as u64);
        }
        Ok(total_size)
    }
}

/// Text from the input as part of a file's name. It never makes a path, an option or a hidden file.
fn name_part(text: &str) -> String {
    let mut part = String::new();
    for character in text.chars().take(LONGEST_NAME_PART) {
        let is_inner_mark = !part.is_empty() && "+-.".contains(character);
        let is_safe = character.is_ascii_alphanumeric() || is_inner_mark;
        part.push(if is_safe { character } else { '_' });
    }
    part
}

fn extension(bundle: &Bundle, content: &[u8]) -> &'static str {
    match Elf::parse(content).map(|elf| elf.machine()) {
        Ok(EM_AMDGPU) => "co",
        Ok(EM_CUDA) => "cubin",
        _ if content.starts_with(BITCODE_MAGIC) => "bc",
        _ if content.starts_with(SPIRV_MAGIC) => "spv",
        _ if format::is_host_file(content) => "o",
        _ if bundle.format == Format::Text => "txt",
        _ => "bin",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_the_input_is_no_path_option_or_hidden_file() {
        assert_eq!(name_part("../../etc/passwd"), "_._.._etc_passwd");
        assert_eq!(name_part("-rf"), "_rf");
        assert_eq!(name_part("gfx90a:xnack+"), "gfx90a_xnack+");
    }
}
