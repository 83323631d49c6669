//! How many jobs a worker asks for ahead of need. Quick jobs would otherwise spend most of their time waiting for the server.

use std::time::{Duration, Instant};

/// A worker holds as many jobs in reserve as it has lately finished in this time, so slow jobs have none.
const LOOKAHEAD: Duration = Duration::from_millis(10);

/// A larger reserve saves requests, and holds up more jobs if its worker dies.
pub(super) const MAX_RESERVE: usize = 512;

pub(super) struct Pace {
    since: Instant,
    finished_before: u64,
    reserve: usize,
}

impl Pace {
    pub(super) fn new() -> Pace {
        Pace { since: Instant::now(), finished_before: 0, reserve: 0 }
    }

    /// `finished` counts all the jobs that the worker has ever finished.
    pub(super) fn reserve(&mut self, finished: u64) -> usize {
        let elapsed = self.since.elapsed();
        if elapsed >= LOOKAHEAD {
            let lately = (finished - self.finished_before) as f64 * LOOKAHEAD.div_duration_f64(elapsed);
            *self =
                Pace { since: Instant::now(), finished_before: finished, reserve: MAX_RESERVE.min(lately as usize) };
        }
        self.reserve
    }
}
