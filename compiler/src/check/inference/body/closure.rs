//! Closures.

use foldhash::HashMap;

use super::Checker;
use super::scope::{Binding, FunctionScope, FunctionScopeKind};
use crate::check::environment::terms::{ERROR, Head};
use crate::check::environment::wording::{count, declared_twice, too_many_parameters};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Closure, Expr, ExprKind, ParameterType, Pausing, Statement, Type};

impl<'c> Checker<'c, '_> {
    pub(super) fn closure(&mut self, written: &'c ast::Closure<'c>, expected: Type, span: Span) -> Expr {
        let (errors, mut expected) = (self.found.errors.len(), expected);
        if let Some(error) = too_many_parameters(written.parameters) {
            self.report(error);
        }
        if let Some(default) = written.parameters.iter().find_map(|parameter| parameter.default) {
            let error = Diagnostic::error("a parameter of a closure cannot have a default", default.span);
            self.report(error.help("a function value takes all its arguments, by position"));
        }
        let guide = self.terms.signature(expected);
        if let Some(guide) = &guide {
            self.compare_parameters(written, &guide.parameters, span);
        }
        if self.found.errors.len() > errors {
            expected = ERROR;
        }
        let is_lost = self.terms.head(expected) == Head::Error;
        let mut part = |written: Option<&ast::Type<'c>>, guide: Option<Type>| match written {
            Some(written) => self.written(written),
            None if is_lost => ERROR,
            None => guide.unwrap_or_else(|| self.terms.fresh()),
        };
        let mut parameters = Vec::new();
        for (index, parameter) in written.parameters.iter().enumerate() {
            let guide = guide.as_ref().and_then(|guide| guide.parameters.get(index));
            let inout = parameter.inout || guide.is_some_and(|it| it.inout);
            parameters.push(ParameterType { ty: part(parameter.ty, guide.map(|it| it.ty)), inout });
        }
        let result = part(written.result, guide.as_ref().map(|guide| guide.result));
        // Where the expected type is lost to an error, the closure may wait, so that the error stays the only one.
        let accepted = guide.map(|guide| guide.pausing).or(is_lost.then_some(Pausing::Maybe));
        let kind = FunctionScopeKind::Closure { is_marked: written.pausable, accepted };
        let mut function_scope = FunctionScope::new(kind, result, written.keyword);
        function_scope.pausing = if written.pausable { Pausing::Always } else { Pausing::Never };
        let closure = self.enclose(function_scope, written.parameters, &parameters, written.body);
        // A closure that calls a `pausable?` parameter in any other place has had its error.
        let is_misplaced = closure.pausing == Pausing::Maybe && accepted != Some(Pausing::Maybe);
        let ty = self.terms.function(if is_misplaced { Pausing::Never } else { closure.pausing }, &parameters, result);
        self.typed(ExprKind::Closure(closure), ty, expected, span)
    }

    fn compare_parameters(&mut self, written: &ast::Closure<'c>, wanted: &[ParameterType], span: Span) {
        if wanted.len() != written.parameters.len() {
            let (wanted, given) = (count(wanted.len(), "parameter"), written.parameters.len());
            return self
                .report(Diagnostic::error(format!("expected a function of {wanted}, but this has {given}"), span));
        }
        for (parameter, wanted) in written.parameters.iter().zip(wanted).filter(|(it, wanted)| it.inout != wanted.inout)
        {
            let (name, verb) = (parameter.name.text, if wanted.inout { "must" } else { "cannot" });
            self.report(Diagnostic::error(
                format!("the parameter `{name}` {verb} be `inout` here"),
                parameter.name.span,
            ));
        }
    }

    /// Returns the `let` that takes a parameter apart.
    fn parameter_pattern(&mut self, written: &'c ast::Pattern<'c>, whole: Expr, inout: bool) -> Statement {
        let (value, binding) = if inout { self.taken_inout(whole) } else { (whole, Binding::Let) };
        Statement::Let { pattern: self.total_pattern(written, value.ty, binding), value, otherwise: None }
    }

    /// Checks a body in a function scope of its own.
    pub(super) fn enclose(
        &mut self,
        function_scope: FunctionScope<'c>,
        names: &[ast::Parameter<'c>],
        types: &[ParameterType],
        body: &'c ast::Expr<'c>,
    ) -> Box<Closure> {
        let result = function_scope.result;
        self.scope.function_scopes.push(function_scope);
        let (parameters, body) = self.scoped(|this| {
            let mut seen = HashMap::default();
            let (mut parameters, mut statements) = (Vec::new(), Vec::new());
            for (&ast::Parameter { name, pattern, .. }, &ParameterType { ty, inout }) in names.iter().zip(types) {
                if name.text == "self" {
                    this.report(
                        Diagnostic::error("a closure has no `self` parameter", name.span).help("it can capture `self`"),
                    );
                } else if let Some(first) = seen.insert(name.text, name.span).filter(|_| name.text != "_") {
                    this.report(declared_twice(name.text, name.span, first));
                }
                let local = this.declare(name, ty, Binding::Parameter { inout });
                parameters.push((local, inout));
                if let Some(pattern) = pattern {
                    let whole = Expr { kind: ExprKind::Local(local), ty, span: name.span };
                    statements.push(this.parameter_pattern(pattern, whole, inout));
                }
            }
            let (body, _) = this.branch(|this| this.check(body, result));
            if statements.is_empty() {
                return (parameters, body);
            }
            let span = body.span;
            (parameters, Expr { kind: ExprKind::Block(statements, Some(Box::new(body))), ty: result, span })
        });
        let FunctionScope { pausing, captures, .. } = self.scope.function_scopes.pop().expect("it was pushed above");
        Box::new(Closure { pausing, parameters, captures, result, body })
    }
}
