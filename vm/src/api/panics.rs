//! Keeps a panic in a host's code from unwinding into the VM, whose compiled frames cannot be unwound.

use std::any::Any;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use kl_runtime::failure::{Failure, Fallible};

/// Calls `body`, and turns a panic into an error of the kind `panic` that names `subject`.
#[inline(always)]
pub(super) fn catch_panic<T>(subject: &str, body: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| Err(panic_failure(subject, payload)))
}

#[cold]
fn panic_failure(subject: &str, payload: Box<dyn Any + Send>) -> Failure {
    let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    let message = match text {
        Some(text) => format!("{subject} panicked: {text}"),
        None => format!("{subject} panicked"),
    };
    Failure::new("panic", message)
}

/// Drops a value of the host's. The panic hook has reported any panic, and there is no task left to throw it in.
pub(super) fn drop_quietly<T>(value: T) {
    _ = catch_unwind(AssertUnwindSafe(|| drop(value)));
}

/// A future that fails where the one inside it panics.
pub(super) struct CatchPanics<F> {
    subject: Arc<str>,
    /// Only the drop takes the future.
    future: Option<Pin<Box<F>>>,
}

impl<F> CatchPanics<F> {
    pub(super) fn new(subject: Arc<str>, future: F) -> CatchPanics<F> {
        CatchPanics { subject, future: Some(Box::pin(future)) }
    }
}

impl<T, F: Future<Output = Fallible<T>>> Future for CatchPanics<F> {
    type Output = Fallible<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Fallible<T>> {
        let CatchPanics { subject, future } = self.get_mut();
        let future = future.as_mut().expect("only the drop takes the future");
        catch_panic(subject, || Ok(future.as_mut().poll(context))).unwrap_or_else(|failure| Poll::Ready(Err(failure)))
    }
}

impl<F> Drop for CatchPanics<F> {
    fn drop(&mut self) {
        drop_quietly(self.future.take());
    }
}

/// A host's reader or writer, whose panics become I/O errors.
pub(super) struct Guarded<S>(Option<S>);

impl<S> Guarded<S> {
    pub(super) fn new(stream: S) -> Guarded<S> {
        Guarded(Some(stream))
    }

    fn call<T>(&mut self, method: impl FnOnce(&mut S) -> io::Result<T>) -> io::Result<T> {
        let stream = self.0.as_mut().expect("only the drop takes the stream");
        let result = catch_panic("the host's stream", || Ok(method(stream)));
        result.unwrap_or_else(|failure| Err(io::Error::other(failure.error().message.clone())))
    }
}

impl<S: Read> Read for Guarded<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.call(|stream| stream.read(buffer))?.min(buffer.len()))
    }
}

impl<S: Write> Write for Guarded<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.call(|stream| stream.write(bytes))?.min(bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.call(Write::flush)
    }
}

impl<S> Drop for Guarded<S> {
    fn drop(&mut self) {
        drop_quietly(self.0.take());
    }
}
