//! The job of `clang-unbundle-archive`: one device's code, out of an archive of bundles.

use std::path::Path;

use super::input;
use super::output::Outputs;
use offloadkit_core::format::{Entry, Scope, Sections, select};
use offloadkit_core::target::TargetId;
use offloadkit_core::text::split_extension;
use offloadkit_core::{Error, Result, unbundle};

#[derive(Clone, Copy)]
pub enum MemberType {
    Bitcode,
    Object,
}

pub struct Job<'a> {
    pub input: &'a Path,
    pub device: &'a TargetId,
    /// Without one, AMD code is named as bitcode and any other as a cubin.
    pub member_type: Option<MemberType>,
    pub output: Option<&'a Path>,
    /// Gets a copy of the input.
    pub host_output: Option<&'a Path>,
}

pub fn run(job: &Job<'_>) -> Result<()> {
    let file = input::read(job.input)?;
    let archive = || {
        let scope = Scope {
            origin: Some(crate::input::origin(job.input)),
            sections: Sections::None,
            text: false,
            ignores_tail: true,
        };
        let bundles = unbundle::archive_bundles(&file, scope)?;
        let serves = |entry: &Entry| {
            entry.is_device_code()
                && entry
                    .parsed
                    .as_ref()
                    .is_some_and(|id| id.target.serves(job.device))
        };
        let chosen: Vec<_> = (select::entries(&bundles))
            .filter(|(address, entry)| {
                bundles[address.bundle].format.is_clang_bundle() && serves(entry)
            })
            .map(|(address, _)| address)
            .collect();
        if chosen.is_empty() {
            let present = select::describe(&select::targets(&bundles));
            return Err(Error::unsupported(format_args!(
                "no member has code for {}; the archive has {present}",
                job.device
            )));
        }
        let contents = select::read(&bundles, chosen.iter().copied())?;
        unbundle::archive_of(&bundles, &chosen, &contents, |member, _| {
            member_name(job, member)
        })
    };
    let pieces = archive().map_err(|error| error.in_file(job.input))?;
    let outputs = Outputs::default();
    for (path, pieces) in [(job.output, pieces), (job.host_output, vec![file])] {
        path.map_or(Ok(()), |path| outputs.write(path, pieces))?;
    }
    outputs.commit()
}

fn member_name(job: &Job<'_>, member: &[u8]) -> Vec<u8> {
    let (stem, _) = split_extension(member);
    let name = stem
        .strip_prefix(b"libbc-")
        .or(stem.strip_prefix(b"lib"))
        .unwrap_or(stem);
    let (prefix, extension) = match (job.member_type, job.device.as_str().contains("gfx")) {
        (Some(MemberType::Bitcode), _) | (None, true) => ("libbc-", ".bc"),
        (Some(MemberType::Object), _) => ("lib", ".o"),
        (None, false) => ("lib", ".cubin"),
    };
    [prefix.as_bytes(), name, extension.as_bytes()].concat()
}
