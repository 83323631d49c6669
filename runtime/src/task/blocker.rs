//! What a blocked task waits for, as the searches for stuck tasks and their reports see it.

use smallvec::{SmallVec, smallvec};

use super::lifecycle::Phase;
use super::record::{Mailbox, Record, Task, Wait};
use crate::value::Handle;

/// One thing that could end a wait. The task has one entry among the waiters for each.
#[derive(Clone)]
pub(crate) enum Blocker {
    Get(Handle<Mailbox>),
    Put(Handle<Mailbox>),
    Join(Handle<Task>),
}

pub(crate) type Blockers = SmallVec<[Blocker; 2]>;

impl Record {
    /// A task that is not blocked has none.
    pub(crate) fn blockers(&self) -> Blockers {
        match (self.lifecycle.phase(), &self.wait) {
            (Phase::Blocked { .. }, Wait::Get(_, mailbox)) => smallvec![Blocker::Get(mailbox.clone())],
            (Phase::Blocked { .. }, Wait::Put(_, mailbox)) => smallvec![Blocker::Put(mailbox.clone())],
            (Phase::Blocked { .. }, Wait::Join(_, task)) => smallvec![Blocker::Join(task.clone())],
            // Locks are taken in the other order elsewhere, but only by the select's own task while it runs.
            (Phase::Blocked { .. }, Wait::Select(select)) => {
                select.arms().into_iter().map(|(_, blocker)| blocker).collect()
            }
            _ => SmallVec::new(),
        }
    }
}
