//! The objects through which one task can reach another, and the references that each of them holds.

use crate::task::record::{Record, Wait, Watcher};
use crate::task::{Blocker, Cell, Group, Mailbox, Task};
use crate::value::{Container, Handle, Reach, SharedRef, ValueRef, Word};

/// A reference to a shared object. Any other kind of handle is left closed, so whatever it holds seems to be held from
/// outside. That can hide a stuck task, and never makes one.
pub(super) enum Object {
    Container(Container),
    Mailbox(Handle<Mailbox>),
    Cell(Handle<Cell>),
    Group(Handle<Group>),
    Task(Handle<Task>),
}

/// The references that one task or object has been found to hold, each with the address that it points to.
#[derive(Default)]
pub(super) struct Holdings {
    pub(super) found: Vec<(Word, Object)>,
    pub(super) reach: Reach,
    /// Whether any handle has been left closed.
    pub(super) has_closed_handle: bool,
}

impl Object {
    fn of(shared: SharedRef<'_>) -> Option<Object> {
        (shared.container().map(Object::Container))
            .or_else(|| shared.handle().map(Object::Mailbox))
            .or_else(|| shared.handle().map(Object::Task))
            .or_else(|| shared.handle().map(Object::Cell))
            .or_else(|| shared.handle().map(Object::Group))
    }

    /// Returns how many references the object has, this one included.
    pub(super) fn references(&self) -> i64 {
        match self {
            Object::Container(container) => container.references(),
            Object::Mailbox(mailbox) => mailbox.references(),
            Object::Cell(cell) => cell.references(),
            Object::Group(group) => group.references(),
            Object::Task(task) => task.references(),
        }
    }
}

impl Holdings {
    /// Adds what a paused task holds in its frames, its wait and its watchers.
    pub(super) fn add_task(&mut self, record: &Record) {
        for state in record.frames() {
            for (_, value) in state.variables().filter(|(variable, _)| !variable.is_borrowed) {
                self.add_value(value);
            }
        }
        self.reach.forget_opened();
        match &record.wait {
            Wait::Get(_, mailbox) | Wait::Put(_, mailbox) => self.add_mailbox(mailbox),
            Wait::Join(_, task) => self.add_handle(task),
            Wait::Select(select) => {
                for mailbox in select.mailboxes() {
                    self.add_mailbox(&mailbox);
                }
                for (_, blocker) in select.arms() {
                    if let Blocker::Join(task) = blocker {
                        self.add_handle(&task);
                    }
                }
            }
            _ => {}
        }
        let Some(watchers) = &record.watchers else { return };
        if let Some(latch) = &watchers.latch {
            self.add_mailbox(latch);
        }
        for watcher in &watchers.list {
            match watcher {
                Watcher::Exits(exits, _) => self.add_mailbox(exits),
                Watcher::Group(_, group) => self.found.push((group.word(), Object::Group(group.clone()))),
                Watcher::Callback(_) => {}
            }
        }
    }

    /// Adds what the holder of an object can get out of it. From a task's handle, that is only the result.
    pub(super) fn add_contents(&mut self, object: &Object) {
        match object {
            Object::Container(container) => {
                let mut reach = std::mem::take(&mut self.reach);
                reach.open(container, |shared| self.add_shared(shared));
                self.reach = reach;
            }
            Object::Mailbox(mailbox) => mailbox.for_each_message(|message| self.add_value(message)),
            Object::Cell(cell) => cell.peek(|value| self.add_value(value)),
            Object::Group(group) => {
                for member in &group.held_tasks() {
                    self.add_handle(member);
                }
                for latch in group.latches() {
                    self.add_mailbox(&latch);
                }
            }
            Object::Task(task) => {
                let record = task.lock();
                if let (Some(_), Some(result)) = (record.end(), &record.message) {
                    self.add_value(result.borrow());
                }
            }
        }
    }

    pub(super) fn add_value(&mut self, value: ValueRef<'_>) {
        let mut reach = std::mem::take(&mut self.reach);
        reach.follow(value, |shared| self.add_shared(shared));
        self.reach = reach;
    }

    fn add_shared(&mut self, shared: SharedRef<'_>) {
        match Object::of(shared) {
            Some(object) => self.found.push((shared.word(), object)),
            None => self.has_closed_handle |= shared.is_handle(),
        }
    }

    fn add_mailbox(&mut self, mailbox: &Handle<Mailbox>) {
        self.found.push((mailbox.word(), Object::Mailbox(mailbox.clone())));
    }

    fn add_handle(&mut self, task: &Handle<Task>) {
        self.found.push((task.word(), Object::Task(task.clone())));
    }
}
