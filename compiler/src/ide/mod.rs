//! Answers the questions of an editor, and of `vm doc`, from the compiler's own parser and checker.
//!
//! Nothing is incremental: each [`Analysis`] checks the whole program, with [mended](crate::syntax::recover) syntax and an
//! [index](crate::check::environment::index) of names. Nothing here knows the protocol of an editor. An offset counts
//! the bytes of a file's [normalised](normalise) text.

mod calls;
mod completion;
mod describe;
mod manual;
mod names;
mod outline;
mod pauses;
mod problems;
mod prompt;

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bumpalo::Bump;

pub use self::calls::Call;
pub use self::completion::Completion;
pub use self::describe::{Description, Kind};
pub use self::names::{Bindings, Reference, Symbol};
pub use self::outline::{Heading, outline};
pub use self::pauses::PauseSite;
pub use self::problems::{Depth, Problem};
pub(crate) use self::prompt::{chain_at_end, complete_entry};
use crate::check::environment::index::{Index, Meaning};
use crate::check::environment::items::Items;
use crate::check::environment::session::SessionScope;
use crate::check::environment::terms::Terms;
use crate::diagnostic::Diagnostic;
use crate::pipeline::Request;
use crate::source::{Sources, Span};
pub use crate::syntax::normalise;
use crate::syntax::{Extent, Loaded, ModuleId};
use crate::{check, stack, syntax, tree};

/// What the questions will be about.
#[derive(Clone, Copy, Default)]
pub struct Focus<'a> {
    /// A file of the library, by its path in messages, in place of the root. The root must import its module.
    pub library_file: Option<&'a Path>,
    /// The offset for [`Analysis::completions`].
    pub cursor: Option<usize>,
}

/// A checked program, with or without errors.
pub struct Analysis<'a> {
    request: &'a Request<'a>,
    sources: &'a Sources,
    loaded: &'a Loaded<'a>,
    /// The identity of each file of the sources.
    paths: Vec<PathBuf>,
    items: Items<'a>,
    terms: Terms,
    index: Index,
    /// Each name in the script's files and in the focus, in order.
    occurrences: Vec<(Span, Meaning)>,
    /// The checker's errors.
    errors: Vec<Diagnostic>,
    /// The program without the bodies that have errors, unless it cannot be lowered even so.
    tree: Option<tree::Program>,
    pause_sites: OnceCell<Vec<PauseSite>>,
}

/// A range of bytes in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileRange {
    /// The identity that the loader gives a script's file, or a path that starts with `<library>`.
    pub path: PathBuf,
    pub start: usize,
    pub end: usize,
}

/// Checks a program, and lends the result to `ask`. It fails only if the root cannot be read.
pub fn analyse<R>(request: &Request<'_>, focus: Focus<'_>, ask: impl FnOnce(&Analysis<'_>) -> R) -> Result<R, String> {
    stack::on_segment(request.new_stack, || {
        let (arena, mut sources) = (Bump::new(), Sources::default());
        let mut loaded = syntax::load_recovering(&arena, request.root, request.loader, &mut sources);
        let first_message = |errors: &[Diagnostic]| errors.first().map_or("", Diagnostic::message).to_owned();
        loaded.library.parse(&arena, Extent::Whole, &mut loaded.modules).map_err(|errors| first_message(&errors))?;
        let analysis = Analysis::new(&arena, request, &sources, &loaded, focus, SessionScope::default());
        Ok(ask(&analysis.ok_or_else(|| first_message(&loaded.errors))?))
    })
}

impl<'a> Analysis<'a> {
    fn new(
        arena: &'a Bump,
        request: &'a Request<'a>,
        sources: &'a Sources,
        loaded: &'a Loaded<'a>,
        focus: Focus<'_>,
        session: SessionScope<'a>,
    ) -> Option<Analysis<'a>> {
        let identify = |file: &crate::source::File| match Path::new(&file.path) {
            path if file.in_library => path.into(),
            path => request.loader.identify(path).unwrap_or_else(|_| path.into()),
        };
        let paths = Vec::from_iter(sources.files().iter().map(identify));
        let root = session.loaded.last().map_or(ModuleId::ROOT, |entry| entry.module);
        let file = match focus.library_file {
            Some(wanted) => paths.iter().position(|path| path == wanted)?,
            None => loaded.owners.iter().position(|&owner| owner == root)?,
        };
        let file = sources.files()[file].span();
        let cursor = focus.cursor.map(|cursor| file.start + cursor as u32);
        let mut items = Items::with_index(Index::new(file, cursor));
        items.session = session;
        let (mut terms, mut errors) = (Terms::new(), Vec::new());
        let tree =
            check::check_modules(arena, &loaded.modules, request.loader, sources, &mut items, &mut terms, &mut errors);
        let index = items.index.as_ref().map(RefCell::take)?;
        let mut analysis = Analysis {
            request,
            sources,
            loaded,
            paths,
            items,
            terms,
            index,
            occurrences: Vec::new(),
            errors,
            tree: None,
            pause_sites: OnceCell::new(),
        };
        analysis.occurrences = analysis.list_occurrences();
        analysis.tree = tree.and_then(|tree| analysis.without_faulty_bodies(tree));
        Some(analysis)
    }

    /// Returns the path of the focus, as a [`FileRange`] has it.
    pub fn path(&self) -> &Path {
        &self.paths[self.sources.file_number(self.index.focus)]
    }

    /// Returns the text of the focus.
    pub fn text(&self) -> &str {
        self.sources.text(self.index.focus)
    }

    /// Returns the path and the text of each file of the program.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.paths.iter().zip(self.sources.files()).map(|(path, file)| (path.as_path(), &*file.text))
    }

    fn module_at(&self, span: Span) -> ModuleId {
        self.loaded.owners[self.sources.file_number(span)]
    }

    /// Returns the module of the focus.
    fn module(&self) -> ModuleId {
        self.module_at(self.index.focus)
    }

    fn place(&self, span: Span) -> FileRange {
        let file = self.sources.file(span).span();
        let [start, end] = [span.start, span.end].map(|offset| (offset.min(file.end) - file.start) as usize);
        FileRange { path: self.paths[self.sources.file_number(span)].clone(), start, end }
    }

    /// Turns an offset in the focus into one in the program.
    fn absolute(&self, offset: usize) -> u32 {
        self.index.focus.start + offset as u32
    }

    /// Returns the bytes of a span, if it is in the focus.
    fn in_focus(&self, span: Span) -> Option<Range<usize>> {
        let focus = self.index.focus;
        let relative = |offset: u32| (offset.min(focus.end) - focus.start) as usize;
        focus.touches(span.start).then(|| relative(span.start)..relative(span.end))
    }
}
