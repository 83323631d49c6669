//! The natives of the module `regex`.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::value::{Handle, List, check_size};
use regex::{Captures, Regex, RegexBuilder};

use crate::abi::{HandleType, NativeCall, Utf8, natives};

/// The most characters of a pattern that a message quotes.
const QUOTED_CHARS: usize = 200;

/// The most memory for one compiled pattern. A Unicode `\w` takes about 50 KB, and a counted repetition takes that for
/// each count. More would let a short pattern from outside cost more memory and time.
const MAX_COMPILED_BYTES: usize = 64 << 20;

fn compile_failure(pattern: &str, error: &regex::Error) -> Failure {
    // The crate's message draws the whole pattern, and ends with the cause.
    let message = error.to_string();
    let cause = message.rsplit_once("error: ").map_or(&*message, |(_, cause)| cause);
    let more = if pattern.chars().nth(QUOTED_CHARS).is_some() { "…" } else { "" };
    Failure::new("value", format!("cannot compile the pattern `{pattern:.QUOTED_CHARS$}{more}`: {cause}"))
}

fn groups<'t>(captures: &Captures<'t>) -> impl Iterator<Item = &'t str> {
    captures.iter().map(|group| group.map_or("", |group| group.as_str()))
}

impl HandleType for Regex {
    const NAME: &str = "Regex";
    const CONNECTS_TASKS: bool = false;
}

natives!(
    #[native("regex.compile")]
    fn compile(pattern: &str) -> Fallible<Handle<Regex>> {
        let compiled = RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build();
        compiled.map(Handle::new).map_err(|error| compile_failure(pattern, &error))
    }

    #[native("regex.escape")]
    fn escape(text: &str) -> Fallible<Utf8> {
        Utf8::new(regex::escape(text))
    }

    #[native("regex.Regex.is_match")]
    fn is_match(regex: &Handle<Regex>, text: &str) -> bool {
        regex.is_match(text)
    }

    #[native("regex.Regex.find")]
    fn find(regex: &Handle<Regex>, text: &str) -> Fallible<Option<Utf8>> {
        regex.find(text).map(|found| Utf8::new(found.as_str())).transpose()
    }

    #[native("regex.Regex.find_all")]
    fn find_all(call: &NativeCall, regex: &Handle<Regex>, text: &str) -> Fallible<List> {
        List::of_strings(call.result, regex.find_iter(text).map(|found| found.as_str()))
    }

    #[native("regex.Regex.split")]
    fn split(call: &NativeCall, regex: &Handle<Regex>, text: &str) -> Fallible<List> {
        List::of_strings(call.result, regex.split(text))
    }

    #[native("regex.Regex._groups")]
    fn first_groups(call: &NativeCall, regex: &Handle<Regex>, text: &str) -> Fallible<List> {
        List::of_strings(call.result, regex.captures(text).iter().flat_map(groups))
    }

    #[native("regex.Regex._all_groups")]
    fn all_groups(call: &NativeCall, regex: &Handle<Regex>, text: &str) -> Fallible<List> {
        List::of_strings(call.result, regex.captures_iter(text).flat_map(|each| groups(&each).collect::<Vec<_>>()))
    }

    #[native("regex.Regex._group_count")]
    fn group_count(regex: &Handle<Regex>) -> usize {
        regex.captures_len()
    }

    #[native("regex.Regex.replace_all")]
    fn replace_all(regex: &Handle<Regex>, text: &str, with: &str) -> Fallible<Utf8> {
        let references = with.matches('$').count();
        let mut length = text.len();
        let mut fits = Ok(());
        let replaced = regex.replace_all(text, |captures: &Captures<'_>| {
            // No group is longer than the match, so this bounds the replacement before it is made.
            let matched = captures.get_match().len();
            let mut replacement = String::new();
            length -= matched;
            if fits.is_ok() {
                fits = check_size("string", length + with.len() + references * matched, 1);
            }
            if fits.is_ok() {
                captures.expand(with, &mut replacement);
            }
            length += replacement.len();
            replacement
        });
        fits.and_then(|()| Utf8::new(&*replaced))
    }
);
