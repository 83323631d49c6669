//! `--trace-fiber`: writes each step of the fiber protocol to standard error, as the interpreter takes it.

mod brief;
mod full;

use kl_compiler::bytecode::{Call, Function, SiteId};
use kl_runtime::fiber::{State, Status};
use kl_runtime::value::ValueRef;

use self::full::FullTrace;
use crate::abi::{Context, Outcome};
use crate::image::Image;

/// How much a trace shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceForm {
    /// One line for each step, with the names of the saved variables.
    Brief,
    /// The steps indented by depth, with values, and with each pause and resume.
    Full,
}

/// Who runs on a fiber.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FiberKind {
    Task,
    Generator,
}

/// What a woven frame does.
pub(super) enum Event<'a> {
    /// The prelude has found `pc` 0. Each argument comes with the name of its parameter.
    Start {
        arguments: &'a [(&'a str, ValueRef<'a>)],
    },
    /// The prelude has found a state, and goes back to the call of this number.
    Rewind {
        pc: u32,
    },
    Down {
        call: &'a Call,
        site: SiteId,
    },
    /// The native or the `yield` that the frame has called starts a pause.
    Pause {
        call: &'a Call,
    },
    Up {
        pc: u32,
        status: Status,
        outcome: Outcome,
    },
    Capture(&'a State),
    Restore(&'a State),
    Return(ValueRef<'a>),
    Unwind,
}

/// The trace of one fiber, from its start or resume to its pause or end.
pub(super) enum Trace<'a> {
    Brief,
    Full(FullTrace<'a>),
}

impl<'a> Trace<'a> {
    /// Begins the trace of a fiber that is about to rewind to `innermost`.
    #[cold]
    pub(super) fn begin(
        form: TraceForm,
        kind: FiberKind,
        image: &'a Image,
        context: &mut Context<'_>,
        innermost: &State,
    ) -> Box<Trace<'a>> {
        Box::new(match form {
            TraceForm::Brief => Trace::Brief,
            TraceForm::Full => Trace::Full(FullTrace::begin(kind, image, context, innermost)),
        })
    }

    #[cold]
    pub(super) fn show(&mut self, context: &mut Context<'_>, function: &Function, event: Event<'_>) {
        match self {
            Trace::Brief => brief::show(context, function, event),
            Trace::Full(trace) => trace.show(context, function, event),
        }
    }

    /// Ends the trace of a fiber whose first frame has returned. One that has paused has an innermost state.
    #[cold]
    pub(super) fn end(&self, context: &mut Context<'_>, outcome: Outcome, innermost: Option<&State>) {
        if let Trace::Full(trace) = self {
            trace.end(context, outcome, innermost);
        }
    }
}

/// Writes a line about the running task. It starts with the task's id, since the lines of several workers mix.
fn write_line(context: &mut Context<'_>, text: std::fmt::Arguments<'_>) {
    let line = format!("task {} {text}", context.worker.current().id());
    context.worker.printer().eprint(&mut line.into_bytes());
}

fn status_name(status: Status) -> &'static str {
    match status {
        Status::NotPausingNoState => "NOT_PAUSING__NO_STATE",
        Status::NotPausingHasState => "NOT_PAUSING__HAS_STATE",
        Status::PausingNoState => "PAUSING__NO_STATE",
        Status::PausingHasState => "PAUSING__HAS_STATE",
    }
}

/// Returns a list as a dump writes what a site saves.
fn in_braces(items: &[impl std::borrow::Borrow<str>]) -> String {
    if items.is_empty() { "{ }".into() } else { format!("{{ {} }}", items.join(", ")) }
}
