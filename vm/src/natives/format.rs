//! The natives that lowering calls for the format of an interpolation, as in `"${total:>12,.2}"`.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::value::{ValueRef, check_size};

use crate::abi::{Context, Utf8, natives};

const MAX_DIGITS: i64 = 1000;
const MAX_WIDTH: i64 = 1_000_000;

/// Returns a float with this many digits after its point.
pub(super) fn fixed(value: f64, digits: i64) -> Fallible<String> {
    if !(0..=MAX_DIGITS).contains(&digits) {
        return Err(Failure::new("value", format!("`to_fixed` takes from 0 to {MAX_DIGITS} digits, not {digits}")));
    }
    Ok(format!("{value:.*}", digits as usize))
}

fn checked_width(width: i64) -> Fallible<usize> {
    if width > MAX_WIDTH {
        return Err(Failure::new("value", format!("a format is at most {MAX_WIDTH} characters wide, not {width}")));
    }
    Ok(width.max(0) as usize)
}

fn sign(is_negative: bool, plus: bool) -> &'static str {
    match (is_negative, plus) {
        (true, _) => "-",
        (false, true) => "+",
        (false, false) => "",
    }
}

/// The parts of a finite number's text, all of which are ASCII.
struct Numeral<'a> {
    sign: &'a str,
    /// The digits before the point, of which there is at least one.
    whole: &'a str,
    /// The point, the fraction and the exponent, as far as there are any.
    tail: &'a str,
}

impl Numeral<'_> {
    /// Joins the parts, with zeros after the sign up to `width`. Commas group those zeros too, and the text is one
    /// character wider where it would otherwise start with a comma.
    fn join(&self, grouped: bool, width: usize) -> String {
        const GROUP: usize = 3;
        let room = width.saturating_sub(self.sign.len() + self.tail.len());
        let commas = if grouped { room.saturating_sub(1) / (GROUP + 1) } else { 0 };
        let digits = self.whole.len().max(room - commas);
        let zeros = std::iter::repeat_n('0', digits - self.whole.len());
        let mut text = String::from(self.sign);
        for (position, digit) in zeros.chain(self.whole.chars()).enumerate() {
            if grouped && position > 0 && (digits - position).is_multiple_of(GROUP) {
                text.push(',');
            }
            text.push(digit);
        }
        text + self.tail
    }
}

natives!(
    /// Shows a sign and a magnitude. `radix` is `x`, `X` or `b`, or empty for decimal.
    #[native("format.int")]
    fn int(value: i64, plus: bool, grouped: bool, zero_width: i64, radix: &str) -> Fallible<Utf8> {
        let magnitude = value.unsigned_abs();
        let whole = match radix {
            "x" => format!("{magnitude:x}"),
            "X" => format!("{magnitude:X}"),
            "b" => format!("{magnitude:b}"),
            _ => magnitude.to_string(),
        };
        let numeral = Numeral { sign: sign(value < 0, plus), whole: &whole, tail: "" };
        Utf8::new(numeral.join(grouped, checked_width(zero_width)?))
    }

    /// Shows `digits` digits after the point, or as many as `str` shows if that is negative.
    #[native("format.float")]
    fn float(value: f64, plus: bool, grouped: bool, zero_width: i64, digits: i64) -> Fallible<Utf8> {
        let width = checked_width(zero_width)?;
        let magnitude = if digits < 0 { format!("{:?}", value.abs()) } else { fixed(value.abs(), digits)? };
        let sign = if value.is_nan() { "" } else { sign(value.is_sign_negative(), plus) };
        if !value.is_finite() {
            let spaces = width.saturating_sub(sign.len() + magnitude.len());
            return Utf8::new(" ".repeat(spaces) + sign + &magnitude);
        }
        let (whole, tail) = magnitude.split_at(magnitude.find(['.', 'e']).unwrap_or(magnitude.len()));
        Utf8::new(Numeral { sign, whole, tail }.join(grouped, width))
    }

    /// Shows a value as `str` does, with `fill` round it up to `width` characters. `align` is `<`, `>` or `^`.
    #[native("format.pad", step = false)]
    fn pad(context: &mut Context<'_>, value: ValueRef<'_>, fill: &str, align: &str, width: i64) -> Fallible<Utf8> {
        let width = checked_width(width)?;
        context.with_formatted([value], |_, text| {
            let text = String::from_utf8_lossy(text);
            let missing = width - text.chars().take(width).count();
            check_size("string", missing * fill.len() + text.len(), 1)?;
            let before = match align {
                "<" => 0,
                "^" => missing / 2,
                _ => missing,
            };
            Utf8::new(fill.repeat(before) + &text + &fill.repeat(missing - before))
        })?
    }
);
