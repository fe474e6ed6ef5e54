//! Data objects.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;

use super::objects::{Member, SharedData};
use super::{Getter, enumerator, guard, valid};
use crate::arguments::{Out, array, text};
use offloadkit_comgr::abi::{amd_comgr_data_kind_s::*, *};
use offloadkit_comgr::{Data, Failure, lookup_code_objects, require};
use offloadkit_core::storage;

include!(concat!(env!("OUT_DIR"), "/versions/data.rs"));

/// The new object has no content or name, and one reference.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_create_data(
    kind: MaybeUninit<amd_comgr_data_kind_t>,
    data: *mut amd_comgr_data_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (kind, out) = (enumerator(kind)?, Out::new(data)?);
        require(kind != AMD_COMGR_DATA_KIND_UNDEF)?;
        out.set(Member::create(Data::new(kind))?.hand_out())
    })
}

/// Drops one reference. The data lives on while any set holds it.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_release_data(data: amd_comgr_data_t) -> amd_comgr_status_t {
    guard(|| SharedData::get(data)?.release())
}

/// A bad handle also stores `UNDEF`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_kind(
    data: amd_comgr_data_t,
    kind: *mut amd_comgr_data_kind_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let found = SharedData::get(data).map(|shared| shared.data.kind);
        Out::new(kind)?
            .set(*found.as_ref().unwrap_or(&AMD_COMGR_DATA_KIND_UNDEF))
            .and(found.map(drop))
    })
}

/// Copies the bytes, of which there must be at least one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_set_data(
    data: amd_comgr_data_t,
    size: usize,
    bytes: *const c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        require(size > 0)?;
        SharedData::get(data)?.data.set_content(storage::copy(array(
            bytes.cast(),
            size,
            "bytes",
        )?)?);
        Ok(())
    })
}

/// A large slice is mapped, so the file must not shrink while the data lives. The descriptor may be closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_set_data_from_file_slice(
    data: amd_comgr_data_t,
    file_descriptor: c_int,
    offset: u64,
    size: u64,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let shared = SharedData::get(data)?;
        if file_descriptor < 0 {
            return Err(Failure::error("the file descriptor is negative"));
        }
        shared.data.set_file_slice(
            BorrowedFd::borrow_raw(file_descriptor),
            offset,
            size,
            storage::FileReader::mapping(),
        )
    })
}

/// Null means the empty name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_set_data_name(
    data: amd_comgr_data_t,
    name: *const c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        SharedData::get(data)?.data.set_name(storage::copy(
            text(name, "name").unwrap_or_default().to_bytes(),
        )?);
        Ok(())
    })
}

/// The size counts no NUL, but a buffer with a byte to spare gets one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data(
    data: amd_comgr_data_t,
    size: *mut usize,
    bytes: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Getter::new(size, bytes)?.bytes(&valid(SharedData::get(data)?.data.content())?)
    })
}

/// A name that was never set is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_name(
    data: amd_comgr_data_t,
    size: *mut usize,
    name: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Getter::new(size, name)?.text(&SharedData::get(data)?.data.name().unwrap_or_default())
    })
}

/// Finds each ISA's code in a plain bundle or a code object; offset and size are 0 where there is none.
/// The data need only reach the end of the bundle's table, so results are not checked against its size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_lookup_code_object(
    data: amd_comgr_data_t,
    info_list: *mut amd_comgr_code_object_info_t,
    info_list_size: usize,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        require(!info_list.is_null())?;
        let queries = array(info_list, info_list_size, "info_list")?.iter();
        let isa_names = queries
            .map(|query| text(query.isa, "isa").map(|isa| isa.to_bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        for (index, found) in lookup_code_objects(&SharedData::get(data)?.data, &isa_names)?
            .into_iter()
            .enumerate()
        {
            let (query, found) = (info_list.add(index), found.unwrap_or_default());
            ((*query).offset, (*query).size) = (found.start as u64, found.len());
        }
        Ok(())
    })
}
