//! Unary and binary operators, and assignment.

use super::Checker;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::inference::needs::{Need, Reason};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{BinaryOperator, Expr, ExprKind, Type, UnaryOperator};

impl<'c> Checker<'c, '_> {
    pub(super) fn unary(
        &mut self,
        operator: UnaryOperator,
        operand: &'c ast::Expr<'c>,
        expected: Type,
        span: Span,
    ) -> Expr {
        let ty = if operator == UnaryOperator::Not { Type::BOOL } else { self.terms.fresh() };
        let operand = self.check(operand, ty);
        if operator == UnaryOperator::Negate {
            self.demand(ty, Need::Numeric, Reason::Operator("-"), span);
        }
        self.typed(ExprKind::Unary(operator, Box::new(operand)), ty, expected, span)
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOperator,
        left: &'c ast::Expr<'c>,
        right: &'c ast::Expr<'c>,
        expected: Type,
        span: Span,
    ) -> Expr {
        use BinaryOperator::*;
        let operand = match operator {
            And | Or => Type::BOOL,
            ShiftLeft | ShiftRight | BitAnd | BitXor | BitOr => Type::INT,
            _ => self.terms.fresh(),
        };
        let left = self.check(left, operand);
        let operand = match operator {
            OrElse => self.option_content(&left),
            _ => self.right_operand(operator, operand, span),
        };
        let ((right, diverges), is_sound) = self.soundly(|this| this.branch(|this| this.check(right, operand)));
        // Where the operands disagree, either may be the wrong one, so the type of the result is unknown.
        let disagree = !is_sound && self.terms.head(right.ty) != self.terms.head(operand);
        self.diverges |= diverges && !matches!(operator, And | Or | OrElse);
        self.demand_of_operands(operator, operand, span);
        let compares = matches!(operator, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual);
        let kind = ExprKind::Binary(operator, Box::new(left), Box::new(right));
        let ty = match () {
            _ if compares => Type::BOOL,
            _ if disagree => ERROR,
            _ => operand,
        };
        self.typed(kind, ty, expected, span)
    }

    /// The type that the left operand asks of the right. One that is unfit for arithmetic is the only fault.
    fn right_operand(&mut self, operator: BinaryOperator, left: Type, span: Span) -> Type {
        use BinaryOperator::*;
        let is_unfit = match self.terms.head(left) {
            Head::Int | Head::Float | Head::Parameter(_) | Head::Variable | Head::Error => false,
            Head::String | Head::Bytes | Head::List if operator == Add => false,
            _ => matches!(operator, Add | Subtract | Multiply | Divide | Remainder),
        };
        if is_unfit {
            self.demand_of_operands(operator, left, span);
        }
        if is_unfit { ERROR } else { left }
    }

    fn option_content(&mut self, value: &Expr) -> Type {
        let content = self.terms.fresh();
        let option = self.terms.make(Head::Declared(self.context.known.option), &[content]);
        if self.terms.unify(option, value.ty) {
            return if self.terms.head(value.ty) == Head::Error { ERROR } else { content };
        }
        let message = format!("`??` needs an `Option` on its left, found `{}`", self.show(value.ty));
        self.report(Diagnostic::error(message, value.span).help("this value is always there, so it needs no fallback"));
        value.ty
    }

    fn demand_of_operands(&mut self, operator: BinaryOperator, ty: Type, span: Span) {
        use BinaryOperator::*;
        let need = match operator {
            Add => Need::Addable,
            Subtract | Multiply | Divide | Remainder => Need::Numeric,
            Less | LessOrEqual | Greater | GreaterOrEqual => Need::Ordered,
            _ => return,
        };
        self.demand(ty, need, Reason::Operator(operator.symbol()), span);
    }

    pub(super) fn assign(
        &mut self,
        operator: Option<BinaryOperator>,
        place: &'c ast::Expr<'c>,
        value: &'c ast::Expr<'c>,
        expected: Type,
        span: Span,
    ) -> Expr {
        if let (None, ast::ExprKind::Name(name)) = (operator, place.kind)
            && name != "_"
            && !self.scope.visible.contains_key(name)
            && self.item(place).is_none()
            && self.unknown_names.insert(name)
        {
            self.report(self.unknown_name(name, place.span).help(format!("to declare it, write `var {name} = …`")));
        }
        let place = if operator.is_none() { self.assigned(place) } else { self.changed(place) };
        let ty = operator.map_or(place.ty, |operator| self.right_operand(operator, place.ty, span));
        let value = self.check(value, ty);
        if let Some(operator) = operator {
            self.demand_of_operands(operator, ty, span);
        }
        self.typed(
            ExprKind::Assign { place: Box::new(place), operator, value: Box::new(value) },
            Type::UNIT,
            expected,
            span,
        )
    }
}
