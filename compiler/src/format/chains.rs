//! Lays out chains of operators and of method calls. A chain that breaks starts each line with an operator or a dot.
//!
//! A chain is read with a loop, since its tree is as deep as it is long.

use super::layout::{INDENT, Layout, WIDTH};
use super::printer::Printer;
use crate::syntax::Token;
use crate::syntax::ast::{BinaryOperator, Expr, ExprKind};

/// A method call, with the fields and indexes that follow it.
struct Link<'a> {
    /// The gap before the dot, as it is in a chain that breaks.
    separator: Layout<'a>,
    layout: Layout<'a>,
    has_arguments: bool,
}

impl<'a> Printer<'a> {
    pub(super) fn operator_chain(&mut self, operator: BinaryOperator, left: &Expr<'_>, right: &Expr<'_>) -> Layout<'a> {
        let operands = operands(operator, left, right);
        let first = self.expr(operands[0]);
        let (mut rest, mut joined, mut last) = (self.put.nothing, self.put.nothing, first);
        let (mut can_join, mut broken_operands) = (true, usize::from(first.is_broken));
        for operand in &operands[1..] {
            can_join &= !self.is_at_line_break() && !self.gap().has_comment();
            joined += last.unbroken() + self.put.space;
            let separator = self.separator(self.put.line);
            // The operators `>>` and `>=` are two tokens each.
            last = if self.peek() == Token::GreaterJoined { self.token() } else { self.put.nothing };
            last += self.keyword() + self.expr(operand);
            broken_operands += usize::from(last.is_broken);
            rest += separator + last;
        }
        let hanging = (first + rest.indent()).group().hanging();
        // An operand that takes several lines anyway is no reason to break the chain.
        let is_only_tall_operand = |operand: Layout<'_>| broken_operands == 1 && operand.is_broken && !operand.hangs;
        if can_join && (is_only_tall_operand(last) || (is_only_tall_operand(first) && operands.len() == 2)) {
            (joined + last).or(hanging)
        } else {
            hanging
        }
    }

    /// Takes an operand with all its fields, indexes and calls.
    pub(super) fn postfix_chain(&mut self, whole: &Expr<'_>) -> Layout<'a> {
        let (operand, suffixes) = suffixes(whole);
        let mut root = self.expr(operand);
        let mut links: Vec<Link<'a>> = Vec::new();
        let (mut calls, mut has_comments, mut was_broken) = (0, false, false);
        for (index, suffix) in suffixes.iter().enumerate() {
            if let (ExprKind::Member(..), Some(ExprKind::Call(_, arguments))) = (suffix, suffixes.get(index + 1))
                && (calls > 0 || !self.stays_with(root))
            {
                let has_comment = self.gap().has_comment();
                has_comments |= has_comment;
                was_broken |= self.is_at_line_break();
                let separator = self.separator(if has_comment { self.put.line } else { self.put.soft_line });
                links.push(Link { separator, layout: self.put.nothing, has_arguments: !arguments.is_empty() });
            }
            *links.last_mut().map_or(&mut root, |link| &mut link.layout) += match suffix {
                ExprKind::Call(_, arguments) => {
                    calls += 1;
                    self.arguments(arguments)
                }
                ExprKind::Index(_, position) => self.token() + self.expr(position) + self.token(),
                _ => self.member(),
            };
        }
        if links.is_empty() || (calls == 1 && !has_comments) {
            return links.iter().fold(root, |layout, link| layout + link.layout);
        }
        let rest = links.iter().fold(self.put.nothing, |layout, link| layout + link.separator + link.layout);
        // After a closing bracket at the start of a line, the dots line up with that.
        let is_root_tall = root.is_broken || (root.width > WIDTH && root.head.is_some());
        let broken = (root + if is_root_tall { rest } else { rest.indent() }).broken_if(was_broken).group().hanging();
        if has_comments || was_broken {
            return broken;
        }
        joined(root, &links, calls).map_or(broken, |joined| joined.or(broken))
    }

    /// Whether the first method of a chain stays on the line of its receiver, which is a type or a very short name.
    fn stays_with(&self, receiver: Layout<'_>) -> bool {
        let is_type = self.tokens.text(self.at - 1).starts_with(char::is_uppercase);
        (is_type || receiver.width <= INDENT) && !self.is_at_line_break() && !self.gap().has_comment()
    }

    /// Takes a dot and a name. Between two numbers, the dot must not make a float.
    fn member(&mut self) -> Layout<'a> {
        let is_between_ints =
            self.tokens.kind_before(self.at) == Token::Int && self.tokens.kind(self.at + 1) == Token::Int;
        let are_fields = self.tokens.kind_before(self.at - 1) == Token::Dot
            && self.tokens.text(self.at + 1).bytes().all(|byte| byte.is_ascii_digit());
        let gap = if is_between_ints && !are_fields { self.space() } else { self.put.nothing };
        gap + self.token() + self.token()
    }
}

/// Returns the chain with no break before a dot, if it reads well when only its last arguments break.
fn joined<'a>(root: Layout<'a>, links: &[Link<'a>], calls: usize) -> Option<Layout<'a>> {
    let pivot = links.iter().rposition(|link| link.has_arguments);
    let (before, after) = links.split_at(pivot.unwrap_or(0));
    let is_tall = |links: &[Link<'_>]| links.iter().any(|link| link.layout.is_broken);
    let is_short_chain = calls == 2 && pivot == Some(links.len() - 1);
    let rest_width: usize = before.iter().chain(&after[1..]).map(|link| link.layout.width).sum();
    let has_tall_part = after[0].layout.is_broken || root.is_broken;
    if is_tall(before) || is_tall(&after[1..]) || rest_width > WIDTH || !(has_tall_part || is_short_chain) {
        return None;
    }
    let start = before.iter().fold(root, |layout, link| layout + link.layout);
    Some(after.iter().fold(start.unbroken(), |layout, link| layout + link.layout))
}

/// Returns the operands of a run of operators that bind equally.
fn operands<'e>(operator: BinaryOperator, left: &'e Expr<'e>, right: &'e Expr<'e>) -> Vec<&'e Expr<'e>> {
    use BinaryOperator::*;
    let binds_equally = |other| match operator {
        Add | Subtract => matches!(other, Add | Subtract),
        Multiply | Divide | Remainder => matches!(other, Multiply | Divide | Remainder),
        _ => other == operator,
    };
    let (mut all, mut pending) = (Vec::new(), vec![right, left]);
    while let Some(operand) = pending.pop() {
        match operand.kind {
            ExprKind::Binary(other, left, right) if binds_equally(other) && !is_in_parentheses(operand, left) => {
                pending.extend([right, left]);
            }
            _ => all.push(operand),
        }
    }
    all
}

/// Returns the first operand of a chain, and the fields, indexes and calls after it.
fn suffixes<'e>(whole: &'e Expr<'e>) -> (&'e Expr<'e>, Vec<ExprKind<'e>>) {
    let (mut operand, mut all) = (whole, Vec::new());
    while let ExprKind::Member(inner, _) | ExprKind::Index(inner, _) | ExprKind::Call(inner, _) = operand.kind
        && (all.is_empty() || !is_in_parentheses(operand, inner))
    {
        all.push(operand.kind);
        operand = inner;
    }
    all.reverse();
    (operand, all)
}

fn is_in_parentheses(expr: &Expr<'_>, first_part: &Expr<'_>) -> bool {
    expr.span.start < first_part.span.start
}
