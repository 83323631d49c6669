//! From a script to Rust: hands a visitor the parts of a collection, a tuple, a struct or a variant.

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::deserializer::ValueReader;
use super::mismatch::{Mismatch, Part};
use crate::value::{Field, Fields, Map, ValueRef, Variant, View};

/// Refuses a sequence of which the visitor has left a part unread, as that of a shorter array does.
#[inline]
fn expect_all_read(read: usize, len: usize) -> Result<(), Mismatch> {
    if read == len {
        return Ok(());
    }
    Err(Mismatch::new(format_args!("Rust expects a length of {read}, where the script's value has a length of {len}")))
}

/// Has the visitor read all of `len` items. `step` names an item in the path of an error.
#[inline]
pub(super) fn visit_items<'a, 'de, V: Visitor<'de>>(
    items: impl Iterator<Item = ValueRef<'a>>,
    len: usize,
    inside: ValueReader<'a>,
    step: fn(usize) -> Part<'static>,
    visitor: V,
) -> Result<V::Value, Mismatch> {
    let mut items = Items { items, len, read: 0, inside, step };
    let value = visitor.visit_seq(&mut items)?;
    expect_all_read(items.read, len)?;
    Ok(value)
}

struct Items<'a, I> {
    items: I,
    len: usize,
    read: usize,
    inside: ValueReader<'a>,
    step: fn(usize) -> Part<'static>,
}

impl<'a, 'de, I: Iterator<Item = ValueRef<'a>>> SeqAccess<'de> for Items<'a, I> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        let Some(item) = self.items.next() else { return Ok(None) };
        let index = self.read;
        self.read += 1;
        self.inside.of(item).read(seed).map(Some).map_err(|error| error.within((self.step)(index)))
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.len - self.read)
    }
}

/// One item of `bytes`, which Rust may read only as a `u8`.
pub(super) struct ByteReader(u8);

impl ByteReader {
    pub(super) fn visit_all<'de, V: Visitor<'de>>(bytes: &[u8], visitor: V) -> Result<V::Value, Mismatch> {
        let mut unread = Bytes(bytes.iter());
        let value = visitor.visit_seq(&mut unread)?;
        expect_all_read(bytes.len() - unread.0.len(), bytes.len())?;
        Ok(value)
    }
}

struct Bytes<'a>(std::slice::Iter<'a, u8>);

impl<'de> SeqAccess<'de> for Bytes<'_> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        self.0.next().map(|&byte| seed.deserialize(ByteReader(byte))).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

macro_rules! refuse_for_byte {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Mismatch> {
            Err(Mismatch::of_byte("another type of number"))
        }
    )*};
}

impl<'de> Deserializer<'de> for ByteReader {
    type Error = Mismatch;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_u8(self.0)
    }

    refuse_for_byte!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32);
    refuse_for_byte!(deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64);

    serde::forward_to_deserialize_any! {
        u8 bool char str string bytes byte_buf option unit unit_struct newtype_struct seq tuple tuple_struct map struct
        enum identifier ignored_any
    }
}

#[cold]
fn value_before_key() -> Mismatch {
    Mismatch::new("a `Deserialize` implementation asked for a value before its key")
}

pub(super) struct Entries<'a> {
    map: &'a Map,
    /// The position from which to look for the next entry.
    position: usize,
    read: usize,
    /// The entry of which only the key has been read.
    pending: Option<(ValueRef<'a>, ValueRef<'a>)>,
    inside: ValueReader<'a>,
}

impl<'a> Entries<'a> {
    pub(super) fn new(map: &'a Map, inside: ValueReader<'a>) -> Entries<'a> {
        Entries { map, position: 0, read: 0, pending: None, inside }
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        let Some(position) = self.map.position_from(self.position) else { return Ok(None) };
        let (key, value) = self.map.entry(position);
        let index = self.read;
        self.position = position + 1;
        self.read += 1;
        self.pending = Some((key, value));
        self.inside.of(key).read(seed).map(Some).map_err(|error| error.within(Part::Key(index)))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        let (key, value) = self.pending.take().ok_or_else(value_before_key)?;
        self.inside.of(value).read(seed).map_err(|error| error.within(Part::ValueOf(key)))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.map.len() - self.read)
    }
}

/// The fields of a struct or a variant, as a map from their names.
pub(super) struct NamedFields<'a> {
    declarations: std::slice::Iter<'a, Field>,
    values: Fields<'a>,
    /// The field of which only the name has been read.
    pending: Option<(&'a str, ValueRef<'a>)>,
    inside: ValueReader<'a>,
}

impl<'a> NamedFields<'a> {
    #[inline]
    pub(super) fn new(declarations: &'a [Field], values: Fields<'a>, inside: ValueReader<'a>) -> NamedFields<'a> {
        NamedFields { declarations: declarations.iter(), values, pending: None, inside }
    }
}

impl<'de> MapAccess<'de> for NamedFields<'_> {
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        let Some((field, value)) = self.declarations.next().zip(self.values.next()) else { return Ok(None) };
        self.pending = Some((&field.name, value));
        seed.deserialize(StrDeserializer::new(&field.name)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        let (name, value) = self.pending.take().ok_or_else(value_before_key)?;
        self.inside.of(value).read(seed).map_err(|error| error.within(Part::Named(name)))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.declarations.len())
    }
}

/// A value of an enum.
#[derive(Clone, Copy)]
pub(super) struct VariantReader<'a> {
    whole: ValueReader<'a>,
    variant: &'a Variant,
    rust_variants: &'static [&'static str],
}

impl<'a> VariantReader<'a> {
    pub(super) fn new(
        whole: ValueReader<'a>,
        variant: &'a Variant,
        rust_variants: &'static [&str],
    ) -> VariantReader<'a> {
        VariantReader { whole, variant, rust_variants }
    }

    /// Shows the variant as serde's self-describing formats do: by its name if it has no fields, and otherwise as a
    /// map from its name to its named fields, to its one unnamed field or to the sequence of its fields.
    pub(super) fn visit_as_data<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.variant.fields.is_empty() {
            return visitor.visit_str(&self.variant.name);
        }
        visitor.visit_map(VariantEntry { variant: self, is_name_read: false })
    }

    fn fields(self) -> Fields<'a> {
        let View::Aggregate { fields, .. } = self.whole.value.view() else { unreachable!("the value is a variant") };
        fields
    }

    fn expect_field_count(self, rust: usize) -> Result<(), Mismatch> {
        match self.variant.fields.len() {
            script if script == rust => Ok(()),
            script => Err(Mismatch::of_field_counts(&self.variant.name, rust, script)),
        }
    }

    /// Shows the fields as a map if they have names, and otherwise as a sequence.
    fn visit_as_declared<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if !self.variant.has_named_fields() {
            return self.visit_fields(visitor);
        }
        let value = visitor.visit_map(NamedFields::new(&self.variant.fields, self.fields(), self.whole.inside()?));
        value.map_err(|error| error.within(Part::Named(&self.variant.name)))
    }

    fn visit_fields<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let len = self.variant.fields.len();
        let value = visit_items(self.fields(), len, self.whole.inside()?, Part::Positional, visitor);
        value.map_err(|error| error.within(Part::Named(&self.variant.name)))
    }
}

impl<'de> EnumAccess<'de> for VariantReader<'_> {
    type Error = Mismatch;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Mismatch> {
        match seed.deserialize(StrDeserializer::<Mismatch>::new(&self.variant.name)) {
            Ok(identifier) => Ok((identifier, self)),
            Err(_) => Err(Mismatch::only_in_script("variant", &self.variant.name, &self.whole.value.shape())),
        }
    }
}

impl<'de> VariantAccess<'de> for VariantReader<'_> {
    type Error = Mismatch;

    fn unit_variant(self) -> Result<(), Mismatch> {
        // A name that Rust accepts without listing it goes to `#[serde(other)]`, which takes any fields.
        if self.variant.fields.is_empty() || !self.rust_variants.contains(&self.variant.name.as_str()) {
            return Ok(());
        }
        self.expect_field_count(0)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Mismatch> {
        self.expect_field_count(1)?;
        let field = self.fields().next().expect("the variant has one field");
        let value = self.whole.inside()?.of(field).read(seed);
        value.map_err(|error| error.within(Part::Positional(0)).within(Part::Named(&self.variant.name)))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Mismatch> {
        self.expect_field_count(len)?;
        self.visit_fields(visitor)
    }

    /// The names include aliases, so their number says nothing of how many fields there are.
    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&str], visitor: V) -> Result<V::Value, Mismatch> {
        self.visit_as_declared(visitor)
    }
}

/// A variant with fields, as a map with one entry.
struct VariantEntry<'a> {
    variant: VariantReader<'a>,
    is_name_read: bool,
}

impl<'de> MapAccess<'de> for VariantEntry<'_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        if std::mem::replace(&mut self.is_name_read, true) {
            return Ok(None);
        }
        seed.deserialize(StrDeserializer::new(&self.variant.variant.name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        match self.variant.variant.fields.len() {
            1 if !self.variant.variant.has_named_fields() => self.variant.newtype_variant_seed(seed),
            _ => seed.deserialize(self.variant),
        }
    }
}

/// As a deserializer, a variant is the map or the sequence of its fields.
impl<'de> Deserializer<'de> for VariantReader<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.visit_as_declared(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
