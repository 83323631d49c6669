//! How futures wait for one another: a fair line, and an event that happens once.
//!
//! A future that is dropped leaves nothing behind in either, however often a wait is cancelled.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Turns(Mutex<Line>);

#[derive(Default)]
struct Line {
    last_ticket: u64,
    /// In order of ticket. The first has the turn.
    places: VecDeque<(u64, Option<Waker>)>,
}

/// A place in the line, which is given up when this is dropped.
pub(super) struct Turn<'a> {
    turns: &'a Turns,
    ticket: u64,
}

impl Line {
    fn position(&self, ticket: u64) -> usize {
        self.places.partition_point(|(other, _)| *other < ticket)
    }
}

impl Turns {
    pub(super) async fn take(&self) -> Turn<'_> {
        let turn = self.join();
        poll_fn(|context| {
            let mut line = self.0.lock();
            let position = line.position(turn.ticket);
            if position == 0 {
                return Poll::Ready(());
            }
            line.places[position].1 = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
        turn
    }

    fn join(&self) -> Turn<'_> {
        let mut line = self.0.lock();
        line.last_ticket += 1;
        let ticket = line.last_ticket;
        line.places.push_back((ticket, None));
        Turn { turns: self, ticket }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut line = self.turns.0.lock();
        let position = line.position(self.ticket);
        line.places.remove(position);
        let next = line.places.front_mut().and_then(|(_, waker)| waker.take());
        drop(line);
        next.into_iter().for_each(Waker::wake);
    }
}

/// Any thread may set it, and any number of futures may wait for it.
#[derive(Default)]
pub(super) struct Event {
    waiters: Turns,
    /// Whether it has happened, and the waker of the first waiter.
    state: Mutex<(bool, Option<Waker>)>,
}

impl Event {
    pub(super) fn set(&self) {
        let (_, waker) = std::mem::replace(&mut *self.state.lock(), (true, None));
        waker.into_iter().for_each(Waker::wake);
    }

    pub(super) async fn wait(&self) {
        let _turn = self.waiters.take().await;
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
