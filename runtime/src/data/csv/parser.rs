//! Leads a text from its header to its end, one row at a time, in whatever pieces it arrives.

use super::header::{self, Progress, Search};
use super::numbers::Decimal;
use super::separator::{self, HINT_BYTES};
use super::table::Table;
use crate::failure::{Error, Failure, Fallible};
use crate::nesting::quoted;
use crate::value::{ConstantSlots, ShapeRef, Value};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What a script has said of a text. What it leaves out is found from the text.
#[derive(Clone, Copy)]
pub struct Options {
    separator: Option<u8>,
    decimal: Option<Decimal>,
}

impl Options {
    /// An empty text leaves that option out.
    pub fn new(separator: &str, decimal: &str) -> Fallible<Options> {
        let separator = if separator.is_empty() { None } else { Some(super::parse_separator(separator)?) };
        let decimal = match decimal {
            "" => None,
            "." => Some(Decimal::Point),
            "," => Some(Decimal::Comma),
            _ => return Err(Failure::new("value", format!(r#"`decimal` is "." or ",", and not {}"#, quoted(decimal)))),
        };
        Ok(Options { separator, decimal })
    }
}

/// A parser holds no value of a script, so any task may use it.
pub struct Parser {
    shape: ShapeRef,
    options: Options,
    state: State,
}

enum State {
    /// Too few bytes have come to tell whether a byte order mark or `sep=;` is first.
    Start,
    /// Too few bytes have come to tell the separator.
    Sampling,
    Searching(Search),
    Reading(Box<Table>),
    /// The current row of the table has yet to be taken.
    HasRow(Box<Table>),
    /// The text cannot be split into rows from here on.
    Failed(String),
    Ended,
}

impl Parser {
    /// `shape` is that of one row.
    pub fn new(shape: ShapeRef, options: Options) -> Parser {
        Parser { shape, options, state: State::Start }
    }

    /// Consumes input until there is a row to take, an error or the end, and returns whether it has got that far.
    /// The input that it leaves must be passed again.
    pub fn advance(&mut self, input: &mut &[u8], is_last: bool) -> bool {
        while !matches!(self.state, State::HasRow(_) | State::Failed(_) | State::Ended) {
            if input.is_empty() && !is_last {
                return false;
            }
            self.state = match std::mem::replace(&mut self.state, State::Ended) {
                State::Start if is_short_first_line(input) && !is_last => {
                    self.state = State::Start;
                    return false;
                }
                State::Start => {
                    *input = input.strip_prefix(BYTE_ORDER_MARK).unwrap_or(input);
                    self.options.separator = self.options.separator.or(separator::take_hint(input));
                    if self.options.separator.is_none() && self.shape.struct_fields().is_none() {
                        State::Sampling
                    } else {
                        State::Searching(Search::new(self.shape, self.options.separator))
                    }
                }
                State::Sampling => {
                    let Some(sample) = separator::sample(input, is_last) else {
                        self.state = State::Sampling;
                        return false;
                    };
                    State::Searching(Search::new(self.shape, Some(separator::most_regular(sample))))
                }
                State::Searching(search) => self.search(search, input, is_last).unwrap_or_else(State::Failed),
                State::Reading(mut table) => match table.records.read(input, is_last) {
                    Ok(true) if !table.records.is_blank() => match table.check_is_no_header() {
                        Ok(()) => State::HasRow(table),
                        Err(message) => State::Failed(message),
                    },
                    Ok(false) if is_last => State::Ended,
                    Ok(_) => State::Reading(table),
                    Err(message) => State::Failed(message),
                },
                settled => settled,
            };
        }
        true
    }

    fn search(&self, mut search: Search, input: &mut &[u8], is_last: bool) -> Result<State, String> {
        Ok(match search.advance(input, is_last)? {
            Progress::NeedsInput => State::Searching(search),
            Progress::Empty => State::Ended,
            Progress::Found(records) => {
                let table = Box::new(Table::new(*records, self.shape, self.options.decimal)?);
                if header::is_needed_by(self.shape) { State::Reading(table) } else { State::HasRow(table) }
            }
        })
    }

    /// Returns the row that has been reached, if any. After an error with the code `row`, the next can be read. Any other
    /// error is returned once, and the text ends there. The maps of calls that pass the same `keys` share their keys.
    pub fn take(&mut self, constants: Option<&ConstantSlots>, keys: &mut Vec<Value>) -> Fallible<Option<Value>> {
        match std::mem::replace(&mut self.state, State::Ended) {
            State::HasRow(mut table) => {
                let row = table.value(constants, keys);
                table.check_no_doubt().map_err(|message| Failure::new("value", message))?;
                self.state = State::Reading(table);
                row.map(Some).map_err(|message| Error { kind: "value".into(), code: "row".into(), message }.into())
            }
            State::Failed(message) => Err(Failure::new("value", message)),
            other => {
                self.state = other;
                Ok(None)
            }
        }
    }

    /// Ends the text here, because no more of it can be read.
    pub fn end(&mut self) {
        self.state = State::Ended;
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended)
    }
}

fn is_short_first_line(input: &[u8]) -> bool {
    input.len() < BYTE_ORDER_MARK.len() + HINT_BYTES && memchr::memchr2(b'\r', b'\n', input).is_none()
}
