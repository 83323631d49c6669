//! What the name at a place means, where that is declared, and where else it is used.

use std::ops::Range;

use foldhash::HashMap;

use super::{Analysis, Description, FileRange};
use crate::check::environment::index::Meaning;
use crate::check::environment::items::{Item, Role};
use crate::check::environment::terms::Head;
use crate::source::Span;
use crate::syntax::ast::{self, Name, Shape};
use crate::syntax::{Token, tokenise};
use crate::tree::{DeclarationId, FunctionId};

/// What a name at a cursor stands for.
pub struct Symbol {
    /// The name at the cursor.
    pub bytes: Range<usize>,
    pub declaration: FileRange,
    /// Whether a file that imports the declaration's file can name it.
    pub is_exported: bool,
    /// Why it cannot be renamed, if it cannot.
    pub refusal: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub place: FileRange,
    /// The `x` in `Point(x)` names a field and a variable, so a new name for either needs the old one before or after it.
    pub before: String,
    pub after: String,
}

/// What the names of a program mean, in a form that does not depend on how they are spelled.
pub struct Bindings {
    errors: usize,
    /// For each name in order, a number that it shares with the names that mean the same.
    numbers: Vec<usize>,
}

impl Bindings {
    pub fn keep_the_meaning_of(&self, before: &Bindings) -> bool {
        self.errors <= before.errors && self.numbers == before.numbers
    }
}

impl Reference {
    /// Returns the text that takes its place.
    pub fn renamed(&self, name: &str) -> String {
        format!("{}{name}{}", self.before, self.after)
    }
}

impl Symbol {
    /// Whether the lexer takes the text for one name.
    pub fn is_name(text: &str) -> bool {
        let whole = Span::new(0, text.len() as u32);
        matches!(tokenise(text, 0).as_deref(), Ok([only]) if only.token == Token::Name && only.span == whole)
    }
}

impl<'a> Analysis<'a> {
    /// Returns the name at an offset, and what it means.
    pub fn hover(&self, offset: usize) -> Option<(Range<usize>, Description)> {
        let (span, meaning) = self.occurrence_at(self.absolute(offset))?;
        Some((self.in_focus(span)?, self.describe(meaning, self.index.field_types.get(&span).copied())))
    }

    /// The definition of a module is the start of its file, and that of a built-in type is its `impl`.
    pub fn definition(&self, offset: usize) -> Option<FileRange> {
        let (span, meaning) = self.occurrence_at(self.absolute(offset))?;
        let definition = match meaning {
            Meaning::Item(Item::Module(module)) => {
                let start = self.files_of(module).next()?.start;
                Span::new(start, start)
            }
            _ => self.declared_name(meaning).map(|name| name.span).or_else(|| self.impl_of(self.sources.text(span)))?,
        };
        Some(self.place(definition))
    }

    pub fn symbol(&self, offset: usize) -> Option<Symbol> {
        let (span, meaning) = self.occurrence_at(self.absolute(offset))?;
        let (name, declaration) = (self.sources.text(span), self.declaration(span, meaning)?);
        let is_import_of =
            |item: &ast::Item<'_>| matches!(item, ast::Item::Import(it) if it.target.span == declaration);
        let is_in_library = self.sources.file(declaration).in_library;
        let refusal = match name {
            _ if is_in_library => Some(format!("`{name}` is a part of the standard library")),
            "main" if matches!(meaning, Meaning::Item(Item::Function(id)) if self.items.function(id).name == name) => {
                Some("a program starts at `main`".into())
            }
            "self" => Some("`self` is a keyword".into()),
            _ if self.loaded.modules[self.module().0].items.iter().any(is_import_of) => {
                Some(format!("to give the module another name, write `import {name} as other;`"))
            }
            _ => None,
        };
        let is_label =
            |parameter: &ast::Parameter<'_>| parameter.name.span == declaration && parameter.default.is_some();
        let is_exported = match meaning {
            Meaning::Variable(_) => self.items.functions.iter().any(|it| it.syntax.parameters.iter().any(is_label)),
            Meaning::Item(Item::Module(_)) | Meaning::TypeParameter(_) | Meaning::Loop(_) => false,
            _ => !is_in_library,
        };
        Some(Symbol { bytes: self.in_focus(span)?, declaration: self.place(declaration), is_exported, refusal })
    }

    /// Returns the uses of a declaration in this program, and the declaration itself. It may be from another analysis.
    pub fn references(&self, declaration: &FileRange) -> Vec<Reference> {
        let Some(file) = self.paths.iter().position(|path| *path == declaration.path) else { return Vec::new() };
        let base = self.sources.files()[file].span().start;
        let declared = Span::new(base + declaration.start as u32, base + declaration.end as u32);
        let reference = |&(span, meaning): &(Span, Meaning)| {
            let is_shorthand = self.index.fields.contains_key(&span) && self.index.names.contains_key(&span);
            let old = self.sources.text(span);
            let (before, after) = match meaning {
                _ if !is_shorthand => (String::new(), String::new()),
                Meaning::Field { .. } => (String::new(), format!(": {old}")),
                _ => (format!("{old}: "), String::new()),
            };
            Reference { place: self.place(span), before, after }
        };
        let is_use = |&&(span, meaning): &&(Span, Meaning)| self.declaration(span, meaning) == Some(declared);
        self.occurrences.iter().filter(is_use).map(reference).collect()
    }

    /// Returns the file and the line of a word with this spelling whose meaning an error has hidden, if there is one.
    pub fn unknown_use(&self, name: &str) -> Option<String> {
        if self.is_sound() {
            return None;
        }
        let is_unknown = |span: &Span| self.sources.text(*span) == name && self.occurrence_at(span.start).is_none();
        let mut scripts = self.sources.files().iter().filter(|file| !file.in_library && file.text.contains(name));
        let span = scripts.find_map(|file| match tokenise(&file.text, file.span().start) {
            Ok(lexemes) => lexemes.iter().map(|lexeme| lexeme.span).find(is_unknown),
            Err(error) => error.span(),
        })?;
        Some(format!("{}:{}", self.place(span).path.file_name()?.display(), self.sources.locate(span).line))
    }

    pub fn bindings(&self) -> Bindings {
        let mut numbers = HashMap::default();
        let number = |&(_, meaning): &(Span, Meaning)| {
            let next = numbers.len();
            *numbers.entry(meaning).or_insert(next)
        };
        Bindings { errors: self.errors.len(), numbers: self.occurrences.iter().map(number).collect() }
    }

    /// Where one name is both a field and a variable, this is the variable.
    pub(super) fn occurrence_at(&self, offset: u32) -> Option<(Span, Meaning)> {
        let before = &self.occurrences[..self.occurrences.partition_point(|(span, _)| span.start <= offset)];
        before.last().copied().filter(|(span, _)| span.touches(offset))
    }

    /// A module is declared by the name that the file of the use has given it.
    fn declaration(&self, used: Span, meaning: Meaning) -> Option<Span> {
        let Meaning::Item(module @ Item::Module(_)) = meaning else { return Some(self.declared_name(meaning)?.span) };
        let entry = self.items.modules[self.module_at(used).0].entries.get(self.sources.text(used))?;
        (entry.item == module).then_some(entry.span)
    }

    /// Returns nothing for a module, a built-in type and a field without a name.
    pub(super) fn declared_name(&self, meaning: Meaning) -> Option<Name<'a>> {
        let name = match meaning {
            Meaning::Variable(span) | Meaning::TypeParameter(span) | Meaning::Loop(span) => {
                Name { text: self.sources.text(span), span }
            }
            Meaning::Field { owner, variant, index } => {
                self.items.declaration(owner).syntax.fields(variant)[index as usize].name
            }
            Meaning::Item(Item::Function(id) | Item::Constant(id)) => self.items.function(id).syntax.name,
            Meaning::Item(Item::Type(Head::Declared(id))) => self.items.declaration(id).syntax.name,
            Meaning::Item(Item::Alias(index)) => self.items.aliases[index].syntax.name,
            Meaning::Item(Item::Variant(id, variant)) => self.variants(id)[variant as usize].name,
            Meaning::Item(Item::Type(_) | Item::Module(_)) => return None,
        };
        (!name.text.is_empty()).then_some(name)
    }

    pub(super) fn variants(&self, id: DeclarationId) -> &'a [ast::Variant<'a>] {
        if let Shape::Enum(variants) = self.items.declaration(id).syntax.shape { variants } else { &[] }
    }

    fn impl_of(&self, built_in: &str) -> Option<Span> {
        self.loaded.modules[crate::syntax::ModuleId::PRELUDE.0].items.iter().find_map(|item| match item {
            ast::Item::Impl(block) if block.name.text == built_in => Some(block.name.span),
            _ => None,
        })
    }

    pub(super) fn list_occurrences(&self) -> Vec<(Span, Meaning)> {
        let declared = self.all_declared().into_iter().filter_map(|it| Some((self.declared_name(it)?.span, it)));
        let used = self.index.fields.iter().chain(&self.index.names).map(|(&span, &meaning)| (span, meaning));
        let is_shown = |span: Span| !self.sources.file(span).in_library || self.index.focus.touches(span.start);
        let mut occurrences = Vec::from_iter(declared.chain(used).filter(|it| it.0.start < it.0.end && is_shown(it.0)));
        for (span, _) in &mut occurrences {
            *span = self.without_parentheses(*span);
        }
        occurrences.sort_unstable_by_key(|(span, meaning)| (span.start, !matches!(meaning, Meaning::Field { .. })));
        occurrences
    }

    /// The span of the expression `(name)` has its parentheses.
    fn without_parentheses(&self, span: Span) -> Span {
        let text = self.sources.text(span);
        let lexemes = if text.starts_with('(') { tokenise(text, span.start).unwrap_or_default() } else { Vec::new() };
        lexemes.iter().find(|lexeme| lexeme.token != Token::OpenParen).map_or(span, |name| name.span)
    }

    /// Returns every item, method, variant and field of the program.
    fn all_declared(&self) -> Vec<Meaning> {
        let mut all = Vec::new();
        for (id, header) in (0..).map(FunctionId).zip(&self.items.functions) {
            let is_test = self.sources.text(header.syntax.name.span).starts_with('"');
            match header.role {
                Role::Function if !is_test => all.push(Meaning::Item(Item::Function(id))),
                Role::Constant => all.push(Meaning::Item(Item::Constant(id))),
                _ => {}
            }
        }
        all.extend((0..self.items.aliases.len()).map(|index| Meaning::Item(Item::Alias(index))));
        for (owner, declared) in (0..).map(DeclarationId).zip(&self.items.declarations) {
            all.push(Meaning::Item(Item::Type(Head::Declared(owner))));
            let variants = self.variants(owner).len() as u32;
            all.extend((0..variants).map(|variant| Meaning::Item(Item::Variant(owner, variant))));
            for variant in 0..if let Shape::Enum(_) = declared.syntax.shape { variants } else { 1 } {
                let fields = 0..declared.syntax.fields(variant).len() as u32;
                all.extend(fields.map(|index| Meaning::Field { owner, variant, index }));
            }
        }
        all
    }
}
