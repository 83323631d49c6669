//! A call from a host into a script, which runs there as a task.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use kl_runtime::bridge;
use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::{PendingCall, Program as _, RunHandle};
use kl_runtime::task::wake_host;
use kl_runtime::value::SharedValue;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, ScriptError};
use super::link::Link;
use super::panics::{catch_panic, drop_quietly};
use super::program::Export;
use super::waiting::EndWait;

/// The future of [`Run::call_async`](crate::Run::call_async). It works under any executor.
///
/// The task runs whether or not this is polled. Dropping this cancels the task, as `task.cancel()` does: it unwinds from
/// its next pause, and its `defer` blocks run.
#[must_use = "dropping a call cancels its task"]
pub struct Call<R> {
    reply: Arc<Mutex<Reply<R>>>,
    /// This is `None` if there is no task to cancel.
    task: Option<PendingCall>,
    end: EndWait,
    failed_constant: Arc<OnceLock<ScriptError>>,
}

struct Reply<R> {
    result: Option<Result<R, Error>>,
    waker: Option<Waker>,
}

impl<R: DeserializeOwned + Send + 'static> Call<R> {
    pub(super) fn start(
        run: &RunHandle,
        link: &Arc<Link>,
        export: Result<&Export, Error>,
        arguments: &impl Serialize,
    ) -> Call<R> {
        let reply = Arc::new(Mutex::new(Reply { result: None, waker: None }));
        let task = match export.and_then(|export| spawn(run, link, export, arguments, reply.clone())) {
            Ok(task) => Some(task),
            Err(error) => {
                reply.lock().result = Some(Err(error));
                None
            }
        };
        Call { reply, task, end: link.end.wait(), failed_constant: link.failed_constant.clone() }
    }
}

fn spawn<R: DeserializeOwned + Send + 'static>(
    run: &RunHandle,
    link: &Arc<Link>,
    export: &Export,
    arguments: &impl Serialize,
    reply: Arc<Mutex<Reply<R>>>,
) -> Result<PendingCall, Error> {
    export.check_result::<R>()?;
    let name = export.name.clone();
    let arguments = link
        .enter(|| bridge::to_values(arguments, &export.parameters))
        .map_err(|mismatch| Error::mismatch(format_args!("cannot call `{name}`"), &mismatch))?;
    let start = link.executable.start_state(export.function, arguments.into_vec());
    let link = link.clone();
    Ok(run.call(start, move |outcome| {
        let result = convert(&link, &name, outcome);
        let mut locked = reply.lock();
        locked.result = Some(result);
        let waker = locked.waker.take();
        drop(locked);
        // If the host has given the call up, this drops its result.
        drop_quietly(reply);
        if let Some(waker) = waker {
            wake_host(waker);
        }
    }))
}

/// Runs on the worker that has ended the task.
fn convert<R: DeserializeOwned>(link: &Link, name: &str, outcome: Fallible<SharedValue>) -> Result<R, Error> {
    let deserialize =
        |value: SharedValue| catch_panic("the host's `Deserialize`", || Ok(bridge::from_value(value.borrow())));
    match outcome.and_then(deserialize) {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(mismatch)) => Err(Error::mismatch(format_args!("the result of `{name}`"), &mismatch)),
        Err(failure) => Err(Error::Script(ScriptError::thrown(&failure, link.executable.trace(&failure)))),
    }
}

impl<R> Future for Call<R> {
    type Output = Result<R, Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<R, Error>> {
        let Call { reply, task, end, failed_constant } = self.get_mut();
        let result = std::task::ready!(end.poll_before_end(context, |context| {
            let mut reply = reply.lock();
            let Some(result) = reply.result.take() else {
                reply.waker = Some(context.waker().clone());
                return Poll::Pending;
            };
            Poll::Ready(result)
        }));
        *task = None;
        Poll::Ready(result.unwrap_or_else(|exit| match failed_constant.get() {
            Some(error) => Err(Error::Constant(error.clone())),
            None => Err(Error::Ended(exit)),
        }))
    }
}

impl<R> Drop for Call<R> {
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            task.cancel();
        }
    }
}

impl<R> fmt::Debug for Call<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Call").finish_non_exhaustive()
    }
}
