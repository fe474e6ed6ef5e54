//! `prune` on files that need no linker.

use crate::support::make::*;
use crate::support::{Scratch, fixture};

fn targets(file: &[u8]) -> Vec<String> {
    read_all(file)
        .unwrap()
        .into_iter()
        .map(|(target, _)| target)
        .collect()
}

#[test]
fn what_serves_a_kept_gpu_stays_byte_for_byte() {
    let scratch = Scratch::new();
    let all = read_all(&fixture("plain.hipfb")).unwrap();
    for (input, flags, kept, start) in [
        (
            "plain.hipfb",
            "--keep gfx90a",
            &[0, 3, 4][..],
            &b"__CLANG"[..],
        ),
        (
            "plain.hipfb",
            "--keep gfx90a:xnack-,gfx906",
            &[0, 2, 4],
            b"__CLANG",
        ),
        ("plain.hipfb", "--compress", &[0, 1, 2, 3, 4], b"CCOB\x02"),
        ("sample.hipfb", "--keep gfx1100", &[0, 1], b"CCOB\x03"),
    ] {
        let saving = scratch.json(format!(
            "offloadkit prune $F/{input} {flags} --dry-run --json"
        ));
        scratch.ok(format!(
            "offloadkit prune $F/{input} {flags} -o out; offloadkit verify out"
        ));
        let output = scratch.read("out");
        assert!(
            output.starts_with(start)
                && output.len() < fixture(input).len()
                && saving["bytes_after"] == output.len()
        );
        assert!(
            read_all(&output)
                .unwrap()
                .iter()
                .eq(kept.iter().map(|&index| &all[index])),
            "{flags}"
        );
    }
}

#[test]
fn objects_and_archives_are_pruned_and_still_link() {
    let scratch = Scratch::new();
    for (input, kept) in [
        ("tiny.o", "host gfx906"),
        ("tiny.obj", "host gfx906"),
        ("tiny.hipi", "gfx906"),
        ("bsd.a", "host gfx906 gfx906"),
    ] {
        scratch.ok(format!(
            "offloadkit prune $F/{input} --keep gfx906 -o {input}"
        ));
        assert_eq!(targets(&scratch.read(input)).join(" "), kept);
    }
    assert_eq!(
        scratch.ok("ar t bsd.a; nm -s bsd.a 2>/dev/null | grep ' in '"),
        "a-member-with-a-long-name.o\nhost.c\ntiny.bc\nanswer in a-member-with-a-long-name.o\n"
    );
}

#[test]
fn nothing_is_lost() {
    let scratch = Scratch::new();
    let mut wrong_hash = fixture("sample.hipfb");
    wrong_hash[24] ^= 1;
    scratch.write("damaged", wrong_hash);
    scratch.ok("cp $F/plain.hipfb file; chmod 751 file; ln -s file link");
    scratch.fails(
        2,
        "hash mismatch",
        "offloadkit prune damaged --keep gfx1100 -o out",
    );
    scratch.fails(
        2,
        "--allow-empty",
        "offloadkit prune file --keep gfx1103 -o out",
    );
    scratch.fails(
        2,
        "--in-place",
        "offloadkit prune file --keep gfx1100 -o link",
    );
    scratch.fails(
        2,
        "cannot write",
        "ulimit -f 4; offloadkit prune file --keep gfx1100 --in-place",
    );
    scratch.fails(
        2,
        "x86-64",
        "offloadkit prune $F/big-endian.o --keep gfx1100 -o out",
    );
    scratch.fails(
        2,
        "cannot be pruned",
        "offloadkit prune $F/offload-v2.bin --keep gfx1100 -o out",
    );
    assert_eq!(
        (scratch.names(""), scratch.read("file")),
        (
            ["damaged", "file", "link"].map(String::from).into(),
            fixture("plain.hipfb")
        )
    );

    assert_eq!(
        scratch.ok("offloadkit prune link --keep gfx1103 --allow-empty --in-place >/dev/null 2>&1; stat -c %a file"),
        "751\n"
    );
    assert_eq!(targets(&scratch.read("file")), ["host"]);
}
