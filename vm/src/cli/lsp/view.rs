//! An analysed document, and the answers that are read straight from it.

use std::path::Path;

use kl_vm::tooling::ide::{Analysis, Call, Depth, Description, FileRange, Focus, PauseSite, Problem, WHOLE_LIBRARY};
use lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Documentation, GotoDefinitionParams,
    GotoDefinitionResponse, Hover, HoverContents, HoverParams, InlayHint, InlayHintLabel, InlayHintParams,
    InlayHintTooltip, Location, MarkupContent, MarkupKind, ParameterInformation, ParameterLabel, SignatureHelp,
    SignatureHelpParams, SignatureInformation, TextDocumentPositionParams, Url,
};

use super::answer::{Answer, refusal};
use super::documents::{Documents, path_of};
use super::library_files;
use super::lines::Lines;
use crate::load::new_stack;

/// A hint names at most this many variables. Its tooltip has all.
const NAMES_IN_A_HINT: usize = 5;

pub(super) struct View<'a> {
    pub(super) analysis: &'a Analysis<'a>,
    pub(super) documents: &'a Documents,
    pub(super) lines: Lines<'a>,
    pub(super) root: &'a Path,
}

impl Documents {
    /// Analyses a document, which may be a file of the library.
    pub(super) fn view<R>(&self, uri: &Url, ask: impl FnOnce(&View<'_>) -> R) -> Answer<R> {
        let path = path_of(uri);
        let library_file = library_files::original(&path);
        let root = if library_file.is_some() { Path::new(WHOLE_LIBRARY) } else { &path };
        let focus = Focus { library_file: library_file.as_deref(), cursor: None };
        let view = |analysis: &Analysis<'_>| {
            ask(&View { analysis, documents: self, lines: self.lines(uri, analysis.text()), root })
        };
        self.overlay().analyse(root, focus, new_stack, view).map_err(refusal)
    }

    /// Returns the URI and the lines of a file of an analysis.
    pub(super) fn locate_file<'t>(&self, path: &Path, text: &'t str) -> Answer<(Url, Lines<'t>)> {
        let copy = library_files::copy(path, text).transpose();
        let copy = copy.map_err(|error| refusal(format!("cannot copy {} to the cache: {error}", path.display())))?;
        let uri = self.uri_of(copy.as_deref().unwrap_or(path))?;
        let lines = self.lines(&uri, text);
        Ok((uri, lines))
    }
}

impl View<'_> {
    pub(super) fn offset(&self, cursor: &TextDocumentPositionParams) -> usize {
        self.lines.offset(cursor.position)
    }

    fn locate(&self, place: &FileRange) -> Answer<Location> {
        let (path, text) = self.analysis.files().find(|file| file.0 == place.path).expect("the place is in a file");
        let (uri, lines) = self.documents.locate_file(path, text)?;
        Ok(Location::new(uri, lines.range(place.start..place.end)))
    }

    pub(super) fn diagnostics(&self, depth: Depth) -> Vec<Diagnostic> {
        let related =
            |(place, message)| Some(DiagnosticRelatedInformation { location: self.locate(&place).ok()?, message });
        let diagnostic = |problem: Problem| Diagnostic {
            severity: Some(if problem.is_error { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
            source: Some("kl".into()),
            related_information: Some(problem.related.into_iter().filter_map(related).collect()),
            ..Diagnostic::new_simple(self.lines.range(problem.bytes), problem.message)
        };
        self.analysis.problems(depth).into_iter().map(diagnostic).collect()
    }

    pub(super) fn hover(&self, params: HoverParams) -> Answer<Option<Hover>> {
        Ok(self.analysis.hover(self.offset(&params.text_document_position_params)).map(|(bytes, description)| {
            // A default may be a string with backticks in it.
            let mut fence = String::from("```");
            while description.signature.contains(&fence) {
                fence.push('`');
            }
            let value = format!("{fence}kl\n{}\n{fence}\n\n{}", description.signature, prose(&description).value);
            Hover { contents: HoverContents::Markup(markdown(value)), range: Some(self.lines.range(bytes)) }
        }))
    }

    pub(super) fn definition(&self, params: GotoDefinitionParams) -> Answer<Option<GotoDefinitionResponse>> {
        let place = self.analysis.definition(self.offset(&params.text_document_position_params));
        place.map(|place| Ok(self.locate(&place)?.into())).transpose()
    }

    pub(super) fn signature(&self, params: SignatureHelpParams) -> Answer<Option<SignatureHelp>> {
        let call = self.analysis.call_at(self.offset(&params.text_document_position_params));
        let Some(Call { callee, parameters, active }) = call else { return Ok(None) };
        let columns = Lines::new(&callee.signature);
        let parameter = |bytes: &std::ops::Range<usize>| {
            let label = match self.documents.takes_label_offsets {
                true => ParameterLabel::LabelOffsets([bytes.start, bytes.end].map(|at| columns.position(at).character)),
                false => ParameterLabel::Simple(callee.signature[bytes.clone()].into()),
            };
            ParameterInformation { label, documentation: None }
        };
        // Without an index, an editor would mark the first parameter.
        let active_parameter = Some(active.unwrap_or(parameters.len()) as u32);
        let signature = SignatureInformation {
            label: callee.signature.clone(),
            documentation: Some(Documentation::MarkupContent(prose(&callee))),
            parameters: Some(parameters.iter().map(parameter).collect()),
            active_parameter,
        };
        Ok(Some(SignatureHelp { signatures: vec![signature], active_signature: Some(0), active_parameter }))
    }

    pub(super) fn pause_hints(&self, params: InlayHintParams) -> Answer<Option<Vec<InlayHint>>> {
        let shown = self.lines.bytes(params.range);
        let hint = |site: &PauseSite| InlayHint {
            position: self.lines.position(site.offset),
            label: InlayHintLabel::String(label(site)),
            tooltip: Some(InlayHintTooltip::String(tooltip(site))),
            padding_left: Some(true),
            kind: None,
            text_edits: None,
            padding_right: None,
            data: None,
        };
        let sites = self.analysis.pause_sites().iter().filter(|site| (shown.start..=shown.end).contains(&site.offset));
        Ok(Some(sites.map(hint).collect()))
    }
}

/// Returns what a description says beside its signature.
pub(super) fn prose(Description { text, pausing, .. }: &Description) -> MarkupContent {
    markdown(format!("{text}\n\n{}", pausing.as_deref().unwrap_or_default()))
}

fn markdown(text: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value: text.trim().into() }
}

fn label(PauseSite { is_tick, saved, .. }: &PauseSite) -> String {
    let named = Vec::from_iter(saved.iter().filter_map(|(name, _)| name.clone()));
    let mut words = Vec::from_iter(named.iter().take(NAMES_IN_A_HINT).cloned());
    match saved.len() - words.len() {
        0 => {}
        more if named.len() > words.len() => words.push(format!("{more} more")),
        1 => words.push("1 temporary".into()),
        more => words.push(format!("{more} temporaries")),
    }
    let saved = if words.is_empty() { "nothing".into() } else { words.join(", ") };
    format!("{} saves {saved}", if *is_tick { "tick" } else { "pause" })
}

fn tooltip(PauseSite { is_tick, saved, .. }: &PauseSite) -> String {
    let mut text = String::from(if *is_tick { "The task may be preempted here." } else { "The task may pause here." });
    text += if saved.is_empty() { " This frame then saves nothing." } else { " This frame then saves:" };
    text.extend(saved.iter().map(|(name, ty)| format!("\n{}: {ty}", name.as_deref().unwrap_or("a temporary"))));
    text
}
