//! Lowers `throw`, and `try` with its clauses.

use super::builder::Builder;
use crate::bytecode::*;
use crate::tree::{Catch, Expr, ExprKind};

impl<'t> Builder<'_, 't> {
    fn is_error_type(&self, ty: TypeId) -> bool {
        self.instances.types.declaration(ty) == Some(self.instances.tree.error)
    }

    pub(super) fn throw(&mut self, error: &'t Expr) {
        if let ExprKind::Local(local) = error.kind
            && let Some(&failure) = self.caught.get(&local)
        {
            self.native(TypeId::UNIT, "throw.again", &[failure]);
        } else {
            let error = self.expression(error);
            let native = match self.type_of(error) {
                TypeId::STRING => "throw.text",
                ty if self.is_error_type(ty) => "throw",
                _ => "throw.value",
            };
            self.native(TypeId::UNIT, native, &[error]);
        }
        self.diverge(Exit::Unreachable);
    }

    pub(super) fn try_expression(&mut self, to: Reg, body: &'t Expr, clauses: &'t [Catch]) {
        let [catch, unhandled, end] = [(); 3].map(|()| self.new_block());
        self.handled_by(catch, |this| this.expression_into(to, body));
        self.end_block(Exit::Jump(end), catch);

        let failure = self.failure_register();
        self.native_into(failure, "failure.catch", &[]);
        self.aside(unhandled, |this| this.rethrow(failure));
        if self.function.kind == FunctionKind::Pausable || self.is_stoppable() {
            let is_error = self.native(TypeId::BOOL, "failure.is_error", &[failure]);
            self.require(is_error, unhandled);
        }
        let outer_scope = self.scope;
        for clause in clauses {
            let next = self.new_block();
            self.scope = outer_scope;
            self.take_error(clause, failure, next);
            if let Some(guard) = &clause.guard {
                self.condition(guard, next);
            }
            self.scope(|this| {
                if let Some(local) = clause.local {
                    let variable = this.local(local);
                    this.keep_if_resource(variable);
                }
                this.expression_into(to, &clause.body);
            });
            self.end_block(Exit::Jump(end), next);
        }
        self.end_block(Exit::Jump(unhandled), end);
    }

    /// Binds the error as the clause sees it, or goes to `otherwise` if it has another type.
    fn take_error(&mut self, clause: &Catch, failure: Reg, otherwise: BlockId) {
        let ty = self.resolve(clause.ty);
        let variable = clause.local.map(|local| self.local(local));
        if !self.is_error_type(ty) {
            let option = self.instances.types.option(ty);
            let value = self.native(option, "failure.value", &[failure]);
            let variable = variable.unwrap_or_else(|| self.temporary(ty));
            self.unwrap_into(variable, value, otherwise);
            self.caught.extend(clause.local.map(|local| (local, failure)));
        } else if let Some(variable) = variable {
            self.native_into(variable, "failure.error", &[failure]);
        }
    }
}
