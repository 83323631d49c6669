//! The serde bridge: converts between Rust types and the values of a script, as the script's types direct.
//!
//! | Script | Rust, in serde's terms |
//! |---|---|
//! | `int` | any integer, if the value is in range |
//! | `float` | `f32` or `f64` |
//! | `bool` | `bool` |
//! | `string` | a string, or a `char` |
//! | `bytes` | bytes, or a sequence or an array of `u8` |
//! | `List<T>`, `Set<T>` | a sequence or an array |
//! | `Map<K, V>` | a map, in its order |
//! | `Option<T>` | an option |
//! | `()` | `()` or a unit struct |
//! | a tuple | a tuple or a tuple struct |
//! | a struct | a struct, by the names of the fields, or a map with those names as keys |
//! | an enum | an enum, by the names of the variants. Fields go by name if both sides name them, and else in order |
//! | `json.Value` | anything that JSON can hold, such as `serde_json::Value` |
//! | `Mailbox<T>` | a type that calls [`serialize_handle`] and [`deserialize_handle`] |
//!
//! A newtype struct stands for its content. Values nest up to [`MAX_NESTING`] levels, where each collection, tuple,
//! struct, newtype and variant with fields is a level.

mod access;
mod category;
mod check;
mod compound;
mod deserializer;
mod handle;
mod mismatch;
mod narrow;
mod probe;
mod sample;
mod serializer;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

pub use check::{Direction, check};
pub use handle::{HANDLE, deserialize_handle, serialize_handle};
pub use mismatch::Mismatch;

pub use crate::nesting::MAX_NESTING;
use crate::value::{ShapeRef, Value, ValueRef};

/// The values of an argument list.
pub type Values = SmallVec<[Value; 4]>;

/// Makes a value of the given shape. Apart from the handles that [`serialize_handle`] supplies, this touches only
/// new objects and constants, so any thread may call it.
#[inline]
pub fn to_value<T: Serialize + ?Sized>(value: &T, shape: ShapeRef) -> Result<Value, Mismatch> {
    value.serialize(serializer::ValueBuilder::new(&shape))
}

/// Makes an argument list from a tuple that has one part for each shape, or from `()` if there is no shape.
#[inline]
pub fn to_values<T: Serialize + ?Sized>(arguments: &T, shapes: &[ShapeRef]) -> Result<Values, Mismatch> {
    let mut values = Values::new();
    arguments.serialize(narrow::Arguments { shapes, values: &mut values })?;
    Ok(values)
}

/// Returns how many parts a tuple of arguments has, without converting any. Returns `None` if it is not a tuple or `()`.
pub fn count_arguments<T: Serialize + ?Sized>(arguments: &T) -> Option<usize> {
    arguments.serialize(narrow::ArgumentCount(0)).ok()
}

/// Copies a value into a Rust type. No reference count changes, except those of the handles that
/// [`deserialize_handle`] returns.
#[inline]
pub fn from_value<T: DeserializeOwned>(value: ValueRef<'_>) -> Result<T, Mismatch> {
    T::deserialize(deserializer::ValueReader::new(value))
}
