//! The thread that commits the checkpoints of a durable run, writes their journals, and looks for messages.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::durable::format::{Head, JOURNAL, OUTCOME, to_bytes};
use crate::durable::{Commit, Outcome, Store, StoreError};
use crate::io::journal::{Piece, find_ends};
use crate::memory::start_helper_thread;
use crate::scheduler::shared::Shared;
use crate::scheduler::shared::durable::{Checkpoint, Job};
use crate::scheduler::shared::idle::Notice;

/// How often the store is asked for messages: their delay, against waking up for nothing.
const POLL_PERIOD: Duration = Duration::from_millis(50);

struct Committer {
    shared: Arc<Shared>,
    store: Store,
    /// The id of the last message that has been handed to the workers, and of the last that has been removed.
    found: i64,
    removed: i64,
    has_journal: bool,
    has_committed: bool,
}

/// The messages that are queued already are handed over before this returns, so that a cancel comes before any turn.
pub(super) fn start(shared: Arc<Shared>, store: Store, delivered: i64) -> Result<mpsc::Sender<Job>, StoreError> {
    let (sender, jobs) = mpsc::channel();
    let mut committer =
        Committer { shared, store, found: delivered, removed: delivered, has_journal: false, has_committed: false };
    committer.poll()?;
    let started: io::Result<()> = start_helper_thread(c"committer", move || {
        if let Err(error) = committer.serve(&jobs) {
            committer.fail(&error);
        }
    });
    Ok(started.map(|()| sender)?)
}

impl Committer {
    fn serve(&mut self, jobs: &Receiver<Job>) -> Result<(), StoreError> {
        let mut polled_at = Instant::now();
        loop {
            match jobs.recv_timeout(POLL_PERIOD) {
                Ok(Job::Checkpoint(checkpoint)) => self.commit(checkpoint)?,
                Ok(Job::End(outcome, head, _done)) => {
                    // A failure is reported before the run is told that all has been done.
                    self.end(&outcome, head).unwrap_or_else(|error| self.fail(&error));
                    return Ok(());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if polled_at.elapsed() >= POLL_PERIOD {
                polled_at = Instant::now();
                self.poll()?;
            }
        }
    }

    fn fail(&self, error: &StoreError) {
        let path = self.store.path().display();
        let message = format!(
            "error: cannot commit a checkpoint to {path}: {error}\nnote: the last checkpoint is whole, and the program can go on from there\n"
        );
        self.shared.fail_store(message);
    }

    fn poll(&mut self) -> Result<(), StoreError> {
        let messages = self.store.messages_after(self.found)?;
        if let Some(&(last, _)) = messages.last() {
            self.found = last;
            self.shared.durable().messages.lock().extend(messages);
            self.shared.post(Notice::Messages);
        }
        Ok(())
    }

    fn commit(&mut self, checkpoint: Checkpoint) -> Result<(), StoreError> {
        let Checkpoint { commit, pieces, head, waiters } = checkpoint;
        let changes_files = pieces.iter().any(|piece| !piece.entry.is_output());
        let is_written = self.commit_with_journal(commit, pieces, &head)?;
        // An effect may rename a file, after which a resume could not tell that the file has its bytes.
        self.clear_journal(is_written && changes_files)?;
        self.shared.durable().pacing.note_commit(head.sequence);
        // A worker also learns from this that it may take the next checkpoint.
        self.shared.post(Notice::WakeAll(waiters));
        self.clear_journal(is_written)?;
        self.shared.durable().pacing.note_settled(head.sequence);
        Ok(())
    }

    /// Returns whether all of the journal has arrived.
    fn commit_with_journal(
        &mut self,
        mut commit: Commit,
        mut pieces: Vec<Piece>,
        head: &Head,
    ) -> Result<bool, StoreError> {
        find_ends(&mut pieces);
        if !pieces.is_empty() {
            commit.put(JOURNAL, to_bytes(&Vec::from_iter(pieces.iter().map(|piece| &piece.entry))));
        } else if self.has_journal {
            commit.writes.insert(JOURNAL, None);
        }
        self.has_journal = !pieces.is_empty();
        self.store.commit(&commit, head.sequence, (head.delivered > self.removed).then_some(head.delivered))?;
        self.removed = head.delivered;
        self.has_committed = true;
        Ok(self.shared.write_journal(&pieces))
    }

    fn clear_journal(&mut self, is_written: bool) -> Result<(), StoreError> {
        if is_written && std::mem::take(&mut self.has_journal) { self.store.clear_journal() } else { Ok(()) }
    }

    fn end(&mut self, outcome: &Outcome, head: Head) -> Result<(), StoreError> {
        let mut pieces = self.shared.durable().journal.take();
        let committed = self.shared.durable().pacing.committed();
        if let Outcome::Failed { .. } = outcome {
            // The last checkpoint stays, and a resume would write to the files again.
            pieces.retain(|piece| piece.entry.is_output());
            self.shared.write_journal(&pieces);
            let mut commit = Commit::default();
            commit.put(OUTCOME, to_bytes(outcome));
            return if self.has_committed { self.store.commit(&commit, committed, None) } else { Ok(()) };
        }
        let head = Head { sequence: committed + 1, ..head };
        let commit = Commit::last(head.clone(), &self.shared.durable().launch, outcome);
        let is_written = self.commit_with_journal(commit, pieces, &head)?;
        self.clear_journal(is_written)?;
        self.store.shrink();
        Ok(())
    }
}
