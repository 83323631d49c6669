//! Types that are compared without a value.
#![expect(dead_code, reason = "these types are only checked, so nothing reads their fields")]

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kl_runtime::bridge::{Direction, check};
use kl_runtime::value::ShapeRef;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::shapes::Shapes;

const FITS: &str = "fits";

/// Returns the verdicts from Rust to the script, and from the script to Rust.
pub(crate) fn verdicts<T: DeserializeOwned>(shape: ShapeRef) -> [String; 2] {
    [Direction::RustToScript, Direction::ScriptToRust]
        .map(|direction| check::<T>(shape, direction).map_or_else(|mismatch| mismatch.to_string(), |()| FITS.into()))
}

/// Returns a verdict that does not depend on the direction.
#[track_caller]
pub(crate) fn verdict<T: DeserializeOwned>(shape: ShapeRef) -> String {
    let [to_script, to_rust] = verdicts::<T>(shape);
    assert_eq!(to_script, to_rust);
    to_rust
}

#[test]
fn every_part_of_a_collection_is_checked() {
    let s = Shapes::new();
    assert_eq!(verdict::<f64>(s.int), "Rust has a float, where the script has `int`");
    assert_eq!(verdict::<i32>(s.option(s.int)), "Rust has an integer, where the script has `Option<int>`");
    assert_eq!(verdict::<Option<bool>>(s.option(s.int)), "Rust has a bool, where the script has `int`");
    assert_eq!(verdict::<Vec<String>>(s.list(s.int)), "at `[_]`: Rust has a string, where the script has `int`");
    assert!(verdict::<BTreeSet<String>>(s.set(s.int)).starts_with("at `[_]`"));
    assert!(verdict::<[f32; 3]>(s.list(s.int)).starts_with("at `[0]`"));
    assert!(verdict::<Vec<u16>>(s.bytes).ends_with("need a `u8`"));
    assert!(verdict::<HashMap<String, i32>>(s.map(s.int, s.int)).starts_with("at `.keys()[_]`"));
    assert!(verdict::<HashMap<NonZeroU32, String>>(s.map(s.int, s.int)).starts_with("at `[_]`"));
    assert!(verdict::<(char, Vec<i32>, bool)>(s.tuple(&[s.string, s.list(s.int), s.int])).starts_with("at `.2`"));
    assert!(verdict::<(i32, i32)>(s.tuple(&[s.int, s.int, s.int])).starts_with("Rust has a tuple of 2"));
    assert!(verdict::<Vec<i32>>(s.tuple(&[s.int])).starts_with("Rust has a sequence"));
}

#[test]
fn what_has_no_meaning_outside_a_script_does_not_pass() {
    let s = Shapes::new();
    for shape in [s.function, s.handle("Task", s.int), s.opaque("Lock", s.int)] {
        let message = format!("`{}` cannot pass between Rust and a script", shape.name);
        assert_eq!(verdict::<i32>(shape), message);
        assert_eq!(verdict::<serde_json::Value>(shape), message);
        assert_eq!(crate::to_error(1, shape), message);
    }
}

#[test]
fn a_type_that_validates_its_input_needs_no_sample() {
    #[derive(Deserialize)]
    #[serde(try_from = "i64")]
    struct Never;
    impl TryFrom<i64> for Never {
        type Error = &'static str;
        fn try_from(_: i64) -> Result<Never, &'static str> {
            Err("never")
        }
    }
    #[derive(Deserialize)]
    struct Host {
        address: IpAddr,
        never: Never,
        port: NonZeroU32,
    }
    let s = Shapes::new();
    let host = |never, port| s.structure("Host", &[("address", s.string), ("never", never), ("port", port)]);
    assert_eq!(verdict::<Host>(host(s.int, s.int)), FITS);
    assert!(verdict::<Host>(host(s.float, s.int)).starts_with("at `.never`"));
    assert!(verdict::<Host>(host(s.int, s.string)).starts_with("at `.port`"));
    // A part behind a refused sample cannot be reached.
    assert_eq!(verdict::<(Never, bool)>(s.tuple(&[s.int, s.int])), FITS);
}

#[test]
fn the_direction_decides_which_fields_may_be_missing() {
    #[derive(Deserialize)]
    struct User {
        id: i64,
        #[serde(default)]
        age: u8,
        mail: Option<String>,
        name: String,
        #[serde(skip)]
        cache: Vec<u8>,
    }
    let s = Shapes::new();
    let all = [("id", s.int), ("name", s.string), ("age", s.int), ("mail", s.option(s.string))];
    let user = |fields: &[_], more: &[_]| s.structure("User", &[fields, more].concat());
    let lacks = |field| format!("Rust has the field `{field}`, which the script's `User` lacks");
    assert_eq!(verdict::<User>(user(&all, &[("rank=1", s.int), ("note", s.option(s.int))])), FITS);
    assert_eq!(verdicts::<User>(user(&all[..2], &[])), [&lacks("age"), FITS]);
    assert_eq!(verdicts::<User>(user(&all[..1], &[])), [lacks("age"), lacks("name")]);
    assert_eq!(
        verdicts::<User>(user(&all, &[("callback", s.function)])),
        ["the script's `User` has the field `callback`, which Rust lacks", FITS]
    );
}

#[test]
fn serde_attributes_on_structs() {
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Id {
        number: i64,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "UPPERCASE", deny_unknown_fields)]
    struct Paint {
        #[serde(alias = "COLOUR", alias = "A_HUE")]
        color: String,
        id: Id,
    }
    let s = Shapes::new();
    let paint = |fields: &[_]| s.structure("Paint", fields);
    assert_eq!(verdict::<Paint>(paint(&[("COLOR", s.string), ("ID", s.int)])), FITS);
    assert_eq!(verdict::<Paint>(paint(&[("COLOUR", s.string), ("ID", s.int)])), FITS);
    assert!(verdict::<Paint>(paint(&[("COLOUR", s.int), ("ID", s.int)])).starts_with("at `.COLOUR`"));
    assert!(verdict::<Paint>(paint(&[("COLOUR", s.string)])).starts_with("Rust has the field `ID`"));
    assert_eq!(
        verdicts::<Paint>(paint(&[("COLOR", s.string), ("ID", s.int), ("gloss=1", s.int)])),
        [FITS, "the script's `Paint` has the field `gloss`, which Rust lacks"]
    );
}

#[test]
fn a_map_or_a_flattened_struct_meets_a_struct() {
    #[derive(Deserialize)]
    struct Open {
        id: i64,
        #[serde(flatten)]
        rest: HashMap<String, serde_json::Value>,
    }
    let s = Shapes::new();
    let point = s.structure("Point", &[("x", s.int), ("y", s.float)]);
    assert!(verdict::<HashMap<String, i64>>(point).starts_with("at `.y`"));
    assert!(verdict::<HashMap<i64, i64>>(point).starts_with("Rust has a map with an integer as its key"));
    assert!(verdict::<Open>(point).starts_with("Rust has the field `id`"));
    assert!(verdict::<Open>(s.structure("Open", &[("x", s.int), ("id", s.bool)])).starts_with("at `.id`"));
}

#[test]
fn the_direction_decides_which_variants_may_be_missing() {
    #[derive(Deserialize)]
    enum Light {
        Red,
        #[serde(alias = "Yellow")]
        Amber,
        #[serde(skip)]
        Broken,
    }
    #[derive(Deserialize)]
    enum Lenient {
        Red,
        #[serde(other)]
        Unknown,
    }
    let s = Shapes::new();
    assert_eq!(verdict::<Light>(s.enumeration("Light", &[("Amber", &[]), ("Red", &[])])), FITS);
    assert_eq!(
        verdicts::<Light>(s.enumeration("Light", &[("Amber", &[])])),
        ["Rust has the variant `Red`, which the script's `Light` lacks", FITS]
    );
    let wider = s.enumeration("Light", &[("Red", &[]), ("Amber", &[]), ("Ok", &[s.int])]);
    assert_eq!(verdicts::<Light>(wider), [FITS, "the script's `Light` has the variant `Ok`, which Rust lacks"]);
    assert_eq!(verdicts::<Lenient>(wider)[1], FITS);
    let unknown = kl_runtime::bridge::to_value(&Ok::<_, ()>(1), wider).unwrap();
    assert!(matches!(kl_runtime::bridge::from_value(unknown.borrow()), Ok(Lenient::Unknown)));
}

#[test]
fn the_fields_of_a_recursive_enum_are_reached_past_samples_of_itself() {
    #[derive(Deserialize)]
    enum Expr {
        Let(Box<Expr>, String),
        Call {
            #[serde(alias = "callee")]
            function: Box<Expr>,
            arguments: Vec<Expr>,
        },
        Address(IpAddr),
        Number(i64),
    }
    let s = Shapes::new();
    let expr = |name, arguments: Option<ShapeRef>, number: &[ShapeRef]| {
        let expr = s.declare("Expr");
        let call = [expr, s.list(arguments.unwrap_or(expr))];
        s.define_enum(expr, &[("Let", &[expr, name]), ("Call", &call), ("Address", &[s.string]), ("Number", number)])
    };
    assert_eq!(verdict::<Expr>(expr(s.string, None, &[s.int])), FITS);
    assert!(verdict::<Expr>(expr(s.int, None, &[s.int])).starts_with("at `.Let.1`: Rust has a string"));
    assert!(verdict::<Expr>(expr(s.string, Some(s.int), &[s.int])).starts_with("at `.Call.1[_]`: Rust has an enum"));
    assert!(verdict::<Expr>(expr(s.string, None, &[s.float])).starts_with("at `.Number.0`"));
    assert_eq!(
        verdict::<Expr>(expr(s.string, None, &[s.int, s.int])),
        "the variant `Number` has 1 field in Rust, and 2 in the script"
    );
}

#[test]
fn one_shape_is_checked_against_each_rust_type_that_meets_it() {
    #[derive(Deserialize)]
    struct Cell<T> {
        content: T,
    }
    let s = Shapes::new();
    let cell = s.structure("Cell", &[("content", s.int)]);
    assert!(verdict::<(Cell<i32>, Cell<bool>)>(s.tuple(&[cell, cell])).starts_with("at `.1.content`"));
}

#[test]
fn a_type_that_swallows_errors_does_not_hide_a_mismatch() {
    fn or_zero<'de, D: Deserializer<'de>>(from: D) -> Result<i32, D::Error> {
        Ok(i32::deserialize(from).unwrap_or(0))
    }
    #[derive(Deserialize)]
    struct Forgiving {
        #[serde(deserialize_with = "or_zero")]
        count: i32,
    }
    let s = Shapes::new();
    assert_eq!(verdict::<Forgiving>(s.structure("Forgiving", &[("count", s.int)])), FITS);
    assert!(verdict::<Forgiving>(s.structure("Forgiving", &[("count", s.bool)])).starts_with("at `.count`"));
}

#[test]
fn a_type_that_is_reached_by_many_routes_is_opened_once() {
    static VISITS: AtomicUsize = AtomicUsize::new(0);
    struct Counted;
    impl<'de> Deserialize<'de> for Counted {
        fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Counted, D::Error> {
            VISITS.fetch_add(1, Relaxed);
            i32::deserialize(from).map(|_| Counted)
        }
    }
    #[derive(Deserialize)]
    struct Fork {
        left: Vec<Fork>,
        right: Vec<Fork>,
        leaf: Counted,
    }
    const LEVELS: usize = 60;
    let s = Shapes::new();
    let forks: Vec<ShapeRef> = (0..LEVELS).map(|_| s.declare("Fork")).collect();
    for (level, &fork) in forks.iter().enumerate() {
        let next = forks[(level + 1) % LEVELS];
        s.define_struct(fork, &[("left", s.list(next)), ("right", s.list(next)), ("leaf", s.int)]);
    }
    check::<Fork>(forks[0], Direction::ScriptToRust).unwrap();
    assert_eq!(VISITS.load(Relaxed), LEVELS);
}
