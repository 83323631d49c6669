//! The values of number and string literals, and of formats.

use std::num::IntErrorKind;

use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_FORMAT_DIGITS, MAX_FORMAT_WIDTH};
use crate::source::Span;
use crate::tree::Format;

/// Too large a number saturates: whether it fits depends on a `-` before it, which the checker sees.
pub(super) fn int(text: &str, span: Span) -> Result<u64, Diagnostic> {
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, text),
    };
    match u64::from_str_radix(&digits.replace('_', ""), radix) {
        Ok(value) => Ok(value),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(u64::MAX),
        Err(_) => Err(Diagnostic::error(format!("`{text}` is not a number"), span)
            .help("numbers look like `42`, `1_000`, `0xff`, `0o755`, `0b101`, `1.5` or `2e9`")),
    }
}

pub(super) fn float(text: &str, span: Span) -> Result<f64, Diagnostic> {
    text.replace('_', "").parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| {
        Diagnostic::error("this number is too large for a `float`", span).help("the largest is about 1.8e308")
    })
}

/// Reads what follows the `:` in an interpolation.
pub(super) fn format(text: &str, span: Span) -> Result<Format, Diagnostic> {
    const ALIGNS: [char; 3] = ['<', '>', '^'];
    let mut rest = text;
    let mut format = Format::default();
    if rest.chars().nth(1).is_some_and(|second| ALIGNS.contains(&second)) {
        format.fill = take(&mut rest, |_| true);
    }
    format.align = take(&mut rest, |next| ALIGNS.contains(&next));
    format.plus = take(&mut rest, |next| next == '+').is_some();
    format.zeros = take(&mut rest, |next| next == '0').is_some();
    format.width = take_number(&mut rest).unwrap_or(0);
    format.grouped = take(&mut rest, |next| next == ',').is_some();
    let has_point = take(&mut rest, |next| next == '.').is_some();
    format.digits = take_number(&mut rest);
    format.radix = take(&mut rest, |next| matches!(next, 'x' | 'X' | 'b'));

    let error = |message: String| Err(Diagnostic::error(message, span));
    if text.is_empty() || !rest.is_empty() || has_point != format.digits.is_some() {
        let help = "a format is `:[[fill]align][+][0][width][,][.digits][x|X|b]`, as in `:>8`, `:03` or `:,.2`";
        let computed = "for a width or digits that are computed, use `pad_start`, `pad_end` or `to_fixed`";
        return Err(Diagnostic::error(format!("`:{text}` is not a format"), span).help(help).help(computed));
    }
    if format.width > MAX_FORMAT_WIDTH {
        return error(format!("this width passes the limit of {MAX_FORMAT_WIDTH}"));
    }
    if format.digits > Some(MAX_FORMAT_DIGITS) {
        return error(format!("this asks for more digits than the limit of {MAX_FORMAT_DIGITS}"));
    }
    match format.radix {
        Some(radix) if format.grouped || has_point => error(format!("`{radix}` takes no `,` and no `.digits`")),
        _ => Ok(format),
    }
}

fn take(rest: &mut &str, is_wanted: impl Fn(char) -> bool) -> Option<char> {
    let next = rest.chars().next().filter(|&next| is_wanted(next))?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

/// Too large a number saturates.
fn take_number(rest: &mut &str) -> Option<u32> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX))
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
