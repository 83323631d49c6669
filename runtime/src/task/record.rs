//! The record of one task. A program may have millions, so whatever most tasks lack is kept in a box.

use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::future::PendingFuture;
use super::group::{End, EndKind};
use super::host_wakers;
use super::lifecycle::{Lifecycle, Phase, WakeReason};
use super::wait_list::Key;
use crate::failure::{Failure, Fallible, Site};
use crate::fiber::State;
use crate::memory::TaskLabel;
use crate::report::Unhandled;
use crate::sync::{self, Access, Guard, Lock};
use crate::value::{Handle, ShapeRef, SharedValue};

pub type Mailbox = super::mailbox::Mailbox<Task>;
pub type Select = super::select::Select<Task>;
pub type Group = super::group::Group<Task>;

pub struct Task {
    id: i64,
    record: Lock<Record>,
}

pub struct Record {
    pub(crate) lifecycle: Lifecycle,
    /// The innermost frame, unless the task is running or has ended.
    pub(crate) state: Option<State>,
    pub(crate) wait: Wait,
    /// The message that ended the task's wait, or its result once it has ended.
    pub(crate) message: Option<SharedValue>,
    pub(crate) watchers: Option<Box<Watchers>>,
    pub(crate) nesting: Nesting,
    pub(crate) spawned_at: Site,
    /// The two parts of the [`RegistryEntry`] are separate fields, which saves the padding of a struct.
    worker: u8,
    index: u32,
    pub(crate) role: Role,
    /// Whether the task is counted among those that keep the program alive.
    pub(crate) is_counted: bool,
}

/// The order of its variants is part of the stored format.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The task keeps the program alive.
    Foreground,
    Background,
    /// The task serves requests. It does not keep the program alive, but it must not get stuck.
    Handler,
}

/// Where a task is listed: in the registry of the worker that spawned it. A `Waker` holds this and not the task, so any
/// thread may have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RegistryEntry {
    pub(crate) worker: u8,
    pub(crate) index: u32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Nesting {
    pub(crate) saved_frames: u32,
    /// A cancel waits while this is above zero.
    pub(crate) shields: u32,
}

/// What a paused task waits for, with what it needs to withdraw its entries.
#[derive(Default)]
pub(crate) enum Wait {
    #[default]
    Turn,
    Park,
    Sleep {
        deadline: u64,
    },
    Get(Key, Handle<Mailbox>),
    Put(Key, Handle<Mailbox>),
    /// The entry is in the latch of that task.
    Join(Key, Handle<Task>),
    Select(Handle<Select>),
    Future(Box<PendingFuture>),
    /// The task is shielded until the checkpoint with this number has been committed.
    Checkpoint {
        sequence: u64,
    },
    /// The task is a [proxy](super::mailbox::remote).
    Remote(Box<Proxy>),
    /// The task will never wait again.
    Ended {
        kind: EndKind,
        order: i64,
    },
}

impl Wait {
    /// Returns the words that follow "task 2".
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Wait::Turn => "is ready to run",
            Wait::Park => "is parked, and waits for `resume`",
            Wait::Sleep { .. } => "sleeps",
            Wait::Get(..) => "waits to get a message",
            Wait::Put(..) => "waits to put a message in a full mailbox",
            Wait::Join(..) => "waits to join",
            Wait::Select(_) => "waits in a `select`",
            Wait::Future(_) | Wait::Remote(_) => "waits for input or output",
            Wait::Checkpoint { .. } => "waits for a checkpoint",
            Wait::Ended { .. } => "has just ended",
        }
    }
}

#[derive(Default)]
pub(crate) struct Proxy {
    reason: Option<WakeReason>,
    waker: Option<Waker>,
}

/// What most tasks lack: those who want to know how it ends, its error, and its delegates.
#[derive(Default)]
pub(crate) struct Watchers {
    /// A mailbox that closes when the task ends, so that a `join` waits as any receiver does.
    pub(crate) latch: Option<Handle<Mailbox>>,
    pub(crate) list: SmallVec<[Watcher; 1]>,
    pub(crate) failure: Option<Failure>,
    pub(crate) unhandled: Option<Unhandled>,
    /// The tasks that follow this one into the background, each by its entry and its id. A checkpoint does not keep these.
    pub(crate) delegates: Vec<(RegistryEntry, i64)>,
}

pub(crate) enum Watcher {
    /// A mailbox of `Exit`s, with the shape of that type.
    Exits(Handle<Mailbox>, ShapeRef),
    Group(Key, Handle<Group>),
    Callback(EndCallback),
}

/// A function that is given a task's outcome, on the worker that ended the task.
pub(crate) type EndCallback = Box<dyn FnOnce(Fallible<SharedValue>) + Send>;

impl Record {
    #[inline(always)]
    pub(crate) fn label(&self, id: i64) -> TaskLabel {
        TaskLabel { id, spawned_at: self.spawned_at }
    }

    #[inline]
    pub(crate) fn entry(&self) -> RegistryEntry {
        RegistryEntry { worker: self.worker, index: self.index }
    }

    /// Returns the paused frames, innermost first.
    pub(crate) fn frames(&self) -> impl Iterator<Item = &State> {
        self.state.iter().flat_map(State::frames)
    }

    /// Handles a wake-up whose claim has failed. A proxy accepts it all the same, and any other task returns the message.
    #[cold]
    pub(crate) fn offer_unclaimed(
        &mut self,
        reason: WakeReason,
        message: Option<SharedValue>,
    ) -> Result<(), Option<SharedValue>> {
        let Wait::Remote(proxy) = &mut self.wait else { return Err(message) };
        proxy.reason = Some(reason);
        self.message = message;
        if let Some(waker) = proxy.waker.take() {
            host_wakers::defer(waker);
        }
        Ok(())
    }

    /// If the wait goes on, this swaps `waker` with the proxy's own. The caller drops that one once it holds no lock.
    pub(super) fn poll_proxy(&mut self, waker: &mut Option<Waker>) -> Poll<WakeReason> {
        let Wait::Remote(proxy) = &mut self.wait else { unreachable!("only a proxy is polled") };
        if let Some(reason) = proxy.reason {
            return Poll::Ready(reason);
        }
        std::mem::swap(&mut proxy.waker, waker);
        Poll::Pending
    }

    pub(crate) fn end(&self) -> Option<End> {
        match self.wait {
            Wait::Ended { kind, order } => Some(End { kind, order }),
            _ => None,
        }
    }

    /// Returns the error of a task that has ended without a result.
    pub(crate) fn failure(&self, id: i64) -> Failure {
        let failure = self.watchers.as_ref().and_then(|watchers| watchers.failure.clone());
        failure.unwrap_or_else(|| Failure::new("cancelled", format!("task {id} was cancelled")))
    }

    pub(crate) fn mark_handled(&mut self) {
        if let Some(unhandled) = self.watchers.as_mut().and_then(|watchers| watchers.unhandled.take()) {
            unhandled.dismiss();
        }
    }
}

impl Task {
    /// The id of the first task.
    pub(crate) const MAIN: i64 = 1;

    #[inline]
    pub(crate) fn new(id: i64, start: Option<State>, spawned_at: Site, entry: RegistryEntry) -> Task {
        let record = Record {
            lifecycle: Lifecycle::NEW,
            state: start,
            wait: Wait::Turn,
            message: None,
            watchers: None,
            nesting: Nesting { saved_frames: 1, shields: 0 },
            spawned_at,
            worker: entry.worker,
            index: entry.index,
            role: Role::Foreground,
            is_counted: false,
        };
        Task { id, record: Lock::new(record) }
    }

    /// A proxy has no id and is in no registry.
    pub(super) fn proxy() -> Handle<Task> {
        let proxy = Task::new(0, None, Site(0), RegistryEntry { worker: 0, index: 0 });
        let mut record = proxy.lock();
        record.lifecycle = Lifecycle::PROXY;
        record.wait = Wait::Remote(Box::default());
        drop(record);
        Handle::new(proxy)
    }

    /// Removes all the values that the task holds, for the caller to drop.
    pub(crate) fn take_values(&self) -> impl Sized + use<> {
        let mut record = self.lock();
        (record.state.take(), std::mem::take(&mut record.wait), record.message.take(), record.watchers.take())
    }

    #[inline]
    pub fn id(&self) -> i64 {
        self.id
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, Record> {
        self.record.lock()
    }

    #[inline(always)]
    pub(crate) fn lock_as<'a>(&'a self, access: Access<'a>) -> Guard<'a, Record> {
        self.record.lock_as(access)
    }

    /// Locks the task at a moment when it is not half way through its end, so that the end looks like one step.
    /// The caller holds no mailbox and no group.
    #[inline]
    pub(crate) fn lock_settled(&self) -> Guard<'_, Record> {
        loop {
            let record = self.lock();
            if record.lifecycle.phase() != Phase::Ending {
                return record;
            }
            drop(record);
            sync::yield_now();
        }
    }

    pub(crate) fn take_delegates(&self) -> Vec<(RegistryEntry, i64)> {
        self.lock().watchers.as_mut().map(|watchers| std::mem::take(&mut watchers.delegates)).unwrap_or_default()
    }

    pub fn is_done(&self) -> bool {
        self.lock_settled().end().is_some()
    }

    /// Returns a mailbox that closes when the task ends, unless it has ended.
    pub fn latch(&self) -> Option<Handle<Mailbox>> {
        let mut record = self.lock_settled();
        let unfinished = record.end().is_none();
        unfinished.then(|| record.watchers.get_or_insert_default().latch.get_or_insert_with(Mailbox::for_end).clone())
    }

    /// Returns the result of a `join`, once the task has ended. Its failure counts as handled from then on.
    pub fn outcome(&self) -> Fallible<SharedValue> {
        let mut record = self.lock_settled();
        record.mark_handled();
        record.message.clone().ok_or_else(|| record.failure(self.id))
    }

    /// Counts the task's failure, if it has one, as handled.
    pub fn mark_handled(&self) {
        self.lock_settled().mark_handled();
    }
}

/// Assigns to a place that is known to own nothing, without the test for something to drop.
#[inline(always)]
pub(crate) fn fill<T>(empty: &mut T, value: T) {
    std::mem::forget(std::mem::replace(empty, value));
}
