//! Starts the threads that run no script, such as those that write output or answer signals.

use std::ffi::CStr;
use std::io;

use crate::sys::start_thread;

/// A larger stack allows deeper calls into the system's libraries, and counts against limits on memory for each thread.
pub(crate) const HELPER_STACK_BYTES: usize = 512 << 10;

/// Starts a detached thread. A shortage of memory is an error for the caller, and never aborts the process.
pub fn start_helper_thread(name: &'static CStr, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    start_thread(name, HELPER_STACK_BYTES, |_| body())
}
