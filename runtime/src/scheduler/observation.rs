//! Following a worker's turns, for a simulation or a timeline. An ordinary run comes nowhere near this.

use super::simulation::Victims;
use super::worker::Worker;
use crate::fiber::State;
use crate::report::{Cause, Stop, TaskOrigin, Turn};
use crate::task::Task;
use crate::task::lifecycle::WakeReason;
use crate::value::Handle;

/// A turn keeps this many of its innermost frames, which is enough to get out of the library.
const KEPT_FRAMES: usize = 8;

impl Worker {
    pub(super) fn observe_start(&mut self, task: &Task) {
        let now = self.shared.clock.now();
        self.turn = Some((task.id(), now));
        if let Some(timeline) = &self.shared.timeline {
            timeline.start(task.id(), self.index, now);
        }
    }

    #[cold]
    pub(super) fn observe_spawn(&self, task: &Task) {
        let (Some(timeline), record) = (&self.shared.timeline, task.lock()) else { return };
        let function = record.state.as_ref().expect("a new task has a state").layout().site;
        timeline.spawn(TaskOrigin { id: task.id(), spawned_at: record.spawned_at }, function);
        self.turn.inspect(|&(id, _)| timeline.wake(task.id(), Cause::SpawnedBy(id), self.shared.clock.now()));
    }

    /// The caller holds the task's lock, so it cannot have run yet.
    #[cold]
    pub(super) fn observe_wake(&self, task: &Task, reason: WakeReason) {
        let cause = match (self.turn, reason) {
            (Some((id, _)), WakeReason::Cancelled) => Cause::CancelledBy(id),
            (Some((id, _)), _) => Cause::WokenBy(id),
            (None, WakeReason::TimedOut) => Cause::Timer,
            (None, WakeReason::Cancelled) => Cause::End,
            (None, _) => Cause::Outside,
        };
        self.shared.timeline.iter().for_each(|timeline| timeline.wake(task.id(), cause, self.shared.clock.now()));
    }

    /// Called while the task still runs, so that no other worker can have started its next turn.
    #[cold]
    pub(super) fn observe_pause(&mut self, task: &Handle<Task>, innermost: &State) {
        let waits = self.running.awaits.map(|_| Stop::Waited(task.lock().wait.describe()));
        let stop = self.running.stop.take().or(waits).unwrap_or(Stop::Yielded);
        if stop == Stop::SwitchedOut {
            self.slot.other_stops.increment();
        }
        match self.observe_stop(stop, Some(innermost)) {
            Victims::None => {}
            Victims::ThisTask => self.request_cancel(task),
            Victims::AllButMain => {
                let tasks = self.shared.unfinished_tasks();
                tasks.iter().filter(|task| task.id() != Task::MAIN).for_each(|task| self.request_cancel(task));
            }
        }
    }

    #[cold]
    pub(super) fn observe_stop(&mut self, stop: Stop, innermost: Option<&State>) -> Victims {
        let Some((task, start)) = self.turn.take() else { return Victims::None };
        self.spend_on(stop);
        let frames = innermost.into_iter().flat_map(State::frames).take(KEPT_FRAMES);
        let sites = frames.map(|state| state.layout().site).collect();
        let turn = Turn { task, worker: self.index, start, end: self.shared.clock.now(), stop, sites };
        self.shared.timeline.iter().for_each(|timeline| timeline.turn(&turn));
        self.simulation.as_mut().map_or(Victims::None, |simulation| simulation.note(turn))
    }
}
