//! Metadata nodes.

use std::ffi::{c_char, c_void};
use std::iter;
use std::sync::Arc;

use super::objects::{NODES, SharedData};
use super::{Getter, guard, valid, visit};
use crate::arguments::{Out, text};
use crate::handles::MOST_SPAN;
use offloadkit_comgr::abi::{amd_comgr_metadata_kind_s::*, *};
use offloadkit_comgr::{Failure, Result, require};
use offloadkit_core::code_object::Elf;
use offloadkit_core::code_object::metadata::{Document, Kind, NodeId, NodeRef};

include!(concat!(env!("OUT_DIR"), "/versions/metadata.rs"));

#[inline(always)]
fn get(node: amd_comgr_metadata_node_t) -> Result<(Arc<Document>, NodeId)> {
    valid(visit::shared(node.handle).or_else(|| NODES.get_part(node.handle)))
}

/// `None` from `look` means that the node is of the wrong kind.
#[inline(always)]
fn peek<R>(
    node: amd_comgr_metadata_node_t,
    look: impl FnOnce(NodeRef<'_>) -> Option<R>,
) -> Result<R> {
    valid(visit::peek(node.handle, look).unwrap_or_else(|look| peek_in_table(node, look)))
}

#[inline(never)]
fn peek_in_table<R>(
    node: amd_comgr_metadata_node_t,
    look: impl FnOnce(NodeRef<'_>) -> Option<R>,
) -> Option<R> {
    NODES.peek(node.handle, |document, id| look(document.node(id)))?
}

#[inline(always)]
fn child(
    node: amd_comgr_metadata_node_t,
    find: impl FnOnce(NodeRef<'_>) -> Result<NodeId>,
) -> Result<amd_comgr_metadata_node_t> {
    let (document, id) = get(node)?;
    let id = find(document.node(id))?;
    Ok(amd_comgr_metadata_node_t {
        handle: NODES.insert_part(document, id)?,
    })
}

/// Parses and merges a code object's notes. The result does not depend on the data any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_metadata(
    data: amd_comgr_data_t,
    metadata: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        let (out, content) = (
            Out::new(metadata)?,
            valid(SharedData::get(data)?.data.content())?,
        );
        let document = Elf::parse(&content)
            .and_then(|elf| elf.metadata())
            .map_err(Failure::invalid)?;
        out.set(amd_comgr_metadata_node_t {
            handle: NODES.insert(document)?,
        })
    })
}

/// Ends this handle alone; other nodes of the tree stay valid. Handle 0 is accepted.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_metadata(
    metadata: amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| require(metadata.handle == 0 || NODES.remove(metadata.handle)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_kind(
    metadata: amd_comgr_metadata_node_t,
    kind: *mut amd_comgr_metadata_kind_t,
) -> amd_comgr_status_t {
    guard(|| unsafe {
        Out::new(kind)?.set(peek(metadata, |node| {
            Some(match node.kind() {
                Kind::List => AMD_COMGR_METADATA_KIND_LIST,
                Kind::Map => AMD_COMGR_METADATA_KIND_MAP,
                _ => AMD_COMGR_METADATA_KIND_STRING,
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
        peek(metadata, |node| {
            node.printed().map(|text| getter.text(text))
        })?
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
        let (callback, (document, id)) = (valid(callback)?, get(metadata)?);
        let children = valid(document.node(id).child_ids(Kind::Map))?;
        let runs = children.clone().step_by(MOST_SPAN as usize);
        for (document, first_node) in iter::repeat_n(document, runs.len()).zip(runs) {
            visit::lend(
                document,
                first_node..children.end.min(first_node + MOST_SPAN),
                |handles| {
                    for key in handles.step_by(2) {
                        let [key, value] =
                            [key, key + 1].map(|handle| amd_comgr_metadata_node_t { handle });
                        callback(key, value, user_data);
                    }
                },
            )?;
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
        Out::new(value)?.set(child(metadata, |list| {
            valid(valid(list.child_ids(Kind::List))?.nth(index))
        })?)
    })
}
