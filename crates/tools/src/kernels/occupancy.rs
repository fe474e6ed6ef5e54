//! How many of an AMD kernel's waves one SIMD can hold, as clang works it out.
//!
//! COMGR's table of limits is no use here. It gives every processor 40 waves to a compute unit.

use offloadkit_core::code_object::KernelDescriptor;
use offloadkit_core::target::Processor;
use schemars::JsonSchema;
use serde::Serialize;

use super::AmdResources;

const KIB: u64 = 1024;
/// A work-group of several waves needs a barrier, and a compute unit has this many.
const BARRIERS_PER_CU: u64 = 16;
/// The size that a kernel which states none must be ready for.
const LARGEST_WORK_GROUP: u64 = 1024;

/// A kernel's occupancy. The field names are those of the JSON.
#[derive(Serialize, JsonSchema)]
pub struct Occupancy {
    /// Waves for each SIMD.
    #[serde(rename = "occupancy")]
    pub waves: u64,
    /// The most that the processor holds of any kernel.
    #[serde(rename = "max_occupancy")]
    pub most_waves: u64,
    /// Each thing that by itself allows no more waves. There is none if `waves` is the most.
    #[serde(rename = "occupancy_limits")]
    pub limits: Vec<Limit>,
    /// The vector and accumulation registers set aside for each work-item.
    pub allocated_vgprs: u64,
}

/// What keeps a kernel's occupancy down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// Vector registers, with the accumulation registers where the two share a file.
    Vgprs,
    /// Accumulation registers, where they have a file of their own.
    Agprs,
    /// Scalar registers.
    Sgprs,
    /// Local data share.
    Lds,
    /// Work-groups of this size do not fill a compute unit.
    WorkGroup,
}

impl Limit {
    /// What tables and the JSON call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vgprs => "vgprs",
            Self::Agprs => "agprs",
            Self::Sgprs => "sgprs",
            Self::Lds => "lds",
            Self::WorkGroup => "work_group",
        }
    }
}

/// What a processor shares among waves. Vector registers are counted as waves of 64 see them.
pub struct Hardware {
    waves_per_simd: u64,
    simds_per_cu: u64,
    has_wgp_mode: bool,
    lds_per_cu: u64,
    vgprs_per_simd: u64,
    /// The step in which vector registers are allocated.
    vgpr_granule: u64,
    /// The step in which a descriptor counts them.
    vgpr_block: u64,
    has_agpr_file: bool,
    /// A wave is lost for each of these that a kernel's scalar registers exceed.
    sgpr_steps: &'static [u64],
}

const GFX6: Hardware = Hardware {
    waves_per_simd: 10,
    simds_per_cu: 4,
    has_wgp_mode: false,
    lds_per_cu: 32 * KIB,
    vgprs_per_simd: 256,
    vgpr_granule: 4,
    vgpr_block: 4,
    has_agpr_file: false,
    sgpr_steps: &[48, 56, 64, 72, 80],
};

const GFX7: Hardware = Hardware {
    lds_per_cu: 64 * KIB,
    ..GFX6
};

const GFX8: Hardware = Hardware {
    sgpr_steps: &[80, 88, 100],
    ..GFX7
};

const GFX908: Hardware = Hardware {
    has_agpr_file: true,
    ..GFX8
};

const GFX90A: Hardware = Hardware {
    waves_per_simd: 8,
    vgprs_per_simd: 512,
    vgpr_granule: 8,
    vgpr_block: 8,
    sgpr_steps: &[100],
    ..GFX8
};

const GFX950: Hardware = Hardware {
    lds_per_cu: 160 * KIB,
    ..GFX90A
};

const GFX1010: Hardware = Hardware {
    waves_per_simd: 20,
    simds_per_cu: 2,
    has_wgp_mode: true,
    vgprs_per_simd: 512,
    sgpr_steps: &[],
    ..GFX7
};

const GFX1030: Hardware = Hardware {
    waves_per_simd: 16,
    vgpr_granule: 8,
    ..GFX1010
};

const GFX1100: Hardware = Hardware {
    vgprs_per_simd: 768,
    vgpr_granule: 12,
    ..GFX1030
};

const GFX1250: Hardware = Hardware {
    simds_per_cu: 4,
    has_wgp_mode: false,
    lds_per_cu: 320 * KIB,
    vgpr_block: 8,
    ..GFX1030
};

/// What a kernel says of its launch, beyond its [`AmdResources`].
pub struct Launch {
    pub descriptor: Option<KernelDescriptor>,
    /// Set if its work-groups can have only this size.
    pub required_work_group_size: Option<u64>,
}

impl Hardware {
    /// `None` for a processor that has not been compared with clang. A relative's limits may differ.
    pub fn of(processor: &Processor) -> Option<&'static Self> {
        Some(match processor.name().strip_prefix("gfx")? {
            "600" | "601" | "602" => &GFX6,
            "700" | "701" | "702" | "703" | "704" | "705" => &GFX7,
            "801" | "802" | "803" | "805" | "810" => &GFX8,
            "900" | "902" | "904" | "906" | "909" | "90c" | "9-generic" => &GFX8,
            "908" => &GFX908,
            "90a" | "942" | "9-4-generic" => &GFX90A,
            "950" => &GFX950,
            "1010" | "1011" | "1012" | "1013" | "10-1-generic" => &GFX1010,
            "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => &GFX1030,
            "1102" | "1103" | "1150" | "1152" | "1153" => &GFX1030,
            "10-3-generic" | "11-generic" => &GFX1030,
            "1100" | "1101" | "1151" | "1200" | "1201" | "12-generic" => &GFX1100,
            "1250" | "1251" => &GFX1250,
            _ => return None,
        })
    }

    /// `None` if the kernel does not say enough.
    pub fn occupancy(&self, kernel: &AmdResources, launch: &Launch) -> Option<Occupancy> {
        // A wave of 32 takes half of each vector register, so it sees twice as many.
        let register_scale = match kernel.wavefront_size {
            32 => 2,
            64 => 1,
            _ => return None,
        };
        // `amdgpu_waves_per_eu` caps occupancy by asking for registers that the code does not use.
        let asked_vgprs = match launch.descriptor {
            Some(descriptor) => {
                u64::from(descriptor.vgpr_blocks()) * self.vgpr_block * register_scale
            }
            None => kernel.vgprs.max(1),
        };
        let granule = self.vgpr_granule * register_scale;
        let allocated_vgprs = asked_vgprs.checked_next_multiple_of(granule)?;
        let by_vgprs = self.vgprs_per_simd * register_scale / allocated_vgprs;

        let exceeded_steps = self.sgpr_steps.iter().filter(|&&step| kernel.sgprs > step);
        let by_sgprs = self.waves_per_simd - exceeded_steps.count() as u64;

        let unit = self.unit_for(launch)?;
        let group_waves = GroupWaves::of(kernel, launch);
        let by_work_group = unit.waves_per_simd(group_waves, 0);
        let by_lds = unit.waves_per_simd(group_waves, kernel.lds_bytes);

        let waves = by_vgprs.min(by_sgprs).min(by_lds).max(1);
        let is_mostly_agprs = self.has_agpr_file && kernel.agprs >= kernel.vgprs.max(1);
        let is_lds_felt = by_lds < by_work_group;
        let bounds = [
            (Limit::Vgprs, by_vgprs <= waves && !is_mostly_agprs),
            (Limit::Agprs, by_vgprs <= waves && is_mostly_agprs),
            (Limit::Sgprs, by_sgprs <= waves),
            (Limit::Lds, by_lds <= waves && is_lds_felt),
            (Limit::WorkGroup, by_work_group <= waves),
        ];
        let is_full = waves == self.waves_per_simd;
        let reached = bounds.into_iter().filter(|&(_, binds)| binds && !is_full);
        Some(Occupancy {
            waves,
            most_waves: self.waves_per_simd,
            limits: reached.map(|(limit, _)| limit).collect(),
            allocated_vgprs,
        })
    }

    fn unit_for(&self, launch: &Launch) -> Option<Unit> {
        let is_pair = self.has_wgp_mode && launch.descriptor?.is_in_wgp_mode();
        let compute_units = if is_pair { 2 } else { 1 };
        let simds = self.simds_per_cu * compute_units;
        Some(Unit {
            simds,
            wave_slots: simds * self.waves_per_simd,
            barriers: BARRIERS_PER_CU * compute_units,
            lds_bytes: self.lds_per_cu * compute_units,
        })
    }
}

/// The waves in a kernel's smallest work-group, and in its largest.
#[derive(Clone, Copy)]
struct GroupWaves {
    fewest: u64,
    most: u64,
}

impl GroupWaves {
    /// A code object records no least size, so any is taken to be allowed.
    fn of(kernel: &AmdResources, launch: &Launch) -> Self {
        let waves_in = |size: u64| {
            let size = size.clamp(1, LARGEST_WORK_GROUP);
            size.div_ceil(kernel.wavefront_size)
        };
        let required = launch.required_work_group_size;
        let largest = required.or(kernel.max_work_group_size);
        Self {
            fewest: waves_in(required.unwrap_or(1)),
            most: waves_in(largest.unwrap_or(LARGEST_WORK_GROUP)),
        }
    }
}

/// What a work-group must fit in: a compute unit, or in WGP mode a pair of them.
struct Unit {
    simds: u64,
    wave_slots: u64,
    barriers: u64,
    lds_bytes: u64,
}

impl Unit {
    /// The waves on its fullest SIMD, for work-groups that each take `lds_bytes`.
    ///
    /// Like clang, this takes the better of the smallest size and the largest.
    fn waves_per_simd(&self, group_waves: GroupWaves, lds_bytes: u64) -> u64 {
        let total_with = |waves| self.groups(waves, lds_bytes) * waves;
        let total = total_with(group_waves.fewest).max(total_with(group_waves.most));
        total.div_ceil(self.simds)
    }

    /// How many work-groups of `waves` fit at once.
    fn groups(&self, waves: u64, lds_bytes: u64) -> u64 {
        let by_slots = self.wave_slots / waves;
        let by_lds = self.lds_bytes / lds_bytes.max(1);
        let by_barriers = if waves > 1 { self.barriers } else { u64::MAX };
        by_slots.min(by_lds).min(by_barriers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A kernel that nothing limits.
    fn modest() -> AmdResources {
        AmdResources {
            vgprs: 8,
            sgprs: 16,
            wavefront_size: 64,
            max_work_group_size: Some(256),
            ..AmdResources::default()
        }
    }

    fn occupancy_on(
        hardware: &Hardware,
        kernel: &AmdResources,
        required_work_group_size: Option<u64>,
    ) -> Option<(u64, Vec<Limit>)> {
        let launch = Launch {
            descriptor: None,
            required_work_group_size,
        };
        let occupancy = hardware.occupancy(kernel, &launch)?;
        Some((occupancy.waves, occupancy.limits))
    }

    #[test]
    fn a_full_simd_has_no_limit() {
        assert_eq!(occupancy_on(&GFX8, &modest(), None), Some((10, vec![])));
    }

    #[test]
    fn every_limit_that_is_reached_is_named() {
        let mut kernel = modest();
        kernel.vgprs = 32;
        kernel.sgprs = 96;
        kernel.lds_bytes = 8 * KIB;
        let limits = vec![Limit::Vgprs, Limit::Sgprs, Limit::Lds];
        assert_eq!(occupancy_on(&GFX8, &kernel, None), Some((8, limits)));
    }

    #[test]
    fn accumulation_registers_are_a_limit_only_in_a_file_of_their_own() {
        let mut kernel = modest();
        kernel.vgprs = 128;
        kernel.agprs = 128;
        let on = |hardware| occupancy_on(hardware, &kernel, None);
        assert_eq!(on(&GFX908), Some((2, vec![Limit::Agprs])));
        assert_eq!(on(&GFX90A), Some((4, vec![Limit::Vgprs])));
    }

    #[test]
    fn two_large_work_groups_leave_slots_empty() {
        let occupancy = occupancy_on(&GFX8, &modest(), Some(1024));
        assert_eq!(occupancy, Some((8, vec![Limit::WorkGroup])));
    }

    #[test]
    fn impossible_figures_give_one_wave() {
        let mut kernel = modest();
        kernel.lds_bytes = u64::MAX;
        kernel.max_work_group_size = Some(u64::MAX);
        let occupancy = occupancy_on(&GFX8, &kernel, Some(0));
        assert_eq!(occupancy, Some((1, vec![Limit::Lds])));
    }

    #[test]
    fn nothing_is_guessed() {
        assert!(Hardware::of(Processor::named("gfx1310").unwrap()).is_none());
        // Only a descriptor has the mode.
        assert_eq!(occupancy_on(&GFX1030, &modest(), None), None);
    }
}
