//! From Rust to a script: collects the parts of a collection, a tuple, a struct or a variant.
//!
//! Each part is an owned value from the moment that it is made, so an error or a panic at any point frees all of them.

use std::fmt::Display;

use serde::ser::{self, Serialize};
use smallvec::SmallVec;

use super::category::Category;
use super::mismatch::{Mismatch, Part};
use super::narrow::{Byte, FieldName};
use super::serializer::ValueBuilder;
use crate::data::Kind;
use crate::value::{Field, List, Map, ShapeRef, Value, check_size, reserve_within_limit};

pub(super) struct Compound<'s> {
    /// The builder of the whole, at the depth of its parts.
    whole: ValueBuilder<'s>,
    parts: Parts<'s>,
    /// The number of parts that Rust announced, if it did.
    announced: Option<usize>,
    count: usize,
    /// The name of the Rust variant whose fields the parts are.
    variant: Option<&'static str>,
    /// The `json.Value` of which the whole is the content.
    json: Option<(ValueBuilder<'s>, Kind)>,
}

enum Parts<'s> {
    List { list: List, item: &'s ShapeRef },
    Bytes(Vec<u8>),
    Set { items: Map, map: &'s ShapeRef, item: &'s ShapeRef, unit: &'s ShapeRef },
    Map { map: Map, key: &'s ShapeRef, value: &'s ShapeRef, pending_key: Option<Value> },
    Positional { tag: usize, fields: &'s [Field], values: SmallVec<[Value; 4]> },
    Named { tag: usize, fields: &'s [Field], values: SmallVec<[Option<Value>; 4]>, pending_field: Option<usize> },
}

#[cold]
fn misuse(what: impl Display) -> Mismatch {
    Mismatch::new(format_args!("a `Serialize` implementation {what}"))
}

impl<'s> Compound<'s> {
    #[inline]
    fn new(whole: ValueBuilder<'s>, parts: Parts<'s>, announced: Option<usize>) -> Result<Compound<'s>, Mismatch> {
        Ok(Compound { whole: whole.inside()?, parts, announced, count: 0, variant: None, json: None })
    }

    /// Starts whichever sequence the shape is. `rust` describes the Rust type, for a mismatch.
    pub(super) fn sequence(whole: ValueBuilder<'s>, len: Option<usize>, rust: impl Display) -> Result<Self, Mismatch> {
        let capacity = len.unwrap_or(0);
        let parts = match whole.category() {
            Category::List { item } => {
                Parts::List { list: List::new(*whole.shape, capacity).map_err(Mismatch::of_size)?, item }
            }
            Category::Bytes => {
                check_size("string", capacity, 1).map_err(Mismatch::of_size)?;
                Parts::Bytes(Vec::with_capacity(capacity))
            }
            Category::Set { map, item, unit } => Parts::Set { items: Map::new(*map), map, item, unit },
            _ => return Compound::json(whole, Kind::Array, None, len, rust),
        };
        Compound::new(whole, parts, len)
    }

    pub(super) fn map(
        whole: ValueBuilder<'s>,
        key: &'s ShapeRef,
        value: &'s ShapeRef,
        len: Option<usize>,
    ) -> Result<Self, Mismatch> {
        Compound::new(whole, Parts::Map { map: Map::new(*whole.shape), key, value, pending_key: None }, len)
    }

    #[inline]
    pub(super) fn positional(
        whole: ValueBuilder<'s>,
        tag: usize,
        variant: Option<&'static str>,
        fields: &'s [Field],
        len: usize,
    ) -> Result<Self, Mismatch> {
        let parts = Parts::Positional { tag, fields, values: SmallVec::with_capacity(fields.len()) };
        Ok(Compound { variant, ..Compound::new(whole, parts, Some(len))? })
    }

    #[inline]
    pub(super) fn named(
        whole: ValueBuilder<'s>,
        tag: usize,
        variant: Option<&'static str>,
        fields: &'s [Field],
        len: Option<usize>,
    ) -> Result<Self, Mismatch> {
        let values = fields.iter().map(|_| None).collect();
        Ok(Compound {
            variant,
            ..Compound::new(whole, Parts::Named { tag, fields, values, pending_field: None }, len)?
        })
    }

    /// Starts an array or an object if the shape is `json.Value`, and is otherwise a mismatch with `rust`.
    pub(super) fn json(
        json: ValueBuilder<'s>,
        kind: Kind,
        variant: Option<&'static str>,
        len: Option<usize>,
        rust: impl Display,
    ) -> Result<Self, Mismatch> {
        let content = json.json_content(kind, &rust)?;
        let content = if variant.is_some() { content.inside()? } else { content };
        let compound = match content.category() {
            Category::Map { key, value } => Compound::map(content, key, value, len)?,
            _ => Compound::sequence(content, len, rust)?,
        };
        Ok(Compound { variant, json: Some((json, kind)), ..compound })
    }

    #[inline]
    fn add_item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        let index = self.count;
        let within_item = |error: Mismatch| error.within(Part::Item(index));
        match &mut self.parts {
            Parts::List { list, item } => {
                list.push(self.whole.of(item).build(value).map_err(within_item)?).map_err(Mismatch::of_size)?;
            }
            Parts::Bytes(bytes) => {
                check_size("string", bytes.len() + 1, 1).map_err(Mismatch::of_size)?;
                reserve_within_limit(bytes, 1);
                bytes.push(value.serialize(Byte).map_err(within_item)?);
            }
            Parts::Set { items, item, unit, .. } => {
                let item = self.whole.of(item).build(value).map_err(within_item)?;
                items.insert(item.borrow(), Value::aggregate(**unit, 0, [])).map_err(Mismatch::of_size)?;
            }
            Parts::Positional { fields, values, .. } => {
                let position = values.len();
                let Some(field) = fields.get(position) else { return Err(self.too_many_fields(position)) };
                let value = self.whole.of(&field.shape).build(value);
                values.push(value.map_err(|error| error.within(Part::Positional(position)))?);
            }
            Parts::Map { .. } | Parts::Named { .. } => unreachable!("serde adds no item to a map or a struct"),
        }
        self.count += 1;
        Ok(())
    }

    #[cold]
    fn too_many_fields(&self, fields: usize) -> Mismatch {
        match (self.announced, self.variant) {
            (Some(announced), Some(variant)) if announced > self.count => {
                Mismatch::of_field_counts(variant, fields + announced - self.count, fields)
            }
            _ => misuse(format_args!("announced a length of {}, and went past it", self.count)),
        }
    }

    fn add_key<T: Serialize + ?Sized>(&mut self, name: &T) -> Result<(), Mismatch> {
        let was_pending = match &mut self.parts {
            Parts::Map { key, pending_key, .. } => {
                let key = self.whole.of(key).build(name).map_err(|error| error.within(Part::Key(self.count)))?;
                pending_key.replace(key).is_some()
            }
            Parts::Named { fields, pending_field, .. } => {
                let index = name.serialize(FieldName { shape: self.whole.shape, fields, likely: self.count })?;
                pending_field.replace(index).is_some()
            }
            _ => unreachable!("serde adds keys only to a map or a struct"),
        };
        if was_pending { Err(misuse("gave a key without a value")) } else { Ok(()) }
    }

    #[inline]
    fn add_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        let no_key = || misuse("gave a value without a key");
        match &mut self.parts {
            Parts::Map { map, value: shape, pending_key, .. } => {
                let key = pending_key.take().ok_or_else(no_key)?;
                let value = self.whole.of(shape).build(value);
                let value = value.map_err(|error| error.within(Part::ValueOf(key.borrow())))?;
                map.insert(key.borrow(), value).map_err(Mismatch::of_size)?;
            }
            Parts::Named { fields, values, pending_field, .. } => {
                let index = pending_field.take().ok_or_else(no_key)?;
                let field = &fields[index];
                if values[index].is_some() {
                    return Err(misuse(format_args!("gave the field `{}` twice", field.name)));
                }
                let value = self.whole.of(&field.shape).build(value);
                values[index] = Some(value.map_err(|error| error.within(Part::Named(&field.name)))?);
            }
            _ => unreachable!("serde adds values only to a map or a struct"),
        }
        self.count += 1;
        Ok(())
    }

    #[inline]
    fn add_field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<(), Mismatch> {
        if let Parts::Positional { .. } = self.parts {
            return self.add_item(value);
        }
        self.add_key(name)?;
        self.add_value(value)
    }

    /// Fills the place of a variant's field that Rust leaves out, so that the later fields keep their positions.
    fn skip_field(&mut self, name: &str) -> Result<(), Mismatch> {
        if let Parts::Positional { fields, values, .. } = &mut self.parts
            && let Some(field) = fields.get(values.len())
        {
            values.push(absent(field, name, self.whole.shape)?);
        }
        Ok(())
    }

    fn finish(self) -> Result<Value, Mismatch> {
        if let Some(announced) = self.announced
            && announced != self.count
        {
            return Err(misuse(format_args!("announced a length of {announced}, and gave {}", self.count)));
        }
        let value = self.parts.into_value(*self.whole.shape, self.variant)?;
        let Some((json, kind)) = self.json else { return Ok(value) };
        let value = Value::aggregate(*json.shape, kind as usize, [value]);
        match self.variant {
            Some(name) => json.json_variant(name, value),
            None => Ok(value),
        }
    }
}

impl Parts<'_> {
    #[inline]
    fn into_value(self, shape: ShapeRef, variant: Option<&str>) -> Result<Value, Mismatch> {
        match self {
            Parts::List { list, .. } => Ok(Value::list(shape, list)),
            Parts::Bytes(bytes) => Value::bytes(shape, &bytes).map_err(Mismatch::of_size),
            Parts::Set { items, map, .. } => Ok(Value::aggregate(shape, 0, [Value::map(*map, items)])),
            Parts::Map { pending_key: Some(_), .. } | Parts::Named { pending_field: Some(_), .. } => {
                Err(misuse("gave a key without a value"))
            }
            Parts::Map { map, .. } => Ok(Value::map(shape, map)),
            Parts::Positional { fields, values, .. } if values.len() != fields.len() => {
                Err(Mismatch::of_field_counts(variant.unwrap_or_default(), values.len(), fields.len()))
            }
            Parts::Positional { tag, values, .. } => Ok(Value::aggregate(shape, tag, values)),
            Parts::Named { tag, fields, mut values, .. } => {
                for (field, value) in fields.iter().zip(&mut values) {
                    if value.is_none() {
                        let default = absent(field, &field.name, &shape);
                        *value = Some(within_variant(variant, default)?);
                    }
                }
                Ok(Value::aggregate(shape, tag, values.into_iter().flatten()))
            }
        }
    }
}

/// Puts the name of the variant, if the parts are the fields of one, in the path of an error.
#[inline]
fn within_variant<T>(variant: Option<&str>, result: Result<T, Mismatch>) -> Result<T, Mismatch> {
    match (result, variant) {
        (Err(error), Some(name)) => Err(error.within(Part::Named(name))),
        (result, _) => result,
    }
}

/// Returns the value of a field that Rust has not given.
fn absent(field: &Field, name: &str, owner: &ShapeRef) -> Result<Value, Mismatch> {
    let value = field.value_if_absent().ok_or_else(|| Mismatch::only_in_script("field", name, owner))?;
    value.map_err(Mismatch::of_size)
}

/// Implements one of serde's traits for the parts of a value, with the given methods beside `end`.
macro_rules! implement {
    ($trait:ident { $($methods:tt)* }) => {
        impl ser::$trait for Compound<'_> {
            type Ok = Value;
            type Error = Mismatch;

            $($methods)*

            #[inline]
            fn end(self) -> Result<Value, Mismatch> {
                self.finish()
            }
        }
    };
}

implement!(SerializeSeq {
    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        self.add_item(value)
    }
});

implement!(SerializeTuple {
    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        self.add_item(value)
    }
});

implement!(SerializeTupleStruct {
    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        self.add_item(value)
    }
});

implement!(SerializeTupleVariant {
    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        let result = self.add_item(value);
        within_variant(self.variant, result)
    }
});

implement!(SerializeMap {
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Mismatch> {
        self.add_key(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        self.add_value(value)
    }
});

implement!(SerializeStruct {
    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Mismatch> {
        self.add_field(name, value)
    }
});

implement!(SerializeStructVariant {
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Mismatch> {
        let result = self.add_field(name, value);
        within_variant(self.variant, result)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Mismatch> {
        let result = Compound::skip_field(self, name);
        within_variant(self.variant, result)
    }
});
