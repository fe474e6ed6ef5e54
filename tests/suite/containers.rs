//! The walker, on every container and on damaged ones.

use offloadkit_core::code_object::Elf;

use crate::support::make::*;
use crate::support::{Scratch, fixture};

const TINY: [&str; 10] = [
    "tiny.o",
    "tiny.obj",
    "tiny.dll",
    "tiny.hipi",
    "big-endian.o",
    "32-bit.o",
    "gnu.a",
    "bsd.a",
    "offload-v1.bin",
    "offload-v2.bin",
];

fn device_code(file: &[u8]) -> Vec<String> {
    let entries = read_all(file)
        .unwrap()
        .into_iter()
        .filter(|(target, _)| target != "host");
    entries
        .map(|(target, bytes)| format!("{target}: {}", String::from_utf8_lossy(&bytes)))
        .collect()
}

#[test]
fn every_container_gives_the_same_code() {
    let expected = ["gfx906: code for gfx906", "gfx1100: code for gfx1100"];
    for name in TINY {
        assert_eq!(
            device_code(&fixture(name)),
            expected.repeat(if name.ends_with(".a") { 2 } else { 1 }),
            "{name}"
        );
    }
    assert_eq!(
        device_code(
            String::from_utf8(fixture("tiny.hipi"))
                .unwrap()
                .replace('\n', "\r\n")
                .as_bytes()
        ),
        expected
    );
    assert_eq!(
        read_all(&fixture("gfx1100.co")).unwrap(),
        [("gfx1100".into(), fixture("gfx1100.co"))]
    );
}

#[test]
fn a_thin_archive_is_read_from_beside_itself() {
    let scratch = Scratch::new();
    scratch.ok("mkdir lib && cp $F/tiny.o lib && cd lib && ar rcT thin.a tiny.o");
    assert!(
        scratch
            .ok("offloadkit list --entries lib/thin.a")
            .contains("gfx1100")
    );
    scratch.fails(2, "lib/tiny.o", "rm lib/tiny.o; offloadkit list lib/thin.a");
}

#[test]
fn many_mixed_bundles_are_all_found() {
    let (mut file, mut expected) = (Vec::new(), Vec::new());
    for number in 0..140u16 {
        let content = plain(&[("@gfx90a", number.to_string().as_bytes())]);
        file.extend(match number % 7 {
            0 => content,
            kind @ 1..=3 => ccob(kind, 1, &content, &raw_frame(&content)),
            kind => ccob(kind - 3, 0, &content, &zlib(&content, 6)),
        });
        file.resize(file.len() + usize::from(number % 3) * 100, 0);
        expected.push(format!("gfx90a: {number}"));
    }
    assert_eq!(device_code(&file), expected);
}

#[test]
fn a_magic_inside_a_bundle_does_not_end_it() {
    let inner = plain(&[("@gfx600", b"not an entry")]);
    let decoy = [ccob(3, 1, &inner, &raw_frame(&inner)), inner].concat();
    // The size and the offset at which LLVM cut a real one.
    let mut payload = vec![7; 802_104];
    payload[585_084..][..decoy.len()].copy_from_slice(&decoy);
    let content = plain(&[("@gfx942", &payload), ("@gfx950", &decoy)]);
    let (first, second) = content.split_at(100_000);
    let with_skippable = [
        skippable_frame(&decoy),
        raw_frame(first),
        skippable_frame(b"CCOB"),
        raw_frame(second),
        skippable_frame(&decoy),
    ]
    .concat();
    let streams = [
        (1, raw_frame(&content)),
        (1, with_skippable),
        (0, zlib(&content, 0)),
    ];
    let compressed = (1..=3).flat_map(|version| {
        streams
            .iter()
            .map(move |(method, stream)| (version, *method, stream))
    });
    for bundle in compressed
        .map(|(version, method, stream)| ccob(version, method, &content, stream))
        .chain([content.clone()])
    {
        let entries = [
            ("gfx942".to_owned(), payload.clone()),
            ("gfx950".into(), decoy.clone()),
        ];
        assert!(read_all(&bundle.repeat(2)).unwrap() == [entries.clone(), entries].concat());
    }
}

#[test]
fn a_table_longer_than_one_block_is_read() {
    let ids: Vec<String> = (0..5000).map(|number| format!("@gfx{number}")).collect();
    let content = plain(
        &ids.iter()
            .map(|id| (id.as_str(), &b""[..]))
            .collect::<Vec<_>>(),
    );
    assert_eq!(
        read_all(&ccob(2, 1, &content, &raw_frame(&content)))
            .unwrap()
            .len(),
        5000
    );
}

#[test]
fn a_file_cut_anywhere_is_an_error_with_an_offset() {
    let content = plain(&[("@gfx90a", b"payload")]);
    let made = [
        ccob(1, 1, &content, &raw_frame(&content)),
        ccob(1, 0, &content, &zlib(&content, 6)),
        content,
    ];
    for file in [
        "sample.hipfb",
        "gfx1100.co",
        "tiny.o",
        "32-bit.o",
        "offload-v2.bin",
    ]
    .map(fixture)
    .into_iter()
    .chain(made)
    {
        for length in 0..file.len() {
            let error = read_all(&file[..length]).expect_err("a cut file was accepted");
            assert!(error.to_string().contains("at offset"), "{error}");
        }
    }
}

#[test]
fn damage_gives_an_error_or_a_result_but_never_a_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut refused = 0;
    for original in TINY
        .iter()
        .chain(&["sample.hipfb", "merged.co"])
        .map(|name| fixture(name))
    {
        for _ in 0..1500 {
            let mut file = original.clone();
            for _ in 0..random.usize(1..4) {
                file[random.usize(..original.len())] = random
                    .choice([0, 1, 0x7f, 0x80, 0xff, random.clone().u8(..)])
                    .unwrap();
            }
            refused += usize::from(read_all(&file).is_err());
            let _ = Elf::parse(&file).map(|elf| {
                (
                    elf.metadata().and_then(|notes| notes.to_json()),
                    elf.name_expressions(),
                )
            });
        }
    }
    assert!(refused > 1000);
}

#[test]
fn a_tiny_file_that_states_a_huge_size_is_refused_under_a_memory_cap() {
    let scratch = Scratch::new();
    let content = plain(&[("@gfx90a", b"payload")]);
    let longer = plain(&[("@gfx90a", &[0; 1 << 18])]);
    for (offset, number, message, mut file) in [
        (
            16,
            1u64 << 35,
            "cannot hold",
            ccob(3, 1, &content, &raw_frame(&content)),
        ),
        (
            16,
            1 << 60,
            "past the limit",
            ccob(3, 1, &content, &raw_frame(&content)),
        ),
        (
            16,
            1 << 32,
            "cannot allocate",
            ccob(3, 1, &longer, &raw_frame(&longer)),
        ),
        (24, 1 << 60, "past the limit", content.clone()),
        (48, 1 << 30, "past the limit", content.clone()),
    ] {
        file[offset..offset + 8].copy_from_slice(&number.to_le_bytes());
        scratch.write("huge", file);
        scratch.fails(
            2,
            message,
            "ulimit -v 2097152; RAYON_NUM_THREADS=2 offloadkit verify huge",
        );
    }
    scratch.fails(
        2,
        "nested archives",
        "cp $F/tiny.o 0; for n in {1..9}; do ar rcS $n $((n - 1)); done; offloadkit list 9",
    );
}
