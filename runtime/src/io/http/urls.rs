//! URLs and their parts.

use std::borrow::Cow;
use std::fmt::Display;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use crate::failure::{Failure, Fallible};

/// All characters but those that RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The characters that RFC 3986 allows nowhere in a URL. A browser would read a `\` as a `/`.
const NOT_IN_URLS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

pub(super) fn parse(url: &str) -> Fallible<Url> {
    Url::parse(url).map_err(|error| not_a_url(url, error))
}

pub fn resolve(base: &str, link: &str) -> Fallible<String> {
    parse(base)?.join(link).map(String::from).map_err(|error| not_a_url(link, error))
}

fn not_a_url(text: &str, error: url::ParseError) -> Failure {
    refuse(text, format_args!("is not a URL: {error}"))
}

/// Returns the error for a text that was meant as a URL. It leaves out what may be a password.
pub(super) fn refuse(text: &str, fault: impl Display) -> Failure {
    let start = text.find("://").map_or(0, |index| index + "://".len());
    let shown = match text[start..].rsplit_once('@') {
        Some((user, rest)) if user.contains(':') => format!("{}…@{rest}", &text[..start]),
        _ => text.into(),
    };
    Failure::new("value", format!("{shown:?} {fault}"))
}

pub fn encode(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ESCAPED).into()
}

/// Returns the length of what [`encode`] would return.
pub fn encoded_len(text: &str) -> usize {
    utf8_percent_encode(text, ESCAPED).map(str::len).sum()
}

/// Escapes what cannot stand in a URL, in pieces. The URL's structure and its own escapes stay as they are.
pub fn escape_url(url: &str) -> impl Iterator<Item = &str> {
    utf8_percent_encode(url, NOT_IN_URLS)
}

pub fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

pub fn query_pairs(query: &str) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    url::form_urlencoded::parse(query.as_bytes())
}

/// Returns how many pairs [`query_pairs`] gives, without decoding them.
pub fn count_query_pairs(query: &str) -> usize {
    query.as_bytes().split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()).count()
}
