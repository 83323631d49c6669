//! Which task a thread is working for, so that it can be named when memory runs out.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use crate::failure::Site;

/// What a report needs in order to name a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskLabel {
    pub(crate) id: i64,
    pub(crate) spawned_at: Site,
}

/// One thread's [`TaskLabel`]. Others can read it, since the allocation that fails may be that of a thread with no task.
/// A worker writes it at every switch, so it has its cache lines to itself.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct LabelSlot {
    /// The id is zero until the slot is first set. No task has that id.
    id: AtomicI64,
    spawned_at: AtomicU32,
}

thread_local! {
    /// A destructor would have to be registered on first use, which allocates, and the first use may come when memory has
    /// run out. [`LabelSlot::while_own`] leaves nothing here to drop.
    static OWN_SLOT: ManuallyDrop<Cell<Option<Arc<LabelSlot>>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

fn replace_own_slot(slot: Option<Arc<LabelSlot>>) -> Option<Arc<LabelSlot>> {
    OWN_SLOT.with(|own| own.replace(slot))
}

impl TaskLabel {
    pub(crate) fn current() -> Option<TaskLabel> {
        let slot = replace_own_slot(None)?;
        let label = slot.get();
        replace_own_slot(Some(slot));
        label
    }
}

impl LabelSlot {
    pub(crate) fn new(label: Option<TaskLabel>) -> Arc<LabelSlot> {
        let slot = Arc::<LabelSlot>::default();
        if let Some(label) = label {
            slot.set(label);
        }
        slot
    }

    #[inline(always)]
    pub(crate) fn set(&self, label: TaskLabel) {
        self.id.store(label.id, Relaxed);
        self.spawned_at.store(label.spawned_at.0, Relaxed);
    }

    /// Reads until it gets the same label twice, so as not to pair one task's id with the next one's site.
    pub(crate) fn get(&self) -> Option<TaskLabel> {
        let read = || TaskLabel { id: self.id.load(Relaxed), spawned_at: Site(self.spawned_at.load(Relaxed)) };
        loop {
            let label = read();
            if label == read() {
                return (label.id != 0).then_some(label);
            }
        }
    }

    /// Has [`TaskLabel::current`] read this slot on the calling thread while `body` runs.
    pub(crate) fn while_own<T>(self: &Arc<Self>, body: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<LabelSlot>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                replace_own_slot(self.0.take());
            }
        }
        let _restore = Restore(replace_own_slot(Some(self.clone())));
        body()
    }
}
