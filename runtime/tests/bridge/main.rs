//! The serde bridge, on shapes that are built by hand. Every test also checks that it leaves no object behind.

mod checks;
mod conversions;
mod faults;
mod handles;
mod shapes;

use std::fmt::Debug;

use kl_runtime::bridge::{Direction, check, from_value, to_value};
use kl_runtime::value::{ShapeRef, Value, format};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Returns a value as a script would print it.
fn shown(value: &Value) -> String {
    format::abridged(value.borrow(), 10_000)
}

/// Asserts that a type passes the check both ways and that a value survives the trip, and returns the script's view.
#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(rust: T, shape: ShapeRef) -> String {
    check::<T>(shape, Direction::RustToScript).unwrap();
    check::<T>(shape, Direction::ScriptToRust).unwrap();
    let value = to_value(&rust, shape).unwrap();
    assert_eq!(from_value::<T>(value.borrow()).unwrap(), rust);
    shown(&value)
}

#[track_caller]
fn to_error(rust: impl Serialize, shape: ShapeRef) -> String {
    to_value(&rust, shape).map(|value| shown(&value)).unwrap_err().to_string()
}

/// Makes a value of the shape from `source`, and returns why it cannot be read as a `T`.
#[track_caller]
fn from_error<T: DeserializeOwned + Debug>(source: impl Serialize, shape: ShapeRef) -> String {
    from_value::<T>(to_value(&source, shape).unwrap().borrow()).unwrap_err().to_string()
}
