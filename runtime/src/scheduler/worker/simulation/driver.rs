//! Drives a simulated run, which may switch tasks after any step and has a virtual clock.
//!
//! The clock runs at about the pace of a real one while tasks are busy, and jumps only when none is ready. So no timer
//! fires early because of the order that was chosen, and only a hold-up makes a program miss a deadline that it would meet.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::crashes::{Interlude, crash, save};
use super::ready::Pick;
use super::{BUDGET_NS, Injected, Narrator, Pause, STEP_NS, Simulation, Switch};
use crate::choices::{Choices, Question};
use crate::failure::{Failure, Fallible};
use crate::report::{Effect, Turn, in_ms};
use crate::scheduler::shared::durable::Durable;
use crate::scheduler::shared::ending::{self, GRACE_NS};
use crate::scheduler::shared::timers::NEVER;
use crate::scheduler::shared::{ExitState, Shared, watchdog};
use crate::scheduler::worker::dispatcher::Dispatcher;
use crate::scheduler::worker::run_loop::{Polled, RunLoop};
use crate::sync::Access;
use crate::task::lifecycle::Phase;
use crate::task::{Progress, Schedule, Task};
use crate::value::{ConstantSlots, Handle};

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

    /// Follows a step. The task pauses unless it would go on anyway, and never meets a cancel here.
    pub fn after_step(&mut self) -> Progress<()> {
        self.simulation.steps_in_turn += 1;
        self.switch(Switch::AfterStep)
    }

    /// Follows a budget of laps, in the same way.
    pub fn after_laps(&mut self) -> Progress<()> {
        self.switch(Switch::AfterLaps)
    }

    fn switch(&mut self, switch: Switch) -> Progress<()> {
        self.shared.clock.spend(STEP_NS);
        self.simulation.steps_since_poll += 1;
        self.simulation.resumed = None;
        let running = self.simulation.running;
        self.simulation.switch = match self.hold_up(running) {
            ns @ 1.. => Some(Switch::HoldUp(ns)),
            // A crash can come only between two turns.
            0 if self.is_other_task_ready() || self.is_event_due() || self.shared.durable.is_some() => Some(switch),
            0 => {
                // The question is counted all the same, so that a later choice keeps its name if this task has company.
                self.choices().choose(Question::Switch, running as u64, |_| 0);
                self.simulation.options.story.is_some().then_some(Switch::ForStory)
            }
        };
        if self.simulation.is_switching() { Progress::Paused } else { Progress::Ready(()) }
    }

    fn choices(&self) -> &'w Choices {
        &self.shared.simulation().choices
    }

    fn hold_up(&self, task: i64) -> u64 {
        let until_deadline = self.shared.next_deadline().saturating_sub(self.shared.clock.now());
        self.shared.simulation().hold_ups.lock().hold_up(task, until_deadline)
    }

    fn is_other_task_ready(&self) -> bool {
        !self.worker.slot().queue.is_empty() || !self.simulation.ready.is_empty()
    }

    fn is_event_due(&self) -> bool {
        let is_timer_due = self.shared.next_deadline().min(self.simulation.slice_end) <= self.shared.clock.now();
        let must_look_outside = self.simulation.steps_since_poll >= STEPS_PER_POLL;
        let has_woken_by_network = self.has_simulated_peers() && self.shared.idle.has_notices();
        is_timer_due || must_look_outside || has_woken_by_network || self.shared.exit_state().is_some()
    }

    /// Returns a narrator for the running task, if the run is to be explained.
    pub fn narrator(self) -> Option<Narrator<'w>> {
        let Simulated { simulation, shared, .. } = self;
        simulation.options.story.is_some().then_some(Narrator {
            state: &mut simulation.narrator,
            shared,
            task: simulation.running,
        })
    }

    fn narrate(&mut self, task: i64, tell: impl FnOnce(&mut Narrator<'_>)) {
        if self.simulation.options.story.is_some() {
            tell(&mut Narrator { state: &mut self.simulation.narrator, shared: self.shared, task });
        }
    }

    pub(in crate::scheduler::worker) fn end_turn(&mut self, turn: &Turn) -> Injected {
        self.narrate(turn.task, |narrator| narrator.end_turn(turn));
        if turn.stop.is_final() {
            self.shared.simulation().hold_ups.lock().forget(turn.task);
        }
        self.simulation.note(turn)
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
            _ => Ok(self.after_step()),
        }
    }

    /// Comes before each pause of a task. If the pause is a switch, the task later goes on with this budget.
    pub fn keep_ticks(&mut self, task_id: i64, ticks: i64) {
        if self.simulation.is_switching() {
            self.simulation.paused.insert(task_id, Pause::Switched { ticks });
        }
    }

    pub fn kept_ticks(&self) -> Option<i64> {
        if let Some(Pause::Switched { ticks }) = self.simulation.resumed { Some(ticks) } else { None }
    }

    /// Returns `None` if the run is over.
    pub(in crate::scheduler::worker) fn next_task(
        &mut self,
        run_loop: &mut RunLoop,
        constants: &mut Option<Handle<ConstantSlots>>,
    ) -> Option<Handle<Task>> {
        let mut switch = self.simulation.switch.take();
        if let Some(durable) = self.shared.durable.as_deref().filter(|_| self.shared.exit_state().is_none())
            && self.crash_or_save(durable, constants) == Interlude::Crash
        {
            switch = None;
            if let Some(initialiser) = durable.initialiser.lock().take() {
                return Some(initialiser);
            }
            save(self.worker, durable);
        }
        let task = match switch {
            Some(Switch::ForStory) => self.worker.slot().queue.pop(Access::Shared)?,
            _ => self.search(switch, run_loop)?,
        };
        if self.simulation.has_running_ended {
            self.choices().forget(Question::Switch, self.simulation.running as u64);
        }
        self.simulation.running = task.id();
        self.simulation.resumed = self.simulation.paused.remove(&task.id());
        Some(task)
    }

    fn crash_or_save(&mut self, durable: &Durable, constants: &mut Option<Handle<ConstantSlots>>) -> Interlude {
        let last = self.simulation.running;
        let interlude = self.simulation.crashes.choose(self.worker, durable, last);
        if interlude == Interlude::Crash {
            self.narrate(last, |narrator| {
                narrator.choice(
                    Effect::DelayOrFault,
                    "is the last to run before a crash, which goes back to the last checkpoint".into(),
                )
            });
            self.simulation.forget_tasks();
            *constants = None;
            crash(self.worker, durable);
            *constants = self.shared.constant_slots();
        }
        interlude
    }

    /// `switch` is how the last turn ended.
    fn search(&mut self, mut switch: Option<Switch>, run_loop: &mut RunLoop) -> Option<Handle<Task>> {
        self.simulation.steps_since_poll += 1;
        if self.simulation.steps_since_poll >= STEPS_PER_POLL {
            self.simulation.steps_since_poll = 0;
            run_loop.handle_events(self.worker, Polled::No, usize::MAX);
        }
        loop {
            let now = self.shared.clock.now();
            self.shared.timers.0.fire(now, self.worker);
            self.advance_network();
            watchdog::check_if_due(self.shared);
            self.end_if_over(now);
            if self.shared.exit_state().is_some() {
                return None;
            }
            self.simulation.ready.release_due(now);
            let switch = switch.take();
            while let Some(task) = self.worker.slot().queue.pop(Access::Shared) {
                self.admit(task, switch, now);
            }
            let task = self.pick(switch == Some(Switch::AfterStep), now);
            self.shared.simulation().next_release.store(self.simulation.ready.next_release(), Relaxed);
            if task.is_some() {
                self.shared.plan_check();
                return task;
            }
            if let Some(durable) = self.shared.durable.as_ref().filter(|durable| durable.pacing.has_work()) {
                save(self.worker, durable);
                continue;
            }
            self.pass_time(run_loop)?;
        }
    }

    fn end_if_over(&mut self, now: u64) {
        ending::end_if_inactive(self.shared, |task| self.worker.cancel(task));
        if self.is_past_grace(now) {
            ending::abandon_background(self.shared, Phase::Queued);
        }
        if self.simulation.is_over_limit() {
            self.shared.end(ExitState::Stopped);
        }
    }

    fn admit(&mut self, task: Handle<Task>, switch: Option<Switch>, now: u64) {
        if let Some(Switch::HoldUp(ns)) = switch.filter(|_| task.id() == self.simulation.running) {
            self.hold(task, ns, now);
        } else if let Some(until) = self.simulation.spinners.rest(&task, self.shared) {
            self.shared.with_story(|story| story.spinners.insert(task.id()));
            self.simulation.ready.delay(task, until);
        } else {
            self.simulation.ready.admit(task, now);
        }
    }

    fn hold(&mut self, task: Handle<Task>, ns: u64, now: u64) {
        self.narrate(task.id(), |narrator| {
            narrator.choice(Effect::DelayOrFault, format!("is held up for {}", in_ms(ns)))
        });
        self.simulation.ready.delay(task, now + ns);
    }

    fn pick(&mut self, mut goes_on: bool, now: u64) -> Option<Handle<Task>> {
        loop {
            let (last, choices) = (self.simulation.running, self.choices());
            let Pick { task, plain } = self.simulation.ready.pick(last, goes_on, choices, now)?;
            let id = task.id();
            if id != plain && goes_on && plain == last {
                self.narrate(last, |narrator| narrator.choice(Effect::Switch, "is switched out".into()));
            } else if id != plain {
                self.narrate(id, |narrator| narrator.choice(Effect::Switch, "runs ahead of its turn".into()));
            }
            // A task that was switched out has had its chance of a hold-up at that step.
            let was_switched = matches!(self.simulation.paused.get(&id), Some(Pause::Switched { .. }));
            match if was_switched { 0 } else { self.hold_up(id) } {
                0 => {
                    self.simulation.slice_end =
                        self.simulation.spinners.slice_left(id).map_or(NEVER, |left| now + left);
                    return Some(task);
                }
                ns => self.hold(task, ns, now),
            }
            goes_on = false;
        }
    }

    /// Whether tasks can wake each other through a simulated network, or through the cluster's stand-in.
    fn has_simulated_peers(&self) -> bool {
        self.shared.io.simulated_network().is_some() || self.shared.io.stand_in().is_some()
    }

    fn advance_network(&mut self) {
        if !self.has_simulated_peers() {
            return;
        }
        if let Some(network) = self.shared.io.simulated_network() {
            network.advance();
        }
        if let Some(stand_in) = self.shared.io.stand_in() {
            stand_in.advance();
        }
        self.narrate(self.simulation.running, |narrator| narrator.note_network(None));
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
            self.jump_to(pending.deadline.min(self.shared.watchdog.due()));
            return Some(());
        }
        let left = pending.deadline.saturating_sub(self.shared.clock.now());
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
        if timers.0.earliest() > first {
            return;
        }
        while let deadline = timers.0.earliest()
            && deadline <= first + TIMER_WINDOW_NS
        {
            clock.spend(deadline.saturating_sub(clock.now()));
            timers.0.fire(deadline, self.worker);
        }
    }
}
