//! The local variables in scope, the closures around the code, and what those capture.

use foldhash::{HashMap, HashSet};

use super::Checker;
use crate::check::needs::{Need, Reason};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::Name;
use crate::tree::{FunctionKind, LocalId, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    Let,
    Var,
    Parameter {
        inout: bool,
    },
    /// By a `for`, an arm or a `catch`.
    Pattern,
}

#[derive(Clone, Copy)]
pub(super) struct Variable<'c> {
    pub(super) name: Name<'c>,
    pub(super) ty: Type,
    pub(super) binding: Binding,
    /// An index into [`Scope::frames`].
    pub(super) frame: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameKind {
    Function(FunctionKind),
    Closure { pausable: bool },
    Spawn,
}

/// What a `break` meets on its way out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Enclosure {
    Loop { is_left: bool },
    Defer,
}

/// The function, or a closure or a `spawn` block in it.
pub(super) struct Frame {
    pub(super) kind: FrameKind,
    pub(super) result: Type,
    /// Of its name or its keyword.
    pub(super) span: Span,
    pub(super) enclosures: Vec<Enclosure>,
    /// The latest `defer` whose block has not ended.
    pub(super) pending_defer: Option<Span>,
    pub(super) captures: Vec<LocalId>,
    captured: HashSet<LocalId>,
}

impl Frame {
    pub(super) fn new(kind: FrameKind, result: Type, span: Span) -> Frame {
        let (enclosures, captures, captured) = Default::default();
        Frame { kind, result, span, enclosures, pending_defer: None, captures, captured }
    }
}

#[derive(Default)]
pub(super) struct Scope<'c> {
    /// By [`LocalId`].
    pub(super) variables: Vec<Variable<'c>>,
    pub(super) visible: HashMap<&'c str, LocalId>,
    /// What each name meant before it was bound, to put back at the end of its block.
    shadowed: Vec<(&'c str, Option<LocalId>)>,
    /// Never empty: the function's own is the first.
    pub(super) frames: Vec<Frame>,
}

impl<'c> Checker<'c, '_> {
    pub(super) fn frame(&mut self) -> &mut Frame {
        let innermost = self.scope.frames.len() - 1;
        &mut self.scope.frames[innermost]
    }

    pub(super) fn variable(&self, local: LocalId) -> Variable<'c> {
        self.scope.variables[local.0 as usize]
    }

    /// A variable that is not yet in scope.
    pub(super) fn new_variable(&mut self, name: Name<'c>, ty: Type, binding: Binding) -> LocalId {
        self.scope.variables.push(Variable { name, ty, binding, frame: self.scope.frames.len() - 1 });
        LocalId(self.scope.variables.len() as u32 - 1)
    }

    pub(super) fn reveal(&mut self, local: LocalId) {
        let name = self.variable(local).name.text;
        self.scope.shadowed.push((name, self.scope.visible.insert(name, local)));
    }

    pub(super) fn declare(&mut self, name: Name<'c>, ty: Type, binding: Binding) -> LocalId {
        let local = self.new_variable(name, ty, binding);
        self.reveal(local);
        local
    }

    /// What `check` declares or defers ends with it.
    pub(super) fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let (mark, pending_defer) = (self.scope.shadowed.len(), self.frame().pending_defer);
        let checked = check(self);
        self.frame().pending_defer = pending_defer;
        for (name, before) in self.scope.shadowed.drain(mark..).rev() {
            match before {
                Some(local) => self.scope.visible.insert(name, local),
                None => self.scope.visible.remove(name),
            };
        }
        checked
    }

    /// Notes a use of a variable in each closure between its declaration and here.
    pub(super) fn capture(&mut self, local: LocalId, span: Span) {
        let Variable { ty, frame, .. } = self.variable(local);
        let mut is_new = false;
        for frame in self.scope.frames[frame + 1..].iter_mut().rev() {
            if !frame.captured.insert(local) {
                break;
            }
            frame.captures.push(local);
            is_new = true;
        }
        if is_new {
            self.demand(ty, Need::Sendable, Reason::Capture, span);
        }
    }

    pub(super) fn can_pause(&mut self) -> bool {
        use FrameKind::*;
        matches!(self.frame().kind, Function(FunctionKind::Pausable) | Closure { pausable: true } | Spawn)
    }

    /// `what` waits, as in "`load` waits". A call can also become a task.
    pub(super) fn require_pausable(&mut self, what: &str, is_call: bool, span: Span) {
        let (name, Frame { kind, span: owner, .. }) = (self.header.syntax.name.text, self.frame());
        let (kind, owner) = (*kind, *owner);
        let (culprit, label, mut help) = match kind {
            FrameKind::Function(FunctionKind::Pausable) | FrameKind::Closure { pausable: true } | FrameKind::Spawn => {
                return;
            }
            FrameKind::Function(FunctionKind::Plain) => {
                (format!("`{name}`"), "this function cannot pause", format!("write `pausable fn {name}`"))
            }
            FrameKind::Function(FunctionKind::Generator) => (
                format!("the generator `{name}`"),
                "plain code can drive a generator, so it cannot pause",
                "write a `pausable fn` that puts its values in a `Mailbox`".into(),
            ),
            FrameKind::Closure { pausable: false } => {
                (format!("the closure in `{name}`"), "this closure cannot pause", "write `pausable fn(…)`".into())
            }
        };
        let mut error =
            Diagnostic::error(format!("{what} waits, but {culprit} is not pausable"), span).also(owner, label);
        if is_call {
            error = error.label(format!("{what} is pausable"));
            let call = self.context.sources.text(span);
            help += &format!(
                ", or start it as a task with `spawn {}`",
                if call.len() > 40 || call.contains('\n') { "…" } else { call }
            );
        }
        self.report(error.help(help));
    }
}
