//! The one type of `offloadkit_kernel.h`.
//!
//! The header is generated from this file, while kernels are handed the runtime's [`WorkGroup`].
//! So the library does not compile unless the two have the same layout.

use std::ffi::c_void;
use std::mem::offset_of;

use offloadkit_runtime::raw::WorkGroup;

/// What a grid kernel is told about the work-group that it is to compute. Arrays are in the order
/// x, y, z.
#[repr(C)]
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

/// Asserts that both structs have exactly these fields, with the same types and offsets.
macro_rules! assert_same_fields {
    ($($field:ident),+) => {
        const _: fn(WorkGroup) -> olk_work_group_t =
            |WorkGroup { $($field),+ }| olk_work_group_t { $($field),+ };
        const _: () = {
            $(assert!(offset_of!(WorkGroup, $field) == offset_of!(olk_work_group_t, $field));)+
        };
    };
}

assert_same_fields!(
    struct_size,
    group_id,
    num_groups,
    group_size,
    shared_memory,
    shared_memory_size
);
const _: () = assert!(size_of::<WorkGroup>() == size_of::<olk_work_group_t>());
