//! The monitor: it samples the workers each millisecond, and decides when another one would pay.
//!
//! Tasks that switch often and wait briefly are fastest on one thread, where their messages stay in one cache and
//! need no locked instruction. So a queue that is merely not empty is no reason to call for help.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::ending;
use super::seat::Seat;
use super::shared::Shared;
use crate::task::claim::Phase;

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

const GRACE_PERIODS: u32 = (ending::GRACE_NS as u128 / PERIOD.as_nanos()) as u32;

pub(super) struct Monitor {
    limit: usize,
    samples: Vec<Sample>,
}

#[derive(Default)]
struct Sample {
    switches: u64,
    preemptions: u64,
    messages: u64,
    waiting: u64,
    periods_in_task: u32,
    periods_of_backlog: u32,
}

impl Sample {
    fn update(&mut self, seat: &Seat) {
        let switches = seat.switches.get() - self.switches;
        let preemptions = seat.preemptions.get() - self.preemptions;
        let messages = seat.messages.get() - self.messages;
        let long_turns = messages < MANY_MESSAGES && (switches < FEW_SWITCHES || 2 * preemptions > switches);
        let backlog = seat.waiting() > 0 && (long_turns || (switches < self.waiting && self.waiting > FEW_SWITCHES));
        let in_task = switches == 0 && !seat.resting.load(Relaxed);
        *self = Sample {
            switches: self.switches + switches,
            preemptions: self.preemptions + preemptions,
            messages: self.messages + messages,
            waiting: seat.waiting(),
            periods_in_task: if in_task { self.periods_in_task.saturating_add(1) } else { 0 },
            periods_of_backlog: if backlog { self.periods_of_backlog.saturating_add(1) } else { 0 },
        };
    }
}

impl Monitor {
    pub(super) fn new(limit: usize) -> Monitor {
        Monitor { limit, samples: Vec::new() }
    }

    /// One period's work. Tells whether to start a thread.
    pub(super) fn look(&mut self, shared: &Shared) -> bool {
        shared.alert();
        if self.limit == 1 {
            return false;
        }
        self.samples.resize_with(shared.seats().count(), Sample::default);
        let (mut moving, mut backlog, mut stranded, mut longest_turn) = (0, 0, false, 0);
        for (sample, seat) in self.samples.iter_mut().zip(shared.seats()) {
            sample.update(seat);
            let stuck = sample.periods_in_task >= STUCK_PERIODS;
            seat.stuck.store(stuck, Relaxed);
            moving += usize::from(!stuck && !seat.resting.load(Relaxed));
            stranded |= stuck && sample.waiting > 0;
            backlog = backlog.max(sample.periods_of_backlog);
            longest_turn = longest_turn.max(sample.periods_in_task);
        }
        shared.crowded.store(moving > self.limit, Relaxed);
        if longest_turn > 0 && longest_turn % GRACE_PERIODS == 0 && shared.sweeping.load(Relaxed) {
            shared.solo.0.end();
            ending::abandon_background(shared, Phase::Running);
        }
        if moving >= self.limit {
            return false;
        }

        let outlook = shared.outlook();
        let overdue = outlook.deadline < shared.clock.now() || shared.active.0.load(Relaxed) == 0;
        let unattended = longest_turn > 0 && (overdue || (outlook.any_futures && !shared.idle.is_watched()));
        if !(stranded || unattended || backlog >= PERIODS_TO_CALL) || shared.idle.call() {
            return false;
        }
        let all_stuck = moving == 0 && longest_turn >= STUCK_PERIODS;
        let start = stranded || (unattended && all_stuck) || backlog >= PERIODS_TO_START;
        if start {
            // The new worker gets a period to show its effect.
            self.samples
                .iter_mut()
                .for_each(|sample| sample.periods_of_backlog = sample.periods_of_backlog.min(PERIODS_TO_START - 2));
        }
        start
    }
}
