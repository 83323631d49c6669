//! What Tab does at the prompt.

use std::cell::RefCell;

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use super::evaluator::Evaluator;

const INDENT: &str = "    ";

pub(super) struct TabKey<'e>(pub(super) &'e RefCell<Evaluator>);

impl Completer for TabKey<'_> {
    type Candidate = String;

    /// Returns where the word at the cursor starts, and what can take its place.
    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..cursor];
        if typed.rsplit('\n').next().is_some_and(|last| last.trim().is_empty()) {
            return Ok((cursor, vec![INDENT.into()]));
        }
        let start = typed.trim_end_matches(|next: char| next.is_alphanumeric() || next == '_').len();
        let mut names = self.0.borrow().session().completions(typed);
        names.retain(|name| name.starts_with(&typed[start..]));
        names.sort();
        names.dedup();
        Ok((start, names))
    }
}

impl Hinter for TabKey<'_> {
    type Hint = String;
}

impl Highlighter for TabKey<'_> {}
impl Validator for TabKey<'_> {}
impl Helper for TabKey<'_> {}
