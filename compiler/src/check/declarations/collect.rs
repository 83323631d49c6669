//! Collects the items of every module: first their names, so that order does not matter, and then their types.

use bumpalo::Bump;
use foldhash::HashMap;

use crate::check::environment::items::{Alias, AliasMeaning, Entry, Item, Items, Known, Namespace, Role, TypeScope};
use crate::check::environment::terms::{Head, Terms};
use crate::check::environment::wording::declared_twice;
use crate::check::environment::written::TypeReader;
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_TYPE_PARAMETERS;
use crate::syntax::ast::{self, Name};
use crate::syntax::{Module, ModuleId};
use crate::tree::{DeclarationId, FunctionId, FunctionKind};

/// Fills in `items`, and returns `None` if some name is left without a meaning, since each use would be another error.
/// An editor still wants to know what the other names mean.
pub(crate) fn declare<'a>(
    arena: &'a Bump,
    modules: &[Module<'a>],
    items: &mut Items<'a>,
    terms: &mut Terms,
    errors: &mut Vec<Diagnostic>,
) -> Option<Known> {
    let mut collector = Collector { arena, items, terms, errors };
    let each_module = || modules.iter().enumerate().map(|(index, module)| (ModuleId(index), module));
    for (id, module) in each_module() {
        collector.names(id, module);
    }
    let mut are_found = true;
    for (id, module) in each_module() {
        are_found &= collector.imported_names(id, module);
    }
    collector.inherit();
    let goes_on = collector.items.index.is_some();
    let known = collector.known().filter(|_| are_found || goes_on)?;
    if !collector.aliases() && !goes_on {
        return None;
    }
    for index in 0..collector.items.functions.len() {
        collector.signature(FunctionId(index as u32), None);
    }
    for index in 0..collector.items.declarations.len() {
        collector.variants(DeclarationId(index as u32));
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

pub(super) struct Collector<'c, 'a> {
    pub(super) arena: &'a Bump,
    pub(super) items: &'c mut Items<'a>,
    pub(super) terms: &'c mut Terms,
    pub(super) errors: &'c mut Vec<Diagnostic>,
}

impl<'a> Collector<'_, 'a> {
    fn names(&mut self, id: ModuleId, module: &Module<'a>) {
        self.items.modules.push(Namespace { name: module.name, kind: module.kind, entries: HashMap::default() });
        let mut imports = module.imports.iter();
        for item in &module.items {
            let (name, public, item) = match *item {
                ast::Item::Impl(_) => continue,
                ast::Item::Import(import) => {
                    if let (Some(&target), Some(alias)) = (imports.next(), import.alias) {
                        self.import(id, alias, Item::Module(target));
                    }
                    continue;
                }
                ast::Item::Constant(it) => {
                    let syntax =
                        ast::Function { result: it.ty, ..ast::Function::bare(FunctionKind::Plain, it.name, it.value) };
                    let function = self.function(id, self.arena.alloc(syntax), "", &[]);
                    self.items.functions[function.0 as usize].role = Role::Constant;
                    (it.name, it.public, Item::Constant(function))
                }
                ast::Item::Declaration(it) => {
                    (it.name, it.public, Item::Type(Head::Declared(self.declaration(id, it))))
                }
                ast::Item::Alias(syntax) => {
                    let generics = self.generics(&[], syntax.generics);
                    self.items.aliases.push(Alias {
                        syntax,
                        module: id,
                        generics,
                        meaning: AliasMeaning::Unread.into(),
                    });
                    (syntax.name, syntax.public, Item::Alias(self.items.aliases.len() - 1))
                }
                ast::Item::Function(it) => (it.name, it.public, Item::Function(self.function(id, it, "", &[]))),
                ast::Item::Test(test) => {
                    let function = self.function(id, test, "", &[]);
                    self.items.tests.extend((id == ModuleId::ROOT).then_some(function));
                    continue;
                }
            };
            self.enter(id, name.text, Entry { item, public, is_imported: false, span: name.span });
        }
    }

    /// Returns whether all of them were found.
    fn imported_names(&mut self, id: ModuleId, module: &Module<'a>) -> bool {
        let mut are_found = true;
        let imports =
            module.items.iter().filter_map(|item| if let ast::Item::Import(it) = item { Some(it) } else { None });
        for (import, &target) in imports.zip(&module.imports) {
            self.items.note(|index| index.item(import.target.span, Item::Module(target)));
            for &name in import.names {
                match self.items.member(id, Item::Module(target), name).expect("a module has members") {
                    Ok(item) => self.import(id, name, item),
                    Err(error) => {
                        self.errors.push(error);
                        are_found = false;
                    }
                }
            }
        }
        are_found
    }

    /// A module may be imported again under the same name, to bring in more of its items.
    fn import(&mut self, module: ModuleId, name: Name<'a>, item: Item) {
        self.items.note(|index| index.item(name.span, item));
        let known = self.items.modules[module.0].entries.get(name.text);
        if !(matches!(item, Item::Module(_)) && known.is_some_and(|known| known.item == item)) {
            self.enter(module, name.text, Entry { item, public: false, is_imported: true, span: name.span });
        }
    }

    fn enter(&mut self, module: ModuleId, name: &'a str, entry: Entry) {
        let entries = &mut self.items.modules[module.0].entries;
        match entries.get(name).map(|other| other.span) {
            Some(other) if other.start < entry.span.start => self.errors.push(declared_twice(name, entry.span, other)),
            Some(other) => self.errors.push(declared_twice(name, other, entry.span)),
            None => drop(entries.insert(name, entry)),
        }
    }

    /// Returns whether each alias stands for a type.
    fn aliases(&mut self) -> bool {
        for (index, alias) in self.items.aliases.iter().enumerate() {
            let type_scope = TypeScope { module: alias.module, generics: &[] };
            let mut reader = TypeReader { items: self.items, terms: self.terms, errors: self.errors, type_scope };
            if let Err(error) = reader.alias(index, alias.syntax.name) {
                self.errors.push(error);
            }
        }
        let is_lost = |index| self.items.behind_alias(Item::Alias(index)) == Item::Type(Head::Error);
        !(0..self.items.aliases.len()).any(is_lost)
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
            let entry = Entry {
                item: Item::Variant(known.option, variant),
                public: true,
                is_imported: false,
                span: option.syntax.name.span,
            };
            self.items.modules[ModuleId::PRELUDE.0].entries.insert(name, entry);
        }
        Some(known)
    }

    /// Numbers names, and reports those that come twice.
    pub(super) fn distinct(&mut self, names: &[Name<'a>]) -> HashMap<&'a str, u32> {
        let mut indexes = HashMap::default();
        for (index, name) in names.iter().enumerate().filter(|(_, name)| !matches!(name.text, "_" | "")) {
            let first = *indexes.entry(name.text).or_insert(index as u32) as usize;
            if first != index {
                self.errors.push(declared_twice(name.text, name.span, names[first].span));
            }
        }
        indexes
    }

    pub(super) fn generics(&mut self, outer: &[Name<'a>], own: &[Name<'a>]) -> Vec<Name<'a>> {
        let mut names: Vec<Name<'a>> = outer.iter().chain(own).copied().take(MAX_TYPE_PARAMETERS + 1).collect();
        if let Some(extra) = names.drain(names.len().min(MAX_TYPE_PARAMETERS)..).next() {
            let message = format!("there are more type parameters than the limit of {MAX_TYPE_PARAMETERS}");
            self.errors.push(Diagnostic::error(message, extra.span));
        }
        self.distinct(&names);
        for name in &names {
            self.items.note(|index| index.type_parameter(name.span, name.span));
        }
        names
    }
}
