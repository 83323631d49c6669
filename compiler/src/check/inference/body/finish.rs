//! Ends inference for a body, and puts the program's types in place of the checker's.

use super::{Checked, Checker, Findings};
use crate::check::environment::items::Role;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::inference::loans;
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_INFERENCE_ROUNDS;
use crate::source::Span;
use crate::stack::deeper;
use crate::tree::{Callee, Code, Expr, ExprKind, Local, Type, Types};

impl Checker<'_, '_> {
    pub(super) fn finish(mut self, mut value: Expr, types: &mut Types) -> Checked {
        let is_sound = self.found.errors.is_empty() && !self.context.items_have_errors;
        if is_sound {
            self.report_stuck();
        }
        // After an error, a type may be open only because the code that would have fixed it was skipped.
        let is_sound = is_sound && self.stuck.is_empty();
        let default = if is_sound { Type::UNIT } else { ERROR };
        let mut result = self.function_scope().result;
        let open_types = if is_sound && self.header.role == Role::Constant { self.terms.generalise(result) } else { 0 };
        let name_span = self.header.syntax.name.span;
        let (mut instantiations, mut demands) =
            (std::mem::take(&mut self.found.instantiations), std::mem::take(&mut self.found.demands));
        for (ty, is_open) in instantiations.iter_mut().flat_map(|it| &mut it.arguments) {
            *is_open = is_sound && self.terms.has_unknowns(*ty);
        }
        let mut finisher = Finisher { checker: &mut self, types, default };
        finisher.expr(&mut value);
        finisher.settle(&mut result, name_span);
        for it in &mut instantiations {
            for (ty, _) in &mut it.arguments {
                finisher.settle(ty, it.span);
            }
        }
        for demand in &mut demands {
            finisher.settle(&mut demand.ty, demand.span);
        }
        let variables = std::mem::take(&mut finisher.checker.scope.variables);
        let locals = variables.into_iter().map(|mut variable| {
            finisher.export(&mut variable.ty, variable.name.span);
            Local { name: variable.name.text.into(), span: variable.name.span, ty: variable.ty }
        });
        let code = Code { locals: locals.collect(), value };
        if is_sound && self.has_inout_patterns {
            loans::check(&code, self.context.sources, &mut self.found.errors);
        }
        Checked { code, result, open_types, findings: Findings { instantiations, demands, ..self.found } }
    }

    /// Only the first, since the others may follow from it.
    fn report_stuck(&mut self) {
        let Some(&(span, _)) = self.stuck.first() else { return };
        let was_cut_short = self.stuck.iter().any(|&(_, ty)| self.terms.head(ty) != Head::Variable);
        let label = match was_cut_short {
            true => format!("carrying it back from later uses passes the limit of {MAX_INFERENCE_ROUNDS} rounds"),
            false => "what is done with it here depends on its type".into(),
        };
        let help = "write the type where the value is declared, as in `let items: List<int> = [];` or `fn(x: int)`";
        self.report(Diagnostic::error("cannot infer the type of this value", span).label(label).help(help));
    }
}

struct Finisher<'f, 'c, 't> {
    checker: &'f mut Checker<'c, 't>,
    types: &'f mut Types,
    /// What a type that nothing fixes becomes.
    default: Type,
}

impl Finisher<'_, '_, '_> {
    fn settle(&mut self, ty: &mut Type, span: Span) {
        *ty = self.checker.terms.settle(*ty, self.default);
        self.checker.notice_limit(span);
    }

    fn export(&mut self, ty: &mut Type, span: Span) {
        self.settle(ty, span);
        *ty = self.checker.terms.export(*ty, self.types);
    }

    fn expr(&mut self, expr: &mut Expr) {
        let span = expr.span;
        expr.for_each_child_mut(|child| deeper(|| self.expr(child)));
        self.export(&mut expr.ty, span);
        let others: &mut [Type] = match &mut expr.kind {
            ExprKind::Try { clauses, .. } => {
                for clause in clauses {
                    self.export(&mut clause.ty, span);
                }
                return;
            }
            ExprKind::Function(_, arguments) | ExprKind::Constant(_, arguments) => arguments,
            ExprKind::Closure(closure) | ExprKind::SpawnBlock(closure) => std::slice::from_mut(&mut closure.result),
            ExprKind::Call(call) | ExprKind::Spawn(call) => match &mut call.callee {
                Callee::Function(_, arguments) => arguments,
                Callee::Value(_) => &mut [],
            },
            _ => &mut [],
        };
        for ty in others {
            self.export(ty, span);
        }
    }
}
