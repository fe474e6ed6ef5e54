//! Builds the C++ client of the `calls` target, and a host image for it to load.

fn main() {
    println!("cargo::rerun-if-changed=calls");
    println!("cargo::rerun-if-changed=../include");
    let image = format!("{}/image.so", std::env::var("OUT_DIR").unwrap());
    let mut compiler = cc::Build::new()
        .include("../include")
        .get_compiler()
        .to_command();
    // Instrumented, it would bring a second sanitizer runtime into the process.
    assert!(
        compiler
            .args([
                "-shared",
                "-fno-sanitize=address",
                "calls/image.c",
                "-o",
                &image
            ])
            .status()
            .unwrap()
            .success()
    );
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .include("../include")
        .define("HOST_IMAGE", &*format!("{image:?}"))
        .define(
            "FIXTURES",
            &*format!(
                "{:?}",
                concat!(env!("CARGO_MANIFEST_DIR"), "/../capi-tests/fixtures/")
            ),
        )
        .file("calls/calls.cpp")
        .compile("calls");
}
