//! The handle by which a task takes the messages of a subscription, or the jobs of a queue.

use std::sync::Arc;

use super::backlog::Backlog;
use super::link::Link;
use super::message::Message;

/// Dropping a source ends its subscription, and gives the jobs that it still holds back to their queue.
pub struct Source {
    pub(super) link: Link,
    /// The subject, or the name of the queue.
    pub(super) name: String,
    pub(super) backlog: Arc<Backlog>,
    pub(super) supplier: Box<dyn Supplier>,
}

/// The broker's side of a source, which fills its backlog until it is dropped.
pub(super) trait Supplier: Send + Sync {
    /// Stops holding a job, which makes room for another.
    fn release(&self, _receipt: &str) {}

    /// Notes for the story of a run that the running task has taken a message.
    fn note_taken(&self, _message: &Message) {}
}

impl Source {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits until there are messages, and returns how many.
    pub async fn wait(&self) -> usize {
        let _counted = self.link.count_wait();
        self.backlog.wait().await
    }

    pub fn take(&self) -> Option<Message> {
        self.backlog.take().inspect(|message| self.supplier.note_taken(message))
    }

    /// Returns how many messages have been dropped since the last call.
    pub fn take_dropped(&self) -> usize {
        self.backlog.take_dropped()
    }

    /// Ends the lease of a job that has been settled.
    pub fn release(&self, receipt: &str) {
        self.supplier.release(receipt);
    }
}
