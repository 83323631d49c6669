//! One connection to a server or a cluster: sending and subscribing, with bounded buffers, across breaks.
//!
//! The client reconnects and subscribes again by itself. It keeps the commands that it has not begun to write, and loses those
//! that were on their way.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, HeaderMap, Subscriber, jetstream};
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::task::coop::unconstrained;

use super::address::{Address, connect_error};
use super::events::{Events, Warn};
use super::outbox::{MAX_BYTES, Outbox, Outgoing};
use super::replies::{Replies, received};
use super::thread::{NatsThread, OwnedTask, PATIENCE, no_answer};
use crate::io::cluster::backlog::Backlog;
use crate::io::cluster::message::Message;
use crate::io::cluster::names;
use crate::io::cluster::source::Supplier;
use crate::io::errors;

/// The client gives up on a server after three such times of silence: noticing a lost machine against a false alarm.
const PING_INTERVAL: Duration = Duration::from_secs(3);

/// The longest wait between two attempts to reconnect.
const MAX_RECONNECT_DELAY_MS: u64 = 1000;

/// The client drops what a subscription has no room for, and does not count it. With this much room it never does, since the
/// subscription is emptied into its backlog each time that the client has read for a while.
const SUBSCRIPTION_ROOM: usize = 1 << 28;

/// A subscription moves this many messages under one hold of its backlog's lock.
const BATCH: usize = 256;

/// How long the end of a run, or a new subscription, waits for the server to confirm that it has got everything.
const CONFIRMATION_LIMIT: Duration = Duration::from_secs(2);

/// The servers of a subject are one queue group. This is the name that the NATS framework for services uses.
const QUEUE_GROUP: &str = "q";

pub(in crate::io::cluster) struct Connection {
    pub(super) client: Client,
    pub(super) jetstream: jetstream::Context,
    /// This becomes true when the run ends. Work that should be finished by then holds a receiver until it is.
    pub(super) closing: watch::Sender<bool>,
    thread: Arc<NatsThread>,
    events: Arc<Events>,
    replies: Arc<Replies>,
    outbox: Arc<Outbox>,
    _tasks: [OwnedTask<()>; 2],
    /// Whether anything has been sent to which no answer is due.
    has_unconfirmed: AtomicBool,
}

impl Connection {
    /// This must run on the thread.
    pub(in crate::io::cluster) async fn open(
        thread: Arc<NatsThread>,
        address: Address,
        credentials: String,
        warn: Warn,
    ) -> io::Result<Arc<Connection>> {
        let (options, servers) = (address.options(&credentials).await?, address.servers.clone());
        let events = Arc::new(Events::new(address, warn));
        let listener = events.clone();
        let options = options
            .name("kl")
            .ping_interval(PING_INTERVAL)
            .subscription_capacity(SUBSCRIPTION_ROOM)
            .reconnect_delay_callback(reconnect_delay)
            .event_callback(move |event| {
                listener.tell(event);
                std::future::ready(())
            });
        let client = options.connect(servers).await.map_err(connect_error)?;
        let replies = Arc::new(Replies::new(&client.new_inbox()));
        let subscriber = client.subscribe(replies.pattern()).await.map_err(io::Error::other)?;
        let outbox = Arc::<Outbox>::default();
        Ok(Arc::new(Connection {
            _tasks: [
                thread.spawn_owned(unconstrained(replies.clone().distribute(subscriber))),
                thread.spawn_owned(unconstrained(outbox.clone().deliver(client.clone(), events.clone()))),
            ],
            jetstream: jetstream::new(client.clone()),
            client,
            closing: watch::Sender::new(false),
            thread,
            events,
            replies,
            outbox,
            has_unconfirmed: AtomicBool::new(false),
        }))
    }

    pub(in crate::io::cluster) fn thread(&self) -> &NatsThread {
        &self.thread
    }

    pub(in crate::io::cluster) fn max_payload(&self) -> usize {
        self.client.max_payload()
    }

    pub(in crate::io::cluster) fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub(super) async fn until_connected(&self) {
        while !self.is_connected() {
            let connected = pin!(self.events.connected.notified());
            if !self.is_connected() {
                connected.await;
            }
        }
    }

    pub(in crate::io::cluster) fn unreachable(&self) -> io::Error {
        errors::with_code("unreachable", format_args!("the connection to {} is down", self.events.address))
    }

    /// Returns the error for a wait that has come to nothing.
    pub(super) fn silence(&self) -> io::Error {
        self.explain(no_answer())
    }

    /// While the connection is down, that is the cause of any error.
    pub(super) fn explain(&self, error: io::Error) -> io::Error {
        if self.is_connected() { error } else { self.unreachable() }
    }

    pub(super) fn warn(&self, text: String) {
        self.events.warn(text);
    }

    /// Sends a message to which no answer is due, unless that needs a wait.
    pub(in crate::io::cluster) fn try_publish(
        &self,
        subject: &str,
        headers: Option<&HeaderMap>,
        payload: &[u8],
    ) -> bool {
        if !self.has_unconfirmed.load(Relaxed) {
            self.has_unconfirmed.store(true, Relaxed);
        }
        self.outbox.try_add(&Outgoing { subject, reply_to: "", headers, payload })
    }

    /// Sends a short message that must not wait, even behind a task that floods the outbox.
    pub(super) fn send_at_once(&self, subject: &str, payload: &[u8]) {
        self.outbox.add_within(
            2 * MAX_BYTES + self.max_payload(),
            &Outgoing { subject, reply_to: "", headers: None, payload },
        );
    }

    pub(in crate::io::cluster) async fn publish(
        &self,
        subject: &str,
        headers: Option<&HeaderMap>,
        payload: &[u8],
    ) -> io::Result<()> {
        if self.try_publish(subject, headers, payload) {
            return Ok(());
        }
        let message = Outgoing { subject, reply_to: "", headers, payload };
        self.thread.within(PATIENCE, pin!(self.outbox.add(&message))).await.ok_or_else(|| self.silence())
    }

    /// Waits for the reply with no limit. Returns `None` if nobody listens to the subject.
    ///
    /// A request is not queued during a break, or it could be sent long after its caller had given up.
    pub(in crate::io::cluster) async fn request(
        &self,
        subject: &str,
        headers: Option<&HeaderMap>,
        payload: &[u8],
    ) -> Option<Message> {
        self.until_connected().await;
        let awaited = self.replies.expect();
        self.outbox.add(&Outgoing { subject, reply_to: &awaited.subject(), headers, payload }).await;
        awaited.get().await
    }

    /// Ends once the server has handled all that has been sent. The client's own `flush` only waits for the socket.
    pub(super) async fn round_trip(&self) {
        let awaited = self.replies.expect();
        self.outbox.add(&Outgoing { subject: &awaited.subject(), reply_to: "", headers: None, payload: &[] }).await;
        awaited.get().await;
    }

    /// Returns once the server knows of the subscription. During a break it does not wait for long.
    pub(in crate::io::cluster) async fn subscribe(
        &self,
        pattern: &str,
        is_shared: bool,
        backlog: Arc<Backlog>,
    ) -> io::Result<Box<dyn Supplier>> {
        // The subscription must not overtake a message in the outbox, and so receive it.
        if self.has_unconfirmed.load(Relaxed) {
            self.thread.within(CONFIRMATION_LIMIT, pin!(self.round_trip())).await;
        }
        let (client, subject) = (self.client.clone(), pattern.to_owned());
        let subscribing = pin!(self.thread.run(async move {
            let subscriber = if is_shared {
                client.queue_subscribe(subject, QUEUE_GROUP.into()).await
            } else {
                client.subscribe(subject).await
            };
            subscriber.map_err(io::Error::other)
        }));
        let subscriber = self.thread.within(PATIENCE, subscribing).await.ok_or_else(|| self.silence())??;
        let forwarder = self.thread.spawn_owned(unconstrained(forward(subscriber, pattern.into(), backlog)));
        self.thread.within(CONFIRMATION_LIMIT, pin!(self.round_trip())).await;
        Ok(Box::new(forwarder))
    }

    /// Waits a little for the workers to hand back their jobs, and for the server to get all that has been sent.
    pub(in crate::io::cluster) async fn finish(self: Arc<Self>) {
        self.closing.send_replace(true);
        let finishing = pin!(async {
            self.closing.closed().await;
            if self.has_unconfirmed.load(Relaxed) {
                self.round_trip().await;
            }
        });
        let is_confirmed = self.thread.within(CONFIRMATION_LIMIT, finishing).await.is_some();
        if self.has_unconfirmed.swap(false, Relaxed) && !is_confirmed {
            self.warn(format!("the last messages may not have arrived: {}", self.silence()));
        }
    }
}

fn reconnect_delay(attempts: usize) -> Duration {
    let doubled = if attempts <= 1 { 0 } else { 2_u64.saturating_pow(attempts.min(64) as u32) };
    Duration::from_millis(doubled.min(MAX_RECONNECT_DELAY_MS))
}

async fn forward(subscriber: Subscriber, pattern: String, backlog: Arc<Backlog>) {
    let mut batches = subscriber.ready_chunks(BATCH);
    while let Some(batch) = batches.next().await {
        let visible = batch.iter().filter(|message| !names::is_hidden_from(&pattern, &message.subject));
        backlog.add(Vec::from_iter(visible.map(received)));
    }
}

/// The task that forwards a subscription owns it.
impl Supplier for OwnedTask<()> {}
