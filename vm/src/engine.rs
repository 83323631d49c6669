//! Gives the scheduler an engine: the loop that runs each task for one turn, with either runner.

use kl_compiler::bytecode::FunctionId;
use kl_runtime::failure::Site;
use kl_runtime::scheduler::{self, Frame, Worker};
use kl_runtime::value::Value;

use crate::context::{Context, Outcome, Runner, TICKS_PER_TURN};
use crate::image::Image;

pub(crate) struct Engine<R: 'static> {
    pub(crate) image: &'static Image,
    pub(crate) runner: &'static R,
}

impl<R: Runner> Engine<R> {
    fn turns<const SIMULATED: bool>(&self, context: &mut Context<'_>) {
        while let Some(state) = context.worker.next_task() {
            context.ticks = SIMULATED.then(|| context.worker.kept_ticks()).flatten().unwrap_or(TICKS_PER_TURN);
            let mut state = Some(state);
            match self.runner.run_task(context, &mut state) {
                Outcome::Paused => {
                    if SIMULATED {
                        context.worker.keep_ticks(context.ticks);
                    }
                    context.worker.pause(state.expect("a paused task has a state"));
                }
                Outcome::Failed => {
                    let failure = context.catch();
                    context.worker.finish(Err(failure));
                }
                Outcome::Returned => {
                    let shape = self.image.linked(FunctionId(context.outermost)).result;
                    // SAFETY: the task's first frame has just left its result there.
                    context.worker.finish(Ok(unsafe { Value::take(shape, context.transfer) }));
                }
            }
        }
    }
}

impl<R: Runner> scheduler::Engine for Engine<R> {
    fn work(&self, worker: &mut Worker) {
        let context = &mut Context::new(worker, self.runner, &self.image.environment);
        if context.worker.is_simulated() { self.turns::<true>(context) } else { self.turns::<false>(context) }
    }

    fn frames(&self, site: Site) -> Vec<Frame> {
        self.image.frames(site)
    }
}
