//! Gets the parser past a token that does not fit, by adding what may be missing before it or by dropping it.

use std::ops::Range;

use super::Text;
use crate::source::Span;
use crate::syntax::parser::Unexpected;
use crate::syntax::token::{Lexeme, Token};

/// What may be missing, by its name in the grammar, the likeliest first.
const FILLERS: [(&str, &[Token]); 12] = [
    (";", &[Token::Semicolon]),
    ("name", &[Token::Name]),
    ("=>", &[Token::FatArrow]),
    ("in", &[Token::In]),
    (">", &[Token::Greater]),
    (",", &[Token::Comma]),
    ("{", &[Token::OpenBrace, Token::CloseBrace]),
    ("=", &[Token::Assign]),
    (":", &[Token::Colon]),
    ("(", &[Token::OpenParen, Token::CloseParen]),
    ("catch", &[Token::Catch]),
    ("fn", &[Token::Fn]),
];

/// The most tokens that are added in one place. A lone `pub` needs six.
const LONGEST_FILLING: usize = 8;

pub(super) struct Gaps<'a> {
    text: Text<'a>,
    /// The text of the item.
    whole: Span,
    /// The indexes of the tokens that were added in the latest place.
    filling: Range<usize>,
}

impl<'a> Gaps<'a> {
    pub(super) fn new(text: Text<'a>, whole: Span) -> Gaps<'a> {
        Gaps { text, whole, filling: 0..0 }
    }

    /// Makes one change, which keeps the brackets balanced, and returns the code that it makes doubtful.
    pub(super) fn repair(&mut self, lexemes: &mut Vec<Lexeme>, error: &Unexpected) -> Span {
        let at = error.at;
        if !(self.filling.start..=self.filling.end).contains(&at) {
            self.filling = at..at;
        }
        if let Some([.., dot, word]) = lexemes.get_mut(..=at)
            && self.is_start_of_member(*dot, *word)
        {
            word.token = Token::Name;
            return dot.span.to(word.span);
        }
        if let Some(tokens) = self.filler(lexemes, error) {
            let limit = lexemes.get(at).map_or(self.whole.end, |next| next.span.start);
            let added = self.text.added(tokens[0], lexemes[at - 1], limit);
            lexemes.splice(at..at, tokens.iter().map(|&token| Lexeme { token, ..added }));
            self.filling.end += tokens.len();
            return self.text.line_before(added);
        }
        lexemes.drain(self.filling.clone());
        let dropped = junk(lexemes, self.filling.start, error);
        self.filling = dropped.start..dropped.start;
        lexemes.drain(dropped);
        self.whole
    }

    /// On the way to `list.insert`, the text is `list.in`.
    fn is_start_of_member(&self, dot: Lexeme, word: Lexeme) -> bool {
        let is_keyword = || self.text.between(word.span.start, word.span.end).starts_with(char::is_lowercase);
        let is_name = matches!(word.token, Token::Name | Token::RawString | Token::Invalid);
        dot.token == Token::Dot && dot.span.end == word.span.start && !is_name && is_keyword()
    }

    /// Something is missing only before the end of a line or of a part. In the middle of one, a token is too many.
    fn filler(&self, lexemes: &[Lexeme], error: &Unexpected) -> Option<&'static [Token]> {
        use Token::*;
        let previous = lexemes[error.at.checked_sub(1)?];
        let is_gap = lexemes.get(error.at).is_none_or(|&next| {
            let ends_part =
                matches!(next.token, Semicolon | Comma | OpenBrace | Assign | FatArrow | StringMiddle | Format);
            ends_part || next.token.closes() || self.text.indent(previous, next).is_some()
        });
        let is_between_wholes = error.expects("defer") || error.expects("import") || error.expects("priv");
        if !is_gap || is_between_wholes || self.filling.len() >= LONGEST_FILLING {
            return None;
        }
        let fits = |terminal: &str| match terminal {
            // Only a native has a `;` for its body.
            ";" if error.expects("where") => false,
            // Here it would compare, and not end the arguments of a type.
            ">" if error.expects("*") => false,
            _ => error.expects(terminal),
        };
        FILLERS.iter().find(|(terminal, _)| fits(terminal)).map(|&(_, tokens)| tokens)
    }
}

/// Returns the tokens to drop. They are never none, and a bracket goes with all that it holds.
fn junk(lexemes: &[Lexeme], at: usize, error: &Unexpected) -> Range<usize> {
    let ends_group = |lexeme: &Lexeme| lexeme.token.closes() || lexeme.token == Token::StringMiddle;
    if lexemes.get(at).is_some_and(|found| !ends_group(found)) {
        let is_outside_items = error.expects("import");
        let mut end = group_end(lexemes, at);
        while is_outside_items && lexemes.get(end).is_some_and(|next| !next.token.starts_item()) {
            end = group_end(lexemes, end);
        }
        return at..end;
    }
    let Some(last) = at.checked_sub(1) else { return 0..lexemes.len() };
    let is_in_group = lexemes[last].token.opens() || ends_group(&lexemes[last]);
    let start = if is_in_group { group_start(lexemes, last) } else { last };
    start..group_end(lexemes, start)
}

/// Returns the index after a token, or after its closing bracket.
fn group_end(lexemes: &[Lexeme], start: usize) -> usize {
    let mut depth = 0;
    let last = lexemes[start..].iter().position(|lexeme| {
        depth += lexeme.token.depth_change();
        depth <= 0
    });
    last.map_or(lexemes.len(), |last| start + last + 1)
}

/// Returns the index of the bracket that opens the group of which this token is the start, a middle or the end.
fn group_start(lexemes: &[Lexeme], part: usize) -> usize {
    let mut depth = i32::from(lexemes[part].token.closes());
    let is_start = |lexeme: &Lexeme| {
        depth += lexeme.token.depth_change();
        depth > 0
    };
    lexemes[..=part].iter().rposition(is_start).unwrap_or(0)
}
