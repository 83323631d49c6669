//! What formatting promises for any text, checked without the formatter's own view of tokens and comments.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kl_compiler::{LibraryFile, Loader};
use regex::Regex;

use crate::process::repository;

/// Returns the formatted text, or the first error.
pub(crate) fn format(text: &str) -> Result<String, String> {
    kl_vm::tooling::format("a.kl", text, new_stack).map_err(|error| error.diagnostics()[0].message().to_owned())
}

fn new_stack(bytes: usize, run: &mut dyn FnMut()) {
    stacker::grow(bytes, run);
}

/// Formats a text that parses, and checks that it keeps its comments and its tree, and then stays as it is.
pub(crate) fn check(name: &str, text: &str) -> String {
    let fail = |what: &str| -> ! {
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fmt_{}.kl", name.replace(['/', ' '], "_")));
        std::fs::write(&kept, text).unwrap();
        panic!("{name}: {what}\nThe input is in {}", kept.display());
    };
    let formatted = format(text).unwrap_or_else(|error| fail(&error));
    let clean = normalise(text);
    let [before, after] = [&clean, &formatted].map(|text| pieces(text));
    let lasting = |all: &[&str]| {
        Vec::from_iter(all.iter().map(|it| it.trim_end().to_owned()).filter(|it| !matches!(&**it, "" | ",")))
    };
    if lasting(&before) != lasting(&after) {
        fail("the comments or the tokens have changed");
    }
    if tree(text) != tree(&formatted) {
        fail("the syntax tree has changed");
    }
    if format(&formatted).as_ref() != Ok(&formatted) {
        fail("the text changes the second time");
    }
    formatted
}

/// Returns the text without a byte order mark, and with line feeds for line ends.
pub(crate) fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Cuts a text into tokens, comments and runs of blanks. The code in a `${…}` is cut too.
pub(crate) fn pieces(text: &str) -> Vec<&str> {
    const OPERATORS: &str = r"\.\.=?|[-+*/%=!<]=|[-=]>|<<|&&|\|\||\?\?";
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"[0-9][0-9_]*(\.[0-9][0-9_]*)?[eE][+-][0-9]+|[0-9][0-9_]*\.[0-9]\w*";
        let pattern = format!(r#"(?s)^(\s+|(//|#!)[^\n]*|/\*.*?\*/|r#*"|pausable\?|{number}|\w+|{OPERATORS}|.)"#);
        Regex::new(&pattern).unwrap()
    });
    static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?s)^.(\\.|[^\\])*?("|\$\{)"#).unwrap());
    let (mut all, mut open, mut rest) = (Vec::new(), Vec::new(), text);
    while let Some(found) = CODE.find(rest) {
        let is_in_string = open.last() == Some(&"${");
        let follows_catch = || all.iter().rev().filter(|piece: &&&str| is_token(piece)).nth(1) == Some(&"catch");
        let length = match found.as_str() {
            ":" if is_in_string && !follows_catch() => rest.find('}').unwrap(),
            piece @ ("\"" | "}") if piece == "\"" || is_in_string => {
                open.pop_if(|_| piece == "}");
                let part = STRING.find(rest).unwrap().as_str();
                open.extend(part.ends_with('{').then_some("${"));
                part.len()
            }
            raw if raw.starts_with('r') && raw.ends_with('"') => {
                let end = format!("\"{}", raw.trim_matches(['r', '"']));
                raw.len() + rest[raw.len()..].find(&end).unwrap() + end.len()
            }
            // In `t.0.1` the `0.1` is two fields.
            number if is_token(number) && all.iter().rfind(|piece| is_token(piece)) == Some(&".") => {
                number.find('.').unwrap_or(number.len())
            }
            piece => {
                open.extend(matches!(piece, "(" | "[" | "{").then_some("("));
                open.pop_if(|_| matches!(piece, ")" | "]" | "}"));
                piece.len()
            }
        };
        all.push(&rest[..length]);
        rest = &rest[length..];
    }
    all
}

fn is_token(piece: &str) -> bool {
    !(piece.trim().is_empty() || ["//", "/*", "#!"].iter().any(|start| piece.starts_with(start)))
}

/// Puts comments and line breaks between tokens, at about one place in `rarity`.
pub(crate) fn scatter(text: &str, seed: u64, rarity: usize) -> String {
    const FILLERS: [&str; 12] = [
        "\n",
        "\n\n\n",
        " \t",
        " /* é # */",
        " /* # */\n",
        "\n/* # */ ",
        " /* a \" }\n\n  // # */ ",
        " // # \" /* }\n",
        "\n// #\n",
        "\n\n/// #\n\n",
        "\n/// #\n",
        " /* # */ /**/ // a\n//\n",
    ];
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut scattered = String::new();
    let mut previous = "";
    for piece in pieces(text) {
        // The halves of `>>` and `>=` must touch, and so must a format and its brace.
        let is_joined =
            previous == ">" && piece.starts_with(['>', '=']) || previous.starts_with(':') && previous != ":";
        if !is_joined && is_token(piece) && rng.usize(..rarity) == 0 {
            scattered += &FILLERS[rng.usize(..FILLERS.len())].replace('#', &scattered.len().to_string());
        }
        scattered += piece;
        previous = piece;
    }
    scattered
}

/// One file, among imports that are all empty.
struct Alone<'a>(&'a str);

impl Loader for Alone<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(if path == Path::new("<root>") { self.0.into() } else { Vec::new() })
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }

    fn prelude(&self) -> &[LibraryFile] {
        &[]
    }

    fn modules(&self) -> &[LibraryFile] {
        static MODULES: LazyLock<Vec<LibraryFile>> = LazyLock::new(|| {
            let entries = std::fs::read_dir(repository().join("vm/library")).unwrap();
            let names = entries.map(|entry| entry.unwrap().path().file_stem().unwrap().display().to_string());
            names.map(|name| LibraryFile { name: name.leak(), text: "" }).collect()
        });
        &MODULES
    }
}

/// Returns the dump of a text's syntax tree, or the errors of the parser and of its imports.
pub(crate) fn tree(text: &str) -> Result<String, Vec<String>> {
    kl_compiler::dump_syntax(Path::new("<root>"), &Alone(text), new_stack, None)
        .map_err(|rejected| rejected.diagnostics.iter().map(|error| error.message().to_owned()).collect())
}
