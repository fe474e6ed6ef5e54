//! The command line of `clang-unbundle-archive`.

use std::path::Path;

use offloadkit_core::target::TargetId;
use offloadkit_tools::unbundle_archive::{self, Job, MemberType};

use super::options::{Options, switch, valued};
use super::{Result, Tool};
use crate::signals;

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
    let writes = !options.is_on("dry-run");
    let job = Job {
        input: Path::new(options.required("input")?),
        device: &TargetId::typed(&options.required("offload-arch")?.to_string_lossy())?,
        member_type: match options
            .last("type")
            .map(|text| text.to_string_lossy())
            .as_deref()
        {
            None => None,
            Some("bc" | ".bc") => Some(MemberType::Bitcode),
            Some("o" | ".o") => Some(MemberType::Object),
            Some(other) => return Err(format!("'{other}': -type must be bc or o").into()),
        },
        output: writes
            .then(|| options.required("output"))
            .transpose()?
            .map(Path::new),
        host_output: options
            .last("host-output")
            .filter(|_| writes)
            .map(Path::new),
    };
    signals::clean_up_on_interrupt();
    Ok(unbundle_archive::run(&job)?)
}
