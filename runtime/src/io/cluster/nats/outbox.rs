//! The messages that tasks have sent, and that the client has yet to be given.
//!
//! The client's own queue counts messages whatever their size, and costs the sender three allocations for each. Here a message
//! is appended to one buffer, which the client's thread takes whole.

use std::pin::pin;
use std::sync::Arc;

use async_nats::client::traits::Publisher;
use async_nats::message::OutboundMessage;
use async_nats::{Client, HeaderMap, Subject};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::events::Events;

/// A sender waits once the buffer has this much. More rides out a longer break, and takes more memory.
pub(super) const MAX_BYTES: usize = 1 << 20;

/// An empty outbox keeps room for at most this much.
const KEPT_BYTES: usize = 64 << 10;

/// The most buffers that the client may hold before it has written them.
const MAX_CHUNKS: usize = 4;

pub(super) struct Outgoing<'m> {
    pub(super) subject: &'m str,
    /// This is empty if no reply is due.
    pub(super) reply_to: &'m str,
    pub(super) headers: Option<&'m HeaderMap>,
    pub(super) payload: &'m [u8],
}

#[derive(Default)]
pub(super) struct Outbox {
    contents: Mutex<Contents>,
    filled: Notify,
    emptied: Notify,
}

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

/// The lengths of a message's subject, subject for a reply and payload, which follow one another in the buffer.
struct Entry {
    lengths: [usize; 3],
    headers: Option<Box<HeaderMap>>,
}

/// A buffer that the client holds.
struct Chunk {
    bytes: Vec<u8>,
    _permit: OwnedSemaphorePermit,
}

impl Outbox {
    /// Returns false if there is no room.
    pub(super) fn try_add(&self, message: &Outgoing) -> bool {
        self.add_within(MAX_BYTES, message)
    }

    /// Returns false if the buffer has reached the limit.
    pub(super) fn add_within(&self, limit: usize, message: &Outgoing) -> bool {
        let parts = [message.subject.as_bytes(), message.reply_to.as_bytes(), message.payload];
        let entry = Entry { lengths: parts.map(<[u8]>::len), headers: message.headers.cloned().map(Box::new) };
        let mut contents = self.contents.lock();
        if contents.bytes.len() >= limit {
            return false;
        }
        for part in parts {
            contents.bytes.extend_from_slice(part);
        }
        contents.entries.push(entry);
        let is_first = contents.entries.len() == 1;
        drop(contents);
        if is_first {
            self.filled.notify_one();
        }
        true
    }

    pub(super) async fn add(&self, message: &Outgoing<'_>) {
        while !self.try_add(message) {
            let emptied = pin!(self.emptied.notified());
            if self.try_add(message) {
                return;
            }
            emptied.await;
        }
    }

    /// Hands the messages to the client, in order. Never ends.
    pub(super) async fn deliver(self: Arc<Self>, client: Client, events: Arc<Events>) {
        let (chunks, mut is_busy) = (Arc::new(Semaphore::new(MAX_CHUNKS)), false);
        while let Ok(permit) = chunks.clone().acquire_owned().await {
            self.filled.notified().await;
            // A sender that has woken this thread has often lost its core to it. Under load it has more to add, and each write
            // costs both ends a system call.
            if is_busy {
                std::thread::yield_now();
            }
            let Contents { bytes, entries } = self.contents.lock().take();
            is_busy = entries.len() > 1;
            self.emptied.notify_waiters();
            let mut bytes = Bytes::from_owner(Chunk { bytes, _permit: permit });
            for Entry { lengths: [subject, reply_to, payload], headers } in entries {
                let mut next_subject = |length| Subject::from_utf8(bytes.split_to(length)).expect("it was a `str`");
                let (subject, reply) = (next_subject(subject), (reply_to > 0).then(|| next_subject(reply_to)));
                let (payload, headers) = (bytes.split_to(payload), headers.map(|headers| *headers));
                // The client has reconnected to a server with a lower limit, or a request has named a bad subject for its reply.
                if let Err(error) = client.publish_message(OutboundMessage { subject, reply, payload, headers }).await {
                    events.warn(format!("a message for {} is dropped: {error}", events.address));
                }
            }
        }
    }
}

impl Contents {
    /// Leaves room for as much again, so that senders seldom grow the buffer under its lock.
    fn take(&mut self) -> Contents {
        let bytes = Vec::with_capacity(self.bytes.len().min(KEPT_BYTES));
        let entries = Vec::with_capacity(self.entries.len().min(KEPT_BYTES / size_of::<Entry>()));
        std::mem::replace(self, Contents { bytes, entries })
    }
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
