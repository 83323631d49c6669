//! The statements of a session's entry, which start with the variables of earlier entries and leave theirs to later ones.

use super::Checker;
use super::scope::{Binding, Variable};
use crate::check::environment::terms::Head;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, Name};
use crate::tree::{Expr, Type};

impl<'c> Checker<'c, '_> {
    /// The last expression may have any type. The kept variables become the first locals, in their order.
    pub(super) fn entry_statements(&mut self, body: &'c ast::Expr<'c>) -> Expr {
        let ast::ExprKind::Block(statements, last) = body.kind else { unreachable!("an entry is a block") };
        let kept = &self.items.session.variables;
        for variable in kept {
            let ty = variable.ty.term(self.terms);
            let name = Name { text: &variable.name, span: Span::new(body.span.start, body.span.start) };
            self.declare(name, ty, if variable.is_mutable { Binding::Var } else { Binding::Let });
        }
        let shown = self.terms.fresh();
        let block = self.block(statements, last, shown, body.span);
        if self.found.errors.is_empty() && self.stuck.is_empty() && !self.context.items_have_errors {
            let mut bound =
                Vec::from_iter(self.scope.visible.values().filter(|it| it.0 as usize >= kept.len()).copied());
            bound.sort_by_key(|local| local.0);
            for local in bound {
                self.check_can_be_kept(self.variable(local));
            }
        }
        block
    }

    fn check_can_be_kept(&mut self, Variable { name, ty, binding, .. }: Variable<'c>) {
        let Name { text, span } = name;
        if let Binding::Part { .. } = binding {
            let error = Diagnostic::error(format!("`{text}` is part of a place, and cannot outlive its entry"), span);
            self.report(error.help("put the `let` and its uses in a block"));
        } else if self.terms.has_unknowns(ty) && self.is_open(ty) {
            let label = format!("so far it is `{}`, and a later entry cannot decide the rest", self.show(ty));
            let example = self.terms.settle(ty, Type::INT);
            let keyword = if binding == Binding::Var { "var" } else { "let" };
            let help = format!("write the type, as in `{keyword} {text}: {} = …;`", self.show(example));
            let error = Diagnostic::error(format!("cannot infer all of the type of `{text}`"), span);
            self.report(error.label(label).help(help));
        }
    }

    /// A task or a function that never returns has no result to decide, so that part alone leaves no type open.
    fn is_open(&self, ty: Type) -> bool {
        let (head, parts) = (self.terms.head(ty), self.terms.parts(ty));
        let has_result = matches!(head, Head::Function(_)) || head == Head::Declared(self.context.known.task);
        let never_returns = has_result && parts.last().is_some_and(|&last| self.terms.head(last) == Head::Variable);
        head == Head::Variable
            || parts[..parts.len() - usize::from(never_returns)].iter().any(|&part| self.is_open(part))
    }
}
