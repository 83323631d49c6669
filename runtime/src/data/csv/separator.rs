//! Finds the separator from the start of a text, where there are no fields to find it by.
//!
//! The answers depend only on the text, and not on the pieces in which it arrives.

use std::cmp::Reverse;

use super::SEPARATORS;
use super::records::Records;

/// The most lines and bytes that decide the separator: certainty against how long a stream holds back its first row.
const SAMPLE_LINES: usize = 100;
const SAMPLE_BYTES: usize = 64 << 10;

/// The length of `sep=;` and the byte that ends its line.
pub(super) const HINT_BYTES: usize = 6;

/// Takes a first line such as `sep=;`, which tells Excel the separator. Its end is left, so that it counts as a row.
pub(super) fn take_hint(input: &mut &[u8]) -> Option<u8> {
    let (&separator, rest) = input.strip_prefix(b"sep=")?.split_first()?;
    let is_separator = separator == b'\t' || (separator.is_ascii_punctuation() && separator != b'"');
    if !is_separator || !matches!(rest, [] | [b'\r' | b'\n', ..]) {
        return None;
    }
    *input = rest;
    Some(separator)
}

/// Returns the start of the text that decides its separator, or `None` if more must come first.
pub(super) fn sample(input: &[u8], is_last: bool) -> Option<&[u8]> {
    let start = &input[..input.len().min(SAMPLE_BYTES)];
    let follows_text = |&end: &usize| !matches!(start[..end].last(), None | Some(b'\r' | b'\n'));
    match memchr::memchr2_iter(b'\r', b'\n', start).filter(follows_text).nth(SAMPLE_LINES - 1) {
        Some(end) => Some(&start[..end]),
        None => (is_last || start.len() == SAMPLE_BYTES).then_some(start),
    }
}

/// Returns the separator that gives the most rows one number of cells, which is above one. In a tie, the right one leaves
/// the fewest quotes inside cells. Commas also stand inside numbers and names, so after that they lose.
pub(super) fn most_regular(sample: &[u8]) -> u8 {
    let score = |separator| {
        let mut records = Records::new(separator);
        let mut input = sample;
        let mut widths = Vec::new();
        let mut quotes = 0;
        while let Ok(true) = records.read(&mut input, true) {
            quotes += records.count_quotes();
            if records.len() > 1 && !records.is_blank() {
                widths.push(records.len());
            }
        }
        widths.sort_unstable();
        let regular_rows = widths.chunk_by(usize::eq).map(<[usize]>::len).max()?;
        Some(((regular_rows, Reverse(quotes)), separator))
    };
    SEPARATORS.into_iter().filter_map(score).max_by_key(|&(score, _)| score).map_or(b',', |(_, best)| best)
}
