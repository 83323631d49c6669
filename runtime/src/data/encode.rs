//! Presents a value of any shape to the serializer of a format.

use std::fmt::Display;
use std::io;

use serde::ser::{Error, Serialize, SerializeMap, SerializeSeq, Serializer};

use super::path::{ErrorPath, PathStep, deeper};
use crate::failure::Failure;
use crate::nesting::Depth;
use crate::value::{Fields, Form, ShapeKind, ShapeRef, ValueRef, Variant, View, check_size, reserve_within_limit};

/// The rules for the values that the formats which nest do not share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Json,
    /// JSON in which a field that is `None` is left out.
    JsonWithoutNone,
    /// TOML has the floats that are not finite. It has no `null`, so a member that would be one is left out.
    Toml,
}

/// What all the nodes of one pass over a value have in common.
pub(super) struct Encoding {
    /// The shape of `json.Value`, the one enum that is written without the names of its variants.
    json_value: ShapeRef,
    dialect: Dialect,
    path: ErrorPath,
}

impl Encoding {
    pub(super) fn new(json_value: ShapeRef, dialect: Dialect) -> Encoding {
        Encoding { json_value, dialect, path: ErrorPath::default() }
    }

    pub(super) fn node<'a>(&'a self, value: ValueRef<'a>) -> impl Serialize {
        Node { value, encoder: Encoder { encoding: self, depth: Depth::default() } }
    }

    /// Returns the script's error, with the path to the part that has failed.
    pub(super) fn failure(&self, format: &str, cause: impl Display) -> Failure {
        self.path.failure("encode", format, cause)
    }
}

/// A buffer that refuses to pass the limit of a string. A small value can share its parts so often that its text would
/// not fit in memory.
#[derive(Default)]
pub(super) struct LimitedBuffer(Vec<u8>);

impl LimitedBuffer {
    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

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
    encoding: &'a Encoding,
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
            self.encoding.path.at(PathStep::Index(index), array.serialize_element(&Node { value, encoder }))?;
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
        let mut object = to.serialize_map(None)?;
        if let Some(key) = tag_member {
            encoder.member(&mut object, key, &variant.data_name())?;
        }
        for (field, value) in variant.fields.iter().zip(values) {
            let node = Node { value, encoder };
            if !node.is_omitted_as_field() {
                encoder.member(&mut object, field.data_name(), &node)?;
            }
        }
        object.end()
    }

    fn member<M: SerializeMap>(self, object: &mut M, key: &str, value: &impl Serialize) -> Result<(), M::Error> {
        self.encoding.path.at(PathStep::Key(key), object.serialize_entry(key, value))
    }
}

fn is_none(value: ValueRef<'_>) -> bool {
    matches!(value.view(), View::Aggregate { aggregate, variant, .. }
        if aggregate.form == Form::Option && variant.fields.is_empty())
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
            && (aggregate.form == Form::Option || value.shape() == self.encoder.encoding.json_value)
        {
            value = fields.next()?;
        }
        let is_unit = matches!(value.kind(), ShapeKind::Aggregate(it)
            if it.form == Form::Tuple && it.variants[0].fields.is_empty());
        (!is_unit).then_some(value)
    }

    fn is_omitted_as_entry(&self) -> bool {
        self.encoder.encoding.dialect == Dialect::Toml && self.content().is_none()
    }

    fn is_omitted_as_field(&self) -> bool {
        match self.encoder.encoding.dialect {
            Dialect::JsonWithoutNone => is_none(self.value),
            Dialect::Json | Dialect::Toml => self.is_omitted_as_entry(),
        }
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let dialect = self.encoder.encoding.dialect;
        let Some(value) = self.content() else {
            return match dialect {
                Dialect::Toml => Err(Error::custom("TOML has no way to write `None` or `()` here")),
                Dialect::Json | Dialect::JsonWithoutNone => to.serialize_unit(),
            };
        };
        match value.view() {
            View::Int(int) => to.serialize_i64(int),
            View::Float(float) if float.is_finite() || dialect == Dialect::Toml => to.serialize_f64(float),
            View::Float(float) => Err(Error::custom(format_args!("JSON has no number for {float}"))),
            View::Bool(truth) => to.serialize_bool(truth),
            View::String(text) => to.serialize_str(text),
            View::List(list) => self.encoder.array(to, list.iter()),
            View::Map(map) => {
                let encoder = self.encoder.inside()?;
                let mut object = to.serialize_map(None)?;
                let mut digits = itoa::Buffer::new();
                for (key, value) in map.iter() {
                    let key = match key.view() {
                        View::String(key) => key,
                        View::Int(key) => digits.format(key),
                        _ => unreachable!("the checker allows only these keys"),
                    };
                    let node = Node { value, encoder };
                    if !node.is_omitted_as_entry() {
                        encoder.member(&mut object, key, &node)?;
                    }
                }
                object.end()
            }
            View::Aggregate { aggregate, variant, mut fields, .. } => match (aggregate.form, &aggregate.tag_member) {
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
