//! The documents that the editor has open, whose texts take the place of their files, and the workspace around them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kl_vm::tooling::ide::{Overlay, identity, normalise};
use lsp_server::Notification;
use lsp_types::notification::{self as methods, Notification as _};
use lsp_types::{DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams, Url};
use serde_json::{Value, from_value};

use super::answer::{Answer, refusal};
use super::library_files;
use super::lines::Lines;
use crate::script_files::{has_script_extension, scripts};

struct Document {
    /// The text as the editor has it, with its own line ends.
    text: Arc<str>,
    version: i32,
    identity: PathBuf,
}

#[derive(Default)]
pub(super) struct Documents {
    open: BTreeMap<Url, Document>,
    folders: Vec<PathBuf>,
    /// Whether the editor takes the parameters of a signature as ranges, and not only as texts to search for.
    pub(super) takes_label_offsets: bool,
}

/// A document that has no file, such as `untitled:1`, stands in the working folder.
pub(super) fn path_of(uri: &Url) -> PathBuf {
    let file = Some(uri).filter(|uri| uri.scheme() == "file").and_then(|uri| uri.to_file_path().ok());
    file.unwrap_or_else(|| uri.as_str().replace('/', "%2F").into())
}

/// Whether a script can depend on the text of another.
pub(super) fn may_import_files(text: &str) -> bool {
    text.split("import").skip(1).any(|rest| rest.trim_start().starts_with(['"', '/']))
}

impl Documents {
    /// Takes the parameters of `initialize`.
    pub(super) fn new(params: &Value) -> Documents {
        let listed = params["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        let folders = listed.chain([&params["rootUri"]]).filter_map(|uri| uri.as_str()?.parse().ok());
        let signatures = &params["capabilities"]["textDocument"]["signatureHelp"]["signatureInformation"];
        Documents {
            open: BTreeMap::new(),
            folders: Vec::from_iter(BTreeSet::from_iter(folders.map(|uri| path_of(&uri)))),
            takes_label_offsets: signatures["parameterInformation"]["labelOffsetSupport"] == true,
        }
    }

    /// Returns the documents whose diagnostics the notification may change, the most urgent last.
    pub(super) fn apply(&mut self, Notification { method, params }: Notification) -> serde_json::Result<Vec<Url>> {
        let changed = match method.as_str() {
            methods::DidOpenTextDocument::METHOD => Some(self.open(from_value(params)?)),
            methods::DidChangeTextDocument::METHOD => Some(self.change(from_value(params)?)),
            methods::DidCloseTextDocument::METHOD => {
                let DidCloseTextDocumentParams { text_document } = from_value(params)?;
                self.open.remove(&text_document.uri);
                Some(text_document.uri)
            }
            methods::DidSaveTextDocument::METHOD | methods::DidChangeWatchedFiles::METHOD => None,
            _ => return Ok(Vec::new()),
        };
        let importers =
            self.open.iter().filter(|&(uri, it)| Some(uri) != changed.as_ref() && may_import_files(&it.text));
        let mut stale = Vec::from_iter(importers.map(|(uri, _)| uri.clone()));
        stale.extend(changed);
        Ok(stale)
    }

    fn open(&mut self, DidOpenTextDocumentParams { text_document: opened }: DidOpenTextDocumentParams) -> Url {
        let identity = identity(&path_of(&opened.uri));
        self.open.insert(opened.uri.clone(), Document { text: opened.text.into(), version: opened.version, identity });
        opened.uri
    }

    fn change(
        &mut self,
        DidChangeTextDocumentParams { text_document, content_changes }: DidChangeTextDocumentParams,
    ) -> Url {
        if let Some(document) = self.open.get_mut(&text_document.uri) {
            let mut text = document.text.to_string();
            for change in content_changes {
                let replaced = change.range.map_or(0..text.len(), |range| Lines::new(&text).bytes(range));
                text.replace_range(replaced, &change.text);
            }
            document.text = text.into();
            document.version = text_document.version;
        }
        text_document.uri
    }

    /// Only a document that is open has one.
    pub(super) fn version(&self, uri: &Url) -> Option<i32> {
        self.open.get(uri).map(|document| document.version)
    }

    pub(super) fn overlay(&self) -> Overlay {
        let mut overlay = Overlay::default();
        for document in self.open.values() {
            overlay.insert(&document.identity, document.text.clone());
        }
        overlay
    }

    /// Returns the text of a document as the compiler sees it.
    pub(super) fn text(&self, uri: &Url) -> Answer<String> {
        let text = self.open.get(uri).map(|document| normalise(&document.text));
        text.or_else(|| self.overlay().text(&path_of(uri))).ok_or_else(|| refusal(format!("cannot read {uri}")))
    }

    /// Returns the lines of a document's normalised text. A byte order mark has a column only if the editor has sent it.
    pub(super) fn lines<'t>(&self, uri: &Url, text: &'t str) -> Lines<'t> {
        let has_mark = self.open.get(uri).is_some_and(|document| document.text.starts_with('\u{feff}'));
        if has_mark { Lines::new(text).after_byte_order_mark() } else { Lines::new(text) }
    }

    /// An editor keeps one kind of line end in a document, so an edit must have the same.
    pub(super) fn line_end(&self, uri: &Url) -> &'static str {
        if self.open.get(uri).is_some_and(|document| document.text.contains("\r\n")) { "\r\n" } else { "\n" }
    }

    /// Returns the URI by which the editor knows the script with this identity.
    pub(super) fn uri_of(&self, script: &Path) -> Answer<Url> {
        let open = self.open.iter().find(|(_, document)| document.identity == script).map(|(uri, _)| uri.clone());
        let uri = open.or_else(|| Url::from_file_path(script).ok());
        uri.ok_or_else(|| refusal(format!("{} has no URI", script.display())))
    }

    /// Returns the identities of the scripts that are open, in a folder of the workspace, or beside one that is open.
    pub(super) fn workspace_scripts(&self) -> BTreeSet<PathBuf> {
        let open = self.open.values().map(|document| document.identity.clone());
        let open = Vec::from_iter(open.filter(|path| library_files::original(path).is_none()));
        let beside = open.iter().filter_map(|path| path.parent()?.read_dir().ok()).flatten();
        let beside = beside.filter_map(|entry| Some(entry.ok()?.path()));
        let in_folders = self.folders.iter().flat_map(|folder| scripts(folder)).filter_map(Result::ok);
        let found = beside.chain(in_folders).filter(|path| has_script_extension(path));
        found.map(|path| identity(&path)).chain(open.iter().cloned()).collect()
    }
}
