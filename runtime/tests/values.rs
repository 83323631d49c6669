//! What keeps safe Rust from corrupting a script's values. None of it depends on debug assertions.
#![expect(unsafe_code, reason = "the tests define shapes by hand")]

use std::sync::{LazyLock, Mutex};

use kl_runtime::arena::Arena;
use kl_runtime::fiber::State;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::Mailbox;
use kl_runtime::value::{
    Body, Class, ClassRef, Handle, List, MAX_BYTES, Map, Shape, ShapeKind, ShapeRef, SharedValue, Text, Value,
    ValueRef, reserve_within_limit,
};

/// Returns whether a type has a trait. The inherent constant exists only if it has, and then hides the trait's.
macro_rules! implements {
    ($type:ty: $bound:path) => {{
        struct Probe<T>(std::marker::PhantomData<T>);
        #[allow(dead_code, reason = "only one of the two constants is used")]
        trait Fallback {
            const HOLDS: bool = false;
        }
        impl<T> Fallback for Probe<T> {}
        #[allow(dead_code, reason = "only one of the two constants is used")]
        impl<T: $bound> Probe<T> {
            const HOLDS: bool = true;
        }
        <Probe<$type>>::HOLDS
    }};
}

#[test]
fn values_whose_counts_may_not_be_atomic_stay_on_their_thread() {
    macro_rules! crossing {
        ($($type:ty),*) => {
            [$((implements!($type: Send) || implements!($type: Sync)).then_some(stringify!($type))),*]
        };
    }
    let types = crossing!(
        Text,
        List,
        Map,
        Value,
        ValueRef<'static>,
        SharedValue,
        State,
        Handle<Mailbox>,
        Handle<u8>,
        Worker,
        u8
    );
    assert_eq!(Vec::from_iter(types.into_iter().flatten()), ["u8"]);
}

fn container(kind: impl FnOnce(ClassRef) -> ShapeKind, body: Body) -> ShapeRef {
    // SAFETY: a static is never dropped.
    static ARENA: LazyLock<Mutex<Arena>> = LazyLock::new(|| Mutex::new(unsafe { Arena::new() }));
    let mut arena = ARENA.lock().unwrap();
    let shape = arena.add(Shape::declare("container".into(), 1, [0].into()));
    // SAFETY: a list or a map is one counted word, and its class is made from the same parts as its kind.
    unsafe { shape.define(kind(arena.add(Class { tag: 0, body }))) };
    shape
}

fn list_of(item: ShapeRef) -> ShapeRef {
    container(|class| ShapeKind::List { item, class }, Body::List { item })
}

fn map_of(key: ShapeRef, value: ShapeRef) -> Map {
    Map::new(container(|class| ShapeKind::Map { key, value, class }, Body::Map { key, value }))
}

#[test]
fn a_value_of_another_type_is_not_stored() {
    // An int is as wide as a list, and would be followed as its address.
    let lists = list_of(Shape::int());
    let attempts: [fn(ShapeRef); 6] = [
        |lists| _ = List::new(list_of(lists), 0).unwrap().push(Value::int(8)),
        |_| _ = List::new(list_of(Shape::unit()), 1).unwrap().insert(0, Value::int(8)),
        |lists| _ = List::filled(list_of(lists), 3, Value::int(8).borrow()),
        |lists| {
            _ = List::new(list_of(lists), 0).unwrap().extend(&List::filled(lists, 3, Value::int(8).borrow()).unwrap())
        },
        |lists| _ = map_of(lists, Shape::int()).insert(Value::int(8).borrow(), Value::int(8)),
        |lists| _ = map_of(Shape::int(), lists).insert(Value::int(8).borrow(), Value::int(8)),
    ];
    for attempt in attempts {
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| attempt(lists))).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("cannot be stored as"));
    }
}

#[test]
fn a_buffer_does_not_double_past_the_limit_of_a_value() {
    // The pages of a zeroed buffer are not touched.
    let mut buffer = vec![0u8; MAX_BYTES / 4 * 3];
    reserve_within_limit(&mut buffer, 1);
    assert!((MAX_BYTES..MAX_BYTES / 100 * 101).contains(&buffer.capacity()));
}

#[test]
fn a_value_is_not_made_with_the_shape_of_another_type() {
    let lists = list_of(Shape::int());
    let attempts: [fn(ShapeRef); 4] = [
        |lists| _ = Value::scalar(lists, 8),
        |lists| _ = Value::string(lists, "text"),
        |lists| _ = Value::bytes(lists, b"text"),
        |lists| _ = Value::list(list_of(lists), List::new(lists, 0).unwrap()),
    ];
    for attempt in attempts {
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| attempt(lists))).is_err());
    }
}
