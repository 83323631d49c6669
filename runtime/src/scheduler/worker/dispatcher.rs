//! How a worker makes tasks ready: it spawns, wakes and cancels them, and puts them in its own run queue.

use std::cell::Cell;
use std::sync::atomic::Ordering::*;
use std::sync::{Arc, Weak};
use std::task::Waker;

use crate::failure::Site;
use crate::fiber::State;
use crate::report::{Cause, Reporter, Timeline};
use crate::scheduler::shared::host_queue::HostRequest;
use crate::scheduler::shared::idle::Notice;
use crate::scheduler::shared::slot::WorkerSlot;
use crate::scheduler::shared::{Shared, ending};
use crate::sync::{Access, Guard, bias};
use crate::task::lifecycle::{Enqueue, Notification, Phase, WakeReason};
use crate::task::mailbox::Wake;
use crate::task::record::{Record, RegistryEntry, fill};
use crate::task::{Schedule, Task};
use crate::value::{Handle, SharedValue};

pub struct Dispatcher {
    slot: Arc<WorkerSlot>,
    index: u8,
    /// The answer of [`Schedule::is_quiet`]. It matters only to a run's only worker, which sees `main` return itself.
    is_quiet: Cell<bool>,
    /// The run keeps the program alive for the tasks in the slot, so this field must be dropped last.
    shared: Arc<Shared>,
}

impl Dispatcher {
    /// Takes a vacant slot. The worker counts as awake from here on, though its thread may have yet to start.
    pub(in crate::scheduler) fn new(shared: Arc<Shared>, index: u8) -> Dispatcher {
        shared.idle.add_worker();
        let slot = shared.slot(index).clone();
        slot.is_vacant.store(false, Relaxed);
        slot.is_idle.store(false, Relaxed);
        let is_quiet = Cell::new(shared.timeline.is_none() && !shared.mode.is_simulated && shared.durable.is_none());
        Dispatcher { slot, index, is_quiet, shared }
    }

    #[inline(always)]
    pub(in crate::scheduler) fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    #[inline(always)]
    pub(in crate::scheduler) fn slot(&self) -> &Arc<WorkerSlot> {
        &self.slot
    }

    pub(super) fn index(&self) -> u8 {
        self.index
    }

    #[inline(always)]
    pub(in crate::scheduler) fn queue(&self, task: Handle<Task>, access: Access<'_>) {
        self.slot.queue.push(task, access);
    }

    /// Registers a new task, which the caller must queue.
    #[inline(always)]
    pub(in crate::scheduler) fn new_task(&self, start: State, site: Site, may_cycle: bool) -> Handle<Task> {
        let shared = &*self.shared;
        for (_, value) in start.variables() {
            value.share();
        }
        let id = bias::fetch_add(&shared.spawned.0, 1, AcqRel) + 1;
        let task = self.slot.registry.lock().insert(|index| {
            let task = Task::new(id, Some(start), site, RegistryEntry { worker: self.index, index });
            shared.new_handle(task, may_cycle)
        });
        if shared.has_main_returned() {
            shared.recount(&mut task.lock());
        }
        if let Some(timeline) = &shared.timeline {
            self.trace_spawn(timeline, &task);
        }
        if let Some(durable) = &shared.durable {
            durable.note_spawn(&task);
        }
        task
    }

    /// Removes a task that has ended from its registry. If nothing else holds the task, it is freed outside the lock.
    #[inline]
    pub(super) fn unregister(&self, task: Handle<Task>, entry: RegistryEntry) {
        let listed = self.shared.slot(entry.worker).registry.lock().remove(entry.index);
        drop(listed);
        drop(task);
    }

    /// Returns the task if it was being held for having printed too much.
    #[inline]
    pub(super) fn stop_throttling(&self, task: &Task) -> Option<Handle<Task>> {
        if self.shared.throttle.is_any() { self.shared.throttle.release_task(task.id()) } else { None }
    }

    pub(super) fn note_main_returned(&self) {
        self.is_quiet.set(false);
        ending::note_main_returned(&self.shared);
    }

    pub(super) fn act_on(&self, notice: Notice) {
        match notice {
            Notice::Wake(entry) => self.wake_if_listed(entry),
            Notice::WakeAll(entries) => entries.into_iter().for_each(|entry| self.wake_if_listed(entry)),
            Notice::Cancel(entry, id) => self.cancel_if_listed(entry, id),
            Notice::HostRequest => self.shared.host_queue.serve(|request| self.serve_host(request)),
            Notice::OutputMoved | Notice::CheckPlanned | Notice::Messages => {}
        }
    }

    fn serve_host(&self, request: HostRequest) {
        match request {
            HostRequest::Call { start, on_end, task: call_task } => {
                let site = start.layout().site;
                let task = self.new_task(start, site, false);
                task.on_end(on_end);
                call_task.get_or_init(|| (task.lock().entry(), task.id()));
                self.queue(task, Access::Shared);
            }
            HostRequest::Cancel(call_task) => {
                let &(entry, id) = call_task.get().expect("a call is served before its cancel");
                self.cancel_if_listed(entry, id);
            }
            HostRequest::Queue(task) => self.queue(task, Access::Shared),
            HostRequest::CancelAll => self.shared.unfinished_tasks().iter().for_each(|task| self.cancel(task)),
            HostRequest::Finish if self.shared.has_main_returned() => {}
            HostRequest::Finish => self.note_main_returned(),
        }
    }

    fn wake_if_listed(&self, entry: RegistryEntry) {
        if let Some(task) = self.shared.task_at(entry) {
            self.notify(&task, Notification::Waker);
        }
    }

    fn cancel_if_listed(&self, entry: RegistryEntry, id: i64) {
        if let Some(task) = self.shared.task_at(entry).filter(|task| task.id() == id) {
            self.cancel(&task);
        }
    }

    /// Finishes a change to a task's lifecycle, and queues the task if that change has made it ready.
    fn settle(&self, task: &Handle<Task>, mut record: Guard<Record>, enqueue: Enqueue, reason: WakeReason) {
        if enqueue == Enqueue::Caller
            && let Some(timeline) = &self.shared.timeline
        {
            self.trace_wake(timeline, task, reason);
        }
        self.shared.recount(&mut record);
        drop(record);
        match &self.shared.durable {
            Some(durable) if enqueue == Enqueue::Caller => durable.note_move(task),
            Some(_) => task.note_change(),
            None => {}
        }
        if enqueue == Enqueue::Caller {
            self.queue(task.clone(), Access::Shared);
        }
    }

    /// A task's record does not say which worker runs it. It is seldom cancelled while it runs, so all are interrupted.
    fn interrupt_others(&self) {
        for slot in self.shared.slots().filter(|slot| !Arc::ptr_eq(slot, &self.slot)) {
            slot.interrupt.raise();
        }
    }

    /// Makes sure that a task which has been cancelled while it was queued is not left held or deferred.
    fn recall_cancelled(&self, task: &Task) {
        if let Some(held) = self.stop_throttling(task) {
            self.queue(held, Access::Shared);
        }
        if self.shared.deferred.is_any() && !self.shared.has_cancelled_queued_task.swap(true, Relaxed) {
            self.shared.alert();
        }
    }

    #[cold]
    fn trace_spawn(&self, timeline: &Timeline, task: &Task) {
        let record = task.lock();
        let function = record.state.as_ref().expect("a new task has a state").layout().site;
        timeline.spawn(record.label(task.id()), function);
        if let Some(parent) = timeline.running_on(self.index) {
            timeline.wake(task.id(), Cause::SpawnedBy(parent), self.shared.clock.now());
        }
    }

    /// The caller holds the task's lock, so the task cannot have begun its next turn.
    #[cold]
    fn trace_wake(&self, timeline: &Timeline, task: &Task, reason: WakeReason) {
        let cause = match (timeline.running_on(self.index), reason) {
            (Some(id), WakeReason::Cancelled) => Cause::CancelledBy(id),
            (Some(id), _) => Cause::WokenBy(id),
            (None, WakeReason::TimedOut) => Cause::Timer,
            (None, WakeReason::Cancelled) => Cause::End,
            (None, _) => Cause::Outside,
        };
        timeline.wake(task.id(), cause, self.shared.clock.now());
    }
}

impl Wake<Task> for Dispatcher {
    #[inline(always)]
    fn wake(
        &self,
        task: Handle<Task>,
        reason: WakeReason,
        message: Option<SharedValue>,
        access: Access<'_>,
    ) -> Result<(), Option<SharedValue>> {
        let mut record = task.lock_as(access);
        let Some(enqueue) = record.lifecycle.claim(reason) else { return record.offer_unclaimed(reason, message) };
        fill(&mut record.message, message);
        if !access.is_exclusive() {
            if let Some(timeline) = &self.shared.timeline {
                self.trace_wake(timeline, &task, reason);
            }
            if let Some(durable) = &self.shared.durable {
                durable.note_move(&task);
            }
            self.shared.recount(&mut record);
        }
        drop(record);
        if enqueue == Enqueue::Caller {
            self.queue(task, access);
        }
        Ok(())
    }
}

impl Schedule for Dispatcher {
    #[inline(always)]
    fn is_quiet(&self) -> bool {
        self.is_quiet.get()
    }

    fn notify(&self, task: &Handle<Task>, notification: Notification) {
        let mut record = task.lock();
        let enqueue = record.lifecycle.notify(notification);
        self.settle(task, record, enqueue, WakeReason::Notified);
    }

    fn cancel(&self, task: &Handle<Task>) {
        let mut record = task.lock();
        let phase = record.lifecycle.phase();
        let is_first_cancel = !record.lifecycle.is_cancelled();
        let enqueue = record.lifecycle.cancel();
        self.settle(task, record, enqueue, WakeReason::Cancelled);
        match phase {
            Phase::Running if is_first_cancel => self.interrupt_others(),
            Phase::Queued if is_first_cancel => self.recall_cancelled(task),
            _ => {}
        }
    }

    fn cancel_on_drop(&self, task: &Task) -> Box<dyn Send> {
        Box::new(CancelOnDrop { entry: task.lock().entry(), id: task.id(), shared: Arc::downgrade(&self.shared) })
    }

    #[inline(always)]
    fn recount(&self, record: &mut Record) {
        self.shared.recount(record);
    }

    fn start_timer(&self, ms: i64, task: &Handle<Task>) -> u64 {
        self.shared.timers.0.add(self.shared.clock.now(), ms, 0, task.clone())
    }

    fn start_timeout(&self, ms: i64, task: &Handle<Task>) -> u64 {
        let late_ns = if self.shared.mode.is_simulated { self.shared.lateness(task.id()) } else { 0 };
        self.shared.timers.0.add(self.shared.clock.now(), ms, late_ns, task.clone())
    }

    fn withdraw_timer(&self, deadline: u64, task: &Handle<Task>) {
        self.shared.timers.0.withdraw(deadline, task);
    }

    fn waker(&self, task: &Task) -> Waker {
        let entry = task.lock().entry();
        Arc::new(TaskWaker { entry, shared: Arc::downgrade(&self.shared) }).into()
    }

    #[inline]
    fn count_futures(&self, change: i64) {
        bias::fetch_add(&self.shared.futures.0, change, Relaxed);
    }

    #[inline]
    fn queue_offer(&self) {
        self.shared.io.pool().queue_offer();
    }

    #[inline]
    fn queue_offer_if_busy(&self) {
        if self.shared.io.pool().has_offer() && !self.slot.queue.is_empty() {
            self.queue_offer();
        }
    }

    #[inline]
    fn watch_for_cycles(&self) {
        self.shared.watch_for_cycles();
    }

    #[inline(always)]
    fn count_message(&self) {
        self.slot.counters.messages.increment();
    }

    #[inline]
    fn next_end_number(&self) -> i64 {
        bias::fetch_add(&self.shared.ended.0, 1, Relaxed)
    }

    fn reporter(&self) -> &Arc<Reporter> {
        &self.shared.reporter
    }
}

/// A waker that outlives its task may wake another at the same entry, which then polls its future once for nothing.
struct TaskWaker {
    entry: RegistryEntry,
    shared: Weak<Shared>,
}

impl std::task::Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.shared.upgrade() {
            shared.post(Notice::Wake(self.entry));
        }
    }
}

/// Cancels a task by a notice, since a drop has no worker at hand.
struct CancelOnDrop {
    entry: RegistryEntry,
    id: i64,
    shared: Weak<Shared>,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.post(Notice::Cancel(self.entry, self.id));
        }
    }
}
