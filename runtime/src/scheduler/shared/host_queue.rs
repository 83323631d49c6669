//! What a host's threads ask of a run, and the values of the run that those threads may hold.

use std::mem::take;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::fiber::State;
use crate::sync::bias::{self, Bias};
use crate::task::mailbox::remote::RemoteWait;
use crate::task::record::{EndCallback, RegistryEntry};
use crate::task::{Mailbox, Task};
use crate::value::{Handle, SharedValue};

/// The registry entry and the id of a call's task, once a worker has spawned it.
pub(crate) type CallTask = Arc<OnceLock<(RegistryEntry, i64)>>;

pub(crate) enum HostRequest {
    Call {
        start: State,
        on_end: EndCallback,
        task: CallTask,
    },
    Cancel(CallTask),
    /// The host has claimed this task's wait, and has no run queue to put the task in.
    Queue(Handle<Task>),
    /// The run is to end as it would if `main` had returned.
    Finish,
    /// Every task is to be cancelled.
    CancelAll,
}

#[derive(Default)]
pub(crate) struct HostQueue {
    pending: Mutex<Pending>,
    /// A worker holds this while it serves requests, so that they take effect in order.
    serving: Mutex<()>,
    stall_watcher: Mutex<Option<StallWatcher>>,
}

/// A host that will make no request before some task has ended, and is to be told if none ever can.
struct StallWatcher {
    on_stall: Box<dyn FnOnce() + Send>,
    /// A worker may have found a stall just before this watcher came, so only the second counts.
    has_seen_stall: bool,
}

#[derive(Default)]
struct Pending {
    requests: Vec<HostRequest>,
    /// The run is computing its constants, so the requests wait.
    is_held: bool,
    is_closed: bool,
}

impl HostQueue {
    /// Returns whether a worker must be told, which it has been already if other requests are waiting.
    pub(super) fn push(&self, request: HostRequest) -> bool {
        let mut pending = self.pending.lock();
        if pending.is_closed {
            drop(pending);
            return false;
        }
        pending.requests.push(request);
        pending.requests.len() == 1
    }

    pub(crate) fn serve(&self, mut carry_out: impl FnMut(HostRequest)) {
        let _in_order = self.serving.lock();
        let mut pending = self.pending.lock();
        let requests = if pending.is_held { Vec::new() } else { take(&mut pending.requests) };
        drop(pending);
        for request in requests {
            carry_out(request);
        }
    }

    /// Keeps requests from being served until [`HostQueue::resume`].
    pub(crate) fn hold(&self) {
        self.pending.lock().is_held = true;
    }

    pub(super) fn resume(&self) {
        self.pending.lock().is_held = false;
    }

    pub(crate) fn watch_for_stall(&self, on_stall: Box<dyn FnOnce() + Send>) {
        *self.stall_watcher.lock() = Some(StallWatcher { on_stall, has_seen_stall: false });
    }

    pub(super) fn is_host_waiting(&self) -> bool {
        self.stall_watcher.lock().is_some()
    }

    /// Must be called each time that every task waits, and nothing but the host could wake one.
    pub(crate) fn note_stall(&self) {
        let watcher = self.stall_watcher.lock().take_if(|watcher| std::mem::replace(&mut watcher.has_seen_stall, true));
        if let Some(watcher) = watcher {
            (watcher.on_stall)();
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.pending.lock().is_closed
    }

    /// Drops the waiting requests, and all that come later.
    pub(super) fn close(&self) {
        let mut pending = self.pending.lock();
        pending.is_closed = true;
        let requests = take(&mut pending.requests);
        drop(pending);
        drop(requests);
    }
}

/// A type whose script values are all marked as shared.
pub(crate) trait Marked {}

impl Marked for SharedValue {}
impl Marked for Handle<Mailbox> {}
impl Marked for RemoteWait {}

/// A value of a run that any thread may hold, because the run's counts and locks are atomic.
///
/// The holder may be the first worker of another run, in a host function, and a bias belongs to a thread. So every use of
/// the value first makes the calling thread give up any bias that it has.
pub(crate) struct Unbiased<T>(RenounceOnDrop, T);

struct RenounceOnDrop;

impl Drop for RenounceOnDrop {
    fn drop(&mut self) {
        bias::renounce();
    }
}

impl<T: Marked> Unbiased<T> {
    /// `bias` is that of the run that the value belongs to, or `None` if that run has been dropped.
    pub(crate) fn new(bias: Option<&Bias>, value: T) -> Unbiased<T> {
        if let Some(bias) = bias {
            bias.revoke();
        }
        Unbiased(RenounceOnDrop, value)
    }

    /// Wraps another value of the same run.
    pub(crate) fn sibling<U: Marked>(&self, value: U) -> Unbiased<U> {
        Unbiased(RenounceOnDrop, value)
    }

    pub(crate) fn into_inner(self) -> T {
        self.1
    }
}

impl<T> Deref for Unbiased<T> {
    type Target = T;

    fn deref(&self) -> &T {
        bias::renounce();
        &self.1
    }
}
