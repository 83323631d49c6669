//! Decides whether an expression is a place that the code here may change.

use super::Checker;
use super::scope::{Binding, FunctionScopeKind, Variable};
use crate::check::environment::terms::Head;
use crate::diagnostic::Diagnostic;
use crate::syntax::ast;
use crate::tree::{Expr, ExprKind, PlacePath, Type};

impl<'c> Checker<'c, '_> {
    /// Checks what a pattern meets, which may be `inout place`, and returns how the pattern binds its names.
    pub(super) fn subject(&mut self, written: &'c ast::Expr<'c>, ty: Type) -> (Expr, Binding) {
        match written.kind {
            ast::ExprKind::Inout(place) => self.inout_subject(place, ty),
            _ => (self.check(written, ty), Binding::Pattern),
        }
    }

    pub(super) fn inout_subject(&mut self, place: &'c ast::Expr<'c>, ty: Type) -> (Expr, Binding) {
        let place = self.check(place, ty);
        self.require_same_pausing(&place, ty);
        self.require_place(&place);
        if matches!(&place.kind, ExprKind::Index(whole, _) if self.terms.head(whole.ty) == Head::Bytes) {
            let error = Diagnostic::error("a pattern cannot take a byte `inout`", place.span);
            self.report(error.help("match its value, and assign to the place"));
        }
        self.taken_inout(place)
    }

    pub(super) fn taken_inout(&mut self, place: Expr) -> (Expr, Binding) {
        self.has_inout_patterns = true;
        let binding = match place.place_path().map(|path| self.variable(path.root).binding) {
            Some(outer @ Binding::Part { .. }) => outer,
            _ => Binding::Part { places: 1 },
        };
        (Expr { ty: place.ty, span: place.span, kind: ExprKind::Inout(Box::new(place)) }, binding)
    }

    /// Checks the left side of a `=`: a place, a `_` or a tuple of those.
    pub(super) fn assigned(&mut self, written: &'c ast::Expr<'c>) -> Expr {
        let span = written.span;
        match written.kind {
            ast::ExprKind::Tuple(parts) => {
                let parts: Vec<Expr> = parts.iter().map(|part| self.assigned(part)).collect();
                let ty = self.terms.make(Head::Tuple, &Vec::from_iter(parts.iter().map(|part| part.ty)));
                self.notice_limit(span);
                Expr { kind: ExprKind::construct(0, parts), ty, span }
            }
            ast::ExprKind::Name(text @ "_") => {
                let ty = self.terms.fresh();
                Expr { kind: ExprKind::Local(self.new_variable(ast::Name { text, span }, ty, Binding::Var)), ty, span }
            }
            _ => self.changed(written),
        }
    }

    pub(super) fn changed(&mut self, written: &'c ast::Expr<'c>) -> Expr {
        let place = self.infer(written);
        self.require_place(&place);
        place
    }

    /// Returns the path of the place, or reports why it cannot change.
    pub(super) fn require_place(&mut self, place: &Expr) -> Option<PlacePath> {
        let root = place.root();
        let error = match &root.kind {
            ExprKind::Local(local) => match self.why_fixed(self.variable(*local), place) {
                Some(error) => error,
                None => return place.place_path(),
            },
            // No operand is a block, so this one stands in for an expression that could not be checked.
            ExprKind::Block(..) => return None,
            ExprKind::Constant(..) => Diagnostic::error("a constant cannot change", root.span)
                .help("change a copy in a `var`, or keep the value in a `Cell`: `const COUNT = Cell.new(0);`"),
            ExprKind::Call(_) | ExprKind::Binary(..) => {
                Diagnostic::error("this would change a temporary copy, and the change would be lost", root.span)
                    .label("this value is a copy that no variable holds")
                    .help("change it where it lives, as in `map[key].push(x)`, or keep the copy in a `var`")
            }
            ExprKind::Construct { .. } if self.terms.head(root.ty) == Head::Tuple => {
                Diagnostic::error("a tuple of variables is not a place that can change", root.span)
                    .help("a tuple can only be assigned as a whole, as in `(a, b) = (b, a);`")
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
                    ("`spawn` block", "share it through a `Cell` or a `Mutex`, or return a result and `join` the task")
                }
                _ => {
                    ("closure", "share it through a `Cell` or a `Mutex`, or write a `for` loop instead of the closure")
                }
            };
            return Some(
                error("which is a captured copy")
                    .also(function_scope.span, format!("this {holder} captures it"))
                    .help(help),
            );
        }
        let (why, help) = match variable.binding {
            Binding::Var | Binding::Part { .. } | Binding::Parameter { inout: true } => return None,
            Binding::Let => ("which is declared with `let`", "declare it with `var`".into()),
            Binding::Parameter { .. } => (
                "which is a read-only parameter",
                format!("write `inout {name}` to change the caller's value, or change a copy in a `var`"),
            ),
            Binding::Pattern => (
                "which is a read-only copy",
                "use `inout` on the matched place, as in `match inout place`, `if let P = inout place` or `for P in inout list`".into(),
            ),
            Binding::Received => ("which is a read-only copy", "change the original, as in `map[key]`, or a copy in a `var` with a name of its own".into()),
        };
        // The variable of an earlier entry of a session has no place in this one.
        let (error, declared_at) = (error(why).help(help), variable.name.span);
        Some(if declared_at.start < declared_at.end { error.also(declared_at, "declared here") } else { error })
    }
}
