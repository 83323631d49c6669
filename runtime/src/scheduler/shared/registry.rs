//! The unfinished tasks that one worker has spawned. Each task remembers its index.

use super::paged::Paged;
use crate::task::Task;
use crate::value::Handle;

#[derive(Default)]
pub(crate) struct TaskRegistry {
    entries: Paged<Option<Handle<Task>>>,
    vacant: Paged<u32>,
}

impl TaskRegistry {
    /// Lists the task that `create` makes for an index.
    #[inline]
    pub(crate) fn insert(&mut self, create: impl FnOnce(u32) -> Handle<Task>) -> Handle<Task> {
        let index = self.vacant.pop_back().unwrap_or_else(|| {
            self.entries.push_back(None);
            self.entries.len() as u32 - 1
        });
        self.entries[index as usize].insert(create(index)).clone()
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: u32) -> Option<Handle<Task>> {
        self.vacant.push_back(index);
        self.entries[index as usize].take()
    }

    pub(super) fn get(&self, index: u32) -> Option<Handle<Task>> {
        if index as usize >= self.entries.len() { None } else { self.entries[index as usize].clone() }
    }

    pub(super) fn tasks(&self) -> impl Iterator<Item = &Handle<Task>> {
        (0..self.entries.len()).filter_map(|index| self.entries[index].as_ref())
    }
}
