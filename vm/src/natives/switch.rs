//! The pause sites that a simulated run has after each step and each lap.

use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::{Step, Worker};

use super::binding::{Binding, natives};
use crate::context::Context;

/// The natives that never wait, but whose effect or result depends on other tasks.
const STEPS: &[&str] = &[
    "spawn",
    "select.poll",
    "Countdown.take",
    "Group._add",
    "Group._cancel",
    "Mailbox.close",
    "Mailbox.is_closed",
    "Mailbox.len",
    "Mailbox.try_get",
    "Mailbox.try_put",
    "Task.background",
    "Task.cancel",
    "Task.is_done",
    "Task.resume",
    "Task.watch",
    // After `os.exit`, this switch keeps a `defer` that could reach the outside world from running.
    "shield",
];

/// Whether a simulated run may switch tasks after a call of this native.
pub(super) fn is_step(binding: &Binding) -> bool {
    (binding.finish.is_some() && !binding.name.starts_with("switch.")) || STEPS.contains(&binding.name)
}

fn go_on(_: &mut Worker) -> Step<()> {
    Step::Ready(())
}

natives!(
    #[native("switch.after_step", finish = go_on)]
    fn after_step(context: &mut Context<'_>) -> Step<()> {
        if context.generators_running > 0 { Step::Ready(()) } else { context.worker.switch() }
    }

    #[native("switch.after_lap", finish = go_on)]
    fn after_lap(context: &mut Context<'_>) -> Step<()> {
        if context.worker.count_lap() && context.generators_running == 0 {
            context.worker.switch()
        } else {
            Step::Ready(())
        }
    }

    #[native("switch.after_wait", finish = go_on)]
    fn after_wait(worker: &mut Worker) -> Fallible<Step<()>> {
        worker.after_wait().map_or_else(|| Ok(worker.switch()), |outcome| outcome.map(Step::Ready))
    }
);
