//! Whether a task keeps the program alive, and the tasks that follow another in that because they do its work.

use super::Worker;
use crate::task::{Role, Task};
use crate::value::Handle;

impl Worker {
    /// Takes a task out of the foreground, together with its delegates and theirs.
    pub fn leave_foreground(&mut self, task: &Handle<Task>, role: Role) {
        task.set_role(self, role);
        let mut pending = task.take_delegates();
        while let Some((entry, id)) = pending.pop() {
            if let Some(delegate) = self.shared().task_at(entry).filter(|found| found.id() == id) {
                delegate.note_change();
                delegate.set_role(self, Role::Background);
                pending.append(&mut delegate.take_delegates());
            }
        }
    }

    /// Has a task that was just spawned keep the program alive for exactly as long as the running task would.
    pub fn add_delegate(&mut self, delegate: &Handle<Task>) {
        let listed = (delegate.lock().entry(), delegate.id());
        let mut record = self.current.task().lock();
        if record.role == Role::Foreground {
            record.watchers.get_or_insert_default().delegates.push(listed);
        } else {
            drop(record);
            self.leave_foreground(delegate, Role::Background);
        }
    }

    /// The running task's delegates must all have ended.
    pub fn forget_delegates(&mut self) {
        self.current.task().take_delegates();
    }
}
