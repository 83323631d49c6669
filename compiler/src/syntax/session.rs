//! Loads texts of statements with the modules that they name: the code of `vm -e`, and the entries of a session.
//!
//! A session's entries are loaded again for each new one, always in the same order. So a module, a declaration and a
//! span each have the same number every time.

use std::path::{Path, PathBuf};

use bumpalo::Bump;
use foldhash::HashSet;

use super::ast::{Function, Import, Item, Name};
use super::imports::{Loaded, ModuleId, Progress, Search, normalise};
use super::lexer::tokenise;
use super::library;
use super::loader::Loader;
use super::statements::{self, Mixed};
use super::token::{Lexeme, Token};
use crate::diagnostic::Diagnostic;
use crate::source::{ModuleKind, Sources};

/// What traces call the statements of an entry.
const ENTRY_FUNCTION: &str = "entry";

#[derive(Clone, Copy)]
pub(crate) struct EntrySource<'e> {
    pub(crate) number: u32,
    pub(crate) text: &'e str,
    /// This gives the same answers each time that the entry is loaded.
    pub(crate) loader: &'e dyn Loader,
    /// The entry has failed, so later ones do not see its items.
    pub(crate) has_failed: bool,
}

pub(crate) struct LoadedEntry<'a> {
    pub(crate) module: ModuleId,
    pub(crate) number: u32,
    pub(crate) has_failed: bool,
    /// Every name that stands in the text.
    pub(crate) names: HashSet<&'a str>,
    /// The names of its items, and those that it imports.
    pub(crate) declared: Vec<&'a str>,
    /// Whether it has any items of its own.
    pub(crate) has_items: bool,
    pub(crate) statements: &'a Function<'a>,
}

/// A text of statements that has been parsed, and whose imports have been followed.
struct Statements<'a> {
    mixed: Mixed<'a>,
    names: HashSet<&'a str>,
    declared: Vec<&'a str>,
}

/// A file of a script, as it was when an entry imported it.
struct KnownFile {
    identity: PathBuf,
    module: ModuleId,
    content: Option<Vec<u8>>,
}

/// Returns the modules of a session, with each entry as one of them. Only the last entry's module has its statements.
pub(crate) fn load_session<'a, 'b>(
    arena: &'a Bump,
    entries: &[EntrySource<'b>],
    sources: &'b mut Sources,
) -> Result<(Loaded<'a>, Vec<LoadedEntry<'a>>), Vec<Diagnostic>> {
    let loader = entries.last().expect("there is an entry to compile").loader;
    let mut search = Search::new(arena, loader, sources, false);
    search.add_prelude();
    // A session has no root file, and so no `main` and no tests.
    search.add_module(None, ModuleKind::Script);
    let (mut loaded, mut taken, mut files) = (Vec::new(), HashSet::default(), Vec::new());
    for &EntrySource { number, text, loader, has_failed } in entries {
        search.loader = loader;
        let path = PathBuf::from(format!("<entry {number}>"));
        search.check_size(&path, text.len(), None).map_err(|error| vec![error])?;
        let module = search.add_module(None, ModuleKind::Script);
        let added = search.add_statements(module, normalise(text), &path, &taken, &mut files);
        let Some(Statements { mixed, names, declared }) = added else { break };
        taken.extend(declared.iter().filter(|_| !has_failed));
        let (has_items, statements) = (!mixed.items.is_empty(), mixed.function(arena, ENTRY_FUNCTION));
        loaded.push(LoadedEntry { module, number, has_failed, names, declared, has_items, statements });
    }
    let mut program = search.finish().unless_faulty()?;
    let last = loaded.last().expect("an entry that is not loaded leaves an error");
    // Like a test, the statements are a pausable function that no code can name.
    program.modules[last.module.0].items.push(Item::Test(last.statements));
    Ok((program, loaded))
}

impl<'a> Search<'a, '_> {
    /// Adds a root file whose statements are the body of `main`.
    pub(super) fn add_main(&mut self, id: ModuleId, text: String, path: &Path) {
        let added = self.add_statements(id, text, path, &HashSet::default(), &mut Vec::new());
        let Some(Statements { mut mixed, .. }) = added else { return };
        match mixed.items.iter().flat_map(declared_names).find(|name| name.text == "main") {
            Some(own) if mixed.has_statements() => {
                let error =
                    Diagnostic::error("the statements are `main`, so nothing else can have that name", own.span);
                self.errors.push(error.help("rename this, or move the statements into it"));
            }
            Some(_) => {}
            None => {
                mixed.drop_value(self.arena);
                self.modules[id.0].items.push(Item::Function(mixed.function(self.arena, "main")));
            }
        }
    }

    /// `taken` has the names that earlier entries have declared, which therefore do not mean standard modules.
    fn add_statements(
        &mut self,
        id: ModuleId,
        text: String,
        path: &Path,
        taken: &HashSet<&'a str>,
        files: &mut Vec<KnownFile>,
    ) -> Option<Statements<'a>> {
        let (in_arena, base) = self.add_source(id, text, path);
        let lexemes = tokenise(in_arena, base).map_err(|error| self.errors.push(error)).ok()?;
        let parsed = statements::parse(self.arena, in_arena, base, &lexemes);
        let mixed = parsed.map_err(|refusal| self.errors.extend(refusal.errors)).ok()?;
        let names = HashSet::from_iter(library::names(&lexemes, in_arena, base));
        self.names.extend(&names);

        let declared = Vec::from_iter(mixed.items.iter().flat_map(declared_names).map(|name| name.text));
        let mut items = mixed.items.clone();
        let mut seen = HashSet::default();
        for name in qualifiers(&lexemes, in_arena, base).filter(|name| seen.insert(name.text)) {
            let is_free = || !taken.contains(name.text) && !declared.contains(&name.text);
            if self.importable.offers_standard(ModuleKind::Script, name.text) && is_free() {
                let import = Import { target: name, is_path: false, alias: Some(name), names: &[] };
                items.push(Item::Import(self.arena.alloc(import)));
            }
        }
        let imports_file = items.iter().any(|item| matches!(item, Item::Import(import) if import.is_path));
        if imports_file {
            self.forget_changed(files);
        }
        self.follow_imports(id, &mut items, path);
        if imports_file {
            self.note_new(id, files);
        }
        self.modules[id.0].items = items;
        Some(Statements { mixed, names, declared })
    }

    /// Has the files that have been edited, and those that import them, loaded anew when they are next imported.
    fn forget_changed(&mut self, files: &mut Vec<KnownFile>) {
        let is_edited = |file: &&KnownFile| self.loader.read(&file.identity).ok() != file.content;
        let mut stale = HashSet::from_iter(files.iter().filter(is_edited).map(|file| file.module));
        while let Some(position) = files.iter().position(|file| {
            stale.contains(&file.module) || self.modules[file.module.0].imports.iter().any(|it| stale.contains(it))
        }) {
            let file = files.swap_remove(position);
            self.files.remove(&file.identity);
            stale.insert(file.module);
        }
    }

    /// Notes the files that have been loaded since a module was added.
    fn note_new(&self, since: ModuleId, files: &mut Vec<KnownFile>) {
        for (identity, progress) in &self.files {
            if let Progress::Loaded(module) = *progress
                && module.0 > since.0
            {
                files.push(KnownFile { identity: identity.clone(), module, content: self.loader.read(identity).ok() });
            }
        }
    }
}

fn declared_names<'a>(item: &Item<'a>) -> Vec<Name<'a>> {
    match *item {
        Item::Import(import) => import.alias.iter().chain(import.names).copied().collect(),
        Item::Constant(constant) => vec![constant.name],
        Item::Declaration(declaration) => vec![declaration.name],
        Item::Alias(alias) => vec![alias.name],
        Item::Function(function) => vec![function.name],
        Item::Impl(_) | Item::Test(_) => Vec::new(),
    }
}

/// Returns the names that stand where a module could: before a `.`, and not after one.
fn qualifiers<'a>(lexemes: &[Lexeme], text: &'a str, base: u32) -> impl Iterator<Item = Name<'a>> {
    lexemes.iter().enumerate().filter_map(move |(index, &Lexeme { token, span })| {
        let is_dot = |at: usize| lexemes.get(at).is_some_and(|lexeme| lexeme.token == Token::Dot);
        let is_qualifier = token == Token::Name && is_dot(index + 1) && !is_dot(index.wrapping_sub(1));
        is_qualifier.then(|| Name { text: &text[(span.start - base) as usize..(span.end - base) as usize], span })
    })
}
