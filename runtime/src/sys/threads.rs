//! Threads that start without a hidden cost, and a barrier across all threads.
//!
//! A thread of the standard library maps a second stack for signals once it runs, and aborts the process if there is no
//! room for that. These threads take all that they need before they start, so a shortage is an error for the caller.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::null_mut;
use std::sync::LazyLock;

/// The sole right to join a thread. Dropping the handle detaches the thread.
pub(crate) struct JoinHandle(libc::pthread_t);

// SAFETY: a `pthread_t` is an identifier, with which any thread may join or detach the thread that it names.
unsafe impl Send for JoinHandle {}

/// What a new thread is given.
struct Start {
    name: &'static CStr,
    body: Box<dyn FnOnce(JoinHandle) + Send>,
}

/// Starts a thread that runs `body`. The thread receives its own handle, so that it can decide as it ends whether
/// anyone should wait for it. A panic in `body` aborts the process.
pub(crate) fn start_thread(
    name: &'static CStr,
    stack_bytes: usize,
    body: impl FnOnce(JoinHandle) + Send + 'static,
) -> io::Result<()> {
    let refusal = || io::Error::other("the system cannot start another thread");
    let mut attributes = MaybeUninit::uninit();
    // SAFETY: `pthread_attr_init` writes one attribute object, and is given room for one.
    if unsafe { libc::pthread_attr_init(attributes.as_mut_ptr()) } != 0 {
        return Err(refusal());
    }
    let start = Box::into_raw(Box::new(Start { name, body: Box::new(body) }));
    let mut thread = MaybeUninit::uninit();
    // SAFETY: the attributes have been initialised, and are not used after they are destroyed. `enter` expects a
    // pointer from `Box<Start>`, whose contents are `Send` and `'static`.
    let error = unsafe {
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack_bytes);
        let error = libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), enter, start.cast());
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        error
    };
    if error != 0 {
        // SAFETY: the pointer came from `Box::into_raw`, and no thread has started that could take the box.
        drop(unsafe { Box::from_raw(start) });
        return Err(refusal());
    }
    Ok(())
}

extern "C" fn enter(start: *mut c_void) -> *mut c_void {
    // SAFETY: only `start_thread` names this function, and it passes a `Box<Start>` that it gives up to this thread.
    let Start { name, body } = *unsafe { Box::from_raw(start.cast::<Start>()) };
    // SAFETY: `pthread_self` takes no argument, and cannot fail.
    let handle = JoinHandle(unsafe { libc::pthread_self() });
    handle.set_name(name);
    body(handle);
    null_mut()
}

impl JoinHandle {
    /// Waits until the thread has ended. On that thread itself, this only detaches it.
    pub(crate) fn join(self) {
        let handle = ManuallyDrop::new(self);
        // SAFETY: the thread was created joinable and has only this handle, so it has not been joined or detached.
        if unsafe { libc::pthread_join(handle.0, null_mut()) } != 0 {
            drop(ManuallyDrop::into_inner(handle));
        }
    }

    #[cfg(target_os = "linux")]
    fn set_name(&self, name: &CStr) {
        // SAFETY: the identifier is valid while its handle exists, and the call copies the name up to its final zero.
        unsafe { libc::pthread_setname_np(self.0, name.as_ptr()) };
    }

    #[cfg(not(target_os = "linux"))]
    fn set_name(&self, _: &CStr) {}
}

impl Drop for JoinHandle {
    fn drop(&mut self) {
        // SAFETY: the thread was created joinable and has only this handle, which a successful join does not drop.
        unsafe { libc::pthread_detach(self.0) };
    }
}

/// A memory barrier that one thread imposes on all the others, so that they need no fence of their own.
#[cfg(target_os = "linux")]
pub(crate) mod barrier {
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;

    fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: `membarrier` takes no pointer, and changes no memory.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }

    /// Returns whether [`on_every_thread`] may be used. The first call is instant while the process has one thread, and
    /// takes milliseconds once it has more.
    pub(crate) fn register() -> bool {
        membarrier(REGISTER_PRIVATE_EXPEDITED)
    }

    /// Returns once every thread of the process has passed a full barrier. [`register`] must have succeeded, after
    /// which the system call fails only while the kernel is short of memory.
    pub(crate) fn on_every_thread() {
        while !membarrier(PRIVATE_EXPEDITED) {
            std::thread::yield_now();
        }
    }
}

/// Other systems have no such barrier, so registration fails.
#[cfg(not(target_os = "linux"))]
pub(crate) mod barrier {
    pub(crate) fn register() -> bool {
        false
    }

    pub(crate) fn on_every_thread() {}
}

/// Returns how many cores the process could use when this was first called. Finding that out reads several files.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}
