//! The client: it makes requests, follows redirects, and repeats a request that an old connection has lost.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, Response, StatusCode};
use hyper::body::Incoming;
use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};
use tungstenite::protocol::Role;
use url::{Position, Url};

use super::exchange::Exchange;
use super::idle::IdleConnections;
use super::message::{FullBody, body_bytes};
use super::stream::ClientStream;
use super::websocket::{WebSocket, handshake};
use super::{codings, urls};
use crate::failure::{Failure, Fallible};
use crate::io::errors;
use crate::io::net::Network;
use crate::value::Text;

const MAX_REDIRECTS: usize = 10;

const USER_AGENT: &str = concat!("kl/", env!("CARGO_PKG_VERSION"));

pub struct Client {
    network: Network,
    idle: IdleConnections,
}

pub struct Request {
    method: Method,
    /// The URL never holds credentials, so messages can show it.
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

/// The last response to a request, with its whole body and the URL that it came from.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub url: String,
}

impl Request {
    pub fn new(method: &str, url: &str, mut headers: HeaderMap, body: &Text) -> Fallible<Request> {
        let method = method.parse().map_err(|_| Failure::new("value", format!("{method:?} is not an HTTP method")))?;
        let parsed = urls::parse(url)?;
        if !is_http(&parsed) {
            return Err(Failure::new("value", format!("{url:?} does not start with http:// or https://")));
        }
        // A range of a compressed body could not be decompressed.
        if !headers.contains_key(header::RANGE) {
            headers.entry(header::ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
        }
        Ok(Request::of_parts(method, parsed, headers, body_bytes(body)))
    }

    /// Returns the request that opens a WebSocket.
    pub fn for_websocket(url: &str, headers: HeaderMap) -> Fallible<Request> {
        let parsed = urls::parse(url)?;
        if !matches!(parsed.scheme(), "ws" | "wss") {
            return Err(Failure::new("value", format!("{url:?} does not start with ws:// or wss://")));
        }
        Ok(Request::of_parts(Method::GET, parsed, headers, Bytes::new()))
    }

    fn of_parts(method: Method, url: Url, mut headers: HeaderMap, body: Bytes) -> Request {
        // The body alone decides how it is framed.
        headers.remove(header::CONTENT_LENGTH);
        headers.remove(header::TRANSFER_ENCODING);
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        let mut request = Request { method, url, headers, body };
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

    fn message(&self) -> io::Result<http::Request<FullBody>> {
        let mut message = http::Request::new(FullBody(self.body.clone()));
        *message.method_mut() = self.method.clone();
        *message.uri_mut() =
            self.url[Position::BeforePath..Position::AfterQuery].parse().map_err(errors::invalid_value)?;
        let host = self.url[Position::BeforeHost..Position::AfterPort].parse().map_err(errors::invalid_value)?;
        let headers = message.headers_mut();
        headers.insert(header::HOST, host);
        headers.extend(self.headers.clone());
        if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) {
            // hyper leaves the length out for an empty body, which some servers refuse.
            headers.insert(header::CONTENT_LENGTH, self.body.len().into());
        }
        Ok(message)
    }

    /// Changes into the request that a redirect asks for, as a browser would.
    fn redirect(&mut self, status: StatusCode, location: &HeaderValue) -> io::Result<()> {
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
            self.body = Bytes::new();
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

impl Client {
    pub(in crate::io) fn new(network: Network) -> Client {
        Client { network, idle: IdleConnections::default() }
    }

    pub(in crate::io) fn close_idle_connections(&self) {
        self.idle.close_all();
    }

    pub async fn fetch(self: Arc<Self>, mut request: Request) -> Fallible<Reply> {
        let reply = self.follow(&mut request).await;
        reply.map_err(|error| errors::cannot(request.method.as_str(), &request.url, &error))
    }

    /// Opens a WebSocket on a connection of its own. A redirect is a refusal like any other status.
    pub async fn connect(self: Arc<Self>, mut request: Request) -> Fallible<WebSocket> {
        let opening = async {
            handshake::add_request_headers(&mut request.headers)?;
            let (exchange, response) = self.send_on_new_connection(&request).await?;
            handshake::check_response(&request.headers, response.status(), response.headers())?;
            Ok(exchange.into_upgraded_stream().await)
        };
        let (stream, unread) = opening.await.map_err(|error| errors::cannot("connect to", &request.url, &error))?;
        Ok(WebSocket::new(Box::new(stream), Role::Client, &unread, request.url.into()))
    }

    async fn follow(&self, request: &mut Request) -> io::Result<Reply> {
        for _ in 0..=MAX_REDIRECTS {
            let (mut exchange, response) = self.send(request).await?;
            let (mut head, body) = response.into_parts();
            let body = exchange.receive(body).await;
            if body.is_ok()
                && let Some(stream) = exchange.into_idle_stream()
            {
                self.idle.keep(request.url.origin(), stream);
            }
            match (head.status.as_u16(), head.headers.get(header::LOCATION)) {
                // The body of a redirect is not used, so an error in it does not matter.
                (301..=303 | 307 | 308, Some(location)) if !location.is_empty() => {
                    request.redirect(head.status, location)?;
                }
                _ => {
                    let body = codings::decompress(&self.network.pool, head.status, &mut head.headers, body?).await?;
                    return Ok(Reply {
                        status: head.status,
                        headers: head.headers,
                        body,
                        url: request.url.to_string(),
                    });
                }
            }
        }
        Err(errors::with_code("redirect", format!("there were more than {MAX_REDIRECTS} redirects")))
    }

    async fn send(&self, request: &Request) -> io::Result<(Exchange, Response<Incoming>)> {
        if let Some(stream) = self.idle.take(&request.url.origin()) {
            let mut exchange = Exchange::new(stream).await?;
            // The server may have closed the connection just now. Only a request that does no harm twice is repeated.
            let response = exchange.send(request.message()?).await;
            if response.is_ok() || !request.method.is_idempotent() {
                return Ok((exchange, response?));
            }
        }
        self.send_on_new_connection(request).await
    }

    async fn send_on_new_connection(&self, request: &Request) -> io::Result<(Exchange, Response<Incoming>)> {
        let message = request.message()?;
        let mut exchange = Exchange::new(ClientStream::open(&self.network, &request.url).await?).await?;
        let response = exchange.send(message).await?;
        Ok((exchange, response))
    }
}
