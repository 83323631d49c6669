//! Values of structs and enums.

use super::Checker;
use super::scope::Binding;
use crate::check::environment::index::Meaning;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::environment::wording::{count, enumerate};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, Argument, Name};
use crate::tree::{Closure, DeclarationId, DeclarationKind, Expr, ExprKind, ParameterType, Pausing, Type, Variant};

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
        match self.constructible(head, span) {
            Ok(id) => self.by_names(id, 0, arguments, expected, span),
            Err(error) => {
                self.skip(arguments, Head::Error);
                self.fail(error, expected, span)
            }
        }
    }

    /// A struct, or a variant with named fields.
    fn by_names(
        &mut self,
        id: DeclarationId,
        variant: u32,
        arguments: &[Argument<'c>],
        expected: Type,
        span: Span,
    ) -> Expr {
        let declared = self.items.declaration(id);
        let (ty, types) = self.instance(id, variant, expected);
        let (base, arguments) = match arguments {
            [others @ .., last] if last.is_base && declared.kind != DeclarationKind::Enum => (Some(last.value), others),
            all => (None, all),
        };
        let mut given = vec![None; types.len()];
        let mut fields = Vec::new();
        let mut is_sound = true;
        for argument in arguments {
            match self
                .field_label(id, variant, argument)
                .and_then(|label| self.named_field(id, variant, label, &mut given))
            {
                Ok(index) => fields.push((index, self.check(argument.value, types[index as usize]))),
                Err(error) => {
                    if std::mem::take(&mut is_sound) || argument.label.is_some() {
                        self.report(error);
                    }
                    self.check(argument.value, ERROR);
                }
            }
        }
        if let Some(base) = base {
            let base = Some(Box::new(self.check(base, ty)));
            return self.typed(ExprKind::Construct { variant, fields, base }, ty, expected, span);
        }
        let Variant { name, fields: declared_fields, .. } = &declared.variants[variant as usize];
        let mut missing = Vec::new();
        for ((index, field), _) in (0..).zip(declared_fields).zip(given).filter(|(_, given)| given.is_none()) {
            match field.default {
                Some(default) => fields.push((index, self.default_value(default, &self.terms.parts(ty), span))),
                None => missing.push(&field.name),
            }
        }
        if is_sound && !missing.is_empty() {
            let noun = if missing.len() == 1 { "field" } else { "fields" };
            let message = format!("`{name}` lacks the {noun} {}", enumerate(missing.iter()));
            self.report(Diagnostic::error(message, span).help(format!("add `{}: …`", missing[0])));
        }
        self.typed(ExprKind::Construct { variant, fields, base: None }, ty, expected, span)
    }

    /// A bare name stands for the field of that name.
    fn field_label(&self, id: DeclarationId, variant: u32, argument: &Argument<'c>) -> Result<Name<'c>, Diagnostic> {
        let declared = self.items.declaration(id);
        let Variant { name, fields, .. } = &declared.variants[variant as usize];
        let span = argument.value.span;
        match (argument.label, argument.value.kind) {
            (Some(&label), _) => Ok(label),
            _ if argument.is_base && declared.kind == DeclarationKind::Enum => Err(Diagnostic::error(
                "a variant cannot take fields from `..value`, which may be another variant",
                span,
            )
            .help("to change some fields in place, write `match inout`")),
            _ if argument.is_base => Err(Diagnostic::error("`..value` comes last, and only once", span)),
            (None, ast::ExprKind::Name(text)) if !argument.inout && declared.field_index(variant, text).is_some() => {
                Ok(Name { text, span })
            }
            (None, kind) => {
                let example = fields.first().map(|first| format!("write `{name}({}: …)`", first.name));
                let shorthand = matches!(kind, ast::ExprKind::Name(_))
                    .then_some("a bare name stands only for the field of that name");
                Err(Diagnostic::error(format!("the fields of `{name}` are given by name"), span)
                    .maybe_help(example)
                    .maybe_help(shorthand))
            }
        }
    }

    /// Returns the index of a field that a value or a pattern names. `given` has the place where each was named so far.
    pub(super) fn named_field(
        &self,
        id: DeclarationId,
        variant: u32,
        label: Name<'c>,
        given: &mut [Option<Span>],
    ) -> Result<u32, Diagnostic> {
        let (declared, module) = (self.items.declaration(id), self.header.module);
        let fields = declared.syntax.fields(variant);
        let is_shown = |field: &ast::Field<'_>| self.items.shows_field(declared, field, module);
        let Some(index) = declared.field_index(variant, label.text).filter(|&index| is_shown(&fields[index as usize]))
        else {
            let names = || fields.iter().filter(|field| is_shown(field)).map(|field| field.name.text);
            let all = || names().next().map(|_| format!("it has {}", enumerate(names())));
            let message = format!("`{}` has no field `{}`", declared.variants[variant as usize].name, label.text);
            let unknown = || {
                Diagnostic::error(message, label.span).maybe_help(self.items.suggest(label.text, names()).or_else(all))
            };
            return Err(self.items.private_member(module, Head::Declared(id), label).unwrap_or_else(unknown));
        };
        self.items.note(|notes| notes.name(label.span, Meaning::Field { owner: id, variant, index }));
        match given[index as usize].replace(label.span) {
            Some(first) => Err(Diagnostic::error(format!("the field `{}` is given twice", label.text), label.span)
                .also(first, "the first")),
            None => Ok(index),
        }
    }

    fn constructible(&self, head: Head, span: Span) -> Result<DeclarationId, Diagnostic> {
        let module = self.header.module;
        let name = || self.items.type_name(head, module);
        let declared = if let Head::Declared(id) = head { Some((id, self.items.declaration(id))) } else { None };
        let help = match declared {
            Some((id, declared)) if declared.kind == DeclarationKind::Struct => {
                let is_lacking =
                    |it: &&ast::Field<'_>| it.default.is_none() && !self.items.shows_field(declared, it, module);
                match declared.syntax.fields(0).iter().find(is_lacking) {
                    None => return Ok(id),
                    Some(field) if field.private => {
                        return Err(Diagnostic::error(format!("`{}` can be built only in its own file", name()), span)
                            .also(field.name.span, "this field is `priv`, and has no default")
                            .help("call a function of that file that makes one"));
                    }
                    Some(_) => None,
                }
            }
            Some((id, declared)) if declared.kind == DeclarationKind::Opaque && self.items.is_library(module) => {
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

    pub(super) fn variant(
        &mut self,
        id: DeclarationId,
        variant: u32,
        arguments: &[Argument<'c>],
        expected: Type,
        span: Span,
    ) -> Expr {
        if self.items.declaration(id).has_named_fields(variant) {
            return self.by_names(id, variant, arguments, expected, span);
        }
        if let Some(label) = arguments.iter().find_map(|argument| argument.label) {
            self.report(self.unnamed_fields(id, variant, label.span));
        }
        let (ty, types) = self.instance(id, variant, expected);
        if types.is_empty() || types.len() != arguments.len() {
            self.skip(arguments, Head::Error);
            return self.fail(self.wrong_field_count(id, variant, arguments.len(), span), expected, span);
        }
        let field = |(argument, ty)| self.argument(argument, ParameterType { ty, inout: false });
        let kind = ExprKind::construct(variant, arguments.iter().zip(types).map(field));
        self.typed(kind, ty, expected, span)
    }

    pub(super) fn unnamed_fields(&self, id: DeclarationId, variant: u32, label: Span) -> Diagnostic {
        let name = &self.items.declaration(id).variants[variant as usize].name;
        Diagnostic::error(format!("the fields of `{name}` have no names"), label).help("give them in order")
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

    /// A variant without arguments. If it has unnamed fields, it is the function that makes it. `guide` may fix
    /// the type arguments of its enum.
    pub(super) fn variant_value(
        &mut self,
        id: DeclarationId,
        variant: u32,
        guide: Type,
        expected: Type,
        span: Span,
    ) -> Expr {
        let declared = self.items.declaration(id);
        if declared.has_named_fields(variant) {
            let (text, first) = (self.context.sources.text(span), declared.syntax.fields(variant)[0].name.text);
            let error = Diagnostic::error(format!("`{text}` has named fields, so it is not a value on its own"), span);
            return self.fail(error.help(format!("build one with `{text}({first}: …)`")), expected, span);
        }
        let (result, types) = self.instance(id, variant, guide);
        let binding = Binding::Parameter { inout: false };
        let locals: Vec<_> =
            types.iter().map(|&ty| self.new_variable(Name { text: "field", span }, ty, binding)).collect();
        let fields = locals.iter().zip(&types).map(|(&local, &ty)| Expr { kind: ExprKind::Local(local), ty, span });
        let kind = ExprKind::construct(variant, fields);
        if types.is_empty() {
            return self.typed(kind, result, expected, span);
        }
        let parameters = locals.into_iter().map(|local| (local, false)).collect();
        let body = Expr { kind, ty: result, span };
        let closure = Closure { pausing: Pausing::Never, parameters, captures: Vec::new(), result, body };
        let ty = self.terms.make(Head::Function(Pausing::Never), &[&types[..], &[result]].concat());
        self.typed(ExprKind::Closure(Box::new(closure)), ty, expected, span)
    }
}
