//! Outputs appear whole or not at all, whatever stops the command.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Signal};

use crate::support::make::{ZSTD, ccob, plain, raw_frame};
use crate::support::{AMD, Scratch, fixture};

/// How the name of an output begins while it is being written.
const UNFINISHED_PREFIX: &str = ".offloadkit-";

/// What a shell reports for a program that SIGPIPE ended.
const CLOSED_PIPE_CODE: i32 = 141;

fn with_sample() -> Scratch {
    Scratch::with_fixtures(&["sample.hipfb"])
}

/// Waits until an output is being written, and tells whether that came to pass.
fn wait_for_unfinished_output(scratch: &Scratch) -> bool {
    let deadline = Instant::now() + Duration::from_secs(120);
    while Instant::now() < deadline {
        let names = scratch.names("");
        if names.iter().any(|name| name.starts_with(UNFINISHED_PREFIX)) {
            return true;
        }
        thread::sleep(Duration::from_millis(10));
    }
    false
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

#[test]
fn a_signal_removes_an_unfinished_output() {
    let scratch = with_sample();
    // Nobody opens the second output, so the command waits there with the first unfinished.
    scratch.command("mkfifo pipe").succeeds();
    let running = scratch
        .command("clang-offload-bundler -type=o -unbundle -input=sample.hipfb")
        .arg(format!("-targets=hip-{AMD}-gfx1100,hip-{AMD}-gfx9-generic"))
        .words("-output=first -output=pipe")
        .start();
    let began_writing = wait_for_unfinished_output(&scratch);
    running.send(Signal::TERM);

    let finished = running.wait();
    assert!(began_writing, "no output was begun by {finished}");
    let signal = finished.status.signal();
    assert_eq!(signal, Some(Signal::TERM.as_raw()), "{finished}");
    assert_eq!(scratch.names(""), ["pipe", "sample.hipfb"]);
}
