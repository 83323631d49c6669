//! Turns what a handler returns into a response for hyper, and settles what becomes of a body that it has left unread.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, DATE, HeaderMap, HeaderValue, TRANSFER_ENCODING};
use http::{Response, StatusCode, Version};

use super::driver::{Driver, Framing, Outgoing};
use super::response_body::{BodyPipe, ResponseBody};
use super::state::{ServerStream, stop_protocol};
use crate::failure::{Failure, Fallible};
use crate::io::clock::Clock;
use crate::io::http::message::{FullBody, body_bytes};
use crate::value::Text;

impl Driver {
    pub(super) fn respond(&mut self, status: i64, mut headers: HeaderMap, body: &Text) -> Fallible<()> {
        let status = final_status(status)?;
        // The body alone decides how it is framed, unless it is left out in answer to HEAD.
        let stated = remove_framing(&mut headers).as_ref().and_then(parse_length);
        // hyper leaves out the body of a 204 or a 304, and RFC 9110 section 15.3.6 forbids that of a 205 too.
        let may_have_body = status != StatusCode::RESET_CONTENT;
        let body = if may_have_body { body_bytes(body) } else { Bytes::new() };
        if let Some(length) = stated
            && may_have_body
            && body.is_empty()
            && self.is_head
        {
            headers.insert(CONTENT_LENGTH, length.into());
        }
        self.close_if_body_is_unwanted(&mut headers);
        self.end_request_body();
        self.store_response(status, headers, ResponseBody::Full(FullBody(body)));
        Ok(())
    }

    /// Returns the pipe for the body, or `None` if the response is complete without one.
    pub(super) fn begin_stream(&mut self, code: i64, mut headers: HeaderMap) -> Fallible<Option<Arc<BodyPipe>>> {
        let status = final_status(code)?;
        let length = headers.get(CONTENT_LENGTH).map(stated_length).transpose()?;
        if self.is_head || matches!(code, 204 | 205 | 304) || length == Some(0) {
            return self.respond(code, headers, &Text::EMPTY).map(|()| None);
        }
        remove_framing(&mut headers);
        let framing = match length {
            Some(_) => Framing::Length,
            None if self.version == Version::HTTP_10 => Framing::Close,
            None => Framing::Chunks,
        };
        if framing == Framing::Close {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
            self.set_reset_on_close(true);
        }
        match &self.incoming {
            // The stream may read the body, and no `100 Continue` can follow the head.
            Some(body) if status.is_success() => body.ask(),
            _ => self.close_if_body_is_unwanted(&mut headers),
        }
        let pipe = Arc::new(BodyPipe::new(length));
        self.outgoing = Some(Outgoing { pipe: pipe.clone(), framing, has_seen_input_end: false });
        let body = ResponseBody::Streamed(pipe.clone(), self.state.clone());
        self.store_response(status, headers, body);
        Ok(Some(pipe))
    }

    /// Ends the streamed response, and with it the connection unless hyper has taken the whole body.
    pub(super) fn end_stream(&mut self) {
        let Some(outgoing) = self.outgoing.take() else { return };
        self.end_request_body();
        if !outgoing.pipe.disconnect() {
            self.cut();
        }
        self.state.lock().needs_probe = false;
    }

    /// Takes the connection from hyper, with the bytes that it has read ahead. The result is `None` if the client has
    /// left.
    pub(super) fn take_stream(&mut self) -> Option<(ServerStream, Bytes)> {
        self.end_request_body();
        self.discarding = None;
        self.state.lock().waiting_since = None;
        self.protocol.take().map(stop_protocol)
    }

    /// Answers a request that is not fit for the handler, and has the connection closed.
    pub(super) fn refuse(&self, status: StatusCode) {
        let headers = HeaderMap::from_iter([(CONNECTION, HeaderValue::from_static("close"))]);
        self.store_response(status, headers, ResponseBody::Full(FullBody(Bytes::new())));
    }

    fn store_response(&self, status: StatusCode, mut headers: HeaderMap, body: ResponseBody) {
        if self.state.clock().is_virtual() {
            // A map that is full goes without a date.
            _ = headers.try_entry(DATE).map(|entry| entry.or_try_insert_with(|| date(self.state.clock())));
        }
        let mut response = Response::new(body);
        // Unless the response has the client's version, hyper adds `keep-alive` to the header.
        if self.version == Version::HTTP_10 && headers.get(CONNECTION).is_some_and(|value| value == "close") {
            *response.version_mut() = Version::HTTP_10;
        }
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        self.state.lock().response = Some(response);
    }

    fn close_if_body_is_unwanted(&self, headers: &mut HeaderMap) {
        if self.incoming.as_ref().is_some_and(|body| !body.is_worth_discarding()) {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
    }

    /// Takes a streamed body away from its reader. hyper closes the connection if the rest of it is not discarded.
    fn end_request_body(&mut self) {
        if let Some(body) = &self.incoming {
            let discards = body.is_worth_discarding();
            self.discarding = body.take_rest().filter(|_| discards);
            self.state.lock().waiting_since = None;
        }
    }
}

/// Returns the head of the response that switches protocols. hyper could give up the connection before it has sent one.
pub(super) fn switching_head(mut headers: HeaderMap) -> Vec<u8> {
    remove_framing(&mut headers);
    let mut head = b"HTTP/1.1 101 Switching Protocols\r\n".to_vec();
    for (name, value) in &headers {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head
}

fn date(clock: &Clock) -> HeaderValue {
    let time = UNIX_EPOCH + Duration::from_millis(clock.unix_ms() as u64);
    httpdate::fmt_http_date(time).try_into().expect("a date is printable")
}

fn final_status(status: i64) -> Fallible<StatusCode> {
    let code = u16::try_from(status).ok().filter(|code| (200..600).contains(code));
    let invalid = || Failure::new("value", format!("the status of a response is from 200 to 599, and {status} is not"));
    code.and_then(|code| StatusCode::from_u16(code).ok()).ok_or_else(invalid)
}

/// Removes the headers that hyper writes from what it knows of the body, and returns `content-length`.
fn remove_framing(headers: &mut HeaderMap) -> Option<HeaderValue> {
    headers.remove(TRANSFER_ENCODING);
    headers.remove(CONTENT_LENGTH)
}

fn parse_length(value: &HeaderValue) -> Option<u64> {
    value.to_str().ok()?.parse().ok()
}

fn stated_length(value: &HeaderValue) -> Fallible<u64> {
    let invalid =
        || Failure::new("value", format!("the `content-length` of a stream is a number, and {value:?} is not"));
    parse_length(value).ok_or_else(invalid)
}
