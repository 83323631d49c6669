//! Collects the items of every module: first their names, so that order does not matter, and then their types.

use foldhash::HashMap;

use super::host;
use crate::check::environment::items::{Declared, Entry, Header, Item, Items, Known, Namespace, TypeScope};
use crate::check::environment::terms::{ERROR, Head, Terms};
use crate::check::environment::wording::{count, declared_twice, too_many_parameters};
use crate::check::environment::written::TypeReader;
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_TYPE_PARAMETERS;
use crate::source::ModuleKind;
use crate::syntax::ast::{self, Name, Shape};
use crate::syntax::{Module, ModuleId};
use crate::tree::{DeclarationId, DeclarationKind, Field, FunctionId, FunctionKind, ParameterType, Type, Variant};

/// Fills in `items`, and returns `None` if the prelude lacks a type that the language relies on.
pub(crate) fn declare<'a>(
    modules: &[Module<'a>],
    items: &mut Items<'a>,
    terms: &mut Terms,
    errors: &mut Vec<Diagnostic>,
) -> Option<Known> {
    let mut collector = Collector { items, terms, errors };
    let each_module = || modules.iter().enumerate().map(|(index, module)| (ModuleId(index), module));
    for (id, module) in each_module() {
        collector.names(id, module);
    }
    let known = collector.known()?;
    for index in 0..collector.items.declarations.len() {
        collector.variants(index);
    }
    for index in 0..collector.items.functions.len() {
        collector.signature(FunctionId(index as u32), None);
    }
    for (id, module) in each_module() {
        for item in &module.items {
            if let ast::Item::Impl(block) = item {
                collector.methods(id, block);
            }
        }
    }
    Some(known)
}

struct Collector<'c, 'a> {
    items: &'c mut Items<'a>,
    terms: &'c mut Terms,
    errors: &'c mut Vec<Diagnostic>,
}

impl<'a> Collector<'_, 'a> {
    fn names(&mut self, id: ModuleId, module: &Module<'a>) {
        self.items.modules.push(Namespace { name: module.name, kind: module.kind, entries: HashMap::default() });
        let mut imports = module.imports.iter();
        for item in &module.items {
            let (name, public, item) = match *item {
                ast::Item::Impl(_) => continue,
                ast::Item::Import(import) => {
                    let Some(&target) = imports.next() else { continue };
                    (import.alias, false, Item::Module(target))
                }
                ast::Item::Constant(constant) => {
                    self.items.constants.push((id, constant));
                    (constant.name, constant.public, Item::Constant(self.items.constants.len() - 1))
                }
                ast::Item::Declaration(it) => {
                    (it.name, it.public, Item::Type(Head::Declared(self.declaration(id, it))))
                }
                ast::Item::Function(it) => (it.name, it.public, Item::Function(self.function(id, it, "", &[]))),
                ast::Item::Test(test) => {
                    let function = self.function(id, test, "", &[]);
                    self.items.tests.extend((id == ModuleId::ROOT).then_some(function));
                    continue;
                }
            };
            let entries = &mut self.items.modules[id.0].entries;
            match entries.get(name.text) {
                Some(first) => self.errors.push(declared_twice(name.text, name.span, first.span)),
                None => drop(entries.insert(name.text, Entry { item, public, span: name.span })),
            }
        }
    }

    /// Finds the types that the language relies on, and makes bare names of `Some` and `None`.
    fn known(&mut self) -> Option<Known> {
        let mut find = |name: &str| match self.items.qualifier(ModuleId::PRELUDE, name) {
            Some(Item::Type(Head::Declared(id))) => Some(id),
            _ => {
                self.errors.push(Diagnostic::unplaced(format!("the prelude does not declare `{name}`")));
                None
            }
        };
        let known =
            Known { option: find("Option")?, error: find("Error")?, task: find("Task")?, mailbox: find("Mailbox")? };
        let option = &self.items.declarations[known.option.0 as usize];
        for (&name, &variant) in &option.members {
            let entry =
                Entry { item: Item::Variant(known.option, variant), public: true, span: option.syntax.name.span };
            self.items.modules[ModuleId::PRELUDE.0].entries.insert(name, entry);
        }
        Some(known)
    }

    /// Numbers names, and reports those that come twice.
    fn distinct(&mut self, names: &[Name<'a>]) -> HashMap<&'a str, u32> {
        let mut indexes = HashMap::default();
        for (index, name) in names.iter().enumerate().filter(|(_, name)| name.text != "_") {
            let first = *indexes.entry(name.text).or_insert(index as u32) as usize;
            if first != index {
                self.errors.push(declared_twice(name.text, name.span, names[first].span));
            }
        }
        indexes
    }

    fn generics(&mut self, outer: &[Name<'a>], own: &[Name<'a>]) -> Vec<&'a str> {
        let mut names: Vec<Name<'a>> = outer.iter().chain(own).copied().take(MAX_TYPE_PARAMETERS + 1).collect();
        if let Some(extra) = names.drain(names.len().min(MAX_TYPE_PARAMETERS)..).next() {
            let message = format!("there are more type parameters than the limit of {MAX_TYPE_PARAMETERS}");
            self.errors.push(Diagnostic::error(message, extra.span));
        }
        self.distinct(&names);
        names.iter().map(|name| name.text).collect()
    }

    fn declaration(&mut self, module: ModuleId, syntax: &'a ast::Declaration<'a>) -> DeclarationId {
        let in_library = self.items.is_library(module);
        let (kind, names): (_, Vec<Name<'a>>) = match syntax.shape {
            Shape::Enum(variants) => (DeclarationKind::Enum, variants.iter().map(|variant| variant.name).collect()),
            Shape::Struct(fields) => {
                let hidden = in_library && !fields.is_empty() && fields.iter().all(|it| it.name.text.starts_with('_'));
                let kind = if hidden { DeclarationKind::Opaque } else { DeclarationKind::Struct };
                (kind, fields.iter().map(|field| field.name).collect())
            }
            Shape::Handle if module == ModuleId::PRELUDE => (DeclarationKind::Handle, Vec::new()),
            Shape::Handle if in_library => (DeclarationKind::Resource, Vec::new()),
            Shape::Handle => {
                let Name { text, span } = syntax.name;
                let error = Diagnostic::error(format!("the struct `{text}` has no list of fields"), span);
                self.errors.push(error.help(format!("write `struct {text} {{}}` for one without fields")));
                (DeclarationKind::Struct, Vec::new())
            }
        };
        let (generics, members) = (self.generics(&[], syntax.generics), self.distinct(&names));
        self.items.declarations.push(Declared { syntax, module, kind, generics, variants: Vec::new(), members });
        DeclarationId(self.items.declarations.len() as u32 - 1)
    }

    fn variants(&mut self, index: usize) {
        let Declared { syntax, module, kind, generics, .. } = &self.items.declarations[index];
        let type_scope = TypeScope { module: *module, generics };
        let mut reader = TypeReader { items: self.items, terms: self.terms, errors: self.errors, type_scope };
        let mut field = |name: &str, ty| Field { name: name.into(), ty: reader.read(ty), default: None };
        let only = |fields| vec![Variant { name: syntax.name.text.into(), fields }];
        let variants = match syntax.shape {
            Shape::Handle if *kind == DeclarationKind::Struct => only(Vec::new()),
            Shape::Handle => Vec::new(),
            Shape::Struct(fields) => only(fields.iter().map(|it| field(it.name.text, it.ty)).collect()),
            Shape::Enum(variants) => (variants.iter())
                .map(|it| Variant {
                    name: it.name.text.into(),
                    fields: it.fields.iter().map(|ty| field("", ty)).collect(),
                })
                .collect(),
        };
        self.items.declarations[index].variants = variants;
    }

    fn function(
        &mut self,
        module: ModuleId,
        syntax: &'a ast::Function<'a>,
        owner: &str,
        outer_generics: &[Name<'a>],
    ) -> FunctionId {
        let path = [self.items.modules[module.0].name.unwrap_or_default(), owner, syntax.name.text];
        let name = Vec::from_iter(path.into_iter().filter(|part| !part.is_empty())).join(".");
        let generics = self.generics(outer_generics, syntax.generics);
        self.items.functions.push(Header { syntax, module, name, generics, parameters: Vec::new(), result: ERROR });
        FunctionId(self.items.functions.len() as u32 - 1)
    }

    /// `receiver` is the type of the `impl` that the function stands in.
    fn signature(&mut self, id: FunctionId, receiver: Option<Type>) {
        let syntax = self.items.function(id).syntax;
        self.distinct(&Vec::from_iter(syntax.parameters.iter().map(|parameter| parameter.name)));
        let type_scope = self.items.function(id).type_scope();
        let mut reader = TypeReader { items: self.items, terms: self.terms, errors: self.errors, type_scope };
        let mut parameters = Vec::new();
        reader.errors.extend(too_many_parameters(syntax.parameters));
        for (index, &ast::Parameter { inout, name, ty }) in syntax.parameters.iter().enumerate() {
            let ty = match (ty, name.text) {
                (Some(written), _) => Ok(reader.read(written)),
                (None, "self") => receiver.filter(|_| index == 0).ok_or_else(|| {
                    Diagnostic::error("`self` can only be the first parameter of a function in an `impl`", name.span)
                }),
                (None, text) => Err(Diagnostic::error(format!("the parameter `{text}` has no type"), name.span)
                    .help(format!("a signature is written out, as in `{text}: int`"))),
            };
            parameters
                .push(ParameterType { ty: ty.map_err(|error| reader.errors.push(error)).unwrap_or(ERROR), inout });
        }
        let result = syntax.result.map_or(Type::UNIT, |result| reader.read(result));
        let header = &mut self.items.functions[id.0 as usize];
        (header.parameters, header.result) = (parameters, result);
        self.check_form(id);
    }

    fn check_form(&mut self, id: FunctionId) {
        let Header { syntax, module, result, .. } = *self.items.function(id);
        let Name { text, span } = syntax.name;
        if syntax.body.is_none() {
            match self.items.module_kind(module) {
                ModuleKind::Library => {}
                ModuleKind::Host => self.errors.extend(host::check_form(self.items.function(id)).err()),
                ModuleKind::Script => self.errors.push(
                    Diagnostic::error(format!("the function `{text}` has no body"), span)
                        .help("write one in braces; only the standard library declares native functions"),
                ),
            }
        }
        if syntax.kind == FunctionKind::Generator {
            if !matches!(self.terms.head(result), Head::Generator | Head::Error) {
                let span = syntax.result.map_or(span, |result| result.span);
                let error = Diagnostic::error("a `gen fn` must return a `Generator`", span);
                self.errors.push(error.help("write `-> Generator<T>`, where `T` is what it yields"));
                self.items.functions[id.0 as usize].result = ERROR;
            }
            if let Some(parameter) = syntax.parameters.iter().find(|parameter| parameter.inout) {
                let error = Diagnostic::error("a `gen fn` cannot have an `inout` parameter", parameter.name.span);
                self.errors.push(error.help("it runs after its call has returned, too late to write anything back"));
            }
        }
    }

    fn methods(&mut self, module: ModuleId, block: &ast::Impl<'a>) {
        let Ok(head) = self.impl_target(module, block).map_err(|error| self.errors.push(error)) else { return };
        let parameters = (0..block.generics.len()).map(|index| self.terms.make(Head::Parameter(index as u32), &[]));
        let parameters: Vec<Type> = parameters.collect();
        let receiver = self.terms.make(head, &parameters);
        for &syntax in block.functions {
            let id = self.function(module, syntax, block.name.text, block.generics);
            self.signature(id, Some(receiver));
            let Name { text, span } = syntax.name;
            let first = *self.items.methods.entry((head, text)).or_insert(id);
            if first != id {
                self.errors.push(declared_twice(text, span, self.items.function(first).syntax.name.span));
            } else if let Head::Declared(owner) = head
                && let Declared { syntax: ast::Declaration { shape: Shape::Enum(variants), .. }, members, .. } =
                    self.items.declaration(owner)
                && let Some(&variant) = members.get(text)
            {
                self.errors.push(declared_twice(text, span, variants[variant as usize].name.span));
            }
        }
    }

    fn impl_target(&mut self, module: ModuleId, block: &ast::Impl<'a>) -> Result<Head, Diagnostic> {
        let Name { text, span } = block.name;
        let type_scope = TypeScope { module, generics: &[] };
        let reader = TypeReader { items: self.items, terms: self.terms, errors: self.errors, type_scope };
        let head = reader.head(block.name)?;
        let is_own = matches!(head, Head::Declared(id) if self.items.declaration(id).module == module);
        if !is_own && !self.items.is_library(module) {
            return Err(Diagnostic::error(
                format!("`{text}` is not declared in this file, so it takes no `impl`"),
                span,
            )
            .help("write a function that takes it as a parameter"));
        }
        if let Some(ty) =
            block.generics.iter().find(|&&name| reader.head(name).is_ok_and(|it| !matches!(it, Head::Declared(_))))
        {
            return Err(Diagnostic::error(
                format!("an `impl` names type parameters, but `{}` is a type", ty.text),
                ty.span,
            )
            .help(format!("its methods are for every `{text}`, as in `impl {text}<T>`")));
        }
        let arity = self.items.arity(head);
        if block.generics.len() != arity {
            let message = format!("`{text}` has {}, and its `impl` must name as many", count(arity, "type parameter"));
            return Err(Diagnostic::error(message, span).help("for `struct Pair<A, B>`, write `impl Pair<A, B>`"));
        }
        Ok(head)
    }
}
