//! The answers that need only the syntax of a file: its symbols, and its layout.

use kl_vm::tooling;
use kl_vm::tooling::ide::{Heading, Kind, outline};
use lsp_types::{
    DocumentFormattingParams, DocumentSymbol, DocumentSymbolParams, DocumentSymbolResponse, Location, OneOf,
    SymbolKind, TextEdit, WorkspaceSymbol, WorkspaceSymbolParams, WorkspaceSymbolResponse,
};

use super::answer::Answer;
use super::documents::Documents;
use super::lines::Lines;
use crate::load::new_stack;

/// A search of the workspace stops after the file in which it has found this many symbols.
const MOST_FOUND: usize = 1_000;

pub(super) fn document_symbols(
    documents: &Documents,
    params: DocumentSymbolParams,
) -> Answer<Option<DocumentSymbolResponse>> {
    let uri = &params.text_document.uri;
    let text = documents.text(uri)?;
    Ok(Some(DocumentSymbolResponse::Nested(symbols(outline(&text, new_stack), &documents.lines(uri, &text)))))
}

fn symbols(headings: Vec<Heading>, lines: &Lines<'_>) -> Vec<DocumentSymbol> {
    #[expect(deprecated, reason = "the struct cannot be built without the field")]
    let symbol = |heading: Heading| DocumentSymbol {
        name: heading.name,
        kind: kind(heading.kind),
        range: lines.range(heading.bytes),
        selection_range: lines.range(heading.name_bytes),
        children: Some(symbols(heading.children, lines)),
        detail: None,
        tags: None,
        deprecated: None,
    };
    headings.into_iter().map(symbol).collect()
}

/// Finds the items and members that have the query in their names, in any case.
pub(super) fn workspace_symbols(
    documents: &Documents,
    params: WorkspaceSymbolParams,
) -> Answer<Option<WorkspaceSymbolResponse>> {
    let (overlay, query, mut found) = (documents.overlay(), params.query.to_lowercase(), Vec::new());
    let has_query = |text: &str| text.to_lowercase().contains(&query);
    for script in documents.workspace_scripts() {
        let Some(text) = overlay.text(&script).filter(|text| has_query(text)) else { continue };
        let (uri, lines) = documents.locate_file(&script, &text)?;
        for item in outline(&text, new_stack) {
            let own = (item.kind != Kind::Impl).then_some((&item, None));
            let members = item.children.iter().map(|member| (member, Some(&item.name)));
            for (heading, owner) in own.into_iter().chain(members).filter(|(heading, _)| has_query(&heading.name)) {
                found.push(WorkspaceSymbol {
                    name: heading.name.clone(),
                    kind: kind(heading.kind),
                    container_name: owner.cloned(),
                    location: OneOf::Left(Location::new(uri.clone(), lines.range(heading.name_bytes.clone()))),
                    tags: None,
                    data: None,
                });
            }
        }
        if found.len() >= MOST_FOUND {
            break;
        }
    }
    Ok(Some(WorkspaceSymbolResponse::Nested(found)))
}

/// A file that does not parse is left alone. That is no failure, since an editor may format at each save.
pub(super) fn format(documents: &Documents, params: DocumentFormattingParams) -> Answer<Option<Vec<TextEdit>>> {
    let uri = &params.text_document.uri;
    let text = documents.text(uri)?;
    let Ok(formatted) = tooling::format(uri.as_str(), &text, new_stack) else { return Ok(None) };
    // The lines at either end that stay are left out, so that a cursor or a mark there stays too.
    let is_same = |(old, new): &(&str, &str)| old == new;
    let start: usize = lines_of(&text).zip(lines_of(&formatted)).take_while(is_same).map(|(old, _)| old.len()).sum();
    let from_end = lines_of(&text[start..]).rev().zip(lines_of(&formatted[start..]).rev());
    let kept: usize = from_end.take_while(is_same).map(|(old, _)| old.len()).sum();
    let replaced = documents.lines(uri, &text).range(start..text.len() - kept);
    let new_text = formatted[start..formatted.len() - kept].replace('\n', documents.line_end(uri));
    Ok(Some(Vec::from_iter((formatted != text).then(|| TextEdit::new(replaced, new_text)))))
}

fn lines_of(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split_inclusive('\n')
}

fn kind(kind: Kind) -> SymbolKind {
    match kind {
        Kind::Module => SymbolKind::MODULE,
        Kind::Function | Kind::Test => SymbolKind::FUNCTION,
        Kind::Method => SymbolKind::METHOD,
        Kind::Constant => SymbolKind::CONSTANT,
        Kind::Struct => SymbolKind::STRUCT,
        Kind::Enum => SymbolKind::ENUM,
        Kind::Variant => SymbolKind::ENUM_MEMBER,
        Kind::Field => SymbolKind::FIELD,
        Kind::Type => SymbolKind::CLASS,
        Kind::Impl => SymbolKind::OBJECT,
        Kind::Variable | Kind::Keyword => SymbolKind::VARIABLE,
    }
}
