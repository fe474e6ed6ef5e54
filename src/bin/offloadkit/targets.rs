//! Turns the targets and the driver on a command line into those of a machine.

use std::error::Error;

use offloadkit_core::family::nvidia_driver;
use offloadkit_core::release::Release;
use offloadkit_core::target::TargetId;
use offloadkit_runtime::raw::cuda_release;
use offloadkit_tools::targets::TargetList;

/// Reads `--driver`, as the release of CUDA that it supports.
pub fn parse_driver(text: &str) -> Result<Release, String> {
    if text.eq_ignore_ascii_case("native") {
        return cuda_release().map_err(|error| error.to_string());
    }
    nvidia_driver::release_of(text)
}

/// The driver that was `named`, or else this machine's if its GPUs are among the targets.
pub fn driver_for(lists: &[TargetList], named: Option<Release>) -> Option<Release> {
    let has_native = lists.iter().any(|list| list.has_native);
    named.or_else(|| has_native.then(cuda_release)?.ok())
}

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
