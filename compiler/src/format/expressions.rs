//! Lays out expressions, and decides when the last argument of a call breaks in place of the call.

use super::layout::Layout;
use super::lists::Style;
use super::printer::Printer;
use super::tokens::Breaks;
use crate::stack::deeper;
use crate::syntax::Token;
use crate::syntax::ast::{Argument, Expr, ExprKind, Literal};

/// A long list is packed into lines if its items are all literals or names of up to so many bytes.
const SHORT_ITEM_BYTES: u32 = 20;
/// Arguments up to this width can follow the closing brace of a closure, as in `}, limit: 4)`.
const OPTIONS_WIDTH: usize = 60;

impl<'a> Printer<'a> {
    pub(super) fn expr(&mut self, expr: &Expr<'_>) -> Layout<'a> {
        deeper(|| self.expr_to(expr, expr.span.end))
    }

    /// The tree has no node for parentheses, but an expression's span takes them in. `end` leaves out those that are open.
    fn expr_to(&mut self, expr: &Expr<'_>, end: u32) -> Layout<'a> {
        let closer = self.tokens.closer(self.at);
        let is_enclosed = self.peek() == Token::OpenParen && self.tokens.span(closer).end == end;
        let encloses_another =
            self.tokens.kind(self.at + 1) == Token::OpenParen && self.tokens.closer(self.at + 1) + 1 == closer;
        if is_enclosed && (encloses_another || !matches!(expr.kind, ExprKind::Tuple(_))) {
            return self.token() + self.expr_to(expr, self.tokens.span(closer - 1).end) + self.token();
        }
        match expr.kind {
            ExprKind::Literal(_) | ExprKind::Interpolation(_) | ExprKind::Formatted(..) | ExprKind::Name(_) => {
                self.tokens_to(end)
            }
            ExprKind::Tuple(parts) => self.list(Style::Tuple, parts, |this, part| this.expr(part)).grouped,
            ExprKind::List(items) => {
                let style = Style::Table { fills: items.iter().all(|item| is_short(item)) };
                self.list(style, items, |this, item| this.expr(item)).grouped
            }
            ExprKind::Map([]) => self.tokens_to(end),
            ExprKind::Map(entries) => {
                let entry = |this: &mut Self, &(key, value): &_| this.expr(key) + this.labelled(value);
                self.list(Style::Table { fills: false }, entries, entry).grouped
            }
            ExprKind::Closure(closure) => {
                let keywords = self.keyword_if(closure.pausable) + self.token();
                let head = keywords + self.signature(closure.parameters, closure.result);
                (head.unbroken() + self.body(closure.body)).group()
            }
            ExprKind::Member(..) | ExprKind::Index(..) | ExprKind::Call(..) => self.postfix_chain(expr),
            ExprKind::Unary(_, operand) => self.token() + self.expr(operand),
            ExprKind::Binary(operator, left, right) => self.operator_chain(operator, left, right),
            ExprKind::Range { from, to, .. } => self.expr(from) + self.token() + self.expr(to),
            ExprKind::Assign(_, place, value) => self.expr(place).whole_if_short() + self.initialiser(Some(value)),
            ExprKind::Block(..) => self.block(expr).group(),
            ExprKind::If(..) => self.branches(expr),
            ExprKind::Match(subject, arms) => self.match_arms(subject, arms),
            ExprKind::Select(arms) => self.select_arms(arms),
            ExprKind::Try(block, clauses) => self.try_catch(block, clauses),
            ExprKind::While(condition, block) => self.conditional(condition, block).group(),
            ExprKind::For(pattern, source, block) => self.for_loop(pattern, source, block),
            ExprKind::Loop(block) | ExprKind::SpawnBlock(block) => self.token() + self.body(block).group(),
            ExprKind::Labelled(_, repeated) => self.token() + self.token() + self.before_brace() + self.expr(repeated),
            ExprKind::Break(None) | ExprKind::Continue(None) | ExprKind::Return(None) => self.token(),
            ExprKind::Break(Some(_)) | ExprKind::Continue(Some(_)) => self.keyword() + self.token(),
            ExprKind::Return(Some(value))
            | ExprKind::Throw(value)
            | ExprKind::Yield(value)
            | ExprKind::Spawn(value)
            | ExprKind::Inout(value) => self.token() + self.spaced(|this| this.expr(value)),
        }
    }

    /// Takes `: value`.
    fn labelled(&mut self, value: &Expr<'_>) -> Layout<'a> {
        self.token() + self.spaced(|this| this.expr(value))
    }

    fn argument(&mut self, argument: &Argument<'_>) -> Layout<'a> {
        match argument {
            Argument { label: Some(_), value, .. } => self.token() + self.labelled(value),
            Argument { is_base: true, value, .. } => self.token() + self.expr(value),
            Argument { inout, value, .. } => self.keyword_if(*inout) + self.expr(value),
        }
    }

    /// The last argument may *overflow*: it starts on the line of the call, and breaks inside its own brackets.
    pub(super) fn arguments(&mut self, arguments: &[Argument<'_>]) -> Layout<'a> {
        let has_labels = arguments.iter().any(|argument| argument.label.is_some());
        let starts_line = self.tokens.gap(self.at + 1).breaks() != Breaks::None;
        let list = self.list(if has_labels { Style::Record } else { Style::Joined }, arguments, Self::argument);
        let (Some(joined), [earlier @ .., last]) = (list.joined, arguments) else { return list.grouped };
        if let Some((index, width_after)) = list.tall.filter(|&(index, _)| index < earlier.len()) {
            let overflows = ends_in_block(earlier[index].value) && width_after <= OPTIONS_WIDTH;
            return if overflows { joined.or(list.grouped) } else { list.grouped };
        }
        let can_overflow = list.last.head.is_some() && !list.last.hangs;
        let is_collection = matches!(last.value.kind, ExprKind::List(_) | ExprKind::Map(_));
        if can_overflow && (is_collection || ends_in_block(last.value)) {
            // Where another argument has as good a claim, the last overflows only if it is broken already.
            let has_rival = has_labels || earlier.iter().any(|it| is_collection || ends_in_block(it.value));
            return if list.last.is_broken || !has_rival { joined.or(list.grouped) } else { list.grouped };
        }
        if !earlier.is_empty() || has_labels {
            return list.grouped;
        }
        // A lone argument gets a line of its own only if that makes it fit.
        let overflowing = match last.value.kind {
            ExprKind::Literal(Literal::String(_)) | ExprKind::Interpolation(_) if !starts_line => joined,
            ExprKind::Call(..) | ExprKind::Tuple(_) | ExprKind::If(..) | ExprKind::Try(..) if can_overflow => {
                joined.or(list.grouped)
            }
            _ => return list.grouped,
        };
        if list.last.is_broken {
            overflowing
        } else {
            list.grouped.if_line_holds(list.last.width + ",".len(), overflowing)
        }
    }
}

fn is_short(item: &Expr<'_>) -> bool {
    let operand = if let ExprKind::Unary(_, operand) = item.kind { operand } else { item };
    matches!(operand.kind, ExprKind::Literal(_) | ExprKind::Name(_))
        && item.span.end - item.span.start <= SHORT_ITEM_BYTES
}

/// Whether an expression ends in a closure or the like, with only named arguments and parentheses after that.
fn ends_in_block(mut expr: &Expr<'_>) -> bool {
    loop {
        expr = match expr.kind {
            ExprKind::Closure(_) | ExprKind::SpawnBlock(_) | ExprKind::Match(..) | ExprKind::Select(_) => return true,
            ExprKind::Call(_, arguments) if let Some(last) = arguments.iter().rfind(|it| it.label.is_none()) => {
                last.value
            }
            ExprKind::Spawn(inner) | ExprKind::Unary(_, inner) => inner,
            _ => return false,
        }
    }
}
