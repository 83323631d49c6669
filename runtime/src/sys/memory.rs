//! The limits on the process's memory, and the pages of its stacks.

use std::io;
use std::ptr::null_mut;

/// Returns the most bytes that the process may map, used or not, if `ulimit -v` or `ulimit -d` sets a limit.
/// This allocates nothing, so the allocator can use it to set itself up.
pub fn mapping_limit() -> Option<usize> {
    let soft_limit = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `getrlimit` writes one `rlimit`, and is given the address of one.
        unsafe { libc::getrlimit(resource, &mut limit) };
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
    };
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().filter_map(soft_limit).min()
}

/// Returns the bytes of physical memory that the machine has.
pub(crate) fn machine_memory() -> Option<usize> {
    // SAFETY: `sysconf` takes no pointer, and changes nothing.
    let setting = |name| usize::try_from(unsafe { libc::sysconf(name) }).ok();
    setting(libc::_SC_PHYS_PAGES)?.checked_mul(setting(libc::_SC_PAGESIZE)?)
}

/// Fails if the system would refuse to map this many more bytes.
pub(crate) fn check_mappable(bytes: usize) -> io::Result<()> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: without `MAP_FIXED` the system chooses an unused address, so no existing mapping changes.
    let trial = unsafe { libc::mmap(null_mut(), bytes, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0) };
    if trial == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the range is exactly the trial mapping, whose address has not left this function.
    unsafe { libc::munmap(trial, bytes) };
    Ok(())
}

/// Hands back to the system the pages of stack that deeper calls on this thread have used.
#[inline(never)]
pub(crate) fn release_unused_stack() {
    /// The margin is a multiple of every page size, and more than the frames of the calls that this function makes.
    const MARGIN: usize = 64 << 10;
    let Some(left) = stacker::remaining_stack() else { return };
    let here = std::ptr::from_ref(&left).addr();
    let start = (here - left + MARGIN).next_multiple_of(MARGIN);
    let end = (here - MARGIN) / MARGIN * MARGIN;
    if start < end {
        // SAFETY: the range is within this thread's stack and below every frame in use, so nothing reads it before
        // writing it.
        unsafe { libc::madvise(start as *mut libc::c_void, end - start, libc::MADV_DONTNEED) };
    }
}
