//! The names in large C++ libraries, demangled beside `llvm-cxxfilt`.

use std::collections::BTreeSet;

use offloadkit_core::code_object::demangle;

use crate::support::paths::{client_source, in_llvm_22, in_peers};
use crate::support::{Scratch, column};

/// The least share of LLVM's texts that ours must equal.
const LEAST_AGREEMENT: f64 = 0.999;

/// Compares the Itanium names among `symbols`, of which LLVM must demangle `least_count`.
#[track_caller]
fn assert_agreement(scratch: &Scratch, source: &str, symbols: &str, least_count: usize) {
    // A symbol's version follows an `@`.
    let words = symbols.split(['\n', '@']);
    let names: BTreeSet<&str> = words.filter(|word| word.starts_with("_Z")).collect();
    let names = Vec::from_iter(names);
    let cxxfilt = scratch.step("llvm-cxxfilt-22").stdin(names.join("\n"));
    let texts = cxxfilt.stdout();
    assert_eq!(texts.lines().count(), names.len());

    let mut compared = 0;
    let mut equal = 0;
    for (&name, expected) in names.iter().zip(texts.lines()) {
        // LLVM could not read this one.
        if expected == name {
            continue;
        }
        compared += 1;
        let actual = demangle(name.as_bytes());
        if actual.as_deref() == Some(expected) {
            equal += 1;
        } else {
            println!("{name}\n  LLVM: {expected}\n  ours: {actual:?}");
        }
    }
    let summary = format!("{source}: {equal} equal of {compared}, in {}", names.len());
    println!("{summary}");
    assert!(compared >= least_count, "{summary}");
    assert!(
        equal as f64 >= LEAST_AGREEMENT * compared as f64,
        "{summary}"
    );
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn names_in_libraries_are_spelt_as_by_llvm() {
    let scratch = Scratch::new();
    let standard_library = scratch
        .command("g++ -print-file-name=libstdc++.so")
        .stdout();
    let llvm = scratch
        .command("g++ -print-file-name=libLLVM-22.so")
        .stdout();
    for library in [
        llvm.trim(),
        &in_llvm_22("lib/libclang-cpp.so.22.1"),
        standard_library.trim(),
        &in_peers("corpus/libhipblaslt1/libhipblaslt.so.1"),
    ] {
        let symbols = scratch.command("llvm-nm-22 -j -D").arg(library).stdout();
        assert_agreement(&scratch, library, &symbols, 100);
    }
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn names_of_kernels_are_spelt_as_by_llvm() {
    let scratch = Scratch::new();
    for library in [
        "corpus/librocblas4/librocblas.so.4",
        "corpus/librocrand1/librocrand.so.1",
    ] {
        let kernels = scratch.offloadkit(&["kernels", &in_peers(library)]);
        let report = kernels.words("-t gfx90a --json").json();
        let names = column(&report["kernels"], "name").join("\n");
        assert_agreement(&scratch, library, &names, 100);
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn names_from_cpp_20_are_spelt_as_by_llvm() {
    let scratch = Scratch::new();
    for compiler in ["clang++-22", "g++"] {
        scratch
            .step(compiler)
            .words("-std=c++20 -w -c -o names.o")
            .arg(client_source("demangling/names.cpp"))
            .succeeds();
        let symbols = scratch.command("llvm-nm-22 -j names.o").stdout();
        assert_agreement(&scratch, compiler, &symbols, 500);
    }
}
