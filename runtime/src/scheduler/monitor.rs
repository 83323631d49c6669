//! The monitor: it samples the workers each millisecond, ends turns that are too long, and decides when another
//! worker would pay.
//!
//! Tasks that switch often and wait briefly are fastest on one thread, where their messages stay in one cache and
//! need no locked instruction. So a queue that is merely not empty is no reason to call for help.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::deferral::Deferred;
use super::ending;
use super::shared::Shared;
use super::slot::WorkerSlot;
use crate::fiber::ResumePoint;
use crate::task::lifecycle::Phase;

/// Also how late a busy worker may serve timers and I/O, and how long output may wait. Shorter costs more wake-ups.
pub(super) const PERIOD: Duration = Duration::from_millis(1);

/// Periods in one task after which a worker is replaced. Fewer would start threads for ordinary computations.
const STUCK_PERIODS: u32 = 10;

/// Periods of backlog before a thread is started. Fewer would use the cores sooner, but would let compiling, at the
/// start of a small script, cost it its order.
const PERIODS_TO_START: u32 = 8;

/// Periods of backlog before a resting worker is called. One alone may be chance.
const PERIODS_TO_CALL: u32 = 2;

/// With fewer switches in a period, turns are long enough to be worth moving to another core.
const FEW_SWITCHES: u64 = 250;

/// With more messages in a period, tasks do so little between them that passing them across cores costs more than
/// the second core gives.
const MANY_MESSAGES: u64 = 2000;

/// Behind a longer queue, a turn lasts one period and not two: the wait of a woken task against more switches.
const LONG_QUEUE: u64 = 16;

/// Deferred tasks wait for the first of these, and the second for each earlier raise, before the allowance is raised.
/// Sooner would start more threads for computations that do end, and later would hold up more behind those that do not.
const RAISE_AFTER: (Duration, Duration) = (Duration::from_millis(200), Duration::from_millis(10));

/// Each thread beyond the limit puts off the start of the next by this many periods.
const PERIODS_PER_SPARE: usize = 2;

const GRACE_PERIODS: u32 = (ending::GRACE_NS as u128 / PERIOD.as_nanos()) as u32;

pub(super) struct Monitor {
    /// The most workers that make progress at once.
    limit: usize,
    samples: Vec<Sample>,
    allowance: Allowance,
    periods_since_start: usize,
}

/// A worker's counters at the last look, and what they have shown.
#[derive(Default)]
struct Sample {
    switches: u64,
    preemptions: u64,
    messages: u64,
    discounted_delays: u64,
    waiting: u64,
    periods_in_task: u32,
    periods_of_backlog: u32,
}

/// What one look at all the workers has shown.
#[derive(Default)]
struct Survey {
    stuck_at: Vec<ResumePoint>,
    /// The workers that are neither stuck nor resting.
    moving: usize,
    /// A stuck worker has tasks in its queue.
    is_any_stranded: bool,
    longest_backlog: u32,
    longest_turn: u32,
}

impl Sample {
    /// Tells whether the running task has had its share of time.
    fn update(&mut self, slot: &WorkerSlot) -> bool {
        let switches = slot.switches.get() - self.switches;
        let preemptions = slot.preemptions.get() - self.preemptions;
        let messages = slot.messages.get() - self.messages;
        let discounted_delays = slot.discounted_delays.get();
        let long_turns = messages < MANY_MESSAGES && (switches < FEW_SWITCHES || 2 * preemptions > switches);
        let backlog = slot.waiting() > 0 && (long_turns || (switches < self.waiting && self.waiting > FEW_SWITCHES));
        let is_awake = !slot.is_idle.load(Relaxed);
        let in_task = switches == 0 && is_awake;
        // The last look ended a turn, so the next has run for nearly a period.
        let follows_long_turn = switches == 1 && preemptions == 1 && is_awake;
        let is_overdue = discounted_delays == self.discounted_delays
            && (in_task || (follows_long_turn && slot.waiting() > LONG_QUEUE));
        *self = Sample {
            switches: self.switches + switches,
            preemptions: self.preemptions + preemptions,
            messages: self.messages + messages,
            discounted_delays,
            waiting: slot.waiting(),
            periods_in_task: if in_task { self.periods_in_task.saturating_add(1) } else { 0 },
            periods_of_backlog: if backlog { self.periods_of_backlog.saturating_add(1) } else { 0 },
        };
        is_overdue
    }
}

impl Monitor {
    pub(super) fn new(limit: usize, most_threads: usize) -> Monitor {
        // Each worker that is moving may yet get stuck, and one more is needed then.
        let ceiling = most_threads.saturating_sub(limit + 1).max(limit);
        let allowance = Allowance { stuck_workers: limit, ceiling, raised_at: 0 };
        Monitor { limit, samples: Vec::new(), allowance, periods_since_start: 0 }
    }

    /// One period's work. Tells whether to start a thread.
    pub(super) fn look(&mut self, shared: &Shared) -> bool {
        if shared.is_ordered {
            shared.alert();
            return false;
        }
        let survey = self.survey(shared);
        self.allowance.adjust(&shared.deferred, survey.stuck_at.len(), self.limit, shared.clock.now());
        shared.is_oversubscribed.store(survey.moving > self.limit, Relaxed);
        shared.alert();
        if survey.longest_turn > 0
            && survey.longest_turn.is_multiple_of(GRACE_PERIODS)
            && shared.is_cancelling_rest.load(Relaxed)
        {
            shared.bias.0.revoke();
            ending::abandon_background(shared, Phase::Running);
        }

        self.periods_since_start += 1;
        let wants_thread = survey.moving < self.limit && call_for_help(shared, &survey);
        let spares = (survey.stuck_at.len() + survey.moving).saturating_sub(self.limit);
        if !wants_thread || self.periods_since_start <= spares * PERIODS_PER_SPARE {
            return false;
        }
        self.periods_since_start = 0;
        // The new worker gets a period to show its effect.
        for sample in &mut self.samples {
            sample.periods_of_backlog = sample.periods_of_backlog.min(PERIODS_TO_START - 2);
        }
        true
    }

    /// Samples each worker, interrupts those whose turn is over, and marks those that are stuck.
    fn survey(&mut self, shared: &Shared) -> Survey {
        self.samples.resize_with(shared.slots().count(), Sample::default);
        let mut survey = Survey::default();
        for (sample, slot) in self.samples.iter_mut().zip(shared.slots()) {
            if sample.update(slot) {
                slot.interrupt.raise_overdue();
            }
            let is_stuck = sample.periods_in_task >= STUCK_PERIODS;
            slot.set_stuck(is_stuck);
            survey.stuck_at.extend(slot.stuck_at());
            survey.moving += usize::from(!is_stuck && !slot.is_idle.load(Relaxed));
            survey.is_any_stranded |= is_stuck && sample.waiting > 0;
            survey.longest_backlog = survey.longest_backlog.max(sample.periods_of_backlog);
            survey.longest_turn = survey.longest_turn.max(sample.periods_in_task);
        }
        survey
    }
}

/// Calls a resting worker if there is work for one. Tells whether there is none, and the work is worth a new thread.
fn call_for_help(shared: &Shared, survey: &Survey) -> bool {
    let has_ready_tasks = survey.is_any_stranded || shared.deferred.has_room_for_any(&survey.stuck_at, survey.moving);
    let is_unattended = survey.longest_turn > 0 && needs_attending(shared);
    if !(has_ready_tasks || is_unattended || survey.longest_backlog >= PERIODS_TO_CALL) || shared.idle.wake_one() {
        return false;
    }
    let all_stuck = survey.moving == 0 && !survey.stuck_at.is_empty();
    has_ready_tasks || (is_unattended && all_stuck) || survey.longest_backlog >= PERIODS_TO_START
}

/// Whether a timer or the end of the program is due, or nobody listens for news from outside.
fn needs_attending(shared: &Shared) -> bool {
    let pending_work = shared.pending_work();
    let is_overdue = pending_work.deadline < shared.clock.now() || shared.active.0.load(Relaxed) == 0;
    is_overdue || (pending_work.expects_event && !shared.idle.is_polling())
}

/// How many workers may be stuck before tasks like theirs are deferred.
struct Allowance {
    stuck_workers: usize,
    ceiling: usize,
    raised_at: u64,
}

impl Allowance {
    fn adjust(&mut self, deferred: &Deferred, stuck: usize, limit: usize, now: u64) {
        let patience = RAISE_AFTER.0 + RAISE_AFTER.1 * (self.stuck_workers - limit) as u32;
        match deferred.still_since().map(|since| Duration::from_nanos(now.saturating_sub(since.max(self.raised_at)))) {
            None => self.stuck_workers = self.stuck_workers.min(stuck + limit),
            Some(waited) if waited >= patience && self.stuck_workers < self.ceiling => {
                self.stuck_workers += 1;
                self.raised_at = now;
            }
            Some(_) => {}
        }
        deferred.set_limits(self.stuck_workers, self.ceiling);
    }
}
