//! Fetches jobs for one worker, renews their leases, and hands back those that it holds when it stops.
//!
//! It asks for the jobs that the worker has room for, and for a small [reserve](super::pace). It runs on the client's thread, so
//! a handler that computes for long does not lose its lease.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use async_nats::jetstream::AckKind;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::{StatusCode, Subject, Subscriber};
use foldhash::HashMap;
use futures_util::StreamExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::select;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::headers;
use super::pace::{MAX_RESERVE, Pace};
use super::queue::Queue;
use super::replies::received;
use super::thread::{RETRY_DELAY, Setback};
use crate::io::cluster::backlog::Backlog;
use crate::io::cluster::message::Message;
use crate::io::cluster::names::Quoted;
use crate::io::cluster::source::Supplier;

/// A request for jobs ends after this long. None can be withdrawn without the risk of losing a job on its way, so this trades
/// how soon a cancelled worker hands its jobs back against the traffic of an idle one.
const REQUEST_LIFE: Duration = Duration::from_millis(500);

/// After this much silence, a request counts as lost with its server.
const SILENCE_LIMIT: Duration = Duration::from_millis(1500);

/// The most jobs and bytes in one request. The server drops a connection that falls 64 MB behind.
const MAX_BATCH: usize = 2 * MAX_RESERVE;
const MAX_BATCH_BYTES: usize = 8 << 20;

/// A job that has waited in reserve for this long, or up to twice as long, is handed back, since another worker may be idle.
const RESERVE_PATIENCE: Duration = Duration::from_millis(100);

/// A lease is renewed this often in its length, so that it survives one lost renewal.
const RENEWALS_PER_LEASE: u32 = 3;

/// What the worker's threads and the puller share.
#[derive(Default)]
struct Holdings {
    jobs: Mutex<Jobs>,
    is_cancelled: AtomicBool,
    changed: Notify,
    has_reserve: Notify,
}

#[derive(Default)]
struct Jobs {
    /// The jobs that run or are in reserve, by their receipts.
    held: HashMap<String, Message>,
    held_bytes: usize,
    finished: u64,
    /// The puller waits until no more than this many are held.
    wake_at: Option<usize>,
}

/// Dropping this stops the puller.
struct Pull(Arc<Holdings>);

struct Puller {
    queue: Queue,
    consumer: PullConsumer,
    limit: usize,
    holdings: Arc<Holdings>,
    backlog: Arc<Backlog>,
    inbox: Subject,
}

pub(super) fn start(queue: Queue, consumer: PullConsumer, limit: usize, backlog: Arc<Backlog>) -> Box<dyn Supplier> {
    let (connection, holdings) = (queue.connection.clone(), Arc::<Holdings>::default());
    let inbox = connection.client.new_inbox().into();
    let puller = Puller { queue, consumer, limit, holdings: holdings.clone(), backlog, inbox };
    connection.thread().spawn(puller.run(connection.closing.subscribe()));
    Box::new(Pull(holdings))
}

impl Puller {
    async fn run(self, mut closing: watch::Receiver<bool>) {
        let connection = &self.queue.connection;
        let Ok(mut subscriber) = connection.client.subscribe(self.inbox.clone()).await else { return };
        let is_closing = select! {
            () = self.fetch_until_cancelled(&mut subscriber) => false,
            () = self.renew_leases() => false,
            () = self.hand_back_stale_reserve() => false,
            _ = closing.wait_for(|&is_closing| is_closing) => true,
        };
        if is_closing {
            // The end of a run cannot wait for a request to end, so it waits only for the jobs that are on their way.
            connection.round_trip().await;
            _ = subscriber.drain().await;
            while let Some(message) = subscriber.next().await {
                self.hold(&message);
            }
        }
        drop(subscriber);
        self.hand_back(&self.jobs_to_hand_back_at_end()).await;
    }

    async fn fetch_until_cancelled(&self, subscriber: &mut Subscriber) {
        let mut pace = Pace::new();
        while !self.holdings.is_cancelled.load(SeqCst) {
            let Some(room) = self.room(&mut pace) else {
                self.holdings.changed.notified().await;
                continue;
            };
            if !self.queue.connection.is_connected() {
                sleep(RETRY_DELAY).await;
            } else if !self.fetch(subscriber, room.min(MAX_BATCH)).await {
                self.recover().await;
            }
        }
    }

    /// Returns how many jobs to ask for. A reserve is filled only once half of it is gone, so that requests are few.
    fn room(&self, pace: &mut Pace) -> Option<usize> {
        let mut jobs = self.holdings.jobs.lock();
        // A worker that runs one job at a time keeps their order, which handing back a reserve would not.
        let has_reserve = self.limit > 1 && jobs.held_bytes < MAX_BATCH_BYTES;
        let reserve = if has_reserve { pace.reserve(jobs.finished) } else { 0 };
        let low_mark = self.limit - 1 + reserve / 2;
        jobs.wake_at = (jobs.held.len() > low_mark).then_some(low_mark);
        jobs.wake_at.is_none().then(|| self.limit + reserve - jobs.held.len())
    }

    /// Makes one request, and returns whether it has ended in good order.
    async fn fetch(&self, subscriber: &mut Subscriber, batch: usize) -> bool {
        let max_bytes = MAX_BATCH_BYTES + self.queue.connection.max_payload();
        let request = BatchConfig { batch, max_bytes, expires: Some(REQUEST_LIFE), ..BatchConfig::default() };
        if self.consumer.request_batch(request, self.inbox.clone()).await.is_err() {
            return false;
        }
        for count in 0..batch {
            let Ok(Some(message)) = timeout(SILENCE_LIMIT, subscriber.next()).await else { return false };
            if let Some(status) = message.status {
                return status == StatusCode::TIMEOUT || count > 0;
            }
            self.hold(&message);
        }
        true
    }

    /// The consumer may have a new leader, or the server may have come back without it.
    async fn recover(&self) {
        sleep(RETRY_DELAY).await;
        if let Ok(Err(Setback::Final(error))) = timeout(SILENCE_LIMIT, self.queue.consumer()).await {
            let name = Quoted(&self.queue.name);
            self.queue.connection.warn(format!("cannot get jobs from {name}: {error}; the worker keeps trying"));
        }
    }

    fn hold(&self, message: &async_nats::Message) {
        let job = received(message);
        let Ok(delivery) = self.queue.read_receipt(&job.reply_to) else { return };
        let used = message.headers.as_ref().and_then(headers::used_attempts).unwrap_or(0);
        let attempt = delivery.count.max(1).saturating_add(used.into());
        let job = Message { attempt, ..job };
        let mut jobs = self.holdings.jobs.lock();
        jobs.held_bytes += job.payload.len();
        jobs.held.insert(job.reply_to.clone(), job.clone());
        if jobs.held.len() == self.limit + 1 {
            self.holdings.has_reserve.notify_one();
        }
        drop(jobs);
        self.backlog.add([job]);
    }

    /// Never ends.
    async fn renew_leases(&self) {
        loop {
            sleep(self.queue.lease / RENEWALS_PER_LEASE).await;
            self.queue.connection.until_connected().await;
            let receipts = Vec::from_iter(self.holdings.jobs.lock().held.keys().cloned());
            for receipt in receipts {
                _ = self.queue.acknowledge(&receipt, AckKind::Progress).await;
            }
        }
    }

    /// Never ends. The jobs may turn out slower than those before them.
    async fn hand_back_stale_reserve(&self) {
        loop {
            if self.holdings.jobs.lock().held.len() <= self.limit {
                self.holdings.has_reserve.notified().await;
            }
            let newest = self.backlog.newest_receipt();
            sleep(RESERVE_PATIENCE).await;
            if newest.is_some_and(|receipt| self.backlog.has(&receipt)) {
                let surplus = self.holdings.jobs.lock().held.len().saturating_sub(self.limit);
                let stale = self.backlog.take_newest(surplus);
                self.hand_back(&stale).await;
                for job in stale {
                    self.holdings.release(&job.reply_to);
                }
            }
        }
    }

    /// If the run ends with no cancel, a job that has begun may be the cause. So that one is left to its lease, and loses its
    /// attempt.
    fn jobs_to_hand_back_at_end(&self) -> Vec<Message> {
        if self.holdings.is_cancelled.load(SeqCst) {
            self.holdings.jobs.lock().held.values().cloned().collect()
        } else {
            self.backlog.take_newest(usize::MAX)
        }
    }

    /// A job that cannot be handed back is left to its lease.
    async fn hand_back(&self, jobs: &[Message]) {
        join_all(jobs.iter().map(|job| self.queue.hand_back(job))).await;
    }
}

impl Holdings {
    fn release(&self, receipt: &str) {
        let mut jobs = self.jobs.lock();
        let Some(job) = jobs.held.remove(receipt) else { return };
        jobs.held_bytes -= job.payload.len();
        let held = jobs.held.len();
        if jobs.wake_at.take_if(|wake_at| held <= *wake_at).is_some() {
            self.changed.notify_one();
        }
    }
}

impl Supplier for Pull {
    fn release(&self, receipt: &str) {
        self.0.jobs.lock().finished += 1;
        self.0.release(receipt);
    }
}

impl Drop for Pull {
    fn drop(&mut self) {
        self.0.is_cancelled.store(true, SeqCst);
        self.0.changed.notify_one();
    }
}
