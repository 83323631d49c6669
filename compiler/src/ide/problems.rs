//! Chooses the errors and warnings that an editor shows for one file.

use std::ops::Range;

use foldhash::HashSet;

use super::{Analysis, FileRange};
use crate::check::environment::index::Meaning;
use crate::check::environment::items::Item;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast;
use crate::{check, optimise, pipeline, tree};

/// The last stage that is asked for its problems.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Checker,
    /// This adds the limits of lowering and the warnings about copies, and more than doubles the time.
    Optimiser,
}

pub struct Problem {
    pub is_error: bool,
    pub bytes: Range<usize>,
    /// What is wrong, and on further lines what to try.
    pub message: String,
    pub related: Vec<(FileRange, String)>,
}

impl Analysis<'_> {
    /// Returns the problems of the focus, in order. As in `vm check`, there are warnings only if there is no error.
    pub fn problems(&self, depth: Depth) -> Vec<Problem> {
        let lost_names = self.lost_names();
        let is_consequence = |error: &&Diagnostic| {
            error.span().is_some_and(|span| {
                self.loaded.guesses.iter().any(|guess| guess.start <= span.end && span.start <= guess.end)
                    || self.is_use_of(span, &lost_names)
            })
        };
        let mut all =
            Vec::from_iter(self.loaded.errors.iter().chain(self.errors.iter().filter(|it| !is_consequence(it))));
        let later = self.tree.as_ref().filter(|_| self.is_sound()).map(|tree| self.later_diagnostics(tree, depth));
        all.extend(later.iter().flatten());
        let mut problems = Vec::from_iter(all.iter().filter_map(|diagnostic| self.problem(diagnostic)));
        problems.extend(self.problem_in_import(&all));
        problems.sort_by_key(|problem| problem.bytes.start);
        problems.dedup_by_key(|problem| problem.bytes.start);
        problems
    }

    /// Whether the parser and the checker have found no error.
    pub fn is_sound(&self) -> bool {
        self.loaded.errors.is_empty() && self.errors.is_empty()
    }

    /// Returns the size of the script's own files.
    pub fn script_bytes(&self) -> usize {
        self.sources.files().iter().filter(|file| !file.in_library).map(|file| file.text.len()).sum()
    }

    fn later_diagnostics(&self, tree: &tree::Program, depth: Depth) -> Vec<Diagnostic> {
        let mut found = check::warnings(tree);
        if depth == Depth::Optimiser {
            match pipeline::lower(tree, self.request) {
                Ok(mut program) => found.extend(optimise::optimise(&mut program, self.request.natives)),
                Err(error) => found = vec![error],
            }
        }
        found
    }

    fn problem(&self, diagnostic: &Diagnostic) -> Option<Problem> {
        let mut marks = diagnostic.marks();
        let (span, label) = marks.next()?;
        let mut bytes = self.in_focus(span)?;
        // An editor would underline every line of a block.
        let text = self.text();
        bytes.end = text[bytes.start..]
            .bytes()
            .take(bytes.len())
            .position(|byte| byte == b'\n')
            .map_or(bytes.end, |end| bytes.start + end);
        let mut message = diagnostic.message().to_owned();
        message.extend((!label.is_empty()).then(|| format!("\n{label}")));
        message.extend(diagnostic.help_lines().iter().map(|help| format!("\nhelp: {help}")));
        let related = marks.map(|(span, label)| (self.place(span), label.into())).collect();
        Some(Problem { is_error: diagnostic.is_error(), bytes, message, related })
    }

    /// The first error in another file is shown at the import that leads there, since it stops this file too.
    fn problem_in_import(&self, all: &[&Diagnostic]) -> Option<Problem> {
        let elsewhere = all.iter().filter(|it| it.is_error()).filter_map(|it| Some((it.span()?, it.message())));
        let (span, message) =
            elsewhere.filter(|&(span, _)| self.in_focus(span).is_none()).min_by_key(|it| it.0.start)?;
        // Modules are numbered as they are first met, so the last import at or below a module's number has led to it.
        let culprit = self.module_at(span).0;
        let paths = self.imports().filter_map(|import| match self.index.names.get(&import.target.span)? {
            Meaning::Item(Item::Module(module)) if module.0 <= culprit => Some((module.0, import.target.span)),
            _ => None,
        });
        let bytes = paths.max_by_key(|&(module, _)| module).and_then(|(_, path)| self.in_focus(path)).unwrap_or(0..0);
        let (place, line) = (self.place(span), self.sources.locate(span).line);
        let file = place.path.file_name().unwrap_or_default().display();
        let summary = format!("{file}:{line} has an error: {message}");
        Some(Problem { is_error: true, bytes, message: summary, related: vec![(place, message.into())] })
    }

    fn imports(&self) -> impl Iterator<Item = &ast::Import<'_>> {
        let items = self.loaded.modules[self.module().0].items.iter();
        items.filter_map(|item| if let ast::Item::Import(import) = item { Some(*import) } else { None })
    }

    /// Returns the names that an import should have brought in, and has not.
    fn lost_names(&self) -> HashSet<&str> {
        let failed =
            self.loaded.failed_imports.iter().copied().filter(|it| self.index.focus.touches(it.target.span.start));
        let names = failed.chain(self.imports()).flat_map(|import| import.alias.iter().chain(import.names));
        let entries = &self.items.modules[self.module().0].entries;
        names.map(|name| name.text).filter(|name| !entries.contains_key(name)).collect()
    }

    /// Whether a span starts with one of the names, and is not in an import itself.
    fn is_use_of(&self, span: Span, names: &HashSet<&str>) -> bool {
        let Some(bytes) = self.in_focus(span).filter(|_| !names.is_empty()) else { return false };
        let text = &self.text()[bytes.start..];
        let first = text.split(|next: char| !next.is_alphanumeric() && next != '_').next().unwrap_or_default();
        names.contains(first) && !self.imports().flat_map(|import| import.names).any(|name| name.span == span)
    }
}
