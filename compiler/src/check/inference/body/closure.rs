//! Closures.

use foldhash::HashMap;

use super::Checker;
use super::scope::{Binding, FunctionScope, FunctionScopeKind};
use crate::check::environment::terms::{ERROR, Head};
use crate::check::environment::wording::{count, declared_twice, too_many_parameters};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Closure, Expr, ExprKind, ParameterType, Type};

impl<'c> Checker<'c, '_> {
    pub(super) fn closure(&mut self, written: &'c ast::Closure<'c>, expected: Type, span: Span) -> Expr {
        let (errors, mut expected) = (self.found.errors.len(), expected);
        if let Some(error) = too_many_parameters(written.parameters) {
            self.report(error);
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
        let result = part(written.result, guide.map(|guide| guide.result));
        let function_scope =
            FunctionScope::new(FunctionScopeKind::Closure { pausable: written.pausable }, result, written.keyword);
        let closure = self.enclose(function_scope, written.parameters, &parameters, written.body);
        let ty = self.terms.function(written.pausable, &parameters, result);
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

    /// Checks a body in a function scope of its own.
    pub(super) fn enclose(
        &mut self,
        function_scope: FunctionScope,
        names: &[ast::Parameter<'c>],
        types: &[ParameterType],
        body: &'c ast::Expr<'c>,
    ) -> Box<Closure> {
        let result = function_scope.result;
        self.scope.function_scopes.push(function_scope);
        let (parameters, body) = self.scoped(|this| {
            let mut seen = HashMap::default();
            let mut parameters = Vec::new();
            for (&ast::Parameter { name, .. }, &ParameterType { ty, inout }) in names.iter().zip(types) {
                if name.text == "self" {
                    this.report(
                        Diagnostic::error("a closure has no `self` parameter", name.span).help("it can capture `self`"),
                    );
                } else if let Some(first) = seen.insert(name.text, name.span).filter(|_| name.text != "_") {
                    this.report(declared_twice(name.text, name.span, first));
                }
                parameters.push((this.declare(name, ty, Binding::Parameter { inout }), inout));
            }
            (parameters, this.branch(|this| this.check(body, result)).0)
        });
        let (pausable, captures) = (self.can_pause(), std::mem::take(&mut self.function_scope().captures));
        self.scope.function_scopes.pop();
        Box::new(Closure { pausable, parameters, captures, result, body })
    }
}
