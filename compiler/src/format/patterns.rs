//! Lays out patterns and types. Their spans leave out the parentheses around them, unlike those of expressions.

use super::layout::Layout;
use super::lists::Style;
use super::printer::Printer;
use crate::source::Span;
use crate::syntax::Token;
use crate::syntax::ast::{FieldPattern, Pattern, PatternKind, Type, TypeKind};

impl<'a> Printer<'a> {
    /// Takes a node, with the parentheses that open before its span.
    pub(super) fn in_parentheses_before(
        &mut self,
        span: Span,
        node: impl FnOnce(&mut Self) -> Layout<'a>,
    ) -> Layout<'a> {
        let first = self.at;
        let opening = self.tokens_to(span.start);
        let count = self.at - first;
        let mut layout = opening + node(self);
        for _ in 0..count {
            layout += self.token();
        }
        layout
    }

    pub(super) fn pattern(&mut self, pattern: &Pattern<'_>) -> Layout<'a> {
        self.in_parentheses_before(pattern.span, |this| match pattern.kind {
            PatternKind::Path(path, Some(fields)) => {
                let end = path.last().map_or(0, |name| name.span.end);
                this.tokens_to(end) + this.list(Style::Joined, fields, Self::field_pattern).compact()
            }
            PatternKind::Tuple(parts) => this.list(Style::Tuple, parts, |this, part| this.pattern(part)).compact(),
            PatternKind::List(items) => this.list(Style::Joined, items, |this, item| this.pattern(item)).compact(),
            PatternKind::Or(alternatives) => this.alternatives(alternatives),
            PatternKind::Wildcard
            | PatternKind::Literal(_)
            | PatternKind::Path(_, None)
            | PatternKind::Rest(_)
            | PatternKind::Range { .. } => this.tokens_to(pattern.span.end),
        })
    }

    fn field_pattern(&mut self, field: &FieldPattern<'_>) -> Layout<'a> {
        let label = if field.label.is_some() { self.token() + self.keyword() } else { self.put.nothing };
        label + self.pattern(field.pattern)
    }

    /// Alternatives fill their lines, but the author's line breaks between them stay.
    fn alternatives(&mut self, alternatives: &[&Pattern<'_>]) -> Layout<'a> {
        let mut layout = self.pattern(alternatives[0]);
        for alternative in &alternatives[1..] {
            let usual = if self.is_at_line_break() { self.put.hard_line } else { self.put.line };
            layout += (self.separator(usual) + self.keyword() + self.pattern(alternative)).group();
        }
        layout
    }

    /// Takes `: Type`, if there is a type.
    pub(super) fn annotation(&mut self, ty: Option<&Type<'_>>) -> Layout<'a> {
        ty.map_or(self.put.nothing, |ty| self.keyword() + self.ty(ty))
    }

    /// Takes `-> Type`, if there is a type.
    pub(super) fn result(&mut self, ty: Option<&Type<'_>>) -> Layout<'a> {
        ty.map_or(self.put.nothing, |ty| self.infix() + self.ty(ty))
    }

    pub(super) fn ty(&mut self, ty: &Type<'_>) -> Layout<'a> {
        self.in_parentheses_before(ty.span, |this| match ty.kind {
            TypeKind::Named { name, arguments: [], .. } => this.tokens_to(name.span.end),
            TypeKind::Named { name, arguments, .. } => {
                this.tokens_to(name.span.end) + this.list(Style::Joined, arguments, |this, it| this.ty(it)).compact()
            }
            TypeKind::Tuple(parts) => this.list(Style::Tuple, parts, |this, part| this.ty(part)).compact(),
            TypeKind::Function { parameters, result, .. } => {
                let head = this.keyword_if(this.peek() != Token::Fn) + this.token();
                let list =
                    this.list(Style::Joined, parameters, |this, &(inout, ty)| this.keyword_if(inout) + this.ty(ty));
                head + list.compact() + this.result(result)
            }
        })
    }
}
