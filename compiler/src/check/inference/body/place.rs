//! Decides whether an expression is a place that the code here may change.

use super::Checker;
use super::scope::{Binding, FunctionScopeKind, Variable};
use crate::check::environment::terms::Head;
use crate::diagnostic::Diagnostic;
use crate::tree::{Expr, ExprKind, LocalId};

impl Checker<'_, '_> {
    /// Returns the variable that the place starts from, or reports why it cannot change.
    pub(super) fn require_place(&mut self, place: &Expr) -> Option<LocalId> {
        let mut root = place;
        while let ExprKind::Field(owner, _) | ExprKind::Index(owner, _) = &root.kind {
            root = owner;
        }
        let error = match &root.kind {
            ExprKind::Local(local) => match self.why_fixed(self.variable(*local), place) {
                Some(error) => error,
                None => return Some(*local),
            },
            // No operand is a block, so this one stands in for an expression that could not be checked.
            ExprKind::Block(..) => return None,
            ExprKind::Call(_) | ExprKind::Binary(..) => {
                Diagnostic::error("this would change a temporary copy, and the change would be lost", root.span)
                    .label("this value is a copy that no variable holds")
                    .help("change it where it lives, as in `map[key].push(x)`, or keep the copy in a `var`")
            }
            ExprKind::Construct { .. } if self.terms.head(root.ty) == Head::Tuple => {
                Diagnostic::error("a tuple of variables is not a place that can change", root.span)
                    .help("assign to each in turn, or bind them anew with `var (a, b) = …;`")
            }
            _ => Diagnostic::error("this is not a place that can change", root.span)
                .help("a place is a `var` or an `inout` parameter, with any fields and indexes after it"),
        };
        self.report(error);
        None
    }

    fn why_fixed(&self, variable: Variable<'_>, place: &Expr) -> Option<Diagnostic> {
        let name = variable.name.text;
        let error = |why: &str| Diagnostic::error(format!("cannot change `{name}`, {why}"), place.span);
        if let Some(function_scope) = self.scope.function_scopes.get(variable.function_scope + 1) {
            let (holder, help) = match function_scope.kind {
                FunctionScopeKind::Spawn => {
                    ("`spawn` block", "return a result and `join` the task, or share a `Mutex` or a `Mailbox`")
                }
                _ => ("closure", "return the new value, take an `inout` parameter, or use a `for` loop"),
            };
            return Some(
                error("which is a captured copy")
                    .also(function_scope.span, format!("this {holder} captures it"))
                    .help(help),
            );
        }
        let (why, help) = match variable.binding {
            Binding::Var | Binding::Parameter { inout: true } => return None,
            Binding::Let => ("which is declared with `let`", "declare it with `var`".into()),
            Binding::Parameter { .. } => (
                "which is a read-only parameter",
                format!("write `inout {name}` to change the caller's value, or change a copy in a `var`"),
            ),
            Binding::Pattern => (
                "which is a read-only copy",
                format!("change the original, as in `items[i]`, or take a copy with `var {name} = {name};`"),
            ),
        };
        Some(error(why).also(variable.name.span, "declared here").help(help))
    }
}
