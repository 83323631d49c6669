//! The pause sites that a simulated run has after each step and each iteration of a loop.

use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::{Simulated, Worker};
use kl_runtime::task::Progress;

use crate::abi::{Context, natives};

#[inline]
fn simulated(worker: &mut Worker) -> Simulated<'_> {
    worker.simulated().expect("only a simulated run has these pause sites")
}

/// A running generator is not on the task's fiber, and the `update` of a cell is atomic.
#[inline]
fn may_switch(context: &Context<'_>) -> bool {
    context.generators_running == 0 && context.cell_guard.is_none()
}

fn finish_switch(_: &mut Worker) -> Progress<()> {
    Progress::Ready(())
}

natives!(
    #[native("switch.after_step", finish = finish_switch, step = false)]
    fn after_step(context: &mut Context<'_>) -> Progress<()> {
        if may_switch(context) { simulated(context.worker).switch() } else { Progress::Ready(()) }
    }

    #[native("switch.after_lap", finish = finish_switch, step = false)]
    fn after_lap(context: &mut Context<'_>) -> Progress<()> {
        if simulated(context.worker).count_lap() && may_switch(context) {
            simulated(context.worker).switch()
        } else {
            Progress::Ready(())
        }
    }

    #[native("switch.after_wait", finish = finish_switch, step = false)]
    fn after_wait(worker: &mut Worker) -> Fallible<Progress<()>> {
        simulated(worker).after_wait()
    }
);
