//! The error of a format that is being read, with its place in the text if it has one.

use std::fmt::{self, Display};

/// The details are boxed to keep every `Result` small.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: String,
    /// The number of bytes up to and including the wrong one.
    offset: Option<usize>,
}

impl Error {
    /// Places the error at the last of this many bytes, unless it has a place already.
    #[cold]
    pub(super) fn at(mut self, offset: usize) -> Error {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// Returns the cause, with its line and column in the text that was read. A column counts characters.
    pub(super) fn describe(&self, text: &str) -> String {
        let Details { cause, offset: Some(offset) } = &*self.0 else { return self.to_string() };
        let before = &text[..text.ceil_char_boundary(*offset)];
        let line = 1 + memchr::memchr_iter(b'\n', before.as_bytes()).count();
        let column = before[before.rfind('\n').map_or(0, |at| at + 1)..].chars().count();
        format!("{cause} at line {line} column {column}")
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.cause)
    }
}

impl std::error::Error for Error {}

impl serde::de::Error for Error {
    #[cold]
    fn custom<T: Display>(cause: T) -> Error {
        Error(Box::new(Details { cause: cause.to_string(), offset: None }))
    }
}
