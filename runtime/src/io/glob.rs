//! Patterns for paths. globset parses them, and this works out which folders a search has to enter.

use globset::GlobBuilder;
use regex::{Regex, RegexBuilder};

use crate::failure::{Failure, Fallible};

/// The system takes no longer path, and globset recurses once for each brace.
const MAX_PATTERN_BYTES: usize = 4096;

pub struct Pattern(Regex);

/// A pattern as a search of the file system uses it.
pub(super) struct Search {
    /// The leading names that hold no wildcard, with the slash after them; or all of a pattern that has none.
    pub(super) prefix: String,
    rest: Option<Pattern>,
    /// The pattern of the folders at each depth below the prefix, as far as each depth has one of its own.
    folders: Vec<Pattern>,
    /// The most names that a match has after the prefix.
    max_depth: usize,
    wants_only_folders: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Fallible<Pattern> {
        Pattern::parse(text).map_err(|cause| refuse(text, &cause))
    }

    fn parse(text: &str) -> Result<Pattern, String> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(format!("it is longer than {MAX_PATTERN_BYTES} bytes"));
        }
        let glob = GlobBuilder::new(text).literal_separator(true).empty_alternates(true).build();
        let expression = over_characters(glob.map_err(|error| error.kind().to_string())?.regex());
        let compiled = RegexBuilder::new(&expression).dot_matches_new_line(true).build();
        compiled.map(Pattern).map_err(|_| "it is too complex".into())
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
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
        let Some(wildcard) = pattern.find(['*', '?', '[', '{', '\\']) else {
            let prefix = pattern.into();
            return Ok(Search { prefix, rest: None, folders: Vec::new(), max_depth: 0, wants_only_folders: false });
        };
        let (prefix, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let rest = rest.trim_end_matches('/');
        let whole = Pattern::parse(rest).map_err(|cause| refuse(pattern, &cause))?;
        // A name that does not parse by itself has a slash between its braces, so the depths after it are not fixed.
        let names = rest.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/'));
        let folders = names.take_while(|name| !name.contains("**")).map_while(|name| Pattern::parse(name).ok());
        Ok(Search {
            prefix: prefix.into(),
            rest: Some(whole),
            folders: folders.collect(),
            max_depth: if rest.contains("**") { usize::MAX } else { rest.split('/').count() },
            wants_only_folders: pattern.ends_with('/'),
        })
    }

    pub(super) fn is_literal(&self) -> bool {
        self.rest.is_none()
    }

    /// Tests what follows the prefix in a path.
    pub(super) fn matches(&self, rest: &str, is_dir: bool) -> bool {
        (is_dir || !self.wants_only_folders) && self.rest.as_ref().is_some_and(|pattern| pattern.matches(rest))
    }

    /// Returns whether a folder, which is `depth` names below the prefix, could hold a match.
    pub(super) fn may_enter(&self, rest: &str, depth: usize) -> bool {
        let name = rest.rsplit_once('/').map_or(rest, |(_, name)| name);
        depth < self.max_depth && self.folders.get(depth - 1).is_none_or(|pattern| pattern.matches(name))
    }
}
