//! Our `clang-offload-bundler`, where it differs from LLVM's or needs no original to compare with.

use crate::support::make::{plain, sample_with_wrong_hash};
use crate::support::paths::in_llvm_22;
use crate::support::{AMD, Scratch, Step, fixture};

const HOST: &str = "host-x86_64-unknown-linux-gnu";

/// Exits with 0 only if it was linked with [`OTHER_SOURCE`]. The vector brings section groups.
const MAIN_SOURCE: &str = "
#include <vector>
int other();
int main() { return std::vector<int>(other()).size() - 5; }
";
const OTHER_SOURCE: &str = "int other() { return 5; }";

fn bundler(scratch: &Scratch, flags: &str) -> Step {
    scratch.step("clang-offload-bundler").words(flags)
}

/// Makes the text bundle `bundle.ll`, from IDs as older versions of clang wrote them.
fn with_text_bundle() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("code", "line\n");
    // `nul` is Windows' name for the empty input.
    bundler(&scratch, "-type=ll -inputs=nul,code -outputs=bundle.ll")
        .arg("-targets=host-x86_64-unknown-linux,hip-amdgcn-amd-amdhsa-gfx940")
        .succeeds();
    scratch
}

/// Prepares to unbundle `bundle.ll` through pipes, with its line ends changed to Windows'.
fn unbundle_crlf_text(scratch: &Scratch, processor: &str) -> Step {
    let text = scratch.read_text("bundle.ll").replace('\n', "\r\n");
    bundler(scratch, "-type=ll -unbundle -input=- -output=-")
        .arg(format!("-targets=hipv4-{AMD}-{processor}"))
        .stdin(text)
}

/// Unbundles a fixture into the files `host` and `device`.
#[track_caller]
fn unbundle_host_and_device(name: &str) -> Scratch {
    let scratch = Scratch::with_fixtures(&[name]);
    bundler(&scratch, "-type=o -unbundle -allow-missing-bundles")
        .arg(format!(
            "-targets=host-x86_64-pc-linux-gnu,hip-{AMD}-gfx906"
        ))
        .args(&["-input", name, "-output=host", "-output=device"])
        .succeeds();
    scratch
}

/// Makes `other.o`, and `bundle.o`, which is `main.o` with some device code.
fn with_object_bundle() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("main.cpp", MAIN_SOURCE);
    scratch.write("other.cpp", OTHER_SOURCE);
    scratch.write("code", "device code");
    scratch.command("c++ -g -c main.cpp other.cpp").succeeds();
    bundler(&scratch, "-type=o -inputs=main.o,code -output=bundle.o")
        .arg(format!("-targets={HOST},hip-{AMD}-gfx906"))
        .succeeds();
    scratch
}

#[track_caller]
fn link_and_run(scratch: &Scratch, objects: &str) {
    scratch.command("c++ -o program").words(objects).succeeds();
    scratch.step(&scratch.absolute("program")).succeeds();
}

#[test]
fn old_ids_are_written_in_todays_form() {
    let scratch = with_text_bundle();
    bundler(&scratch, "-type=ll -list -input=bundle.ll")
        .succeeds()
        .with_stdout("host-x86_64-unknown-linux-unknown-\nhip-amdgcn-amd-amdhsa--gfx940\n");
}

#[test]
fn a_text_bundle_with_crlf_line_ends_is_read() {
    let scratch = with_text_bundle();
    unbundle_crlf_text(&scratch, "gfx940")
        .succeeds()
        .with_stdout("line\r\n");
}

#[test]
fn a_missing_target_is_named() {
    let scratch = with_text_bundle();
    let message = format!("Can't find bundles for hipv4-{AMD}-gfx941");
    unbundle_crlf_text(&scratch, "gfx941").fails(1, &message);
}

#[test]
fn the_first_of_several_bundles_that_serves_wins() {
    let padding = vec![0; 9];
    let second = plain(&[("@gfx1100", b"second"), ("@gfx803", b"only")]);
    let scratch = Scratch::new();
    scratch.write("two", [fixture("sample.hipfb"), padding, second].concat());

    bundler(&scratch, "-type=o -unbundle -input=two")
        .arg(format!("-targets=hip-{AMD}-gfx1100,hip-{AMD}-gfx803"))
        .words("-output=gfx1100 -output=gfx803")
        .succeeds();
    scratch.assert_holds("gfx1100", fixture("gfx1100.co"));
    scratch.assert_holds("gfx803", "only");
}

#[test]
fn a_bundle_that_is_cut_short_gives_no_output() {
    let scratch = Scratch::new();
    scratch.write("cut", &fixture("plain.hipfb")[..5000]);
    bundler(&scratch, "-type=o -unbundle -input=cut -output=out")
        .arg(format!("-targets=hip-{AMD}-gfx1100"))
        .fails(1, "cut short");
    assert!(!scratch.exists("out"));
}

#[test]
fn a_linked_files_code_is_listed() {
    let scratch = Scratch::with_fixtures(&["tiny.dll"]);
    bundler(&scratch, "-type=o -list -input=tiny.dll")
        .succeeds()
        .with_stdout(&format!("hip-{AMD}-gfx906\nhip-{AMD}-gfx1100\n"));
}

#[test]
fn a_linked_files_code_is_unbundled() {
    let scratch = unbundle_host_and_device("tiny.dll");
    scratch.assert_holds("device", "code for gfx906");
}

/// clang unbundles the objects that it links, and must not be handed finished code as an input.
#[test]
fn finished_code_stays_in_a_relocatable_object() {
    let scratch = unbundle_host_and_device("32-bit.o");
    scratch.assert_holds("host", fixture("32-bit.o"));
    scratch.assert_holds("device", "");
}

#[test]
fn an_object_bundle_links_and_runs() {
    let scratch = with_object_bundle();
    link_and_run(&scratch, "bundle.o other.o");
}

#[test]
fn the_unbundled_host_object_links_and_runs() {
    let scratch = with_object_bundle();
    // `ld -r` puts other sections after the bundle's, and gives each section a symbol.
    scratch
        .command("ld -r bundle.o other.o -o joined.o")
        .succeeds();
    bundler(&scratch, "-type=o -unbundle -input=joined.o")
        .arg(format!("-targets={HOST},hip-{AMD}-gfx906"))
        .words("-output=host.o -output=device")
        .succeeds();

    scratch.assert_holds("device", "device code");
    link_and_run(&scratch, "host.o");
    let tables = scratch
        .command("readelf --wide --sections --symbols host.o")
        .succeeds()
        .with_stderr("");
    assert!(!tables.stdout.contains("OFFLOAD_BUNDLE"), "{tables}");
}

#[test]
fn response_files_may_nest_and_have_quotes_crlf_and_a_byte_order_mark() {
    let scratch = Scratch::new();
    scratch.write("a name", fixture("tiny.o"));
    scratch.write("outer", "\u{feff}--type o\r\n@inner\r\n");
    scratch.write("inner", "-list=TRUE '-input=a name' --");
    scratch
        .command("offloadkit bundler @outer")
        .succeeds()
        .with_stdout(&format!("{HOST}-\nhip-{AMD}-gfx906\nhip-{AMD}-gfx1100\n"));
}

#[test]
fn a_response_file_that_names_itself_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("endless", "@endless");
    scratch
        .command("offloadkit bundler @endless")
        .fails(1, "without end");
}

#[test]
fn a_response_file_in_utf_16_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("wide", b"\xff\xfe-\0");
    scratch
        .command("offloadkit bundler @wide")
        .fails(1, "UTF-16");
}

#[test]
fn a_host_target_gets_an_archive_of_the_host_objects() {
    let scratch = with_object_bundle();
    scratch.command("ar rc fat.a bundle.o").succeeds();
    bundler(&scratch, "-type=a -unbundle -input=fat.a -output=host.a")
        .arg(format!("-targets={HOST}"))
        .succeeds();
    let members = scratch.command("ar t host.a").stdout();
    assert_eq!(members, format!("bundle-{HOST}-bundle.o\n"));
    link_and_run(&scratch, "other.o host.a");
}

#[test]
fn verbose_says_when_the_hash_is_wrong() {
    let scratch = Scratch::new();
    scratch.write("bad", sample_with_wrong_hash());
    bundler(&scratch, "-type=o -list -verbose -input=bad")
        .succeeds()
        .with_stderr_containing("Size after decompression: 34,472 bytes\n")
        .with_stderr_containing("Hashes match: No\n");
}

#[test]
#[ignore = "needs the reference tools"]
fn errors_and_figures_are_in_llvms_words() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb", "gnu.a"]);
    let gpu = format!("hip-{AMD}-gfx80");
    let unbundle = "-unbundle -input=sample.hipfb";
    let cases = [
        "-list".into(),
        "-type=o -list=x".into(),
        "-type=o -bundle-align=x".into(),
        "-type=o -input=gnu.a".into(),
        "-type=o -list -input=missing".into(),
        "-type=o -list -verbose -input=sample.hipfb".into(),
        "-type=o -input=gnu.a -output=a -targets=foo".into(),
        format!("-type=o -input=gnu.a -output=missing/a -targets={HOST}"),
        format!("-type=o {unbundle} -output=a -output=b -targets={gpu}1,{gpu}1"),
        format!("-type=o {unbundle} -output=a -output=b -output=c -targets={gpu}3,{gpu}1,{gpu}2"),
        format!("-type=a {unbundle} -output=a -targets={gpu}3"),
        format!("-type=a -unbundle -input=gnu.a -output=a -targets={gpu}3"),
    ];
    let llvms = in_llvm_22("bin/clang-offload-bundler");
    for flags in cases {
        let words_of = |program: &str| {
            let stderr = scratch.step(program).words(&flags).run().stderr;
            let stderr = stderr.replace(&llvms, "clang-offload-bundler");
            let is_comparable = |line: &&str| !line.contains("note:") && !line.contains("speed:");
            Vec::from_iter(stderr.lines().filter(is_comparable).map(String::from))
        };
        assert_eq!(
            words_of("clang-offload-bundler"),
            words_of(&llvms),
            "{flags}"
        );
    }
}
