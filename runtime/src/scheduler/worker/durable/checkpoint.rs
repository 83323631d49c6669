//! Takes a checkpoint between two turns.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::durable::format::Head;
use crate::durable::save::Roots;
use crate::io::journal::FULL_BYTES;
use crate::scheduler::shared::durable::pacing::PATIENCE;
use crate::scheduler::shared::durable::{Checkpoint, Destination, Durable, Job, Writer};
use crate::scheduler::shared::{ExitState, Shared};
use crate::scheduler::worker::Dispatcher;
use crate::value::saved::MAX_ROWS;

/// Lets another worker take a checkpoint, or takes one if that is due. The worker is in the world, and between two turns.
pub(in crate::scheduler::worker) fn safepoint(worker: &Dispatcher, durable: &Durable) {
    let shared = &**worker.shared();
    let is_over = || shared.exit_state().is_some();
    // Output has nowhere to go while the committer waits for a reader, so the tasks wait too.
    if durable.journal.bytes() >= FULL_BYTES {
        durable.pacing.wait_for_commit(is_over);
        durable.pacing.make_due();
    }
    if shared.mode.stop_after.is_some_and(|turns| worker.slot().counters.switches.get() >= turns) {
        durable.pacing.wait_for_commit(is_over);
        durable.pacing.request_last();
    }
    if durable.pacing.is_wanted(!worker.slot().queue.is_empty()) {
        durable.world.stop(|| hurry(shared), is_over, || take_alone(shared, durable));
    }
    if durable.world.is_stopping() {
        durable.world.leave();
        durable.world.enter();
    }
}

/// Ends the turns that are under way. In a run whose order is fixed, each ends when its ticks have run out.
pub(in crate::scheduler) fn hurry(shared: &Shared) {
    for slot in shared.slots().filter(|_| !shared.mode.is_ordered) {
        slot.interrupt.raise();
    }
}

fn take_alone(shared: &Shared, durable: &Durable) {
    let (start, mut writer) = (Instant::now(), durable.writer.lock());
    if let Some(checkpoint) = take_checkpoint(shared, durable, &mut writer)
        && let Destination::Committer(committer) = &writer.destination
    {
        _ = committer.send(Job::Checkpoint(checkpoint));
    }
    drop(writer);
    if !durable.pacing.end(start.elapsed()) {
        if shared.mode.stop_after.is_some() {
            durable.pacing.wait_until_settled(durable.pacing.request_last(), || shared.exit_state().is_some());
            shared.end(ExitState::Stopped);
        }
        while shared.exit_state().is_none() {
            std::thread::sleep(PATIENCE);
        }
    }
}

pub(in crate::scheduler) fn head(shared: &Shared, durable: &Durable, sequence: u64) -> Head {
    Head {
        sequence,
        now: shared.clock.now(),
        unix_ms: shared.clock.unix_ms(),
        spawned: shared.spawned.0.load(Relaxed),
        ended: shared.ended.0.load(Relaxed),
        resumes: durable.resumes.load(Relaxed),
        delivered: durable.delivered.load(Relaxed),
        has_reported_failure: shared.reporter.any_reported(),
        is_cancelled: durable.is_cancelled.load(Relaxed),
        ..Head::default()
    }
}

/// No task is in a turn. Returns `None` if that has ended the run.
pub(in crate::scheduler::worker) fn take_checkpoint(
    shared: &Shared,
    durable: &Durable,
    writer: &mut Writer,
) -> Option<Checkpoint> {
    let (sequence, waiters) = durable.pacing.begin();
    shared.io.cut_writers();
    let head = Head { input: shared.io.input.position(), ..head(shared, durable, sequence) };
    let mut notes = durable.notes.lock();
    let unsaved = take(&mut notes.unsaved).into_iter().filter(|(id, _)| notes.by_id.contains_key(id));
    let new_tasks = unsaved.filter_map(|(_, entry)| shared.task_at(entry)).collect();
    // A worker takes the lock of the notes under that of a task, which the saver takes.
    let by_id = take(&mut notes.by_id);
    drop(notes);
    let (slots, inboxes) = (shared.constant_slots(), shared.inboxes.lock());
    let names = if writer.saver.is_new() { durable.program.constants() } else { Vec::new() };
    let constants =
        names.iter().enumerate().map(|(slot, &(name, _))| (name, slots.as_ref().and_then(|it| it.find(slot))));
    let roots = Roots {
        head: head.clone(),
        launch: &durable.launch,
        new_tasks,
        notes: &by_id,
        constants: constants.collect(),
        inboxes: &inboxes.list,
    };
    let commit = writer.saver.checkpoint(roots);
    durable.notes.lock().by_id = by_id;
    let Ok(commit) = commit else {
        shared.fail_store(format!("error: cannot save the program: it passes the limit of {MAX_ROWS} rows\n"));
        return None;
    };
    Some(Checkpoint { commit, pieces: durable.journal.take(), head, waiters })
}
