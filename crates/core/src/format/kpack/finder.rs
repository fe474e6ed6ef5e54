//! Following a split library's marker to its code, as AMD's loader does.
//!
//! The loader works for one GPU. Here the code for all of them is gathered, in the loader's order,
//! and each entry's [`Placement`] says which GPUs come upon it. The first of the entries that fit a
//! GPU best is then the loader's first hit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use offloadkit_sys::environment::trusted_variable;
use parking_lot::Mutex;

use super::archive::{CONTAINER, Code};
use super::numbering::{self, Numbers};
use super::search::{Found, Search, SearchPath};
use super::source::Disk;
use super::{Archive, Placement, Reference, Source, spelling};
use crate::format::budget::Budget;
use crate::format::{Bundle, Contents, Entry, NodeKind, Role};
use crate::storage::{self, Bytes, FileReader};
use crate::target::TargetId;
use crate::{Error, Result, limits};

/// Archives to use in place of a marker's.
const PATH_VARIABLE: &str = "ROCM_KPACK_PATH";
/// Archives to try before a marker's.
const PREFIX_VARIABLE: &str = "ROCM_KPACK_PATH_PREFIX";

/// Finds the code of split libraries. It reads an archive once, however many of them share it.
pub struct Finder {
    disk: Disk,
    /// The archives that the environment names.
    overrides: Vec<PathBuf>,
    /// Whether those replace a marker's paths.
    ignores_markers: bool,
    opened: Mutex<HashMap<PathBuf, Result<Arc<Archive>>>>,
}

impl Finder {
    /// Reads the loader's environment variables. `files` is to read the archives on disk.
    pub fn new(files: FileReader) -> Self {
        let mut overrides = paths_in_variable(PATH_VARIABLE);
        let ignores_markers = !overrides.is_empty();
        if !ignores_markers {
            overrides = paths_in_variable(PREFIX_VARIABLE);
        }
        Self {
            disk: Disk(files),
            overrides,
            ignores_markers,
            opened: Mutex::default(),
        }
    }

    /// If the file at `path` is a split library, adds a bundle to its `tree` for each wrapper.
    ///
    /// A missing or damaged archive is no error. The tree's [`Reference`] records it.
    pub fn follow(&self, tree: &mut Contents, path: &Path) -> Result<()> {
        // A pipe has no real path.
        if tree.kpack.is_some()
            && path.is_file()
            && let Ok(real_path) = path.canonicalize()
        {
            self.follow_within(tree, &real_path, &self.disk)?;
        }
        Ok(())
    }

    /// Like [`Self::follow`], for a file of `source`. There are no links in its `path`.
    pub fn follow_within(
        &self,
        tree: &mut Contents,
        path: &Path,
        source: &dyn Source,
    ) -> Result<()> {
        let (Some(reference), NodeKind::Host(_)) = (&mut tree.kpack, &tree.root.kind) else {
            return Ok(());
        };
        let Some(name) = reference.name.clone() else {
            return Ok(());
        };
        let mut gathered = Gathered::new(&name, &tree.budget);
        for path in &self.overrides {
            self.search(SearchPath::Fixed(path.clone()), &self.disk, &mut gathered)?;
        }
        if !self.ignores_markers {
            let folder = path.parent().unwrap_or(path);
            for text in &reference.search_paths {
                self.search(SearchPath::of_marker(text, folder), source, &mut gathered)?;
            }
        }
        let bundles = gathered.into_bundles(reference)?;
        tree.bundles.try_reserve(bundles.len())?;
        tree.bundles.extend(bundles);
        tree.root.bundles.end = tree.bundles.len();
        Ok(())
    }

    /// Gathers from each archive that one search path leads to.
    fn search(&self, path: SearchPath, source: &dyn Source, gathered: &mut Gathered) -> Result<()> {
        let search_path = gathered.search.paths.len();
        let names = path.names_in(source).unwrap_or_else(|error| {
            gathered.search.found.push(Found {
                path: path.pattern().into(),
                search_path,
                named_for: None,
                has_code: Err(error),
            });
            Vec::new()
        });
        for named_for in names {
            let name = named_for.as_ref().map_or("", TargetId::as_str);
            let Some(file) = source.find(&path.path_for(name)) else {
                continue;
            };
            let file = Arc::from(file);
            let has_code = match self.open(&file, source) {
                Ok(archive) => Ok(gathered.add_archive(&archive, &file, named_for.as_ref())?),
                Err(error) => Err(error),
            };
            gathered.search.found.push(Found {
                path: file,
                search_path,
                named_for,
                has_code,
            });
            limits::KPACK_ARCHIVES.check(gathered.search.found.len() as u64)?;
        }
        gathered.search.paths.push(path);
        Ok(())
    }

    /// The lock is held throughout, so that two threads do not inflate one member of a wheel.
    fn open(&self, path: &Path, source: &dyn Source) -> Result<Arc<Archive>> {
        let read = || match source.read_archive(path)? {
            Some(bytes) => Archive::read(&bytes).map(Arc::new),
            None => Err(Error::malformed(0, "not a kpack archive")),
        };
        let mut opened = self.opened.lock();
        let archive = opened.entry(path.into());
        let archive = archive.or_insert_with(|| read().map_err(|error| error.in_file(path)));
        archive.clone()
    }
}

fn paths_in_variable(name: &str) -> Vec<PathBuf> {
    let value = trusted_variable(name).unwrap_or_default();
    let paths = env::split_paths(&value);
    paths.filter(|path| !path.as_os_str().is_empty()).collect()
}

/// One library's code, from the archives so far.
struct Gathered<'a> {
    name: &'a str,
    budget: &'a Budget,
    search: Search,
    /// The entries for each wrapper.
    entries: BTreeMap<u32, Vec<Entry>>,
    numbers: Numbers,
    /// The wrappers and targets for which every GPU has had its hit.
    settled: HashSet<(u32, String)>,
    /// The archives that the budget has allowed for. Several paths may lead to one.
    allowed_for: HashSet<Arc<Path>>,
    /// How many code objects were looked at, for [`limits::ENTRIES`].
    code_count: u64,
}

impl<'a> Gathered<'a> {
    fn new(name: &'a str, budget: &'a Budget) -> Self {
        Self {
            name,
            budget,
            search: Search::default(),
            entries: BTreeMap::new(),
            numbers: Numbers::new(),
            settled: HashSet::new(),
            allowed_for: HashSet::new(),
            code_count: 0,
        }
    }

    /// Says whether the loader could find any of the library's code in the archive.
    fn add_archive(
        &mut self,
        archive: &Archive,
        path: &Arc<Path>,
        named_for: Option<&TargetId>,
    ) -> Result<bool> {
        if self.allowed_for.insert(Arc::clone(path)) {
            self.budget.allow_for(archive.size);
        }
        let mut has_code = false;
        for (wrapper, code) in archive.code_of(self.name) {
            self.code_count += 1;
            limits::ENTRIES.check(self.code_count)?;
            let is_opened_for_it = |name| spelling::are_tried_together(name, &code.target);
            if !code.is_looked_up || !named_for.is_none_or(is_opened_for_it) {
                continue;
            }
            has_code = true;
            // The archive's name matters only if some GPUs that the code suits do not try it.
            let named_for = named_for.filter(|name| !spelling::is_tried_for(name, &code.target));
            let placement = Placement {
                archive: Some(Arc::clone(path)),
                named_for: named_for.cloned(),
                ..code.placement()
            };
            self.add_code(wrapper, code, placement)?;
        }
        Ok(has_code)
    }

    fn add_code(&mut self, wrapper: u32, code: &Code, placement: Placement) -> Result<()> {
        let target = code.target.to_string();
        let request = (wrapper, target.clone());
        if self.settled.contains(&request) {
            return Ok(());
        }
        if placement.named_for.is_none() {
            self.settled.try_reserve(1)?;
            self.settled.insert(request);
        }
        self.numbers.entry(target).or_default().insert(wrapper);
        let entry = code.entry(placement);
        self.budget.charge(entry.payload.len() as u64)?;
        storage::push(self.entries.entry(wrapper).or_default(), entry)
    }

    /// A bundle for each wrapper, or none if there is no code. `reference` is told what was found.
    fn into_bundles(mut self, reference: &mut Reference) -> Result<Vec<Bundle>> {
        let wrappers = &reference.wrappers;
        reference.doubt = numbering::doubt(&self.numbers, wrappers, reference.is_device_linked);
        reference.misnumbered =
            numbering::misnumbered(&self.numbers, wrappers, reference.is_device_linked);
        self.entries.retain(|wrapper, _| wrappers.contains(wrapper));

        let mut bundles = Vec::new();
        if !self.entries.is_empty() {
            // HIP registers only the first of the wrappers that shared a bundle.
            let has_unused_wrappers = reference.is_device_linked && self.entries.contains_key(&0);
            for &wrapper in wrappers {
                let entries = self.entries.remove(&wrapper);
                if entries.is_some() || !has_unused_wrappers {
                    let bundle = self.bundle(wrapper, entries.unwrap_or_default());
                    storage::push(&mut bundles, bundle)?;
                }
            }
        }

        reference.archives = archives_of(&bundles);
        reference.faults = self.search.damage().collect();
        if bundles.is_empty() && reference.faults.is_empty() {
            reference
                .faults
                .push(self.search.explain_absence(self.name));
        }
        reference.search = self.search;
        Ok(bundles)
    }

    fn bundle(&self, wrapper: u32, mut entries: Vec<Entry>) -> Bundle {
        // By ID, `sramecc` comes before `xnack`, as the loader tries them. Equals keep their order.
        entries.sort_by(|a, b| a.id.cmp(&b.id));
        Bundle {
            container: &CONTAINER,
            compression: None,
            stored: Bytes::new(),
            offset: 0,
            member: None,
            section: None,
            role: Role::Runnable,
            kpack_key: Some(format!("{}#{wrapper}", self.name)),
            entries,
        }
    }
}

/// The paths of the archives that the entries lie in, sorted.
fn archives_of(bundles: &[Bundle]) -> Vec<String> {
    let entries = bundles.iter().flat_map(|bundle| &bundle.entries);
    let paths: HashSet<&Path> = entries.filter_map(Entry::kpack_archive).collect();
    let mut names: Vec<String> = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    names.sort();
    names
}
