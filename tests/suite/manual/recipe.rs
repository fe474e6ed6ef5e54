//! The recipe for a new container: one file and one row, and every interface reads it.

use super::page::Page;
use crate::support::code_objects::code_for;
use crate::support::{BUILD_TIME_LIMIT, ROOT, Scratch, fixture};

const FORMAT_FOLDER: &str = "crates/core/src/format";

/// Copies the sources, and changes them as the recipe says.
fn add_trial_container(scratch: &Scratch) {
    let sources = "Cargo.toml Cargo.lock README.md build.rs crates fuzz scripts src tests";
    let copy = scratch
        .step("tar")
        .args(&["-C", ROOT, "-cf", "sources.tar"]);
    copy.words(sources).succeeds();
    scratch.command("tar -xf sources.tar").succeeds();

    let page = Page::read("docs/architecture.md");
    let file = format!("{FORMAT_FOLDER}/trial.rs");
    let mut blocks = page.blocks.iter();
    let block = blocks.find(|block| block.file_name() == Some(&file));
    scratch.write(&file, &block.unwrap().text);

    let add_after = |name: &str, old: &str, new: &str| {
        let path = format!("{FORMAT_FOLDER}/{name}");
        let text = scratch.read_text(&path);
        scratch.write(&path, text.replace(old, &format!("{old}\n{new}")));
    };
    add_after("mod.rs", "mod tree;", "mod trial;");
    add_after(
        "containers.rs",
        "&super::plain::CONTAINER,",
        "&super::trial::CONTAINER,",
    );
}

fn trial(target: &str, code: &[u8]) -> Vec<u8> {
    let sizes = [target.len(), code.len()].map(|size| (size as u32).to_le_bytes());
    [b"TRIA", sizes.as_flattened(), target.as_bytes(), code].concat()
}

#[test]
#[ignore = "builds the project again"]
fn a_container_added_by_the_recipe_is_read_everywhere() {
    let scratch = Scratch::new_outside_the_repository();
    add_trial_container(&scratch);
    scratch.reuse_dependencies();
    let target_folder = &scratch.absolute("target");
    let build = scratch
        .step(env!("CARGO"))
        .words("build --locked --quiet --target-dir");
    build.arg(target_folder).within(BUILD_TIME_LIMIT).succeeds();
    let offloadkit = |words: &str| {
        scratch
            .step(&format!("{target_folder}/debug/offloadkit"))
            .words(words)
    };

    let code = fixture("gfx1100.co");
    let both = [
        trial("gfx906", &code_for("gfx906")),
        trial("gfx1100", &code),
    ];
    scratch.write("code.trial", both.concat());
    scratch.write("host.s", ".section .trial, \"a\"\n.incbin \"code.trial\"\n");
    scratch.command("cc -shared host.s -o host.so").succeeds();
    let client = scratch.client("olk/choices.cpp").with_our_headers();
    let library = format!("{target_folder}/debug/liboffloadkit.so");
    let client = client.flags(&[&library]).build();
    let double = scratch.client("drivers/hip_double.cpp").flags(&["-ldl"]);
    double.shared_library("libamdhip64.so.7").build();
    scratch.symlink("liboffloadkit.so", &library);

    for input in ["code.trial", "host.so"] {
        let listing = offloadkit("list --entries").arg(input).succeeds();
        listing.with_stdout_containing("trial   hipv4-amdgcn-amd-amdhsa--gfx1100");
        let extracted = offloadkit("extract -t gfx1100 -o -").arg(input).succeeds();
        assert_eq!(extracted.stdout_bytes, code);
        offloadkit("check -t gfx906,gfx1100").arg(input).succeeds();
        offloadkit("check -t gfx90a").arg(input).run().with_code(1);

        let from_c = scratch
            .step(&client)
            .arg(input)
            .env("LD_LIBRARY_PATH", scratch.path(""));
        from_c
            .succeeds()
            .with_stdout_containing(r#""gfx1100", "entry": 1, "all": [1], "is_valid": true"#);
    }
}
