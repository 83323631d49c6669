//! The thread on which tokio runs async-nats for one run, and the ways in which other threads use it.

use std::io;
use std::pin::{Pin, pin};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::runtime::{Builder, Handle};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use crate::io::errors;
use crate::memory::start_helper_thread;

/// How long an operation waits for the cluster to come back. It covers noticing a silent server and electing new leaders,
/// each of which can take about ten seconds.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// The wait before an operation is tried again: recovering soon against load on a cluster in trouble.
pub(super) const RETRY_DELAY: Duration = Duration::from_millis(250);

pub(in crate::io::cluster) struct NatsThread {
    runtime: Handle,
    stop: Arc<Notify>,
}

/// A task of the thread, which is aborted when this is dropped.
pub(super) struct OwnedTask<T>(JoinHandle<T>);

impl NatsThread {
    pub(in crate::io::cluster) fn start() -> io::Result<NatsThread> {
        let (started, runtime) = mpsc::channel();
        let stop = Arc::new(Notify::new());
        let stopped = stop.clone();
        start_helper_thread(c"cluster", move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                _ = started.send(Ok(runtime.handle().clone()));
                runtime.block_on(stopped.notified());
                // A look-up of a name cannot be interrupted, and is not waited for.
                runtime.shutdown_background();
            }
            Err(error) => _ = started.send(Err(error)),
        })?;
        Ok(NatsThread { runtime: runtime.recv().map_err(io::Error::other)??, stop })
    }

    /// Drops all the thread's tasks, and so closes the connections. No timer of the thread may be awaited after this.
    pub(in crate::io::cluster) fn stop(&self) {
        self.stop.notify_one();
    }

    pub(super) fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(future);
    }

    pub(super) fn spawn_owned<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> OwnedTask<T> {
        OwnedTask(self.runtime.spawn(future))
    }

    /// Awaits a future on the thread.
    pub(in crate::io::cluster) async fn run<T: Send + 'static>(
        &self,
        future: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        let mut task = self.spawn_owned(future);
        (&mut task.0).await.map_err(|error| errors::with_code("other", error))?
    }

    /// Blocks until these futures have ended on the thread, or the thread has.
    pub(in crate::io::cluster) fn wait_for_all(
        &self,
        futures: impl Iterator<Item = impl Future<Output = ()> + Send + 'static>,
    ) {
        let (running, all_ended) = mpsc::channel::<()>();
        for future in futures {
            let running = running.clone();
            self.spawn(async move {
                future.await;
                drop(running);
            });
        }
        drop(running);
        _ = all_ended.recv();
    }

    pub(in crate::io::cluster) async fn sleep(&self, length: Duration) {
        let sleep = {
            let _context = self.runtime.enter();
            tokio::time::sleep(length)
        };
        sleep.await;
    }

    /// Returns `None` if the future takes longer. One that is ready at once costs no timer.
    ///
    /// The caller pins the future. Taken by value, it would stand twice in this one, and be copied at each level.
    pub(super) async fn within<F: Future>(&self, limit: Duration, future: Pin<&mut F>) -> Option<F::Output> {
        match select(future, pin!(self.sleep(limit))).await {
            Either::Left((result, _)) => Some(result),
            Either::Right(_) => None,
        }
    }

    /// Repeats an attempt until it succeeds. After the [`PATIENCE`] it returns the last error.
    pub(in crate::io::cluster) async fn keep_trying<T, F: Future<Output = io::Result<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> io::Result<T> {
        let attempt = || async { attempt().await.map_err(Setback::Passing) };
        self.persist(attempt).await
    }

    /// Repeats an attempt for as long as its errors may pass, and no longer than the [`PATIENCE`].
    pub(super) async fn persist<T, F: Future<Output = Result<T, Setback>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> io::Result<T> {
        let mut last_error = None;
        let result = self
            .within(
                PATIENCE,
                pin!(async {
                    loop {
                        match attempt().await {
                            Ok(result) => return Ok(result),
                            Err(Setback::Final(error)) => return Err(error),
                            Err(Setback::Passing(error)) => last_error = Some(error),
                        }
                        self.sleep(RETRY_DELAY).await;
                    }
                }),
            )
            .await;
        result.unwrap_or_else(|| Err(last_error.unwrap_or_else(no_answer)))
    }
}

/// An error, and whether another attempt could go better.
pub(super) enum Setback {
    Passing(io::Error),
    Final(io::Error),
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Setback {
        Setback::Final(error)
    }
}

pub(super) fn no_answer() -> io::Error {
    errors::with_code("timed_out", "the server has not answered in time")
}

impl<T> Drop for OwnedTask<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
