//! A worker hands tasks to the engine one at a time, and takes them back when they pause or end.
//!
//! A worker is made of parts that each have one job:
//!
//! | Part | Job |
//! |---|---|
//! | [`Current`] | The running task's side of an operation. |
//! | [`Dispatcher`] | Makes tasks ready: spawning, waking and cancelling. |
//! | [`RunLoop`] | Finds the next task, and waits if there is none. |
//! | [`Observer`] | Follows the turns, for a simulation, a timeline or a durable run. |

mod admission;
mod cluster;
mod dispatcher;
pub(super) mod durable;
mod observer;
mod printer;
mod roles;
mod run_loop;
mod simulation;
mod stress;

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) use self::dispatcher::Dispatcher;
use self::observer::Observer;
pub use self::printer::Printer;
use self::run_loop::RunLoop;
use self::simulation::Simulation;
pub use self::simulation::{Act, ActOutcome, Injection, InjectionKind, Narrator, Simulated, SimulationOptions};
use super::shared::{BreakCycles, ExitState, Interrupt, Shared};
use crate::failure::{Failure, Fallible, Site};
use crate::fiber::State;
use crate::io::Io;
use crate::report::{Number, Stop, Verdict};
use crate::rng::Rng;
use crate::sync::Access;
use crate::task::join::end_task;
use crate::task::{Current, Executor, Kind, Mailbox, Task, with_access};
use crate::value::{ConstantSlots, Handle, Value};

pub struct Worker {
    current: Current,
    run_loop: RunLoop,
    observer: Option<Box<Observer>>,
    /// The source of the script's random numbers, unless the run is simulated.
    rng: Rng,
    stack_bytes: usize,
    constant_slots: Option<Handle<ConstantSlots>>,
    /// The dispatcher keeps the program alive for the values in the other fields, so it must be dropped last.
    dispatcher: Dispatcher,
}

/// How one worker differs from the others.
#[derive(Default)]
pub(super) struct WorkerOptions {
    pub(super) stack_bytes: usize,
    /// The worker is beyond the number that was asked for, and stands in for a pinned one.
    pub(super) is_spare: bool,
    pub(super) simulation: Option<SimulationOptions>,
}

impl Executor for Worker {
    type Scheduler = Dispatcher;

    #[inline(always)]
    fn parts(&mut self) -> (&mut Current, &Dispatcher) {
        (&mut self.current, &self.dispatcher)
    }
}

/// These methods are for the engine.
impl Worker {
    pub(super) fn new(dispatcher: Dispatcher, options: WorkerOptions) -> Worker {
        let simulation = options.simulation.map(Simulation::new);
        let is_observed =
            simulation.is_some() || dispatcher.shared().timeline.is_some() || dispatcher.shared().durable.is_some();
        Worker {
            current: Current::default(),
            run_loop: RunLoop::new(dispatcher.shared().mode, options.is_spare),
            observer: is_observed.then(|| Box::new(Observer::new(simulation))),
            rng: Rng::unseeded(),
            stack_bytes: options.stack_bytes,
            constant_slots: dispatcher.shared().constant_slots(),
            dispatcher,
        }
    }

    /// Returns the size of the native stack that the engine is called on.
    pub fn stack_bytes(&self) -> usize {
        self.stack_bytes
    }

    /// The interrupt stays at one address for as long as the worker lives.
    #[inline]
    pub fn interrupt(&self) -> &Interrupt {
        &self.dispatcher.slot().interrupt
    }

    /// Returns the flag that is set when the run ends. The flag stays at one address for as long as the worker lives.
    #[inline]
    pub fn over_flag(&self) -> &AtomicBool {
        &self.shared().is_over
    }

    /// Returns the innermost state of the next task to run. This blocks until there is one, or the worker is done.
    #[inline(never)]
    pub fn next_task(&mut self) -> Option<State> {
        loop {
            let task = self.run_loop.pop_if_undisturbed(&self.dispatcher, Access::Shared).or_else(|| self.search())?;
            let state = self.begin_turn(task, Access::Shared);
            if !self.is_cancelled_before_start(&state) {
                return state;
            }
            drop(state);
            self.finish(Err(Failure::cancel()));
        }
    }

    /// Takes back the running task, whose operation has returned [`Progress::Paused`](crate::task::Progress::Paused).
    pub fn pause(&mut self, innermost: State) {
        if let Some(task) = self.end_turn(innermost, Access::Shared) {
            self.dispatcher.queue(task, Access::Shared);
        }
    }

    /// Does [`Worker::pause`] and then [`Worker::next_task`], at less cost.
    #[inline(always)]
    pub fn pause_for_next(&mut self, innermost: State) -> Option<State> {
        let state = with_access(
            self,
            #[inline(always)]
            move |worker, access| {
                let next = match worker.end_turn(innermost, access) {
                    Some(task) => worker.run_loop.rotate_if_undisturbed(&worker.dispatcher, task, access),
                    None => worker.run_loop.pop_if_undisturbed(&worker.dispatcher, access),
                };
                worker.begin_turn(next?, access)
            },
        );
        if self.is_cancelled_before_start(&state) {
            drop(state);
            self.finish(Err(Failure::cancel()));
            return self.next_task();
        }
        state.or_else(|| self.next_task())
    }

    /// Ends the running task.
    pub fn finish(&mut self, outcome: Fallible<Value>) {
        if let Err(failure) = &outcome {
            self.narrate_failure(failure);
        }
        let task = self.current.take_task();
        let is_main = task.id() == Task::MAIN;
        self.dispatcher.slot().counters.other_stops.increment();
        if is_main
            && let Err(failure) = &outcome
            && !self.is_cancelled_from_outside(failure)
        {
            self.observe_end(Stop::Failed);
            let shared = self.shared();
            return shared.end_with_report(ExitState::MainFailed, || shared.reporter.report(failure, ""));
        }
        if let Some(durable) = self.durable() {
            if durable.is_starting.swap(false, Relaxed) {
                return;
            }
            durable.note_end(&task);
        }
        self.dispatcher.stop_throttling(&task);
        let ended = end_task(&task, outcome, &self.dispatcher);
        // A host's call is cancelled only when the host has given it up or the run is ending, and neither needs an answer.
        if let Some(callback) = ended.callback.filter(|_| ended.stop != Stop::Cancelled) {
            Printer::new(&self.dispatcher, task.id()).flush();
            callback(task.outcome());
        }
        self.dispatcher.unregister(task, ended.entry);
        self.observe_end(ended.stop);
        if is_main {
            self.dispatcher.note_main_returned();
        } else if ended.is_counted {
            self.shared().add_active(-1);
        }
    }

    /// Notes that the running task is about to lose its turn without having asked to.
    #[cold]
    pub fn note_preemption(&mut self) {
        self.dispatcher.slot().counters.preemptions.increment();
        if let Some(observer) = &mut self.observer {
            observer.note_preemption();
        }
    }

    /// Leaves the time that the engine has just spent on its own work, such as compiling, out of the task's turn.
    /// A cancel that came in that time still ends the turn.
    pub fn discount_delay(&self) {
        self.dispatcher.slot().counters.discounted_delays.increment();
        self.interrupt().clear_overdue();
    }

    /// Returns for how long the tasks of a simulated run have been busy, on its clock.
    pub(super) fn busy_ns(&mut self) -> u64 {
        self.observer.as_mut().and_then(|observer| observer.simulation()).map_or(0, |simulation| simulation.busy_ns())
    }

    #[inline(always)]
    fn shared(&self) -> &Shared {
        self.dispatcher.shared()
    }

    #[inline(never)]
    fn search(&mut self) -> Option<Handle<Task>> {
        match &mut self.observer {
            None => self.run_loop.search(&self.dispatcher),
            Some(observer) => observer.next_task(&mut self.run_loop, &self.dispatcher, &mut self.constant_slots),
        }
    }

    /// A task that is cancelled before it starts never runs.
    #[inline(always)]
    fn is_cancelled_before_start(&self, state: &Option<State>) -> bool {
        state.as_ref().is_some_and(|state| self.current.is_cancelled() && state.layout().pc == 0)
    }

    #[inline(always)]
    fn begin_turn(&mut self, task: Handle<Task>, access: Access<'_>) -> Option<State> {
        let slot = self.dispatcher.slot();
        slot.counters.switches.increment();
        slot.interrupt.clear();
        let state = self.current.begin_turn(task, &slot.label, access);
        if !access.is_exclusive()
            && let Some(state) = &state
        {
            slot.note_resumption(state.resume_point());
        }
        state
    }

    /// Returns the task if it must be queued.
    #[inline(always)]
    fn end_turn(&mut self, innermost: State, access: Access<'_>) -> Option<Handle<Task>> {
        if !access.is_exclusive()
            && let Some(observer) = &mut self.observer
        {
            observer.note_pause(&self.current, &innermost, &self.dispatcher);
        }
        self.current.end_turn(innermost, &self.dispatcher, access)
    }

    #[cold]
    fn narrate_failure(&mut self, failure: &Failure) {
        if let Some(mut narrator) = self.simulated().and_then(Simulated::narrator) {
            narrator.fails(failure);
        }
    }

    #[inline]
    fn observe_end(&mut self, stop: Stop) {
        if let Some(observer) = &mut self.observer {
            observer.note_end(stop, &self.dispatcher);
        }
    }
}

/// These methods are for the running task.
impl Worker {
    #[inline(always)]
    pub fn current(&mut self) -> &mut Current {
        &mut self.current
    }

    /// Puts a new task at the back of the run queue. `may_cycle` says whether its result could hold the task itself.
    pub fn spawn(&mut self, start: State, site: Site, may_cycle: bool) -> Handle<Task> {
        let task = self.dispatcher.new_task(start, site, may_cycle);
        if self.is_durable() {
            self.pass_on_once(&task);
        }
        self.dispatcher.queue(task.clone(), Access::Shared);
        task
    }

    /// Makes a handle. If its values could hold the handle itself, it is emptied when the run is torn down.
    #[inline(always)]
    pub fn new_handle<T: BreakCycles>(&self, value: T, may_cycle: bool) -> Handle<T> {
        self.shared().new_handle(value, may_cycle)
    }

    /// A simulation numbers its mailboxes in the order that they are made, so that all reports of one run agree.
    #[inline(always)]
    pub fn new_mailbox(&self, kind: Kind, capacity: usize, made_at: Site) -> Mailbox {
        let Shared { mode, reporter, .. } = self.shared();
        let number = if mode.is_simulated { reporter.numbers.next(kind) } else { Number::default() };
        Mailbox::new(kind, capacity, made_at).numbered(number)
    }

    #[inline]
    pub fn printer(&self) -> Printer<'_> {
        Printer::new(&self.dispatcher, self.current.id())
    }

    /// Returns the simulation's side of the running task, if the run is simulated.
    #[inline]
    pub fn simulated(&mut self) -> Option<Simulated<'_>> {
        Some(Simulated::new(self.observer.as_mut()?.simulation()?, &self.dispatcher))
    }

    /// Once a task has asked for this, a signal may have children to end or a task to wake.
    pub fn io(&self) -> &Io {
        self.shared().listen_for_signals();
        &self.shared().io
    }

    /// Returns a future that ends at the next SIGINT or SIGTERM, which then does not end the program.
    pub fn next_interrupt(&self) -> impl Future<Output = ()> + use<> {
        let interrupt = self.shared().io.next_interrupt();
        if let Some(process) = &self.shared().process {
            process.listen_for_interrupts();
        }
        interrupt
    }

    /// Returns the constants that the run computes, if its program has any.
    #[inline]
    pub fn constant_slots(&self) -> Option<&ConstantSlots> {
        self.constant_slots.as_deref()
    }

    /// Returns the same for a future, which has no worker to ask.
    pub fn hold_constant_slots(&self) -> Option<Handle<ConstantSlots>> {
        self.constant_slots.clone()
    }

    /// Returns the calls that a failure has passed through, as a report shows them.
    pub fn trace(&self, failure: &Failure) -> String {
        self.shared().program.trace(failure)
    }

    /// Returns the path of the script's first file. The name that a host gave need not be a file's, so it stays as it is.
    pub fn script_path(&self) -> std::path::PathBuf {
        if let Some(durable) = self.durable().filter(|_| self.shared().has_store()) {
            return std::ffi::OsStr::from_bytes(&durable.launch.script_path).into();
        }
        if let Some(path) = &self.shared().script_path {
            return path.clone();
        }
        let path = self.shared().program.root_path();
        if self.shared().mode.is_hosted {
            path.into()
        } else {
            std::path::absolute(path).unwrap_or_else(|_| path.into())
        }
    }

    pub fn arguments(&self) -> &[String] {
        &self.shared().arguments
    }

    /// Returns the nanoseconds since the run began. Reading a virtual clock moves it, so a plain loop can wait for it.
    pub fn now_ns(&self) -> i64 {
        self.shared().clock.spend(simulation::STEP_NS);
        self.shared().clock.now() as i64
    }

    pub fn unix_ms(&self) -> i64 {
        self.shared().clock.spend(simulation::STEP_NS);
        self.shared().clock.unix_ms()
    }

    pub fn random(&mut self) -> u64 {
        self.observer
            .as_mut()
            .and_then(|observer| observer.simulation())
            .map_or_else(|| self.rng.bits(), Simulation::random)
    }

    /// Reports an error that left a `defer` while the running task was being cancelled.
    pub fn report_during_cancel(&self, failure: Failure) {
        // Once the run is over, a cancel also leaves a `defer` that is under way, and that is no error.
        if self.shared().exit_state().is_some() && failure.is_cancel() {
            return;
        }
        let label = self.current.task().lock().label(self.current.id());
        self.shared().reporter.report_during_cancel(label, &failure);
    }

    /// Ends the run at once. No `defer` may run, so this thread is left behind with the task's frames on its stack.
    ///
    /// A simulation needs its thread for the next run, and a run that is torn down must free those frames. So there
    /// this returns a cancel to unwind with, which nobody sees: the task's output is dropped, and it never comes back
    /// from its next switch.
    pub fn exit(&mut self, status: u8) -> Failure {
        self.exit_with_report(status, None)
    }

    /// Reports an error that no handler may see, and then does [`Worker::exit`] with the status of a failed `main`.
    pub fn exit_for_error(&mut self, failure: Failure) -> Failure {
        self.exit_with_report(1, Some(failure))
    }

    fn exit_with_report(&mut self, status: u8, failure: Option<Failure>) -> Failure {
        self.dispatcher.slot().counters.other_stops.increment();
        if let Some(failure) = &failure {
            self.narrate_failure(failure);
        }
        self.observe_end(Stop::Exited);
        let shared = self.shared();
        shared.end_with_report(ExitState::Exited(status), || {
            if let Some(failure) = failure {
                shared.reporter.report(&failure, "");
            }
            if status != 0 {
                shared.reporter.blame(Verdict { tasks: vec![self.current.id()], ..Verdict::default() });
            }
        });
        if !shared.mode.is_simulated && !shared.mode.is_torn_down {
            loop {
                std::thread::park();
            }
        }
        shared.io.finish_writers();
        shared.reporter.report_unhandled();
        shared.reporter.output.refuse_more();
        Failure::cancel()
    }
}
