//! `list`, `extract`, `verify`, `check` and `kernels`.

use serde_json::json;

use crate::support::make::*;
use crate::support::{Scratch, fixture};

#[test]
fn list_sums_by_target_and_addresses_each_entry() {
    let scratch = Scratch::new();
    scratch.write(
        "two",
        [fixture("sample.hipfb"), fixture("plain.hipfb")].concat(),
    );
    let report = scratch.json("offloadkit list two --json");
    let row = report["targets"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["target"] == "gfx1100")
        .unwrap();
    assert_eq!(
        (&row["entries"], &row["bytes"]),
        (&json!(2), &json!(2 * fixture("gfx1100.co").len()))
    );
    assert_eq!(
        report["files"][0]["bundles"][1]["entries"][1]["address"],
        "1.1"
    );
    assert!(
        scratch
            .ok("offloadkit list two")
            .ends_with("10  total, in 2 bundles of 1 file\n")
    );
    scratch.ok("offloadkit extract two --entry 1.1 -o out && cmp out/* $F/gfx1100.co");
    scratch.fails(1, "no device code", "offloadkit list /bin/sh");
    scratch.fails(
        2,
        "build.sh: at offset 0: not a bundle",
        "offloadkit list $F/build.sh",
    );
}

#[test]
fn extract_picks_variants_or_what_is_compatible() {
    let scratch = Scratch::new();
    scratch.ok("offloadkit extract $F/sample.hipfb -o all; offloadkit extract $F/sample.hipfb -t gfx90a -o bare");
    scratch.ok("offloadkit extract $F/sample.hipfb -t gfx90a:sramecc+:xnack- -o full");
    assert_eq!(scratch.names("all").len(), 4);
    assert_eq!(
        scratch.read("all/sample.hipfb-0.1-gfx1100.co"),
        fixture("gfx1100.co")
    );
    assert_eq!(
        scratch.names("bare"),
        [
            "sample.hipfb-0.3-gfx90a_xnack+.co",
            "sample.hipfb-0.4-gfx90a_xnack-.co"
        ]
    );
    assert_eq!(scratch.names("full"), ["sample.hipfb-0.4-gfx90a_xnack-.co"]);
    scratch.fails(
        1,
        "has gfx1100, gfx9-generic",
        "offloadkit extract $F/sample.hipfb -t gfx1103 -o none",
    );
    assert!(!scratch.path("none").exists());
}

#[test]
fn text_from_an_input_stays_text() {
    let scratch = Scratch::new();
    let long = "x".repeat(4000);
    let mut file = plain(&[
        ("../../escape", b"a"),
        ("@../\x1b[2J\"", b"b"),
        ("@../\x1b[2J\"", b"c"),
        (&long, b"d"),
    ]);
    file[56] = 0xff;
    scratch.write("odd", file);
    assert!(
        !scratch
            .ok("offloadkit list --entries odd; offloadkit bundler -type=o -list -input=odd")
            .contains('\x1b')
    );
    assert_eq!(
        scratch.json("offloadkit list --json odd")["total"]["entries"],
        4
    );
    scratch.ok("offloadkit extract odd -o deep/out");
    assert_eq!(
        (
            scratch.names("deep/out").len(),
            scratch.names("deep").len(),
            scratch.names("").len()
        ),
        (4, 1, 2)
    );
}

#[test]
fn an_archive_members_name_stays_text() {
    let scratch = Scratch::new();
    let member = fixture("tiny.o");
    let header = format!("{:<16}{:<32}{:<10}`\n", "#1/16", "", member.len() + 16);
    scratch.write(
        "deep/odd.a",
        [
            b"!<arch>\n",
            header.as_bytes(),
            b"../../\x1b[2J\xff\"\n.o\0",
            &member,
        ]
        .concat(),
    );
    assert!(
        !scratch
            .ok("offloadkit list --entries deep/odd.a")
            .contains('\x1b')
    );
    let report = scratch.json("offloadkit list --json deep/odd.a");
    assert_eq!(
        report["files"][0]["bundles"][0]["member"],
        "../../\x1b[2J\u{fffd}\"\n.o"
    );
    scratch.ok("cd deep; offloadkit extract odd.a -t gfx906 -o out; clang-unbundle-archive -input=odd.a -offload-arch=gfx906 -output=device.a");
    assert_eq!(
        (scratch.names("deep/out").len(), scratch.names("")),
        (1, vec!["deep".into()])
    );
    assert!(!scratch.ok("ar t deep/device.a").contains('/'));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let scratch = Scratch::new();
    scratch.write("many", plain(&[("@gfx90a", &b"code"[..]); 20_000]));
    let outcome = scratch.run("offloadkit list --entries many | head -1");
    assert_eq!((outcome.code, outcome.err.as_str()), (141, ""));
    scratch.write(
        "large",
        plain(&[("@gfx90a", &[1; 1 << 20]), ("@gfx906", b"code")]),
    );
    let targets = "-targets=hip-$AMD-gfx90a,hip-$AMD-gfx906";
    let unbundle = format!(
        "clang-offload-bundler -type=o -unbundle -input=large {targets} -output=- -output=second"
    );
    scratch.fails(1, "Broken pipe", format!("{unbundle} | true"));
    assert_eq!(scratch.names(""), ["large", "many"]);
}

#[test]
fn a_failure_leaves_no_output() {
    let scratch = Scratch::new();
    let content = plain(&[("@gfx90a", &[1; 300_000])]);
    let damaged = ccob(2, 1, &content, &raw_frame(&content)[..200_000]);
    scratch.write("bad", [fixture("sample.hipfb"), damaged].concat());
    scratch.fails(2, "bad: at offset 1", "offloadkit extract bad -o new/out");
    scratch.fails(
        2,
        "cannot write",
        "ulimit -f 4; offloadkit extract $F/sample.hipfb -o new/out",
    );
    scratch.fails(
        2,
        "cannot write",
        "offloadkit extract $F/sample.hipfb -o /proc/out",
    );
    scratch.fails(
        2,
        "cannot write",
        "ln -s nowhere link; offloadkit extract $F/sample.hipfb -o link",
    );
    scratch.fails(
        2,
        "cannot write",
        "offloadkit extract $F/sample.hipfb -o new/../bad",
    );
    scratch.fails(
        2,
        "No space left",
        "offloadkit list $F/sample.hipfb >/dev/full",
    );
    // The second output is a pipe that nobody opens, so the first is still staged when the signal comes.
    scratch.fails(143, "", "mkfifo pipe; clang-offload-bundler -type=o -unbundle -input=$F/sample.hipfb -output=first -output=pipe \
        -targets=hip-$AMD-gfx1100,hip-$AMD-gfx9-generic & until compgen -G '.offloadkit-*'; do sleep 0.01; done; kill $!; wait $!");
    assert_eq!(scratch.names(""), ["bad", "link", "pipe"]);
}

#[test]
fn verify_checks_what_extract_does_not() {
    let scratch = Scratch::new();
    let content = plain(&[("@gfx90a", b"payload")]);
    let mut wrong_hash = fixture("sample.hipfb");
    wrong_hash[24] ^= 1;
    scratch.write("hash", wrong_hash);
    scratch.write(
        "short",
        ccob(
            3,
            0,
            &[&content[..], &[0; 9000]].concat(),
            &zlib(&[&content[..], &[0; 8000]].concat(), 6),
        ),
    );
    assert!(
        scratch
            .ok("offloadkit verify $F/sample.hipfb $F/gnu.a; offloadkit extract hash -o out")
            .contains("ok, 1 bundle")
    );
    scratch.fails(
        1,
        "hash: bundle 0: at offset 0: hash mismatch",
        "offloadkit verify $F/sample.hipfb hash",
    );
    scratch.fails(1, "that its header states", "offloadkit verify short");
}

#[test]
fn moved_code_is_reported_as_kpack() {
    let scratch = Scratch::new();
    scratch.write("moved.c", r#"__attribute__((section(".hipFatBinSegment"))) unsigned wrapper[6] = {0x4b504948, 1};
        __attribute__((section(".rocm_kpack_ref"))) const char reference[] = "\x81\xb2kpack_search_paths\x91\xa7x.kpack";"#);
    assert!(
        scratch
            .ok("cc -shared moved.c -o moved.so; offloadkit list moved.so")
            .contains("moved to kpack archives (x.kpack)")
    );
    scratch.fails(2, "kpack", "offloadkit extract moved.so -o out");
    scratch.fails(2, "kpack", "offloadkit prune moved.so --keep gfx90a -o out");
    scratch.fails(1, "kpack", "offloadkit check moved.so --target gfx90a");
}

#[test]
fn check_follows_the_runtime() {
    let scratch = Scratch::new();
    scratch.write(
        "spirv",
        plain(&[
            ("hip-spirv64-amd-amdhsa--amdgcnspirv", b"x"),
            ("@gfx906", b"x"),
        ]),
    );
    scratch.write(
        "one-sided",
        plain(&[("@gfx90a:xnack+", b"x"), ("@gfx906", b"x")]),
    );
    scratch.write(
        "uneven",
        [fixture("sample.hipfb"), scratch.read("one-sided")].concat(),
    );
    scratch.ok(
        "offloadkit check $F/sample.hipfb -t gfx1100 -t gfx90a -t gfx902:xnack+; offloadkit check spirv -t gfx1201",
    );
    scratch.ok("offloadkit check $F/offload-v1.bin -t gfx906,gfx1100");
    scratch.fails(
        1,
        "bundle 0 has gfx1100, gfx9-generic",
        "offloadkit check $F/sample.hipfb -t gfx1103",
    );
    scratch.fails(
        1,
        "bundle 1 has gfx906, gfx90a:xnack+",
        "offloadkit check uneven -t gfx1100",
    );
    scratch.fails(1, "no", "offloadkit check one-sided -t gfx90a:xnack-");
    assert!(
        scratch
            .ok("offloadkit check one-sided -t gfx90a")
            .contains("but only as gfx90a:sramecc-:xnack+")
    );
}

#[test]
fn folders_and_wheels_are_searched() {
    let scratch = Scratch::new();
    let files = [
        ("lib/main", "sample.hipfb"),
        ("lib/side/a.co", "gfx1100.co"),
        ("lib/side/b.co", "merged.co"),
        ("notes", "build.sh"),
    ];
    let mut wheel = zip::ZipWriter::new(std::fs::File::create(scratch.path("x.whl")).unwrap());
    for (path, name) in files {
        scratch.write(&format!("tree/{path}"), fixture(name));
        wheel
            .start_file(path, zip::write::SimpleFileOptions::default())
            .unwrap();
        std::io::Write::write_all(&mut wheel, &fixture(name)).unwrap();
    }
    wheel.finish().unwrap();
    scratch.ok("ln -s main tree/lib/alias; ln -s nowhere tree/dangling");
    for path in ["tree", "x.whl"] {
        assert_eq!(
            scratch.json(format!("offloadkit list {path} --json"))["files"]
                .as_array()
                .unwrap()
                .len(),
            3
        );
        let report = scratch.json(format!("offloadkit check {path} -t gfx1100 --json"));
        let folder = &report["targets"][0]["side_folders"][0];
        assert_eq!(
            (&folder["path"], &folder["files"], &folder["serving"]),
            (&json!(format!("{path}/lib/side")), &json!(2), &json!(1))
        );
        scratch.fails(
            1,
            "the folder has gfx1100, gfx906",
            format!("offloadkit check {path} -t gfx90a"),
        );
    }
}

#[test]
fn kernels_reports_resources_and_new_spills() {
    let scratch = Scratch::new();
    let report = scratch
        .json("offloadkit kernels $F/sample.hipfb -t gfx1100 --sort lds --json | tee before.json");
    let [mirror, scale] = &report["kernels"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(
        (
            &mirror["name"],
            &mirror["lds_bytes"],
            &mirror["wavefront_size"]
        ),
        (&json!("mirror"), &json!(256), &json!(32))
    );
    assert_eq!(scale["demangled_name"], "void scale<float>(float*, float)");
    assert_eq!(
        scratch
            .ok("offloadkit kernels $F/sample.hipfb --name 'scale<'")
            .lines()
            .count(),
        5
    );
    assert!(
        scratch
            .ok("offloadkit kernels $F/spills.co --spilling")
            .lines()
            .nth(1)
            .unwrap()
            .ends_with("hoard")
    );
    assert_eq!(
        scratch
            .ok("offloadkit kernels $F/merged.co")
            .lines()
            .count(),
        4
    );

    scratch.ok(
        "offloadkit kernels $F/spills.co --json >after.json; offloadkit kernels $F/spills.co --baseline after.json",
    );
    scratch.ok("offloadkit kernels $F/gfx1100.co --baseline after.json");
    scratch.fails(
        1,
        "hoard",
        "offloadkit kernels $F/spills.co --baseline before.json",
    );
    scratch.fails(1, "hoard", r#"sed -E 's/("vgpr_spills": )[0-9]+/\11/' after.json >less.json; offloadkit kernels $F/spills.co --baseline less.json"#);
    scratch.fails(
        2,
        "kernels --json",
        "offloadkit kernels $F/spills.co --baseline $F/build.sh",
    );
}

#[test]
fn help_has_examples_and_completions_know_the_flags() {
    let scratch = Scratch::new();
    for command in [
        "",
        "list",
        "extract",
        "verify",
        "check",
        "kernels",
        "prune",
        "devices",
        "bundler",
        "unbundle-archive",
    ] {
        assert!(
            scratch
                .ok(format!("offloadkit {command} --help"))
                .to_lowercase()
                .contains("example"),
            "{command}"
        );
    }
    assert!(
        scratch
            .ok("offloadkit completions bash")
            .contains("--allow-empty")
    );
}
