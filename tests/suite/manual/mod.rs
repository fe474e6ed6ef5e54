//! The manual's examples, run as a reader would run them, and its links.

mod links;
mod page;
mod reader;
mod recipe;
mod rust;

use std::fs;

use crate::support::Scratch;
use crate::support::paths::in_repository;
use page::Page;
use reader::Reader;

/// These build and install the project.
const INSTALLING_PAGES: [&str; 2] = ["README.md", "docs/install.md"];

/// These need an installation, the reference tools or real libraries.
const DEMANDING_PAGES: [&str; 8] = [
    "docs/bundler.md",
    "docs/c.md",
    "docs/comgr.md",
    "docs/faster-hip.md",
    "docs/hardware.md",
    "docs/liboffload.md",
    "docs/shrink.md",
    "docs/wheels.md",
];

/// The tests of each language's package run these, on the host and on the simulated GPU.
const LANGUAGE_PAGES: [&str; 2] = [PYTHON_PAGE, "docs/rust.md"];
const PYTHON_PAGE: &str = "docs/python.md";

/// How the only commands begin that no test types: CI runs the first two itself, the next is for a
/// release, and the last takes figures that no test may rely on.
const COMMANDS_NOT_RUN: [&str; 4] = [
    "cargo test",
    "scripts/peers ",
    "scripts/release ",
    "python3 benches/run.py",
];

fn all_pages() -> Vec<Page> {
    let mut pages = vec![Page::read("README.md")];
    for file in fs::read_dir(in_repository("docs")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") {
            pages.push(Page::read(&format!("docs/{name}")));
        }
    }
    pages
}

#[test]
fn the_pages_that_need_only_the_command_show_real_output() {
    let tested_elsewhere = [&INSTALLING_PAGES[..], &DEMANDING_PAGES, &LANGUAGE_PAGES].concat();
    for page in all_pages() {
        if page.has_examples() && !tested_elsewhere.contains(&page.path.as_str()) {
            let scratch = Scratch::new();
            scratch.symlink("capi-tests", &in_repository("capi-tests"));
            page.assert_examples_hold(&scratch, scratch.step("bash"));
        }
    }
}

#[test]
#[ignore = "needs the reference tools, and makes a release build"]
fn the_pages_that_need_an_installation_show_real_output() {
    let reader = Reader::new();
    reader.install();
    for path in DEMANDING_PAGES {
        reader.follow(&Page::read(path));
    }
}

#[test]
#[ignore = "needs the reference tools and a package index, and makes a release build"]
fn a_reader_can_follow_the_readme_and_install_in_every_way() {
    let reader = Reader::new();
    reader.start_with_nothing_installed();
    for path in INSTALLING_PAGES {
        reader.follow(&Page::read(path));
    }
}

#[test]
fn no_example_is_in_a_form_that_the_tests_pass_over() {
    for page in all_pages() {
        let path = page.path.as_str();
        if path == PYTHON_PAGE {
            continue;
        }
        for line in &page.prose {
            assert!(
                !line.starts_with("    "),
                "{path} has an indented block: {line}"
            );
        }
        for block in &page.blocks {
            let is_exempt =
                |line: &str| COMMANDS_NOT_RUN.iter().any(|start| line.starts_with(start));
            let is_in_order = match block.language.as_str() {
                "console" => true,
                "text" => !block.text.starts_with("$ "),
                "sh" => block.text.lines().all(is_exempt),
                _ => block.file_name().is_some(),
            };
            assert!(
                is_in_order,
                "no test runs this block of {path}:\n{}",
                block.text
            );
        }
    }
}
