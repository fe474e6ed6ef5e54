//! The system's allocator, but without `posix_memalign` for blocks of a large alignment.
//!
//! Before glibc 2.38 that call cannot reuse a block that it gave out, once small ones lie around it.
//! zlib's state is such a block, so each member of a wheel could cost another 47 KB.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

/// `malloc` gives this alignment by itself.
const NATURAL: usize = align_of::<libc::max_align_t>();

pub struct Allocator;

/// A naturally aligned block that has room for `layout`, with the block's own address just before.
fn enclosing(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().checked_add(layout.align())?, NATURAL).ok()
}

// SAFETY: each block is the system's own, or an aligned part of one that is freed with it.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= NATURAL {
            // SAFETY: the caller's promises are passed on.
            return unsafe { System.alloc(layout) };
        }
        // SAFETY: an enclosing block is never empty.
        let block =
            enclosing(layout).map_or(ptr::null_mut(), |whole| unsafe { System.alloc(whole) });
        if block.is_null() {
            return block;
        }
        let padding = layout.align() - block.addr() % layout.align();
        // SAFETY: the padding is a multiple of `NATURAL`, so it holds an address, and is at most the extra room.
        unsafe {
            let aligned = block.add(padding);
            aligned.cast::<*mut u8>().sub(1).write(block);
            aligned
        }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if layout.align() <= NATURAL {
            // SAFETY: the caller's promises are passed on.
            return unsafe { System.dealloc(start, layout) };
        }
        // SAFETY: `alloc` made the enclosing block, and wrote its address there.
        unsafe {
            let block = start.cast::<*mut u8>().sub(1).read();
            System.dealloc(block, enclosing(layout).unwrap_unchecked());
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= NATURAL {
            // SAFETY: the caller's promises are passed on.
            return unsafe { System.alloc_zeroed(layout) };
        }
        // SAFETY: a block that is not null has that size.
        unsafe {
            let start = self.alloc(layout);
            if !start.is_null() {
                start.write_bytes(0, layout.size());
            }
            start
        }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        if layout.align() <= NATURAL {
            // SAFETY: the caller's promises are passed on.
            return unsafe { System.realloc(start, layout, new_size) };
        }
        // SAFETY: the caller vouches for the old block and the new size, and both blocks hold what is copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(start, layout.size().min(new_size));
                self.dealloc(start, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(256))]
    struct Aligned(usize);

    #[test]
    fn a_vector_keeps_its_alignment_and_items_as_it_grows_and_shrinks() {
        const COUNT: usize = 100;
        let mut items = Vec::new();
        for number in 0..COUNT {
            items.push(Aligned(number));
            items.shrink_to_fit();
            assert!(items.as_ptr().is_aligned());
        }
        assert_eq!(items, Vec::from_iter((0..COUNT).map(Aligned)));
    }
}
