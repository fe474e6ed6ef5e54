//! Builds the C++ client of the `calls` target, and a host image for it to load.

use std::env;
use std::path::{Path, PathBuf};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../capi-tests/fixtures/");

fn main() {
    println!("cargo::rerun-if-changed=calls");
    println!("cargo::rerun-if-changed=../include");
    // The libraries that the fuzzer loads call the sanitizer's runtime, and libFuzzer's, inside it.
    println!("cargo::rustc-link-arg-examples=-rdynamic");

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut common = cc::Build::new();
    common.include("../include");

    let image = out.join("image.so");
    link_shared(&common, &[PathBuf::from("calls/image.c")], &image);

    let mut client = common.clone();
    client.cpp(true);
    client.std("c++17");
    client.define("HOST_IMAGE", format!("{image:?}").as_str());
    client.define("FIXTURES", format!("{FIXTURES:?}").as_str());
    client.file("calls/calls.cpp");
    let objects = client.compile_intermediates();
    link_shared(&client, &objects, &out.join("calls.so"));
}

/// Links objects or sources into a shared library.
fn link_shared(build: &cc::Build, inputs: &[PathBuf], output: &Path) {
    let mut compiler = build.get_compiler().to_command();
    // The fuzzer has Rust's sanitizer runtime, and the C compiler would add a second one.
    compiler.args(["-shared", "-fno-sanitize=address"]);
    compiler.args(inputs);
    compiler.arg("-o").arg(output);
    let status = compiler.status().expect("the compiler starts");
    assert!(status.success(), "{compiler:?} failed");
}
