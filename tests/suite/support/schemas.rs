//! Holds every JSON report that a test reads to the schema that the command gives for it.

use std::process::Command;

use serde_json::Value;

/// The validator wants a name for each schema.
const SCHEMA_NAME: &str = "urn:report";

/// Why `report` is not what `offloadkit schema` says of `subcommand`, if it is not.
pub fn violation(subcommand: &str, report: &Value) -> Option<String> {
    let printed = Command::new(env!("CARGO_BIN_EXE_offloadkit"))
        .args(["schema", subcommand])
        .output()
        .unwrap();
    let schema = serde_json::from_slice(&printed.stdout).expect(subcommand);

    let mut compiler = boon::Compiler::new();
    compiler.add_resource(SCHEMA_NAME, schema).unwrap();
    let mut schemas = boon::Schemas::new();
    let index = compiler.compile(SCHEMA_NAME, &mut schemas).unwrap();
    let error = schemas.validate(report, index).err()?;
    Some(format!("{error:#}"))
}
