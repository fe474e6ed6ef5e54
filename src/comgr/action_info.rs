//! The exports that set and get an action's settings.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use offloadkit_comgr::{Error, Language, PackageId, Result};
use parking_lot::Mutex;

use super::abi::*;
use super::buffer::OutBuffer;
use super::convert::{FromC, ToC};
use super::guard;
use super::objects::ACTION_INFOS;
use crate::arguments::{Null, Out, array, text};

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

/// Replaces the IDs that `UNPACKAGE` asks for with copies of these. Null clears them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_package_entry_ids(
    action_info: amd_comgr_action_info_t,
    entry_ids: *const amd_comgr_target_id_t,
    count: usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `entry_ids` is null or has `count` items.
        let given = unsafe { array(entry_ids, count, "entry_ids") }?;
        let mut ids = Vec::new();
        for id in given {
            // SAFETY: it is null or a C string.
            let triple = unsafe { text(id.triple, "triple") }?.to_owned();
            // SAFETY: it is null or a C string.
            let architecture = unsafe { text(id.arch, "arch") }?.to_owned();
            ids.push(PackageId {
                triple,
                architecture,
            });
        }
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().package_entry_ids = ids;
        Ok(())
    })
}

/// Gets the number of package IDs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_package_entry_id_count(
    action_info: amd_comgr_action_info_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `count` is null or writable.
        let out = unsafe { Out::new(count) }?;
        let info = ACTION_INFOS.get(action_info)?;
        out.set(info.lock().package_entry_ids.len())
    })
}

/// Gets both parts of one package ID.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_package_entry_id(
    action_info: amd_comgr_action_info_t,
    index: usize,
    triple_size: *mut usize,
    triple: *mut c_char,
    arch_size: *mut usize,
    arch: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `triple_size` is null or valid, and `triple` is null or has that size.
        let triple_out = unsafe { OutBuffer::new(triple_size, triple) }?;
        // SAFETY: `arch_size` is null or valid, and `arch` is null or has that size.
        let arch_out = unsafe { OutBuffer::new(arch_size, arch) }?;
        let info = ACTION_INFOS.get(action_info)?;
        let settings = info.lock();
        let id = settings.package_entry_ids.get(index).ok_or(PAST_THE_END)?;
        triple_out.set_text(id.triple.to_bytes());
        arch_out.set_text(id.architecture.to_bytes());
        Ok(())
    })
}

/// Replaces the block sizes for which a compile of SPIR-V adds a copy of each kernel. Null with a
/// count of 0 clears them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_set_block_sizes(
    action_info: amd_comgr_action_info_t,
    block_sizes: *const usize,
    count: usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `block_sizes` is null or has `count` items.
        let sizes = unsafe { array(block_sizes, count, "block_sizes") }?;
        let info = ACTION_INFOS.get(action_info)?;
        info.lock().block_sizes = sizes.to_vec();
        Ok(())
    })
}

/// Gets the number of block sizes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_block_sizes_count(
    action_info: amd_comgr_action_info_t,
    count: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `count` is null or writable.
        let out = unsafe { Out::new(count) }?;
        let info = ACTION_INFOS.get(action_info)?;
        out.set(info.lock().block_sizes.len())
    })
}

/// Gets the block sizes. The array of `count` items must have room for them all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_action_info_get_block_sizes(
    action_info: amd_comgr_action_info_t,
    count: usize,
    block_sizes: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        if block_sizes.is_null() {
            return Err(Null("block_sizes").into());
        }
        let info = ACTION_INFOS.get(action_info)?;
        let settings = info.lock();
        if count < settings.block_sizes.len() {
            return Err(Error::invalid_argument(c"the array is too short"));
        }
        for (index, &size) in settings.block_sizes.iter().enumerate() {
            // SAFETY: the array has `count` items, and so has this one.
            unsafe { block_sizes.add(index).write_unaligned(size) };
        }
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
