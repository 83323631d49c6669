//! A WebSocket that tasks share: one may wait for a message while others send.
//!
//! Each socket has a background task, its *driver*, so that pings are answered and a close completes whatever the script
//! does. The poller keeps one waker for each direction, and that is always the driver's, whichever task moves the bytes.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use parking_lot::Mutex;
use tungstenite::protocol::Role;
use tungstenite::protocol::frame::coding::{CloseCode, Data};

use super::codec::Message;
use super::protocol::Protocol;
use crate::failure::{Failure, Fallible};
use crate::io::errors;
use crate::io::fair_lock::FairLock;
use crate::io::http::message::body_bytes;
use crate::io::http::transport::Transport;
use crate::value::{Handle, Text};

/// A close frame holds 125 bytes, of which its code takes two.
const MAX_REASON_BYTES: usize = 123;

/// A script's socket, which closes when nothing holds it. The driver holds only the connection.
pub struct WebSocket(Handle<WebSocketConnection>);

pub struct WebSocketConnection {
    /// The URL or the address that an error names.
    peer: String,
    state: Mutex<Box<State>>,
    receiving: FairLock,
    sending: FairLock,
}

struct State {
    protocol: Protocol,
    driver: Waker,
    receiver: Option<Waker>,
    sender: Option<Waker>,
}

impl WebSocket {
    /// Takes over a transport whose opening handshake has been sent, with the bytes that were read past that. The socket
    /// makes progress once the library's `start_driver` or `serve_socket` has it.
    pub(in crate::io::http) fn new(
        transport: Box<dyn Transport>,
        role: Role,
        unread: &[u8],
        peer: String,
    ) -> WebSocket {
        let protocol = Protocol::new(transport, role, unread);
        let state =
            Mutex::new(Box::new(State { protocol, driver: Waker::noop().clone(), receiver: None, sender: None }));
        WebSocket(Handle::new(WebSocketConnection {
            peer,
            state,
            receiving: FairLock::default(),
            sending: FairLock::default(),
        }))
    }

    pub fn connection(&self) -> &Handle<WebSocketConnection> {
        &self.0
    }

    /// Returns the next message, or `None` once either side has closed. A message leaves the queue only in the step
    /// that returns it.
    pub async fn next(&self) -> Fallible<Option<Message>> {
        let _guard = self.0.receiving.lock().await;
        poll_fn(|context| {
            let state = &mut **self.0.state.lock();
            state.receiver = None;
            if !state.protocol.can_receive() {
                state.advance();
            }
            if !state.protocol.can_receive() {
                state.receiver = Some(context.waker().clone());
                return Poll::Pending;
            }
            let received = state.protocol.receive(&state.driver);
            Poll::Ready(received.map_err(|error| errors::cannot("read from", &self.0.peer, error)))
        })
        .await
    }

    /// `text` must be UTF-8.
    pub async fn send_text(&self, text: &Text) -> Fallible<()> {
        self.send(Data::Text, body_bytes(text)).await
    }

    pub async fn send_binary(&self, data: &Text) -> Fallible<()> {
        self.send(Data::Binary, body_bytes(data)).await
    }

    /// A message is queued whole, and only when those before it have gone. So a cancel cuts no frame, and a slow peer
    /// leaves at most one message in the queue.
    async fn send(&self, kind: Data, payload: Bytes) -> Fallible<()> {
        let _guard = self.0.sending.lock().await;
        let failure = |error: &_| errors::cannot("write to", &self.0.peer, error);
        self.wait_until(|protocol| protocol.is_flushed() || !protocol.is_open()).await;
        {
            let state = &mut **self.0.state.lock();
            state.protocol.queue(kind, payload).map_err(failure)?;
            state.advance();
        }
        self.wait_until(Protocol::is_flushed).await;
        self.0.state.lock().protocol.write_error().map_or(Ok(()), |error| Err(failure(error)))
    }

    async fn wait_until(&self, condition: impl Fn(&Protocol) -> bool) {
        poll_fn(|context| {
            let state = &mut **self.0.state.lock();
            if condition(&state.protocol) {
                return Poll::Ready(());
            }
            state.sender = Some(context.waker().clone());
            Poll::Pending
        })
        .await
    }

    pub fn close(&self, code: i64, reason: &str) -> Fallible<()> {
        let allowed = u16::try_from(code).ok().map(CloseCode::from).filter(|code| code.is_allowed());
        let invalid = || Failure::new("value", format!("{code} is not a code with which a WebSocket may be closed"));
        let code = allowed.ok_or_else(invalid)?;
        if reason.len() > MAX_REASON_BYTES {
            return Err(Failure::new(
                "value",
                format!("the reason for a close is longer than {MAX_REASON_BYTES} bytes"),
            ));
        }
        self.0.state.lock().close(code, reason);
        Ok(())
    }

    /// Returns the code and the reason of the peer's close frame, once that has come.
    pub fn close_status(&self) -> Option<(u16, String)> {
        self.0.state.lock().protocol.close_status()
    }

    pub fn peer(&self) -> &str {
        &self.0.peer
    }
}

impl Drop for WebSocket {
    fn drop(&mut self) {
        self.0.leave();
    }
}

impl WebSocketConnection {
    /// Begins the closing handshake with the code for "going away", unless the socket is no longer open.
    pub fn leave(&self) {
        let mut state = self.state.lock();
        if state.protocol.is_open() {
            state.close(CloseCode::Away, "");
        }
    }

    /// Answers the peer's close frame, even if messages before it are unread.
    pub fn answer_close(&self) {
        let mut state = self.state.lock();
        state.protocol.release_close();
        state.advance();
    }

    /// Drives the socket until it begins to close, or the peer's close frame has come behind unread messages.
    pub fn poll_end_near(&self, context: &mut Context) -> Poll<()> {
        self.poll_until(context, Protocol::is_end_near)
    }

    /// Drives the socket until it begins to close.
    pub fn poll_closing(&self, context: &mut Context) -> Poll<()> {
        self.poll_until(context, |protocol| !protocol.is_open())
    }

    /// Drives the socket until its transport has been closed.
    pub fn poll_closed(&self, context: &mut Context) -> Poll<()> {
        self.poll_until(context, Protocol::is_closed)
    }

    fn poll_until(&self, context: &mut Context, condition: impl Fn(&Protocol) -> bool) -> Poll<()> {
        let state = &mut **self.state.lock();
        state.driver.clone_from(context.waker());
        state.advance();
        if !condition(&state.protocol) {
            return Poll::Pending;
        }
        state.driver = Waker::noop().clone();
        Poll::Ready(())
    }

    /// Returns the number of bytes that the peer has yet to take.
    pub fn undelivered_bytes(&self) -> usize {
        self.state.lock().protocol.undelivered_bytes()
    }

    /// Closes the transport without waiting for the peer.
    pub fn abort(&self) {
        let state = &mut **self.state.lock();
        state.protocol.abort();
        state.driver = Waker::noop().clone();
        state.wake_waiters();
    }
}

impl State {
    fn close(&mut self, code: CloseCode, reason: &str) {
        self.protocol.close(code, reason);
        self.advance();
        self.driver.wake_by_ref();
    }

    fn advance(&mut self) {
        self.protocol.advance(&mut Context::from_waker(&self.driver));
        self.wake_waiters();
    }

    fn wake_waiters(&mut self) {
        if let Some(receiver) = self.receiver.take_if(|_| self.protocol.can_receive()) {
            receiver.wake();
        }
        if let Some(sender) = self.sender.take_if(|_| self.protocol.is_flushed() || !self.protocol.is_open()) {
            sender.wake();
        }
    }
}
