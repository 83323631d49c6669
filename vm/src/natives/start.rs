//! Natives that give a function its first state, or a task its next turn.

use kl_runtime::fiber::State;
use kl_runtime::scheduler::{Progress, Task, Worker};
use kl_runtime::value::{Handle, Word, record};

use crate::abi::binding::{Arguments, ExpectedType, Parameter, TakenRest, natives};
use crate::abi::context::{Context, NativeCall};

/// The function that lowering names for a task or a generator. The arguments that follow it are its own.
pub(super) struct StartFunction(Word);

impl<'a> Parameter<'a> for StartFunction {
    const EXPECTED: ExpectedType = ExpectedType::Handle("fn");

    #[inline(always)]
    unsafe fn read(arguments: &mut Arguments<'a>) -> Self {
        // SAFETY: a function value is one word.
        StartFunction(unsafe { i64::read(arguments) } as Word)
    }
}

#[inline(always)]
pub(super) fn start_state(context: &Context<'_>, function: StartFunction, arguments: TakenRest<'_>) -> State {
    let layout = context.environment.starts[record::bare(function.0) as usize];
    let words = layout.variables.last().map_or(0, |last| last.offset + last.shape.words);
    // SAFETY: the layout of a start is that of the function's parameters, one after another, as the arguments are.
    unsafe {
        let state = State::allocate(layout);
        state.words().copy_from_nonoverlapping(arguments.into_words(), words);
        state
    }
}

natives!(
    #[native("spawn", step = true)]
    fn spawn(
        context: &mut Context<'_>,
        call: &NativeCall,
        function: StartFunction,
        arguments: TakenRest<'_>,
    ) -> Handle<Task> {
        let state = start_state(context, function, arguments);
        context.worker.spawn(state, call.site)
    }

    /// Compiled code does this itself.
    #[native("preempt", finish = Worker::finish_yield)]
    fn preempt(context: &mut Context<'_>) -> Progress<()> {
        context.is_preempted = 1;
        Progress::Paused
    }
);
