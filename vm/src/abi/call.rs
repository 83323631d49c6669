//! The calling convention of natives: how the words that an engine passes become the arguments of a Rust function.
#![expect(unsafe_code, reason = "arguments arrive as raw words")]

use kl_runtime::failure::{Fallible, Site};
use kl_runtime::fiber::State;
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Handle, List, Map, ShapeRef, SharedValue, Text, Value, ValueRef, Word, record};

use super::context::{Context, Outcome};
use super::narration::Narration;
use super::results::NativeReturn;
use super::signature::{ExpectedType, HandleType, ParameterMode};
use super::watch::Watch;

/// A call of a native in the program, with the types that it has there.
pub(crate) struct NativeCall {
    pub(crate) name: &'static str,
    pub(crate) start: NativeFn,
    /// The function that completes a pausable native when its task is resumed.
    pub(crate) finish: Option<NativeFn>,
    pub(crate) parameters: Box<[ShapeRef]>,
    pub(crate) result: ShapeRef,
    pub(crate) site: Site,
    /// The call makes a handle that could come to hold itself, in a program whose runs may be torn down.
    pub(crate) may_cycle: bool,
    /// What `start` and `finish` stand for, if the program is simulated and the call has a part in its story.
    pub(crate) narration: Option<Narration>,
    /// What `start` stands for, if the program is durable and the native uses a handle.
    pub(crate) watch: Option<Watch>,
}

impl NativeCall {
    /// Lends each argument to code that runs before the native.
    ///
    /// # Safety
    /// `words` is as [`NativeFn`] describes, and the native takes no argument over while any of these is in use.
    pub(super) unsafe fn lend_arguments(&self, words: *mut Word) -> impl Iterator<Item = ValueRef<'_>> {
        let mut next = words;
        self.parameters.iter().map(move |&shape| {
            // SAFETY: the arguments stand one after another with these shapes.
            let argument = unsafe { ValueRef::new(shape, next) };
            next = next.wrapping_add(shape.words);
            argument
        })
    }
}

/// A native as an engine calls it, with the address of its arguments and then the address for its result.
///
/// The arguments stand one after another and have the shapes that the [`NativeCall`] lists, and there is room for the
/// result. An `inout` argument is changed in place. A finish reads no arguments, so their address may be null.
pub(crate) type NativeFn = unsafe extern "C" fn(&mut Context<'_>, &NativeCall, *mut Word, *mut Word) -> Outcome;

/// A Rust function behind a [`NativeFn`], with what its types say about it.
#[derive(Clone, Copy)]
pub(crate) struct BoundFunction {
    pub(super) code: NativeFn,
    pub(super) parameters: &'static [(ParameterMode, ExpectedType)],
    pub(super) result: ExpectedType,
    pub(super) can_fail: bool,
    pub(crate) can_pause: bool,
    pub(crate) reaches_other_tasks: bool,
}

/// A type that stands for one Rust function, so that a [`NativeFn`] can be instantiated for that function.
pub(crate) trait Shim {
    fn run(invocation: Invocation<'_>) -> Outcome;
}

impl BoundFunction {
    /// Describes the function that `S` applies. Only `natives!` calls this, and names one function in both places.
    pub(crate) const fn of<'a, S: Shim, P, F: NativeFunction<'a, P>>(_: &F) -> BoundFunction {
        /// # Safety
        /// The call's types agree with those of the function that `S` applies, and the addresses are as
        /// [`NativeFn`] describes.
        unsafe extern "C" fn code<S: Shim>(
            context: &mut Context<'_>,
            call: &NativeCall,
            words: *mut Word,
            result: *mut Word,
        ) -> Outcome {
            let context = std::ptr::from_mut(context).cast();
            S::run(Invocation { arguments: Arguments { context, call, position: 0, words }, result })
        }
        BoundFunction {
            code: code::<S>,
            parameters: F::PARAMETERS,
            result: F::Return::EXPECTED,
            can_fail: F::Return::CAN_FAIL,
            can_pause: F::Return::CAN_PAUSE,
            reaches_other_tasks: F::REACHES_OTHER_TASKS,
        }
    }
}

/// One call in progress, whose arguments have yet to be read. Only an engine's call of a [`NativeFn`] makes one.
pub(crate) struct Invocation<'a> {
    arguments: Arguments<'a>,
    result: *mut Word,
}

impl<'a> Invocation<'a> {
    /// Calls the function with the arguments, and writes its result.
    #[inline(always)]
    pub(crate) fn apply<P>(mut self, function: impl NativeFunction<'a, P>) -> Outcome {
        // SAFETY: the engine that made this invocation passed arguments of the types that its shim's function has, and
        // room for that function's result. The function has returned before the context is borrowed again.
        unsafe {
            let returned = function.call(&mut self.arguments);
            returned.complete(&mut *self.arguments.context.cast(), self.result, self.arguments.call.result)
        }
    }
}

/// A Rust function that can be a native. `P` is the tuple of its parameter types.
pub(crate) trait NativeFunction<'a, P> {
    type Return: NativeReturn;
    const PARAMETERS: &'static [(ParameterMode, ExpectedType)];
    const REACHES_OTHER_TASKS: bool;

    /// # Safety
    /// The arguments are unread, and have types that the parameters stand for.
    unsafe fn call(self, arguments: &mut Arguments<'a>) -> Self::Return;
}

macro_rules! native_functions {
    ($(($($type:ident)*))*) => {$(
        impl<'a, Function, R: NativeReturn, $($type: Parameter<'a>),*> NativeFunction<'a, ($($type,)*)> for Function
        where
            Function: FnOnce($($type),*) -> R,
        {
            type Return = R;
            const PARAMETERS: &'static [(ParameterMode, ExpectedType)] = &[$(($type::MODE, $type::EXPECTED)),*];
            const REACHES_OTHER_TASKS: bool = false $(|| $type::REACHES_OTHER_TASKS)*;

            #[inline(always)]
            unsafe fn call(self, _arguments: &mut Arguments<'a>) -> R {
                self($(
                    // SAFETY: Rust evaluates arguments in order, so the next one has the type of this parameter.
                    unsafe { $type::read(_arguments) }
                ),*)
            }
        }
    )*};
}

native_functions!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G));

/// A cursor over the arguments of a call.
pub(crate) struct Arguments<'a> {
    /// The address of the [`Context`], with its lifetime erased.
    context: *mut (),
    call: &'a NativeCall,
    position: usize,
    words: *mut Word,
}

impl Arguments<'_> {
    /// Returns the address of the next argument, which is this many words long.
    #[inline(always)]
    fn advance(&mut self, words: usize) -> *mut Word {
        self.position += 1;
        let next = self.words.wrapping_add(words);
        std::mem::replace(&mut self.words, next)
    }

    /// Returns the shape and the address of the next argument.
    #[inline(always)]
    fn advance_by_shape(&mut self) -> (ShapeRef, *mut Word) {
        let shape = self.call.parameters[self.position];
        (shape, self.advance(shape.words))
    }
}

/// The type of a native's parameter.
pub(crate) trait Parameter<'a> {
    const MODE: ParameterMode = ParameterMode::Lent;
    const EXPECTED: ExpectedType = ExpectedType::Any;
    const REACHES_OTHER_TASKS: bool = false;

    /// # Safety
    /// The next argument has a type that `EXPECTED` admits, and is passed as `MODE` says. A lent or `inout` argument
    /// stays valid for `'a`.
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self;
}

macro_rules! one_word_parameters {
    ($($mode:ident $expected:ident: $type:ty => |$word:ident| $read:expr;)*) => {$(
        impl<'a> Parameter<'a> for $type {
            const MODE: ParameterMode = ParameterMode::$mode;
            const EXPECTED: ExpectedType = ExpectedType::$expected;

            #[inline(always)]
            unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
                let $word = arguments.advance(1);
                // SAFETY: the argument is one word of the expected type, and is valid for `'a`. `Text`, `List` and
                // `Map` are transparent words, and a `string` is always UTF-8.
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
    InOut Text: AppendTarget<'a> => |word| AppendTarget(&mut *word.cast());
    InOut List: &'a mut List => |word| &mut *word.cast();
    InOut Map: &'a mut Map => |word| &mut *word.cast();
}

/// The left side of a `+` on strings or on bytes.
pub(crate) struct AppendTarget<'a>(&'a mut Text);

impl AppendTarget<'_> {
    /// Appends the right side. The checker requires it to have the type of the left, so a string stays UTF-8.
    #[inline(always)]
    pub(crate) fn append(self, right: &Text) -> Fallible<()> {
        self.0.append(right.as_bytes())
    }
}

impl<'a, T: HandleType> Parameter<'a> for &'a Handle<T> {
    const EXPECTED: ExpectedType = ExpectedType::Handle(T::NAME);
    const REACHES_OTHER_TASKS: bool = T::CONNECTS_TASKS;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: the argument is a handle whose type has the name of `T`, and a `Handle` is a transparent word.
        unsafe { &*arguments.advance(1).cast() }
    }
}

/// A handle, or `None` where lowering passes a placeholder.
impl<'a, T: HandleType> Parameter<'a> for Option<&'a Handle<T>> {
    const EXPECTED: ExpectedType = ExpectedType::Handle(T::NAME);
    const REACHES_OTHER_TASKS: bool = T::CONNECTS_TASKS;

    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        let word = arguments.advance(1);
        // SAFETY: the word is zero or a handle whose type has the name of `T`, and a `Handle` is a transparent word.
        unsafe { (*word != 0).then(|| &*word.cast()) }
    }
}

impl<'a> Parameter<'a> for ValueRef<'a> {
    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        let (shape, words) = arguments.advance_by_shape();
        // SAFETY: the words are a value of this shape, which the calling frame holds until the call returns.
        unsafe { ValueRef::new(shape, words) }
    }
}

macro_rules! taken_parameters {
    ($($type:ident)*) => {$(
        impl<'a> Parameter<'a> for $type {
            const MODE: ParameterMode = ParameterMode::Taken;

            #[inline(always)]
            unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
                let (shape, words) = arguments.advance_by_shape();
                // SAFETY: the words are a value of this shape, which `MODE` makes the calling frame give up.
                unsafe { $type::take(shape, words) }
            }
        }
    )*};
}

taken_parameters!(Value SharedValue);

/// The rest of the arguments, lent.
pub(crate) struct LentRest<'a>(Arguments<'a>);

/// The rest of the arguments, taken over. Any that the native does not take from the iterator are never freed.
pub(crate) struct TakenRest<'a>(Arguments<'a>);

/// The rest of the arguments, which are those of the [`StartFunction`] before them.
pub(crate) struct StartArguments<'a>(Arguments<'a>);

macro_rules! rest_parameters {
    ($($rest:ident, $mode:ident $(, yielding $item:ty)?;)*) => {$(
        impl<'a> Parameter<'a> for $rest<'a> {
            const MODE: ParameterMode = ParameterMode::$mode;

            #[inline(always)]
            unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
                $rest(Arguments { ..*arguments })
            }
        }

        $(impl<'a> Iterator for $rest<'a> {
            type Item = $item;

            #[inline(always)]
            fn next(&mut self) -> Option<$item> {
                // SAFETY: there is a further argument. The item's type admits any, and is passed as the rest are.
                (self.0.position < self.0.call.parameters.len()).then(|| unsafe { Parameter::read(&mut self.0) })
            }
        })?
    )*};
}

rest_parameters! {
    LentRest, RestLent, yielding ValueRef<'a>;
    TakenRest, RestTaken, yielding Value;
    StartArguments, RestTaken;
}

/// The function that lowering names for a new task or generator.
pub(crate) struct StartFunction(Word);

impl<'a> Parameter<'a> for StartFunction {
    const EXPECTED: ExpectedType = ExpectedType::Handle("fn");

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: the argument is a function value, which is one word.
        StartFunction(unsafe { *arguments.advance(1) })
    }
}

impl StartFunction {
    /// Returns a state that has yet to start the function, and that owns the arguments.
    #[inline(always)]
    pub(crate) fn start_state(self, context: &Context<'_>, arguments: StartArguments<'_>) -> State {
        let function = record::bare(self.0);
        let layout = match context.environment.starts.get(function as usize) {
            Some(&layout) => layout,
            None => context.engine.start_layout(function as u32),
        };
        let words = layout.variables.last().map_or(0, |last| last.offset + last.shape.words);
        // SAFETY: a start layout lists the function's parameters one after another. Lowering passes the arguments of
        // that function in the same order, and the calling frame gives them up.
        unsafe {
            let state = State::allocate(layout);
            state.words().copy_from_nonoverlapping(arguments.0.words, words);
            state
        }
    }
}

impl<'a> Parameter<'a> for &'a mut Context<'a> {
    const MODE: ParameterMode = ParameterMode::NoArgument;
    const REACHES_OTHER_TASKS: bool = true;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: the engine does not use the context while a native runs, and a native has at most one parameter
        // that is the context or its worker.
        unsafe { &mut *arguments.context.cast() }
    }
}

impl<'a> Parameter<'a> for &'a mut Worker {
    const MODE: ParameterMode = ParameterMode::NoArgument;
    const REACHES_OTHER_TASKS: bool = true;

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: reading the context consumes no argument, so it needs nothing of the next one.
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
