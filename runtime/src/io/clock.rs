//! The one place where a run reads the time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

/// When every simulated run begins: the start of 2025, in UTC.
const VIRTUAL_EPOCH_MS: i64 = 1_735_689_600_000;

/// A virtual clock stops here, after 292 years, so that its time fits in an `int` and a wait can be added to it.
const END_OF_TIME: u64 = i64::MAX as u64;

pub(crate) enum Clock {
    Real {
        start: Instant,
        /// The time at `start`, which is not zero if the run has been resumed.
        offset: u64,
    },
    /// A clock that stands still until its simulation moves it.
    Virtual { now: AtomicU64 },
}

/// Returns a later time, which a virtual clock can reach however long the wait is.
pub(super) fn time_after(time: u64, wait: Duration) -> u64 {
    (u128::from(time) + wait.as_nanos()).min(END_OF_TIME.into()) as u64
}

impl Clock {
    pub(crate) fn start(is_virtual: bool) -> Clock {
        if is_virtual { Clock::Virtual { now: AtomicU64::new(0) } } else { Clock::starting_at(0) }
    }

    pub(crate) fn starting_at(offset: u64) -> Clock {
        Clock::Real { start: Instant::now(), offset }
    }

    /// Returns the nanoseconds since the run began.
    pub(crate) fn now(&self) -> u64 {
        match self {
            Clock::Real { start, offset } => offset + start.elapsed().as_nanos() as u64,
            Clock::Virtual { now } => now.load(Relaxed),
        }
    }

    pub(super) fn time_since(&self, earlier: u64) -> Duration {
        Duration::from_nanos(self.now().saturating_sub(earlier))
    }

    pub(super) fn is_virtual(&self) -> bool {
        matches!(self, Clock::Virtual { .. })
    }

    pub(crate) fn unix_ms(&self) -> i64 {
        match (self, SystemTime::UNIX_EPOCH.elapsed()) {
            (Clock::Virtual { .. }, _) => VIRTUAL_EPOCH_MS + (self.now() / 1_000_000) as i64,
            (_, Ok(since)) => since.as_millis() as i64,
            (_, Err(before)) => -(before.duration().as_millis() as i64),
        }
    }

    /// Moves a virtual clock on. A real clock moves by itself.
    pub(crate) fn spend(&self, ns: u64) {
        if let Clock::Virtual { now } = self {
            now.store(now.load(Relaxed).saturating_add(ns).min(END_OF_TIME), Relaxed);
        }
    }
}
