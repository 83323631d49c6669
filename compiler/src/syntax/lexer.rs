//! Turns text into tokens, and does what an automaton cannot: strings that nest, and the formats in them.

use logos::Logos;

use super::contextual;
use super::token::{Lexeme, Token};
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_NESTING, NESTING_ALLOWANCE};
use crate::source::Span;

/// `base` is the offset of the text's first byte. It fails only where the rest of the file has no meaning.
pub(crate) fn tokenise(text: &str, base: u32) -> Result<Vec<Lexeme>, Diagnostic> {
    let mut lexer =
        Lexer { tokens: Token::lexer(text), base, lexemes: Vec::new(), open: Vec::new(), long_string: None };
    if text.starts_with("#!") {
        lexer.tokens.bump(text.find('\n').unwrap_or(text.len()));
    }
    while let Some(token) = lexer.tokens.next() {
        lexer.take(token.unwrap_or(Token::Invalid))?;
    }
    if let Some(head) = lexer.open.iter().find(|open| open.token == Token::StringHead) {
        return Err(lexer.unclosed_string(head.span));
    }
    let mut lexemes = lexer.lexemes;
    contextual::mark_words(&mut lexemes, text, base);
    contextual::mark_elses(&mut lexemes);
    Ok(lexemes)
}

/// Whether an error of [`tokenise`] is about a string or a comment that more text could close.
pub(super) fn is_cut_short(error: &Diagnostic) -> bool {
    error.message().ends_with(NEVER_CLOSED)
}

const NEVER_CLOSED: &str = "is never closed";

struct Lexer<'a> {
    tokens: logos::Lexer<'a, Token>,
    base: u32,
    lexemes: Vec<Lexeme>,
    /// The brackets and interpolated strings around this point.
    open: Vec<Lexeme>,
    /// The first string that spans lines, which is where a lost quote most likely belongs.
    long_string: Option<Span>,
}

impl Lexer<'_> {
    fn span(&self) -> Span {
        let range = self.tokens.span();
        Span::new(self.base + range.start as u32, self.base + range.end as u32)
    }

    fn take(&mut self, token: Token) -> Result<(), Diagnostic> {
        let token = match token {
            Token::CommentStart => return self.skip_comment(),
            Token::Quote => self.string_part(Token::String, Token::StringHead)?,
            Token::RawStringStart => self.raw_string()?,
            Token::Colon if self.starts_format() => self.format(),
            Token::CloseBrace if self.ends_interpolation() => {
                self.string_part(Token::StringTail, Token::StringMiddle)?
            }
            Token::Greater if self.tokens.remainder().starts_with(['>', '=']) => Token::GreaterJoined,
            Token::Name if !is_identifier(self.tokens.slice()) => Token::Invalid,
            Token::Float if self.split_tuple_fields() => return Ok(()),
            other => other,
        };
        let lexeme = Lexeme { token, span: self.span() };
        self.lexemes.push(lexeme);
        if token.opens() {
            self.open.push(lexeme);
            if self.open.len() > MAX_NESTING + NESTING_ALLOWANCE {
                let message = format!("brackets and blocks nest deeper than the limit of {MAX_NESTING}");
                return Err(Diagnostic::error(message, lexeme.span).help("move an inner part to a `let` or a function"));
            }
        } else if token.closes() && (token == Token::StringTail || !self.is_inside(Token::StringHead)) {
            self.open.pop();
        }
        Ok(())
    }

    fn is_inside(&self, token: Token) -> bool {
        self.open.last().is_some_and(|open| open.token == token)
    }

    /// A `}` ends `${…}` even if a bracket in it is still open; the parser then reports that bracket.
    fn ends_interpolation(&mut self) -> bool {
        while self.is_inside(Token::OpenParen) || self.is_inside(Token::OpenBracket) {
            self.open.pop();
        }
        self.is_inside(Token::StringHead)
    }

    /// Outside brackets, the only other `:` that an expression can have is that of `catch e: Type`.
    fn starts_format(&self) -> bool {
        let before_name = self.lexemes.iter().nth_back(1);
        self.is_inside(Token::StringHead) && before_name.is_none_or(|lexeme| lexeme.token != Token::Catch)
    }

    /// Extends the token up to the `}`. Where the line has none, the parser reports the `:`.
    fn format(&mut self) -> Token {
        let rest = self.tokens.remainder();
        match rest.find(['}', '\n']).filter(|&end| rest[end..].starts_with('}')) {
            Some(end) => {
                self.tokens.bump(end);
                Token::Format
            }
            None => Token::Colon,
        }
    }

    fn raw_string(&mut self) -> Result<Token, Diagnostic> {
        let end = format!("\"{}", self.tokens.slice().trim_matches(['r', '"']));
        let Some(length) = self.tokens.remainder().find(&end) else {
            return Err(Diagnostic::error(format!("this raw string {NEVER_CLOSED}"), self.span())
                .help(format!("end it with `{end}`")));
        };
        self.tokens.bump(length + end.len());
        Ok(Token::RawString)
    }

    fn skip_comment(&mut self) -> Result<(), Diagnostic> {
        let Some(length) = self.tokens.remainder().find("*/") else {
            return Err(Diagnostic::error(format!("this comment {NEVER_CLOSED}"), self.span()).help("end it with `*/`"));
        };
        self.tokens.bump(length + 2);
        Ok(())
    }

    /// Extends the token over text, up to a closing quote or a `${`.
    fn string_part(&mut self, at_quote: Token, at_interpolation: Token) -> Result<Token, Diagnostic> {
        let rest = self.tokens.remainder().as_bytes();
        let mut at = 0;
        let (token, length) = loop {
            match rest.get(at) {
                None => {
                    let outermost = self.open.iter().find(|open| open.token == Token::StringHead);
                    return Err(self.unclosed_string(outermost.map_or(self.span(), |head| head.span)));
                }
                Some(b'"') => break (at_quote, at + 1),
                Some(b'$') if rest.get(at + 1) == Some(&b'{') => break (at_interpolation, at + 2),
                Some(b'\\') => at += 2,
                Some(_) => at += 1,
            }
        };
        self.tokens.bump(length);
        if self.long_string.is_none() && self.tokens.slice().contains('\n') {
            self.long_string = Some(self.span());
        }
        Ok(token)
    }

    fn unclosed_string(&self, start: Span) -> Diagnostic {
        let error = Diagnostic::error(format!("this string {NEVER_CLOSED}"), start);
        let error = match self.long_string {
            Some(span) if span.start < start.start => error.also(span, "the lost quote may belong to this string"),
            _ => error,
        };
        error.help("end a string with `\"`, and each `${` in it with `}`")
    }

    /// In `t.0.1` the `0.1` is two fields.
    fn split_tuple_fields(&mut self) -> bool {
        let follows_dot = self.lexemes.last().is_some_and(|last| last.token == Token::Dot);
        let Some(dot) = self.tokens.slice().find('.').filter(|_| follows_dot) else { return false };
        let Span { start, end } = self.span();
        let dot = start + dot as u32;
        let parts = [(Token::Int, start, dot), (Token::Dot, dot, dot + 1), (Token::Int, dot + 1, end)];
        self.lexemes.extend(parts.map(|(token, start, end)| Lexeme { token, span: Span::new(start, end) }));
        true
    }
}

fn is_identifier(word: &str) -> bool {
    word.is_ascii() || foreign_character(word).is_none()
}

/// The first character of a word that cannot be in a name, with its offset.
pub(super) fn foreign_character(word: &str) -> Option<(usize, char)> {
    word.char_indices().find(|&(at, character)| match at {
        0 => character != '_' && !unicode_ident::is_xid_start(character),
        _ => !unicode_ident::is_xid_continue(character),
    })
}

#[cfg(test)]
mod tests {
    use super::Token::*;
    use super::*;

    fn tokens(text: &str) -> Vec<Token> {
        tokenise(text, 7).unwrap().iter().map(|lexeme| lexeme.token).collect()
    }

    #[test]
    fn dots_after_digits() {
        assert_eq!(tokens("t.0.1"), [Name, Dot, Int, Dot, Int]);
        assert_eq!(tokens("1..2 1.5 2e9 1.abs"), [Int, Range, Int, Float, Float, Int, Dot, Name]);
    }

    #[test]
    fn strings_nest() {
        let expected = [StringHead, StringHead, Name, StringTail, StringMiddle, OpenBrace, CloseBrace, StringTail];
        assert_eq!(tokens(r#""a${"b${c}"}\${${{}}""#), expected);
    }

    #[test]
    fn item_words_are_names_elsewhere() {
        assert_eq!(tokens("gen fn gen(test, as)"), [Gen, Fn, Name, OpenParen, Name, Comma, Name, CloseParen]);
    }

    #[test]
    fn a_format_is_one_token() {
        assert_eq!(tokens(r#""${a:*>4}${[b: c]}""#)[..4], [StringHead, Name, Format, StringMiddle]);
        assert!(!tokens(r#""${try {} catch e: T {}}""#).contains(&Format));
    }

    #[test]
    fn an_else_belongs_to_an_if_wherever_it_can() {
        let last_else = |text| tokens(text).into_iter().rfind(|token| matches!(token, Else | LetElse));
        for text in [
            "if a {} else",
            "if match a {} {} else",
            "if fn() -> fn() {}() {} else",
            "if try {} catch e if b {} {} else",
        ] {
            assert_eq!(last_else(text), Some(Else), "{text}");
        }
        for text in ["a else", "if a {} else {} else", "match if a {} else {} {} else", "try {} catch e if b {} else"] {
            assert_eq!(last_else(text), Some(LetElse), "{text}");
        }
    }

    #[test]
    fn comments_and_a_first_line_for_the_shell_are_skipped() {
        assert_eq!(tokens("#!/bin/vm\n/* \" */ é // x"), [Name]);
    }
}
