//! Creates a queue's two streams and its consumer, and tells which errors of JetStream may pass.
//!
//! The consumer has no limit on deliveries. With one, the server would leave a job in the stream and tell no worker.
//!
//! The consumer is named after the time at which its stream was created. A server removes whichever job has the number in an
//! acknowledgement, and a stream that is created again counts from 1. So an old receipt must not reach the new consumer.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, FromConsumer, PullConsumer, pull};
use async_nats::jetstream::context::{CreateStreamErrorKind, GetStreamErrorKind};
use async_nats::jetstream::stream::{self, ConsumerError, ConsumerErrorKind, DiscardPolicy, RetentionPolicy, Stream};
use async_nats::jetstream::{self, ErrorCode};
use futures_util::TryStreamExt;
use tokio::time::{Instant, sleep};

use super::queue::Queue;
use super::thread::{RETRY_DELAY, Setback};
use crate::io::cluster::message::DUPLICATE_WINDOW;
use crate::io::cluster::names;
use crate::io::errors;

pub(super) const JOBS: &str = "jobs";
pub(super) const FAILED: &str = "failed";

/// A worker has one request for jobs at the server, so this is the most workers of a queue. The default is 512.
const MAX_WORKERS: i64 = 16_384;

/// A stream with this many copies survives the loss of one server.
const REPLICAS: usize = 3;

/// A cluster that has just started may not know all its servers yet. Only after this long is a stream made with fewer copies.
const WAIT_FOR_SERVERS: Duration = Duration::from_secs(10);

/// These methods make one attempt, and must run on the thread.
impl Queue {
    /// Returns the consumer, after creating whatever is missing.
    pub(super) async fn ensure(&self) -> Result<PullConsumer, Setback> {
        self.connection.until_connected().await;
        self.ensure_stream(FAILED, RetentionPolicy::Limits).await?;
        let stream = self.ensure_stream(JOBS, RetentionPolicy::WorkQueue).await?;
        if let Some(consumer) = self.find_consumer(&stream).await? {
            return Ok(consumer);
        }
        let config = pull::Config {
            durable_name: Some(format!("workers-{}", stream.cached_info().created.unix_timestamp_nanos())),
            ack_policy: AckPolicy::Explicit,
            ack_wait: self.lease,
            max_deliver: -1,
            // A job that waits for its next attempt counts as pending, so any limit could hold up the whole queue.
            max_ack_pending: -1,
            max_waiting: MAX_WORKERS,
            ..pull::Config::default()
        };
        self.set_consumer(config).await
    }

    /// Returns the consumer with its present counts, and creates it only if it is missing.
    pub(super) async fn consumer(&self) -> Result<PullConsumer, Setback> {
        self.connection.until_connected().await;
        let Some(stream) = self.find_stream(JOBS).await? else { return self.ensure().await };
        match self.find_consumer(&stream).await? {
            Some(consumer) => Ok(consumer),
            None => self.ensure().await,
        }
    }

    /// Returns the consumer, with this queue's lease. Only a worker changes that, since a producer has no reason to name one.
    pub(super) async fn consumer_for_worker(&self) -> Result<PullConsumer, Setback> {
        let consumer = self.consumer().await?;
        let config = &consumer.cached_info().config;
        if config.ack_wait == self.lease {
            return Ok(consumer);
        }
        let config = pull::Config::try_from_consumer_config(config.clone()).map_err(io::Error::other)?;
        self.set_consumer(pull::Config { ack_wait: self.lease, ..config }).await
    }

    /// A work queue has at most one consumer for a subject. Its name is looked up, since a restored stream has a new time.
    async fn find_consumer(&self, stream: &Stream) -> Result<Option<PullConsumer>, Setback> {
        let name = stream.consumer_names().try_next().await.map_err(|error| self.unanswered(error))?;
        let Some(name) = name else { return Ok(None) };
        let found = self.connection.jetstream.get_consumer_from_stream(name, &stream.cached_info().config.name).await;
        found.map(Some).map_err(|error| self.consumer_setback(error))
    }

    async fn set_consumer(&self, config: pull::Config) -> Result<PullConsumer, Setback> {
        let stream = names::stream_of(&self.name, JOBS);
        let created = self.connection.jetstream.create_consumer_on_stream(config, stream).await;
        created.map_err(|error| self.consumer_setback(error))
    }

    async fn find_stream(&self, role: &str) -> Result<Option<Stream>, Setback> {
        let name = names::stream_of(&self.name, role);
        self.connection.jetstream.get_stream(name).await.map(Some).or_else(|error| match error.kind() {
            GetStreamErrorKind::JetStream(answer) if is_missing(&answer) => Ok(None),
            GetStreamErrorKind::JetStream(answer) => Err(refusal(&answer)),
            _ => Err(self.unanswered(error)),
        })
    }

    /// A stream that is there keeps the settings that its owner has given it.
    async fn ensure_stream(&self, role: &str, retention: RetentionPolicy) -> Result<Stream, Setback> {
        if let Some(stream) = self.find_stream(role).await? {
            return Ok(stream);
        }
        let (name, subject) = (names::stream_of(&self.name, role), names::subject_of(&self.name, role));
        let config = stream::Config {
            name,
            subjects: vec![subject],
            retention,
            // If a limit is ever set, a full stream refuses new jobs and keeps those that it has.
            discard: DiscardPolicy::New,
            duplicate_window: DUPLICATE_WINDOW,
            num_replicas: REPLICAS,
            ..stream::Config::default()
        };
        self.create_stream(config).await?;
        self.find_stream(role).await?.ok_or_else(|| self.unanswered("the new stream is not found"))
    }

    async fn create_stream(&self, mut config: stream::Config) -> Result<(), Setback> {
        let (start, mut is_short_of_servers) = (Instant::now(), false);
        while let Err(error) = self.connection.jetstream.create_stream(config.clone()).await {
            let CreateStreamErrorKind::JetStream(answer) = error.kind() else { return Err(self.unanswered(error)) };
            match answer.error_code() {
                ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED if config.num_replicas > 1 => config.num_replicas = 1,
                ErrorCode::CLUSTER_NO_PEERS | ErrorCode::INSUFFICIENT_RESOURCES if config.num_replicas > 1 => {
                    if start.elapsed() < WAIT_FOR_SERVERS {
                        sleep(RETRY_DELAY).await;
                    } else {
                        config.num_replicas -= 1;
                        is_short_of_servers = true;
                    }
                }
                _ => return Err(refusal(&answer)),
            }
        }
        if is_short_of_servers {
            let (name, copies) = (config.name, config.num_replicas);
            self.connection.warn(format!(
                "the stream {name} has {copies} of {REPLICAS} replicas, as the cluster has no more servers with room"
            ));
        }
        Ok(())
    }

    fn consumer_setback(&self, error: ConsumerError) -> Setback {
        match error.kind() {
            ConsumerErrorKind::JetStream(answer) => refusal(&answer),
            ConsumerErrorKind::InvalidConsumerType => Setback::Final(errors::with_code("rejected", error)),
            _ => self.unanswered(error),
        }
    }

    pub(super) fn unanswered(&self, error: impl Display) -> Setback {
        if !self.connection.is_connected() {
            Setback::Passing(self.connection.unreachable())
        } else if self.connection.client.server_info().jetstream {
            Setback::Passing(errors::with_code("timed_out", format_args!("JetStream does not answer: {error}")))
        } else {
            Setback::Final(no_jetstream())
        }
    }
}

pub(super) fn is_missing(answer: &jetstream::Error) -> bool {
    answer.error_code() == ErrorCode::STREAM_NOT_FOUND
}

fn no_jetstream() -> io::Error {
    errors::with_code("rejected", "the server runs without JetStream; start it with `--jetstream`")
}

pub(super) fn refusal(answer: &jetstream::Error) -> Setback {
    let with_code = |code| errors::with_code(code, format_args!("JetStream says: {answer}"));
    match answer.error_code() {
        // A leader is being elected, or another process is creating the same thing.
        ErrorCode::CLUSTER_NOT_AVAILABLE
        | ErrorCode::CLUSTER_NOT_ACTIVE
        | ErrorCode::CLUSTER_NOT_ASSIGNED
        | ErrorCode::CLUSTER_NOT_LEADER
        | ErrorCode::STREAM_OFFLINE
        | ErrorCode::CONSUMER_OFFLINE
        | ErrorCode::STREAM_NOT_FOUND
        | ErrorCode::CONSUMER_NOT_FOUND
        | ErrorCode::CONSUMER_WQ_MULTIPLE_UNFILTERED
        | ErrorCode::STREAM_NAME_EXIST
        | ErrorCode::CONSUMER_NAME_EXIST => Setback::Passing(with_code("unreachable")),
        ErrorCode::JETSTREAM_NOT_ENABLED => Setback::Final(no_jetstream()),
        ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM => Setback::Final(errors::invalid_value(answer)),
        ErrorCode::STREAM_STORE_FAILED
        | ErrorCode::INSUFFICIENT_RESOURCES
        | ErrorCode::ACCOUNT_RESOURCES_EXCEEDED
        | ErrorCode::STORAGE_RESOURCES_EXCEEDED => Setback::Final(with_code("full")),
        // The server uses this status for what it cannot do just now, such as a write while its log is behind.
        _ if answer.code() == 503 && answer.error_code() != ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT => {
            Setback::Passing(with_code("unreachable"))
        }
        _ => Setback::Final(with_code("rejected")),
    }
}
