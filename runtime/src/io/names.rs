//! The system's names for files, which are any bytes, as a script's strings, which are UTF-8.
//!
//! A byte that is not part of a character is written as a zero character, `%` and two hexadecimal digits. No name holds
//! a zero, so no valid name looks like an escaped one.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const ESCAPE: &str = "\0%";

pub fn to_script(name: impl AsRef<OsStr>) -> String {
    let bytes = name.as_ref().as_bytes();
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            _ = write!(text, "{ESCAPE}{byte:02X}");
        }
    }
    text
}

/// Undoes [`to_script`]. A text that it cannot have made keeps its zeros, for which the system refuses it. So no escape
/// can stand for a `/`, or for any other character that a script has checked for.
pub fn to_system(text: &str) -> OsString {
    if text.contains('\0') { unescape(text).unwrap_or_else(|| text.into()) } else { text.into() }
}

fn unescape(text: &str) -> Option<OsString> {
    let mut parts = text.split(ESCAPE);
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    let name = OsString::from_vec(bytes);
    (to_script(&name) == text).then_some(name)
}
