//! Values that pass in both directions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::CString;
use std::net::IpAddr;
use std::time::Duration;

use kl_runtime::bridge::{from_value, to_value, to_values};
use kl_runtime::value::ShapeRef;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::shapes::Shapes;
use crate::{from_error, round_trip, shown, to_error};

#[derive(Serialize, Deserialize, PartialEq, Debug)]
struct Meters(f64);

#[derive(Serialize, Deserialize, PartialEq, Debug)]
enum Figure {
    Dot,
    Circle(Meters),
    Line(i32, i32),
    Label { text: String, size: u8 },
}

fn figure(s: &Shapes) -> ShapeRef {
    s.enumeration(
        "Figure",
        &[("Label", &[s.string, s.int]), ("Line", &[s.int, s.int]), ("Circle", &[s.float]), ("Dot", &[])],
    )
}

#[test]
fn numbers_and_texts() {
    let s = Shapes::new();
    assert_eq!(round_trip(i64::MIN, s.int), "-9223372036854775808");
    assert_eq!(round_trip(200u8, s.int), "200");
    assert_eq!(round_trip(-5i128, s.int), "-5");
    assert_eq!(round_trip(1.5f32, s.float), "1.5");
    assert_eq!(round_trip(true, s.bool), "true");
    assert_eq!(round_trip('é', s.string), "\"é\"");
    assert_eq!(round_trip("longer than a word".to_owned(), s.string), "\"longer than a word\"");
    assert_eq!(round_trip(IpAddr::from([10, 0, 0, 1]), s.string), "\"10.0.0.1\"");
    assert_eq!(round_trip(CString::from(c"hi"), s.bytes), "bytes[104, 105]");
    assert_eq!(round_trip(vec![1u8, 2], s.bytes), "bytes[1, 2]");
    assert_eq!(round_trip([7u8; 2], s.bytes), "bytes[7, 7]");
}

#[test]
fn numbers_keep_their_range_and_their_kind() {
    let s = Shapes::new();
    assert_eq!(to_error(u64::MAX, s.int), "18446744073709551615 does not fit in an `int`");
    assert_eq!(to_error(u64::MAX, s.string), "Rust has an integer, where the script has `string`");
    assert_eq!(from_error::<u8>(300, s.int), "Rust expects u8, where the script has 300");
    assert_eq!(from_error::<u64>(-1, s.int), "Rust expects u64, where the script has -1");
    assert_eq!(to_error(1, s.float), "Rust has an integer, where the script has `float`");
    assert_eq!(to_error(1.0, s.int), "Rust has a float, where the script has `int`");
    assert_eq!(from_error::<f64>(1, s.int), "Rust has a float, where the script has `int`");
    assert_eq!(to_error(vec![1i64], s.bytes), "at `[0]`: Rust has an `i64`, where the script's `bytes` need a `u8`");
    assert!(from_error::<Vec<i64>>([1u8], s.bytes).ends_with("need a `u8`"));
    assert_eq!(from_error::<char>("ab", s.string), "Rust expects a character, where the script has the string \"ab\"");
}

#[test]
fn collections_options_and_tuples() {
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Nothing;
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Pair(i32, String);

    let s = Shapes::new();
    assert_eq!(round_trip(vec![vec![1], vec![]], s.list(s.list(s.int))), "[[1], []]");
    assert_eq!(round_trip([1, 2, 3], s.list(s.int)), "[1, 2, 3]");
    assert_eq!(round_trip(BTreeSet::from([2, 1]), s.set(s.int)), "Set.of([1, 2])");
    assert_eq!(shown(&to_value(&[3, 1, 3], s.set(s.int)).unwrap()), "Set.of([3, 1])");
    assert_eq!(
        round_trip(BTreeMap::from([((1, true), ())]), s.map(s.tuple(&[s.int, s.bool]), s.unit)),
        "[(1, true): ()]"
    );
    assert_eq!(round_trip(Some(None::<i32>), s.option(s.option(s.int))), "Some(None)");
    assert_eq!(round_trip(Nothing, s.unit), "()");
    assert_eq!(round_trip(Pair(1, "a".into()), s.tuple(&[s.int, s.string])), "(1, \"a\")");
    assert_eq!(
        from_error::<[i32; 2]>([1, 2, 3], s.list(s.int)),
        "Rust expects a length of 2, where the script's value has a length of 3"
    );
    assert_eq!(to_error((1, 2), s.tuple(&[s.int])), "Rust has a tuple of 2, where the script has `(int)`");
}

#[test]
fn a_map_keeps_its_order() {
    struct Pairs([(i32, i32); 3]);
    impl Serialize for Pairs {
        fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
            to.collect_map(self.0)
        }
    }
    let s = Shapes::new();
    assert_eq!(shown(&to_value(&Pairs([(3, 0), (1, 0), (2, 0)]), s.map(s.int, s.int)).unwrap()), "[3: 0, 1: 0, 2: 0]");
}

#[test]
fn structs_meet_by_name() {
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Item {
        #[serde(rename = "title")]
        name: String,
        price: i64,
    }
    let s = Shapes::new();
    let item = || Item { name: "tea".into(), price: 3 };
    let wider = [("price", s.int), ("stock=7", s.int), ("note", s.option(s.string)), ("title", s.string)];
    assert_eq!(round_trip(item(), s.structure("Item", &wider)), "Item(price: 3, stock: 7, note: None, title: \"tea\")");
    let duration = s.structure("Span", &[("secs", s.int), ("nanos", s.int)]);
    assert_eq!(round_trip(Duration::from_millis(1001), duration), "Span(secs: 1, nanos: 1000000)");

    let narrow = s.structure("Item", &[("title", s.string)]);
    assert_eq!(to_error(item(), narrow), "Rust has the field `price`, which the script's `Item` lacks");
    assert_eq!(to_error(json!({}), narrow), "the script's `Item` has the field `title`, which Rust lacks");
    assert_eq!(
        from_error::<Item>(json!({"title": "a"}), narrow),
        "Rust has the field `price`, which the script's value lacks"
    );
}

#[test]
fn enums_meet_by_name_and_their_fields_by_order() {
    let s = Shapes::new();
    let shape = figure(&s);
    assert_eq!(round_trip(Figure::Dot, shape), "Figure.Dot");
    assert_eq!(round_trip(Figure::Circle(Meters(2.0)), shape), "Figure.Circle(2.0)");
    assert_eq!(round_trip(Figure::Line(1, 2), shape), "Figure.Line(1, 2)");
    assert_eq!(round_trip(Figure::Label { text: "a".into(), size: 9 }, shape), "Figure.Label(\"a\", 9)");

    let other = s.enumeration("Other", &[("Dot", &[s.int]), ("Label", &[s.string]), ("Ok", &[s.int])]);
    assert_eq!(to_error(Figure::Line(1, 2), other), "Rust has the variant `Line`, which the script's `Other` lacks");
    assert_eq!(to_error(Figure::Dot, other), "the variant `Dot` has 0 fields in Rust, and 1 in the script");
    assert!(to_error(Figure::Label { text: "a".into(), size: 9 }, other).contains("has 2 fields in Rust, and 1 in"));
    assert_eq!(
        from_error::<Figure>(Ok::<_, ()>(1), other),
        "the script's `Other` has the variant `Ok`, which Rust lacks"
    );
}

#[test]
fn a_skipped_field_of_a_variant_keeps_its_place() {
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    enum Event {
        Moved {
            #[serde(skip_serializing_if = "Option::is_none")]
            from: Option<i32>,
            to: i32,
        },
    }
    let s = Shapes::new();
    let shape = s.enumeration("Event", &[("Moved", &[s.option(s.int), s.int])]);
    assert_eq!(round_trip(Event::Moved { from: None, to: 2 }, shape), "Event.Moved(None, 2)");
}

#[test]
fn an_error_has_the_path_to_its_part() {
    let s = Shapes::new();
    let order = s.structure("Order", &[("items", s.list(s.structure("Item", &[("price", s.int)])))]);
    assert_eq!(
        to_error(json!({"items": [{"price": 1}, {"price": 2}, {"price": "3"}]}), order),
        "at `.items[2].price`: Rust has a string, where the script has `int`"
    );
    let shape = s.map(s.string, s.tuple(&[s.int, figure(&s)]));
    let source = BTreeMap::from([("k", (1, Figure::Line(0, 1)))]);
    #[derive(Deserialize, Debug)]
    enum Wrong {
        Line(#[expect(dead_code, reason = "it is never made")] i32, ()),
    }
    assert_eq!(
        from_error::<HashMap<String, (i32, Wrong)>>(&source, shape),
        "at `[\"k\"].1.Line.1`: Rust has `()`, where the script has `int`"
    );
    assert!(from_error::<HashMap<i32, ()>>(&source, shape).starts_with("at `.keys()[0]`: Rust has an integer"));
}

#[test]
fn types_that_take_any_data() {
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    #[serde(untagged)]
    enum Either {
        Number(i64),
        Texts(Vec<String>),
    }
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Inner {
        figures: Vec<Figure>,
        data: Option<Vec<u8>>,
    }
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Outer {
        id: i32,
        #[serde(flatten)]
        inner: Inner,
    }
    let s = Shapes::new();
    assert_eq!(round_trip(Either::Number(1), s.int), "1");
    assert_eq!(round_trip(Either::Texts(vec!["a".into()]), s.list(s.string)), "[\"a\"]");

    let shape = s.structure("Outer", &[("figures", s.list(figure(&s))), ("id", s.int), ("data", s.option(s.bytes))]);
    let figures = vec![Figure::Dot, Figure::Circle(Meters(1.0)), Figure::Label { text: "a".into(), size: 2 }];
    let outer = Outer { id: 1, inner: Inner { figures, data: Some(vec![5]) } };
    assert_eq!(
        from_value::<serde_json::Value>(to_value(&outer, shape).unwrap().borrow()).unwrap(),
        json!({"id": 1, "data": [5], "figures": ["Dot", {"Circle": 1.0}, {"Label": ["a", 2]}]})
    );
    round_trip(outer, shape);
}

#[test]
fn a_json_value_holds_what_serde_json_would_write() {
    let s = Shapes::new();
    let shape = s.json();
    assert_eq!(
        round_trip(json!({"a": [1, 2.5, null, true, "x"]}), shape),
        "Value.Object([\"a\": Value.Array([Value.Int(1), Value.Float(2.5), Value.Null, Value.Bool(true), \
         Value.String(\"x\")])])"
    );
    let figures =
        [Figure::Dot, Figure::Circle(Meters(1.0)), Figure::Line(1, 2), Figure::Label { text: "a".into(), size: 2 }];
    let typed = (figures, Some(1), None::<i32>, Duration::from_secs(1));
    let value = to_value(&typed, shape).unwrap();
    assert_eq!(from_value::<serde_json::Value>(value.borrow()).unwrap(), serde_json::to_value(&typed).unwrap());
    round_trip(typed, shape);
}

#[test]
fn an_argument_list_is_a_tuple() {
    let s = Shapes::new();
    let error = |result: Result<_, kl_runtime::bridge::Mismatch>| result.map(drop).unwrap_err().to_string();
    let values = to_values(&(1, "a"), &[s.int, s.string]).unwrap();
    assert_eq!(Vec::from_iter(values.iter().map(shown)), ["1", "\"a\""]);
    assert!(to_values(&(), &[]).unwrap().is_empty());
    assert_eq!(error(to_values(&(1,), &[s.int, s.int])), "Rust passes 1 argument, where the script takes 2");
    assert_eq!(error(to_values(&(), &[s.int])), "Rust passes 0 arguments, where the script takes 1");
    assert!(error(to_values(&1, &[s.int])).contains("one argument is written `(x,)`"));
    assert_eq!(
        error(to_values(&("a long string", vec![true]), &[s.string, s.list(s.int)])),
        "in argument 2, at `[0]`: Rust has a bool, where the script has `int`"
    );
}

#[derive(Serialize, Deserialize, PartialEq, Debug)]
enum Tree {
    Leaf,
    Number(i64),
    Text(String, Vec<u8>),
    Row(Vec<Option<Tree>>),
    Table { rows: BTreeMap<String, Tree>, keys: BTreeSet<(i16, bool)> },
}

struct Rng(u64);

impl Rng {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0.rotate_right(33)
    }

    fn several<T, C: FromIterator<T>>(&mut self, most: u64, mut make: impl FnMut(&mut Rng) -> T) -> C {
        (0..self.next() % (most + 1)).map(|_| make(self)).collect()
    }

    fn text(&mut self) -> String {
        self.several(12, |rng| ['a', '\0', 'é', '🌳'][rng.next() as usize % 4])
    }

    fn tree(&mut self, depth: u32) -> Tree {
        match self.next() % if depth == 0 { 3 } else { 6 } {
            0 => Tree::Leaf,
            1 => Tree::Number(self.next() as i64),
            2 => Tree::Text(self.text(), self.several(20, |rng| rng.next() as u8)),
            3 | 4 => Tree::Row(self.several(6, |rng| (rng.next() % 4 > 0).then(|| rng.tree(depth - 1)))),
            _ => Tree::Table {
                rows: self.several(5, |rng| (rng.text(), rng.tree(depth - 1))),
                keys: self.several(5, |rng| (rng.next() as i16, rng.next() % 2 == 0)),
            },
        }
    }
}

#[test]
fn seeded_trees_survive_the_trip() {
    let s = Shapes::new();
    let tree = s.declare("Tree");
    let table = [s.map(s.string, tree), s.set(s.tuple(&[s.int, s.bool]))];
    let row = [s.list(s.option(tree))];
    s.define_enum(
        tree,
        &[("Leaf", &[]), ("Number", &[s.int]), ("Text", &[s.string, s.bytes]), ("Row", &row), ("Table", &table)],
    );
    let longest = (0..500).map(|seed| round_trip(Rng(seed).tree(5), tree).len()).max();
    assert!(longest > Some(2000), "some of the trees are large");
}
