//! The pausable check: only pausable code may wait, and a `pausable?` parameter is only called or passed on.

use super::Checker;
use super::scope::{FunctionScope, FunctionScopeKind};
use crate::check::environment::items::Role;
use crate::check::environment::terms::Head;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::{Call, Expr, ExprKind, FunctionKind, LocalId, Pausing, Type};

impl Checker<'_, '_> {
    /// Notes that the code here pauses so much, and returns whether it may.
    fn pauses(&mut self, pausing: Pausing) -> bool {
        let function_scope = self.function_scope();
        let most = match function_scope.kind {
            FunctionScopeKind::Closure { is_marked: false, accepted: None | Some(Pausing::Never) } => Pausing::Maybe,
            FunctionScopeKind::Closure { .. } | FunctionScopeKind::Spawn => Pausing::Always,
            FunctionScopeKind::Function(kind) => kind.pausing().max(Pausing::Maybe),
        };
        if pausing <= most {
            function_scope.pausing = function_scope.pausing.max(pausing);
        }
        pausing <= most
    }

    /// `what` waits, as in "`select` waits".
    pub(super) fn require_pausable(&mut self, what: &str, span: Span) {
        if !self.pauses(Pausing::Always) {
            let (error, help) = self.cannot_wait(what, span);
            self.report(error.help(help));
        }
    }

    pub(super) fn require_pausable_call(&mut self, call: &Call, is_marked: bool, span: Span) {
        if self.pauses(call.pausing) {
            return;
        }
        let what = format!("`{}`", self.callee_name(&call.callee));
        let (error, help) = self.cannot_wait(&what, span);
        let text = self.context.sources.text(span);
        let shown = if text.len() > 40 || text.contains('\n') { "…" } else { text };
        let waiting = call.arguments.iter().find(|argument| self.pausing_of(&argument.value) == Pausing::Always);
        let error = match waiting.filter(|_| !is_marked) {
            Some(argument) => error.also(argument.value.span, format!("this function waits, and so {what} does")),
            None => error.label(format!("{what} is pausable")),
        };
        self.report(error.help(format!("{help}, or start it as a task with `spawn {shown}`")));
    }

    /// Returns the error and its advice.
    fn cannot_wait(&mut self, what: &str, span: Span) -> (Diagnostic, String) {
        let name = self.header.syntax.name.text;
        let FunctionScope { kind, span: owner, .. } = *self.function_scope();
        let (culprit, label, help) = match kind {
            FunctionScopeKind::Function(FunctionKind::Generator) => (
                format!("the generator `{name}`"),
                "plain code can drive a generator, so it cannot pause",
                "write a `pausable fn` that puts its values in a `Mailbox`".into(),
            ),
            FunctionScopeKind::Function(_) if self.header.role != Role::Function => (
                format!("the value of `{name}`"),
                "this is computed before `main` starts",
                "compute it in `main`, and pass it on".into(),
            ),
            FunctionScopeKind::Function(_) => {
                (format!("`{name}`"), "this function cannot pause", format!("write `pausable fn {name}`"))
            }
            FunctionScopeKind::Closure { accepted: Some(_), .. } => (
                format!("the closure in `{name}`"),
                "only a plain function fits here",
                "wait outside it, in a `for` loop or in the `map` of a list".into(),
            ),
            _ => (format!("the closure in `{name}`"), "this closure cannot pause", "write `pausable fn(…)`".into()),
        };
        (Diagnostic::error(format!("{what} waits, but {culprit} is not pausable"), span).also(owner, label), help)
    }

    /// How much the function that is given for a `pausable?` parameter pauses. A branching expression has the type of
    /// the parameter, so its branches decide.
    pub(super) fn pausing_of(&self, argument: &Expr) -> Pausing {
        let (mut pending, mut most) = (vec![argument], Pausing::Never);
        while let Some(value) = pending.pop() {
            match &value.kind {
                ExprKind::Block(_, last) => pending.extend(last.as_deref()),
                ExprKind::If { then, otherwise, .. } => {
                    pending.extend([&**then].into_iter().chain(otherwise.as_deref()))
                }
                ExprKind::Match(_, arms) => pending.extend(arms.iter().map(|arm| &arm.body)),
                ExprKind::Try { body, clauses } => pending.extend(clauses.iter().map(|it| &it.body).chain([&**body])),
                ExprKind::Select { arms, otherwise } => {
                    pending.extend(arms.iter().map(|arm| &arm.body).chain(otherwise.as_deref()));
                }
                ExprKind::Loop(_) | ExprKind::Break(_) | ExprKind::Continue(_) => {}
                ExprKind::Return(_) | ExprKind::Throw(_) => {}
                _ => {
                    if let Head::Function(pausing) = self.terms.head(value.ty) {
                        most = most.max(pausing);
                    }
                }
            }
        }
        most
    }

    pub(super) fn is_maybe_pausable(&self, ty: Type) -> bool {
        self.terms.head(ty) == Head::Function(Pausing::Maybe)
    }

    /// Checks a use of a `pausable?` parameter. A call of it expects its own type.
    pub(super) fn use_maybe_pausable(&mut self, local: LocalId, expected: Type, span: Span) -> Result<(), Diagnostic> {
        let is_passed_on = |inner: &FunctionScope<'_>| {
            matches!(inner.kind, FunctionScopeKind::Closure { accepted: Some(Pausing::Maybe), .. })
        };
        let keeper = self.scope.function_scopes[1..].iter().find(|inner| !is_passed_on(inner));
        let name = self.variable(local).name;
        let error =
            Diagnostic::error(format!("`{}` is `pausable?`, so it can only be called or passed on", name.text), span);
        let error = match keeper {
            _ if self.terms.head(expected) == Head::Error => return Ok(()),
            Some(keeper) => {
                error.also(keeper.span, "this could keep it after the call, since it is no `pausable?` argument")
            }
            None if self.is_maybe_pausable(expected) => return Ok(()),
            None => error.label("this is not an argument for another `pausable?` parameter"),
        };
        Err(error.help(format!("to keep it or to start it, declare `{}` as `pausable fn` or as `fn`", name.text)))
    }
}
