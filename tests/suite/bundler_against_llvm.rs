//! Our bundler beside LLVM's: the same bytes, each reading what the other wrote, and the same
//! command lines accepted.

use std::fs;

use crate::support::paths::{in_llvm_22, in_peers, sid_library};
use crate::support::{AMD, Finished, Scratch, Step, assert_same_lines, fixture};

const HOST: &str = "host-x86_64-unknown-linux-gnu";

/// The host's ID, and then one for each of [`DEVICE_INPUTS`]. Each is spelled in a different way.
const TARGETS: [&str; 4] = [
    HOST,
    "hip-amdgcn-amd-amdhsa-unknown-gfx906",
    "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+:sramecc-",
    "openmp-nvptx64-nvidia-cuda--sm_70",
];
const DEVICE_INPUTS: [&str; 3] = ["gfx906.bc", "gfx1100.co", "kernels.ptx"];

/// Has code, zeroed data and a relocation.
const HOST_SOURCE: &str = "
int answer(void) { return 42; }
int zeros[99];
int (*pointer)(void) = answer;
";

#[derive(Clone, Copy)]
enum Bundler {
    Ours,
    Llvm22,
    Llvm23,
}
use Bundler::{Llvm22, Llvm23, Ours};

/// Each pair is a writer and then a reader.
const BOTH_WAYS: [[Bundler; 2]; 4] = [
    [Llvm22, Ours],
    [Llvm23, Ours],
    [Ours, Llvm23],
    [Ours, Llvm22],
];

impl Bundler {
    fn step(self, scratch: &Scratch, flags: &str) -> Step {
        let program = match self {
            Ours => scratch.step("clang-offload-bundler"),
            Llvm22 => scratch.step(&in_llvm_22("bin/clang-offload-bundler")),
            Llvm23 => scratch.on_sid(&in_peers("sid/usr/lib/llvm-23/bin/clang-offload-bundler")),
        };
        program.words(flags)
    }

    /// Prepares to make `bundle`, of the file `host` and the device inputs.
    fn bundle(self, scratch: &Scratch, flags: &str) -> Step {
        scratch.remove("bundle");
        let mut step = self.step(scratch, flags).arg("-input=host");
        for input in DEVICE_INPUTS {
            step = step.arg(format!("-input={input}"));
        }
        step.arg(format!("-targets={}", TARGETS.join(",")))
            .arg("-output=bundle")
    }

    /// Takes `bundle` apart and requires the device inputs back. The host's part is `host.out`.
    #[track_caller]
    fn assert_unbundles(self, scratch: &Scratch, flags: &str) {
        scratch.remove("host.out");
        let mut step = self
            .step(scratch, flags)
            .arg(format!("-targets={}", TARGETS.join(",")))
            .words("-unbundle -input=bundle -output=host.out");
        for input in DEVICE_INPUTS {
            scratch.remove(&format!("{input}.out"));
            step = step.arg(format!("-output={input}.out"));
        }
        step.succeeds();
        for input in DEVICE_INPUTS {
            scratch.assert_holds(&format!("{input}.out"), fixture(input));
        }
    }
}

/// Requires both bundlers to write the same bytes, and ours to read them back.
#[track_caller]
fn assert_same_bundle(flags: &str) {
    let scratch = Scratch::with_fixtures(&DEVICE_INPUTS);
    scratch.write("host", "host\r\ncode");

    Ours.bundle(&scratch, flags).succeeds();
    let ours = scratch.read("bundle");
    Llvm22.bundle(&scratch, flags).succeeds();
    assert!(ours == scratch.read("bundle"), "they differ with {flags}");

    Ours.assert_unbundles(&scratch, flags);
    scratch.assert_holds("host.out", scratch.read("host"));
}

#[test]
#[ignore = "needs the reference tools"]
fn text_bundles_are_identical() {
    for file_type in ["i", "ii", "cui", "hipi", "d", "ll", "s"] {
        assert_same_bundle(&format!("-type={file_type}"));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn plain_bundles_are_identical() {
    for file_type in ["bc", "gch", "ast", "o"] {
        assert_same_bundle(&format!("-type={file_type}"));
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn aligned_bundles_are_identical() {
    assert_same_bundle("-type=o -bundle-align=4096");
    assert_same_bundle("-type=bc -bundle-align 0x18");
}

#[track_caller]
fn assert_amds_comgr_unbundles(scratch: &Scratch) {
    let client = scratch
        .client("examples/unbundle.c")
        .with_amd_library(&sid_library("libamd_comgr.so.3"))
        .build();
    let finished = scratch
        .on_sid(&client)
        .args(&["bundle", &format!("hip-{AMD}-gfx906")])
        .succeeds();
    assert!(finished.stdout_bytes == fixture("gfx906.bc"), "{finished}");
}

/// Compresses with this environment variable set.
#[track_caller]
fn assert_compressed_bundles_are_read_both_ways(variable: &str, value: &str) {
    let scratch = Scratch::with_fixtures(&DEVICE_INPUTS);
    scratch.write("host", "\n");
    let compress = |writer: Bundler| {
        writer
            .bundle(&scratch, "-type=o")
            .env("OFFLOAD_BUNDLER_COMPRESS", "1")
            .env(variable, value)
    };
    for [writer, reader] in BOTH_WAYS {
        compress(writer).succeeds();
        reader.assert_unbundles(&scratch, "-type=o");
    }

    compress(Ours).succeeds();
    assert_amds_comgr_unbundles(&scratch);
    Llvm22
        .step(&scratch, "-type=o -list -verbose -input=bundle")
        .succeeds()
        .with_stderr_containing("Hashes match: Yes");
}

#[test]
#[ignore = "needs the reference tools"]
fn compressed_bundles_of_version_2_are_read_both_ways() {
    assert_compressed_bundles_are_read_both_ways("COMPRESSED_BUNDLE_FORMAT_VERSION", "2");
}

#[test]
#[ignore = "needs the reference tools"]
fn bundles_compressed_at_a_chosen_level_are_read_both_ways() {
    assert_compressed_bundles_are_read_both_ways("OFFLOAD_BUNDLER_COMPRESSION_LEVEL", "9");
}

/// An object's symbols, code and relocations.
#[track_caller]
fn disassembly(scratch: &Scratch, object: &str) -> String {
    let printed = scratch
        .command("llvm-objdump-22 --disassemble --reloc --syms")
        .arg(object)
        .stdout();
    let (_file_name, rest) = printed.split_once("file format").unwrap();
    rest.to_owned()
}

/// Uses a host object made by this compiler.
#[track_caller]
fn assert_object_bundles_are_read_both_ways(compiler: &str) {
    let scratch = Scratch::with_fixtures(&DEVICE_INPUTS);
    scratch.write("host.c", HOST_SOURCE);
    scratch
        .command(compiler)
        .words("-c host.c -o host")
        .succeeds();
    let original = disassembly(&scratch, "host");

    for [writer, reader] in BOTH_WAYS {
        writer.bundle(&scratch, "-type=o").succeeds();
        reader.assert_unbundles(&scratch, "-type=o");
        assert_same_lines(&disassembly(&scratch, "host.out"), &original);
    }

    Ours.bundle(&scratch, "-type=o").succeeds();
    assert_amds_comgr_unbundles(&scratch);
}

#[test]
#[ignore = "needs the reference tools"]
fn elf_object_bundles_are_read_both_ways() {
    assert_object_bundles_are_read_both_ways("cc");
}

#[test]
#[ignore = "needs the reference tools"]
fn big_endian_32_bit_object_bundles_are_read_both_ways() {
    assert_object_bundles_are_read_both_ways("clang-22 -target powerpc-linux-gnu");
}

#[test]
#[ignore = "needs the reference tools"]
fn coff_object_bundles_are_read_both_ways() {
    assert_object_bundles_are_read_both_ways("clang-22 -target x86_64-pc-windows-msvc");
}

#[test]
#[ignore = "needs the reference tools"]
fn device_archives_are_identical_index_and_all() {
    let scratch = Scratch::with_fixtures(&["gfx906.bc", "gfx906.o", "tiny.o"]);
    Ours.step(&scratch, "-type=bc -compress -input=gfx906.bc -output=k.bc")
        .arg(format!("-targets=hip-{AMD}-gfx906:xnack+"))
        .succeeds();
    Ours.step(&scratch, "-type=bc -input=/dev/null -input=gfx906.o")
        .arg(format!(
            "-targets=host-x86_64-pc-linux-gnu,openmp-{AMD}-gfx906"
        ))
        .arg("-output=another.name.o")
        .succeeds();
    scratch
        .command("llvm-ar-22 rc in.a k.bc another.name.o tiny.o")
        .succeeds();

    // No member has code for the second target.
    for (bundler, name) in [(Ours, "ours"), (Llvm22, "llvm")] {
        bundler
            .step(&scratch, "-unbundle -type=a -input=in.a")
            .words("-allow-missing-bundles -hip-openmp-compatible")
            .arg(format!("-targets=hip-{AMD}-gfx906:xnack+,hip-{AMD}-gfx803"))
            .words(&format!("-output={name}.a -output={name}-empty.a"))
            .succeeds();
    }
    scratch.assert_holds("ours.a", scratch.read("llvm.a"));
    scratch.assert_holds("ours-empty.a", scratch.read("llvm-empty.a"));

    // The comparison says nothing of the index unless there is one.
    scratch
        .command("llvm-nm-22 --print-armap ours.a")
        .succeeds()
        .with_stdout_containing("mirror in k-hip");
}

/// What must be the same when two bundlers are given one command line.
#[derive(PartialEq)]
struct Outcome {
    code: Option<i32>,
    /// Sorted, since LLVM lists IDs in the order of a hash table.
    printed_lines: Vec<String>,
    /// The content of each file in [`OUTPUTS`] that a successful run left.
    outputs: [Option<Vec<u8>>; 2],
}

/// The only files that the command lines below write.
const OUTPUTS: [&str; 2] = ["out", "out2"];

impl Outcome {
    /// Also clears the outputs away for the next run.
    fn collect(scratch: &Scratch, finished: &Finished) -> Self {
        let mut printed_lines: Vec<String> = finished.stdout.lines().map(str::to_owned).collect();
        printed_lines.sort();

        // When LLVM's bundler fails, it may leave part of an output behind. Ours never does.
        let mut outputs = [None, None];
        if finished.status.success() {
            outputs = OUTPUTS.map(|name| fs::read(scratch.path(name)).ok());
        }
        for name in OUTPUTS {
            scratch.remove(name);
        }
        Self {
            code: finished.status.code(),
            printed_lines,
            outputs,
        }
    }
}

/// In a command line, `HOST` stands for the host's ID and `@` for `hip-amdgcn-amd-amdhsa--`.
#[track_caller]
fn assert_same_outcomes(command_lines: &[&str]) {
    let scratch = Scratch::with_fixtures(&["tiny.o", "gnu.a", "plain.hipfb", "gfx1100.co"]);
    scratch.write("text", "text\n");
    for line in command_lines {
        let line = line.replace("HOST", HOST);
        let line = line.replace('@', &format!("hip-{AMD}-"));

        let ours = Ours.step(&scratch, &line).run();
        let our_outcome = Outcome::collect(&scratch, &ours);
        let llvms = Llvm22.step(&scratch, &line).run();
        let llvms_outcome = Outcome::collect(&scratch, &llvms);
        assert!(our_outcome == llvms_outcome, "they differ:\n{ours}{llvms}");
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn the_same_spellings_of_flags_succeed_and_fail() {
    assert_same_outcomes(&[
        "-list -input=tiny.o",
        "-type=x -list -input=text",
        "-type=s -type=o -list -input=tiny.o",
        "--type o --list=1 --input tiny.o",
        "-type=o -list -input=tiny.o --",
        "-type=o -list -input=text -print-options",
        "-type=o -list -input=text stray",
        "-type=o -list=yes -input=text",
        "-type=o -lis -input=text",
        "-type=o -list -input=text -inputs=text",
    ]);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_same_listings_succeed_and_fail() {
    assert_same_outcomes(&[
        "-type=o -list -input=gnu.a",
        "-type=o -list -input=gfx1100.co",
        "-type=o -list -input=absent",
        "-type=o -list -input=text -input=text",
        "-type=o -list -input=text -unbundle",
        "-type=o -list -input=text -output=out",
        "-type=o -list -input=text -targets=HOST",
    ]);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_same_numbers_of_inputs_and_outputs_succeed_and_fail() {
    assert_same_outcomes(&[
        "-type=bc -targets=HOST -input=text",
        "-type=bc -input=text -output=out",
        "-type=bc -targets=HOST -input=text -output=out -output=out2",
        "-type=bc -targets=HOST,@gfx906 -inputs=text,text -outputs=out",
        "-type=bc -targets=HOST -targets=@gfx906 -input=text -output=out",
    ]);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_same_targets_for_bundling_succeed_and_fail() {
    assert_same_outcomes(&[
        "-type=bc -targets=HOST,HOST -input=text -input=text -output=out",
        "-type=bc -targets=@gfx906 -input=text -output=out",
        "-type=bc -targets=gfx906 -input=text -output=out",
        "-type=bc -targets=openmp-amdgcn-amd-amdhsa--gfx906 -input=text -output=out",
        "-type=bc -targets=HOST,cuda-nvptx64-nvidia-cuda--sm_70 -inputs=text,text -output=out",
        "-type=bc -targets=HOST,hip-bogus-amd-amdhsa--gfx906 -inputs=text,text -output=out",
        "-type=bc -targets=HOST,@gfx906,@gfx906:xnack+ -inputs=text,text,text -output=out",
    ]);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_same_options_for_bundling_succeed_and_fail() {
    assert_same_outcomes(&[
        "-type=a -targets=HOST -input=text -output=out",
        "-type=bc -targets=HOST -input=text -output=out -bundle-align=x",
        "-type=bc -targets=HOST -input=text -output=absent/out",
        "-type=bc -targets=HOST -input=text -output=/dev/null -compress -compression-level=99",
        "-type=bc -targets=HOST -input=text -output=out -check-input-archive",
        "-type=bc -targets=HOST -input=text -output=out -compress=False -###",
    ]);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_same_unbundlings_succeed_and_fail() {
    assert_same_outcomes(&[
        "-type=o -unbundle -targets=@gfx803 -input=tiny.o -output=out",
        "-type=o -unbundle -targets=@gfx803 -input=tiny.o -output=out -allow-missing-bundles",
        "-type=o -unbundle -targets=HOST,@gfx803 -input=text -outputs=out,out2 \
         -allow-missing-bundles",
        "-type=o -unbundle -targets=openmp-amdgcn-amd-amdhsa--gfx906 -input=tiny.o -output=out",
        "-type=o -unbundle -targets=openmp-amdgcn-amd-amdhsa--gfx906 -input=tiny.o -output=out \
         -hip-openmp-compatible",
        "-type=o -unbundle -targets=@gfx906:xnack+,@gfx906:xnack- -input=tiny.o -outputs=out,out2",
        "-type=o -unbundle -targets=@gfx90a -input=plain.hipfb -output=out",
        "-type=o -unbundle -targets=@gfx90a:sramecc+:xnack- -input=plain.hipfb -output=out",
    ]);
}

#[test]
#[ignore = "needs the reference tools"]
fn the_same_unbundlings_of_archives_succeed_and_fail() {
    assert_same_outcomes(&[
        "-type=a -unbundle -targets=@gfx803 -input=gnu.a -output=out",
        "-type=a -unbundle -targets=@gfx906 -input=gnu.a -output=out -check-input-archive",
        "-type=a -unbundle -targets=@gfx906 -input=text -output=out",
    ]);
}
