//! The natives of `string` and `bytes`.

use std::ops::Range;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::value::{List, Text, check_size};

use crate::abi::{AppendTarget, NativeCall, Utf8, natives, out_of_range};

/// Returns the range that a `slice` covers in a sequence of this length.
pub(super) fn clamp(from: i64, to: i64, length: usize) -> Range<usize> {
    let from = from.clamp(0, length as i64);
    from as usize..to.clamp(from, length as i64) as usize
}

/// Checks a count that a script has passed.
pub(super) fn count(count: i64) -> Fallible<usize> {
    usize::try_from(count).map_err(|_| Failure::new("value", format!("a count cannot be negative, as {count} is")))
}

/// Checks that an index which a script has passed is below `length`.
#[inline]
pub(super) fn index(index: i64, length: usize) -> Fallible<usize> {
    if (index as u64) < length as u64 { Ok(index as usize) } else { Err(out_of_range(index, length)) }
}

fn byte(value: i64) -> Fallible<u8> {
    u8::try_from(value).map_err(|_| Failure::new("value", format!("a byte is from 0 to 255, and {value} is not")))
}

fn characters(text: &str) -> impl Iterator<Item = &str> {
    text.char_indices().map(|(at, character)| &text[at..at + character.len_utf8()])
}

/// Splits at an ASCII separator. For short parts this is quicker than `str::split`, which calls `memchr` for each.
#[inline]
fn split_at_byte(text: &str, ascii: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(end) = text.bytes().position(|byte| byte == ascii) else { return Some(text) };
        rest = Some(&text[end + 1..]);
        Some(&text[..end])
    })
}

/// Refuses a result that is too long before it is made. The result is at most three times as long as its input, so
/// `exact` is called only for an input that is long enough to matter.
pub(super) fn check_expansion(input: usize, exact: impl FnOnce() -> usize) -> Fallible<()> {
    check_size("string", input, 3).or_else(|_| check_size("string", exact(), 1))
}

natives!(
    #[native("text.append")]
    fn append(text: AppendTarget<'_>, more: &Text) -> Fallible<()> {
        text.append(more)
    }

    #[native("string.len")]
    fn len(text: &[u8]) -> usize {
        text.len()
    }

    #[native("string.chars")]
    fn chars(call: &NativeCall, text: &str) -> Fallible<List> {
        List::of_strings(call.result, characters(text))
    }

    #[native("string.lines")]
    fn lines(call: &NativeCall, text: &str) -> Fallible<List> {
        List::of_strings(call.result, text.lines())
    }

    #[native("string.split")]
    fn split(call: &NativeCall, text: &str, separator: &str) -> Fallible<List> {
        match separator.as_bytes() {
            [] => List::of_strings(call.result, characters(text)),
            &[ascii] => List::of_strings(call.result, split_at_byte(text, ascii)),
            _ => List::of_strings(call.result, text.split(separator)),
        }
    }

    #[native("string.split_whitespace")]
    fn split_whitespace(call: &NativeCall, text: &str) -> Fallible<List> {
        List::of_strings(call.result, text.split_whitespace())
    }

    #[native("string.trim")]
    fn trim(text: &str) -> Fallible<Utf8> {
        Utf8::new(text.trim())
    }

    #[native("string.trim_start")]
    fn trim_start(text: &str) -> Fallible<Utf8> {
        Utf8::new(text.trim_start())
    }

    #[native("string.trim_end")]
    fn trim_end(text: &str) -> Fallible<Utf8> {
        Utf8::new(text.trim_end())
    }

    #[native("string.contains")]
    fn contains(text: &str, part: &str) -> bool {
        text.contains(part)
    }

    #[native("string.starts_with")]
    fn starts_with(text: &[u8], part: &[u8]) -> bool {
        text.starts_with(part)
    }

    #[native("string.ends_with")]
    fn ends_with(text: &[u8], part: &[u8]) -> bool {
        text.ends_with(part)
    }

    #[native("string.find")]
    fn find(text: &[u8], part: &[u8]) -> Option<usize> {
        memchr::memmem::find(text, part)
    }

    #[native("string.replace")]
    fn replace(text: &str, from: &str, to: &str) -> Fallible<Utf8> {
        if to.len() > from.len() {
            let growth = text.matches(from).count().saturating_mul(to.len() - from.len());
            check_size("string", growth.saturating_add(text.len()), 1)?;
        }
        Utf8::new(text.replace(from, to))
    }

    #[native("string.to_upper")]
    fn to_upper(text: &str) -> Fallible<Utf8> {
        check_expansion(text.len(), || text.chars().flat_map(char::to_uppercase).map(char::len_utf8).sum())?;
        Utf8::new(text.to_uppercase())
    }

    #[native("string.to_lower")]
    fn to_lower(text: &str) -> Fallible<Utf8> {
        check_expansion(text.len(), || text.chars().flat_map(char::to_lowercase).map(char::len_utf8).sum())?;
        Utf8::new(text.to_lowercase())
    }

    #[native("string.repeat")]
    fn repeat(text: &str, times: i64) -> Fallible<Utf8> {
        Utf8::repeat(text, count(times)?)
    }

    #[native("string._padding")]
    fn padding(text: &str, width: i64) -> Fallible<Utf8> {
        Utf8::repeat(" ", (width.max(0) as usize).saturating_sub(text.chars().count()))
    }

    #[native("string.slice")]
    fn slice(text: &str, from: i64, to: i64) -> Fallible<Utf8> {
        let inside =
            || Failure::new("index", format!("the slice from {from} to {to} starts or ends inside a character"));
        Utf8::new(text.get(clamp(from, to, text.len())).ok_or_else(inside)?)
    }

    #[native("string.parse_int")]
    fn parse_int(text: &str) -> Option<i64> {
        text.parse().ok()
    }

    #[native("string.parse_float")]
    fn parse_float(text: &str) -> Option<f64> {
        // Digits that pass the largest float parse as infinite too, but only its name spells infinity.
        let has_digits = || text.bytes().any(|byte| byte.is_ascii_digit());
        text.parse().ok().filter(|float: &f64| float.is_finite() || !has_digits())
    }

    #[native("string.to_bytes")]
    fn to_bytes(text: &Text) -> Text {
        text.clone()
    }

    #[native("bytes.new")]
    fn new_bytes() -> Text {
        Text::EMPTY
    }

    #[native("bytes.len")]
    fn bytes_len(bytes: &[u8]) -> usize {
        bytes.len()
    }

    #[native("bytes.get")]
    fn get(bytes: &[u8], at: i64) -> Fallible<i64> {
        Ok(bytes[index(at, bytes.len())?].into())
    }

    #[native("bytes.set")]
    fn set(bytes: &mut Text, at: i64, value: i64) -> Fallible<()> {
        let at = index(at, bytes.as_bytes().len())?;
        bytes.as_bytes_mut()[at] = byte(value)?;
        Ok(())
    }

    #[native("bytes.push")]
    fn push(bytes: &mut Text, value: i64) -> Fallible<()> {
        bytes.append(&[byte(value)?])
    }

    #[native("bytes.slice")]
    fn bytes_slice(bytes: &[u8], from: i64, to: i64) -> Fallible<Text> {
        Text::new(&bytes[clamp(from, to, bytes.len())])
    }

    #[native("bytes.find")]
    fn bytes_find(bytes: &[u8], part: &[u8]) -> Option<usize> {
        find(bytes, part)
    }

    #[native("bytes.to_hex")]
    fn to_hex(bytes: &[u8]) -> Fallible<Utf8> {
        check_size("string", bytes.len(), 2)?;
        let digits = |byte: &u8| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
        Utf8::new(bytes.iter().flat_map(digits).map(char::from).collect::<String>())
    }

    #[native("bytes.to_string")]
    fn to_string(bytes: &Text) -> Fallible<Utf8> {
        Utf8::checked(bytes.clone())
    }

    #[native("bytes.to_string_lossy")]
    fn to_string_lossy(bytes: &[u8]) -> Fallible<Utf8> {
        let replaced = |invalid: &[u8]| if invalid.is_empty() { 0 } else { char::REPLACEMENT_CHARACTER.len_utf8() };
        let exact = || bytes.utf8_chunks().map(|chunk| chunk.valid().len() + replaced(chunk.invalid())).sum();
        check_expansion(bytes.len(), exact)?;
        Utf8::new(&*String::from_utf8_lossy(bytes))
    }
);
