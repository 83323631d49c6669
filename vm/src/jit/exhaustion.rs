//! The end of the process when there is no room for code, or for a frame that must go on.

use std::alloc::{Layout, handle_alloc_error};

/// Ends the process as a failed allocation of this size does.
#[cold]
pub(super) fn out_of_memory(bytes: usize) -> ! {
    handle_alloc_error(Layout::array::<u8>(bytes).unwrap_or(Layout::new::<u8>()))
}
