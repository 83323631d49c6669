//! The outline of a function: its statements in order, each reduced to a digest of its tokens.
//!
//! A statement's *own* tokens leave out what stands in its blocks, which are statements of their own. The heads of the
//! arms of a `select` are its own, since they say what it waits for. Comments, layout and the marks that end a statement
//! count for nothing. The outline is made from tokens alone, so that any later release can make one of a stored text.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use super::catalog::Range;
use crate::stack::deeper;
use crate::syntax::{Lexeme, Token, tokenise};

/// A statement, or the end of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Line {
    pub(super) own: u64,
    /// The digest of a statement together with its blocks, if it has any.
    pub(super) whole: Option<u64>,
}

/// A token, by its line and by how many own tokens of that line come before it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Spot {
    pub(super) line: usize,
    pub(super) token: usize,
}

pub(super) struct Outline<'a> {
    text: &'a str,
    lexemes: Vec<Lexeme>,
    /// For each bracket that opens, the position of the one that closes it.
    closers: Vec<usize>,
    spots: Vec<Option<Spot>>,
    pub(super) lines: Vec<Line>,
    /// Each block comes after those inside it.
    pub(super) blocks: Vec<Block>,
}

pub(super) struct Block {
    /// The line of the statement that it is a part of, and how many blocks of that come before it.
    pub(super) owner: (usize, usize),
    pub(super) lines: std::ops::Range<usize>,
    pub(super) digest: u64,
}

/// A statement that is being read.
struct Statement {
    line: usize,
    start: usize,
    tokens: usize,
    digest: foldhash::quality::FoldHasher<'static>,
    /// The lines that end its blocks.
    ends: Vec<usize>,
}

impl<'a> Outline<'a> {
    pub(super) fn of(text: &'a str) -> Outline<'a> {
        let all = tokenise(text, 0).unwrap_or_default();
        let is_trailing_comma =
            |at: usize| all[at].token == Token::Comma && all.get(at + 1).is_some_and(|next| next.token.closes());
        let lexemes = Vec::from_iter((0..all.len()).filter(|&at| !is_trailing_comma(at)).map(|at| all[at]));
        let (mut closers, mut open) = (vec![lexemes.len(); lexemes.len()], Vec::new());
        for (at, lexeme) in lexemes.iter().enumerate() {
            if lexeme.token.opens() {
                open.push(at);
            } else if let Some(opener) = open.pop_if(|_| lexeme.token.closes()) {
                closers[opener] = at;
            }
        }
        let mut outline =
            Outline { text, spots: vec![None; lexemes.len()], lexemes, closers, lines: Vec::new(), blocks: Vec::new() };
        outline.statements(0, outline.lexemes.len(), false);
        outline
    }

    /// Returns the first and the last token of an expression.
    pub(super) fn spots(&self, range: Range) -> Option<(Spot, Spot)> {
        let tokens = self.tokens_in(range);
        Some(((*self.spots.get(tokens.start)?)?, (*self.spots.get(tokens.end.checked_sub(1)?)?)?))
    }

    /// Returns the innermost block that a line stands in. The head of the item stands in none.
    pub(super) fn block_around(&self, line: usize) -> Option<&Block> {
        self.blocks.iter().find(|block| block.lines.contains(&line))
    }

    /// Returns a digest of all the tokens in a range.
    pub(super) fn digest(&self, range: Range) -> u64 {
        self.digest_of(self.tokens_in(range))
    }

    pub(super) fn has_same_tokens(&self, other: &Outline<'_>) -> bool {
        self.lines == other.lines && self.digest((0, u32::MAX)) == other.digest((0, u32::MAX))
    }

    fn tokens_in(&self, (start, end): Range) -> std::ops::Range<usize> {
        self.lexemes.partition_point(|it| it.span.end <= start)..self.lexemes.partition_point(|it| it.span.start < end)
    }

    fn digest_of(&self, tokens: std::ops::Range<usize>) -> u64 {
        let mut digest = FixedState::default().build_hasher();
        for at in tokens {
            self.text_of(at).hash(&mut digest);
        }
        digest.finish()
    }

    fn text_of(&self, at: usize) -> &'a str {
        let span = self.lexemes[at].span;
        &self.text[span.start as usize..span.end as usize]
    }

    fn token(&self, at: usize) -> Token {
        self.lexemes.get(at).map_or(Token::Invalid, |lexeme| lexeme.token)
    }

    /// Returns the position after a token, or after the whole group that it opens.
    fn skip(&self, at: usize) -> usize {
        if self.token(at).opens() { self.closers[at] + 1 } else { at + 1 }
    }

    /// Returns the first `=>` outside any brackets.
    fn find_arrow(&self, start: usize, end: usize) -> Option<usize> {
        let outer = std::iter::successors(Some(start), |&at| Some(self.skip(at)));
        outer.take_while(|&at| at < end).find(|&at| self.token(at) == Token::FatArrow)
    }

    fn statements(&mut self, mut at: usize, end: usize, are_arms: bool) {
        while at < end {
            at = self.statement(at, end, are_arms);
        }
    }

    /// Reads a statement, or the head or the body of an arm, and returns the position after it.
    fn statement(&mut self, start: usize, end: usize, is_in_arms: bool) -> usize {
        let digest = FixedState::default().build_hasher();
        let mut statement = Statement { line: self.lines.len(), start, tokens: 0, digest, ends: Vec::new() };
        self.lines.push(Line { own: 0, whole: None });
        let ends_with_block = self.ends_with_block(start);
        let mut at = start;
        while at < end {
            let token = self.token(at);
            if token == Token::Semicolon || (is_in_arms && matches!(token, Token::Comma | Token::FatArrow)) {
                break;
            }
            let next = self.skip(at).min(end);
            self.own_tokens(&mut statement, at, next);
            at = next;
            let goes_on = matches!(self.token(at), Token::Else | Token::Catch | Token::Semicolon | Token::Comma);
            if token == Token::OpenBrace && ends_with_block && !goes_on {
                self.finish(statement, at);
                return at;
            }
        }
        self.finish(statement, at);
        at + 1
    }

    fn ends_with_block(&self, start: usize) -> bool {
        use Token::*;
        let first = if self.token(start + 1) == Colon { start + 2 } else { start };
        matches!(self.token(first), OpenBrace | If | Match | For | While | Loop | Try | Select | Defer)
    }

    /// Adds a run of tokens to a statement, and reads the blocks among them.
    fn own_tokens(&mut self, statement: &mut Statement, mut at: usize, end: usize) {
        while at < end {
            self.text_of(at).hash(&mut statement.digest);
            self.spots[at] = Some(Spot { line: statement.line, token: statement.tokens });
            statement.tokens += 1;
            at = if self.token(at) == Token::OpenBrace { deeper(|| self.block(statement, at)) } else { at + 1 };
        }
    }

    /// Returns the position of the closing brace.
    fn block(&mut self, owner: &mut Statement, opener: usize) -> usize {
        let (mut at, closer, first) = (opener + 1, self.closers[opener], self.lines.len());
        if opener > 0 && self.token(opener - 1) == Token::Select {
            while let Some(arrow) = self.find_arrow(at, closer) {
                self.own_tokens(owner, at, arrow + 1);
                at = self.statement(arrow + 1, closer, true);
            }
        } else {
            self.statements(at, closer, self.find_arrow(at, closer).is_some());
        }
        let digest = self.digest_of(opener..closer);
        self.blocks.push(Block { owner: (owner.line, owner.ends.len()), lines: first..self.lines.len(), digest });
        owner.ends.push(self.lines.len());
        self.lines.push(Line { own: 0, whole: None });
        closer
    }

    fn finish(&mut self, statement: Statement, end: usize) {
        let own = statement.digest.finish();
        let whole = (!statement.ends.is_empty()).then(|| self.digest_of(statement.start..end));
        self.lines[statement.line] = Line { own, whole };
        for (number, &line) in statement.ends.iter().enumerate() {
            self.lines[line].own = FixedState::default().hash_one((own, number));
        }
    }
}
