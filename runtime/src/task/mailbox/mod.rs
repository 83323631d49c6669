//! A mailbox: its messages, and the tasks `T` that wait to send or to receive.
//!
//! An entry is claimed under the mailbox's lock, together with the move of its message. An entry whose task has been
//! claimed by something else is passed over. So a receiver waits only while there is no message, a sender only while
//! there is no room, and no message is lost or doubled.
//!
//! Freeing a message can take any time, so none is dropped under the lock.

mod operations;
pub(crate) mod remote;
mod saving;

use std::collections::VecDeque;
use std::mem::take;
use std::sync::atomic::{AtomicI64, AtomicU32};

pub(super) use self::operations::{closed_to_receivers, closed_to_senders};
use self::saving::SavingExtras;
use super::host_wakers::wake_deferred;
use super::lifecycle::{ArmIndex, WakeReason};
use super::wait_list::{Key, WaitList};
use crate::failure::Site;
use crate::report::{Identity, Kind, Number, Reporter};
use crate::sync::{Access, Guard, Lock};
use crate::value::{Handle, SharedValue, ValueRef};

/// An emptied mailbox keeps room for this many messages. More saves allocations, and fewer gives back memory after a burst.
const KEPT_ROOM: usize = 1 << 16;

/// A close wakes this many waiters under one hold of the lock. More is cheaper, and keeps others out for longer.
const WAKE_BATCH: usize = 256;

pub trait Wake<T> {
    /// Claims the task's wait and hands it the message. Returns the message if the wait has been claimed already.
    fn wake(
        &self,
        task: Handle<T>,
        reason: WakeReason,
        message: Option<SharedValue>,
        access: Access<'_>,
    ) -> Result<(), Option<SharedValue>>;
}

/// With its header a mailbox just fills a block of 160 bytes, and the allocator's next size is 192.
pub struct Mailbox<T> {
    contents: Lock<Contents<T>>,
    kind: Kind,
    number: Number,
    made_at: Site,
    /// The id of the task that holds a mutex. Only that task writes this, so it stays true while the task is blocked. It is 0
    /// while the mutex is free, on its way to a waiter, or held for a `get` or a `set`, which cannot wait.
    pub(super) holder: AtomicI64,
    pub(super) taken_at: AtomicU32,
}

pub(crate) struct Contents<T> {
    messages: VecDeque<SharedValue>,
    capacity: u32,
    is_closed: bool,
    receivers: WaitList<Waiter<T>>,
    senders: WaitList<(Waiter<T>, SharedValue)>,
    extras: Option<Box<Extras<T>>>,
}

/// The fields that few mailboxes need.
struct Extras<T> {
    /// The messages of senders that were passed over or woken by a close. Each such sender withdraws, and the first
    /// to do so takes them all.
    refused: Vec<SharedValue>,
    /// The id of a task, and a guard that is dropped when the mailbox is closed or freed.
    producer: Option<(i64, Box<dyn Send>)>,
    saving: SavingExtras<T>,
}

pub(crate) struct Waiter<T> {
    pub(crate) task: Handle<T>,
    pub(crate) arm: ArmIndex,
}

impl<T: 'static> Mailbox<T> {
    /// Returns a mailbox that gets no message, and is closed when a task or a group ends.
    pub(crate) fn for_end() -> Handle<Mailbox<T>> {
        Handle::new(Mailbox::new(Kind::End, 0, Site::UNKNOWN))
    }

    #[inline]
    pub fn new(kind: Kind, capacity: usize, made_at: Site) -> Mailbox<T> {
        let contents = Lock::new(Contents {
            messages: VecDeque::new(),
            capacity: capacity.try_into().unwrap_or(u32::MAX),
            is_closed: false,
            receivers: WaitList::default(),
            senders: WaitList::default(),
            extras: None,
        });
        Mailbox { contents, kind, number: Number::default(), made_at, holder: 0.into(), taken_at: 0.into() }
    }

    #[inline]
    pub(crate) fn numbered(self, number: Number) -> Mailbox<T> {
        Mailbox { number, ..self }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub(crate) fn made_at(&self) -> Site {
        self.made_at
    }

    pub(crate) fn identity(&self, reporter: &Reporter) -> Identity {
        reporter.numbers.identify(self.kind, &self.number, self.made_at)
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, Contents<T>> {
        self.contents.lock()
    }

    #[inline(always)]
    pub(crate) fn lock_as<'a>(&'a self, access: Access<'a>) -> Guard<'a, Contents<T>> {
        self.contents.lock_as(access)
    }

    pub fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    pub(crate) fn has_waiters(&self) -> bool {
        let contents = self.lock();
        !contents.receivers.is_empty() || !contents.senders.is_empty()
    }

    pub fn message_count(&self) -> usize {
        self.lock().messages.len()
    }

    /// Visits each message that is queued, or whose sender waits. Messages that can hold nothing are passed over.
    pub(crate) fn for_each_message(&self, visit: impl FnMut(ValueRef<'_>)) {
        let contents = self.lock();
        let messages = contents.messages.iter().chain(contents.senders.iter().map(|(_, message)| message));
        messages.map(SharedValue::borrow).take_while(|message| !message.shape().counted.is_empty()).for_each(visit);
    }

    /// Whether a task feeds the mailbox without holding it.
    pub(crate) fn has_producer(&self) -> bool {
        self.lock().extras.as_ref().is_some_and(|extras| extras.producer.is_some())
    }

    /// Keeps `producer` until the mailbox is closed or freed.
    pub(crate) fn keep_while_open(&self, producer: (i64, Box<dyn Send>)) {
        let mut contents = self.lock();
        let unwanted = if contents.is_closed { Some(producer) } else { contents.extras().producer.replace(producer) };
        drop(contents);
        drop(unwanted);
    }

    pub(crate) fn close_with(&self, waker: &impl Wake<T>) {
        let mut contents = self.lock();
        contents.is_closed = true;
        let producer = contents.extras.as_mut().and_then(|extras| extras.producer.take());
        while contents.wake_some_for_close(waker) {
            drop(contents);
            contents = self.lock();
        }
        drop(contents);
        drop(producer);
        wake_deferred();
    }

    /// Removes all the messages, for the caller to drop.
    pub(crate) fn take_messages(&self) -> impl Sized + use<T> {
        let mut contents = self.lock();
        (take(&mut contents.messages), take(&mut contents.senders), contents.extras.take())
    }

    /// The entry may have been passed over already, and its key given to another task.
    pub(crate) fn withdraw_sender(&self, key: Key, task: &Handle<T>) {
        let mut contents = self.lock();
        let is_listed = contents.senders.get(key).is_some_and(|(waiter, _)| waiter.task.word() == task.word());
        let own = if is_listed { contents.senders.remove(key) } else { None };
        let refused = contents.extras.as_mut().map(|extras| take(&mut extras.refused));
        drop(contents);
        drop((own, refused));
    }
}

impl<T> Contents<T> {
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Returns the message if the mailbox is closed or full.
    #[inline(always)]
    pub(crate) fn put(
        &mut self,
        message: SharedValue,
        waker: &impl Wake<T>,
        access: Access<'_>,
    ) -> Result<(), SharedValue> {
        self.put_within(self.capacity as usize, message, waker, access)
    }

    /// Returns the message only if the mailbox is closed.
    pub(crate) fn force(&mut self, message: SharedValue, waker: &impl Wake<T>) -> Result<(), SharedValue> {
        self.put_within(usize::MAX, message, waker, Access::Shared)
    }

    #[inline(always)]
    fn put_within(
        &mut self,
        capacity: usize,
        message: SharedValue,
        waker: &impl Wake<T>,
        access: Access<'_>,
    ) -> Result<(), SharedValue> {
        if self.is_closed {
            return Err(message);
        }
        let Some(message) = self.offer_to_receivers(message, waker, access) else { return Ok(()) };
        if self.messages.len() >= capacity {
            return Err(message);
        }
        self.messages.push_back(message);
        Ok(())
    }

    /// Makes a message that was taken out the next to be received, even if the mailbox is closed or full.
    fn put_back(&mut self, message: SharedValue, waker: &impl Wake<T>) {
        if let Some(message) = self.offer_to_receivers(message, waker, Access::Shared) {
            self.messages.push_front(message);
        }
    }

    /// Returns the message if no receiver takes it.
    #[inline(always)]
    fn offer_to_receivers(
        &mut self,
        mut message: SharedValue,
        waker: &impl Wake<T>,
        access: Access<'_>,
    ) -> Option<SharedValue> {
        while let Some(Waiter { task, arm }) = self.receivers.pop() {
            match waker.wake(task, WakeReason::Served(arm), Some(message), access) {
                Err(Some(refused)) => message = refused,
                _ => return None,
            }
        }
        Some(message)
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, waker: &impl Wake<T>, access: Access<'_>) -> Option<SharedValue> {
        if !self.senders.is_empty() && self.messages.len() <= self.capacity as usize {
            self.admit_sender(waker, access);
        }
        let message = self.messages.pop_front()?;
        // A durable run never has exclusive access.
        if !access.is_exclusive()
            && let Some(extras) = &mut self.extras
        {
            extras.saving.first += 1;
        }
        if self.messages.is_empty() && self.messages.capacity() > KEPT_ROOM {
            self.shrink();
        }
        Some(message)
    }

    #[inline(never)]
    fn admit_sender(&mut self, waker: &impl Wake<T>, access: Access<'_>) {
        while !self.is_closed
            && let Some((Waiter { task, arm }, message)) = self.senders.pop()
        {
            if waker.wake(task, WakeReason::Served(arm), None, access).is_ok() {
                return self.messages.push_back(message);
            }
            self.extras().refused.push(message);
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.messages = VecDeque::new();
    }

    fn extras(&mut self) -> &mut Extras<T> {
        let empty = || Box::new(Extras { refused: Vec::new(), producer: None, saving: SavingExtras::default() });
        self.extras.get_or_insert_with(empty)
    }

    /// Returns whether there may be more waiters.
    fn wake_some_for_close(&mut self, waker: &impl Wake<T>) -> bool {
        for _ in 0..WAKE_BATCH {
            let Waiter { task, arm } = if let Some(receiver) = self.receivers.pop() {
                receiver
            } else if let Some((sender, message)) = self.senders.pop() {
                self.extras().refused.push(message);
                sender
            } else {
                return false;
            };
            _ = waker.wake(task, WakeReason::Closed(arm), None, Access::Shared);
        }
        true
    }

    #[inline(always)]
    pub(crate) fn add_receiver(&mut self, waiter: Waiter<T>) -> Key {
        self.receivers.push(waiter)
    }

    #[inline(always)]
    pub(crate) fn add_sender(&mut self, waiter: Waiter<T>, message: SharedValue) -> Key {
        self.senders.push((waiter, message))
    }

    /// The entry may have been passed over already, and its key given to another task.
    pub(crate) fn withdraw_receiver(&mut self, key: Key, task: &Handle<T>) {
        if self.receivers.get(key).is_some_and(|waiter| waiter.task.word() == task.word()) {
            self.receivers.remove(key);
        }
    }
}
