//! What becomes of one file of an install, going by the code in it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::OnceLock;

use offloadkit_core::format::select::describe;
use offloadkit_core::format::{self, Contents, FileKind, InTurn, Scope, ccob};
use offloadkit_core::storage::{Bytes, total_size};
use offloadkit_core::target::{TargetId, Vendor};
use offloadkit_core::{Error, ErrorKind, Result};

use super::{Action, Item, Store, names};
use crate::Progress;
use crate::layout::tensile;
use crate::prune::plan::Plan;
use crate::prune::schedule::Workshop;
use crate::prune::{Choice, Effects, SIGNED, audit, work};
use crate::records::{Record, Seal};
use crate::scan::Found;

/// What becomes of a file. Each text is a reason, for the report.
#[derive(Clone)]
pub enum Decision {
    /// It stays, unless it is data for code that goes.
    NoCode,
    /// It has nothing that should go.
    Keep,
    /// It stays, although some or all of it may be for other GPUs.
    Skip(String),
    Remove(String),
    /// Its new content has been staged.
    Rewrite {
        action: Action,
        reason: String,
        size: u64,
        /// Set if a record may list it.
        seal: Option<Seal>,
    },
    /// It is a package's record, whose new content of this size has been staged.
    UpdatedRecord(u64),
}

/// What becomes of a file, and its targets as [`Report`](super::Report) sorts them.
#[derive(Clone)]
pub struct Outcome {
    pub decision: Decision,
    pub kept: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    pub left_alone: BTreeSet<String>,
    /// What [`Choice::allows_empty`] would save.
    pub saving_if_emptied: u64,
    pub effects: Effects,
}

/// Decides what becomes of one install's files.
pub struct Judge<'a> {
    store: &'a dyn Store,
    choice: &'a Choice<'a>,
    progress: &'a dyn Progress,
    tensile_folders: HashSet<&'a Path>,
    has_records: bool,
    /// Whether the COMGR that would read the result may be given newly compressed code.
    compression_verdict: OnceLock<Result<()>>,
}

impl Decision {
    pub fn size_after(&self, item: &Item) -> u64 {
        match self {
            Self::NoCode | Self::Keep | Self::Skip(_) => item.size,
            Self::Remove(_) => 0,
            Self::Rewrite { size, .. } | Self::UpdatedRecord(size) => *size,
        }
    }
}

impl From<Decision> for Outcome {
    fn from(decision: Decision) -> Self {
        Self {
            decision,
            kept: BTreeSet::new(),
            removed: BTreeSet::new(),
            left_alone: BTreeSet::new(),
            saving_if_emptied: 0,
            effects: Effects::default(),
        }
    }
}

impl<'a> Judge<'a> {
    pub fn new(store: &'a dyn Store, choice: &'a Choice<'a>, progress: &'a dyn Progress) -> Self {
        let paths = store.items().iter().flat_map(Item::names);
        let is_record = |item: &Item| Record::at(&item.path).is_some();
        let data_files = paths.filter(|path| tensile::is_data_file(&file_name(path)));
        Self {
            store,
            choice,
            progress,
            tensile_folders: data_files.filter_map(Path::parent).collect(),
            has_records: store.has_outside_records() || store.items().iter().any(is_record),
            compression_verdict: OnceLock::new(),
        }
    }

    /// Fails only if the whole job must stop. A file that cannot be read or pruned just stays.
    pub fn file(&self, index: usize) -> Result<Outcome> {
        let tree = match self.store.walk(index) {
            Ok(Some(tree)) => tree,
            Ok(None) => return Ok(Decision::NoCode.into()),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
            Err(error) => return Ok(Decision::Skip(error.to_string()).into()),
        };
        let path = &self.store.items()[index].path;
        let name = file_name(path);
        if tree.kind == FileKind::Wheel && name.ends_with(".whl") {
            let reason = "a wheel is pruned only when it is named by itself";
            return Ok(Decision::Skip(reason.into()).into());
        }
        if name.ends_with(".conda") || name.ends_with(".tar.bz2") {
            let reason = "a conda package is pruned only once it is installed";
            return Ok(Decision::Skip(reason.into()).into());
        }
        if tree.kind == FileKind::Wheel
            && names::doubt_about(path, self.choice.keep).is_none()
            && let Some(removed) = self.other_gpus_in_zip(&tree)
        {
            let decision = self.decide_on_other_gpus_code(&self.store.items()[index], &removed);
            let is_removed = matches!(decision, Decision::Remove(_));
            let removed = if is_removed { removed } else { BTreeSet::new() };
            return Ok(Outcome {
                removed,
                ..decision.into()
            });
        }
        if !tree.has_any_sign_of_code() {
            return Ok(Decision::NoCode.into());
        }

        let mut plan = Plan::new(&tree, self.choice);
        let mut outcome = self.decide_on_code(index, &mut plan)?;
        match outcome.decision {
            Decision::Remove(_) => outcome.removed = plan.unwanted_targets(),
            Decision::Rewrite { .. } => {
                outcome.kept = plan.kept_targets();
                outcome.removed = plan.removed_targets();
            }
            Decision::Skip(_) => {
                outcome.kept = plan.all_targets();
                outcome.saving_if_emptied = self.saving_if_emptied(&plan);
            }
            _ => outcome.kept = plan.all_targets(),
        }
        outcome.left_alone = plan.targets_left_alone();
        match outcome.decision {
            Decision::Remove(_) => return Ok(outcome),
            Decision::Rewrite { .. } => {}
            _ => plan.forget_edits(),
        }
        let size = outcome.decision.size_after(&self.store.items()[index]);
        let zstd_would_save = outcome.effects.zstd_would_save;
        outcome.effects = Effects {
            zstd_would_save,
            ..Effects::of(&plan, self.choice.keep, size).unwrap_or_default()
        };
        Ok(outcome)
    }

    /// The targets in a zip file that has nothing but code for other GPUs, as AOTriton's may.
    fn other_gpus_in_zip(&self, tree: &Contents) -> Option<BTreeSet<String>> {
        let mut zip = tree.open_wheel().ok()?;
        let mut targets = BTreeSet::new();
        for index in 0..zip.member_count() {
            let content = zip.read_whole_member(index).ok()?;
            let member = format::walk_within(&content, Scope::EVERYTHING, zip.budget()).ok()?;
            let plan = Plan::new(&member, self.choice);
            if !goes_whole(&plan) && !zip.member_name(index).ends_with('/') {
                return None;
            }
            targets.extend(plan.unwanted_targets());
        }
        (!targets.is_empty()).then_some(targets)
    }

    /// For a file that stays whole. It is 0 unless too little code is all that stands in the way.
    fn saving_if_emptied(&self, plan: &Plan<'_>) -> u64 {
        let is_too_little = || plan.check_enough_is_left(self.choice.keep).is_err();
        if self.choice.allows_empty
            || goes_whole(plan)
            || plan.check_prunable().is_err()
            || !is_too_little()
        {
            return 0;
        }
        let rewritten = format::rewrite(plan.tree, &plan.edits, &InTurn)
            .ok()
            .flatten();
        let size_before = plan.tree.root.bytes.len();
        rewritten.map_or(0, |pieces| {
            size_before.saturating_sub(total_size(&pieces)) as u64
        })
    }

    /// Fails if the COMGR that would read the result cannot be trusted with compressed bundles.
    fn check_may_compress(&self) -> Result<()> {
        let verdict = self.compression_verdict.get_or_init(|| {
            let own_comgr = self.store.own_comgr()?;
            (self.choice.check_comgr)(own_comgr.as_deref().map(AsRef::as_ref))
        });
        verdict.clone()
    }

    fn seal_of(&self, pieces: &[Bytes]) -> Option<Seal> {
        self.has_records.then(|| Seal::of(pieces))
    }

    fn decide_on_code(&self, index: usize, plan: &mut Plan<'_>) -> Result<Outcome> {
        let item = &self.store.items()[index];
        let tree = plan.tree;
        let unwanted = plan.unwanted_targets();
        let decision = if goes_whole(plan) {
            self.decide_on_other_gpus_code(item, &unwanted)
        } else if self.should_wrap(item, tree) {
            self.wrap(index, tree)?
        } else if unwanted.is_empty() && !plan.compresses_anything() {
            tree.unread
                .first()
                .map_or(Decision::Keep, |unread| Decision::Skip(unread.to_string()))
        } else if plan.loses_signature(self.choice) {
            Decision::Skip(SIGNED.into())
        } else {
            return self.rewrite(index, plan);
        };
        Ok(decision.into())
    }

    /// A file goes only if its content and all its names agree. A library that opens one path on
    /// every GPU may fail in a new way when that is missing.
    fn decide_on_other_gpus_code(&self, item: &Item, targets: &BTreeSet<String>) -> Decision {
        let reason = format!("it has code for {} alone", describe(targets));
        for path in item.names() {
            if let Some(doubt) = names::doubt_about(path, self.choice.keep) {
                let mut which = "its path".to_owned();
                if path != item.path {
                    which = format!("its link {}", path.display());
                }
                return Decision::Skip(format!("{reason}, but {which} {doubt}"));
            }
        }
        Decision::Remove(reason)
    }

    fn rewrite(&self, index: usize, plan: &mut Plan<'_>) -> Result<Outcome> {
        let (pieces, zstd_would_save) = match self.rewritten(plan) {
            Ok(rewritten) => rewritten,
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::OutOfMemory) => {
                return Err(error);
            }
            Err(error) => return Ok(Decision::Skip(error.to_string()).into()),
        };
        let mut outcome = Outcome::from(self.stage(index, plan, &pieces)?);
        outcome.effects.zstd_would_save = zstd_would_save;
        Ok(outcome)
    }

    fn stage(&self, index: usize, plan: &Plan<'_>, pieces: &[Bytes]) -> Result<Decision> {
        let size = total_size(pieces) as u64;
        let removed = plan.removed_targets();
        if removed.is_empty() && size >= self.store.items()[index].size {
            return Ok(Decision::Keep);
        }
        if plan.newly_compresses_amd_code() {
            self.check_may_compress()?;
        }
        if let Some(written) = self.store.stage(index, pieces)? {
            self.progress.extend(work(plan.tree));
            let compared = audit::compare(plan, &written, self.progress);
            compared.map_err(|error| self.misread(index, error))?;
        }
        let (action, reason) = if removed.is_empty() {
            (Action::Compressed, "its bundles compress further".into())
        } else {
            let reason = format!("it also had code for {}", describe(&removed));
            (Action::Pruned, reason)
        };
        Ok(Decision::Rewrite {
            action,
            reason,
            size,
            seal: self.seal_of(pieces),
        })
    }

    fn rewritten(&self, plan: &mut Plan<'_>) -> Result<(Vec<Bytes>, u64)> {
        plan.check_prunable()?;
        if !self.choice.allows_empty {
            plan.check_enough_is_left(self.choice.keep)?;
        }
        let workshop = Workshop {
            place: self.store.workplace(),
            files: self.store.files(),
            progress: self.progress,
            deflates: self.store.deflates(),
        };
        let (pieces, zstd_would_save) = plan.carry_out(self.choice, &workshop)?;
        let pieces = pieces
            .ok_or_else(|| Error::unsupported("its new bundles would not fit their section"))?;
        Ok((pieces, zstd_would_save))
    }

    /// Tensile hands its files to HIP, which takes a bundle as well. Another library may hand them
    /// to the HSA loader, which does not.
    fn should_wrap(&self, item: &Item, tree: &Contents) -> bool {
        let is_tensiles = |path: &Path| {
            let found = Found::named(path);
            let folder = path.parent().unwrap_or(path);
            found.is_named_as_code() && self.tensile_folders.contains(folder)
        };
        let may_compress_amds = || {
            let mut vendors = self.choice.keep.iter().map(TargetId::vendor);
            self.choice.keep.is_empty() || vendors.any(|vendor| vendor == Some(Vendor::Amd))
        };
        self.choice.compress
            && tree.is_bare_code()
            && tree.bundles[0].container.vendor == Some(Vendor::Amd)
            && item.names().all(is_tensiles)
            && may_compress_amds()
    }

    fn wrap(&self, index: usize, tree: &Contents) -> Result<Decision> {
        let code = &tree.root.bytes;
        let level = self.choice.level.unwrap_or(ccob::DEFAULT_LEVEL);
        let bundle = match format::wrap_code_object(code, level) {
            Ok(bundle) if bundle.len() < code.len() => bundle,
            Ok(_) => return Ok(Decision::Keep),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
            Err(error) => return Ok(Decision::Skip(error.to_string())),
        };
        let size = bundle.len() as u64;
        self.check_may_compress()?;
        let pieces = [bundle];
        if let Some(written) = self.store.stage(index, &pieces)? {
            check_wraps(&written, code).map_err(|error| self.misread(index, error))?;
        }
        Ok(Decision::Rewrite {
            action: Action::Compressed,
            reason: "it is bare code in a Tensile folder".into(),
            size,
            seal: self.seal_of(&pieces),
        })
    }

    fn misread(&self, index: usize, error: Error) -> Error {
        let context = "the pruned file did not read back right, so nothing was written";
        error
            .within(context)
            .in_file(&self.store.items()[index].path)
    }
}

/// Whether the file is nothing but device code, none of which is wanted.
fn goes_whole(plan: &Plan<'_>) -> bool {
    plan.tree.kind == FileKind::Bundles && plan.wants_nothing()
}

/// Fails unless `code` is all the device code in `file`.
fn check_wraps(file: &Bytes, code: &Bytes) -> Result<()> {
    let mut contents = Vec::new();
    for bundle in format::walk(file, Scope::EVERYTHING)?.bundles {
        let entries = bundle.entries.iter().filter(|entry| entry.is_device_code());
        contents.extend(bundle.read_briefly(&entries.collect::<Vec<_>>())?);
    }
    if contents != std::slice::from_ref(code) {
        return Err(Error::internal("the code differs"));
    }
    Ok(())
}

pub fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
