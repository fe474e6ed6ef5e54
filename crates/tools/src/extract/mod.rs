//! `extract`: one file for each chosen entry.

mod single;

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};
use std::slice;

use object::elf::{EM_AMDGPU, EM_CUDA};
use offloadkit_core::Result;
use offloadkit_core::choose;
use offloadkit_core::code_object::Elf;
use offloadkit_core::family::form_of;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{self, Bundle, Contents, Entry};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::{Form, TargetId};
use offloadkit_core::text::until_nul;
use parking_lot::{Mutex, RwLock};
use rayon::prelude::*;

use crate::output::Outputs;
use crate::scan::{Found, Problems, code_out_of_reach, scan};
use crate::targets::check_meaningful;
use crate::{Input, Progress, threads};
pub use single::extract_one;

/// Leaves room for both parts of a name, and the address, within a file system's 255 bytes.
const LONGEST_NAME_PART: usize = 96;

const CUBIN_EXTENSION: &str = "cubin";
const PTX_EXTENSION: &str = "ptx";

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
    /// What could not be read.
    pub problems: Problems,
}

impl Selection<'_> {
    fn choose(&self, tree: &Contents) -> Choice {
        let with_content =
            select::entries(&tree.bundles).filter(|(_, entry)| !entry.payload.is_empty());
        let available: BTreeSet<Address> = with_content.map(|(address, _)| address).collect();
        let mut choice = Choice::default();
        if self.is_everything() {
            choice.addresses = available;
            return choice;
        }
        for target in self.targets {
            let picked = &choose::picked(tree, slice::from_ref(target)) & &available;
            if !picked.is_empty() {
                choice.matched.push(target.to_string());
            }
            choice.addresses.extend(picked);
        }
        for address in self
            .addresses
            .iter()
            .filter(|address| available.contains(address))
        {
            choice.matched.push(address_name(address));
            choice.addresses.insert(*address);
        }
        choice
    }

    fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.addresses.is_empty()
    }

    /// What people call each part of the selection.
    fn parts(&self) -> impl Iterator<Item = String> {
        let targets = self.targets.iter().map(TargetId::to_string);
        targets.chain(self.addresses.iter().map(address_name))
    }
}

/// What a [`Selection`] picks in one file.
#[derive(Default)]
struct Choice {
    addresses: BTreeSet<Address>,
    /// The parts of the selection that picked something.
    matched: Vec<String>,
}

fn address_name(address: &Address) -> String {
    format!("entry {address}")
}

/// What was taken from one file.
struct Taken {
    files: usize,
    bytes: u64,
    matched: Vec<String>,
    present: BTreeSet<String>,
    problems: Problems,
}

impl Taken {
    fn new(choice: Choice, bytes: u64, found: &Found, tree: &Contents) -> Self {
        let problems = Problems {
            errors: code_out_of_reach(found, tree),
            warnings: Vec::new(),
        };
        Self {
            files: choice.addresses.len(),
            bytes,
            matched: choice.matched,
            present: select::targets(&tree.bundles),
            problems,
        }
    }
}

impl Extraction {
    /// Sums up a scan. Fails if a selected target turns out to be a slip.
    fn of(selection: &Selection<'_>, files: Vec<Taken>, problems: Problems) -> Result<Self> {
        let mut report = Self {
            files: 0,
            bytes: 0,
            unmatched: selection.parts().collect(),
            present: BTreeSet::new(),
            problems,
        };
        for taken in files {
            report.files += taken.files;
            report.bytes += taken.bytes;
            report
                .unmatched
                .retain(|part| !taken.matched.contains(part));
            report.present.extend(taken.present);
            report.problems.append(taken.problems);
        }
        check_meaningful(selection.targets, &report.present)?;
        Ok(report)
    }
}

/// Writes the selected entries that are not empty into `folder`, which is made if any are.
///
/// The entries of a file in a folder or a wheel go into the same subfolders as it lies in.
pub fn extract(
    input: &Input,
    selection: &Selection<'_>,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<Extraction> {
    progress.begin("Extracting", 0);
    let writer = Writer {
        selection,
        folder,
        outputs: RwLock::default(),
        stems: Mutex::default(),
        write_failure: Mutex::default(),
        progress,
    };
    let scan = scan(slice::from_ref(input), |found, tree| {
        writer.take(found, tree)
    });
    if let Some(error) = writer.write_failure.into_inner() {
        return Err(error);
    }
    let scan = scan?;
    let report = Extraction::of(selection, scan.summaries, scan.problems)?;
    writer.outputs.into_inner().commit()?;
    Ok(report)
}

/// What every thread of one extraction needs.
struct Writer<'a> {
    selection: &'a Selection<'a>,
    folder: &'a Path,
    outputs: RwLock<Outputs>,
    /// The folder and the start of the names that each input's outputs have been given.
    stems: Mutex<HashSet<PathBuf>>,
    /// A scan goes on past an input that it cannot read, but this ends the whole job.
    write_failure: Mutex<Option<offloadkit_core::Error>>,
    progress: &'a dyn Progress,
}

impl Writer<'_> {
    fn take(&self, found: &Found, tree: Contents) -> Result<Taken> {
        let bundles = &tree.bundles;
        let choice = self.selection.choose(&tree);
        let chosen: Vec<Address> = choice.addresses.iter().copied().collect();
        for address in &chosen {
            let (_, entry) = address.of(bundles);
            self.progress.extend(entry.payload.len() as u64);
        }
        let mut bytes = 0;
        if !chosen.is_empty() {
            let stem = self.prepare_stem(found)?;
            threads::start();
            let stream_at = |address: &Address| address.of(bundles).1.stream_address();
            let are_decoded_together =
                |a: &Address, b: &Address| a.bundle == b.bundle && stream_at(a) == stream_at(b);
            let groups = chosen.par_chunk_by(are_decoded_together);
            let sizes = groups.map(|group| self.write(&stem, bundles, group));
            bytes = sizes.sum::<Result<u64>>()?;
        }
        Ok(Taken::new(choice, bytes, found, &tree))
    }

    /// Makes the folder for one input's entries, and gives the path that their names start with.
    fn prepare_stem(&self, found: &Found) -> Result<PathBuf> {
        let parts: Vec<Component> = found.path.components().collect();
        let own_parts = &parts[parts.len().saturating_sub(found.depth.max(1))..];
        let mut stem = PathBuf::from(self.folder);
        for part in own_parts {
            stem.push(name_part(&part.as_os_str().to_string_lossy()));
        }
        // Two names may differ only in what was replaced or cut off.
        let mut stems = self.stems.lock();
        let mut unique = stem.clone();
        for number in 2.. {
            if stems.insert(unique.clone()) {
                break;
            }
            unique = stem.clone();
            unique.as_mut_os_string().push(format!("~{number}"));
        }
        let folder = unique.parent().unwrap_or(self.folder);
        self.note_failure(self.outputs.write().create_folder(folder))?;
        Ok(unique)
    }

    /// Writes some entries of one bundle, and gives their total size.
    fn write(&self, stem: &Path, bundles: &[Bundle], addresses: &[Address]) -> Result<u64> {
        let bundle = &bundles[addresses[0].bundle];
        let entry_at = |address: &Address| &bundle.entries[address.entry];
        let entries: Vec<&Entry> = addresses.iter().map(entry_at).collect();

        let mut total_size = 0;
        for (address, content) in addresses.iter().zip(bundle.read_briefly(&entries)?) {
            let entry = entry_at(address);
            let target = name_part(&entry.target_name());
            let EntryFile { content, extension } = as_a_file(bundle, entry, content);
            let mut path = PathBuf::from(stem);
            path.as_mut_os_string()
                .push(format!("-{address}-{target}.{extension}"));
            total_size += content.len() as u64;
            self.note_failure(self.outputs.read().stage(&path, &[content]))?;
            self.progress.advance(entry.payload.len() as u64);
        }
        Ok(total_size)
    }

    fn note_failure<T>(&self, written: Result<T>) -> Result<T> {
        written.inspect_err(|error| *self.write_failure.lock() = Some(error.clone()))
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

/// An entry in the form that other tools expect.
struct EntryFile {
    content: Bytes,
    extension: &'static str,
}

fn as_a_file(bundle: &Bundle, entry: &Entry, content: Bytes) -> EntryFile {
    let extension = extension(entry, &content);
    // A fatbin's PTX ends in a NUL, which a text file should not have.
    let content = match extension {
        PTX_EXTENSION => content.slice_ref(until_nul(&content)),
        CUBIN_EXTENSION if bundle.container.pads_entries => {
            content.slice(..format::fatbin::cubin_length(&content))
        }
        _ => content,
    };
    EntryFile { content, extension }
}

fn extension(entry: &Entry, content: &[u8]) -> &'static str {
    match (entry.form, form_of(content)) {
        (Form::Source, _) => "txt",
        (Form::Ptx, _) => PTX_EXTENSION,
        (_, Form::Bitcode) => "bc",
        (_, Form::SpirV) => "spv",
        _ => match Elf::parse(content).map(|elf| elf.machine()) {
            Ok(EM_AMDGPU) => "co",
            Ok(EM_CUDA) => CUBIN_EXTENSION,
            _ if format::is_host_file(content) => "o",
            _ => "bin",
        },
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
