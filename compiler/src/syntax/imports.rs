//! Finds, reads and parses the files of a program: the root, what it imports, and the prelude.

use std::borrow::Cow;
use std::io;
use std::path::{Component, Path, PathBuf};

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};

use super::ast::{Import, Item, Name};
use super::importable::{Importable, Lookup};
use super::lexer::tokenise;
use super::library::{self, Library};
use super::loader::{HostModule, LibraryFile, Loader};
use super::parser::parse;
use super::recovery::{Recovered, recover};
use super::token::Lexeme;
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_PROGRAM_BYTES, MAX_SOURCE_BYTES};
use crate::source::{ModuleKind, Sources, Span};
use crate::spelling::nearest;
use crate::stack::deeper;

/// An index into what [`load`] returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ModuleId(pub(crate) usize);

impl ModuleId {
    pub(crate) const PRELUDE: ModuleId = ModuleId(0);
    pub(crate) const ROOT: ModuleId = ModuleId(1);
}

pub(crate) struct Module<'a> {
    /// What stands before the names of its functions in a trace. The root and the prelude have none.
    pub(crate) name: Option<&'a str>,
    pub(crate) kind: ModuleKind,
    pub(crate) items: Vec<Item<'a>>,
    /// What each of its `import` items names, in order.
    pub(crate) imports: Vec<ModuleId>,
}

pub(crate) struct Loaded<'a> {
    /// The library's modules have yet to be given their items. An import that failed is left out of its module.
    pub(crate) modules: Vec<Module<'a>>,
    pub(crate) library: Library<'a>,
    /// The module of each file of the sources.
    pub(crate) owners: Vec<ModuleId>,
    pub(crate) errors: Vec<Diagnostic>,
    /// The code that was [mended](super::recover).
    pub(crate) guesses: Vec<Span>,
    /// The mended tokens of the root.
    pub(crate) root_lexemes: Vec<Lexeme>,
    pub(crate) failed_imports: Vec<&'a Import<'a>>,
}

/// Every module of the program, or why some file cannot be read or parsed. The library's modules have yet to be given their items.
pub(crate) fn load<'a>(
    arena: &'a Bump,
    root: &Path,
    loader: &dyn Loader,
    sources: &mut Sources,
) -> Result<Loaded<'a>, Vec<Diagnostic>> {
    search(arena, root, loader, sources, false).unless_faulty()
}

/// Goes on after errors, for an editor. Only a root that cannot be read has no module.
pub(crate) fn load_recovering<'a>(
    arena: &'a Bump,
    root: &Path,
    loader: &dyn Loader,
    sources: &mut Sources,
) -> Loaded<'a> {
    search(arena, root, loader, sources, true)
}

fn search<'a>(arena: &'a Bump, root: &Path, loader: &dyn Loader, sources: &mut Sources, recovers: bool) -> Loaded<'a> {
    let mut search = Search::new(arena, loader, sources, recovers);
    search.script(root, None);
    search.add_prelude();
    search.finish()
}

impl<'a> Loaded<'a> {
    pub(super) fn unless_faulty(mut self) -> Result<Loaded<'a>, Vec<Diagnostic>> {
        Diagnostic::arrange(&mut self.errors);
        if self.errors.is_empty() { Ok(self) } else { Err(self.errors) }
    }
}

pub(super) struct Search<'a, 'b> {
    pub(super) arena: &'a Bump,
    pub(super) loader: &'b dyn Loader,
    pub(super) importable: Importable<'b>,
    pub(super) sources: &'b mut Sources,
    pub(super) modules: Vec<Module<'a>>,
    /// The script's files, by identity.
    pub(super) files: HashMap<PathBuf, Progress>,
    host: HashMap<&'b str, Progress>,
    standard: HashMap<&'static str, ModuleId>,
    pub(super) names: HashSet<&'a str>,
    library_files: Vec<library::File>,
    owners: Vec<ModuleId>,
    pub(super) errors: Vec<Diagnostic>,
    /// Whether a file that does not parse still gets items.
    recovers: bool,
    root_lexemes: Vec<Lexeme>,
    guesses: Vec<Span>,
    failed_imports: Vec<&'a Import<'a>>,
}

#[derive(Clone, Copy)]
pub(super) enum Progress {
    /// The module's imports are being followed, so to meet it again is a cycle.
    Loading,
    Loaded(ModuleId),
    /// The file cannot be read, which has been reported.
    Unreadable,
}

impl<'a, 'b> Search<'a, 'b> {
    /// The search starts with the prelude's module, which has yet to be given its files.
    pub(super) fn new(arena: &'a Bump, loader: &'b dyn Loader, sources: &'b mut Sources, recovers: bool) -> Self {
        let mut search = Search {
            arena,
            loader,
            importable: Importable::new(loader),
            sources,
            modules: Vec::new(),
            files: HashMap::default(),
            host: HashMap::default(),
            standard: HashMap::default(),
            names: HashSet::default(),
            library_files: Vec::new(),
            errors: Vec::new(),
            recovers,
            owners: Vec::new(),
            root_lexemes: Vec::new(),
            guesses: Vec::new(),
            failed_imports: Vec::new(),
        };
        search.add_module(None, ModuleKind::Library);
        search
    }

    pub(super) fn add_prelude(&mut self) {
        for file in self.loader.prelude() {
            self.add_library_file(ModuleId::PRELUDE, file);
        }
    }

    pub(super) fn finish(self) -> Loaded<'a> {
        let Search { modules, library_files, names, errors, guesses, root_lexemes, failed_imports, owners, .. } = self;
        Loaded {
            modules,
            library: Library { files: library_files, names },
            errors,
            guesses,
            root_lexemes,
            failed_imports,
            owners,
        }
    }

    pub(super) fn add_module(&mut self, name: Option<&'a str>, kind: ModuleKind) -> ModuleId {
        self.modules.push(Module { name, kind, items: Vec::new(), imports: Vec::new() });
        ModuleId(self.modules.len() - 1)
    }

    fn script(&mut self, path: &Path, import: Option<&Import<'a>>) -> Option<ModuleId> {
        let place = import.map(|import| import.target.span);
        // A pipe has no canonical path, and a file that is missing is reported when it is read.
        let identity = self.loader.identify(path).unwrap_or_else(|_| path.to_owned());
        match self.files.get(&identity) {
            Some(Progress::Loaded(id)) => return Some(*id),
            Some(Progress::Loading) => {
                let error = error_at(place, format!("importing `{}` makes a cycle", path.display()));
                self.errors.push(error.help("move what the files share to one that imports neither"));
                return None;
            }
            Some(Progress::Unreadable) => return None,
            None => {}
        }
        self.files.insert(identity.clone(), Progress::Unreadable);
        let text = self.read(path, place).map_err(|error| self.errors.push(error)).ok()?;
        let stem = import.and(path.file_stem()).map(|stem| &*self.arena.alloc_str(&stem.to_string_lossy()));
        let id = self.add_module(stem, ModuleKind::Script);
        self.files.insert(identity.clone(), Progress::Loading);
        if import.is_none() && self.loader.root_has_statements() {
            self.add_main(id, text, path);
        } else {
            self.add_text(id, text, path);
        }
        self.files.insert(identity, Progress::Loaded(id));
        Some(id)
    }

    /// An import is relative to the path that named its file. Where nothing stands there and that path is a symbolic
    /// link, it is relative to the file that the link leads to.
    fn resolve(&self, importer: &Path, target: &str) -> PathBuf {
        let beside = |file: &Path| -> PathBuf {
            let path = file.parent().unwrap_or(Path::new("")).join(target);
            path.components().filter(|&part| part != Component::CurDir).collect()
        };
        let Ok(real) = self.loader.identify(importer) else { return beside(importer) };
        // A link can have the name of a file that its script imports.
        let is_there = self.loader.identify(&beside(importer)).is_ok_and(|found| found != real);
        let folder = self.loader.identify(&importer.with_file_name("."));
        let is_elsewhere = folder.is_ok_and(|folder| real.parent() != Some(&folder));
        beside(if is_elsewhere && !is_there { &real } else { importer })
    }

    fn read(&mut self, path: &Path, place: Option<Span>) -> Result<String, Diagnostic> {
        let shown = path.display();
        let bytes = self.loader.read(path);
        let bytes = bytes.map_err(|error| error_at(place, format!("cannot read {shown}: {}", cause(&error))))?;
        self.check_size(path, bytes.len(), place)?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
            error_at(place, format!("{shown}:{line}: the file is not valid UTF-8")).help("save it as UTF-8")
        })?;
        Ok(normalise(&text))
    }

    pub(super) fn check_size(&self, path: &Path, bytes: usize, place: Option<Span>) -> Result<(), Diagnostic> {
        let shown = path.display();
        if bytes > MAX_SOURCE_BYTES {
            let limit = MAX_SOURCE_BYTES >> 20;
            return Err(error_at(place, format!("{shown} is larger than the limit of {limit} MiB for a source file")));
        }
        if self.sources.size() as usize + bytes > MAX_PROGRAM_BYTES {
            let limit = MAX_PROGRAM_BYTES >> 20;
            return Err(error_at(place, format!("{shown} takes the program past the limit of {limit} MiB of source")));
        }
        Ok(())
    }

    fn import(&mut self, importer: ModuleKind, file: &Path, import: &Import<'a>) -> Option<ModuleId> {
        let Name { text: target, span } = import.target;
        let error = if !import.is_path {
            match self.importable.look_up(importer, target) {
                Lookup::Host(module) => return self.host_module(module, span),
                Lookup::Standard(files) => return Some(self.standard_module(files)),
                Lookup::Refused => Diagnostic::error(format!("the host does not allow the module `{target}`"), span)
                    .help(self.list_modules(importer)),
                Lookup::Missing => self.missing_module(importer, import.target),
            }
        } else if importer == ModuleKind::Host {
            Diagnostic::error("a host module cannot import a file", span)
                .help("it can import standard modules and other host modules, by name")
        } else {
            return self.script(&self.resolve(file, target), Some(import));
        };
        self.errors.push(error);
        None
    }

    fn missing_module(&self, importer: ModuleKind, Name { text: name, span }: Name<'_>) -> Diagnostic {
        let help = match nearest(name, self.importable.names(importer)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => self.list_modules(importer),
        };
        let sought = if self.importable.is_standard() { "standard module" } else { "module" };
        let as_file = format!("for a file, write `import \"./{name}.kl\" as {name};`");
        Diagnostic::error(format!("there is no {sought} `{name}`"), span)
            .help(help)
            .maybe_help((importer == ModuleKind::Script).then_some(as_file))
    }

    fn list_modules(&self, importer: ModuleKind) -> String {
        let names = self.importable.names(importer).join(", ");
        if self.importable.is_standard() {
            format!("the standard modules are {names}")
        } else if names.is_empty() {
            "no modules are available".into()
        } else {
            format!("the available modules are {names}")
        }
    }

    fn host_module(&mut self, module: &'b HostModule, place: Span) -> Option<ModuleId> {
        let name = module.name.as_str();
        match self.host.get(name) {
            Some(Progress::Loaded(id)) => return Some(*id),
            Some(Progress::Loading) => {
                let error = Diagnostic::error(format!("importing the host module `{name}` makes a cycle"), place);
                self.errors.push(error.help("move what the modules share to one that imports neither"));
                return None;
            }
            Some(Progress::Unreadable) | None => {}
        }
        let path = PathBuf::from(format!("<host>/{name}.kl"));
        if let Err(error) = self.check_size(&path, module.text.len(), Some(place)) {
            self.errors.push(error);
            return None;
        }
        let id = self.add_module(Some(self.arena.alloc_str(name)), ModuleKind::Host);
        self.host.insert(name, Progress::Loading);
        self.add_text(id, normalise(&module.text), &path);
        self.host.insert(name, Progress::Loaded(id));
        Some(id)
    }

    fn standard_module(&mut self, files: &[LibraryFile]) -> ModuleId {
        let name = files[0].module();
        if let Some(&id) = self.standard.get(name) {
            return id;
        }
        let id = self.add_module(Some(name), ModuleKind::Library);
        self.standard.insert(name, id);
        for file in files {
            let imports = self.add_library_file(id, file).imports(self.arena);
            let mut imports = imports.map_err(|errors| self.errors.extend(errors)).unwrap_or_default();
            self.follow_imports(id, &mut imports, Path::new(""));
        }
        id
    }

    /// Adds the text of a script's file or of a host module.
    fn add_text(&mut self, id: ModuleId, text: String, path: &Path) {
        let (in_arena, base) = self.add_source(id, text, path);
        self.add_items(id, in_arena, base, path);
    }

    /// Adds a module's text to the sources. Returns its copy in the arena, and the offset of its first byte.
    pub(super) fn add_source(&mut self, id: ModuleId, text: String, path: &Path) -> (&'a str, u32) {
        let in_arena = self.arena.alloc_str(&text);
        let base = self.sources.add(path.display().to_string(), text.into(), false);
        self.owners.push(id);
        (in_arena, base)
    }

    fn add_library_file(&mut self, module: ModuleId, &LibraryFile { name, text }: &LibraryFile) -> library::File {
        let base = self.sources.add(format!("<library>/{name}.kl"), Cow::Borrowed(text), true);
        let file = library::File { module, text, base };
        self.library_files.push(file);
        self.owners.push(module);
        file
    }

    fn add_items(&mut self, id: ModuleId, text: &'a str, base: u32, file: &Path) {
        let mut items =
            if self.recovers { self.recovered_items(id, text, base) } else { self.parsed_items(text, base) };
        self.follow_imports(id, &mut items, file);
        self.modules[id.0].items = items;
    }

    fn parsed_items(&mut self, text: &'a str, base: u32) -> Vec<Item<'a>> {
        let parsed = tokenise(text, base).map_err(|error| vec![error]).and_then(|lexemes| {
            self.names.extend(library::names(&lexemes, text, base));
            parse(self.arena, text, base, lexemes)
        });
        parsed.map_err(|errors| self.errors.extend(errors)).unwrap_or_default()
    }

    /// An editor has the whole library parsed, so the names in the file are not needed.
    fn recovered_items(&mut self, id: ModuleId, text: &'a str, base: u32) -> Vec<Item<'a>> {
        let Recovered { items, lexemes, guesses, errors } = recover(self.arena, text, base);
        self.errors.extend(errors);
        self.guesses.extend(guesses);
        if id == ModuleId::ROOT {
            self.root_lexemes = lexemes;
        }
        items
    }

    pub(super) fn follow_imports(&mut self, id: ModuleId, items: &mut Vec<Item<'a>>, file: &Path) {
        items.retain(|item| {
            let Item::Import(import) = *item else { return true };
            let target = deeper(|| self.import(self.modules[id.0].kind, file, import));
            match target {
                Some(target) => self.modules[id.0].imports.push(target),
                None => self.failed_imports.push(import),
            }
            target.is_some()
        });
    }
}

/// Returns the text without a byte order mark, and with a line feed for each line end.
pub fn normalise(text: &str) -> String {
    text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n")
}

fn error_at(place: Option<Span>, message: String) -> Diagnostic {
    match place {
        Some(span) => Diagnostic::error(message, span),
        None => Diagnostic::unplaced(message),
    }
}

fn cause(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "no such file".into(),
        io::ErrorKind::IsADirectory => "it is a directory".into(),
        _ => error.to_string(),
    }
}
