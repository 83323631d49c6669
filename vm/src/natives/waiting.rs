//! How a native waits for the outside: it gives the worker a future, whose result becomes the call's.

use std::task::Poll;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::reader::{Portion, Reader, Supply};
use kl_runtime::scheduler::{Step, Worker};
use kl_runtime::value::{Shape, Text, Value, Word};
use smallvec::{SmallVec, smallvec};

use super::binding::Output;
use crate::context::NativeCall;

/// What a native gives whose `finish` is [`Worker::finish_future`].
pub(super) type Waited = Fallible<Step<Value>>;

/// As with any native's result, `T` must agree with the declaration.
pub(super) fn wait<T: Output>(
    worker: &mut Worker,
    call: &NativeCall,
    future: impl Future<Output = Fallible<T>> + Send + 'static,
) -> Waited {
    let shape = call.result;
    worker.await_future(async move { future.await.map(|result| value(shape, result)) })
}

#[inline]
fn value(shape: &'static Shape, result: impl Output) -> Value {
    let mut words: SmallVec<[Word; 8]> = smallvec![0; shape.words];
    // SAFETY: there is room for the declared result, which is what `result` stands for, and it is moved out once.
    unsafe {
        let written = result.put(words.as_mut_ptr(), shape.words);
        debug_assert_eq!(written, shape.words, "a native's result differs from its declaration");
        Value::take(shape, words.as_ptr())
    }
}

/// Reads from what `owner` holds. Most lines are in the buffer already, and need no future.
#[inline]
pub(super) fn read<T: Clone + Send + Sync + 'static, S: Supply>(
    worker: &mut Worker,
    call: &NativeCall,
    owner: &T,
    reader: fn(&T) -> &Reader<S>,
    portion: Portion,
) -> Waited {
    let shape = call.result;
    let result = move |text: Option<Text>| match portion {
        Portion::Line | Portion::LineBytes(_) => value(shape, text),
        _ => value(shape, text.unwrap_or(Text::EMPTY)),
    };
    if let Poll::Ready(text) = reader(owner).try_read(portion)? {
        return Ok(Step::Ready(result(text)));
    }
    let owner = owner.clone();
    worker.await_future(async move { reader(&owner).read(portion).await.map(result) })
}

pub(super) fn byte_count(count: i64) -> Fallible<usize> {
    usize::try_from(count)
        .map_err(|_| Failure::new("value", format!("cannot read {count} bytes: the number is negative")))
}
