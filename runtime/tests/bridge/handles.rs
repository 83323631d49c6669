//! A Rust type that stands for a mailbox.
#![expect(unsafe_code, reason = "the tests build values by hand")]

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use kl_runtime::bridge::{deserialize_handle, from_value, serialize_handle, to_value};
use kl_runtime::failure::Site;
use kl_runtime::task::{Countdown, Kind, Mailbox};
use kl_runtime::value::{Handle, ShapeRef, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::checks::verdict;
use crate::shapes::Shapes;
use crate::to_error;

struct Port<T>(Value, PhantomData<T>);

impl<T> Serialize for Port<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        serialize_handle(to, |_| Ok(self.0.clone()))
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Port<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Port<T>, D::Error> {
        Ok(Port(deserialize_handle::<T, _>(from)?, PhantomData))
    }
}

/// A handle whose value comes from a function.
struct Made(fn(ShapeRef) -> Result<Value, String>);

impl Serialize for Made {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        serialize_handle(to, self.0)
    }
}

fn port(shape: ShapeRef, mailbox: Handle<Mailbox>) -> Port<i32> {
    assert!(shape.is_mailbox());
    // SAFETY: a mailbox is one counted word, whose reference moves into the value, and these have no messages.
    Port(unsafe { Value::take(shape, &mailbox.into_word()) }, PhantomData)
}

#[test]
fn a_mailbox_passes_inside_other_data() {
    let s = Shapes::new();
    let shape = s.handle("Mailbox", s.int);
    let mailbox = Handle::new(Mailbox::new(Kind::Mailbox, 1, Site::UNKNOWN));
    let value = to_value(&(1, vec![port(shape, mailbox.clone())]), s.tuple(&[s.int, s.list(shape)])).unwrap();
    let (_, ports): (i32, Vec<Port<i32>>) = from_value(value.borrow()).unwrap();
    assert!(Handle::<Mailbox>::from_value(value.borrow()).is_none());
    drop(value);
    assert_eq!(Handle::<Mailbox>::from_value(ports[0].0.borrow()).unwrap().word(), mailbox.word());
    assert!(Handle::<Countdown>::from_value(ports[0].0.borrow()).is_none());
    assert!(!mailbox.is_unique());
    drop(ports);
    assert!(mailbox.is_unique());
}

#[test]
fn a_mailbox_meets_only_its_own_shape() {
    let s = Shapes::new();
    let shape = s.handle("Mailbox", s.int);
    let port = port(shape, Handle::new(Mailbox::new(Kind::Mailbox, 1, Site::UNKNOWN)));
    assert_eq!(to_error(&port, s.int), "Rust has a mailbox, where the script has `int`");
    assert_eq!(to_error(1, shape), "Rust has an integer, where the script has `Mailbox<int>`");
    assert_eq!(
        to_error(&port, s.handle("Mailbox", s.bool)),
        "Rust has a different `Mailbox<int>`, where the script has `Mailbox<bool>`"
    );
    let refusal = Made(|shape| Err(format!("no {}", shape.name)));
    assert_eq!(to_error([refusal], s.list(shape)), "at `[0]`: no Mailbox<int>");
    assert!(from_value::<Port<i32>>(Value::int(8).borrow()).is_err());
    assert!(from_value::<serde_json::Value>(port.0.borrow()).is_err());
}

#[test]
fn another_format_is_refused_even_after_a_panic() {
    let s = Shapes::new();
    let shape = s.handle("Mailbox", s.int);
    assert!(catch_unwind(AssertUnwindSafe(|| to_value(&Made(|_| panic!("in `make`")), shape).is_ok())).is_err());
    let written =
        serde_json::to_string(&port(shape, Handle::new(Mailbox::new(Kind::Mailbox, 1, Site::UNKNOWN)))).unwrap_err();
    let read = serde_json::from_str::<Port<i32>>("null").map(drop).unwrap_err();
    for error in [written, read] {
        assert!(error.to_string().starts_with("a mailbox can only pass directly between Rust and a script"));
    }
}

#[test]
fn messages_are_checked_in_both_directions() {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "the type is only checked")]
    enum Request {
        Stop,
        Forward(i64, Port<Request>),
    }
    let s = Shapes::new();
    let request = |more: &[(&str, &[ShapeRef])]| {
        let request = s.declare("Request");
        let mailbox = s.handle("Mailbox", request);
        s.define_enum(request, &[&[("Forward", &[s.int, mailbox][..])], more].concat());
        mailbox
    };
    assert_eq!(verdict::<Port<Request>>(request(&[("Stop", &[])])), "fits");
    assert!(verdict::<Port<Request>>(request(&[])).contains("Rust has the variant `Stop`"));
    assert!(verdict::<Port<Request>>(request(&[("Stop", &[]), ("Go", &[])])).contains("the variant `Go`, which Rust"));
    assert_eq!(verdict::<Port<i32>>(s.int), "Rust has a mailbox, where the script has `int`");
    assert_eq!(verdict::<Port<i32>>(s.handle("Task", s.int)), "`Task<int>` cannot pass between Rust and a script");
}
