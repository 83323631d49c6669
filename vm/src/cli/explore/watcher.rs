//! Keeps an eye on simulated runs from another thread, since one that hangs never comes back to its own.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// A watcher acts up to this much too late. Less would wake its thread more often.
const PERIOD: Duration = Duration::from_millis(50);

const STACK_BYTES: usize = 256 << 10;

/// Calls `watch` again and again while `body` runs, unless there can be no further thread.
pub(super) fn watched<T>(watch: impl Fn() + Send, body: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_until_return, returned) = mpsc::channel::<()>();
        _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
            while returned.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                watch();
            }
        });
        body()
    })
}
