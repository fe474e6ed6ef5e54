//! Metadata nodes.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use super::objects::{NODES, SharedData};
use super::{Getter, guard, valid};
use crate::capi::arguments::{Out, text};
use crate::capi::handles::Lent;
use crate::code_object::Elf;
use crate::code_object::metadata::{NodeId, NodeRef, Value};
use crate::comgr::abi::{amd_comgr_metadata_kind_s::*, *};
use crate::comgr::{Failure, Result, require};

/// `None` from `look` means that the node is of the wrong kind.
#[inline]
fn peek<R>(node: amd_comgr_metadata_node_t, look: impl FnOnce(NodeRef<'_>) -> Option<R>) -> Result<R> {
    valid(NODES.peek(node.handle, |document, id| look(document.node(id))).flatten())
}

#[inline]
fn child(
    node: amd_comgr_metadata_node_t,
    find: impl FnOnce(NodeRef<'_>) -> Result<NodeId>,
) -> Result<amd_comgr_metadata_node_t> {
    let (document, id) = valid(NODES.get_part(node.handle))?;
    let id = find(document.node(id))?;
    Ok(amd_comgr_metadata_node_t { handle: NODES.insert_part(document, id)? })
}

/// Parses and merges a code object's notes. The result does not depend on the data any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_metadata(
    data: amd_comgr_data_t,
    metadata: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (out, content) = (Out::new(metadata)?, valid(SharedData::get(data)?.data.content())?);
        let document = Elf::parse(&content).and_then(|elf| elf.metadata()).map_err(Failure::invalid)?;
        out.set(amd_comgr_metadata_node_t { handle: NODES.insert(document)? })
    })
}

/// Ends this handle alone; other nodes of the tree stay valid. Handle 0 is accepted.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_metadata(metadata: amd_comgr_metadata_node_t) -> amd_comgr_status_t {
    guard(|| require(metadata.handle == 0 || NODES.remove(metadata.handle)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_kind(
    metadata: amd_comgr_metadata_node_t,
    kind: *mut amd_comgr_metadata_kind_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(kind)?.set(peek(metadata, |node| {
            Some(match node.value() {
                Value::Scalar(_) => AMD_COMGR_METADATA_KIND_STRING,
                Value::List(_) => AMD_COMGR_METADATA_KIND_LIST,
                Value::Map(_) => AMD_COMGR_METADATA_KIND_MAP,
            })
        })?)
    })
}

/// Numbers are decimal. Booleans are `1` and `0`, but `true` and `false` in version 2 code objects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_string(
    metadata: amd_comgr_metadata_node_t,
    size: *mut usize,
    string: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let getter = Getter::new(size, string)?;
        peek(metadata, |node| node.print(|text| getter.text(text)))?
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_map_size(
    metadata: amd_comgr_metadata_node_t,
    size: *mut usize,
) -> amd_comgr_status_t {
    guard(|| unsafe { Out::new(size)?.set(peek(metadata, |node| Some(node.pairs()?.len()))?) })
}

/// Visits every pair, in the order of the keys, whatever the callback returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_iterate_map_metadata(
    metadata: amd_comgr_metadata_node_t,
    callback: amd_comgr_map_callback_t,
    user_data: *mut c_void,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (callback, (document, id)) = (valid(callback)?, valid(NODES.get_part(metadata.handle))?);
        let lend = |id| NODES.lend(Arc::clone(&document), id);
        let mut lent: Option<[Lent<_>; 2]> = None;
        for (key, value) in valid(document.node(id).pairs())? {
            let reissued = lent.as_ref().and_then(|[a, b]| NODES.reissue([a.handle, b.handle], [key.id, value.id]));
            let [key, value] = match (&mut lent, reissued) {
                (Some([a, b]), Some(handles)) => {
                    [a.handle, b.handle] = handles;
                    handles
                }
                (lent, _) => lent.insert([lend(key.id)?, lend(value.id)?]).each_ref().map(|lent| lent.handle),
            };
            callback(amd_comgr_metadata_node_t { handle: key }, amd_comgr_metadata_node_t { handle: value }, user_data);
        }
        Ok(())
    })
}

/// A missing key gives `ERROR`. Free the result with `amd_comgr_destroy_metadata`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_metadata_lookup(
    metadata: amd_comgr_metadata_node_t,
    key: *const c_char,
    value: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let key = text(key, "key")?.to_bytes();
        Out::new(value)?.set(child(metadata, |map| {
            require(map.pairs().is_some())?;
            map.get(key).map(|found| found.id).ok_or(Failure::Absent)
        })?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_list_size(
    metadata: amd_comgr_metadata_node_t,
    size: *mut usize,
) -> amd_comgr_status_t {
    guard(|| unsafe { Out::new(size)?.set(peek(metadata, |node| Some(node.items()?.len()))?) })
}

/// Free the result with `amd_comgr_destroy_metadata`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_index_list_metadata(
    metadata: amd_comgr_metadata_node_t,
    index: usize,
    value: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(value)?.set(child(metadata, |list| match list.value() {
            Value::List(mut ids) => valid(ids.nth(index)),
            _ => Err(Failure::InvalidArgument),
        })?)
    })
}
