//! Outputs appear whole or not at all, whatever stops the command.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Resource, Signal};

use crate::support::make::{ZSTD, ccob, plain, raw_frame};
use crate::support::{AMD, Scratch, Step, fixture};

/// What a shell reports for a program that SIGPIPE ended.
const CLOSED_PIPE_CODE: i32 = 141;

fn with_sample() -> Scratch {
    Scratch::with_fixtures(&["sample.hipfb"])
}

#[test]
fn a_reader_that_stops_early_ends_list_quietly() {
    let scratch = Scratch::new();
    // Far more lines than a pipe holds.
    scratch.write("many", plain(&[("@gfx90a", &b"code"[..]); 20_000]));

    let (reader, writer) = io::pipe().unwrap();
    let running = scratch
        .command("offloadkit list --entries many")
        .stdout_to(writer)
        .start();
    let first_line = BufReader::new(reader).lines().next();

    running.wait().with_code(CLOSED_PIPE_CODE).with_stderr("");
    assert!(first_line.unwrap().unwrap().starts_with("ADDRESS"));
}

#[test]
fn a_closed_pipe_as_one_output_leaves_no_other() {
    let scratch = Scratch::new();
    let more_than_a_pipe_holds = vec![1; 1 << 20];
    let bundle = plain(&[("@gfx90a", &more_than_a_pipe_holds), ("@gfx906", b"code")]);
    scratch.write("large", bundle);

    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    scratch
        .command("clang-offload-bundler -type=o -unbundle -input=large -output=- -output=second")
        .arg(format!("-targets=hip-{AMD}-gfx90a,hip-{AMD}-gfx906"))
        .stdout_to(writer)
        .fails(1, "Broken pipe");
    assert_eq!(scratch.names(""), ["large"]);
}

#[test]
fn damage_in_a_later_bundle_leaves_nothing_of_an_earlier_one() {
    let content = plain(&[("@gfx90a", &[1; 300_000])]);
    let cut_stream = &raw_frame(&content)[..200_000];
    let damaged = ccob(2, ZSTD, &content, cut_stream);

    let scratch = Scratch::new();
    scratch.write("bad", [fixture("sample.hipfb"), damaged].concat());
    scratch
        .command("offloadkit extract bad -o new/out")
        .fails(2, "bad: at offset 1");
    assert_eq!(scratch.names(""), ["bad"]);
}

#[test]
fn a_write_that_fails_part_way_leaves_no_file_or_folder() {
    let scratch = with_sample();
    let less_than_a_code_object = 4096;
    scratch
        .command("offloadkit extract sample.hipfb -o new/out")
        .limit(Resource::Fsize, less_than_a_code_object)
        .fails(2, "cannot write")
        .with_stderr_containing("File too large");
    assert_eq!(scratch.names(""), ["sample.hipfb"]);
}

#[test]
fn an_output_folder_that_cannot_be_made_is_an_error() {
    with_sample()
        .command("offloadkit extract sample.hipfb -o /proc/out")
        .fails(2, "cannot write")
        .with_stderr_containing("/proc/out");
}

#[test]
fn a_dangling_link_as_the_output_folder_is_left_alone() {
    let scratch = with_sample();
    scratch.symlink("link", "nowhere");
    scratch
        .command("offloadkit extract sample.hipfb -o link")
        .fails(2, "cannot write");
    assert_eq!(scratch.names(""), ["link", "sample.hipfb"]);
}

#[test]
fn a_file_in_the_output_folders_place_is_left_alone() {
    let scratch = with_sample();
    scratch.write("file", "content");
    // `new` is made on the way, and must be removed again.
    scratch
        .command("offloadkit extract sample.hipfb -o new/../file")
        .fails(2, "cannot write");
    assert_eq!(scratch.names(""), ["file", "sample.hipfb"]);
    scratch.assert_holds("file", "content");
}

#[test]
fn a_report_to_a_full_disk_is_an_error() {
    let full_disk = File::options().write(true).open("/dev/full").unwrap();
    with_sample()
        .command("offloadkit list sample.hipfb")
        .stdout_to(full_disk)
        .fails(2, "No space left");
}

/// Sends `signal` to the bundler between its first output and its commit.
#[track_caller]
fn assert_signal_leaves_nothing(signal: Signal) {
    let scratch = Scratch::new();
    let more_than_a_pipe_holds = vec![1; 4 << 20];
    let bundle = plain(&[("@gfx906", b"code"), ("@gfx90a", &more_than_a_pipe_holds)]);
    scratch.write("large", bundle);

    let (mut reader, writer) = io::pipe().unwrap();
    let running = scratch
        .command("clang-offload-bundler -type=o -unbundle -input=large -output=first -output=-")
        .arg(format!("-targets=hip-{AMD}-gfx906,hip-{AMD}-gfx90a"))
        .stdout_to(writer)
        .start();
    // Streams are written last, so the first output is complete by now.
    reader.read_exact(&mut [0]).unwrap();
    running.send(signal);

    let finished = running.wait();
    assert_eq!(
        finished.status.signal(),
        Some(signal.as_raw()),
        "{finished}"
    );
    assert_eq!(scratch.names(""), ["large"]);
}

#[test]
fn a_signal_leaves_no_unfinished_output() {
    assert_signal_leaves_nothing(Signal::TERM);
    assert_signal_leaves_nothing(Signal::KILL);
}

#[test]
fn extract_writes_more_files_than_it_may_have_open() {
    let codes: Vec<String> = (0..200).map(|index| format!("code {index}")).collect();
    let bundles = codes
        .iter()
        .map(|code| plain(&[("@gfx90a", code.as_bytes())]));
    let scratch = Scratch::new();
    scratch.write("many", bundles.collect::<Vec<_>>().concat());

    for limit in [12, 64] {
        scratch
            .command(&format!("offloadkit extract many -o new/{limit}"))
            .limit(Resource::Nofile, limit)
            .succeeds();
        assert_eq!(scratch.names(&format!("new/{limit}")).len(), codes.len());
        for (index, code) in codes.iter().enumerate() {
            scratch.assert_holds(&format!("new/{limit}/many-{index}.0-gfx90a.bin"), code);
        }
    }
}

#[test]
fn prune_makes_missing_folders_unless_it_fails() {
    let scratch = with_sample();
    let prune = || scratch.command("offloadkit prune sample.hipfb -k gfx90a -o");
    let too_small = prune().arg("a/b/out").limit(Resource::Fsize, 100);
    too_small.fails(2, "cannot write");
    prune().arg("a/").fails(2, "Is a directory");
    prune()
        .arg("a/../sample.hipfb")
        .fails(2, "the output is the input");
    assert_eq!(scratch.names(""), ["sample.hipfb"]);

    prune().arg("a/b/out").succeeds();
    scratch.command("offloadkit verify a/b/out").succeeds();
}

fn unbundle_to(scratch: &Scratch, output: &str) -> Step {
    scratch
        .command("clang-offload-bundler -type=o -unbundle -input=sample.hipfb")
        .arg(format!("-targets=hip-{AMD}-gfx1100"))
        .args(&["-output", output])
}

#[test]
fn the_bundler_writes_through_a_chain_of_dangling_links() {
    let scratch = with_sample();
    scratch.make_folder("folder");
    scratch.symlink("first", "folder/second");
    scratch.symlink("folder/second", "real");
    unbundle_to(&scratch, "first").succeeds();
    scratch.assert_holds("folder/real", fixture("gfx1100.co"));
    assert!(scratch.path("first").is_symlink());
    assert!(scratch.path("folder/second").is_symlink());
}

#[test]
fn the_bundler_leaves_a_loop_of_links_alone() {
    let scratch = with_sample();
    scratch.symlink("loop", "loop");
    unbundle_to(&scratch, "loop").fails(1, "Too many levels of symbolic links");
    assert!(scratch.path("loop").is_symlink());
}

#[test]
fn the_bundler_writes_through_a_hard_link_even_to_its_input() {
    let scratch = Scratch::new();
    // The entry of a plain bundle is a view of the file that is being overwritten.
    scratch.write("sample.hipfb", fixture("plain.hipfb"));
    scratch.command("ln sample.hipfb link").succeeds();
    unbundle_to(&scratch, "link").succeeds();
    scratch.assert_holds("link", fixture("gfx1100.co"));
    scratch.assert_holds("sample.hipfb", fixture("gfx1100.co"));
}

#[test]
fn an_output_that_the_bundler_replaces_keeps_its_mode_but_no_privilege() {
    let scratch = with_sample();
    scratch.write("alone", "old");
    scratch.write("linked", "old");
    scratch.command("ln linked other").succeeds();
    for name in ["alone", "linked"] {
        scratch.command("chmod 4710").arg(name).succeeds();
        unbundle_to(&scratch, name).succeeds();
        assert_eq!(scratch.command("stat -c %a").arg(name).stdout(), "710\n");
    }
}
