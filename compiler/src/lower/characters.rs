//! Lowers `for c in text.chars()` to a walk over the text, which makes no list.

use super::builder::Builder;
use super::pattern::Subject;
use crate::bytecode::*;
use crate::passes::Pass;
use crate::tree::{self, Expr, ExprKind, Pattern};

impl<'t> Builder<'_, 't> {
    /// Returns the text, if the expression is `text.chars()`.
    pub(super) fn text_of_characters(&self, expr: &'t Expr) -> Option<&'t Expr> {
        let ExprKind::Call(call) = &expr.kind else { return None };
        let tree::Callee::Function(function, _) = call.callee else { return None };
        let declared = self.instances.declared(function);
        let is_chars = declared.in_library() && declared.name == "string.chars";
        (is_chars && self.instances.passes.has(Pass::Characters)).then(|| &call.arguments[0].value)
    }

    pub(super) fn for_characters(&mut self, pattern: &'t Pattern, text: &'t Expr, body: &'t Expr) {
        let text = self.expression(text);
        let text = self.snapshot(text);
        let (cursor, length) = (self.int(0), self.native(TypeId::INT, "string.len", &[text]));
        let turn = |this: &mut Self, end| {
            let within = this.test(Binary::Less, cursor, length);
            this.require(within, end);
            let pair = this.instances.types.tuple(vec![TypeId::STRING, TypeId::INT]);
            let found = Place::whole(this.native(pair, "text.character", &[text, cursor]));
            this.load(cursor, found.clone().field(0, 1));
            this.bind(pattern, &Subject { place: found.field(0, 0), ty: TypeId::STRING, is_inout: false });
            this.expression(body);
        };
        self.repeat(turn, |_| {});
    }
}
