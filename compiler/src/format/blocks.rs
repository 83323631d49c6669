//! Lays out blocks, their statements, and the expressions that are made of blocks.
//!
//! Braces that the author has put on one line stay there if they fit. Any others are broken.

use super::layout::Layout;
use super::printer::Printer;
use crate::syntax::Token;
use crate::syntax::ast::{Arm, BinaryOperator, Catch, Condition, Expr, ExprKind, Pattern, SelectArm, Statement};

impl<'a> Printer<'a> {
    /// Takes braces with a part on each line. They are no group yet, so that they can break with what is around them.
    pub(super) fn braces<T>(
        &mut self,
        parts: impl IntoIterator<Item = T>,
        mut lay_out: impl FnMut(&mut Self, T) -> Layout<'a>,
    ) -> Layout<'a> {
        let spans_lines = self.tokens.spans_lines(self.at, self.tokens.closer(self.at));
        let open = self.token();
        let mut inside = None;
        for part in parts {
            let before = match inside {
                None => self.opening(self.put.line),
                Some(inside) => inside + self.paragraph_separator(self.put.line),
            };
            inside = Some(before + lay_out(self, part));
        }
        // An empty block in the middle of a chain is open if the others are.
        let goes_on = matches!(self.tokens.kind(self.at + 1), Token::Else | Token::Catch);
        if inside.is_none() && goes_on && !self.gap().has_comment() {
            return open + self.put.soft_line + self.token();
        }
        (open + self.close(inside, self.put.line)).broken_if(spans_lines && inside.is_some())
    }

    /// Lays out the gap before a `{`, an `else` or a `catch`, which a comment before it does not indent.
    pub(super) fn before_brace(&mut self) -> Layout<'a> {
        self.separator(self.put.space)
    }

    /// Takes a block, and the space before it.
    pub(super) fn body(&mut self, block: &Expr<'_>) -> Layout<'a> {
        self.before_brace() + self.block(block)
    }

    pub(super) fn block(&mut self, block: &Expr<'_>) -> Layout<'a> {
        let ExprKind::Block(statements, last) = block.kind else { return self.expr(block) };
        // The tree leaves out empty statements. Each goes with the statement before it, if there is one.
        let empty = (self.tokens.kind(self.at + 1) == Token::Semicolon).then_some(None);
        let statements = statements.iter().copied().chain(last.map(Statement::Expr));
        self.braces(empty.into_iter().chain(statements.map(Some)), |this, statement| {
            let mut layout = statement.map_or(this.put.nothing, |statement| this.statement(statement));
            while this.peek() == Token::Semicolon {
                layout += this.token();
            }
            layout
        })
    }

    fn statement(&mut self, statement: Statement<'_>) -> Layout<'a> {
        match statement {
            Statement::Let(binding) => {
                let head = self.keyword() + self.pattern(binding.pattern) + self.annotation(binding.ty);
                let layout = head + self.initialiser(Some(binding.value));
                let Some(block) = binding.otherwise else { return layout };
                self.end_head(layout) + self.token() + self.body(block).group()
            }
            Statement::Defer(_, block) => self.token() + self.body(block).group(),
            Statement::Expr(expr) => self.expr(expr),
        }
    }

    /// Takes `= value`, if there is a value.
    pub(super) fn initialiser(&mut self, value: Option<&Expr<'_>>) -> Layout<'a> {
        let Some(value) = value else { return self.put.nothing };
        let sign = self.space() + self.token();
        let is_operation = matches!(value.kind, ExprKind::Binary(operator, ..) if operator != BinaryOperator::OrElse);
        if !is_operation || self.gap().has_comment() {
            return sign + self.spaced(|this| this.expr(value));
        }
        // An operation moves to the next line if that keeps it in one piece. A fallback reads better broken at its `??`.
        let value = self.expr(value);
        let beside = self.put.space + value;
        if value.is_broken {
            return sign + beside;
        }
        sign + (self.put.line + value).indent().group().if_line_holds(value.width + ";".len(), beside)
    }

    /// Adds the gap between a head and its block. If the head hangs over several lines, the block starts a line of its
    /// own, or its statements would look like more of the head.
    fn end_head(&mut self, head: Layout<'a>) -> Layout<'a> {
        let gap = self.separator(if head.hangs { self.put.line } else { self.put.space });
        (head + gap).group().unbroken()
    }

    /// Takes `if` or `while`, its condition, and its block.
    pub(super) fn conditional(&mut self, condition: Condition<'_>, block: &Expr<'_>) -> Layout<'a> {
        let head = self.keyword() + self.binding(condition.pattern) + self.expr(condition.value);
        self.end_head(head) + self.block(block)
    }

    /// Takes `let pattern = `, if there is a pattern.
    fn binding(&mut self, pattern: Option<&Pattern<'_>>) -> Layout<'a> {
        pattern.map_or(self.put.nothing, |pattern| self.keyword() + self.pattern(pattern) + self.infix())
    }

    /// Takes ` if guard`, if there is a guard. One that does not fit starts a line.
    fn guard(&mut self, guard: Option<&Expr<'_>>) -> Layout<'a> {
        let Some(guard) = guard else { return self.put.nothing };
        (self.separator(self.put.line) + self.keyword() + self.expr(guard)).indent().group().hanging()
    }

    /// The blocks of an `if` and of its `else` branches are all on one line, or all broken.
    pub(super) fn branches(&mut self, mut branch: &Expr<'_>) -> Layout<'a> {
        let first = self.at;
        let mut layout = self.put.nothing;
        loop {
            let ExprKind::If(condition, then, otherwise) = branch.kind else {
                layout += self.block(branch);
                break;
            };
            layout += self.conditional(condition, then);
            let Some(next) = otherwise else { break };
            layout += self.before_brace() + self.token() + self.before_brace();
            branch = next;
        }
        layout.broken_if(self.tokens.spans_lines(first, self.at - 1)).group()
    }

    pub(super) fn for_loop(&mut self, pattern: &Pattern<'_>, source: &Expr<'_>, block: &Expr<'_>) -> Layout<'a> {
        let head = self.keyword() + self.pattern(pattern) + self.infix() + self.expr(source);
        (self.end_head(head) + self.block(block)).group()
    }

    /// The blocks break together, but a short `try` block can stay on the line of its only `catch`.
    pub(super) fn try_catch(&mut self, block: &Expr<'_>, clauses: &[Catch<'_>]) -> Layout<'a> {
        let first = self.at;
        let mut layout = self.token() + self.body(block);
        if clauses.len() == 1 && !self.is_at_line_break() {
            layout = layout.group();
        }
        for clause in clauses {
            layout += self.before_brace();
            let head = self.keyword() + self.token() + self.annotation(clause.ty) + self.guard(clause.guard);
            layout += self.end_head(head) + self.block(clause.body);
        }
        layout.broken_if(self.tokens.spans_lines(first, self.at - 1)).group()
    }

    pub(super) fn match_arms(&mut self, subject: &Expr<'_>, arms: &[Arm<'_>]) -> Layout<'a> {
        let head = self.keyword() + self.expr(subject);
        let head = self.end_head(head);
        let arms = self.braces(arms, |this, arm| {
            let head = this.pattern(arm.pattern) + this.guard(arm.guard);
            this.end_arm(head, arm.body)
        });
        (head + arms).group()
    }

    pub(super) fn select_arms(&mut self, arms: &[SelectArm<'_>]) -> Layout<'a> {
        let head = self.token() + self.before_brace();
        let arms = self.braces(arms, |this, arm| {
            let head = match arm.operation {
                Some(operation) => this.binding(arm.pattern) + this.expr(operation),
                None => this.token(),
            };
            let head = head + this.guard(arm.guard);
            this.end_arm(head, arm.body)
        });
        (head + arms).group()
    }

    /// Takes an arm from its `=>` on. The last arm of several lines ends in a comma unless it is a block.
    fn end_arm(&mut self, head: Layout<'a>, body: &Expr<'_>) -> Layout<'a> {
        let layout = head.whole_if_short() + self.space() + self.token() + self.spaced(|this| this.expr(body));
        let is_block = matches!(body.kind, ExprKind::Block(..));
        layout + self.comma(if is_block { self.put.nothing } else { self.put.comma_if_broken })
    }
}
