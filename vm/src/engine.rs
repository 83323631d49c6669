//! Gives the scheduler an engine: the loop that runs each task for one turn, with either runner.

use kl_compiler::bytecode::FunctionId;
use kl_runtime::failure::Site;
use kl_runtime::fiber::State;
use kl_runtime::scheduler::{self, Frame, Options, Worker};
use kl_runtime::value::Value;

use crate::context::{Context, Outcome, Runner, TICKS_PER_TURN};
use crate::image::Image;

pub(crate) struct Engine<R> {
    pub(crate) image: &'static Image,
    pub(crate) runner: R,
}

/// The runner has to be reached through a `'static` reference, which the scheduler's trait does not give.
struct Running<R: 'static>(&'static Engine<R>);

impl<R: Runner> Engine<R> {
    /// Runs a function without parameters as the first task of a program.
    pub(crate) fn run(&'static self, main: FunctionId, options: Options) -> scheduler::Outcome {
        let layout = self.image.linked(main).layouts[0];
        assert!(layout.variables.is_empty());
        // SAFETY: the layout has no variables to fill in.
        scheduler::run(Box::leak(Box::new(Running(self))), unsafe { State::allocate(layout) }, options)
    }
}

impl<R: Runner> scheduler::Engine for Running<R> {
    fn work(&self, worker: &mut Worker) {
        let Engine { image, runner } = self.0;
        let context = &mut Context::new(worker, runner, &image.environment);
        while let Some(state) = context.worker.next_task() {
            context.ticks = TICKS_PER_TURN;
            let mut state = Some(state);
            match runner.run_task(context, &mut state) {
                Outcome::Paused => context.worker.pause(state.expect("a paused task has a state")),
                Outcome::Failed => {
                    let failure = context.catch();
                    context.worker.finish(Err(failure));
                }
                Outcome::Returned => {
                    let shape = image.linked(FunctionId(context.outermost)).result;
                    // SAFETY: the task's first frame has just left its result there.
                    context.worker.finish(Ok(unsafe { Value::take(shape, context.transfer) }));
                }
            }
        }
    }

    fn frames(&self, site: Site) -> Vec<Frame> {
        self.0.image.frames(site)
    }
}
