//! The natives that lowering calls to start a task and to preempt one.

use kl_runtime::task::{Progress, Task, pause};
use kl_runtime::value::Handle;

use crate::abi::{Context, NativeCall, StartArguments, StartFunction, natives};

natives!(
    #[native("spawn", step = true)]
    fn spawn(
        context: &mut Context<'_>,
        call: &NativeCall,
        function: StartFunction,
        arguments: StartArguments<'_>,
    ) -> Handle<Task> {
        let state = function.start_state(context, arguments);
        context.worker.spawn(state, call.site, call.may_cycle)
    }

    /// Only the interpreter calls this native, since compiled code does the same in line.
    #[native("preempt", finish = pause::finish_yield)]
    fn preempt(context: &mut Context<'_>) -> Progress<()> {
        context.is_preempted = 1;
        Progress::Paused
    }
);
