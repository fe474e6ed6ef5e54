//! The keys and values that this thread's innermost `iterate_map_metadata` is lending to its callback.
//!
//! Nearly all metadata calls are about those, and this answers them without the table's lock.
//! The table has them too, for other threads and for callbacks further in.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use super::objects::NODES;
use offloadkit_core::code_object::metadata::{Document, NodeId, NodeRef};

/// It points at the document that [`lend`] has put in the table, and is set only while that runs.
#[derive(Clone, Copy)]
struct Visit {
    first_handle: u64,
    count: u64,
    first_node: NodeRef<'static>,
    document: *const Document,
}

const NO_VISIT: Visit = Visit {
    first_handle: 0,
    count: 0,
    first_node: NodeRef::NOWHERE,
    document: ptr::null(),
};

thread_local! {
    static VISIT: Cell<Visit> = const { Cell::new(NO_VISIT) };
}

/// Puts the outer visit back.
struct Restore {
    own_handle: u64,
    outer: Visit,
}

impl Drop for Restore {
    fn drop(&mut self) {
        // Fibers end visits out of order, and then any saved one may be over. The table still answers for the rest.
        VISIT.set(if VISIT.get().first_handle == self.own_handle {
            self.outer
        } else {
            NO_VISIT
        });
    }
}

/// Gives `borrow` a handle for each of `nodes`.
#[inline]
pub fn lend(
    owner: Arc<Document>,
    nodes: Range<NodeId>,
    borrow: impl FnOnce(Range<u64>),
) -> offloadkit_core::Result<()> {
    // A caller can destroy only a handle that has its slot to itself.
    assert!(nodes.len() > 1);
    let document = Arc::as_ptr(&owner);
    let lent = NODES.lend_parts(owner, nodes.clone())?;
    // SAFETY: the reference is not truly static, but `Restore` takes it away before `lent` lets the document go.
    let first_node = unsafe { &*document }.node(nodes.start);
    let count = nodes.len() as u64;
    let outer = VISIT.replace(Visit {
        first_handle: lent.handle,
        count,
        first_node,
        document,
    });
    let _restore = Restore {
        own_handle: lent.handle,
        outer,
    };
    borrow(lent.handle..lent.handle + count);
    Ok(())
}

#[inline(always)]
fn find(handle: u64) -> Option<(Visit, NodeId)> {
    let visit = VISIT.get();
    let distance = handle.wrapping_sub(visit.first_handle);
    (distance < visit.count).then(|| (visit, visit.first_node.id + distance as NodeId))
}

/// Hands `look` back if the handle is not being lent.
#[inline(always)]
pub fn peek<R, F: FnOnce(NodeRef<'_>) -> R>(handle: u64, look: F) -> Result<R, F> {
    match find(handle) {
        Some((visit, id)) => Ok(look(visit.first_node.at(id))),
        None => Err(look),
    }
}

#[inline(always)]
pub fn shared(handle: u64) -> Option<(Arc<Document>, NodeId)> {
    let (visit, id) = find(handle)?;
    // SAFETY: only a visit in progress has handles to find, and the table counts a reference for as long.
    let borrowed = ManuallyDrop::new(unsafe { Arc::from_raw(visit.document) });
    Some((Arc::clone(&borrowed), id))
}
