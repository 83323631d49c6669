//! The settings of one run, and a buffer for its output.

use std::fmt;
use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::sync::Arc;

use kl_runtime::scheduler::{Options, Stream};
use parking_lot::Mutex;

use super::panics::Guarded;

/// The settings for [`Program::start_with`](crate::Program::start_with).
///
/// By default a run writes to the process's standard output and standard error, has no input and no arguments, and uses
/// up to one worker thread for each core.
#[derive(Default)]
pub struct RunOptions(Options);

impl RunOptions {
    /// Makes the default settings.
    pub fn new() -> RunOptions {
        RunOptions::default()
    }

    /// Sends what `print` and `write` show to `writer`. If the writer fails, the run ends.
    #[must_use]
    pub fn stdout(mut self, writer: impl Write + Send + 'static) -> RunOptions {
        self.0.streams.out = Box::new(Guarded::new(writer));
        self
    }

    /// Sends what `eprint` shows, and the reports of tasks that have failed, to `writer`. Its errors are ignored.
    #[must_use]
    pub fn stderr(mut self, writer: impl Write + Send + 'static) -> RunOptions {
        self.0.streams.error = Box::new(Guarded::new(writer));
        self
    }

    /// Sets what the module `io` reads.
    #[must_use]
    pub fn stdin(mut self, reader: impl Read + Send + 'static) -> RunOptions {
        self.0.io.input = Box::new(Guarded::new(reader));
        self
    }

    /// Sets what `os.args` returns.
    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> RunOptions {
        self.0.arguments = arguments.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the most threads that run tasks at once, as `vm --workers` does. With 1 there is never a second thread, even
    /// while a task stays in plain code or in a host function. With 0 there is one for each core.
    #[must_use]
    pub fn workers(mut self, count: usize) -> RunOptions {
        self.0.workers = NonZeroUsize::new(count);
        self
    }

    pub(super) fn into_inner(self) -> Options {
        Options { tear_down: true, ..self.0 }
    }
}

impl fmt::Debug for RunOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("RunOptions");
        fields.field("args", &self.0.arguments).field("workers", &self.0.workers).finish_non_exhaustive()
    }
}

/// A host's writer may block at any time.
impl<W: Write + Send> Stream for Guarded<W> {
    fn has_room_for(&self, _: usize) -> bool {
        false
    }
}

/// A buffer for a run's output. Its clones share its contents, and it grows without a limit.
#[derive(Clone, Debug, Default)]
pub struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    /// Makes an empty buffer.
    pub fn new() -> Capture {
        Capture::default()
    }

    /// Removes and returns all that has been written so far. A character that has been written only in part stays.
    pub fn take(&self) -> String {
        let mut bytes = self.0.lock();
        let end = match std::str::from_utf8(&bytes) {
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            _ => bytes.len(),
        };
        let rest = bytes.split_off(end);
        String::from_utf8_lossy(&std::mem::replace(&mut *bytes, rest)).into_owned()
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
