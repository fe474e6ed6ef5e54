//! `extract`: one file for each chosen entry.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::output::Outputs;
use super::{Progress, input};
use offloadkit_core::Result;
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Entry, Format};
use offloadkit_core::target::TargetId;

/// Leaves room for both parts of a name, and the address, within a file system's 255 bytes.
const MOST_NAME_PART: usize = 96;

pub struct Extraction {
    pub files: Vec<PathBuf>,
    pub bytes: u64,
    /// The targets and addresses that picked nothing.
    pub unmatched: Vec<String>,
    /// The targets that the input has.
    pub present: BTreeSet<String>,
}

/// With neither targets nor addresses, every entry that is not empty is chosen.
pub fn extract(
    file: &Path,
    targets: &[TargetId],
    addresses: &[Address],
    folder: &Path,
    progress: &dyn Progress,
) -> Result<Extraction> {
    let bundles = input::bundles(file)?;
    let with_content: Vec<_> = select::entries(&bundles)
        .filter(|(_, entry)| !entry.payload.is_empty())
        .collect();
    let by_target = |entry: &Entry| {
        (addresses.is_empty() || !targets.is_empty()) && entry.is_picked_by(targets)
    };
    let chosen: Vec<_> = with_content
        .iter()
        .filter(|(address, entry)| addresses.contains(address) || by_target(entry))
        .collect();

    let lacks_target = |target: &&TargetId| {
        !with_content
            .iter()
            .any(|(_, entry)| entry.is_picked_by(std::slice::from_ref(target)))
    };
    let lacks_address =
        |address: &&Address| !with_content.iter().any(|(other, _)| other == *address);
    let unmatched = (targets.iter().filter(lacks_target).map(TargetId::to_string))
        .chain(
            addresses
                .iter()
                .filter(lacks_address)
                .map(|address| format!("entry {address}")),
        )
        .collect();
    let mut report = Extraction {
        files: Vec::new(),
        bytes: 0,
        unmatched,
        present: select::targets(&bundles),
    };
    if chosen.is_empty() {
        return Ok(report);
    }

    let mut outputs = Outputs::default();
    outputs.create_folder(folder)?;
    progress.begin(
        "Extracting",
        chosen
            .iter()
            .map(|(_, entry)| entry.payload.len() as u64)
            .sum(),
    );
    let stem = safe(&file.file_name().unwrap_or_default().to_string_lossy());
    let write_bundle = |group: &[&(Address, &Entry)]| -> Result<Vec<(PathBuf, u64)>> {
        let bundle = &bundles[group[0].0.bundle];
        let entries: Vec<&Entry> = group.iter().map(|(_, entry)| *entry).collect();
        let contents = bundle
            .read_briefly(&entries)
            .map_err(|error| error.in_file(file))?;
        let mut written = Vec::new();
        for (&&(address, entry), content) in group.iter().zip(contents) {
            let path = folder.join(format!(
                "{stem}-{address}-{}.{}",
                safe(&entry.target_name()),
                extension(bundle, &content)
            ));
            written.push((path.clone(), content.len() as u64));
            outputs.stage(&path, &[content])?;
            progress.advance(entry.payload.len() as u64);
        }
        Ok(written)
    };
    let written: Vec<_> = chosen
        .par_chunk_by(|a, b| a.0.bundle == b.0.bundle)
        .map(write_bundle)
        .collect::<Result<_>>()?;
    outputs.commit()?;
    for (path, size) in written.into_iter().flatten() {
        report.files.push(path);
        report.bytes += size;
    }
    Ok(report)
}

/// Text from the input as part of a name: never a path, an option or a hidden file. The address keeps names distinct.
fn safe(text: &str) -> String {
    let is_plain =
        |index: usize, c: char| c.is_ascii_alphanumeric() || index > 0 && "+-.".contains(c);
    text.chars()
        .take(MOST_NAME_PART)
        .enumerate()
        .map(|(index, c)| if is_plain(index, c) { c } else { '_' })
        .collect()
}

fn extension(bundle: &Bundle, content: &[u8]) -> &'static str {
    let machine = offloadkit_core::code_object::Elf::parse(content).map(|elf| elf.machine());
    match (content, machine) {
        (_, Ok(object::elf::EM_AMDGPU)) => "co",
        (_, Ok(object::elf::EM_CUDA)) => "cubin",
        ([b'B', b'C', 0xc0, 0xde, ..], _) => "bc",
        ([0x03, 0x02, 0x23, 0x07, ..], _) => "spv",
        _ if offloadkit_core::format::is_host_file(content) => "o",
        _ if bundle.format == Format::Text => "txt",
        _ => "bin",
    }
}
