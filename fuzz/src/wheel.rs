//! The target for wheels: listing, checking and pruning one, and reading what was written.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read, Write};

use offloadkit_core::format::wheel::MAGIC;
use offloadkit_core::format::{self, Contents, FileKind, Scope};
use offloadkit_core::storage::{Bytes, FileReader};
use offloadkit_core::target::TargetId;
use offloadkit_tools::check::{Question, check};
use offloadkit_tools::inventory::{self, Aspect, Versions};
use offloadkit_tools::prune::install::{self, Action, Report};
use offloadkit_tools::prune::{Choice, Destination, Refusal};
use offloadkit_tools::{Input, Output, Problems, Unwatched};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::containers::{MOST_DECODED, is_quick_to_decode};

const KEPT_GPU: &str = "gfx1100";
/// A scan opens none that lies deeper.
const MOST_NESTED_ZIPS: usize = 3;

/// Each member's content by its name, or `None` where that cannot be read.
type Members = BTreeMap<String, Option<Bytes>>;

/// Runs the jobs on the input, and again with its checksums mended, so that changed members are read.
pub fn read_and_prune(input: &[u8]) {
    if !input.starts_with(MAGIC) {
        return;
    }
    run_jobs(&Bytes::copy_from_slice(input));
    if let Some(mended) = with_right_checksums(input) {
        run_jobs(&mended);
    }
}

fn run_jobs(wheel: &Bytes) {
    let Ok(tree) = format::walk(wheel, Scope::EVERYTHING) else {
        return;
    };
    if tree.kind != FileKind::Wheel || !is_quick(&tree, MOST_NESTED_ZIPS) {
        return;
    }
    let inputs = [as_input(wheel)];
    match inventory::take(&inputs, Versions::All, &[Aspect::Target, Aspect::Kernel]) {
        Ok(inventory) => check_problems(&inventory.problems),
        Err(error) => check_is_printable(&error),
    }
    match check(
        &inputs,
        &Question::about(&[TargetId::new(KEPT_GPU)]),
        &Unwatched,
    ) {
        Ok(report) => check_problems(&report.problems),
        Err(error) => check_is_printable(&error),
    }
    if let Some((report, pruned)) = pruned(wheel) {
        check_only_reported_members_differ(wheel, &report, &pruned);
    }
}

/// The report and the new wheel, unless pruning is refused. Nothing else may be left on disk.
fn pruned(wheel: &Bytes) -> Option<(Report, Bytes)> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pruned.whl");
    let destination = Destination::New(Output::Path(path.clone()));
    let outcome = prune(wheel, KEPT_GPU, &destination);

    let file_count = fs::read_dir(folder.path()).unwrap().count();
    assert_eq!(file_count, usize::from(outcome.is_ok()));
    let report = outcome.inspect_err(check_is_printable).ok()?;
    let pruned = Bytes::from(fs::read(path).unwrap());
    assert_eq!(report.bytes_after, pruned.len() as u64);
    Some((report, pruned))
}

fn check_only_reported_members_differ(wheel: &Bytes, report: &Report, pruned: &Bytes) {
    let Some(mut before) = members(wheel) else {
        return;
    };
    // A zip file with no member has another magic.
    let mut after = members(pruned).unwrap_or_default();
    for change in &report.changes {
        assert!(before.remove(&change.path).is_some());
        let size = after.remove(&change.path).map(|new| new.unwrap().len());
        let expected = (change.action != Action::Removed).then_some(change.bytes_after as usize);
        assert_eq!(size, expected);
    }
    assert!(before.keys().eq(after.keys()));
    for (name, content) in before {
        let may_differ = content.is_none()
            || name.ends_with(".dist-info/RECORD")
            || name.contains("conda-meta/");
        assert!(may_differ || content == after[&name], "{name:?}");
    }
}

/// `None` if it is no wheel, or two of its members go by one name.
fn members(wheel: &Bytes) -> Option<Members> {
    let tree = format::walk(wheel, Scope::EVERYTHING).ok()?;
    let mut wheel = tree.open_wheel().ok()?;
    let mut members = Members::new();
    for index in 0..wheel.member_count() {
        let content = wheel.read_whole_member(index).ok();
        members.insert(wheel.member_name(index), content);
    }
    (members.len() == wheel.member_count()).then_some(members)
}

/// Whether nothing in `tree` expands to more than a fuzzer has time for.
fn is_quick(tree: &Contents, zips_left: usize) -> bool {
    if tree.kind != FileKind::Wheel || zips_left == 0 {
        return tree.bundles.iter().all(is_quick_to_decode);
    }
    let Ok(mut wheel) = tree.open_wheel() else {
        return true;
    };
    (0..wheel.member_count()).all(|index| {
        if wheel.member_size(index) > MOST_DECODED {
            return false;
        }
        let content = wheel.read_whole_member(index);
        let member = content
            .and_then(|content| format::walk_within(&content, Scope::EVERYTHING, wheel.budget()));
        member.map_or(true, |member| is_quick(&member, zips_left - 1))
    })
}

/// A wheel whose members have the bytes that those of `input` are stored as.
fn with_right_checksums(input: &[u8]) -> Option<Bytes> {
    let mut zip = ZipArchive::new(Cursor::new(input)).ok()?;
    let mut files = Vec::new();
    for index in 0..zip.len() {
        let name = zip.name_for_index(index)?.ok()?.to_string();
        let mut content = Vec::new();
        let mut member = zip.by_index_raw(index).ok()?;
        member.read_to_end(&mut content).ok()?;
        files.push((name, content));
    }
    stored(
        files
            .iter()
            .map(|(name, content)| (&name[..], &content[..])),
    )
}

/// A zip file of these names and contents, uncompressed. `None` if a name is refused.
pub fn stored<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Option<Bytes> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(name, options).ok()?;
        writer.write_all(content).ok()?;
    }
    Some(writer.finish().ok()?.into_inner().into())
}

pub fn as_input(wheel: &Bytes) -> Input {
    Input::in_memory("input.whl", wheel.clone(), FileReader::COPYING)
}

/// Keeps the code for `gpu`, even if there is none, and compresses it.
pub fn prune(wheel: &Bytes, gpu: &str, destination: &Destination) -> Result<Report, Refusal> {
    let choice = Choice {
        keep: &[TargetId::new(gpu)],
        compress: matches!(destination, Destination::New(_)),
        allows_empty: true,
        ..Choice::KEEP_ALL
    };
    install::prune(&as_input(wheel), &choice, destination, &Unwatched)
}

pub fn check_problems(problems: &Problems) {
    let all = problems.errors.iter().chain(&problems.warnings);
    all.for_each(check_is_printable);
}

/// A member's name must not reach a terminal as an escape.
pub fn check_is_printable(message: &impl ToString) {
    let text = message.to_string();
    assert!(!text.contains(char::is_control), "{text:?}");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::seeds;

    #[test]
    fn each_seed_has_members_that_change_or_go() {
        for seed in seeds("wheel") {
            let (report, _) = pruned(&seed.into()).unwrap();
            assert!(!report.changes.is_empty());
        }
    }
}
