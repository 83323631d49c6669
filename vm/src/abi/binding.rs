//! Binds a Rust function to the convention for natives. Its parameter types say how each argument is passed:
//!
//! | Parameter | Argument |
//! |---|---|
//! | `i64`, `f64`, `bool` | a number or a truth value |
//! | `&str`, `&[u8]`, `&Text`, `&List`, `&Map`, `&Handle<T>`, `ValueRef` | lent |
//! | `Value` | taken over |
//! | `&mut Text`, `&mut List`, `&mut Map` | `inout` |
//! | `Lent`, `Taken` | all the rest, lent or taken over |
//! | `&mut Context`, `&mut Worker` (one of the two), `&NativeCall` | none |
//!
//! It gives anything that is [`IntoWords`]: plainly, as a `Fallible`, or as a `Fallible<Progress<_>>` if it is pausable.
//! A `Text` that is given or changed is `bytes`, and a `string` is given as a [`Utf8`](super::utf8::Utf8).
//! These must agree with the function's declaration in the library, which [`signature`](super::signature) checks.

use kl_compiler::bytecode::Intrinsic;
use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::{Progress, Worker};
use kl_runtime::value::{Handle, List, Map, ShapeRef, Text, Value, ValueRef, Word};

pub(crate) use super::signature::{ExpectedType, NativeSignature, ParameterMode};
use crate::abi::context::{Context, NativeCall, NativeFn, Outcome};

pub(crate) struct Binding {
    pub(crate) name: &'static str,
    pub(crate) start: NativeFn,
    pub(crate) finish: Option<NativeFn>,
    pub(crate) signature: NativeSignature,
    pub(crate) can_fail: bool,
    pub(crate) is_step: bool,
    pub(crate) intrinsic: Option<Intrinsic>,
}

/// Defines functions, and a table `NATIVES` that binds each to its name in the library. After the name come:
///
/// - `finish =`, for a pausable one: a `fn(&mut Worker) -> Fallible<Progress<_>>` that ends it when its task is resumed.
/// - `step =`: whether other tasks can notice it, or it them, so that a simulated run may switch tasks after it. A
///   pausable one is a step unless it says otherwise. Any other that is given a way to other tasks must say.
/// - `intrinsic =`: the variant of [`Intrinsic`] that it is.
macro_rules! natives {
    ($(
        $(#[doc = $doc:literal])*
        #[native($name:literal $(, finish = $finish:expr)? $(, step = $step:literal)? $(, intrinsic = $intrinsic:ident)?)]
        fn $function:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    )*) => {
        $($(#[doc = $doc])* #[inline(always)] fn $function($($parameter: $type),*) $(-> $result)? $body)*

        pub(super) const NATIVES: &[$crate::abi::binding::Binding] = &[$({
            use $crate::abi::context::{Context, NativeCall, Outcome};
            use $crate::abi::binding::*;

            unsafe extern "C" fn start(context: &mut Context<'_>, call: &NativeCall, words: *mut u64, result: *mut u64) -> Outcome {
                // SAFETY: an engine passes the arguments that the declaration has, and room for its result.
                unsafe {
                    let _arguments = &mut Arguments::new(context, call, words);
                    NativeReturn::end($function($(<$type as Parameter>::read(_arguments)),*), context, call, result)
                }
            }

            type Start = natives!(@result $($result)?);
            const STEP: Option<bool> = natives!(@option $($step)?);
            assert!(
                STEP.is_some() || Start::CAN_PAUSE || !(false $(|| <$type as Parameter>::REACHES_OTHER_TASKS)*),
                concat!("`", $name, "` must say whether it is a `step`")
            );
            Binding {
                name: $name,
                start,
                finish: natives!(@finish $($finish)?),
                signature: NativeSignature {
                    parameters: &[$((<$type as Parameter>::MODE, <$type as Parameter>::EXPECTED)),*],
                    results: const { &[<Start as NativeReturn>::EXPECTED $(, result_of(&$finish))?] },
                    can_pause: Start::CAN_PAUSE,
                },
                can_fail: Start::CAN_FAIL,
                is_step: if let Some(is_step) = STEP { is_step } else { Start::CAN_PAUSE },
                intrinsic: natives!(@option $(kl_compiler::bytecode::Intrinsic::$intrinsic)?),
            }
        }),*];
    };
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
    (@result) => { () };
    (@result $result:ty) => { $result };
    (@finish) => { None };
    (@finish $finish:expr) => {{
        unsafe extern "C" fn ending(context: &mut Context<'_>, call: &NativeCall, _: *mut u64, result: *mut u64) -> Outcome {
            let step = $finish(&mut *context.worker);
            // SAFETY: an engine passes room for the result that the declaration has.
            unsafe { NativeReturn::end(step, context, call, result) }
        }
        Some(ending)
    }};
}
pub(crate) use natives;

pub(crate) const fn result_of<E: NativeReturn>(_: &impl Fn(&mut Worker) -> E) -> ExpectedType {
    E::EXPECTED
}

/// A Rust type that scripts hold by a [`Handle`].
pub(crate) trait HandleType {
    /// The name of its type in a script.
    const NAME: &str;
    /// Whether one task can see another's use of it.
    const CONNECTS_TASKS: bool = true;
}

pub(crate) struct Arguments<'a> {
    context: *mut (),
    call: &'a NativeCall,
    position: usize,
    words: *mut Word,
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub(crate) fn new(context: *mut Context<'_>, call: &'a NativeCall, words: *mut Word) -> Arguments<'a> {
        Arguments { context: context.cast(), call, position: 0, words }
    }

    #[inline(always)]
    fn advance(&mut self, words: usize) -> *mut Word {
        self.position += 1;
        let next = self.words.wrapping_add(words);
        std::mem::replace(&mut self.words, next)
    }

    /// The shape and the words of an argument of any type.
    #[inline(always)]
    pub(crate) fn any(&mut self) -> (ShapeRef, *mut Word) {
        let shape = self.call.parameters[self.position];
        (shape, self.advance(shape.words))
    }
}

pub(crate) trait Parameter<'a> {
    const MODE: ParameterMode = ParameterMode::Lent;
    const EXPECTED: ExpectedType = ExpectedType::Any;
    const REACHES_OTHER_TASKS: bool = false;

    /// # Safety
    /// The next argument has a type that this one stands for.
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self;
}

macro_rules! one_word_parameters {
    ($($passing:ident $expected:ident: $type:ty => |$word:ident| $read:expr;)*) => {$(
        impl<'a> Parameter<'a> for $type {
            const MODE: ParameterMode = ParameterMode::$passing;
            const EXPECTED: ExpectedType = ExpectedType::$expected;

            #[inline(always)]
            unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
                let $word = arguments.advance(1);
                // SAFETY: by the contract; and the types that are cast to are transparent words.
                unsafe { $read }
            }
        }
    )*};
}

one_word_parameters! {
    Lent Int: i64 => |word| *word as i64;
    Lent Float: f64 => |word| f64::from_bits(*word);
    Lent Bool: bool => |word| *word != 0;
    Lent String: &'a str => |word| Text::borrow(&*word).as_str();
    Lent Text: &'a [u8] => |word| Text::borrow(&*word).as_bytes();
    Lent Text: &'a Text => |word| &*word.cast();
    Lent List: &'a List => |word| &*word.cast();
    Lent Map: &'a Map => |word| &*word.cast();
    InOut Bytes: &'a mut Text => |word| &mut *word.cast();
    InOut List: &'a mut List => |word| &mut *word.cast();
    InOut Map: &'a mut Map => |word| &mut *word.cast();
}

impl<'a, T: HandleType> Parameter<'a> for &'a Handle<T> {
    const EXPECTED: ExpectedType = ExpectedType::Handle(T::NAME);
    const REACHES_OTHER_TASKS: bool = T::CONNECTS_TASKS;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: by the contract; and a handle is a transparent word.
        unsafe { &*arguments.advance(1).cast() }
    }
}

impl<'a> Parameter<'a> for ValueRef<'a> {
    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        let (shape, words) = arguments.any();
        // SAFETY: the caller holds a lent argument until the call returns.
        unsafe { ValueRef::new(shape, words) }
    }
}

impl<'a> Parameter<'a> for Value {
    const MODE: ParameterMode = ParameterMode::Taken;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        let (shape, words) = arguments.any();
        // SAFETY: `MODE` makes the caller give the argument up.
        unsafe { Value::take(shape, words) }
    }
}

/// The rest of the arguments.
pub(crate) struct LentRest<'a>(Arguments<'a>);

/// The rest of the arguments, every one of which the native must take.
pub(crate) struct TakenRest<'a>(Arguments<'a>);

macro_rules! rest_parameters {
    ($($rest:ident of $item:ty, $passing:ident;)*) => {$(
        impl<'a> Parameter<'a> for $rest<'a> {
            const MODE: ParameterMode = ParameterMode::$passing;

            #[inline(always)]
            unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
                $rest(Arguments { ..*arguments })
            }
        }

        impl<'a> Iterator for $rest<'a> {
            type Item = $item;

            #[inline(always)]
            fn next(&mut self) -> Option<$item> {
                // SAFETY: there is a further argument, and these two types stand for any.
                (self.0.position < self.0.call.parameters.len()).then(|| unsafe { Parameter::read(&mut self.0) })
            }
        }
    )*};
}

rest_parameters! {
    LentRest of ValueRef<'a>, RestLent;
    TakenRest of Value, RestTaken;
}

impl TakenRest<'_> {
    /// Where their words start, for a native that moves them all at once.
    pub(crate) fn into_words(self) -> *const Word {
        self.0.words
    }
}

impl<'a> Parameter<'a> for &'a mut Context<'a> {
    const MODE: ParameterMode = ParameterMode::NoArgument;
    const REACHES_OTHER_TASKS: bool = true;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: the engine does not use the context while a native runs, and a native asks for it once.
        unsafe { &mut *arguments.context.cast() }
    }
}

impl<'a> Parameter<'a> for &'a mut Worker {
    const MODE: ParameterMode = ParameterMode::NoArgument;
    const REACHES_OTHER_TASKS: bool = true;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: as for the context.
        unsafe { <&mut Context<'_>>::read(arguments) }.worker
    }
}

impl<'a> Parameter<'a> for &'a NativeCall {
    const MODE: ParameterMode = ParameterMode::NoArgument;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        arguments.call
    }
}

/// A result, as the words of a script's value.
pub(crate) trait IntoWords {
    const EXPECTED: ExpectedType;

    /// Gives the number of words that it wrote.
    ///
    /// # Safety
    /// `to` has room for `room` words, which is where the result that this value is part of ends.
    unsafe fn put(self, to: *mut Word, room: usize) -> usize;
}

macro_rules! one_word_outputs {
    ($($(<$parameter:ident>)? |$value:ident: $type:ty| $word:expr => $expected:expr;)*) => {$(
        impl$(<$parameter: HandleType>)? IntoWords for $type {
            const EXPECTED: ExpectedType = $expected;

            #[inline(always)]
            unsafe fn put(self, to: *mut Word, _: usize) -> usize {
                let $value = self;
                // SAFETY: by the contract.
                unsafe { to.write($word) };
                1
            }
        }
    )*};
}

one_word_outputs! {
    |int: i64| int as Word => ExpectedType::Int;
    |count: usize| count as Word => ExpectedType::Int;
    |float: f64| float.to_bits() => ExpectedType::Float;
    |truth: bool| truth.into() => ExpectedType::Bool;
    |text: Text| text.into_word() => ExpectedType::Bytes;
    |list: List| list.into_word() => ExpectedType::List;
    |map: Map| map.into_word() => ExpectedType::Map;
    <T> |handle: Handle<T>| handle.into_word() => ExpectedType::Handle(T::NAME);
}

impl IntoWords for Value {
    const EXPECTED: ExpectedType = ExpectedType::Any;

    #[inline(always)]
    unsafe fn put(self, to: *mut Word, _: usize) -> usize {
        let words = self.borrow().shape().words;
        // SAFETY: by the contract.
        unsafe { Value::put(self, to) };
        words
    }
}

/// It can only be the last part of a result, since `None` fills the rest with zeros.
impl<T: IntoWords> IntoWords for Option<T> {
    const EXPECTED: ExpectedType = ExpectedType::Option(&T::EXPECTED);

    #[inline(always)]
    unsafe fn put(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: by the contract, there is room for the tag and the content.
        unsafe {
            match self {
                Some(content) => _ = (to.write(1), content.put(to.add(1), room - 1)),
                None => to.write_bytes(0, room),
            }
        }
        room
    }
}

/// A tuple stands for a tuple or a struct that is small enough to be unboxed.
macro_rules! tuple_outputs {
    ($(($($part:ident: $type:ident),*))*) => {$(
        impl<$($type: IntoWords),*> IntoWords for ($($type,)*) {
            const EXPECTED: ExpectedType = ExpectedType::Fields(&[$($type::EXPECTED),*]);

            #[inline(always)]
            unsafe fn put(self, _to: *mut Word, _room: usize) -> usize {
                let ($($part,)*) = self;
                let written = 0;
                // SAFETY: by the contract, there is room for each part after those before it.
                $(let written = written + unsafe { $part.put(_to.add(written), _room - written) };)*
                written
            }
        }
    )*};
}

tuple_outputs!(() (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D) (a: A, b: B, c: C, d: D, e: E));

/// What a native's Rust function gives.
pub(crate) trait NativeReturn {
    const EXPECTED: ExpectedType;
    const CAN_FAIL: bool = true;
    const CAN_PAUSE: bool;

    /// # Safety
    /// `result` has room for the call's result, which is what the value stands for.
    unsafe fn end(self, context: &mut Context<'_>, call: &NativeCall, result: *mut Word) -> Outcome;
}

impl<T: IntoWords> NativeReturn for T {
    const EXPECTED: ExpectedType = <T as IntoWords>::EXPECTED;
    const CAN_FAIL: bool = false;
    const CAN_PAUSE: bool = false;

    #[inline(always)]
    unsafe fn end(self, _: &mut Context<'_>, call: &NativeCall, result: *mut Word) -> Outcome {
        // SAFETY: by the contract.
        let written = unsafe { self.put(result, call.result.words) };
        debug_assert_eq!(written, call.result.words, "a native's result differs from its declaration");
        Outcome::Returned
    }
}

impl<T: NativeReturn> NativeReturn for Fallible<T> {
    const EXPECTED: ExpectedType = T::EXPECTED;
    const CAN_PAUSE: bool = T::CAN_PAUSE;

    #[inline(always)]
    unsafe fn end(self, context: &mut Context<'_>, call: &NativeCall, result: *mut Word) -> Outcome {
        match self {
            // SAFETY: by the contract.
            Ok(value) => unsafe { value.end(context, call, result) },
            Err(failure) => context.fail(failure),
        }
    }
}

impl<T: IntoWords> NativeReturn for Progress<T> {
    const EXPECTED: ExpectedType = <T as IntoWords>::EXPECTED;
    const CAN_PAUSE: bool = true;

    #[inline(always)]
    unsafe fn end(self, context: &mut Context<'_>, call: &NativeCall, result: *mut Word) -> Outcome {
        match self {
            // SAFETY: by the contract.
            Progress::Ready(value) => unsafe { value.end(context, call, result) },
            Progress::Paused => Outcome::Paused,
        }
    }
}
