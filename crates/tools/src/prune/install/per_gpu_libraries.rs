//! Which libraries go whole, in a package that has one for each GPU and opens it by name.
//!
//! One goes if its names and its code are all for other GPUs, each kept GPU has a sibling of it, and
//! no other file is linked to it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use object::{Object, ObjectSection};
use offloadkit_core::format::select::describe;
use offloadkit_core::target::TargetId;
use rayon::prelude::*;

use super::decision::{Decision, Outcome, file_name};
use super::{Store, names};
use crate::layout::{self, Group, Membership};
use crate::prune::Choice;
use crate::prune::plan::Plan;

/// One library of a group.
struct Library {
    index: usize,
    targets: BTreeSet<String>,
    /// The kept GPUs that it has no code for.
    unserved: Vec<String>,
    /// Whether all its code was read, and is of a vendor whose GPUs are being chosen among.
    is_understood: bool,
}

/// The outcome of each library that goes, by its index.
pub fn unneeded(store: &dyn Store, choice: &Choice<'_>) -> BTreeMap<usize, Outcome> {
    let mut groups = BTreeMap::<PathBuf, Vec<usize>>::new();
    for (index, item) in store.items().iter().enumerate() {
        if let Some(Membership {
            group: Group::Libraries(pattern),
            ..
        }) = layout::of(&names::as_found(&item.path))
        {
            groups.entry(pattern).or_default().push(index);
        }
    }
    let mut unneeded = BTreeMap::new();
    for indexes in groups.values().filter(|indexes| indexes.len() > 1) {
        let read = indexes
            .par_iter()
            .filter_map(|&index| Library::read(store, index, choice));
        let group: Vec<Library> = read.collect();
        let going = group
            .iter()
            .filter(|library| library.goes(&group, store, choice.keep));
        unneeded.extend(going.map(|library| (library.index, library.outcome())));
    }
    if !unneeded.is_empty() {
        // A sibling may have the same soname, and is never loaded beside it.
        let in_groups: HashSet<usize> = groups
            .into_values()
            .filter(|indexes| indexes.iter().any(|index| unneeded.contains_key(index)))
            .flatten()
            .collect();
        let staying = (0..store.items().len()).into_par_iter();
        let staying = staying.filter(|index| !in_groups.contains(index));
        let linked: HashSet<String> = staying
            .flat_map(|index| linked_names(store, index))
            .collect();
        let is_linked_to = |index: usize| {
            store.items()[index]
                .names()
                .any(|path| linked.contains(&*file_name(path)))
        };
        unneeded.retain(|&index, _| !is_linked_to(index));
    }
    unneeded
}

impl Library {
    fn read(store: &dyn Store, index: usize, choice: &Choice<'_>) -> Option<Self> {
        let tree = store.walk(index).ok()??;
        let plan = Plan::new(&tree, choice);
        Some(Self {
            index,
            targets: plan.all_targets(),
            unserved: plan.unserved(choice.keep),
            is_understood: tree.unread.is_empty() && plan.targets_left_alone().is_empty(),
        })
    }

    fn goes(&self, group: &[Self], store: &dyn Store, keep: &[TargetId]) -> bool {
        let vendors: Vec<_> = self
            .targets
            .iter()
            .map(|name| TargetId::new(name).vendor())
            .collect();
        let mut concerned = keep
            .iter()
            .filter(|gpu| vendors.contains(&gpu.vendor()))
            .peekable();
        let has_sibling = |gpu: &TargetId| {
            group
                .iter()
                .any(|other| !other.unserved.contains(&gpu.to_string()))
        };
        let mut paths = store.items()[self.index].names();
        self.is_understood
            && self.unserved.len() == keep.len()
            && concerned.peek().is_some()
            && concerned.all(has_sibling)
            && paths.all(|path| names::doubt_about(path, keep).is_none())
    }

    fn outcome(&self) -> Outcome {
        let reason = format!("it is the library for {}", describe(&self.targets));
        Outcome {
            removed: self.targets.clone(),
            ..Decision::Remove(reason).into()
        }
    }
}

/// The libraries that the loader opens along with a file. An ELF file names them among its symbols.
fn linked_names(store: &dyn Store, index: usize) -> Vec<String> {
    let content = store.read(index).unwrap_or_default();
    let Ok(file) = object::File::parse(&content[..]) else {
        return Vec::new();
    };
    let strings = file
        .section_by_name(".dynstr")
        .and_then(|section| section.data().ok());
    let words = strings
        .unwrap_or_default()
        .split(|&byte| byte == 0 || byte == b'/');
    let imports = file.imports().unwrap_or_default();
    let names = words.chain(imports.iter().map(|import| import.library()));
    let names = names.filter(|name| name.contains(&b'.'));
    names
        .map(|name| String::from_utf8_lossy(name).into())
        .collect()
}
