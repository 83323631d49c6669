//! One connection of the server, as the tasks that serve it share it.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use http::HeaderMap;
use parking_lot::Mutex;
use tungstenite::protocol::Role;

use super::certificate::Certificate;
use super::driver::{BodyMode, Driver, Received};
use super::request_body::BodySource;
use super::responding::switching_head;
use super::response_body::BodySink;
use super::state::{ServerStream, SharedState};
use crate::failure::Fallible;
use crate::io::http::stream::Stream;
use crate::io::http::transport::{self, Transport};
use crate::io::http::websocket::WebSocket;
use crate::io::net::{Address, Connection};
use crate::io::reader::AnyReader;
use crate::io::writer::Writer;
use crate::value::{Handle, Text};

pub struct Session {
    connection: Handle<Connection>,
    state: SharedState,
    driver: Mutex<Box<Driver>>,
    is_watched: AtomicBool,
}

impl Session {
    pub fn new(connection: Handle<Connection>, mode: BodyMode, certificate: Option<&Certificate>) -> Fallible<Session> {
        transport::limit_unsent_bytes(connection.socket());
        let stream = Stream::new(connection.clone(), certificate.map(Certificate::accept).transpose()?);
        let driver = Box::new(Driver::new(connection.clone(), stream, mode));
        let state = driver.state.clone();
        Ok(Session { connection, state, driver: Mutex::new(driver), is_watched: AtomicBool::new(false) })
    }

    pub fn peer(&self) -> &Address {
        self.connection.peer()
    }

    /// Sends the last response and reads the next request. An error concerns only this client, so it ends the
    /// connection and the result is `None`.
    pub fn poll_request(&self, context: &mut Context) -> Poll<Option<Received>> {
        self.driver.lock().poll_request(context)
    }

    /// Returns a reader for the body of the request in progress, if that is streamed and not empty.
    pub fn body_reader(&self) -> Option<AnyReader> {
        let body = self.driver.lock().incoming.clone()?;
        Some(AnyReader::new(BodySource { body, peer: self.peer().clone() }))
    }

    /// Returns whether reading that body has failed by the fault of the client.
    pub fn body_has_failed(&self) -> bool {
        self.driver.lock().incoming.as_ref().is_some_and(|body| body.has_failed())
    }

    /// Moves streamed bodies until the client has left or a streamed response is over. The result tells whether all of
    /// such a response is on its way.
    pub fn poll_bodies(&self, context: &mut Context) -> Poll<bool> {
        let driver = &mut **self.driver.lock();
        let ended = driver.poll_bodies(context);
        if ended.is_ready() {
            self.state.lock().waiting_since = None;
        }
        ended.map(|()| driver.outgoing.as_ref().is_some_and(|outgoing| outgoing.pipe.is_taken()))
    }

    pub fn respond(&self, status: i64, headers: HeaderMap, body: &Text) -> Fallible<()> {
        self.driver.lock().respond(status, headers, body)
    }

    /// Stores the head of a streamed response. The result is `None` if that response has no body.
    pub fn begin_stream(&self, status: i64, headers: HeaderMap) -> Fallible<Option<Writer>> {
        Ok(self
            .driver
            .lock()
            .begin_stream(status, headers)?
            .map(|pipe| Writer::new(BodySink { pipe, peer: self.peer().clone() })))
    }

    /// Says that the stream's function has returned.
    pub fn finish_stream(&self) -> Fallible<()> {
        self.driver.lock().outgoing.as_ref().map_or(Ok(()), |outgoing| outgoing.pipe.finish())
    }

    /// Says that the stream's function has ended. Unless it has returned, the body is cut.
    pub fn abandon_stream(&self) {
        if let Some(outgoing) = &self.driver.lock().outgoing {
            outgoing.pipe.abandon();
        }
    }

    /// Makes the stream's writer fail, and cuts the connection unless the whole body is on its way.
    pub fn end_stream(&self) {
        self.driver.lock().end_stream();
    }

    /// Answers with 101, and makes the connection a WebSocket that fails once its client has taken nothing for `stall`.
    /// The result is `None` if the client has left.
    pub async fn upgrade(&self, headers: HeaderMap, stall: Duration) -> Option<WebSocket> {
        let (mut stream, unread) = self.driver.lock().take_stream()?;
        stream.set_stall_timeout(stall);
        send_all(&mut stream, &switching_head(headers)).await.ok()?;
        Some(WebSocket::new(Box::new(stream), Role::Server, &unread, self.peer().to_string()))
    }

    /// Returns true for its first caller, which alone may then call [`Session::poll_input_end`].
    pub fn claim_watch(&self) -> bool {
        !self.is_watched.swap(true, Ordering::Relaxed)
    }

    /// Is ready once the client has ended its output, or the connection has failed or been closed.
    pub fn poll_input_end(&self, context: &mut Context) -> Poll<()> {
        self.connection.socket().watch_input_end(context)
    }

    /// Drops the input that has arrived after the last request, and returns whether a reset could still cost the client
    /// part of a response. A server that is winding down waits for this alone, since an idle client may never close.
    pub fn must_linger(&self) -> bool {
        let socket = self.connection.socket();
        let winding_down = self.state.lock().winding_down;
        winding_down && transport::discard_input(socket) && !transport::is_delivered(socket)
    }

    /// Returns for how long the client has kept the server waiting.
    pub fn stalled_for(&self) -> Duration {
        self.state.lock().waiting_since.map(|since| self.state.clock().time_since(since)).unwrap_or_default()
    }

    /// Ends the connection after the request in progress, or at once if there is none.
    pub fn wind_down(&self) {
        let mut state = self.state.lock();
        state.winding_down = true;
        if let Some(waker) = state.waker.take() {
            waker.wake();
        }
    }

    /// Closes the connection and frees its buffers, since a script may keep the session with a request.
    pub fn close(&self) {
        self.driver.lock().close();
    }
}

async fn send_all(stream: &mut ServerStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let count = poll_fn(|context| stream.poll_write(context, &[IoSlice::new(bytes)])).await?;
        bytes = &bytes[count..];
    }
    poll_fn(|context| stream.poll_flush(context)).await
}
