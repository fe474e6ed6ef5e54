//! What a device reports about itself.

use serde::Serialize;

/// A device's names and limits. Arrays are in the order x, y, z.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Properties {
    /// For an AMD GPU its processor, such as `gfx90a`; otherwise the product's name.
    pub name: String,
    /// What its code is built for, such as `gfx90a:sramecc+:xnack-` or `sm_86`, or else `host`.
    pub target: String,
    /// The name under which the device is sold.
    pub product_name: String,
    /// Tells the device from others of the same product.
    pub uid: String,
    /// Who makes the device.
    pub vendor: String,
    /// The vendor's PCI number, or 0 if it is not known.
    pub vendor_id: u32,
    /// The GPU driver's version or, for the host, OffloadKit's.
    pub driver_version: String,
    /// A GPU's multiprocessors, or the host's usable cores.
    pub compute_units: u32,
    /// The highest clock of the compute units.
    pub clock_mhz: u32,
    /// The highest clock of the memory.
    pub memory_clock_mhz: u32,
    /// The width of an address.
    pub address_bits: u32,
    /// All the device's memory, free or not.
    pub global_memory_bytes: u64,
    /// The limit on one allocation.
    pub max_allocation_bytes: u64,
    /// The memory that the work items of one group can share.
    pub local_memory_bytes: u64,
    /// The most work items in one group.
    pub max_work_group_size: u32,
    /// The most work items along each axis of one group.
    pub max_work_group_size_per_dimension: [u32; 3],
    /// The most work items in one launch.
    pub max_work_size: u32,
    /// The most work items along each axis of one launch.
    pub max_work_size_per_dimension: [u32; 3],
    /// The width of the vector unit. On a GPU, where each work item is scalar, it is 0.
    pub vector_bytes: u32,
    /// Whether the hardware can multiply and add with a single rounding.
    pub fused_multiply_add: bool,
    /// Whether it can run all the groups of a launch at once.
    #[serde(skip)]
    pub cooperative_launch: bool,
}
