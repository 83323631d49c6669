//! Finds the uses of a name throughout the workspace, and renames them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use kl_vm::tooling::ide::{Analysis, Bindings, Focus, Reference, Symbol};
use lsp_types::{
    DocumentHighlight, DocumentHighlightParams, Location, PrepareRenameResponse, ReferenceParams, RenameParams,
    TextDocumentPositionParams, TextEdit, WorkspaceEdit,
};

use super::answer::{Answer, refusal};
use super::documents::may_import_files;
use super::view::View;
use crate::load::new_stack;

/// The uses of one symbol, in all the programs that have it.
#[derive(Default)]
struct Uses {
    /// The text of each file that has some, and those.
    files: BTreeMap<PathBuf, (String, BTreeSet<Reference>)>,
    /// The root of each program, and what its names mean.
    programs: Vec<(PathBuf, Bindings)>,
    /// A place where an error hides whether the name there is a use.
    doubt: Option<String>,
    /// The files of all the programs that were searched.
    searched: BTreeSet<PathBuf>,
}

impl Uses {
    /// A file that imports the symbol's file need not be open, so an exported symbol is sought in the whole workspace.
    fn find(view: &View<'_>, symbol: &Symbol) -> Uses {
        let mut uses = Uses::default();
        let name = &view.analysis.text()[symbol.bytes.clone()];
        uses.add(view.root, view.analysis, symbol, name);
        if !symbol.is_exported {
            return uses;
        }
        let overlay = view.documents.overlay();
        for script in view.documents.workspace_scripts() {
            let may_have_it = |text: String| text.contains(name) && may_import_files(&text);
            if !uses.searched.contains(&script) && overlay.text(&script).is_some_and(may_have_it) {
                _ = overlay.analyse(&script, Focus::default(), new_stack, |it| uses.add(&script, it, symbol, name));
            }
        }
        uses
    }

    fn add(&mut self, root: &Path, analysis: &Analysis<'_>, symbol: &Symbol, name: &str) {
        let texts = HashMap::<&Path, &str>::from_iter(analysis.files());
        self.searched.extend(texts.keys().map(PathBuf::from));
        let references = analysis.references(&symbol.declaration);
        if !references.is_empty() {
            self.programs.push((root.into(), analysis.bindings()));
            self.doubt = self.doubt.take().or_else(|| analysis.unknown_use(name));
        }
        for reference in references {
            let path = reference.place.path.clone();
            let text = texts[path.as_path()];
            self.files.entry(path).or_insert_with(|| (text.into(), BTreeSet::new())).1.insert(reference);
        }
    }

    /// Checks the programs with the new name. It must not be taken, nor hide another name, nor be hidden by one.
    fn keep_their_meaning(&self, view: &View<'_>, name: &str) -> bool {
        let mut overlay = view.documents.overlay();
        for (path, (text, references)) in &self.files {
            let (mut renamed, mut done) = (String::new(), 0);
            for reference in references {
                renamed += &text[done..reference.place.start];
                renamed += &reference.renamed(name);
                done = reference.place.end;
            }
            overlay.insert(path, (renamed + &text[done..]).into());
        }
        self.programs.iter().all(|(root, before)| {
            let after = overlay.analyse(root, Focus::default(), new_stack, |analysis| analysis.bindings());
            after.is_ok_and(|after| after.keep_the_meaning_of(before))
        })
    }
}

pub(super) fn references(view: &View<'_>, params: ReferenceParams) -> Answer<Option<Vec<Location>>> {
    let Some(symbol) = view.analysis.symbol(view.offset(&params.text_document_position)) else { return Ok(None) };
    let mut locations = Vec::new();
    for (path, (text, references)) in &Uses::find(view, &symbol).files {
        let (uri, lines) = view.documents.locate_file(path, text)?;
        let places = references.iter().map(|reference| &reference.place);
        let wanted = places.filter(|&place| params.context.include_declaration || *place != symbol.declaration);
        locations.extend(wanted.map(|place| Location::new(uri.clone(), lines.range(place.start..place.end))));
    }
    Ok(Some(locations))
}

pub(super) fn highlights(view: &View<'_>, params: DocumentHighlightParams) -> Answer<Option<Vec<DocumentHighlight>>> {
    let Some(symbol) = view.analysis.symbol(view.offset(&params.text_document_position_params)) else {
        return Ok(None);
    };
    let places = view.analysis.references(&symbol.declaration).into_iter().map(|reference| reference.place);
    let own = places.filter(|place| place.path == view.analysis.path());
    Ok(Some(
        own.map(|place| DocumentHighlight { range: view.lines.range(place.start..place.end), kind: None }).collect(),
    ))
}

pub(super) fn prepare(view: &View<'_>, cursor: TextDocumentPositionParams) -> Answer<Option<PrepareRenameResponse>> {
    Ok(Some(PrepareRenameResponse::Range(view.lines.range(renamable(view, &cursor)?.bytes))))
}

pub(super) fn rename(view: &View<'_>, params: RenameParams) -> Answer<Option<WorkspaceEdit>> {
    let (symbol, name) = (renamable(view, &params.text_document_position)?, &params.new_name);
    if !Symbol::is_name(name) {
        return Err(refusal(format!("`{name}` cannot be a name")));
    }
    let uses = Uses::find(view, &symbol);
    if let Some(place) = &uses.doubt {
        return Err(refusal(format!("mend the errors first: they hide whether {place} has a use")));
    }
    if !uses.keep_their_meaning(view, name) {
        return Err(refusal(format!("the name `{name}` would clash with another, or change what the code means")));
    }
    let mut changes = HashMap::new();
    for (path, (text, references)) in &uses.files {
        let (uri, lines) = view.documents.locate_file(path, text)?;
        let edit = |it: &Reference| TextEdit::new(lines.range(it.place.start..it.place.end), it.renamed(name));
        changes.insert(uri, references.iter().map(edit).collect());
    }
    Ok(Some(WorkspaceEdit::new(changes)))
}

fn renamable(view: &View<'_>, cursor: &TextDocumentPositionParams) -> Answer<Symbol> {
    let symbol = view.analysis.symbol(view.offset(cursor)).ok_or_else(|| refusal("there is nothing to rename here"))?;
    match symbol.refusal {
        Some(reason) => Err(refusal(reason)),
        None => Ok(symbol),
    }
}
