//! The pausable check: only pausable code may wait.

use super::Checker;
use super::scope::{FunctionScope, FunctionScopeKind};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::FunctionKind;

impl Checker<'_, '_> {
    pub(super) fn can_pause(&mut self) -> bool {
        use FunctionScopeKind::*;
        matches!(self.function_scope().kind, Function(FunctionKind::Pausable) | Closure { pausable: true } | Spawn)
    }

    /// `what` waits, as in "`load` waits". A call can also become a task.
    pub(super) fn require_pausable(&mut self, what: &str, is_call: bool, span: Span) {
        let (name, FunctionScope { kind, span: owner, .. }) = (self.header.syntax.name.text, self.function_scope());
        let (kind, owner) = (*kind, *owner);
        let (culprit, label, mut help) = match kind {
            FunctionScopeKind::Function(FunctionKind::Pausable)
            | FunctionScopeKind::Closure { pausable: true }
            | FunctionScopeKind::Spawn => {
                return;
            }
            FunctionScopeKind::Function(FunctionKind::Plain) => {
                (format!("`{name}`"), "this function cannot pause", format!("write `pausable fn {name}`"))
            }
            FunctionScopeKind::Function(FunctionKind::Generator) => (
                format!("the generator `{name}`"),
                "plain code can drive a generator, so it cannot pause",
                "write a `pausable fn` that puts its values in a `Mailbox`".into(),
            ),
            FunctionScopeKind::Closure { pausable: false } => {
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
