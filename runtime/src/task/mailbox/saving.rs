//! What a durable run reads of a mailbox for a checkpoint, and how it fills a new one after a resume. The waiters are
//! saved with their tasks.

use std::collections::VecDeque;

use super::{Key, Mailbox};
use crate::value::saved::{Change, PAGE_ITEMS, RowId, note_row};
use crate::value::{Handle, SharedValue, ValueRef, WeakRef};

/// The fields that only some mailboxes of a durable run need.
pub(super) struct SavingExtras<T> {
    /// The position of the first message, which rises with each that is taken.
    pub(super) first: i64,
    /// A ticker is changed through its feed, which has no handle to note the change on. So it knows its own row.
    row: Option<RowId>,
    feed: Option<Handle<WeakRef<Mailbox<T>>>>,
}

impl<T> Default for SavingExtras<T> {
    fn default() -> SavingExtras<T> {
        SavingExtras { first: 0, row: None, feed: None }
    }
}

pub(crate) struct MailboxView<'a, T> {
    pub(crate) messages: &'a VecDeque<SharedValue>,
    pub(crate) first: i64,
    pub(crate) capacity: u32,
    pub(crate) is_closed: bool,
    /// The id of the task that is cancelled when the mailbox is closed or freed.
    pub(crate) producer: Option<i64>,
    pub(crate) feed: Option<&'a Handle<WeakRef<Mailbox<T>>>>,
}

impl<T: 'static> Mailbox<T> {
    /// Tells a ticker's mailbox of the weak reference that reaches it.
    pub fn set_feed(&self, feed: Handle<WeakRef<Mailbox<T>>>) {
        self.lock().extras().saving.feed = Some(feed);
    }

    /// Does [`Handle::note_change`] for a mailbox that has a feed.
    pub fn note_change_by_feed(&self) {
        let row = self.lock().extras.as_ref().and_then(|extras| extras.saving.row);
        if let Some(row) = row {
            note_row(row, Change::Noted);
        }
    }

    pub(crate) fn view_for_row<R>(&self, row: RowId, read: impl FnOnce(MailboxView<'_, T>) -> R) -> R {
        let contents = &mut *self.lock();
        // Positions matter only to messages that are saved in pages.
        if contents.extras.is_some() || contents.messages.len() > PAGE_ITEMS as usize {
            contents.extras().saving.row = Some(row);
        }
        let extras = contents.extras.as_deref();
        read(MailboxView {
            messages: &contents.messages,
            first: extras.map_or(0, |extras| extras.saving.first),
            capacity: contents.capacity,
            is_closed: contents.is_closed,
            producer: extras.and_then(|extras| extras.producer.as_ref()).map(|&(id, _)| id),
            feed: extras.and_then(|extras| extras.saving.feed.as_ref()),
        })
    }

    /// Passes the message of a sender that still waits to `read`.
    pub(crate) fn offered<R>(&self, key: Key, read: impl FnOnce(ValueRef<'_>) -> R) -> Option<R> {
        self.lock().senders.get(key).map(|(_, message)| read(message.borrow()))
    }

    pub(crate) fn restore(&self, messages: VecDeque<SharedValue>, is_closed: bool) {
        let mut contents = self.lock();
        contents.messages = messages;
        contents.is_closed = is_closed;
    }

    /// Whether any task that waits for a message passes the test.
    pub(crate) fn has_receiver(&self, test: impl Fn(&T) -> bool) -> bool {
        self.lock().receivers.iter().any(|waiter| test(&waiter.task))
    }
}
