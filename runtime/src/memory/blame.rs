//! Which task to name when memory runs out.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use crate::failure::Site;

/// The task that a thread is working for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskLabel {
    pub(crate) task: i64,
    pub(crate) spawned_at: Site,
}

/// One thread's [`TaskLabel`]. Others can read it, since the allocation that fails may be that of a thread with no task.
#[derive(Default)]
pub(crate) struct LabelSlot {
    /// It is zero until the slot is first set. No task has that id.
    task: AtomicI64,
    spawned_at: AtomicU32,
}

thread_local! {
    static OWN_SLOT: Cell<Option<NonNull<LabelSlot>>> = const { Cell::new(None) };
}

impl TaskLabel {
    pub(crate) fn current() -> Option<TaskLabel> {
        // SAFETY: only `LabelSlot::while_own` stores a pointer, and it removes that before its borrow of the slot ends.
        unsafe { OWN_SLOT.get()?.as_ref() }.get()
    }
}

impl LabelSlot {
    pub(crate) fn new(blame: Option<TaskLabel>) -> LabelSlot {
        let slot = LabelSlot::default();
        if let Some(blame) = blame {
            slot.set(blame);
        }
        slot
    }

    #[inline(always)]
    pub(crate) fn set(&self, blame: TaskLabel) {
        self.task.store(blame.task, Relaxed);
        self.spawned_at.store(blame.spawned_at.0, Relaxed);
    }

    /// It reads until it gets the same twice, so as not to pair one task's id with the next one's site.
    pub(crate) fn get(&self) -> Option<TaskLabel> {
        let read = || TaskLabel { task: self.task.load(Relaxed), spawned_at: Site(self.spawned_at.load(Relaxed)) };
        loop {
            let blame = read();
            if blame == read() {
                return (blame.task != 0).then_some(blame);
            }
        }
    }

    /// Has [`TaskLabel::current`] read this slot on the calling thread while `body` runs.
    pub(crate) fn while_own<T>(&self, body: impl FnOnce() -> T) -> T {
        struct Restore(Option<NonNull<LabelSlot>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                OWN_SLOT.set(self.0);
            }
        }
        let _restore = Restore(OWN_SLOT.replace(Some(NonNull::from(self))));
        body()
    }
}
