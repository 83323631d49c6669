//! The clocks of the module `time`.

use kl_runtime::scheduler::Worker;

use super::binding::natives;

natives!(
    #[native("time.now_ns")]
    fn now_ns(worker: &mut Worker) -> i64 {
        worker.now_ns()
    }

    #[native("time.unix_ms")]
    fn unix_ms(worker: &mut Worker) -> i64 {
        worker.unix_ms()
    }
);
