//! The natives of `bytes`.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_NO_PAD, URL_SAFE_PAD_INDIFFERENT};
use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::value::{List, Text, Value, View, check_size};
use memchr::memmem;

use super::text::{check_expansion, clamp, index};
use crate::abi::{NativeCall, Utf8, natives};

fn byte(value: i64) -> Fallible<u8> {
    u8::try_from(value).map_err(|_| Failure::new("value", format!("a byte is from 0 to 255, and {value} is not")))
}

/// Returns the byte that two hexadecimal digits spell.
fn hex_byte(digits: &[u8]) -> Option<u8> {
    let &[high, low] = digits else { return None };
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

natives!(
    #[native("bytes.new")]
    fn new() -> Text {
        Text::EMPTY
    }

    #[native("bytes.of")]
    fn of(values: &List) -> Fallible<Text> {
        let mut bytes = Vec::with_capacity(values.len());
        for value in values.iter() {
            let View::Int(value) = value.view() else { unreachable!("the list is declared to hold ints") };
            bytes.push(byte(value)?);
        }
        Text::new(bytes)
    }

    #[native("bytes.from_hex")]
    fn from_hex(text: &[u8]) -> Fallible<Option<Text>> {
        text.chunks(2).map(hex_byte).collect::<Option<Vec<u8>>>().map(Text::new).transpose()
    }

    #[native("bytes.from_base64")]
    fn from_base64(text: &[u8]) -> Fallible<Option<Text>> {
        let is_for_url = memchr::memchr2(b'-', b'_', text).is_some();
        let engine = if is_for_url { &URL_SAFE_PAD_INDIFFERENT } else { &STANDARD_PAD_INDIFFERENT };
        engine.decode(text).ok().map(Text::new).transpose()
    }

    #[native("bytes.len")]
    fn len(bytes: &[u8]) -> usize {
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
    fn slice(bytes: &[u8], from: i64, to: i64) -> Fallible<Text> {
        Text::new(&bytes[clamp(from, to, bytes.len())])
    }

    #[native("bytes.find")]
    fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
        memmem::find(bytes, part)
    }

    #[native("bytes.starts_with")]
    fn starts_with(bytes: &[u8], part: &[u8]) -> bool {
        bytes.starts_with(part)
    }

    #[native("bytes.ends_with")]
    fn ends_with(bytes: &[u8], part: &[u8]) -> bool {
        bytes.ends_with(part)
    }

    #[native("bytes.split")]
    fn split(call: &NativeCall, bytes: &[u8], separator: &[u8]) -> Fallible<List> {
        let mut parts = List::new(call.result, 0)?;
        let mut push = |part: &[u8]| parts.push(Value::bytes(parts.item(), part)?);
        if separator.is_empty() {
            for byte in bytes.chunks(1) {
                push(byte)?;
            }
            return Ok(parts);
        }
        let mut start = 0;
        for end in memmem::find_iter(bytes, separator) {
            push(&bytes[start..end])?;
            start = end + separator.len();
        }
        push(&bytes[start..])?;
        Ok(parts)
    }

    #[native("bytes.to_hex")]
    fn to_hex(bytes: &[u8]) -> Fallible<Utf8> {
        check_size("string", bytes.len(), 2)?;
        let digits = |byte: &u8| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
        Utf8::new(bytes.iter().flat_map(digits).map(char::from).collect::<String>())
    }

    #[native("bytes.to_base64")]
    fn to_base64(bytes: &[u8], url: bool) -> Fallible<Utf8> {
        check_size("string", bytes.len().div_ceil(3), 4)?;
        Utf8::new(if url { URL_SAFE_NO_PAD.encode(bytes) } else { STANDARD.encode(bytes) })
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
