//! The command line of `clang-unbundle-archive`.

use std::path::Path;

use offloadkit_core::target::TargetId;
use offloadkit_tools::unbundle_archive::{self, Job, MemberType};

use super::options::{Options, switch, valued};
use super::{Result, Tool};
use crate::{paths, signals};

pub const TOOL: Tool = Tool {
    name: "clang-unbundle-archive",
    subcommand: "unbundle-archive",
    about: "Makes an archive of one device's code from an archive of bundles.\n\n\
        EXAMPLE: -input=libk.a -offload-arch=gfx906:xnack- -output=libbc-k.a",
    flags: &[
        valued("input", "FILE", "The archive; - is standard input"),
        valued("output", "FILE", "The archive to write"),
        valued(
            "offload-arch",
            "TARGET",
            "The device, such as gfx906:xnack- or sm_70",
        ),
        valued(
            "type",
            "bc|o",
            "Name the members libbc-NAME.bc or libNAME.o, whatever the device",
        ),
        valued("host-output", "FILE", "Also write a copy of the input"),
        switch("dry-run", "Do the work, but write nothing"),
    ],
    run,
};

fn run(options: &Options) -> Result {
    let input = Path::new(options.required("input")?);
    let device = TargetId::typed(&options.required("offload-arch")?.to_string_lossy())?;
    let member_type = member_type(options)?;

    let mut output = None;
    let mut host_output = None;
    if !options.is_on("dry-run") {
        output = Some(Path::new(options.required("output")?));
        host_output = options.last("host-output").map(Path::new);
    }
    let job = Job {
        input: paths::input(input)?,
        device,
        member_type,
        output: output.map(paths::output),
        host_output: host_output.map(paths::output),
    };
    signals::clean_up_on_interrupt();
    Ok(unbundle_archive::run(job)?)
}

fn member_type(options: &Options) -> Result<Option<MemberType>> {
    let Some(text) = options.last("type") else {
        return Ok(None);
    };
    match text.to_string_lossy().as_ref() {
        "bc" | ".bc" => Ok(Some(MemberType::Bitcode)),
        "o" | ".o" => Ok(Some(MemberType::Object)),
        other => Err(format!("'{other}': -type must be bc or o").into()),
    }
}
