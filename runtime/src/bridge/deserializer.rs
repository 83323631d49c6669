//! From a script to Rust: the deserializer, which reads a borrowed value.

use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Visitor};

use super::access::{self, ByteReader, Entries, NamedFields, VariantReader};
use super::category::Category;
use super::handle::{self, HANDLE};
use super::mismatch::{Mismatch, Part, deeper};
use crate::nesting::Depth;
use crate::value::{Form, ValueRef, View};

#[derive(Clone, Copy)]
pub(super) struct ValueReader<'a> {
    pub(super) value: ValueRef<'a>,
    depth: Depth,
}

impl<'a> ValueReader<'a> {
    #[inline]
    pub(super) fn new(value: ValueRef<'a>) -> ValueReader<'a> {
        ValueReader { value, depth: Depth::default() }
    }

    #[inline]
    pub(super) fn of(self, value: ValueRef<'a>) -> ValueReader<'a> {
        ValueReader { value, ..self }
    }

    #[inline]
    pub(super) fn inside(self) -> Result<ValueReader<'a>, Mismatch> {
        Ok(ValueReader { depth: deeper(self.depth)?, ..self })
    }

    #[inline]
    pub(super) fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Mismatch> {
        self.depth.with_stack(|| seed.deserialize(self))
    }

    fn is_json(self) -> bool {
        matches!(Category::of(&self.value.shape()), Category::Json(_))
    }

    /// Returns the first field of an aggregate: the content of an option or a `json.Value`, or the map of a set.
    #[inline]
    fn content(self) -> Option<ValueRef<'a>> {
        if let View::Aggregate { mut fields, .. } = self.value.view() { fields.next() } else { None }
    }

    #[cold]
    fn mismatch(self, rust: impl Display) -> Mismatch {
        match self.value.view() {
            View::Placeholder => Mismatch::new("the value has been moved away"),
            _ => Mismatch::of_types(rust, &self.value.shape()),
        }
    }

    /// Handles a value that is not of the type that Rust asked for, which only a `json.Value` may be.
    #[inline(never)]
    fn json_or_mismatch<'de, V: Visitor<'de>>(self, rust: impl Display, visitor: V) -> Result<V::Value, Mismatch> {
        if self.is_json() { self.deserialize_any(visitor) } else { Err(self.mismatch(rust)) }
    }

    fn sequence<'de, V: Visitor<'de>>(self, rust: impl Display, visitor: V) -> Result<V::Value, Mismatch> {
        match self.value.view() {
            View::List(list) => {
                let inside = self.inside()?;
                access::visit_items(list.iter(), list.len(), inside, Part::Item, visitor)
            }
            View::Bytes(bytes) => ByteReader::visit_all(bytes, visitor),
            View::Aggregate { aggregate, .. } if aggregate.is_set() => match self.content().map(ValueRef::view) {
                Some(View::Map(map)) => access::visit_items(
                    map.iter().map(|(item, _)| item),
                    map.len(),
                    self.inside()?,
                    Part::Item,
                    visitor,
                ),
                _ => Err(self.mismatch(rust)),
            },
            _ => self.json_or_mismatch(rust, visitor),
        }
    }

    /// Reads a Rust enum from a `json.Value`, where a variant is a string or an object with one member.
    fn json_variant<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.content().map(ValueRef::view) {
            Some(View::String(name)) => visitor.visit_enum(StrDeserializer::new(name)),
            Some(View::Map(map)) if map.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries::new(map, self.inside()?)))
            }
            _ => self.deserialize_any(visitor),
        }
    }
}

/// Writes the methods for types without parts. Each accepts one view, and passes its content to one visit.
macro_rules! scalars {
    ($($($method:ident)*: $view:ident => $visit:ident, $rust:literal;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            match self.value.view() {
                View::$view(content) => visitor.$visit(content),
                _ => self.json_or_mismatch($rust, visitor),
            }
        }
    )*)*};
}

impl<'de> Deserializer<'de> for ValueReader<'_> {
    type Error = Mismatch;

    scalars! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128: Int => visit_i64, "an integer";
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128: Int => visit_i64, "an integer";
        deserialize_f32 deserialize_f64: Float => visit_f64, "a float";
        deserialize_bool: Bool => visit_bool, "a bool";
        deserialize_char deserialize_str deserialize_string deserialize_identifier: String => visit_str, "a string";
        deserialize_bytes deserialize_byte_buf: Bytes => visit_bytes, "bytes";
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        const ANY: &str = "a type that takes any plain data";
        match self.value.view() {
            View::Int(int) => visitor.visit_i64(int),
            View::Float(float) => visitor.visit_f64(float),
            View::Bool(truth) => visitor.visit_bool(truth),
            View::String(text) => visitor.visit_str(text),
            // `serde_json::Value` refuses bytes, but every type that takes any data takes a sequence.
            View::Bytes(_) | View::List(_) => self.sequence(ANY, visitor),
            View::Map(_) => self.deserialize_map(visitor),
            View::Aggregate { aggregate, variant, .. } => match aggregate.form {
                Form::Option => self.deserialize_option(visitor),
                Form::Tuple if variant.fields.is_empty() => visitor.visit_unit(),
                Form::Tuple => self.deserialize_tuple(variant.fields.len(), visitor),
                Form::Struct => self.deserialize_map(visitor),
                Form::Opaque => self.sequence(ANY, visitor),
                Form::Enum if self.is_json() => match self.content() {
                    Some(content) => self.of(content).deserialize_any(visitor),
                    None => visitor.visit_unit(),
                },
                Form::Enum => VariantReader::new(self, variant, &[]).visit_as_data(visitor),
            },
            View::Identity(_) | View::Placeholder => Err(self.mismatch(ANY)),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match (Category::of(&self.value.shape()), self.content()) {
            (Category::Option { .. } | Category::Json(_), None) => visitor.visit_none(),
            (Category::Option { .. }, Some(content)) => visitor.visit_some(self.of(content)),
            (Category::Json(_), Some(_)) => {
                let inside = self.inside()?;
                inside.depth.with_stack(|| visitor.visit_some(inside))
            }
            _ => Err(self.mismatch("an option")),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match Category::of(&self.value.shape()) {
            Category::Tuple([]) => visitor.visit_unit(),
            _ => self.json_or_mismatch("`()`", visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Mismatch> {
        if name == HANDLE {
            return handle::read(self.value, visitor);
        }
        let inside = self.inside()?;
        inside.depth.with_stack(|| visitor.visit_newtype_struct(inside))
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.sequence("a sequence", visitor)
    }

    /// Serde has no other word for an array, so a tuple also meets whatever a sequence does.
    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Mismatch> {
        match self.value.view() {
            View::Aggregate { aggregate, variant, fields, .. }
                if aggregate.form == Form::Tuple && variant.fields.len() == len =>
            {
                access::visit_items(fields, len, self.inside()?, Part::Positional, visitor)
            }
            _ => self.sequence(format_args!("a tuple of {len}"), visitor),
        }
    }

    #[inline]
    fn deserialize_tuple_struct<V>(self, _: &'static str, len: usize, visitor: V) -> Result<V::Value, Mismatch>
    where
        V: Visitor<'de>,
    {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.value.view() {
            View::Map(map) => visitor.visit_map(Entries::new(map, self.inside()?)),
            View::Aggregate { aggregate, variant, fields, .. } if aggregate.form == Form::Struct => {
                visitor.visit_map(NamedFields::new(&variant.fields, fields, self.inside()?))
            }
            _ => self.json_or_mismatch("a map", visitor),
        }
    }

    #[inline]
    fn deserialize_struct<V>(self, _: &'static str, _: &'static [&str], visitor: V) -> Result<V::Value, Mismatch>
    where
        V: Visitor<'de>,
    {
        match self.value.view() {
            View::Aggregate { aggregate, variant, fields, .. } if aggregate.form == Form::Struct => {
                visitor.visit_map(NamedFields::new(&variant.fields, fields, self.inside()?))
            }
            _ => self.json_or_mismatch("a struct", visitor),
        }
    }

    fn deserialize_enum<V>(self, _: &'static str, names: &'static [&str], visitor: V) -> Result<V::Value, Mismatch>
    where
        V: Visitor<'de>,
    {
        match self.value.view() {
            View::Aggregate { .. } if self.is_json() => self.json_variant(visitor),
            View::Aggregate { aggregate, variant, .. } if aggregate.form == Form::Enum => {
                visitor.visit_enum(VariantReader::new(self, variant, names))
            }
            _ => Err(self.mismatch("an enum")),
        }
    }

    /// A part that Rust ignores is not looked at, so it may be of any type and any depth.
    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }
}
