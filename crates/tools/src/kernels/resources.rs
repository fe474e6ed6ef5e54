//! What a kernel takes of the GPU, in its vendor's own terms. The field names are those of the JSON.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Argument, Occupancy};

/// One kernel's figures.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Resources {
    /// Those in an AMDGPU code object.
    Amd(AmdResources),
    /// Those in a cubin.
    Nvidia(NvidiaResources),
}

/// An AMD kernel's figures.
#[derive(Default, Serialize, JsonSchema)]
pub struct AmdResources {
    /// Vector registers for each work-item.
    pub vgprs: u64,
    /// Accumulation registers for each work-item.
    pub agprs: u64,
    /// Scalar registers for each wavefront.
    pub sgprs: u64,
    /// The registers that did not fit.
    #[serde(flatten)]
    pub spills: SpilledRegisters,
    /// Static local data share for each work-group.
    pub lds_bytes: u64,
    /// Scratch memory for each work-item.
    pub scratch_bytes: u64,
    /// Work-items in a wavefront.
    pub wavefront_size: u64,
    /// Whether it needs a stack beyond `scratch_bytes`, as with recursion or an indirect call.
    pub dynamic_stack: bool,
    /// The size of its arguments, with the hidden ones.
    pub kernarg_bytes: u64,
    /// The most work-items that a work-group may have, if the code object says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_work_group_size: Option<u64>,
    /// `None` for a processor whose limits we do not know.
    #[serde(flatten)]
    pub occupancy: Option<Occupancy>,
    /// Its arguments, if the query asked for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Vec<Argument>>,
}

/// An NVIDIA kernel's figures.
#[derive(Serialize, JsonSchema)]
pub struct NvidiaResources {
    /// Registers for each thread, if the cubin says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registers: Option<u64>,
    /// The instructions that spill a register or reload one, if the compiler recorded them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spill_instructions: Option<u64>,
    /// Static shared memory for each block.
    pub shared_bytes: u64,
    /// Stack for each thread. `None` if it has no known bound, as with recursion.
    pub stack_bytes: Option<u64>,
    /// Whether it has yet to be linked. Its stack is then 0, and its callees are not counted.
    pub relocatable: bool,
}

/// How many of an AMD kernel's registers the compiler had to keep elsewhere.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct SpilledRegisters {
    /// Vector registers.
    pub vgpr_spills: u64,
    /// Scalar registers.
    pub sgpr_spills: u64,
}

/// How much a kernel spills.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Spills {
    /// AMD's compiler counts registers.
    Registers(SpilledRegisters),
    /// NVIDIA's marks instructions.
    Instructions {
        /// Those that spill a register or reload one.
        spill_instructions: u64,
    },
}

impl Resources {
    /// `None` if the compiler did not record them.
    pub(super) fn spills(&self) -> Option<Spills> {
        match self {
            Self::Amd(amd) => Some(Spills::Registers(amd.spills)),
            Self::Nvidia(nvidia) => nvidia.spill_instructions.map(Spills::of_instructions),
        }
    }

    pub(super) fn is_known_to_spill(&self) -> bool {
        self.spills().is_some_and(|spills| spills.total() > 0)
    }
}

impl Spills {
    pub(super) fn of_instructions(spill_instructions: u64) -> Self {
        Self::Instructions { spill_instructions }
    }

    pub(super) fn total(self) -> u64 {
        match self {
            Self::Registers(spilled) => spilled.vgpr_spills.saturating_add(spilled.sgpr_spills),
            Self::Instructions { spill_instructions } => spill_instructions,
        }
    }

    /// Whether any of its figures is larger than the same one of `other`.
    pub(super) fn exceeds(self, other: Self) -> bool {
        match (self, other) {
            (Self::Registers(ours), Self::Registers(theirs)) => {
                ours.vgpr_spills > theirs.vgpr_spills || ours.sgpr_spills > theirs.sgpr_spills
            }
            _ => self.total() > other.total(),
        }
    }

    /// The larger of each figure.
    pub(super) fn worst(self, other: Self) -> Self {
        match (self, other) {
            (Self::Registers(ours), Self::Registers(theirs)) => Self::Registers(SpilledRegisters {
                vgpr_spills: ours.vgpr_spills.max(theirs.vgpr_spills),
                sgpr_spills: ours.sgpr_spills.max(theirs.sgpr_spills),
            }),
            _ if self.exceeds(other) => self,
            _ => other,
        }
    }
}
