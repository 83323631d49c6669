//! Makes up values of Rust types, for the parts that a probe must get past on the way to its target.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt::{self, Display};

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, SeqAccess, VariantAccess, Visitor};

use crate::nesting::Depth;

/// A pass makes up at most this many values with parts, since a small type can describe a huge value.
const MAX_SAMPLES: usize = 10_000;

/// The error that ends a pass of the probe, whether it has found its answer or cannot go on.
#[derive(Debug)]
pub(super) enum Stop {
    MissingField(&'static str),
    Other,
}

impl Display for Stop {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.write_str("the type is being checked, and there is no value")
    }
}

impl std::error::Error for Stop {}

impl de::Error for Stop {
    fn custom<T: Display>(_: T) -> Stop {
        Stop::Other
    }

    fn missing_field(name: &'static str) -> Stop {
        Stop::MissingField(name)
    }
}

/// Chooses the variants of samples. A variant may be recursive or refuse its sample, so the choices advance like the
/// digits of an odometer, innermost first, until a pass gets through. They are kept for later passes.
#[derive(Default)]
pub(super) struct Sampler {
    /// The index of the chosen variant, by the type of the enum's visitor.
    choices: RefCell<HashMap<&'static str, usize>>,
    /// The enums of which a sample is being made.
    open_enums: RefCell<Vec<&'static str>>,
    has_new_choice: Cell<bool>,
    samples: Cell<usize>,
}

impl Sampler {
    pub(super) fn start_pass(&self) {
        self.has_new_choice.set(false);
        self.samples.set(0);
    }

    /// Returns whether the last pass failed at a variant to which there is an alternative.
    pub(super) fn has_new_choice(&self) -> bool {
        self.has_new_choice.get()
    }

    pub(super) fn sample<'de, S: DeserializeSeed<'de>>(&self, seed: S) -> Result<S::Value, Stop> {
        // A field that is missing from a sample must not be taken for one of the probe's target.
        seed.deserialize(Sample { sampler: self, depth: Depth::default() }).map_err(|_| Stop::Other)
    }
}

#[derive(Clone, Copy)]
struct Sample<'a> {
    sampler: &'a Sampler,
    depth: Depth,
}

impl<'a> Sample<'a> {
    fn nested<T>(self, make: impl FnOnce(Sample<'a>) -> Result<T, Stop>) -> Result<T, Stop> {
        let samples = &self.sampler.samples;
        samples.set(samples.get() + 1);
        let depth = self.depth.deeper().filter(|_| samples.get() <= MAX_SAMPLES).ok_or(Stop::Other)?;
        depth.with_stack(|| make(Sample { depth, ..self }))
    }
}

/// Writes methods that each pass a constant to the visitor. Numbers are 1, which the non-zero types accept too.
macro_rules! constants {
    ($($($method:ident)*: $visit:ident $arguments:tt;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
            visitor.$visit $arguments
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Sample<'_> {
    type Error = Stop;

    constants! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128: visit_i64(1);
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128: visit_i64(1);
        deserialize_f32 deserialize_f64: visit_f64(1.0);
        deserialize_bool: visit_bool(true);
        deserialize_char deserialize_str deserialize_string deserialize_identifier: visit_str("1");
        deserialize_bytes deserialize_byte_buf: visit_bytes(b"1");
        deserialize_option: visit_none();
        deserialize_unit deserialize_any deserialize_ignored_any: visit_unit();
        deserialize_map: visit_map(MapDeserializer::new(std::iter::empty::<((), ())>()));
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Stop> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Stop> {
        self.nested(|content| visitor.visit_newtype_struct(content))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Stop> {
        self.nested(|item| visitor.visit_seq(Samples { item, left: len }))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value, Stop> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Stop> {
        self.deserialize_tuple(names.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Stop> {
        let Sampler { choices, open_enums, has_new_choice, .. } = self.sampler;
        let key = type_name::<V>();
        if open_enums.borrow().contains(&key) {
            return Err(Stop::Other);
        }
        let choice = choices.borrow().get(key).copied().unwrap_or(0);
        let name = names.get(choice).ok_or(Stop::Other)?;
        open_enums.borrow_mut().push(key);
        let result = self.nested(|fields| visitor.visit_enum(SampleVariant { name, fields }));
        open_enums.borrow_mut().pop();
        if result.is_err() && !has_new_choice.get() {
            choices.borrow_mut().insert(key, (choice + 1) % names.len());
            has_new_choice.set(choice + 1 < names.len());
        }
        result
    }
}

struct Samples<'a> {
    item: Sample<'a>,
    left: usize,
}

impl<'de> SeqAccess<'de> for Samples<'_> {
    type Error = Stop;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Stop> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(self.item).map(Some)
    }
}

struct SampleVariant<'a> {
    name: &'a str,
    fields: Sample<'a>,
}

impl<'de> EnumAccess<'de> for SampleVariant<'_> {
    type Error = Stop;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Stop> {
        Ok((seed.deserialize(StrDeserializer::new(self.name))?, self))
    }
}

impl<'de> VariantAccess<'de> for SampleVariant<'_> {
    type Error = Stop;

    fn unit_variant(self) -> Result<(), Stop> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Stop> {
        seed.deserialize(self.fields)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Stop> {
        self.fields.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: &'static [&str], visitor: V) -> Result<V::Value, Stop> {
        self.fields.deserialize_tuple(names.len(), visitor)
    }
}
