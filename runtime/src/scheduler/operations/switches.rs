//! The worker of a simulated run: it may switch tasks after any step, and it moves the virtual clock.
//!
//! The clock runs at about the pace of a real one while tasks are busy, and jumps only when none is ready. So no timer
//! fires early because of the order that was chosen, and a program is not blamed for a deadline that it would meet.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::failure::{Failure, Fallible};
use crate::report::Stop;
use crate::scheduler::ending::{self, GRACE_NS};
use crate::scheduler::simulation::{Pause, Simulation};
use crate::scheduler::timers::NEVER;
use crate::scheduler::worker::{Progress, Worker};
use crate::sync::Access;
use crate::task::Task;
use crate::task::lifecycle::Phase;
use crate::value::Handle;

// What things cost on the virtual clock. Dearer, a loop that waits for a timer by spinning ends sooner; cheaper, busy
// tasks are less likely to miss a deadline.
pub(super) const STEP_NS: u64 = 100;
const YIELD_NS: u64 = 1000;
const BUDGET_NS: u64 = 20_000;

/// Plain code may be switched out after this many laps, which take as long as a budget of ticks.
const LAPS_PER_BUDGET: u64 = 20_000;

/// Timers that are due this close together fire together, so that their tasks race as they really do.
const TIMER_WINDOW_NS: u64 = 100_000;

/// Busy tasks see the outside world this seldom. Sooner, the order of more runs would depend on its timing.
const STEPS_PER_LOOK: u32 = 4096;

/// Real waits reach the clock in lumps of this size, so that a few quick ones leave a replay alone.
const LAG_NS: u64 = 10_000_000;

impl Worker {
    fn simulation(&mut self) -> &mut Simulation {
        self.simulation.as_mut().expect("only a simulated run has switches")
    }

    pub fn is_simulated(&self) -> bool {
        self.simulation.is_some()
    }

    /// Follows a step. It pauses unless no other task could run, and never gives a cancel.
    pub fn switch(&mut self) -> Progress<()> {
        self.shared.clock.spend(STEP_NS);
        let is_due = self.shared.timers.0.earliest() <= self.shared.clock.now() || self.shared.exit_state().is_some();
        let is_queued = self.slot.waiting() > 0;
        let simulation = self.simulation();
        simulation.unattended_steps += 1;
        if is_due || is_queued || simulation.has_ready_task() || simulation.unattended_steps >= STEPS_PER_LOOK {
            self.running.stop = Some(Stop::SwitchedOut);
            return Progress::Paused;
        }
        Progress::Ready(())
    }

    /// Tells whether plain code has run for long enough to be switched out.
    #[inline]
    pub fn count_lap(&mut self) -> bool {
        self.simulation().laps += 1;
        let is_spent = self.simulation().laps.is_multiple_of(LAPS_PER_BUDGET);
        if is_spent {
            self.shared.clock.spend(BUDGET_NS);
            // The end of the program has to be looked for, even if this is the only task.
            self.simulation().unattended_steps += STEPS_PER_LOOK / 64;
        }
        is_spent
    }

    /// If the operation before it has paused, other tasks have had their chance, and this gives its outcome.
    pub fn after_wait(&mut self) -> Option<Fallible<()>> {
        let Some(Pause::Waited { throws }) = self.simulation().resumed.take() else { return None };
        Some(if throws { Err(Failure::new("fault", "the wait failed on purpose")) } else { Ok(()) })
    }

    /// Before a pause: if that is a switch, the task goes on with this budget.
    pub fn keep_ticks(&mut self, ticks: i64) {
        if self.running.stop == Some(Stop::SwitchedOut) {
            let id = self.task_id();
            self.simulation().paused.insert(id, Pause::Switched { ticks });
        }
    }

    pub fn kept_ticks(&mut self) -> Option<i64> {
        if let Some(Pause::Switched { ticks }) = self.simulation().resumed { Some(ticks) } else { None }
    }

    pub(in crate::scheduler) fn spend_on(&self, stop: Stop) {
        self.shared.clock.spend(match stop {
            Stop::SwitchedOut => 0,
            Stop::Yielded => YIELD_NS,
            Stop::Preempted => BUDGET_NS,
            _ => STEP_NS,
        });
    }

    /// The next task, or `None` if the run is over.
    pub(in crate::scheduler) fn search_simulated(&mut self) -> Option<Handle<Task>> {
        self.simulation().unattended_steps += 1;
        if self.simulation().unattended_steps >= STEPS_PER_LOOK {
            self.simulation().unattended_steps = 0;
            self.attend(false, usize::MAX);
        }
        loop {
            let now = self.shared.clock.now();
            self.shared.timers.0.fire(now, self);
            ending::end_if_inactive(&self.shared, |task| self.request_cancel(task));
            if self.shared.is_cancelling_rest.load(Relaxed)
                && now - *self.simulation().cancelled_rest_at.get_or_insert(now) > GRACE_NS
            {
                ending::abandon_background(&self.shared, Phase::Queued);
            }
            if self.shared.exit_state().is_some() {
                return None;
            }
            let queued = std::iter::from_fn(|| self.slot.pop(Access::Shared));
            if let Some(task) = self.simulation.as_mut()?.pick(queued, now) {
                return Some(task);
            }
            self.pass_time()?;
        }
    }

    /// No task is ready. While one waits for the outside world the clock follows the real one, or every deadline
    /// around real I/O would be missed.
    fn pass_time(&mut self) -> Option<()> {
        let pending_work = self.shared.pending_work();
        if !pending_work.expects_event && pending_work.deadline != NEVER {
            self.jump_to(pending_work.deadline);
            return Some(());
        }
        let (start, left) = (Instant::now(), pending_work.deadline - self.shared.clock.now());
        let polled = self.wait_for_work()?;
        let lag = self.simulation().lag_ns + start.elapsed().as_nanos() as u64;
        let spent = if lag >= left.min(LAG_NS) { lag.min(left) } else { 0 };
        self.shared.clock.spend(spent);
        let simulation = self.simulation();
        (simulation.lag_ns, simulation.unattended_steps) = (if spent > 0 { 0 } else { lag }, 0);
        self.attend(polled, usize::MAX);
        Some(())
    }

    fn jump_to(&self, first: u64) {
        let (clock, timers) = (&self.shared.clock, &self.shared.timers.0);
        while let deadline = timers.earliest()
            && deadline <= first + TIMER_WINDOW_NS
        {
            clock.spend(deadline.saturating_sub(clock.now()));
            timers.fire(deadline, self);
        }
    }
}
