//! Runs the grammar over a file, and recovers from errors.
//!
//! After an error the tokens are mended, by adding a lost `;`, dropping the line or dropping the item, and the item
//! is parsed again. Each repair leaves code that was whole as it was, so one mistake gives one message.

use std::ops::Range;

use bumpalo::Bump;
use lalrpop_util::ParseError;

use super::ast::Item;
use super::builder::Builder;
use super::explain::Failure;
use super::grammar::FileParser;
use super::token::{Lexeme, Token};
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_DIAGNOSTICS;
use crate::source::Span;

/// How many tokens may be parsed again to find further errors, so that a huge item does not take twenty times as long.
const SPARE_TOKENS: usize = 500_000;

/// Where the grammar could not go on.
pub(super) struct Unexpected {
    /// The token that does not fit, or the number of tokens if they end too soon.
    pub(super) at: usize,
    /// The terminals of the grammar that would fit.
    pub(super) expected: Vec<String>,
}

impl Unexpected {
    pub(super) fn expects(&self, terminal: &str) -> bool {
        self.expected.iter().any(|expected| expected == terminal)
    }
}

/// Runs the grammar once. The builder gets each item that comes before an error.
pub(super) fn attempt(build: &Builder<'_>, lexemes: &[Lexeme]) -> Result<(), Unexpected> {
    let mut unread = lexemes.iter();
    let tokens = unread.by_ref().map(|&Lexeme { token, span }| (span.start, token, span.end));
    let (at, quoted) = match FileParser::new().parse(build, tokens) {
        Ok(()) => return Ok(()),
        Err(ParseError::UnrecognizedToken { expected, .. }) => (lexemes.len() - unread.len() - 1, expected),
        Err(ParseError::UnrecognizedEof { expected, .. }) => (lexemes.len(), expected),
        Err(other) => unreachable!("only a built-in lexer or a fallible action gives {other:?}"),
    };
    Err(Unexpected { at, expected: quoted.iter().map(|terminal| terminal.trim_matches('"').into()).collect() })
}

/// `base` is the offset of the text's first byte.
pub(crate) fn parse<'a>(
    arena: &'a Bump,
    text: &'a str,
    base: u32,
    mut lexemes: Vec<Lexeme>,
) -> Result<Vec<Item<'a>>, Vec<Diagnostic>> {
    let build = Builder::new(arena, text, base);
    let mut budget = SPARE_TOKENS;
    for _ in 0..=MAX_DIAGNOSTICS {
        lexemes.drain(..lexemes.partition_point(|lexeme| lexeme.span.start < build.parsed_to.get()));
        let Err(Unexpected { at, expected }) = attempt(&build, &lexemes) else { break };
        let expected = Vec::from_iter(expected.iter().map(String::as_str));
        let failure = Failure { text, base, lexemes: &lexemes, at, expected: &expected };
        build.report(failure.explain());
        let repeated = at.saturating_sub(lexemes.partition_point(|lexeme| lexeme.span.start < build.parsed_to.get()));
        let Some(rest) = budget.checked_sub(repeated) else { break };
        budget = rest;
        if failure.lacks_semicolon() {
            let end = lexemes[at - 1].span.end;
            lexemes.insert(at, Lexeme { token: Token::Semicolon, span: Span::new(end, end) });
        } else {
            lexemes.drain(whole_statement_line(&failure).unwrap_or_else(|| 0..next_item(&failure)));
        }
    }
    let errors = build.errors.into_inner();
    if errors.is_empty() { Ok(build.items.into_inner()) } else { Err(errors) }
}

/// The tokens on the line of the error, if they are statements that can go without harm to what is around them.
fn whole_statement_line(failure: &Failure<'_>) -> Option<Range<usize>> {
    let Failure { lexemes, at, .. } = *failure;
    lexemes.get(at)?;
    let start = (1..=at).rfind(|&index| failure.starts_line(index))?;
    let end = (at + 1..lexemes.len()).find(|&index| failure.starts_line(index))?;
    let depth = lexemes[start..end].iter().try_fold(0_u32, |depth, lexeme| match lexeme.token {
        Token::OpenBrace => Some(depth + 1),
        Token::CloseBrace => depth.checked_sub(1),
        _ => Some(depth),
    });
    let follows_statement = matches!(lexemes[start - 1].token, Token::Semicolon | Token::OpenBrace | Token::CloseBrace);
    // An error at the start of a line is often the fault of the line before.
    let is_whole = start < at && depth == Some(0) && lexemes[end - 1].token == Token::Semicolon;
    (follows_statement && is_whole).then_some(start..end)
}

/// Where the next item starts after the error. Brackets may be unbalanced here, so the left margin decides.
fn next_item(failure: &Failure<'_>) -> usize {
    let Failure { lexemes, at, .. } = *failure;
    let starts_item = |&index: &usize| lexemes[index].token.starts_item() && failure.is_at_margin(index);
    (at + 1..lexemes.len()).find(starts_item).unwrap_or(lexemes.len())
}
