//! `spawn` and `select`.

use super::Checker;
use super::call::{Invocation, Undecided};
use super::scope::{Binding, FunctionScope, FunctionScopeKind};
use crate::check::environment::items::Item;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::inference::needs::{Need, Reason};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::{ModuleId, ast};
use crate::tree::{Argument, Call, Callee, Expr, ExprKind, Pattern, Pausing, SelectArm, SelectOperation, Type};

impl<'c> Checker<'c, '_> {
    /// Checks a call that is not made on the spot, and returns `None` for any other expression.
    fn postponed(&mut self, call: &'c ast::Expr<'c>, wanted: Option<Type>) -> Option<Result<Invocation, Undecided>> {
        let ast::ExprKind::Call(callee, arguments) = call.kind else {
            self.note_refused(call);
            return None;
        };
        let item = self.item(callee);
        let constructs = matches!(item, Some(Ok(Item::Type(_) | Item::Variant(..))));
        (!constructs).then(|| self.invoke(callee, item, arguments, wanted, call.span))
    }

    fn task(&mut self, kind: ExprKind, result: Type, expected: Type, span: Span) -> Expr {
        self.demand(result, Need::Sendable, Reason::Transfer, span);
        let ty = self.terms.make(Head::Declared(self.context.known.task), &[result]);
        self.typed(kind, ty, expected, span)
    }

    fn expected_result(&mut self, task: Type) -> Type {
        self.arguments_of(Head::Declared(self.context.known.task), 1, task)[0]
    }

    pub(super) fn spawn(&mut self, written: &'c ast::Expr<'c>, expected: Type, span: Span) -> Expr {
        let wanted = self.expected_result(expected);
        let Invocation { call, signature } = match self.postponed(written, Some(wanted)) {
            Some(Ok(invocation)) => invocation,
            Some(Err(head)) => return self.undecided(head, expected, span),
            None => {
                let error = Diagnostic::error("`spawn` takes a call of a function, or a block", written.span)
                    .help("write `spawn work(…)` or `spawn { … }`");
                return self.fail(error, expected, span);
            }
        };
        if let Callee::Value(Expr { kind: ExprKind::Local(local), ty, span }) = call.callee
            && self.is_maybe_pausable(ty)
            && let Err(error) = self.use_maybe_pausable(local, Type::UNIT, span)
        {
            self.report(error);
        }
        if let Some(argument) = call.arguments.iter().find(|argument| argument.inout) {
            let error = Diagnostic::error("a spawned call cannot take an `inout` argument", argument.value.span);
            self.report(error.help("a task has its own copies: return the new value, and `join` the task"));
        }
        for Argument { value, .. } in &call.arguments {
            self.demand(value.ty, Need::Sendable, Reason::Transfer, value.span);
        }
        self.task(ExprKind::Spawn(Box::new(call)), signature.result, expected, span)
    }

    pub(super) fn spawn_block(&mut self, body: &'c ast::Expr<'c>, expected: Type, span: Span) -> Expr {
        let result = self.expected_result(expected);
        let keyword = Span::new(span.start, body.span.start + 1);
        let function_scope =
            FunctionScope { pausing: Pausing::Always, ..FunctionScope::new(FunctionScopeKind::Spawn, result, keyword) };
        let closure = self.enclose(function_scope, &[], &[], body);
        self.task(ExprKind::SpawnBlock(closure), result, expected, span)
    }

    pub(super) fn select(&mut self, written: &[ast::SelectArm<'c>], expected: Type, span: Span) -> Expr {
        self.require_pausable("`select`", span);
        if written.is_empty() {
            let error = Diagnostic::error("this `select` has no arms", span).help("to wait for good, call `park()`");
            return self.fail(error, expected, span);
        }
        let (mut arms, mut otherwise, mut all_diverge) = (Vec::new(), None, true);
        for arm in written {
            let operation = arm.operation.map(|operation| self.operation(operation));
            let (guard, _) = self.branch(|this| arm.guard.map(|guard| this.check(guard, Type::BOOL)));
            let given = match &operation {
                Some(Ok((_, ty))) => *ty,
                Some(Err(Head::Variable)) => self.terms.fresh(),
                _ => ERROR,
            };
            let (pattern, (body, diverges)) = self.scoped(|this| {
                let pattern =
                    arm.pattern.map_or(Pattern::Wildcard, |it| this.total_pattern(it, given, Binding::Received));
                (pattern, this.branch(|this| this.check(arm.body, expected)))
            });
            all_diverge &= diverges;
            match operation {
                Some(Ok((operation, _))) => arms.push(SelectArm { operation, pattern, guard, body, span: arm.span }),
                None if otherwise.is_some() => {
                    self.report(Diagnostic::error("a `select` has only one `else`", arm.span))
                }
                None => otherwise = Some(Box::new(body)),
                Some(Err(_)) => {}
            }
        }
        self.diverges |= all_diverge;
        Expr { kind: ExprKind::Select { arms, otherwise }, ty: expected, span }
    }

    /// What an arm waits for, and the type that it returns.
    fn operation(&mut self, written: &'c ast::Expr<'c>) -> Result<(SelectOperation, Type), Undecided> {
        let invocation = self.postponed(written, None).transpose()?;
        invocation.and_then(|it| Some((self.as_operation(it.call)?, it.signature.result))).ok_or_else(|| {
            let help = "an arm is a mailbox's `get()`, `next()` or `put(v)`, a task's `join()`, or `sleep(ms)`; \
                        `spawn` anything else, and wait for its `join()`";
            self.refuse(Diagnostic::error("`select` cannot wait for this", written.span).help(help))
        })
    }

    fn as_operation(&self, call: Call) -> Option<SelectOperation> {
        let Callee::Function(id, _) = call.callee else { return None };
        let header = Some(self.items.function(id)).filter(|header| header.module == ModuleId::PRELUDE)?;
        let mut arguments = call.arguments.into_iter().map(|argument| argument.value);
        let first = arguments.next()?;
        Some(match header.name.as_str() {
            "Mailbox.get" => SelectOperation::Get(first),
            "Mailbox.next" => SelectOperation::Next(first),
            "Mailbox.put" => SelectOperation::Put(first, arguments.next()?),
            "Task.join" => SelectOperation::Join(first),
            "sleep" => SelectOperation::Sleep(first),
            _ => return None,
        })
    }
}
