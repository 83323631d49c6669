//! Checks that the format in an interpolation suits its value.

use super::Checker;
use crate::check::environment::terms::Head;
use crate::check::inference::needs::{Need, Reason};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Expr, ExprKind, Format, Type};

impl<'c> Checker<'c, '_> {
    pub(super) fn formatted(
        &mut self,
        value: &'c ast::Expr<'c>,
        format: Format,
        format_span: Span,
        expected: Type,
    ) -> Expr {
        let value = self.infer(value);
        let exact = match (format.radix, format.digits) {
            (Some(radix), _) => Some((format!("`{radix}`"), Type::INT)),
            (_, Some(digits)) => Some((format!("`.{digits}`"), Type::FLOAT)),
            _ => None,
        };
        if let Some((sign, wanted)) = exact {
            if !self.terms.unify(value.ty, wanted) {
                let help = match self.terms.head(value.ty) {
                    Head::Int => Some("convert it with `to_float()`"),
                    Head::Float => Some("convert it with `to_int()`"),
                    Head::String if wanted == Type::FLOAT => Some("to shorten a string, use `slice(from, to)`"),
                    Head::Bytes => Some("write `to_hex()`"),
                    _ => None,
                };
                let message =
                    format!("the format {sign} is for `{}`, not `{}`", self.show(wanted), self.show(value.ty));
                self.report(Diagnostic::error(message, format_span).maybe_help(help));
            }
        } else if let Some(sign) = format.numeric_sign() {
            self.demand(value.ty, Need::Numeric, Reason::Format(sign), format_span);
        }
        let span = value.span.to(format_span);
        self.typed(ExprKind::Formatted(Box::new(value), format), Type::STRING, expected, span)
    }
}
