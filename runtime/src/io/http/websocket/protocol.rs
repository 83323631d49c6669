//! The life of one WebSocket: moving bytes between its transport and its codec, holding the messages that have arrived,
//! and closing.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::mem::MaybeUninit;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use hyper::rt::ReadBuf;
use tungstenite::protocol::Role;
use tungstenite::protocol::frame::coding::{CloseCode, Data};

use super::codec::{Codec, Event, Message};
use crate::io::http::transport::Transport;
use crate::io::{endpoint, errors};

/// Reading stops while the messages that the script has not taken reach either bound. Higher bounds let pings be
/// answered behind more unread messages, and cost memory for each socket.
const MAX_UNREAD_BYTES: usize = 64 << 10;
const MAX_UNREAD_MESSAGES: usize = 64;

/// Reading also stops while this many pongs may be waiting for a peer that does not read them.
const MAX_UNSENT_PONGS: usize = 64;

/// The reads or writes in a row after which the driver lets other tasks run: their delay against the cost of a pause.
const STEPS_BEFORE_YIELD: usize = 64;

/// The most bytes in one read. More would save calls on a fast stream, and be read further ahead of the script.
const READ_BYTES: usize = 32 << 10;

pub(super) struct Protocol {
    /// The transport is `None` once it has been closed.
    transport: Option<Box<dyn Transport>>,
    codec: Codec,
    input: Input,
    unread: VecDeque<Message>,
    unread_bytes: usize,
    unsent_pongs: usize,
    /// True if the transport has sent all that it has taken.
    is_transport_flushed: bool,
    /// The first reason for which messages may no longer be sent.
    ending: Option<Ending>,
    /// A failed write ends only the sending, since a close frame that explains it may be waiting to be read.
    write_error: Option<io::Error>,
    peer_close: PeerClose,
}

/// The peer's close frame. Once it is answered nothing more can be sent, so it waits behind the messages before it, to
/// which the script may want to reply.
#[derive(PartialEq)]
enum PeerClose {
    NotSeen,
    Held,
    /// The script has left its messages unread for too long.
    Released,
    /// The frame has been read, and had this code and reason.
    Received(u16, String),
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Frames,
    /// The peer has broken a rule. Its input is dropped until it closes, so that no reset destroys the close frame.
    Dropped,
    Ended,
}

enum Ending {
    /// One side has sent a close frame. The error is that of a later send.
    Closed(io::Error),
    Failed(io::Error),
}

impl Protocol {
    pub(super) fn new(transport: Box<dyn Transport>, role: Role, unread: &[u8]) -> Protocol {
        let mut codec = Codec::new(role, transport.is_simulated());
        codec.add_input(unread);
        Protocol {
            transport: Some(transport),
            codec,
            input: Input::Frames,
            unread: VecDeque::new(),
            unread_bytes: 0,
            unsent_pongs: 0,
            is_transport_flushed: false,
            ending: None,
            write_error: None,
            peer_close: PeerClose::NotSeen,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.ending.is_none()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.transport.is_none()
    }

    /// Returns whether the output has all been sent, or has been dropped for the [`Protocol::write_error`].
    pub(super) fn is_flushed(&self) -> bool {
        self.codec.output().is_empty() && self.is_transport_flushed
    }

    pub(super) fn undelivered_bytes(&self) -> usize {
        self.codec.output().len() + self.transport.as_ref().map_or(0, |transport| transport.unacknowledged_bytes())
    }

    pub(super) fn write_error(&self) -> Option<&io::Error> {
        self.write_error.as_ref()
    }

    pub(super) fn close_status(&self) -> Option<(u16, String)> {
        if let PeerClose::Received(code, reason) = &self.peer_close { Some((*code, reason.clone())) } else { None }
    }

    /// Returns whether the socket is no longer open, or will not be once the peer's close frame has been read.
    pub(super) fn is_end_near(&self) -> bool {
        !self.is_open() || self.peer_close != PeerClose::NotSeen
    }

    pub(super) fn release_close(&mut self) {
        if self.peer_close == PeerClose::Held {
            self.peer_close = PeerClose::Released;
        }
    }

    pub(super) fn can_receive(&self) -> bool {
        !self.unread.is_empty() || !self.is_open()
    }

    /// Takes the oldest message, or else tells how the socket has ended. If that makes room, it wakes the driver.
    pub(super) fn receive(&mut self, driver: &Waker) -> Result<Option<Message>, &io::Error> {
        let was_full = self.is_full();
        let Some(message) = self.unread.pop_front() else {
            return if let Some(Ending::Failed(error)) = &self.ending { Err(error) } else { Ok(None) };
        };
        self.unread_bytes -= message.size();
        if was_full && !self.is_full() {
            driver.wake_by_ref();
        }
        Ok(Some(message))
    }

    pub(super) fn queue(&mut self, kind: Data, payload: Bytes) -> Result<(), &io::Error> {
        match (&self.ending, &self.write_error) {
            (Some(Ending::Closed(error) | Ending::Failed(error)), _) | (None, Some(error)) => return Err(error),
            (None, None) => self.codec.encode(kind, payload),
        }
        Ok(())
    }

    /// Queues a close frame behind the output, and drops the messages that have not been taken.
    pub(super) fn close(&mut self, code: CloseCode, reason: &str) {
        if self.is_open() {
            self.codec.encode_close(code, reason);
        }
        self.ending = Some(Ending::Closed(endpoint::closed()));
        self.unread = VecDeque::new();
        self.unread_bytes = 0;
    }

    pub(super) fn abort(&mut self) {
        self.end_input(Ending::Closed(endpoint::closed()));
        if !self.is_flushed() {
            self.stop_writing(endpoint::closed());
        }
        if let Some(mut transport) = self.transport.take() {
            transport.close_write();
        }
    }

    /// Does all that can be done without waiting. The context is woken when there is more, or when the socket has come
    /// to another stage of closing.
    pub(super) fn advance(&mut self, context: &mut Context) {
        if self.is_closed() {
            return;
        }
        let stage_before = self.stage();
        // The output goes first, since reading may be waiting for the pongs in it, and again for the new answers.
        self.write(context);
        _ = self.poll_read(context);
        let was_blocked_by_pongs = self.unsent_pongs >= MAX_UNSENT_PONGS;
        self.write(context);
        match (self.input, &mut self.transport) {
            (Input::Ended, _) if self.is_transport_flushed => self.abort(),
            (Input::Dropped, Some(transport)) if self.is_transport_flushed => transport.close_write(),
            _ => {}
        }
        if self.stage() != stage_before || (was_blocked_by_pongs && self.is_flushed()) {
            context.waker().wake_by_ref();
        }
    }

    fn stage(&self) -> (bool, bool, bool) {
        (self.is_end_near(), self.is_open(), self.is_closed())
    }

    fn write(&mut self, context: &mut Context) {
        if self.write_error.is_some() {
            self.drop_output();
        } else if let Poll::Ready(Err(error)) = self.poll_write(context) {
            self.stop_writing(error);
        }
        if self.is_flushed() {
            self.unsent_pongs = 0;
        }
    }

    fn poll_write(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if self.is_flushed() {
            return Poll::Ready(Ok(()));
        }
        self.is_transport_flushed = false;
        let transport = self.transport.as_mut().ok_or_else(endpoint::closed)?;
        for _ in 0..STEPS_BEFORE_YIELD {
            if self.codec.output().is_empty() {
                ready!(transport.poll_flush(context))?;
                self.is_transport_flushed = true;
                return Poll::Ready(Ok(()));
            }
            let count = ready!(transport.poll_write(context, &[IoSlice::new(self.codec.output())]))?;
            self.codec.consume_output(count);
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    fn stop_writing(&mut self, error: io::Error) {
        self.write_error = Some(error);
        self.drop_output();
    }

    fn drop_output(&mut self) {
        self.codec.consume_output(self.codec.output().len());
        self.is_transport_flushed = true;
    }

    fn is_full(&self) -> bool {
        self.unread_bytes >= MAX_UNREAD_BYTES || self.unread.len() >= MAX_UNREAD_MESSAGES
    }

    /// Reads until the input has ended, or the script or the peer has to catch up.
    fn poll_read(&mut self, context: &mut Context) -> Poll<()> {
        for _ in 0..STEPS_BEFORE_YIELD {
            match self.input {
                Input::Ended => return Poll::Ready(()),
                Input::Dropped => ready!(self.poll_input(context)),
                Input::Frames if self.is_full() || self.unsent_pongs >= MAX_UNSENT_PONGS => return Poll::Ready(()),
                Input::Frames => match self.codec.decode(self.holds_close()) {
                    Event::NeedsInput => ready!(self.poll_input(context)),
                    Event::CloseAhead => {
                        self.peer_close = PeerClose::Held;
                        return Poll::Ready(());
                    }
                    Event::Ping => self.unsent_pongs += 1,
                    Event::Pong => {}
                    Event::Message(message) => self.keep(message),
                    Event::Close(code, reason) => {
                        self.peer_close = PeerClose::Received(code, reason);
                        self.end_input(Ending::Closed(errors::closed("the peer has closed it")));
                    }
                    Event::Violation(error) => {
                        self.input = Input::Dropped;
                        self.ending.get_or_insert(Ending::Failed(error));
                    }
                },
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    fn holds_close(&self) -> bool {
        !self.unread.is_empty() && self.peer_close != PeerClose::Released
    }

    fn keep(&mut self, message: Message) {
        if self.is_open() {
            self.unread_bytes += message.size();
            self.unread.push_back(message);
        }
    }

    fn poll_input(&mut self, context: &mut Context) -> Poll<()> {
        let Some(transport) = &mut self.transport else { return Poll::Pending };
        let mut room = [MaybeUninit::uninit(); READ_BYTES];
        let mut buffer = ReadBuf::uninit(&mut room);
        match ready!(transport.poll_read(context, buffer.unfilled())) {
            Ok(1..) if self.input == Input::Dropped => {}
            Ok(1..) => self.codec.add_input(buffer.filled()),
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => self.end_input(Ending::Failed(error)),
            Ok(0) | Err(_) => {
                self.end_input(Ending::Failed(errors::with_code("reset", "the peer left without a close frame")));
            }
        }
        Poll::Ready(())
    }

    fn end_input(&mut self, ending: Ending) {
        self.input = Input::Ended;
        self.ending.get_or_insert(ending);
    }
}
