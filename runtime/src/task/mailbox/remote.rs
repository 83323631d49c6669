//! Sending and receiving from a thread that is not a worker, such as a host's.
//!
//! Such a thread has no task, so a *proxy* takes its place among the waiters. A proxy is a task record that never runs
//! and whose wait cannot be claimed. A waker therefore meets it only on the path for passing a waiter over, and
//! mailboxes that no host uses pay nothing.

use std::task::{Poll, Waker};

use super::{Waiter, Wake};
use crate::sync::Access;
use crate::task::host_wakers::wake_deferred;
use crate::task::lifecycle::WakeReason;
use crate::task::record::{Mailbox, Task};
use crate::task::wait_list::Key;
use crate::value::{Handle, SharedValue};

/// A place among a mailbox's waiters.
pub(crate) struct RemoteWait {
    proxy: Handle<Task>,
    key: Key,
}

/// How a send or a receive has begun.
pub(crate) enum Attempt<T> {
    Done(T),
    Waiting(RemoteWait),
}

impl Mailbox {
    /// The result is false if the mailbox is closed.
    pub(crate) fn start_remote_put(&self, message: SharedValue, waker: &impl Wake<Task>) -> Attempt<bool> {
        let mut contents = self.lock();
        let mut refused = None;
        let attempt = match contents.put(message, waker, Access::Shared) {
            Ok(()) => Attempt::Done(true),
            Err(message) if contents.is_closed() => {
                refused = Some(message);
                Attempt::Done(false)
            }
            Err(message) => {
                let proxy = Task::proxy();
                let key = contents.add_sender(Waiter { task: proxy.clone(), arm: 0 }, message);
                Attempt::Waiting(RemoteWait { proxy, key })
            }
        };
        drop(contents);
        drop(refused);
        wake_deferred();
        attempt
    }

    /// The result is `None` if the mailbox is closed and empty.
    pub(crate) fn start_remote_next(&self, waker: &impl Wake<Task>) -> Attempt<Option<SharedValue>> {
        let mut contents = self.lock();
        let message = contents.get(waker, Access::Shared);
        let attempt = if message.is_some() || contents.is_closed() {
            Attempt::Done(message)
        } else {
            let proxy = Task::proxy();
            let key = contents.add_receiver(Waiter { task: proxy.clone(), arm: 0 });
            Attempt::Waiting(RemoteWait { proxy, key })
        };
        drop(contents);
        wake_deferred();
        attempt
    }
}

impl RemoteWait {
    pub(crate) fn poll_put(&self, waker: &Waker) -> Poll<bool> {
        let mut waker = Some(waker.clone());
        let mut record = self.proxy.lock();
        record.poll_proxy(&mut waker).map(|reason| matches!(reason, WakeReason::Served(_)))
    }

    pub(crate) fn poll_next(&self, waker: &Waker) -> Poll<Option<SharedValue>> {
        let mut waker = Some(waker.clone());
        let mut record = self.proxy.lock();
        record.poll_proxy(&mut waker).map(|_| record.message.take())
    }

    /// Ends a send, finished or not. A message that has not been taken is dropped.
    pub(crate) fn withdraw_put(self, mailbox: &Mailbox) {
        mailbox.withdraw_sender(self.key, &self.proxy);
    }

    /// Ends a receive, finished or not. A message that has come and has not been collected goes back to the mailbox.
    pub(crate) fn withdraw_next(self, mailbox: &Mailbox, waker: &impl Wake<Task>) {
        let mut contents = mailbox.lock();
        contents.withdraw_receiver(self.key, &self.proxy);
        let uncollected = self.proxy.lock().message.take();
        if let Some(message) = uncollected {
            contents.put_back(message, waker);
        }
        drop(contents);
        wake_deferred();
    }
}
