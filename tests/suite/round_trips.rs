//! Every writer against its reader, on seeded random entries.

use fastrand::Rng;
use offloadkit_core::format::{Named, archive, ccob, object_bundle, plain, text};
use offloadkit_core::storage::{Bytes, join};

use crate::support::{AMD, Entry, fixture, read_all};

const ROUNDS: u64 = 200;

/// Payloads are made of these, which a careless reader would take for structure.
const FRAGMENTS: [&[u8]; 6] = [
    b"CCOB",
    b"__CLANG_OFFLOAD_BUNDLE__",
    b"\r\n",
    b"\n",
    b"\0",
    b"some code ",
];

fn random_payload(random: &mut Rng) -> Vec<u8> {
    let fragment_count = random.choice([0, 1, 5, 3000]).unwrap();
    let mut payload = Vec::new();
    for _ in 0..fragment_count {
        payload.extend_from_slice(random.choice(FRAGMENTS).unwrap());
    }
    payload
}

/// Gives `write` many random sets of entries. Each file that it makes must read back as those
/// entries, both alone and as an archive's member.
#[track_caller]
fn assert_reads_back(write: impl Fn(&[Named], &mut Rng) -> Vec<Bytes>) {
    for seed in 0..ROUNDS {
        let mut random = Rng::with_seed(seed);
        let mut expected = Vec::new();
        let mut ids = Vec::new();
        for index in 0..random.usize(1..=5) {
            let target = format!("gfx90{index}");
            ids.push(format!("hip-{AMD}-{target}"));
            expected.push(Entry::new(&target, random_payload(&mut random)));
        }
        let mut entries = Vec::new();
        for (id, entry) in ids.iter().zip(&expected) {
            entries.push(named(id, entry.content.clone().into()));
        }

        let file = join(&write(&entries, &mut random)).unwrap();
        assert!(read_all(&file).unwrap() == expected, "seed {seed}");

        let member_name = "n".repeat(random.usize(1..40));
        let archive = archive_of(&member_name, file);
        assert!(read_all(&archive).unwrap() == expected, "seed {seed}");
    }
}

fn named(name: &str, content: Bytes) -> Named<'_> {
    let name = name.as_bytes();
    Named { name, content }
}

fn archive_of(name: &str, content: Bytes) -> Bytes {
    let pieces = archive::write(&[named(name, content)]).unwrap();
    join(&pieces).unwrap()
}

fn write_plain(entries: &[Named], random: &mut Rng) -> Vec<Bytes> {
    let alignment = random.u64(1..5000).try_into().unwrap();
    plain::write(entries, alignment).unwrap()
}

fn write_text(entries: &[Named], random: &mut Rng) -> Vec<Bytes> {
    let comment_marker = random.choice(["//", "#", ";"]).unwrap();
    text::write(entries, comment_marker)
}

fn compress(pieces: &[Bytes], random: &mut Rng) -> Vec<Bytes> {
    let versions = [ccob::Version::Two, ccob::Version::Three];
    let version = random.choice(versions).unwrap();
    let level = random.i32(-3..6);
    vec![ccob::write(pieces, version, level, ccob::Threads::All).unwrap()]
}

/// Adds the entries to a fixture, in place of those that it has.
fn write_object(host: &str, entries: &[Named]) -> Vec<Bytes> {
    object_bundle::write(&fixture(host).into(), |_| false, entries).unwrap()
}

#[test]
fn plain_bundles_read_back() {
    assert_reads_back(write_plain);
}

#[test]
fn text_bundles_read_back() {
    assert_reads_back(write_text);
}

#[test]
fn compressed_plain_bundles_read_back() {
    assert_reads_back(|entries, random| compress(&write_plain(entries, random), random));
}

#[test]
fn compressed_text_bundles_read_back() {
    assert_reads_back(|entries, random| compress(&write_text(entries, random), random));
}

#[test]
fn elf_object_bundles_read_back() {
    assert_reads_back(|entries, _| write_object("tiny.o", entries));
}

#[test]
fn coff_object_bundles_read_back() {
    assert_reads_back(|entries, _| write_object("tiny.obj", entries));
}

/// A name of more than fifteen bytes goes into a table of its own.
#[test]
fn an_archive_members_name_of_any_length_reads_back() {
    for length in 1..40 {
        let name = "n".repeat(length);
        let archive = archive_of(&name, fixture("tiny.hipi").into());
        let members = archive::read(&archive).unwrap();
        assert_eq!(members[0].name, name.as_bytes());
    }
}

#[test]
fn a_bundle_large_enough_for_several_threads_reads_back() {
    let code: Vec<u8> = (0..3_000_000u32).flat_map(u32::to_le_bytes).collect();
    let id = format!("hip-{AMD}-gfx90a");
    let entries = [named(&id, code.clone().into())];
    let alignment = 4096.try_into().unwrap();
    let pieces = plain::write(&entries, alignment).unwrap();

    let level = 1;
    let bundle = ccob::write(&pieces, ccob::Version::Three, level, ccob::Threads::All).unwrap();
    assert!(read_all(&bundle).unwrap() == [Entry::new("gfx90a", code)]);
}
