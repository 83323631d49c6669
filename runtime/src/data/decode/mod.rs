//! Reads any format straight into a value of a given shape, with no tree in between.

mod seeds;
mod variant;

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::de::{DeserializeSeed, Deserializer, Error, Expected, IgnoredAny, MapAccess, SeqAccess, Visitor};
use smallvec::SmallVec;

use self::seeds::{Key, PositionalFields};
pub(super) use self::variant::no_variant;
use super::kind::Kind;
use super::path::{ErrorPath, PathStep};
use crate::failure::{Failure, Fallible};
use crate::nesting::quoted;
use crate::value::{Aggregate, ConstantSlots, Field, Form, List, Map, Shape, ShapeKind, ShapeRef, Value, Variant};

type PerField<T> = SmallVec<[T; 8]>;

/// What a decoder needs to know of the program, besides the shape that it builds.
#[derive(Clone, Copy)]
pub struct Types<'a> {
    /// The shape of `json.Value`, the one enum that is read without the names of its variants.
    pub json_value: Option<ShapeRef>,
    /// The constants of the run, which hold the defaults that are computed.
    pub constants: Option<&'a ConstantSlots>,
}

/// A format that can look into the object that it has opened last, where a tag member may stand after the fields.
pub(super) trait OpenObject {
    /// Returns the value of the member with this key, if that is a string.
    fn string_member(&self, key: &str) -> Option<Cow<'_, str>>;
}

/// What all the decoders of one pass over some data have in common.
pub struct Decoding<'a> {
    types: Types<'a>,
    open_object: Option<&'a dyn OpenObject>,
    /// What the format calls an object, with its article.
    object: &'static str,
    path: ErrorPath,
}

impl<'a> Decoding<'a> {
    /// Starts a pass over rows of cells. Such a format names the place of an error itself.
    pub fn flat(types: Types<'a>) -> Decoding<'a> {
        Decoding { types, open_object: None, object: "a row", path: ErrorPath::default() }
    }

    pub(super) fn nested(types: Types<'a>, open_object: &'a dyn OpenObject, object: &'static str) -> Decoding<'a> {
        Decoding { types, open_object: Some(open_object), object, path: ErrorPath::default() }
    }

    /// Returns the seed that builds a value of this shape.
    pub fn decoder<'de>(&self, shape: ShapeRef) -> impl DeserializeSeed<'de, Value = Value> + Copy {
        Decoder { shape, decoding: self }
    }

    /// Returns the script's error, with the path to the part that has failed.
    pub(super) fn failure(&self, format: &str, cause: impl Display) -> Failure {
        self.path.failure("decode", format, cause)
    }
}

/// Reads the next value of the data as a value of `shape`.
#[derive(Clone, Copy)]
struct Decoder<'a> {
    shape: ShapeRef,
    decoding: &'a Decoding<'a>,
}

fn aggregate(shape: &Shape, form: Form) -> Option<&Aggregate> {
    match shape.kind() {
        ShapeKind::Aggregate(aggregate) if aggregate.form == form => Some(aggregate),
        _ => None,
    }
}

fn within_limit<T, E: Error>(result: Fallible<T>) -> Result<T, E> {
    result.map_err(|failure| E::custom(&failure.error().message))
}

/// Returns the error for a string where something else is expected. Serde's own would quote all of a long string.
fn refuse_string<E: Error>(text: &str, expected: &dyn Expected) -> E {
    E::invalid_type(serde::de::Unexpected::Other(&format!("string {}", quoted(text))), expected)
}

impl<'a> Decoder<'a> {
    fn of(self, shape: ShapeRef) -> Decoder<'a> {
        Decoder { shape, ..self }
    }

    /// Passes on the result for the part at `step`, and notes that step if the result is an error.
    #[inline]
    fn at<T, E>(self, step: PathStep<'_>, result: Result<T, E>) -> Result<T, E> {
        self.decoding.path.at(step, result)
    }

    #[inline]
    fn is_json_value(self) -> bool {
        Some(self.shape) == self.decoding.types.json_value
    }

    /// Has `read` make the content of any options and `json.Value` that the shape starts with, and wraps it in those.
    #[inline]
    fn wrapped<E>(mut self, kind: Kind, read: impl FnOnce(Self) -> Result<Value, E>) -> Result<Value, E> {
        let mut layers = SmallVec::<[_; 2]>::new();
        while let ShapeKind::Aggregate(aggregate) = self.shape.kind() {
            let tag = match aggregate.form {
                Form::Option => Aggregate::SOME,
                _ if self.is_json_value() => kind as usize,
                _ => break,
            };
            layers.push((self.shape, tag));
            self.shape = aggregate.variants[tag].fields[0].shape;
        }
        Ok(layers.iter().rfold(read(self)?, |content, &(shape, tag)| Value::aggregate(shape, tag, [content])))
    }

    /// A flat format has no object in which a tag member could stand, so there every variant is its name.
    fn may_be_a_name(self, enumeration: &Aggregate) -> bool {
        enumeration.tag_member.is_none() || self.decoding.open_object.is_none()
    }

    #[cold]
    fn mismatch<T, E: Error>(self, found: impl Display) -> Result<T, E> {
        Err(E::custom(format_args!("expected {}, found {found}", &self as &dyn Expected)))
    }

    fn list<'de, A: SeqAccess<'de>>(self, item: ShapeRef, mut array: A) -> Result<Value, A::Error> {
        let decoder = self.of(item);
        let mut list = within_limit(List::new(self.shape, 0))?;
        while let Some(item) = self.at(PathStep::Index(list.len()), array.next_element_seed(decoder))? {
            within_limit(list.push(item))?;
        }
        Ok(Value::list(self.shape, list))
    }

    fn map<'de, A: MapAccess<'de>>(self, shapes: [ShapeRef; 2], mut object: A) -> Result<Value, A::Error> {
        let [key_shape, value_shape] = shapes;
        let mut map = Map::new(self.shape);
        let decoder = self.of(value_shape);
        while let Some(name) = object.next_key_seed(Key::Data)? {
            let key = match key_shape.kind() {
                ShapeKind::Int => name
                    .parse()
                    .map(Value::int)
                    .or_else(|_| self.of(key_shape).mismatch(format_args!("the key {}", quoted(&name))))?,
                _ => within_limit(Value::string(key_shape, &name))?,
            };
            let value = self.at(PathStep::Key(&name), object.next_value_seed(decoder))?;
            within_limit(map.insert(key.borrow(), value))?;
        }
        Ok(Value::map(self.shape, map))
    }

    fn set<'de, A: SeqAccess<'de>>(self, mut array: A) -> Result<Value, A::Error> {
        let map_shape = self.shape.field(0);
        let &ShapeKind::Map { key, value: unit, .. } = map_shape.kind() else { unreachable!("a set holds a map") };
        let mut items = Map::new(map_shape);
        let mut index = 0;
        while let Some(item) = self.at(PathStep::Index(index), array.next_element_seed(self.of(key)))? {
            within_limit(items.insert(item.borrow(), Value::aggregate(unit, 0, [])))?;
            index += 1;
        }
        Ok(Value::aggregate(self.shape, 0, [Value::map(map_shape, items)]))
    }

    /// Reads the fields of a struct or a variant, and skips any other member.
    #[inline]
    fn object_of_fields<'de, A: MapAccess<'de>>(
        self,
        tag: usize,
        variant: &Variant,
        object: A,
    ) -> Result<Value, A::Error> {
        self.named_fields(tag, variant, object, |_, object| object.next_value().map(|IgnoredAny| ()))
    }

    /// Reads the fields of a struct or a variant. `read_other` is passed the key of any other member, and reads its value.
    fn named_fields<'de, A: MapAccess<'de>>(
        self,
        tag: usize,
        variant: &Variant,
        mut object: A,
        read_other: impl Fn(&str, &mut A) -> Result<(), A::Error>,
    ) -> Result<Value, A::Error> {
        let fields = &*variant.fields;
        let mut found: PerField<Option<Value>> = fields.iter().map(|_| None).collect();
        // Members mostly come in the order of the fields, so the search starts after the last one.
        let mut next = 0;
        while let Some(name) = object.next_key_seed(Key::Name)? {
            let step = PathStep::Key(&name);
            match (next..fields.len()).chain(0..next).find(|&index| fields[index].data_name() == name) {
                Some(index) => {
                    found[index] = Some(self.at(step, object.next_value_seed(self.of(fields[index].shape)))?);
                    next = index + 1;
                }
                None => self.at(step, read_other(&name, &mut object))?,
            }
        }
        for (field, value) in fields.iter().zip(&mut found).filter(|(_, value)| value.is_none()) {
            *value = Some(self.at(PathStep::Key(field.data_name()), self.absent(field, variant))?);
        }
        Ok(Value::aggregate(self.shape, tag, found.into_iter().flatten()))
    }

    fn absent<E: Error>(self, field: &Field, variant: &Variant) -> Result<Value, E> {
        let missing = || {
            let owner = match aggregate(&self.shape, Form::Enum) {
                Some(_) => format!("{}.{}", self.shape.name, variant.name),
                None => self.shape.name.clone(),
            };
            E::custom(format_args!("the field `{}` of `{owner}` is missing", field.name))
        };
        within_limit(field.value_if_absent_in(self.decoding.types.constants).ok_or_else(missing)?)
    }
}

impl<'de> DeserializeSeed<'de> for Decoder<'_> {
    type Value = Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        let content = self.shape.inside_options();
        match content.kind() {
            ShapeKind::Int => reader.deserialize_i64(self),
            ShapeKind::Float => reader.deserialize_f64(self),
            ShapeKind::Bool => reader.deserialize_bool(self),
            ShapeKind::String => reader.deserialize_string(self),
            ShapeKind::Bytes => reader.deserialize_bytes(self),
            ShapeKind::List { .. } => reader.deserialize_seq(self),
            ShapeKind::Map { .. } => reader.deserialize_map(self),
            ShapeKind::Aggregate(it) if it.form == Form::Struct => reader.deserialize_map(self),
            ShapeKind::Aggregate(it) if it.form == Form::Tuple => {
                reader.deserialize_tuple(it.variants[0].fields.len(), self)
            }
            _ => reader.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Decoder<'_> {
    type Value = Value;

    fn expecting(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written_as = match self.shape.kind() {
            ShapeKind::Int => return write!(to, "an `int`"),
            ShapeKind::Bytes => return write!(to, "`bytes`"),
            ShapeKind::List { .. } => "an array",
            ShapeKind::Map { .. } => self.decoding.object,
            ShapeKind::Aggregate(aggregate) => match aggregate.form {
                Form::Tuple if aggregate.variants[0].fields.is_empty() => "null",
                Form::Tuple | Form::Opaque => "an array",
                Form::Enum if self.may_be_a_name(aggregate) => "a variant",
                _ => self.decoding.object,
            },
            _ => return write!(to, "a `{}`", self.shape.name),
        };
        write!(to, "{written_as} for `{}`", self.shape.name)
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        let is_unit = aggregate(&self.shape, Form::Tuple).is_some_and(|tuple| tuple.variants[0].fields.is_empty());
        if is_unit || aggregate(&self.shape, Form::Option).is_some() || self.is_json_value() {
            // `()` and `None` have the same tag.
            return Ok(Value::aggregate(self.shape, Kind::Null as usize, []));
        }
        self.mismatch("null")
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<Value, E> {
        self.wrapped(Kind::Bool, |decoder| match decoder.shape.kind() {
            ShapeKind::Bool => Ok(Value::scalar(decoder.shape, truth.into())),
            _ => decoder.mismatch(truth),
        })
    }

    fn visit_i64<E: Error>(self, int: i64) -> Result<Value, E> {
        self.wrapped(Kind::Int, |decoder| match decoder.shape.kind() {
            ShapeKind::Int => Ok(Value::scalar(decoder.shape, int.cast_unsigned())),
            ShapeKind::Float => Ok(Value::scalar(decoder.shape, (int as f64).to_bits())),
            _ => decoder.mismatch(format_args!("the number {int}")),
        })
    }

    fn visit_f64<E: Error>(self, float: f64) -> Result<Value, E> {
        self.wrapped(Kind::Float, |decoder| match decoder.shape.kind() {
            ShapeKind::Float => Ok(Value::scalar(decoder.shape, float.to_bits())),
            ShapeKind::Int if float.abs() >= i64::MAX as f64 => decoder.mismatch("a number that does not fit in one"),
            _ => decoder.mismatch(format_args!("the number {float:?}")),
        })
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.wrapped(Kind::String, |decoder| match decoder.shape.kind() {
            ShapeKind::String => within_limit(Value::string(decoder.shape, text)),
            ShapeKind::Bytes => within_limit(Value::bytes(decoder.shape, text.as_bytes())),
            ShapeKind::Aggregate(enumeration) if enumeration.form == Form::Enum && self.may_be_a_name(enumeration) => {
                decoder.variant_from_name(enumeration, text)
            }
            _ => decoder.mismatch(format_args!("the string {}", quoted(text))),
        })
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Value, E> {
        if self.decoding.types.json_value.is_some_and(|json| std::ptr::eq(&*json, self.shape.inside_options())) {
            return Err(E::custom("a `json.Value` cannot hold bytes"));
        }
        self.wrapped(Kind::String, |decoder| match decoder.shape.kind() {
            ShapeKind::Bytes => within_limit(Value::bytes(decoder.shape, bytes)),
            _ => decoder.mismatch("bytes"),
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, array: A) -> Result<Value, A::Error> {
        self.wrapped(Kind::Array, |decoder| match decoder.shape.kind() {
            ShapeKind::List { item, .. } => decoder.list(*item, array),
            ShapeKind::Aggregate(set) if set.is_set() => decoder.set(array),
            ShapeKind::Aggregate(tuple) if tuple.form == Form::Tuple => {
                PositionalFields { whole: decoder, tag: 0, fields: &tuple.variants[0].fields }.visit_seq(array)
            }
            _ => decoder.mismatch("an array"),
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Value, A::Error> {
        self.wrapped(Kind::Object, |decoder| match decoder.shape.kind() {
            &ShapeKind::Map { key, value, .. } => decoder.map([key, value], object),
            ShapeKind::Aggregate(it) if it.form == Form::Struct => decoder.object_of_fields(0, &it.variants[0], object),
            ShapeKind::Aggregate(it) if it.form == Form::Enum => decoder.variant_from_object(it, object),
            _ => decoder.mismatch(self.decoding.object),
        })
    }
}
