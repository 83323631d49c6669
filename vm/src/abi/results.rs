//! How the value that a native's Rust function returns becomes the words of a script's value, and an outcome.
#![expect(unsafe_code, reason = "results leave as raw words")]

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::task::Progress;
use kl_runtime::value::{
    BriefText, Handle, List, Map, ShapeRef, SharedValue, Text, Value, ValueRef, Word, copy_words, format,
};

use super::context::{Context, Outcome};
use super::signature::{ExpectedType, HandleType};

/// A Rust value that stands for a script's value.
pub(crate) trait IntoWords {
    const EXPECTED: ExpectedType;

    /// Moves the value to `to`, and returns the number of words that it wrote.
    ///
    /// # Safety
    /// `to` has room for `room` words. Those reach to the end of a result, and start with a part of it whose type
    /// this value stands for.
    unsafe fn write(self, to: *mut Word, room: usize) -> usize;
}

macro_rules! one_word_results {
    ($($(<$parameter:ident>)? |$value:ident: $type:ty| $word:expr => $expected:expr;)*) => {$(
        impl$(<$parameter: HandleType>)? IntoWords for $type {
            const EXPECTED: ExpectedType = $expected;

            #[inline(always)]
            unsafe fn write(self, to: *mut Word, _: usize) -> usize {
                let $value = self;
                // SAFETY: `to` has room for a value of the expected type, which is one word.
                unsafe { to.write($word) };
                1
            }
        }
    )*};
}

one_word_results! {
    |int: i64| int as Word => ExpectedType::Int;
    |count: usize| count as Word => ExpectedType::Int;
    |float: f64| float.to_bits() => ExpectedType::Float;
    |truth: bool| truth.into() => ExpectedType::Bool;
    |string: Utf8| string.0.into_word() => ExpectedType::String;
    |text: Text| text.into_word() => ExpectedType::Bytes;
    |list: List| list.into_word() => ExpectedType::List;
    |map: Map| map.into_word() => ExpectedType::Map;
    <T> |handle: Handle<T>| handle.into_word() => ExpectedType::Handle(T::NAME);
}

macro_rules! shaped_results {
    ($($type:ident)*) => {$(
        impl IntoWords for $type {
            const EXPECTED: ExpectedType = ExpectedType::Any;

            #[inline(always)]
            unsafe fn write(self, to: *mut Word, _: usize) -> usize {
                let words = self.borrow().shape().words;
                // SAFETY: `to` has room for a value of this value's type.
                unsafe { self.put(to) };
                words
            }
        }
    )*};
}

shaped_results!(Value SharedValue);

/// A part of a native's first argument, which is returned without a reference of its own. The native must say
/// `intrinsic = Load`, so that its caller retains the part if it needs to.
pub(crate) struct Part<'a>(pub(crate) ValueRef<'a>);

impl IntoWords for Part<'_> {
    const EXPECTED: ExpectedType = ExpectedType::Any;

    #[inline(always)]
    unsafe fn write(self, to: *mut Word, _: usize) -> usize {
        let words = self.0.words();
        // SAFETY: `to` has room for a value of this value's type, and is not within an object.
        unsafe { copy_words(words.as_ptr(), to, words.len()) };
        words.len()
    }
}

/// An option can only be the last part of a result, since `None` fills the rest with zeros.
impl<T: IntoWords> IntoWords for Option<T> {
    const EXPECTED: ExpectedType = ExpectedType::Option(&T::EXPECTED);

    #[inline(always)]
    unsafe fn write(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: the `room` words at `to` are an option: a tag, and then room for the content.
        unsafe {
            if let Some(content) = self {
                to.write(1);
                content.write(to.add(1), room - 1);
            } else {
                to.write_bytes(0, room);
            }
        }
        room
    }
}

/// A tuple stands for a tuple or a struct that is small enough to be unboxed.
macro_rules! tuple_results {
    ($(($($part:ident: $type:ident),*))*) => {$(
        impl<$($type: IntoWords),*> IntoWords for ($($type,)*) {
            const EXPECTED: ExpectedType = ExpectedType::Fields(&[$($type::EXPECTED),*]);

            #[inline(always)]
            unsafe fn write(self, _to: *mut Word, _room: usize) -> usize {
                let ($($part,)*) = self;
                let written = 0;
                // SAFETY: the fields of an unboxed aggregate stand one after another, so each part has its room
                // directly after the words that have been written.
                $(let written = written + unsafe { $part.write(_to.add(written), _room - written) };)*
                written
            }
        }
    )*};
}

tuple_results!(() (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D) (a: A, b: B, c: C, d: D, e: E));
tuple_results!((a: A, b: B, c: C, d: D, e: E, f: F, g: G));

/// What the chosen arm of a `select` received: an option for a `next` arm, and the value itself for a `get` or a
/// `join`.
pub(crate) struct ArmValue(pub(crate) Option<SharedValue>);

impl IntoWords for ArmValue {
    const EXPECTED: ExpectedType = ExpectedType::Any;

    #[inline(always)]
    unsafe fn write(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: the `room` words at `to` are the value or an option of it. An option is one word wider than its
        // content, so `room` distinguishes the two.
        unsafe {
            match self.0 {
                Some(value) if value.borrow().shape().words == room => value.write(to, room),
                option => option.write(to, room),
            }
        }
    }
}

/// A result that is declared as `string`. Strings are read without a check, so each constructor ensures UTF-8.
pub(crate) struct Utf8(Text);

impl Utf8 {
    #[inline]
    pub(crate) fn new(string: impl AsRef<str>) -> Fallible<Utf8> {
        Text::new(string.as_ref()).map(Utf8)
    }

    pub(crate) fn repeat(string: &str, times: usize) -> Fallible<Utf8> {
        Text::repeat(string.as_bytes(), times).map(Utf8)
    }

    #[inline]
    pub(crate) fn ascii_uppercase(string: &str) -> Fallible<Utf8> {
        Text::mapped(string.as_bytes(), |byte| byte.to_ascii_uppercase()).map(Utf8)
    }

    #[inline]
    pub(crate) fn ascii_lowercase(string: &str) -> Fallible<Utf8> {
        Text::mapped(string.as_bytes(), |byte| byte.to_ascii_lowercase()).map(Utf8)
    }

    /// Joins the items of a list, or returns `None` unless they are strings.
    #[inline]
    pub(crate) fn of_strings(list: &List, separator: &str) -> Option<Fallible<Utf8>> {
        Text::join(list, separator.as_bytes()).map(|text| text.map(Utf8))
    }

    pub(crate) fn checked(bytes: Text) -> Fallible<Utf8> {
        match std::str::from_utf8(bytes.as_bytes()) {
            Ok(_) => Ok(Utf8(bytes)),
            Err(error) => {
                Err(Failure::new("value", format!("the bytes are not UTF-8, from offset {}", error.valid_up_to())))
            }
        }
    }

    /// Returns the parts as `print` shows them, one after another.
    #[inline(always)]
    pub(crate) fn joined<'a>(
        context: &mut Context<'_>,
        parts: impl IntoIterator<Item = ValueRef<'a>>,
    ) -> Fallible<Utf8> {
        // `print` shows every value as UTF-8, so the text needs no check.
        let mut parts = parts.into_iter();
        let mut brief = BriefText::default();
        let next = loop {
            let Some(part) = parts.next() else { return Ok(Utf8(brief.into_text())) };
            if !brief.push(part) {
                break part;
            }
        };
        context.with_formatted([], |_, text| {
            brief.move_to(text);
            for part in std::iter::once(next).chain(parts) {
                format::append(part, text)?;
            }
            Text::new(text).map(Utf8)
        })?
    }

    /// # Safety
    /// The bytes are UTF-8.
    #[inline]
    pub(super) unsafe fn unchecked(bytes: Text) -> Utf8 {
        Utf8(bytes)
    }
}

/// The return type of a native's Rust function.
pub(crate) trait NativeReturn {
    const EXPECTED: ExpectedType;
    const CAN_FAIL: bool = true;
    const CAN_PAUSE: bool;

    /// Writes the result or puts the failure in flight, and returns the outcome of the call.
    ///
    /// # Safety
    /// `result` has room for a value of this shape, which `EXPECTED` admits.
    unsafe fn complete(self, context: &mut Context<'_>, result: *mut Word, shape: ShapeRef) -> Outcome;
}

impl<T: IntoWords> NativeReturn for T {
    const EXPECTED: ExpectedType = <T as IntoWords>::EXPECTED;
    const CAN_FAIL: bool = false;
    const CAN_PAUSE: bool = false;

    #[inline(always)]
    unsafe fn complete(self, _: &mut Context<'_>, result: *mut Word, shape: ShapeRef) -> Outcome {
        // SAFETY: `result` has room for the shape's words, and this value stands for the whole of them.
        let written = unsafe { self.write(result, shape.words) };
        debug_assert_eq!(written, shape.words, "a native's result differs from its declaration");
        Outcome::Returned
    }
}

impl<T: NativeReturn> NativeReturn for Fallible<T> {
    const EXPECTED: ExpectedType = T::EXPECTED;
    const CAN_PAUSE: bool = T::CAN_PAUSE;

    #[inline(always)]
    unsafe fn complete(self, context: &mut Context<'_>, result: *mut Word, shape: ShapeRef) -> Outcome {
        match self {
            // SAFETY: `result` has room for a value of this shape, and `T` expects the same type as its `Fallible`.
            Ok(value) => unsafe { value.complete(context, result, shape) },
            Err(failure) => context.fail(failure),
        }
    }
}

impl<T: IntoWords> NativeReturn for Progress<T> {
    const EXPECTED: ExpectedType = <T as IntoWords>::EXPECTED;
    const CAN_FAIL: bool = false;
    const CAN_PAUSE: bool = true;

    #[inline(always)]
    unsafe fn complete(self, context: &mut Context<'_>, result: *mut Word, shape: ShapeRef) -> Outcome {
        match self {
            // SAFETY: `result` has room for a value of this shape, and `T` expects the same type as its `Progress`.
            Progress::Ready(value) => unsafe { value.complete(context, result, shape) },
            Progress::Paused => Outcome::Paused,
        }
    }
}
