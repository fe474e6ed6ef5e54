//! The handles of metadata nodes. Each stands for a document and an index into it.
//!
//! Nearly all metadata calls come from a callback of `amd_comgr_iterate_map_metadata`, and are
//! about the keys and values that it was lent. So each thread remembers its innermost such *visit*,
//! and answers those calls without the table's lock. The table has the lent handles too, for other
//! threads, and for the callbacks of visits further in.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::{iter, ptr};

use offloadkit_comgr::{Error, Result};
use offloadkit_core::code_object::metadata::{Document, NodeId, NodeRef};

use super::abi::amd_comgr_metadata_node_t as NodeHandle;
use crate::handles::{Handles, Kind, MOST_SPAN};

const ROOT: NodeId = 0;
const BAD_HANDLE: Error = Error::invalid_argument(c"the metadata handle is not valid");

static NODES: Handles<Document> = Handles::new(Kind::MetadataNode);

thread_local! {
    static VISIT: Cell<Visit> = const { Cell::new(Visit::NONE) };
}

/// A place in a document, which it keeps alive.
pub struct Node {
    document: Arc<Document>,
    id: NodeId,
}

impl Node {
    /// The root of a new document.
    pub fn root_of(document: Document) -> Self {
        let document = Arc::new(document);
        Self { document, id: ROOT }
    }

    /// The node that a handle stands for. [`peek`] is cheaper, where it will do.
    #[inline(always)]
    pub fn get(handle: NodeHandle) -> Result<Self> {
        let visit = VISIT.get();
        if let Some(id) = visit.node_id(handle) {
            // SAFETY: only a visit in progress has nodes, and the table keeps its document for as
            // long. That reference is the table's, so it is not dropped here.
            let borrowed = ManuallyDrop::new(unsafe { Arc::from_raw(visit.document) });
            let document = Arc::clone(&borrowed);
            return Ok(Self { document, id });
        }
        let (document, id) = NODES.get_part(handle.handle).ok_or(BAD_HANDLE)?;
        Ok(Self { document, id })
    }

    /// What the node holds.
    #[inline]
    pub fn read(&self) -> NodeRef<'_> {
        self.document.node(self.id)
    }

    /// Another node of the same document.
    #[inline]
    pub fn move_to(self, id: NodeId) -> Self {
        Self { id, ..self }
    }

    /// Gives the node a handle, which lasts until it is [destroyed](destroy).
    #[inline]
    pub fn into_handle(self) -> Result<NodeHandle> {
        let handle = NODES.insert_part(self.document, self.id)?;
        Ok(NodeHandle { handle })
    }

    /// Calls `visit` with handles for each key and its value, which last until it returns.
    ///
    /// `children` are this map's keys and values, in turn.
    #[inline]
    pub fn lend_pairs(
        self,
        children: Range<NodeId>,
        mut visit: impl FnMut(NodeHandle, NodeHandle),
    ) -> Result<()> {
        // One slot of the table lends only so many handles, so a large map takes several runs.
        let run_starts = children.clone().step_by(MOST_SPAN as usize);
        // The last run gets our own reference, so a small map counts no new one.
        let documents = iter::repeat_n(self.document, run_starts.len());
        for (document, start) in documents.zip(run_starts) {
            let end = children.end.min(start + MOST_SPAN);
            lend_run(document, start..end, &mut visit)?;
        }
        Ok(())
    }
}

/// Ends a handle that [`Node::into_handle`] gave.
#[inline]
pub fn destroy(handle: NodeHandle) -> Result<()> {
    if NODES.remove(handle.handle) {
        Ok(())
    } else {
        Err(BAD_HANDLE)
    }
}

/// Looks at a node, and counts no reference if it is lent. No lock is held while `look` runs, since
/// that writes to the caller's memory, and a fault there may be handled by a call to us.
#[inline(always)]
pub fn peek<R>(handle: NodeHandle, look: impl FnOnce(NodeRef<'_>) -> Result<R>) -> Result<R> {
    let visit = VISIT.get();
    match visit.node_id(handle) {
        Some(id) => look(visit.first_node.at(id)),
        None => peek_in_table(handle, look),
    }
}

/// Kept out of line, so that the path for lent nodes stays short.
#[inline(never)]
fn peek_in_table<R>(handle: NodeHandle, look: impl FnOnce(NodeRef<'_>) -> Result<R>) -> Result<R> {
    let (document, id) = NODES.get_part(handle.handle).ok_or(BAD_HANDLE)?;
    look(document.node(id))
}

/// Consecutive nodes that are being lent under consecutive handles.
///
/// It points into a document that [`lend_run`] keeps in the table, and is in [`VISIT`] only while
/// that function runs.
#[derive(Clone, Copy)]
struct Visit {
    first_handle: u64,
    count: u64,
    first_node: NodeRef<'static>,
    document: *const Document,
}

impl Visit {
    /// It lends no handle, so its pointers are never followed.
    const NONE: Self = Self {
        first_handle: 0,
        count: 0,
        first_node: NodeRef::NOWHERE,
        document: ptr::null(),
    };

    /// The node that `handle` stands for, if it is one of this visit's.
    #[inline(always)]
    fn node_id(&self, handle: NodeHandle) -> Option<NodeId> {
        // A handle below the first wraps around, and so fails the same test as one past the last.
        let distance = handle.handle.wrapping_sub(self.first_handle);
        if distance >= self.count {
            return None;
        }
        Some(self.first_node.id + distance as NodeId)
    }
}

/// Makes a visit this thread's innermost one, until it is dropped.
struct ActiveVisit {
    first_handle: u64,
    outer: Visit,
}

impl ActiveVisit {
    #[inline]
    fn begin(visit: Visit) -> Self {
        Self {
            first_handle: visit.first_handle,
            outer: VISIT.replace(visit),
        }
    }
}

impl Drop for ActiveVisit {
    #[inline]
    fn drop(&mut self) {
        let is_innermost = VISIT.get().first_handle == self.first_handle;
        // Fibers can end visits out of order, and then the outer one may be over already. Having no
        // visit is always safe, since the table answers for those that go on.
        let next = if is_innermost {
            self.outer
        } else {
            Visit::NONE
        };
        VISIT.set(next);
    }
}

/// Lends up to [`MOST_SPAN`] nodes, which are keys and values in turn.
#[inline]
fn lend_run(
    owner: Arc<Document>,
    nodes: Range<NodeId>,
    visit: &mut impl FnMut(NodeHandle, NodeHandle),
) -> Result<()> {
    // The table lets a caller destroy only a handle that has a slot to itself. With two or more in
    // this slot, the callback cannot free the document under us.
    assert!(nodes.len() > 1);
    let count = nodes.len() as u64;
    let document = Arc::as_ptr(&owner);
    let lent = NODES.lend_parts(owner, nodes.clone())?;

    // SAFETY: `lent` keeps the document alive. The reference is not truly static, but `_active` is
    // dropped before `lent`, and takes it out of `VISIT`.
    let borrowed: &'static Document = unsafe { &*document };
    let _active = ActiveVisit::begin(Visit {
        first_handle: lent.handle,
        count,
        first_node: borrowed.node(nodes.start),
        document,
    });

    for handle in (lent.handle..lent.handle + count).step_by(2) {
        let key = NodeHandle { handle };
        let value = NodeHandle { handle: handle + 1 };
        visit(key, value);
    }
    Ok(())
}
