//! Entry IDs, targets and mangled names.

use offloadkit_core::target::{EntryId, Rules, TargetId};

/// Two lines: a stored ID, and a request.
pub fn entry_ids(input: &[u8]) {
    let mut lines = input.splitn(2, |&byte| byte == b'\n');
    let (stored, request) = (
        lines.next().unwrap_or_default(),
        lines.next().unwrap_or_default(),
    );
    let typed = TargetId::typed(&String::from_utf8_lossy(request))
        .ok()
        .or_else(|| TargetId::of_isa_name(request));
    let Some(id) = EntryId::parse(stored) else {
        return;
    };
    assert!(id.serves(&id, Rules::HIP));
    let _ = (id.target_name(), id.to_string());
    if let Some(other) = EntryId::parse(request) {
        assert!(id.serves(&other, Rules::HIP_AND_OPENMP) || !id.serves(&other, Rules::HIP));
        assert_eq!(id.conflicts_with(&other), other.conflicts_with(&id));
        id.serves(&other, Rules::COMGR_LOOKUP);
    }
    for device in typed.iter().flat_map(TargetId::variants) {
        assert!(id.fit(&device).is_none() || !id.is_host());
        id.is_picked_by(&device);
    }
}

pub fn demangle(input: &[u8]) {
    offloadkit_core::code_object::demangle(input);
}
