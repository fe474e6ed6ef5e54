//! Our bundler beside LLVM's, and under clang.

use crate::support::Scratch;

const OURS: &str = "clang-offload-bundler";
const LLVM_22: &str = "$LLVM/bin/clang-offload-bundler";
const LLVM_23: &str = "$PEERS run $SID/lib/llvm-23/bin/clang-offload-bundler";
const IDS: &str = "host-x86_64-unknown-linux-gnu,hip-amdgcn-amd-amdhsa-unknown-gfx906,hipv4-$AMD-gfx90a:xnack+:sramecc-,openmp-nvptx64-nvidia-cuda--sm_70";
const INPUTS: &str = "-input=host -input=$F/gfx906.bc -input=$F/gfx1100.co -input=$F/kernels.ptx";
const UNBUNDLE: &str = "-unbundle -input=bundle -output=0 -output=1 -output=2 -output=3; cmp 1 $F/gfx906.bc; cmp 2 $F/gfx1100.co; cmp 3 $F/kernels.ptx";

#[test]
#[ignore = "needs the reference tools"]
fn plain_and_text_output_is_identical() {
    let scratch = Scratch::new();
    scratch.write("host", "host\r\ncode");
    for flags in "i ii cui hipi d ll s bc gch ast o"
        .split(' ')
        .chain(["o -bundle-align=4096", "bc -bundle-align 0x18"])
    {
        let bundle = format!("-type={flags} -targets={IDS} {INPUTS} -output");
        scratch.ok(format!("{OURS} {bundle}=ours; {LLVM_22} {bundle}=bundle; cmp ours bundle; {OURS} -type={flags} -targets={IDS} {UNBUNDLE}; cmp 0 host"));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn compressed_and_object_bundles_are_read_both_ways() {
    let scratch = Scratch::new();
    scratch.amd_headers();
    scratch.write(
        "host.c",
        "int answer(void) { return 42; } int zeros[99]; int (*pointer)(void) = answer;",
    );
    scratch.ok(format!(
        "cc $T/examples/unbundle.c -o comgr {}",
        crate::support::with_sid("libamd_comgr.so.3")
    ));
    for (host, setting) in [
        (
            "echo >host",
            "COMPRESSED_BUNDLE_FORMAT_VERSION=2 OFFLOAD_BUNDLER_COMPRESS=1",
        ),
        (
            "echo >host",
            "OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_COMPRESSION_LEVEL=9",
        ),
        ("cc -c host.c -o host", ""),
        (
            "clang-22 -target x86_64-pc-windows-msvc -c host.c -o host",
            "",
        ),
        ("clang-22 -target powerpc-linux-gnu -c host.c -o host", ""),
    ] {
        scratch.ok(host);
        for (writer, reader) in [
            (LLVM_22, OURS),
            (LLVM_23, OURS),
            (OURS, LLVM_23),
            (OURS, LLVM_22),
        ] {
            scratch.ok(format!("{setting} {writer} -type=o -targets={IDS} {INPUTS} -output=bundle; {reader} -type=o -targets={IDS} {UNBUNDLE}"));
            if setting.is_empty() {
                scratch.ok(
                    "for it in host 0; do llvm-objdump-22 -drt $it | tail -n +3 >$it.txt; done; diff host.txt 0.txt",
                );
            }
        }
        scratch.ok("$PEERS run ./comgr bundle hip-$AMD-gfx906 | cmp - $F/gfx906.bc");
        if !setting.is_empty() {
            scratch.ok(format!(
                "{LLVM_22} -type=o -list -verbose -input=bundle 2>&1 | grep 'Hashes match: Yes'"
            ));
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn device_archives_are_identical_index_and_all() {
    let scratch = Scratch::new();
    scratch.ok(format!("{OURS} -type=bc -compress -targets=hip-$AMD-gfx906:xnack+ -input=$F/gfx906.bc -output=k.bc
        {OURS} -type=bc -targets=host-x86_64-pc-linux-gnu,openmp-$AMD-gfx906 -input=/dev/null -input=$F/gfx906.o -output=another.name.o; llvm-ar-22 rc in.a k.bc another.name.o $F/tiny.o
        n=0; for tool in {OURS} {LLVM_22}; do
          $tool -unbundle -type=a -input=in.a -targets=hip-$AMD-gfx906:xnack+,hip-$AMD-gfx803 -output=$((++n)).a -output=$n.none -allow-missing-bundles -hip-openmp-compatible
        done; cmp 1.a 2.a; cmp 1.none 2.none"));
    assert!(
        scratch
            .ok("llvm-nm-22 --print-armap 1.a 2>&1 || true")
            .contains("mirror in k-hip")
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn the_same_command_lines_succeed_and_fail() {
    let scratch = Scratch::new();
    scratch.ok("cp $F/{tiny.o,gnu.a,plain.hipfb,gfx1100.co} .; echo text >a");
    let cases = "-list -input=tiny.o | -type=x -list -input=a | -type=o -list -input=tiny.o -- | --type o --list=1 --input tiny.o
        -type=o -list -input=gnu.a | -type=o -list -input=gfx1100.co | -type=o -list -input=a -print-options | -type=o -list -input=a stray
        -type=o -list -input=a -input=a | -type=o -list -unbundle -input=a | -type=o -list -input=a -output=o | -type=o -list -input=a -targets=H
        -type=o -list=yes -input=a | -type=o -lis -input=a | -type=o -list -input=absent | -type=o -list -input=a -inputs=a | -type=s -type=o -list -input=tiny.o
        -type=bc -targets=H -input=a | -type=bc -input=a -output=o | -type=bc -targets=H,H -input=a -input=a -output=o | -type=bc -targets=H -input=a -output=o -output=p
        -type=bc -targets=H,@gfx906 -inputs=a,a -outputs=o | -type=bc -targets=H -targets=@gfx906 -input=a -output=o | -type=a -targets=H -input=a -output=o
        -type=bc -targets=@gfx906 -input=a -output=o | -type=bc -targets=openmp-$AMD-gfx906 -input=a -output=o | -type=bc -targets=H,cuda-nvptx64-nvidia-cuda--sm_70 -inputs=a,a -output=o
        -type=bc -targets=H,hip-bogus-amd-amdhsa--gfx906 -inputs=a,a -output=o | -type=bc -targets=H,@gfx906,@gfx906:xnack+ -inputs=a,a,a -output=o | -type=bc -targets=gfx906 -input=a -output=o
        -type=bc -targets=H -input=a -output=o -bundle-align=x | -type=bc -targets=H -input=a -output=no/o | -type=bc -targets=H -input=a -output=/dev/null -compress -compression-level=99
        -type=bc -targets=H -input=a -output=o -check-input-archive | -type=bc -targets=H -input=a -output=o -compress=False -###
        -type=o -unbundle -targets=@gfx803 -input=tiny.o -output=o | -type=o -unbundle -targets=@gfx803 -input=tiny.o -output=o -allow-missing-bundles
        -type=o -unbundle -targets=H,@gfx803 -input=a -outputs=o,p -allow-missing-bundles | -type=o -unbundle -targets=openmp-$AMD-gfx906 -input=tiny.o -output=o
        -type=o -unbundle -targets=openmp-$AMD-gfx906 -input=tiny.o -output=o -hip-openmp-compatible | -type=o -unbundle -targets=@gfx906:xnack+,@gfx906:xnack- -input=tiny.o -outputs=o,p
        -type=o -unbundle -targets=@gfx90a -input=plain.hipfb -output=o | -type=o -unbundle -targets=@gfx90a:sramecc+:xnack- -input=plain.hipfb -output=o
        -type=a -unbundle -targets=@gfx803 -input=gnu.a -output=o | -type=a -unbundle -targets=@gfx906 -input=gnu.a -output=o -check-input-archive | -type=a -unbundle -targets=@gfx906 -input=a -output=o";
    for case in cases.split(['|', '\n']) {
        let flags = case
            .replace('H', "host-x86_64-unknown-linux-gnu")
            .replace('@', "hip-$AMD-");
        let [ours, theirs] = [OURS, LLVM_22].map(|tool| {
            scratch.run(format!(
                "rm -f o p; {tool} {flags} | sort; cksum o p || true"
            ))
        });
        assert_eq!(
            (ours.code, &ours.out),
            (theirs.code, &theirs.out),
            "{flags}\n{}{}",
            ours.err,
            theirs.err
        );
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn clang_builds_through_us_and_the_example_loader_finds_the_kernels() {
    let scratch = Scratch::new();
    scratch.write(
        "spy/clang-offload-bundler",
        "#!/bin/sh\necho >>calls\nexec offloadkit bundler \"$@\"\n",
    );
    scratch.ok("chmod +x spy/*; cp $LLVM/bin/clang-linker-wrapper spy; cc -c $T/examples/loader/loader.c $OURS");
    let clang = "PATH=$PATH:$LLVM/bin; hip='clang++-22 -B spy -nogpulib -no-hip-rt --offload-arch=gfx906 --offload-arch=gfx1100'
        compile() { $hip -nogpuinc -fPIC -c \"$@\"; }; sample=$F/sources/sample.hip; rm -f calls";
    for (build, storage) in [
        ("compile $sample -o k.o; c++ k.o loader.o $OURS", "plain"),
        ("compile --offload-compress $sample -o k.o; c++ k.o loader.o $OURS", "compressed"),
        ("compile --offload-new-driver $sample -o k.o; c++ k.o loader.o $OURS", "plain"),
        (
            "compile -fgpu-rdc $sample -o k.o; ar rc libk.a k.o; compile -fgpu-rdc -DNUMBER=1 $T/prune/unit.hip -o u.o
          $hip -fgpu-rdc --hip-link u.o loader.o -L. -lk $OURS -Wno-unused-command-line-argument",
            "plain",
        ),
        ("compile -E $sample -o k.hipi; compile k.hipi -o k.o; c++ k.o loader.o $OURS", "plain"),
    ] {
        let printed = scratch.ok(format!("{clang}; {build}; test -s calls; GPU=gfx906:xnack- ./a.out"));
        assert!(
            printed.starts_with(&format!("gfx906, {storage}:")) && printed.contains("  mirror\n"),
            "{build}\n{printed}"
        );
    }
}
