//! A source that decompresses the gzip stream of another reader. flate2 reads each member.

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::io::{self, BufRead, ErrorKind, Read};
use std::task::{Context, Poll, ready};

use flate2::bufread::GzDecoder;
use parking_lot::Mutex;

use super::errors;
use super::reader::{AnyReader, ByteSource, SourceTraits};
use crate::failure::Fallible;
use crate::value::Handle;

/// The most bytes that one read gives. A small input may expand a thousandfold, so this is below the usual limit.
pub(super) const MAX_READ_BYTES: usize = 256 << 20;

/// The most bytes that one step decompresses. More saves steps, and keeps other tasks waiting for longer.
const CHUNK_BYTES: usize = 64 << 10;

/// The number of inputs in a row that may give nothing before the task lets others run.
const INPUTS_BEFORE_YIELD: usize = 4;

/// The most readers or writers that may be stacked. Each is a level of recursion.
pub(super) const MAX_DEPTH: usize = 16;

/// The bytes that every member starts with.
const MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct Gunzip {
    inner: Handle<AnyReader>,
    /// The position of the inner reader at which the stream starts, if it has one.
    start: Option<u64>,
    state: Mutex<State>,
}

struct State {
    decoder: GzDecoder<Input>,
    place: Place,
    /// The damage that has been found. Every later read throws it too, so that none takes it for the end.
    damage: Option<String>,
    /// The position of the next byte that the reader is given, and how many bytes before that have yet to be dropped.
    position: u64,
    to_skip: u64,
}

/// Where the decoder is with respect to a member of the stream.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Before,
    Within,
    After,
}

/// The compressed bytes that have come. Reading past them fails with `WouldBlock`, after which the decoder can go on.
#[derive(Default)]
pub(super) struct Input {
    pub(super) bytes: VecDeque<u8>,
    received: u64,
    pub(super) has_ended: bool,
}

impl Gunzip {
    pub fn new(inner: Handle<AnyReader>) -> Fallible<Gunzip> {
        check_depth(inner.source().traits().depth).map_err(|error| inner.failure(&error))?;
        let state = State {
            decoder: GzDecoder::new(Input::default()),
            place: Place::Before,
            damage: None,
            position: 0,
            to_skip: 0,
        };
        Ok(Gunzip { start: inner.position(), inner, state: Mutex::new(state) })
    }

    /// Returns the inner reader with the position at which the stream starts, unless it cannot be read again.
    pub(crate) fn origin(&self) -> Option<(&Handle<AnyReader>, u64)> {
        Some((&self.inner, self.start?))
    }
}

pub(super) fn check_depth(depth: usize) -> io::Result<()> {
    if depth < MAX_DEPTH {
        Ok(())
    } else {
        Err(errors::invalid_value(format!("gzip can be stacked only {MAX_DEPTH} deep")))
    }
}

impl State {
    fn decompress(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.place == Place::After {
                // Zeros after a member are padding, as `tar` and tapes add it.
                let input = self.decoder.get_mut();
                while input.fill_buf()?.first() == Some(&0) {
                    input.consume(1);
                }
                if input.bytes.is_empty() {
                    return Ok(0);
                }
                self.place = Place::Before;
            }
            if self.place == Place::Before {
                // The decoder judges a header only once it has ten bytes, so a short text would seem to be cut short.
                let input = self.decoder.get_mut();
                input.fill_buf()?;
                if input.bytes.iter().zip(MAGIC).any(|(&byte, expected)| byte != expected) {
                    return Err(ErrorKind::InvalidData.into());
                }
                let input = std::mem::take(input);
                self.decoder.reset(input);
                self.place = Place::Within;
            }
            match self.decoder.read(output)? {
                0 => self.place = Place::After,
                count => return Ok(count),
            }
        }
    }

    fn describe(&self, error: &io::Error) -> String {
        let input = self.decoder.get_ref();
        let offset = input.received - input.bytes.len() as u64;
        match error.kind() {
            ErrorKind::UnexpectedEof => format!("the gzip stream is cut short after {offset} bytes"),
            _ if self.place == Place::Before => format!("invalid gzip header at offset {offset}"),
            _ => format!("{error}, before offset {offset}"),
        }
    }
}

impl Display for Gunzip {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.inner.source().fmt(formatter)
    }
}

impl ByteSource for Gunzip {
    fn traits(&self) -> SourceTraits {
        let depth = self.inner.source().traits().depth + 1;
        SourceTraits { may_have_mark: true, limit: MAX_READ_BYTES, depth, ..SourceTraits::default() }
    }

    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        let state = &mut *self.state.lock();
        let start = bytes.len();
        reserve_chunk(bytes);
        for _ in 0..INPUTS_BEFORE_YIELD {
            if let Some(damage) = &state.damage {
                return Poll::Ready(Err(errors::invalid_value(damage)));
            }
            bytes.extend_from_slice(&[0; CHUNK_BYTES]);
            let outcome = state.decompress(&mut bytes[start..]);
            bytes.truncate(start + outcome.as_ref().unwrap_or(&0));
            match outcome {
                Ok(count) => {
                    let skipped = count.min(state.to_skip as usize);
                    bytes.drain(start..start + skipped);
                    state.to_skip -= skipped as u64;
                    state.position += (count - skipped) as u64;
                    if count == 0 || skipped < count {
                        return Poll::Ready(Ok(count - skipped));
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    state.decoder.get_mut().receive(ready!(self.inner.poll_chunk(context))?);
                }
                Err(error) => state.damage = Some(state.describe(&error)),
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    fn offset(&self) -> Option<u64> {
        self.start.map(|_| self.state.lock().position)
    }

    fn start_at(&self, offset: u64) {
        let mut state = self.state.lock();
        state.position = offset;
        state.to_skip = offset;
    }

    fn close(&self) {
        self.inner.close();
    }
}

/// Makes room for a chunk. A buffer that grows is copied, and the copies that it leaves behind are freed late. So a
/// large one goes straight to its final size, which takes memory only as it fills.
fn reserve_chunk(bytes: &mut Vec<u8>) {
    if bytes.capacity() - bytes.len() < CHUNK_BYTES && bytes.len() > MAX_READ_BYTES / 16 {
        bytes.reserve_exact((MAX_READ_BYTES + 2 * CHUNK_BYTES).saturating_sub(bytes.len()));
    }
}

impl Input {
    fn receive(&mut self, chunk: Vec<u8>) {
        self.has_ended = chunk.is_empty();
        self.received += chunk.len() as u64;
        self.bytes = chunk.into();
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.bytes.read(buffer)
    }
}

impl BufRead for Input {
    /// The last byte is given by itself. A decoder may take all that it is given while it still holds output, which it
    /// hands over only when it is next given input, and before it takes any of that. So by the time that it has taken
    /// the last byte and has to wait, it holds back nothing that the peer has flushed.
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.bytes.is_empty() && !self.has_ended {
            return Err(ErrorKind::WouldBlock.into());
        }
        let most = self.bytes.len().saturating_sub(1).max(1);
        let bytes = self.bytes.fill_buf()?;
        Ok(&bytes[..most.min(bytes.len())])
    }

    fn consume(&mut self, count: usize) {
        self.bytes.consume(count);
    }
}
