//! The brief trace: every instruction of the protocol, and nothing else.

use kl_compiler::bytecode::Function;
use kl_runtime::fiber::State;

use super::{Event, in_braces, status_name, write_line};
use crate::abi::Context;

pub(super) fn show(context: &mut Context<'_>, function: &Function, event: Event<'_>) {
    let text = match event {
        Event::Start { .. } => "switch pc 0".into(),
        Event::Rewind { pc } => format!("switch pc {pc}"),
        Event::Down { .. } => "down".into(),
        Event::Up { pc, status, .. } => format!("up at pc {pc} -> {}", status_name(status)),
        Event::Capture(state) => format!("capture {}", pc_and_names(state)),
        Event::Restore(state) => format!("restore {}", pc_and_names(state)),
        Event::Pause { .. } | Event::Return(_) | Event::Unwind => return,
    };
    write_line(context, format_args!("{}: {text}", function.name));
}

fn pc_and_names(state: &State) -> String {
    let layout = state.layout();
    let names = Vec::from_iter(layout.variables.iter().map(|variable| variable.name.as_deref().unwrap_or("_")));
    format!("{} {}", layout.pc, in_braces(&names))
}
