//! Every link leads to a file and a heading, and every page can be found.

use std::fs;
use std::path::Path;

use super::all_pages;
use super::page::Page;
use crate::support::paths::in_repository;

/// What each link of the page points to.
fn destinations(page: &Page) -> Vec<&str> {
    let after_labels = page.prose.iter().flat_map(|line| line.split("](").skip(1));
    after_labels
        .map(|rest| rest.split_once(')').unwrap().0)
        .collect()
}

/// The name by which a link gives each heading: in small letters, with hyphens for spaces.
fn anchors(page: &Page) -> Vec<String> {
    let is_kept = |character: &char| character.is_alphanumeric() || "-_".contains(*character);
    let headings = page.prose.iter().filter(|line| line.starts_with('#'));
    headings
        .map(|line| line.trim_start_matches('#').trim().to_lowercase())
        .map(|title| title.replace(' ', "-").chars().filter(is_kept).collect())
        .collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in all_pages() {
        for destination in destinations(&page) {
            let (file, anchor) = destination.split_once('#').unwrap_or((destination, ""));
            let path = match file {
                "" => page.path.clone(),
                _ => Path::new(&page.path)
                    .with_file_name(file)
                    .display()
                    .to_string(),
            };
            let has_anchor = || anchors(&Page::read(&path)).contains(&anchor.to_owned());
            let exists = fs::exists(in_repository(&path)).unwrap();
            if !exists || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {destination}", page.path));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Page::read("README.md");
    let linked = destinations(&readme);
    for page in all_pages() {
        let path = page.path.as_str();
        assert!(path == readme.path || linked.contains(&path), "{path}");
    }
}
