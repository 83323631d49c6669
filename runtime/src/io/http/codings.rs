//! Undoes the compression of a response's body, a chunk at a time.

use std::io::{self, ErrorKind, Read};
use std::task::Poll;

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::StatusCode;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, HeaderMap, HeaderName, TRANSFER_ENCODING};

use super::message::list_items;
use crate::io::errors;
use crate::io::gunzip::Input;

/// Each coding may expand to the largest body, so this bounds the work that one response can ask for.
const MAX_CODINGS: usize = 5;

/// The most bytes that one step gives. More saves calls, and holds up the worker for longer.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
}

/// Undoes one coding. It is given input when it asks for it, and so never waits.
pub(super) struct Decoder {
    state: State,
    bytes_decoded: u64,
}

enum State {
    /// The first two bytes, which tell the forms of `deflate` apart, have yet to come.
    Starting(Coding, Input),
    Gzip(MultiGzDecoder<Input>),
    Zlib(ZlibDecoder<Input>),
    Deflate(DeflateDecoder<Input>),
    /// The compressed data has ended. Any input after it is dropped, but must still arrive whole.
    Ended(Input),
}

/// Returns the decoders for a body that is not empty, in the order in which its bytes pass through them, and removes the
/// headers that describe the compressed body. A header that names an unknown coding stays, and the body stays as that
/// header describes it. A part of a compressed whole also stays as it is.
pub(super) fn take_decoders(status: StatusCode, headers: &mut HeaderMap) -> io::Result<Vec<Decoder>> {
    let mut decoders = Vec::new();
    for name in [TRANSFER_ENCODING, CONTENT_ENCODING] {
        let Some(codings) = known_codings(headers, &name) else { break };
        let is_part = name == CONTENT_ENCODING && status == StatusCode::PARTIAL_CONTENT && !covers_all(headers);
        if codings.is_empty() || is_part {
            continue;
        }
        if codings.len() > MAX_CODINGS {
            return Err(errors::with_code("protocol", format!("the body is packed more than {MAX_CODINGS} times")));
        }
        decoders.extend(codings.into_iter().rev().map(Decoder::new));
        headers.remove(name);
        headers.remove(CONTENT_LENGTH);
    }
    Ok(decoders)
}

/// Returns whether `content-range` runs from the first byte to the last.
fn covers_all(headers: &HeaderMap) -> bool {
    let range = headers.get(CONTENT_RANGE).and_then(|range| range.to_str().ok()).unwrap_or_default();
    let Some((last, length)) = range.strip_prefix("bytes 0-").and_then(|rest| rest.split_once('/')) else {
        return false;
    };
    matches!((last.parse::<u64>(), length.parse::<u64>()), (Ok(last), Ok(length)) if length.checked_sub(1) == Some(last))
}

/// Returns the codings in the order in which they were applied, unless one is unknown.
fn known_codings(headers: &HeaderMap, name: &HeaderName) -> Option<Vec<Coding>> {
    let mut codings = Vec::new();
    for item in list_items(headers, name) {
        match &*item.to_ascii_lowercase() {
            b"gzip" | b"x-gzip" => codings.push(Coding::Gzip),
            b"deflate" => codings.push(Coding::Deflate),
            // hyper has undone the chunks, and the other two change nothing.
            b"chunked" | b"identity" | b"none" => {}
            _ => return None,
        }
    }
    Some(codings)
}

impl Decoder {
    fn new(coding: Coding) -> Decoder {
        Decoder { state: State::Starting(coding, Input::default()), bytes_decoded: 0 }
    }

    pub(super) fn bytes_decoded(&self) -> u64 {
        self.bytes_decoded
    }

    /// Adds a chunk to the input, or with `None` ends it.
    pub(super) fn add_input(&mut self, chunk: Option<Bytes>) {
        match chunk {
            Some(chunk) => self.input().bytes.extend(&chunk[..]),
            None => self.input().has_ended = true,
        }
    }

    /// Returns the next chunk, or `None` at the end. It is pending if it needs more input.
    pub(super) fn decode(&mut self) -> Poll<io::Result<Option<Bytes>>> {
        let (name, decoder): (_, &mut dyn Read) = match &mut self.state {
            State::Starting(_, input) if input.bytes.len() < 2 && !input.has_ended => return Poll::Pending,
            State::Starting(coding, input) => {
                self.state = coding.start(std::mem::take(input));
                return self.decode();
            }
            State::Ended(input) => {
                input.bytes.clear();
                return if input.has_ended { Poll::Ready(Ok(None)) } else { Poll::Pending };
            }
            State::Gzip(decoder) => ("gzip", decoder),
            State::Zlib(decoder) => ("deflate", decoder),
            State::Deflate(decoder) => ("deflate", decoder),
        };
        let mut chunk = vec![0; CHUNK_BYTES];
        match decoder.read(&mut chunk) {
            Ok(0) => {
                self.state = State::Ended(std::mem::take(self.input()));
                self.decode()
            }
            Ok(count) => {
                self.bytes_decoded += count as u64;
                chunk.truncate(count);
                Poll::Ready(Ok(Some(chunk.into())))
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
            Err(error) => Poll::Ready(Err(errors::with_code("protocol", format!("the body is not {name}: {error}")))),
        }
    }

    fn input(&mut self) -> &mut Input {
        match &mut self.state {
            State::Starting(_, input) | State::Ended(input) => input,
            State::Gzip(decoder) => decoder.get_mut(),
            State::Zlib(decoder) => decoder.get_mut(),
            State::Deflate(decoder) => decoder.get_mut(),
        }
    }
}

impl Coding {
    fn start(self, mut input: Input) -> State {
        let is_zlib = has_zlib_header(input.bytes.make_contiguous());
        match self {
            _ if input.bytes.is_empty() => State::Ended(input),
            Coding::Gzip => State::Gzip(MultiGzDecoder::new(input)),
            Coding::Deflate if is_zlib => State::Zlib(ZlibDecoder::new(input)),
            // Some servers leave out the zlib wrapper that the name calls for.
            Coding::Deflate => State::Deflate(DeflateDecoder::new(input)),
        }
    }
}

/// By RFC 1950, the first two bytes name the method 8, and are a multiple of 31.
fn has_zlib_header(encoded: &[u8]) -> bool {
    encoded.first_chunk().is_some_and(|&header: &[u8; 2]| header[0] & 0xf == 8 && u16::from_be_bytes(header) % 31 == 0)
}
