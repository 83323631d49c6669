//! A worker: it hands tasks to the engine one at a time, and takes them back when they pause.

use std::hash::BuildHasher;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::*;
use std::task::Waker;
use std::time::Duration;

use super::ending;
use super::idle::Rest;
use super::seat::Seat;
use super::shared::Shared;
use super::simulation::{Fault, Simulation};
use super::timers::NEVER;
use crate::chance::Chance;
use crate::failure::{Failure, Fallible, Site};
use crate::fiber::State;
use crate::report::Stop;
use crate::sync::{Access, Guard, Section, solo};
use crate::task::claim::{Awaits, Enqueue, Signal, Verdict};
use crate::task::mailbox::Wake;
use crate::task::record::{Depths, Record, Wait};
use crate::task::{Parcel, Task};
use crate::value::Handle;

/// How fast a worker that has other work wakes sleepers. More would outrun their turns, and only make the queue
/// grow; fewer would leave a crowd of them late.
const TIMERS_PER_PERIOD: usize = 4096;

/// What a waiting operation gives. After `Paused` the engine captures the task's frames and calls [`Worker::pause`];
/// when the task is next handed out, it calls the operation's `finish_` twin.
pub enum Step<T> {
    Ready(T),
    Paused,
}

impl<T> Step<T> {
    #[inline(always)]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Step<U> {
        match self {
            Step::Ready(value) => Step::Ready(convert(value)),
            Step::Paused => Step::Paused,
        }
    }
}

pub struct Worker {
    pub(super) shared: Arc<Shared>,
    pub(super) seat: Arc<Seat>,
    pub(super) index: u8,
    /// An observed worker never brings it up to date, and so never skips [`Worker::search`].
    seen_alerts: u64,
    pub(super) chance: Chance,
    pub(super) futures_since_pause: u32,
    pub(super) running: Running,
    /// It is not observed, and has not seen `main` return. So if it is alone too, it has nobody to tell of anything.
    pub(super) is_plain: bool,
    /// It has a simulation or a timeline.
    pub(super) is_observed: bool,
    /// If it is observed: the id of the running task, and when its turn began.
    pub(super) turn: Option<(i64, u64)>,
    pub(super) simulation: Option<Box<Simulation>>,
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
    pub(super) verdict: Option<Verdict>,
    pub(super) parcel: Option<Parcel>,
    /// As of the start of this turn. A later cancel is found at the pause.
    pub(super) cancelled: bool,
    /// The turn began with a verdict or a cancel.
    has_news: bool,
    /// For an observer: why it is giving up its turn, if that is not its own wish.
    pub(super) stop: Option<Stop>,
    pub(super) depths: Depths,
}

impl Worker {
    pub(super) fn new(shared: Arc<Shared>, index: u8) -> Worker {
        shared.idle.arrive();
        Worker {
            seat: shared.seat(index).clone(),
            index,
            seen_alerts: u64::MAX,
            chance: Chance::seeded(std::hash::RandomState::new().hash_one(index)),
            futures_since_pause: 0,
            running: Running::default(),
            is_plain: shared.timeline.is_none(),
            is_observed: shared.timeline.is_some(),
            turn: None,
            simulation: None,
            shared,
        }
    }

    /// The order of tasks and the script's random numbers come apart, so that drawing one does not change the other.
    pub(super) fn simulate(&mut self, seed: u64, fault: Option<Fault>) {
        self.chance = Chance::seeded(seed);
        let simulation = Simulation::new(Chance::seeded(self.chance.bits()), fault);
        (self.simulation, self.is_plain, self.is_observed) = (Some(Box::new(simulation)), false, true);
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
        if self.is_plain
            && let Some(section) = Section::enter()
        {
            return operation(self, Access::Alone(&section));
        }
        std::hint::cold_path();
        // With places of their own here, the arguments and the result stay in registers on the other path.
        let mut result = None;
        let slot = &mut result;
        apart(move || fill(slot, Some(operation(self, Access::Shared))));
        result.expect("the operation has run")
    }

    /// Whether the operation that the task has paused in needs its finish. After a mere yield it does not.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        self.running.has_news
    }

    /// The engine's own word in the running task. It is 1 at the spawn.
    #[inline]
    pub fn saved_frames(&mut self) -> &mut u32 {
        &mut self.running.depths.saved_frames
    }

    /// Puts a new task at the back of the queue.
    pub fn spawn(&mut self, start: State, site: Site) -> Handle<Task> {
        start.variables().for_each(|(_, value)| value.share());
        let id = solo::fetch_add(&self.shared.spawned.0, 1, AcqRel) + 1;
        let task = self.seat.roll.lock().enrol(|slot| Task::new(id, start, site, self.index, slot));
        if self.shared.main_returned.load(Relaxed) {
            self.shared.recount(&mut task.lock());
        }
        if self.is_observed {
            self.observe_spawn(&task);
        }
        self.seat.push(task.clone(), Access::Shared);
        task
    }

    /// The innermost state of the next task to run. It blocks until there is one, or the run is over.
    #[inline(never)]
    pub fn next_task(&mut self) -> Option<State> {
        loop {
            let task = self.choose(Access::Shared).or_else(|| self.search())?;
            let state = self.begin_turn(task, Access::Shared);
            if !self.is_stillborn(&state) {
                return state;
            }
            drop(state);
            self.finish(Err(Failure::cancel()));
        }
    }

    /// Takes back the running task, whose operation gave [`Step::Paused`].
    pub fn pause(&mut self, innermost: State) {
        if let Some(task) = self.end_turn(innermost, Access::Shared) {
            self.seat.push(task, Access::Shared);
        }
    }

    /// [`Worker::pause`] and then [`Worker::next_task`], at less cost.
    #[inline(always)]
    pub fn pause_for_next(&mut self, innermost: State) -> Option<State> {
        let state = self.operate(
            #[inline(always)]
            move |worker, access| {
                let next = match worker.end_turn(innermost, access) {
                    Some(task) if worker.is_undisturbed() => worker.seat.rotate(task, access),
                    Some(task) => {
                        worker.seat.push(task, access);
                        return None;
                    }
                    None => worker.choose(access)?,
                };
                worker.begin_turn(next, access)
            },
        );
        if self.is_stillborn(&state) {
            drop(state);
            self.finish(Err(Failure::cancel()));
            return self.next_task();
        }
        state.or_else(|| self.next_task())
    }

    /// A task that is cancelled before it starts never runs.
    #[inline(always)]
    fn is_stillborn(&self, state: &Option<State>) -> bool {
        state.as_ref().is_some_and(|state| self.running.cancelled && state.layout().pc == 0)
    }

    #[inline(always)]
    fn begin_turn(&mut self, task: Handle<Task>, access: Access<'_>) -> Option<State> {
        self.seat.switches.increment();
        let running = &mut self.running;
        let mut record = task.lock_as(access);
        (running.depths, running.cancelled) = (record.depths, record.claim.is_cancelled());
        running.has_news = running.cancelled;
        // A task that is new, or has only yielded, has no wait to finish.
        if let Some(verdict) = record.claim.start() {
            // Only these two leave entries behind, for the operation's finish to withdraw.
            if verdict != Verdict::Cancelled && !matches!(record.wait, Wait::Select(_)) {
                record.claim.reopen();
            }
            (running.verdict, running.has_news) = (Some(verdict), true);
            fill(&mut running.wait, take(&mut record.wait));
            fill(&mut running.parcel, record.parcel.take());
        }
        let state = record.state.take();
        drop(record);
        fill(&mut running.task, Some(task));
        state
    }

    /// Gives the task if it must be queued.
    #[inline(always)]
    fn end_turn(&mut self, innermost: State, access: Access<'_>) -> Option<Handle<Task>> {
        let task = self.running.task.take().expect("the engine is running a task");
        if !access.is_alone() && self.is_observed {
            self.observe_pause(&task, &innermost);
        }
        let running = &mut self.running;
        let mut record = task.lock_as(access);
        fill(&mut record.state, Some(innermost));
        record.depths = running.depths;
        let Some(awaits) = running.awaits else {
            record.claim.give_way();
            drop(record);
            return Some(task);
        };
        running.awaits = None;
        let enqueue = record.claim.pause(awaits, running.depths.shields > 0);
        if !access.is_alone() {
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
        if self.is_undisturbed() { self.seat.pop(access) } else { None }
    }

    #[inline(never)]
    fn search(&mut self) -> Option<Handle<Task>> {
        let task = if self.is_simulated() { self.search_simulated() } else { self.search_queues() }?;
        if self.is_observed {
            self.seen_alerts = u64::MAX;
            self.observe_start(&task);
        }
        Some(task)
    }

    fn search_queues(&mut self) -> Option<Handle<Task>> {
        let mut polled = false;
        loop {
            let before = std::mem::replace(&mut self.seen_alerts, self.shared.alerts());
            let periods = self.seen_alerts.wrapping_sub(before).max(1) as usize;
            self.attend(polled, periods.saturating_mul(TIMERS_PER_PERIOD));
            if self.shared.finale().is_some() {
                return None;
            } else if let Some(task) = self.seat.pop(Access::Shared) {
                return Some(task);
            }
            let may_steal = !self.shared.crowded.load(Relaxed);
            let stolen = may_steal && self.others().any(|victim| self.seat.steal_from(victim));
            polled = !stolen && self.shared.alerts() == self.seen_alerts && self.rest()?;
        }
    }

    /// The other seats that have tasks waiting, from the next one round.
    fn others(&self) -> impl Iterator<Item = &Arc<Seat>> {
        let own = usize::from(self.index);
        self.shared.seats().skip(own + 1).chain(self.shared.seats().take(own)).filter(|seat| seat.waiting() > 0)
    }

    /// Sees to all that is not in this worker's queue: timers, I/O, the tasks of stuck workers, and the end.
    pub(super) fn attend(&self, polled: bool, most_timers: usize) {
        let shared = &*self.shared;
        let outlook = shared.outlook();
        if outlook.deadline != NEVER {
            shared.timers.0.fire_some(shared.clock.now(), most_timers, self);
        }
        if outlook.any_futures && !polled {
            let wakers = shared.idle.with_poller(|poller| poller.wait(Some(Duration::ZERO)));
            wakers.into_iter().flatten().for_each(Waker::wake);
        }
        for address in shared.idle.take_woken() {
            let task = shared.seat(address.seat).roll.lock().get(address.slot);
            task.inspect(|task| self.signal(task, Signal::Waker));
        }
        for victim in self.others().filter(|seat| seat.stuck.load(Relaxed)) {
            self.seat.steal_from(victim);
        }
        ending::sweep(shared, |task| self.request_cancel(task));
    }

    /// Tells whether it was in the poller, or gives `None` if the run is over.
    pub(super) fn rest(&self) -> Option<bool> {
        let shared = &*self.shared;
        self.seat.resting.store(true, Relaxed);
        let polled = match shared.idle.rest(|| shared.outlook()) {
            Rest::Over => return None,
            Rest::LookAgain => false,
            Rest::Stalled => {
                // After `main` a stall means that nothing is counted, which the next sweep finds.
                if !shared.main_returned.load(Relaxed) {
                    ending::deadlock(shared, "every task waits, and nothing is left to wake one");
                }
                false
            }
            Rest::Watch(mut poller, deadline) => {
                let left = || Duration::from_nanos(deadline.saturating_sub(shared.clock.now()));
                let wakers = poller.wait((deadline != NEVER).then(left));
                shared.idle.end_watch(poller);
                wakers.into_iter().for_each(Waker::wake);
                true
            }
        };
        self.seat.resting.store(false, Relaxed);
        Some(polled)
    }

    pub(super) fn signal(&self, task: &Handle<Task>, signal: Signal) {
        let mut record = task.lock();
        let enqueue = record.claim.signal(signal);
        self.follow_up(task, record, enqueue, Verdict::Signalled);
    }

    pub(super) fn request_cancel(&self, task: &Handle<Task>) {
        let mut record = task.lock();
        let enqueue = record.claim.cancel();
        self.follow_up(task, record, enqueue, Verdict::Cancelled);
    }

    fn follow_up(&self, task: &Handle<Task>, mut record: Guard<Record>, enqueue: Enqueue, verdict: Verdict) {
        if self.is_observed && enqueue == Enqueue::Caller {
            self.observe_wake(task, verdict);
        }
        self.shared.recount(&mut record);
        drop(record);
        if enqueue == Enqueue::Caller {
            self.seat.push(task.clone(), Access::Shared);
        }
    }

    /// Throws the running task's cancel, if it has one and may unwind.
    #[inline(always)]
    pub fn check_cancel(&mut self) -> Fallible<()> {
        if self.running.cancelled && self.running.depths.shields == 0 { Err(self.deliver_cancel()) } else { Ok(()) }
    }

    /// The shield that this raises is never lowered, so a task is cancelled once.
    #[cold]
    pub(super) fn deliver_cancel(&mut self) -> Failure {
        self.running.depths.shields += 1;
        Failure::cancel()
    }
}

impl Wake<Task> for Worker {
    fn wake(&self, task: Handle<Task>, verdict: Verdict, message: Option<Parcel>) -> Result<(), Option<Parcel>> {
        (self, Access::Shared).wake(task, verdict, message)
    }
}

impl Wake<Task> for (&Worker, Access<'_>) {
    #[inline(always)]
    fn wake(&self, task: Handle<Task>, verdict: Verdict, message: Option<Parcel>) -> Result<(), Option<Parcel>> {
        let &(worker, access) = self;
        let mut record = task.lock_as(access);
        let Some(enqueue) = record.claim.decide(verdict) else { return Err(message) };
        fill(&mut record.parcel, message);
        if !access.is_alone() {
            if worker.is_observed {
                worker.observe_wake(&task, verdict);
            }
            worker.shared.recount(&mut record);
        }
        drop(record);
        if enqueue == Enqueue::Caller {
            worker.seat.push(task, access);
        }
        Ok(())
    }
}

/// An assignment to a place that is known to own nothing, without the test for something to drop.
#[inline(always)]
pub(super) fn fill<T>(empty: &mut T, value: T) {
    std::mem::forget(std::mem::replace(empty, value));
}
