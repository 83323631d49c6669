//! The parts of a simulated run that its timers, its network and its reports share with the worker.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

use super::Shared;
use super::hold_ups::HoldUps;
use super::timers::NEVER;
use crate::choices::{Choice, Choices};
use crate::report::{Effect, Event, Story, in_ms};
use crate::rng::Rng;

/// A seed's sequences of random numbers are numbered. A task has that of its id, and the strategy has 0.
const STREAM_OF_CHOICES: i64 = -1;

pub(crate) struct SharedSimulation {
    pub(crate) choices: Arc<Choices>,
    pub(crate) hold_ups: Mutex<HoldUps>,
    /// When the first task that is held up or resting may run again, or [`NEVER`].
    pub(crate) next_release: AtomicU64,
    pub(super) story: Option<Mutex<Story>>,
}

impl SharedSimulation {
    pub(crate) fn new(seed: u64, replayed: Option<&[Choice]>, is_explained: bool) -> Box<SharedSimulation> {
        let choices =
            Arc::new(replayed.map_or_else(|| Choices::seeded(Rng::stream(seed, STREAM_OF_CHOICES)), Choices::replayed));
        let hold_ups = Mutex::new(HoldUps::new(choices.clone(), seed));
        Box::new(SharedSimulation {
            choices,
            hold_ups,
            next_release: NEVER.into(),
            story: is_explained.then(Mutex::default),
        })
    }
}

impl Shared {
    #[inline]
    pub(crate) fn simulation(&self) -> &SharedSimulation {
        self.simulation.as_ref().expect("the run is simulated")
    }

    /// Returns `None` unless the run is to be explained.
    pub(crate) fn with_story<R>(&self, call: impl FnOnce(&mut Story) -> R) -> Option<R> {
        Some(call(&mut self.simulation.as_ref()?.story.as_ref()?.lock()))
    }

    /// Returns by how many nanoseconds the timeout that a task is starting will be late.
    #[cold]
    pub(crate) fn lateness(&self, task: i64) -> u64 {
        let late_ns = self.simulation().hold_ups.lock().lateness(task);
        if late_ns > 0 {
            let words = || format!("starts a timeout that will fire {} late", in_ms(late_ns));
            self.with_story(|story| story.note(Event::new(self.clock.now(), task, Effect::DelayOrFault, words())));
        }
        late_ns
    }
}
