//! The pause sites that a simulated run has after each step and each iteration of a loop, and what a simulation needs to know
//! of the other natives.

use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::{Act, Simulated, Worker};
use kl_runtime::task::Progress;

use crate::abi::{Binding, Context, natives};

/// The natives of `fs` that change nothing, and keep nothing open.
pub(super) const READS_OF_PATHS: [&str; 11] =
    ["read", "read_bytes", "read_link", "exists", "is_dir", "list", "size", "metadata", "real_path", "walk", "glob"];

#[inline]
fn simulated(worker: &mut Worker) -> Simulated<'_> {
    worker.simulated().expect("only a simulated run has these pause sites")
}

pub(super) fn finish_switch(_: &mut Worker) -> Progress<()> {
    Progress::Ready(())
}

/// Returns what a native does in the story of a run, if it has a place there.
pub(crate) fn act(binding: &Binding) -> Option<Act> {
    Some(match binding.name {
        "Mailbox.put" | "Mailbox.try_put" => Act::Send,
        "Mailbox.get" => Act::Receive,
        "Mailbox.next" => Act::Next,
        "Mailbox.try_get" => Act::TryReceive,
        "Mailbox.close" => Act::Close,
        "Mailbox.len" => Act::Ask("for its length"),
        "Mailbox.is_closed" => Act::Ask("if it is closed"),
        "Task.is_done" => Act::Ask("if it is done"),
        "Mailbox._lock" => Act::Lock,
        "Mailbox._unlock" => Act::Unlock,
        "Countdown.take" => Act::CountDown,
        "Cell.get" => Act::ReadCell,
        "Cell.set" => Act::SetCell,
        "Cell._begin_update" => Act::BeginUpdate,
        "end_update" => Act::EndUpdate,
        "select.wait" | "select.poll" => Act::Select,
        "spawn" => Act::Spawn,
        "Task.join" => Act::Join,
        "Task._ends_within" => Act::JoinWithin,
        "Task.cancel" | "Group._cancel" => Act::Cancel,
        "Task.resume" => Act::Resume,
        "park" => Act::Park,
        "sleep" => Act::Sleep,
        // Compiled code does these two itself, and both engines must tell the same story.
        "preempt" | "yield_now" => return None,
        _ if binding.is_step => Act::Other,
        _ => return None,
    })
}

/// Whether a call of a native could make one run differ from another that goes on beside it.
pub(crate) fn has_outside_effect(name: &str, is_network_real: bool) -> bool {
    match name.split_once('.') {
        Some(("fs", function)) => !READS_OF_PATHS.contains(&function),
        Some(("sqlite", _) | ("os", "run" | "start" | "hand_over" | "wait_for_interrupt")) => true,
        Some(("io", "stdin" | "read" | "read_line" | "read_line_bytes" | "read_all")) => true,
        Some(("net" | "cluster", _) | ("http", "fetch" | "fetch_head" | "open_socket")) => is_network_real,
        _ => false,
    }
}

natives!(
    #[native("switch.after_step", finish = finish_switch, step = false)]
    fn after_step(context: &mut Context<'_>) -> Progress<()> {
        if context.may_pause() { simulated(context.worker).after_step() } else { Progress::Ready(()) }
    }

    #[native("switch.after_lap", finish = finish_switch, step = false)]
    fn after_lap(context: &mut Context<'_>) -> Progress<()> {
        if simulated(context.worker).count_lap() && context.may_pause() {
            simulated(context.worker).after_laps()
        } else {
            Progress::Ready(())
        }
    }

    #[native("switch.after_wait", finish = finish_switch, step = false)]
    fn after_wait(worker: &mut Worker) -> Fallible<Progress<()>> {
        simulated(worker).after_wait()
    }
);
