//! The answers that need only the syntax of a file: its symbols, and its layout.

use kl_vm::tooling::ide::{Heading, Kind, outline};
use lsp_types::{
    DocumentSymbol, DocumentSymbolParams, DocumentSymbolResponse, Location, OneOf, SymbolKind, WorkspaceSymbol,
    WorkspaceSymbolParams, WorkspaceSymbolResponse,
};

use super::answers::Answer;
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
