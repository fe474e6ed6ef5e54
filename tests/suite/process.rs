//! Living in someone else's process: threads, forks, being closed, and running out of memory.

use crate::support::Scratch;
use crate::support::make::plain;
use crate::support::paths::{client_source, fixture, in_llvm_22};

#[track_caller]
fn mix_threads_and_forks(seconds: u32) {
    let scratch = Scratch::new();
    let client = scratch.client("process.cpp").with_offloadkit().build();
    scratch
        .step(&client)
        .args(&[&client_source("fixtures"), &seconds.to_string()])
        .succeeds()
        .with_stdout("threads and children got the right answers\n");
}

/// A client that links nothing, and opens the libraries that it is given.
#[track_caller]
fn build_loader(scratch: &Scratch) -> String {
    let client = scratch.client("loading.cpp");
    client.with_our_headers().flags(&["-ldl"]).build()
}

fn our_library(scratch: &Scratch) -> String {
    format!("{}/liboffloadkit.so", scratch.links())
}

#[test]
fn threads_and_forked_children_get_right_answers() {
    mix_threads_and_forks(2);
}

#[test]
#[ignore = "takes a minute"]
fn threads_and_forked_children_get_right_answers_for_a_minute() {
    mix_threads_and_forks(60);
}

#[test]
fn a_fork_may_come_while_libraries_and_programs_are_loading() {
    let scratch = Scratch::new();
    let stalling = scratch.client("forks/stalling.c");
    let stalling = stalling.shared_library("libcuda.so.1").build();
    let numbered = |number: u32| {
        let program = scratch.client("forks/numbered.c");
        let program = program.flags(&[&format!("-DNUMBER={number}")]);
        program.shared_library(&format!("{number}.so")).build()
    };
    let client = scratch.client("forks/forks.cpp").flags(&["-rdynamic"]);
    scratch
        .step(&client.with_offloadkit().flags(&["-ldl"]).build())
        .args(&[&stalling, &numbered(1), &numbered(2)])
        .env("LD_LIBRARY_PATH", scratch.path(""))
        .env("OFFLOADKIT_VENDOR_COMGR", &stalling)
        .env("OFFLOAD_TRACE", "1")
        .succeeds();
}

#[test]
fn the_library_can_be_closed_while_in_use_and_opened_again() {
    let scratch = Scratch::new();
    scratch
        .step(&build_loader(&scratch))
        .args(&[&fixture("sample.hipfb"), &our_library(&scratch)])
        .succeeds()
        .with_stdout("OffloadKit works\n");
}

#[test]
#[ignore = "needs the reference tools"]
fn the_library_loads_before_or_after_llvm() {
    let scratch = Scratch::new();
    let loader = build_loader(&scratch);
    let ours = our_library(&scratch);
    // This one also exports our own names.
    let liboffload = in_llvm_22("lib/libLLVMOffload.so.22.1");

    for theirs in ["libLLVM.so.22.1", &liboffload] {
        for order in [[theirs, &ours], [&ours, theirs]] {
            scratch
                .step(&loader)
                .arg(fixture("sample.hipfb"))
                .args(&order)
                .without_env("LD_LIBRARY_PATH")
                .succeeds()
                .with_stdout("LLVM works\nOffloadKit works\n");
        }
    }
}

#[test]
fn a_program_can_exit_while_a_queue_is_busy() {
    let scratch = Scratch::new();
    let client = scratch.client("ol/exit_while_busy.cpp");
    scratch
        .step(&client.with_offloadkit().build())
        .succeeds()
        .with_stdout("leaving with a busy queue\n");
}

#[test]
fn an_allocation_that_fails_is_an_error_code() {
    let scratch = Scratch::new();
    let client = scratch.client("exhaustion.cpp").with_offloadkit().build();
    scratch
        .step(&client)
        .arg(client_source("fixtures"))
        .succeeds()
        .with_stdout("every refusal was an error code\n");
}

#[test]
fn a_librarys_constructor_can_unbundle_enough_for_a_second_thread() {
    const ENTRY_SIZE: usize = 90 << 20;
    let scratch = Scratch::new();
    let zeros = vec![0; ENTRY_SIZE];
    scratch.write("plain", plain(&[("@gfx906", &zeros), ("@gfx90a", &zeros)]));
    scratch
        .command("offloadkit prune plain --compress -o bundle")
        .succeeds();

    let library = scratch
        .client("loader/in_constructor.cpp")
        .with_offloadkit();
    let library = library.shared_library("library.so").build();
    scratch
        .step(&scratch.client("loader/open_each.c").build())
        .arg(library)
        .env("BUNDLE", "bundle")
        .succeeds()
        .with_stdout_containing(&format!("{ENTRY_SIZE} bytes"));
}
