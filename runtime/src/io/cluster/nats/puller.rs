//! Fetches jobs for one worker, renews their leases, and hands back those that it holds when it stops.
//!
//! It asks for the jobs that the worker has room for, and for a small [reserve](super::pace). It runs on the client's thread, so
//! a handler that computes for long does not lose its lease.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use async_nats::jetstream::AckKind;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::{StatusCode, Subscriber};
use bytes::Bytes;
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
use super::receipt::Receipt;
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

#[derive(PartialEq)]
enum Ending {
    Finished,
    HandedBack,
}

/// Dropping this stops the puller.
struct Pull(Arc<Holdings>);

struct Puller {
    queue: Queue,
    limit: usize,
    holdings: Arc<Holdings>,
    backlog: Arc<Backlog>,
    /// Each request has a subject of its own under this, so that the late end of one is not taken for that of the next.
    inbox: String,
}

pub(super) fn start(queue: Queue, consumer: PullConsumer, limit: usize, backlog: Arc<Backlog>) -> Box<dyn Supplier> {
    let (connection, holdings) = (queue.connection.clone(), Arc::<Holdings>::default());
    let inbox = connection.client.new_inbox();
    let puller = Puller { queue, limit, holdings: holdings.clone(), backlog, inbox };
    connection.thread().spawn(puller.run(consumer, connection.closing.subscribe()));
    Box::new(Pull(holdings))
}

impl Puller {
    async fn run(self, consumer: PullConsumer, mut closing: watch::Receiver<bool>) {
        let connection = &self.queue.connection;
        let Ok(mut subscriber) = connection.client.subscribe(format!("{}.*", self.inbox)).await else { return };
        select! {
            () = self.fetch_until_cancelled(consumer, &mut subscriber) => {}
            () = self.renew_leases() => {}
            () = self.hand_back_stale_reserve() => {}
            _ = closing.wait_for(|&is_closing| is_closing) => {}
        }
        // The end of a run cannot wait for a request to end, so this waits only for the jobs that are on their way.
        let collecting = async {
            connection.round_trip().await;
            _ = subscriber.drain().await;
            while let Some(message) = subscriber.next().await {
                self.hold(&message);
            }
        };
        _ = timeout(SILENCE_LIMIT, collecting).await;
        drop(subscriber);
        self.hand_back(&self.jobs_to_hand_back_at_end()).await;
    }

    async fn fetch_until_cancelled(&self, mut consumer: PullConsumer, subscriber: &mut Subscriber) {
        let (mut pace, mut requests) = (Pace::new(), 0_u64);
        while !self.holdings.is_cancelled.load(SeqCst) {
            let Some(room) = self.room(&mut pace) else {
                select! {
                    () = self.holdings.changed.notified() => {}
                    // A request that counted as lost may yet be served.
                    Some(message) = subscriber.next() => { self.hold(&message); }
                }
                continue;
            };
            requests += 1;
            if !self.queue.connection.is_connected() {
                sleep(RETRY_DELAY).await;
            } else if !self.fetch(&consumer, subscriber, requests, room.min(MAX_BATCH)).await {
                consumer = self.recover().await.unwrap_or(consumer);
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
    async fn fetch(&self, consumer: &PullConsumer, subscriber: &mut Subscriber, number: u64, batch: usize) -> bool {
        let (subject, max_bytes) =
            (format!("{}.{number}", self.inbox), MAX_BATCH_BYTES + self.queue.connection.max_payload());
        let request = BatchConfig { batch, max_bytes, expires: Some(REQUEST_LIFE), ..BatchConfig::default() };
        if consumer.request_batch(request, subject.as_str().into()).await.is_err() {
            return false;
        }
        let mut count = 0;
        while count < batch {
            let Ok(Some(message)) = timeout(SILENCE_LIMIT, subscriber.next()).await else { return false };
            if let Some(status) = message.status.filter(|_| *message.subject == *subject) {
                if let Some(limit) = message.description.filter(|words| words.starts_with("Exceeded")) {
                    self.warn_of_refusal(format_args!("the server says {limit:?}"));
                }
                return status == StatusCode::TIMEOUT || count > 0;
            }
            count += usize::from(self.hold(&message));
        }
        true
    }

    /// The consumer may have a new leader, or the server may have come back without it.
    async fn recover(&self) -> Option<PullConsumer> {
        sleep(RETRY_DELAY).await;
        let found = timeout(SILENCE_LIMIT, self.queue.consumer_for_worker()).await.ok()?;
        if let Err(Setback::Final(error)) = &found {
            self.warn_of_refusal(error);
        }
        found.ok()
    }

    fn warn_of_refusal(&self, cause: impl Display) {
        let name = Quoted(&self.queue.name);
        self.queue.connection.warn(format!("cannot get jobs from {name}: {cause}; the worker keeps trying"));
    }

    /// Returns false if the message is no job.
    fn hold(&self, message: &async_nats::Message) -> bool {
        let job = received(message);
        let Ok(receipt) = Receipt::read(&job.reply_to) else { return false };
        let used = message.headers.as_ref().and_then(headers::used_attempts).unwrap_or(0);
        let attempt = receipt.deliveries.max(1).saturating_add(used.into());
        let job = Message { attempt, ..job };
        let mut jobs = self.holdings.jobs.lock();
        jobs.held_bytes += job.payload.len();
        jobs.held.insert(job.reply_to.clone(), job.clone());
        if jobs.held.len() == self.limit + 1 {
            self.holdings.has_reserve.notify_one();
        }
        drop(jobs);
        self.backlog.add([job]);
        true
    }

    /// Never ends.
    async fn renew_leases(&self) {
        loop {
            sleep(self.queue.lease / RENEWALS_PER_LEASE).await;
            self.queue.connection.until_connected().await;
            // Under the lock, no renewal can follow the release of its job, and so undo the delay before a retry.
            for receipt in self.holdings.jobs.lock().held.keys() {
                self.queue.connection.send_at_once(receipt, &Bytes::from(AckKind::Progress));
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
                    self.holdings.release(&job.reply_to, Ending::HandedBack);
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

    async fn hand_back(&self, jobs: &[Message]) {
        let outcomes = join_all(jobs.iter().map(|job| self.queue.hand_back(job))).await;
        if let Some(error) = outcomes.into_iter().find_map(Result::err) {
            let name = Quoted(&self.queue.name);
            self.queue.connection.warn(format!("jobs of {name} lose an attempt as they are handed back: {error}"));
        }
    }
}

impl Holdings {
    fn release(&self, receipt: &str, ending: Ending) {
        let mut jobs = self.jobs.lock();
        let Some(job) = jobs.held.remove(receipt) else { return };
        jobs.held_bytes -= job.payload.len();
        jobs.finished += u64::from(ending == Ending::Finished);
        let held = jobs.held.len();
        if jobs.wake_at.take_if(|wake_at| held <= *wake_at).is_some() {
            self.changed.notify_one();
        }
    }
}

impl Supplier for Pull {
    fn release(&self, receipt: &str) {
        self.0.release(receipt, Ending::Finished);
    }
}

impl Drop for Pull {
    fn drop(&mut self) {
        self.0.is_cancelled.store(true, SeqCst);
        self.0.changed.notify_one();
    }
}
