//! Completes names, and the paths of imports.

use std::path::Path;

use kl_vm::tooling::ide::{Completion, Focus, Kind, module_names};
use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionParams, CompletionResponse, CompletionTextEdit, Documentation, Range,
    TextEdit,
};

use super::answer::{Answer, refusal};
use super::documents::{Documents, path_of};
use super::view::prose;
use crate::load::new_stack;

pub(super) fn complete(documents: &Documents, params: CompletionParams) -> Answer<Option<CompletionResponse>> {
    let uri = &params.text_document_position.text_document.uri;
    let (path, text) = (path_of(uri), documents.text(uri)?);
    let lines = documents.lines(uri, &text);
    let cursor = lines.offset(params.text_document_position.position);
    let (before, after) = text.split_at(cursor);
    if let Some(typed) = path_of_import(before) {
        let (folder, name) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        return Ok(Some(files(&path, folder, lines.range(cursor - name.len()..cursor)).into()));
    }
    // A character that starts a completion in some places has another job here.
    let is_triggered = params.context.is_some_and(|context| context.trigger_character.is_some());
    if is_triggered && (before.ends_with(['"', '/']) || before.ends_with("..")) {
        return Ok(None);
    }
    let completions = |appended: &str| {
        let mut overlay = documents.overlay();
        overlay.insert(&path, [before, Completion::PLACEHOLDER, after, appended].concat().into());
        let focus = Focus { library_file: None, cursor: Some(cursor) };
        overlay.analyse(&path, focus, new_stack, |analysis| analysis.completions()).map_err(refusal)
    };
    let mut found = completions("")?;
    if let Some(module) = module_before_dot(before).filter(|_| found.is_empty()) {
        let members = completions(&format!("\nimport {module};\n"))?;
        found.extend(members.into_iter().map(|member| Completion { import: Some(module), ..member }));
    }
    let import_at = start_of_imports(&text);
    let line_ends = documents.line_end(uri).repeat(if text[import_at..].starts_with("import") { 1 } else { 2 });
    let item = |(rank, Completion { name, description, import }): (usize, Completion)| {
        let edits =
            |module| vec![TextEdit::new(lines.range(import_at..import_at), format!("import {module};{line_ends}"))];
        CompletionItem {
            kind: Some(kind(description.kind)),
            detail: description.signature.lines().next().map(|line| line.trim_end_matches(" {").into()),
            documentation: Some(prose(&description))
                .filter(|it| !it.value.is_empty())
                .map(Documentation::MarkupContent),
            sort_text: Some(format!("{rank:06}")),
            additional_text_edits: import.map(edits),
            label: name,
            ..CompletionItem::default()
        }
    };
    Ok(Some(Vec::from_iter(found.into_iter().enumerate().map(item)).into()))
}

/// Returns the standard module that is named before the last dot, if only the start of a name follows that.
fn module_before_dot(before: &str) -> Option<&'static str> {
    let is_in_name = |next: char| next.is_alphanumeric() || next == '_';
    let owner = before.trim_end_matches(is_in_name).strip_suffix('.')?.rsplit(|next| !is_in_name(next)).next()?;
    module_names().find(|&module| module == owner)
}

/// Returns what has been typed of the path, if the text ends inside that of an import.
fn path_of_import(before: &str) -> Option<&str> {
    let line = before.rsplit('\n').next()?;
    line.trim_start().strip_prefix("import")?.trim_start().strip_prefix('"').filter(|typed| !typed.contains('"'))
}

/// Returns the other scripts and the folders in a folder that is relative to a script.
fn files(script: &Path, folder: &str, replaced: Range) -> Vec<CompletionItem> {
    let entries = script.with_file_name(".").join(folder).read_dir().into_iter().flatten();
    let item = |path: std::path::PathBuf| {
        let name =
            path.file_name()?.to_str().filter(|name| !name.starts_with('.') && !name.contains(['"', '\\', '$']))?;
        let (label, kind) = match path.is_dir() {
            true => (format!("{name}/"), CompletionItemKind::FOLDER),
            false if name.ends_with(".kl") && path != script => (name.into(), CompletionItemKind::FILE),
            false => return None,
        };
        let text_edit = Some(CompletionTextEdit::Edit(TextEdit::new(replaced, label.clone())));
        Some(CompletionItem { label, kind: Some(kind), text_edit, ..CompletionItem::default() })
    };
    entries.filter_map(|entry| item(entry.ok()?.path())).collect()
}

/// Returns the offset after the comment that a file opens with.
fn start_of_imports(text: &str) -> usize {
    let is_head = |line: &&str| {
        let is_comment = line.starts_with("#!") || line.starts_with("//") && !line.starts_with("///");
        line.ends_with('\n') && (is_comment || line.trim().is_empty())
    };
    text.split_inclusive('\n').take_while(is_head).map(str::len).sum()
}

fn kind(kind: Kind) -> CompletionItemKind {
    match kind {
        Kind::Module => CompletionItemKind::MODULE,
        Kind::Function | Kind::Test => CompletionItemKind::FUNCTION,
        Kind::Method => CompletionItemKind::METHOD,
        Kind::Constant => CompletionItemKind::CONSTANT,
        Kind::Struct => CompletionItemKind::STRUCT,
        Kind::Enum => CompletionItemKind::ENUM,
        Kind::Variant => CompletionItemKind::ENUM_MEMBER,
        Kind::Field => CompletionItemKind::FIELD,
        Kind::Type | Kind::Impl => CompletionItemKind::CLASS,
        Kind::Variable => CompletionItemKind::VARIABLE,
        Kind::Keyword => CompletionItemKind::KEYWORD,
    }
}
