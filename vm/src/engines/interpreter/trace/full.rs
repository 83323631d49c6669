//! The full trace: the protocol indented by depth, with values, and with each pause and resume.
//!
//! Every resume rewinds all of a task's frames, and every pause passes through them again. If each had its lines, a
//! recursion that pauses at every level would make the trace quadratic. So the middle of a deep stack is only counted,
//! and indentation has a limit.

use std::fmt::Arguments;

use kl_compiler::bytecode::{Call, Callee, Function, FunctionId, Origin, SiteId};
use kl_runtime::fiber::{State, Status};
use kl_runtime::task::future::describe_started_wait;
use kl_runtime::value::{ValueRef, View, format};

use super::{Event, FiberKind, in_braces, status_name, write_line};
use crate::abi::{Context, Outcome};
use crate::image::Image;

// Each of these trades detail against a trace that can be read.
/// A rewind shows this many frames at each end of the stack, and so does a pause that passes frames which have a state.
const FRAMES_AT_EACH_END: usize = 6;
/// A line that is deeper than this gives its depth as a number.
const MAX_INDENT: usize = 12;
const MAX_VARIABLES: usize = 8;
const MAX_VALUE_CHARS: usize = 40;

pub(in crate::engines) struct FullTrace<'a> {
    image: &'a Image,
    kind: FiberKind,
    /// The function of the fiber's first frame.
    first: &'a Function,
    /// The fiber's depth, which follows each `down` and `up`.
    depth: usize,
    /// The number of frames that have yet to rewind.
    left_to_rewind: usize,
    /// True from a rewind that has no line until that frame's `down`, which has none either.
    is_skipping_down: bool,
    /// The number of frames that the pause has passed with the status `PAUSING__HAS_STATE`.
    passed: usize,
}

impl<'a> FullTrace<'a> {
    pub(super) fn begin(kind: FiberKind, image: &'a Image, context: &mut Context<'_>, innermost: &State) -> Self {
        let outermost = innermost.frames().last().unwrap_or(innermost).layout();
        let first = &image.program.functions[FunctionId(outermost.function)];
        let states = if outermost.pc == 0 { 0 } else { innermost.frames().count() };
        let text = match (kind, states) {
            (FiberKind::Task, 0) => format!("starts in {}", first.name),
            (FiberKind::Task, _) => format!("resumes with {}", counted(states, "state")),
            (FiberKind::Generator, 0) => format!("starts the generator {}", first.name),
            (FiberKind::Generator, _) => format!("resumes the generator {}", first.name),
        };
        write_line(context, format_args!("{text}"));
        FullTrace { image, kind, first, depth: 0, left_to_rewind: states, is_skipping_down: false, passed: 0 }
    }

    pub(super) fn end(&self, context: &mut Context<'_>, outcome: Outcome, innermost: Option<&State>) {
        let text = match (self.kind, innermost) {
            (FiberKind::Task, Some(state)) => {
                format!("pauses with {}: it {}", counted(state.frames().count(), "state"), reason_for_pause(context))
            }
            (FiberKind::Task, None) if outcome == Outcome::Failed => "ends with an error or a cancel".into(),
            (FiberKind::Task, None) => "ends".into(),
            (FiberKind::Generator, Some(_)) => format!("goes on, and the generator {} is paused", self.first.name),
            (FiberKind::Generator, None) => format!("goes on, and the generator {} has ended", self.first.name),
        };
        write_line(context, format_args!("{text}"));
    }

    pub(super) fn show(&mut self, context: &mut Context<'_>, function: &Function, event: Event<'_>) {
        let name = &function.name;
        match event {
            Event::Start { arguments: [] } => self.line(context, format_args!("{name}: switch pc 0 -> start")),
            Event::Start { arguments } => {
                let arguments = listed(arguments.iter().map(|&(name, value)| binding(name, value)), arguments.len());
                self.line(context, format_args!("{name}: switch pc 0 -> start {arguments}"));
            }
            Event::Rewind { pc } => self.rewind(context, name, pc),
            Event::Down { call, site } => {
                if !std::mem::take(&mut self.is_skipping_down) {
                    self.line(context, format_args!("{name}: down into {}{}", self.callee(call), self.place(site)));
                }
                self.depth += 1;
            }
            Event::Pause { call } => self.line(context, format_args!("{}: starts a pause", self.callee(call))),
            Event::Up { pc, status, outcome } => {
                self.depth -= 1;
                if status != Status::PausingHasState || self.pass_frame(context) {
                    let (status, meaning) = (status_name(status), meaning(status, outcome));
                    self.line(context, format_args!("{name}: up at pc {pc} -> {status} ({meaning})"));
                }
            }
            Event::Capture(state) => self.line(context, format_args!("{name}: capture {}", pc_and_values(state))),
            Event::Restore(state) => self.line(context, format_args!("{name}: restore {}", pc_and_values(state))),
            Event::Return(value) if value.words().is_empty() => self.line(context, format_args!("{name}: return")),
            Event::Return(value) => self.line(context, format_args!("{name}: return {}", shown(value))),
            Event::Unwind => self.line(context, format_args!("{name}: return failed")),
        }
    }

    fn rewind(&mut self, context: &mut Context<'_>, name: &str, pc: u32) {
        self.is_skipping_down = self.depth >= FRAMES_AT_EACH_END && self.left_to_rewind > FRAMES_AT_EACH_END;
        if !self.is_skipping_down {
            self.line(context, format_args!("{name}: switch pc {pc} -> call{pc}"));
        } else if self.depth == FRAMES_AT_EACH_END {
            let skipped = counted(self.left_to_rewind - FRAMES_AT_EACH_END, "more frame");
            self.line(context, format_args!("... the same in {skipped}"));
        }
        self.left_to_rewind -= 1;
    }

    /// Counts a frame that a pause passes with `PAUSING__HAS_STATE`, and returns whether it gets a line of its own. All
    /// its callers have that status too.
    fn pass_frame(&mut self, context: &mut Context<'_>) -> bool {
        self.passed += 1;
        let is_skipped = self.passed > FRAMES_AT_EACH_END && self.depth >= FRAMES_AT_EACH_END;
        if is_skipped && self.depth == FRAMES_AT_EACH_END {
            let skipped = counted(self.passed - FRAMES_AT_EACH_END, "more frame");
            self.line(context, format_args!("... the same in {skipped}"));
        }
        !is_skipped
    }

    /// A generator's lines have a mark of their own, since its fiber is not the task's.
    fn line(&self, context: &mut Context<'_>, text: Arguments<'_>) {
        let mark = if self.kind == FiberKind::Task { "| " } else { "~ " };
        if self.depth < MAX_INDENT {
            write_line(context, format_args!("{}{text}", mark.repeat(self.depth + 1)));
        } else {
            write_line(context, format_args!("{}[depth {}] {text}", mark.repeat(MAX_INDENT), self.depth));
        }
    }

    fn callee(&self, call: &Call) -> &'a str {
        match call.callee {
            Callee::Function(function) => &self.image.program.functions[function].name,
            Callee::Value => "a function value",
            Callee::Native(native) => native.name,
            Callee::Yield => "yield",
            Callee::Preempt => "tick",
        }
    }

    /// Returns where the script's own text has a call, or nothing if only the library has it.
    fn place(&self, site: SiteId) -> String {
        let program = &self.image.program;
        let mut inlined_at = std::iter::successors(Some(site), |&site| program.sites[site].caller);
        let in_script = |&site: &SiteId| program.functions[program.sites[site].function].origin == Origin::Script;
        inlined_at.find(in_script).map_or_else(String::new, |site| {
            let place = program.locate(site);
            format!(", at {}:{}", place.path.rsplit('/').next().unwrap_or(place.path), place.line)
        })
    }
}

/// Returns the words that follow "it" for the running task, which has just paused.
fn reason_for_pause(context: &mut Context<'_>) -> String {
    match describe_started_wait(context.worker.current()) {
        Some(wait) => wait,
        None if context.is_preempted != 0 => "has used up its turn".into(),
        None => "lets other tasks run".into(),
    }
}

fn meaning(status: Status, outcome: Outcome) -> &'static str {
    match (status, outcome) {
        (Status::NotPausingNoState, Outcome::Failed) => "failed without a pause",
        (Status::NotPausingNoState, _) => "returned without a pause",
        (Status::NotPausingHasState, Outcome::Failed) => "failed after a pause",
        (Status::NotPausingHasState, _) => "returned after a pause",
        (Status::PausingNoState, _) => "first pause under this call",
        (Status::PausingHasState, _) => "saved already",
    }
}

/// A borrowed variable can be read too: its lender is in a frame or a state that outlasts this one.
fn pc_and_values(state: &State) -> String {
    let layout = state.layout();
    let variables = state.variables().map(|(variable, value)| {
        let binding = binding(variable.name.as_deref().unwrap_or("_"), value);
        if variable.is_borrowed && !variable.shape.counted.is_empty() { format!("borrowed {binding}") } else { binding }
    });
    format!("{} {}", layout.pc, listed(variables, layout.variables.len()))
}

/// Lists the first few of `count` bindings. The others are never formatted.
fn listed(bindings: impl Iterator<Item = String>, count: usize) -> String {
    let mut items = Vec::from_iter(bindings.take(MAX_VARIABLES));
    if count > MAX_VARIABLES {
        items.push(format!("... and {} more", count - MAX_VARIABLES));
    }
    in_braces(&items)
}

fn binding(name: &str, value: ValueRef<'_>) -> String {
    format!("{name} = {}", shown(value))
}

fn shown(value: ValueRef<'_>) -> String {
    match value.view() {
        View::Placeholder => "<placeholder>".into(),
        _ => format::abridged(value, MAX_VALUE_CHARS),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
