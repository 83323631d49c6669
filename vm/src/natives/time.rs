//! The clocks of the module `time`, and the delays of `retry`.

use kl_runtime::scheduler::Worker;

use crate::abi::natives;

/// How often `sleep_until` looks at the wall clock. Less would notice sooner that it has been set, and wake more often.
const WALL_CLOCK_CHECK_MS: i64 = 1000;

natives!(
    #[native("time.now_ns", step = false)]
    fn now_ns(worker: &mut Worker) -> i64 {
        worker.now_ns()
    }

    #[native("time.unix_ms", step = false)]
    fn unix_ms(worker: &mut Worker) -> i64 {
        worker.unix_ms()
    }

    /// Returns how long `sleep_until` sleeps next, and whether it is done after that. Nobody sets a virtual clock.
    #[native("time.next_wait", step = false)]
    fn next_wait(worker: &mut Worker, until_ms: i64) -> (i64, bool) {
        let left = until_ms.saturating_sub(worker.unix_ms());
        if left <= 0 || worker.simulated().is_some() { (left, true) } else { (left.min(WALL_CLOCK_CHECK_MS), false) }
    }

    /// The jitter comes from the script's random numbers, so it follows the seed of a simulated run.
    #[native("backoff_ms", step = false)]
    fn backoff_ms(worker: &mut Worker, delay_ms: i64, doublings: i64) -> i64 {
        let doubled = delay_ms.max(0).saturating_mul(2_i64.saturating_pow(doublings.clamp(0, 63) as u32));
        let jitter = worker.random() % (doubled as u64 / 2 + 1);
        doubled.saturating_add_unsigned(jitter)
    }
);
