//! TOML. The toml crate parses a text into a tree that knows where each value stands, and writes the text.

use std::borrow::Cow;
use std::cell::Cell;
use std::io;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::decode::OpenObject;
use super::encode::{Dialect, Encoding};
use super::path::deeper;
use super::{Decoding, Error, Types};
use crate::failure::{Failure, Fallible};
use crate::nesting::{Depth, quoted};
use crate::value::{ShapeRef, Text, Value, ValueRef};

/// The crate's trees take up to about a hundred times the memory of their text.
const MAX_TEXT_BYTES: usize = 16 << 20;

const TOO_LARGE: &str = "it is larger than the limit of 16 MiB";

pub fn decode(text: &str, shape: ShapeRef, types: Types<'_>) -> Fallible<Value> {
    let refuse = |cause: &str| Failure::new("value", format!("cannot decode TOML: {cause}"));
    if text.len() > MAX_TEXT_BYTES {
        return Err(refuse(TOO_LARGE));
    }
    // The crate keeps a CRLF inside a string of several lines, so the result would depend on how the file was saved.
    let text = &text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n");
    let table = DeTable::parse(text).map_err(|error| refuse(&syntax_error(&error, text).describe(text)))?;
    let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    let document = Document { text, open_table: Cell::new(None) };
    let decoding = Decoding::nested(types, &document, "a table");
    let value =
        decoding.decoder(shape).deserialize(Node { value: &root, document: &document, depth: Depth::default() });
    value.map_err(|error| decoding.failure("TOML", error.describe(text)))
}

fn syntax_error(error: &toml::de::Error, text: &str) -> Error {
    let message = error.message();
    let Some(span) = error.span() else { return Error::custom(message) };
    // A string that is never closed takes the rest of the text, so the last delimiter is the one that opens it.
    for (delimiter, kind) in [("\"\"\"", "multi-line basic"), ("'''", "multi-line literal")] {
        if span.start == text.len()
            && message.contains(kind)
            && let Some(start) = text.rfind(delimiter)
        {
            return Error::custom(format_args!("no {delimiter} closes the string")).at(start + 1);
        }
    }
    let cause = match text.get(span.clone()) {
        Some(key) if message == "duplicate key" => Error::custom(format_args!("{message} {}", quoted(key))),
        _ if message.starts_with("missing escaped value") || message.starts_with("too few unicode") => {
            Error::custom(r"a backslash starts no valid escape; write `\\`, or put the string in single quotes")
        }
        _ => Error::custom(message),
    };
    // What is missing at the end of a line is placed on that line, and not at the start of the next.
    let is_at_line_end = text.as_bytes().get(span.start).is_none_or(|&byte| byte == b'\n');
    cause.at(span.start + usize::from(!is_at_line_end))
}

pub fn encode(value: ValueRef<'_>, json_value: ShapeRef) -> Fallible<Text> {
    let encoding = Encoding::new(json_value, Dialect::Toml);
    let node = encoding.node(value);
    // The crate's writer has no limit, so a first pass measures the value, as JSON.
    serde_json::to_writer(Meter(0), &node).map_err(|cause| encoding.failure("TOML", cause))?;
    let toml::Value::Table(table) = toml::Value::try_from(&node).map_err(|cause| encoding.failure("TOML", cause))?
    else {
        return Err(encoding.failure("TOML", "a document is a table, so it is made from a struct or a map"));
    };
    if table.iter().map(|(key, value)| header_bytes(value, key.len())).sum::<usize>() > MAX_TEXT_BYTES {
        return Err(encoding.failure("TOML", TOO_LARGE));
    }
    let text = toml::to_string(&table).map_err(|cause| encoding.failure("TOML", cause))?;
    if text.len() > MAX_TEXT_BYTES { Err(encoding.failure("TOML", TOO_LARGE)) } else { Text::new(text) }
}

/// Returns about how much the headers of the tables in a value take. Each repeats its whole path, which JSON does not.
fn header_bytes(value: &toml::Value, path_bytes: usize) -> usize {
    match value {
        toml::Value::Table(table) => {
            path_bytes + table.iter().map(|(key, value)| header_bytes(value, path_bytes + 1 + key.len())).sum::<usize>()
        }
        toml::Value::Array(items) if items.iter().all(toml::Value::is_table) => {
            items.iter().map(|item| header_bytes(item, path_bytes)).sum()
        }
        _ => 0,
    }
}

/// A writer that only counts bytes, and fails past the limit.
struct Meter(usize);

impl io::Write for Meter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        if self.0 > MAX_TEXT_BYTES { Err(io::Error::other(TOO_LARGE)) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Document<'t> {
    text: &'t str,
    open_table: Cell<Option<&'t DeTable<'t>>>,
}

impl OpenObject for Document<'_> {
    fn string_member(&self, key: &str) -> Option<Cow<'_, str>> {
        self.open_table.get()?.get(key)?.get_ref().as_str().map(Cow::Borrowed)
    }
}

/// A value of the tree. The crate's own deserializer presents a date as a table, and cannot look ahead.
#[derive(Clone, Copy)]
struct Node<'d, 't> {
    value: &'t Spanned<DeValue<'t>>,
    document: &'d Document<'t>,
    depth: Depth,
}

impl<'t> Node<'_, 't> {
    fn visit<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Error> {
        let inside = || deeper(self.depth).map_err(Error::custom);
        match self.value.get_ref() {
            DeValue::String(text) => visitor.visit_str(text),
            DeValue::Boolean(truth) => visitor.visit_bool(*truth),
            DeValue::Datetime(_) => visitor.visit_str(&self.document.text[self.value.span()]),
            DeValue::Integer(int) => match i64::from_str_radix(int.as_str(), int.radix()) {
                Ok(int) => visitor.visit_i64(int),
                Err(_) => Err(Error::custom("the number does not fit in an `int`")),
            },
            DeValue::Float(float) => match float.as_str().parse::<f64>() {
                Ok(number) if !number.is_infinite() || float.as_str().ends_with("inf") => visitor.visit_f64(number),
                _ => Err(Error::custom("the number does not fit in a `float`")),
            },
            DeValue::Array(items) => {
                let depth = inside()?;
                visitor.visit_seq(SeqDeserializer::new(items.iter().map(|value| Node { value, depth, ..self })))
            }
            DeValue::Table(table) => {
                let depth = inside()?;
                self.document.open_table.set(Some(table));
                let members = table.iter().map(|(key, value)| (&**key.get_ref(), Node { value, depth, ..self }));
                visitor.visit_map(MapDeserializer::new(members))
            }
        }
    }
}

impl<'t> Deserializer<'t> for Node<'_, 't> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Error> {
        // The root has no place of its own in the text.
        let span = self.value.span();
        self.visit(visitor).map_err(|error| if self.depth.is_root() { error } else { error.at(span.start + 1) })
    }

    fn deserialize_ignored_any<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        <V: Visitor<'t>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum identifier
    }
}

impl<'t> IntoDeserializer<'t, Error> for Node<'_, 't> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
