//! Declares functions and methods, with their signatures and the defaults of their parameters.

use foldhash::HashMap;

use super::collect::Collector;
use super::host;
use crate::check::environment::items::{Declared, Header, Role, TypeScope};
use crate::check::environment::terms::{ERROR, Head};
use crate::check::environment::wording::{count, declared_twice, too_many_parameters};
use crate::check::environment::written::{NamedType, TypeReader};
use crate::diagnostic::Diagnostic;
use crate::source::ModuleKind;
use crate::syntax::ModuleId;
use crate::syntax::ast::{self, Name, Shape};
use crate::tree::{FunctionId, FunctionKind, ParameterType, Pausing, Type};

impl<'a> Collector<'_, 'a> {
    pub(super) fn function(
        &mut self,
        module: ModuleId,
        syntax: &'a ast::Function<'a>,
        owner: &str,
        outer_generics: &[Name<'a>],
    ) -> FunctionId {
        let name = self.qualified(module, owner, syntax.name.text);
        let generics = self.generics(outer_generics, syntax.generics);
        self.add_function(Role::Function, header(syntax, module, name, generics))
    }

    /// Returns the name as traces show it.
    pub(super) fn qualified(&self, module: ModuleId, owner: &str, name: &str) -> String {
        let path = [self.items.modules[module.0].name.unwrap_or_default(), owner, name];
        Vec::from_iter(path.into_iter().filter(|part| !part.is_empty())).join(".")
    }

    pub(super) fn add_function(&mut self, role: Role, header: Header<'a>) -> FunctionId {
        self.items.functions.push(Header { role, ..header });
        FunctionId(self.items.functions.len() as u32 - 1)
    }

    /// Returns the header of the function that computes the default of `member`.
    pub(super) fn default_header(
        &self,
        module: ModuleId,
        name: String,
        generics: Vec<Name<'a>>,
        member: Name<'a>,
        value: &'a ast::Expr<'a>,
        result: Type,
    ) -> Header<'a> {
        let syntax = self.arena.alloc(ast::Function::bare(FunctionKind::Plain, member, value));
        Header { result, ..header(syntax, module, name, generics) }
    }

    /// `receiver` is the type of the `impl` that the function stands in.
    pub(super) fn signature(&mut self, id: FunctionId, receiver: Option<Type>) {
        let syntax = self.items.function(id).syntax;
        let positions = self.distinct(&Vec::from_iter(syntax.parameters.iter().map(|parameter| parameter.name)));
        let type_scope = self.items.function(id).type_scope();
        let mut reader = TypeReader { items: self.items, terms: self.terms, errors: self.errors, type_scope };
        let mut parameters = Vec::new();
        reader.errors.extend(too_many_parameters(syntax.parameters));
        for (index, &ast::Parameter { inout, name, pattern, ty, .. }) in syntax.parameters.iter().enumerate() {
            if pattern.is_some() {
                let error = Diagnostic::error("a parameter of a named function is a name, not a pattern", name.span);
                reader.errors.push(error.help("give it a name, and take it apart with `let` in the body"));
            }
            let ty = match (ty, name.text) {
                (Some(written), _) => Ok(reader.read_parameter(written)),
                (None, "self") => receiver.filter(|_| index == 0).ok_or_else(|| {
                    Diagnostic::error("`self` can only be the first parameter of a function in an `impl`", name.span)
                }),
                (None, text) => Err(Diagnostic::error(format!("the parameter `{text}` has no type"), name.span)
                    .help(format!("a signature is written out, as in `{text}: int`"))),
            };
            parameters
                .push(ParameterType { ty: ty.map_err(|error| reader.errors.push(error)).unwrap_or(ERROR), inout });
        }
        let unwritten = if self.items.function(id).role == Role::Constant { ERROR } else { Type::UNIT };
        let result = syntax.result.map_or(unwritten, |result| reader.read(result));
        let header = &mut self.items.functions[id.0 as usize];
        header.parameters = parameters;
        header.positions = positions;
        header.result = result;
        self.defaults(id);
        self.check_form(id);
        self.check_maybe_pausable(id);
    }

    fn defaults(&mut self, id: FunctionId) {
        let Header { syntax, module, .. } = *self.items.function(id);
        let written = &syntax.parameters
            [..syntax.parameters.len() - usize::from(self.items.takes_source(self.items.function(id)))];
        let mut defaults = Vec::new();
        let mut latest: Option<Name<'a>> = None;
        for (position, parameter) in written.iter().enumerate() {
            let Name { text, span } = parameter.name;
            let Some(value) = parameter.default else {
                if let Some(latest) = latest.take() {
                    let error = Diagnostic::error(
                        format!("`{text}` has no default, but follows a parameter that has one"),
                        span,
                    );
                    self.errors.push(
                        error.also(latest.span, "this has a default").help("put the parameters with defaults last"),
                    );
                    defaults.clear();
                }
                continue;
            };
            if parameter.inout {
                let error = Diagnostic::error("an `inout` parameter cannot have a default", value.span);
                self.errors.push(error.help("the caller names the place that it changes"));
            }
            let function = self.items.function(id);
            let ty = self.terms.decide_pausing(function.parameters[position].ty, Pausing::Never);
            let name = format!("{}.{text}", function.name);
            let header = self.default_header(module, name, function.generics.clone(), parameter.name, value, ty);
            defaults.push(self.add_function(Role::ParameterDefault, header));
            latest = Some(parameter.name);
        }
        self.items.functions[id.0 as usize].defaults = defaults;
    }

    fn check_maybe_pausable(&mut self, id: FunctionId) {
        let Header { syntax, parameters, .. } = self.items.function(id);
        for (written, parameter) in syntax.parameters.iter().zip(parameters) {
            let (message, help) = match () {
                _ if self.terms.head(parameter.ty) != Head::Function(Pausing::Maybe) => continue,
                _ if parameter.inout => ("an `inout` parameter cannot be `pausable?`", "write `fn` or `pausable fn`"),
                _ if syntax.kind == FunctionKind::Generator => {
                    ("a `gen fn` cannot have a `pausable?` parameter", "a generator never waits; write `fn`")
                }
                _ if syntax.body.is_none() => {
                    ("a function without a body cannot have a `pausable?` parameter", "give it a body")
                }
                _ => continue,
            };
            self.errors.push(Diagnostic::error(message, written.name.span).help(help));
        }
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

    pub(super) fn methods(&mut self, module: ModuleId, block: &ast::Impl<'a>) {
        let Ok(head) = self.impl_target(module, block).map_err(|error| self.errors.push(error)) else { return };
        let parameters = (0..block.generics.len()).map(|index| self.terms.make(Head::Parameter(index as u32), &[]));
        let parameters: Vec<Type> = parameters.collect();
        let receiver = self.terms.make(head, &parameters);
        for &syntax in block.functions {
            let id = self.function(module, syntax, block.name.text, block.generics);
            self.signature(id, Some(receiver));
            let Name { text, span } = syntax.name;
            self.replace_method(id, head, text);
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
        let NamedType::Head(head) = reader.unqualified(block.name)? else {
            let error = Diagnostic::error(format!("`{text}` is another name for a type, so it takes no `impl`"), span);
            return Err(error.help("write the `impl` under the type's own name, or declare a struct around the type"));
        };
        let is_own =
            matches!(head, Head::Declared(id) if self.items.are_one_file(self.items.declaration(id).module, module));
        if !is_own && !self.items.is_library(module) {
            return Err(Diagnostic::error(
                format!("`{text}` is not declared in this file, so it takes no `impl`"),
                span,
            )
            .help("write a function that takes it as a parameter"));
        }
        let is_built_in = |named| !matches!(named, NamedType::Head(Head::Declared(_)) | NamedType::Alias(_));
        if let Some(ty) = block.generics.iter().find(|&&name| reader.look_up(name).is_ok_and(is_built_in)) {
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

fn header<'a>(syntax: &'a ast::Function<'a>, module: ModuleId, name: String, generics: Vec<Name<'a>>) -> Header<'a> {
    Header {
        syntax,
        module,
        name,
        generics,
        role: Role::Function,
        parameters: Vec::new(),
        positions: HashMap::default(),
        defaults: Vec::new(),
        result: ERROR,
    }
}
