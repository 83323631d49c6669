//! The monitor: it samples the workers each millisecond, ends turns that are too long, and decides when another
//! worker would pay.
//!
//! Tasks that switch often and wait briefly are fastest on one thread, where their messages stay in one cache and
//! need no locked instruction. So a queue that is merely not empty is no reason to call for help.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::fiber::ResumePoint;
use crate::scheduler::shared::deferral::Deferred;
use crate::scheduler::shared::slot::WorkerSlot;
use crate::scheduler::shared::{Shared, ending};
use crate::task::lifecycle::Phase;

/// The time between samples. This is also how late a busy worker may serve timers and I/O, and how long output may wait. Shorter costs more wake-ups.
pub(super) const PERIOD: Duration = Duration::from_millis(1);

/// A worker is replaced after this many periods in one task. Fewer would start threads for ordinary computations.
const PINNED_PERIODS: u32 = 10;

/// A thread is started after this many periods of backlog. Fewer would use the cores sooner, but would let compiling, at the
/// start of a small script, cost it its order.
const PERIODS_TO_START: u32 = 8;

/// An idle worker is woken after this many periods of backlog. One alone may be chance.
const PERIODS_TO_WAKE: u32 = 2;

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

/// A worker's counters at the last sample, and what they have shown.
#[derive(Default)]
struct Sample {
    switches: u64,
    preemptions: u64,
    messages: u64,
    discounted_delays: u64,
    queued: u64,
    periods_in_task: u32,
    periods_of_backlog: u32,
}

/// What one look at all the workers has shown.
#[derive(Default)]
struct Survey {
    pinned_at: Vec<ResumePoint>,
    /// The workers that are neither pinned nor idle.
    moving: usize,
    /// A pinned worker has tasks in its queue.
    is_any_stranded: bool,
    longest_backlog: u32,
    longest_turn: u32,
}

impl Survey {
    /// True once in each span of grace for which some task stays in one turn.
    fn has_outlasted_grace(&self) -> bool {
        self.longest_turn > 0 && self.longest_turn.is_multiple_of(GRACE_PERIODS)
    }
}

/// What a worker has done in one period.
struct Activity {
    switches: u64,
    preemptions: u64,
    messages: u64,
}

impl Activity {
    /// Whether the turns are long enough, and send little enough, to be worth moving to another core.
    fn has_long_turns(&self) -> bool {
        let is_mostly_preempted = 2 * self.preemptions > self.switches;
        self.messages < MANY_MESSAGES && (self.switches < FEW_SWITCHES || is_mostly_preempted)
    }

    /// Whether some of a crowd of tasks that were queued at the start of the period have not had a turn in it.
    fn falls_behind(&self, queued_before: u64) -> bool {
        queued_before > FEW_SWITCHES && self.switches < queued_before
    }

    /// Whether the last sample ended a turn, so that the next turn has run for nearly a period.
    fn follows_long_turn(&self) -> bool {
        self.switches == 1 && self.preemptions == 1
    }
}

impl Sample {
    /// Returns whether the running task has had its share of time.
    fn update(&mut self, slot: &WorkerSlot) -> bool {
        let activity = Activity {
            switches: slot.counters.switches.get() - self.switches,
            preemptions: slot.counters.preemptions.get() - self.preemptions,
            messages: slot.counters.messages.get() - self.messages,
        };
        let discounted_delays = slot.counters.discounted_delays.get();
        let queued = slot.queue.len();
        let is_awake = !slot.is_idle.load(Relaxed);

        let has_backlog = queued > 0 && (activity.has_long_turns() || activity.falls_behind(self.queued));
        let is_in_same_turn = is_awake && activity.switches == 0;
        let holds_up_long_queue = is_awake && activity.follows_long_turn() && queued > LONG_QUEUE;
        let was_delayed = discounted_delays != self.discounted_delays;
        *self = Sample {
            switches: self.switches + activity.switches,
            preemptions: self.preemptions + activity.preemptions,
            messages: self.messages + activity.messages,
            discounted_delays,
            queued,
            periods_in_task: if is_in_same_turn { self.periods_in_task.saturating_add(1) } else { 0 },
            periods_of_backlog: if has_backlog { self.periods_of_backlog.saturating_add(1) } else { 0 },
        };
        !was_delayed && (is_in_same_turn || holds_up_long_queue)
    }
}

impl Monitor {
    pub(super) fn new(limit: usize, most_threads: usize) -> Monitor {
        // Each worker that is moving may yet be pinned, and one more is needed then.
        let ceiling = most_threads.saturating_sub(limit + 1).max(limit);
        let allowance = Allowance { pinned_workers: limit, ceiling, raised_at: 0 };
        Monitor { limit, samples: Vec::new(), allowance, periods_since_start: 0 }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    /// Does one period's work, and returns whether to start a thread.
    pub(super) fn tick(&mut self, shared: &Shared) -> bool {
        if shared.mode.is_ordered {
            shared.alert();
            return false;
        }
        let survey = self.survey(shared);
        self.allowance.adjust(&shared.deferred, survey.pinned_at.len(), self.limit, shared.clock.now());
        shared.is_oversubscribed.store(survey.moving > self.limit, Relaxed);
        shared.alert();
        if shared.is_cancelling_rest() && survey.has_outlasted_grace() {
            shared.bias.0.revoke();
            ending::abandon_background(shared, Phase::Running);
        }

        self.periods_since_start += 1;
        let wants_thread = survey.moving < self.limit && wake_or_want_worker(shared, &survey);
        let spares = (survey.pinned_at.len() + survey.moving).saturating_sub(self.limit);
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

    /// Samples each worker, interrupts those whose turn is over, and marks those that are pinned.
    fn survey(&mut self, shared: &Shared) -> Survey {
        self.samples.resize_with(shared.slots().count(), Sample::default);
        let mut survey = Survey::default();
        for (sample, slot) in self.samples.iter_mut().zip(shared.slots()) {
            if sample.update(slot) {
                slot.interrupt.raise_overdue();
            }
            let is_pinned = sample.periods_in_task >= PINNED_PERIODS;
            slot.set_pinned(is_pinned);
            survey.pinned_at.extend(slot.pinned_at());
            survey.moving += usize::from(!is_pinned && !slot.is_idle.load(Relaxed));
            survey.is_any_stranded |= is_pinned && sample.queued > 0;
            survey.longest_backlog = survey.longest_backlog.max(sample.periods_of_backlog);
            survey.longest_turn = survey.longest_turn.max(sample.periods_in_task);
        }
        survey
    }
}

/// Wakes an idle worker if there is work for one. Returns whether there is none, and the work is worth a new thread.
fn wake_or_want_worker(shared: &Shared, survey: &Survey) -> bool {
    let has_ready_tasks = survey.is_any_stranded || shared.deferred.has_room_for_any(&survey.pinned_at, survey.moving);
    let is_unattended = survey.longest_turn > 0 && has_unhandled_events(shared);
    let has_work = has_ready_tasks || is_unattended || survey.longest_backlog >= PERIODS_TO_WAKE;
    if !has_work || shared.idle.wake_one() {
        return false;
    }
    let all_pinned = survey.moving == 0 && !survey.pinned_at.is_empty();
    has_ready_tasks || (is_unattended && all_pinned) || survey.longest_backlog >= PERIODS_TO_START
}

/// Whether a timer, a check or the end of the program is due, or nobody polls for an event that is expected.
fn has_unhandled_events(shared: &Shared) -> bool {
    let pending_work = shared.pending_work();
    let is_overdue = pending_work.deadline.min(shared.watchdog.due()) < shared.clock.now() || shared.is_inactive();
    // A host function may wait for a call of its own, even while the run is finishing.
    let expects_event = pending_work.expects_event || shared.mode.is_hosted;
    is_overdue || (expects_event && !shared.idle.is_polling())
}

/// How many workers may be pinned before tasks like theirs are deferred.
struct Allowance {
    pinned_workers: usize,
    ceiling: usize,
    raised_at: u64,
}

impl Allowance {
    fn adjust(&mut self, deferred: &Deferred, pinned: usize, limit: usize, now: u64) {
        let delay = RAISE_AFTER.0 + RAISE_AFTER.1 * (self.pinned_workers - limit) as u32;
        match deferred.still_since().map(|since| Duration::from_nanos(now.saturating_sub(since.max(self.raised_at)))) {
            None => self.pinned_workers = self.pinned_workers.min(pinned + limit),
            Some(waited) if waited >= delay && self.pinned_workers < self.ceiling => {
                self.pinned_workers += 1;
                self.raised_at = now;
            }
            Some(_) => {}
        }
        deferred.set_limits(self.pinned_workers, self.ceiling);
    }
}
