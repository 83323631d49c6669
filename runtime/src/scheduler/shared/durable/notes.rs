//! What a durable run knows of each unfinished task. It is kept beside the task's record, so that other runs need no room
//! for it.

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};

use crate::durable::format::TaskNotes;
use crate::task::record::RegistryEntry;

#[derive(Default)]
pub(crate) struct Notes(Mutex<AllNotes>);

#[derive(Default)]
pub(crate) struct AllNotes {
    pub(crate) by_id: HashMap<i64, TaskNotes>,
    /// The tasks that no checkpoint has saved yet, some of which have ended.
    pub(crate) unsaved: Vec<(i64, RegistryEntry)>,
    /// The tasks that were a part of a `durable.once` at a crash, until each has passed a gate.
    pub(crate) interrupted: HashSet<i64>,
    last_stamp: u64,
}

impl Notes {
    pub(crate) fn lock(&self) -> MutexGuard<'_, AllNotes> {
        self.0.lock()
    }

    pub(crate) fn add(&self, id: i64, entry: RegistryEntry, notes: TaskNotes) {
        let all = &mut *self.lock();
        all.last_stamp += 1;
        all.by_id.insert(id, TaskNotes { stamp: all.last_stamp, ..notes });
        all.unsaved.push((id, entry));
    }

    pub(super) fn stamp(&self, id: i64) {
        let all = &mut *self.lock();
        all.last_stamp += 1;
        if let Some(notes) = all.by_id.get_mut(&id) {
            notes.stamp = all.last_stamp;
        }
    }

    pub(crate) fn get(&self, id: i64) -> TaskNotes {
        self.lock().by_id.get(&id).copied().unwrap_or_default()
    }

    pub(crate) fn change(&self, id: i64, change: impl FnOnce(&mut TaskNotes)) {
        if let Some(notes) = self.lock().by_id.get_mut(&id) {
            change(notes);
        }
    }

    pub(crate) fn remove(&self, id: i64) {
        self.lock().by_id.remove(&id);
    }
}
