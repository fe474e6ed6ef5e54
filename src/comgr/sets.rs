//! Data sets.

use std::mem::MaybeUninit;

use parking_lot::Mutex;

use super::objects::{Member, SETS};
use super::{enumerator, guard, valid};
use crate::arguments::Out;
use offloadkit_comgr::abi::{amd_comgr_data_kind_s::*, *};
use offloadkit_comgr::require;

include!(concat!(env!("OUT_DIR"), "/versions/sets.rs"));

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_data_set(
    data_set: *mut amd_comgr_data_set_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(data_set)?.set(amd_comgr_data_set_t {
            handle: SETS.insert(Mutex::default())?,
        })
    })
}

/// Drops the set's reference to each member.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_data_set(data_set: amd_comgr_data_set_t) -> amd_comgr_status_t {
    guard(|| require(SETS.remove(data_set.handle)))
}

/// The set shares the data, and takes a reference unless it has one. An `INCLUDE` must have been named.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_data_set_add(
    data_set: amd_comgr_data_set_t,
    data: amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| {
        valid(SETS.get(data_set.handle))?
            .lock()
            .add(Member::of(data)?)
    })
}

/// Removes the members of one kind or, given `UNDEF`, all of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_data_set_remove(
    data_set: amd_comgr_data_set_t,
    data_kind: MaybeUninit<amd_comgr_data_kind_t>,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        valid(SETS.get(data_set.handle))?
            .lock()
            .remove(enumerator(data_kind)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_data_count(
    data_set: amd_comgr_data_set_t,
    data_kind: MaybeUninit<amd_comgr_data_kind_t>,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let kind = enumerator(data_kind)?;
        require(kind != AMD_COMGR_DATA_KIND_UNDEF)?;
        Out::new(count)?.set(valid(SETS.get(data_set.handle))?.lock().count(kind))
    })
}

/// Members of a kind are in the order of their addition. The caller gets a reference to release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_data_get_data(
    data_set: amd_comgr_data_set_t,
    data_kind: MaybeUninit<amd_comgr_data_kind_t>,
    index: usize,
    data: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(data)?.set(
            valid(SETS.get(data_set.handle))?
                .lock()
                .get(enumerator(data_kind)?, index)?
                .hand_out(),
        )
    })
}
