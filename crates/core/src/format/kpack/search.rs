//! The places where the loader looks for a library's archives, and what was there.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Source, spelling};
use crate::target::TargetId;
use crate::{Error, Result};

/// In a marker's path, the first of these stands for each name of the GPU.
const PLACEHOLDER: &str = "@GFXARCH@";

/// One item of the loader's list.
#[derive(Clone, Debug)]
pub enum SearchPath {
    /// One file, for every GPU.
    Fixed(PathBuf),
    /// A file for each name of a GPU: `before`, the name and then `after`, inside `folder`.
    ByTarget {
        folder: PathBuf,
        before: String,
        after: String,
    },
}

/// A whole search, for all GPUs at once.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub paths: Vec<SearchPath>,
    /// The files that they lead to, in the loader's order.
    pub found: Vec<Found>,
}

/// A file that the loader would open.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: Arc<Path>,
    /// The index of the search path that led to it.
    pub search_path: usize,
    /// What stands for the placeholder in its path.
    pub named_for: Option<TargetId>,
    /// Whether it has any code for the library, or else why it cannot be read.
    pub has_code: Result<bool>,
}

impl SearchPath {
    /// A path from the marker of a library that really lies in `library_folder`.
    pub fn of_marker(text: &str, library_folder: &Path) -> Self {
        // That folder's path has no links in it, so each leading `..` just shortens it.
        let mut folder = library_folder.to_path_buf();
        let mut rest = text;
        while let Some(shorter) = rest.strip_prefix("../") {
            folder.pop();
            rest = shorter.trim_start_matches('/');
        }
        let Some((start, after)) = rest.split_once(PLACEHOLDER) else {
            return Self::Fixed(folder.join(rest));
        };
        let (subfolder, before) = start.split_at(start.rfind('/').map_or(0, |slash| slash + 1));
        Self::ByTarget {
            folder: folder.join(subfolder),
            before: before.into(),
            after: after.into(),
        }
    }

    /// The file that is looked for under one name of a GPU.
    pub fn path_for(&self, name: &str) -> PathBuf {
        match self {
            Self::Fixed(path) => path.clone(),
            Self::ByTarget {
                folder,
                before,
                after,
            } => folder.join(format!("{before}{name}{after}")),
        }
    }

    /// Its path for no GPU in particular.
    pub fn pattern(&self) -> PathBuf {
        self.path_for(PLACEHOLDER)
    }

    /// The names of GPUs under which there may be a file, in the loader's order.
    ///
    /// The loader has a GPU and tries its names. We have none, so we see what the folder holds.
    pub fn names_in(&self, source: &dyn Source) -> Result<Vec<Option<TargetId>>> {
        let Self::ByTarget {
            folder,
            before,
            after,
        } = self
        else {
            return Ok(vec![None]);
        };
        let end_of_name = after.split('/').next().unwrap_or_default();
        let target_in = |name: &OsStr| {
            let text = name.to_str()?.strip_prefix(before)?;
            let target = TargetId::new(text.strip_suffix(end_of_name)?);
            spelling::is_ever_tried(&target).then_some(target)
        };
        let names = source.names_in(folder)?;
        let mut targets: Vec<_> = names.iter().filter_map(|name| target_in(name)).collect();
        targets.sort_by_cached_key(spelling::order);
        targets.dedup();
        Ok(targets.into_iter().map(Some).collect())
    }
}

impl Search {
    /// Why no code at all was found for the library of this name.
    pub fn explain_absence(&self, name: &str) -> String {
        let patterns = self.paths.iter().map(SearchPath::pattern);
        let places: Vec<String> = patterns.map(|path| path.display().to_string()).collect();
        let places = places.join(" or ");
        if self.found.is_empty() {
            format!("there is no archive at {places}")
        } else {
            format!("no archive at {places} has code for {name}")
        }
    }

    /// The reasons for which the archives that are there cannot be read.
    pub fn damage(&self) -> impl Iterator<Item = String> {
        let errors = self
            .found
            .iter()
            .filter_map(|found| found.has_code.as_ref().err());
        errors.map(describe_damage)
    }

    /// A sentence for each archive that fails `device`.
    pub fn explain_miss(&self, name: &str, device: &TargetId) -> Vec<String> {
        let mut reasons = Vec::new();
        for found in &self.found {
            let is_tried = |target| spelling::is_tried_for(target, device);
            if !found.named_for.as_ref().is_none_or(is_tried) {
                continue;
            }
            match &found.has_code {
                Ok(true) => {}
                Ok(false) => {
                    reasons.push(format!("{} has no code for {name}", found.path.display()))
                }
                Err(error) => reasons.push(describe_damage(error)),
            }
        }
        reasons.extend((0..self.paths.len()).filter_map(|index| self.name_missing(index, device)));
        reasons
    }

    /// Names the archives for `device` that one search path does not lead to.
    fn name_missing(&self, index: usize, device: &TargetId) -> Option<String> {
        let is_present = |name: &TargetId| {
            let mut own = self.found.iter().filter(|found| found.search_path == index);
            own.any(|found| found.named_for.as_ref().is_none_or(|own| own == name))
        };
        let mut missing = spelling::usual_names(device);
        missing.retain(|name| !is_present(name));
        let (first, others) = missing.split_first()?;
        if first.processor() != device.processor() {
            // Nobody misses the generic target's archive where the GPU has its own.
            return None;
        }

        let search_path = &self.paths[index];
        let path = search_path.path_for(first.as_str());
        let mut sentence = format!("there is no archive at {}", path.display());
        if matches!(search_path, SearchPath::ByTarget { .. }) && !others.is_empty() {
            let others: Vec<&str> = others.iter().map(TargetId::as_str).collect();
            sentence += &format!(", nor one for {}", others.join(", "));
        }
        Some(sentence)
    }
}

fn describe_damage(error: &Error) -> String {
    format!("an archive cannot be read: {error}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> PathBuf {
        SearchPath::of_marker(text, "/rocm/lib".as_ref()).path_for("gfx90a")
    }

    #[test]
    fn a_relative_path_starts_from_the_librarys_folder() {
        let path = expanded("../.kpack/blas_@GFXARCH@.kpack");
        assert_eq!(path, Path::new("/rocm/.kpack/blas_gfx90a.kpack"));
    }

    #[test]
    fn an_absolute_path_does_not() {
        let path = expanded("/@GFXARCH@/blas.kpack");
        assert_eq!(path, Path::new("/gfx90a/blas.kpack"));
    }

    #[test]
    fn only_the_first_placeholder_is_replaced() {
        let path = expanded("@GFXARCH@/@GFXARCH@");
        assert_eq!(path, Path::new("/rocm/lib/gfx90a/@GFXARCH@"));
    }
}
