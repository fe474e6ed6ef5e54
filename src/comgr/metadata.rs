//! The exports that read a code object's metadata.
//!
//! HIP makes dozens of these calls for each kernel that it loads, and some of its look-ups fail. So
//! every error about a node is a constant, which costs no allocation.

use std::ffi::{c_char, c_void};

use offloadkit_comgr::Error;
use offloadkit_core::code_object::metadata::Kind;

use super::abi::*;
use super::buffer::OutBuffer;
use super::convert::ToC;
use super::guard;
use super::nodes::{self, Node};
use super::objects::DATA;
use crate::arguments::{Null, Out, text};

include!(concat!(env!("OUT_DIR"), "/versions/metadata.rs"));

const NOT_A_STRING: Error = Error::invalid_argument(c"the metadata node is not a string");
const NOT_A_MAP: Error = Error::invalid_argument(c"the metadata node is not a map");
const NOT_A_LIST: Error = Error::invalid_argument(c"the metadata node is not a list");
const NO_SUCH_KEY: Error = Error::failed(c"the metadata map has no such key");
const NO_SUCH_ITEM: Error = Error::invalid_argument(c"the metadata list has no item at that index");

/// Parses and merges a code object's notes. The result does not depend on the data any more. Free
/// it with `amd_comgr_destroy_metadata`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_data_metadata(
    data: amd_comgr_data_t,
    metadata: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `metadata` is null or writable.
        let out = unsafe { Out::new(metadata) }?;
        let shared = DATA.get(data)?;
        let document = shared.data.metadata()?;
        let handle = Node::root_of(document).into_handle()?;
        out.set(handle)
    })
}

/// Ends this handle alone; other nodes of the tree stay valid. Handle 0 is accepted.
#[unsafe(no_mangle)]
pub extern "C" fn amd_comgr_destroy_metadata(
    metadata: amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| {
        if metadata.handle == 0 {
            return Ok(());
        }
        nodes::destroy(metadata)
    })
}

/// Gets whether a node is a string, a map or a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_kind(
    metadata: amd_comgr_metadata_node_t,
    kind: *mut amd_comgr_metadata_kind_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `kind` is null or writable.
        let out = unsafe { Out::new(kind) }?;
        nodes::peek(metadata, |node| out.set(node.kind().to_c()))
    })
}

/// Gets a scalar as text. Numbers are decimal. Booleans are `1` and `0`, but `true` and `false` in
/// version 2 code objects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_string(
    metadata: amd_comgr_metadata_node_t,
    size: *mut usize,
    string: *mut c_char,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or valid, and `string` is null or has that size.
        let out = unsafe { OutBuffer::new(size, string) }?;
        nodes::peek(metadata, |node| {
            let text = node.printed().ok_or(NOT_A_STRING)?;
            out.set_text(text);
            Ok(())
        })
    })
}

/// Gets the number of pairs in a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_map_size(
    metadata: amd_comgr_metadata_node_t,
    size: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or writable.
        let out = unsafe { Out::new(size) }?;
        nodes::peek(metadata, |node| {
            let pairs = node.pairs().ok_or(NOT_A_MAP)?;
            out.set(pairs.len())
        })
    })
}

/// Visits every pair of a map, in the order of the keys, whatever the callback returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_iterate_map_metadata(
    metadata: amd_comgr_metadata_node_t,
    callback: amd_comgr_map_callback_t,
    user_data: *mut c_void,
) -> amd_comgr_status_t {
    guard(|| {
        let callback = callback.ok_or(Null("callback"))?;
        let map = Node::get(metadata)?;
        let children = map.read().child_ids(Kind::Map).ok_or(NOT_A_MAP)?;
        map.lend_pairs(children, |key, value| {
            // SAFETY: the callback accepts `user_data`.
            unsafe { callback(key, value, user_data) };
        })
    })
}

/// Finds a key's value, or gives `ERROR`. Free the result with `amd_comgr_destroy_metadata`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_metadata_lookup(
    metadata: amd_comgr_metadata_node_t,
    key: *const c_char,
    value: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `key` is null or a C string.
        let key = unsafe { text(key, "key") }?;
        // SAFETY: `value` is null or writable.
        let out = unsafe { Out::new(value) }?;
        let map = Node::get(metadata)?;
        if map.read().kind() != Kind::Map {
            return Err(NOT_A_MAP);
        }
        let value_id = map.read().get(key.to_bytes()).ok_or(NO_SUCH_KEY)?.id;
        let handle = map.move_to(value_id).into_handle()?;
        out.set(handle)
    })
}

/// Gets the number of items in a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_get_metadata_list_size(
    metadata: amd_comgr_metadata_node_t,
    size: *mut usize,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `size` is null or writable.
        let out = unsafe { Out::new(size) }?;
        nodes::peek(metadata, |node| {
            let items = node.items().ok_or(NOT_A_LIST)?;
            out.set(items.len())
        })
    })
}

/// Gets one item of a list. Free the result with `amd_comgr_destroy_metadata`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_index_list_metadata(
    metadata: amd_comgr_metadata_node_t,
    index: usize,
    value: *mut amd_comgr_metadata_node_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: `value` is null or writable.
        let out = unsafe { Out::new(value) }?;
        let list = Node::get(metadata)?;
        let mut item_ids = list.read().child_ids(Kind::List).ok_or(NOT_A_LIST)?;
        let item_id = item_ids.nth(index).ok_or(NO_SUCH_ITEM)?;
        let handle = list.move_to(item_id).into_handle()?;
        out.set(handle)
    })
}
