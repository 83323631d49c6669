//! Reads JSON straight into a value of a given shape, with no tree in between.

mod variant;

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::de::{DeserializeSeed, Deserializer, Error, Expected, IgnoredAny, MapAccess, SeqAccess, Visitor};
use smallvec::SmallVec;

use super::kind::Kind;
use super::lookahead::{Duplicates, Lookahead};
use super::path::{ErrorPath, PathStep};
use super::reader::Reader;
use crate::failure::Fallible;
use crate::nesting::quoted;
use crate::value::{Aggregate, ConstantSlots, Field, Form, List, Map, Shape, ShapeKind, ShapeRef, Value, Variant};

type PerField<T> = SmallVec<[T; 8]>;

/// `constants` are those of the run, which hold the defaults that are computed.
pub fn decode(text: &str, shape: ShapeRef, json_value: ShapeRef, constants: Option<&ConstantSlots>) -> Fallible<Value> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let attempt = |duplicates| {
        let lookahead = Lookahead::new(text, duplicates);
        let document = Document { json_value, constants, lookahead, path: ErrorPath::default() };
        let value = Reader::read(&document.lookahead, Decoder { shape, document: &document });
        value.map_err(|error| document.path.failure("decode", error.describe(text)))
    };
    // The error may lie in a member that a later one replaces. Few texts have one, so only a failure pays to find out.
    attempt(Duplicates::All).or_else(|_| attempt(Duplicates::LastOnly))
}

/// What all the decoders of one pass over a text have in common.
struct Document<'a> {
    json_value: ShapeRef,
    constants: Option<&'a ConstantSlots>,
    lookahead: Lookahead<'a>,
    path: ErrorPath,
}

/// Reads the next value of the text as a value of `shape`.
#[derive(Clone, Copy)]
struct Decoder<'a> {
    shape: ShapeRef,
    document: &'a Document<'a>,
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
        self.document.path.at(step, result)
    }

    /// Returns whether the shape is `float`, inside any number of options.
    #[inline]
    fn is_float(self) -> bool {
        let mut shape = self.shape;
        while let Some(option) = aggregate(&shape, Form::Option) {
            shape = option.variants[Aggregate::SOME].fields[0].shape;
        }
        matches!(shape.kind(), ShapeKind::Float)
    }

    /// Has `read` make the content of any options and `json.Value` that the shape starts with, and wraps it in those.
    #[inline]
    fn wrapped<E>(mut self, kind: Kind, read: impl FnOnce(Self) -> Result<Value, E>) -> Result<Value, E> {
        let mut layers = SmallVec::<[_; 2]>::new();
        while let ShapeKind::Aggregate(aggregate) = self.shape.kind() {
            let tag = match aggregate.form {
                Form::Option => Aggregate::SOME,
                _ if self.shape == self.document.json_value => kind as usize,
                _ => break,
            };
            layers.push((self.shape, tag));
            self.shape = aggregate.variants[tag].fields[0].shape;
        }
        Ok(layers.iter().rfold(read(self)?, |content, &(shape, tag)| Value::aggregate(shape, tag, [content])))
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
        within_limit(field.value_if_absent_in(self.document.constants).ok_or_else(missing)?)
    }
}

impl<'de> DeserializeSeed<'de> for Decoder<'_> {
    type Value = Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        if self.is_float() { reader.deserialize_f64(self) } else { reader.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for Decoder<'_> {
    type Value = Value;

    fn expecting(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written_as = match self.shape.kind() {
            ShapeKind::Int => return write!(to, "an `int`"),
            ShapeKind::List { .. } => "an array",
            ShapeKind::Map { .. } => "an object",
            ShapeKind::Aggregate(aggregate) => match aggregate.form {
                Form::Tuple if aggregate.variants[0].fields.is_empty() => "null",
                Form::Tuple | Form::Opaque => "an array",
                Form::Enum if aggregate.tag_member.is_none() => "a variant",
                _ => "an object",
            },
            _ => return write!(to, "a `{}`", self.shape.name),
        };
        write!(to, "{written_as} for `{}`", self.shape.name)
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        let is_unit = aggregate(&self.shape, Form::Tuple).is_some_and(|tuple| tuple.variants[0].fields.is_empty());
        if is_unit || aggregate(&self.shape, Form::Option).is_some() || self.shape == self.document.json_value {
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
            ShapeKind::Aggregate(enumeration) if enumeration.form == Form::Enum && enumeration.tag_member.is_none() => {
                decoder.variant_from_name(enumeration, text)
            }
            _ => decoder.mismatch(format_args!("the string {}", quoted(text))),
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
            _ => decoder.mismatch("an object"),
        })
    }
}

/// An array of the fields of a tuple or a variant.
struct PositionalFields<'a> {
    whole: Decoder<'a>,
    tag: usize,
    fields: &'a [Field],
}

impl<'de> DeserializeSeed<'de> for PositionalFields<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for PositionalFields<'_> {
    type Value = Value;

    fn expecting(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "an array of length {}", self.fields.len())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        Err(refuse_string(text, &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Value, A::Error> {
        let whole = self.whole;
        let mut values = PerField::new();
        let wrong =
            |how| Error::custom(format_args!("expected an array of length {}, found a {how} one", self.fields.len()));
        for (index, field) in self.fields.iter().enumerate() {
            let value = whole.at(PathStep::Index(index), array.next_element_seed(whole.of(field.shape)))?;
            values.push(value.ok_or_else(|| wrong("shorter"))?);
        }
        match array.next_element()? {
            Some(IgnoredAny) => Err(wrong("longer")),
            None => Ok(Value::aggregate(self.whole.shape, self.tag, values)),
        }
    }
}

/// The key of a member, which is copied only if it has escapes.
enum Key {
    /// The key is only compared with the names of fields or variants.
    Name,
    /// The key becomes a key of a map.
    Data,
}

impl<'de> DeserializeSeed<'de> for Key {
    type Value = Cow<'de, str>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        match self {
            Key::Name => reader.deserialize_identifier(self),
            Key::Data => reader.deserialize_str(self),
        }
    }
}

impl<'de> Visitor<'de> for Key {
    type Value = Cow<'de, str>;

    fn expecting(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "a key")
    }

    fn visit_borrowed_str<E>(self, key: &'de str) -> Result<Self::Value, E> {
        Ok(key.into())
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(key.to_owned().into())
    }
}
