//! Every form in which code is shipped gives each command the same answers as the bare code does.

use crate::support::make::{raw_frame, zip};
use crate::support::{Scratch, column, fixture};

const NO: i32 = 1;
const ERROR: i32 = 2;

/// A fixture, with a GPU that it serves and one that it does not.
struct Code {
    fixture: &'static str,
    served: &'static str,
    unserved: &'static str,
}

const BUNDLE: Code = amd_code("sample.hipfb");
const CODE_OBJECT: Code = amd_code("gfx1100.co");
const FATBIN: Code = nvidia_code("nvidia/zstd.fatbin");
const CUBIN: Code = nvidia_code("nvidia/sm_86.cubin");

const fn amd_code(fixture: &'static str) -> Code {
    Code {
        fixture,
        served: "gfx1100",
        unserved: "gfx1030",
    }
}

const fn nvidia_code(fixture: &'static str) -> Code {
    Code {
        fixture,
        served: "sm_86",
        unserved: "sm_70",
    }
}

/// Requires all the commands that read to find `code` in the file `name`.
#[track_caller]
fn assert_is_read(scratch: &Scratch, name: &str, code: &Code) {
    let Code {
        served, unserved, ..
    } = code;
    let run = |line: String| scratch.command(&format!("offloadkit {line}"));
    scratch.write("bare", fixture(code.fixture));

    let listed = run(format!("list {name} --json")).json();
    assert!(column(&listed["targets"], "target").contains(served));
    run(format!("verify {name}"))
        .succeeds()
        .with_stdout_containing(": ok");
    run(format!("check {name} -t {served}")).succeeds();
    run(format!("check {name} -t {unserved}"))
        .run()
        .with_code(NO);
    run(format!("diff {name} {name}")).succeeds();

    let kernels_of = |file: &str| run(format!("kernels {file} -t {served} --json")).json();
    let (found, expected) = (kernels_of(name), kernels_of("bare"));
    assert_eq!(
        column(&found["kernels"], "name"),
        column(&expected["kernels"], "name")
    );
    let code_of = |file: &str| {
        run(format!("extract {file} -t {served} -o -"))
            .succeeds()
            .stdout_bytes
    };
    assert_eq!(code_of(name), code_of("bare"));
}

/// A tar file of the folder `lib`, compressed as its name says.
fn write_tar(scratch: &Scratch, name: &str) {
    scratch
        .command("python3 -m tarfile -c")
        .args(&[name, "lib"])
        .succeeds();
}

fn with_packages() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("lib/libdemo.so", fixture(BUNDLE.fixture));
    scratch.write("lib/notes.txt", "no code");
    for name in ["p.tar", "p.tar.gz", "p.tar.bz2", "p.tar.xz"] {
        write_tar(&scratch, name);
    }
    let payload = raw_frame(&scratch.read("p.tar"));
    scratch.write("p.tar.zst", &payload);
    let members = [
        ("metadata.json".into(), b"{}".to_vec()),
        ("pkg-p.tar.zst".into(), payload),
    ];
    scratch.write("p.conda", zip(&members));
    scratch
}

const PACKAGES: [&str; 6] = [
    "p.tar",
    "p.tar.gz",
    "p.tar.bz2",
    "p.tar.xz",
    "p.tar.zst",
    "p.conda",
];

#[test]
fn tar_files_and_conda_packages_are_read() {
    let scratch = with_packages();
    for name in PACKAGES {
        assert_is_read(&scratch, name, &BUNDLE);
        assert_is_read(&scratch, &format!("{name}/lib/libdemo.so"), &BUNDLE);
    }
}

#[test]
fn a_package_is_known_by_its_content() {
    let scratch = with_packages();
    scratch.write("download.zip", scratch.read("p.tar.bz2"));
    assert_is_read(&scratch, "download.zip", &BUNDLE);
}

#[test]
fn a_cut_package_is_an_error() {
    let scratch = with_packages();
    for name in PACKAGES {
        let whole = scratch.read(name);
        scratch.write("cut", &whole[..whole.len() / 4]);
        scratch
            .command("offloadkit verify cut")
            .fails(ERROR, "cut: ");
    }
}

#[test]
fn prune_says_what_to_do_with_a_package_that_it_cannot_write() {
    let scratch = with_packages();
    for name in PACKAGES {
        let prune = scratch
            .command("offloadkit prune --keep gfx1100 -o out")
            .arg(name);
        prune.fails(ERROR, "folder");
        assert!(!scratch.exists("out"));
    }
}

#[test]
fn compressed_code_is_said_to_be_unread() {
    let scratch = Scratch::new();
    scratch.write("kernels/k.cubin.zst", raw_frame(&fixture(CUBIN.fixture)));
    scratch
        .command("offloadkit verify kernels")
        .fails(ERROR, "unread");
}

/// Links `libdata.so`, which has `content` among its constants.
fn link_as_array(scratch: &Scratch, content: &[u8]) {
    scratch.write("array", content);
    let source = r#"
        .section .rodata
        .ascii "CCOB, \177ELF and __CLANG_OFFLOAD_BUNDLE__ are only mentioned here."
        .incbin "array"
        .ascii "More data follows."
        .section .note.GNU-stack,""
    "#;
    scratch.write("data.s", source);
    scratch
        .command("cc -shared data.s -o libdata.so")
        .succeeds();
}

#[test]
fn code_in_a_librarys_data_is_read_and_listed_with_its_offset() {
    for code in [BUNDLE, CODE_OBJECT, FATBIN, CUBIN] {
        let scratch = Scratch::new();
        let content = fixture(code.fixture);
        link_as_array(&scratch, &content);
        assert_is_read(&scratch, "libdata.so", &code);

        let listed = scratch.command("offloadkit list libdata.so --json").json();
        let offset = listed["files"][0]["bundles"][0]["offset"].as_u64().unwrap();
        assert!(scratch.read("libdata.so")[offset as usize..].starts_with(&content));
    }
}

#[test]
fn code_in_a_librarys_data_is_never_moved() {
    let scratch = Scratch::new();
    link_as_array(&scratch, &fixture(BUNDLE.fixture));
    scratch.write("lib/libdata.so", scratch.read("libdata.so"));
    scratch
        .command("offloadkit prune lib --keep gfx1100 -o out")
        .succeeds();
    scratch.assert_holds("out/libdata.so", scratch.read("libdata.so"));
}

#[test]
fn a_magic_alone_is_no_code() {
    let scratch = Scratch::new();
    link_as_array(&scratch, &fixture(FATBIN.fixture)[..20]);
    scratch
        .command("offloadkit list libdata.so")
        .run()
        .with_code(NO);
}

#[test]
fn aks2_files_are_read_loose_and_in_their_zips() {
    let scratch = Scratch::with_fixtures(&["gfx1100.aks2"]);
    let members = [("attention.aks2".into(), fixture("gfx1100.aks2"))];
    scratch.write("flash.zip", zip(&members));
    for name in ["gfx1100.aks2", "flash.zip"] {
        let run = |line: &str| scratch.command(line).arg(name);
        assert_eq!(run("offloadkit list --json").json()["total"]["entries"], 2);
        run("offloadkit verify").succeeds();
        run("offloadkit check -t gfx1100").succeeds();
        run("offloadkit check -t gfx942").run().with_code(NO);
        let kernels = run("offloadkit kernels --json").json();
        assert!(column(&kernels["kernels"], "target").contains(&"gfx1100"));
    }
    let second = scratch.command("offloadkit extract gfx1100.aks2 --entry 0.1 -o -");
    assert_eq!(second.succeeds().stdout_bytes, fixture("gfx1100.co"));
}

#[test]
fn a_cut_aks2_file_is_an_error() {
    let scratch = Scratch::new();
    let whole = fixture("gfx1100.aks2");
    scratch.write("cut.aks2", &whole[..whole.len() / 2]);
    scratch
        .command("offloadkit verify cut.aks2")
        .fails(ERROR, "xz");
}

#[test]
fn loose_ptx_is_read_with_either_line_ending() {
    let ptx = String::from_utf8(fixture("kernels.ptx")).unwrap();
    for text in [ptx.clone(), ptx.replace('\n', "\r\n")] {
        let scratch = Scratch::new();
        scratch.write("kernels/k.ptx", &text);
        scratch
            .command("offloadkit verify kernels")
            .succeeds()
            .with_stdout_containing("k.ptx: ok");
        scratch
            .command("offloadkit check kernels -t sm_120")
            .succeeds();
        scratch
            .command("offloadkit check kernels/k.ptx -t sm_30")
            .run()
            .with_code(NO);
    }
}

#[test]
fn ptx_with_a_byte_order_mark_is_damaged() {
    let scratch = Scratch::new();
    scratch.write(
        "k.ptx",
        [b"\xef\xbb\xbf", &fixture("kernels.ptx")[..]].concat(),
    );
    let check = scratch.command("offloadkit check k.ptx -t sm_120");
    check
        .run()
        .with_code(NO)
        .with_stdout_containing("byte order mark");
}
