//! A library whose device code was moved to kpack archives, which we cannot read. Every command
//! says so.

use crate::support::Scratch;

/// The two sections that mark such a library.
const SOURCE: &str = r#"
// The wrapper's magic is "HIPK", where that of a library with its own code is "HIPF".
__attribute__((section(".hipFatBinSegment"))) unsigned wrapper[6] = {0x4b504948, 1};

// MessagePack for {"kpack_search_paths": ["x.kpack"]}.
__attribute__((section(".rocm_kpack_ref")))
const char reference[] = "\x81\xb2kpack_search_paths\x91\xa7x.kpack";
"#;

const EXPLANATION: &str = "moved.so: its device code was moved to kpack archives (x.kpack)\n";

fn with_moved_library() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("moved.c", SOURCE);
    scratch.command("cc -shared moved.c -o moved.so").succeeds();
    scratch
}

#[test]
fn list_names_the_archives() {
    with_moved_library()
        .command("offloadkit list moved.so")
        .succeeds()
        .with_stdout(EXPLANATION);
}

#[test]
fn extract_refuses_the_library() {
    with_moved_library()
        .command("offloadkit extract moved.so -o out")
        .fails(2, EXPLANATION);
}

#[test]
fn prune_refuses_the_library() {
    with_moved_library()
        .command("offloadkit prune moved.so --keep gfx90a -o out")
        .fails(2, EXPLANATION);
}

#[test]
fn check_answers_no() {
    with_moved_library()
        .command("offloadkit check moved.so --target gfx90a")
        .run()
        .with_code(1)
        .with_stdout(&format!("gfx90a: no\n  no   {EXPLANATION}"));
}
