//! A mailbox: its messages, and the tasks `T` that wait to send or to receive.
//!
//! An entry is claimed under the mailbox's lock, together with the move of its message. An entry whose task has been
//! claimed by something else is passed over. So a receiver waits only while there is no message, a sender only while
//! there is no room, and no message is lost or doubled.

use std::collections::VecDeque;

use super::claim::{ArmIndex, Verdict};
use super::line::{Key, Line};
use super::parcel::Parcel;
use crate::sync::{Access, Guard, Lock};
use crate::value::Handle;

/// An emptied mailbox keeps room for this many: more saves allocations, and fewer gives back memory after a burst.
const KEPT_ROOM: usize = 1 << 16;

pub(crate) trait Wake<T> {
    /// Claims the task's wait and hands it the message. Gives the message back if another has won.
    fn wake(&self, task: Handle<T>, verdict: Verdict, message: Option<Parcel>) -> Result<(), Option<Parcel>>;
}

pub struct Mailbox<T>(Lock<Contents<T>>);

pub(crate) struct Contents<T> {
    messages: VecDeque<Parcel>,
    capacity: usize,
    closed: bool,
    receivers: Line<Waiter<T>>,
    senders: Line<(Waiter<T>, Parcel)>,
}

pub(crate) struct Waiter<T> {
    pub(crate) task: Handle<T>,
    pub(crate) arm: ArmIndex,
}

impl<T> Mailbox<T> {
    pub fn unbounded() -> Handle<Mailbox<T>> {
        Mailbox::bounded(usize::MAX)
    }

    pub fn bounded(capacity: usize) -> Handle<Mailbox<T>> {
        let (receivers, senders) = Default::default();
        Handle::new(Mailbox(Lock::new(Contents {
            messages: VecDeque::new(),
            capacity,
            closed: false,
            receivers,
            senders,
        })))
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, Contents<T>> {
        self.0.lock()
    }

    #[inline(always)]
    pub(crate) fn lock_as<'a>(&'a self, access: Access<'a>) -> Guard<'a, Contents<T>> {
        self.0.lock_as(access)
    }

    pub fn is_closed(&self) -> bool {
        self.lock().closed
    }

    pub fn message_count(&self) -> usize {
        self.lock().messages.len()
    }
}

impl<T> Contents<T> {
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed
    }

    /// Gives the message back if the mailbox is closed or full.
    #[inline(always)]
    pub(crate) fn put(&mut self, message: Parcel, waker: &impl Wake<T>) -> Result<(), Parcel> {
        self.put_within(self.capacity, message, waker)
    }

    /// Gives the message back only if the mailbox is closed.
    pub(crate) fn force(&mut self, message: Parcel, waker: &impl Wake<T>) -> Result<(), Parcel> {
        self.put_within(usize::MAX, message, waker)
    }

    #[inline(always)]
    fn put_within(&mut self, capacity: usize, mut message: Parcel, waker: &impl Wake<T>) -> Result<(), Parcel> {
        while let Some(Waiter { task, arm }) = self.receivers.pop() {
            match waker.wake(task, Verdict::Served(arm), Some(message)) {
                Err(Some(refused)) => message = refused,
                _ => return Ok(()),
            }
        }
        if self.closed || self.messages.len() >= capacity {
            return Err(message);
        }
        self.messages.push_back(message);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, waker: &impl Wake<T>) -> Option<Parcel> {
        if !self.senders.is_empty() && self.messages.len() <= self.capacity {
            self.admit_sender(waker);
        }
        let message = self.messages.pop_front()?;
        if self.messages.is_empty() && self.messages.capacity() > KEPT_ROOM {
            self.shrink();
        }
        Some(message)
    }

    #[inline(never)]
    fn admit_sender(&mut self, waker: &impl Wake<T>) {
        while let Some((Waiter { task, arm }, message)) = self.senders.pop() {
            if waker.wake(task, Verdict::Served(arm), None).is_ok() {
                return self.messages.push_back(message);
            }
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.messages = VecDeque::new();
    }

    pub(crate) fn close(&mut self, waker: &impl Wake<T>) {
        self.closed = true;
        while let Some(Waiter { task, arm }) = self.receivers.pop().or_else(|| Some(self.senders.pop()?.0)) {
            _ = waker.wake(task, Verdict::Closed(arm), None);
        }
    }

    #[inline(always)]
    pub(crate) fn enlist_receiver(&mut self, waiter: Waiter<T>) -> Key {
        self.receivers.push(waiter)
    }

    #[inline(always)]
    pub(crate) fn enlist_sender(&mut self, waiter: Waiter<T>, message: Parcel) -> Key {
        self.senders.push((waiter, message))
    }

    /// The entry may have been passed over already, and its key given to another task.
    pub(crate) fn withdraw_receiver(&mut self, key: Key, task: &Handle<T>) {
        if self.receivers.get(key).is_some_and(|waiter| waiter.task.word() == task.word()) {
            self.receivers.remove(key);
        }
    }

    pub(crate) fn withdraw_sender(&mut self, key: Key, task: &Handle<T>) {
        if self.senders.get(key).is_some_and(|(waiter, _)| waiter.task.word() == task.word()) {
            self.senders.remove(key);
        }
    }
}
