//! What happens when the runtime cannot map memory that it must have, such as a stack or a page for code.
//!
//! That is treated as a failed allocation. Nothing unwinds, since it may come in the middle of any change to a value.

use std::alloc::{Layout, handle_alloc_error};
use std::sync::OnceLock;

static HANDLER: OnceLock<fn() -> !> = OnceLock::new();

/// Sets how the process ends when memory runs out. Only the owner of the process's allocator calls this.
pub fn on_exhaustion(handler: fn() -> !) {
    HANDLER.get_or_init(|| handler);
}

/// Ends the process by the handler, or else as Rust does when an allocation fails.
#[cold]
pub fn exhausted() -> ! {
    match HANDLER.get() {
        Some(handler) => handler(),
        None => handle_alloc_error(Layout::new::<[u8; 4096]>()),
    }
}
