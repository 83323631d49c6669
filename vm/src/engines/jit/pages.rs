//! Memory that comes straight from the system, for machine code.

use std::io;
use std::ptr::null_mut;

use libc::c_int;

/// A private mapping, which is unmapped when it is dropped.
pub(super) struct Pages {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a mapping belongs to the process and not to a thread, and this value is its only owner.
unsafe impl Send for Pages {}

pub(super) fn page_bytes() -> usize {
    // SAFETY: `sysconf` takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Pages {
    /// Maps zeroed pages, enough for this many bytes.
    pub(super) fn new(bytes: usize, protection: c_int) -> io::Result<Pages> {
        let bytes = bytes.next_multiple_of(page_bytes());
        // SAFETY: without `MAP_FIXED`, the system chooses addresses that are not in use.
        let start =
            unsafe { libc::mmap(null_mut(), bytes, protection, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0) };
        if start == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Pages { start: start.cast(), bytes })
        }
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.start
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Changes the protection of the pages that hold the first `bytes`.
    pub(super) fn protect(&mut self, bytes: usize, protection: c_int) -> io::Result<()> {
        // SAFETY: the range is within this mapping, and no reference points into that.
        let status = unsafe { libc::mprotect(self.start.cast(), bytes.min(self.bytes), protection) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Puts these pages in the place of those at `target`, whose owner then owns them. Another thread that touches the place meanwhile
    /// waits in its page fault, since the system holds the lock of the address space for the whole move.
    ///
    /// # Safety
    /// The caller owns the pages at `target`, and every byte of them that is in use has the same value here.
    #[cfg(target_os = "linux")]
    pub(super) unsafe fn replace(self, target: *mut u8) -> io::Result<()> {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: this mapping is given up, and whoever uses the target finds the same bytes there.
        if unsafe { libc::mremap(self.start.cast(), self.bytes, self.bytes, flags, target) } == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        std::mem::forget(self);
        Ok(())
    }

    /// Other systems cannot move pages, so the interpreter runs scripts there.
    ///
    /// # Safety
    /// It does nothing.
    #[cfg(not(target_os = "linux"))]
    pub(super) unsafe fn replace(self, _: *mut u8) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this value owns the mapping.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}
