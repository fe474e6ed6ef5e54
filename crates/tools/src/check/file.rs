//! Judging one file, and what `check` keeps of it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use offloadkit_core::Result;
use offloadkit_core::format::{Contents, FileKind, Unread, kpack, select};
use offloadkit_core::machine::Machine;
use offloadkit_core::target::{TargetId, Vendor};

use super::evidence::Evidence;
use super::{Answer, FileVerdict, Question, gaps};
use crate::scan::Found;
use crate::{damage, layout};

/// One file's device code, without its bytes.
pub struct File {
    pub found: Found,
    /// Whether it is nothing but device code, or is named as if it were.
    pub is_only_code: bool,
    /// Whether it can only ever have been for one GPU. A bundle may have lost the others.
    pub is_for_one_gpu: bool,
    /// Whether it, or an entry that was read, is of no kind that we know, and not empty either.
    pub is_unrecognised: bool,
    /// Whether it has no entries at all to say which GPU it is for.
    pub is_blank: bool,
    pub unread: BTreeSet<Unread>,
    /// If it is a kpack archive, its path with links resolved.
    pub archive_path: Option<PathBuf>,
    pub kpack: Option<kpack::Reference>,
    /// The names of the targets that it has code for.
    pub targets: BTreeSet<String>,
    /// The processors of those.
    pub processors: BTreeSet<String>,
    /// For each GPU that was asked about, unless nothing in the file is for that vendor's.
    verdicts: Vec<(TargetId, FileVerdict)>,
}

impl File {
    /// Judges the file for each of `machines`.
    pub fn new(
        found: &Found,
        tree: Contents,
        machines: &[Machine],
        question: &Question,
    ) -> Result<Self> {
        let evidence = Evidence::gather(&tree, machines)?;
        let only_named_as_code = !tree.has_any_sign_of_code() && !tree.has_wrappers;
        let mut damage = damage::of_file(&tree)?;
        let is_unrecognised = only_named_as_code && damage.is_none();
        if is_unrecognised {
            damage = Some(damage::NO_CODE.into());
        }

        let processors = processors_of(&tree);
        let is_bare = tree.kind == FileKind::Bundles;
        let mut verdicts = Vec::new();
        let gaps_of_each = gaps::find(&evidence, question.scrutiny)?;
        for ((machine, coverage), mut gaps) in
            machines.iter().zip(&evidence.coverages).zip(gaps_of_each)
        {
            let gpu = &machine.target;
            for gap in &mut gaps {
                gap.accepted = question.accepted.has_gap(&found.path, gpu, gap);
            }
            let mut verdict = FileVerdict {
                path: found.path.display().to_string(),
                gaps,
                is_side_file: is_bare && processors.len() == 1 && !found.is_named(),
                alternatives: layout::release_pattern(found).map(|path| path.display().to_string()),
                accepted: question.accepted.has_whole_file(&found.path, gpu),
                ..FileVerdict::default()
            };
            if gpu.vendor() != Some(Vendor::Nvidia) {
                verdict.kpack = tree.kpack.clone();
            }
            if gpu
                .vendor()
                .is_none_or(|vendor| vendor == damage::vendor_harmed(found))
            {
                verdict.faults.extend(damage.clone());
            }
            verdict
                .faults
                .extend(tree.unread.iter().map(Unread::to_string));
            verdict.judge(&evidence, coverage, machine);
            if verdict.bundles > 0 || !verdict.runs {
                verdicts.push((gpu.clone(), verdict));
            }
        }

        let is_unrecognised = is_unrecognised || evidence.has_unknown_payload();
        let is_other_data = is_bare && is_unrecognised && processors.len() == 1;
        let is_archive = tree.is_kpack_archive();
        // A wheel's member has no other path.
        let real_path = || found.path.canonicalize().unwrap_or(found.path.clone());
        Ok(Self {
            found: found.clone(),
            is_only_code: only_named_as_code || is_bare,
            is_for_one_gpu: only_named_as_code
                || is_archive
                || tree.is_bare_code()
                || is_other_data,
            is_unrecognised,
            is_blank: tree.bundles.is_empty(),
            archive_path: is_archive.then(real_path),
            targets: select::targets(&tree.bundles),
            processors,
            unread: tree.unread,
            kpack: tree.kpack,
            verdicts,
        })
    }

    /// The verdict for `gpu`, or `None` if nothing in the file is for that vendor's GPUs.
    pub fn verdict(&self, gpu: &TargetId) -> Option<&FileVerdict> {
        let found = self.verdicts.iter().find(|(judged, _)| judged == gpu);
        found.map(|(_, verdict)| verdict)
    }

    pub fn serves(&self, gpu: &TargetId) -> bool {
        self.verdict(gpu)
            .is_some_and(|verdict| verdict.verdict != Answer::No)
    }
}

fn processors_of(tree: &Contents) -> BTreeSet<String> {
    let mut processors = BTreeSet::new();
    for bundle in &tree.bundles {
        let offered = bundle
            .entries
            .iter()
            .filter(|entry| bundle.offers_code(entry));
        processors.extend(offered.filter_map(|entry| Some(entry.target()?.processor())));
    }
    processors.into_iter().map(String::from).collect()
}
