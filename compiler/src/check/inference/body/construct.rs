//! Values of structs and enums.

use super::Checker;
use super::scope::Binding;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::environment::wording::{count, enumerate};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{Argument, Name};
use crate::tree::{Closure, DeclarationId, DeclarationKind, Expr, ExprKind, ParameterType, Type};

impl<'c> Checker<'c, '_> {
    /// An instance of a declaration, guided by the expected type, and the types of one variant's fields in it.
    pub(super) fn instance(&mut self, id: DeclarationId, variant: u32, expected: Type) -> (Type, Vec<Type>) {
        let declared = self.items.declaration(id);
        let arguments = self.arguments_of(Head::Declared(id), declared.generics.len(), expected);
        let fields = declared.variants[variant as usize].fields.iter();
        let fields = fields.map(|field| self.terms.substitute(field.ty, &arguments)).collect();
        (self.terms.make(Head::Declared(id), &arguments), fields)
    }

    pub(super) fn struct_value(&mut self, head: Head, arguments: &[Argument<'c>], expected: Type, span: Span) -> Expr {
        let id = match self.constructible(head, span) {
            Ok(id) => id,
            Err(error) => {
                self.skip(arguments, Head::Error);
                return self.fail(error, expected, span);
            }
        };
        let (ty, types) = self.instance(id, 0, expected);
        let mut given = vec![None; types.len()];
        let mut fields = Vec::new();
        let mut is_sound = true;
        for argument in arguments {
            match self.field_index(id, argument, &mut given) {
                Ok(index) => fields.push((index, self.check(argument.value, types[index as usize]))),
                Err(error) => {
                    if std::mem::take(&mut is_sound) || argument.label.is_some() {
                        self.report(error);
                    }
                    self.check(argument.value, ERROR);
                }
            }
        }
        let declared = self.items.declaration(id);
        let mut missing = Vec::new();
        for (index, _) in (0..).zip(given).filter(|(_, given)| given.is_none()) {
            match self.context.constants.defaults.get(&(id, index)) {
                Some(value) => fields.push((index, self.constant(value, types[index as usize], span))),
                None if declared.has_default(index) => {}
                None => missing.push(&declared.variants[0].fields[index as usize].name),
            }
        }
        if is_sound && !missing.is_empty() {
            let noun = if missing.len() == 1 { "field" } else { "fields" };
            let message = format!("`{}` lacks the {noun} {}", declared.syntax.name.text, enumerate(missing.iter()));
            self.report(Diagnostic::error(message, span).help(format!("add `{}: …`", missing[0])));
        }
        self.typed(ExprKind::Construct { variant: 0, fields }, ty, expected, span)
    }

    fn constructible(&self, head: Head, span: Span) -> Result<DeclarationId, Diagnostic> {
        let module = self.header.module;
        let name = || self.items.type_name(head, module);
        let declared = if let Head::Declared(id) = head { Some((id, self.items.declaration(id))) } else { None };
        let help = match declared {
            Some((id, declared))
                if matches!(declared.kind, DeclarationKind::Struct | DeclarationKind::Opaque)
                    && !(0..).zip(&declared.variants[0].fields).any(|(index, field)| {
                        let has_default = declared.kind == DeclarationKind::Struct && declared.has_default(index);
                        self.items.hides(declared.module, &field.name, module) && !has_default
                    }) =>
            {
                return Ok(id);
            }
            Some((_, declared)) if declared.kind == DeclarationKind::Enum => {
                declared.variants.first().map(|first| format!("name a variant, such as `{}.{}`", name(), first.name))
            }
            _ if matches!(head, Head::Int | Head::Float | Head::String) => {
                Some("convert with `to_int()`, `to_float()`, `parse_int()` or `str(value)`".into())
            }
            _ => self.items.method(module, head, "new").map(|_| format!("write `{}.new(…)`", name())),
        };
        Err(Diagnostic::error(format!("the type `{}` cannot be called to make a value", name()), span).maybe_help(help))
    }

    /// `given` has the place where each field so far was named.
    fn field_index(
        &self,
        id: DeclarationId,
        argument: &Argument<'c>,
        given: &mut [Option<Span>],
    ) -> Result<u32, Diagnostic> {
        let declared = self.items.declaration(id);
        let (name, fields) = (declared.syntax.name.text, &declared.variants[0].fields);
        let Some(label) = argument.label else {
            let example = fields.first().map(|first| format!("write `{name}({}: …)`", first.name));
            return Err(
                Diagnostic::error("the fields of a struct are given by name", argument.value.span).maybe_help(example)
            );
        };
        let is_visible = |name: &&str| !self.items.hides(declared.module, name, self.header.module);
        let Some(&index) = declared.members.get(label.text).filter(|_| is_visible(&label.text)) else {
            let names = || fields.iter().map(|field| field.name.as_str()).filter(is_visible);
            let all = || (!fields.is_empty()).then(|| format!("it has {}", enumerate(names())));
            return Err(Diagnostic::error(format!("`{name}` has no field `{}`", label.text), label.span)
                .maybe_help(self.items.suggest(label.text, names()).or_else(all)));
        };
        match given[index as usize].replace(label.span) {
            Some(first) => Err(Diagnostic::error(format!("the field `{}` is given twice", label.text), label.span)
                .also(first, "the first")),
            None => Ok(index),
        }
    }

    pub(super) fn variant(
        &mut self,
        id: DeclarationId,
        variant: u32,
        arguments: &[Argument<'c>],
        expected: Type,
        span: Span,
    ) -> Expr {
        let (ty, types) = self.instance(id, variant, expected);
        if types.is_empty() || types.len() != arguments.len() {
            self.skip(arguments, Head::Error);
            return self.fail(self.wrong_field_count(id, variant, arguments.len(), span), expected, span);
        }
        let field = |(argument, ty)| self.argument(argument, ParameterType { ty, inout: false });
        let fields = (0..).zip(arguments.iter().zip(types).map(field)).collect();
        self.typed(ExprKind::Construct { variant, fields }, ty, expected, span)
    }

    pub(super) fn wrong_field_count(&self, id: DeclarationId, variant: u32, given: usize, span: Span) -> Diagnostic {
        let variant = &self.items.declaration(id).variants[variant as usize];
        match variant.fields.len() {
            0 => Diagnostic::error(format!("`{}` holds no value", variant.name), span)
                .help("write it without parentheses"),
            wanted => {
                Diagnostic::error(format!("`{}` holds {}, not {given}", variant.name, count(wanted, "value")), span)
            }
        }
    }

    /// A variant without arguments. If it has fields, it is the function that makes it.
    pub(super) fn variant_value(&mut self, id: DeclarationId, variant: u32, expected: Type, span: Span) -> Expr {
        let (result, types) = self.instance(id, variant, expected);
        let binding = Binding::Parameter { inout: false };
        let locals: Vec<_> =
            types.iter().map(|&ty| self.new_variable(Name { text: "field", span }, ty, binding)).collect();
        let fields = locals.iter().zip(&types).map(|(&local, &ty)| Expr { kind: ExprKind::Local(local), ty, span });
        let kind = ExprKind::Construct { variant, fields: (0..).zip(fields).collect() };
        if types.is_empty() {
            return self.typed(kind, result, expected, span);
        }
        let parameters = locals.into_iter().map(|local| (local, false)).collect();
        let body = Expr { kind, ty: result, span };
        let closure = Closure { pausable: false, parameters, captures: Vec::new(), result, body };
        let ty = self.terms.make(Head::Function { pausable: false }, &[&types[..], &[result]].concat());
        self.typed(ExprKind::Closure(Box::new(closure)), ty, expected, span)
    }
}
