//! The delays that a simulated run adds, as a loaded machine would: a task is held up, or a timeout fires late.
//!
//! Only an even seed adds any, so that an odd one gives a script exact times.

use std::sync::Arc;

use foldhash::HashMap;

use crate::choices::{Choices, Question};
use crate::rng::Rng;

/// All the delays of a run come to no more than this. More would blame deadlines that a working machine meets.
const BUDGET_US: u64 = 100_000;

/// A run picks one in 1, 2, 4 … or 2 to this power of its tasks for delays, as their number is not known.
const MAX_RARITY_BITS: u64 = 3;

/// Such a task is next delayed within 2, 4, 8 … or 2 to this power of its chances.
const MAX_HORIZON_BITS: u64 = 8;

pub(crate) struct HoldUps {
    choices: Arc<Choices>,
    left_us: u64,
    plan: Plan,
}

/// Where a seed puts its delays.
struct Plan {
    is_active: bool,
    rarity: Option<u64>,
    /// For each task and kind of delay, how many chances pass before the next delay. A task that has none is left alone.
    countdowns: HashMap<(Question, i64), Option<u64>>,
}

impl HoldUps {
    pub(crate) fn new(choices: Arc<Choices>, seed: u64) -> HoldUps {
        let plan = Plan { is_active: seed.is_multiple_of(2), rarity: None, countdowns: HashMap::default() };
        HoldUps { choices, left_us: BUDGET_US, plan }
    }

    /// Returns for how many nanoseconds a task that could run is held up. That is no use unless a timer fires meanwhile, and
    /// the next does in `until_deadline`.
    pub(crate) fn hold_up(&mut self, task: i64, until_deadline: u64) -> u64 {
        self.delay(Question::HoldUp, task, until_deadline.div_ceil(1000))
    }

    /// Returns by how many nanoseconds the timeout of a task's `select` is late.
    pub(crate) fn lateness(&mut self, task: i64) -> u64 {
        self.delay(Question::LateTimer, task, 0)
    }

    fn delay(&mut self, question: Question, task: i64, least_us: u64) -> u64 {
        let HoldUps { choices, left_us, plan } = self;
        let draw = |rng: &mut Rng| {
            let is_due = plan.is_active && least_us < *left_us && plan.count_chance(question, task, rng);
            if is_due { length(least_us, *left_us, rng) } else { 0 }
        };
        let delay_us = choices.choose(question, task as u64, draw).min(*left_us);
        *left_us -= delay_us;
        delay_us * 1000
    }

    /// Drops what is known of a task that has ended.
    pub(crate) fn forget(&mut self, task: i64) {
        for question in [Question::HoldUp, Question::LateTimer] {
            self.plan.countdowns.remove(&(question, task));
            self.choices.forget(question, task as u64);
        }
    }
}

impl Plan {
    /// Returns whether this chance is taken.
    fn count_chance(&mut self, question: Question, task: i64, rng: &mut Rng) -> bool {
        let next = |rng: &mut Rng| {
            // The lower of two draws favours a task's first steps, which every task has.
            let bits = rng.below(MAX_HORIZON_BITS).min(rng.below(MAX_HORIZON_BITS));
            rng.below(2 << bits)
        };
        let rarity = *self.rarity.get_or_insert_with(|| 1 << rng.below(MAX_RARITY_BITS + 1));
        let countdown =
            self.countdowns.entry((question, task)).or_insert_with(|| (rng.below(rarity) == 0).then(|| next(rng)));
        let is_taken = *countdown == Some(0);
        *countdown = countdown.map(|chances| chances.checked_sub(1).unwrap_or_else(|| next(rng)));
        is_taken
    }
}

/// A long delay passes a long sleep, and a short one leaves some of the budget for others.
fn length(least: u64, most: u64, rng: &mut Rng) -> u64 {
    let range = most - least;
    match rng.below(3) {
        0 => most,
        1 => least + 1 + rng.below(range),
        _ => least + 1 + rng.below(range.div_ceil(16)),
    }
}
