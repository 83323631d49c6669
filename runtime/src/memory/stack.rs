//! Native stacks: how large they are, and how their pages go back to the system.

use std::io;
use std::ptr::null_mut;
use std::thread;

use super::{exhausted, limits};

/// A worker's stack where there is room. Only the part in use takes memory, and it must hold the deepest recursion
/// that scripts are promised.
const MAX_BYTES: usize = 144 << 20;

/// A worker does not start with less.
const MIN_BYTES: usize = 4 << 20;

/// What a new thread maps besides its stack. The standard library aborts if it cannot have that.
const THREAD_OVERHEAD_BYTES: usize = 256 << 10;

/// A stack takes at most this part of the memory, so that a few runaway recursions overflow before they fill it.
const SHARE_OF_MEMORY: usize = 6;

/// Where even unused pages count against a limit, a stack takes at most this part of it. More allows deeper
/// recursion, and fewer workers.
const SHARE_OF_MAPPINGS: usize = 24;

/// The size of the workers' stacks in one run. All have the same, since a task may move while it is deep in calls.
#[derive(Clone, Copy)]
pub(crate) struct StackSize(usize);

impl StackSize {
    /// The largest that fits the limits, and for which there is room now.
    pub(crate) fn choose() -> StackSize {
        let mappable = limits::mapping_limit().unwrap_or(usize::MAX);
        let mut bytes = MAX_BYTES.min(limits::resident_limit() / SHARE_OF_MEMORY).min(mappable / SHARE_OF_MAPPINGS);
        while bytes > MIN_BYTES && check_mappable(bytes + THREAD_OVERHEAD_BYTES).is_err() {
            bytes /= 2;
        }
        StackSize((bytes >> 20 << 20).max(MIN_BYTES))
    }

    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// How many such stacks leave two thirds of what may be mapped to the heap.
    pub(crate) fn most_threads(self) -> usize {
        limits::mapping_limit().map_or(usize::MAX, |limit| (limit / 3 / self.0).max(1))
    }

    /// Fails if there is no room for one more worker.
    pub(crate) fn thread(self) -> io::Result<thread::Builder> {
        check_mappable(self.0 + THREAD_OVERHEAD_BYTES)?;
        Ok(thread::Builder::new().name("worker".into()).stack_size(self.0))
    }
}

/// Runs one level of a recursion of the runtime's own, on a new piece of stack if this one is nearly used up.
pub(crate) fn with_spare_stack<R>(level: impl FnOnce() -> R) -> R {
    const NEEDED_BYTES: usize = 64 << 10;
    const PIECE_BYTES: usize = 4 << 20;
    if stacker::remaining_stack().is_some_and(|left| left >= NEEDED_BYTES) {
        return level();
    }
    on_extra_stack(PIECE_BYTES, level).unwrap_or_else(|_| exhausted())
}

/// Runs code on a stack that is mapped for it, without leaving the thread. It fails, and does not call `run`, if the
/// system has no room for that.
pub fn on_extra_stack<R>(bytes: usize, run: impl FnOnce() -> R) -> io::Result<R> {
    check_mappable(bytes + THREAD_OVERHEAD_BYTES)?;
    Ok(stacker::grow(bytes, run))
}

/// Fails if the system would refuse to map this much more.
fn check_mappable(bytes: usize) -> io::Result<()> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the system chooses an unused address for the mapping, and nothing else learns of it before it is removed.
    unsafe {
        let trial = libc::mmap(null_mut(), bytes, access, flags, -1, 0);
        if trial == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        libc::munmap(trial, bytes);
    }
    Ok(())
}

/// Gives back the pages that deeper calls on this thread have used.
#[inline(never)]
pub(crate) fn release_unused_stack() {
    /// It is a multiple of every page size, and more than the frames of the calls below.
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
