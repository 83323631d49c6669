//! A sink that compresses into another writer, as one gzip member. A durable run has one for each checkpoint.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};
use std::mem::take;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use flate2::Compression;
use flate2::write::GzEncoder;
use parking_lot::Mutex;

use super::gunzip::check_depth;
use super::unclosed::{Backlog, Registration};
use super::writer::{ByteSink, Writer};
use super::{Io, errors};
use crate::failure::Fallible;
use crate::value::Handle;

/// The most bytes that one step compresses. More saves steps, and keeps other tasks waiting for longer.
const CHUNK_BYTES: usize = 16 << 10;

pub struct Gzip {
    /// This field is dropped first, since it may still write to `inner`.
    _registration: Registration,
    compressor: Arc<Compressor>,
    inner: Handle<Writer>,
}

struct Compressor {
    name: String,
    state: Mutex<State>,
    /// Where the end of the stream goes if no script closes the writer.
    inner: Option<Arc<dyn Backlog>>,
}

struct State {
    /// The vector holds the compressed bytes that the inner writer has yet to take.
    encoder: BufWriter<GzEncoder<Vec<u8>>>,
    is_unflushed: bool,
    has_trailer: bool,
    /// Whether the present member has any input.
    has_input: bool,
    /// Whether a member has come before it, so that it is left out if it stays empty.
    follows_member: bool,
    /// True once the inner writer has failed, which a script has then been told.
    has_failed: bool,
}

impl Gzip {
    pub fn new(io: &Io, inner: Handle<Writer>) -> Fallible<Gzip> {
        let name = inner.sink().to_string();
        check_depth(inner.sink().depth()).map_err(|error| errors::cannot("write to", &name, &error))?;
        let state = Mutex::new(State::new());
        let compressor = Arc::new(Compressor { name, state, inner: inner.sink().backlog() });
        Ok(Gzip { _registration: io.unclosed.register(compressor.clone()), compressor, inner })
    }

    pub(crate) fn inner(&self) -> &Handle<Writer> {
        &self.inner
    }

    /// Gives the inner writer all the compressed bytes.
    fn poll_output(&self, context: &mut Context, state: &mut State) -> Poll<io::Result<()>> {
        while !state.output().is_empty() {
            let written =
                ready!(self.inner.poll_sink(context, |sink, context| sink.poll_write(context, state.output())));
            state.has_failed = written.is_err();
            state.output().drain(..written?);
        }
        Poll::Ready(Ok(()))
    }
}

impl State {
    fn new() -> State {
        let encoder = BufWriter::with_capacity(CHUNK_BYTES, GzEncoder::new(Vec::new(), Compression::default()));
        State {
            encoder,
            is_unflushed: false,
            has_trailer: false,
            has_input: false,
            follows_member: false,
            has_failed: false,
        }
    }

    fn output(&mut self) -> &mut Vec<u8> {
        self.encoder.get_mut().get_mut()
    }

    /// Drops the bytes if the stream has its trailer, as it may while the run is ending.
    fn compress(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.is_unflushed = !self.has_trailer;
        self.has_input = true;
        if self.has_trailer { Ok(()) } else { self.encoder.write_all(bytes) }
    }

    fn add_trailer(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_trailer, true) && (self.has_input || !self.follows_member) {
            self.is_unflushed = false;
            self.encoder.flush()?;
            self.encoder.get_mut().try_finish()?;
        }
        Ok(())
    }
}

impl Backlog for Compressor {
    fn push(&self, bytes: &[u8]) -> io::Result<()> {
        self.state.lock().compress(bytes)
    }

    fn finish(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        state.add_trailer()?;
        let rest = take(state.output());
        match &self.inner {
            Some(inner) if !rest.is_empty() && !state.has_failed => inner.push(&rest),
            _ => Ok(()),
        }
    }

    /// The state of a compressor cannot be saved, so its member ends here, and another begins.
    fn cut(&self) -> io::Result<()> {
        let state = self.state.lock();
        let (has_input, is_over) = (state.has_input, state.has_trailer || state.has_failed);
        drop(state);
        if has_input && self.inner.is_some() {
            self.finish()?;
            if !is_over {
                *self.state.lock() = State { follows_member: true, ..State::new() };
            }
        }
        Ok(())
    }
}

impl ByteSink for Gzip {
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let state = &mut *self.compressor.state.lock();
        ready!(self.poll_output(context, state))?;
        let count = bytes.len().min(CHUNK_BYTES);
        Poll::Ready(state.compress(&bytes[..count]).map(|()| count))
    }

    fn try_buffer(&self, bytes: &[u8]) -> bool {
        let mut state = self.compressor.state.lock();
        state.encoder.buffer().len() + bytes.len() < CHUNK_BYTES && state.compress(bytes).is_ok()
    }

    fn begin_flush(&self) {
        self.inner.sink().begin_flush();
    }

    fn poll_flush(&self, context: &mut Context) -> Poll<io::Result<()>> {
        let state = &mut *self.compressor.state.lock();
        if take(&mut state.is_unflushed) {
            state.encoder.flush()?;
        }
        ready!(self.poll_output(context, state))?;
        self.inner.poll_sink(context, |sink, context| sink.poll_flush(context))
    }

    fn poll_close(&self, context: &mut Context) -> Poll<io::Result<()>> {
        let state = &mut *self.compressor.state.lock();
        state.add_trailer()?;
        ready!(self.poll_output(context, state))?;
        self.inner.poll_close_when_free(context)
    }

    fn backlog(&self) -> Option<Arc<dyn Backlog>> {
        Some(self.compressor.clone())
    }

    fn is_journalled(&self) -> bool {
        self.inner.sink().is_journalled()
    }

    fn depth(&self) -> usize {
        self.inner.sink().depth() + 1
    }
}

impl Display for Compressor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Display for Gzip {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.compressor.fmt(formatter)
    }
}
