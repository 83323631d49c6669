//! Blocks and their statements.

use super::Checker;
use super::scope::{Binding, Enclosure};
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_INOUT_LETS;
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Expr, ExprKind, Statement, Type};

impl<'c> Checker<'c, '_> {
    pub(super) fn block(
        &mut self,
        written: &[ast::Statement<'c>],
        last: Option<&'c ast::Expr<'c>>,
        expected: Type,
        span: Span,
    ) -> Expr {
        let (statements, diverges): (Vec<Statement>, _) =
            self.branch(|this| written.iter().map(|&statement| this.statement(statement)).collect());
        self.diverges |= diverges;
        self.limit_inout_lets(&statements);
        let last = last.map(|last| Box::new(self.check(last, expected)));
        if last.is_none() && !diverges && !self.terms.unify(expected, Type::UNIT) {
            let message = format!("expected `{}`, but this block ends without a value", self.show(expected));
            let error = match statements.last() {
                Some(Statement::Expr(value)) if self.terms.head(value.ty) == self.terms.head(expected) => {
                    Diagnostic::error(message, value.span)
                        .help("remove the `;` after this, to make it the block's value")
                }
                _ => Diagnostic::error(message, Span::new(span.end - 1, span.end))
                    .help("end it with an expression and no `;`, or with `return`"),
            };
            self.report(error);
        }
        Expr { kind: ExprKind::Block(statements, last), ty: expected, span }
    }

    fn statement(&mut self, statement: ast::Statement<'c>) -> Statement {
        match statement {
            ast::Statement::Expr(value) => Statement::Expr(self.infer(value)),
            ast::Statement::Let(binding) => self.binding(binding),
            ast::Statement::Defer(keyword, body) => {
                self.function_scope().pending_defer = Some(keyword);
                self.function_scope().enclosures.push(Enclosure::Defer);
                let (body, _) = self.branch(|this| this.check(body, Type::UNIT));
                self.function_scope().enclosures.pop();
                Statement::Defer(body)
            }
        }
    }

    fn binding(&mut self, written: &'c ast::Let<'c>) -> Statement {
        let ty = match written.ty {
            Some(written) => self.written(written),
            None => self.terms.fresh(),
        };
        let (value, binding) = self.subject(written.value, ty);
        let binding = match binding {
            Binding::Part { .. } => binding,
            _ if written.mutable => Binding::Var,
            _ => Binding::Let,
        };
        let Some(block) = written.otherwise else {
            return Statement::Let {
                pattern: self.total_pattern(written.pattern, ty, binding),
                value,
                otherwise: None,
            };
        };
        let unknown = self.terms.fresh();
        let ((otherwise, diverges), is_sound) = self.soundly(|this| this.branch(|this| this.check(block, unknown)));
        if is_sound && !diverges {
            let error = Diagnostic::error("the `else` of a `let` must not reach its end", block.span)
                .label("the names of the pattern would have no values after this")
                .help("end it with `return`, `break`, `continue` or `throw`; for a fallback value, write `option ?? other`");
            self.report(error);
        }
        Statement::Let {
            pattern: self.pattern(written.pattern, ty, binding),
            value,
            otherwise: Some(Box::new(otherwise)),
        }
    }

    fn limit_inout_lets(&mut self, statements: &[Statement]) {
        let mut places = statements.iter().filter_map(|statement| match statement {
            Statement::Let { value: Expr { kind: ExprKind::Inout(_), span, .. }, .. } => Some(*span),
            _ => None,
        });
        if let Some(extra) = places.nth(MAX_INOUT_LETS) {
            let message = format!("this block has more `let … = inout …` than the limit of {MAX_INOUT_LETS}");
            self.report(Diagnostic::error(message, extra).help("put some of them in blocks of their own"));
        }
    }
}
