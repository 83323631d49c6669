//! The values of number and string literals.

use std::num::IntErrorKind;

use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// Too large a number saturates: whether it fits depends on a `-` before it, which the checker sees.
pub(super) fn int(text: &str, span: Span) -> Result<u64, Diagnostic> {
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, text),
    };
    match u64::from_str_radix(&digits.replace('_', ""), radix) {
        Ok(value) => Ok(value),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(u64::MAX),
        Err(_) => Err(Diagnostic::error(format!("`{text}` is not a number"), span)
            .help("numbers look like `42`, `1_000`, `0xff`, `0b101`, `1.5` or `2e9`")),
    }
}

pub(super) fn float(text: &str, span: Span) -> Result<f64, Diagnostic> {
    text.replace('_', "").parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| {
        Diagnostic::error("this number is too large for a `float`", span).help("the largest is about 1.8e308")
    })
}

/// The text between a string's delimiters, which starts at the offset `start`, with its escapes replaced.
pub(super) fn unescape(text: &str, start: u32) -> Result<String, Diagnostic> {
    let mut value = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, after)) = rest.split_once('\\') {
        value += plain;
        let at = start + (text.len() - after.len()) as u32;
        let (character, length) = escape(after).ok_or_else(|| bad_escape(after, at))?;
        value.push(character);
        rest = &after[length..];
    }
    Ok(value + rest)
}

/// What the text after a backslash stands for, and how many bytes of it do.
fn escape(text: &str) -> Option<(char, usize)> {
    let character = match text.chars().next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        '0' => '\0',
        same @ ('\\' | '"' | '$') => same,
        _ => {
            let (digits, _) = text.strip_prefix("u{")?.split_once('}')?;
            let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
            return Some((char::from_u32(code)?, digits.len() + "u{}".len()));
        }
    };
    Some((character, 1))
}

fn bad_escape(text: &str, at: u32) -> Diagnostic {
    let letter = text.chars().next().unwrap_or(' ');
    let span = Span::new(at - 1, at + letter.len_utf8() as u32);
    if letter == 'u' {
        return Diagnostic::error("this escape names no Unicode character", span)
            .help(r"write its number in hexadecimal, as in `\u{1F600}`");
    }
    let message = match letter {
        '\n' => "a backslash at the end of a line is not an escape".into(),
        _ => format!(r"`\{letter}` is not an escape"),
    };
    Diagnostic::error(message, span)
        .help(r#"the escapes are `\n \r \t \0 \\ \" \$ \u{…}`; in a raw string, `r"\d+"`, a backslash is itself"#)
}
