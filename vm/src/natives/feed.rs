//! Feeds: the way by which the task of a ticker or of a subscription sends to a mailbox that it does not hold.

use kl_runtime::failure::{Fallible, Site};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::{Kind, Mailbox, Task};
use kl_runtime::value::{Handle, SharedValue, Value, WeakRef};

use super::mailbox::checked_capacity;
use crate::abi::{HandleType, natives};

type Feed = Handle<WeakRef<Mailbox>>;

impl HandleType for WeakRef<Mailbox> {
    const NAME: &str = "Feed";
}

#[derive(PartialEq)]
enum Offer {
    Taken,
    Full,
    /// The mailbox has been closed or freed.
    Gone,
}

fn new_feed(worker: &Worker, kind: Kind, capacity: usize, site: i64) -> (Handle<Mailbox>, Feed) {
    let (mailbox, feed) = Handle::with_weak_ref(worker.new_mailbox(kind, capacity, Site::from_argument(site)));
    if worker.is_durable() {
        mailbox.set_feed(feed.clone());
    }
    (mailbox, feed)
}

fn offer(worker: &mut Worker, feed: &Feed, message: SharedValue) -> Offer {
    let put = |mailbox: &Mailbox| {
        if worker.is_durable() {
            mailbox.note_change_by_feed();
        }
        match mailbox.try_put(worker, message) {
            true => Offer::Taken,
            false if mailbox.is_closed() => Offer::Gone,
            false => Offer::Full,
        }
    };
    feed.with(put).unwrap_or(Offer::Gone)
}

natives!(
    #[native("time.Feed._new", step = false)]
    fn new_ticker(worker: &mut Worker, site: i64) -> (Handle<Mailbox>, Feed) {
        new_feed(worker, Kind::Ticker, 1, site)
    }

    #[native("time.Feed._put", step = true)]
    fn put_tick(worker: &mut Worker, feed: &Feed) -> bool {
        offer(worker, feed, SharedValue::new(Value::unit())) != Offer::Gone
    }

    #[native("time.cancel_with", step = false)]
    fn cancel_with_ticker(worker: &mut Worker, task: &Handle<Task>, ticks: &Handle<Mailbox>) {
        ticks.cancel_when_closed(worker, task);
    }

    #[native("cluster.Feed._new", step = false)]
    fn new_subscription(worker: &mut Worker, capacity: i64, site: i64) -> Fallible<(Handle<Mailbox>, Feed)> {
        Ok(new_feed(worker, Kind::Mailbox, checked_capacity(capacity)?, site))
    }

    #[native("cluster.Feed._offer", step = true)]
    fn offer_message(worker: &mut Worker, feed: &Feed, message: SharedValue) -> bool {
        offer(worker, feed, message) != Offer::Full
    }

    #[native("cluster.cancel_with", step = false)]
    fn cancel_with_subscription(worker: &mut Worker, task: &Handle<Task>, messages: &Handle<Mailbox>) {
        messages.cancel_when_closed(worker, task);
    }
);
