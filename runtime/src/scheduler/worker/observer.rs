//! Follows a worker's turns, for a simulation, a timeline or a durable run. The workers of an ordinary run have no observer.

use super::dispatcher::Dispatcher;
use super::run_loop::RunLoop;
use super::simulation::{Injected, Simulated, Simulation};
use crate::fiber::State;
use crate::report::{Stop, Turn};
use crate::scheduler::shared::durable::Durable;
use crate::task::{Current, Progress, Schedule, Task};
use crate::value::{ConstantSlots, Handle};

/// A turn keeps this many of its innermost frames, which is enough to get out of the library.
const KEPT_FRAMES: usize = 8;

pub(super) struct Observer {
    /// The id of the running task, and when its turn began.
    turn: Option<(i64, u64)>,
    is_preempted: bool,
    /// The running task pauses only for a checkpoint.
    keeps_turn: bool,
    simulation: Option<Simulation>,
}

impl Observer {
    pub(super) fn new(simulation: Option<Simulation>) -> Observer {
        Observer { turn: None, is_preempted: false, keeps_turn: false, simulation }
    }

    #[inline]
    pub(super) fn simulation(&mut self) -> Option<&mut Simulation> {
        self.simulation.as_mut()
    }

    /// Finds the next task, and notes the start of its turn.
    pub(super) fn next_task(
        &mut self,
        run_loop: &mut RunLoop,
        worker: &Dispatcher,
        constants: &mut Option<Handle<ConstantSlots>>,
    ) -> Option<Handle<Task>> {
        let durable = worker.shared().durable.as_deref();
        let initialiser = durable.filter(|durable| durable.is_starting()).and_then(|it| it.initialiser.lock().take());
        // Only under stress does a second worker start so early.
        while initialiser.is_none()
            && durable.is_some_and(Durable::is_starting)
            && worker.shared().exit_state().is_none()
        {
            std::thread::yield_now();
        }
        let task = match &mut self.simulation {
            _ if let Some(initialiser) = initialiser => initialiser,
            Some(simulation) => Simulated::new(simulation, worker).next_task(run_loop, constants)?,
            None if std::mem::take(&mut self.keeps_turn) => run_loop.go_on_after_safepoint(worker)?,
            None => run_loop.search(worker)?,
        };
        run_loop.disturb();
        if self.simulation.is_none() && worker.shared().timeline.is_none() {
            return Some(task);
        }
        let now = worker.shared().clock.now();
        self.turn = Some((task.id(), now));
        if let Some(timeline) = &worker.shared().timeline {
            timeline.start(task.id(), worker.index(), now);
        }
        Some(task)
    }

    /// Starts a pause after which the task goes on before any other. A simulation pauses plain code by itself.
    pub(super) fn keep_turn(&mut self) -> Progress<()> {
        self.keeps_turn = self.simulation.is_none();
        if self.keeps_turn { Progress::Paused } else { Progress::Ready(()) }
    }

    pub(super) fn note_preemption(&mut self) {
        self.is_preempted = true;
    }

    /// Must be called while the task still runs, so that no other worker can have started its next turn.
    #[cold]
    pub(super) fn note_pause(&mut self, current: &Current, innermost: &State, worker: &Dispatcher) {
        if let Some(durable) = &worker.shared().durable {
            durable.note_move(current.task());
        }
        let stop = if std::mem::take(&mut self.is_preempted) {
            Stop::Preempted
        } else if self.simulation.as_ref().is_some_and(Simulation::is_switching) {
            worker.slot().counters.other_stops.increment();
            Stop::SwitchedOut
        } else {
            current.describe_wait().map_or(Stop::Yielded, Stop::Waited)
        };
        match self.end_turn(stop, Some(innermost), worker) {
            Injected::None | Injected::Throw => {}
            Injected::CancelThisTask => worker.cancel(current.task()),
            Injected::CancelAllButMain => {
                for task in worker.shared().unfinished_tasks().iter().filter(|task| task.id() != Task::MAIN) {
                    worker.cancel(task);
                }
            }
        }
    }

    /// Notes that the running task will never run again.
    #[cold]
    pub(super) fn note_end(&mut self, stop: Stop, worker: &Dispatcher) {
        self.end_turn(stop, None, worker);
    }

    fn end_turn(&mut self, stop: Stop, innermost: Option<&State>, worker: &Dispatcher) -> Injected {
        let Some((task, start)) = self.turn.take() else { return Injected::None };
        let shared = worker.shared();
        shared.clock.spend(Simulation::cost_of(stop));
        let frames = innermost.into_iter().flat_map(State::frames).take(KEPT_FRAMES);
        let sites = frames.map(|state| state.layout().site).collect();
        let turn = Turn { task, worker: worker.index(), start, end: shared.clock.now(), stop, sites };
        if let Some(timeline) = &shared.timeline {
            timeline.turn(&turn);
        }
        match &mut self.simulation {
            Some(simulation) => Simulated::new(simulation, worker).end_turn(&turn),
            None => Injected::None,
        }
    }
}
