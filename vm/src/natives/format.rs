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
    let digits = digits as usize;
    let Some(scaled) = scaled(value.abs(), digits) else { return Ok(format!("{value:.digits$}")) };
    let mut buffer = [b'0'; 64];
    let start = write_digits(scaled, 10, &mut buffer).min(buffer.len() - digits - 1);
    let (whole, fraction) = buffer[start..].split_at(buffer.len() - start - digits);
    let mut text = String::with_capacity(whole.len() + digits + 2);
    text.push_str(sign(value.is_sign_negative(), false));
    text.extend(whole.iter().copied().map(char::from));
    if digits > 0 {
        text.push('.');
        text.extend(fraction.iter().copied().map(char::from));
    }
    Ok(text)
}

/// Returns a magnitude times ten to the power of `digits`, rounded exactly with ties to even, if ints can hold the
/// steps. They can for floats of everyday size, which then need no arithmetic on long numbers.
fn scaled(magnitude: f64, digits: usize) -> Option<u64> {
    const FRACTION_BITS: u64 = 52;
    const BIAS: u64 = 1023;
    let power = 10_u64.checked_pow(digits as u32)?;
    let bits = magnitude.to_bits();
    if bits == 0 {
        return Some(0);
    }
    let shift = (BIAS + FRACTION_BITS).checked_sub(bits >> FRACTION_BITS).filter(|shift| (1..128).contains(shift))?;
    let significand = bits & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    let exact = u128::from(significand) * u128::from(power);
    let is_odd = exact >> shift & 1;
    u64::try_from((exact + (1 << (shift - 1)) - 1 + is_odd) >> shift).ok()
}

/// Writes a number's digits in lower case at the end of the buffer, and returns where they start.
#[inline(always)]
fn write_digits(mut number: u64, radix: u64, buffer: &mut [u8; 64]) -> usize {
    let mut start = buffer.len();
    loop {
        start -= 1;
        buffer[start] = b"0123456789abcdef"[(number % radix) as usize];
        number /= radix;
        if number == 0 {
            return start;
        }
    }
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
    whole: &'a [u8],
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
        let mut text = String::with_capacity(self.sign.len() + digits + digits / GROUP + self.tail.len());
        text.push_str(self.sign);
        for (position, digit) in zeros.chain(self.whole.iter().copied().map(char::from)).enumerate() {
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
        let mut buffer = [0; 64];
        let start = match radix {
            "x" | "X" => write_digits(magnitude, 16, &mut buffer),
            "b" => write_digits(magnitude, 2, &mut buffer),
            _ => write_digits(magnitude, 10, &mut buffer),
        };
        let whole = &mut buffer[start..];
        if radix == "X" {
            whole.make_ascii_uppercase();
        }
        let numeral = Numeral { sign: sign(value < 0, plus), whole, tail: "" };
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
        Utf8::new(Numeral { sign, whole: whole.as_bytes(), tail }.join(grouped, width))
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
            let mut padded = String::with_capacity(missing * fill.len() + text.len());
            padded.extend(std::iter::repeat_n(fill, before));
            padded.push_str(&text);
            padded.extend(std::iter::repeat_n(fill, missing - before));
            Utf8::new(padded)
        })?
    }
);

#[cfg(test)]
mod tests {
    use super::fixed;

    #[test]
    fn fixed_digits_are_those_that_rust_shows() {
        let ties = (0..600).map(|count| f64::from(count) / 128.0);
        let cents = (0..600).map(|count| f64::from(count) * 0.005);
        let magnitudes = (-300..300).map(|power| 1.37_f64.powi(power));
        let ends = [f64::NAN, f64::INFINITY, f64::MAX, f64::MIN_POSITIVE, 5e-324, 4503599627370495.5];
        for value in ties.chain(cents).chain(magnitudes).chain(ends).flat_map(|value| [value, -value]) {
            for digits in 0..22 {
                assert_eq!(fixed(value, digits as i64).ok(), Some(format!("{value:.digits$}")));
            }
        }
    }
}
