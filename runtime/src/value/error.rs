//! Where failures and values meet: a value that is thrown, and the script's `Error`, which remembers its failure.

use std::any::Any;

use super::{Aggregate, Handle, ShapeKind, ShapeRef, Value, ValueRef, View, format};
use crate::failure::{Error, Failure, Thrown};
use crate::sync::Lock;

/// A thrown value whose text would pass the limit of a string has this many characters of it as its message.
const ABRIDGED_CHARS: usize = 1000;

/// A struct or an enum that a script has thrown. The value is marked as shared only once its failure can reach another
/// task, and is removed if its run is torn down.
pub struct ThrownValue(Lock<Option<Value>>);

/// A failure that is not in flight, because a `catch` looks at it, a `defer` runs first, or an `Error` remembers it.
pub struct Caught(Lock<Option<Failure>>);

impl ThrownValue {
    pub fn new(value: Value) -> ThrownValue {
        ThrownValue(Lock::new(Some(value)))
    }

    pub(crate) fn take(&self) -> Option<Value> {
        self.0.lock().take()
    }

    pub(crate) fn get(&self) -> Option<Value> {
        self.0.lock().clone()
    }
}

impl Thrown for Handle<ThrownValue> {
    fn describe(&self) -> Error {
        let value = self.get().unwrap_or_else(Value::unit);
        let value = value.borrow();
        let ShapeKind::Aggregate(aggregate) = value.kind() else { unreachable!("only structs and enums are thrown") };
        let mut text = Vec::new();
        let message = match format::append(value, &mut text) {
            Ok(()) => String::from_utf8(text).expect("a value is shown as UTF-8"),
            Err(_) => format::abridged(value, ABRIDGED_CHARS),
        };
        Error { kind: aggregate.name.clone().into(), message, code: "".into() }
    }

    fn share(&self) {
        if let Some(value) = self.get() {
            value.borrow().share();
        }
    }

    fn duplicate(&self) -> Box<dyn Thrown> {
        Box::new(self.clone())
    }
}

impl Failure {
    pub(crate) fn thrown_value(&self) -> Option<Value> {
        let thrown: &dyn Any = self.thrown()?;
        thrown.downcast_ref::<Handle<ThrownValue>>()?.get()
    }
}

impl Caught {
    pub fn new(failure: Failure) -> Handle<Caught> {
        Handle::new(Caught(Lock::new(Some(failure))))
    }

    /// Passes the failure to `read`, unless it has been thrown on.
    pub(crate) fn peek<R>(&self, read: impl FnOnce(&Failure) -> R) -> Option<R> {
        self.0.lock().as_ref().map(read)
    }

    fn with<R>(&self, call: impl FnOnce(&mut Failure) -> R) -> R {
        call(self.0.lock().as_mut().expect("a failure is taken only by the last holder of its handle"))
    }

    pub fn is_cancel(&self) -> bool {
        self.with(|failure| failure.is_cancel())
    }

    /// Returns the thrown value, if there is one and it has exactly this shape.
    pub fn value(&self, shape: ShapeRef) -> Option<Value> {
        self.with(|failure| failure.thrown_value()).filter(|value| value.borrow().shape() == shape)
    }

    /// Passes the error's texts to `build`, which makes an `Error` that holds this handle. Any task may get that
    /// `Error`, so the thrown value is marked as shared.
    pub fn remember<R>(&self, build: impl FnOnce(&Error) -> R) -> R {
        self.with(|failure| {
            if let Some(thrown) = failure.thrown() {
                thrown.share();
            }
            build(failure.error())
        })
    }

    /// Returns a copy of the failure, which shares the texts and the trace so far.
    pub fn copy(&self) -> Failure {
        self.with(|failure| {
            failure.share();
            failure.clone()
        })
    }
}

impl Handle<Caught> {
    /// Returns the failure to put in flight again. This reference must not be used afterwards, but an `Error` that
    /// remembers the failure may be.
    pub fn take_failure(&self) -> Failure {
        if self.is_unique() { self.0.lock().take().expect("a failure is thrown on once") } else { self.copy() }
    }
}

impl Value {
    /// Returns the library's `Error`, of this shape, for a failure. A text that passes the limit of a string is left
    /// empty.
    pub(crate) fn error(shape: ShapeRef, failure: Failure) -> Value {
        let ShapeKind::Aggregate(aggregate) = shape.kind() else { unreachable!("an `Error` is a struct") };
        let option = aggregate.variants[0].hidden[0].shape;
        let caught = Caught::new(failure);
        let string = |text: &str| Value::string(shape.field(0), text);
        let fitting = |text: &str| string(text).or_else(|_| string("")).expect("an empty text fits");
        let [kind, message, code] = caught.remember(|error| [&*error.kind, &error.message, &error.code].map(fitting));
        let remembered = Value::aggregate(option, Aggregate::SOME, [Value::handle(option.field(0), caught)]);
        Value::aggregate(shape, 0, [kind, message, code, remembered])
    }
}

impl ValueRef<'_> {
    /// Returns the failure that throwing the library's `Error` starts. That has the trace which the `Error` remembers,
    /// and the thrown value too unless a text has been changed.
    pub fn to_failure(self) -> Failure {
        let View::Aggregate { mut fields, .. } = self.view() else { unreachable!("an `Error` is a struct") };
        let mut text = || fields.next().and_then(ValueRef::as_string).expect("an `Error` starts with three strings");
        let kind = text();
        let message = text();
        let code = text();
        let error = || Error { kind: kind.to_owned().into(), message: message.into(), code: code.to_owned().into() };
        let Some(caught) = self.remembered() else { return error().into() };
        let failure = caught.copy();
        let before = failure.error();
        let is_unchanged = before.kind == kind && before.message == message && before.code == code;
        if is_unchanged { failure } else { failure.reworded(error()) }
    }

    fn remembered(self) -> Option<Handle<Caught>> {
        let View::Aggregate { mut fields, .. } = self.hidden_fields().next()?.view() else { return None };
        Handle::from_value(fields.next()?)
    }
}
