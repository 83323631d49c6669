//! The state that the threads of a durable run have in common.
//!
//! A worker *takes* a checkpoint between two turns, while the others stand still. The committer, which is a thread of its
//! own, then *commits* it, writes its journal, and wakes the tasks that have waited for it. One checkpoint is on its way at
//! a time, so the next serves all the tasks that have come meanwhile.

pub(crate) mod notes;
pub(crate) mod pacing;
mod world;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use self::notes::Notes;
use self::pacing::Pacing;
use self::world::World;
use super::{ExitState, Shared};
use crate::durable::format::{Head, Message, TaskNotes};
use crate::durable::save::Saver;
use crate::durable::{Commit, DurableProgram, Launch, Outcome, Records};
use crate::failure::Failure;
use crate::io::journal::{Journal, Piece};
use crate::io::{self, Clock};
use crate::task::Task;
use crate::task::record::RegistryEntry;
use crate::value::{Handle, Value};

/// A wall clock that is far off must not make the run's clock overflow. This is a century.
const LONGEST_DOWNTIME_MS: i64 = 100 * 365 * 86_400_000;

pub(crate) struct Durable {
    pub(crate) program: Arc<dyn DurableProgram>,
    pub(crate) launch: Launch,
    pub(crate) journal: Arc<Journal>,
    pub(crate) world: World,
    pub(crate) pacing: Pacing,
    pub(crate) notes: Notes,
    /// This is locked from the start of a checkpoint until that is with the committer.
    pub(crate) writer: Mutex<Writer>,
    /// The task that computes the constants, until a worker has taken it.
    pub(crate) initialiser: Mutex<Option<Handle<Task>>>,
    /// Nothing else runs while the constants are computed, and nothing is saved.
    pub(crate) is_starting: AtomicBool,
    /// What the committer has found in the store, with the ids.
    pub(crate) messages: Mutex<VecDeque<(i64, Message)>>,
    /// The id of the last message that a worker has delivered.
    pub(crate) delivered: AtomicI64,
    pub(crate) is_cancelled: AtomicBool,
    pub(crate) has_failed: AtomicBool,
    pub(crate) resumes: AtomicI64,
    /// The values that restored frames borrow.
    pub(crate) lenders: Mutex<Vec<Value>>,
}

pub(crate) struct Writer {
    pub(crate) saver: Saver,
    pub(crate) destination: Destination,
}

pub(crate) enum Destination {
    /// The run only looks at a snapshot, or has yet to start, or is over.
    Nowhere,
    Committer(mpsc::Sender<Job>),
    /// A simulation keeps its store in memory.
    Memory(Records),
}

pub(crate) enum Job {
    Checkpoint(Checkpoint),
    /// The run has ended in this way. The sender is dropped when all has been done.
    End(Outcome, Head, mpsc::Sender<()>),
}

pub(crate) struct Checkpoint {
    pub(crate) commit: Commit,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) head: Head,
    pub(crate) waiters: Vec<RegistryEntry>,
}

pub(crate) struct DurableSetup {
    pub(crate) program: Arc<dyn DurableProgram>,
    pub(crate) launch: Launch,
    /// The head of the checkpoint that the run goes on from, if there is one.
    pub(crate) head: Option<Head>,
}

impl DurableSetup {
    /// Returns a clock that counts the time for which the program was down. It never goes back, as the wall clock may.
    pub(super) fn clock(&self) -> Option<Clock> {
        let head = self.head.as_ref()?;
        let down_ms = Clock::start(false).unix_ms().saturating_sub(head.unix_ms).clamp(0, LONGEST_DOWNTIME_MS);
        Some(Clock::starting_at(head.now + down_ms as u64 * 1_000_000))
    }
}

impl Shared {
    pub(crate) fn durable(&self) -> &Durable {
        self.durable.as_ref().expect("the run is durable")
    }

    /// Writes output that the journal has held back.
    pub(crate) fn release_output(&self, destination: io::Destination, bytes: &[u8]) {
        self.check_output(self.reporter.output.release(destination, bytes));
    }

    pub(crate) fn has_store(&self) -> bool {
        self.durable.is_some() && !self.mode.is_simulated
    }

    /// Writes the journal of a checkpoint that has been committed, and returns whether all of it has arrived.
    pub(crate) fn write_journal(&self, pieces: &[Piece]) -> bool {
        let written =
            self.durable().journal.write(pieces, |destination, bytes| self.release_output(destination, bytes));
        let report = |failure: Failure| self.fail_store(format!("error: {}\n", failure.error().message));
        written.map_err(report).is_ok_and(|is_whole| is_whole && self.reporter.output.check().is_ok())
    }

    /// Ends the run with status 1, even if it has ended otherwise already.
    pub(crate) fn fail_store(&self, message: String) {
        self.reporter.output.report_at_once(message);
        if let Some(durable) = &self.durable {
            durable.has_failed.store(true, Relaxed);
        }
        self.end(ExitState::StoreFailed);
    }
}

impl Durable {
    pub(super) fn new(DurableSetup { program, launch, .. }: DurableSetup) -> Durable {
        Durable {
            writer: Mutex::new(Writer { saver: Saver::new(program.schema()), destination: Destination::Nowhere }),
            program,
            launch,
            journal: Arc::default(),
            has_failed: false.into(),
            world: World::default(),
            pacing: Pacing::default(),
            notes: Notes::default(),
            initialiser: Mutex::default(),
            is_starting: true.into(),
            messages: Mutex::default(),
            delivered: 0.into(),
            is_cancelled: false.into(),
            resumes: 0.into(),
            lenders: Mutex::default(),
        }
    }

    pub(super) fn release_values(&self) {
        let values = (std::mem::take(&mut *self.lenders.lock()), self.initialiser.lock().take());
        drop(values);
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.is_starting.load(Relaxed)
    }

    /// Whether plain code should pause, so that a checkpoint can be taken.
    #[inline]
    pub(crate) fn wants_pause(&self) -> bool {
        self.pacing.is_due() || self.world.is_stopping()
    }

    #[cold]
    pub(crate) fn note_spawn(&self, task: &Task) {
        let entry = task.lock().entry();
        self.notes.add(task.id(), entry, TaskNotes::default());
    }

    #[cold]
    pub(crate) fn note_end(&self, task: &Handle<Task>) {
        task.note_change();
        self.notes.remove(task.id());
        self.pacing.note_work();
    }

    /// Must follow each pause of a task, and each change that makes it ready.
    #[cold]
    pub(crate) fn note_move(&self, task: &Handle<Task>) {
        task.note_change();
        self.notes.stamp(task.id());
        self.pacing.note_work();
    }
}
