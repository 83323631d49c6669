//! Natives that take a value of any type: comparing it, and showing it.

use std::cmp::Ordering;

use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Text, ValueRef, compare, format};

use super::utf8::Utf8;
use crate::abi::binding::{LentRest, natives};
use crate::abi::context::Context;

/// Enough to see what a value is in a message.
const QUOTED_CHARS: usize = 1000;
/// A larger scratch buffer is given back after use.
const SCRATCH_BYTES: usize = 1 << 16;

/// Shows the parts one after another, and hands the text on.
#[inline(always)]
fn with_text<'a, R>(
    context: &mut Context<'_>,
    parts: impl IntoIterator<Item = ValueRef<'a>>,
    then: impl FnOnce(&mut Worker, &mut Vec<u8>) -> R,
) -> Fallible<R> {
    let text = &mut context.scratch;
    text.clear();
    let shown = parts.into_iter().try_for_each(|part| format::append(part, text));
    let result = shown.map(|()| then(context.worker, text));
    if text.capacity() > SCRATCH_BYTES {
        *text = Vec::new();
    }
    result
}

/// The parts as `print` shows them, one after another.
#[inline(always)]
pub(super) fn joined<'a>(context: &mut Context<'_>, parts: impl IntoIterator<Item = ValueRef<'a>>) -> Fallible<Utf8> {
    let text = with_text(context, parts, |_, text| Text::new(text))??;
    // SAFETY: the buffer was empty, and `format::append` adds whole characters unless it fails.
    Ok(unsafe { Utf8::unchecked(text) })
}

natives!(
    #[native("equal")]
    fn equal(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
        compare::equal(a, b)
    }

    #[native("not_equal")]
    fn not_equal(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
        !compare::equal(a, b)
    }

    #[native("less")]
    fn less(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
        compare::order(a, b).is_some_and(Ordering::is_lt)
    }

    #[native("less_or_equal")]
    fn less_or_equal(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
        compare::order(a, b).is_some_and(Ordering::is_le)
    }

    #[native("print", step = false)]
    fn print(context: &mut Context<'_>, value: ValueRef<'_>) -> Fallible<()> {
        with_text(context, [value], Worker::print)
    }

    #[native("eprint", step = false)]
    fn eprint(context: &mut Context<'_>, value: ValueRef<'_>) -> Fallible<()> {
        with_text(context, [value], Worker::eprint)
    }

    #[native("write", step = false)]
    fn write(context: &mut Context<'_>, value: ValueRef<'_>) -> Fallible<()> {
        with_text(context, [value], Worker::write)
    }

    #[native("str", step = false)]
    fn str(context: &mut Context<'_>, value: ValueRef<'_>) -> Fallible<Utf8> {
        joined(context, [value])
    }

    /// An interpolation.
    #[native("text.join", step = false)]
    fn join(context: &mut Context<'_>, parts: LentRest<'_>) -> Fallible<Utf8> {
        joined(context, parts)
    }

    #[native("quote")]
    fn quote(value: ValueRef<'_>) -> Fallible<Utf8> {
        Utf8::new(format::abridged(value, QUOTED_CHARS))
    }
);
