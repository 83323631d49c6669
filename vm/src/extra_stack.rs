//! Runs code on a stack that is mapped for it, without leaving the thread.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::pages::{Pages, page_bytes};

/// Fails, and does not call `run`, if the system has no room for a stack of this size.
pub(crate) fn on_extra_stack<R>(bytes: usize, run: impl FnOnce() -> R) -> io::Result<R> {
    let mut stack = Pages::new(page_bytes() + bytes, libc::PROT_READ | libc::PROT_WRITE)?;
    // The lowest page is the guard.
    stack.protect(page_bytes(), libc::PROT_NONE)?;
    // SAFETY: the stack is whole pages that nothing else uses, and no panic unwinds past its top.
    let ended = unsafe { psm::on_stack(stack.start(), stack.bytes(), || catch_unwind(AssertUnwindSafe(run))) };
    Ok(ended.unwrap_or_else(|panic| resume_unwind(panic)))
}
