//! The two stand-in commands, where they differ from their originals or have no original to compare with.

use crate::support::make::*;
use crate::support::{Scratch, fixture};

const BUNDLER: &str = "clang-offload-bundler";

#[test]
fn old_ids_and_crlf_text_work() {
    let scratch = Scratch::new();
    scratch.write("code", "line\n");
    scratch.ok(format!("{BUNDLER} -type=ll -targets=host-x86_64-unknown-linux,hip-amdgcn-amd-amdhsa-gfx940 -inputs=nul,code -outputs=b.ll"));
    assert_eq!(
        scratch.ok(format!("{BUNDLER} -type=ll -list -input=b.ll")),
        "host-x86_64-unknown-linux-unknown-\nhip-amdgcn-amd-amdhsa--gfx940\n"
    );
    let unbundle = format!(
        "sed 's/$/\\r/' b.ll | {BUNDLER} -type=ll -unbundle -input=- -output=- -targets=hipv4-$AMD-"
    );
    assert_eq!(scratch.ok(format!("{unbundle}gfx940")), "line\r\n");
    scratch.fails(1, "Can't find bundles for", format!("{unbundle}gfx941"));
}

#[test]
fn the_first_of_several_bundles_that_serves_wins() {
    let scratch = Scratch::new();
    scratch.write(
        "mixed",
        [
            fixture("sample.hipfb"),
            vec![0; 9],
            plain(&[("@gfx1100", b"second"), ("@gfx803", b"only")]),
        ]
        .concat(),
    );
    scratch.ok(format!(
        "{BUNDLER} -type=o -unbundle -input=mixed -targets=hip-$AMD-gfx1100,hip-$AMD-gfx803 -output=a -output=b"
    ));
    assert_eq!(
        (scratch.read("a"), scratch.read("b")),
        (fixture("gfx1100.co"), b"only".into())
    );
    scratch.fails(1, "cut short", format!("head -c 5000 $F/plain.hipfb >cut; {BUNDLER} -type=o -unbundle -input=cut -targets=hip-$AMD-gfx1100 -output=c"));
    assert!(!scratch.path("c").exists());
}

#[test]
fn finished_code_is_listed_but_stays_in_a_relocatable_object() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch
            .ok(format!("{BUNDLER} -type=o -list -input=$F/tiny.dll"))
            .lines()
            .count(),
        2
    );
    let unbundle = format!(
        "{BUNDLER} -type=o -unbundle -allow-missing-bundles -targets=host-x86_64-pc-linux-gnu,hip-$AMD-gfx906 -output=host -output=device"
    );
    scratch.ok(format!(
        "{unbundle} -input=$F/32-bit.o; cmp host $F/32-bit.o; test ! -s device"
    ));
    assert_eq!(
        scratch.ok(format!("{unbundle} -input=$F/tiny.dll; cat device")),
        "code for gfx906"
    );
}

#[test]
fn the_unbundled_host_object_links_and_runs() {
    let scratch = Scratch::new();
    scratch
        .write("a.cpp", "#include <vector>\nint other();\nint main() { return std::vector<int>(other()).size() - 5; }");
    scratch.write("b.cpp", "int other() { return 5; }");
    // `ld -r` puts other sections after the bundle's, and gives each a symbol.
    scratch.ok(format!(
        "c++ -g -c a.cpp b.cpp; ids=host-x86_64-unknown-linux-gnu,hip-$AMD-gfx906
        {BUNDLER} -type=o -targets=$ids -input=a.o -input=b.cpp -output=bundle.o
        c++ bundle.o b.o -o direct && ./direct
        ld -r bundle.o b.o -o joined.o
        {BUNDLER} -type=o -unbundle -targets=$ids -input=joined.o -output=host.o -output=device
        cmp device b.cpp; c++ host.o -o program && ./program"
    ));
    assert!(
        !scratch
            .ok("readelf -SsW host.o 2>&1")
            .contains("OFFLOAD_BUNDLE")
    );
}

#[test]
fn response_files_are_read_as_people_save_them() {
    let scratch = Scratch::new();
    scratch.write("a name", fixture("tiny.o"));
    scratch.write("outer", "\u{feff}--type o\r\n@inner\r\n");
    scratch.write("inner", "-list=TRUE '-input=a name' --");
    scratch.write("endless", "@endless");
    assert_eq!(scratch.ok("offloadkit bundler @outer").lines().count(), 3);
    scratch.fails(1, "without end", "offloadkit bundler @endless");
    scratch.fails(
        1,
        "UTF-16",
        "printf '\\xff\\xfe-\\0' >wide; offloadkit bundler @wide",
    );
}

#[test]
fn unbundle_archive_names_members_and_matches_targets() {
    let scratch = Scratch::new();
    scratch.write(
        "libbc-x.o",
        plain(&[
            ("@gfx906:xnack-", b"a"),
            ("openmp-nvptx64-nvidia-cuda--sm_70", b"b"),
        ]),
    );
    scratch.ok(
        "cp $F/sample.hipfb libpacked.o; cp $F/tiny.o y.o; ar rc in.a libbc-x.o libpacked.o y.o",
    );
    let members = |flags: &str| {
        scratch.ok(format!(
            "clang-unbundle-archive -input=in.a -output=out.a {flags}; ar t out.a; rm out.a"
        ))
    };
    assert_eq!(
        members("-offload-arch=gfx906:xnack-"),
        "libbc-x.bc\nlibbc-y.bc\n"
    );
    assert_eq!(
        members("-offload-arch gfx9-generic -type=o -host-output=host.a"),
        "libpacked.o\n"
    );
    assert_eq!(members("--offload-arch=sm_70"), "libx.cubin\n");
    assert_eq!(scratch.read("host.a"), scratch.read("in.a"));
    scratch.ok("rm host.a; offloadkit unbundle-archive -input=in.a -offload-arch=sm_70 -dry-run -output=out.a -host-output=host.a");
    scratch.fails(
        1,
        "no member has code for gfx803",
        "clang-unbundle-archive -input=in.a -offload-arch=gfx803 -output=out.a -host-output=host.a",
    );
    assert!(!scratch.path("out.a").exists() && !scratch.path("host.a").exists());
}
