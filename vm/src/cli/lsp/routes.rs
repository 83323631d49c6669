//! The table of the requests that the server answers.

use lsp_server::{ErrorCode, Request};
use lsp_types::Url;
use lsp_types::request::{self as methods, Request as Method};
use serde_json::{Value, json};

use super::answer::{Answer, failure};
use super::documents::Documents;
use super::view::View;
use super::{completion, rename, syntax};

pub(super) enum Route {
    /// The answer needs only texts, or makes an analysis of its own.
    Plain(fn(&Documents, Value) -> Answer),
    /// The answer comes from the analysis of this document.
    Analysed(Url, fn(&View<'_>, Value) -> Answer),
}

pub(super) fn route(request: &Request) -> Route {
    macro_rules! routes {
        (plain { $($plain:ident => $from_text:path,)* } analysed { $($analysed:ident => $from_view:path,)* }) => {
            match request.method.as_str() {
                $(methods::$plain::METHOD => {
                    Route::Plain(|documents, params| typed::<methods::$plain>(params, |params| $from_text(documents, params)))
                })*
                $(methods::$analysed::METHOD => match document_of(request) {
                    Some(uri) => Route::Analysed(uri, |view, params| {
                        typed::<methods::$analysed>(params, |params| $from_view(view, params))
                    }),
                    None => Route::Plain(|_, _| Err(failure(ErrorCode::InvalidParams, "the request names no document"))),
                },)*
                _ => Route::Plain(|_, _| Err(failure(ErrorCode::MethodNotFound, "the server does not have this method"))),
            }
        };
    }
    routes! {
        plain {
            Completion => completion::complete,
            DocumentSymbolRequest => syntax::document_symbols,
            Formatting => syntax::format,
            WorkspaceSymbolRequest => syntax::workspace_symbols,
        }
        analysed {
            DocumentHighlightRequest => rename::highlights,
            GotoDefinition => View::definition,
            HoverRequest => View::hover,
            InlayHintRequest => View::pause_hints,
            PrepareRenameRequest => rename::prepare,
            References => rename::references,
            Rename => rename::rename,
            SignatureHelpRequest => View::signature,
        }
    }
}

/// Returns the result of `initialize`.
pub(super) fn capabilities() -> Value {
    json!({
        "serverInfo": { "name": "kl", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "positionEncoding": "utf-16",
            "textDocumentSync": { "openClose": true, "change": lsp_types::TextDocumentSyncKind::INCREMENTAL, "save": true },
            "completionProvider": { "triggerCharacters": [".", "\"", "/"] },
            "definitionProvider": true,
            "documentFormattingProvider": true,
            "documentHighlightProvider": true,
            "documentSymbolProvider": true,
            "hoverProvider": true,
            "inlayHintProvider": true,
            "referencesProvider": true,
            "renameProvider": { "prepareProvider": true },
            "signatureHelpProvider": { "triggerCharacters": ["(", ","] },
            "workspaceSymbolProvider": true,
        },
    })
}

fn document_of(request: &Request) -> Option<Url> {
    request.params.pointer("/textDocument/uri")?.as_str()?.parse().ok()
}

fn typed<M: Method>(params: Value, answer: impl FnOnce(M::Params) -> Answer<M::Result>) -> Answer {
    let params =
        serde_json::from_value(params).map_err(|error| failure(ErrorCode::InvalidParams, error.to_string()))?;
    serde_json::to_value(answer(params)?).map_err(|error| failure(ErrorCode::InternalError, error.to_string()))
}
