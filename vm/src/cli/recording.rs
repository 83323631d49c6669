//! A run's output, kept back until it is known whether anyone needs to see it.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use kl_vm::tooling::{self, Options, Streams};

use crate::process::Reveal;
use crate::repeated_input::RepeatedIo;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Out,
    Error,
}

/// What was written to each stream, in order.
type Pieces = Vec<(Stream, Vec<u8>)>;

#[derive(Clone, Default)]
pub(crate) struct Recording(Arc<Mutex<Pieces>>);

struct Recorder(Recording, Stream);

impl Recording {
    /// Returns the options of one of a series of runs, which writes here.
    pub(crate) fn options(&self, io: &RepeatedIo) -> Options {
        let recorder = |stream| Box::new(Recorder(self.clone(), stream));
        let streams = Streams { out: recorder(Stream::Out), error: recorder(Stream::Error) };
        Options { streams, io: io.options(), tear_down: true, ..Options::default() }
    }

    /// Returns what to do if a signal comes: show what the run has written, and then call `note`.
    pub(crate) fn reveal(&self, note: impl Fn() + Send + Sync + 'static) -> Reveal {
        let recording = self.clone();
        Arc::new(move || {
            recording.show();
            note();
        })
    }

    fn take(&self) -> Pieces {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Writes each piece to the stream that it was meant for. A stream that is gone has nobody to tell.
    pub(crate) fn show(&self) {
        for (stream, bytes) in self.take() {
            let stream: &mut dyn Write = if stream == Stream::Out { &mut io::stdout() } else { &mut io::stderr() };
            _ = stream.write_all(&bytes).and_then(|()| stream.flush());
        }
    }

    /// Returns the text of both streams together.
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.take().into_iter().flat_map(|(_, bytes)| bytes).collect::<Vec<_>>()).into_owned()
    }
}

impl tooling::Stream for Recorder {
    fn has_room_for(&self, _: usize) -> bool {
        true
    }
}

impl Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = (self.1, bytes.to_vec());
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner).push(piece);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
