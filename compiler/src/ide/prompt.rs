//! Completes the name that is being typed at the prompt of a session.
//!
//! A line that is half typed would not parse. So only the chain of names, calls and indexes at its end is checked, as an entry
//! of its own that is never run.

use bumpalo::Bump;

use super::{Analysis, Completion, Focus};
use crate::check::environment::index::Expected;
use crate::check::environment::session::{KeptVariable, SessionScope};
use crate::pipeline::Request;
use crate::source::Sources;
use crate::syntax::{self, EntrySource, Extent, Token, tokenise};

/// Returns the chain at the end of a text, with [`Completion::PLACEHOLDER`] after it. A string or a comment has none.
pub(crate) fn chain_at_end(typed: &str) -> Option<String> {
    let mut text = [&syntax::normalise(typed), Completion::PLACEHOLDER].concat();
    let lexemes = tokenise(&text, 0).ok()?;
    let (last, earlier) = lexemes.split_last()?;
    if last.token != Token::Name || last.span.end as usize != text.len() {
        return None;
    }
    let (mut first, mut depth) = (last, 0);
    for lexeme in earlier.iter().rev() {
        if depth == 0 && !continues(lexeme.token, first.token) {
            break;
        }
        depth += lexeme.token.depth_change();
        first = lexeme;
    }
    Some(text.split_off(first.span.start as usize))
}

/// Whether two neighbouring tokens belong to one chain.
fn continues(before: Token, after: Token) -> bool {
    use Token::*;
    let ends_operand =
        matches!(before, Name | Int | Float | String | RawString | StringTail | CloseParen | CloseBracket);
    if matches!(after, Dot | OpenParen | OpenBracket) { ends_operand } else { before == Dot }
}

/// Returns the names that can stand at the end of the last entry, which is a [chain](chain_at_end).
pub(crate) fn complete_entry(
    request: &Request<'_>,
    entries: &[EntrySource<'_>],
    variables: &[KeptVariable],
) -> Option<Vec<String>> {
    let (arena, mut sources) = (Bump::new(), Sources::default());
    let (mut program, loaded) = syntax::load_session(&arena, entries, &mut sources).ok()?;
    program.library.parse(&arena, Extent::Whole, &mut program.modules).ok()?;
    let session = SessionScope { loaded: &loaded, variables: variables.iter().collect(), ..SessionScope::default() };
    let focus = Focus { library_file: None, cursor: Some(entries.last()?.text.len() - Completion::PLACEHOLDER.len()) };
    let analysis = Analysis::new(&arena, request, &sources, &program, focus, session)?;
    let mut names = Vec::from_iter(analysis.completions().into_iter().map(|completion| completion.name));
    // The index knows a variable by the span of its name, and those of earlier entries have none.
    if let Some(Expected::Value(_)) = analysis.index.expected {
        names.extend(variables.iter().map(|variable| variable.name.clone()));
    }
    Some(names)
}
