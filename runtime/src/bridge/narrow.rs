//! From Rust to a script: the serializers that accept one kind of thing, such as a byte or an argument list.

use serde::ser::{Impossible, Serialize, SerializeTuple, Serializer};

use super::mismatch::Mismatch;
use super::{Values, to_value};
use crate::value::{Field, Shape, ShapeRef};

/// Writes the parts of a `Serializer` that refuse: all but the four methods that some serializer here accepts, and
/// those of the four that are listed. Each passes a description of the Rust type to `self.refuse`.
macro_rules! refuse {
    ($($listed:ident),*) => {
        type Error = Mismatch;
        type SerializeSeq = Impossible<Self::Ok, Mismatch>;
        type SerializeTupleStruct = Impossible<Self::Ok, Mismatch>;
        type SerializeTupleVariant = Impossible<Self::Ok, Mismatch>;
        type SerializeMap = Impossible<Self::Ok, Mismatch>;
        type SerializeStruct = Impossible<Self::Ok, Mismatch>;
        type SerializeStructVariant = Impossible<Self::Ok, Mismatch>;

        $(refuse!(@listed $listed);)*
        refuse! { @methods
            serialize_bool(bool) -> Ok, "a bool";
            serialize_i8(i8) -> Ok, "an `i8`";
            serialize_i16(i16) -> Ok, "an `i16`";
            serialize_i32(i32) -> Ok, "an `i32`";
            serialize_i64(i64) -> Ok, "an `i64`";
            serialize_i128(i128) -> Ok, "an `i128`";
            serialize_u16(u16) -> Ok, "a `u16`";
            serialize_u32(u32) -> Ok, "a `u32`";
            serialize_u64(u64) -> Ok, "a `u64`";
            serialize_u128(u128) -> Ok, "a `u128`";
            serialize_f32(f32) -> Ok, "a float";
            serialize_f64(f64) -> Ok, "a float";
            serialize_char(char) -> Ok, "a `char`";
            serialize_bytes(&[u8]) -> Ok, "bytes";
            serialize_none() -> Ok, "an option";
            serialize_some<T>(&T) -> Ok, "an option";
            serialize_unit_struct(&'static str) -> Ok, "a struct";
            serialize_newtype_struct<T>(&'static str, &T) -> Ok, "a struct";
            serialize_unit_variant(&'static str, u32, &'static str) -> Ok, "an enum";
            serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> Ok, "an enum";
            serialize_seq(Option<usize>) -> SerializeSeq, "a sequence";
            serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct, "a struct";
            serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant, "an enum";
            serialize_map(Option<usize>) -> SerializeMap, "a map";
            serialize_struct(&'static str, usize) -> SerializeStruct, "a struct";
            serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant, "an enum";
        }
    };
    (@listed u8) => { refuse!(@methods serialize_u8(u8) -> Ok, "a `u8`";); };
    (@listed str) => { refuse!(@methods serialize_str(&str) -> Ok, "a string";); };
    (@listed unit) => { refuse!(@methods serialize_unit() -> Ok, "`()`";); };
    (@listed tuple) => {
        type SerializeTuple = Impossible<Self::Ok, Mismatch>;
        refuse!(@methods serialize_tuple(usize) -> SerializeTuple, "a tuple";);
    };
    (@methods $($method:ident $(<$generic:ident>)? ($($type:ty),*) -> $result:ident, $rust:literal;)*) => {$(
        fn $method $(<$generic: Serialize + ?Sized>)? (self, $(_: $type),*) -> Result<Self::$result, Mismatch> {
            Err(self.refuse($rust))
        }
    )*};
}

/// Accepts an item of a sequence that is to become `bytes`.
pub(super) struct Byte;

impl Byte {
    fn refuse(self, rust: &str) -> Mismatch {
        Mismatch::of_byte(rust)
    }
}

impl Serializer for Byte {
    type Ok = u8;
    refuse!(str, unit, tuple);

    #[inline]
    fn serialize_u8(self, byte: u8) -> Result<u8, Mismatch> {
        Ok(byte)
    }
}

/// Accepts the name of one of a struct's fields, and returns the index of that field.
pub(super) struct FieldName<'s> {
    pub(super) shape: &'s Shape,
    pub(super) fields: &'s [Field],
    /// Both sides mostly declare their fields in one order, so this index is tried first.
    pub(super) likely: usize,
}

impl FieldName<'_> {
    fn refuse(self, rust: &str) -> Mismatch {
        Mismatch::of_field_name(rust, self.shape)
    }
}

impl Serializer for FieldName<'_> {
    type Ok = usize;
    refuse!(u8, unit, tuple);

    #[inline]
    fn serialize_str(self, name: &str) -> Result<usize, Mismatch> {
        if self.fields.get(self.likely).is_some_and(|field| field.name == name) {
            return Ok(self.likely);
        }
        let index = self.fields.iter().position(|field| field.name == name);
        index.ok_or_else(|| Mismatch::only_in_rust("field", name, self.shape))
    }
}

/// Accepts the `()` that stands in for a handle, whose value goes by the side channel.
pub(super) struct HandleMarker;

impl HandleMarker {
    fn refuse(self, rust: &str) -> Mismatch {
        Mismatch::new(format_args!("Rust has {rust} under the name that is reserved for handles"))
    }
}

impl Serializer for HandleMarker {
    type Ok = ();
    refuse!(u8, str, tuple);

    fn serialize_unit(self) -> Result<(), Mismatch> {
        Ok(())
    }
}

/// Accepts a tuple with one part for each shape, and adds the parts to `values`.
pub(super) struct Arguments<'a> {
    pub(super) shapes: &'a [ShapeRef],
    pub(super) values: &'a mut Values,
}

impl Arguments<'_> {
    fn refuse(self, rust: &str) -> Mismatch {
        Mismatch::new(format_args!(
            "the arguments must be a tuple, but Rust has {rust}: one argument is written `(x,)`, and none `()`"
        ))
    }

    #[inline]
    fn expect_count(&self, count: usize) -> Result<(), Mismatch> {
        if count == self.shapes.len() { Ok(()) } else { Err(self.wrong_count(count)) }
    }

    #[cold]
    fn wrong_count(&self, count: usize) -> Mismatch {
        let arguments = if count == 1 { "argument" } else { "arguments" };
        Mismatch::new(format_args!("Rust passes {count} {arguments}, where the script takes {}", self.shapes.len()))
    }
}

impl Serializer for Arguments<'_> {
    type Ok = ();
    type SerializeTuple = Self;
    refuse!(u8, str);

    #[inline]
    fn serialize_unit(self) -> Result<(), Mismatch> {
        self.expect_count(0)
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Self, Mismatch> {
        self.expect_count(len)?;
        Ok(self)
    }
}

impl SerializeTuple for Arguments<'_> {
    type Ok = ();
    type Error = Mismatch;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, argument: &T) -> Result<(), Mismatch> {
        let position = self.values.len();
        let Some(&shape) = self.shapes.get(position) else { return Err(self.wrong_count(position + 1)) };
        self.values.push(to_value(argument, shape).map_err(|error| error.in_argument(position))?);
        Ok(())
    }

    #[inline]
    fn end(self) -> Result<(), Mismatch> {
        self.expect_count(self.values.len())
    }
}

/// Accepts a tuple, and returns the number of its parts.
pub(super) struct ArgumentCount(pub(super) usize);

impl ArgumentCount {
    fn refuse(self, rust: &str) -> Mismatch {
        Mismatch::new(format_args!("the arguments must be a tuple, but Rust has {rust}"))
    }
}

impl Serializer for ArgumentCount {
    type Ok = usize;
    type SerializeTuple = Self;
    refuse!(u8, str);

    fn serialize_unit(self) -> Result<usize, Mismatch> {
        Ok(0)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Mismatch> {
        Ok(self)
    }
}

impl SerializeTuple for ArgumentCount {
    type Ok = usize;
    type Error = Mismatch;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, _: &T) -> Result<(), Mismatch> {
        self.0 += 1;
        Ok(())
    }

    fn end(self) -> Result<usize, Mismatch> {
        Ok(self.0)
    }
}
