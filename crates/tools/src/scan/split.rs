//! Giving the split libraries of a scan their code, which lies in kpack archives.

use std::collections::HashSet;
use std::path::Path;
use std::sync::OnceLock;

use offloadkit_core::Result;
use offloadkit_core::format::kpack::{Finder, Members, Packages};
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
    Package(&'a OpenPackage<'a>),
    /// Something in which nothing else can be looked up.
    Nowhere,
}

/// A package that is being scanned.
pub struct OpenPackage<'a> {
    pub found: &'a Found,
    /// Lists the files among which its libraries look.
    pub members: &'a (dyn Fn() -> Members + Sync),
    /// Made when the first split library turns up.
    pub archives: OnceLock<Archives>,
}

/// Where a package's libraries look. What is inflated for them is dropped with the package.
pub struct Archives {
    finder: Finder,
    packages: Packages,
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
            Home::Input(_) | Home::Nowhere => return Ok(()),
            Home::Package(own) => {
                let archives = own.archives.get_or_init(|| Archives {
                    finder: new_finder(),
                    packages: self.with_wheels_beside(own),
                });
                archives
                    .finder
                    .follow_within(tree, &found.path, &archives.packages)?;
                wheels = Some(&archives.packages);
            }
        }
        // A scan of some files alone may never come to the archive.
        let is_of_everything =
            |input: &Input| input.filter().is_empty() && input.package().is_none();
        if self.shared_code == SharedCode::InArchive && self.inputs.iter().all(is_of_everything) {
            let is_member = |path: &Path| wheels.is_some_and(|wheels| wheels.holds(path));
            leave_to_archives(tree, |path| is_member(path) || self.listing.has_file(path));
        }
        Ok(())
    }

    /// ROCm ships each GPU's archives in a wheel of their own. So the other wheels that the caller
    /// named are taken to be installed with this one.
    fn with_wheels_beside(&self, own: &OpenPackage<'_>) -> Packages {
        let is_other_wheel = |input: &&Input| {
            let path = input.path();
            path != own.found.path && path.extension().is_some_and(|extension| extension == "whl")
        };
        // The scan itself reports a wheel that cannot be read.
        let open = |input: &Input| -> Option<Members> {
            let tree = input.walk(Scope::EVERYTHING).ok()?;
            Some(Members::of_wheel(
                input.path().into(),
                &tree.open_wheel().ok()?,
            ))
        };
        let others = self.inputs.iter().filter(is_other_wheel);
        let others = others.filter(|input| input.path().is_file());
        Packages::new((own.members)(), others.filter_map(open))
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
