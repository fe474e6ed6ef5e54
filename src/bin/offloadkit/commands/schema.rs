//! `offloadkit schema`: describes a command's JSON, from the types that it is written from.

use std::io::Write;

use offloadkit_tools::{check, diff, doctor, inventory, kernels, prune, replace, split};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::{Answer, cache, devices};
use crate::terminal::json;

/// Print the JSON Schema of a command's --json output
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offloadkit schema check > check.schema.json")]
pub struct Arguments {
    /// The command
    command: Reporter,
}

/// The commands that have `--json`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Reporter {
    List,
    Check,
    Doctor,
    Kernels,
    Diff,
    Prune,
    Split,
    Replace,
    Devices,
    Cache,
}

/// What was done to one file, or to a folder or a wheel.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum PruneReport {
    File(prune::Report),
    Install(prune::install::Report),
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let schema = match arguments.command {
        Reporter::List => schema_of::<inventory::Inventory>(),
        Reporter::Check => schema_of::<check::Report>(),
        Reporter::Doctor => schema_of::<doctor::Report>(),
        Reporter::Kernels => schema_of::<kernels::Report>(),
        Reporter::Diff => schema_of::<diff::Report>(),
        Reporter::Prune => schema_of::<PruneReport>(),
        Reporter::Split => schema_of::<split::Report>(),
        Reporter::Replace => schema_of::<replace::Report>(),
        Reporter::Devices => schema_of::<devices::Report>(),
        Reporter::Cache => schema_of::<cache::Report>(),
    };
    json(out, &schema)?;
    Ok(true)
}

fn schema_of<Report: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    settings.into_generator().into_root_schema_for::<Report>()
}
