//! Lowers blocks and conditions.

use super::builder::{Action, Builder};
use crate::bytecode::*;
use crate::stack::deeper;
use crate::tree::{BinaryOperator, Expr, ExprKind, Pattern, Statement, UnaryOperator};

impl<'t> Builder<'_, 't> {
    pub(super) fn block_expression(&mut self, to: Reg, statements: &'t [Statement], value: Option<&'t Expr>) {
        self.scope(|this| {
            for statement in statements {
                this.statement(statement);
            }
            match value {
                Some(value) => this.expression_into(to, value),
                None if this.type_of(to) == TypeId::UNIT => {}
                None => this.diverge(Exit::Unreachable),
            }
        });
    }

    pub(super) fn statement(&mut self, statement: &'t Statement) {
        match statement {
            Statement::Let { pattern: Pattern::Bind(local), value, .. }
                if !matches!(value.kind, ExprKind::Inout(_)) =>
            {
                let variable = self.local(*local);
                self.expression_into(variable, value);
                self.keep_if_resource(variable);
            }
            Statement::Let { pattern, value, otherwise } => self.let_pattern(pattern, value, otherwise.as_deref()),
            Statement::Defer(body) => self.begin_cleanup(Action::Defer(body)),
            Statement::Expr(expr) => _ = self.expression(expr),
        }
    }

    /// Goes on if the condition holds, and otherwise to `otherwise`.
    pub(super) fn condition(&mut self, expr: &'t Expr, otherwise: BlockId) {
        deeper(|| match &expr.kind {
            ExprKind::Binary(BinaryOperator::And, left, right) => {
                self.condition(left, otherwise);
                self.condition(right, otherwise);
            }
            ExprKind::Binary(BinaryOperator::Or, left, right) => {
                let [second, then] = [self.new_block(), self.new_block()];
                self.condition(left, second);
                self.end_block(Exit::Jump(then), second);
                self.condition(right, otherwise);
                self.enter(then);
            }
            ExprKind::Unary(UnaryOperator::Not, operand) => {
                let then = self.new_block();
                self.condition(operand, then);
                self.end_block(Exit::Jump(otherwise), then);
            }
            _ => {
                let condition = self.expression(expr);
                self.require(condition, otherwise);
            }
        })
    }

    /// `&&` or `||` as a value.
    pub(super) fn logic(&mut self, to: Reg, expr: &'t Expr) {
        let [otherwise, end] = [self.new_block(), self.new_block()];
        self.condition(expr, otherwise);
        for (value, next) in [(true, otherwise), (false, end)] {
            self.emit(Op::Const { to, value: Constant::Bool(value) });
            self.end_block(Exit::Jump(end), next);
        }
    }

    pub(super) fn if_expression(&mut self, to: Reg, condition: &'t Expr, then: &'t Expr, otherwise: Option<&'t Expr>) {
        let [second, end] = [self.new_block(), self.new_block()];
        self.condition(condition, second);
        self.expression_into(to, then);
        self.end_block(Exit::Jump(end), second);
        if let Some(otherwise) = otherwise {
            self.expression_into(to, otherwise);
        }
        self.enter(end);
    }

    pub(super) fn or_else(&mut self, to: Reg, option: &'t Expr, fallback: &'t Expr) {
        let [none, end] = [self.new_block(), self.new_block()];
        let option = self.expression(option);
        self.unwrap_into(to, option, none);
        self.end_block(Exit::Jump(end), none);
        self.expression_into(to, fallback);
        self.enter(end);
    }

    pub(super) fn unwrap_into(&mut self, to: Reg, option: Reg, none: BlockId) {
        const SOME: u32 = 1;
        let tag = self.unary(TypeId::INT, Unary::Tag, option);
        self.require_equal(tag, SOME.into(), none);
        self.load(to, Place::whole(option).field(SOME, 0));
    }
}
