//! Which request each reply belongs to. The client has such a table too, but never removes a request that gets no reply.

use std::sync::Arc;

use async_nats::{StatusCode, Subscriber};
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::headers;
use crate::io::cluster::message::Message;

/// The subject for each reply is the prefix, followed by a number.
pub(super) struct Replies {
    prefix: String,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    last_number: u64,
    awaited: HashMap<u64, oneshot::Sender<Option<Message>>>,
}

/// A place in the table, which is given up when this is dropped.
pub(super) struct AwaitedReply<'r> {
    replies: &'r Replies,
    number: u64,
    receiver: oneshot::Receiver<Option<Message>>,
}

/// A payload of the client keeps a whole read buffer alive, so it is copied.
pub(super) fn received(message: &async_nats::Message) -> Message {
    Message {
        payload: Bytes::copy_from_slice(&message.payload),
        reply_to: message.reply.as_deref().unwrap_or_default().to_owned(),
        attempt: 0,
        error: message.headers.as_ref().and_then(headers::error_summary),
    }
}

impl Replies {
    pub(super) fn new(inbox: &str) -> Replies {
        Replies { prefix: format!("{inbox}."), table: Mutex::default() }
    }

    pub(super) fn pattern(&self) -> String {
        format!("{}*", self.prefix)
    }

    /// Hands on the messages of a subscription to the pattern.
    pub(super) async fn distribute(self: Arc<Self>, mut subscriber: Subscriber) {
        while let Some(reply) = subscriber.next().await {
            let number = reply.subject.strip_prefix(&self.prefix).and_then(|number| number.parse().ok());
            if let Some(sender) = number.and_then(|number| self.table.lock().awaited.remove(&number)) {
                _ = sender.send((reply.status != Some(StatusCode::NO_RESPONDERS)).then(|| received(&reply)));
            }
        }
    }

    pub(super) fn expect(&self) -> AwaitedReply<'_> {
        let (sender, receiver) = oneshot::channel();
        let mut table = self.table.lock();
        table.last_number += 1;
        let number = table.last_number;
        table.awaited.insert(number, sender);
        AwaitedReply { replies: self, number, receiver }
    }
}

impl AwaitedReply<'_> {
    pub(super) fn subject(&self) -> String {
        [&self.replies.prefix, itoa::Buffer::new().format(self.number)].concat()
    }

    /// Returns `None` if the server says that nobody listens.
    pub(super) async fn get(mut self) -> Option<Message> {
        (&mut self.receiver).await.expect("a sender leaves the table only to send")
    }
}

impl Drop for AwaitedReply<'_> {
    fn drop(&mut self) {
        if !self.receiver.is_terminated() {
            self.replies.table.lock().awaited.remove(&self.number);
        }
    }
}
