//! The client: it follows redirects, unpacks gzip, and keeps connections for the next request.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, Response, StatusCode};
use hyper::body::Incoming;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use url::{Origin, Position, Url};

use super::link::{Link, body_too_large};
use super::message::{MAX_BODY_BYTES, Whole};
use super::urls;
use crate::failure::{Failure, Fallible};
use crate::io::fault;
use crate::io::poller::Sources;
use crate::io::pool::blocking;

const MAX_REDIRECTS: usize = 10;

/// More idle connections save handshakes after a wide burst, and hold more descriptors.
const MAX_IDLE: usize = 128;

/// An older connection is not used again, since its server may be about to close it.
const MAX_IDLE_TIME: Duration = Duration::from_secs(20);

const USER_AGENT: &str = concat!("kl/", env!("CARGO_PKG_VERSION"));

pub struct Client {
    sources: Arc<Sources>,
    /// Oldest first.
    idle: Mutex<VecDeque<(Origin, Instant, Link)>>,
}

pub struct Request {
    method: Method,
    /// It never holds credentials, so messages can show it.
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub url: String,
}

impl Request {
    pub fn new(method: &str, url: &str, mut headers: HeaderMap, body: &[u8]) -> Fallible<Request> {
        let method = method.parse().map_err(|_| Failure::new("value", format!("{method:?} is not an HTTP method")))?;
        let parsed = urls::parse(url)?;
        if !is_http(&parsed) {
            return Err(Failure::new("value", format!("{url:?} does not start with http:// or https://")));
        }
        // The body alone decides how it is framed.
        headers.remove(header::CONTENT_LENGTH);
        headers.remove(header::TRANSFER_ENCODING);
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        // A range of a packed body could not be unpacked.
        if !headers.contains_key(header::RANGE) {
            headers.entry(header::ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
        }
        let mut request = Request { method, url: parsed, headers, body: Bytes::copy_from_slice(body) };
        request.move_credentials();
        Ok(request)
    }

    /// From the URL to a header.
    fn move_credentials(&mut self) {
        if !self.url.username().is_empty() || self.url.password().is_some() {
            let pair = format!("{}:{}", self.url.username(), self.url.password().unwrap_or_default());
            let basic = format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))));
            self.headers.entry(header::AUTHORIZATION).or_insert(basic.try_into().expect("base64 is printable"));
            // Neither can fail for a URL that has a host.
            _ = (self.url.set_username(""), self.url.set_password(None));
        }
    }

    fn message(&self) -> io::Result<http::Request<Whole>> {
        let mut message = http::Request::new(Whole(self.body.clone()));
        *message.method_mut() = self.method.clone();
        *message.uri_mut() = self.url[Position::BeforePath..Position::AfterQuery].parse().map_err(fault::unfit)?;
        let host = self.url[Position::BeforeHost..Position::AfterPort].parse().map_err(fault::unfit)?;
        let headers = message.headers_mut();
        headers.insert(header::HOST, host);
        headers.extend(self.headers.clone());
        if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) {
            // hyper leaves it out for an empty body, which some servers refuse.
            headers.insert(header::CONTENT_LENGTH, self.body.len().into());
        }
        Ok(message)
    }

    /// Changes into the request that a redirect asks for, as a browser would.
    fn redirect(&mut self, status: StatusCode, location: &HeaderValue) -> io::Result<()> {
        let location = String::from_utf8_lossy(location.as_bytes());
        let target = self.url.join(&location).ok().filter(is_http);
        let target = target
            .ok_or_else(|| fault::coded("redirect", format!("it redirects to {location:?}, which is no HTTP URL")))?;
        if target.origin() != self.url.origin() {
            for name in [header::AUTHORIZATION, header::PROXY_AUTHORIZATION, header::COOKIE, header::HOST] {
                self.headers.remove(name);
            }
        }
        if matches!((status.as_u16(), &self.method), (301 | 302, &Method::POST) | (303, _))
            && self.method != Method::HEAD
        {
            (self.method, self.body) = (Method::GET, Bytes::new());
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_ENCODING);
        }
        self.url = target;
        self.move_credentials();
        Ok(())
    }
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

impl Client {
    pub(in crate::io) fn new(sources: Arc<Sources>) -> Client {
        Client { sources, idle: Mutex::default() }
    }

    pub async fn fetch(self: Arc<Self>, mut request: Request) -> Fallible<Reply> {
        let reply = self.follow(&mut request).await;
        reply.map_err(|error| fault::cannot(request.method.as_str(), &request.url, &error))
    }

    async fn follow(&self, request: &mut Request) -> io::Result<Reply> {
        for _ in 0..=MAX_REDIRECTS {
            let (mut link, response) = self.send(request).await?;
            let (head, body) = response.into_parts();
            let body = link.receive(body).await?;
            self.keep(request.url.origin(), link);
            match (head.status.as_u16(), head.headers.get(header::LOCATION)) {
                (301..=303 | 307 | 308, Some(location)) => request.redirect(head.status, location)?,
                _ => {
                    let reply =
                        Reply { status: head.status, headers: head.headers, body, url: request.url.to_string() };
                    return unpack(reply).await;
                }
            }
        }
        Err(fault::coded("redirect", format!("there were more than {MAX_REDIRECTS} redirects")))
    }

    async fn send(&self, request: &Request) -> io::Result<(Link, Response<Incoming>)> {
        if let Some(mut link) = self.reuse(&request.url.origin()) {
            // The server may have closed the connection just now. Only a request that does no harm twice is repeated.
            let response = link.send(request.message()?).await;
            if response.is_ok() || !request.method.is_idempotent() {
                return Ok((link, response?));
            }
        }
        let message = request.message()?;
        let mut link = Link::open(&self.sources, &request.url).await?;
        let response = link.send(message).await?;
        Ok((link, response))
    }

    fn reuse(&self, origin: &Origin) -> Option<Link> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since, _)| since.elapsed() < MAX_IDLE_TIME);
        let newest = || {
            let position = idle.iter().rposition(|(other, ..)| other == origin)?;
            idle.remove(position).map(|(.., link)| link)
        };
        std::iter::from_fn(newest).find(Link::is_quiet)
    }

    fn keep(&self, origin: Origin, link: Link) {
        if link.is_ready() {
            let mut idle = self.idle.lock();
            if idle.len() == MAX_IDLE {
                idle.pop_front();
            }
            idle.push_back((origin, Instant::now(), link));
        }
    }
}

async fn unpack(mut reply: Reply) -> io::Result<Reply> {
    let encoding = reply.headers.get(header::CONTENT_ENCODING);
    if reply.body.is_empty() || !encoding.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"gzip")) {
        return Ok(reply);
    }
    blocking(move || {
        let mut body = Vec::new();
        let unpacked = MultiGzDecoder::new(&*reply.body).take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut body);
        if unpacked.map_err(|error| fault::coded("protocol", format!("the body is not gzip: {error}")))?
            > MAX_BODY_BYTES
        {
            return Err(body_too_large());
        }
        reply.headers.remove(header::CONTENT_ENCODING);
        reply.headers.remove(header::CONTENT_LENGTH);
        Ok(Reply { body, ..reply })
    })
    .await
}
