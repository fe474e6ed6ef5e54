//! Finds out whether AMD's COMGR tells compressed bundles apart. The cache of 7.0.2 does not: it
//! gives every later bundle the code of the first.

use std::ffi::CStr;
use std::num::NonZeroU64;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use offloadkit_core::format::{Named, ccob, plain};
use offloadkit_core::storage::Bytes;
use offloadkit_sys::environment::trusted_variable;

use crate::vendor::Act;
use crate::worker::Job;
use crate::{Action, ActionInfo, Data, DataKind, Error, Output, Result, vendor};

const ID: &CStr = c"hipv4-amdgcn-amd-amdhsa--gfx90a";
const CODES: [&str; 2] = ["the first bundle's code", "the other bundle's code"];

/// What a trial has shown.
pub struct Verdict {
    /// The library that was tried.
    pub library: &'static Path,
    /// Whether it gave a bundle another's code.
    pub confuses_bundles: bool,
}

/// Tries the COMGR that this process would use. That writes to AMD's cache, so the process should
/// have been started for this, with a cache folder of its own.
pub fn try_compressed_bundles() -> Result<Verdict> {
    if trusted_variable(vendor::VARIABLE).is_none() {
        // The loader's own choice is the one that HIP would get, and is then found as loaded.
        // SAFETY: a library of this name is COMGR, whose constructors are harmless.
        let opened = unsafe { Library::open(Some(vendor::FILE_NAME), RTLD_LAZY | RTLD_LOCAL) };
        let _ = opened.map(Library::into_raw);
    }
    let library = vendor::load_here()?;
    let mut confuses_bundles = false;
    for code in CODES {
        confuses_bundles |= unbundled(compressed_bundle(code)?)? != code;
    }
    Ok(Verdict {
        library,
        confuses_bundles,
    })
}

fn compressed_bundle(code: &'static str) -> Result<Bytes> {
    let entry = Named {
        name: ID.to_bytes(),
        content: code.into(),
    };
    let pieces = plain::write(&[entry], NonZeroU64::MIN)?;
    Ok(ccob::write(
        &pieces,
        ccob::Version::Two,
        ccob::DEFAULT_LEVEL,
        ccob::Threads::One,
    )?)
}

/// Has the vendor's library unbundle as HIP does.
fn unbundled(bundle: Bytes) -> Result<Bytes> {
    let info = ActionInfo {
        bundle_entry_ids: vec![ID.into()],
        ..ActionInfo::default()
    };
    let input = Data::named(DataKind::ObjectBundle, "hipfatbin", bundle);
    let job = Act {
        action: Action::Unbundle,
        info,
        inputs: vec![input],
    };
    let outcome = job.run()?;
    outcome.result?;
    match outcome.outputs.first() {
        Some(Output::New(code)) => code.required_content(),
        _ => Err(Error::failed(c"the vendor's COMGR unbundled nothing")),
    }
}
