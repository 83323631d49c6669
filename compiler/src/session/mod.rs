//! Compiles the entries of a session, each to an [increment](crate::bytecode::Increment).
//!
//! Between entries the compiler keeps only the text of those that declare or load something, the types of the variables,
//! and the numbers that the increments agree on.

mod caching_loader;

use self::caching_loader::CachingLoader;
use crate::bytecode::Program;
use crate::check::{self, CheckedEntry, KeptVariable};
use crate::diagnostic::Diagnostic;
use crate::lower::{self, Numbering, Start, Stopping};
use crate::pipeline::{Rejected, Request, from_bytecode};
use crate::source::Sources;
use crate::syntax::{EntrySource, Loader};
use crate::{ide, stack};

pub struct Session {
    loader: &'static (dyn Loader + Sync),
    entries: Vec<KeptEntry>,
    variables: Vec<KeptVariable>,
    numbering: Numbering,
    /// What the entry that was compiled last changes if it succeeds.
    pending: Option<Pending>,
}

struct KeptEntry {
    number: u32,
    text: String,
    files: CachingLoader,
    /// An entry that has failed is still loaded, since values of its types may live on.
    has_failed: bool,
}

struct Pending {
    is_kept: bool,
    bound: Vec<KeptVariable>,
    hidden: Vec<u32>,
}

impl Session {
    pub fn new(loader: &'static (dyn Loader + Sync)) -> Session {
        Session { loader, entries: Vec::new(), variables: Vec::new(), numbering: Numbering::default(), pending: None }
    }

    /// Compiles an entry, which messages call by its number. Of the request, only the natives, the stack and the passes
    /// count. The program's root returns whether it has reached its end.
    ///
    /// Later entries see nothing of this one unless it is [accepted](Session::accept) first.
    pub fn compile(&mut self, request: &Request<'_>, number: u32, text: &str) -> Result<Program, Box<Rejected>> {
        self.pending = None;
        self.entries.push(KeptEntry {
            number,
            text: text.into(),
            files: CachingLoader::of(self.loader),
            has_failed: true,
        });
        let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
        let program = stack::on_segment(request.new_stack, || self.stages(request, &mut sources, &mut diagnostics));
        if !self.pending.as_ref().is_some_and(|pending| pending.is_kept) {
            self.entries.pop();
        }
        let Some(program) = program else { return Err(Box::new(Rejected { sources, diagnostics })) };
        sources.keep_files_of(program.sites.iter().map(|site| site.span));
        Ok(Program { sources, ..program })
    }

    /// Keeps the items and the variables of the entry that was compiled last, which has run to its end.
    pub fn accept(&mut self) {
        let Some(Pending { is_kept, bound, hidden }) = self.pending.take() else { return };
        if let Some(entry) = self.entries.last_mut().filter(|_| is_kept) {
            entry.has_failed = false;
        }
        self.variables.retain(|variable| !hidden.contains(&variable.place));
        self.variables.extend(bound);
    }

    /// Returns the names that can stand at the end of a text that is being typed, however they begin.
    pub fn completions(&self, request: &Request<'_>, typed: &str) -> Vec<String> {
        let Some(chain) = ide::chain_at_end(typed) else { return Vec::new() };
        let mut entries = self.entry_sources();
        entries.push(EntrySource { number: 0, text: &chain, loader: self.loader, has_failed: false });
        let complete = || ide::complete_entry(request, &entries, &self.variables);
        stack::on_segment(request.new_stack, complete).unwrap_or_default()
    }

    fn entry_sources(&self) -> Vec<EntrySource<'_>> {
        let sources = self.entries.iter().map(|KeptEntry { number, text, files, has_failed }| EntrySource {
            number: *number,
            text,
            loader: files,
            has_failed: *has_failed,
        });
        sources.collect()
    }

    fn stages(
        &mut self,
        request: &Request<'_>,
        sources: &mut Sources,
        errors: &mut Vec<Diagnostic>,
    ) -> Option<Program> {
        let checked = check::check_entry(&self.entry_sources(), &self.variables, sources);
        let CheckedEntry { tree, bound, is_kept } = checked.map_err(|found| errors.extend(found)).ok()?;
        let entry = tree.session_entry.as_ref().expect("the tree is that of an entry");
        let (roots, numbering) = ([entry.function], Some(&mut self.numbering));
        let lowered =
            lower::lower(&tree, &roots, Start::OwnRun, request.natives, Stopping::OnRequest, request.passes, numbering);
        let program = lowered.map_err(|error| errors.push(error)).ok()?;
        let mut program = from_bytecode(request, &tree, program, errors)?;
        if let Err(limit) = self.numbering.join(&mut program) {
            errors.push(Diagnostic::unplaced(format!("this entry takes the session past its limit of {limit}")));
            return None;
        }
        self.pending = Some(Pending { is_kept, bound, hidden: entry.hidden.clone() });
        Some(program)
    }
}
