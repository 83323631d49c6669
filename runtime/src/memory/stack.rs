//! Native stacks: how large those of workers are, and extra ones for deep recursion.

use std::io;
use std::thread;

use super::exhausted;
use super::limits::resident_limit;
use crate::sys::{check_mappable, mapping_limit};

/// The size of a worker's stack where no limit applies. The stack must hold the deepest recursion that scripts are
/// promised, and only the part in use takes memory.
const MAX_BYTES: usize = 144 << 20;

/// A worker does not start with a smaller stack than this.
const MIN_BYTES: usize = 4 << 20;

/// What a new thread maps besides its stack. The standard library aborts if it cannot have that.
const THREAD_OVERHEAD_BYTES: usize = 256 << 10;

/// A stack takes at most one in this many bytes of memory, so that a few runaway recursions overflow before they fill
/// it.
const SHARE_OF_MEMORY: usize = 6;

/// Where even unused pages count against a limit, a stack takes at most one in this many bytes of that limit. A
/// larger stack allows deeper recursion, and fewer workers.
const SHARE_OF_MAPPINGS: usize = 24;

/// The size of the workers' stacks in one run. All have the same, since a task may move while it is deep in calls.
#[derive(Clone, Copy)]
pub(crate) struct StackSize(usize);

impl StackSize {
    /// Returns the largest size that fits the limits and can be mapped at present.
    pub(crate) fn choose() -> StackSize {
        let mappable = mapping_limit().unwrap_or(usize::MAX);
        let mut bytes = MAX_BYTES.min(resident_limit() / SHARE_OF_MEMORY).min(mappable / SHARE_OF_MAPPINGS);
        while bytes > MIN_BYTES && check_mappable(bytes + THREAD_OVERHEAD_BYTES).is_err() {
            bytes /= 2;
        }
        StackSize((bytes >> 20 << 20).max(MIN_BYTES))
    }

    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// Returns how many such stacks leave two thirds of what may be mapped to the heap.
    pub(crate) fn most_threads(self) -> usize {
        mapping_limit().map_or(usize::MAX, |limit| (limit / 3 / self.0).max(1))
    }

    /// Returns the builder of a worker's thread, or fails if its stack could not be mapped.
    pub(crate) fn thread(self) -> io::Result<thread::Builder> {
        check_mappable(self.0 + THREAD_OVERHEAD_BYTES)?;
        Ok(thread::Builder::new().name("worker".into()).stack_size(self.0))
    }
}

/// Runs one level of a recursion of the runtime's own, on a new segment of stack if this one is nearly used up.
pub fn with_spare_stack<R>(level: impl FnOnce() -> R) -> R {
    const NEEDED_BYTES: usize = 64 << 10;
    const SEGMENT_BYTES: usize = 4 << 20;
    if stacker::remaining_stack().is_some_and(|left| left >= NEEDED_BYTES) {
        return level();
    }
    on_extra_stack(SEGMENT_BYTES, level).unwrap_or_else(|_| exhausted())
}

/// Runs code on a stack that is mapped for it, without leaving the thread. Fails without calling `run` if the
/// system cannot map the stack.
pub fn on_extra_stack<R>(bytes: usize, run: impl FnOnce() -> R) -> io::Result<R> {
    check_mappable(bytes + THREAD_OVERHEAD_BYTES)?;
    Ok(stacker::grow(bytes, run))
}
