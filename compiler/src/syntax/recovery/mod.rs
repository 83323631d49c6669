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
use super::parser::{Unexpected, attempt, parse};
use super::token::{Lexeme, Token};
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_DIAGNOSTICS_IN_EDITOR;
use crate::source::Span;

/// How many bytes may be read again in one file. Once they are spent, an item that does not parse is left out.
const SPARE_BYTES: usize = 4 << 20;

/// A text that is cut too short is lengthened by one item at a time up to this many, and then doubled.
const SINGLE_STEPS: usize = 16;

#[derive(Default)]
pub(crate) struct Recovered<'a> {
    pub(crate) items: Vec<Item<'a>>,
    /// The tokens of those items, whose brackets are balanced.
    pub(crate) lexemes: Vec<Lexeme>,
    /// The code that was guessed at. What the checker says of it would only confuse.
    pub(crate) guesses: Vec<Span>,
    /// What the parser says of the items as they are written. There is none exactly if the file parses.
    pub(crate) errors: Vec<Diagnostic>,
}

/// `base` is the offset of the text's first byte.
pub(crate) fn recover<'a>(arena: &'a Bump, text: &'a str, base: u32) -> Recovered<'a> {
    let mut recovery = Recovery {
        arena,
        text: Text { text, base },
        spare_bytes: SPARE_BYTES,
        spare_search_bytes: SPARE_BYTES,
        recovered: Recovered::default(),
    };
    let cuts = cuts(text);
    let mut rest = &cuts[..];
    while let [start, ends @ ..] = rest
        && !ends.is_empty()
    {
        let taken = recovery.take_sound(*start, ends).unwrap_or_else(|| {
            recovery.take_broken(*start..ends[0]);
            0
        });
        rest = &ends[taken..];
    }
    recovery.recovered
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

struct Recovery<'a> {
    arena: &'a Bump,
    text: Text<'a>,
    /// What is left for mending items.
    spare_bytes: usize,
    /// What is left for searches for the end of an item that find none.
    spare_search_bytes: usize,
    recovered: Recovered<'a>,
}

impl<'a> Recovery<'a> {
    fn tokenise(&self, bytes: &Range<usize>) -> Result<Vec<Lexeme>, Diagnostic> {
        tokenise(&self.text.text[bytes.clone()], self.text.span(bytes).start)
    }

    /// Takes the text up to the first of the ends at which it parses as it is, and returns the index of that end. It is
    /// a later one if a comment or a string has a line that looks like the start of an item.
    fn take_sound(&mut self, start: usize, ends: &[usize]) -> Option<usize> {
        let mut index = 0;
        loop {
            let bytes = start..ends[index];
            let is_unfinished = match self.tokenise(&bytes) {
                Err(_) => true,
                Ok(mut lexemes) => match self.take(&mut lexemes, &bytes) {
                    Ok(errors) => {
                        self.recovered.errors.extend(errors);
                        return Some(index);
                    }
                    // Whether a word such as `gen` is a keyword depends on the two tokens after it.
                    Err(error) => error.at + 2 >= lexemes.len(),
                },
            };
            if !is_unfinished || index + 1 == ends.len() || self.spare_search_bytes == 0 {
                self.spare_search_bytes = self.spare_search_bytes.saturating_sub(bytes.len() * index.min(SINGLE_STEPS));
                return None;
            }
            index = (if index < SINGLE_STEPS { index + 1 } else { 2 * index }).min(ends.len() - 1);
        }
    }

    fn take_broken(&mut self, bytes: Range<usize>) {
        let Text { text, base } = self.text;
        let whole = self.text.span(&bytes);
        if self.recovered.errors.len() >= MAX_DIAGNOSTICS_IN_EDITOR {
            return self.recovered.guesses.push(whole);
        }
        let mut lexemes = match self.tokenise(&bytes) {
            Ok(lexemes) => {
                self.recovered
                    .errors
                    .extend(parse(self.arena, text, base, lexemes.clone()).err().into_iter().flatten());
                lexemes
            }
            Err(error) => {
                self.recovered.errors.push(error);
                self.recovered.guesses.push(whole);
                self.tokenise_closed_lines(&bytes)
            }
        };
        brackets::balance(self.text, &mut lexemes, whole, &mut self.recovered.guesses);
        let mut gaps = gaps::Gaps::new(self.text, whole);
        while let Err(error) = self.take(&mut lexemes, &bytes) {
            let Some(rest) = self.spare_bytes.checked_sub(bytes.len()) else {
                return self.recovered.guesses.push(whole);
            };
            self.spare_bytes = rest;
            self.recovered.guesses.push(gaps.repair(&mut lexemes, &error));
        }
    }

    /// Returns the tokens without each string and comment that does not end on its line. The code in the last `${` of
    /// such a string stays, since that is where the user is typing.
    fn tokenise_closed_lines(&self, bytes: &Range<usize>) -> Vec<Lexeme> {
        let mut closed = String::new();
        for line in self.text.text[bytes.clone()].split_inclusive('\n') {
            let open = tokenise(line, 0).err().and_then(|error| error.span());
            let (kept, rest) = line.split_at(open.map_or(line.len(), |span| span.start as usize));
            let (text, rest) = rest.split_at(rest.rfind("${").map_or(rest.len(), |at| at + "${".len()));
            let (code, rest) = rest.split_at(rest.find(['}', '"']).unwrap_or(rest.len()));
            let blank = |text: &str| String::from_iter(text.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
            closed.extend([kept, &blank(text), code, &blank(rest)]);
        }
        tokenise(&closed, self.text.span(bytes).start).unwrap_or_default()
    }

    /// Keeps the tokens and their items, if they parse. Returns the errors that do not stop the parser.
    fn take(&mut self, lexemes: &mut Vec<Lexeme>, bytes: &Range<usize>) -> Result<Vec<Diagnostic>, Unexpected> {
        let build = Builder::new(self.arena, self.text.text, self.text.base);
        attempt(&build, lexemes)?;
        if !build.errors.borrow().is_empty() {
            self.recovered.guesses.push(self.text.span(bytes));
        }
        if !build.passed_limit.get() {
            self.recovered.items.extend(build.items.into_inner());
            self.recovered.lexemes.append(lexemes);
        }
        Ok(build.errors.into_inner())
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
        Vec::from_iter(recover(&Bump::new(), text, 0).lexemes.iter().map(word)).join(" ")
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
        assert!(recover(&Bump::new(), "fn a() {}\ngen\nfn b() {}", 0).errors.is_empty());
        let long = format!("/*\n{}*/\nfn b() {{}}\n", "fn a( {}\n".repeat(10_000));
        assert!(mended(&long) == "fn b ( ) { }" && recover(&Bump::new(), &long, 0).errors.is_empty());
        let text = "/*\nfn a() {}\nfn b() {}\n*/\nconst C = \"\nfn d() {}\n\";\nfn";
        let expected = "const C = \"\nfn d() {}\n\" ; fn <Name> <OpenParen> <CloseParen> <OpenBrace> <CloseBrace>";
        assert_eq!(mended(text), expected);
    }
}
