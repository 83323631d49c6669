//! The messages that have come for one task, and that it has yet to take.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use super::message::Message;

/// A subscription drops what comes beyond this. More rides out a longer burst, and takes more memory.
const MAX_BYTES: usize = 32 << 20;

/// About what a message takes besides its payload.
const BYTES_PER_MESSAGE: usize = 128;

/// An emptied backlog keeps room for this many messages.
const KEPT_ROOM: usize = 4096;

#[derive(Default)]
pub(super) struct Backlog(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    messages: VecDeque<Message>,
    bytes: usize,
    dropped: usize,
    waker: Option<Waker>,
}

fn size(message: &Message) -> usize {
    BYTES_PER_MESSAGE + message.payload.len() + message.reply_to.len()
}

impl Backlog {
    /// Adds messages, and counts those for which there is no room. A job is never dropped, since its worker has asked for it.
    pub(super) fn add(&self, messages: impl IntoIterator<Item = Message>) {
        let mut contents = self.0.lock();
        for message in messages {
            if contents.bytes < MAX_BYTES || message.attempt > 0 {
                contents.bytes += size(&message);
                contents.messages.push_back(message);
            } else {
                contents.dropped += 1;
            }
        }
        let waker = contents.waker.take();
        drop(contents);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Waits until there are messages, and returns how many. One task waits at a time.
    pub(super) async fn wait(&self) -> usize {
        poll_fn(|context| {
            let mut contents = self.0.lock();
            if contents.messages.is_empty() {
                contents.waker = Some(context.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(contents.messages.len())
        })
        .await
    }

    pub(super) fn take(&self) -> Option<Message> {
        let mut contents = self.0.lock();
        let message = contents.messages.pop_front()?;
        contents.bytes -= size(&message);
        if contents.messages.is_empty() {
            contents.messages.shrink_to(KEPT_ROOM);
        }
        Some(message)
    }

    pub(super) fn newest_receipt(&self) -> Option<String> {
        Some(self.0.lock().messages.back()?.reply_to.clone())
    }

    pub(super) fn has(&self, receipt: &str) -> bool {
        self.0.lock().messages.iter().any(|job| job.reply_to == receipt)
    }

    /// Takes up to this many of the messages that came last, in their order.
    pub(super) fn take_newest(&self, count: usize) -> Vec<Message> {
        let mut contents = self.0.lock();
        let kept = contents.messages.len().saturating_sub(count);
        let newest = Vec::from(contents.messages.split_off(kept));
        contents.bytes -= newest.iter().map(size).sum::<usize>();
        newest
    }

    /// Returns how many messages have been dropped since the last call.
    pub(super) fn take_dropped(&self) -> usize {
        std::mem::take(&mut self.0.lock().dropped)
    }
}
