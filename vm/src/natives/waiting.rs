//! How a native waits for the outside: it gives the worker a future, whose result becomes the call's.

use std::marker::PhantomData;
use std::task::Poll;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::reader::{ByteSource, ReadMode, Reader};
use kl_runtime::scheduler::{Progress, Worker};
use kl_runtime::value::{ShapeRef, Text, Value, Word};
use smallvec::{SmallVec, smallvec};

use super::utf8::Utf8;
use crate::abi::binding::{ExpectedType, IntoWords};
use crate::abi::context::NativeCall;

/// What a native gives whose `finish` is [`Worker::finish_future`].
pub(super) type AsyncResult<T> = Fallible<Progress<Awaited<T>>>;

/// A value that was made from a `T`. The native's signature thus says what its finish will give, too.
pub(super) struct Awaited<T>(Value, PhantomData<T>);

impl<T: IntoWords> IntoWords for Awaited<T> {
    const EXPECTED: ExpectedType = T::EXPECTED;

    #[inline(always)]
    unsafe fn put(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: the value has the shape of the result, for which the caller gives room.
        unsafe { IntoWords::put(self.0, to, room) }
    }
}

pub(super) fn wait<T: IntoWords>(
    worker: &mut Worker,
    call: &NativeCall,
    future: impl Future<Output = Fallible<T>> + 'static,
) -> AsyncResult<T> {
    let shape = call.result;
    // SAFETY: the futures of natives are made of script values and of types that are `Send`. Clippy keeps `Rc` out of
    // both crates, and a lock's guard out of any `await`.
    let step = unsafe { worker.await_future(async move { future.await.map(|result| value(shape, result)) }) }?;
    Ok(step.map(|value| Awaited(value, PhantomData)))
}

#[inline]
fn value(shape: ShapeRef, result: impl IntoWords) -> Value {
    let mut words: SmallVec<[Word; 8]> = smallvec![0; shape.words];
    // SAFETY: there is room for the declared result, which is what `result` stands for, and it is moved out once.
    unsafe {
        let written = result.put(words.as_mut_ptr(), shape.words);
        debug_assert_eq!(written, shape.words, "a native's result differs from its declaration");
        Value::take(shape, words.as_ptr())
    }
}

/// What a read gives. A line is `None` at the end of the input, and any other portion is empty there.
pub(super) trait FromRead: IntoWords + 'static {
    /// # Safety
    /// A reader has given the text for this portion.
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
        // SAFETY: a reader checks those two portions.
        unsafe { Utf8::unchecked(text.unwrap_or(Text::EMPTY)) }
    }
}

impl<R: FromRead> FromRead for Option<R> {
    #[inline]
    unsafe fn of(mode: ReadMode, line: Option<Text>) -> Option<R> {
        // SAFETY: it is the same text and the same portion.
        line.map(|line| unsafe { R::of(mode, Some(line)) })
    }
}

/// Reads from what `owner` holds. Most lines are in the buffer already, and need no future.
#[inline]
pub(super) fn read<T: Clone + 'static, S: ByteSource, R: FromRead>(
    worker: &mut Worker,
    call: &NativeCall,
    owner: &T,
    reader: fn(&T) -> &Reader<S>,
    mode: ReadMode,
) -> AsyncResult<R> {
    // SAFETY: each text comes from the reader, for this portion.
    let result = move |text| unsafe { R::of(mode, text) };
    if let Poll::Ready(text) = reader(owner).try_read(mode)? {
        return Ok(Progress::Ready(Awaited(value(call.result, result(text)), PhantomData)));
    }
    let owner = owner.clone();
    wait(worker, call, async move { reader(&owner).read(mode).await.map(result) })
}

pub(super) fn byte_count(count: i64) -> Fallible<usize> {
    usize::try_from(count)
        .map_err(|_| Failure::new("value", format!("cannot read {count} bytes: the number is negative")))
}
