//! Standard output and standard error of one run: the first buffered, and the two in order.

use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

/// A larger buffer saves system calls; this one fills a pipe in one.
const BUFFER_BYTES: usize = 64 << 10;

/// How soon a standard stream that was left in non-blocking mode is tried again: throughput against idle wake-ups.
const RETRY: Duration = Duration::from_millis(1);

/// Where a run's output goes. The default is the process's own streams.
pub struct Streams {
    pub out: Box<dyn Write + Send>,
    pub error: Box<dyn Write + Send>,
}

impl Default for Streams {
    fn default() -> Streams {
        Streams { out: Box::new(io::stdout()), error: Box::new(io::stderr()) }
    }
}

/// Why standard output takes no more.
#[derive(Clone, Copy)]
pub(crate) enum Broken {
    ReaderLeft,
    /// The cause has been reported on standard error.
    Fault,
}

pub(crate) struct Output {
    inner: Mutex<Inner>,
    unflushed: AtomicBool,
}

struct Inner {
    streams: Streams,
    buffer: Vec<u8>,
    broken: Option<Broken>,
    /// The run is over, though a thread that it left behind may still print.
    sealed: bool,
}

impl Output {
    pub(crate) fn new(streams: Streams) -> Output {
        let inner = Inner { streams, buffer: Vec::new(), broken: None, sealed: false };
        Output { inner: Mutex::new(inner), unflushed: AtomicBool::new(false) }
    }

    /// Nothing comes between the text and its ending.
    pub(crate) fn write(&self, text: &[u8], ending: &[u8]) -> Result<(), Broken> {
        let mut inner = self.inner.lock();
        if inner.sealed {
            return Ok(());
        }
        if inner.buffer.len() + text.len() > BUFFER_BYTES {
            inner.flush()?;
        }
        if text.len() > BUFFER_BYTES {
            inner.send(text)?;
        } else {
            inner.buffer.extend_from_slice(text);
        }
        inner.buffer.extend_from_slice(ending);
        self.unflushed.store(true, Relaxed);
        Ok(())
    }

    /// A fault of standard error is ignored, since there is nowhere left to report it.
    pub(crate) fn write_error(&self, text: &[u8]) {
        let mut inner = self.inner.lock();
        if !inner.sealed {
            _ = inner.flush();
            _ = write_fully(&mut inner.streams.error, text);
        }
    }

    pub(crate) fn is_unflushed(&self) -> bool {
        self.unflushed.load(Relaxed)
    }

    pub(crate) fn flush(&self) -> Result<(), Broken> {
        let mut inner = self.inner.lock();
        self.unflushed.store(false, Relaxed);
        inner.flush()
    }

    /// Flushes, and drops whatever is written later.
    pub(crate) fn seal(&self) -> Result<(), Broken> {
        let mut inner = self.inner.lock();
        inner.sealed = true;
        inner.flush()
    }
}

impl Inner {
    fn flush(&mut self) -> Result<(), Broken> {
        let mut buffer = std::mem::take(&mut self.buffer);
        let result = self.send(&buffer);
        buffer.clear();
        self.buffer = buffer;
        result
    }

    fn send(&mut self, bytes: &[u8]) -> Result<(), Broken> {
        if self.broken.is_none() && !bytes.is_empty() {
            self.broken = write_fully(&mut self.streams.out, bytes).err().map(|error| {
                if error.kind() == ErrorKind::BrokenPipe {
                    return Broken::ReaderLeft;
                }
                _ = writeln!(self.streams.error, "error: cannot write to standard output: {error}");
                Broken::Fault
            });
        }
        self.broken.map_or(Ok(()), Err)
    }
}

fn write_fully(stream: &mut dyn Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match patiently(|| stream.write(bytes))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => bytes = &bytes[written..],
        }
    }
    patiently(|| stream.flush())
}

pub(super) fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(RETRY),
            result => return result,
        }
    }
}
