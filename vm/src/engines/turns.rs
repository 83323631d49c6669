//! The loop of a worker's thread, which runs each task that the scheduler hands out for one turn.

use kl_runtime::failure::Fallible;
use kl_runtime::fiber::State;
use kl_runtime::scheduler::Worker;
use kl_runtime::value::Value;

use crate::abi::{Context, Environment, ExecutionEngine, HostFunction, TICKS_PER_TURN, TurnEnd};

/// An engine that tells the sampler where it is. Its code is a copy of its own, so that other runs pay nothing for that.
pub(super) struct Sampled<'a, E>(pub(super) &'a E);

/// Runs tasks until the scheduler has no more for this worker.
///
/// The context takes 128 KiB of stack with its alignment. Inlining could put both engines' contexts in one frame.
#[inline(never)]
pub(super) fn work<E: ExecutionEngine>(
    engine: &E,
    environment: &Environment,
    host_functions: &[HostFunction],
    worker: &mut Worker,
) {
    let context = &mut Context::new(worker, engine, environment, host_functions);
    if context.worker.simulated().is_some() {
        turns::<E, true>(engine, context);
    } else {
        turns::<E, false>(engine, context);
    }
}

fn turns<E: ExecutionEngine, const SIMULATED: bool>(engine: &E, context: &mut Context<'_>) {
    let mut next = context.worker.next_task();
    while let Some(state) = next {
        context.ticks = SIMULATED.then(|| context.worker.simulated()?.kept_ticks()).flatten().unwrap_or(TICKS_PER_TURN);
        next = match engine.run_task(context, state) {
            TurnEnd::Paused(paused) => {
                if context.is_preempted != 0 {
                    context.is_preempted = 0;
                    context.worker.note_preemption();
                } else if SIMULATED {
                    let task_id = context.worker.current().id();
                    if let Some(mut simulated) = context.worker.simulated() {
                        simulated.keep_ticks(task_id, context.ticks);
                    }
                }
                context.worker.pause_for_next(paused)
            }
            TurnEnd::Ended(result) => finish(context, result),
        };
    }
}

/// Ends the running task, and returns the next.
#[inline(never)]
fn finish(context: &mut Context<'_>, result: Fallible<Value>) -> Option<State> {
    context.worker.finish(result);
    context.worker.next_task()
}
