//! Reads a variant of an enum: from its name, from an object with one member, or from an object with a tag member.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use super::seeds::{Key, PositionalFields};
use super::{Decoder, refuse_string};
use crate::data::path::PathStep;
use crate::nesting::quoted;
use crate::value::{Aggregate, Shape, Value, Variant};

/// A message lists at most this many variants.
const SHOWN_VARIANTS: usize = 12;

fn find_variant(enumeration: &Aggregate, name: &str) -> Option<usize> {
    enumeration.variants.iter().position(|variant| variant.data_name() == name)
}

/// Returns the message for a name that no variant has.
pub(in crate::data) fn no_variant(name: &str, shape: &Shape, enumeration: &Aggregate) -> String {
    let mut names: Vec<&str> = enumeration.variants.iter().map(Variant::data_name).collect();
    if names.len() > SHOWN_VARIANTS {
        names.splice(SHOWN_VARIANTS.., ["…"]);
    }
    format!("{} is no variant of `{}` ({})", quoted(name), shape.name, names.join(", "))
}

impl Decoder<'_> {
    fn tag_of<E: Error>(self, enumeration: &Aggregate, name: &str) -> Result<usize, E> {
        find_variant(enumeration, name).ok_or_else(|| E::custom(no_variant(name, &self.shape, enumeration)))
    }

    /// Reads `"Name"`.
    pub(super) fn variant_from_name<E: Error>(self, enumeration: &Aggregate, name: &str) -> Result<Value, E> {
        let tag = self.tag_of(enumeration, name)?;
        let variant = &enumeration.variants[tag];
        if variant.fields.is_empty() {
            return Ok(Value::aggregate(self.shape, tag, []));
        }
        let fields = if variant.has_named_fields() { "{…}" } else { "[…]" };
        Err(E::custom(format_args!("expected {{{}:{fields}}}, found only the name", quoted(name))))
    }

    pub(super) fn variant_from_object<'de, A: MapAccess<'de>>(
        self,
        enumeration: &Aggregate,
        object: A,
    ) -> Result<Value, A::Error> {
        match &enumeration.tag_member {
            Some(member) => self.internally_tagged(TagMember { whole: self, enumeration, key: member }, object),
            None => self.externally_tagged(enumeration, object),
        }
    }

    /// Reads `{"Name":[…]}` or `{"Name":{…}}`.
    fn externally_tagged<'de, A: MapAccess<'de>>(
        self,
        enumeration: &Aggregate,
        mut object: A,
    ) -> Result<Value, A::Error> {
        let Some(name) = object.next_key_seed(Key::Name)? else { return self.mismatch("an empty object") };
        let tag = self.tag_of(enumeration, &name)?;
        let variant = &enumeration.variants[tag];
        let value = if variant.fields.is_empty() {
            return Err(Error::custom(format_args!("expected {}, found {}", quoted(&name), self.decoding.object)));
        } else if variant.has_named_fields() {
            object.next_value_seed(NamedFields { whole: self, tag, variant })
        } else {
            object.next_value_seed(PositionalFields { whole: self, tag, fields: &variant.fields })
        };
        let value = self.at(PathStep::Key(&name), value)?;
        match object.next_key_seed(Key::Name)? {
            Some(_) => self.mismatch(format_args!("{} with several members", self.decoding.object)),
            None => Ok(value),
        }
    }

    /// Reads `{"type":"Name",…}`, wherever the tag member stands.
    fn internally_tagged<'de, A: MapAccess<'de>>(self, member: TagMember<'_>, object: A) -> Result<Value, A::Error> {
        let name = self.decoding.open_object.and_then(|object| object.string_member(member.key));
        let Some(tag) = name.and_then(|name| find_variant(member.enumeration, &name)) else {
            return member.find_fault(object);
        };
        self.named_fields(tag, &member.enumeration.variants[tag], object, |key, object| {
            if key != member.key {
                return object.next_value().map(|IgnoredAny| ());
            }
            // A repeated tag member fails here at first, and the text is then read again with only the last of each key.
            if object.next_value_seed(member)? == tag { Ok(()) } else { Err(Error::custom("two variants are named")) }
        })
    }
}

/// The member that names the variant of an enum which is declared with `as`.
#[derive(Clone, Copy)]
struct TagMember<'a> {
    whole: Decoder<'a>,
    enumeration: &'a Aggregate,
    key: &'a str,
}

impl TagMember<'_> {
    /// Reads an object that names no variant, up to the first thing that is wrong with it, so that the error has its place.
    #[cold]
    fn find_fault<'de, A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        while let Some(key) = object.next_key_seed(Key::Name)? {
            let read = if key == self.key {
                object.next_value_seed(self).map(drop)
            } else {
                object.next_value().map(|IgnoredAny| ())
            };
            self.whole.at(PathStep::Key(&key), read)?;
        }
        let missing = format_args!("the member that names the variant of `{}` is missing", self.whole.shape.name);
        self.whole.at(PathStep::Key(self.key), Err(Error::custom(missing)))
    }
}

impl<'de> DeserializeSeed<'de> for TagMember<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<usize, D::Error> {
        reader.deserialize_any(self)
    }
}

impl Visitor<'_> for TagMember<'_> {
    type Value = usize;

    fn expecting(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "the name of a variant of `{}`", self.whole.shape.name)
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<usize, E> {
        self.whole.tag_of(self.enumeration, name)
    }
}

/// An object of the named fields of a variant.
struct NamedFields<'a> {
    whole: Decoder<'a>,
    tag: usize,
    variant: &'a Variant,
}

impl<'de> DeserializeSeed<'de> for NamedFields<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for NamedFields<'_> {
    type Value = Value;

    fn expecting(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "{} for `{}.{}`", self.whole.decoding.object, self.whole.shape.name, self.variant.name)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        Err(refuse_string(text, &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Value, A::Error> {
        self.whole.object_of_fields(self.tag, self.variant, object)
    }
}
