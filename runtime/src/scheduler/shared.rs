//! All that the threads of one run have in common.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::*};
use std::sync::{Arc, OnceLock, mpsc};

use super::backpressure::Throttle;
use super::deferral::Deferred;
use super::idle::{Idle, Notice, PendingWork, TaskAddress};
use super::program::Program;
use super::slot::WorkerSlot;
use super::timers::Timers;
use crate::io::{Clock, Io, IoOptions, Output, OutputError, Poller, Streams};
use crate::report::{Reporter, Timeline};
use crate::sync::atomic;
use crate::sync::bias::{self, Bias};
use crate::task::Task;
use crate::task::record::Record;
use crate::value::Handle;

/// The most workers of a run, replacements for stuck ones included. More would let more tasks sit in plain code at
/// once, at the price of a stack's address space each.
pub(super) const MAX_THREADS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExitState {
    /// Every task has ended.
    Complete,
    /// Tasks are left, and some may still be running.
    Abandoned { status: u8 },
}

/// Keeps what workers often write away from what they often read.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct CachePadded<T>(pub(super) T);

/// What a run is given.
pub(super) struct Setup {
    pub(super) program: Arc<dyn Program>,
    pub(super) streams: Streams,
    pub(super) io: IoOptions,
    pub(super) arguments: Vec<String>,
    pub(super) timeline: Option<Box<dyn Write + Send>>,
    pub(super) is_simulated: bool,
    pub(super) is_ordered: bool,
    pub(super) is_stressed: bool,
    pub(super) is_torn_down: bool,
}

pub(super) struct Shared {
    pub(super) arguments: Vec<String>,
    /// The user has asked for one worker or a seed, so no turn is ended by the clock and no thread is added.
    pub(super) is_ordered: bool,
    pub(super) is_stressed: bool,
    /// The tasks that are left at the end will be freed.
    pub(super) is_torn_down: bool,
    /// It changes when workers should look up from their queues: each millisecond, and for news.
    alerts: AtomicU64,
    /// From then on [`Shared::active`] is kept.
    pub(super) main_returned: atomic::AtomicBool,
    /// More workers are making progress than were asked for.
    pub(super) is_oversubscribed: AtomicBool,
    /// The tasks that were left after `main` have been cancelled.
    pub(super) is_cancelling_rest: AtomicBool,
    /// A task that may be among the deferred ones has been cancelled.
    pub(super) has_cancelled_queued_task: AtomicBool,
    /// How many tasks keep the program alive, plus one for whoever is counting or sweeping them.
    pub(super) active: CachePadded<AtomicI64>,
    pub(super) spawned: CachePadded<AtomicI64>,
    pub(super) ended: CachePadded<AtomicI64>,
    pub(super) futures: CachePadded<AtomicI64>,
    pub(super) timers: CachePadded<Timers>,
    pub(super) bias: CachePadded<Bias>,
    slots: Box<[OnceLock<Arc<WorkerSlot>>]>,
    pub(super) deferred: Deferred,
    pub(super) throttle: Throttle,
    /// The id of the task that printed last.
    pub(super) last_printer: CachePadded<AtomicI64>,
    /// Asks the thread that writes the output to do so, once there has been an attempt to start it.
    pub(super) flusher: OnceLock<Option<mpsc::SyncSender<()>>>,
    pub(super) idle: Idle<Poller>,
    pub(super) io: Io,
    pub(super) clock: Clock,
    pub(super) reporter: Arc<Reporter>,
    pub(super) timeline: Option<Timeline>,
    exit_state: OnceLock<ExitState>,
    /// True once there is a finale. Compiled code can test this with one load.
    pub(super) over: AtomicBool,
    /// Every value and state of the run points into the program, so this field must be dropped last.
    pub(super) program: Arc<dyn Program>,
}

// SAFETY: the tasks in it are reached only through locks. A thread other than the first worker takes those, or counts
// a holder, only after `Bias::revoke` has made both atomic, or once every worker has ended. A task's values are either
// marked as shared or held by it alone, and it runs on one thread at a time.
unsafe impl Send for Shared {}
// SAFETY: the same facts hold for a thread that only borrows it.
unsafe impl Sync for Shared {}

impl Shared {
    pub(super) fn new(setup: Setup) -> io::Result<Arc<Shared>> {
        let Setup { program, streams, io, arguments, timeline, is_simulated, is_ordered, is_stressed, is_torn_down } =
            setup;
        let locator = program.clone();
        let locate = Box::new(move |site| locator.frames(site));
        let reporter = Arc::new(Reporter::new(Output::new(streams, is_ordered), locate));
        let (io, poller) = Io::new(io)?;
        let bell = io.sources().clone();
        Ok(Arc::new(Shared {
            program,
            arguments,
            is_ordered,
            is_stressed,
            is_torn_down,
            alerts: AtomicU64::new(0),
            main_returned: atomic::AtomicBool::new(false),
            is_oversubscribed: AtomicBool::new(false),
            is_cancelling_rest: AtomicBool::new(false),
            has_cancelled_queued_task: AtomicBool::new(false),
            active: CachePadded(AtomicI64::new(1)),
            spawned: CachePadded::default(),
            ended: CachePadded::default(),
            futures: CachePadded::default(),
            timers: CachePadded(Timers::new()),
            bias: CachePadded(Bias::new()),
            slots: (0..MAX_THREADS).map(|_| OnceLock::new()).collect(),
            deferred: Deferred::default(),
            throttle: Throttle::default(),
            last_printer: CachePadded::default(),
            flusher: OnceLock::new(),
            idle: Idle::new(poller, Box::new(move || bell.wake_poller())),
            io,
            clock: Clock::start(is_simulated),
            timeline: timeline.map(|file| Timeline::new(file, reporter.clone())),
            reporter,
            exit_state: OnceLock::new(),
            over: AtomicBool::new(false),
        }))
    }

    /// Seats are taken in order.
    #[inline]
    pub(super) fn slot(&self, index: u8) -> &Arc<WorkerSlot> {
        self.slots[usize::from(index)].get_or_init(Arc::default)
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = &Arc<WorkerSlot>> {
        self.slots.iter().map_while(OnceLock::get)
    }

    pub(super) fn task_at(&self, address: TaskAddress) -> Option<Handle<Task>> {
        self.slot(address.slot).registry.lock().get(address.entry)
    }

    /// In order of id.
    pub(super) fn unfinished_tasks(&self) -> Vec<Handle<Task>> {
        let mut tasks = Vec::new();
        self.slots().for_each(|slot| tasks.extend(slot.registry.lock().tasks().cloned()));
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

    /// Any thread may call this.
    pub(super) fn post(&self, notice: Notice) {
        self.idle.post(notice);
        self.alert();
    }

    pub(super) fn has_futures(&self) -> bool {
        self.futures.0.load(Relaxed) > 0
    }

    pub(super) fn pending_work(&self) -> PendingWork {
        let expects_event = self.has_futures() || self.throttle.is_any() || self.deferred.is_any();
        PendingWork { deadline: self.timers.0.earliest(), expects_event }
    }

    /// Follows every change to whether a task keeps the program alive, under the same hold of its lock.
    #[inline(always)]
    pub(super) fn recount(&self, record: &mut Record) {
        if self.main_returned.load(Relaxed) {
            self.recount_after_main(record);
        }
    }

    #[inline(never)]
    fn recount_after_main(&self, record: &mut Record) {
        let counts = record.lifecycle.is_active() && (!record.background || record.lifecycle.is_cancelled());
        // An ending task leaves the count by itself, once it has woken those who wait for it.
        if record.end().is_none() && counts != std::mem::replace(&mut record.counted, counts) {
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

    /// Ends the run, unless it has ended. Only the first caller's `report` are run.
    pub(super) fn end(&self, exit_state: ExitState, report: impl FnOnce()) {
        if self.exit_state.set(exit_state).is_ok() {
            self.over.store(true, Release);
            self.alert();
            report();
            self.idle.shut_down();
        }
    }

    /// Tells whether all went well.
    pub(super) fn close_timeline(&self) -> bool {
        let Some(Err(error)) = self.timeline.as_ref().map(|timeline| timeline.close(self.clock.now())) else {
            return true;
        };
        _ = writeln!(io::stderr(), "error: cannot write the timeline: {error}");
        false
    }

    /// Ends the run if standard output takes no more.
    pub(super) fn check_output(&self, written: Result<(), OutputError>) {
        match written {
            Ok(()) => {}
            Err(OutputError::BrokenPipe) => {
                self.end(ExitState::Abandoned { status: 0 }, || _ = self.reporter.output.seal())
            }
            Err(OutputError::WriteFailed) => self.end(ExitState::Abandoned { status: 1 }, || {}),
        }
    }
}
