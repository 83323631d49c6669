//! Declaring variables, ending their blocks, and capturing them in closures.

use super::Checker;
use super::scope::{Binding, FunctionScope, Variable};
use crate::check::inference::needs::{Need, Reason};
use crate::source::Span;
use crate::syntax::ast::Name;
use crate::tree::{LocalId, Type};

impl<'c> Checker<'c, '_> {
    pub(super) fn function_scope(&mut self) -> &mut FunctionScope<'c> {
        let innermost = self.scope.function_scopes.len() - 1;
        &mut self.scope.function_scopes[innermost]
    }

    pub(super) fn variable(&self, local: LocalId) -> Variable<'c> {
        self.scope.variables[local.0 as usize]
    }

    /// A variable that is not yet in scope.
    pub(super) fn new_variable(&mut self, name: Name<'c>, ty: Type, binding: Binding) -> LocalId {
        self.scope.variables.push(Variable { name, ty, binding, function_scope: self.scope.function_scopes.len() - 1 });
        LocalId(self.scope.variables.len() as u32 - 1)
    }

    pub(super) fn reveal(&mut self, local: LocalId) {
        let Variable { name, ty, binding, .. } = self.variable(local);
        self.note_variable(name, ty, binding, self.id);
        self.scope.shadowed.push((name.text, self.scope.visible.insert(name.text, local)));
    }

    pub(super) fn declare(&mut self, name: Name<'c>, ty: Type, binding: Binding) -> LocalId {
        let local = self.new_variable(name, ty, binding);
        self.reveal(local);
        local
    }

    /// What `check` declares or defers ends with it.
    pub(super) fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let (mark, pending_defer) = (self.scope.shadowed.len(), self.function_scope().pending_defer);
        let checked = check(self);
        self.function_scope().pending_defer = pending_defer;
        for (name, before) in self.scope.shadowed.drain(mark..).rev() {
            match before {
                Some(local) => self.scope.visible.insert(name, local),
                None => self.scope.visible.remove(name),
            };
        }
        checked
    }

    /// Notes a use of a variable in each closure between its declaration and here.
    pub(super) fn capture(&mut self, local: LocalId, span: Span) {
        let Variable { ty, function_scope, .. } = self.variable(local);
        let mut is_new = false;
        for function_scope in self.scope.function_scopes[function_scope + 1..].iter_mut().rev() {
            if !function_scope.captured.insert(local) {
                break;
            }
            function_scope.captures.push(local);
            is_new = true;
        }
        if is_new {
            self.demand(ty, Need::Sendable, Reason::Capture, span);
        }
    }
}
