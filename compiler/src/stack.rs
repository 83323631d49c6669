//! The compiler's stack, which grows by segments as its passes recurse.
//!
//! Each recursion whose depth a script can choose goes through [`deeper`]. The rest follow the nesting of brackets or of
//! types, or drop a tree, and so fit in [`SPARE_BYTES`].

use std::cell::Cell;

/// Calls a function on a new stack of so many bytes. If the system has none to give, it does not return.
pub type NewStack = fn(usize, &mut dyn FnMut());

/// Only the pages in use cost memory. Larger segments would be changed less often, and need more address space.
const SEGMENT_BYTES: usize = 12 << 20;
/// A segment with less than this left is full.
const SPARE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
struct Segment {
    /// The segment is full when the stack has grown below this address.
    limit: usize,
    new_stack: NewStack,
}

thread_local! {
    static CURRENT: Cell<Option<Segment>> = const { Cell::new(None) };
}

/// Runs a pass on a new segment, so that it does not matter how small the caller's stack is.
pub(crate) fn on_segment<R>(new_stack: NewStack, pass: impl FnOnce() -> R) -> R {
    let (outer, mut pass, mut result) = (CURRENT.get(), Some(pass), None);
    new_stack(SEGMENT_BYTES, &mut || {
        CURRENT.set(Some(Segment { limit: stack_address() - (SEGMENT_BYTES - SPARE_BYTES), new_stack }));
        result = pass.take().map(|pass| pass());
    });
    CURRENT.set(outer);
    result.expect("a new stack calls its function once")
}

/// Runs one level of a recursion, on a new segment if this one is full.
#[inline(never)]
pub(crate) fn deeper<R>(level: impl FnOnce() -> R) -> R {
    match CURRENT.get() {
        Some(Segment { limit, new_stack }) if stack_address() < limit => on_segment(new_stack, level),
        _ => level(),
    }
}

#[inline(always)]
fn stack_address() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}
