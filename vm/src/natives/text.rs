//! The natives of `string`, and the checks of counts, indexes and slices that all sequences share.

use std::ops::Range;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::value::{List, ShapeRef, Text, check_size};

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

fn characters(shape: ShapeRef, text: &str) -> Fallible<List> {
    if text.is_ascii() {
        return List::of_counted_strings(shape, text.len(), (0..text.len()).map(|at| &text[at..=at]));
    }
    let characters = text.char_indices().map(|(at, character)| &text[at..at + character.len_utf8()]);
    List::of_counted_strings(shape, text.chars().count(), characters)
}

/// Returns whether the text has characters, and all of them pass the test.
#[inline]
fn consists_of(text: &str, test: impl Fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(test)
}

/// Splits at an ASCII separator. For short parts this is quicker than `str::split`, which calls `memchr` for each.
fn split_at_byte(shape: ShapeRef, text: &str, ascii: u8) -> Fallible<List> {
    let mut rest = Some(text);
    let parts = std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(end) = find_near(text.as_bytes(), ascii) else { return Some(text) };
        rest = Some(&text[end + 1..]);
        Some(&text[..end])
    });
    List::of_counted_strings(shape, memchr::memchr_iter(ascii, text.as_bytes()).count() + 1, parts)
}

/// Finds a byte that is likely to be among the first few, a word at a time.
#[inline(always)]
fn find_near(bytes: &[u8], wanted: u8) -> Option<usize> {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let (words, rest) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(word) ^ each(wanted);
        let zeros = differences.wrapping_sub(each(1)) & !differences & each(0x80);
        if zeros != 0 {
            return Some(8 * index + zeros.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|&byte| byte == wanted)?)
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

    #[native("string.from_code_point")]
    fn from_code_point(code_point: i64) -> Fallible<Utf8> {
        if let Ok(ascii @ ..0x80) = u8::try_from(code_point) {
            return Utf8::new(char::from(ascii).encode_utf8(&mut [0]));
        }
        let unassigned = || Failure::new("value", format!("no character has the code point {code_point}"));
        let character = u32::try_from(code_point).ok().and_then(char::from_u32).ok_or_else(unassigned)?;
        Utf8::new(character.encode_utf8(&mut [0; 4]))
    }

    #[native("string.len")]
    fn len(text: &[u8]) -> usize {
        text.len()
    }

    #[native("string.is_digit")]
    fn is_digit(text: &str) -> bool {
        consists_of(text, |character| character.is_ascii_digit())
    }

    #[native("string.is_alphabetic")]
    fn is_alphabetic(text: &str) -> bool {
        consists_of(text, char::is_alphabetic)
    }

    #[native("string.is_alphanumeric")]
    fn is_alphanumeric(text: &str) -> bool {
        consists_of(text, |character| character.is_alphabetic() || character.is_ascii_digit())
    }

    #[native("string.is_whitespace")]
    fn is_whitespace(text: &str) -> bool {
        consists_of(text, char::is_whitespace)
    }

    #[native("string.is_upper")]
    fn is_upper(text: &str) -> bool {
        consists_of(text, char::is_uppercase)
    }

    #[native("string.is_lower")]
    fn is_lower(text: &str) -> bool {
        consists_of(text, char::is_lowercase)
    }

    #[native("string.chars")]
    fn chars(call: &NativeCall, text: &str) -> Fallible<List> {
        characters(call.result, text)
    }

    /// Returns the character that starts at an index, and the index after it, for a `for` loop over `chars()`.
    #[native("text.character")]
    fn character(text: &str, at: i64) -> (Utf8, usize) {
        let end = text.ceil_char_boundary(at as usize + 1);
        (Utf8::new(&text[at as usize..end]).expect("a character is within the limit"), end)
    }

    #[native("string.code_points")]
    fn code_points(call: &NativeCall, text: &str) -> Fallible<List> {
        if text.is_ascii() {
            return List::of_ints(call.result, text.len(), text.bytes().map(i64::from));
        }
        List::of_ints(call.result, text.chars().count(), text.chars().map(|character| u32::from(character).into()))
    }

    #[native("string.lines")]
    fn lines(call: &NativeCall, text: &str) -> Fallible<List> {
        List::of_strings(call.result, text.lines())
    }

    #[native("string.split")]
    fn split(call: &NativeCall, text: &str, separator: &str) -> Fallible<List> {
        match separator.as_bytes() {
            [] => characters(call.result, text),
            &[ascii] => split_at_byte(call.result, text, ascii),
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

    #[native("string.rfind")]
    fn rfind(text: &[u8], part: &[u8]) -> Option<usize> {
        memchr::memmem::rfind(text, part)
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
        if text.is_ascii() {
            return Utf8::ascii_uppercase(text);
        }
        check_expansion(text.len(), || text.chars().flat_map(char::to_uppercase).map(char::len_utf8).sum())?;
        Utf8::new(text.to_uppercase())
    }

    #[native("string.to_lower")]
    fn to_lower(text: &str) -> Fallible<Utf8> {
        if text.is_ascii() {
            return Utf8::ascii_lowercase(text);
        }
        check_expansion(text.len(), || text.chars().flat_map(char::to_lowercase).map(char::len_utf8).sum())?;
        Utf8::new(text.to_lowercase())
    }

    #[native("string.repeat")]
    fn repeat(text: &str, times: i64) -> Fallible<Utf8> {
        Utf8::repeat(text, count(times)?)
    }

    #[native("string._padding")]
    fn padding(text: &str, width: i64, fill: &str) -> Fallible<Utf8> {
        let missing = (width.max(0) as usize).saturating_sub(text.chars().count());
        match fill.chars().count() {
            0 => Err(Failure::new("value", "a string cannot be padded with an empty fill")),
            1 => Utf8::repeat(fill, missing),
            length => {
                check_size("string", missing / length, fill.len())?;
                Utf8::new(fill.chars().cycle().take(missing).collect::<String>())
            }
        }
    }

    #[native("string.slice")]
    fn slice(text: &str, from: i64, to: i64) -> Fallible<Utf8> {
        let inside =
            || Failure::new("index", format!("the slice from {from} to {to} starts or ends inside a character"));
        Utf8::new(text.get(clamp(from, to, text.len())).ok_or_else(inside)?)
    }

    #[native("string.parse_int")]
    fn parse_int(text: &str, radix: i64) -> Fallible<Option<i64>> {
        match radix {
            10 => Ok(text.parse().ok()),
            // With another type here, the parser of `i64` is compiled for radix 10 alone, which halves its work.
            2..=36 => Ok(i128::from_str_radix(text, radix as u32).ok().and_then(|wide| wide.try_into().ok())),
            _ => Err(Failure::new("value", format!("a radix is from 2 to 36, and {radix} is not"))),
        }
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
);
