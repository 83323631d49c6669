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
use crate::io::simulated::{MAX_BREAKS, MAX_DELAY_US, MAX_HARMFUL_RATE_BITS, MAX_HARMLESS_RATE_BITS, Rate};
use crate::rng::Rng;

/// The longest time before a job is given out again. Half of the repeats come within a millisecond instead, so that some
/// overlap the first run of a quick handler.
const MAX_REPEAT_US: u64 = 100_000;

/// A faultless network has no `choices`, and asks nothing.
pub(super) struct Faults {
    choices: Option<Arc<Choices>>,
    /// The profile is drawn with the first answer.
    profile: Option<Profile>,
}

/// The habits of one seed, and how many messages it has dropped.
struct Profile {
    lag: Rate,
    drop: Rate,
    repeat: Rate,
    drops: u32,
}

impl Faults {
    pub(super) fn new(choices: Option<Arc<Choices>>) -> Faults {
        Faults { choices, profile: None }
    }

    pub(super) fn delay(&mut self, outlet: u64) -> Option<Duration> {
        let draw = |profile: &mut Profile, rng: &mut Rng| profile.lag.strikes(rng).then(|| 1 + rng.below(MAX_DELAY_US));
        self.ask(Question::Lag, outlet, draw).map(Duration::from_micros)
    }

    pub(super) fn drops(&mut self, outlet: u64) -> bool {
        let draw = |profile: &mut Profile, rng: &mut Rng| {
            let drops = profile.drops < MAX_BREAKS && profile.drop.strikes(rng);
            profile.drops += u32::from(drops);
            drops.then_some(1)
        };
        self.ask(Question::Drop, outlet, draw).is_some()
    }

    pub(super) fn repeat(&mut self, outlet: u64) -> Option<Duration> {
        let draw = |profile: &mut Profile, rng: &mut Rng| {
            profile.repeat.strikes(rng).then(|| {
                let most = if rng.below(2) == 0 { 1000 } else { MAX_REPEAT_US };
                1 + rng.below(most)
            })
        };
        self.ask(Question::Repeat, outlet, draw).map(Duration::from_micros)
    }

    /// Drops what is known of an outlet that is gone.
    pub(super) fn forget(&self, outlet: u64) {
        let Some(choices) = &self.choices else { return };
        for question in [Question::Lag, Question::Drop, Question::Repeat] {
            choices.forget(question, outlet);
        }
    }

    /// Returns `None` for the plain answer.
    fn ask(
        &mut self,
        question: Question,
        outlet: u64,
        draw: impl FnOnce(&mut Profile, &mut Rng) -> Option<u64>,
    ) -> Option<u64> {
        let answer = self.choices.as_ref()?.choose(question, outlet, |rng| {
            draw(self.profile.get_or_insert_with(|| Profile::draw(rng)), rng).unwrap_or(0)
        });
        (answer != 0).then_some(answer)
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
