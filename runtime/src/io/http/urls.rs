//! URLs and their parts.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use crate::failure::{Failure, Fallible};

/// All characters but those that RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn parse(url: &str) -> Fallible<Url> {
    Url::parse(url).map_err(|error| not_a_url(url, error))
}

pub fn resolve(base: &str, link: &str) -> Fallible<String> {
    parse(base)?.join(link).map(String::from).map_err(|error| not_a_url(link, error))
}

fn not_a_url(text: &str, error: url::ParseError) -> Failure {
    Failure::new("value", format!("{text:?} is not a URL: {error}"))
}

pub fn encode(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ESCAPED).into()
}

/// Returns the length of what [`encode`] would return.
pub fn encoded_len(text: &str) -> usize {
    utf8_percent_encode(text, ESCAPED).map(str::len).sum()
}

pub fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

pub fn query_pairs(query: &str) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    url::form_urlencoded::parse(query.as_bytes())
}
