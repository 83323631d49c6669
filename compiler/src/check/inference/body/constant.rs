//! Uses of constants, defaults and type aliases.

use super::Checker;
use crate::check::constants::Constant;
use crate::check::environment::items::{AliasMeaning, Item};
use crate::check::environment::terms::{ERROR, Head};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, Name};
use crate::tree::{Data, DeclarationKind, Expr, ExprKind, FunctionId, Pattern, Type};

impl<'c> Checker<'c, '_> {
    /// Returns the type that a constant has in one use, and what is known of it unless it has yet to be checked.
    fn constant(&mut self, id: FunctionId) -> (Type, Option<&'c Constant>) {
        self.found.used.push(id);
        let Some(constant) = self.context.constants.checked.get(&id) else {
            return (self.items.function(id).result, None);
        };
        let open = self.terms.fresh_list(constant.open_types);
        (self.terms.substitute(constant.ty, &open), Some(constant))
    }

    /// The error for a use of a constant that is itself waiting for the one being checked.
    fn cycle(&self, id: FunctionId, span: Span) -> Diagnostic {
        let name = self.items.function(id).syntax.name;
        Diagnostic::error(format!("the constant `{}` is defined in terms of itself", name.text), span)
            .also(name.span, "the cycle starts here")
    }

    pub(super) fn constant_value(&mut self, id: FunctionId, expected: Type, span: Span) -> Expr {
        let (ty, constant) = self.constant(id);
        if constant.is_none() && self.items.function(id).syntax.result.is_none() {
            let is_in_closure = self.scope.function_scopes.len() > 1;
            let error = self
                .cycle(id, span)
                .maybe_help(is_in_closure.then_some("a closure can use it once its type is written"));
            return self.fail(error, expected, span);
        }
        self.typed(ExprKind::Constant(id, Vec::new()), ty, expected, span)
    }

    pub(super) fn default_value(&mut self, default: FunctionId, type_arguments: &[Type], span: Span) -> Expr {
        let (arguments, signature) = self.instantiate(default, type_arguments, span);
        Expr { kind: ExprKind::Constant(default, arguments), ty: signature.result, span }
    }

    pub(super) fn constant_pattern(&mut self, id: FunctionId, ty: Type, span: Span) -> Result<Pattern, Diagnostic> {
        let (own, constant) = self.constant(id);
        let constant = constant.ok_or_else(|| self.cycle(id, span))?;
        if constant.has_errors || !self.meets(own, ty, span) {
            return Ok(Pattern::Wildcard);
        }
        let refusal = |why: &str| {
            Diagnostic::error(format!("a constant {why} is not a pattern"), span).help("compare it in an `if` guard")
        };
        let value = constant.value.as_ref().ok_or_else(|| refusal("that is computed at run time"))?;
        self.context.constants.spend_on_pattern(value, span)?;
        self.data_pattern(&value.data, own).ok_or_else(|| refusal("with a map, a set or `bytes` in it"))
    }

    /// Returns the pattern that takes only this value, if its type has patterns.
    fn data_pattern(&mut self, data: &Data, ty: Type) -> Option<Pattern> {
        let (head, arguments) = (self.terms.head(ty), self.terms.parts(ty));
        let (variant, parts) = match data {
            Data::Scalar(literal) => return (head != Head::Bytes).then(|| Pattern::Literal(literal.clone())),
            Data::Compound(variant, parts) => (*variant, parts),
        };
        let kind = if let Head::Declared(id) = head { Some((id, self.items.declaration(id).kind)) } else { None };
        let types = match (head, kind) {
            (Head::List, _) => vec![arguments[0]; parts.len()],
            (Head::Tuple, _) => arguments.to_vec(),
            (_, Some((id, DeclarationKind::Struct | DeclarationKind::Enum))) => self.instance(id, variant, ty).1,
            _ => return None,
        };
        let fields = kind.map_or(&[][..], |(id, _)| &self.items.declaration(id).variants[variant as usize].fields);
        let pattern = |(index, (part, ty)): (usize, (&Data, Type))| match fields.get(index) {
            Some(field) if field.hidden => Some(Pattern::Wildcard),
            _ => self.data_pattern(part, ty),
        };
        let parts = parts.iter().zip(types).enumerate().map(pattern).collect::<Option<_>>()?;
        Some(match (head, kind) {
            (Head::List, _) => Pattern::List { items: parts, rest: None },
            (_, Some((_, DeclarationKind::Enum))) => Pattern::Variant(variant, parts),
            _ => Pattern::Tuple(parts),
        })
    }

    /// Returns the type of the alias in a path such as `Names.new` or `geometry.Pair`, if it has one.
    pub(super) fn aliased(&mut self, path: &[Name<'c>]) -> Option<Type> {
        let module = self.header.module;
        let first = self.items.qualifier(module, path.first()?.text)?;
        let named = match first {
            Item::Module(_) => self.items.member(module, first, *path.get(1)?)?.ok()?,
            _ => first,
        };
        let Item::Alias(index) = named else { return None };
        let alias = &self.items.aliases[index];
        let AliasMeaning::Read(ty, _) = alias.meaning.get() else { return Some(ERROR) };
        let arguments = self.terms.fresh_list(alias.generics.len());
        Some(self.terms.substitute(ty, &arguments))
    }

    /// Like [`Checker::aliased`], for an expression that is known to name an item.
    fn aliased_in(&mut self, mut expr: &'c ast::Expr<'c>) -> Option<Type> {
        if self.items.aliases.is_empty() {
            return None;
        }
        let mut path = Vec::new();
        while let ast::ExprKind::Member(owner, name) = expr.kind {
            path.insert(0, name);
            expr = owner;
        }
        let ast::ExprKind::Name(text) = expr.kind else { return None };
        path.insert(0, Name { text, span: expr.span });
        self.aliased(&path)
    }

    /// Returns the type arguments that an alias fixes for the function that is named through it.
    pub(super) fn alias_arguments(&mut self, function: &'c ast::Expr<'c>) -> Vec<Type> {
        self.aliased_in(function).map_or(Vec::new(), |ty| self.terms.parts(ty).to_vec())
    }

    /// Checks a struct or a variant that `named` names. If it does so through an alias, the value has the alias's type.
    pub(super) fn through_alias(
        &mut self,
        named: &'c ast::Expr<'c>,
        expected: Type,
        span: Span,
        check: impl FnOnce(&mut Self, Type) -> Expr,
    ) -> Expr {
        let Some(ty) = self.aliased_in(named) else { return check(self, expected) };
        self.terms.unify(ty, expected);
        let value = check(self, ty);
        self.typed(value.kind, ty, expected, span)
    }

    /// Like [`Checker::through_alias`], for a variant without arguments, which may be a function.
    pub(super) fn alias_guide(&mut self, named: &'c ast::Expr<'c>, expected: Type) -> Type {
        self.aliased_in(named).unwrap_or(expected)
    }
}
