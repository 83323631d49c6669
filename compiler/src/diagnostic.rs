//! Errors and warnings about source text, and how they are shown.

use std::borrow::Cow;
use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};

use crate::limits::MAX_DIAGNOSTICS;
use crate::source::{Location, Sources, Span};

/// A longer source line is shown in part.
const LINE_BYTES: usize = 160;
/// How much of a long line is kept before the place that a message is about.
const LEAD_BYTES: usize = 50;
/// A longer name, type or piece of code between backticks is cut.
const QUOTE_BYTES: usize = 120;
const MESSAGE_BYTES: usize = 600;
/// Marks at most this many lines apart share one excerpt.
const NEAR_LINES: u32 = 10_000;

#[derive(Clone, Debug)]
pub struct Diagnostic {
    is_error: bool,
    message: String,
    /// The first is the primary one. There is none when a file cannot be read.
    marks: Vec<Mark>,
    help: Vec<String>,
}

#[derive(Clone, Debug)]
struct Mark {
    span: Span,
    label: String,
}

impl Diagnostic {
    pub(crate) fn error(message: impl Into<String>, span: Span) -> Self {
        Diagnostic::unplaced(message).also(span, "")
    }

    pub(crate) fn warning(message: impl Into<String>, span: Span) -> Self {
        Diagnostic { is_error: false, ..Diagnostic::error(message, span) }
    }

    /// An error that is about no place in a file.
    pub fn unplaced(message: impl Into<String>) -> Self {
        Diagnostic { is_error: true, message: shorten(&message.into()), marks: Vec::new(), help: Vec::new() }
    }

    /// Says something at the primary span.
    pub(crate) fn label(mut self, text: impl Into<String>) -> Self {
        if let Some(mark) = self.marks.first_mut() {
            mark.label = shorten(&text.into());
        }
        self
    }

    /// Says something at another place.
    pub(crate) fn also(mut self, span: Span, text: impl Into<String>) -> Self {
        self.marks.push(Mark { span, label: shorten(&text.into()) });
        self
    }

    /// Adds a line of advice.
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(shorten(&text.into()));
        self
    }

    pub fn maybe_help(self, text: Option<impl Into<String>>) -> Self {
        match text {
            Some(text) => self.help(text),
            None => self,
        }
    }

    pub fn is_error(&self) -> bool {
        self.is_error
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn help_lines(&self) -> &[String] {
        &self.help
    }

    pub(crate) fn span(&self) -> Option<Span> {
        self.marks.first().map(|primary| primary.span)
    }

    /// Returns each span with what is said there, the primary one first.
    pub(crate) fn marks(&self) -> impl Iterator<Item = (Span, &str)> {
        self.marks.iter().map(|mark| (mark.span, mark.label.as_str()))
    }

    /// Returns where the primary span starts, if the diagnostic is about a place in a file.
    pub fn location<'s>(&self, sources: &'s Sources) -> Option<Location<'s>> {
        self.marks.first().map(|primary| sources.locate(primary.span))
    }

    /// Puts diagnostics in source order, and keeps one for each place and no more than a reader can use.
    pub(crate) fn arrange(diagnostics: &mut Vec<Diagnostic>) {
        let start = |diagnostic: &Diagnostic| diagnostic.marks.first().map(|mark| mark.span.start);
        diagnostics.sort_by_key(start);
        diagnostics.dedup_by_key(|diagnostic| start(diagnostic));
        if diagnostics.len() > MAX_DIAGNOSTICS {
            diagnostics.truncate(MAX_DIAGNOSTICS);
            let is_error = diagnostics[0].is_error;
            let kind = if is_error { "errors" } else { "warnings" };
            let notice = Diagnostic::unplaced(format!("there are more {kind}; only {MAX_DIAGNOSTICS} are shown"));
            diagnostics.push(Diagnostic { is_error, ..notice });
        }
    }

    /// The whole message, without a line end after it.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let level = if self.is_error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let mut marks: Vec<Placed> = (self.marks.iter().enumerate())
            .map(|(index, mark)| Placed {
                mark,
                is_primary: index == 0,
                location: sources.locate(mark.span),
                offset: sources.offset_in_line(mark.span),
            })
            .collect();
        while let Some(&Placed { location, .. }) = marks.first() {
            let (near, far) = marks.into_iter().partition(|other: &Placed| {
                other.location.path == location.path && other.location.line.abs_diff(location.line) <= NEAR_LINES
            });
            group = group.element(excerpt(sources, near).path(location.path));
            marks = far;
        }
        group = group.elements(self.help.iter().map(|help| Level::HELP.message(help)));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut text = renderer.term_width(8 * LINE_BYTES).render(&[group]);
        if let Some(location) = self.location(sources) {
            correct_column(&mut text, location);
        }
        text
    }
}

/// The renderer counts the column within the excerpt, which may be only a part of the line.
fn correct_column(rendered: &mut String, location: Location<'_>) {
    let prefix = format!("{}:{}:", location.path, location.line);
    if let Some(start) = rendered.find(&prefix).map(|at| at + prefix.len()) {
        let digits = rendered[start..].bytes().take_while(u8::is_ascii_digit).count();
        rendered.replace_range(start..start + digits, &location.column.to_string());
    }
}

struct Placed<'a> {
    mark: &'a Mark,
    is_primary: bool,
    location: Location<'a>,
    /// The distance in bytes from the start of the line.
    offset: usize,
}

/// The marked lines of one file. A mark that spans lines is shown on its first.
fn excerpt<'a>(sources: &Sources, mut marks: Vec<Placed<'a>>) -> Snippet<'a, Annotation<'a>> {
    marks.sort_by_key(|placed| placed.location.line);
    let first_line = marks[0].location.line;
    let mut text = String::new();
    let mut annotations = Vec::new();
    let mut next_line = first_line;
    for on_line in marks.chunk_by(|a, b| a.location.line == b.location.line) {
        let Location { line: number, text: line, .. } = on_line[0].location;
        // The renderer shows a single line between two marked ones instead of folding it.
        if number == next_line + 1 {
            let end = on_line[0].mark.span.start - on_line[0].offset as u32 - 1;
            text += &cut(sources.locate(Span::new(end, end)).text, LINE_BYTES);
        }
        text += &"\n".repeat((number - next_line) as usize);
        next_line = number + 1;
        let shown = window(line, on_line[0].offset);
        if shown.start > 0 {
            text += "...";
        }
        for placed in on_line.iter().filter(|placed| (shown.start..=shown.end).contains(&placed.offset)) {
            let Mark { span, label } = placed.mark;
            let end = shown.end.min(placed.offset + (span.end - span.start) as usize);
            let kind = if placed.is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
            let range = text.len() + placed.offset - shown.start..text.len() + end - shown.start;
            annotations.push(kind.span(range).label((!label.is_empty()).then_some(label)));
        }
        text += &line[shown.clone()];
        text += if shown.end < line.len() { "...\n" } else { "\n" };
    }
    Snippet::source(text).line_start(first_line as usize).annotations(annotations)
}

/// The part of a line to show for a mark at `offset`.
fn window(line: &str, offset: usize) -> Range<usize> {
    let fits = line.len() <= LINE_BYTES;
    let start = if fits { 0 } else { line.floor_char_boundary(offset.saturating_sub(LEAD_BYTES)) };
    start..line.floor_char_boundary(start + LINE_BYTES)
}

/// At most `bytes` of the text, with a sign that there was more.
pub(crate) fn cut(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]).into() }
}

fn shorten(message: &str) -> String {
    let limit = |index: usize| if index % 2 == 1 { QUOTE_BYTES } else { MESSAGE_BYTES };
    let parts: Vec<_> = message.split('`').enumerate().map(|(index, part)| cut(part, limit(index))).collect();
    cut(&parts.join("`"), MESSAGE_BYTES).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_and_keeps_its_column() {
        let mut sources = Sources::default();
        let line = "é".repeat(500_000);
        sources.add("a.kl".into(), format!("fn f\n\n\n\n{line}x{line}").into(), false);
        let error = Diagnostic::error(format!("`{line}` is odd"), Span::new(1_000_008, 2_000_009));
        let text = error.label("here").also(Span::new(3, 4), "there").help("mend it").render(&sources, false);
        assert!(text.contains("a.kl:5:500001") && text.contains("` is odd") && text.len() < 1000, "{text}");
    }
}
