//! Makes a syntax tree of a file that is half typed, for an editor.
//!
//! The file is cut where an item starts at the left margin, so that a mistake stays in its item. The tokens of an item that
//! does not parse are changed until the grammar takes them: [`brackets`] closes what is open, and [`gaps`] adds what is
//! missing. An added token has an empty span, so an added name is the empty name, which nothing declares.

mod brackets;
mod gaps;

use std::ops::Range;

use bumpalo::Bump;

use super::ast::Item;
use super::builder::Builder;
use super::lexer::tokenise;
use super::parser::{Stop, attempt};
use super::token::{Lexeme, Token};
use crate::source::Span;

/// How many bytes may be read again in one file. Once they are spent, an item that does not parse is left out.
const SPARE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Mended<'a> {
    pub(crate) items: Vec<Item<'a>>,
    /// The tokens of those items, whose brackets are balanced.
    pub(crate) lexemes: Vec<Lexeme>,
    /// The code that was guessed at. What the checker says of it would only confuse.
    pub(crate) guesses: Vec<Span>,
}

/// `base` is the offset of the text's first byte.
pub(crate) fn mend<'a>(arena: &'a Bump, text: &'a str, base: u32) -> Mended<'a> {
    let mut mender = Mender { arena, text: Text { text, base }, spare_bytes: SPARE_BYTES, mended: Mended::default() };
    let cuts = cuts(text);
    let mut rest = &cuts[..];
    while let [start, ends @ ..] = rest
        && !ends.is_empty()
    {
        let taken = mender.take_sound(*start, ends).unwrap_or_else(|| {
            mender.take_broken(*start..ends[0]);
            0
        });
        rest = &ends[taken..];
    }
    mender.mended
}

/// Returns the start and the end of the text, and between them the start of each line that starts an item.
fn cuts(text: &str) -> Vec<usize> {
    let mut cuts = vec![0];
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let starts_item = |lexemes: Vec<Lexeme>| lexemes.first().is_some_and(|first| first.token.starts_item());
        if start > 0 && line.starts_with(char::is_alphabetic) && tokenise(line, 0).is_ok_and(starts_item) {
            cuts.push(start);
        }
        start += line.len();
    }
    cuts.push(text.len());
    cuts
}

/// A file's text, to be read by the offsets of spans.
#[derive(Clone, Copy)]
struct Text<'a> {
    text: &'a str,
    base: u32,
}

impl Text<'_> {
    fn between(&self, start: u32, end: u32) -> &str {
        &self.text[(start - self.base) as usize..(end - self.base) as usize]
    }

    fn span(self, bytes: &Range<usize>) -> Span {
        Span::new(self.base + bytes.start as u32, self.base + bytes.end as u32)
    }

    /// Returns the column of a token that is the first on its line.
    fn indent(self, previous: Lexeme, next: Lexeme) -> Option<usize> {
        self.between(previous.span.end, next.span.start).rsplit_once('\n').map(|(_, indent)| indent.len())
    }

    /// Returns a token to add after another. It stands as late on that one's line as it can, so that a cursor there is
    /// still before it.
    fn added(self, token: Token, previous: Lexeme, limit: u32) -> Lexeme {
        let gap = self.between(previous.span.end, limit);
        let at = previous.span.end + gap.find('\n').unwrap_or(gap.len()) as u32;
        Lexeme { token, span: Span::new(at, at) }
    }

    /// Returns the line of an added token, up to that token.
    fn line_before(self, added: Lexeme) -> Span {
        let start = self.between(self.base, added.span.start).rfind('\n').map_or(0, |at| at + 1);
        Span::new(self.base + start as u32, added.span.start)
    }
}

struct Mender<'a> {
    arena: &'a Bump,
    text: Text<'a>,
    spare_bytes: usize,
    mended: Mended<'a>,
}

impl<'a> Mender<'a> {
    fn spend(&mut self, bytes: &Range<usize>) -> Option<()> {
        self.spare_bytes = self.spare_bytes.checked_sub(bytes.len())?;
        Some(())
    }

    fn tokenise(&self, bytes: &Range<usize>) -> Option<Vec<Lexeme>> {
        tokenise(&self.text.text[bytes.clone()], self.text.span(bytes).start).ok()
    }

    /// Takes the text up to the first of the ends at which it parses as it is, and returns the index of that end. It is
    /// a later one if a comment or a string has a line that looks like the start of an item.
    fn take_sound(&mut self, start: usize, ends: &[usize]) -> Option<usize> {
        let mut wasted = 0;
        for (index, &end) in ends.iter().enumerate() {
            let bytes = start..end;
            if let Some(mut lexemes) = self.tokenise(&bytes) {
                match self.take(&mut lexemes, &bytes) {
                    Ok(()) => return Some(index),
                    Err(stop) if stop.at < lexemes.len() => return None,
                    Err(_) => {}
                }
            }
            self.spend(&bytes)?;
            wasted += bytes.len();
            // A quote that is never closed must leave enough to mend its item with.
            if wasted > SPARE_BYTES / 16 {
                return None;
            }
        }
        None
    }

    fn take_broken(&mut self, bytes: Range<usize>) {
        let whole = self.text.span(&bytes);
        let mut lexemes = self.tokenise(&bytes).unwrap_or_else(|| {
            self.mended.guesses.push(whole);
            self.tokenise_closed_lines(&bytes)
        });
        brackets::balance(self.text, &mut lexemes, whole, &mut self.mended.guesses);
        let mut gaps = gaps::Gaps::new(self.text, whole);
        while let Err(stop) = self.take(&mut lexemes, &bytes) {
            if self.spend(&bytes).is_none() {
                return self.mended.guesses.push(whole);
            }
            self.mended.guesses.push(gaps.repair(&mut lexemes, &stop));
        }
    }

    /// Returns the tokens without each string and comment that does not end on its line.
    fn tokenise_closed_lines(&self, bytes: &Range<usize>) -> Vec<Lexeme> {
        let mut closed = String::new();
        for line in self.text.text[bytes.clone()].split_inclusive('\n') {
            let open = tokenise(line, 0).err().and_then(|error| error.span());
            let (kept, rest) = line.split_at(open.map_or(line.len(), |span| span.start as usize));
            closed += kept;
            closed.extend(rest.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        }
        tokenise(&closed, self.text.span(bytes).start).unwrap_or_default()
    }

    /// Keeps the tokens and their items, if they parse.
    fn take(&mut self, lexemes: &mut Vec<Lexeme>, bytes: &Range<usize>) -> Result<(), Stop> {
        let build = Builder::new(self.arena, self.text.text, self.text.base);
        attempt(&build, lexemes)?;
        if !build.errors.borrow().is_empty() {
            self.mended.guesses.push(self.text.span(bytes));
        }
        if !build.passed_limit.get() {
            self.mended.items.extend(build.items.into_inner());
            self.mended.lexemes.append(lexemes);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the mended tokens. One that was added is shown by its kind.
    fn mended(text: &str) -> String {
        let word = |&Lexeme { token, span }: &Lexeme| match &text[span.start as usize..span.end as usize] {
            "" => format!("<{token:?}>"),
            word => word.into(),
        };
        Vec::from_iter(mend(&Bump::new(), text, 0).lexemes.iter().map(word)).join(" ")
    }

    #[test]
    fn what_is_missing_is_added() {
        let cases = [
            ("a.", "a . <Name> <Semicolon>"),
            ("a.in", "a . in <Semicolon>"),
            ("let a =", "let a = <Name> <Semicolon>"),
            ("let a", "let a <Assign> <Name> <Semicolon>"),
            ("f(a, g(", "f ( a , g ( <CloseParen> <CloseParen> <Semicolon>"),
            ("if a", "if a <OpenBrace> <CloseBrace>"),
            ("if a {", "if a { <CloseBrace>"),
            ("match a { B }", "match a { B <FatArrow> <Name> }"),
            ("f(\"${a.}\");", "f ( \"${ a . <Name> }\" ) ;"),
            ("f(\"open", "f ( <CloseParen> <Semicolon>"),
            ("f(a));", "f ( a ) ;"),
            ("a ? b;", "a ;"),
        ];
        for (line, expected) in cases {
            let text = format!("fn f() {{\n    {line}\n    let z = \"z\";\n}}\nfn g() {{}}\n");
            assert_eq!(mended(&text), format!("fn f ( ) {{ {expected} let z = \"z\" ; }} fn g ( ) {{ }}"));
        }
    }

    #[test]
    fn a_lost_brace_is_found_by_indentation() {
        let text = "impl A {\n    fn f() {\n        a;\n    fn g() {}\n}\n";
        assert_eq!(mended(text), "impl A { fn f ( ) { a ; <CloseBrace> fn g ( ) { } }");
        assert_eq!(mended("fn f() {\n    a;\n    }\n    b;\n}"), "fn f ( ) { a ; b ; }");
    }

    #[test]
    fn items_in_comments_and_strings_are_not_items() {
        let text = "/*\nfn a() {}\nfn b() {}\n*/\nconst C = \"\nfn d() {}\n\";\nfn";
        let expected = "const C = \"\nfn d() {}\n\" ; fn <Name> <OpenParen> <CloseParen> <OpenBrace> <CloseBrace>";
        assert_eq!(mended(text), expected);
    }
}
