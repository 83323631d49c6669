//! What the grammar's actions call: allocates nodes, bounds their height, and groups operators by precedence.

use std::cell::{Cell, RefCell};

use bumpalo::Bump;

use super::ast::*;
use super::literals;
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_DIAGNOSTICS, MAX_EXPRESSION_HEIGHT, MAX_NESTING, NESTING_ALLOWANCE};
use crate::source::Span;
use crate::stack::deeper;

pub(crate) struct Builder<'a> {
    arena: &'a Bump,
    text: &'a str,
    base: u32,
    pub(super) items: RefCell<Vec<Item<'a>>>,
    /// Where the last whole item ends. After an error, parsing starts again from there.
    pub(super) parsed_to: Cell<u32>,
    /// Mistakes that do not stop the parser.
    pub(super) errors: RefCell<Vec<Diagnostic>>,
    /// Whether a tree is too high for later passes.
    pub(super) passed_limit: Cell<bool>,
}

/// An operator, where it stands, and the operand on its right.
pub(super) type Link<'a> = (Infix, Span, &'a Expr<'a>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Infix {
    Binary(BinaryOperator),
    Range { inclusive: bool },
}

/// Operands with binary operators between them, not yet grouped.
pub(super) type Chain<'a> = (&'a Expr<'a>, Vec<Link<'a>>);

const COMPARISON: u8 = 3;
const RANGE: u8 = 0;

fn precedence(operator: Infix) -> u8 {
    use BinaryOperator::*;
    let Infix::Binary(operator) = operator else { return RANGE };
    match operator {
        Multiply | Divide | Remainder => 10,
        Add | Subtract => 9,
        ShiftLeft | ShiftRight => 8,
        BitAnd => 7,
        BitXor => 6,
        BitOr => 5,
        OrElse => 4,
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => COMPARISON,
        And => 2,
        Or => 1,
    }
}

impl<'a> Builder<'a> {
    pub(super) fn new(arena: &'a Bump, text: &'a str, base: u32) -> Self {
        Builder {
            arena,
            text,
            base,
            items: RefCell::default(),
            parsed_to: Cell::new(base),
            errors: RefCell::default(),
            passed_limit: Cell::default(),
        }
    }

    pub(super) fn report(&self, error: Diagnostic) {
        let mut errors = self.errors.borrow_mut();
        if errors.len() <= MAX_DIAGNOSTICS {
            errors.push(error);
        }
    }

    fn or_report<T: Default>(&self, result: Result<T, Diagnostic>) -> T {
        result.map_err(|error| self.report(error)).unwrap_or_default()
    }

    pub(super) fn text(&self, span: Span) -> &'a str {
        &self.text[(span.start - self.base) as usize..(span.end - self.base) as usize]
    }

    pub(super) fn one<T: Copy>(&self, node: T) -> &'a T {
        self.arena.alloc(node)
    }

    pub(super) fn many<T: Copy>(&self, nodes: &[T]) -> &'a [T] {
        self.arena.alloc_slice_copy(nodes)
    }

    pub(super) fn item(&self, item: Item<'a>, end: u32) {
        self.items.borrow_mut().push(item);
        self.parsed_to.set(end);
    }

    pub(super) fn name(&self, span: Span) -> Name<'a> {
        Name { text: self.text(span), span }
    }

    pub(super) fn int(&self, span: Span, negative: bool) -> Literal<'a> {
        Literal::Int { negative, magnitude: self.or_report(literals::int(self.text(span), span)) }
    }

    pub(super) fn float(&self, span: Span) -> f64 {
        self.or_report(literals::float(self.text(span), span))
    }

    /// The value of a string token, or of a part of one, without the delimiters at its ends.
    pub(super) fn string(&self, span: Span) -> &'a str {
        let token = self.text(span);
        let text = &token[1..token.len() - if token.ends_with('"') { 1 } else { "${".len() }];
        if !text.contains('\\') {
            return text;
        }
        self.arena.alloc_str(&self.or_report(literals::unescape(text, span.start + 1)))
    }

    pub(super) fn raw_string(&self, span: Span) -> &'a str {
        let quoted = self.text(span)["r".len()..].trim_matches('#');
        &quoted[1..quoted.len() - 1]
    }

    pub(super) fn formatted(&self, value: &'a Expr<'a>, span: Span) -> &'a Expr<'a> {
        let format = self.or_report(literals::format(&self.text(span)[":".len()..], span));
        self.expr(value.span.to(span), ExprKind::Formatted(value, self.one((format, span))))
    }

    /// A lone name binds its argument, whatever else it may name.
    pub(super) fn parameter(
        &self,
        inout: bool,
        written: &'a Pattern<'a>,
        ty: Option<&'a Type<'a>>,
        default: Option<&'a Expr<'a>>,
    ) -> Parameter<'a> {
        let unnamed = Name { text: "_", span: written.span };
        let (name, pattern) = match written.kind {
            PatternKind::Path(&[name], None) => (name, None),
            PatternKind::Wildcard => (unnamed, None),
            _ => (unnamed, Some(written)),
        };
        Parameter { inout, name, pattern, ty, default }
    }

    /// Each value is with the piece of the string that follows it.
    pub(super) fn interpolation(&self, head: Span, rest: &[(&'a Expr<'a>, Span)]) -> ExprKind<'a> {
        let piece = |span| {
            let text = self.string(span);
            (!text.is_empty()).then(|| self.expr(span, ExprKind::Literal(Literal::String(text))))
        };
        let mut parts = Vec::from_iter(piece(head));
        parts.extend(rest.iter().flat_map(|&(value, after)| [Some(value), piece(after)]).flatten());
        ExprKind::Interpolation(self.many(&parts))
    }

    pub(super) fn expr(&self, span: Span, kind: ExprKind<'a>) -> &'a Expr<'a> {
        let mut height = 1;
        kind.for_each_child(|child| height = height.max(child.height + 1));
        if height > MAX_EXPRESSION_HEIGHT && !self.passed_limit.replace(true) {
            let message = format!("this expression is a chain longer than the limit of {MAX_EXPRESSION_HEIGHT} links");
            self.report(
                Diagnostic::error(message, span).help("split it into several statements; a method call is two links"),
            );
        }
        self.one(Expr { kind, span, height })
    }

    pub(super) fn ty(&self, span: Span, kind: TypeKind<'a>) -> &'a Type<'a> {
        let below = match kind {
            TypeKind::Named { arguments: parts, .. } | TypeKind::Tuple(parts) => parts.iter().map(|ty| ty.height).max(),
            TypeKind::Function { parameters, result, .. } => {
                parameters.iter().map(|&(_, ty)| ty).chain(result).map(|ty| ty.height).max()
            }
        };
        let height = below.unwrap_or(0) + 1;
        if height as usize > MAX_NESTING + NESTING_ALLOWANCE && !self.passed_limit.replace(true) {
            let message = format!("this type nests deeper than the limit of {MAX_NESTING}");
            self.report(Diagnostic::error(message, span).help("give an inner part a name, with a struct"));
        }
        self.one(Type { kind, span, height })
    }

    pub(super) fn pattern(&self, span: Span, kind: PatternKind<'a>) -> &'a Pattern<'a> {
        self.one(Pattern { kind, span })
    }

    /// A `-` before an int becomes part of it, since the least `int` has no positive twin.
    pub(super) fn unary(&self, start: u32, operator: UnaryOperator, operand: &'a Expr<'a>) -> &'a Expr<'a> {
        let kind = match (operator, operand.kind) {
            (UnaryOperator::Negate, ExprKind::Literal(Literal::Int { negative: false, magnitude })) => {
                ExprKind::Literal(Literal::Int { negative: true, magnitude })
            }
            _ => ExprKind::Unary(operator, operand),
        };
        self.expr(Span::new(start, operand.span.end), kind)
    }

    /// Groups with a stack of its own, since a chain may be far longer than the limit that it then breaks.
    pub(super) fn group(&self, (mut right, links): Chain<'a>) -> &'a Expr<'a> {
        let join = |(left, operator): (&'a Expr<'a>, _), right: &'a Expr<'a>| {
            let kind = match operator {
                Infix::Binary(operator) => ExprKind::Binary(operator, left, right),
                Infix::Range { inclusive } => ExprKind::Range { from: left, to: right, inclusive },
            };
            self.expr(left.span.to(right.span), kind)
        };
        let mut waiting = Vec::new();
        for (operator, span, operand) in links {
            let level = precedence(operator);
            let groups_left = operator != Infix::Binary(BinaryOperator::OrElse);
            let binds_first = |earlier| precedence(earlier) > level || precedence(earlier) == level && groups_left;
            while let Some(left) = waiting.pop_if(|&mut (_, earlier)| binds_first(earlier)) {
                if precedence(left.1) == COMPARISON && level == COMPARISON {
                    self.report(chained_comparison(left.1, operator, span));
                } else if precedence(left.1) == RANGE {
                    self.report(Diagnostic::error("ranges do not chain", span).help("write `range(from, to, step)`"));
                }
                right = join(left, right);
            }
            waiting.push((right, operator));
            right = operand;
        }
        waiting.into_iter().rfold(right, |right, left| join(left, right))
    }

    /// What a `for` walks. There a range binds more loosely even than a jump, so `first ?? return 0..n` is a range.
    pub(super) fn walked(&self, source: &'a Expr<'a>) -> &'a Expr<'a> {
        if source.height > MAX_EXPRESSION_HEIGHT {
            return source;
        }
        match self.split_trailing_range(source) {
            Some((from, to, inclusive)) => self.expr(source.span, ExprKind::Range { from, to, inclusive }),
            None => source,
        }
    }

    /// If the expression ends in a range without parentheses, returns all before the dots, and the rest of the range.
    fn split_trailing_range(&self, expr: &'a Expr<'a>) -> Option<(&'a Expr<'a>, &'a Expr<'a>, bool)> {
        let mut last = None;
        expr.kind.for_each_child(|child| last = Some(child));
        let last = last.filter(|last| last.span.end == expr.span.end)?;
        let with_last: &dyn Fn(&'a Expr<'a>) -> ExprKind<'a> = match expr.kind {
            ExprKind::Range { from, to, inclusive } => return Some((from, to, inclusive)),
            ExprKind::Binary(operator, left, _) => &move |last| ExprKind::Binary(operator, left, last),
            ExprKind::Return(_) => &|last| ExprKind::Return(Some(last)),
            ExprKind::Throw(_) => &ExprKind::Throw,
            ExprKind::Yield(_) => &ExprKind::Yield,
            _ => return None,
        };
        let (from, to, inclusive) = deeper(|| self.split_trailing_range(last))?;
        Some((self.expr(expr.span.to(from.span), with_last(from)), to, inclusive))
    }

    /// Each branch of `if … else if …` is with the offset of its `if`.
    pub(super) fn branches(
        &self,
        branches: Vec<(u32, Condition<'a>, &'a Expr<'a>)>,
        (start, condition, then): (u32, Condition<'a>, &'a Expr<'a>),
        otherwise: Option<&'a Expr<'a>>,
    ) -> &'a Expr<'a> {
        let end = otherwise.unwrap_or(then).span.end;
        let last = self.expr(Span::new(start, end), ExprKind::If(condition, then, otherwise));
        branches.into_iter().rfold(last, |rest, (start, condition, then)| {
            self.expr(Span::new(start, end), ExprKind::If(condition, then, Some(rest)))
        })
    }
}

fn chained_comparison(first: Infix, second: Infix, span: Span) -> Diagnostic {
    let looks_generic =
        (first, second) == (Infix::Binary(BinaryOperator::Less), Infix::Binary(BinaryOperator::Greater));
    Diagnostic::error("comparisons do not chain", span)
        .help("write `a < b && b < c`, or add parentheses")
        .maybe_help(looks_generic.then_some("a call takes no type arguments; write `let name: Type = …` instead"))
}
