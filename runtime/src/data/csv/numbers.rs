//! Reads numbers as spreadsheets show them, with a decimal point or a decimal comma, and with groups of thousands.
//!
//! Most numbers can be read in only one way. One such as `1,234` or `1.234` can be read in both, and is accepted only
//! where the script, the table's other numbers, the file's separator or the column's type says which is meant.

use crate::nesting::quoted;

/// The characters that only ever stand between groups of thousands.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

const ADVICE: &str = r#"pass `decimal: "."` or `decimal: ","` to say which"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decimal {
    Point,
    Comma,
}

/// What is known of how one table writes its numbers.
pub(super) struct Notation {
    /// The decimal mark that the script has named.
    stated: Option<Decimal>,
    /// The decimal mark that goes with the file's separator.
    usual: Decimal,
    /// The marks that any number has shown to be decimal ones.
    shown: Vec<Decimal>,
    columns: Vec<Column>,
    /// The message about a number that has been read, and that a later one has put in doubt.
    pub(super) doubt: Option<String>,
}

#[derive(Clone, Default)]
struct Column {
    /// The decimal mark that a number in the column has shown last.
    shown: Option<Decimal>,
    /// The first number with two readings, until the column shows its mark.
    guess: Option<Guess>,
}

#[derive(Clone)]
struct Guess {
    decimal: Decimal,
    text: String,
    row: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) row: usize,
    pub(super) column: usize,
}

/// The meaning of a text, in the syntax of Rust.
enum Reading {
    None,
    Certain(String),
    /// The text has one mark, before three digits, which is taken as the decimal mark.
    LikelyFraction(String),
    /// The same, but the mark is taken to stand between groups.
    LikelyGrouped(String),
    Ambiguous,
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
        let digits = text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text);
        let sign = if digits.len() == text.len() {
            ""
        } else if text.starts_with('+') {
            "+"
        } else {
            "-"
        };
        let (whole, fraction) = digits.split_once(self.mark()).map_or((digits, None), |(a, b)| (a, Some(b)));
        let is_mark = |character| character == self.other().mark() || GROUP_MARKS.contains(&character);
        if whole.chars().find(|&it| is_mark(it)).is_some_and(|mark| !has_groups_of_three(whole.split(mark))) {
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

fn ambiguous(text: &str) -> String {
    let readings = format!("{} or {}", text.replace(['.', ','], ""), text.replace(',', "."));
    format!("{} is ambiguous: it may be {readings}; {ADVICE}", quoted(text))
}

impl Notation {
    pub(super) fn new(stated: Option<Decimal>, separator: u8) -> Notation {
        let usual = if separator == b';' { Decimal::Comma } else { Decimal::Point };
        Notation { stated, usual, shown: Vec::new(), columns: Vec::new(), doubt: None }
    }

    pub(super) fn int(&mut self, text: &str, place: Place) -> Result<i64, String> {
        if let Ok(int) = text.parse() {
            return Ok(int);
        }
        let not_an_int = || format!("expected an `int`, found {}", quoted(text));
        let plain = match self.read(text, place) {
            Reading::None => return Err(not_an_int()),
            Reading::Certain(plain) => plain,
            Reading::LikelyGrouped(plain) => {
                self.note_guess(text, place);
                plain
            }
            Reading::LikelyFraction(_) | Reading::Ambiguous => return Err(ambiguous(text)),
        };
        // Some programs write `3.0` for 3.
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        if fraction.bytes().any(|digit| digit != b'0') {
            return Err(not_an_int());
        }
        whole.parse().map_err(|error: std::num::ParseIntError| match error.kind() {
            std::num::IntErrorKind::PosOverflow | std::num::IntErrorKind::NegOverflow => {
                format!("{} does not fit in an `int`", quoted(text))
            }
            _ => not_an_int(),
        })
    }

    pub(super) fn float(&mut self, text: &str, place: Place) -> Result<f64, String> {
        let parsed = match text.parse::<f64>() {
            Ok(float) if self.is_settled_as_point(text, place.column) || !text.contains('.') => Some(float),
            _ => match self.read(text, place) {
                Reading::None => None,
                Reading::Certain(plain) => plain.parse().ok(),
                Reading::LikelyFraction(plain) => {
                    self.note_guess(text, place);
                    plain.parse().ok()
                }
                Reading::LikelyGrouped(_) | Reading::Ambiguous => return Err(ambiguous(text)),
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

    /// Returns whether a float in the syntax of Rust stands as it is, and tells nothing new. Most do.
    fn is_settled_as_point(&self, float: &str, column: usize) -> bool {
        let column = self.columns.get(column);
        match self.stated.or(column.and_then(|column| column.shown)) {
            Some(decimal) => decimal == Decimal::Point,
            None => {
                let guess = column.and_then(|column| column.guess.as_ref());
                guess.is_some_and(|guess| guess.decimal == Decimal::Point) && looks_grouped(float)
            }
        }
    }

    /// Reads a text in both ways, and learns from it if only one fits.
    fn read(&mut self, text: &str, place: Place) -> Reading {
        if let Some(stated) = self.stated {
            return stated.read(text).map_or(Reading::None, Reading::Certain);
        }
        if self.columns.len() <= place.column {
            self.columns.resize(place.column + 1, Column::default());
        }
        let (shown, plain) = match (Decimal::Point.read(text), Decimal::Comma.read(text)) {
            (None, None) => return Reading::None,
            (Some(plain), None) => (Decimal::Point, plain),
            (None, Some(plain)) => (Decimal::Comma, plain),
            (Some(by_point), Some(by_comma)) if by_point == by_comma => return Reading::Certain(by_point),
            (Some(by_point), Some(by_comma)) => {
                let Some(likely) = self.likely(place.column) else { return Reading::Ambiguous };
                let plain = if likely == Decimal::Point { by_point } else { by_comma };
                return if plain.contains('.') {
                    Reading::LikelyFraction(plain)
                } else {
                    Reading::LikelyGrouped(plain)
                };
            }
        };
        self.note_shown(shown, text, place);
        Reading::Certain(plain)
    }

    /// A column's own numbers count for more than the table's, and those for more than the separator.
    fn likely(&self, column: usize) -> Option<Decimal> {
        self.columns[column].shown.or(match *self.shown {
            [] => Some(self.usual),
            [only] => Some(only),
            _ => None,
        })
    }

    fn note_guess(&mut self, text: &str, Place { row, column }: Place) {
        if let (Some(decimal), Column { shown: None, guess: guess @ None }) =
            (self.likely(column), &mut self.columns[column])
        {
            *guess = Some(Guess { decimal, text: text.into(), row });
        }
    }

    fn note_shown(&mut self, decimal: Decimal, text: &str, place: Place) {
        if !self.shown.contains(&decimal) {
            self.shown.push(decimal);
            let guesses = self.columns.iter().filter_map(|column| column.guess.as_ref());
            if let Some(guess) = guesses.filter(|guess| guess.decimal != decimal).min_by_key(|guess| guess.row) {
                let evidence =
                    format!("{} in row {} has `{}` as its decimal mark", quoted(text), place.row, decimal.mark());
                let Guess { text, row, .. } = guess;
                self.doubt = Some(format!("cannot decode CSV in row {row}: {evidence}, so {}", ambiguous(text)));
            }
        }
        self.columns[place.column] = Column { shown: Some(decimal), guess: None };
    }
}
