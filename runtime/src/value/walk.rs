//! Compares and hashes values of any shape, by walking their parts.
//!
//! The walks are loops over a stack on the heap, so no depth of nesting overflows the native one. A map
//! makes one walk start another, for its keys, and that walk gets more native stack if it needs some. A heap starts a
//! walk for each item, but only one level deep, since an item must be ordered and a heap is not.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};

use smallvec::SmallVec;

use super::scalar::{Comparison, HASHER, hashed_float, order_floats};
use super::view::{Children, View};
use super::{Fields, List, Map, ValueRef, Word, heap};
use crate::memory::with_spare_stack;

pub(super) fn compare<'a>(a: ValueRef<'a>, b: ValueRef<'a>, comparison: Comparison) -> Option<Ordering> {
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
        && heap::sorted(items)
            .into_iter()
            .zip(heap::sorted(others))
            .all(|(item, other)| compare(item, other, Comparison::Equality) == Some(Ordering::Equal))
}

/// Hashes a value, in which each NaN counts as the word `nan`.
pub(super) fn hash(value: ValueRef<'_>, nan: Word) -> u64 {
    let mut hasher = HASHER.build_hasher();
    let mut stack = SmallVec::<[Children<'_>; 4]>::new();
    let mut next = Some(value);
    loop {
        match next.map(ValueRef::view) {
            Some(View::Int(value)) => hasher.write_i64(value),
            Some(View::Float(value)) => hasher.write_u64(hashed_float(value, nan)),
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
                    .map(|(key, value)| with_spare_stack(|| HASHER.hash_one((hash(key, nan), hash(value, nan)))));
                hasher.write_u64(entries.fold(0, u64::wrapping_add));
            }
            Some(View::Aggregate { aggregate, fields, .. }) if aggregate.is_heap() => {
                for item in heap::sorted(heap::items(fields)) {
                    hasher.write_u64(hash(item, nan));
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
