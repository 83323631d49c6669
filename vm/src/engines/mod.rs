//! Gives the scheduler an engine: the loop that runs each task for one turn, with either runner.

mod access;
pub(crate) mod interpreter;
pub(crate) mod jit;

use kl_compiler::bytecode::{Block, Constant, FunctionId, Instruction, Op, SiteId};
use kl_runtime::failure::Site;
use kl_runtime::fiber::State;
use kl_runtime::scheduler::{self, TraceFrame, Worker};
use kl_runtime::value::Value;

use crate::abi::context::{Context, Outcome, Runner, TICKS_PER_TURN};
use crate::cli::allocator;
use crate::image::Image;

pub(crate) struct Engine<R: 'static> {
    pub(crate) image: &'static Image,
    pub(crate) runner: &'static R,
}

impl<R: Runner> Engine<R> {
    fn turns<const SIMULATED: bool>(&self, context: &mut Context<'_>) {
        let mut next = context.worker.next_task();
        while let Some(state) = next {
            context.ticks = SIMULATED.then(|| context.worker.kept_ticks()).flatten().unwrap_or(TICKS_PER_TURN);
            next = match self.runner.run_task(context, state) {
                Ok(paused) => {
                    if context.is_preempted != 0 {
                        context.is_preempted = 0;
                        context.worker.note_preemption();
                    } else if SIMULATED {
                        context.worker.keep_ticks(context.ticks);
                    }
                    context.worker.pause_for_next(paused)
                }
                Err(outcome) => self.finish(context, outcome),
            };
        }
    }

    /// Ends the running task, and gives the next.
    #[inline(never)]
    fn finish(&self, context: &mut Context<'_>, outcome: Outcome) -> Option<State> {
        let result = if outcome == Outcome::Failed {
            Err(context.catch())
        } else {
            // SAFETY: the task's first frame has just left its result there.
            Ok(unsafe { Value::take(self.image.linked(FunctionId(context.outermost)).result, context.transfer) })
        };
        context.worker.finish(result);
        context.worker.next_task()
    }
}

impl<R: Runner> scheduler::Engine for Engine<R> {
    fn work(&self, worker: &mut Worker) {
        let context = &mut Context::new(worker, self.runner, &self.image.environment);
        if context.worker.is_simulated() { self.turns::<true>(context) } else { self.turns::<false>(context) }
    }
}

impl<R: Runner> scheduler::Program for Engine<R> {
    fn frames(&self, site: Site) -> Vec<TraceFrame> {
        self.image.frames(site)
    }

    fn spawned_function(&self, site: Site) -> Option<&str> {
        let program = &self.image.program;
        let mut everywhere = program.functions.iter().flat_map(|function| &function.blocks);
        let function = &program.functions[everywhere.find_map(|block| started_at(block, SiteId(site.0)))?];
        Some(function.name.strip_suffix(".adapter").unwrap_or(&function.name)).filter(|&name| name != "adapter")
    }

    fn trim_heap(&self) {
        allocator::trim();
    }
}

/// The function of a `spawn` is a constant, which is loaded just before it.
fn started_at(block: &Block, site: SiteId) -> Option<FunctionId> {
    let is_the_spawn = |each: &Instruction| each.site == site && matches!(each.op, Op::Call(_));
    let before = &block.instructions[..block.instructions.iter().rposition(is_the_spawn)?];
    before.iter().rev().find_map(|instruction| match instruction.op {
        Op::Const { value: Constant::Function(function), .. } => Some(function),
        _ => None,
    })
}
