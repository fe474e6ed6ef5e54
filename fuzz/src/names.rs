//! Targets for entry IDs, target IDs and mangled names.

use offloadkit_core::code_object;
use offloadkit_core::family::amd;
use offloadkit_core::target::{EntryId, Rules, TargetId};

/// Matches the input's first line, as a stored ID, against the rest, as a request.
pub fn entry_ids(input: &[u8]) {
    let mut lines = input.splitn(2, |&byte| byte == b'\n');
    let stored = lines.next().unwrap_or_default();
    let request = lines.next().unwrap_or_default();

    let target = parse_target(request);
    let Some(id) = EntryId::parse(stored) else {
        return;
    };
    assert!(id.serves(&id, Rules::HIP));
    let _ = id.target_name();
    let _ = id.to_string();

    if let Some(requested) = EntryId::parse(request) {
        match_id(&id, &requested);
    }
    if let Some(target) = target {
        match_target(&id, &target);
    }
}

/// Reads a target as a user would type it, or else as COMGR names it.
fn parse_target(request: &[u8]) -> Option<TargetId> {
    match TargetId::typed(&String::from_utf8_lossy(request)) {
        Ok(target) => Some(target),
        Err(_) => TargetId::of_isa_name(request),
    }
}

fn match_id(id: &EntryId, requested: &EntryId) {
    // The wider rules accept all that the narrower ones do.
    let is_served_widely = id.serves(requested, Rules::HIP_AND_OPENMP);
    if id.serves(requested, Rules::HIP) {
        assert!(is_served_widely);
    }
    assert_eq!(id.conflicts_with(requested), requested.conflicts_with(id));
    let _ = id.serves(requested, Rules::COMGR_LOOKUP);
}

fn match_target(id: &EntryId, target: &TargetId) {
    for device in target.variants() {
        let _ = amd::target_fit(&id.target, &device);
        let _ = id.is_picked_by(&device);
    }
}

/// Demangles the input as a symbol's name.
pub fn demangle(input: &[u8]) {
    code_object::demangle(input);
}
