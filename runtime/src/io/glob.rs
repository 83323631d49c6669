//! Patterns for paths. globset parses them, and this works out which folders a search has to enter.
//!
//! The alternatives in braces may start in different folders, so a search takes each as a pattern of its own.

use std::collections::BTreeMap;

use globset::GlobBuilder;
use regex::{Regex, RegexBuilder};

use crate::failure::{Failure, Fallible};

/// The system takes no longer path, and globset recurses once for each brace.
const MAX_PATTERN_BYTES: usize = 4096;

/// Each pair of braces multiplies the alternatives, and each of those is compiled and tested by itself.
const MAX_ALTERNATIVES: usize = 1024;

pub struct Pattern(Regex);

/// What `glob` looks for.
#[derive(Default)]
pub(super) struct Search {
    /// The alternatives that hold no wildcard.
    pub(super) literals: Vec<String>,
    /// The others, by the names before their first wildcard, with the slash after those.
    pub(super) by_prefix: BTreeMap<String, Vec<Selector>>,
}

/// A pattern without braces for the paths under one folder.
pub(super) struct Selector {
    whole: Pattern,
    /// The pattern of the folders at each depth, as far as each depth has one of its own.
    folders: Vec<Pattern>,
    /// The most names that a match has.
    max_depth: usize,
    wants_only_folders: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Fallible<Pattern> {
        Pattern::parse(text).map_err(|cause| refuse(text, &cause))
    }

    fn parse(text: &str) -> Result<Pattern, String> {
        check_length(text)?;
        let glob = GlobBuilder::new(text).literal_separator(true).empty_alternates(true).build();
        let expression = over_characters(glob.map_err(|error| error.kind().to_string())?.regex());
        let compiled = RegexBuilder::new(&expression).dot_matches_new_line(true).build();
        compiled.map(Pattern).map_err(|_| "it is too complex".into())
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}

fn check_length(pattern: &str) -> Result<(), String> {
    if pattern.len() > MAX_PATTERN_BYTES { Err(format!("it is longer than {MAX_PATTERN_BYTES} bytes")) } else { Ok(()) }
}

fn refuse(pattern: &str, cause: &str) -> Failure {
    Failure::new("value", format!("cannot use the pattern {pattern:.200}: {cause}"))
}

/// globset's expression is over bytes, where `?` and `[é]` would take a part of a character. It writes each byte that is
/// not ASCII as `\xNN`, so undoing that gives the same expression over characters.
fn over_characters(expression: &str) -> String {
    let mut rest = expression.trim_start_matches("(?-u)");
    let mut bytes = Vec::new();
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let byte = after.strip_prefix('x').and_then(|digits| u8::from_str_radix(digits.get(..2)?, 16).ok());
        let (escape, after) = after.split_at(if byte.is_some() { 3 } else { 1 });
        match byte {
            Some(byte) => bytes.push(byte),
            None => bytes.extend("\\".bytes().chain(escape.bytes())),
        }
        rest = after;
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Search {
    pub(super) fn new(pattern: &str) -> Fallible<Search> {
        Search::parse(pattern).map_err(|cause| refuse(pattern, &cause))
    }

    fn parse(pattern: &str) -> Result<Search, String> {
        let mut search = Search::default();
        for text in alternatives(pattern)? {
            // A brace that is left has no partner, which globset reports.
            let Some(wildcard) = text.find(['*', '?', '[', '{', '\\']) else {
                search.literals.push(text);
                continue;
            };
            let (prefix, rest) = text.split_at(text[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
            search.by_prefix.entry(prefix.into()).or_default().push(Selector::parse(rest)?);
        }
        Ok(search)
    }
}

impl Selector {
    /// Returns a selector for each alternative of a pattern that `walk` is to leave out.
    pub(super) fn for_exclusion(pattern: &str) -> Fallible<Vec<Selector>> {
        let parse = |text: &String| {
            if text.starts_with('/') {
                return Err("it starts with `/`, but is compared with the paths from the folder that is walked".into());
            }
            Selector::parse(text)
        };
        alternatives(pattern)
            .and_then(|texts| texts.iter().map(parse).collect())
            .map_err(|cause| refuse(pattern, &cause))
    }

    fn parse(text: &str) -> Result<Selector, String> {
        let names = Vec::from_iter(text.split('/').filter(|name| !matches!(*name, "" | ".")));
        if names.contains(&"..") {
            return Err("`..` fits no name that a folder lists".into());
        }
        // A name that does not parse by itself has a slash between its brackets, so the depths after it are not fixed.
        let folders = names[..names.len().saturating_sub(1)].iter().take_while(|name| !name.contains("**"));
        Ok(Selector {
            whole: Pattern::parse(&names.join("/"))?,
            folders: folders.map_while(|name| Pattern::parse(name).ok()).collect(),
            max_depth: if text.contains("**") { usize::MAX } else { names.len() },
            wants_only_folders: text.ends_with('/') || text.ends_with("/."),
        })
    }

    pub(super) fn matches(&self, path: &str, is_dir: bool) -> bool {
        (is_dir || !self.wants_only_folders) && self.whole.matches(path)
    }

    /// Returns whether a folder, whose path has `depth` names, could hold a match.
    pub(super) fn may_enter(&self, path: &str, depth: usize) -> bool {
        depth < self.max_depth && self.folders.iter().zip(path.split('/')).all(|(pattern, name)| pattern.matches(name))
    }
}

/// Returns the patterns without braces that together mean the same as this one.
fn alternatives(pattern: &str) -> Result<Vec<String>, String> {
    check_length(pattern)?;
    let mut expanded = Vec::new();
    let mut pending = vec![pattern.to_owned()];
    while let Some(text) = pending.pop() {
        let Some(marks) = first_braces(&text) else {
            expanded.push(text);
            continue;
        };
        let (before, after) = (&text[..marks[0]], &text[marks[marks.len() - 1] + 1..]);
        pending.extend(marks.windows(2).map(|pair| [before, &text[pair[0] + 1..pair[1]], after].concat()));
        if expanded.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(format!("its braces give more than {MAX_ALTERNATIVES} alternatives"));
        }
    }
    Ok(expanded)
}

/// Returns the offsets of the first opening brace, of its commas, and of the brace that closes it.
fn first_braces(pattern: &str) -> Option<Vec<usize>> {
    let mut marks = Vec::new();
    let mut depth = 0;
    let mut offset = 0;
    loop {
        match (pattern.as_bytes().get(offset)?, depth) {
            (b'\\', _) => offset += 1,
            (b'[', _) => offset += class_length(&pattern[offset..])? - 1,
            (b'{', 0) => {
                marks.push(offset);
                depth = 1;
            }
            (b',', 1) => marks.push(offset),
            (b'}', 1) => {
                marks.push(offset);
                return Some(marks);
            }
            (b'{', _) => depth += 1,
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
        offset += 1;
    }
}

/// A class may hold `]`, as `[]a]` and `[[:digit:]]` do, so globset decides which one ends it.
fn class_length(text: &str) -> Option<usize> {
    let mut lengths = text.match_indices(']').map(|(offset, _)| offset + 1);
    lengths.find(|&length| GlobBuilder::new(&text[..length]).build().is_ok())
}
