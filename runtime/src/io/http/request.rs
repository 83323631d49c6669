//! A request of the client, and how a redirect changes it.

use std::borrow::Cow;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, StatusCode};
use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};
use url::{Position, Url};

use super::message::body_bytes;
use super::upload::{RequestBody, StreamedBody};
use super::urls;
use crate::failure::{Failure, Fallible};
use crate::io::errors;
use crate::io::reader::AnyReader;
use crate::value::{Handle, Text};

const USER_AGENT: &str = concat!("kl/", env!("CARGO_PKG_VERSION"));

pub struct Request {
    pub(super) method: Method,
    /// The URL never holds credentials, so messages can show it.
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    /// The body is `None` once a streamed one has been handed to a connection.
    body: Option<RequestBody>,
}

impl Request {
    pub fn new(method: &str, url: &str, headers: HeaderMap, body: &Text) -> Fallible<Request> {
        Request::for_http(method, url, headers, RequestBody::Whole(body_bytes(body)))
    }

    /// Returns a request whose body comes from a reader, and has the length of any `content-length` in `headers`.
    pub fn streamed(method: &str, url: &str, headers: HeaderMap, reader: Handle<AnyReader>) -> Fallible<Request> {
        let body = StreamedBody::new(reader, stated_length(&headers)?)?;
        Request::for_http(method, url, headers, RequestBody::Streamed(body))
    }

    fn for_http(method: &str, url: &str, mut headers: HeaderMap, body: RequestBody) -> Fallible<Request> {
        let method = method.parse().map_err(|_| Failure::new("value", format!("{method:?} is not an HTTP method")))?;
        let parsed = urls::parse(url)?;
        if !is_http(&parsed) {
            return Err(urls::refuse(url, "does not start with http:// or https://"));
        }
        // A range of a compressed body could not be decompressed.
        if !headers.contains_key(header::RANGE) {
            headers.entry(header::ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
        }
        Ok(Request::of_parts(method, parsed, headers, body))
    }

    /// Returns the request that opens a WebSocket.
    pub fn for_websocket(url: &str, headers: HeaderMap) -> Fallible<Request> {
        let parsed = urls::parse(url)?;
        if !matches!(parsed.scheme(), "ws" | "wss") {
            return Err(urls::refuse(url, "does not start with ws:// or wss://"));
        }
        Ok(Request::of_parts(Method::GET, parsed, headers, RequestBody::EMPTY))
    }

    fn of_parts(method: Method, url: Url, mut headers: HeaderMap, body: RequestBody) -> Request {
        // The body alone decides how it is framed.
        headers.remove(header::CONTENT_LENGTH);
        headers.remove(header::TRANSFER_ENCODING);
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        let mut request = Request { method, url, headers, body: Some(body) };
        request.move_credentials();
        request
    }

    /// Moves a name and a password from the URL to a header.
    fn move_credentials(&mut self) {
        if !self.url.username().is_empty() || self.url.password().is_some() {
            let pair = format!("{}:{}", self.url.username(), self.url.password().unwrap_or_default());
            let basic = format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))));
            self.headers.entry(header::AUTHORIZATION).or_insert(basic.try_into().expect("base64 is printable"));
            // Neither setter can fail for a URL that has a host.
            _ = self.url.set_username("");
            _ = self.url.set_password(None);
        }
    }

    /// Returns the number of readers behind the body.
    pub(super) fn body_depth(&self) -> usize {
        self.body.as_ref().map_or(0, RequestBody::depth)
    }

    /// Finds out whether a streamed body is empty, where the head depends on that. A head with a length of zero is a
    /// whole request, and many servers refuse a GET in chunks, as a proxy would otherwise send it.
    pub(super) async fn probe_body(&mut self) -> io::Result<()> {
        let expects_body = expects_body(&self.method);
        match &mut self.body {
            Some(body) if body.length().map_or(!expects_body, |length| length == 0) => body.probe().await,
            _ => Ok(()),
        }
    }

    /// Returns whether the request can be sent again, and does no harm twice.
    pub(super) fn may_be_repeated(&self) -> bool {
        self.method.is_idempotent() && self.body.is_some()
    }

    /// Returns whether a redirect with this status can be followed, which may need the body again.
    pub(super) fn may_follow(&self, status: StatusCode) -> bool {
        redirect_becomes_get(status, &self.method) || self.body.is_some()
    }

    /// Returns the message to send. A streamed body moves into it.
    pub(super) fn message(&mut self) -> io::Result<http::Request<RequestBody>> {
        let body = match &self.body {
            Some(RequestBody::Whole(bytes)) => RequestBody::Whole(bytes.clone()),
            _ => self.body.take().expect("a streamed body is not sent twice"),
        };
        let length = body.length();
        let mut message = http::Request::new(body);
        *message.method_mut() = self.method.clone();
        *message.uri_mut() =
            self.url[Position::BeforePath..Position::AfterQuery].parse().map_err(errors::invalid_value)?;
        let host = self.url[Position::BeforeHost..Position::AfterPort].parse().map_err(errors::invalid_value)?;
        let headers = message.headers_mut();
        headers.insert(header::HOST, host);
        headers.extend(self.headers.clone());
        if let Some(length) = length.filter(|_| expects_body(&self.method)) {
            // hyper leaves the length out for an empty body, which some servers refuse.
            headers.insert(header::CONTENT_LENGTH, length.into());
        } else if length.is_none() {
            // hyper would drop the body of a GET that does not ask for chunks.
            headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        Ok(message)
    }

    /// Changes into the request that a redirect asks for, as a browser would.
    pub(super) fn redirect(&mut self, status: StatusCode, location: &HeaderValue) -> io::Result<()> {
        let location = location_text(location);
        let target = self.url.join(&location).ok().filter(is_http);
        let mut target = target.ok_or_else(|| {
            errors::with_code("redirect", format!("it redirects to {location:?}, which is no HTTP URL"))
        })?;
        if target.origin() != self.url.origin() {
            for name in [header::AUTHORIZATION, header::PROXY_AUTHORIZATION, header::COOKIE, header::HOST] {
                self.headers.remove(name);
            }
        }
        if redirect_becomes_get(status, &self.method) {
            self.method = Method::GET;
            self.body = Some(RequestBody::EMPTY);
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_ENCODING);
        }
        // By RFC 9110 section 10.2.2, a location without a fragment inherits that of the request.
        if target.fragment().is_none() {
            target.set_fragment(self.url.fragment());
        }
        self.url = target;
        self.move_credentials();
        Ok(())
    }
}

fn stated_length(headers: &HeaderMap) -> Fallible<Option<u64>> {
    let Some(value) = headers.get(header::CONTENT_LENGTH) else { return Ok(None) };
    let length =
        value.to_str().ok().and_then(|text| text.parse::<i64>().ok()).and_then(|length| u64::try_from(length).ok());
    length
        .map(Some)
        .ok_or_else(|| Failure::new("value", format!("the `content-length` {value:?} is not a number of bytes")))
}

fn expects_body(method: &Method) -> bool {
    [Method::POST, Method::PUT, Method::PATCH].contains(method)
}

fn redirect_becomes_get(status: StatusCode, method: &Method) -> bool {
    match status {
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => method == Method::POST,
        StatusCode::SEE_OTHER => method != Method::HEAD,
        _ => false,
    }
}

/// A location that is not UTF-8 has its bytes escaped, so that the server gets back those that it sent.
fn location_text(location: &HeaderValue) -> Cow<'_, str> {
    match std::str::from_utf8(location.as_bytes()) {
        Ok(text) => text.into(),
        Err(_) => percent_encode(location.as_bytes(), CONTROLS).into(),
    }
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}
