//! The record of one task. A program may have millions, so whatever most tasks lack is kept in a box.

use std::pin::Pin;
use std::task::Waker;

use smallvec::SmallVec;

use super::group::{End, EndKind};
use super::lifecycle::{Lifecycle, Phase};
use super::wait_list::Key;
use crate::failure::{Failure, Fallible, Site};
use crate::fiber::State;
use crate::report::Unhandled;
use crate::sync::{self, Access, Guard, Lock};
use crate::value::{Handle, ShapeRef, SharedValue, Value};

pub type Mailbox = super::mailbox::Mailbox<Task>;
pub type Select = super::select::Select<Task>;
pub type Group = super::group::Group<Task>;

pub struct Task {
    id: i64,
    record: Lock<Record>,
}

pub(crate) struct Record {
    pub(crate) lifecycle: Lifecycle,
    /// Its innermost frame, unless it is running or has ended.
    pub(crate) state: Option<State>,
    pub(crate) wait: Wait,
    /// The message that ended its wait; and in the end, its result.
    pub(crate) message: Option<SharedValue>,
    pub(crate) watchers: Option<Box<Watchers>>,
    pub(crate) nesting: Nesting,
    pub(crate) spawned_at: Site,
    /// The seat whose roll lists it, and where.
    pub(crate) slot: u8,
    pub(crate) entry: u32,
    pub(crate) background: bool,
    /// Whether it is counted among the tasks that keep the program alive.
    pub(crate) counted: bool,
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
    /// The entry is in the gate of that task.
    Join(Key, Handle<Task>),
    Select(Handle<Select>),
    Future(Box<PendingFuture>),
    /// The task will never wait again.
    Ended {
        kind: EndKind,
        order: i64,
    },
}

impl Wait {
    /// Words that follow "task 2".
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Wait::Turn => "is ready to run",
            Wait::Park => "is parked, and waits for `resume`",
            Wait::Sleep { .. } => "sleeps",
            Wait::Get(..) => "waits to get a message",
            Wait::Put(..) => "waits to put a message in a full mailbox",
            Wait::Join(..) => "waits to join",
            Wait::Select(_) => "waits in a `select`",
            Wait::Future(_) => "waits for input or output",
            Wait::Ended { .. } => "has just ended",
        }
    }
}

pub(crate) struct PendingFuture {
    pub(crate) future: Pin<Box<dyn Future<Output = Fallible<Value>>>>,
    pub(crate) waker: Waker,
}

/// Those who want to know how a task ends, and its error if it has one.
#[derive(Default)]
pub(crate) struct Watchers {
    /// A mailbox that closes when the task ends, so that a `join` waits as any receiver does.
    pub(crate) latch: Option<Handle<Mailbox>>,
    pub(crate) watchers: SmallVec<[Watcher; 1]>,
    pub(crate) failure: Option<Failure>,
    pub(crate) unhandled: Option<Unhandled>,
}

pub(crate) enum Watcher {
    /// With the shape of `Exit`.
    Exits(Handle<Mailbox>, ShapeRef),
    Group(Key, Handle<Group>),
}

impl Record {
    pub(crate) fn end(&self) -> Option<End> {
        match self.wait {
            Wait::Ended { kind, order } => Some(End { kind, order }),
            _ => None,
        }
    }

    /// The error of a task that has ended without a result.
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
    pub(crate) fn new(id: i64, start: State, spawned_at: Site, slot: u8, entry: u32) -> Handle<Task> {
        let record = Record {
            lifecycle: Lifecycle::NEW,
            state: Some(start),
            wait: Wait::Turn,
            message: None,
            watchers: None,
            nesting: Nesting { saved_frames: 1, shields: 0 },
            spawned_at,
            slot,
            entry,
            background: false,
            counted: false,
        };
        Handle::new(Task { id, record: Lock::new(record) })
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

    /// Locks it at a moment when it is not half way through its end, so that the end looks like one step.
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

    pub fn is_done(&self) -> bool {
        self.lock_settled().end().is_some()
    }

    /// A mailbox that closes when the task ends, unless it has ended.
    pub fn latch(&self) -> Option<Handle<Mailbox>> {
        let mut record = self.lock_settled();
        let unfinished = record.end().is_none();
        unfinished.then(|| record.watchers.get_or_insert_default().latch.get_or_insert_with(Mailbox::unbounded).clone())
    }

    /// What a `join` gives, once the task has ended. Its failure has been seen from then on.
    pub fn outcome(&self) -> Fallible<SharedValue> {
        let mut record = self.lock_settled();
        record.mark_handled();
        record.message.clone().ok_or_else(|| record.failure(self.id))
    }

    /// Counts its failure, if it has one, as seen.
    pub fn mark_handled(&self) {
        self.lock_settled().mark_handled();
    }
}
