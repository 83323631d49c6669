//! How futures wait for one another: a fair line, and an event that happens once.
//!
//! A future that is dropped leaves nothing behind in either, however often a wait is cancelled.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct FairLock(Mutex<WaitQueue>);

#[derive(Default)]
struct WaitQueue {
    last_ticket: u64,
    /// In order of ticket. The first has the turn.
    waiters: VecDeque<(u64, Option<Waker>)>,
}

/// A place in the line, which is given up when this is dropped.
pub(super) struct FairGuard<'a> {
    lock: &'a FairLock,
    ticket: u64,
}

impl WaitQueue {
    fn position(&self, ticket: u64) -> usize {
        self.waiters.partition_point(|(other, _)| *other < ticket)
    }
}

impl FairLock {
    pub(super) async fn lock(&self) -> FairGuard<'_> {
        let guard = self.enqueue();
        poll_fn(|context| {
            let mut queue = self.0.lock();
            let position = queue.position(guard.ticket);
            if position == 0 {
                return Poll::Ready(());
            }
            queue.waiters[position].1 = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
        guard
    }

    fn enqueue(&self) -> FairGuard<'_> {
        let mut queue = self.0.lock();
        queue.last_ticket += 1;
        let ticket = queue.last_ticket;
        queue.waiters.push_back((ticket, None));
        FairGuard { lock: self, ticket }
    }
}

impl Drop for FairGuard<'_> {
    fn drop(&mut self) {
        let mut queue = self.lock.0.lock();
        let position = queue.position(self.ticket);
        queue.waiters.remove(position);
        let next = queue.waiters.front_mut().and_then(|(_, waker)| waker.take());
        drop(queue);
        next.into_iter().for_each(Waker::wake);
    }
}

/// Any thread may set it, and any number of futures may wait for it.
#[derive(Default)]
pub(super) struct Event {
    waiters: FairLock,
    /// Whether it has happened, and the waker of the first waiter.
    state: Mutex<(bool, Option<Waker>)>,
}

impl Event {
    pub(super) fn set(&self) {
        let (_, waker) = std::mem::replace(&mut *self.state.lock(), (true, None));
        waker.into_iter().for_each(Waker::wake);
    }

    pub(super) async fn wait(&self) {
        let _guard = self.waiters.lock().await;
        poll_fn(|context| match &mut *self.state.lock() {
            (true, _) => Poll::Ready(()),
            (false, waker) => {
                *waker = Some(context.waker().clone());
                Poll::Pending
            }
        })
        .await
    }
}
