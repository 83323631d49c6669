//! The client: it makes requests, follows redirects, and repeats a request that an old connection has lost.

use std::io;
use std::sync::Arc;

use http::header::{self, HeaderMap, HeaderValue};
use http::{Response, StatusCode};
use hyper::body::Incoming;
use tungstenite::protocol::Role;

use super::codings;
use super::download::{BodySource, Download};
use super::exchange::Exchange;
use super::idle::IdleConnections;
use super::request::Request;
use super::stream::ClientStream;
use super::websocket::{WebSocket, handshake};
use crate::failure::{Failure, Fallible};
use crate::io::errors;
use crate::io::net::Network;
use crate::io::reader::AnyReader;

/// A body up to this size fits in the buffers of a socket, so a server can send it without the client reading it.
const MAX_BUFFERED_BYTES: u64 = 32 << 10;

pub struct Client {
    network: Network,
    idle: Arc<IdleConnections>,
}

/// The last response to a request, with the URL that it came from.
pub struct Reply<B> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: B,
    pub url: String,
}

impl Client {
    pub(in crate::io) fn new(network: Network) -> Client {
        Client { idle: Arc::new(IdleConnections::new(network.clock())), network }
    }

    pub(crate) fn close_idle_connections(&self) {
        self.idle.close_all();
    }

    /// Returns the response with its whole body.
    pub async fn fetch(
        self: Arc<Self>,
        mut request: Request,
        redirects: usize,
        max_body: usize,
    ) -> Fallible<Reply<Vec<u8>>> {
        let fetching = async {
            let Reply { status, headers, body, url } = self.follow(&mut request, redirects).await?;
            Ok(Reply { status, headers, body: body.collect(max_body).await?, url })
        };
        fetching.await.map_err(|error| failure(&request, &error))
    }

    /// Returns the response at its head, with a reader of its body.
    pub async fn open(self: Arc<Self>, mut request: Request, redirects: usize) -> Fallible<Reply<AnyReader>> {
        let depth = request.body_depth();
        let opening = async {
            let Reply { status, headers, mut body, url } = self.follow(&mut request, redirects).await?;
            // A script may never read a short answer, and the upload moves only while something polls it.
            if body.stated_length().is_some_and(|length| length <= MAX_BUFFERED_BYTES) {
                body.finish_sending().await?;
            }
            Ok(Reply { status, headers, body: AnyReader::new(BodySource::new(body, url.clone(), depth)), url })
        };
        opening.await.map_err(|error| failure(&request, &error))
    }

    /// Opens a WebSocket on a connection of its own. A redirect is a refusal like any other status.
    pub async fn connect(self: Arc<Self>, mut request: Request) -> Fallible<WebSocket> {
        let opening = async {
            handshake::add_request_headers(&self.network, &mut request.headers)?;
            let (exchange, response) = self.send_on_new_connection(&mut request).await?;
            handshake::check_response(&request.headers, response.status(), response.headers())?;
            Ok(exchange.into_upgraded_stream().await)
        };
        let (stream, unread) = opening.await.map_err(|error| errors::cannot("connect to", &request.url, &error))?;
        Ok(WebSocket::new(Box::new(stream), Role::Client, &unread, request.url.into()))
    }

    /// Returns the first response that is not followed. With no redirects allowed, that may be a redirect.
    async fn follow(&self, request: &mut Request, redirects: usize) -> io::Result<Reply<Download>> {
        request.probe_body().await?;
        for _ in 0..=redirects {
            let (exchange, response) = self.send(request).await?;
            let (head, incoming) = response.into_parts();
            let (status, mut headers) = (head.status, head.headers);
            let mut body = Download::new(exchange, incoming, self.idle.clone(), request.url.origin());
            if let Some(location) = redirect_location(status, &headers)
                && redirects > 0
                && request.may_follow(status)
            {
                body.discard().await;
                request.redirect(status, location)?;
                continue;
            }
            if body.stated_length() != Some(0) {
                match codings::take_decoders(status, &mut headers) {
                    Ok(decoders) => body.set_decoders(decoders),
                    Err(error) => {
                        body.discard().await;
                        return Err(error);
                    }
                }
            }
            return Ok(Reply { status, headers, body, url: request.url.to_string() });
        }
        Err(errors::with_code("redirect", format!("the limit on redirects is {redirects}")))
    }

    async fn send(&self, request: &mut Request) -> io::Result<(Exchange, Response<Incoming>)> {
        if let Some(stream) = self.idle.take(&request.url.origin()) {
            let mut exchange = Exchange::new(stream).await?;
            // The server may have closed the connection just now.
            let response = exchange.send(request.message()?).await;
            if response.is_ok() || !request.may_be_repeated() {
                return Ok((exchange, response?));
            }
        }
        self.send_on_new_connection(request).await
    }

    async fn send_on_new_connection(&self, request: &mut Request) -> io::Result<(Exchange, Response<Incoming>)> {
        let message = request.message()?;
        let mut exchange = Exchange::new(ClientStream::open(&self.network, &request.url).await?).await?;
        let response = exchange.send(message).await?;
        Ok((exchange, response))
    }
}

fn redirect_location(status: StatusCode, headers: &HeaderMap) -> Option<&HeaderValue> {
    let is_redirect = matches!(status.as_u16(), 301..=303 | 307 | 308);
    headers.get(header::LOCATION).filter(|location| is_redirect && !location.is_empty())
}

fn failure(request: &Request, error: &io::Error) -> Failure {
    errors::cannot(request.method.as_str(), &request.url, error)
}
