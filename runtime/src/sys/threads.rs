//! Threads.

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
