//! A worker: it hands tasks to the engine one at a time, and takes them back when they pause.

use std::hash::BuildHasher;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::*;

use super::interrupt::Interrupt;
use super::search::ALWAYS_SEARCH;
use super::shared::Shared;
use super::simulation::{Injection, Simulation};
use super::slot::WorkerSlot;
use super::timers::NEVER;
use crate::failure::{Failure, Fallible, Site};
use crate::fiber::{ResumePoint, State};
use crate::memory::TaskLabel;
use crate::report::Stop;
use crate::rng::Rng;
use crate::sync::{Access, Guard, Section, bias};
use crate::task::Task;
use crate::task::lifecycle::{Awaits, Enqueue, Notification, Phase, WakeReason};
use crate::task::mailbox::Wake;
use crate::task::record::{Nesting, Record, Wait};
use crate::value::{Handle, SharedValue};

/// What a waiting operation gives. After `Paused` the engine captures the task's frames and calls [`Worker::pause`];
/// when the task is next handed out, it calls the operation's `finish_` twin.
pub enum Progress<T> {
    Ready(T),
    Paused,
}

impl<T> Progress<T> {
    #[inline(always)]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Progress<U> {
        match self {
            Progress::Ready(value) => Progress::Ready(convert(value)),
            Progress::Paused => Progress::Paused,
        }
    }
}

pub struct Worker {
    pub(super) slot: Arc<WorkerSlot>,
    pub(super) index: u8,
    /// The worker is beyond the number that was asked for, and stands in for a stuck one.
    pub(super) is_spare: bool,
    pub(super) stack_bytes: usize,
    /// While the count of alerts equals this, the worker skips [`Worker::search`].
    pub(super) seen_alerts: u64,
    /// The count of alerts when the worker last saw to timers and I/O.
    pub(super) attended_alerts: u64,
    /// When to give unused memory back to the system.
    pub(super) trim_at: u64,
    /// For each stuck worker, where its turn went on from.
    pub(super) stuck_at: Vec<ResumePoint>,
    pub(super) rng: Rng,
    pub(super) futures_since_pause: u32,
    pub(super) running: Running,
    /// It is not observed, and has not seen `main` return. So if it is alone too, it has nobody to tell of anything.
    pub(super) is_quiet: bool,
    /// It has a simulation or a timeline.
    pub(super) is_observed: bool,
    /// If it is observed: the id of the running task, and when its turn began.
    pub(super) turn: Option<(i64, u64)>,
    pub(super) simulation: Option<Box<Simulation>>,
    /// The run keeps the program alive for the values in the other fields, so this field must be dropped last.
    pub(super) shared: Arc<Shared>,
}

/// The parts of the running task's record that only it uses, kept here so that it needs no lock for them.
#[derive(Default)]
pub(super) struct Running {
    pub(super) task: Option<Handle<Task>>,
    /// The wait that has just ended, until its finish takes it.
    pub(super) wait: Wait,
    /// Set from the start of a wait to its pause. A yield has none.
    pub(super) awaits: Option<Awaits>,
    /// On the last wait.
    pub(super) reason: Option<WakeReason>,
    pub(super) message: Option<SharedValue>,
    /// As of the start of this turn. A later cancel is found at the pause.
    pub(super) cancelled: bool,
    /// The turn began with a verdict or a cancel.
    must_finish_wait: bool,
    /// For an observer: why it is giving up its turn, if that is not its own wish.
    pub(super) stop: Option<Stop>,
    pub(super) nesting: Nesting,
}

impl Worker {
    /// The arguments that the run was given.
    pub fn arguments(&self) -> &[String] {
        &self.shared.arguments
    }

    pub(super) fn new(shared: Arc<Shared>, index: u8) -> Worker {
        shared.idle.add_worker();
        let slot = shared.slot(index).clone();
        slot.is_vacant.store(false, Relaxed);
        slot.is_idle.store(false, Relaxed);
        Worker {
            slot,
            index,
            is_spare: false,
            stack_bytes: 0,
            seen_alerts: ALWAYS_SEARCH,
            attended_alerts: ALWAYS_SEARCH,
            trim_at: NEVER,
            stuck_at: Vec::new(),
            rng: Rng::seeded(std::hash::RandomState::new().hash_one(index)),
            futures_since_pause: 0,
            running: Running::default(),
            is_quiet: shared.timeline.is_none(),
            is_observed: shared.timeline.is_some(),
            turn: None,
            simulation: None,
            shared,
        }
    }

    /// The order of tasks and the script's random numbers come apart, so that drawing one does not change the other.
    pub(super) fn simulate(&mut self, seed: u64, fault: Option<Injection>) {
        self.rng = Rng::seeded(seed);
        let simulation = Simulation::new(Rng::seeded(self.rng.bits()), fault);
        (self.simulation, self.is_quiet, self.is_observed) = (Some(Box::new(simulation)), false, true);
    }

    #[inline(always)]
    pub(super) fn task(&self) -> &Handle<Task> {
        self.running.task.as_ref().expect("the engine is running a task")
    }

    /// Runs an operation, which is compiled twice: in line for a plain worker that is alone, and apart for any other.
    #[inline(always)]
    pub(super) fn operate<T>(&mut self, operation: impl FnOnce(&mut Worker, Access<'_>) -> T) -> T {
        #[inline(never)]
        fn apart(call: impl FnOnce()) {
            call();
        }
        if self.is_quiet
            && let Some(section) = Section::enter()
        {
            return operation(self, Access::Exclusive(&section));
        }
        std::hint::cold_path();
        // With places of their own here, the arguments and the result stay in registers on the other path.
        let mut result = None;
        let entry = &mut result;
        apart(move || fill(entry, Some(operation(self, Access::Shared))));
        result.expect("the operation has run")
    }

    /// Whether the operation that the task has paused in needs its finish. After a mere yield it does not.
    #[inline(always)]
    pub fn must_finish_wait(&self) -> bool {
        self.running.must_finish_wait
    }

    /// The size of the native stack that the engine is called on.
    pub fn stack_bytes(&self) -> usize {
        self.stack_bytes
    }

    /// It stays at one address for as long as the worker lives.
    pub fn interrupt(&self) -> &Interrupt {
        &self.slot.interrupt
    }

    /// The engine's own word in the running task. It is 1 at the spawn.
    #[inline]
    pub fn saved_frames(&mut self) -> &mut u32 {
        &mut self.running.nesting.saved_frames
    }

    /// Puts a new task at the back of the queue.
    pub fn spawn(&mut self, start: State, site: Site) -> Handle<Task> {
        start.variables().for_each(|(_, value)| value.share());
        let id = bias::fetch_add(&self.shared.spawned.0, 1, AcqRel) + 1;
        let task = self.slot.registry.lock().insert(|entry| Task::new(id, start, site, self.index, entry));
        if self.shared.main_returned.load(Relaxed) {
            self.shared.recount(&mut task.lock());
        }
        if self.is_observed {
            self.observe_spawn(&task);
        }
        self.slot.push(task.clone(), Access::Shared);
        task
    }

    /// The innermost state of the next task to run. It blocks until there is one, or the worker is done.
    #[inline(never)]
    pub fn next_task(&mut self) -> Option<State> {
        loop {
            let task = self.choose(Access::Shared).or_else(|| self.search())?;
            let state = self.begin_turn(task, Access::Shared);
            if !self.is_cancelled_before_start(&state) {
                return state;
            }
            drop(state);
            self.finish(Err(Failure::cancel()));
        }
    }

    /// Takes back the running task, whose operation gave [`Progress::Paused`].
    pub fn pause(&mut self, innermost: State) {
        if let Some(task) = self.end_turn(innermost, Access::Shared) {
            self.slot.push(task, Access::Shared);
        }
    }

    /// [`Worker::pause`] and then [`Worker::next_task`], at less cost.
    #[inline(always)]
    pub fn pause_for_next(&mut self, innermost: State) -> Option<State> {
        let state = self.operate(
            #[inline(always)]
            move |worker, access| {
                let next = match worker.end_turn(innermost, access) {
                    Some(task) if worker.is_undisturbed() => worker.slot.rotate(task, access),
                    Some(task) => {
                        worker.slot.push(task, access);
                        return None;
                    }
                    None => worker.choose(access)?,
                };
                worker.begin_turn(next, access)
            },
        );
        if self.is_cancelled_before_start(&state) {
            drop(state);
            self.finish(Err(Failure::cancel()));
            return self.next_task();
        }
        state.or_else(|| self.next_task())
    }

    /// A task that is cancelled before it starts never runs.
    #[inline(always)]
    fn is_cancelled_before_start(&self, state: &Option<State>) -> bool {
        state.as_ref().is_some_and(|state| self.running.cancelled && state.layout().pc == 0)
    }

    #[inline(always)]
    fn begin_turn(&mut self, task: Handle<Task>, access: Access<'_>) -> Option<State> {
        self.slot.switches.increment();
        self.slot.interrupt.clear();
        let running = &mut self.running;
        let mut record = task.lock_as(access);
        self.slot.label.set(TaskLabel { task: task.id(), spawned_at: record.spawned_at });
        (running.nesting, running.cancelled) = (record.nesting, record.lifecycle.is_cancelled());
        running.must_finish_wait = running.cancelled;
        // A task that is new, or has only yielded, has no wait to finish.
        if let Some(reason) = record.lifecycle.start() {
            // Only these two leave entries behind, for the operation's finish to withdraw.
            if reason != WakeReason::Cancelled && !matches!(record.wait, Wait::Select(_)) {
                record.lifecycle.reopen();
            }
            (running.reason, running.must_finish_wait) = (Some(reason), true);
            fill(&mut running.wait, take(&mut record.wait));
            fill(&mut running.message, record.message.take());
        }
        let state = record.state.take();
        drop(record);
        if !access.is_exclusive()
            && let Some(state) = &state
        {
            self.slot.note_resumption(state.resume_point());
        }
        fill(&mut running.task, Some(task));
        state
    }

    /// Gives the task if it must be queued.
    #[inline(always)]
    fn end_turn(&mut self, innermost: State, access: Access<'_>) -> Option<Handle<Task>> {
        let task = self.running.task.take().expect("the engine is running a task");
        if !access.is_exclusive() && self.is_observed {
            self.observe_pause(&task, &innermost);
        }
        let running = &mut self.running;
        let mut record = task.lock_as(access);
        fill(&mut record.state, Some(innermost));
        record.nesting = running.nesting;
        let Some(awaits) = running.awaits else {
            record.lifecycle.requeue();
            drop(record);
            return Some(task);
        };
        running.awaits = None;
        let enqueue = record.lifecycle.pause(awaits, running.nesting.shields > 0);
        if !access.is_exclusive() {
            self.shared.recount(&mut record);
        }
        drop(record);
        if enqueue == Enqueue::Nobody {
            task.drop_as(access);
            return None;
        }
        Some(task)
    }

    #[inline(always)]
    fn is_undisturbed(&self) -> bool {
        self.shared.alerts() == self.seen_alerts
    }

    /// The head of the queue, unless [`Worker::search`] has to decide.
    #[inline(always)]
    fn choose(&mut self, access: Access<'_>) -> Option<Handle<Task>> {
        if self.is_undisturbed() { self.slot.pop(access) } else { None }
    }

    pub(super) fn signal(&self, task: &Handle<Task>, signal: Notification) {
        let mut record = task.lock();
        let enqueue = record.lifecycle.signal(signal);
        self.follow_up(task, record, enqueue, WakeReason::Notified);
    }

    pub(super) fn request_cancel(&self, task: &Handle<Task>) {
        let mut record = task.lock();
        let (phase, is_news) = (record.lifecycle.phase(), !record.lifecycle.is_cancelled());
        let enqueue = record.lifecycle.cancel();
        self.follow_up(task, record, enqueue, WakeReason::Cancelled);
        match phase {
            Phase::Running if is_news => self.interrupt_others(),
            Phase::Queued if is_news => self.recall_cancelled(task),
            _ => {}
        }
    }

    /// A task's record does not say which worker runs it. It is seldom cancelled while it runs, so all are interrupted.
    fn interrupt_others(&self) {
        for slot in self.shared.slots().filter(|slot| !Arc::ptr_eq(slot, &self.slot)) {
            slot.interrupt.raise();
        }
    }

    fn follow_up(&self, task: &Handle<Task>, mut record: Guard<Record>, enqueue: Enqueue, reason: WakeReason) {
        if self.is_observed && enqueue == Enqueue::Caller {
            self.observe_wake(task, reason);
        }
        self.shared.recount(&mut record);
        drop(record);
        if enqueue == Enqueue::Caller {
            self.slot.push(task.clone(), Access::Shared);
        }
    }

    /// Throws the running task's cancel, if it has one and may unwind.
    #[inline(always)]
    pub fn check_cancel(&mut self) -> Fallible<()> {
        if self.running.cancelled && self.running.nesting.shields == 0 { Err(self.deliver_cancel()) } else { Ok(()) }
    }

    /// The shield that this raises is never lowered, so a task is cancelled once.
    #[cold]
    pub(super) fn deliver_cancel(&mut self) -> Failure {
        self.running.nesting.shields += 1;
        Failure::cancel()
    }
}

impl Wake<Task> for Worker {
    fn wake(
        &self,
        task: Handle<Task>,
        reason: WakeReason,
        message: Option<SharedValue>,
    ) -> Result<(), Option<SharedValue>> {
        (self, Access::Shared).wake(task, reason, message)
    }
}

impl Wake<Task> for (&Worker, Access<'_>) {
    #[inline(always)]
    fn wake(
        &self,
        task: Handle<Task>,
        reason: WakeReason,
        message: Option<SharedValue>,
    ) -> Result<(), Option<SharedValue>> {
        let &(worker, access) = self;
        let mut record = task.lock_as(access);
        let Some(enqueue) = record.lifecycle.claim(reason) else { return Err(message) };
        fill(&mut record.message, message);
        if !access.is_exclusive() {
            if worker.is_observed {
                worker.observe_wake(&task, reason);
            }
            worker.shared.recount(&mut record);
        }
        drop(record);
        if enqueue == Enqueue::Caller {
            worker.slot.push(task, access);
        }
        Ok(())
    }
}

/// An assignment to a place that is known to own nothing, without the test for something to drop.
#[inline(always)]
pub(super) fn fill<T>(empty: &mut T, value: T) {
    std::mem::forget(std::mem::replace(empty, value));
}
