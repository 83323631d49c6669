//! Tells the index of an editor what the names in a body mean. Without an index, none of this does anything.

use super::Checker;
use super::scope::Binding;
use crate::check::environment::index::{Expected, Meaning, TypeIn, Variable};
use crate::check::environment::items::Item;
use crate::check::environment::terms::ERROR;
use crate::source::Span;
use crate::syntax::ast::{self, Name};
use crate::tree::{Callee, DeclarationId, FunctionId, ParameterType, Type};

impl<'c> Checker<'c, '_> {
    /// Notes that a name means an item, and returns the item.
    pub(super) fn noted(&self, name: Span, item: Item) -> Item {
        self.items.note(|index| index.item(name, item));
        item
    }

    /// Notes the names in an expression that is refused as a whole, such as a call that has yet to get its parentheses.
    pub(super) fn note_refused(&mut self, expr: &'c ast::Expr<'c>) {
        if self.items.index.is_some() {
            let errors = self.found.errors.len();
            self.check(expr, ERROR);
            self.found.errors.truncate(errors);
        }
    }

    /// Notes a name that is an expression.
    pub(super) fn note_name(&self, name: &str, span: Span) {
        self.items.note(|index| {
            let declaration = |&local| self.variable(local).name.span;
            index.expect(span, || Expected::Value(self.scope.visible.values().map(declaration).collect()));
            if let Some(local) = self.scope.visible.get(name) {
                index.name(span, Meaning::Variable(declaration(local)));
            }
        });
    }

    pub(super) fn note_variable(&self, name: Name<'c>, ty: Type, binding: Binding, within: FunctionId) {
        self.items.note(|index| {
            let mark = match binding {
                Binding::Let | Binding::Pattern | Binding::Received => "let ",
                Binding::Var => "var ",
                Binding::Parameter { inout: true } | Binding::Part { .. } => "inout ",
                Binding::Parameter { inout: false } => "",
            };
            if name.text != "_" {
                index.variable(name.span, Variable { ty: TypeIn { ty, within }, mark });
            }
        });
    }

    /// Notes the name of an argument. Its parameter is noted too, since the callee's body may never be checked.
    pub(super) fn note_label(&self, label: Name<'c>, callee: &Callee, position: usize) {
        let &Callee::Function(id, _) = callee else { return };
        let header = self.items.function(id);
        let (name, ParameterType { ty, inout }) =
            (header.syntax.parameters[position].name, header.parameters[position]);
        self.note_variable(name, ty, Binding::Parameter { inout }, id);
        self.items.note(|index| index.name(label.span, Meaning::Variable(name.span)));
    }

    pub(super) fn note_member_of(&self, ty: Type, name: Name<'c>) {
        self.items.note(|index| index.expect(name.span, || Expected::MemberOfValue(TypeIn { ty, within: self.id })));
    }

    pub(super) fn note_field(&self, name: Name<'c>, owner: DeclarationId, position: u32, ty: Type) {
        self.items.note(|index| {
            index.name(name.span, Meaning::Field { owner, variant: 0, index: position });
            index.field_types.insert(name.span, TypeIn { ty, within: self.id });
        });
    }
}
