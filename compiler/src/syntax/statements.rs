//! Parses a text in which statements and items stand side by side: the code of `vm -e`, or an entry of a session.
//!
//! The items are parsed as those of a file. The grammar reads the rest as the block of an item whose own tokens are made
//! up here, so every place is one in the text as it was typed.

use bumpalo::Bump;

use super::ast::{Expr, ExprKind, Function, FunctionKind, Item, Name, Statement};
use super::builder::Builder;
use super::explain::Failure;
use super::parser::{Unexpected, attempt};
use super::token::{Lexeme, Token};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

const BLOCK_START: [Token; 5] = [Token::Fn, Token::Name, Token::OpenParen, Token::CloseParen, Token::OpenBrace];

pub(super) struct Mixed<'a> {
    pub(super) items: Vec<Item<'a>>,
    block: &'a Expr<'a>,
}

pub(super) struct Refusal {
    pub(super) errors: Vec<Diagnostic>,
    /// Whether more text could mend it.
    pub(super) is_cut_short: bool,
}

impl<'a> Mixed<'a> {
    pub(super) fn has_statements(&self) -> bool {
        !matches!(self.block.kind, ExprKind::Block([], None))
    }

    /// Makes a statement of the last expression, as if it had its `;`.
    pub(super) fn drop_value(&mut self, arena: &'a Bump) {
        if let ExprKind::Block(statements, Some(last)) = self.block.kind {
            let all = arena.alloc_slice_copy(&[statements, &[Statement::Expr(last)]].concat());
            self.block = arena.alloc(Expr { kind: ExprKind::Block(all, None), ..*self.block });
        }
    }

    /// Returns a pausable function whose body is the statements.
    pub(super) fn function(&self, arena: &'a Bump, name: &'a str) -> &'a Function<'a> {
        let span = Span::new(self.block.span.start, self.block.span.start);
        arena.alloc(Function::bare(FunctionKind::Pausable, Name { text: name, span }, self.block))
    }
}

/// `base` is the offset of the text's first byte. The last `;` may be missing.
pub(super) fn parse<'a>(arena: &'a Bump, text: &'a str, base: u32, lexemes: &[Lexeme]) -> Result<Mixed<'a>, Refusal> {
    let (items, statements) = split(lexemes).map_err(|brace| Refusal {
        errors: vec![Diagnostic::error("this `}` closes nothing", brace)],
        is_cut_short: false,
    })?;
    let reader = Reader { arena, text, base };
    let block = reader.read(statements, true)?;
    let [Item::Function(Function { body: Some(block), .. })] = block[..] else {
        unreachable!("the braces of the statements are balanced")
    };
    Ok(Mixed { items: reader.read(items, false)?, block })
}

/// Returns the tokens of the items and those of the statements, or the place of a `}` that would end their block.
fn split(lexemes: &[Lexeme]) -> Result<(Vec<Lexeme>, Vec<Lexeme>), Span> {
    use Token::*;
    let (mut items, mut statements) = (Vec::new(), Vec::new());
    let mut depth = 0_usize;
    let mut is_between = true;
    // This is set inside an item, to whether a brace can end it.
    let mut item = None;
    for (index, &lexeme) in lexemes.iter().enumerate() {
        let ahead = |distance: usize| lexemes.get(index + distance).map(|next| next.token);
        if is_between && item.is_none() {
            item = match lexeme.token {
                Fn if ahead(1) == Some(OpenParen) => None,
                Pausable if ahead(2) == Some(OpenParen) => None,
                Import | Const | Type => Some(false),
                Pub => Some(!matches!(ahead(1), Some(Const | Type))),
                token => token.starts_item().then_some(true),
            };
        }
        if item.is_some() { &mut items } else { &mut statements }.push(lexeme);
        if lexeme.token.opens() {
            depth += 1;
        } else if lexeme.token == CloseBrace && depth == 0 {
            return Err(lexeme.span);
        } else if lexeme.token.closes() {
            depth = depth.saturating_sub(1);
        }
        is_between = depth == 0 && (lexeme.token == Semicolon || lexeme.token == CloseBrace && item != Some(false));
        item = item.filter(|_| !is_between);
    }
    Ok((items, statements))
}

struct Reader<'a> {
    arena: &'a Bump,
    text: &'a str,
    base: u32,
}

impl<'a> Reader<'a> {
    fn read(&self, mut lexemes: Vec<Lexeme>, as_block: bool) -> Result<Vec<Item<'a>>, Refusal> {
        let start = lexemes.first().map_or(self.base, |first| first.span.start);
        let end = lexemes.last().map_or(self.base, |last| last.span.end);
        let made_up = |token, at| Lexeme { token, span: Span::new(at, at) };
        let before = if as_block { &BLOCK_START.map(|token| made_up(token, start))[..] } else { &[] };
        let after = as_block.then(|| made_up(Token::CloseBrace, end));

        let build = Builder::new(self.arena, self.text, self.base);
        let (at, expected) = match attempt(&build, &[before, &lexemes, after.as_slice()].concat()) {
            Ok(()) if build.errors.borrow().is_empty() => return Ok(build.items.into_inner()),
            Ok(()) => return Err(Refusal { errors: build.errors.into_inner(), is_cut_short: false }),
            Err(Unexpected { at, expected }) => (lexemes.len().min(at - before.len()), expected),
        };

        let is_outermost = depth_change(&lexemes[..at]) == 0;
        let mut expected = Vec::from_iter(expected.iter().map(String::as_str));
        expected.retain(|&terminal| terminal != "}" || !is_outermost);
        let is_cut_short = at == lexemes.len();
        // A `;` after a signature or a struct's name would make a declaration that only the library may have.
        let awaits_body = expected.contains(&"where") || expected.contains(&"{") && !expected.contains(&"as");
        let is_import = lexemes.iter().rfind(|it| it.token.starts_item()).is_some_and(|it| it.token == Token::Import);
        if is_cut_short && is_outermost && expected.contains(&";") && (is_import || !awaits_body) {
            lexemes.push(made_up(Token::Semicolon, end));
            return self.read(lexemes, as_block);
        }
        let failure = Failure { text: self.text, base: self.base, lexemes: &lexemes, at, expected: &expected };
        build.report(failure.explain());
        Err(Refusal { errors: build.errors.into_inner(), is_cut_short })
    }
}

/// Returns how many more brackets the tokens open than they close.
pub(super) fn depth_change(lexemes: &[Lexeme]) -> isize {
    lexemes.iter().map(|lexeme| lexeme.token.depth_change() as isize).sum()
}
