//! Turns the lists of targets on a command line into targets.

use std::error::Error;

use offloadkit_core::target::TargetId;
use offloadkit_tools::targets::TargetList;

/// All the targets of `lists`. `native` gives the GPUs as a program started now would see them.
pub fn resolve(lists: &[TargetList]) -> Result<Vec<TargetId>, Box<dyn Error>> {
    resolve_with(lists, TargetId::clone)
}

/// Like [`resolve`], but `native` leaves XNACK open, since each process may choose its setting.
pub fn resolve_for_any_process(lists: &[TargetList]) -> Result<Vec<TargetId>, Box<dyn Error>> {
    resolve_with(lists, |gpu| gpu.without("xnack"))
}

fn resolve_with(
    lists: &[TargetList],
    target_for: fn(&TargetId) -> TargetId,
) -> Result<Vec<TargetId>, Box<dyn Error>> {
    let mut targets: Vec<TargetId> = lists.iter().flat_map(|list| list.named.clone()).collect();
    if lists.iter().any(|list| list.has_native) {
        let gpus = offloadkit_runtime::raw::gpu_targets();
        let gpus = gpus.map_err(|error| format!("cannot resolve 'native': {error}"))?;
        for target in gpus.iter().map(target_for) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
    }
    Ok(targets)
}
