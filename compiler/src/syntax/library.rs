//! Parses the prelude and the imported standard modules, without the functions that a program cannot reach.
//!
//! Most runs use little of the library. A function can be reached only by its name, so one whose
//! name stands nowhere in the program, nor in a function that is kept, is not even lexed. Functions are found by their
//! indentation, which is the same throughout the library.

use std::ops::Range;

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};

use super::ast::Item;
use super::imports::{Module, ModuleId};
use super::lexer::tokenise;
use super::parser::parse;
use super::token::{Lexeme, Token};
use crate::diagnostic::Diagnostic;

pub(crate) struct Library<'a> {
    pub(super) files: Vec<File>,
    /// The names that stand in the rest of the program.
    pub(super) names: HashSet<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) struct File {
    pub(super) module: ModuleId,
    pub(super) text: &'static str,
    /// The offset of the file's first byte.
    pub(super) base: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Reachable,
    Whole,
}

/// A run of lines in a file: a function, or one line between functions.
struct Piece {
    file: usize,
    bytes: Range<usize>,
    lexemes: Vec<Lexeme>,
}

/// Returns the names that the tokens may use. Ranges and `for` call functions that they do not name.
pub(super) fn names<'a>(lexemes: &[Lexeme], text: &'a str, base: u32) -> impl Iterator<Item = &'a str> {
    lexemes.iter().filter_map(move |&Lexeme { token, span }| match token {
        Token::Name => Some(&text[(span.start - base) as usize..(span.end - base) as usize]),
        Token::Range => Some("range_below"),
        Token::RangeInclusive => Some("range_through"),
        Token::For => Some("iter"),
        _ => None,
    })
}

impl File {
    /// Parses only the imports, which stand before the other items.
    pub(super) fn imports<'a>(self, arena: &'a Bump) -> Result<Vec<Item<'a>>, Vec<Diagnostic>> {
        let is_in_head = |line: &&str| ["//", "\n", "import "].iter().any(|start| line.starts_with(start));
        let head = &self.text[..self.text.split_inclusive('\n').take_while(is_in_head).map(str::len).sum()];
        parse(arena, self.text, self.base, tokenise(head, self.base).map_err(|error| vec![error])?)
    }
}

impl<'a> Library<'a> {
    /// Gives the library's modules their items, in place of any that they have.
    pub(crate) fn parse(
        &self,
        arena: &'a Bump,
        extent: Extent,
        modules: &mut [Module<'a>],
    ) -> Result<(), Vec<Diagnostic>> {
        let mut pieces = Vec::new();
        let mut pending = Vec::new();
        let mut unnamed: HashMap<&str, Vec<usize>> = HashMap::default();
        for (file, &File { module, text, .. }) in self.files.iter().enumerate() {
            modules[module.0].items.clear();
            for (bytes, name) in split(text) {
                match name.filter(|name| extent == Extent::Reachable && !self.names.contains(name)) {
                    Some(name) => unnamed.entry(name).or_default().push(pieces.len()),
                    None => pending.push(pieces.len()),
                }
                pieces.push(Piece { file, bytes, lexemes: Vec::new() });
            }
        }
        while let Some(index) = pending.pop() {
            let Piece { file, bytes, lexemes } = &mut pieces[index];
            let File { text, base, .. } = self.files[*file];
            *lexemes = tokenise(&text[bytes.clone()], base + bytes.start as u32).map_err(|error| vec![error])?;
            for name in names(lexemes, text, base) {
                pending.extend(unnamed.remove(name).into_iter().flatten());
            }
        }
        for pieces in pieces.chunk_by(|a, b| a.file == b.file) {
            let File { module, text, base } = self.files[pieces[0].file];
            let lexemes = pieces.iter().flat_map(|piece| &piece.lexemes).copied().collect();
            modules[module.0].items.extend(parse(arena, text, base, lexemes)?);
        }
        Ok(())
    }
}

/// Returns the pieces of a file, each with the name of its function if it is one. Comments between them are left out.
fn split(text: &str) -> Vec<(Range<usize>, Option<&str>)> {
    let mut pieces: Vec<(Range<usize>, Option<&str>)> = Vec::new();
    // The indentation of the function that the last line belongs to, if it belongs to one.
    let mut function_indent = None;
    let mut next_start = 0;
    // Every run scans the prelude, and memchr finds its lines several times faster than `str::lines` does.
    for end in memchr::memchr_iter(b'\n', text.as_bytes()).map(|index| index + 1).chain([text.len()]) {
        let start = std::mem::replace(&mut next_start, end);
        let line = &text[start..end];
        let code = line.trim_ascii_start();
        let indent = line.len() - code.len();
        if code.is_empty() || code.starts_with("//") {
            continue;
        }
        let goes_on = function_indent.is_some_and(|own| indent > own || indent == own && code.starts_with([')', '}']));
        match pieces.last_mut().filter(|_| goes_on) {
            Some((bytes, _)) => bytes.end = end,
            None => {
                let name = function_name(code);
                function_indent = name.map(|_| indent);
                pieces.push((start..end, name));
            }
        }
    }
    pieces
}

fn function_name(mut code: &str) -> Option<&str> {
    for mark in ["pub ", "priv ", "pausable ", "gen "] {
        code = code.strip_prefix(mark).unwrap_or(code);
    }
    code.strip_prefix("fn ")?.split(['(', '<']).next()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::ModuleKind;

    const TEXT: &str = "// About.
pub struct S { n: int }
impl S {
    /// Kept by the script.
    fn named(self) {
        helper();

    }
    fn unused(
        self,
    ) -> int {
        also_unused()
    }
}
fn helper() { for _ in 0..1 {} }
gen fn range_below(from: int, to: int) -> Generator<int>;
pub pausable fn also_unused<T>() -> int;
";

    fn functions(extent: Extent) -> Vec<String> {
        let arena = Bump::new();
        let files = vec![File { module: ModuleId::PRELUDE, text: TEXT, base: 7 }];
        let mut modules = [Module { name: None, kind: ModuleKind::Library, items: Vec::new(), imports: Vec::new() }];
        Library { files, names: HashSet::from_iter(["named"]) }.parse(&arena, extent, &mut modules).unwrap();
        let [prelude] = modules;
        let each = |item| match item {
            Item::Function(function) => vec![function],
            Item::Impl(block) => block.functions.to_vec(),
            _ => Vec::new(),
        };
        prelude.items.into_iter().flat_map(each).map(|it| it.name.text.into()).collect()
    }

    #[test]
    fn only_functions_that_are_named_are_parsed() {
        assert_eq!(functions(Extent::Reachable), ["named", "helper", "range_below"]);
        assert_eq!(functions(Extent::Whole), ["named", "unused", "helper", "range_below", "also_unused"]);
    }
}
