//! A file as the formatter reads it: the lexer's tokens, and the comments and line breaks in the gaps between them.

use crate::source::Span;
use crate::syntax::{Lexeme, Token};

pub(super) struct Tokens<'a> {
    text: &'a str,
    /// A string is one token here, with all that it interpolates, so it keeps its spelling.
    lexemes: Vec<Lexeme>,
    /// For each opening bracket, the index of its closing one.
    closers: Vec<u32>,
    line_ends: Vec<u32>,
}

/// What stands before a token. As an iterator, it gives each comment with the line breaks before that.
pub(super) struct Gap<'a>(&'a str);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Breaks {
    None,
    Line,
    BlankLine,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str, all: &[Lexeme]) -> Self {
        let mut lexemes: Vec<Lexeme> = Vec::with_capacity(all.len());
        let mut open_strings = 0_usize;
        for &lexeme in all {
            match lexemes.last_mut() {
                Some(string) if open_strings > 0 => {
                    *string = Lexeme { token: Token::String, span: string.span.to(lexeme.span) }
                }
                _ => lexemes.push(lexeme),
            }
            match lexeme.token {
                Token::StringHead => open_strings += 1,
                Token::StringTail => open_strings = open_strings.saturating_sub(1),
                _ => {}
            }
        }
        let (mut closers, mut open) = (vec![0; lexemes.len()], Vec::new());
        for (index, lexeme) in lexemes.iter().enumerate() {
            if lexeme.token.opens() {
                open.push(index);
            } else if let Some(opener) = open.pop_if(|_| lexeme.token.closes()) {
                closers[opener] = index as u32;
            }
        }
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|offset| offset as u32).collect();
        Tokens { text, lexemes, closers, line_ends }
    }

    /// Outside the file there is an empty, invalid token.
    fn lexeme(&self, index: usize) -> Lexeme {
        let end = self.text.len() as u32;
        self.lexemes.get(index).copied().unwrap_or(Lexeme { token: Token::Invalid, span: Span::new(end, end) })
    }

    pub(super) fn kind(&self, index: usize) -> Token {
        self.lexeme(index).token
    }

    pub(super) fn kind_before(&self, index: usize) -> Token {
        self.kind(index.wrapping_sub(1))
    }

    pub(super) fn span(&self, index: usize) -> Span {
        self.lexeme(index).span
    }

    pub(super) fn text(&self, index: usize) -> &'a str {
        let Span { start, end } = self.span(index);
        &self.text[start as usize..end as usize]
    }

    pub(super) fn closer(&self, opener: usize) -> usize {
        self.closers.get(opener).map_or(opener, |&closer| closer as usize)
    }

    pub(super) fn gap(&self, index: usize) -> Gap<'a> {
        let start = index.checked_sub(1).map_or(0, |before| self.span(before).end);
        Gap(&self.text[start as usize..self.span(index).start as usize])
    }

    /// Whether a line ends between the starts of two tokens.
    pub(super) fn spans_lines(&self, first: usize, last: usize) -> bool {
        let next_end = self.line_ends.partition_point(|&end| end < self.span(first).start);
        self.line_ends.get(next_end).is_some_and(|&end| end < self.span(last).start)
    }

    /// Returns the texts that formatting must keep, in order: every comment, and every token but trailing commas.
    pub(super) fn contents(&self) -> impl Iterator<Item = &'a str> {
        (0..=self.lexemes.len()).flat_map(|index| {
            let token = (!self.is_trailing_comma(index)).then(|| self.text(index));
            self.gap(index).map(|(_, comment)| comment).chain(token)
        })
    }

    /// Only these commas may come and go, since a durable run takes any other for an edit of its source.
    pub(super) fn is_trailing_comma(&self, index: usize) -> bool {
        self.kind(index) == Token::Comma && self.kind(index + 1).closes()
    }
}

impl Gap<'_> {
    /// Returns the line breaks before the next comment, or before the token if no comment is left.
    pub(super) fn breaks(&self) -> Breaks {
        let blanks = self.0.bytes().take_while(u8::is_ascii_whitespace);
        match blanks.filter(|&byte| byte == b'\n').count() {
            0 => Breaks::None,
            1 => Breaks::Line,
            _ => Breaks::BlankLine,
        }
    }

    pub(super) fn has_comment(&self) -> bool {
        !self.0.trim_ascii_start().is_empty()
    }
}

impl<'a> Iterator for Gap<'a> {
    type Item = (Breaks, &'a str);

    /// The lexer has skipped the gap, so all that is not blank in it is a comment or the `#!` line.
    fn next(&mut self) -> Option<Self::Item> {
        let (breaks, rest) = (self.breaks(), self.0.trim_ascii_start());
        let length = match rest.strip_prefix("/*") {
            Some(inside) => inside.find("*/")? + "/**/".len(),
            None => rest.lines().next()?.len(),
        };
        self.0 = &rest[length..];
        Some((breaks, rest[..length].trim_end_matches([' ', '\t'])))
    }
}
