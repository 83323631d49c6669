//! The operations of a script's link. Each is checked here, alike for both brokers, and its error is worded here.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use futures_util::future::{Either, select};

use super::backlog::Backlog;
use super::message::Message;
use super::names::{self, Quoted, Wildcards};
use super::nats::{self, Connection};
use super::source::Source;
use super::stand_in::{self, CountedWait, StandIn};
use crate::failure::Fallible;
use crate::io::errors;

/// A call that finds no server asks again after each of these waits, since one that has just been spawned needs a moment to
/// subscribe. Their sum is how long `unreachable` takes.
const WAITS_FOR_SERVER_MS: [u64; 8] = [1, 2, 4, 8, 16, 32, 64, 128];

#[derive(Clone)]
pub struct Link(pub(super) Broker);

#[derive(Clone)]
pub(super) enum Broker {
    StandIn(Arc<StandIn>),
    Nats(Arc<Connection>),
}

impl Link {
    /// Publishes a message unless that needs a wait, and returns whether it has.
    pub fn try_publish(&self, subject: &str, payload: &[u8]) -> Fallible<bool> {
        let checked = names::check_subject(subject, Wildcards::Refused).and_then(|()| self.check_size(None, payload));
        or_cannot("publish to", subject, checked)?;
        Ok(match &self.0 {
            Broker::StandIn(stand_in) => {
                stand_in.publish(subject, Bytes::copy_from_slice(payload));
                true
            }
            Broker::Nats(connection) => connection.try_publish(subject, None, payload),
        })
    }

    pub async fn publish(&self, subject: &str, payload: &[u8]) -> Fallible<()> {
        match (self.try_publish(subject, payload)?, &self.0) {
            (false, Broker::Nats(connection)) => {
                or_cannot("publish to", subject, connection.publish(subject, None, payload).await)
            }
            _ => Ok(()),
        }
    }

    /// Each message goes to only one of the sources that are shared.
    pub async fn subscribe(&self, subject: &str, is_shared: bool) -> Fallible<Source> {
        let subscribing = async {
            names::check_subject(subject, Wildcards::Allowed)?;
            let backlog = Arc::<Backlog>::default();
            let supplier = match &self.0 {
                Broker::StandIn(stand_in) => stand_in.subscribe(subject, is_shared, backlog.clone()),
                Broker::Nats(connection) => connection.subscribe(subject, is_shared, backlog.clone()).await?,
            };
            Ok(Source { link: self.clone(), name: subject.into(), backlog, supplier })
        };
        or_cannot(if is_shared { "serve" } else { "subscribe to" }, subject, subscribing.await)
    }

    pub async fn call(&self, subject: &str, payload: Bytes, timeout: Duration) -> Fallible<Message> {
        or_cannot("call", subject, self.check_call(subject, &payload))?;
        let (_counted, mut has_no_server) = (self.count_wait(), false);
        if let Either::Left((Some(reply), _)) =
            select(pin!(self.ask_any_server(subject, &payload, &mut has_no_server)), pin!(self.sleep(timeout))).await
        {
            return Ok(reply);
        }
        let error = match &self.0 {
            _ if has_no_server => errors::with_code("unreachable", "nothing serves that subject"),
            Broker::Nats(connection) if !connection.is_connected() => connection.unreachable(),
            _ => errors::of_kind("timeout", "", format_args!("no reply within {} ms", timeout.as_millis())),
        };
        or_cannot("call", subject, Err(error))
    }

    fn check_call(&self, subject: &str, payload: &[u8]) -> io::Result<()> {
        names::check_subject(subject, Wildcards::Refused)?;
        self.check_size(None, payload)?;
        if let Broker::StandIn(stand_in) = &self.0 { stand_in.start_timer() } else { Ok(()) }
    }

    /// Returns `None` if there is no server. A request that finds none has reached nobody, so it is safe to send again.
    async fn ask_any_server(&self, subject: &str, payload: &Bytes, has_no_server: &mut bool) -> Option<Message> {
        let mut waits = WAITS_FOR_SERVER_MS.iter();
        loop {
            let reply = match &self.0 {
                Broker::StandIn(stand_in) => stand_in.request(subject, payload.clone()).await,
                Broker::Nats(connection) => connection.request(subject, None, payload).await,
            };
            if reply.is_some() {
                return reply;
            }
            *has_no_server = true;
            self.sleep(Duration::from_millis(*waits.next()?)).await;
            *has_no_server = false;
        }
    }

    /// Answers a request on `subject` unless that needs a wait, and returns whether it has. An error has a short summary.
    pub fn try_reply(&self, subject: &str, reply_to: &str, payload: &[u8], error: Option<&str>) -> Fallible<bool> {
        let headers = error.map(nats::error_headers);
        or_cannot("answer a call of", subject, self.check_size(headers.as_ref(), payload))?;
        Ok(match &self.0 {
            Broker::StandIn(stand_in) => {
                stand_in.reply(subject, reply_to, Bytes::copy_from_slice(payload), error);
                true
            }
            Broker::Nats(connection) => connection.try_publish(reply_to, headers.as_ref(), payload),
        })
    }

    pub async fn reply(&self, subject: &str, reply_to: &str, payload: &[u8], error: Option<&str>) -> Fallible<()> {
        match (self.try_reply(subject, reply_to, payload, error)?, &self.0) {
            (false, Broker::Nats(connection)) => {
                let sent = connection.publish(reply_to, error.map(nats::error_headers).as_ref(), payload).await;
                or_cannot("answer a call of", subject, sent)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn stand_in(stand_in: Arc<StandIn>) -> Link {
        Link(Broker::StandIn(stand_in))
    }

    pub(super) fn nats(connection: Arc<Connection>) -> Link {
        Link(Broker::Nats(connection))
    }

    pub(super) fn is_connected(&self) -> bool {
        if let Broker::Nats(connection) = &self.0 { connection.is_connected() } else { true }
    }

    /// The result is held during a wait that only this link's broker can end. A simulation must know which waits are for the
    /// stand-in.
    pub(super) fn count_wait(&self) -> Option<CountedWait<'_>> {
        if let Broker::StandIn(stand_in) = &self.0 { Some(stand_in.count_wait()) } else { None }
    }

    async fn sleep(&self, length: Duration) {
        match &self.0 {
            Broker::StandIn(stand_in) => stand_in.sleep(length).await,
            Broker::Nats(connection) => connection.thread().sleep(length).await,
        }
    }

    pub(super) fn check_size(&self, headers: Option<&HeaderMap>, payload: &[u8]) -> io::Result<()> {
        let bytes = nats::message_bytes(headers, payload);
        let limit = match &self.0 {
            Broker::StandIn(_) => stand_in::MAX_PAYLOAD,
            Broker::Nats(connection) => connection.max_payload(),
        };
        if bytes <= limit {
            return Ok(());
        }
        Err(errors::invalid_value(format_args!("the message has {bytes} bytes, and the server's limit is {limit}")))
    }
}

pub(super) fn or_cannot<T>(operation: &str, name: &str, result: io::Result<T>) -> Fallible<T> {
    result.map_err(|error| errors::cannot(operation, Quoted(name), &error))
}
