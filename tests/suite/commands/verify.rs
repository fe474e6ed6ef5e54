//! `offloadkit verify`.

use crate::support::Scratch;
use crate::support::make::{ZLIB, ZLIB_DEFAULT, ccob, plain, sample_with_wrong_hash, zlib};

#[test]
fn sound_files_pass_and_their_bundles_are_counted() {
    let expected = "\
sample.hipfb: ok, 1 bundle (1 with a hash)
gnu.a: ok, 2 bundles (0 with a hash)
";
    Scratch::with_fixtures(&["sample.hipfb", "gnu.a"])
        .command("offloadkit verify sample.hipfb gnu.a")
        .succeeds()
        .with_stdout(expected);
}

#[test]
fn a_wrong_hash_is_found_beside_a_sound_file() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    scratch.write("damaged", sample_with_wrong_hash());
    scratch
        .command("offloadkit verify sample.hipfb damaged")
        .run()
        .with_code(1)
        .with_stdout_containing("sample.hipfb: ok")
        .with_stdout_containing("damaged: bundle 0: at offset 0: hash mismatch");
}

#[test]
fn extract_leaves_the_hash_to_verify() {
    let scratch = Scratch::new();
    scratch.write("damaged", sample_with_wrong_hash());
    scratch
        .command("offloadkit extract damaged -o out")
        .succeeds();
    assert_eq!(scratch.names("out").len(), 4);
}

#[test]
fn a_stream_shorter_than_its_header_states_is_found() {
    // Only padding is missing, so every entry can still be read.
    let bundle = plain(&[("@gfx90a", b"payload")]);
    let stated = [&bundle[..], &[0; 9000]].concat();
    let stream = zlib(&stated[..stated.len() - 1000], ZLIB_DEFAULT);

    let scratch = Scratch::new();
    scratch.write("short", ccob(3, ZLIB, &stated, &stream));
    scratch
        .command("offloadkit verify short")
        .run()
        .with_code(1)
        .with_stdout_containing("short: bundle 0: ")
        .with_stdout_containing("that its header states");
}
