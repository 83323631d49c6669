//! `throw`, and `try` with its `catch` clauses.

use foldhash::HashMap;

use super::Checker;
use super::scope::Binding;
use crate::check::environment::terms::Head;
use crate::check::inference::needs::{Need, Reason};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Catch, Expr, ExprKind, Type};

impl<'c> Checker<'c, '_> {
    fn error_type(&mut self) -> Type {
        self.terms.make(Head::Declared(self.context.known.error), &[])
    }

    pub(super) fn throw(&mut self, value: &'c ast::Expr<'c>, expected: Type, span: Span) -> Expr {
        let value = self.infer(value);
        let head = self.known_head(&value);
        if head != Head::String && head != Head::Declared(self.context.known.error) {
            self.demand_thrown(value.ty, Need::Throwable, value.span);
        }
        self.never(ExprKind::Throw(Box::new(value)), expected, span)
    }

    /// An error goes to whichever task joins this one, so its value must be sendable too.
    fn demand_thrown(&mut self, ty: Type, need: Need, span: Span) {
        self.demand(ty, need, Reason::Error, span);
        self.demand(ty, Need::Sendable, Reason::Error, span);
    }

    pub(super) fn try_catch(
        &mut self,
        body: &'c ast::Expr<'c>,
        written: &[ast::Catch<'c>],
        expected: Type,
        span: Span,
    ) -> Expr {
        let (body, mut all_diverge) = self.branch(|this| this.check(body, expected));
        let any_error = self.error_type();
        // For each type that a clause without a guard takes, the place of that clause.
        let mut taken: HashMap<Type, Span> = HashMap::default();
        let mut clauses = Vec::with_capacity(written.len());
        for clause in written {
            let ty = clause.ty.map_or(any_error, |ty| self.written(ty));
            let heading = clause.name.span.to(clause.ty.map_or(clause.name.span, |ty| ty.span));
            if ty != any_error {
                self.demand_thrown(ty, Need::Catchable, clause.ty.map_or(heading, |ty| ty.span));
            }
            if let Some(&earlier) = taken.get(&any_error).or(taken.get(&ty)) {
                let error = Diagnostic::error("this `catch` cannot be reached", heading);
                self.report(
                    error.also(earlier, "this one takes every error that it would").help("remove it, or move it up"),
                );
            } else if clause.guard.is_none() && !self.terms.has_errors(ty) {
                taken.insert(ty, heading);
            }
            clauses.push(self.scoped(|this| {
                let local = (clause.name.text != "_").then(|| this.declare(clause.name, ty, Binding::Received));
                let (guard, _) = this.branch(|this| clause.guard.map(|guard| this.check(guard, Type::BOOL)));
                let (body, diverges) = this.branch(|this| this.check(clause.body, expected));
                all_diverge &= diverges;
                Catch { ty, local, guard, body }
            }));
        }
        self.diverges |= all_diverge;
        Expr { kind: ExprKind::Try { body: Box::new(body), clauses }, ty: expected, span }
    }
}
