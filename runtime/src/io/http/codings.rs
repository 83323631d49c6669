//! Undoes the compression of a response's body.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::StatusCode;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, HeaderMap, HeaderName, TRANSFER_ENCODING};

use super::message::{MAX_BODY_BYTES, body_too_large, list_items};
use crate::io::errors;
use crate::io::pool::Pool;

/// Each coding may expand to the largest body, so this bounds the work that one response can ask for.
const MAX_CODINGS: usize = 5;

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
}

/// Returns the plain body, and removes the headers that described the compressed one. A header that names an unknown
/// coding stays, and the body stays as that header describes it. A part of a compressed whole also stays as it is.
pub(super) async fn decompress(
    pool: &Pool,
    status: StatusCode,
    headers: &mut HeaderMap,
    mut body: Vec<u8>,
) -> io::Result<Vec<u8>> {
    for name in [TRANSFER_ENCODING, CONTENT_ENCODING] {
        let Some(codings) = known_codings(headers, &name) else { break };
        let is_part = name == CONTENT_ENCODING && status == StatusCode::PARTIAL_CONTENT && !covers_all(headers, &body);
        if codings.is_empty() || body.is_empty() || is_part {
            continue;
        }
        if codings.len() > MAX_CODINGS {
            return Err(errors::with_code("protocol", format!("the body is packed more than {MAX_CODINGS} times")));
        }
        body = pool.run(move || codings.iter().try_rfold(body, |body, coding| coding.decode(&body))).await?;
        headers.remove(name);
        headers.remove(CONTENT_LENGTH);
    }
    Ok(body)
}

fn covers_all(headers: &HeaderMap, body: &[u8]) -> bool {
    let whole = format!("/{}", body.len());
    headers.get(CONTENT_RANGE).is_some_and(|range| range.as_bytes().ends_with(whole.as_bytes()))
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

impl Coding {
    fn decode(self, encoded: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Coding::Gzip => read_whole("gzip", MultiGzDecoder::new(encoded)),
            Coding::Deflate if has_zlib_header(encoded) => read_whole("deflate", ZlibDecoder::new(encoded)),
            // Some servers leave out the zlib wrapper that the name calls for.
            Coding::Deflate => read_whole("deflate", DeflateDecoder::new(encoded)),
        }
    }
}

/// By RFC 1950, the first two bytes name the method 8, and are a multiple of 31.
fn has_zlib_header(encoded: &[u8]) -> bool {
    encoded.first_chunk().is_some_and(|&header: &[u8; 2]| header[0] & 0xf == 8 && u16::from_be_bytes(header) % 31 == 0)
}

fn read_whole(name: &str, decoder: impl Read) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    let outcome = decoder.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut body);
    outcome.map_err(|error| errors::with_code("protocol", format!("the body is not {name}: {error}")))?;
    if body.len() > MAX_BODY_BYTES { Err(body_too_large()) } else { Ok(body) }
}
