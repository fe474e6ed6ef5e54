//! The one type of `offloadkit_kernel.h`.

use std::ffi::c_void;

/// What a grid kernel is told about the work-group that it is to compute. Arrays are in the order x, y, z.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(non_camel_case_types)]
pub struct olk_work_group_t {
    /// The size of this struct in the running library. Later versions may append fields.
    pub struct_size: usize,
    /// This group's position in the grid.
    pub group_id: [u32; 3],
    /// The launch's `NumGroups`.
    pub num_groups: [u32; 3],
    /// The launch's `GroupSize`. The kernel loops over its work items itself.
    pub group_size: [u32; 3],
    /// Scratch memory for this call alone, aligned to 64 bytes, with unspecified content.
    pub shared_memory: *mut c_void,
    /// The launch's `DynSharedMemory`.
    pub shared_memory_size: usize,
}
