//! Which data files of a Tensile folder go. They hold no code, so they follow the code that they describe.
//!
//! An index goes if code that it names goes, and none stays. `STEM.dat` goes if all the stem's code
//! does. Either stays if an index that stays names it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use offloadkit_core::target::TargetId;

use super::decision::{Decision, Outcome, file_name};
use super::{Store, names};
use crate::layout::tensile::{self, Index};

/// The names in one folder, each with its file's index in the store.
struct Folder(BTreeMap<String, usize>);

/// What the folders say of each data file. One that has several names may be in both sets.
#[derive(Default)]
struct Votes {
    /// With the reason.
    unneeded: BTreeMap<usize, String>,
    needed: HashSet<usize>,
}

/// Removes each data file that no kept code needs.
pub fn remove_unneeded(store: &dyn Store, keep: &[TargetId], outcomes: &mut [Outcome]) {
    let mut folders = BTreeMap::<&Path, Folder>::new();
    for (index, item) in store.items().iter().enumerate() {
        for path in item.names() {
            let parent = path.parent().unwrap_or(path);
            let folder = folders.entry(parent).or_insert(Folder(BTreeMap::new()));
            folder.0.insert(file_name(path).into(), index);
        }
    }
    let mut votes = Votes::default();
    for folder in folders.values() {
        folder.vote(store, outcomes, &mut votes);
    }

    for (index, reason) in votes.unneeded {
        let mut paths = store.items()[index].names();
        let is_named_for_others = paths.all(|path| names::doubt_about(path, keep).is_none());
        let outcome = &mut outcomes[index];
        if is_named_for_others
            && !votes.needed.contains(&index)
            && matches!(outcome.decision, Decision::NoCode)
        {
            outcome.decision = Decision::Remove(reason);
        }
    }
}

impl Folder {
    fn vote(&self, store: &dyn Store, outcomes: &[Outcome], votes: &mut Votes) {
        let goes = |index: &usize| matches!(outcomes[*index].decision, Decision::Remove(_));
        let all_go = |code: &[usize]| !code.is_empty() && code.iter().all(goes);
        if !self.0.values().any(goes) {
            return;
        }
        for (name, &index) in &self.0 {
            let Some(stem) = tensile::stem_of(name) else {
                continue;
            };
            let Some(processor) = tensile::processor_of_index(name) else {
                if all_go(&self.find(tensile::code_names(stem))) {
                    let reason = "it is Tensile's data for code that goes";
                    votes.unneeded.insert(index, reason.into());
                }
                continue;
            };

            // An index that cannot be read stays, and no library can use what it names.
            let content = store.read(index).unwrap_or_default();
            let parsed = Index::read(Path::new(name), &content);
            let mut code = Vec::new();
            for stem in parsed.stems() {
                let code_stem = tensile::code_stem(stem, &processor);
                code.extend(self.find(tensile::code_names(&code_stem)));
            }
            let mapping = tensile::mapping_stem(&processor);
            let stems = parsed.stems().chain([mapping.as_str()]);
            let data = self.find(stems.flat_map(tensile::data_names));
            if !all_go(&code) {
                votes.needed.extend(data);
                continue;
            }
            votes
                .unneeded
                .insert(index, format!("it is Tensile's index for {processor}"));
            for index in data {
                let reason = format!("it is Tensile's data for {processor}");
                votes.unneeded.insert(index, reason);
            }
        }
    }

    /// The files that are here under any of `names`.
    fn find(&self, names: impl Iterator<Item = String>) -> Vec<usize> {
        names
            .filter_map(|name| self.0.get(&name).copied())
            .collect()
    }
}
