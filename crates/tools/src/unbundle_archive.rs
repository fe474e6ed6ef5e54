//! The job of `clang-unbundle-archive`: one device's code, out of an archive of bundles.

use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Scope, Sections};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::{TargetId, Vendor};
use offloadkit_core::text::split_extension;
use offloadkit_core::{Error, Result, unbundle};

use crate::output::Outputs;
use crate::{Input, Output};

/// Only members that are themselves binary bundles count.
const SCOPE: Scope = Scope {
    origin: None,
    sections: Sections::None,
    text: false,
    ignores_tail: true,
    only_llvms: true,
};

/// How the new archive's members are named.
#[derive(Clone, Copy)]
pub enum MemberType {
    /// `libbc-NAME.bc`
    Bitcode,
    /// `libNAME.o`
    Object,
}

/// What to take out, and where to put it.
pub struct Job {
    /// The archive of bundles.
    pub input: Input,
    /// The device whose code is wanted.
    pub device: TargetId,
    /// Without one, AMD code is named as bitcode and any other as a cubin.
    pub member_type: Option<MemberType>,
    /// Gets the archive of device code.
    pub output: Option<Output>,
    /// Gets a copy of the input.
    pub host_output: Option<Output>,
}

/// Does the job. It fails if no member has code for the device.
pub fn run(job: Job) -> Result<()> {
    let file = job.input.read()?;
    let archive = device_archive(&job, &file).map_err(|error| job.input.locate(error))?;

    let mut outputs = Outputs::default();
    if let Some(output) = job.output {
        outputs.write(output, archive)?;
    }
    if let Some(output) = job.host_output {
        outputs.write(output, vec![file])?;
    }
    outputs.commit()
}

fn device_archive(job: &Job, file: &Bytes) -> Result<Vec<Bytes>> {
    let bundles = unbundle::archive_bundles(file, job.input.beside(SCOPE))?;
    let chosen = code_for(&job.device, &bundles);
    if chosen.is_empty() {
        let device = &job.device;
        let present = select::describe(&select::targets(&bundles));
        let cause = format!("no member has code for {device}; the archive has {present}");
        return Err(Error::not_found(cause));
    }
    let contents = select::read(&bundles, chosen.iter().copied())?;
    unbundle::archive_of(&bundles, &chosen, &contents, |old_name, _| {
        member_name(job, old_name)
    })
}

/// The entries whose target serves `device`, whatever their kind and triple.
fn code_for(device: &TargetId, bundles: &[Bundle]) -> Vec<Address> {
    let mut chosen = Vec::new();
    for (address, entry) in select::entries(bundles) {
        if let Some(id) = &entry.parsed
            && bundles[address.bundle].container.is_clang_bundle
            && entry.is_device_code()
            && id.target.serves(device)
        {
            chosen.push(address);
        }
    }
    chosen
}

fn member_name(job: &Job, old_name: &[u8]) -> Vec<u8> {
    let (stem, _) = split_extension(old_name);
    let name = stem.strip_prefix(b"libbc-").or(stem.strip_prefix(b"lib"));
    let name = name.unwrap_or(stem);

    let is_amd = job.device.vendor() == Some(Vendor::Amd);
    match job.member_type {
        Some(MemberType::Object) => [b"lib", name, b".o"].concat(),
        None if !is_amd => [b"lib", name, b".cubin"].concat(),
        Some(MemberType::Bitcode) | None => [b"libbc-", name, b".bc"].concat(),
    }
}
