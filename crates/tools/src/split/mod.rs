//! `split`: one wheel for each group of GPUs, named so that they can stand side by side on an index.

mod variant;

use std::collections::BTreeSet;
use std::path::Path;

use offloadkit_core::Error;
use offloadkit_core::target::TargetId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::output::Outputs;
use crate::prune::install::wheel::Source;
use crate::prune::{Choice, Refusal, install};
use crate::{Input, Progress, threads};
pub use variant::Naming;
pub(crate) use variant::Variant;

/// Some GPUs that get a wheel.
pub struct Group {
    /// What its wheel is called after.
    pub name: String,
    /// The GPUs.
    pub gpus: Vec<TargetId>,
}

/// The wheels that were made.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// One for each group, in order.
    pub wheels: Vec<WheelReport>,
}

/// One group's wheel.
#[derive(Serialize, JsonSchema)]
pub struct WheelReport {
    /// The group's name.
    pub group: String,
    /// Its GPUs.
    pub targets: Vec<String>,
    /// The new file.
    pub path: String,
    /// How that differs from the input.
    #[serde(flatten)]
    pub pruned: install::Report,
}

/// A refusal, with the name of the group that it was for.
pub type GroupRefusal = (Option<String>, Refusal);

/// Writes all the wheels into `folder`, or none. Each is pruned as `choice` says, for its own GPUs.
pub fn split(
    input: &Input,
    groups: &[Group],
    naming: Naming,
    choice: &Choice<'_>,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<Report, GroupRefusal> {
    let failed = |error: Error| (None, Refusal::Failed(error));
    threads::start();
    let source = Source::open(input, Some(&folder.join("wheel"))).map_err(failed)?;
    let wheel = source.wheel().map_err(failed)?;
    let variants = groups
        .iter()
        .map(|group| Variant::new(input.path(), &wheel, group, naming));
    let variants: Vec<Variant> = variants.collect::<Result<_, _>>().map_err(failed)?;
    let names: BTreeSet<&str> = variants
        .iter()
        .map(|variant| variant.file_name.as_str())
        .collect();
    if names.len() < variants.len() {
        return Err(failed(Error::invalid_argument(
            "two groups have the same name",
        )));
    }

    let mut outputs = Outputs::default();
    outputs.create_folder(folder).map_err(failed)?;
    let mut wheels = Vec::new();
    for (group, variant) in groups.iter().zip(&variants) {
        let made = source.prune_as(
            &Choice {
                keep: &group.gpus,
                ..*choice
            },
            variant,
            progress,
        );
        let (pruned, content) = made.map_err(|refusal| (Some(group.name.clone()), refusal))?;
        let path = folder.join(&variant.file_name);
        outputs.stage(&path, &[content]).map_err(failed)?;
        wheels.push(WheelReport {
            group: group.name.clone(),
            targets: group.gpus.iter().map(TargetId::to_string).collect(),
            path: path.display().to_string(),
            pruned,
        });
    }
    outputs.commit().map_err(failed)?;
    Ok(Report { wheels })
}
