//! Natives that take a value of any type: comparing it, and showing it.

use std::cmp::Ordering;

use kl_runtime::failure::Fallible;
use kl_runtime::value::{ValueRef, compare, format};

use crate::abi::{Context, LentRest, Utf8, natives};

/// The most characters of a value that a message quotes.
const QUOTED_CHARS: usize = 1000;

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
        context.with_formatted([value], |worker, text| worker.printer().print(text))
    }

    #[native("eprint", step = false)]
    fn eprint(context: &mut Context<'_>, value: ValueRef<'_>) -> Fallible<()> {
        context.with_formatted([value], |worker, text| worker.printer().eprint(text))
    }

    #[native("write", step = false)]
    fn write(context: &mut Context<'_>, value: ValueRef<'_>) -> Fallible<()> {
        context.with_formatted([value], |worker, text| worker.printer().write(text))
    }

    #[native("ewrite", step = false)]
    fn ewrite(context: &mut Context<'_>, value: ValueRef<'_>) -> Fallible<()> {
        context.with_formatted([value], |worker, text| worker.printer().ewrite(text))
    }

    #[native("str", step = false)]
    fn str(context: &mut Context<'_>, value: ValueRef<'_>) -> Fallible<Utf8> {
        Utf8::joined(context, [value])
    }

    /// Joins the parts of an interpolation.
    #[native("text.join", step = false)]
    fn join(context: &mut Context<'_>, parts: LentRest<'_>) -> Fallible<Utf8> {
        Utf8::joined(context, parts)
    }

    #[native("quote")]
    fn quote(value: ValueRef<'_>) -> Fallible<Utf8> {
        Utf8::new(format::abridged(value, QUOTED_CHARS))
    }
);
