//! Lays a file out in the one style of `vm fmt`. It changes only blanks and trailing commas.
//!
//! Some line breaks of the author's are kept, so a break that one round makes can change a choice of the next. Rounds
//! are therefore repeated until the text stays the same. Each parses what the last has made, and compares its tokens and
//! comments with those of the input, so a fault here gives an error and never a changed program.

mod blocks;
mod chains;
mod expressions;
mod items;
mod layout;
mod lists;
mod patterns;
mod printer;
mod tokens;

use bumpalo::Bump;

use self::printer::Printer;
use self::tokens::Tokens;
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_SOURCE_BYTES;
use crate::pipeline::Rejected;
use crate::source::Sources;
use crate::stack::{self, NewStack};
use crate::syntax::{normalise, parse, tokenise};

/// A text that is formatted takes one round, and nearly any other takes two or three.
const MAX_ROUNDS: usize = 10;

/// Returns the formatted text of one file. Its imports are not read, and `path` only names it in errors.
pub fn format(path: &str, text: &str, new_stack: NewStack) -> Result<String, Box<Rejected>> {
    if text.len() > MAX_SOURCE_BYTES {
        let diagnostics = vec![too_large(format_args!("{path} is"))];
        return Err(Box::new(Rejected { sources: Sources::default(), diagnostics }));
    }
    let text = normalise(text);
    stack::on_segment(new_stack, || settle(path, &text)).map_err(|mut diagnostics| {
        Diagnostic::arrange(&mut diagnostics);
        let mut sources = Sources::default();
        sources.add(path.into(), text.into(), false);
        Box::new(Rejected { sources, diagnostics })
    })
}

fn settle(path: &str, input: &str) -> Result<String, Vec<Diagnostic>> {
    let fault = |what: &str| vec![Diagnostic::unplaced(format!("a fault in the formatter: {path} {what}"))];
    let fit = |text: Option<String>| text.ok_or_else(|| vec![too_large(format_args!("formatted, {path} would be"))]);
    let (original, formatted) = round(input)?;
    let mut text = fit(formatted)?;
    if text == input {
        return Ok(text);
    }
    for _ in 1..MAX_ROUNDS {
        let (tokens, formatted) = round(&text).map_err(|_| fault("would no longer parse"))?;
        if !tokens.contents().eq(original.contents()) {
            return Err(fault("would not keep its tokens and comments"));
        }
        let next = fit(formatted)?;
        if next == text {
            return Ok(next);
        }
        text = next;
    }
    Err(fault("would change each time that it is formatted"))
}

/// Returns the tokens of a text, and the text laid out, unless that is too large to be compiled.
fn round(text: &str) -> Result<(Tokens<'_>, Option<String>), Vec<Diagnostic>> {
    let lexemes = tokenise(text, 0).map_err(|error| vec![error])?;
    let tokens = Tokens::new(text, &lexemes);
    let tree = Bump::new();
    let items = parse(&tree, text, 0, lexemes)?;
    let formatted = Printer::new(&pretty::Arena::new(), &tokens).file(&items).render(MAX_SOURCE_BYTES);
    Ok((tokens, formatted))
}

fn too_large(subject: std::fmt::Arguments<'_>) -> Diagnostic {
    Diagnostic::unplaced(format!("{subject} larger than the limit of {} MiB for a source file", MAX_SOURCE_BYTES >> 20))
}
