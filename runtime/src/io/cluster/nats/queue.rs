//! Stores, settles and lists the jobs of a queue on JetStream.
//!
//! A write whose answer has not come is repeated, and a job that moves is stored in its new place before it is acknowledged in
//! the old one. So a break may leave two of a job, and never none. An id keeps that to one.

use std::collections::BTreeMap;
use std::future::pending;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::jetstream::AckKind;
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::publish::PublishAck;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::RawMessageErrorKind;
use bytes::Bytes;
use futures_util::future::{Either, select};

use super::connection::Connection;
use super::headers::{self, message_bytes};
use super::puller;
use super::receipt::Receipt;
use super::streams::{FAILED, JOBS, is_missing, refusal};
use super::thread::Setback;
use crate::io::cluster::backlog::Backlog;
use crate::io::cluster::message::{FailedJob, Message, Verdict};
use crate::io::cluster::names;
use crate::io::cluster::source::Supplier;
use crate::io::errors;

/// A write is repeated if it has had no answer for this long: recovering from a lost one against piling on a slow disk.
const WRITE_LIMIT: Duration = Duration::from_secs(5);

/// The same for a repeat, which has an id and so cannot be stored again.
const REPEAT_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(in crate::io::cluster) struct Queue {
    pub(super) connection: Arc<Connection>,
    pub(super) name: String,
    pub(super) lease: Duration,
}

impl Connection {
    pub(in crate::io::cluster) fn queue(self: &Arc<Self>, name: &str, lease: Duration) -> Queue {
        Queue { connection: self.clone(), name: name.into(), lease }
    }
}

impl Queue {
    pub(in crate::io::cluster) async fn open(&self) -> io::Result<()> {
        self.persist(|queue| async move { queue.ensure().await.map(drop) }).await
    }

    pub(in crate::io::cluster) async fn put(&self, payload: Bytes, headers: Option<HeaderMap>) -> io::Result<()> {
        self.store(JOBS, headers, payload).await.map(drop)
    }

    pub(in crate::io::cluster) async fn pull(
        self,
        limit: usize,
        backlog: Arc<Backlog>,
    ) -> io::Result<Box<dyn Supplier>> {
        let consumer = self.persist(|queue| async move { queue.consumer_for_worker().await }).await?;
        Ok(puller::start(self, consumer, limit, backlog))
    }

    pub(in crate::io::cluster) async fn settle(&self, receipt: &str, verdict: Verdict) -> io::Result<()> {
        match verdict {
            Verdict::Done => self.acknowledge(receipt, AckKind::Ack).await,
            Verdict::Retry(delay) => self.acknowledge(receipt, AckKind::Nak(Some(delay))).await,
            Verdict::Failed(FailedJob { payload, error }) => {
                Box::pin(self.store_failed(&Receipt::read(receipt)?.job_id(), payload, &error)).await?;
                self.acknowledge(receipt, AckKind::Ack).await
            }
        }
    }

    async fn store_failed(&self, id: &str, payload: Bytes, error: &str) -> io::Result<()> {
        let headers = headers::failure_headers(id, error, None);
        if self.fits(&headers, &payload) {
            return self.store(FAILED, Some(headers), payload).await.map(drop);
        }
        // A job of nearly the largest size leaves no room for its error, which follows in a message of its own.
        let headers = Some(headers::id_headers(id)).filter(|headers| self.fits(headers, &payload));
        let sequence = self.store(FAILED, headers, payload).await?;
        let headers = headers::failure_headers(&format!("{id}-error"), error, Some(sequence));
        self.store(FAILED, Some(headers), Bytes::new()).await.map(drop)
    }

    /// Moves a job to the back of the queue. A plain refusal would cost it an attempt, since the server counts deliveries.
    pub(super) async fn hand_back(&self, job: &Message) -> io::Result<()> {
        let headers = headers::handed_back_headers(&Receipt::read(&job.reply_to)?.job_id(), job.attempt - 1);
        let stored = if self.fits(&headers, &job.payload) {
            self.store(JOBS, Some(headers), job.payload.clone()).await.map(drop)
        } else {
            Err(errors::invalid_value("a job leaves no room for a header"))
        };
        self.acknowledge(&job.reply_to, if stored.is_ok() { AckKind::Ack } else { AckKind::Nak(None) }).await?;
        stored
    }

    /// If this is lost on its way, the job's lease runs out.
    pub(super) async fn acknowledge(&self, receipt: &str, kind: AckKind) -> io::Result<()> {
        self.connection.publish(receipt, None, &Bytes::from(kind)).await
    }

    pub(in crate::io::cluster) async fn count_jobs(&self) -> io::Result<usize> {
        let consumer = self.persist(|queue| async move { queue.consumer().await }).await?;
        let counts = consumer.cached_info();
        Ok(counts.num_pending as usize + counts.num_ack_pending)
    }

    pub(in crate::io::cluster) async fn failed_jobs(&self) -> io::Result<Vec<FailedJob>> {
        let (mut jobs, mut sequence) = (BTreeMap::<u64, FailedJob>::new(), 0);
        while let Some(message) = self.persist(move |queue| queue.next_failure(sequence)).await? {
            sequence = message.sequence;
            let error = headers::last_error(&message.headers).unwrap_or_default();
            match headers::error_of(&message.headers) {
                Some(job) => _ = jobs.entry(job).and_modify(|job| job.error = error),
                None => _ = jobs.insert(sequence, FailedJob { payload: message.payload, error }),
            }
        }
        Ok(jobs.into_values().collect())
    }

    /// Returns the first message of the stream of failed jobs that comes after this sequence number.
    async fn next_failure(self, sequence: u64) -> Result<Option<StreamMessage>, Setback> {
        let (name, subject) = (names::stream_of(&self.name, FAILED), names::subject_of(&self.name, FAILED));
        self.connection.until_connected().await;
        let stream = self.connection.jetstream.get_stream_no_info(name).await.map_err(io::Error::other)?;
        match stream.get_first_raw_message_by_subject(subject, sequence + 1).await {
            Ok(message) => Ok(Some(message)),
            Err(error) => match error.kind() {
                RawMessageErrorKind::NoMessageFound => Ok(None),
                RawMessageErrorKind::JetStream(answer) if is_missing(&answer) => Ok(None),
                RawMessageErrorKind::JetStream(answer) => Err(refusal(&answer)),
                _ => Err(self.unanswered(error)),
            },
        }
    }

    /// Returns the sequence number of the message in its stream.
    async fn store(&self, role: &str, headers: Option<HeaderMap>, payload: Bytes) -> io::Result<u64> {
        let subject = names::subject_of(&self.name, role);
        match self.try_store(&subject, headers.as_ref(), &payload, WRITE_LIMIT).await {
            Ok(sequence) => Ok(sequence),
            Err(Setback::Final(error)) => Err(error),
            Err(Setback::Passing(_)) => Box::pin(self.store_again(&subject, headers, &payload)).await,
        }
    }

    /// An id costs the server a third of its rate and some memory, so a job that has none gets one only now.
    async fn store_again(&self, subject: &str, headers: Option<HeaderMap>, payload: &[u8]) -> io::Result<u64> {
        let new_id =
            || Some(headers::id_headers(&self.connection.client.new_inbox())).filter(|id| self.fits(id, payload));
        let headers = headers.or_else(new_id);
        let storing =
            self.connection.thread().persist(|| self.try_store(subject, headers.as_ref(), payload, REPEAT_LIMIT));
        // The stream may be gone. Finding out needs more leaders than storing does, so the attempts do not wait for that.
        let repairing = async {
            self.open().await?;
            pending().await
        };
        let (Either::Left((result, _)) | Either::Right((result, _))) = select(pin!(storing), pin!(repairing)).await;
        result.map_err(|error| self.connection.explain(error))
    }

    async fn try_store(
        &self,
        subject: &str,
        headers: Option<&HeaderMap>,
        payload: &[u8],
        limit: Duration,
    ) -> Result<u64, Setback> {
        let connection = &self.connection;
        let answer = match connection.thread().within(limit, pin!(connection.request(subject, headers, payload))).await
        {
            Some(Some(answer)) => answer.payload,
            Some(None) => {
                return Err(Setback::Passing(errors::with_code("unreachable", "no server takes its jobs")));
            }
            None => return Err(Setback::Passing(connection.silence())),
        };
        // Reading a `Response` tries its error first, which takes several times as long.
        match serde_json::from_slice::<PublishAck>(&answer) {
            Ok(stored) if stored.sequence > 0 => Ok(stored.sequence),
            _ => Err(match serde_json::from_slice::<Response<PublishAck>>(&answer) {
                Ok(Response::Err { error }) => refusal(&error),
                _ => errors::with_code("protocol", "something other than JetStream has answered").into(),
            }),
        }
    }

    fn fits(&self, headers: &HeaderMap, payload: &[u8]) -> bool {
        message_bytes(Some(headers), payload) <= self.connection.max_payload()
    }

    /// Makes attempts on the thread, for as long as their errors may pass.
    async fn persist<T: Send + 'static, F: Future<Output = Result<T, Setback>> + Send + 'static>(
        &self,
        attempt: impl Fn(Queue) -> F,
    ) -> io::Result<T> {
        let thread = self.connection.thread();
        let on_thread = || {
            let attempt = attempt(self.clone());
            async { thread.run(async { Ok(attempt.await) }).await? }
        };
        thread.persist(on_thread).await.map_err(|error| self.connection.explain(error))
    }
}
