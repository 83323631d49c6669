//! Starts a durable run, from nothing or from a snapshot.

use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;

use crate::durable::load::{LoadedTask, Target, load};
use crate::durable::{LoadError, Snapshot};
use crate::failure::Site;
use crate::io::Io;
use crate::io::writer::Writer;
use crate::scheduler::shared::durable::Durable;
use crate::scheduler::worker::{Dispatcher, Printer};
use crate::sync::Access;
use crate::task::record::RegistryEntry;
use crate::task::{Cell, Mailbox, Schedule, Task};
use crate::value::Handle;

/// Whether a snapshot is loaded to be run, or only to be looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::scheduler) enum Purpose {
    Run,
    Look,
}

/// Has the run compute its constants before anything else. That task goes by the id of `main`, and is in no registry.
pub(in crate::scheduler) fn prepare_initialiser(durable: &Durable) {
    let entry = RegistryEntry { worker: 0, index: 0 };
    let task = durable
        .program
        .initialiser()
        .map(|start| Handle::new(Task::new(Task::MAIN, Some(start), Site::UNKNOWN, entry)));
    durable.is_starting.store(task.is_some(), Relaxed);
    *durable.initialiser.lock() = task;
    // The first checkpoint holds the source, and the constants before any task can change them.
    durable.pacing.make_due();
}

/// The run has no task yet. Returns the unfinished ones.
pub(in crate::scheduler) fn restore(
    worker: &Dispatcher,
    durable: &Durable,
    snapshot: &Snapshot,
    purpose: Purpose,
) -> Result<Vec<LoadedTask>, LoadError> {
    let (shared, head) = (&**worker.shared(), &snapshot.head);
    shared.spawned.0.store(head.spawned, Relaxed);
    shared.ended.0.store(head.ended, Relaxed);
    shared.reporter.go_back_to(head.has_reported_failure);
    durable.pacing.start_after(head.sequence);
    durable.resumes.store(head.resumes + 1, Relaxed);
    durable.delivered.store(head.delivered, Relaxed);
    durable.is_cancelled.store(head.is_cancelled, Relaxed);
    if let Some(position) = head.input {
        shared.io.input.start_at(position);
    }
    let (target, mut loaded) = (Restoring { worker, purpose }, Default::default());
    durable.program.translate(snapshot.catalog(), &mut |translation| {
        loaded = load(snapshot, translation, &durable.program.constants(), &target)?;
        Ok(())
    })?;
    if let Some(slots) = shared.constant_slots() {
        for (slot, value) in loaded.constants {
            slots.set(slot, value);
        }
    }
    for (name, mailbox) in loaded.inboxes {
        shared.inboxes.lock().add(name, mailbox);
    }
    *durable.lenders.lock() = loaded.lenders;
    for LoadedTask { task, notes, .. } in &loaded.tasks {
        let entry = task.lock().entry();
        durable.notes.add(task.id(), entry, *notes);
    }
    if purpose == Purpose::Run {
        interrupt_onces(worker, durable, &loaded.tasks);
        if loaded.tasks.iter().all(|each| each.task.id() != Task::MAIN) {
            worker.note_main_returned();
        }
        shared.watch_for_cycles();
    }
    Ok(loaded.tasks)
}

fn interrupt_onces(worker: &Dispatcher, durable: &Durable, tasks: &[LoadedTask]) {
    let onces: HashSet<i64> =
        tasks.iter().filter_map(|each| each.notes.once.filter(|&id| id == each.task.id())).collect();
    for LoadedTask { task, .. } in tasks.iter().filter(|each| each.notes.once.is_some_and(|id| onces.contains(&id))) {
        durable.notes.lock().interrupted.insert(task.id());
        worker.cancel(task);
    }
}

struct Restoring<'w> {
    worker: &'w Dispatcher,
    purpose: Purpose,
}

impl Target for Restoring<'_> {
    type Scheduler = Dispatcher;

    fn scheduler(&self) -> &Dispatcher {
        self.worker
    }

    fn add_task(&self, id: i64, spawned_at: Site, is_unfinished: bool) -> Handle<Task> {
        let worker = self.worker.index();
        let make = |index| {
            self.worker.shared().new_handle(Task::new(id, None, spawned_at, RegistryEntry { worker, index }), true)
        };
        if is_unfinished { self.worker.slot().registry.lock().insert(make) } else { make(0) }
    }

    fn add_mailbox(&self, mailbox: Mailbox) -> Handle<Mailbox> {
        self.worker.shared().new_handle(mailbox, true)
    }

    fn add_cell(&self, cell: Cell) -> Handle<Cell> {
        self.worker.shared().new_handle(cell, true)
    }

    fn add_timer(&self, deadline: u64, task: &Handle<Task>) -> u64 {
        self.worker.shared().timers.0.add_at(deadline, task.clone())
    }

    fn make_ready(&self, task: Handle<Task>) {
        self.worker.queue(task, Access::Shared);
    }

    fn standard_writer(&self, is_error: bool) -> Writer {
        let printer = Printer::new(self.worker, Task::MAIN);
        if is_error { printer.stderr() } else { printer.stdout() }
    }

    fn io(&self) -> Option<&Io> {
        (self.purpose == Purpose::Run).then_some(&self.worker.shared().io)
    }
}
