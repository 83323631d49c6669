//! A set of tasks `T` that are waited for together. `Group`, `join_all` and `race` are all built on it.

use serde::{Deserialize, Serialize};

use super::mailbox::{Mailbox, Wake};
use super::wait_list::{Key, WaitList};
use crate::sync::{Guard, Lock};
use crate::value::Handle;

pub struct Group<T>(Lock<Members<T>>);

/// Which ends decide a group before all of its members have ended. The order of its variants is part of the stored format.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecidedBy {
    /// An error or a cancel.
    Failure,
    AnyEnd,
}

#[derive(Clone, Copy)]
pub enum Milestone {
    /// A deciding end has come, or no member is left.
    Decided,
    Emptied,
}

/// How a task ended, and when: `order` counts up through the run.
#[derive(Clone, Copy)]
pub(crate) struct End {
    pub(crate) order: i64,
    pub(crate) kind: EndKind,
}

/// The order of its variants is part of the stored format.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum EndKind {
    Returned,
    Failed,
    Cancelled,
}

/// A durable run saves the unfinished members with their tasks, and admits them again.
pub(crate) struct Members<T> {
    pub(crate) decided_by: DecidedBy,
    unfinished: WaitList<Handle<T>>,
    /// The lowest id of all the tasks that have been members.
    pub(crate) oldest_id: i64,
    /// The member whose end decided the group, with the number of that end.
    pub(crate) decider: Option<(i64, Handle<T>)>,
    /// Failed members are kept, because a wait may yet count as joining them.
    pub(crate) failed: Vec<Handle<T>>,
    /// Until the group is empty, a new member is cancelled too.
    pub(crate) is_cancelling: bool,
    /// For each milestone, a mailbox that is closed when the milestone is reached.
    pub(crate) latches: [Option<Handle<Mailbox<T>>>; 2],
}

impl<T: 'static> Group<T> {
    pub fn decided_by(decided_by: DecidedBy) -> Handle<Group<T>> {
        Handle::new(Group(Lock::new(Members {
            decided_by,
            unfinished: WaitList::default(),
            oldest_id: i64::MAX,
            decider: None,
            failed: Vec::new(),
            is_cancelling: false,
            latches: [None, None],
        })))
    }

    pub(crate) fn members(&self) -> Guard<'_, Members<T>> {
        self.0.lock()
    }

    /// Adds a member. Returns its key, and whether it must be cancelled.
    pub(crate) fn admit(&self, task: Handle<T>, id: i64) -> (Key, bool) {
        let mut members = self.0.lock();
        members.oldest_id = members.oldest_id.min(id);
        (members.unfinished.push(task), members.is_cancelling)
    }

    pub(crate) fn note_end(&self, key: Key, end: End, waker: &impl Wake<T>) {
        let mut members = self.0.lock();
        let Some(task) = members.unfinished.remove(key) else { return };
        members.is_cancelling &= !members.unfinished.is_empty();
        if end.kind == EndKind::Failed {
            members.failed.push(task.clone());
        }
        let decides = end.kind != EndKind::Returned || members.decided_by == DecidedBy::AnyEnd;
        let is_decider = decides && members.decider.as_ref().is_none_or(|(order, _)| end.order < *order);
        let displaced = if is_decider { members.decider.replace((end.order, task)) } else { None };
        let passed = [Milestone::Decided, Milestone::Emptied].map(|milestone| {
            if members.has_reached(milestone) { members.latches[milestone as usize].take() } else { None }
        });
        drop(members);
        // The displaced task may hold a large result, which is not freed under the lock.
        drop(displaced);
        for latch in passed.into_iter().flatten() {
            latch.note_change();
            latch.close_with(waker);
        }
    }

    /// Returns a mailbox that closes at the milestone, and the lowest id of any member, unless the milestone has been reached.
    pub(super) fn latch(&self, milestone: Milestone) -> Option<(Handle<Mailbox<T>>, i64)> {
        let mut members = self.0.lock();
        let reached = members.has_reached(milestone);
        (!reached).then(|| {
            (members.latches[milestone as usize].get_or_insert_with(Mailbox::for_end).clone(), members.oldest_id)
        })
    }

    pub(crate) fn latches(&self) -> impl Iterator<Item = Handle<Mailbox<T>>> + use<T> {
        self.0.lock().latches.clone().into_iter().flatten()
    }

    /// Whether the end of any one member closes this latch.
    pub(crate) fn ends_with_any(&self, latch: &Handle<Mailbox<T>>) -> bool {
        let members = self.0.lock();
        let decided = &members.latches[Milestone::Decided as usize];
        members.decided_by == DecidedBy::AnyEnd && decided.as_ref().is_some_and(|own| own.word() == latch.word())
    }

    pub(crate) fn unfinished(&self) -> Vec<Handle<T>> {
        self.0.lock().unfinished.iter().cloned().collect()
    }

    /// Returns a task once for each reference that the group has to it.
    pub(crate) fn held_tasks(&self) -> Vec<Handle<T>> {
        let members = self.0.lock();
        let decider = members.decider.iter().map(|(_, task)| task);
        members.unfinished.iter().chain(decider).chain(&members.failed).cloned().collect()
    }

    pub fn decider(&self) -> Option<Handle<T>> {
        self.0.lock().decider.as_ref().map(|(_, task)| task.clone())
    }

    /// Returns the members to cancel, in the order that they were added.
    pub(crate) fn begin_cancelling(&self) -> Vec<Handle<T>> {
        let mut members = self.0.lock();
        members.is_cancelling = !members.unfinished.is_empty();
        members.unfinished.iter().cloned().collect()
    }

    pub fn take_failed(&self) -> Vec<Handle<T>> {
        std::mem::take(&mut self.0.lock().failed)
    }
}

impl<T> Members<T> {
    fn has_reached(&self, milestone: Milestone) -> bool {
        self.unfinished.is_empty() || (matches!(milestone, Milestone::Decided) && self.decider.is_some())
    }
}
