//! The loop of a worker's thread, which runs each task that the scheduler hands out for one turn.

use kl_compiler::bytecode::FunctionId;
use kl_runtime::fiber::State;
use kl_runtime::scheduler::Worker;
use kl_runtime::value::Value;

use crate::abi::context::{Context, ExecutionEngine, Outcome, TICKS_PER_TURN};
use crate::image::Image;

/// Runs tasks until the scheduler has no more for this worker.
///
/// The context takes 64 KiB of stack for its alignment, so each engine's copy of this function has its own frame.
#[inline(never)]
pub(super) fn work<R: ExecutionEngine>(engine: &R, image: &Image, worker: &mut Worker) {
    let context = &mut Context::new(worker, engine, &image.environment);
    if context.worker.is_simulated() {
        turns::<R, true>(engine, image, context);
    } else {
        turns::<R, false>(engine, image, context);
    }
}

fn turns<R: ExecutionEngine, const SIMULATED: bool>(engine: &R, image: &Image, context: &mut Context<'_>) {
    let mut next = context.worker.next_task();
    while let Some(state) = next {
        context.ticks = SIMULATED.then(|| context.worker.kept_ticks()).flatten().unwrap_or(TICKS_PER_TURN);
        next = match engine.run_task(context, state) {
            Ok(paused) => {
                if context.is_preempted != 0 {
                    context.is_preempted = 0;
                    context.worker.note_preemption();
                } else if SIMULATED {
                    context.worker.keep_ticks(context.ticks);
                }
                context.worker.pause_for_next(paused)
            }
            Err(outcome) => finish(image, context, outcome),
        };
    }
}

/// Ends the running task, and returns the next.
#[inline(never)]
fn finish(image: &Image, context: &mut Context<'_>, outcome: Outcome) -> Option<State> {
    let result = if outcome == Outcome::Failed {
        Err(context.catch())
    } else {
        // SAFETY: the task's first frame has just left its result in the transfer buffer.
        Ok(unsafe { Value::take(image.linked(FunctionId(context.outermost)).result, context.transfer) })
    };
    context.worker.finish(result);
    context.worker.next_task()
}
