//! Continues tasks and generators on the JIT, from the innermost state outward.
#![expect(unsafe_code, reason = "natives and results pass through the raw transfer buffer")]

use std::ptr::null_mut;
use std::sync::atomic::Ordering;

use kl_compiler::bytecode::SiteId;
use kl_runtime::fiber::State;

use super::{Continuation, Jit, SAVED_FRAME_BYTES};
use crate::abi::{Context, ExecutionEngine, Outcome, TurnEnd};
use crate::engines::helper_calls::take_task_result;
use crate::engines::turns::Sampled;
use crate::sampler::Activation;

impl ExecutionEngine for Jit {
    #[inline(always)]
    fn run_task(&self, context: &mut Context<'_>, state: State) -> TurnEnd {
        Jit::task::<false>(|_| self, context, state)
    }

    fn run_generator(&self, context: &mut Context<'_>, paused: &mut Option<State>) -> Outcome {
        self.generator::<false>(context, paused)
    }

    /// A simulation and a durable run must know when a generator runs, so compiled code may not resume one directly there.
    fn resume_entry(&self, state: &State) -> Option<*const u8> {
        let code = self.continuation(state).code.load(Ordering::Acquire);
        (!self.image.program.is_simulated && !self.image.environment.is_durable && !code.is_null())
            .then_some(code.cast_const())
    }
}

impl ExecutionEngine for Sampled<'_, Jit> {
    #[inline(always)]
    fn run_task(&self, context: &mut Context<'_>, state: State) -> TurnEnd {
        context.activations = Activation::list_address();
        Jit::task::<true>(|_| self.0, context, state)
    }

    fn run_generator(&self, context: &mut Context<'_>, paused: &mut Option<State>) -> Outcome {
        self.0.generator::<true>(context, paused)
    }

    fn resume_entry(&self, state: &State) -> Option<*const u8> {
        self.0.resume_entry(state)
    }
}

impl Jit {
    /// `owner` returns the JIT of a state. Only in a session can that differ between the frames of a task.
    #[inline(always)]
    pub(in crate::engines) fn task<'j, const SAMPLED: bool>(
        owner: impl Fn(&State) -> &'j Jit,
        context: &mut Context<'_>,
        mut state: State,
    ) -> TurnEnd {
        let mut jit = owner(&state);
        let mut continuation = jit.continuation(&state);
        let mut outcome = Outcome::Returned;
        if context.worker.current().must_finish_wait()
            && let Some((finish, native)) = continuation.finish
        {
            // SAFETY: a finish reads no arguments, and the transfer buffer has room for the result of any call.
            let mut finish = || unsafe { finish(context, &native, null_mut(), context.transfer) };
            outcome = if SAMPLED {
                Activation::at(Some(SiteId(state.layout().site.0))).called_from(&state).around(finish)
            } else {
                finish()
            };
        }
        while outcome != Outcome::Paused {
            context.stack_limit =
                context.stack_floor + *context.worker.current().saved_frames() as usize * SAVED_FRAME_BYTES;
            outcome = jit.activate::<SAMPLED>(context, &state, continuation, outcome);
            if outcome != Outcome::Paused {
                let Some(caller) = state.discard() else {
                    let shape = jit.image.linked(continuation.function).result;
                    // SAFETY: the frame that has just ended had no caller, so it was the task's first.
                    return TurnEnd::Ended(unsafe { take_task_result(context, shape, outcome) });
                };
                state = caller;
                *context.worker.current().saved_frames() -= continuation.weight;
                jit = owner(&state);
                continuation = jit.continuation(&state);
            }
        }
        while let Some(mut callee) = context.captured.pop() {
            // A new state has no caller, so forgetting the old value only spares the code that would drop it.
            std::mem::forget(callee.caller_mut().replace(state));
            state = callee;
            *context.worker.current().saved_frames() += owner(&state).continuation(&state).weight;
        }
        TurnEnd::Paused(state)
    }

    #[inline(always)]
    fn generator<const SAMPLED: bool>(&self, context: &mut Context<'_>, paused: &mut Option<State>) -> Outcome {
        let state = paused.as_ref().expect("there is a frame to go on with");
        let outcome = self.activate::<SAMPLED>(context, state, self.continuation(state), Outcome::Returned);
        if outcome != Outcome::Paused
            && let Some(empty) = paused.take()
        {
            empty.discard();
        }
        outcome
    }

    /// Runs a state's frame. A sampler is told of its callers, which stay in their states.
    #[inline(always)]
    fn activate<const SAMPLED: bool>(
        &self,
        context: &mut Context<'_>,
        state: &State,
        continuation: &Continuation,
        call: Outcome,
    ) -> Outcome {
        if SAMPLED {
            Activation::at(None).called_from(state).around(|| self.enter::<true>(context, state, continuation, call))
        } else {
            self.enter::<false>(context, state, continuation, call)
        }
    }
}
