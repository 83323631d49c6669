//! How futures wait for one another: a fair async lock, and an event that happens once.
//!
//! A future that is dropped leaves nothing behind in either, however often a wait is cancelled.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

/// Bystanders that have been cancelled cannot say so. Past this many, the oldest is woken, and comes back if it still waits.
const MAX_BYSTANDERS: usize = 64;

/// A lock that futures get in the order in which they asked for it. It guards an activity, and holds no data.
#[derive(Default)]
pub struct FairLock(Mutex<WaitQueue>);

#[derive(Default)]
struct WaitQueue {
    last_ticket: u64,
    /// The waiters in order of ticket. The first one holds the lock.
    waiters: VecDeque<(u64, Option<Waker>)>,
    /// The wakers of [`FairLock::poll_while_free`].
    bystanders: Vec<Waker>,
}

/// A place in the queue, which holds the lock once it is first. Dropping the guard gives up that place.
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

    /// Runs a short step if nobody holds the lock, and lets nobody take it meanwhile. The result is otherwise false.
    pub(super) fn try_step(&self, step: impl FnOnce() -> bool) -> bool {
        let queue = self.0.lock();
        queue.waiters.is_empty() && step()
    }

    /// Polls the activity for code that cannot keep a guard, because nothing tells it of a cancel. Whoever takes part
    /// in the activity next may displace its waker there, so it is also woken each time that one of those is done.
    pub(super) fn poll_while_free<T>(
        &self,
        context: &mut Context,
        poll: impl FnOnce(&mut Context) -> Poll<T>,
    ) -> Poll<T> {
        let own = context.waker().clone();
        let mut queue = self.0.lock();
        queue.bystanders.retain(|other| !other.will_wake(&own));
        queue.bystanders.push(own.clone());
        let oldest = (queue.bystanders.len() > MAX_BYSTANDERS).then(|| queue.bystanders.remove(0));
        let is_free = queue.waiters.is_empty();
        drop(queue);
        if let Some(oldest) = oldest {
            oldest.wake();
        }
        let polled = if is_free { poll(context) } else { Poll::Pending };
        if polled.is_ready() {
            let bystanders = std::mem::take(&mut self.0.lock().bystanders);
            for other in bystanders.into_iter().filter(|other| !other.will_wake(&own)) {
                other.wake();
            }
        }
        polled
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
        let bystanders = std::mem::take(&mut queue.bystanders);
        drop(queue);
        if let Some(next) = next {
            next.wake();
        }
        for bystander in bystanders {
            bystander.wake();
        }
    }
}

/// An event that any thread may set, and for which any number of futures may wait.
#[derive(Default)]
pub(super) struct Event {
    waiters: FairLock,
    state: Mutex<EventState>,
}

#[derive(Default)]
struct EventState {
    is_set: bool,
    /// The waker of the first waiter. Each waiter wakes the next by releasing the lock.
    waker: Option<Waker>,
}

impl Event {
    pub(super) fn set(&self) {
        let mut state = self.state.lock();
        state.is_set = true;
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub(super) async fn wait(&self) {
        let _guard = self.waiters.lock().await;
        poll_fn(|context| {
            let mut state = self.state.lock();
            if state.is_set {
                return Poll::Ready(());
            }
            state.waker = Some(context.waker().clone());
            Poll::Pending
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_and_a_holder_exclude_each_other() {
        let lock = FairLock::default();
        assert!(lock.try_step(|| lock.0.is_locked()));
        let _guard = lock.enqueue();
        assert!(!lock.try_step(|| unreachable!("the lock is held")));
    }
}
