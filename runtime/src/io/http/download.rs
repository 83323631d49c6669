//! The body of a response that the client receives. It is read from the connection as it is asked for, whether a script
//! streams it or has it collected.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use hyper::body::{Body, Incoming};
use parking_lot::Mutex;
use url::Origin;

use super::codings::Decoder;
use super::exchange::Exchange;
use super::idle::IdleConnections;
use crate::io::reader::{ByteSource, SourceTraits, append};
use crate::io::{endpoint, errors, gunzip};

/// The chunks that are read or decompressed in a row before other tasks run: their delay against the cost of a pause.
const STEPS_BEFORE_YIELD: usize = 16;

/// A body that is not used is read up to this size. More saves a handshake after a long page, and delays the next request.
const MAX_DISCARDED_BYTES: usize = 256 << 10;

/// A body, of which nothing is read until it is polled. Dropping one before its end closes its connection.
pub(super) struct Download {
    /// The exchange is `None` once the body has arrived and the request has been sent.
    exchange: Option<Exchange>,
    incoming: Incoming,
    idle: Arc<IdleConnections>,
    origin: Origin,
    /// The decoders in the order in which the bytes pass through them.
    decoders: Vec<Decoder>,
    /// The most bytes in the body, both as it arrives and after each decoder.
    limit: u64,
    bytes_received: u64,
}

impl Download {
    pub(super) fn new(exchange: Exchange, incoming: Incoming, idle: Arc<IdleConnections>, origin: Origin) -> Download {
        let exchange = Some(exchange);
        Download { exchange, incoming, idle, origin, decoders: Vec::new(), limit: u64::MAX, bytes_received: 0 }
    }

    pub(super) fn set_decoders(&mut self, decoders: Vec<Decoder>) {
        self.decoders = decoders;
    }

    /// Returns the length of the body as it is sent, if the head states it.
    pub(super) fn stated_length(&self) -> Option<u64> {
        self.incoming.size_hint().exact()
    }

    /// Sends the rest of a request that the server has not turned down.
    pub(super) async fn finish_sending(&mut self) -> io::Result<()> {
        poll_fn(|context| {
            if let Some(exchange) = &mut self.exchange {
                ready!(exchange.poll_sent(context))?;
            }
            self.release_if_done();
            Poll::Ready(Ok(()))
        })
        .await
    }

    /// Returns the whole body. One that is declared to pass the limit is refused before any of it is read.
    pub(super) async fn collect(mut self, limit: usize) -> io::Result<Vec<u8>> {
        self.limit = limit as u64;
        let mut body = Vec::new();
        poll_fn(|context| {
            let mut steps_left = STEPS_BEFORE_YIELD;
            while let Some(chunk) = ready!(self.poll_decoded(context, self.decoders.len(), &mut steps_left))? {
                append(&mut body, &chunk);
            }
            Poll::Ready(Ok(std::mem::take(&mut body)))
        })
        .await
    }

    /// Reads a body that is not used, so that its connection can be kept. An error in it does not matter.
    pub(super) async fn discard(self) {
        _ = self.collect(MAX_DISCARDED_BYTES).await;
    }

    /// Returns the next chunk that has passed through this many of the decoders. No chunk is empty.
    fn poll_decoded(
        &mut self,
        context: &mut Context,
        count: usize,
        steps_left: &mut usize,
    ) -> Poll<io::Result<Option<Bytes>>> {
        while *steps_left > 0 {
            *steps_left -= 1;
            let Some(last) = count.checked_sub(1) else { return self.poll_received(context) };
            if let Poll::Ready(chunk) = self.decoders[last].decode()? {
                self.check_size(self.decoders[last].bytes_decoded())?;
                return Poll::Ready(Ok(chunk));
            }
            let input = ready!(self.poll_decoded(context, last, steps_left))?;
            self.decoders[last].add_input(input);
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    fn poll_received(&mut self, context: &mut Context) -> Poll<io::Result<Option<Bytes>>> {
        self.check_size(self.bytes_received.saturating_add(self.incoming.size_hint().lower()))?;
        let Some(exchange) = &mut self.exchange else { return Poll::Ready(Ok(None)) };
        let Some(chunk) = ready!(exchange.poll_data(context, &mut self.incoming))? else {
            ready!(exchange.poll_sent(context))?;
            self.release();
            return Poll::Ready(Ok(None));
        };
        self.bytes_received += chunk.len() as u64;
        self.release_if_done();
        Poll::Ready(self.check_size(self.bytes_received).map(|()| Some(chunk)))
    }

    fn check_size(&self, size: u64) -> io::Result<()> {
        if size <= self.limit {
            return Ok(());
        }
        let limit = match (self.limit >> 20, self.limit % (1 << 20)) {
            (mib @ 1.., 0) => format!("{mib} MiB"),
            _ => format!("{} bytes", self.limit),
        };
        Err(errors::with_code("too_large", format!("the body of the response passes the limit of {limit}")))
    }

    /// A script that knows the length of a body may never read on to find its end.
    fn release_if_done(&mut self) {
        if self.incoming.is_end_stream() && !self.exchange.as_ref().is_some_and(Exchange::has_more_to_send) {
            self.release();
        }
    }

    fn release(&mut self) {
        if let Some(stream) = self.exchange.take().and_then(Exchange::into_idle_stream) {
            self.idle.keep(self.origin.clone(), stream);
        }
    }
}

/// A download as the source of a script's reader.
pub(super) struct BodySource {
    url: String,
    traits: SourceTraits,
    /// An error takes the place of the download, and every later read repeats it. So a cut body never looks whole.
    download: Mutex<io::Result<Download>>,
    /// The waker of the last read that had to wait, which `close` wakes.
    waker: Mutex<Option<Waker>>,
}

impl BodySource {
    /// `upload_depth` is the number of readers behind the request's body.
    pub(super) fn new(download: Download, url: String, upload_depth: usize) -> BodySource {
        let depth = if download.exchange.as_ref().is_some_and(Exchange::has_more_to_send) { upload_depth } else { 0 };
        let mut traits = SourceTraits { depth, ..SourceTraits::default() };
        if !download.decoders.is_empty() {
            traits.limit = gunzip::MAX_READ_BYTES;
        }
        BodySource { url, traits, download: Mutex::new(Ok(download)), waker: Mutex::default() }
    }
}

impl Display for BodySource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.url)
    }
}

impl ByteSource for BodySource {
    fn traits(&self) -> SourceTraits {
        self.traits
    }

    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        let mut state = self.download.lock();
        let download = state.as_mut().map_err(|error| errors::duplicate(error))?;
        let mut steps_left = STEPS_BEFORE_YIELD;
        let polled = download.poll_decoded(context, download.decoders.len(), &mut steps_left);
        *self.waker.lock() = polled.is_pending().then(|| context.waker().clone());
        match ready!(polled) {
            Ok(chunk) => {
                let chunk = chunk.unwrap_or_default();
                append(bytes, &chunk);
                Poll::Ready(Ok(chunk.len()))
            }
            Err(error) => {
                *state = Err(errors::duplicate(&error));
                Poll::Ready(Err(error))
            }
        }
    }

    fn close(&self) {
        *self.download.lock() = Err(endpoint::closed());
        let waker = self.waker.lock().take();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
