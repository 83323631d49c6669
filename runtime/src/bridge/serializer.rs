//! From Rust to a script: the serializer, which makes a value of the shape that it is given.

use std::fmt::Display;

use serde::ser::{Serialize, Serializer};

use super::category::Category;
use super::compound::Compound;
use super::handle::{self, HANDLE};
use super::mismatch::{Mismatch, Part, deeper};
use crate::data::Kind;
use crate::nesting::Depth;
use crate::value::{Aggregate, Map, ShapeKind, ShapeRef, Value, Variant};

type Built = Result<Value, Mismatch>;

#[derive(Clone, Copy)]
pub(super) struct ValueBuilder<'s> {
    pub(super) shape: &'s ShapeRef,
    depth: Depth,
}

impl<'s> ValueBuilder<'s> {
    #[inline]
    pub(super) fn new(shape: &'s ShapeRef) -> ValueBuilder<'s> {
        ValueBuilder { shape, depth: Depth::default() }
    }

    #[inline]
    pub(super) fn of(self, shape: &'s ShapeRef) -> ValueBuilder<'s> {
        ValueBuilder { shape, ..self }
    }

    #[inline]
    pub(super) fn inside(self) -> Result<ValueBuilder<'s>, Mismatch> {
        Ok(ValueBuilder { depth: deeper(self.depth)?, ..self })
    }

    #[inline]
    pub(super) fn build<T: Serialize + ?Sized>(self, value: &T) -> Built {
        self.depth.with_stack(|| value.serialize(self))
    }

    #[inline]
    pub(super) fn category(self) -> Category<'s> {
        Category::of(self.shape)
    }

    /// Returns the builder for the content of one kind of `json.Value`. With any other shape, the Rust type that
    /// `rust` describes is a mismatch.
    pub(super) fn json_content(self, kind: Kind, rust: impl Display) -> Result<ValueBuilder<'s>, Mismatch> {
        match self.category() {
            Category::Json(variants) => Ok(self.of(&variants[kind as usize].fields[0].shape)),
            _ => Err(Mismatch::of_types(rust, self.shape)),
        }
    }

    /// Makes the `json.Value` for a Rust variant with fields, which is an object with one member.
    pub(super) fn json_variant(self, name: &str, content: Value) -> Built {
        let object = self.json_content(Kind::Object, "an enum")?;
        let Category::Map { key, .. } = object.category() else { unreachable!("a JSON object is a map") };
        let mut map = Map::new(*object.shape);
        map.insert(self.of(key).serialize_str(name)?.borrow(), content).map_err(Mismatch::of_size)?;
        Ok(Value::aggregate(*self.shape, Kind::Object as usize, [Value::map(*object.shape, map)]))
    }

    #[inline(never)]
    fn json_scalar(self, kind: Kind, rust: &str, content: impl Serialize) -> Built {
        let content = content.serialize(self.json_content(kind, rust)?)?;
        Ok(Value::aggregate(*self.shape, kind as usize, [content]))
    }

    #[inline]
    fn wide_integer<T: TryInto<i64> + Display + Copy>(self, int: T) -> Built {
        match int.try_into() {
            Ok(int) => self.serialize_i64(int),
            Err(_) if matches!(self.category(), Category::Int | Category::Json(_)) => {
                Err(Mismatch::new(format_args!("{int} does not fit in an `int`")))
            }
            Err(_) => Err(Mismatch::of_types("an integer", self.shape)),
        }
    }

    #[inline]
    fn tag_of(self, variants: &[Variant], name: &str) -> Result<usize, Mismatch> {
        let tag = variants.iter().position(|variant| variant.name == name);
        tag.ok_or_else(|| Mismatch::only_in_rust("variant", name, self.shape))
    }

    /// Returns the tag of the variant with this name, which must have this many fields.
    #[inline]
    fn tag_with_fields(self, variants: &[Variant], name: &str, count: usize) -> Result<usize, Mismatch> {
        let tag = self.tag_of(variants, name)?;
        match variants[tag].fields.len() {
            fields if fields == count => Ok(tag),
            fields => Err(Mismatch::of_field_counts(name, count, fields)),
        }
    }
}

macro_rules! integers {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(self, int: $type) -> Built {
            self.wide_integer(int)
        }
    )*};
}

impl<'s> Serializer for ValueBuilder<'s> {
    type Ok = Value;
    type Error = Mismatch;
    type SerializeSeq = Compound<'s>;
    type SerializeTuple = Compound<'s>;
    type SerializeTupleStruct = Compound<'s>;
    type SerializeTupleVariant = Compound<'s>;
    type SerializeMap = Compound<'s>;
    type SerializeStruct = Compound<'s>;
    type SerializeStructVariant = Compound<'s>;

    integers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i128: i128);
    integers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);

    #[inline]
    fn serialize_i64(self, int: i64) -> Built {
        match self.shape.kind() {
            ShapeKind::Int => Ok(Value::scalar(*self.shape, int.cast_unsigned())),
            _ => self.json_scalar(Kind::Int, "an integer", int),
        }
    }

    #[inline]
    fn serialize_f32(self, float: f32) -> Built {
        self.serialize_f64(float.into())
    }

    #[inline]
    fn serialize_f64(self, float: f64) -> Built {
        match self.shape.kind() {
            ShapeKind::Float => Ok(Value::scalar(*self.shape, float.to_bits())),
            _ => self.json_scalar(Kind::Float, "a float", float),
        }
    }

    #[inline]
    fn serialize_bool(self, truth: bool) -> Built {
        match self.shape.kind() {
            ShapeKind::Bool => Ok(Value::scalar(*self.shape, truth.into())),
            _ => self.json_scalar(Kind::Bool, "a bool", truth),
        }
    }

    fn serialize_char(self, character: char) -> Built {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Built {
        match self.shape.kind() {
            ShapeKind::String => Value::string(*self.shape, text).map_err(Mismatch::of_size),
            _ => self.json_scalar(Kind::String, "a string", text),
        }
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Built {
        match self.shape.kind() {
            ShapeKind::Bytes => Value::bytes(*self.shape, bytes).map_err(Mismatch::of_size),
            _ => self.json_content(Kind::Array, "bytes").and_then(|_| self.collect_seq(bytes)),
        }
    }

    #[inline]
    fn serialize_none(self) -> Built {
        match self.category() {
            Category::Option { .. } => Ok(Value::aggregate(*self.shape, Aggregate::NONE, [])),
            Category::Json(_) => self.serialize_unit(),
            _ => Err(Mismatch::of_types("an option", self.shape)),
        }
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Built {
        match self.category() {
            Category::Option { content } => {
                Ok(Value::aggregate(*self.shape, Aggregate::SOME, [self.of(content).build(value)?]))
            }
            Category::Json(_) => self.inside()?.build(value),
            _ => Err(Mismatch::of_types("an option", self.shape)),
        }
    }

    #[inline]
    fn serialize_unit(self) -> Built {
        match self.category() {
            Category::Tuple([]) => Ok(Value::aggregate(*self.shape, 0, [])),
            Category::Json(_) => Ok(Value::aggregate(*self.shape, Kind::Null as usize, [])),
            _ => Err(Mismatch::of_types("`()`", self.shape)),
        }
    }

    fn serialize_unit_struct(self, _: &'static str) -> Built {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Built {
        if name == HANDLE { handle::build(value, *self.shape) } else { self.inside()?.build(value) }
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> Built {
        match self.category() {
            Category::Enum(variants) => Ok(Value::aggregate(*self.shape, self.tag_with_fields(variants, name, 0)?, [])),
            _ => self.json_scalar(Kind::String, "an enum", name),
        }
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, name: &'static str, value: &T) -> Built
    where
        T: Serialize + ?Sized,
    {
        match self.category() {
            Category::Enum(variants) => {
                let tag = self.tag_with_fields(variants, name, 1)?;
                let field = self.inside()?.of(&variants[tag].fields[0].shape).build(value);
                let field = field.map_err(|error| error.within(Part::Positional(0)).within(Part::Named(name)))?;
                Ok(Value::aggregate(*self.shape, tag, [field]))
            }
            Category::Json(_) => {
                self.json_variant(name, self.inside()?.build(value).map_err(|error| error.within(Part::Named(name)))?)
            }
            _ => Err(Mismatch::of_types("an enum", self.shape)),
        }
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Compound<'s>, Mismatch> {
        Compound::sequence(self, len, "a sequence")
    }

    /// Serde has no other word for an array, so a tuple also meets whatever a sequence does.
    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Compound<'s>, Mismatch> {
        match self.category() {
            Category::Tuple(fields) if fields.len() == len => Compound::positional(self, 0, None, fields, len),
            _ => Compound::sequence(self, Some(len), format_args!("a tuple of {len}")),
        }
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Compound<'s>, Mismatch> {
        self.serialize_tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Compound<'s>, Mismatch> {
        match self.category() {
            Category::Enum(variants) => {
                let tag = self.tag_with_fields(variants, name, len)?;
                Compound::positional(self, tag, Some(name), &variants[tag].fields, len)
            }
            _ => Compound::json(self, Kind::Array, Some(name), Some(len), "an enum"),
        }
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Compound<'s>, Mismatch> {
        match self.category() {
            Category::Map { key, value } => Compound::map(self, key, value, len),
            Category::Struct(fields) => Compound::named(self, 0, None, fields, len),
            _ => Compound::json(self, Kind::Object, None, len, "a map"),
        }
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, len: usize) -> Result<Compound<'s>, Mismatch> {
        match self.category() {
            Category::Struct(fields) => Compound::named(self, 0, None, fields, Some(len)),
            _ => Compound::json(self, Kind::Object, None, Some(len), "a struct"),
        }
    }

    /// The length leaves out fields that Rust skips, so the fields are counted only at the end.
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Compound<'s>, Mismatch> {
        match self.category() {
            Category::Enum(variants) => {
                let tag = self.tag_of(variants, name)?;
                let variant = &variants[tag];
                if variant.has_named_fields() {
                    Compound::named(self, tag, Some(name), &variant.fields, Some(len))
                } else {
                    Compound::positional(self, tag, Some(name), &variant.fields, len)
                }
            }
            _ => Compound::json(self, Kind::Object, Some(name), Some(len), "an enum"),
        }
    }
}
