//! Drives a simulated run, which may switch tasks after any step and has a virtual clock.
//!
//! The clock runs at about the pace of a real one while tasks are busy, and jumps only when none is ready. So no timer
//! fires early because of the order that was chosen, and a program is not blamed for a deadline that it would meet.

use std::time::Instant;

use super::{BUDGET_NS, Pause, STEP_NS, Simulation};
use crate::failure::{Failure, Fallible};
use crate::scheduler::shared::Shared;
use crate::scheduler::shared::ending::{self, GRACE_NS};
use crate::scheduler::shared::timers::NEVER;
use crate::scheduler::worker::dispatcher::Dispatcher;
use crate::scheduler::worker::run_loop::{Polled, RunLoop};
use crate::sync::Access;
use crate::task::lifecycle::Phase;
use crate::task::{Progress, Schedule, Task};
use crate::value::Handle;

/// Plain code may be switched out after this many laps, which take as long as a budget of ticks.
const LAPS_PER_BUDGET: u64 = 20_000;

/// Timers that are due this close together fire together, so that their tasks race as they really do.
const TIMER_WINDOW_NS: u64 = 100_000;

/// Busy tasks see the outside world this seldom. Sooner, the order of more runs would depend on its timing.
const STEPS_PER_POLL: u32 = 4096;

/// Real waits reach the clock in lumps of this size, so that a few quick ones leave a replay alone.
const LAG_NS: u64 = 10_000_000;

/// A simulation together with the worker that it runs on.
pub struct Simulated<'w> {
    simulation: &'w mut Simulation,
    worker: &'w Dispatcher,
    shared: &'w Shared,
}

impl<'w> Simulated<'w> {
    #[inline]
    pub(in crate::scheduler::worker) fn new(simulation: &'w mut Simulation, worker: &'w Dispatcher) -> Simulated<'w> {
        Simulated { simulation, worker, shared: worker.shared() }
    }

    /// Follows a step. The task pauses unless no other could run, and never meets a cancel here.
    pub fn switch(&mut self) -> Progress<()> {
        self.shared.clock.spend(STEP_NS);
        self.simulation.steps_since_poll += 1;
        self.simulation.is_switching = self.is_other_task_ready() || self.is_event_due();
        if self.simulation.is_switching { Progress::Paused } else { Progress::Ready(()) }
    }

    fn is_other_task_ready(&self) -> bool {
        !self.worker.slot().queue.is_empty() || !self.simulation.strategy.is_empty()
    }

    fn is_event_due(&self) -> bool {
        let is_timer_due = self.shared.next_deadline() <= self.shared.clock.now();
        is_timer_due || self.simulation.steps_since_poll >= STEPS_PER_POLL || self.shared.exit_state().is_some()
    }

    /// Returns whether plain code has run for long enough to be switched out.
    #[inline]
    pub fn count_lap(&mut self) -> bool {
        self.simulation.laps += 1;
        let is_spent = self.simulation.laps.is_multiple_of(LAPS_PER_BUDGET);
        if is_spent {
            self.shared.clock.spend(BUDGET_NS);
            // The end of the program has to be looked for, even if this is the only task.
            self.simulation.steps_since_poll += STEPS_PER_POLL / 64;
        }
        is_spent
    }

    /// Follows an operation that may wait. If that has paused, other tasks have had their chance, and there is no switch.
    pub fn after_wait(&mut self) -> Fallible<Progress<()>> {
        match self.simulation.resumed.take() {
            Some(Pause::Waited { throws: true }) => Err(Failure::new("fault", "the wait failed on purpose")),
            Some(Pause::Waited { throws: false }) => Ok(Progress::Ready(())),
            _ => Ok(self.switch()),
        }
    }

    /// Comes before each pause of a task. If the pause is a switch, the task later goes on with this budget.
    pub fn keep_ticks(&mut self, task_id: i64, ticks: i64) {
        if self.simulation.is_switching {
            self.simulation.paused.insert(task_id, Pause::Switched { ticks });
        }
    }

    pub fn kept_ticks(&self) -> Option<i64> {
        if let Some(Pause::Switched { ticks }) = self.simulation.resumed { Some(ticks) } else { None }
    }

    /// Returns `None` if the run is over.
    pub(in crate::scheduler::worker) fn next_task(&mut self, run_loop: &mut RunLoop) -> Option<Handle<Task>> {
        self.simulation.steps_since_poll += 1;
        if self.simulation.steps_since_poll >= STEPS_PER_POLL {
            self.simulation.steps_since_poll = 0;
            run_loop.handle_events(self.worker, Polled::No, usize::MAX);
        }
        loop {
            let now = self.shared.clock.now();
            self.shared.timers.0.fire(now, self.worker);
            self.advance_network();
            ending::end_if_inactive(self.shared, |task| self.worker.cancel(task));
            if self.is_past_grace(now) {
                ending::abandon_background(self.shared, Phase::Queued);
            }
            if self.shared.exit_state().is_some() {
                return None;
            }
            let queued = std::iter::from_fn(|| self.worker.slot().queue.pop(Access::Shared));
            if let Some(task) = self.simulation.pick(queued, now) {
                return Some(task);
            }
            self.pass_time(run_loop)?;
        }
    }

    fn advance_network(&self) {
        let Some(network) = self.shared.io.simulated_network() else { return };
        network.advance();
        for notice in self.shared.idle.take_notices() {
            self.worker.act_on(notice);
        }
    }

    /// Whether the tasks that were left after `main` have had their time to unwind.
    fn is_past_grace(&mut self, now: u64) -> bool {
        self.shared.is_cancelling_rest() && now - *self.simulation.cancelled_rest_at.get_or_insert(now) > GRACE_NS
    }

    /// Moves the clock while no task is ready. If one waits for the outside world, the clock follows the real one, or
    /// every deadline around real I/O would be missed.
    fn pass_time(&mut self, run_loop: &mut RunLoop) -> Option<()> {
        let pending = self.shared.pending_work();
        if !pending.expects_event && pending.deadline != NEVER {
            self.jump_to(pending.deadline);
            return Some(());
        }
        let left = pending.deadline - self.shared.clock.now();
        let start = Instant::now();
        let polled = run_loop.wait_for_work(self.worker)?;
        let lag = self.simulation.lag_ns + start.elapsed().as_nanos() as u64;
        let spent = if lag >= left.min(LAG_NS) { lag.min(left) } else { 0 };
        self.shared.clock.spend(spent);
        self.simulation.lag_ns = if spent > 0 { 0 } else { lag };
        self.simulation.steps_since_poll = 0;
        run_loop.handle_events(self.worker, polled, usize::MAX);
        Some(())
    }

    fn jump_to(&self, first: u64) {
        let Shared { clock, timers, .. } = self.shared;
        clock.spend(first.saturating_sub(clock.now()));
        while let deadline = timers.0.earliest()
            && deadline <= first + TIMER_WINDOW_NS
        {
            clock.spend(deadline.saturating_sub(clock.now()));
            timers.0.fire(deadline, self.worker);
        }
    }
}
