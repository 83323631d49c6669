//! Values as the flat formats see them: a row of cells, each of which is one number, text or the like.

use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::Error;
use crate::value::{Form, ValueRef, View};

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    /// `None`, or the `Null` of a `json.Value`.
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A string, or the name of a variant that has no fields.
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Cell<'a> {
    /// Returns the cell that a value is, or `None` if the value has parts.
    pub fn of(value: ValueRef<'a>) -> Option<Cell<'a>> {
        match value.view() {
            View::Bool(truth) => Some(Cell::Bool(truth)),
            View::Int(int) => Some(Cell::Int(int)),
            View::Float(float) => Some(Cell::Float(float)),
            View::String(text) => Some(Cell::Text(text)),
            View::Bytes(bytes) => Some(Cell::Bytes(bytes)),
            View::Aggregate { aggregate, mut fields, .. }
                if aggregate.form == Form::Option || super::is_value_enum(aggregate) =>
            {
                fields.next().map_or(Some(Cell::Null), Cell::of)
            }
            View::Aggregate { aggregate, variant, .. } if aggregate.form == Form::Enum && variant.fields.is_empty() => {
                Some(Cell::Text(variant.data_name()))
            }
            _ => None,
        }
    }
}

/// Passes each part of a row to `visit`, in order, with its name if the row is a struct or a map. A value that is no
/// struct, tuple, list or map is its own only part. [`Cell::of`] opens a part.
pub fn cells<'a, E>(
    row: ValueRef<'a>,
    mut visit: impl FnMut(Option<&'a str>, ValueRef<'a>) -> Result<(), E>,
) -> Result<(), E> {
    match row.view() {
        View::List(items) => items.iter().try_for_each(|item| visit(None, item)),
        View::Map(map) => map.iter().try_for_each(|(key, value)| visit(key.as_string(), value)),
        View::Aggregate { aggregate, mut fields, .. } if aggregate.form == Form::Tuple => {
            fields.try_for_each(|value| visit(None, value))
        }
        View::Aggregate { aggregate, variant, fields, .. } if aggregate.form == Form::Struct => {
            variant.fields.iter().zip(fields).try_for_each(|(field, value)| visit(Some(field.data_name()), value))
        }
        _ => visit(None, row),
    }
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Cell::Null => visitor.visit_unit(),
            Cell::Bool(truth) => visitor.visit_bool(truth),
            Cell::Int(int) => visitor.visit_i64(int),
            Cell::Float(float) => visitor.visit_f64(float),
            Cell::Text(text) => visitor.visit_str(text),
            Cell::Bytes(bytes) => visitor.visit_bytes(bytes),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
