//! Data that is too deep or too large, and implementations of serde's traits that misbehave.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kl_runtime::bridge::{Direction, MAX_NESTING, check, from_value, to_value};
use kl_runtime::value::{Aggregate, MAX_BYTES, ShapeRef, Value};
use serde::ser::{SerializeMap, SerializeSeq, SerializeStruct, SerializeTuple};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::shapes::Shapes;
use crate::to_error;

const TOO_DEEP: &str = "the value nests past the limit of 128 levels";

/// The text is too long for a word, so each copy is an object that could leak.
const TEXT: &str = "more than seven bytes";

/// Makes a value whose `Serialize` is the given block.
macro_rules! serializing {
    (|$to:ident| $body:expr) => {{
        struct Custom;
        impl Serialize for Custom {
            fn serialize<S: Serializer>(&self, $to: S) -> Result<S::Ok, S::Error> {
                $body
            }
        }
        Custom
    }};
}

#[derive(Serialize, Deserialize, Debug)]
struct Node {
    next: Option<Box<Node>>,
}

fn chain(node: ShapeRef, len: u32) -> Value {
    let mut next = Value::aggregate(node.field(0), Aggregate::NONE, []);
    for _ in 1..len {
        next = Value::aggregate(node.field(0), Aggregate::SOME, [Value::aggregate(node, 0, [next])]);
    }
    Value::aggregate(node, 0, [next])
}

#[test]
fn nesting_is_limited_even_on_a_small_stack() {
    let s = Shapes::new();
    let node = s.declare("Node");
    s.define_struct(node, &[("next", s.option(node))]);
    let test = move || {
        let deepest: Node = from_value(chain(node, MAX_NESTING).borrow()).unwrap();
        assert!(to_value(&deepest, node).is_ok());
        assert!(to_error(Node { next: Some(Box::new(deepest)) }, node).ends_with(TOO_DEEP));
        for len in [MAX_NESTING + 1, 100_000] {
            let value = chain(node, len);
            let error = from_value::<Node>(value.borrow()).unwrap_err().to_string();
            assert!(error.ends_with(TOO_DEEP) && error.contains(".next….next"), "{error}");
            assert!(from_value::<serde_json::Value>(value.borrow()).unwrap_err().to_string().ends_with(TOO_DEEP));
            assert!(from_value::<serde::de::IgnoredAny>(value.borrow()).is_ok());
        }
    };
    std::thread::Builder::new().stack_size(48 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_recursion_that_uses_up_no_part_of_the_shape_ends() {
    #[derive(Deserialize, Debug)]
    struct Endless(#[expect(dead_code, reason = "it is never made")] Box<Endless>);
    #[derive(Deserialize, Debug)]
    #[serde(transparent)]
    struct Options(#[expect(dead_code, reason = "it is never made")] Option<Box<Options>>);

    let s = Shapes::new();
    assert_eq!(to_error(serializing!(|to| to.serialize_newtype_struct("Endless", &Custom)), s.int), TOO_DEEP);
    assert_eq!(to_error(serializing!(|to| to.serialize_some(&Custom)), s.json()), TOO_DEEP);
    assert_eq!(crate::from_error::<Endless>(1, s.int), TOO_DEEP);
    assert_eq!(crate::from_error::<Options>(1, s.json()), TOO_DEEP);
    assert!(check::<(Endless, i32)>(s.tuple(&[s.int, s.int]), Direction::ScriptToRust).is_ok());
}

#[test]
fn a_value_past_the_limit_on_sizes_is_a_mismatch() {
    let s = Shapes::new();
    // The pages of a zeroed buffer are not touched.
    let huge = serializing!(|to| to.serialize_bytes(&vec![0; MAX_BYTES + 1]));
    assert_eq!(to_error(huge, s.bytes), "this string would pass the limit of 1 GiB");
    let endless = || serializing!(|to| to.serialize_seq(Some(usize::MAX))?.end());
    assert_eq!(to_error(endless(), s.list(s.int)), "this list would pass the limit of 1 GiB");
    assert_eq!(to_error(endless(), s.bytes), "this string would pass the limit of 1 GiB");
}

#[test]
fn a_wrong_length_is_an_error() {
    let s = Shapes::new();
    let short = || {
        serializing!(|to| {
            let mut tuple = to.serialize_tuple(2)?;
            tuple.serialize_element(TEXT)?;
            tuple.end()
        })
    };
    let message = "a `Serialize` implementation announced a length of 2, and gave 1";
    assert_eq!(to_error(short(), s.tuple(&[s.string, s.string])), message);
    assert_eq!(to_error(short(), s.list(s.string)), message);
    let long = serializing!(|to| {
        let mut tuple = to.serialize_tuple(1)?;
        tuple.serialize_element(TEXT)?;
        tuple.serialize_element(TEXT)?;
        tuple.end()
    });
    assert!(to_error(long, s.tuple(&[s.string])).ends_with("announced a length of 1, and went past it"));
}

#[test]
fn fields_keys_and_values_out_of_turn_are_errors() {
    let s = Shapes::new();
    let structure = s.structure("Note", &[("text", s.string)]);
    let twice = serializing!(|to| {
        let mut fields = to.serialize_struct("Note", 2)?;
        fields.serialize_field("text", TEXT)?;
        fields.serialize_field("text", TEXT)?;
        fields.end()
    });
    assert_eq!(to_error(twice, structure), "a `Serialize` implementation gave the field `text` twice");
    for shape in [structure, s.map(s.string, s.string)] {
        let only_key = serializing!(|to| {
            let mut map = to.serialize_map(None)?;
            map.serialize_key("text")?;
            map.end()
        });
        assert!(to_error(only_key, shape).ends_with("gave a key without a value"));
        let only_value = serializing!(|to| {
            let mut map = to.serialize_map(None)?;
            map.serialize_value(TEXT)?;
            map.end()
        });
        assert!(to_error(only_value, shape).ends_with("gave a value without a key"));
    }
}

#[test]
fn a_panic_frees_what_has_been_built() {
    struct Panics;
    impl Serialize for Panics {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("in `serialize`")
        }
    }
    impl<'de> Deserialize<'de> for Panics {
        fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Panics, D::Error> {
            panic!("in `deserialize`")
        }
    }
    let s = Shapes::new();
    let shape = s.tuple(&[s.string, s.list(s.tuple(&[s.string, s.option(s.int)]))]);
    let rust = (TEXT, vec![(TEXT, None), (TEXT, Some(Panics))]);
    assert!(catch_unwind(AssertUnwindSafe(|| to_value(&rust, shape).is_ok())).is_err());

    let value = to_value(&(TEXT, [(TEXT, Some(1))]), shape).unwrap();
    let read = || from_value::<(String, Vec<(String, Panics)>)>(value.borrow()).is_ok();
    assert!(catch_unwind(AssertUnwindSafe(read)).is_err());
}

#[test]
fn an_aggregate_that_is_refused_a_field_frees_the_earlier_ones() {
    let s = Shapes::new();
    let pair = s.define_struct(s.declare("Pair"), &[("text", s.string), ("flag", s.bool)]);
    let fields = [Value::string(s.string, TEXT).unwrap(), Value::scalar(s.int, 2)];
    assert!(catch_unwind(AssertUnwindSafe(|| drop(Value::aggregate(pair, 0, fields)))).is_err());
    assert!(catch_unwind(AssertUnwindSafe(|| drop(Value::scalar(s.bool, 2)))).is_err());
}
