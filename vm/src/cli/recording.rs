//! A run's output, kept back until it is known whether anyone needs to see it.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use kl_runtime::scheduler::{self, IoOptions, Options, Streams};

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
    /// The options of a run that writes here. If a signal comes, what it has written is shown, and then `note`.
    pub(crate) fn options(&self, io: IoOptions, note: impl Fn() + Send + Sync + 'static) -> Options {
        let recorder = |stream| Box::new(Recorder(self.clone(), stream));
        let streams = Streams { out: recorder(Stream::Out), error: recorder(Stream::Error) };
        let recording = self.clone();
        let reveal = move || {
            recording.show();
            note();
        };
        Options { streams, io, reveal: Some(Arc::new(reveal)), tear_down: true, ..Options::default() }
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

    /// Both streams together.
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.take().into_iter().flat_map(|(_, bytes)| bytes).collect::<Vec<_>>()).into_owned()
    }
}

impl scheduler::Stream for Recorder {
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
