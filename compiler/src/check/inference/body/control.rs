//! Branches, `return` and `yield`.

use super::Checker;
use super::scope::{Binding, Enclosure, FunctionScopeKind};
use crate::check::environment::terms::{ERROR, Head};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, Condition, PatternKind};
use crate::tree::{Arm, BinaryOperator, Expr, ExprKind, FunctionKind, Pattern, Type};

/// A condition and the code that it guards.
pub(super) struct Guarded {
    value: Expr,
    pattern: Option<Pattern>,
    /// What follows `&&` after the value that the pattern meets.
    guard: Option<Expr>,
    then: Expr,
}

impl Guarded {
    pub(super) fn or_else(self, otherwise: Option<Expr>, span: Span) -> ExprKind {
        let Guarded { value, pattern, guard, then } = self;
        let Some(pattern) = pattern else {
            return ExprKind::If {
                condition: Box::new(value),
                then: Box::new(then),
                otherwise: otherwise.map(Box::new),
            };
        };
        let otherwise = otherwise.unwrap_or(Expr { kind: ExprKind::Block(Vec::new(), None), ty: Type::UNIT, span });
        let last = Arm { pattern: Pattern::Wildcard, guard: None, body: otherwise };
        ExprKind::Match(Box::new(value), vec![Arm { pattern, guard, body: then }, last])
    }
}

impl<'c> Checker<'c, '_> {
    /// Checks a condition and the code that it guards, and also returns whether that code never ends normally.
    pub(super) fn guarded(
        &mut self,
        condition: Condition<'c>,
        then: &'c ast::Expr<'c>,
        expected: Type,
    ) -> (Guarded, bool) {
        let Some(pattern) = condition.pattern else {
            let value = self.check(condition.value, Type::BOOL);
            let (then, diverges) = self.branch(|this| this.check(then, expected));
            return (Guarded { value, pattern: None, guard: None, then }, diverges);
        };
        let (inout, chain) = match condition.value.kind {
            ast::ExprKind::Inout(place) => (true, place),
            _ => (false, condition.value),
        };
        let (first, mut tests) = conjuncts(chain);
        let ty = self.terms.fresh();
        let (mut value, binding) =
            if inout { self.inout_subject(first, ty) } else { (self.check(first, ty), Binding::Pattern) };
        // After a `bool`, `&&` is the operator, and the pattern meets its result.
        if !inout
            && !tests.is_empty()
            && could_be_bool(pattern)
            && self.terms.head(ty) != Head::Error
            && self.terms.unify(ty, Type::BOOL)
        {
            value = std::mem::take(&mut tests).into_iter().fold(value, |left, right| self.and(left, right));
        }
        self.scoped(|this| {
            let pattern = Some(this.pattern(pattern, ty, binding));
            let (guard, _) = this.branch(|this| {
                let (first, rest) = tests.split_first()?;
                let first = this.check(first, Type::BOOL);
                Some(rest.iter().fold(first, |left, right| this.and(left, right)))
            });
            let (then, diverges) = this.branch(|this| this.check(then, expected));
            (Guarded { value, pattern, guard, then }, diverges)
        })
    }

    fn and(&mut self, left: Expr, right: &'c ast::Expr<'c>) -> Expr {
        let (right, _) = self.branch(|this| this.check(right, Type::BOOL));
        let span = left.span.to(right.span);
        Expr { kind: ExprKind::Binary(BinaryOperator::And, Box::new(left), Box::new(right)), ty: Type::BOOL, span }
    }

    pub(super) fn conditional(
        &mut self,
        condition: Condition<'c>,
        then: &'c ast::Expr<'c>,
        otherwise: Option<&'c ast::Expr<'c>>,
        expected: Type,
        span: Span,
    ) -> Expr {
        if otherwise.is_none() && self.terms.head(expected) == Head::Variable {
            // After an error, such as a value that lacks its `else`, the type that was meant is unknown.
            let ((guarded, _), is_sound) = self.soundly(|this| this.guarded(condition, then, Type::UNIT));
            let ty = if is_sound { Type::UNIT } else { ERROR };
            return self.typed(guarded.or_else(None, span), ty, expected, span);
        }
        if otherwise.is_none() && !self.terms.unify(expected, Type::UNIT) {
            self.guarded(condition, then, ERROR);
            let message = format!("expected `{}`, but this `if` has no `else`", self.show(expected));
            let error = Diagnostic::error(message, span).help("add an `else` with the value for the other case");
            return self.fail(error, expected, span);
        }
        let (guarded, then_diverges) = self.guarded(condition, then, expected);
        let (otherwise, diverges) = self.branch(|this| otherwise.map(|otherwise| this.check(otherwise, expected)));
        self.diverges |= then_diverges && diverges;
        Expr { kind: guarded.or_else(otherwise, span), ty: expected, span }
    }

    pub(super) fn match_arms(
        &mut self,
        value: &'c ast::Expr<'c>,
        written: &[ast::Arm<'c>],
        expected: Type,
        span: Span,
    ) -> Expr {
        let unknown = self.terms.fresh();
        let (value, binding) = self.subject(value, unknown);
        let (mut all_diverge, mut is_sound) = (true, true);
        let mut arms = Vec::with_capacity(written.len());
        for arm in written {
            arms.push(self.scoped(|this| {
                let (pattern, fits) = this.soundly(|this| this.pattern(arm.pattern, value.ty, binding));
                is_sound &= fits;
                let (guard, _) = this.branch(|this| arm.guard.map(|guard| this.check(guard, Type::BOOL)));
                let (body, diverges) = this.branch(|this| this.check(arm.body, expected));
                all_diverge &= diverges;
                Arm { pattern, guard, body }
            }));
        }
        self.diverges |= all_diverge;
        if is_sound {
            self.require_coverage(&value, &arms, written, span);
        }
        Expr { kind: ExprKind::Match(Box::new(value), arms), ty: expected, span }
    }

    pub(super) fn never(&mut self, kind: ExprKind, expected: Type, span: Span) -> Expr {
        self.diverges = true;
        Expr { kind, ty: expected, span }
    }

    pub(super) fn return_value(&mut self, value: Option<&'c ast::Expr<'c>>, expected: Type, span: Span) -> Expr {
        let mut result = self.function_scope().result;
        if self.function_scope().enclosures.iter().any(|enclosure| matches!(enclosure, Enclosure::Defer)) {
            self.report(leaves_defer("return", span));
            result = ERROR;
        } else if value.is_some() && self.function_scope().kind == FunctionScopeKind::Function(FunctionKind::Generator)
        {
            self.report(
                Diagnostic::error("a generator returns no value", span).help("`yield` the value, and then `return;`"),
            );
            result = ERROR;
        }
        if value.is_none() && !self.terms.unify(result, Type::UNIT) {
            self.report(Diagnostic::error(
                format!("this `return` needs a value of type `{}`", self.show(result)),
                span,
            ));
        }
        let value = value.map(|value| Box::new(self.check(value, result)));
        self.never(ExprKind::Return(value), expected, span)
    }

    pub(super) fn yield_value(&mut self, value: &'c ast::Expr<'c>, expected: Type, span: Span) -> Expr {
        let function_scope = self.function_scope();
        let error = match (function_scope.kind, function_scope.pending_defer) {
            (FunctionScopeKind::Function(FunctionKind::Generator), None) => None,
            (FunctionScopeKind::Function(FunctionKind::Generator), Some(defer)) => Some(
                Diagnostic::error("cannot `yield` while a `defer` is pending", span)
                    .also(defer, "this would never run if the generator were dropped here")
                    .help("end the block of the `defer` before the `yield`"),
            ),
            (FunctionScopeKind::Function(_), _) => Some(
                Diagnostic::error("`yield` is only for a `gen fn`", span)
                    .help("write `gen fn name() -> Generator<T>`; to let other tasks run, call `yield_now()`"),
            ),
            _ => Some(
                Diagnostic::error("cannot `yield` inside a closure or a `spawn` block", span)
                    .help("`yield` stands directly in a `gen fn`; use a `for` loop"),
            ),
        };
        if let (None, Head::Generator) = (&error, self.terms.head(self.header.result)) {
            let parts = self.terms.parts(self.header.result);
            let value = self.check(value, parts[0]);
            return self.typed(ExprKind::Yield(Box::new(value)), parts[1], expected, span);
        }
        if let Some(error) = error {
            self.report(error);
        }
        self.check(value, ERROR);
        self.poison(expected, span)
    }
}

/// Returns the first operand of a chain of `&&`, and the others.
fn conjuncts<'c>(mut chain: &'c ast::Expr<'c>) -> (&'c ast::Expr<'c>, Vec<&'c ast::Expr<'c>>) {
    let mut others = Vec::new();
    while let ast::ExprKind::Binary(BinaryOperator::And, left, right) = chain.kind {
        others.push(right);
        chain = left;
    }
    others.reverse();
    (chain, others)
}

fn could_be_bool(pattern: &ast::Pattern<'_>) -> bool {
    !matches!(pattern.kind, PatternKind::Path(_, Some(_)) | PatternKind::Tuple(_) | PatternKind::List(_))
}

pub(super) fn leaves_defer(word: &str, span: Span) -> Diagnostic {
    Diagnostic::error(format!("`{word}` cannot leave a `defer`"), span).help("use an `if` to skip the rest of it")
}
