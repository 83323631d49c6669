//! The state that the threads of one run have in common. Nothing here runs a task or starts a worker.

pub(super) mod backpressure;
mod cycles;
pub(super) mod deferral;
pub(super) mod durable;
pub(super) mod ending;
mod exit_state;
pub(super) mod flusher;
mod hold_ups;
pub(super) mod host_queue;
pub(super) mod idle;
mod inboxes;
mod interrupt;
pub(super) mod output_sink;
mod paged;
mod program;
mod registry;
mod run_queue;
mod simulation;
pub(super) mod slot;
mod stuck;
pub(super) mod task_dump;
pub(super) mod task_status;
pub(super) mod timers;
mod wait_cycles;
mod wait_words;
pub(super) mod watchdog;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::*};
use std::sync::{Arc, OnceLock};

use self::backpressure::Throttle;
pub use self::cycles::BreakCycles;
pub(super) use self::cycles::Cycles;
use self::deferral::Deferred;
use self::durable::Durable;
pub(super) use self::durable::DurableSetup;
pub use self::exit_state::ExitState;
use self::flusher::Flusher;
use self::host_queue::{HostQueue, HostRequest};
use self::idle::{Idle, Notice, PendingWork};
use self::inboxes::Inboxes;
pub use self::interrupt::Interrupt;
pub use self::program::{Process, Program, Waking};
pub(super) use self::simulation::SharedSimulation;
use self::slot::WorkerSlot;
pub(super) use self::stuck::{held_mailboxes, holds_cell, is_awaited};
use self::timers::{NEVER, Timers};
use self::watchdog::Watchdog;
use crate::io::{Clock, Io, IoOptions, NetworkMode, NetworkSetup, Output, OutputError, Poller, Streams};
use crate::report::{Reporter, Timeline};
use crate::sync::atomic;
use crate::sync::bias::{self, Bias};
use crate::task::record::{Record, RegistryEntry};
use crate::task::{Role, Task};
use crate::value::{ConstantSlots, Handle};

/// The most workers of a run, replacements for pinned ones included. More would let more tasks sit in plain code at
/// once, at the price of a stack's address space each.
pub(super) const MAX_THREADS: usize = 256;

/// Keeps what workers often write away from what they often read.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct CachePadded<T>(pub(super) T);

/// The choices that hold for the whole of a run.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    pub(super) is_simulated: bool,
    /// The user has asked for one worker or a seed, so no turn is ended by the clock and no thread is added.
    pub(super) is_ordered: bool,
    pub(super) is_stressed: bool,
    /// The process outlives the run, so the tasks that are left at the end are freed.
    pub(super) is_torn_down: bool,
    /// The run has no `main`. A host starts its tasks, and says when `main` would have returned.
    pub(super) is_hosted: bool,
    /// A task that is stuck is a failure, even while others go on.
    pub(super) is_strict: bool,
    pub(super) network: NetworkMode,
    pub(super) stop_after: Option<u64>,
}

/// What a run is made from.
pub(super) struct Setup {
    pub(super) program: Arc<dyn Program>,
    pub(super) process: Option<Arc<dyn Process>>,
    pub(super) mode: Mode,
    pub(super) streams: Streams,
    pub(super) io: IoOptions,
    pub(super) arguments: Vec<String>,
    pub(super) script_path: Option<PathBuf>,
    pub(super) timeline: Option<Box<dyn Write + Send>>,
    pub(super) simulation: Option<Box<SharedSimulation>>,
    pub(super) durable: Option<DurableSetup>,
}

pub(super) struct Shared {
    pub(super) mode: Mode,
    /// This changes whenever workers should look up from their queues: each millisecond, and for each notice.
    alerts: AtomicU64,
    /// Once this is set, [`Shared::active`] is kept up to date.
    main_returned: atomic::AtomicBool,
    /// More workers are making progress than were asked for.
    pub(super) is_oversubscribed: AtomicBool,
    /// The tasks that were left after `main` have been cancelled.
    is_cancelling_rest: AtomicBool,
    /// A task that may be among the deferred ones has been cancelled.
    pub(super) has_cancelled_queued_task: AtomicBool,
    /// How many tasks keep the program alive, plus one for whoever is counting or cancelling them.
    active: CachePadded<AtomicI64>,
    /// The id of the newest task.
    pub(super) spawned: CachePadded<AtomicI64>,
    pub(super) ended: CachePadded<AtomicI64>,
    /// How many tasks wait for a future.
    pub(super) futures: CachePadded<AtomicI64>,
    pub(super) timers: CachePadded<Timers>,
    pub(super) bias: CachePadded<Bias>,
    slots: Box<[OnceLock<Arc<WorkerSlot>>]>,
    pub(super) deferred: Deferred,
    pub(super) throttle: Throttle,
    pub(super) watchdog: Watchdog,
    pub(super) host_queue: HostQueue,
    /// A host's mailboxes share this, since a mailbox whose messages could form a cycle must keep them for the host.
    pub(super) cycles: Arc<Cycles>,
    /// The constants that the run computes, if it has any. Each worker has a reference of its own, to read without a lock.
    constant_slots: parking_lot::Mutex<Option<Handle<ConstantSlots>>>,
    /// The id of the task that printed last.
    pub(super) last_printer: CachePadded<AtomicI64>,
    flusher: Flusher,
    pub(super) idle: Idle<Poller>,
    pub(super) io: Io,
    pub(super) arguments: Vec<String>,
    pub(super) script_path: Option<PathBuf>,
    pub(super) clock: Arc<Clock>,
    pub(super) simulation: Option<Box<SharedSimulation>>,
    pub(super) durable: Option<Box<Durable>>,
    pub(super) inboxes: Inboxes,
    pub(super) reporter: Arc<Reporter>,
    pub(super) timeline: Option<Timeline>,
    exit_state: OnceLock<ExitState>,
    /// True once there is an exit state. Compiled code can test this with one load.
    pub(super) is_over: AtomicBool,
    pub(super) process: Option<Arc<dyn Process>>,
    /// Every value and state of the run points into the program, so this field must be dropped last.
    pub(super) program: Arc<dyn Program>,
}

impl Shared {
    pub(super) fn new(setup: Setup) -> io::Result<Arc<Shared>> {
        let Setup { program, process, mode, streams, io, arguments, script_path, timeline, simulation, durable } =
            setup;
        let clock = durable.as_ref().and_then(DurableSetup::clock).unwrap_or_else(|| Clock::start(mode.is_simulated));
        let durable = durable.map(|setup| Box::new(Durable::new(setup)));
        let journal = durable.as_ref().map(|durable| durable.journal.clone());
        let locator = program.clone();
        let output = Output::new(streams, mode.is_ordered && !mode.is_hosted, journal.clone());
        let reporter = Arc::new(Reporter::new(output, Box::new(move |site| locator.frames(site))));
        let losses = reporter.clone();
        let report_loss = move |failure| losses.report(&failure, "the writer was never closed, so no task saw this");
        let clock = Arc::new(clock);
        let network =
            simulation.as_ref().filter(|_| mode.network != NetworkMode::Real).map(|simulation| NetworkSetup {
                is_faulty: mode.network == NetworkMode::Faulty,
                keeps_events: simulation.story.is_some(),
                clock: clock.clone(),
                choices: simulation.choices.clone(),
            });
        let (io, poller) = Io::new(io, network, journal, Box::new(report_loss))?;
        // A simulation has no monitor.
        if !mode.is_simulated {
            io.pool().supervise();
        }
        let constant_slots = new_constant_slots(&*program);
        let sources = io.sources().clone();
        Ok(Arc::new(Shared {
            mode,
            alerts: AtomicU64::new(0),
            main_returned: atomic::AtomicBool::new(false),
            is_oversubscribed: AtomicBool::new(false),
            is_cancelling_rest: AtomicBool::new(false),
            has_cancelled_queued_task: AtomicBool::new(false),
            active: CachePadded(AtomicI64::new(1)),
            // A host takes the place of `main`, so no task gets that id.
            spawned: CachePadded(AtomicI64::new(if mode.is_hosted { Task::MAIN } else { 0 })),
            ended: CachePadded::default(),
            futures: CachePadded::default(),
            timers: CachePadded(Timers::new()),
            bias: CachePadded(Bias::new()),
            slots: (0..MAX_THREADS).map(|_| OnceLock::new()).collect(),
            deferred: Deferred::default(),
            throttle: Throttle::default(),
            watchdog: Watchdog::new(mode.is_strict),
            host_queue: HostQueue::default(),
            cycles: Arc::default(),
            constant_slots: constant_slots.into(),
            last_printer: CachePadded::default(),
            flusher: Flusher::default(),
            idle: Idle::new(poller, Box::new(move || sources.wake_poller())),
            io,
            arguments,
            script_path,
            clock,
            simulation,
            durable,
            inboxes: Inboxes::default(),
            timeline: timeline.map(|file| Timeline::new(file, reporter.clone())),
            reporter,
            exit_state: OnceLock::new(),
            is_over: AtomicBool::new(false),
            process,
            program,
        }))
    }

    /// Returns a worker's slot, which is made on first use. Slots must be taken in order of index.
    #[inline]
    pub(super) fn slot(&self, index: u8) -> &Arc<WorkerSlot> {
        self.slots[usize::from(index)].get_or_init(Arc::default)
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = &Arc<WorkerSlot>> {
        self.slots.iter().map_while(OnceLock::get)
    }

    #[inline(always)]
    pub(super) fn new_handle<T: BreakCycles>(&self, value: T, may_cycle: bool) -> Handle<T> {
        if may_cycle && self.mode.is_torn_down { self.cycles.new_handle(value) } else { Handle::new(value) }
    }

    pub(super) fn constant_slots(&self) -> Option<Handle<ConstantSlots>> {
        self.constant_slots.lock().clone()
    }

    /// Frees the computed constants and the inboxes. No worker may be left.
    pub(super) fn free_constants(&self) {
        bias::renounce();
        let slots = self.constant_slots.lock().take();
        drop(slots);
        self.inboxes.clear();
        if let Some(durable) = &self.durable {
            durable.release_values();
        }
    }

    pub(super) fn task_at(&self, entry: RegistryEntry) -> Option<Handle<Task>> {
        self.slot(entry.worker).registry.lock().get(entry.index)
    }

    /// Returns the tasks in order of id.
    pub(super) fn unfinished_tasks(&self) -> Vec<Handle<Task>> {
        let mut tasks = Vec::new();
        for slot in self.slots() {
            tasks.extend(slot.registry.lock().tasks().cloned());
        }
        tasks.sort_unstable_by_key(|task| task.id());
        tasks
    }

    #[inline]
    pub(super) fn alerts(&self) -> u64 {
        self.alerts.load(Acquire)
    }

    pub(super) fn alert(&self) {
        self.alerts.fetch_add(1, Release);
    }

    /// Leaves a notice for the next worker that looks. Any thread may call this.
    pub(super) fn post(&self, notice: Notice) {
        self.idle.post(notice);
        self.alert();
    }

    /// Has a worker carry out a request. Once the run has been torn down, the request is dropped.
    pub(super) fn submit(&self, request: HostRequest) {
        if self.host_queue.push(request) {
            self.post(Notice::HostRequest);
        }
    }

    /// Has a worker carry out the requests that were held back while the run computed its constants.
    pub(super) fn resume_host_requests(&self) {
        self.host_queue.resume();
        self.post(Notice::HostRequest);
    }

    pub(super) fn has_futures(&self) -> bool {
        self.futures.0.load(Relaxed) > 0
    }

    /// A simulation drives the cluster's stand-in itself, so a wait for that is no wait for the outside.
    fn has_outside_futures(&self) -> bool {
        let stand_in = self.io.stand_in().filter(|_| self.mode.is_simulated);
        self.futures.0.load(Relaxed) > stand_in.map_or(0, |stand_in| stand_in.waits() as i64)
    }

    pub(super) fn pending_work(&self) -> PendingWork {
        let has_tasks_set_aside = self.throttle.is_any() || self.deferred.is_any();
        let host_may_call = self.mode.is_hosted && !self.has_main_returned() && !self.host_queue.is_host_waiting();
        let awaits_outside =
            self.has_outside_futures() && (self.mode.network == NetworkMode::Real || self.io.expects_outside_event());
        PendingWork {
            deadline: self.next_deadline(),
            expects_event: awaits_outside || has_tasks_set_aside || host_may_call || self.inboxes.is_awaited(),
        }
    }

    /// Returns when a timer, or the network or a delay of a simulation, next has something to do, or [`NEVER`].
    pub(super) fn next_deadline(&self) -> u64 {
        let Some(simulation) = &self.simulation else { return self.timers.0.earliest() };
        let network = self.io.simulated_network().and_then(|network| network.next_event());
        let stand_in = self.io.stand_in().and_then(|stand_in| stand_in.next_alarm());
        let alarm = network.unwrap_or(NEVER).min(stand_in.unwrap_or(NEVER));
        self.timers.0.earliest().min(simulation.next_release.load(Relaxed)).min(alarm)
    }

    /// True if one task waits for a future, and only a call on the pool could make any task ready. The answer holds for as
    /// long as no task runs. A run that is torn down can be stopped from outside, and must then get its workers back.
    pub(super) fn waits_only_for_pool(&self) -> bool {
        let is_closed_world = !self.mode.is_hosted && !self.mode.is_torn_down && self.durable.is_none();
        let has_tasks_set_aside = self.throttle.is_any() || self.deferred.is_any();
        is_closed_world
            && self.futures.0.load(Relaxed) == 1
            && self.timers.0.earliest() == NEVER
            && !has_tasks_set_aside
            && !self.is_inactive()
            && self.io.sources().is_empty()
    }

    #[inline(always)]
    pub(super) fn has_main_returned(&self) -> bool {
        self.main_returned.load(Relaxed)
    }

    pub(super) fn is_cancelling_rest(&self) -> bool {
        self.is_cancelling_rest.load(Relaxed)
    }

    /// True if `main` has returned and no task keeps the program alive.
    pub(super) fn is_inactive(&self) -> bool {
        self.active.0.load(Relaxed) == 0
    }

    /// Must follow every change to whether a task keeps the program alive, under the same hold of its lock.
    #[inline(always)]
    pub(super) fn recount(&self, record: &mut Record) {
        if self.has_main_returned() {
            self.recount_after_main(record);
        }
    }

    #[inline(never)]
    fn recount_after_main(&self, record: &mut Record) {
        let counts =
            record.lifecycle.is_active() && (record.role == Role::Foreground || record.lifecycle.is_cancelled());
        // An ending task leaves the count by itself, once it has woken those who wait for it.
        if record.end().is_none() && counts != record.is_counted {
            record.is_counted = counts;
            self.add_active(if counts { 1 } else { -1 });
        }
    }

    pub(super) fn add_active(&self, change: i64) {
        if bias::fetch_add(&self.active.0, change, AcqRel) + change == 0 {
            self.alert();
        }
    }

    pub(super) fn exit_state(&self) -> Option<ExitState> {
        self.exit_state.get().copied()
    }

    /// Ends the run, unless it has ended.
    pub(super) fn end(&self, exit_state: ExitState) {
        self.end_with_report(exit_state, || {});
    }

    /// Ends the run and calls `report` before the monitor can seal the output, unless the run has ended already.
    pub(super) fn end_with_report(&self, exit_state: ExitState, report: impl FnOnce()) {
        if self.exit_state.set(exit_state).is_ok() {
            self.is_over.store(true, Release);
            self.alert();
            report();
            self.idle.shut_down();
        }
    }

    /// Ends the run if standard output takes no more.
    pub(super) fn check_output(&self, written: Result<(), OutputError>) {
        match written {
            Ok(()) => {}
            Err(OutputError::BrokenPipe) => {
                self.end_with_report(ExitState::ReaderLeft, || _ = self.reporter.output.seal());
            }
            Err(OutputError::WriteFailed) => self.end(ExitState::OutputFailed),
        }
    }

    pub(super) fn listen_for_signals(&self) {
        if let Some(process) = &self.process {
            process.listen_for_signals();
        }
    }

    /// Frees the tasks that are left, with the sockets and files that they hold. No `defer` runs, and no worker may be
    /// left.
    pub(super) fn tear_down(&self) {
        bias::renounce();
        self.host_queue.close();
        self.free_tasks();
        self.io.close();
        if self.flusher.stop() && self.mode.is_hosted {
            self.reporter.output.close();
        }
    }

    /// Puts the run back as it was before its first task, as a simulated crash does.
    pub(super) fn forget_tasks(&self) {
        self.free_tasks();
        self.futures.0.store(0, Relaxed);
        self.active.0.store(1, Relaxed);
        self.main_returned.store(false, Relaxed);
        self.is_cancelling_rest.store(false, Relaxed);
        *self.constant_slots.lock() = new_constant_slots(&*self.program);
    }

    fn free_tasks(&self) {
        // A waiting task and its mailbox hold each other, so each task is emptied before anything drops it.
        for task in self.unfinished_tasks() {
            drop(task.take_values());
        }
        for slot in self.slots() {
            slot.clear();
        }
        self.free_constants();
        self.timers.0.clear();
        self.deferred.take_if(|_| true);
        self.throttle.release_written(u64::MAX);
        if Arc::strong_count(&self.cycles) == 1 {
            self.cycles.break_all();
        }
    }
}

fn new_constant_slots(program: &dyn Program) -> Option<Handle<ConstantSlots>> {
    let count = program.constant_slots();
    (count > 0).then(|| Handle::new(ConstantSlots::new(count)))
}

/// A worker that stays in a native for too long is left behind at the end. Its run is torn down here, when it leaves.
impl Drop for Shared {
    fn drop(&mut self) {
        if self.mode.is_torn_down && !self.host_queue.is_closed() {
            self.tear_down();
        }
    }
}

#[expect(unsafe_code, reason = "values are not `Send`, so the scheduler vouches for moving them between its threads")]
mod thread_safety {
    // SAFETY: the tasks in a run are reached only through locks. A thread other than the first worker takes those locks,
    // or changes a shared value's count, only after `Bias::revoke` has made both atomic or once every worker has ended.
    // A task's values are either marked as shared or held by that task alone, and it runs on one thread at a time. The
    // arguments in a `HostRequest` were made for it, so nothing else counts them, apart from handles of the run, and
    // a host has those only once the bias is revoked.
    unsafe impl Send for super::Shared {}
    // SAFETY: every field that holds a task or a value is behind a lock, which is taken under the rules for `Send`.
    unsafe impl Sync for super::Shared {}

    // SAFETY: workers reach the list only through its lock, under the same rules as the rest of `Shared`. Any other thread
    // only drops it, when the run has no worker left, and `break_all` first renounces that thread's own bias.
    unsafe impl Send for super::Cycles {}
    // SAFETY: the list's only field is that lock.
    unsafe impl Sync for super::Cycles {}

    // SAFETY: a slot belongs to a `Shared`, and its tasks are reached only through its locks, after the bias is revoked
    // if another thread than the first worker takes them.
    unsafe impl Send for super::WorkerSlot {}
    // SAFETY: apart from its two locks, a slot holds only atomics.
    unsafe impl Sync for super::WorkerSlot {}

    // SAFETY: `Unbiased::new` revokes the bias of the run, and each use renounces that of the calling thread, so every
    // count and lock in the value is atomic. It is given only handles and values that are marked as shared.
    unsafe impl<T: super::host_queue::Marked> Send for super::host_queue::Unbiased<T> {}
    // SAFETY: a marked value is never changed through a shared reference, and a handle changes only under its own lock.
    unsafe impl<T: super::host_queue::Marked> Sync for super::host_queue::Unbiased<T> {}
}
