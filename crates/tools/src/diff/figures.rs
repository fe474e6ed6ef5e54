//! The figures in which two builds of a kernel are compared.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::Kind;
use crate::kernels::{AmdResources, Kernel, NvidiaResources, Resources};

/// What a figure is. Of two values of one figure, the larger compares as greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Value {
    /// Registers, bytes, waves or instructions.
    Count(u64),
    /// A stack with no known bound. It is `null` in the JSON.
    Unbounded,
    /// Whether there is a dynamic stack.
    Flag(bool),
}

impl Value {
    fn as_number(self) -> u64 {
        match self {
            Self::Count(count) => count,
            Self::Unbounded | Self::Flag(true) => u64::MAX,
            Self::Flag(false) => 0,
        }
    }
}

/// One figure of one kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Figure {
    /// Its name in the JSON of `kernels`.
    pub name: &'static str,
    /// What it is when it gets worse. `None` if no value of it is worse than another.
    pub kind: Option<Kind>,
    pub value: Value,
}

/// A figure that differs.
#[derive(Serialize, JsonSchema)]
pub struct FigureChange {
    /// Its name in the JSON of `kernels`.
    pub figure: &'static str,
    /// What it was.
    pub old: Value,
    /// What it is.
    pub new: Value,
    /// Set if it has got worse.
    #[serde(rename = "worse", serialize_with = "as_presence")]
    #[schemars(with = "bool")]
    pub regression: Option<Kind>,
}

fn as_presence<S: Serializer>(kind: &Option<Kind>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(kind.is_some())
}

impl FigureChange {
    /// `None` if the two are equal.
    pub(super) fn between(old: Figure, new: Figure) -> Option<Self> {
        let is_worse = match new.kind {
            Some(Kind::Occupancy) => new.value < old.value,
            _ => new.value > old.value,
        };
        (old.value != new.value).then_some(Self {
            figure: new.name,
            old: old.value,
            new: new.value,
            regression: new.kind.filter(|_| is_worse),
        })
    }

    /// How large it is, beside other changes of its kind.
    pub(super) fn extent(&self) -> u64 {
        let old = self.old.as_number();
        let distance = old.abs_diff(self.new.as_number());
        match self.regression {
            // From 2 waves to 1 is worse than from 16 to 12, so this is a percentage.
            Some(Kind::Occupancy) => distance * 100 / old.max(1),
            _ => distance,
        }
    }
}

/// The figures that a kernel has, those that matter most first.
pub fn of(kernel: &Kernel) -> Vec<Figure> {
    let mut figures = match &kernel.resources {
        Resources::Amd(amd) => of_amd(amd),
        Resources::Nvidia(nvidia) => of_nvidia(nvidia),
    };
    figures.push(count("code_bytes", Kind::Size, kernel.code_bytes));
    figures
}

fn count(name: &'static str, kind: Kind, count: u64) -> Figure {
    Figure {
        name,
        kind: Some(kind),
        value: Value::Count(count),
    }
}

fn of_amd(amd: &AmdResources) -> Vec<Figure> {
    let mut figures = vec![
        count("vgpr_spills", Kind::Spills, amd.spills.vgpr_spills),
        count("sgpr_spills", Kind::Spills, amd.spills.sgpr_spills),
    ];
    if let Some(occupancy) = &amd.occupancy {
        figures.push(count("occupancy", Kind::Occupancy, occupancy.waves));
    }
    figures.extend([
        count("scratch_bytes", Kind::Scratch, amd.scratch_bytes),
        Figure {
            name: "dynamic_stack",
            kind: Some(Kind::Scratch),
            value: Value::Flag(amd.dynamic_stack),
        },
        count("lds_bytes", Kind::Lds, amd.lds_bytes),
        count("vgprs", Kind::Registers, amd.vgprs),
        count("agprs", Kind::Registers, amd.agprs),
        count("sgprs", Kind::Registers, amd.sgprs),
        Figure {
            name: "wavefront_size",
            kind: None,
            value: Value::Count(amd.wavefront_size),
        },
    ]);
    figures
}

fn of_nvidia(nvidia: &NvidiaResources) -> Vec<Figure> {
    let mut figures = Vec::new();
    if let Some(spills) = nvidia.spill_instructions {
        figures.push(count("spill_instructions", Kind::Spills, spills));
    }
    // Before the device link, every stack is recorded as 0.
    if !nvidia.relocatable {
        figures.push(Figure {
            name: "stack_bytes",
            kind: Some(Kind::Scratch),
            value: nvidia.stack_bytes.map_or(Value::Unbounded, Value::Count),
        });
    }
    figures.push(count("shared_bytes", Kind::Lds, nvidia.shared_bytes));
    if let Some(registers) = nvidia.registers {
        figures.push(count("registers", Kind::Registers, registers));
    }
    figures
}
