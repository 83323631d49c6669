//! Turns the bytes that arrive into messages, and messages into bytes to send. It does no I/O.
//!
//! tungstenite's buffers grow to the largest message and never shrink. So it is fed one frame at a time, which leaves
//! it empty after each message, when it can be replaced.

use std::io::{self, Cursor, ErrorKind, Read, Write};

use bytes::{Buf, Bytes, BytesMut};
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use tungstenite::protocol::frame::{Frame, FrameHeader};
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message as Decoded};

use crate::io::errors;

/// The largest message that may arrive. A peer can make each of its sockets hold this much.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The size of tungstenite's buffer between messages. More saves allocations, and costs memory for each idle socket.
const RETAINED_BYTES: usize = 2 << 10;

const FIXED_MASK: [u8; 4] = *b"mask";

pub enum Message {
    Text(tungstenite::Utf8Bytes),
    Binary(Bytes),
}

impl Message {
    pub(super) fn size(&self) -> usize {
        match self {
            Message::Text(text) => text.len(),
            Message::Binary(data) => data.len(),
        }
    }
}

/// What the input holds next.
pub(super) enum Event {
    Message(Message),
    /// A ping, whose answer has been queued.
    Ping,
    Pong,
    /// The code and the reason of the peer's close frame, which has been answered unless it is itself an answer.
    Close(u16, String),
    /// A close frame that the caller does not want yet.
    CloseAhead,
    NeedsInput,
    /// A fault of the peer. A close frame that names it has been queued.
    Violation(io::Error),
}

pub(super) struct Codec {
    role: Role,
    decoder: WebSocketContext,
    buffers: Buffers,
}

/// The stream that tungstenite reads and writes. It takes every write whole, so the output holds only whole frames.
#[derive(Default)]
struct Buffers {
    input: BytesMut,
    output: BytesMut,
    /// The bytes of the current frame that tungstenite has yet to read.
    frame_left: u64,
    holds_close: bool,
    is_at_close: bool,
    /// True on a simulated network, where the random masks of tungstenite would make each replay send other bytes.
    has_fixed_mask: bool,
}

fn context(role: Role, read_buffer_size: usize) -> WebSocketContext {
    let config = WebSocketConfig::default().read_buffer_size(read_buffer_size).write_buffer_size(0);
    let limit = Some(MAX_MESSAGE_BYTES);
    WebSocketContext::new(role, Some(config.max_message_size(limit).max_frame_size(limit)))
}

impl Codec {
    pub(super) fn new(role: Role, has_fixed_mask: bool) -> Codec {
        Codec {
            role,
            decoder: context(role, RETAINED_BYTES),
            buffers: Buffers { has_fixed_mask, ..Buffers::default() },
        }
    }

    pub(super) fn add_input(&mut self, bytes: &[u8]) {
        self.buffers.input.extend_from_slice(bytes);
    }

    pub(super) fn output(&self) -> &[u8] {
        &self.buffers.output
    }

    pub(super) fn consume_output(&mut self, count: usize) {
        consume(&mut self.buffers.output, count);
    }

    /// Decodes the next event. With `holds_close`, a close frame stays in the input.
    pub(super) fn decode(&mut self, holds_close: bool) -> Event {
        self.buffers.holds_close = holds_close;
        let decoded = self.decoder.read(&mut self.buffers);
        // The flush queues any answer. It fails only to say that the closing handshake is over.
        _ = self.decoder.flush(&mut self.buffers);
        match decoded {
            Ok(Decoded::Text(text)) => self.end_message(Message::Text(text)),
            Ok(Decoded::Binary(data)) => self.end_message(Message::Binary(data)),
            Ok(Decoded::Close(None)) => Event::Close(CloseCode::Status.into(), String::new()),
            // tungstenite also puts this code in place of one that may not be sent.
            Ok(Decoded::Close(Some(CloseFrame { code: CloseCode::Protocol, reason }))) => {
                Event::Violation(errors::with_code("protocol", format!("it was closed for a protocol error: {reason}")))
            }
            Ok(Decoded::Close(Some(frame))) => Event::Close(frame.code.into(), frame.reason.to_string()),
            Ok(Decoded::Ping(_)) => Event::Ping,
            Ok(Decoded::Pong(_) | Decoded::Frame(_)) => Event::Pong,
            Err(Error::Io(_)) if self.buffers.is_at_close => Event::CloseAhead,
            Err(Error::Io(_)) => Event::NeedsInput,
            Err(Error::Capacity(_)) => {
                self.refuse(CloseCode::Size, "too_large", "a message passes the limit of 16 MiB")
            }
            Err(Error::Utf8(_)) => self.refuse(CloseCode::Invalid, "protocol", "a text is not UTF-8"),
            Err(Error::Protocol(error)) => self.refuse(CloseCode::Protocol, "protocol", &broken_rule(error)),
            Err(error) => self.refuse(CloseCode::Protocol, "protocol", &broken_rule(error)),
        }
    }

    fn end_message(&mut self, message: Message) -> Event {
        // A new decoder would not know that a close frame has been sent.
        if message.size() > RETAINED_BYTES && self.decoder.can_write() {
            self.decoder = context(self.role, RETAINED_BYTES);
        }
        Event::Message(message)
    }

    fn refuse(&mut self, close_code: CloseCode, code: &'static str, text: &str) -> Event {
        self.encode_close(close_code, "");
        Event::Violation(errors::with_code(code, text))
    }

    pub(super) fn encode(&mut self, kind: Data, payload: Bytes) {
        let frame = Decoded::Frame(Frame::message(payload, OpCode::Data(kind), true));
        let written = context(self.role, 0).write(&mut self.buffers, frame);
        written.expect("a new context is open, and the buffers take every write");
    }

    /// Queues a close frame, unless one has been queued before.
    pub(super) fn encode_close(&mut self, code: CloseCode, reason: &str) {
        // Closing fails only to say that the closing handshake is over.
        _ = self.decoder.close(&mut self.buffers, Some(CloseFrame { code, reason: reason.into() }));
    }
}

fn broken_rule(error: impl std::fmt::Display) -> String {
    format!("the peer broke the WebSocket protocol: {error}")
}

/// Drops the start of a buffer, and frees the buffer once it is empty.
fn consume(buffer: &mut BytesMut, count: usize) {
    buffer.advance(count);
    if buffer.is_empty() {
        *buffer = BytesMut::new();
    }
}

/// Gives [`FIXED_MASK`] to each of these whole frames that has a mask.
fn fix_masks(mut frames: &mut [u8]) {
    loop {
        let mut cursor = Cursor::new(&*frames);
        let Ok(Some((FrameHeader { mask: Some(old), .. }, length))) = FrameHeader::parse(&mut cursor) else { return };
        let start = cursor.position() as usize;
        let (frame, rest) = frames.split_at_mut(start + length as usize);
        // The mask ends the header, so the same change turns it into the new one.
        for (index, byte) in frame[start - old.len()..].iter_mut().enumerate() {
            *byte ^= old[index % old.len()] ^ FIXED_MASK[index % old.len()];
        }
        frames = rest;
    }
}

impl Buffers {
    /// Returns the length of the frame that starts the input, or zero if that frame may not be read yet.
    fn next_frame_length(&mut self) -> u64 {
        let mut cursor = Cursor::new(&self.input);
        let parsed = FrameHeader::parse(&mut cursor);
        let is_close = matches!(&parsed, Ok(Some((header, _))) if header.opcode == OpCode::Control(Control::Close));
        self.is_at_close = is_close && self.holds_close;
        match parsed {
            Ok(Some((_, length))) if !self.is_at_close => length.saturating_add(cursor.position()),
            Ok(_) => 0,
            // tungstenite reports the fault when it reads the same header.
            Err(_) => u64::MAX,
        }
    }
}

impl Read for Buffers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.frame_left == 0 {
            self.frame_left = self.next_frame_length();
        }
        let count = self.frame_left.min(buffer.len().min(self.input.len()) as u64) as usize;
        if count == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        buffer[..count].copy_from_slice(&self.input[..count]);
        consume(&mut self.input, count);
        self.frame_left -= count as u64;
        Ok(count)
    }
}

impl Write for Buffers {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let start = self.output.len();
        self.output.extend_from_slice(bytes);
        if self.has_fixed_mask {
            fix_masks(&mut self.output[start..]);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
