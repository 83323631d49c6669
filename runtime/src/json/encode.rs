//! Writes a value as JSON.

use std::io;

use serde::ser::{Error, Serialize, SerializeMap, SerializeSeq, Serializer};

use super::path::{ErrorPath, PathStep, deeper};
use crate::failure::Fallible;
use crate::nesting::Depth;
use crate::value::{Fields, Form, ShapeRef, Text, ValueRef, Variant, View, check_size, reserve_within_limit};

#[derive(Clone, Copy)]
pub enum Style {
    Compact,
    Indented,
}

pub fn encode(value: ValueRef<'_>, json_value: ShapeRef, style: Style) -> Fallible<Text> {
    let path = ErrorPath::default();
    let mut text = LimitedBuffer(Vec::new());
    let root = Node { value, encoder: Encoder { json_value, path: &path, depth: Depth::default() } };
    let written = match style {
        Style::Compact => serde_json::to_writer(&mut text, &root),
        Style::Indented => serde_json::to_writer_pretty(&mut text, &root),
    };
    written.map_err(|cause| path.failure("encode", cause))?;
    Text::new(text.0)
}

/// A buffer that refuses to pass the limit of a string. A small value can share its parts so often that its text would
/// not fit in memory.
struct LimitedBuffer(Vec<u8>);

impl io::Write for LimitedBuffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_size("string", self.0.len() + bytes.len(), 1)
            .map_err(|failure| io::Error::other(failure.error().message.clone()))?;
        reserve_within_limit(&mut self.0, bytes.len());
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What the encoding of a value needs to know of its surroundings.
#[derive(Clone, Copy)]
struct Encoder<'a> {
    json_value: ShapeRef,
    path: &'a ErrorPath,
    depth: Depth,
}

impl<'a> Encoder<'a> {
    fn inside<E: Error>(self) -> Result<Encoder<'a>, E> {
        Ok(Encoder { depth: deeper(self.depth).map_err(E::custom)?, ..self })
    }

    fn array<S: Serializer>(self, to: S, items: impl Iterator<Item = ValueRef<'a>>) -> Result<S::Ok, S::Error> {
        let encoder = self.inside()?;
        let mut items = items.enumerate().peekable();
        let mut array = to.serialize_seq(items.peek().is_none().then_some(0))?;
        for (index, value) in items {
            self.path.at(PathStep::Index(index), array.serialize_element(&Node { value, encoder }))?;
        }
        array.end()
    }

    /// Writes an object of the fields of a struct or a variant. A tag member comes first, and has the variant's name.
    fn named_fields<S: Serializer>(
        self,
        to: S,
        tag_member: Option<&str>,
        variant: &Variant,
        values: Fields<'a>,
    ) -> Result<S::Ok, S::Error> {
        let encoder = self.inside()?;
        let mut object = to.serialize_map(Some(variant.fields.len() + usize::from(tag_member.is_some())))?;
        if let Some(key) = tag_member {
            encoder.member(&mut object, key, &variant.data_name())?;
        }
        for (field, value) in variant.fields.iter().zip(values) {
            encoder.member(&mut object, field.data_name(), &Node { value, encoder })?;
        }
        object.end()
    }

    fn member<M: SerializeMap>(self, object: &mut M, key: &str, value: &impl Serialize) -> Result<(), M::Error> {
        self.path.at(PathStep::Key(key), object.serialize_entry(key, value))
    }
}

/// A value in its place in the document.
struct Node<'a> {
    value: ValueRef<'a>,
    encoder: Encoder<'a>,
}

/// The fields of a variant.
struct VariantFields<'a>(Node<'a>);

impl Node<'_> {
    /// Looks through options and `json.Value`, which add no level of their own. Returns `None` for `null`.
    fn content(&self) -> Option<ValueRef<'_>> {
        let mut value = self.value;
        while let View::Aggregate { aggregate, mut fields, .. } = value.view()
            && (aggregate.form == Form::Option || value.shape() == self.encoder.json_value)
        {
            value = fields.next()?;
        }
        Some(value)
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Some(value) = self.content() else { return to.serialize_unit() };
        match value.view() {
            View::Int(int) => to.serialize_i64(int),
            View::Float(float) if float.is_finite() => to.serialize_f64(float),
            View::Float(float) => Err(Error::custom(format_args!("JSON has no number for {float}"))),
            View::Bool(truth) => to.serialize_bool(truth),
            View::String(text) => to.serialize_str(text),
            View::List(list) => self.encoder.array(to, list.iter()),
            View::Map(map) => {
                let encoder = self.encoder.inside()?;
                let mut object = to.serialize_map(Some(map.len()))?;
                let mut digits = itoa::Buffer::new();
                for (key, value) in map.iter() {
                    let key = match key.view() {
                        View::String(key) => key,
                        View::Int(key) => digits.format(key),
                        _ => unreachable!("the checker allows only these keys"),
                    };
                    encoder.member(&mut object, key, &Node { value, encoder })?;
                }
                object.end()
            }
            View::Aggregate { aggregate, variant, mut fields, .. } => match (aggregate.form, &aggregate.tag_member) {
                (Form::Tuple, _) if variant.fields.is_empty() => to.serialize_unit(),
                (Form::Tuple, _) => self.encoder.array(to, fields),
                (Form::Opaque, _) => match fields.next().map(ValueRef::view) {
                    Some(View::Map(items)) => self.encoder.array(to, items.iter().map(|(item, _)| item)),
                    _ => unreachable!("the checker allows no opaque type but a set"),
                },
                (Form::Enum, None) if variant.fields.is_empty() => to.serialize_str(variant.data_name()),
                (Form::Enum, None) => {
                    let encoder = self.encoder.inside()?;
                    let mut object = to.serialize_map(Some(1))?;
                    encoder.member(&mut object, variant.data_name(), &VariantFields(Node { value, encoder }))?;
                    object.end()
                }
                (_, tag_member) => self.encoder.named_fields(to, tag_member.as_deref(), variant, fields),
            },
            View::Bytes(_) | View::Identity(_) | View::Placeholder => unreachable!("the checker refuses these"),
        }
    }
}

impl Serialize for VariantFields<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let View::Aggregate { variant, fields, .. } = self.0.value.view() else { unreachable!("it is a variant") };
        let encoder = self.0.encoder;
        if variant.has_named_fields() {
            encoder.named_fields(to, None, variant, fields)
        } else {
            encoder.array(to, fields)
        }
    }
}
