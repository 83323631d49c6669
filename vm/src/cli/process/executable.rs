//! The path by which the process was started.
#![cfg_attr(target_os = "linux", expect(unsafe_code, reason = "only the C library can read the auxiliary vector"))]

use std::io;
use std::path::PathBuf;

/// Returns the path that the system was asked to run, which is what a script with `#!` gets as its own. It may be a
/// symbolic link. Unlike the first argument, it has the folder in which a search of `PATH` has found it.
pub(crate) fn executed_path() -> io::Result<PathBuf> {
    #[cfg(target_os = "linux")]
    {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;

        // SAFETY: `getauxval` takes no pointer.
        let address = unsafe { libc::getauxval(libc::AT_EXECFN) } as usize;
        if address != 0 {
            // SAFETY: the kernel has put a path and a zero at this address, in the first stack, which is never unmapped.
            let path = unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(address)) };
            return Ok(OsStr::from_bytes(path.to_bytes()).into());
        }
    }
    std::env::current_exe()
}
