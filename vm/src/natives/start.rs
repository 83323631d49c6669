//! Natives that give a function its first state, or a task its next turn.

use kl_runtime::fiber::State;
use kl_runtime::scheduler::{Step, Task, Worker};
use kl_runtime::value::{Handle, Word, record};

use super::binding::{Taken, natives};
use crate::context::{Context, NativeCall};

/// The state that starts `function`, a function value without captures, with these arguments.
#[inline(always)]
pub(super) fn first_state(context: &Context<'_>, function: i64, arguments: Taken<'_>) -> State {
    let layout = context.environment.starts[record::bare(function as Word) as usize];
    let words = layout.variables.last().map_or(0, |last| last.offset + last.shape.words);
    // SAFETY: the layout of a start is that of the function's parameters, one after another, as the arguments are.
    unsafe {
        let state = State::allocate(layout);
        state.words().copy_from_nonoverlapping(arguments.into_words(), words);
        state
    }
}

natives!(
    #[native("spawn")]
    fn spawn(context: &mut Context<'_>, call: &NativeCall, function: i64, arguments: Taken<'_>) -> Handle<Task> {
        let state = first_state(context, function, arguments);
        context.worker.spawn(state, call.site)
    }

    /// Compiled code does this itself.
    #[native("preempt", finish = Worker::finish_yield)]
    fn preempt(context: &mut Context<'_>) -> Step<()> {
        context.is_preempted = 1;
        Step::Paused
    }
);
