//! Giving the split libraries of a scan their code, which lies in kpack archives.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use offloadkit_core::Result;
use offloadkit_core::format::kpack::{Finder, Wheels};
use offloadkit_core::format::wheel::Wheel;
use offloadkit_core::format::{Contents, Entry, Scope};

use super::Found;
use super::candidates::Listing;
use crate::Input;

/// Who has the code of a split library, when the scan takes in its archive as well.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharedCode {
    /// The archive alone, for a job that must meet each code object once.
    InArchive,
    /// Both, for a job that judges the library.
    InBoth,
}

/// What holds a file.
#[derive(Clone, Copy)]
pub enum Home<'a> {
    /// Nothing: it is this input.
    Input(&'a Input),
    Wheel(&'a OpenWheel<'a>),
}

/// A wheel that is being scanned.
pub struct OpenWheel<'a> {
    pub found: &'a Found,
    pub wheel: &'a Wheel,
    /// Made when the first split library turns up.
    pub archives: OnceLock<WheelArchives>,
}

/// Where a wheel's libraries look. What is inflated for them is dropped with the wheel.
pub struct WheelArchives {
    finder: Finder,
    wheels: Wheels,
}

/// Follows the markers of one scan.
pub struct Follower<'a> {
    inputs: &'a [Input],
    listing: &'a Listing,
    shared_code: SharedCode,
    finder: OnceLock<Finder>,
}

impl<'a> Follower<'a> {
    pub fn new(inputs: &'a [Input], listing: &'a Listing, shared_code: SharedCode) -> Self {
        Self {
            inputs,
            listing,
            shared_code,
            finder: OnceLock::new(),
        }
    }

    /// Adds the bundles of `tree`, if it is a split library's.
    pub fn follow(&self, found: &Found, tree: &mut Contents, home: Home<'_>) -> Result<()> {
        let (Some(_), Some(first_input)) = (&tree.kpack, self.inputs.first()) else {
            return Ok(());
        };
        let new_finder = || Finder::new(first_input.files());
        let mut wheels = None;
        match home {
            Home::Input(input) if input.is_on_disk() => {
                let finder = self.finder.get_or_init(new_finder);
                finder.follow(tree, input.path())?;
            }
            Home::Input(_) => return Ok(()),
            Home::Wheel(own) => {
                let archives = own.archives.get_or_init(|| WheelArchives {
                    finder: new_finder(),
                    wheels: self.wheels_beside(own),
                });
                archives
                    .finder
                    .follow_within(tree, &found.path, &archives.wheels)?;
                wheels = Some(&archives.wheels);
            }
        }
        if self.shared_code == SharedCode::InArchive {
            let is_member = |path: &Path| wheels.is_some_and(|wheels| wheels.holds(path));
            leave_to_archives(tree, |path| is_member(path) || self.listing.has_file(path));
        }
        Ok(())
    }

    /// ROCm ships each GPU's archives in a wheel of their own. So the other wheels that the caller
    /// named are taken to be installed with this one.
    fn wheels_beside(&self, own: &OpenWheel<'_>) -> Wheels {
        let is_other_wheel = |input: &&Input| {
            let path = input.path();
            path != own.found.path && path.extension().is_some_and(|extension| extension == "whl")
        };
        // The scan itself reports a wheel that cannot be read.
        let open = |input: &Input| -> Option<(PathBuf, Wheel)> {
            let tree = input.walk(Scope::EVERYTHING).ok()?;
            Some((input.path().into(), tree.open_wheel().ok()?))
        };
        let others = self.inputs.iter().filter(is_other_wheel);
        let others = others.filter(|input| input.path().is_file());
        Wheels::new(
            (own.found.path.clone(), own.wheel.clone()),
            others.filter_map(open),
        )
    }
}

/// Removes the entries that lie in archives which the scan reads anyway.
fn leave_to_archives(tree: &mut Contents, is_scanned: impl Fn(&Path) -> bool) {
    let Some(reference) = &tree.kpack else {
        return;
    };
    let scanned: HashSet<&Path> = reference
        .archives_tried()
        .filter(|path| is_scanned(path))
        .collect();
    let is_left = |entry: &Entry| {
        entry
            .kpack_archive()
            .is_some_and(|path| scanned.contains(path))
    };
    tree.bundles.retain_mut(|bundle| {
        let had_entries = !bundle.entries.is_empty();
        bundle.entries.retain(|entry| !is_left(entry));
        !had_entries || !bundle.entries.is_empty()
    });
    tree.root.bundles.end = tree.bundles.len();
}
