//! How a native waits for the outside: it hands the worker a future, whose result becomes the call's.
#![expect(unsafe_code, reason = "results are built from raw words, and futures are vouched for")]

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::Poll;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::reader::{ByteSource, ReadMode, Reader};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::{MakeSubject, await_future};
use kl_runtime::task::{Progress, Subject};
use kl_runtime::value::{ShapeRef, Text, Value, Word};
use smallvec::{SmallVec, smallvec};

use super::call::{Arguments, NativeCall, Parameter};
use super::results::{IntoWords, Utf8};
use super::signature::ExpectedType;
use super::subjects::ToSubject;

/// The return type of a native whose `finish` is [`finish_future`].
pub(crate) type AsyncResult<T> = Fallible<Progress<Awaited<T>>>;

/// A value that was made from a `T`. The native's signature thus states the result of its finish too.
pub(crate) struct Awaited<T>(Value, PhantomData<T>);

impl<T: IntoWords> IntoWords for Awaited<T> {
    const EXPECTED: ExpectedType = T::EXPECTED;

    #[inline(always)]
    unsafe fn write(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: the value has the shape of the call's result, and `to` has room for that.
        unsafe { self.0.write(to, room) }
    }
}

/// A lent `string` that names what a native waits for, such as a path. Unlike a `&str`, it can be kept without a copy.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a>(&'a Text);

impl<'a> Name<'a> {
    pub(crate) fn as_str(self) -> &'a str {
        // SAFETY: a `Name` is made only from an argument of the type `string`.
        unsafe { self.0.as_str() }
    }

    pub(crate) fn to_text(self) -> Text {
        self.0.clone()
    }
}

impl<'a> Parameter<'a> for Name<'a> {
    const EXPECTED: ExpectedType = ExpectedType::String;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: the next argument is a lent `string`, which a `&Text` admits too.
        Name(unsafe { Parameter::read(arguments) })
    }
}

impl From<Name<'_>> for String {
    fn from(name: Name<'_>) -> String {
        name.as_str().into()
    }
}

impl ToSubject for Name<'_> {
    fn to_subject(&self) -> Subject {
        Subject::Name(self.to_text())
    }
}

impl ToSubject for (Name<'_>, Name<'_>) {
    fn to_subject(&self) -> Subject {
        Subject::Names(self.0.to_text(), self.1.to_text())
    }
}

/// Pauses the running task until the future is ready, unless it is ready at once. A report can say nothing of what such
/// a wait is about, so a native that has a subject calls [`wait_for`].
pub(crate) fn wait<T: IntoWords>(
    worker: &mut Worker,
    call: &NativeCall,
    future: impl Future<Output = Fallible<T>> + 'static,
) -> AsyncResult<T> {
    start(worker, call, future, None, None)
}

/// Like [`wait`], with a subject for reports to name.
pub(crate) fn wait_for<T: IntoWords>(
    worker: &mut Worker,
    call: &NativeCall,
    subject: &impl ToSubject,
    future: impl Future<Output = Fallible<T>> + 'static,
) -> AsyncResult<T> {
    start(worker, call, future, Some(&|| subject.to_subject()), None)
}

/// Waits for an operation on a handle, which is the subject of the wait. The operation gets a reference of its own.
pub(crate) fn wait_on<H: ToSubject + Clone, T: IntoWords, F: Future<Output = Fallible<T>> + 'static>(
    worker: &mut Worker,
    call: &NativeCall,
    handle: &H,
    operation: impl FnOnce(H) -> F,
) -> AsyncResult<T> {
    wait_for(worker, call, handle, operation(handle.clone()))
}

/// Like [`wait_for`], but a cancel sets the `stop` flag and waits for the future's end, as [`await_future`] says.
pub(crate) fn wait_or_stop<T: IntoWords>(
    worker: &mut Worker,
    call: &NativeCall,
    subject: &impl ToSubject,
    future: impl Future<Output = Fallible<T>> + 'static,
    stop: Arc<AtomicBool>,
) -> AsyncResult<T> {
    start(worker, call, future, Some(&|| subject.to_subject()), Some(stop))
}

fn start<T: IntoWords>(
    worker: &mut Worker,
    call: &NativeCall,
    future: impl Future<Output = Fallible<T>> + 'static,
    subject: Option<MakeSubject<'_>>,
    stop: Option<Arc<AtomicBool>>,
) -> AsyncResult<T> {
    let shape = call.result;
    let future = async move { future.await.map(|result| value(shape, result)) };
    // SAFETY: the futures of natives are made of script values and of types that are `Send`. Clippy keeps `Rc` out of
    // both crates, and a lock's guard out of any `await`.
    let step = unsafe { await_future(worker, future, subject, stop) }?;
    Ok(step.map(|value| Awaited(value, PhantomData)))
}

/// Completes the call with no future.
#[inline]
pub(crate) fn ready<T: IntoWords>(call: &NativeCall, result: T) -> AsyncResult<T> {
    Ok(Progress::Ready(Awaited(value(call.result, result), PhantomData)))
}

/// Converts the result of a native to a value of its declared shape.
#[inline]
fn value(shape: ShapeRef, result: impl IntoWords) -> Value {
    let mut words: SmallVec<[Word; 8]> = smallvec![0; shape.words];
    // SAFETY: the buffer has room for the declared result. The native's signature names the type of `result`, and is
    // checked against that declaration. The words are moved out of the buffer once.
    unsafe {
        let written = result.write(words.as_mut_ptr(), shape.words);
        debug_assert_eq!(written, shape.words, "a native's result differs from its declaration");
        Value::take(shape, words.as_ptr())
    }
}

/// The result of a read. At the end of the input a line is `None`, and any other result is empty.
pub(crate) trait FromRead: IntoWords + 'static {
    /// # Safety
    /// A [`Reader`] has returned the text for a read in this mode.
    unsafe fn of(mode: ReadMode, text: Option<Text>) -> Self;
}

impl FromRead for Text {
    #[inline]
    unsafe fn of(_: ReadMode, text: Option<Text>) -> Text {
        text.unwrap_or(Text::EMPTY)
    }
}

impl FromRead for Utf8 {
    #[inline]
    unsafe fn of(mode: ReadMode, text: Option<Text>) -> Utf8 {
        assert!(matches!(mode, ReadMode::Line | ReadMode::Rest));
        // SAFETY: a reader checks that the text of a read in either of these modes is UTF-8.
        unsafe { Utf8::unchecked(text.unwrap_or(Text::EMPTY)) }
    }
}

impl<R: FromRead> FromRead for Option<R> {
    #[inline]
    unsafe fn of(mode: ReadMode, line: Option<Text>) -> Option<R> {
        // SAFETY: a reader has returned this line for a read in this mode.
        line.map(|line| unsafe { R::of(mode, Some(line)) })
    }
}

/// Reads from what `owner` holds. Most lines are in the buffer already, and need no future.
#[inline]
pub(crate) fn read<T: ToSubject + Clone + 'static, S: ByteSource + ?Sized, R: FromRead>(
    worker: &mut Worker,
    call: &NativeCall,
    owner: &T,
    reader: fn(&T) -> &Reader<S>,
    mode: ReadMode,
) -> AsyncResult<R> {
    // SAFETY: both uses of this closure pass it what the reader has returned for `mode`.
    let result = move |text| unsafe { R::of(mode, text) };
    if let Poll::Ready(text) = reader(owner).try_read(mode)? {
        return ready(call, result(text));
    }
    wait_on(worker, call, owner, |owner| async move { reader(&owner).read(mode).await.map(result) })
}

/// Checks the number of bytes that a script has asked to read.
pub(crate) fn byte_count(count: i64) -> Fallible<usize> {
    usize::try_from(count)
        .map_err(|_| Failure::new("value", format!("cannot read {count} bytes: the number is negative")))
}
