//! The time that a test may take. `KL_SECONDS` sets it, and the test then does as much as fits.

use std::thread;
use std::time::{Duration, Instant};

use super::setting;

/// One step may take the time divided by this. More lets slow scripts finish, and less leaves more time for the others.
const STEP_DIVISOR: u32 = 8;
/// A short test lets a step take this long, or half of its time, since hardly any would finish otherwise.
const SHORT_STEP: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    start: Instant,
    time: Option<Duration>,
}

/// When work has to stop, if ever.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Deadline(Option<Instant>);

/// Work was given up at its deadline. That is no failure.
#[derive(Debug)]
pub(crate) struct OutOfTime;

impl Deadline {
    pub(crate) const NONE: Deadline = Deadline(None);

    pub(crate) fn check(self) -> Result<(), OutOfTime> {
        match self.0 {
            Some(end) if Instant::now() >= end => Err(OutOfTime),
            _ => Ok(()),
        }
    }
}

impl Budget {
    pub(crate) fn from_settings() -> Budget {
        let time = std::env::var_os("KL_SECONDS").map(|_| Duration::from_secs(setting("KL_SECONDS", 0)));
        Budget { start: Instant::now(), time }
    }

    pub(crate) fn is_timed(self) -> bool {
        self.time.is_some()
    }

    pub(crate) fn end(self) -> Deadline {
        Deadline(self.time.map(|time| self.start + time))
    }

    pub(crate) fn is_spent(self) -> bool {
        self.end().check().is_err()
    }

    /// The deadline of a step that starts now.
    pub(crate) fn step_deadline(self) -> Deadline {
        let Some(time) = self.time else { return Deadline::NONE };
        let step = (time / STEP_DIVISOR).max(SHORT_STEP.min(time / 2));
        Deadline(Some((Instant::now() + step).min(self.start + time)))
    }

    /// How many cases to try at most. A timed test has no default for that.
    pub(crate) fn count(self, name: &str, default: u64) -> u64 {
        setting(name, if self.is_timed() { u64::MAX } else { default })
    }

    /// The first of a run of consecutive seeds. A timed test starts far from `KL_SEED`, or runs with close seeds would
    /// try nearly the same cases.
    pub(crate) fn first_seed(self) -> u64 {
        let seed = setting("KL_SEED", 0);
        if self.is_timed() { fastrand::Rng::with_seed(seed).u64(..1 << 40) } else { seed }
    }
}

/// Runs `work` on as many threads as there are cores, and waits for them.
pub(crate) fn on_every_core(work: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(&work);
        }
    });
}

/// Prints a line that `.ci/long` repeats in its summary.
pub(crate) fn report_coverage(text: &str) {
    println!("\ncovered: {text}");
}
