//! ISA names. Our table answers for the processors in it, and the vendor's library for newer ones.

use std::ffi::{CStr, CString};

use offloadkit_core::code_object::metadata::{Document, describe_isa};
use offloadkit_core::target::{ISA_PREFIX, TargetId};
use offloadkit_core::text::c_string;

use crate::{Error, Result, vendor};

/// The names, feature settings and hardware limits of an ISA.
pub fn isa_metadata(name: &CStr) -> Result<Document> {
    let target = parse(name)?;
    match target.known_processor() {
        Some(processor) => Ok(describe_isa(processor, &target)?),
        None => vendor::isa_metadata(&usual_spelling(name)),
    }
}

/// Fails unless we or the vendor's library know the ISA.
pub(crate) fn check(name: &CStr) -> Result<()> {
    if parse(name)?.known_processor().is_none() {
        vendor::isa_metadata(&usual_spelling(name))?;
    }
    Ok(())
}

/// The spelling that every release of the vendor's library reads. Other text comes back as it is.
pub(crate) fn usual_spelling(name: &CStr) -> CString {
    match parse(name) {
        Ok(target) => c_string(format!("{ISA_PREFIX}{target}")),
        Err(_) => name.into(),
    }
}

fn parse(name: &CStr) -> Result<TargetId> {
    TargetId::of_isa_name(name.to_bytes()).ok_or(Error::UNKNOWN_ISA)
}
