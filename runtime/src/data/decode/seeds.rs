//! Reads the parts of a value that have no shape of their own: the fields of a tuple or a variant, and a member's key.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, SeqAccess, Visitor};

use super::{Decoder, PerField, refuse_string};
use crate::data::path::PathStep;
use crate::value::{Field, Value};

/// An array of the fields of a tuple or a variant.
pub(super) struct PositionalFields<'a> {
    pub(super) whole: Decoder<'a>,
    pub(super) tag: usize,
    pub(super) fields: &'a [Field],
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
pub(super) enum Key {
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
