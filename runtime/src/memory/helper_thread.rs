//! Starts the threads that run no script, such as those that make blocking calls or answer signals.
//!
//! A thread of the standard library maps a second stack for signals once it runs, and aborts the process if there is no
//! room for that. These threads take all that they need before they start, so a shortage is an error for the caller.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;

/// More leaves room for deeper calls into the system's libraries, and counts against limits on memory for each thread.
pub(crate) const HELPER_STACK_BYTES: usize = 512 << 10;

struct Start {
    name: &'static CStr,
    body: Box<dyn FnOnce() + Send>,
}

/// Nobody joins the thread.
pub(crate) fn start_helper_thread(name: &'static CStr, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let start = Box::into_raw(Box::new(Start { name, body: Box::new(body) }));
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the attributes are used only after they have been initialised, and `run` gets the box that it expects.
    let error = unsafe {
        let mut error = libc::pthread_attr_init(attributes.as_mut_ptr());
        if error == 0 {
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), HELPER_STACK_BYTES);
            libc::pthread_attr_setdetachstate(attributes.as_mut_ptr(), libc::PTHREAD_CREATE_DETACHED);
            error = libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), run, start.cast());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        error
    };
    if error == 0 {
        return Ok(());
    }
    // SAFETY: no thread has started, so the box is still ours.
    drop(unsafe { Box::from_raw(start) });
    Err(io::Error::other("the system cannot start another thread"))
}

extern "C" fn run(start: *mut c_void) -> *mut c_void {
    // SAFETY: `start_helper_thread` leaked this box for this thread alone.
    let Start { name, body } = *unsafe { Box::from_raw(start.cast::<Start>()) };
    set_name(name);
    body();
    std::ptr::null_mut()
}

#[cfg(target_os = "linux")]
fn set_name(name: &CStr) {
    // SAFETY: the name ends with a zero, and the call copies it.
    unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) };
}

#[cfg(not(target_os = "linux"))]
fn set_name(_: &CStr) {}
