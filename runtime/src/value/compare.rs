//! Equality, order and hashing by structure, and the uses that maps make of them.
//!
//! The walks are loops over a stack on the heap, so no depth of nesting overflows the native one. A map
//! makes one walk start another, for its keys, and that walk gets more native stack if it needs some. A heap starts a
//! walk for each item, but only one level deep, since an item must be ordered and a heap is not.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::view::{Children, View};
use super::{Fields, List, Map, ShapeKind, Value, ValueRef, Word, heap, object};
use crate::failure::Fallible;
use crate::memory::with_spare_stack;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Comparison {
    /// Any answer but `Equal` means only that the values differ.
    Equality,
    /// NaN is in no order with anything.
    Order,
    /// NaN comes last.
    TotalOrder,
}

#[inline]
pub fn equal(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
    match inline_word(a) {
        Some(word) => word == b.words()[0],
        None => match (a.view(), b.view()) {
            (View::String(a), View::String(b)) => a == b,
            _ => walk(a, b, Comparison::Equality) == Some(Ordering::Equal),
        },
    }
}

pub fn order(a: ValueRef<'_>, b: ValueRef<'_>) -> Option<Ordering> {
    walk(a, b, Comparison::Order)
}

/// Returns the order of sorting, in which NaN comes last.
pub(super) fn total_order(a: ValueRef<'_>, b: ValueRef<'_>) -> Ordering {
    walk(a, b, Comparison::TotalOrder).unwrap_or(Ordering::Equal)
}

/// Returns the word of an int or a short text, which equals another exactly when their words do.
#[inline(always)]
fn inline_word(value: ValueRef<'_>) -> Option<Word> {
    match (value.shape().kind(), value.words()) {
        (ShapeKind::Int, &[word]) => Some(word),
        (ShapeKind::String | ShapeKind::Bytes, &[word]) if !object::is_object(word) => Some(word),
        _ => None,
    }
}

pub(super) fn order_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

fn walk<'a>(a: ValueRef<'a>, b: ValueRef<'a>, comparison: Comparison) -> Option<Ordering> {
    /// The second value's children: in step with the first's, or looked up by the first's keys.
    enum Counterparts<'a> {
        InStep(Children<'a>),
        ByKey(&'a Map),
    }
    let mut stack = SmallVec::<[(Children<'a>, Counterparts<'a>); 4]>::new();
    let mut pair = (a, b);
    loop {
        let mut descend = |parts, others| {
            stack.push((parts, others));
            Ordering::Equal
        };
        let ordering = match (pair.0.view(), pair.1.view()) {
            (View::Int(a), View::Int(b)) => a.cmp(&b),
            (View::Float(a), View::Float(b)) if comparison == Comparison::TotalOrder => order_floats(a, b),
            (View::Float(a), View::Float(b)) => a.partial_cmp(&b)?,
            (View::Bool(a), View::Bool(b)) => a.cmp(&b),
            (View::String(a), View::String(b)) => a.cmp(b),
            (View::Bytes(a), View::Bytes(b)) => a.cmp(b),
            (View::Identity(a), View::Identity(b)) => a.cmp(&b),
            (View::List(a), View::List(b)) if comparison == Comparison::Equality && a.len() != b.len() => return None,
            (View::List(a), View::List(b)) => {
                descend(Children::Items(a, 0), Counterparts::InStep(Children::Items(b, 0)))
            }
            (View::Map(a), View::Map(b)) if a.len() == b.len() => descend(Children::entries(a), Counterparts::ByKey(b)),
            (View::Aggregate { aggregate, fields, .. }, View::Aggregate { fields: others, .. })
                if aggregate.is_heap() =>
            {
                heaps_are_equal(fields, others).then_some(Ordering::Equal)?
            }
            (View::Aggregate { tag, fields, .. }, View::Aggregate { tag: other, fields: others, .. }) => tag
                .cmp(&other)
                .then_with(|| descend(Children::Fields(fields), Counterparts::InStep(Children::Fields(others)))),
            _ => return None,
        };
        if ordering != Ordering::Equal {
            return Some(ordering);
        }
        pair = loop {
            let Some((parts, others)) = stack.last_mut() else { return Some(Ordering::Equal) };
            let next = match others {
                Counterparts::InStep(others) => (parts.next(), others.next()),
                Counterparts::ByKey(map) => match parts.next() {
                    Some(key) => (parts.next(), Some(with_spare_stack(|| map.get(key))?)),
                    None => (None, None),
                },
            };
            match next {
                (Some(a), Some(b)) => break (a, b),
                (None, None) => _ = stack.pop(),
                (a, b) => return Some(a.is_some().cmp(&b.is_some())),
            }
        };
    }
}

/// Heaps have no order, so they are only ever compared for equality.
#[cold]
fn heaps_are_equal(a: Fields<'_>, b: Fields<'_>) -> bool {
    let [items, others] = [a, b].map(heap::items);
    items.map(List::len) == others.map(List::len)
        && heap::sorted(items).into_iter().zip(heap::sorted(others)).all(|(item, other)| equal(item, other))
}

/// The hasher is seeded anew for each process, so that no input can be made to collide. A map's order does not depend
/// on it.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// The number of NaNs that have been hashed, which gives each of them a hash of its own.
static NANS: AtomicU64 = AtomicU64::new(0);

fn hash_parts(value: ValueRef<'_>) -> u64 {
    let mut hasher = HASHER.build_hasher();
    let mut stack = SmallVec::<[Children<'_>; 4]>::new();
    let mut next = Some(value);
    loop {
        match next.map(ValueRef::view) {
            Some(View::Int(value)) => hasher.write_i64(value),
            // NaN equals nothing, so each one is a new key. With one hash they would all collide.
            Some(View::Float(value)) if value.is_nan() => hasher.write_u64(NANS.fetch_add(1, Relaxed)),
            // Adding zero makes the two zeros, which are equal, one.
            Some(View::Float(value)) => hasher.write_u64((value + 0.0).to_bits()),
            Some(View::Bool(value)) => hasher.write_u8(value.into()),
            Some(View::String(text)) => hasher.write(text.as_bytes()),
            Some(View::Bytes(bytes)) => hasher.write(bytes),
            Some(View::Identity(word)) => hasher.write_u64(word),
            Some(View::List(list)) => {
                hasher.write_usize(list.len());
                stack.push(Children::Items(list, 0));
            }
            Some(View::Map(map)) => {
                let entries = map
                    .iter()
                    .map(|(key, value)| with_spare_stack(|| HASHER.hash_one((hash_parts(key), hash_parts(value)))));
                hasher.write_u64(entries.fold(0, u64::wrapping_add));
            }
            Some(View::Aggregate { aggregate, fields, .. }) if aggregate.is_heap() => {
                for item in heap::sorted(heap::items(fields)) {
                    hasher.write_u64(hash_parts(item));
                }
            }
            Some(View::Aggregate { tag, fields, .. }) => {
                hasher.write_u64(tag);
                stack.push(Children::Fields(fields));
            }
            Some(View::Placeholder) => {}
            None => _ = stack.pop(),
        }
        let Some(parts) = stack.last_mut() else { return hasher.finish() };
        next = parts.next();
    }
}

impl Map {
    /// Returns the hash of a key, which is never zero, and its position if the map has it.
    #[inline(always)]
    fn look_up(&self, key: ValueRef<'_>) -> (u64, Option<usize>) {
        let Some(word) = inline_word(key) else { return self.look_up_by_parts(key) };
        let hash = HASHER.hash_one(word).max(1);
        (hash, self.position_of_word(hash, word))
    }

    fn look_up_by_parts(&self, key: ValueRef<'_>) -> (u64, Option<usize>) {
        if let View::String(text) = key.view() {
            let hash = HASHER.hash_one(text).max(1);
            return (hash, self.position(hash, |other| matches!(other.view(), View::String(other) if other == text)));
        }
        let hash = hash_parts(key).max(1);
        (hash, self.position(hash, |other| walk(key, other, Comparison::Equality) == Some(Ordering::Equal)))
    }

    #[inline(always)]
    pub fn get(&self, key: ValueRef<'_>) -> Option<ValueRef<'_>> {
        self.look_up(key).1.map(|position| self.entry(position).1)
    }

    /// Returns the address of a key's value, to be changed in place. A new key gets a placeholder. If the map is marked
    /// as shared, the caller must mark what it stores there.
    #[inline(always)]
    pub fn slot(&mut self, key: ValueRef<'_>) -> Fallible<*mut Word> {
        let position = self.position_or_append(key)?;
        Ok(self.value_address(position))
    }

    #[inline(always)]
    fn position_or_append(&mut self, key: ValueRef<'_>) -> Fallible<usize> {
        let (hash, position) = self.look_up(key);
        position.map_or_else(|| self.append(hash, key), Ok)
    }

    pub fn insert(&mut self, key: ValueRef<'_>, value: Value) -> Fallible<()> {
        // A value of another type is refused before the key is added, so that no entry is left without a value.
        self.shapes().1.expect_to_hold(&value.borrow().shape());
        let position = self.position_or_append(key)?;
        self.replace_value(position, value);
        Ok(())
    }

    pub fn remove(&mut self, key: ValueRef<'_>) -> Option<Value> {
        let position = self.look_up(key).1?;
        Some(self.remove_at(position))
    }
}
