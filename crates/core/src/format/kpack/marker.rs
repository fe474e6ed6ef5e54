//! What a split library says of its code, and what came of looking for it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::archive::{lacking, list, name_in};
use super::search::Search;
use crate::code_object::metadata::Document;
use crate::target::TargetId;
use crate::text::printable;
use crate::{Result, limits};

/// The loader reads no more of a marker than this.
const LONGEST_MARKER: usize = 64 << 10;

/// Where a file's device code has gone. It prints as a sentence about that file.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reference {
    /// Where the loader looks for the archives, if the file says.
    pub search_paths: Vec<String>,
    /// The file's name in the archives' keys. It is absent if the marker cannot be read.
    pub name: Option<String>,
    /// The archives that have code for the file.
    pub archives: Vec<String>,
    /// Why its code, or some of it, is out of reach.
    pub faults: Vec<String>,
    /// Why the code that was found may not be the right code.
    #[serde(skip)]
    pub doubt: Option<String>,
    /// The targets whose code may go to the wrong wrappers.
    #[serde(skip)]
    pub misnumbered: BTreeSet<String>,
    /// The numbers of the file's wrappers.
    #[serde(skip)]
    pub(super) wrappers: BTreeSet<u32>,
    /// Whether it was linked with `-fgpu-rdc`, so that its wrappers shared one bundle.
    #[serde(skip)]
    pub(super) is_device_linked: bool,
    #[serde(skip)]
    pub(super) search: Search,
}

impl Reference {
    /// Reads the section of the marker, for a file that has wrappers of these numbers.
    pub(in crate::format) fn read(
        marker: &[u8],
        mut wrappers: BTreeSet<u32>,
        is_device_linked: bool,
    ) -> Self {
        if wrappers.is_empty() {
            wrappers.insert(0);
        }
        let mut reference = Self {
            wrappers,
            is_device_linked,
            ..Self::default()
        };
        let fault = match reference.read_marker(marker) {
            Ok(()) => "the archives can be found only from the library's own path".into(),
            Err(_) if marker.is_empty() => "the marker that names the archives is missing".into(),
            Err(error) => format!("the marker that names the archives is damaged: {error}"),
        };
        reference.faults.push(fault);
        reference
    }

    fn read_marker(&mut self, marker: &[u8]) -> Result<()> {
        const PATHS: &str = "kpack_search_paths";
        const NAME: &str = "kernel_name";
        let document = Document::from_messagepack(&marker[..marker.len().min(LONGEST_MARKER)])?;
        let paths = list(document.root(), PATHS)?;
        limits::KPACK_PATHS.check(paths.len() as u64)?;
        self.search_paths = paths.map(name_in).collect::<Result<_>>()?;
        if self.search_paths.is_empty() {
            return Err(lacking("path", PATHS));
        }
        let name = document.root().get(NAME);
        self.name = Some(name_in(name.ok_or_else(|| lacking("text", NAME))?)?);
        Ok(())
    }

    /// Whether any of the file's code was found.
    pub fn has_code(&self) -> bool {
        !self.archives.is_empty()
    }

    /// A sentence about the file for each of [`Self::faults`].
    pub fn complaints(&self) -> impl Iterator<Item = String> {
        self.faults
            .iter()
            .map(move |fault| format!("{self}; {fault}"))
    }

    /// Every archive that the loader would open for some GPU, whatever that holds.
    pub fn archives_tried(&self) -> impl Iterator<Item = &Path> {
        self.search.found.iter().map(|found| &*found.path)
    }

    /// What the loader meets when it finds no code for `device`: the archives that are missing,
    /// that are damaged, or that have nothing for this file.
    pub fn explain_miss(&self, device: &TargetId) -> Vec<String> {
        let name = self.name.as_deref().unwrap_or_default();
        let reasons = self.search.explain_miss(name, device);
        if reasons.is_empty() && !self.has_code() {
            return self.faults.clone();
        }
        reasons
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("its device code was moved to kpack archives")?;
        if !self.search_paths.is_empty() {
            write!(out, " ({})", printable(self.search_paths.join(", ")))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &[u8] = b"\x82\xb2kpack_search_paths\x91\xa7x.kpack\xabkernel_name\xa4l.so";

    fn read(marker: &[u8]) -> Reference {
        Reference::read(marker, BTreeSet::new(), false)
    }

    #[test]
    fn a_marker_gives_a_name_and_paths_whatever_follows_it() {
        let reference = read(&[SOUND, b"\0\0\0"].concat());
        assert_eq!(reference.name.unwrap(), "l.so");
        assert_eq!(reference.search_paths, ["x.kpack"]);
    }

    #[test]
    fn a_marker_that_is_cut_anywhere_is_damaged() {
        for length in 1..SOUND.len() {
            let reference = read(&SOUND[..length]);
            assert_eq!(reference.name, None);
            assert!(reference.faults[0].contains("is damaged"));
        }
    }

    #[test]
    fn a_marker_needs_a_name_and_at_least_one_path() {
        let without_name = read(b"\x81\xb2kpack_search_paths\x91\xa7x.kpack");
        assert!(without_name.faults[0].ends_with("no text under \"kernel_name\""));
        let without_paths = read(b"\x82\xb2kpack_search_paths\x90\xabkernel_name\xa4l.so");
        assert!(without_paths.faults[0].ends_with("no path under \"kpack_search_paths\""));
    }
}
