//! Branches, loops and jumps.

use super::Checker;
use super::scope::{Binding, Enclosure, FunctionScopeKind};
use crate::check::environment::terms::{ERROR, Head};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, Condition, Name};
use crate::tree::{Arm, Expr, ExprKind, FunctionKind, Pattern, Sequence, Type};

/// A condition and the code that it guards.
struct Guarded {
    value: Expr,
    pattern: Option<Pattern>,
    then: Expr,
}

impl Guarded {
    fn or_else(self, otherwise: Option<Expr>, span: Span) -> ExprKind {
        let Guarded { value, pattern, then } = self;
        let Some(pattern) = pattern else {
            return ExprKind::If {
                condition: Box::new(value),
                then: Box::new(then),
                otherwise: otherwise.map(Box::new),
            };
        };
        let otherwise = otherwise.unwrap_or(Expr { kind: ExprKind::Block(Vec::new(), None), ty: Type::UNIT, span });
        let arm = |pattern, body| Arm { pattern, guard: None, body };
        ExprKind::Match(Box::new(value), vec![arm(pattern, then), arm(Pattern::Wildcard, otherwise)])
    }
}

impl<'c> Checker<'c, '_> {
    /// Checks a condition and the code that it guards, and also returns whether that code never ends normally.
    fn guarded(&mut self, condition: Condition<'c>, then: &'c ast::Expr<'c>, expected: Type) -> (Guarded, bool) {
        let ty = if condition.pattern.is_some() { self.terms.fresh() } else { Type::BOOL };
        let value = self.check(condition.value, ty);
        self.scoped(|this| {
            let pattern = condition.pattern.map(|pattern| this.pattern(pattern, ty, Binding::Pattern));
            let (then, diverges) = this.branch(|this| this.check(then, expected));
            (Guarded { value, pattern, then }, diverges)
        })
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
            let errors = self.found.errors.len();
            let (guarded, _) = self.guarded(condition, then, Type::UNIT);
            let ty = if errors == self.found.errors.len() { Type::UNIT } else { ERROR };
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
        let value = self.infer(value);
        let (mut all_diverge, mut is_sound) = (true, true);
        let mut arms = Vec::with_capacity(written.len());
        for arm in written {
            arms.push(self.scoped(|this| {
                let errors = this.found.errors.len();
                let pattern = this.pattern(arm.pattern, value.ty, Binding::Pattern);
                is_sound &= errors == this.found.errors.len();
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

    /// Checks the body of a loop, and also returns whether a `break` leaves it.
    fn repeat<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        self.function_scope().enclosures.push(Enclosure::Loop { is_left: false });
        let (checked, _) = self.branch(check);
        (checked, self.function_scope().enclosures.pop() == Some(Enclosure::Loop { is_left: true }))
    }

    /// A loop that can end is `()`.
    fn ended_loop(&mut self, kind: ExprKind, expected: Type, span: Span) -> Expr {
        if !self.terms.unify(expected, Type::UNIT) {
            let message = format!("expected `{}`, but this loop can end without a value", self.show(expected));
            self.report(Diagnostic::error(message, span).help("put a value after it, or use a `loop` with no `break`"));
        }
        Expr { kind, ty: Type::UNIT, span }
    }

    pub(super) fn endless_loop(&mut self, body: &'c ast::Expr<'c>, expected: Type, span: Span) -> Expr {
        let (body, is_left) = self.repeat(|this| this.check(body, Type::UNIT));
        let kind = ExprKind::Loop(Box::new(body));
        if is_left { self.ended_loop(kind, expected, span) } else { self.never(kind, expected, span) }
    }

    pub(super) fn while_loop(
        &mut self,
        condition: Condition<'c>,
        body: &'c ast::Expr<'c>,
        expected: Type,
        span: Span,
    ) -> Expr {
        let ((guarded, _), _) = self.repeat(|this| this.guarded(condition, body, Type::UNIT));
        let unit = |kind| Expr { kind, ty: Type::UNIT, span };
        let turn = unit(guarded.or_else(Some(unit(ExprKind::Break)), span));
        self.ended_loop(ExprKind::Loop(Box::new(turn)), expected, span)
    }

    pub(super) fn for_loop(
        &mut self,
        pattern: &'c ast::Pattern<'c>,
        source: &ast::Sequence<'c>,
        body: &'c ast::Expr<'c>,
        expected: Type,
        span: Span,
    ) -> Expr {
        let (source, item) = match *source {
            ast::Sequence::Range { from, to, inclusive } => (
                Sequence::Range { from: self.check(from, Type::INT), to: self.check(to, Type::INT), inclusive },
                Type::INT,
            ),
            ast::Sequence::Value(source) => self.sequence(source),
        };
        let kind = self.scoped(|this| {
            let pattern = Box::new(this.total_pattern(pattern, item, Binding::Pattern));
            let (body, _) = this.repeat(|this| this.check(body, Type::UNIT));
            ExprKind::For { pattern, source: Box::new(source), body: Box::new(body) }
        });
        self.ended_loop(kind, expected, span)
    }

    /// What a `for` walks, and the type of each item.
    fn sequence(&mut self, source: &'c ast::Expr<'c>) -> (Sequence, Type) {
        let source = self.infer(source);
        let head = self.known_head(&source);
        let parts = self.terms.parts(source.ty);
        let item = match head {
            Head::Declared(id) if id == self.context.known.mailbox => {
                self.require_pausable("a `for` over a mailbox", false, source.span);
                return (Sequence::Mailbox(source), parts[0]);
            }
            Head::List | Head::Generator => parts[0],
            Head::Map => self.terms.make(Head::Tuple, &parts),
            Head::Bytes => Type::INT,
            Head::Variable => self.terms.fresh(),
            Head::Error => ERROR,
            _ => {
                let help = match head {
                    Head::String => "walk its `chars()`, `lines()` or `to_bytes()`",
                    Head::Int => "write a range: `0..n`",
                    _ if self.has_member(head, "to_list") => "walk its `to_list()`",
                    _ => "`for` takes a range, a list, `bytes`, a map, a generator or a mailbox",
                };
                self.report(
                    Diagnostic::error(format!("`for` cannot walk `{}`", self.show(source.ty)), source.span).help(help),
                );
                ERROR
            }
        };
        (Sequence::Collection(source), item)
    }

    fn never(&mut self, kind: ExprKind, expected: Type, span: Span) -> Expr {
        self.diverges = true;
        Expr { kind, ty: expected, span }
    }

    /// `kind` is `Break` or `Continue`.
    pub(super) fn jump(&mut self, kind: ExprKind, expected: Type, span: Span) -> Expr {
        let is_break = matches!(kind, ExprKind::Break);
        let word = if is_break { "break" } else { "continue" };
        match self.function_scope().enclosures.last_mut() {
            Some(Enclosure::Loop { is_left }) => *is_left |= is_break,
            Some(Enclosure::Defer) => self.report(leaves_defer(word, span)),
            None => {
                let is_enclosed =
                    self.scope.function_scopes.iter().any(|function_scope| !function_scope.enclosures.is_empty());
                let help = "a closure or a `spawn` block cannot leave a loop around it; `return` ends the closure";
                let error = Diagnostic::error(format!("`{word}` is not inside a loop"), span);
                self.report(error.maybe_help(is_enclosed.then_some(help)));
            }
        }
        self.never(kind, expected, span)
    }

    pub(super) fn return_value(&mut self, value: Option<&'c ast::Expr<'c>>, expected: Type, span: Span) -> Expr {
        let mut result = self.function_scope().result;
        if self.function_scope().enclosures.contains(&Enclosure::Defer) {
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

    pub(super) fn throw(&mut self, value: &'c ast::Expr<'c>, expected: Type, span: Span) -> Expr {
        let value = self.infer(value);
        let head = self.known_head(&value);
        if !matches!(head, Head::String | Head::Variable | Head::Error)
            && head != Head::Declared(self.context.known.error)
        {
            let message = format!("`throw` takes a string or the prelude's `Error`, found `{}`", self.show(value.ty));
            self.report(
                Diagnostic::error(message, value.span).help("write `throw Error(kind: \"…\", message: str(value))`"),
            );
        }
        self.never(ExprKind::Throw(Box::new(value)), expected, span)
    }

    pub(super) fn try_catch(
        &mut self,
        body: &'c ast::Expr<'c>,
        name: Name<'c>,
        handler: &'c ast::Expr<'c>,
        expected: Type,
        span: Span,
    ) -> Expr {
        let (body, body_diverges) = self.branch(|this| this.check(body, expected));
        let kind = self.scoped(|this| {
            let ty = this.terms.make(Head::Declared(this.context.known.error), &[]);
            let error = (name.text != "_").then(|| this.declare(name, ty, Binding::Pattern));
            let (handler, diverges) = this.branch(|this| this.check(handler, expected));
            this.diverges |= body_diverges && diverges;
            ExprKind::Try { body: Box::new(body), error, handler: Box::new(handler) }
        });
        Expr { kind, ty: expected, span }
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

fn leaves_defer(word: &str, span: Span) -> Diagnostic {
    Diagnostic::error(format!("`{word}` cannot leave a `defer`"), span).help("use an `if` to skip the rest of it")
}
