//! Which of the ready tasks a simulated run takes next. The seed alone decides, so that it replays.
//!
//! Uniform choices soon find a bug that needs a few switches close together, but almost never hold one task back for
//! long. Priorities do, as in PCT (probabilistic concurrency testing): the ready task with the highest always runs,
//! and at a few random steps the running one drops below all others.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::rng::Rng;

/// The most steps at which a run drops a priority. A bug that needs `d` events in one order needs `d - 1` of them.
const MAX_DROPS: u64 = 3;

/// The drops fall within the first 2, 4, 8 … or 2 to this power of the steps, as a run's length is not known.
const MAX_HORIZON_BITS: u64 = 11;

/// How long a ready task is passed over before it gets the highest priority. Longer would find deeper bugs, but
/// would let a busy task spend so much of the clock that another misses a deadline that it never really misses.
const STARVATION_NS: u64 = 500_000;

pub(super) struct Strategy {
    rng: Rng,
    pool: Pool,
}

enum Pool {
    Uniform(Vec<i64>),
    Ranked(Box<Ranking>),
}

/// A priority, and the id of the task that has it.
type Rank = (i64, i64);

struct Ranking {
    /// For each task, the time at which it became ready.
    by_rank: BTreeMap<Rank, u64>,
    /// Each priority, by that time and the id.
    by_age: BTreeMap<(u64, i64), i64>,
    /// The priority of each task. At first it is random, and fits in an `i32`. Later ones lie further out at each step.
    priorities: HashMap<i64, i64>,
    steps: i64,
    drops: Vec<i64>,
    last: i64,
}

impl Strategy {
    pub(super) fn new(mut rng: Rng) -> Strategy {
        if rng.below(2) == 0 {
            return Strategy { rng, pool: Pool::Uniform(Vec::new()) };
        }
        let horizon = 2 << rng.below(MAX_HORIZON_BITS);
        let drops = (0..rng.below(MAX_DROPS + 1)).map(|_| 1 + rng.below(horizon) as i64).collect();
        let ranking = Ranking {
            by_rank: BTreeMap::new(),
            by_age: BTreeMap::new(),
            priorities: HashMap::default(),
            steps: 0,
            drops,
            last: 0,
        };
        Strategy { rng, pool: Pool::Ranked(Box::new(ranking)) }
    }

    pub(super) fn emptied(self) -> Strategy {
        Strategy::new(self.rng)
    }

    pub(super) fn admit(&mut self, id: i64, now: u64) {
        match &mut self.pool {
            Pool::Uniform(tasks) => tasks.push(id),
            Pool::Ranked(ranking) => ranking.admit(id, now, &mut self.rng),
        }
    }

    pub(super) fn pick(&mut self, now: u64) -> Option<i64> {
        match &mut self.pool {
            Pool::Uniform(tasks) if tasks.is_empty() => None,
            Pool::Uniform(tasks) => Some(tasks.swap_remove(self.rng.below(tasks.len() as u64) as usize)),
            Pool::Ranked(ranking) => ranking.pick(now),
        }
    }

    /// Drops what is known of a task that has ended.
    pub(super) fn forget(&mut self, id: i64) {
        if let Pool::Ranked(ranking) = &mut self.pool {
            ranking.priorities.remove(&id);
        }
    }
}

impl Ranking {
    fn above_all(&self) -> i64 {
        i64::from(u32::MAX) + self.steps
    }

    fn admit(&mut self, id: i64, now: u64, rng: &mut Rng) {
        if id == self.last && self.drops.contains(&self.steps) {
            self.priorities.insert(id, -self.above_all());
        }
        let priority = *self.priorities.entry(id).or_insert_with(|| i64::from(rng.bits() as i32));
        self.by_rank.insert((priority, id), now);
        self.by_age.insert((now, id), priority);
    }

    fn pick(&mut self, now: u64) -> Option<i64> {
        let (&(since, oldest), &priority) = self.by_age.first_key_value()?;
        self.steps += 1;
        let mut rank = *self.by_rank.last_key_value()?.0;
        if now - since > STARVATION_NS {
            self.priorities.insert(oldest, self.above_all());
            rank = (priority, oldest);
        }
        let since = self.by_rank.remove(&rank)?;
        self.last = rank.1;
        self.by_age.remove(&(since, self.last));
        Some(self.last)
    }
}
