//! The extension point by which a Rust type stands for a mailbox.
//!
//! Serde can carry only plain data between a type and a format. So the type announces itself as a newtype struct
//! named [`HANDLE`], and the two exchange a shape or a value through a slot of the thread. The bridge fills that slot
//! for the length of one call, and any other format leaves it empty.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde::ser::{self, Serialize, Serializer};

use super::mismatch::Mismatch;
use super::narrow::HandleMarker;
use super::probe::RustType;
use crate::value::{ShapeRef, Value, ValueRef};

/// The name of the newtype struct as which a handle appears to serde.
pub const HANDLE: &str = "$kl::Handle";

/// How messages describe the Rust side of a handle.
pub(super) const DESCRIPTION: &str = "a mailbox";

const OTHER_FORMAT: &str = "a mailbox can only pass directly between Rust and a script: not through another format, \
    and not inside a type that serde buffers, such as an untagged enum";

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    /// The serializer asks for a value of this shape.
    Expected(ShapeRef),
    /// A handle is on its way, in either direction.
    Value(Value),
    /// The probe asks for the type of the messages.
    Probing,
    MessageType(RustType),
}

thread_local! {
    static SLOT: Cell<Slot> = const { Cell::new(Slot::Empty) };
}

/// Runs `call` with `offer` in the slot, and returns its result and what it left there.
fn exchange<R>(offer: Slot, call: impl FnOnce() -> R) -> (R, Slot) {
    /// Restores the slot, even if `call` panics.
    struct Restore(Slot);

    impl Drop for Restore {
        fn drop(&mut self) {
            SLOT.set(std::mem::take(&mut self.0));
        }
    }

    let _restore = Restore(SLOT.replace(offer));
    let result = call();
    (result, SLOT.take())
}

/// Serializes a Rust type that stands for a mailbox. Once the script is known to expect a mailbox there, `make` is
/// called with that shape, and returns the value or the reason why there is none.
pub fn serialize_handle<S: Serializer>(
    serializer: S,
    make: impl FnOnce(ShapeRef) -> Result<Value, String>,
) -> Result<S::Ok, S::Error> {
    struct Supplier<F>(Cell<Option<F>>);

    impl<F: FnOnce(ShapeRef) -> Result<Value, String>> Serialize for Supplier<F> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let Slot::Expected(shape) = SLOT.take() else { return Err(ser::Error::custom(OTHER_FORMAT)) };
            let make = self.0.take().ok_or_else(|| ser::Error::custom(OTHER_FORMAT))?;
            SLOT.set(Slot::Value(make(shape).map_err(ser::Error::custom)?));
            serializer.serialize_unit()
        }
    }

    serializer.serialize_newtype_struct(HANDLE, &Supplier(Cell::new(Some(make))))
}

/// Deserializes a Rust type that stands for a mailbox of `Item`, and returns a new reference to the mailbox. Under
/// [`check`](super::check) it returns an error, and has `Item` checked against the messages in both directions.
pub fn deserialize_handle<'de, Item: DeserializeOwned, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Value, D::Error> {
    struct Receiver<Item>(PhantomData<Item>);

    impl<'de, Item: DeserializeOwned> Visitor<'de> for Receiver<Item> {
        type Value = Value;

        fn expecting(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
            to.write_str(DESCRIPTION)
        }

        fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
            match SLOT.take() {
                Slot::Value(value) => return Ok(value),
                Slot::Probing => SLOT.set(Slot::MessageType(RustType::of::<Item>())),
                _ => {}
            }
            Err(E::custom(OTHER_FORMAT))
        }

        fn visit_newtype_struct<D: Deserializer<'de>>(self, _: D) -> Result<Value, D::Error> {
            Err(de::Error::custom(OTHER_FORMAT))
        }
    }

    deserializer.deserialize_newtype_struct(HANDLE, Receiver::<Item>(PhantomData))
}

/// Asks the content of a [`HANDLE`] newtype for a value of the given shape.
pub(super) fn build<T: Serialize + ?Sized>(supplier: &T, shape: ShapeRef) -> Result<Value, Mismatch> {
    if !shape.is_mailbox() {
        return Err(Mismatch::of_types(DESCRIPTION, &shape));
    }
    let (result, answer) = exchange(Slot::Expected(shape), || supplier.serialize(HandleMarker));
    result?;
    let Slot::Value(value) = answer else { return Err(Mismatch::new("the handle did not supply a value")) };
    let supplied = value.borrow().shape();
    if supplied != shape {
        return Err(Mismatch::of_types(format_args!("a different `{}`", supplied.name), &shape));
    }
    Ok(value)
}

/// Hands a mailbox to the visitor of a [`HANDLE`] newtype.
pub(super) fn read<'de, V: Visitor<'de>>(value: ValueRef<'_>, visitor: V) -> Result<V::Value, Mismatch> {
    if !value.shape().is_mailbox() {
        return Err(Mismatch::of_types(DESCRIPTION, &value.shape()));
    }
    exchange(Slot::Value(value.to_owned()), || visitor.visit_unit()).0
}

/// Asks the visitor of a [`HANDLE`] newtype for the type of its messages.
pub(super) fn message_type<'de, V: Visitor<'de>>(visitor: V) -> Option<RustType> {
    match exchange(Slot::Probing, || visitor.visit_unit::<Mismatch>().is_ok()).1 {
        Slot::MessageType(message) => Some(message),
        _ => None,
    }
}
