//! Reads numbers as spreadsheets show them, with a decimal point or a decimal comma, and with groups of thousands.
//!
//! Most numbers can be read in only one way. One such as `1,234` or `1.234` can be read in both, and is accepted only
//! where the script, the file's separator, the column's type or a number above it says which is meant.

use crate::nesting::quoted;

/// The characters that only ever stand between groups of thousands.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy)]
pub(super) struct Notation {
    /// The decimal mark that the script has named, or else the one that goes with the file's separator.
    decimal: Decimal,
    is_stated: bool,
    /// True beside semicolons, where some programs write points and others commas.
    follows_evidence: bool,
}

/// The ways to read a text, each in the syntax of Rust.
enum Readings {
    None,
    One(String),
    /// The text has one mark, before three digits. It is not the file's decimal mark.
    GroupedOrDecimal {
        grouped: String,
        decimal: String,
    },
}

impl Decimal {
    fn mark(self) -> char {
        if self == Decimal::Point { '.' } else { ',' }
    }

    fn other(self) -> Decimal {
        if self == Decimal::Point { Decimal::Comma } else { Decimal::Point }
    }

    /// Returns the text with a point for this mark and no marks between groups, or `None` if the groups are uneven.
    fn read(self, text: &str) -> Option<String> {
        let (sign, digits) = text.strip_prefix(['-', '\u{2212}']).map_or(("", text), |digits| ("-", digits));
        let (whole, fraction) = digits.split_once(self.mark()).map_or((digits, None), |(a, b)| (a, Some(b)));
        let is_mark = |character| character == self.other().mark() || GROUP_MARKS.contains(&character);
        if whole.contains(is_mark) && !has_groups_of_three(whole.split(is_mark)) {
            return None;
        }
        let whole = whole.replace(is_mark, "");
        let plain = fraction.map_or_else(|| format!("{sign}{whole}"), |fraction| format!("{sign}{whole}.{fraction}"));
        plain.parse::<f64>().is_ok().then_some(plain)
    }
}

fn has_groups_of_three<'a>(mut groups: impl Iterator<Item = &'a str>) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let may_lead = |group: &str| (1..=3).contains(&group.len()) && is_digits(group) && !group.starts_with('0');
    groups.next().is_some_and(may_lead) && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// Returns whether a float, as Rust writes it, is also a number with one point between groups of thousands.
pub(super) fn looks_grouped(float: &str) -> bool {
    float.contains('.') && has_groups_of_three(float.trim_start_matches(['+', '-']).split('.'))
}

impl Notation {
    pub(super) fn new(stated: Option<Decimal>, separator: u8) -> Notation {
        let usual = if separator == b';' { Decimal::Comma } else { Decimal::Point };
        Notation { decimal: stated.unwrap_or(usual), is_stated: stated.is_some(), follows_evidence: separator == b';' }
    }

    pub(super) fn int(self, text: &str) -> Result<i64, String> {
        if let Ok(int) = text.parse() {
            return Ok(int);
        }
        let not_an_int = || format!("expected an `int`, found {}", quoted(text));
        let plain = match self.readings(text) {
            Readings::None => return Err(not_an_int()),
            Readings::One(plain) | Readings::GroupedOrDecimal { grouped: plain, .. } => plain,
        };
        // Some programs write `3.0` for 3. With three zeros, it may as well be three thousand.
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        if fraction.bytes().any(|digit| digit != b'0') || (looks_grouped(&plain) && !self.is_stated) {
            return Err(not_an_int());
        }
        whole.parse().map_err(|error: std::num::ParseIntError| match error.kind() {
            std::num::IntErrorKind::PosOverflow | std::num::IntErrorKind::NegOverflow => {
                format!("{} does not fit in an `int`", quoted(text))
            }
            _ => not_an_int(),
        })
    }

    pub(super) fn float(&mut self, text: &str) -> Result<f64, String> {
        if self.follows_evidence && !self.is_stated && self.shows_other_mark(text) {
            self.decimal = self.decimal.other();
        }
        let is_plain = self.decimal == Decimal::Point || !text.contains('.');
        let parsed = match text.parse::<f64>() {
            Ok(float) if is_plain => Some(float),
            _ => match self.readings(text) {
                Readings::None => None,
                Readings::One(plain) => plain.parse().ok(),
                Readings::GroupedOrDecimal { grouped, decimal } => {
                    let advice = r#"pass `decimal: "."` or `decimal: ","` to say which"#;
                    return Err(format!("{} is ambiguous: it may be {grouped} or {decimal}; {advice}", quoted(text)));
                }
            },
        };
        match parsed {
            Some(float) if float.is_infinite() && text.contains(|it: char| it.is_ascii_digit()) => {
                Err(format!("{} does not fit in a `float`", quoted(text)))
            }
            Some(float) => Ok(float),
            None => Err(format!("expected a `float`, found {}", quoted(text))),
        }
    }

    fn shows_other_mark(self, text: &str) -> bool {
        let other = self.decimal.other();
        text.contains(other.mark()) && self.decimal.read(text).is_none() && other.read(text).is_some()
    }

    fn readings(self, text: &str) -> Readings {
        let usual = self.decimal.read(text);
        let unusual = if self.is_stated { None } else { self.decimal.other().read(text) };
        match (usual, unusual) {
            (Some(grouped), Some(decimal)) if text.contains(self.decimal.other().mark()) => {
                Readings::GroupedOrDecimal { grouped, decimal }
            }
            (Some(plain), _) | (None, Some(plain)) => Readings::One(plain),
            (None, None) => Readings::None,
        }
    }
}
