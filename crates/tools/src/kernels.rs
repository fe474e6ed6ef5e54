//! `kernels`: what each kernel takes of the GPU, and whether it has begun to spill.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::input;
use super::scan::scan;
use offloadkit_core::code_object::metadata::NodeRef;
use offloadkit_core::code_object::{DEMANGLING_THREAD_STACK, Elf, demangle};
use offloadkit_core::format::select::{self, Address};
use offloadkit_core::format::{Bundle, Entry};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};

#[derive(Serialize)]
pub struct Report {
    pub kernels: Vec<Kernel>,
    /// Only when there is a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regressions: Option<Vec<Regression>>,
    /// The targets that the files have, and how many kernels there were before the filters.
    #[serde(skip)]
    pub present: (BTreeSet<String>, usize),
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub demangled_name: String,
    pub target: String,
    pub file: String,
    pub address: String,
    pub vgprs: u64,
    pub agprs: u64,
    pub sgprs: u64,
    #[serde(flatten)]
    pub spills: Spills,
    pub lds_bytes: u64,
    pub scratch_bytes: u64,
    pub wavefront_size: u64,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Spills {
    pub vgpr_spills: u64,
    pub sgpr_spills: u64,
}

#[derive(Serialize)]
pub struct Regression {
    pub name: String,
    pub demangled_name: String,
    pub target: String,
    /// `None` for a kernel that the baseline lacks.
    pub before: Option<Spills>,
    pub after: Spills,
}

/// Names sort upwards, and numbers downwards.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Order {
    Name,
    Vgprs,
    Sgprs,
    Spills,
    Lds,
    Scratch,
}

pub struct Query<'a> {
    pub targets: &'a [TargetId],
    /// Text that the mangled or the demangled name must contain.
    pub name: Option<&'a str>,
    pub only_spilling: bool,
    pub order: Order,
    pub baseline: Option<&'a Path>,
}

impl Spills {
    fn total(self) -> u64 {
        self.vgpr_spills.saturating_add(self.sgpr_spills)
    }
}

pub fn survey(paths: &[PathBuf], query: &Query<'_>) -> Result<Report> {
    let baseline = query.baseline.map(read_baseline).transpose()?;
    let threads = rayon::ThreadPoolBuilder::new()
        .stack_size(DEMANGLING_THREAD_STACK)
        .build()
        .map_err(Error::unsupported)?;
    let files = threads.install(|| {
        scan(paths, |path, contents| {
            let bundles = contents.into_bundles()?;
            let each = bundles
                .par_iter()
                .enumerate()
                .map(|(index, bundle)| kernels_of(path, index, bundle, query.targets));
            Ok((select::targets(&bundles), each.collect::<Result<Vec<_>>>()?))
        })
    })?;
    let (targets, kernels): (Vec<_>, Vec<_>) = files.into_iter().unzip();
    let mut kernels: Vec<Kernel> = kernels.into_iter().flatten().flatten().collect();
    let present = (targets.into_iter().flatten().collect(), kernels.len());

    kernels.retain(|kernel| {
        query
            .name
            .is_none_or(|text| kernel.name.contains(text) || kernel.demangled_name.contains(text))
            && (!query.only_spilling || kernel.spills.total() > 0)
    });
    kernels.sort_by(|a, b| (&a.demangled_name, &a.target).cmp(&(&b.demangled_name, &b.target)));
    kernels.sort_by_key(|kernel| {
        Reverse(match query.order {
            Order::Name => 0,
            Order::Vgprs => kernel.vgprs,
            Order::Sgprs => kernel.sgprs,
            Order::Spills => kernel.spills.total(),
            Order::Lds => kernel.lds_bytes,
            Order::Scratch => kernel.scratch_bytes,
        })
    });
    let regressions = baseline.map(|baseline| {
        kernels
            .iter()
            .filter_map(|kernel| regression(kernel, &baseline))
            .collect()
    });
    Ok(Report {
        kernels,
        regressions,
        present,
    })
}

fn kernels_of(
    path: &Path,
    index: usize,
    bundle: &Bundle,
    targets: &[TargetId],
) -> Result<Vec<Kernel>> {
    let (positions, entries): (Vec<usize>, Vec<&Entry>) = bundle
        .entries
        .iter()
        .enumerate()
        .filter(|(_, entry)| entry.is_device_code() && entry.is_picked_by(targets))
        .unzip();
    let mut kernels = Vec::new();
    for ((position, entry), content) in positions
        .into_iter()
        .zip(&entries)
        .zip(bundle.read_briefly(&entries)?)
    {
        // Bitcode, SPIR-V and other vendors' code say nothing of registers.
        let Some(elf) = Elf::parse(&content).ok().filter(Elf::is_amdgpu) else {
            continue;
        };
        let address = Address {
            bundle: index,
            entry: position,
        };
        let within = |error: Error| error.within(format_args!("entry {address}"));
        let Some(document) = elf
            .check_extent()
            .and_then(|()| elf.metadata_if_any())
            .map_err(within)?
        else {
            continue;
        };
        let root = document.root();
        let list = root
            .get("amdhsa.kernels")
            .or_else(|| root.get("Kernels"))
            .and_then(NodeRef::items);
        let nodes: Vec<NodeRef> = list.into_iter().flatten().collect();
        kernels.par_extend(
            nodes
                .into_par_iter()
                .map(|node| describe(node, path, address, entry)),
        );
    }
    Ok(kernels)
}

/// Code object version 2 has other keys, under `CodeProps`.
fn describe(node: NodeRef<'_>, path: &Path, address: Address, entry: &Entry) -> Kernel {
    let number = |key: &str, old_key: &str| {
        node.get(key)
            .or_else(|| node.get("CodeProps")?.get(old_key))
            .and_then(NodeRef::count)
            .unwrap_or(0)
    };
    let name = node.get(".name").or_else(|| node.get("Name"));
    let name =
        String::from_utf8_lossy(name.and_then(NodeRef::printed).unwrap_or_default()).into_owned();
    Kernel {
        demangled_name: demangle(name.as_bytes()).unwrap_or_else(|| name.clone()),
        name,
        target: entry.target_name(),
        file: path.display().to_string(),
        address: address.to_string(),
        vgprs: number(".vgpr_count", "NumVGPRs"),
        agprs: number(".agpr_count", "NumAGPRs"),
        sgprs: number(".sgpr_count", "NumSGPRs"),
        spills: Spills {
            vgpr_spills: number(".vgpr_spill_count", "NumSpilledVGPRs"),
            sgpr_spills: number(".sgpr_spill_count", "NumSpilledSGPRs"),
        },
        lds_bytes: number(".group_segment_fixed_size", "GroupSegmentFixedSize"),
        scratch_bytes: number(".private_segment_fixed_size", "PrivateSegmentFixedSize"),
        wavefront_size: number(".wavefront_size", "WavefrontSize"),
    }
}

/// By target and mangled name; not by file, whose path differs from build to build.
type Baseline = HashMap<(String, String), Spills>;

fn read_baseline(path: &Path) -> Result<Baseline> {
    #[derive(Deserialize)]
    struct Earlier {
        kernels: Vec<EarlierKernel>,
    }
    #[derive(Deserialize)]
    struct EarlierKernel {
        name: String,
        target: String,
        #[serde(flatten)]
        spills: Spills,
    }
    let json = input::read(path)?;
    let earlier: Earlier = serde_json::from_slice(offloadkit_core::text::without_bom(&json))
        .map_err(|error| {
            Error::unsupported(format_args!(
                "not the UTF-8 output of `kernels --json`: {error}"
            ))
            .in_file(path)
        })?;
    let mut baseline = Baseline::new();
    for EarlierKernel {
        name,
        target,
        spills,
    } in earlier.kernels
    {
        let worst = baseline.entry((target, name)).or_default();
        worst.vgpr_spills = worst.vgpr_spills.max(spills.vgpr_spills);
        worst.sgpr_spills = worst.sgpr_spills.max(spills.sgpr_spills);
    }
    Ok(baseline)
}

fn regression(kernel: &Kernel, baseline: &Baseline) -> Option<Regression> {
    let (before, after) = (
        baseline
            .get(&(kernel.target.clone(), kernel.name.clone()))
            .copied(),
        kernel.spills,
    );
    let allowed = before.unwrap_or_default();
    (after.vgpr_spills > allowed.vgpr_spills || after.sgpr_spills > allowed.sgpr_spills).then(
        || Regression {
            name: kernel.name.clone(),
            demangled_name: kernel.demangled_name.clone(),
            target: kernel.target.clone(),
            before,
            after,
        },
    )
}
