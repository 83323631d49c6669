//! The format at the end of an interpolation.

use std::fmt;

/// `[[fill]align][+][0][width][,][.digits][x|X|b]`
#[derive(Clone, Copy, Default)]
pub(crate) struct Format {
    pub(crate) fill: Option<char>,
    pub(crate) align: Option<char>,
    pub(crate) plus: bool,
    pub(crate) zeros: bool,
    /// A format without a width has 0.
    pub(crate) width: u32,
    pub(crate) grouped: bool,
    pub(crate) digits: Option<u32>,
    pub(crate) radix: Option<char>,
}

impl Format {
    /// Returns the first of its signs that only a number can take.
    pub(crate) fn numeric_sign(&self) -> Option<&'static str> {
        [(self.plus, "+"), (self.zeros, "0"), (self.grouped, ",")].into_iter().find(|it| it.0).map(|it| it.1)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.fill.map(String::from),
            self.align.map(String::from),
            self.plus.then(|| "+".into()),
            self.zeros.then(|| "0".into()),
            (self.width > 0).then(|| self.width.to_string()),
            self.grouped.then(|| ",".into()),
            self.digits.map(|digits| format!(".{digits}")),
            self.radix.map(String::from),
        ];
        formatter.write_str(&String::from_iter(parts.into_iter().flatten()))
    }
}
