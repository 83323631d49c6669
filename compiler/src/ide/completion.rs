//! Lists the names that can stand at a cursor.
//!
//! The caller types [`Completion::PLACEHOLDER`] at the cursor before the analysis. So there is a name there even if the user has
//! not begun one, and the checker notes what it expects when it meets that name.

use super::{Analysis, Description, Kind};
use crate::check::environment::index::{Expected, Meaning, TypeIn};
use crate::check::environment::items::Item;
use crate::check::environment::terms::Head;
use crate::source::Span;
use crate::syntax::{LibraryFile, ModuleId};
use crate::tree::DeclarationKind;

const ITEM_KEYWORDS: &str = "const enum fn gen impl import pausable priv pub struct test type";
const BODY_KEYWORDS: &str = "break catch continue defer else false fn for if inout let loop match pausable return select spawn throw true try var while yield";

pub struct Completion {
    pub name: String,
    pub description: Description,
    /// The standard module that the file must import for this, and has yet to.
    pub import: Option<&'static str>,
}

impl Completion {
    pub const PLACEHOLDER: &str = "x";

    fn bare(name: impl Into<String>, kind: Kind, signature: String) -> Completion {
        let description = Description { kind, signature, text: String::new(), pausing: None };
        Completion { name: name.into(), description, import: None }
    }
}

fn keywords(words: &str) -> impl Iterator<Item = Completion> {
    words.split(' ').map(|word| Completion::bare(word, Kind::Keyword, String::new()))
}

impl<'a> Analysis<'a> {
    /// Returns the completions at the cursor of the focus, the nearest declarations first.
    pub fn completions(&self) -> Vec<Completion> {
        let Some(cursor) = self.index.cursor else { return Vec::new() };
        let mut found = Vec::new();
        match &self.index.expected {
            Some(Expected::MemberOfItem(owner)) => found.extend(self.offer(self.members(*owner))),
            Some(Expected::MemberOfValue(ty)) => found.extend(self.members_of_value(*ty)),
            Some(Expected::Value(variables)) => {
                let mut variables =
                    Vec::from_iter(variables.iter().filter(|span| self.index.variables.contains_key(span)));
                variables.sort_by_key(|span| std::cmp::Reverse(span.start));
                found.extend(self.labels(cursor));
                found.extend(
                    self.offer(variables.iter().map(|&&span| (self.sources.text(span), Meaning::Variable(span)))),
                );
                found.extend(self.globals(|_| true).chain(keywords(BODY_KEYWORDS)).chain(self.unimported_modules()));
            }
            Some(Expected::Type(generics)) => {
                found.extend(generics.iter().map(|name| Completion::bare(name, Kind::Type, name.clone())));
                found.extend(self.globals(|item| matches!(item, Item::Type(_) | Item::Alias(_) | Item::Module(_))));
                found.extend(self.unimported_modules());
            }
            Some(Expected::Pattern) => found.extend(self.in_pattern(cursor)),
            None => match self.words_before(cursor)[..] {
                ["import"] => found.extend(self.standard_modules()),
                [] | ["pub" | "priv"] | [.., "pausable" | "gen"] => found.extend(keywords(ITEM_KEYWORDS)),
                _ => {}
            },
        }
        let mut seen = foldhash::HashSet::default();
        found.retain(|completion| !completion.name.is_empty() && seen.insert(completion.name.clone()));
        found
    }

    /// Returns the words on the cursor's line, before the one that the cursor is in.
    fn words_before(&self, cursor: u32) -> Vec<&str> {
        let line = self.sources.text_before(Span::new(cursor, cursor)).rsplit('\n').next().unwrap_or_default();
        line.trim_end_matches(|next: char| next.is_alphanumeric() || next == '_').split_whitespace().collect()
    }

    /// What follows `let` or `for` is nearly always a new name.
    fn in_pattern(&self, cursor: u32) -> Vec<Completion> {
        if let [.., "var" | "for"] | ["let"] = self.words_before(cursor)[..] {
            return Vec::new();
        }
        self.globals(|item| !matches!(item, Item::Function(_))).collect()
    }

    fn offer<'n>(&self, names: impl IntoIterator<Item = (&'n str, Meaning)>) -> impl Iterator<Item = Completion> {
        names.into_iter().map(|(name, meaning)| Completion {
            name: name.into(),
            description: self.describe(meaning, None),
            import: None,
        })
    }

    fn globals(&self, is_wanted: impl Fn(Item) -> bool) -> impl Iterator<Item = Completion> {
        let mut visible = Vec::from_iter(self.items.visible(self.module()).filter(|&(_, item)| is_wanted(item)));
        let own = &self.items.modules[self.module().0].entries;
        visible.sort_by_key(|&(name, _)| (!own.contains_key(name), name));
        self.offer(visible.into_iter().map(|(name, item)| (name, Meaning::Item(item))))
    }

    fn standard_modules(&self) -> impl Iterator<Item = Completion> {
        LibraryFile::module_names(self.request.loader.modules())
            .map(|name| Completion::bare(name, Kind::Module, format!("import {name}")))
    }

    fn unimported_modules(&self) -> impl Iterator<Item = Completion> {
        let names = LibraryFile::module_names(self.request.loader.modules());
        self.standard_modules().zip(names).map(|(module, name)| Completion { import: Some(name), ..module })
    }

    /// Returns the names of the arguments and fields that a call has yet to be given, where an argument starts.
    fn labels(&self, cursor: u32) -> Vec<Completion> {
        let Some(call) = self.open_call(cursor) else { return Vec::new() };
        if call.arguments.last().is_some_and(|argument| argument.len() > 1) {
            return Vec::new();
        }
        let given = foldhash::HashSet::from_iter(call.arguments.iter().filter_map(|argument| self.label_of(argument)));
        let offer = |parameter: &super::describe::Parameter<'_>| {
            let label = parameter.label.filter(|label| !given.contains(label))?;
            Some(Completion::bare(format!("{label}:"), Kind::Field, parameter.text.clone()))
        };
        call.callable.parameters.iter().filter_map(offer).collect()
    }

    /// Returns what can follow the name of a module or a type and a dot, in the order of the source.
    pub(super) fn members(&self, owner: Item) -> Vec<(&'a str, Meaning)> {
        let mut members: Vec<(&'a str, Item)> = Vec::new();
        match owner {
            Item::Module(ModuleId(module)) => {
                let public = self.items.modules[module].entries.iter().filter(|(_, entry)| entry.public);
                members.extend(public.map(|(&name, entry)| (name, entry.item)));
            }
            Item::Type(head) => {
                if let Head::Declared(id) = head {
                    members.extend(
                        (0..).zip(self.variants(id)).map(|(index, it)| (it.name.text, Item::Variant(id, index))),
                    );
                }
                let names = self.items.methods.keys().filter(|key| key.0 == head).map(|key| key.1);
                let method = |name| Some((name, Item::Function(self.items.method(self.module(), head, name)?)));
                members.extend(names.filter_map(method));
            }
            _ => {}
        }
        let mut members = Vec::from_iter(members.into_iter().map(|(name, item)| (name, Meaning::Item(item))));
        members.sort_by_key(|&(_, meaning)| self.declared_name(meaning).map(|name| name.span.start));
        members
    }

    /// Returns the fields of a struct that the focus may use.
    pub(super) fn fields(&self, head: Head) -> Vec<(&'a str, Meaning)> {
        let Head::Declared(owner) = head else { return Vec::new() };
        let declared = self.items.declaration(owner);
        let fields = if declared.kind == DeclarationKind::Enum { &[] } else { declared.syntax.fields(0) };
        let shown = (0..).zip(fields).filter(|(_, field)| self.items.shows_field(declared, field, self.module()));
        shown.map(|(index, field)| (field.name.text, Meaning::Field { owner, variant: 0, index })).collect()
    }

    fn members_of_value(&self, TypeIn { ty, within }: TypeIn) -> Vec<Completion> {
        let head = self.terms.head(ty);
        if head == Head::Tuple {
            let part = |(index, &ty)| {
                Completion::bare(
                    format!("{index}"),
                    Kind::Field,
                    format!("{index}: {}", self.show(TypeIn { ty, within })),
                )
            };
            return self.terms.parts(ty).iter().enumerate().map(part).collect();
        }
        let is_method = |(_, meaning): &(&str, Meaning)| matches!(*meaning, Meaning::Item(Item::Function(id)) if self.items.function(id).has_receiver());
        let methods = self.members(Item::Type(head)).into_iter().filter(is_method);
        self.offer(self.fields(head).into_iter().chain(methods)).collect()
    }
}
