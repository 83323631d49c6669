//! A generated program is text with three kinds of marks, which nest.
//!
//! - `«a¦b»` is `a` in the woven form of the program, and `b` in its plain form. Both must have the same effect.
//! - `⟨s│code⟩` is `code`, which shrinking may replace by `s`.
//! - `‹Feature›` is nothing, and notes that the program uses that feature.

use std::ops::Range;

pub(crate) const PAUSABLE: &str = "«pausable ¦»";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Woven,
    Plain,
}

pub(crate) fn replaceable(code: &str, simpler: &str) -> String {
    format!("⟨{simpler}│{code}⟩")
}

/// A line that shrinking may remove.
pub(crate) fn line(code: &str) -> String {
    replaceable(&format!("{code}\n"), "")
}

/// Code that shrinking leaves alone. What each form has its own copy of needs this, or the copies would drift apart.
pub(crate) fn frozen(marked: &str) -> String {
    marked.split('⟨').map(|piece| piece.split_once('│').map_or(piece, |(_, code)| code).replace('⟩', "")).collect()
}

/// The source text of one form.
pub(crate) fn render(marked: &str, form: Form) -> String {
    let (mut source, mut shown) = (String::with_capacity(marked.len()), vec![true]);
    for character in marked.chars() {
        let last = shown.len() - 1;
        match character {
            '«' => shown.push(shown[last] && form == Form::Woven),
            '¦' => shown[last] = shown[last - 1] && form == Form::Plain,
            '⟨' | '‹' => shown.push(false),
            '│' => shown[last] = shown[last - 1],
            '»' | '⟩' | '›' => shown.truncate(last),
            _ if shown[last] => source.push(character),
            _ => {}
        }
    }
    source
}

/// Where a `⟨simpler│code⟩` is in marked text.
pub(crate) struct Part {
    pub(crate) whole: Range<usize>,
    pub(crate) simpler: Range<usize>,
}

/// In the order of their starts, so a part comes before those inside it.
pub(crate) fn parts(marked: &str) -> Vec<Part> {
    let (mut parts, mut open) = (Vec::<Part>::new(), Vec::new());
    for (at, character) in marked.char_indices() {
        let after = at + character.len_utf8();
        match character {
            '⟨' => {
                open.push(parts.len());
                parts.push(Part { whole: at..at, simpler: after..after });
            }
            '│' => parts[open[open.len() - 1]].simpler.end = at,
            '⟩' => parts[open.pop().unwrap()].whole.end = after,
            _ => {}
        }
    }
    parts
}
