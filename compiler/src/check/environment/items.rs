//! What the modules of a program declare, and what a name means in each of them.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;

use super::index::{Expected, Index};
pub(crate) use super::item::Item;
use super::session::SessionScope;
use super::terms::Head;
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_DIAGNOSTICS, MAX_DIAGNOSTICS_IN_EDITOR};
use crate::source::{ModuleKind, Span};
use crate::spelling::nearest;
use crate::syntax::ast::{self, Name};
use crate::syntax::{Importable, ModuleId};
use crate::tree::{DeclarationId, DeclarationKind, FunctionId, ParameterType, Type, Variant};

pub(crate) const BUILT_IN_TYPES: [(&str, Head); 8] = [
    ("int", Head::Int),
    ("float", Head::Float),
    ("bool", Head::Bool),
    ("string", Head::String),
    ("bytes", Head::Bytes),
    ("List", Head::List),
    ("Map", Head::Map),
    ("Generator", Head::Generator),
];

/// Each search for a near name reads every name in scope, so a run makes only so many.
const NAME_SEARCHES: usize = 4 * MAX_DIAGNOSTICS;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) item: Item,
    pub(crate) public: bool,
    /// Whether the name comes from an `import`. Such a name is never public.
    pub(crate) is_imported: bool,
    pub(crate) span: Span,
}

pub(crate) struct Namespace<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) kind: ModuleKind,
    pub(crate) entries: HashMap<&'a str, Entry>,
}

/// Where a piece of code stands, which decides what its names mean.
#[derive(Clone, Copy)]
pub(crate) struct TypeScope<'s> {
    pub(crate) module: ModuleId,
    pub(crate) generics: &'s [Name<'s>],
}

pub(crate) struct Declared<'a> {
    pub(crate) syntax: &'a ast::Declaration<'a>,
    pub(crate) module: ModuleId,
    pub(crate) kind: DeclarationKind,
    pub(crate) generics: Vec<Name<'a>>,
    pub(crate) variants: Vec<Variant>,
    /// The index of each field of a struct, or of each variant of an enum.
    pub(crate) members: HashMap<&'a str, u32>,
    /// The index of each named field of an enum, by its variant and its name.
    pub(crate) variant_fields: HashMap<(u32, &'a str), u32>,
}

/// `type Name<T> = …;`
pub(crate) struct Alias<'a> {
    pub(crate) syntax: &'a ast::Alias<'a>,
    pub(crate) module: ModuleId,
    pub(crate) generics: Vec<Name<'a>>,
    pub(crate) meaning: Cell<AliasMeaning>,
}

/// An alias is read when it is first needed, so that the order of items does not matter.
#[derive(Clone, Copy)]
pub(crate) enum AliasMeaning {
    Unread,
    BeingRead,
    Read(Type, Head),
}

/// Constants and defaults are checked as functions without parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Function,
    Constant,
    FieldDefault,
    ParameterDefault,
}

pub(crate) struct Header<'a> {
    pub(crate) syntax: &'a ast::Function<'a>,
    pub(crate) module: ModuleId,
    /// The name as traces show it.
    pub(crate) name: String,
    /// The type parameters of the function's `impl`, and then its own.
    pub(crate) generics: Vec<Name<'a>>,
    pub(crate) role: Role,
    pub(crate) parameters: Vec<ParameterType>,
    /// The position of each parameter that has a name.
    pub(crate) positions: HashMap<&'a str, u32>,
    /// The defaults of the last parameters, apart from a `_source`.
    pub(crate) defaults: Vec<FunctionId>,
    /// A constant without a written type has [`ERROR`](super::terms::ERROR) here.
    pub(crate) result: Type,
}

/// The types of the prelude that the language itself relies on.
#[derive(Clone, Copy)]
pub(crate) struct Known {
    pub(crate) option: DeclarationId,
    pub(crate) error: DeclarationId,
    pub(crate) task: DeclarationId,
    pub(crate) mailbox: DeclarationId,
}

#[derive(Default)]
pub(crate) struct Items<'a> {
    pub(crate) modules: Vec<Namespace<'a>>,
    pub(crate) declarations: Vec<Declared<'a>>,
    pub(crate) functions: Vec<Header<'a>>,
    pub(crate) aliases: Vec<Alias<'a>>,
    pub(crate) methods: HashMap<(Head, &'a str), FunctionId>,
    /// The tests of the root file.
    pub(crate) tests: Vec<FunctionId>,
    /// The standard modules and the host's, imported or not.
    pub(crate) importable: Importable<'a>,
    /// Only the checker of an editor has one. That checker also goes on after errors that would stop a compilation.
    pub(crate) index: Option<RefCell<Index>>,
    pub(crate) session: SessionScope<'a>,
    searches: Cell<usize>,
}

impl Declared<'_> {
    pub(crate) fn has_variant(&self, name: &str) -> bool {
        self.kind == DeclarationKind::Enum && self.members.contains_key(name)
    }

    /// A struct's fields count as named even if it has none.
    pub(crate) fn has_named_fields(&self, variant: u32) -> bool {
        let first = self.syntax.fields(variant).first();
        self.kind != DeclarationKind::Enum || first.is_some_and(|field| !field.name.text.is_empty())
    }

    pub(crate) fn field_index(&self, variant: u32, name: &str) -> Option<u32> {
        match self.kind {
            DeclarationKind::Enum => self.variant_fields.get(&(variant, name)).copied(),
            _ => self.members.get(name).copied(),
        }
    }
}

impl Header<'_> {
    pub(crate) fn type_scope(&self) -> TypeScope<'_> {
        TypeScope { module: self.module, generics: &self.generics }
    }

    pub(crate) fn has_receiver(&self) -> bool {
        self.syntax.parameters.first().is_some_and(|first| first.name.text == "self")
    }
}

impl<'a> Items<'a> {
    pub(crate) fn with_index(index: Index) -> Items<'a> {
        Items { index: Some(index.into()), ..Items::default() }
    }

    /// Adds to the index, if there is one.
    pub(crate) fn note(&self, add: impl FnOnce(&mut Index)) {
        if let Some(index) = &self.index {
            add(&mut index.borrow_mut());
        }
    }

    /// Whether these are more errors than a reader can use.
    pub(crate) fn are_too_many(&self, errors: &[Diagnostic]) -> bool {
        errors.len() > if self.index.is_some() { MAX_DIAGNOSTICS_IN_EDITOR } else { MAX_DIAGNOSTICS }
    }

    pub(crate) fn declaration(&self, id: DeclarationId) -> &Declared<'a> {
        &self.declarations[id.0 as usize]
    }

    pub(crate) fn function(&self, id: FunctionId) -> &Header<'a> {
        &self.functions[id.0 as usize]
    }

    pub(crate) fn module_kind(&self, module: ModuleId) -> ModuleKind {
        self.modules[module.0].kind
    }

    pub(crate) fn is_library(&self, module: ModuleId) -> bool {
        self.module_kind(module) == ModuleKind::Library
    }

    /// Whether two modules may use each other's `priv` members, and write an `impl` for each other's types.
    pub(crate) fn are_one_file(&self, a: ModuleId, b: ModuleId) -> bool {
        a == b || self.session.entry(a).is_some() && self.session.entry(b).is_some()
    }

    /// Whether `import name;` in `from` would import the standard module of that name.
    pub(crate) fn can_import_standard(&self, from: ModuleId, name: &str) -> bool {
        self.importable.offers_standard(self.module_kind(from), name)
    }

    /// Whether `module` is a standard module that `from` cannot import, which advice must therefore not name.
    fn is_out_of_reach(&self, module: ModuleId, from: ModuleId) -> bool {
        self.is_library(module) && self.modules[module.0].name.is_some_and(|name| !self.can_import_standard(from, name))
    }

    /// Whether the checker fills in the last parameter with the text of the call.
    pub(crate) fn takes_source(&self, header: &Header<'_>) -> bool {
        self.ends_with_parameter(header, "_source")
    }

    /// Whether lowering replaces the default of the last parameter by the site of the call.
    pub(crate) fn takes_site(&self, header: &Header<'_>) -> bool {
        self.ends_with_parameter(header, crate::tree::SITE_PARAMETER)
    }

    fn ends_with_parameter(&self, header: &Header<'_>, name: &str) -> bool {
        self.is_library(header.module) && header.syntax.parameters.last().is_some_and(|it| it.name.text == name)
    }

    /// Whether code in `from` may use a field.
    pub(crate) fn shows_field(&self, declared: &Declared<'_>, field: &ast::Field<'_>, from: ModuleId) -> bool {
        (!field.private || self.are_one_file(declared.module, from))
            && !self.hides(declared.module, field.name.text, from)
    }

    /// Returns the error for a use in `from` of a field or a method that is `priv` in another file.
    pub(crate) fn private_member(&self, from: ModuleId, head: Head, name: Name<'a>) -> Option<Diagnostic> {
        let Head::Declared(id) = head else { return None };
        let declared = Some(self.declaration(id)).filter(|declared| !self.are_one_file(declared.module, from))?;
        let method = self.methods.get(&(head, name.text)).map(|&id| self.function(id).syntax);
        let (what, declared_at) = match method.filter(|method| method.private) {
            Some(method) => ("method", method.name.span),
            None => {
                let index = declared.field_index(0, name.text).filter(|_| declared.kind != DeclarationKind::Enum)?;
                ("field", Some(declared.syntax.fields(0)[index as usize]).filter(|field| field.private)?.name.span)
            }
        };
        let message = format!("the {what} `{}` of `{}` is private to its file", name.text, self.type_name(head, from));
        let error = Diagnostic::error(message, name.span);
        Some(match self.module_kind(declared.module) {
            ModuleKind::Script => error
                .also(declared_at, "it is marked `priv` here")
                .help("use a method that is not `priv`, or remove the mark"),
            _ => error,
        })
    }

    /// Returns the type behind an alias, without its arguments, and any other item as it is.
    pub(crate) fn behind_alias(&self, item: Item) -> Item {
        let Item::Alias(index) = item else { return item };
        match self.aliases[index].meaning.get() {
            AliasMeaning::Read(_, head) => Item::Type(head),
            AliasMeaning::Unread | AliasMeaning::BeingRead => Item::Type(Head::Error),
        }
    }

    /// Whether a field or a method that `owner` declares is one that the library keeps from code in `from`.
    pub(crate) fn hides(&self, owner: ModuleId, name: &str, from: ModuleId) -> bool {
        name.starts_with('_') && self.is_library(owner) && !self.is_library(from)
    }

    pub(crate) fn arity(&self, head: Head) -> usize {
        match head {
            Head::List => 1,
            Head::Map | Head::Generator => 2,
            Head::Declared(id) => self.declaration(id).generics.len(),
            _ => 0,
        }
    }

    /// The name of a type without its arguments, with its module unless `from` knows it by that name alone.
    pub(crate) fn type_name(&self, head: Head, from: ModuleId) -> String {
        let Head::Declared(id) = head else {
            return BUILT_IN_TYPES.iter().find(|entry| entry.1 == head).map_or("_", |entry| entry.0).into();
        };
        let Declared { syntax, module, .. } = self.declaration(id);
        let is_imported =
            self.modules[from.0].entries.get(syntax.name.text).is_some_and(|it| it.item == Item::Type(head));
        if let Some(entry) = self.session.entry(*module).filter(|_| !is_imported) {
            return format!("{} (of entry {})", syntax.name.text, entry.number);
        }
        match self.modules[module.0].name.filter(|_| *module != from && !is_imported) {
            Some(module) => format!("{module}.{}", syntax.name.text),
            None => syntax.name.text.into(),
        }
    }

    /// What a name can mean in a module, the innermost meaning first.
    pub(crate) fn meanings(&self, from: ModuleId, name: &str) -> impl Iterator<Item = Item> {
        let own = self.modules[from.0].entries.get(name);
        let prelude = self.modules[ModuleId::PRELUDE.0].entries.get(name);
        let prelude = prelude.filter(|entry| entry.public || self.is_library(from));
        let built_in = BUILT_IN_TYPES.iter().filter(move |entry| entry.0 == name).map(|entry| Item::Type(entry.1));
        own.into_iter().chain(prelude).map(|entry| entry.item).chain(built_in)
    }

    /// What a name means before a `.`, where a function cannot stand and so hides no type.
    pub(crate) fn qualifier(&self, from: ModuleId, name: &str) -> Option<Item> {
        self.meanings(from, name).find(|item| !matches!(item, Item::Function(_)))
    }

    pub(crate) fn visible(&self, from: ModuleId) -> impl Iterator<Item = (&'a str, Item)> {
        let prelude = self.modules[ModuleId::PRELUDE.0].entries.iter().filter(|(_, entry)| entry.public);
        let declared = self.modules[from.0].entries.iter().chain(prelude).map(|(&name, entry)| (name, entry.item));
        declared.chain(BUILT_IN_TYPES.map(|(name, head)| (name, Item::Type(head))))
    }

    pub(crate) fn method(&self, from: ModuleId, head: Head, name: &'a str) -> Option<FunctionId> {
        let mut id = *self.methods.get(&(head, name))?;
        while self.session.is_hidden(self.function(id).module, from) {
            id = *self.session.replaced.get(&id)?;
        }
        let Header { syntax, module, .. } = *self.function(id);
        ((!syntax.private || self.are_one_file(module, from)) && !self.hides(module, name, from)).then_some(id)
    }

    /// The names of a type's fields or variants, and of its methods.
    pub(crate) fn member_names(&self, head: Head) -> impl Iterator<Item = &'a str> {
        let declared = if let Head::Declared(id) = head { Some(self.declaration(id)) } else { None };
        let methods = self.methods.keys().filter(move |key| key.0 == head).map(|key| key.1);
        let members = declared.into_iter().flat_map(|declared| declared.members.keys().copied());
        members.chain(methods).filter(|name| !name.starts_with('_'))
    }

    /// An item of a module, or a variant or a function of a type. Other items have no members of this kind.
    pub(crate) fn member(&self, from: ModuleId, owner: Item, name: Name<'a>) -> Option<Result<Item, Diagnostic>> {
        let owner = self.behind_alias(owner);
        let member = match owner {
            Item::Module(module) => self.module_member(module, name),
            Item::Type(head) => self.type_member(from, head, name),
            _ => return None,
        };
        self.note(|index| index.expect(name.span, || Expected::MemberOfItem(owner)));
        Some(member.inspect(|&item| self.note(|index| index.item(name.span, item))))
    }

    fn module_member(&self, module: ModuleId, name: Name<'_>) -> Result<Item, Diagnostic> {
        let Namespace { name: module_name, kind, entries } = &self.modules[module.0];
        let (module_name, text) = (module_name.unwrap_or_default(), name.text);
        match entries.get(text) {
            Some(entry) if entry.public => Ok(entry.item),
            Some(entry) if *kind != ModuleKind::Library && !entry.is_imported => {
                Err(Diagnostic::error(format!("`{text}` is private to the module `{module_name}`"), name.span)
                    .also(entry.span, "declared here")
                    .help("write `pub` before its declaration"))
            }
            _ => {
                let public = entries.iter().filter(|(_, entry)| entry.public).map(|(&name, _)| name);
                Err(Diagnostic::error(format!("the module `{module_name}` has no `{text}`"), name.span)
                    .maybe_help(self.suggest(text, public)))
            }
        }
    }

    fn type_member(&self, from: ModuleId, head: Head, name: Name<'a>) -> Result<Item, Diagnostic> {
        let mut sought = "function";
        if let Head::Declared(id) = head
            && self.declaration(id).kind == DeclarationKind::Enum
        {
            sought = "variant or function";
            if let Some(&variant) = self.declaration(id).members.get(name.text) {
                return Ok(Item::Variant(id, variant));
            }
        }
        self.method(from, head, name.text).map(Item::Function).ok_or_else(|| {
            if let Some(error) = self.private_member(from, head, name) {
                return error;
            }
            let owner = self.type_name(head, from);
            let literal = match (head, name.text) {
                (Head::List, "new") => Some("an empty list is `[]`".into()),
                (Head::Map, "new") => Some("an empty map is `[:]`".into()),
                _ => None,
            };
            Diagnostic::error(format!("`{owner}` has no {sought} `{}`", name.text), name.span)
                .maybe_help(literal.or_else(|| self.suggest(name.text, self.member_names(head))))
        })
    }

    pub(crate) fn suggest<'n>(&self, name: &str, candidates: impl Iterator<Item = &'n str>) -> Option<String> {
        self.may_search().then(|| nearest(name, candidates))?.map(|near| format!("did you mean `{near}`?"))
    }

    fn may_search(&self) -> bool {
        self.searches.replace(self.searches.get() + 1) < NAME_SEARCHES
    }

    /// Advice for an unknown name that is a module not imported, or a variant without its enum.
    pub(crate) fn advice(&self, from: ModuleId, name: &str) -> Option<String> {
        if self.session.entry(from).is_some() && self.session.variables.iter().any(|variable| variable.name == name) {
            return Some(
                "an item cannot use the session's variables: pass the value, or declare it with `const`".into(),
            );
        }
        if self.importable.offers(self.module_kind(from), name) {
            return Some(format!("add `import {name};` at the top of the file"));
        }
        let has_variant = |it: &Declared<'_>| it.has_variant(name) && !self.is_out_of_reach(it.module, from);
        let id = self.may_search().then(|| self.declarations.iter().position(has_variant))??;
        let owner = self.type_name(Head::Declared(DeclarationId(id as u32)), from);
        Some(format!("a variant is named through its enum: `{owner}.{name}`"))
    }
}
