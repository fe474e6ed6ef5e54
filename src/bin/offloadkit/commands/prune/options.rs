//! The flags that `prune` and `split` share, and what is said when a result is refused.

use std::error::Error as StdError;
use std::path::Path;

use bytesize::ByteSize;
use offloadkit_core::Error;
use offloadkit_core::release::Release;
use offloadkit_core::text::printable;
use offloadkit_tools::prune::{Choice, Refusal, TooLarge};

use crate::comgr_trial::{self, AFFECTED_RELEASE, Trial};
use crate::commands::Answer;
use crate::targets;
use crate::terminal::{remark, size};

const HIGHEST_ZSTD_LEVEL: i64 = 22;

#[derive(clap::Args)]
pub struct Options {
    /// Keep only what would be chosen for each GPU, and not all that runs on it
    #[arg(long)]
    pub best_only: bool,
    /// Drop the PTX that no kept GPU would load. Later GPUs then have no code
    #[arg(long)]
    pub drop_ptx: bool,
    /// Compress NVIDIA's fatbins again, for the same drivers. Compress AMD's bundles and Tensile's
    /// files, which then need HIP 6.2 or later
    #[arg(long)]
    compress: bool,
    /// The oldest NVIDIA driver that must load the result. From 550 on, fatbins get zstd
    #[arg(long, value_parser = targets::parse_driver)]
    driver: Option<Release>,
    /// The level of compression. If given, all that is compressed is compressed again
    /// [default: 9 for fatbins, 3 for bundles]
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..=HIGHEST_ZSTD_LEVEL))]
    level: Option<i32>,
    /// Compress as much as it takes to fit this size, such as 100MiB; if nothing does, exit 1
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// The result is for another machine, or for `offloadkit run`, so do not try the COMGR here
    #[arg(long)]
    for_other_comgr: bool,
    /// Go on even if a bundle, or every fatbin, is left with no code; those kernels will then fail
    /// to launch
    #[arg(long)]
    allow_empty: bool,
    /// Change a signed DLL, which removes its signature
    #[arg(long)]
    drop_signature: bool,
}

impl Options {
    /// What they ask for, with every GPU kept.
    pub fn choice(&self) -> Choice<'static> {
        let mut choice = Choice {
            best_only: self.best_only,
            drops_ptx: self.drop_ptx,
            compress: self.compress,
            level: self.level,
            driver: self.driver,
            max_size: self.max_size.map(|limit| limit.as_u64()),
            drops_signature: self.drop_signature,
            allows_empty: self.allow_empty,
            ..Choice::KEEP_ALL
        };
        if !self.for_other_comgr {
            choice.check_comgr = &check_comgr;
        }
        choice
    }

    /// A result that does not fit is a "no". Any other refusal is an error.
    pub fn answer_for(&self, refusal: Refusal, subject: &str) -> Answer {
        let (Refusal::TooLarge(miss), Some(limit)) = (&refusal, self.max_size) else {
            return Err(Box::<dyn StdError>::from(with_advice(refusal)));
        };
        explain_miss(miss, limit.as_u64(), subject);
        Ok(false)
    }
}

fn explain_miss(miss: &TooLarge, limit: u64, subject: &str) {
    const MOST_TARGETS: usize = 5;
    let excess = miss.size - limit;
    remark(printable(format!(
        "offloadkit: {subject} would take {}, which is {} too much, so nothing was written",
        size(miss.size),
        size(excess)
    )));
    let saving = miss.effects.zstd_would_save;
    if saving > 0 {
        let enough = if saving >= excess {
            "is enough"
        } else {
            "is not enough alone"
        };
        remark(format!(
            "  --driver 550 would save about {}, which {enough}",
            size(saving)
        ));
    }
    let mut costs = Vec::from_iter(&miss.effects.costs);
    costs.sort_by_key(|(_, cost)| std::cmp::Reverse(**cost));
    let largest = costs
        .iter()
        .take(MOST_TARGETS)
        .map(|(target, cost)| format!("{target} {}", size(**cost)));
    if !costs.is_empty() {
        remark(printable(format!(
            "  These cost most, unpacked: {}",
            largest.collect::<Vec<_>>().join(", ")
        )));
        remark(
            "  Leave some out with --keep or --drop-ptx, or give each its own wheel with `offloadkit split`",
        );
    }
}

/// Fails if the COMGR that would read newly compressed bundles would mix them up.
fn check_comgr(library: Option<&Path>) -> Result<(), Error> {
    match comgr_trial::run(library) {
        Trial::Passed => Ok(()),
        Trial::Confused(path) => Err(Error::unsupported(format_args!(
            "{path} gives one compressed bundle another's code, as {AFFECTED_RELEASE} does, so nothing was \
             written. Leave out --compress, or use COMGR 7.2 or later. If the result is for another \
             machine, or for programs under `offloadkit run`, add --for-other-comgr"
        ))),
        Trial::NotRun(reason) => {
            remark(format_args!(
                "offloadkit: warning: {AFFECTED_RELEASE} mixes up compressed bundles, and no COMGR could be \
                 tried here: {reason}"
            ));
            Ok(())
        }
    }
}

/// Names the flag that overrides a refusal.
pub fn with_advice(refusal: Refusal) -> String {
    match refusal {
        Refusal::OutputIsInput(error) => format!("{error}; use --in-place to replace it"),
        Refusal::WouldEmpty(error) => format!("{error}. Use --allow-empty to go on regardless"),
        Refusal::Signed(error) => format!("{error}. Use --drop-signature, and sign the result"),
        other => other.to_string(),
    }
}
