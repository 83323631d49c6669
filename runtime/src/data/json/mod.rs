//! JSON. serde_json writes the text, and a reader of our own reads it.

mod lookahead;
mod reader;
mod scanner;

use lookahead::{Duplicates, Lookahead};
use reader::Reader;

use super::encode::{Dialect, Encoding, LimitedBuffer};
use super::{Decoding, Error, Types};
use crate::failure::Fallible;
use crate::value::{ShapeRef, Text, Value, ValueRef};

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub is_indented: bool,
    /// Whether a field that is `None` is left out.
    pub omits_none: bool,
}

pub fn encode(value: ValueRef<'_>, json_value: ShapeRef, style: Style) -> Fallible<Text> {
    Text::new(write(value, json_value, style)?)
}

pub fn decode(text: &str, shape: ShapeRef, types: Types<'_>) -> Fallible<Value> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let attempt = |duplicates| read(text, shape, types, duplicates, |error| error.describe(text));
    // The error may lie in a member that a later one replaces. Few texts have one, so only a failure pays to find out.
    attempt(Duplicates::All).or_else(|_| attempt(Duplicates::LastOnly))
}

/// Returns the value of `shape` that has the same JSON as `value`. An error has a path but no line, since the script
/// never sees the text.
pub fn convert(value: ValueRef<'_>, json_value: ShapeRef, shape: ShapeRef, types: Types<'_>) -> Fallible<Value> {
    let text = String::from_utf8(write(value, json_value, Style::default())?).expect("serde_json writes UTF-8");
    read(&text, shape, types, Duplicates::All, |error| error.to_string())
}

fn write(value: ValueRef<'_>, json_value: ShapeRef, style: Style) -> Fallible<Vec<u8>> {
    let mut text = LimitedBuffer::default();
    let encoding = Encoding::new(json_value, if style.omits_none { Dialect::JsonWithoutNone } else { Dialect::Json });
    let written = if style.is_indented {
        serde_json::to_writer_pretty(&mut text, &encoding.node(value))
    } else {
        serde_json::to_writer(&mut text, &encoding.node(value))
    };
    written.map_err(|cause| encoding.failure("JSON", cause))?;
    Ok(text.into_bytes())
}

fn read(
    text: &str,
    shape: ShapeRef,
    types: Types<'_>,
    duplicates: Duplicates,
    describe: impl Fn(Error) -> String,
) -> Fallible<Value> {
    let lookahead = Lookahead::new(text, duplicates);
    let decoding = Decoding::nested(types, &lookahead, "an object");
    let value = Reader::read(&lookahead, decoding.decoder(shape));
    value.map_err(|error| decoding.failure("JSON", describe(error)))
}
