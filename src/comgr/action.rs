//! Actions and their settings.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use parking_lot::Mutex;

use super::objects::{ACTION_INFOS, Member, SETS};
use super::{Getter, enumerator, guard, valid};
use crate::arguments::{Out, array, text};
use offloadkit_comgr::abi::*;
use offloadkit_comgr::{ActionInfo, Data, Output, Result, require};

include!(concat!(env!("OUT_DIR"), "/versions/action.rs"));

fn with<R>(info: amd_comgr_action_info_t, access: impl FnOnce(&mut ActionInfo) -> R) -> Result<R> {
    Ok(access(&mut valid(ACTION_INFOS.get(info.handle))?.lock()))
}

unsafe fn texts(list: *mut *const c_char, count: usize) -> Result<Vec<CString>> {
    unsafe {
        array(list, count, "the list")?
            .iter()
            .map(|&item| Ok(text(item, "an item")?.into()))
            .collect()
    }
}

/// Adds the outputs to `result`, which is not cleared first. With logging on, a `LOG` named `comgr.log` is added
/// too, also on failure.
///
/// `UNBUNDLE` gives one output for each input and entry ID, named `INPUT-ID.EXTENSION`, and empty if no entry
/// serves that ID. It decodes no further than it must, and does not check a compressed bundle's hash.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_do_action(
    kind: MaybeUninit<amd_comgr_action_kind_t>,
    info: amd_comgr_action_info_t,
    input: amd_comgr_data_set_t,
    result: amd_comgr_data_set_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (action, info, result) = (
            enumerator(kind)?,
            with(info, |info| info.clone())?,
            valid(SETS.get(result.handle))?,
        );
        let members: Vec<Member> = valid(SETS.get(input.handle))?
            .lock()
            .members()
            .cloned()
            .collect();
        let (outputs, status) = offloadkit_comgr::perform(
            action,
            &info,
            &members.iter().map(Member::as_ref).collect::<Vec<&Data>>(),
        );
        for output in outputs {
            result.lock().add(match output {
                Output::New(data) => Member::create(data)?,
                Output::Input(index) => members[index].clone(),
            })?;
        }
        status
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_action_info(
    action_info: *mut amd_comgr_action_info_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(action_info)?.set(amd_comgr_action_info_t {
            handle: ACTION_INFOS.insert(Mutex::default())?,
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_action_info(
    action_info: amd_comgr_action_info_t,
) -> amd_comgr_status_t {
    guard(|| require(ACTION_INFOS.remove(action_info.handle)))
}

/// For example `amdgcn-amd-amdhsa--gfx90a:xnack-`. Null or an empty name clears it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_isa_name(
    action_info: amd_comgr_action_info_t,
    isa_name: *const c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        with(action_info, |info| {
            info.set_isa_name(text(isa_name, "isa_name").unwrap_or_default())
        })?
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_isa_name(
    action_info: amd_comgr_action_info_t,
    size: *mut usize,
    isa_name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        with(action_info, |info| {
            Getter::new(size, isa_name)?.text(info.isa_name().to_bytes())
        })?
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_language(
    action_info: amd_comgr_action_info_t,
    language: MaybeUninit<amd_comgr_language_t>,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let language = enumerator(language)?;
        with(action_info, |info| info.language = language)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_language(
    action_info: amd_comgr_action_info_t,
    language: *mut amd_comgr_language_t,
) -> amd_comgr_status_t {
    guard(|| unsafe { Out::new(language)?.set(with(action_info, |info| info.language)?) })
}

/// Replaces the compiler's options with copies of these.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_option_list(
    action_info: amd_comgr_action_info_t,
    options: *mut *const c_char,
    count: usize,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let options = texts(options, count)?;
        with(action_info, |info| info.options = options)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_option_list_count(
    action_info: amd_comgr_action_info_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| unsafe { Out::new(count)?.set(with(action_info, |info| info.options.len())?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_option_list_item(
    action_info: amd_comgr_action_info_t,
    index: usize,
    size: *mut usize,
    option: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        with(action_info, |info| {
            Getter::new(size, option)?.text(valid(info.options.get(index))?.to_bytes())
        })?
    })
}

/// Replaces what `UNBUNDLE` asks for with copies of these, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_bundle_entry_ids(
    action_info: amd_comgr_action_info_t,
    bundle_entry_ids: *mut *const c_char,
    count: usize,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let ids = texts(bundle_entry_ids, count)?;
        with(action_info, |info| info.bundle_entry_ids = ids)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_bundle_entry_id_count(
    action_info: amd_comgr_action_info_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(count)?.set(with(action_info, |info| info.bundle_entry_ids.len())?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_bundle_entry_id(
    action_info: amd_comgr_action_info_t,
    index: usize,
    size: *mut usize,
    bundle_entry_id: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        with(action_info, |info| {
            Getter::new(size, bundle_entry_id)?
                .text(valid(info.bundle_entry_ids.get(index))?.to_bytes())
        })?
    })
}

/// Whether the vendor's compiler may keep its inputs in memory.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_action_info_set_vfs(
    action_info: amd_comgr_action_info_t,
    should_use_vfs: bool,
) -> amd_comgr_status_t {
    guard(|| {
        with(action_info, |info| {
            info.uses_virtual_files = Some(should_use_vfs)
        })
    })
}

/// Whether the vendor's compiler links its device libraries.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_action_info_set_device_lib_linking(
    action_info: amd_comgr_action_info_t,
    should_link_device_libs: bool,
) -> amd_comgr_status_t {
    guard(|| {
        with(action_info, |info| {
            info.links_device_libraries = Some(should_link_device_libs)
        })
    })
}

/// Where the compiler looks for relative includes. Null or an empty path clears it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_working_directory_path(
    action_info: amd_comgr_action_info_t,
    path: *const c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        with(action_info, |info| {
            info.working_directory = text(path, "path").unwrap_or_default().into()
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_working_directory_path(
    action_info: amd_comgr_action_info_t,
    size: *mut usize,
    path: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        with(action_info, |info| {
            Getter::new(size, path)?.text(info.working_directory.to_bytes())
        })?
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_action_info_set_logging(
    action_info: amd_comgr_action_info_t,
    logging: bool,
) -> amd_comgr_status_t {
    guard(|| with(action_info, |info| info.logging = logging))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_logging(
    action_info: amd_comgr_action_info_t,
    logging: *mut bool,
) -> amd_comgr_status_t {
    guard(|| unsafe { Out::new(logging)?.set(with(action_info, |info| info.logging)?) })
}
