//! The walker, on every container and on damaged ones.

use offloadkit_core::code_object::Elf;
use rustix::process::Resource;

use crate::support::make::{
    self, ZLIB, ZLIB_STORED, ZSTD, ccob, plain, raw_frame, skippable_frame, zlib, zlib_ccob,
    zstd_ccob,
};
use crate::support::{Entry, Scratch, fixture, read_all};

/// Fixtures that hold [`TINY_CODE`], each in a different container.
const TINY_FILES: [&str; 10] = [
    "tiny.o",
    "tiny.obj",
    "tiny.dll",
    "tiny.hipi",
    "big-endian.o",
    "32-bit.o",
    "offload-v1.bin",
    "offload-v2.bin",
    "offload-v3.bin",
    "offload-v3-nested.bin",
];
/// Fixtures with two members that hold [`TINY_CODE`].
const TINY_ARCHIVES: [&str; 2] = ["gnu.a", "bsd.a"];
const TINY_CODE: [&str; 2] = ["gfx906: code for gfx906", "gfx1100: code for gfx1100"];

const CCOB_VERSIONS: [u16; 3] = [1, 2, 3];

/// Each entry but the host's, as `TARGET: CONTENT`.
#[track_caller]
fn device_code(file: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    for Entry { target, content } in read_all(file).unwrap() {
        if target != "host" {
            lines.push(format!("{target}: {}", String::from_utf8_lossy(&content)));
        }
    }
    lines
}

fn small_bundle() -> Vec<u8> {
    plain(&[("@gfx90a", b"payload")])
}

#[test]
fn every_container_gives_the_same_code() {
    for name in TINY_FILES {
        assert_eq!(device_code(&fixture(name)), TINY_CODE, "{name}");
    }
}

#[test]
fn an_archive_gives_the_code_of_every_member() {
    for name in TINY_ARCHIVES {
        assert_eq!(device_code(&fixture(name)), TINY_CODE.repeat(2), "{name}");
    }
}

#[test]
fn a_text_bundle_may_have_crlf_line_ends() {
    let text = String::from_utf8(fixture("tiny.hipi")).unwrap();
    let with_crlf = text.replace('\n', "\r\n");
    assert_eq!(device_code(with_crlf.as_bytes()), TINY_CODE);
}

#[test]
fn a_bare_code_object_is_its_own_entry() {
    let code = fixture("gfx1100.co");
    assert_eq!(read_all(&code).unwrap(), [Entry::new("gfx1100", code)]);
}

/// Makes `lib/thin.a`, which refers to `lib/tiny.o`.
fn with_thin_archive() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("lib/tiny.o", fixture("tiny.o"));
    scratch
        .command("ar rcT thin.a tiny.o")
        .in_folder("lib")
        .succeeds();
    scratch
}

#[test]
fn a_thin_archives_members_are_read_from_beside_it() {
    with_thin_archive()
        .command("offloadkit list --entries lib/thin.a")
        .succeeds()
        .with_stdout_containing("--gfx1100  lib/thin.a(tiny.o)\n");
}

#[test]
fn a_thin_archives_missing_member_is_named() {
    let scratch = with_thin_archive();
    scratch.remove("lib/tiny.o");
    scratch
        .command("offloadkit list lib/thin.a")
        .fails(2, "lib/tiny.o")
        .with_stderr_containing("No such file");
}

#[test]
fn archives_nested_too_deeply_are_refused() {
    let scratch = Scratch::new();
    scratch.write("level-0", fixture("tiny.o"));
    for level in 1..=9 {
        let archive = format!("level-{level}");
        let member = format!("level-{}", level - 1);
        scratch
            .step("ar")
            .args(&["rcS", &archive, &member])
            .succeeds();
    }
    scratch
        .command("offloadkit list level-9")
        .fails(2, "9 levels of nested containers is past the limit of 8");
}

#[test]
fn many_mixed_bundles_are_all_found() {
    let mut file = Vec::new();
    let mut expected = Vec::new();
    // Seven ways of storing and three amounts of padding, so that every pairing occurs.
    for number in 0..140 {
        let content = plain(&[("@gfx90a", number.to_string().as_bytes())]);
        let bundle = match number % 7 {
            0 => content,
            1 => zstd_ccob(1, &content),
            2 => zstd_ccob(2, &content),
            3 => zstd_ccob(3, &content),
            4 => zlib_ccob(1, &content),
            5 => zlib_ccob(2, &content),
            _ => zlib_ccob(3, &content),
        };
        let padding = vec![0; number % 3 * 100];
        file.extend(bundle);
        file.extend(padding);
        expected.push(format!("gfx90a: {number}"));
    }
    assert_eq!(device_code(&file), expected);
}

#[test]
fn a_magic_inside_a_bundle_does_not_end_it() {
    // LLVM, which searches for the next magic, cut a real bundle of this size at this offset.
    const PAYLOAD_SIZE: usize = 802_104;
    const DECOY_OFFSET: usize = 585_084;

    let inner = plain(&[("@gfx600", b"not an entry")]);
    let decoy = [zstd_ccob(3, &inner), inner].concat();
    let mut payload = vec![7; PAYLOAD_SIZE];
    payload[DECOY_OFFSET..][..decoy.len()].copy_from_slice(&decoy);
    let content = plain(&[("@gfx942", &payload), ("@gfx950", &decoy)]);

    // None of these streams really compresses, so the decoys show in them.
    let one_frame = raw_frame(&content);
    let stored = zlib(&content, ZLIB_STORED);
    let (start, rest) = content.split_at(100_000);
    let several_frames = [
        skippable_frame(&decoy),
        raw_frame(start),
        skippable_frame(b"CCOB"),
        raw_frame(rest),
        skippable_frame(&decoy),
    ]
    .concat();

    let mut bundles = vec![content.clone()];
    for version in CCOB_VERSIONS {
        bundles.push(ccob(version, ZSTD, &content, &one_frame));
        bundles.push(ccob(version, ZSTD, &content, &several_frames));
        bundles.push(ccob(version, ZLIB, &content, &stored));
    }

    let entries = [Entry::new("gfx942", payload), Entry::new("gfx950", decoy)];
    let entries_twice = [entries.clone(), entries].concat();
    for (index, bundle) in bundles.iter().enumerate() {
        let found = read_all(&bundle.repeat(2)).unwrap();
        assert!(found == entries_twice, "bundle {index} was misread");
    }
}

#[test]
fn a_table_longer_than_one_block_is_read() {
    let ids: Vec<String> = (0..5000).map(|number| format!("@gfx{number}")).collect();
    let entries: Vec<(&str, &[u8])> = ids.iter().map(|id| (id.as_str(), &[][..])).collect();
    let bundle = zstd_ccob(2, &plain(&entries));
    assert_eq!(read_all(&bundle).unwrap().len(), ids.len());
}

#[test]
fn a_file_cut_anywhere_is_an_error_with_an_offset() {
    let files = [
        fixture("sample.hipfb"),
        fixture("gfx1100.co"),
        fixture("tiny.o"),
        fixture("32-bit.o"),
        fixture("offload-v2.bin"),
        // Version 1 does not state its own size.
        zstd_ccob(1, &small_bundle()),
        zlib_ccob(1, &small_bundle()),
        small_bundle(),
    ];
    for (index, file) in files.iter().enumerate() {
        for length in 0..file.len() {
            let Err(error) = read_all(&file[..length]) else {
                panic!("file {index} was accepted when cut to {length} bytes");
            };
            assert!(
                error.to_string().contains("at offset"),
                "file {index}, cut to {length} bytes: {error}"
            );
        }
    }
}

/// Changes up to three bytes, mostly to values at the edge of a range.
fn damage(original: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut file = original.to_vec();
    for _ in 0..random.usize(1..=3) {
        let values = [0, 1, 0x7f, 0x80, 0xff, random.u8(..)];
        let offset = random.usize(..file.len());
        file[offset] = random.choice(values).unwrap();
    }
    file
}

/// Parses all that a code object has. Whether that succeeds does not matter.
fn parse_as_code_object(file: &[u8]) {
    let Ok(elf) = Elf::parse(file) else {
        return;
    };
    let _ = elf.name_expressions();
    if let Ok(metadata) = elf.metadata() {
        let _ = metadata.to_json();
    }
}

#[test]
fn damage_gives_an_error_or_a_result_but_never_a_panic() {
    let others = ["sample.hipfb", "merged.co"];
    let names = [&TINY_FILES[..], &TINY_ARCHIVES, &others].concat();
    let mut random = fastrand::Rng::with_seed(2);
    let mut errors = 0;
    for name in names {
        let original = fixture(name);
        for _ in 0..1500 {
            let file = damage(&original, &mut random);
            if read_all(&file).is_err() {
                errors += 1;
            }
            parse_as_code_object(&file);
        }
    }
    assert!(errors > 1000, "the damage reaches too few checks: {errors}");
}

/// Writes `number` into the 64-bit field at `offset`, and requires a refusal within 2 GiB of
/// memory.
#[track_caller]
fn assert_refused_with(mut file: Vec<u8>, offset: usize, number: u64, message: &str) {
    file[offset..][..8].copy_from_slice(&number.to_le_bytes());
    let scratch = Scratch::new();
    scratch.write("huge", file);
    scratch
        .command("offloadkit verify huge")
        .limit(Resource::As, 2 << 30)
        // Each thread takes address space, and the machine may have many cores.
        .env("RAYON_NUM_THREADS", "2")
        .fails(2, message);
}

#[test]
fn a_content_size_that_the_stream_cannot_hold_is_refused() {
    let file = zstd_ccob(3, &small_bundle());
    let offset = make::CCOB_3_CONTENT_SIZE_OFFSET;
    assert_refused_with(file, offset, 1 << 35, "cannot hold");
}

#[test]
fn a_content_size_past_the_limit_is_refused() {
    let file = zstd_ccob(3, &small_bundle());
    let offset = make::CCOB_3_CONTENT_SIZE_OFFSET;
    assert_refused_with(file, offset, 1 << 60, "past the limit");
}

#[test]
fn a_content_size_beyond_the_memory_at_hand_is_an_error() {
    // A stream this long could really hold 4 GiB.
    let file = zstd_ccob(3, &plain(&[("@gfx90a", &[0; 1 << 18])]));
    let offset = make::CCOB_3_CONTENT_SIZE_OFFSET;
    assert_refused_with(file, offset, 1 << 32, "cannot allocate");
}

#[test]
fn a_number_of_entries_past_the_limit_is_refused() {
    let offset = make::PLAIN_COUNT_OFFSET;
    assert_refused_with(small_bundle(), offset, 1 << 60, "past the limit");
}

#[test]
fn an_id_size_past_the_limit_is_refused() {
    let offset = make::PLAIN_FIRST_ID_SIZE_OFFSET;
    assert_refused_with(small_bundle(), offset, 1 << 30, "past the limit");
}
