//! Balances the brackets of an item. Indentation tells where a missing one belongs.

use super::Text;
use crate::source::Span;
use crate::syntax::token::{Lexeme, Token};

#[derive(Clone, Copy)]
struct Open {
    closer: Token,
    /// The indentation of the line where its statement starts. A line that is indented no further is outside it.
    statement_indent: usize,
    line_indent: usize,
}

/// Leaves balanced brackets as they are, however they are indented. `whole` is the text of the item.
pub(super) fn balance(text: Text<'_>, lexemes: &mut Vec<Lexeme>, whole: Span, guesses: &mut Vec<Span>) {
    if is_balanced(lexemes) {
        return;
    }
    let mut balancer = Balancer { text, kept: Vec::new(), open: Vec::new(), statement_indent: 0, line_indent: 0 };
    for &lexeme in lexemes.iter() {
        balancer.take(lexeme);
    }
    while !balancer.open.is_empty() {
        balancer.close(whole.end);
    }
    let added = Vec::from_iter(balancer.kept.iter().copied().filter(|lexeme| lexeme.span.start == lexeme.span.end));
    let has_dropped = balancer.kept.len() < lexemes.len() + added.len();
    // A brace decides which names are in scope, so a wrong guess shows far from it.
    if has_dropped || added.iter().any(|lexeme| lexeme.token == Token::CloseBrace) {
        guesses.push(whole);
    } else {
        guesses.extend(added.into_iter().map(|lexeme| text.line_before(lexeme)));
    }
    *lexemes = balancer.kept;
}

fn closer_of(token: Token) -> Option<Token> {
    match token {
        Token::OpenParen => Some(Token::CloseParen),
        Token::OpenBracket => Some(Token::CloseBracket),
        Token::OpenBrace => Some(Token::CloseBrace),
        Token::StringHead => Some(Token::StringTail),
        _ => None,
    }
}

fn is_balanced(lexemes: &[Lexeme]) -> bool {
    let mut closers = Vec::new();
    for lexeme in lexemes {
        if lexeme.token.closes() && closers.pop() != Some(lexeme.token) {
            return false;
        }
        closers.extend(closer_of(lexeme.token));
    }
    closers.is_empty()
}

struct Balancer<'a> {
    text: Text<'a>,
    kept: Vec<Lexeme>,
    open: Vec<Open>,
    statement_indent: usize,
    line_indent: usize,
}

impl Balancer<'_> {
    fn take(&mut self, lexeme: Lexeme) {
        let Lexeme { token, span } = lexeme;
        if let Some(&previous) = self.kept.last()
            && let Some(indent) = self.text.indent(previous, lexeme)
        {
            self.start_line(previous, lexeme, indent);
            let is_too_deep = self.open.last().is_some_and(|open| indent > open.line_indent);
            if token == Token::CloseBrace && is_too_deep {
                return;
            }
        }
        match token {
            Token::Semicolon => {
                self.close_while(span.start, |open| matches!(open.closer, Token::CloseParen | Token::CloseBracket));
            }
            Token::StringMiddle | Token::StringTail => self.close_while(span.start, |_| true),
            _ if token.closes() => {
                let mut in_reach = self.open.iter().rev().take_while(|open| open.closer != Token::StringTail);
                if !in_reach.any(|open| open.closer == token) {
                    return;
                }
                self.close_while(span.start, |open| open.closer != token);
            }
            _ => {}
        }
        if let Some(closed) = self.open.pop_if(|_| token.closes()) {
            self.statement_indent = closed.statement_indent;
        }
        let Balancer { statement_indent, line_indent, .. } = *self;
        self.open.extend(closer_of(token).map(|closer| Open { closer, statement_indent, line_indent }));
        self.kept.push(lexeme);
    }

    fn start_line(&mut self, previous: Lexeme, first: Lexeme, indent: usize) {
        self.close_while(first.span.start, |open| {
            open.statement_indent > indent || open.statement_indent == indent && open.closer != first.token
        });
        let ends_statement = matches!(previous.token, Token::Semicolon | Token::Comma | Token::CloseBrace);
        if ends_statement || previous.token.opens() || indent < self.statement_indent {
            self.statement_indent = indent;
        }
        self.line_indent = indent;
    }

    /// Only its own end closes a string, since the lexer has found that.
    fn close_while(&mut self, limit: u32, is_left: impl Fn(&Open) -> bool) {
        while self.open.last().is_some_and(|open| open.closer != Token::StringTail && is_left(open)) {
            self.close(limit);
        }
    }

    fn close(&mut self, limit: u32) {
        if let (Some(open), Some(&previous)) = (self.open.pop(), self.kept.last()) {
            self.kept.push(self.text.added(open.closer, previous, limit));
        }
    }
}
