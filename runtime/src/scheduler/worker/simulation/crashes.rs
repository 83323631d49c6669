//! `--crashes`: a simulated run that is durable, and that crashes between two turns where its choices say.
//!
//! The store is in memory, and a commit takes no time. A crash frees every task with all that it holds, and loads the last
//! checkpoint as a new process would. The clock, the network and the files go on as they were.

use crate::choices::Question;
use crate::durable::save::Saver;
use crate::durable::{LoadError, Snapshot};
use crate::io::journal::{FULL_BYTES, find_ends};
use crate::rng::Rng;
use crate::scheduler::shared::durable::{Destination, Durable};
use crate::scheduler::shared::idle::Notice;
use crate::scheduler::worker::Dispatcher;
use crate::scheduler::worker::durable::checkpoint::take_checkpoint;
use crate::scheduler::worker::durable::restore::{Purpose, prepare_initialiser, restore};

/// A run crashes at one in 2, 4, 8 … or 2 to this power of its turns, as their number is not known.
const MAX_RARITY_BITS: u64 = 12;

/// A run crashes at most this often, so that it ends.
const MAX_CRASHES: u64 = 8;

/// A checkpoint that no task waits for is up to this many times as likely as a crash.
const SAVES_PER_CRASH: u64 = 2;

/// Where a seed puts its crashes.
#[derive(Default)]
pub(super) struct Crashes {
    /// The rarity, and how many crashes are left.
    plan: Option<(u64, u64)>,
    pub(super) count: u64,
}

/// What happens between two turns.
#[derive(PartialEq, Eq)]
pub(super) enum Interlude {
    Nothing,
    Crash,
}

impl Crashes {
    fn draw(&mut self, question: Question, rng: &mut Rng) -> u64 {
        let (rarity, left) =
            self.plan.get_or_insert_with(|| (2 << rng.below(MAX_RARITY_BITS), 1 + rng.below(MAX_CRASHES)));
        let is_crash = question == Question::Crash;
        let is_drawn = *left > 0 && rng.below(*rarity) < if is_crash { 1 } else { SAVES_PER_CRASH };
        *left -= u64::from(is_drawn && is_crash);
        is_drawn.into()
    }

    /// Takes a checkpoint or not, and says whether the caller must crash. `last` is the task that has just had a turn.
    pub(super) fn choose(&mut self, worker: &Dispatcher, durable: &Durable, last: i64) -> Interlude {
        let choices = &worker.shared().simulation().choices;
        let mut ask = |question| choices.choose(question, last as u64, |rng| self.draw(question, rng)) != 0;
        let is_first = durable.pacing.is_due();
        let (saves, crashes) = if is_first { (true, false) } else { (ask(Question::Save), ask(Question::Crash)) };
        if saves || durable.journal.bytes() >= FULL_BYTES || (durable.pacing.has_waiters() && !crashes) {
            save(worker, durable);
        }
        if !crashes || worker.shared().exit_state().is_some() {
            return Interlude::Nothing;
        }
        self.count += 1;
        Interlude::Crash
    }
}

pub(super) fn save(worker: &Dispatcher, durable: &Durable) {
    let (shared, mut writer) = (&**worker.shared(), durable.writer.lock());
    let Some(mut checkpoint) = take_checkpoint(shared, durable, &mut writer) else { return };
    if let Destination::Memory(records) = &mut writer.destination {
        checkpoint.commit.apply_to(records);
    }
    drop(writer);
    find_ends(&mut checkpoint.pieces);
    shared.write_journal(&checkpoint.pieces);
    durable.pacing.note_commit(checkpoint.head.sequence);
    worker.act_on(Notice::WakeAll(checkpoint.waiters));
}

pub(super) fn crash(worker: &Dispatcher, durable: &Durable) {
    let (shared, mut writer) = (&**worker.shared(), durable.writer.lock());
    writer.saver = Saver::new(durable.program.schema());
    let Destination::Memory(records) = &writer.destination else {
        unreachable!("a simulation has its store in memory")
    };
    let snapshot = Snapshot::new(records.clone(), true);
    drop(writer);
    shared.reporter.go_back_to(false);
    shared.forget_tasks();
    *durable.notes.lock() = Default::default();
    shared.io.client.close_idle_connections();
    shared.io.wait_for_calls();
    durable.journal.discard(&durable.journal.take());
    shared.idle.take_notices();
    let restored = snapshot.map_err(LoadError::Damaged).and_then(|it| restore(worker, durable, &it, Purpose::Run));
    if let Err(LoadError::Refused(cause) | LoadError::Damaged(cause)) = restored {
        shared.fail_store(format!("error: a fault in the VM: a checkpoint cannot be loaded: {cause}\n"));
    }
    prepare_initialiser(durable);
}
