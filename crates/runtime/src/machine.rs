//! The targets of this machine's GPUs.
//!
//! AMD's kernel driver lists its GPUs in files, which are quick to read and need no ROCm. They do
//! not give the settings of features such as XNACK, and HIP can be told to take a GPU for another.
//! So HIP is loaded only where the files leave a doubt.

use std::path::Path;
use std::{env, fs};

use offloadkit_core::target::{TargetId, Vendor};

use crate::backend::gpu;
use crate::{Error, ErrorKind, Result};

const TOPOLOGY_NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";
/// The property that has a version such as 9.0.10 as 90010. It is 0 for a CPU.
const VERSION_PROPERTY: &str = "gfx_target_version";
/// How the names of the variables start that make HIP load another processor's code.
const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The target of each kind of GPU in this machine, NVIDIA's first. Having none is an error.
///
/// This may load the vendors' drivers.
pub fn gpu_targets() -> Result<Vec<TargetId>> {
    let found = match (gpu::targets(Vendor::Nvidia), amd_targets()) {
        (Err(nvidia), Err(amd)) => {
            let cause = format!("no GPU was found in this machine (AMD: {amd}; NVIDIA: {nvidia})");
            return Err(Error::new(ErrorKind::NotFound, cause));
        }
        (nvidia, amd) => nvidia.into_iter().chain(amd).flatten(),
    };
    let mut targets = Vec::new();
    for target in found {
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    Ok(targets)
}

fn amd_targets() -> Result<Vec<TargetId>> {
    let listed = listed_processors(Path::new(TOPOLOGY_NODES));
    if listed.is_empty() || is_overridden() {
        return gpu::targets(Vendor::Amd);
    }
    let has_no_features = |target: &TargetId| target.possible_features().is_empty();
    if listed.iter().all(has_no_features) {
        return Ok(listed);
    }
    // A GPU that HIP does not show is still in the machine. Its features stay open.
    let mut targets = gpu::targets(Vendor::Amd).unwrap_or_default();
    for gpu in listed {
        let is_the_same = |target: &TargetId| target.processor() == gpu.processor();
        if !targets.iter().any(is_the_same) {
            targets.push(gpu);
        }
    }
    Ok(targets)
}

fn is_overridden() -> bool {
    env::vars_os().any(|(name, _)| name.to_string_lossy().starts_with(OVERRIDE_VARIABLE))
}

/// The processors of the nodes that can be read. A container may be denied the others.
fn listed_processors(nodes: &Path) -> Vec<TargetId> {
    let mut processors = Vec::new();
    for node in fs::read_dir(nodes).into_iter().flatten().flatten() {
        let properties = fs::read_to_string(node.path().join("properties"));
        processors.extend(processor_in(&properties.unwrap_or_default()));
    }
    processors.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    processors
}

/// Each line of a node's properties is a name and a decimal number.
fn processor_in(properties: &str) -> Option<TargetId> {
    let mut lines = properties.lines();
    let value = lines.find_map(|line| line.strip_prefix(VERSION_PROPERTY))?;
    let version: u32 = value.trim().parse().ok()?;
    if version == 0 {
        return None;
    }
    let major = version / 10_000;
    let minor = version / 100 % 100;
    let stepping = version % 100;
    Some(TargetId::of_amd_version(major, minor, stepping))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpus_node_gives_its_processor_and_a_cpus_gives_none() {
        let gpu = processor_in("simd_count 416\ngfx_target_version 90010\nvendor_id 4098\n");
        assert_eq!(gpu, Some(TargetId::new("gfx90a")));
        assert_eq!(processor_in("gfx_target_version 0\n"), None);
    }
}
