//! The start and the end of a durable run, and the monitor's part in it.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

use super::{Engine, Options, Run, committer};
use crate::durable::{DurableProgram, Launch, LoadError, Outcome, Records, Snapshot, Store, StoreError};
use crate::failure::Failure;
use crate::fiber::State;
use crate::io::child::kill_recorded;
use crate::io::journal::FULL_BYTES;
use crate::scheduler::shared::durable::pacing::Activity;
use crate::scheduler::shared::durable::{Destination, Durable, Job};
use crate::scheduler::shared::idle::Notice;
use crate::scheduler::shared::task_status::{TaskStatus, status_of};
use crate::scheduler::shared::{DurableSetup, ExitState, Shared};
use crate::scheduler::worker::durable::checkpoint::{head, hurry};
use crate::scheduler::worker::durable::restore::{Purpose, prepare_initialiser, restore};

/// What makes a run durable.
pub struct Durability<'a> {
    pub program: Arc<dyn DurableProgram>,
    pub launch: Launch,
    /// Only a simulated run has no store, and crashes instead.
    pub store: Option<Store>,
    /// Without this, the run starts from `main`.
    pub snapshot: Option<&'a Snapshot>,
}

#[derive(Debug)]
pub enum StartError {
    Load(LoadError),
    Store(StoreError),
    /// The run could not have its poller or a thread.
    Scheduler(io::Error),
    /// The writes to files that the checkpoint holds could not be made.
    Journal(Failure),
}

impl Run {
    /// A refusal comes before anything is changed.
    pub fn durable(
        engine: Arc<dyn Engine>,
        main: State,
        options: Options,
        durability: Durability<'_>,
    ) -> Result<Run, StartError> {
        let Durability { program, launch, store, snapshot } = durability;
        let setup = DurableSetup { program, launch, head: snapshot.map(|snapshot| snapshot.head.clone()) };
        let run = Run::with(engine, snapshot.is_none().then_some(main), options, Some(setup))
            .map_err(StartError::Scheduler)?;
        let shared = run.first_worker.shared();
        let durable = shared.durable();
        if let Some(snapshot) = snapshot {
            restore(&run.first_worker, durable, snapshot, Purpose::Run).map_err(StartError::Load)?;
        }
        prepare_initialiser(durable);
        let destination = match store {
            Some(store) => start_committer(shared, durable, store, snapshot)?,
            None => Destination::Memory(Records::new()),
        };
        durable.writer.lock().destination = destination;
        Ok(run)
    }

    /// Loads a snapshot without running or opening anything, and describes at most this many of its tasks.
    pub fn look_at(
        engine: Arc<dyn Engine>,
        program: Arc<dyn DurableProgram>,
        snapshot: &Snapshot,
        most_tasks: usize,
    ) -> Result<Vec<TaskStatus>, StartError> {
        let setup = DurableSetup { program, launch: Launch::default(), head: Some(snapshot.head.clone()) };
        let options = Options { tear_down: true, ..Options::default() };
        let run = Run::with(engine, None, options, Some(setup)).map_err(StartError::Scheduler)?;
        let shared = run.first_worker.shared();
        let durable = shared.durable();
        let mut tasks = restore(&run.first_worker, durable, snapshot, Purpose::Look).map_err(StartError::Load)?;
        tasks.sort_by_key(|each| each.task.id());
        tasks.truncate(most_tasks);
        Ok(status_of(shared, &tasks))
    }
}

fn start_committer(
    shared: &Arc<Shared>,
    durable: &Durable,
    mut store: Store,
    snapshot: Option<&Snapshot>,
) -> Result<Destination, StartError> {
    store.connect().map_err(StartError::Store)?;
    kill_recorded(&store.children());
    shared.io.children.record_in(store.children());
    if let Some(snapshot) = snapshot {
        let print = |destination, bytes: &[u8]| shared.release_output(destination, bytes);
        durable.journal.repeat(&snapshot.journal, print).map_err(StartError::Journal)?;
    }
    shared.listen_for_signals();
    let committer = committer::start(shared.clone(), store, durable.delivered.load(Relaxed));
    committer.map(Destination::Committer).map_err(StartError::Store)
}

/// Tells from the workers' counters whether a whole period has passed without a turn.
#[derive(Default)]
pub(super) struct Pacer {
    switches: u64,
}

impl Pacer {
    /// Does one period's work. Returns false while the workers stand still, which the monitor must not take for long turns.
    pub(super) fn tick(&mut self, shared: &Shared, durable: &Durable) -> bool {
        if durable.is_starting() || durable.world.is_stopping() {
            return false;
        }
        let switches = shared.slots().map(|slot| slot.counters.switches.get()).sum();
        let is_unchanged = std::mem::replace(&mut self.switches, switches) == switches;
        let are_all_idle = shared.slots().all(|slot| slot.is_idle.load(Relaxed));
        if is_unchanged && !are_all_idle {
            durable.pacing.note_work();
        }
        let activity = if is_unchanged && are_all_idle { Activity::Idle } else { Activity::Busy };
        let is_journal_full = durable.journal.bytes() >= FULL_BYTES;
        if durable.pacing.tick(activity, is_journal_full) {
            call_worker(shared);
        }
        !is_journal_full
    }
}

/// Makes some worker come to a safepoint.
pub(super) fn call_worker(shared: &Shared) {
    hurry(shared);
    shared.post(Notice::CheckPlanned);
}

/// Records how the run has ended, and writes the last of its journal if it has finished. Returns whether it has
/// failed, and has left a checkpoint.
pub(super) fn conclude(shared: &Shared, durable: &Durable) -> bool {
    let failed = |cause: String| Some(Outcome::Failed { cause });
    let message = || shared.reporter.verdict().and_then(|verdict| verdict.message.clone());
    let outcome = match shared.exit_state().expect("the run is over") {
        ExitState::Complete | ExitState::BackgroundLeft | ExitState::Exited(0) => {
            Some(Outcome::Finished { was_cancelled: durable.is_cancelled.load(Relaxed) })
        }
        // A program that has been cancelled is not to go on, however it has ended.
        ExitState::MainFailed | ExitState::Exited(_) | ExitState::Deadlock if durable.is_cancelled.load(Relaxed) => {
            Some(Outcome::Finished { was_cancelled: true })
        }
        ExitState::MainFailed => failed(format!("an error has left `main`: {}", message().unwrap_or_default())),
        ExitState::Exited(status) => failed(format!("it has exited with status {status}")),
        ExitState::Deadlock => failed("its tasks are in a deadlock".into()),
        _ => None,
    };
    let has_failed =
        matches!(outcome, Some(Outcome::Failed { .. })) || shared.exit_state() == Some(ExitState::ReaderLeft);
    let destination = std::mem::replace(&mut durable.writer.lock().destination, Destination::Nowhere);
    match (destination, outcome) {
        (Destination::Committer(committer), Some(outcome)) => {
            let (done, is_done) = mpsc::channel();
            _ = committer.send(Job::End(outcome, head(shared, durable, 0), done));
            _ = is_done.recv();
        }
        (Destination::Memory(_), _) => _ = shared.write_journal(&durable.journal.take()),
        _ => {}
    }
    has_failed && durable.pacing.committed() > 0
}
