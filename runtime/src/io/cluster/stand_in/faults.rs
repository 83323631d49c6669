//! What a faulty network does to the cluster. As for [sockets](crate::io::simulated), each fault is one of the run's choices,
//! and each seed has its own rate for each kind.
//!
//! | Question | Is about | An answer other than 0 is |
//! |---|---|---|
//! | `Lag` | a subscriber, a caller or a worker | the microseconds that a message takes |
//! | `Drop` | a subscriber or a caller | a lost message, whatever the number |
//! | `Repeat` | a worker | the microseconds after which the job that it gets is given out again |

use std::sync::Arc;
use std::time::Duration;

use crate::choices::{Choices, Question};
use crate::io::simulated::{Asker, MAX_BREAKS, MAX_DELAY_US, MAX_HARMFUL_RATE_BITS, MAX_HARMLESS_RATE_BITS, Rate};
use crate::rng::Rng;

/// The longest time before a job is given out again. Half of the repeats come within a millisecond instead, so that some
/// overlap the first run of a quick handler.
const MAX_REPEAT_US: u64 = 100_000;

pub(super) struct Faults(Asker<Profile>);

/// The habits of one seed, and how many messages it has dropped.
struct Profile {
    lag: Rate,
    drop: Rate,
    repeat: Rate,
    drops: u32,
}

impl Faults {
    pub(super) fn new(choices: Option<Arc<Choices>>) -> Faults {
        Faults(Asker::new(choices, Profile::draw))
    }

    pub(super) fn delay(&mut self, outlet: u64) -> Option<Duration> {
        let draw = |profile: &mut Profile, rng: &mut Rng| profile.lag.strikes(rng).then(|| 1 + rng.below(MAX_DELAY_US));
        self.0.ask(Question::Lag, outlet, draw).map(Duration::from_micros)
    }

    pub(super) fn drops(&mut self, outlet: u64) -> bool {
        let draw = |profile: &mut Profile, rng: &mut Rng| {
            let drops = profile.drops < MAX_BREAKS && profile.drop.strikes(rng);
            profile.drops += u32::from(drops);
            drops.then_some(1)
        };
        self.0.ask(Question::Drop, outlet, draw).is_some()
    }

    pub(super) fn repeat(&mut self, outlet: u64) -> Option<Duration> {
        let draw = |profile: &mut Profile, rng: &mut Rng| {
            profile.repeat.strikes(rng).then(|| {
                let most = if rng.below(2) == 0 { 1000 } else { MAX_REPEAT_US };
                1 + rng.below(most)
            })
        };
        self.0.ask(Question::Repeat, outlet, draw).map(Duration::from_micros)
    }

    /// Drops what is known of an outlet that is gone.
    pub(super) fn forget(&self, outlet: u64) {
        self.0.forget(&[Question::Lag, Question::Drop, Question::Repeat], outlet);
    }
}

impl Profile {
    fn draw(rng: &mut Rng) -> Profile {
        Profile {
            lag: Rate::draw(rng, MAX_HARMLESS_RATE_BITS),
            drop: Rate::draw(rng, MAX_HARMFUL_RATE_BITS),
            repeat: Rate::draw(rng, MAX_HARMLESS_RATE_BITS),
            drops: 0,
        }
    }
}
