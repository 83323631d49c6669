//! Makes random shapes, and random values of them that are often equal or nearly so.
#![expect(unsafe_code, reason = "the tests define shapes by hand")]

use std::sync::{LazyLock, Mutex};

use crate::arena::{Arena, ArenaRef};
use crate::rng::Rng;
use crate::value::{Aggregate, Body, Class, Field, Form, List, Map, Shape, ShapeKind, ShapeRef, Value, Variant};

fn keep<T: Send + Sync + 'static>(item: T) -> ArenaRef<T> {
    // SAFETY: a static is never dropped.
    static ARENA: LazyLock<Mutex<Arena>> = LazyLock::new(|| Mutex::new(unsafe { Arena::new() }));
    ARENA.lock().unwrap().add(item)
}

/// Makes a shape that has a word for each of `is_counted`.
fn define(name: String, is_counted: &[bool], kind: ShapeKind) -> ShapeRef {
    let shape = keep(Shape::declare(name, is_counted.len(), counted(is_counted)));
    // SAFETY: each caller derives the words, the classes and the fields from one layout.
    unsafe { shape.define(kind) };
    shape
}

fn counted(is_counted: &[bool]) -> Box<[u32]> {
    (0..).zip(is_counted).filter(|(_, is_counted)| **is_counted).map(|(offset, _)| offset).collect()
}

pub(super) fn string_shape() -> ShapeRef {
    define("string".into(), &[true], ShapeKind::String)
}

pub(super) fn list_shape(item: ShapeRef) -> ShapeRef {
    let class = keep(Class { tag: 0, body: Body::List { item } });
    define(format!("List<{}>", item.name), &[true], ShapeKind::List { item, class })
}

pub(super) fn empty_map(key: ShapeRef, value: ShapeRef) -> Map {
    let class = keep(Class { tag: 0, body: Body::Map { key, value } });
    Map::new(define("map".into(), &[true], ShapeKind::Map { key, value, class }))
}

pub(super) struct Samples {
    rng: Rng,
    /// Floats may be NaN.
    pub(super) has_nans: bool,
}

impl Samples {
    pub(super) fn new(seed: u64) -> Samples {
        Samples { rng: Rng::seeded(seed), has_nans: true }
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.rng.below(bound as u64) as usize
    }

    pub(super) fn bits(&mut self) -> u64 {
        self.rng.bits()
    }

    pub(super) fn shape(&mut self, depth: usize) -> ShapeRef {
        match self.below(if depth == 0 { 6 } else { 14 }) {
            0 | 1 => Shape::int(),
            2 => define("float".into(), &[false], ShapeKind::Float),
            3 => define("bool".into(), &[false], ShapeKind::Bool),
            4 | 5 => string_shape(),
            6 | 7 => list_shape(self.shape(depth - 1)),
            8..=11 => self.aggregate(Form::Struct, 1, depth - 1),
            _ => self.aggregate(Form::Enum, 3, depth - 1),
        }
    }

    /// Makes a struct or an enum, which now and then is boxed or has a hidden field. Variants share the words that fit.
    fn aggregate(&mut self, form: Form, variants: usize, depth: usize) -> ShapeRef {
        let boxed = self.below(8) == 0;
        let mut words = if form == Form::Enum { vec![false] } else { Vec::new() };
        let first = words.len();
        let mut names = Vec::new();
        let mut variant = |tag| {
            let shapes = Vec::from_iter((0..self.below(4)).map(|_| self.shape(depth)));
            let is_counted =
                |shape: &ShapeRef| Vec::from_iter((0..shape.words as u32).map(|at| shape.counted.contains(&at)));
            let record = Vec::from_iter(shapes.iter().flat_map(is_counted));
            let fits = |&start: &usize| words[start..].iter().zip(&record).all(|(a, b)| a == b);
            let start = (first..=words.len()).find(fits).unwrap();
            words.extend(record.iter().skip(words.len() - start));
            let mut offset = if boxed { 0 } else { start };
            let mut fields = Vec::new();
            for &shape in &shapes {
                let (name, comment) = Default::default();
                fields.push(Field { name, renamed: None, comment, shape, offset, default: None });
                offset += shape.words;
            }
            let hidden = if form == Form::Struct && self.below(6) == 0 { fields.pop() } else { None };
            names.push(format!("{:?}", Vec::from_iter(shapes.iter().map(|shape| &shape.name))).replace('"', ""));
            let body = Body::Record { words: record.len(), counted: counted(&record) };
            let class = (boxed && !record.is_empty()).then(|| keep(Class { tag, body }));
            Variant { hidden: hidden.into_iter().collect(), ..Variant::new(&format!("V{tag}"), fields.into(), class) }
        };
        let variants = (0..variants as u64).map(&mut variant).collect();
        let kind = ShapeKind::Aggregate(Aggregate { name: "T".into(), form, boxed, tag_member: None, variants });
        define(names.join("|"), if boxed { &[true] } else { &words }, kind)
    }

    /// Returns a text of a length around those of a word and of a digit, which often begins as others do.
    pub(super) fn text(&mut self, spread: usize) -> String {
        let start = "a".repeat([0, 0, 5, 6, 13, 130][self.below(spread.min(6))]);
        (0..self.below(spread.min(8)))
            .fold(start, |text, _| text + ["a", "\0", "b", "\u{7f}", "é"][self.below(spread.min(5))])
    }

    /// Returns a value, each part of which is one of about `spread` choices.
    pub(super) fn value(&mut self, shape: ShapeRef, spread: usize) -> Value {
        const INTS: [i64; 8] = [0, -1, 1, i64::MIN, i64::MAX, i64::MAX - 1, 1 << 40, 2];
        const FLOATS: [f64; 8] = [1.5, 0.0, -1.5, -0.0, f64::NAN, f64::INFINITY, f64::MIN, -f64::NAN];
        let choice = self.below(spread);
        match shape.kind() {
            ShapeKind::Int => Value::scalar(shape, INTS.get(choice).map_or(choice as u64, |&int| int as u64)),
            ShapeKind::Float => {
                let float = FLOATS.get(choice).copied().filter(|float| self.has_nans || !float.is_nan());
                Value::scalar(shape, float.unwrap_or(choice as f64 - 20.0).to_bits())
            }
            ShapeKind::Bool => Value::scalar(shape, choice as u64 % 2),
            ShapeKind::String => Value::string(shape, &self.text(spread)).unwrap(),
            ShapeKind::List { .. } => Value::list(shape, self.list(shape, choice % 4, spread)),
            ShapeKind::Aggregate(aggregate) => {
                let tag = choice % aggregate.variants.len();
                let Variant { fields, hidden, .. } = &aggregate.variants[tag];
                Value::aggregate(shape, tag, fields.iter().chain(hidden).map(|field| self.value(field.shape, spread)))
            }
            _ => unreachable!("no sample has this shape"),
        }
    }

    pub(super) fn list(&mut self, shape: ShapeRef, len: usize, spread: usize) -> List {
        let mut list = List::new(shape, 0).unwrap();
        for _ in 0..len {
            list.push(self.value(list.item(), spread)).unwrap();
        }
        list
    }
}
