//! The natives of the count inside a latch or a semaphore.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::task::Countdown;
use kl_runtime::value::Handle;

use crate::abi::{HandleType, natives};

impl HandleType for Countdown {
    const NAME: &str = "Countdown";
}

natives!(
    #[native("Countdown.new")]
    fn new(count: i64) -> Fallible<Handle<Countdown>> {
        if count < 0 {
            return Err(Failure::new("value", format!("a latch or a semaphore cannot start at {count}")));
        }
        Ok(Handle::new(Countdown::new(count)))
    }

    #[native("Countdown.take", step = true)]
    fn take(countdown: &Handle<Countdown>) -> i64 {
        countdown.take()
    }
);
