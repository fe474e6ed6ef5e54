//! What a device reports about itself.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Properties {
    pub name: String,
    pub product_name: String,
    pub uid: String,
    pub vendor: String,
    pub vendor_id: u32,
    pub driver_version: String,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub memory_clock_mhz: u32,
    pub address_bits: u32,
    pub global_memory_bytes: u64,
    pub max_allocation_bytes: u64,
    pub local_memory_bytes: u64,
    pub max_work_group_size: u32,
    pub max_work_group_size_per_dimension: [u32; 3],
    pub max_work_size: u32,
    pub max_work_size_per_dimension: [u32; 3],
    /// The width of the vector unit. On a GPU, where each work item is scalar, it is 0.
    pub vector_bytes: u32,
    pub fused_multiply_add: bool,
}
