//! The specialised ways to compare, look up, sort and build values agree with the general ones, on seeded samples.

mod samples;

use std::cmp::Ordering;

use self::samples::{Samples, empty_map, list_shape, string_shape};
use super::scalar::Comparison;
use super::{BriefText, List, MAX_BYTES, Map, Shape, Text, Value, ValueRef, compare, format, walk};

const SPREADS: [usize; 4] = [2, 3, 8, 300];

fn walks_equal(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
    walk::compare(a, b, Comparison::Equality) == Some(Ordering::Equal)
}

fn shown(value: ValueRef<'_>) -> String {
    format::abridged(value, MAX_BYTES)
}

fn int_of(value: ValueRef<'_>) -> usize {
    value.words()[0] as usize
}

#[test]
fn equality_and_order_agree_with_the_walk() {
    let mut flat_shapes = 0;
    for seed in 0..600 {
        let mut samples = Samples::new(seed);
        let shape = samples.shape(3);
        flat_shapes += usize::from(shape.flat().is_some());
        for spread in SPREADS.repeat(25) {
            let values = [(); 2].map(|()| samples.value(shape, spread));
            for (a, b) in [(0, 1), (0, 0)].map(|(a, b)| (values[a].borrow(), values[b].borrow())) {
                let ours = (compare::equal(a, b), compare::order(a, b), Some(compare::total_order(a, b)));
                let [order, total] = [Comparison::Order, Comparison::TotalOrder].map(|way| walk::compare(a, b, way));
                assert_eq!(ours, (walks_equal(a, b), order, total), "seed {seed}: {} and {}", shown(a), shown(b));
            }
        }
    }
    assert!((300..550).contains(&flat_shapes), "{flat_shapes} of the shapes are flat");
}

#[test]
fn a_map_agrees_with_a_list_of_entries_that_the_walk_searches() {
    for seed in 0..240 {
        let mut samples = Samples::new(seed);
        samples.has_nans = seed % 3 == 0;
        let shape = samples.shape(2);
        let spread = SPREADS[samples.below(SPREADS.len())];
        let mut map = empty_map(shape, Shape::int());
        let mut entries: Vec<(Value, usize)> = Vec::new();
        for step in 0..400 {
            let removes = samples.below(10) < if step < 250 { 2 } else { 8 };
            let key = match entries.get(samples.below(2 * entries.len())) {
                Some((known, _)) if removes => known.clone(),
                _ => samples.value(shape, spread),
            };
            let position = entries.iter().position(|(other, _)| walks_equal(key.borrow(), other.borrow()));
            assert_eq!(map.get(key.borrow()).map(int_of), position.map(|at| entries[at].1), "seed {seed}");
            if removes {
                let removed = map.remove(key.borrow()).map(|value| int_of(value.borrow()));
                assert_eq!(removed, position.map(|at| entries.remove(at).1), "seed {seed}");
            } else {
                map.insert(key.borrow(), Value::int(step as i64)).unwrap();
                match position {
                    Some(at) => entries[at].1 = step,
                    None => entries.push((key, step)),
                }
            }
            assert_eq!(map.len(), entries.len(), "seed {seed}");
            assert!(map.iter().map(|(_, value)| int_of(value)).eq(entries.iter().map(|entry| entry.1)), "seed {seed}");
        }
    }
}

#[test]
fn a_large_map_keeps_its_entries_as_it_grows_and_shrinks() {
    let mut samples = Samples::new(1);
    let mut map = empty_map(Shape::int(), Shape::int());
    let mut added_at = vec![None; 20_000];
    let check = |map: &Map, added_at: &[Option<usize>]| {
        assert!(map.iter().map(|(_, value)| int_of(value)).is_sorted());
        assert_eq!(map.iter().count(), added_at.iter().flatten().count());
        for (key, &expected) in (0..).zip(added_at) {
            assert_eq!(map.get(Value::int(key << 20).borrow()).map(int_of), expected);
        }
    };
    for (round, removals) in [0, 5, 10, 2, 9, 10, 10, 1].into_iter().enumerate() {
        for step in round * 50_000..(round + 1) * 50_000 {
            let number = samples.below(added_at.len());
            let key = Value::int((number as i64) << 20);
            if samples.below(10) < removals {
                assert_eq!(map.remove(key.borrow()).map(|value| int_of(value.borrow())), added_at[number].take());
            } else {
                map.insert(key.borrow(), Value::int(*added_at[number].get_or_insert(step) as i64)).unwrap();
            }
        }
        check(&map, &added_at);
    }
}

#[test]
fn sorting_agrees_with_a_stable_sort_by_the_walk() {
    for seed in 0..800 {
        let mut samples = Samples::new(seed);
        let shape = list_shape(samples.shape(2));
        let len = [2, 4, 7, 20, 21, 40, 400][samples.below(7)];
        let spread = SPREADS[samples.below(SPREADS.len())];
        let keys = samples.list(shape, len, spread);
        let key = |index| keys.get(index).unwrap();
        let mut expected = Vec::from_iter(0..len);
        expected.sort_by(|&a, &b| walk::compare(key(a), key(b), Comparison::TotalOrder).unwrap());

        let mut indexes = List::of_ints(list_shape(Shape::int()), 0, 0..len as i64).unwrap();
        indexes.sort_like(&keys);
        assert_eq!(Vec::from_iter(indexes.iter().map(int_of)), expected, "seed {seed}: {}", shape.name);

        let mut sorted = keys.clone();
        sorted.sort();
        let is_expected = sorted.iter().map(ValueRef::words).eq(expected.iter().map(|&index| key(index).words()));
        assert!(is_expected, "seed {seed}: {}", shape.name);
    }
}

#[test]
fn texts_are_joined_and_appended_as_rust_does_it() {
    let mut samples = Samples::new(2);
    let shape = list_shape(string_shape());
    for spread in SPREADS.repeat(1000) {
        let parts = Vec::from_iter((0..samples.below(6)).map(|_| samples.text(spread)));
        let separator = samples.text(spread);
        let joined = Text::join(&List::of_strings(shape, &parts).unwrap(), separator.as_bytes()).unwrap().unwrap();
        assert!(joined == Text::new(parts.join(&separator)).unwrap());

        let mut text = Text::EMPTY;
        for (count, part) in (1..).zip(&parts) {
            let before = (samples.below(2) == 0).then(|| text.clone());
            text.append(part.as_bytes()).unwrap();
            assert!(text == Text::new(parts[..count].concat()).unwrap());
            assert!(before.is_none_or(|before| before.as_bytes() == parts[..count - 1].concat().as_bytes()));
        }
    }
}

#[test]
fn a_brief_text_holds_what_would_be_appended_to_a_buffer() {
    let mut samples = Samples::new(4);
    let shapes = [Shape::int(), string_shape()];
    for spread in SPREADS.repeat(1000) {
        let (mut brief, mut expected) = (BriefText::default(), String::new());
        for _ in 0..samples.below(5) {
            let shape = shapes[samples.below(2)];
            let value = samples.value(shape, spread);
            if brief.push(value.borrow()) {
                expected += &value.borrow().as_string().map_or_else(|| shown(value.borrow()), String::from);
            }
        }
        assert!(brief.into_text() == Text::new(expected).unwrap());
    }
}

#[test]
fn ints_are_shown_as_rust_shows_them() {
    let mut samples = Samples::new(3);
    let powers = (0..19).flat_map(|power| [10_i64.pow(power) - 1, 10_i64.pow(power)]);
    let random = (0..20_000).map(|step| samples.bits() as i64 >> (step % 64));
    let mut text = Vec::with_capacity(64);
    for int in (0..10_000).map(|lanes| lanes * 10_001).chain(powers).chain(random) {
        text.clear();
        format::append(Value::int(int).borrow(), &mut text).unwrap();
        assert_eq!(text, int.to_string().as_bytes());
    }
}
