//! Values as the flat formats see them: a row of cells, each of which is one number, text or the like.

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
