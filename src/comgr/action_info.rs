//! The exports that set and get an action's settings.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use offloadkit_comgr::{Error, Language, Result};
use parking_lot::Mutex;

use super::abi::*;
use super::buffer::OutBuffer;
use super::convert::{FromC, ToC};
use super::guard;
use super::objects::ACTION_INFOS;
use crate::arguments::{Out, array, text};

include!(concat!(env!("OUT_DIR"), "/versions/action_info.rs"));

const PAST_THE_END: Error = Error::invalid_argument(c"the index is past the end of the list");

/// Copies an array of C strings.
///
/// # Safety
/// `list` is null or has `count` items, each null or a C string.
unsafe fn copy_texts(list: *const *const c_char, count: usize) -> Result<Vec<CString>> {
    // SAFETY: passed on to the caller.
    let pointers = unsafe { array(list, count, "the list") }?;
    let mut copies = Vec::new();
    for &pointer in pointers {
        // SAFETY: passed on to the caller.
        let item = unsafe { text(pointer, "an item") }?;
        copies.push(item.to_owned());
    }
    Ok(copies)
}

/// Makes settings with no ISA, language or options, and with logging off.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_action_info(
    action_info: *mut amd_comgr_action_info_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `action_info` is null or writable.
        let out = unsafe { Out::new(action_info) }?;
        let handle = ACTION_INFOS.insert(Mutex::default())?;
        out.set(handle)
    })
}

/// Frees the settings.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_action_info(
    action_info: amd_comgr_action_info_t,
) -> amd_comgr_status_t {
    guard(|| ACTION_INFOS.remove(action_info))
}

/// Sets what to compile for, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`. Null or an empty name
/// clears it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_isa_name(
    action_info: amd_comgr_action_info_t,
    isa_name: *const c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `isa_name` is null or a C string.
        let isa_name = unsafe { text(isa_name, "isa_name") }.unwrap_or_default();
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().set_isa_name(isa_name)
    })
}

/// Gets the ISA name, which is empty if none is set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_isa_name(
    action_info: amd_comgr_action_info_t,
    size: *mut usize,
    isa_name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `isa_name` is null or has that size.
        let out = unsafe { OutBuffer::new(size, isa_name) }?;
        let info = ACTION_INFOS.get(action_info)?;
        out.set_text(info.lock().isa_name().to_bytes());
        Ok(())
    })
}

/// Sets the language of the source data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_language(
    action_info: amd_comgr_action_info_t,
    language: MaybeUninit<amd_comgr_language_t>,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: C passes an integer.
        let language = unsafe { Option::<Language>::from_c(language) }?;
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().language = language;
        Ok(())
    })
}

/// Gets the language of the source data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_language(
    action_info: amd_comgr_action_info_t,
    language: *mut amd_comgr_language_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `language` is null or writable.
        let out = unsafe { Out::new(language) }?;
        let info = ACTION_INFOS.get(action_info)?;
        out.set(info.lock().language.to_c())
    })
}

/// Replaces the compiler's options with copies of these.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_option_list(
    action_info: amd_comgr_action_info_t,
    options: *mut *const c_char,
    count: usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `options` is null or has `count` items, each null or a C string.
        let options = unsafe { copy_texts(options, count) }?;
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().options = options;
        Ok(())
    })
}

/// Gets the number of options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_option_list_count(
    action_info: amd_comgr_action_info_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `count` is null or writable.
        let out = unsafe { Out::new(count) }?;
        let info = ACTION_INFOS.get(action_info)?;
        out.set(info.lock().options.len())
    })
}

/// Gets one option.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_option_list_item(
    action_info: amd_comgr_action_info_t,
    index: usize,
    size: *mut usize,
    option: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `option` is null or has that size.
        let out = unsafe { OutBuffer::new(size, option) }?;
        let info = ACTION_INFOS.get(action_info)?;
        let settings = info.lock();
        let option = settings.options.get(index).ok_or(PAST_THE_END)?;
        out.set_text(option.to_bytes());
        Ok(())
    })
}

/// Replaces the entry IDs that `UNBUNDLE` asks for with copies of these, such as
/// `hipv4-amdgcn-amd-amdhsa--gfx90a`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_bundle_entry_ids(
    action_info: amd_comgr_action_info_t,
    bundle_entry_ids: *mut *const c_char,
    count: usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `bundle_entry_ids` is null or has `count` items, each null or a C string.
        let ids = unsafe { copy_texts(bundle_entry_ids, count) }?;
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().bundle_entry_ids = ids;
        Ok(())
    })
}

/// Gets the number of entry IDs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_bundle_entry_id_count(
    action_info: amd_comgr_action_info_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `count` is null or writable.
        let out = unsafe { Out::new(count) }?;
        let info = ACTION_INFOS.get(action_info)?;
        out.set(info.lock().bundle_entry_ids.len())
    })
}

/// Gets one entry ID.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_bundle_entry_id(
    action_info: amd_comgr_action_info_t,
    index: usize,
    size: *mut usize,
    bundle_entry_id: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `bundle_entry_id` is null or has that size.
        let out = unsafe { OutBuffer::new(size, bundle_entry_id) }?;
        let info = ACTION_INFOS.get(action_info)?;
        let settings = info.lock();
        let id = settings.bundle_entry_ids.get(index).ok_or(PAST_THE_END)?;
        out.set_text(id.to_bytes());
        Ok(())
    })
}

/// Sets whether the vendor's compiler may keep its inputs in memory.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_action_info_set_vfs(
    action_info: amd_comgr_action_info_t,
    should_use_vfs: bool,
) -> amd_comgr_status_t {
    guard(|| {
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().uses_virtual_files = Some(should_use_vfs);
        Ok(())
    })
}

/// Sets whether the vendor's compiler links its device libraries.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_action_info_set_device_lib_linking(
    action_info: amd_comgr_action_info_t,
    should_link_device_libs: bool,
) -> amd_comgr_status_t {
    guard(|| {
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().links_device_libraries = Some(should_link_device_libs);
        Ok(())
    })
}

/// Sets where the compiler looks for relative includes. Null or an empty path clears it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_working_directory_path(
    action_info: amd_comgr_action_info_t,
    path: *const c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `path` is null or a C string.
        let path = unsafe { text(path, "path") }.unwrap_or_default();
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().working_directory = path.to_owned();
        Ok(())
    })
}

/// Gets the working directory, which is empty if none is set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_working_directory_path(
    action_info: amd_comgr_action_info_t,
    size: *mut usize,
    path: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `path` is null or has that size.
        let out = unsafe { OutBuffer::new(size, path) }?;
        let info = ACTION_INFOS.get(action_info)?;
        out.set_text(info.lock().working_directory.to_bytes());
        Ok(())
    })
}

/// Sets whether an action adds a `LOG` to its outputs.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_action_info_set_logging(
    action_info: amd_comgr_action_info_t,
    logging: bool,
) -> amd_comgr_status_t {
    guard(|| {
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().logging = logging;
        Ok(())
    })
}

/// Gets whether an action adds a `LOG` to its outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_logging(
    action_info: amd_comgr_action_info_t,
    logging: *mut bool,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `logging` is null or writable.
        let out = unsafe { Out::new(logging) }?;
        let info = ACTION_INFOS.get(action_info)?;
        out.set(info.lock().logging)
    })
}
