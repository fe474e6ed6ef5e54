//! The exports for sets of data objects.

use std::mem::MaybeUninit;

use offloadkit_comgr::DataKind;
use parking_lot::Mutex;

use super::abi::*;
use super::convert::FromC;
use super::guard;
use super::objects::{SETS, SetReference};
use crate::arguments::Out;

include!(concat!(env!("OUT_DIR"), "/versions/sets.rs"));

/// Makes an empty set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_data_set(
    data_set: *mut amd_comgr_data_set_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `data_set` is null or writable.
        let out = unsafe { Out::new(data_set) }?;
        crate::hiprtc::take_over_calls();
        let handle = SETS.insert(Mutex::default())?;
        out.set(handle)
    })
}

/// Frees the set, and drops its reference to each member.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_data_set(data_set: amd_comgr_data_set_t) -> amd_comgr_status_t {
    guard(|| SETS.remove(data_set))
}

/// Adds data to the set, which takes a reference unless it has one. An `INCLUDE` must have a name.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_data_set_add(
    data_set: amd_comgr_data_set_t,
    data: amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| {
        let set = SETS.get(data_set)?;
        let member = SetReference::to_existing(data)?;
        set.lock().add(member)
    })
}

/// Removes the members of one kind or, given `UNDEF`, all of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_data_set_remove(
    data_set: amd_comgr_data_set_t,
    data_kind: MaybeUninit<amd_comgr_data_kind_t>,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: C passes an integer.
        let kind = unsafe { Option::<DataKind>::from_c(data_kind) }?;
        let set = SETS.get(data_set)?;
        match kind {
            Some(kind) => set.lock().remove(kind),
            None => set.lock().clear(),
        }
        Ok(())
    })
}

/// Gets the number of members of one kind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_data_count(
    data_set: amd_comgr_data_set_t,
    data_kind: MaybeUninit<amd_comgr_data_kind_t>,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: C passes an integer.
        let kind = unsafe { DataKind::from_c(data_kind) }?;
        // SAFETY: `count` is null or writable.
        let out = unsafe { Out::new(count) }?;
        let set = SETS.get(data_set)?;
        out.set(set.lock().count(kind))
    })
}

/// Gets one of the members of a kind, which are in the order of their addition. Release the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_data_get_data(
    data_set: amd_comgr_data_set_t,
    data_kind: MaybeUninit<amd_comgr_data_kind_t>,
    index: usize,
    data: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: C passes an integer.
        let kind = unsafe { DataKind::from_c(data_kind) }?;
        // SAFETY: `data` is null or writable.
        let out = unsafe { Out::new(data) }?;
        let set = SETS.get(data_set)?;
        let members = set.lock();
        let member = members.get(kind, index)?;
        out.set(member.new_program_reference())
    })
}
