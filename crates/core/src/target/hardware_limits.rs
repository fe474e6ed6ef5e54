//! The hardware limits of AMD's processors, which COMGR reports as ISA metadata.
//!
//! The values are those of COMGR 7.2.4, since HIP 7 works out occupancy from them. Each set is named
//! after the first processor that has it.

/// What one processor's hardware allows. A granule is the step in which registers are allocated.
pub struct Limits {
    local_memory_bytes: u32,
    lds_banks: u32,
    execution_units_per_cu: u32,
    most_waves_per_cu: u32,
    most_work_group_size: u32,
    sgpr_granule: u32,
    total_sgprs: u32,
    addressable_sgprs: u32,
    vgpr_granule: u32,
    total_vgprs: u32,
    addressable_vgprs: u32,
    has_trap_handler: bool,
    has_images: bool,
}

impl Limits {
    /// Each limit, with its key in COMGR's metadata.
    pub fn by_key(&self) -> impl Iterator<Item = (&'static str, u32)> {
        [
            ("LocalMemorySize", self.local_memory_bytes),
            ("LDSBankCount", self.lds_banks),
            ("EUsPerCU", self.execution_units_per_cu),
            ("MaxWavesPerCU", self.most_waves_per_cu),
            ("MaxFlatWorkGroupSize", self.most_work_group_size),
            ("SGPRAllocGranule", self.sgpr_granule),
            ("TotalNumSGPRs", self.total_sgprs),
            ("AddressableNumSGPRs", self.addressable_sgprs),
            ("VGPRAllocGranule", self.vgpr_granule),
            ("TotalNumVGPRs", self.total_vgprs),
            ("AddressableNumVGPRs", self.addressable_vgprs),
            ("TrapHandlerEnabled", self.has_trap_handler.into()),
            ("ImageSupport", self.has_images.into()),
        ]
        .into_iter()
    }
}

pub(super) const LIKE_GFX600: Limits = Limits {
    local_memory_bytes: 64 * 1024,
    lds_banks: 32,
    execution_units_per_cu: 4,
    most_waves_per_cu: 40,
    most_work_group_size: 1024,
    sgpr_granule: 8,
    total_sgprs: 512,
    addressable_sgprs: 104,
    vgpr_granule: 4,
    total_vgprs: 256,
    addressable_vgprs: 256,
    has_trap_handler: true,
    has_images: true,
};

pub(super) const LIKE_GFX702: Limits = Limits {
    lds_banks: 16,
    ..LIKE_GFX600
};

pub(super) const LIKE_GFX801: Limits = Limits {
    sgpr_granule: 16,
    total_sgprs: 800,
    addressable_sgprs: 102,
    ..LIKE_GFX600
};

pub(super) const LIKE_GFX802: Limits = Limits {
    addressable_sgprs: 96,
    ..LIKE_GFX801
};

pub(super) const LIKE_GFX810: Limits = Limits {
    lds_banks: 16,
    ..LIKE_GFX801
};

pub(super) const LIKE_GFX90A: Limits = Limits {
    vgpr_granule: 8,
    total_vgprs: 512,
    addressable_vgprs: 512,
    ..LIKE_GFX801
};

pub(super) const LIKE_GFX942: Limits = Limits {
    has_images: false,
    ..LIKE_GFX90A
};

pub(super) const LIKE_GFX1010: Limits = Limits {
    sgpr_granule: 106,
    addressable_sgprs: 106,
    vgpr_granule: 8,
    total_vgprs: 1024,
    ..LIKE_GFX801
};

pub(super) const LIKE_GFX1100: Limits = Limits {
    vgpr_granule: 24,
    total_vgprs: 1536,
    ..LIKE_GFX1010
};

pub(super) const LIKE_GFX1102: Limits = Limits {
    vgpr_granule: 16,
    ..LIKE_GFX1010
};

pub(super) const LIKE_GFX1250: Limits = Limits {
    local_memory_bytes: 320 * 1024,
    lds_banks: 64,
    addressable_vgprs: 1024,
    has_images: false,
    ..LIKE_GFX1102
};
