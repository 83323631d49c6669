//! A worker's side of a durable run.
//!
//! | File | Job |
//! |---|---|
//! | `mod.rs` | What the running task asks of the run: gates, inboxes and `once`. |
//! | `checkpoint.rs` | Takes a checkpoint between two turns. |
//! | `restore.rs` | Starts the run, from nothing or from a snapshot. |
//! | `delivery.rs` | Carries out what `vm durable send` and `vm durable cancel` have queued. |

pub(in crate::scheduler) mod checkpoint;
pub(super) mod delivery;
pub(in crate::scheduler) mod restore;

use std::sync::atomic::Ordering::Relaxed;

use super::Worker;
use crate::failure::{Failure, Fallible, Site};
use crate::scheduler::shared::durable::Durable;
use crate::task::checkpoint::{finish_checkpoint, wait_for_checkpoint};
use crate::task::{CheckpointWait, Kind, Progress, Task};
use crate::value::{Handle, ShapeRef, Value};

/// These methods are for the running task. In a run that is not durable, none of them waits.
impl Worker {
    #[inline]
    pub(super) fn durable(&self) -> Option<&Durable> {
        self.shared().durable.as_deref()
    }

    #[inline]
    pub fn is_durable(&self) -> bool {
        self.durable().is_some()
    }

    /// Whether the task is the one that computes the constants of a durable run, which may not pause.
    #[inline]
    pub fn is_initialiser(&self) -> bool {
        self.durable().is_some_and(Durable::is_starting)
    }

    /// Returns how often the program has been resumed.
    pub fn resumes(&self) -> i64 {
        self.durable().map_or(0, |durable| durable.resumes.load(Relaxed))
    }

    /// Pauses plain code if a checkpoint waits for that. The task then goes on before any other.
    #[inline]
    pub fn pause_for_checkpoint(&mut self) -> Progress<()> {
        let is_wanted = self.durable().is_some_and(|durable| durable.wants_pause() && !durable.is_starting());
        match &mut self.observer {
            Some(observer) if is_wanted => observer.keep_turn(),
            _ => Progress::Ready(()),
        }
    }

    /// Waits until a checkpoint that holds the task as it is now has been committed.
    pub fn checkpoint(&mut self) -> Progress<()> {
        let Some(durable) = self.durable().filter(|durable| !durable.is_starting()) else { return Progress::Ready(()) };
        let sequence = durable.pacing.request(self.current.task().lock().entry());
        wait_for_checkpoint(self, sequence)
    }

    pub fn finish_checkpoint(&mut self) -> Progress<CheckpointWait> {
        finish_checkpoint(self, self.durable().map_or(0, |durable| durable.pacing.committed()))
    }

    /// Returns true once, if a crash has come while the task was a part of a `durable.once`.
    pub fn take_interruption(&mut self) -> bool {
        self.durable().is_some_and(|durable| durable.notes.lock().interrupted.remove(&self.current.id()))
    }

    /// Has a resume cancel the running task, and all that it spawns, for as long as it is unfinished.
    pub fn begin_once(&self) {
        let id = self.current.id();
        if let Some(durable) = self.durable() {
            durable.notes.change(id, |notes| notes.once = Some(id));
        }
    }

    #[cold]
    pub(super) fn pass_on_once(&self, child: &Task) {
        if let Some(durable) = self.durable()
            && let once @ Some(_) = durable.notes.get(self.current.id()).once
        {
            durable.notes.change(child.id(), |notes| notes.once = once);
        }
    }

    /// Whether the failure that has left `main` is the cancel that `vm durable cancel` has asked for.
    pub(super) fn is_cancelled_from_outside(&self, failure: &Failure) -> bool {
        failure.is_cancel() && self.durable().is_some_and(|durable| durable.is_cancelled.load(Relaxed))
    }

    /// Leaves a number for the call behind a gate. It is saved with the task.
    pub fn set_mark(&self, mark: Option<u64>) {
        if let Some(durable) = self.durable() {
            durable.notes.change(self.current.id(), |notes| notes.mark = mark);
        }
    }

    #[inline]
    pub fn mark(&self) -> Option<u64> {
        self.durable()?.notes.get(self.current.id()).mark
    }

    /// Whether some file lacks bytes that wait for a checkpoint.
    pub fn has_unwritten_files(&self) -> bool {
        self.durable().is_some_and(|durable| durable.journal.has_file_pieces())
    }

    /// Has the next checkpoint append to a file, which a resume then does not repeat.
    pub fn append_with_checkpoint(&self, path: &str, bytes: &[u8]) {
        if let Some(durable) = self.durable() {
            durable.journal.add_append(self.current.id(), path, bytes);
        }
    }

    pub fn finish_append(&self, path: &str) -> Fallible<()> {
        self.durable().map_or(Ok(()), |durable| durable.journal.finish_append(self.current.id(), path))
    }

    /// Returns the mailbox of this name, which has the shape `shape`.
    pub fn inbox(&self, name: &str, shape: ShapeRef, made_at: Site) -> Fallible<Value> {
        let mut inboxes = self.shared().inboxes.lock();
        if let Some(open) = inboxes.get(name) {
            let known = open.borrow().shape();
            let mismatch =
                || format!("the inbox {name:?} is open as a `{}`, and not as a `{}`", known.name, shape.name);
            return if known == shape { Ok(open.clone()) } else { Err(Failure::new("state", mismatch())) };
        }
        let mailbox = Value::handle(shape, Handle::new(self.new_mailbox(Kind::Mailbox, usize::MAX, made_at)));
        inboxes.add(name.into(), mailbox.clone());
        Ok(mailbox)
    }
}
