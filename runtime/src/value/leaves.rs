//! Compares and hashes values of a [flat](super::flat) shape, leaf by leaf.
//!
//! A text or a list may be zero, as a placeholder or in a word that a variant does not use. It then equals another zero.
#![expect(unsafe_code, reason = "a leaf is a raw word that may point to a text or a list")]

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};
use std::slice;

use super::flat::{Flat, Leaf};
use super::representation::ListObject;
use super::scalar::{Comparison, HASHER, hashed_float, order_floats};
use super::{List, Text, ValueRef, Word, object};

/// Returns whether two values are equal, or `None` unless they have one flat shape.
#[inline(always)]
pub(super) fn try_equal(a: ValueRef<'_>, b: ValueRef<'_>) -> Option<bool> {
    let flat = a.borrowed_shape().flat().filter(|_| a.shape() == b.shape())?;
    // SAFETY: both are values of the shape that has these leaves.
    Some(unsafe { equal(flat, a.words().as_ptr(), b.words().as_ptr()) })
}

/// Compares two values, or returns `None` unless they have one flat shape.
#[inline(always)]
pub(super) fn try_order(a: ValueRef<'_>, b: ValueRef<'_>, comparison: Comparison) -> Option<Option<Ordering>> {
    let flat = a.borrowed_shape().flat().filter(|_| a.shape() == b.shape())?;
    // SAFETY: both are values of the shape that has these leaves.
    Some(unsafe { order(flat, a.words().as_ptr(), b.words().as_ptr(), comparison) })
}

/// A leaf that is no list.
pub(super) enum Scalar<'a> {
    Int(i64),
    Float(f64),
    /// The bytes of a text of up to seven, as the low bytes of a word, and their number.
    ShortText(Word, usize),
    Text(&'a [u8]),
}

/// The same word of every item of a list.
pub(super) struct Column<'a> {
    /// The list's words, from that of the first item on.
    words: &'a [Word],
    stride: usize,
    leaf: &'a Leaf,
}

impl<'a> Column<'a> {
    /// Returns `None` unless the list has items, which are words of a flat shape and have a word of this number.
    #[inline]
    pub(super) fn new(list: &'a List, word: usize) -> Option<Column<'a>> {
        let item = list.get(0)?.borrowed_shape();
        let leaf = item.flat().filter(|_| !item.is_bool())?.leaves.get(word)?;
        Some(Column { words: &list.words()[word..], stride: item.words, leaf })
    }

    /// Returns the word of an item, unless it is a list.
    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Option<Scalar<'a>> {
        let word = &self.words[index.checked_mul(self.stride)?];
        match self.leaf {
            Leaf::Int => Some(Scalar::Int(*word as i64)),
            Leaf::Float => Some(Scalar::Float(f64::from_bits(*word))),
            Leaf::Text => Some(match Text::unpack(*word) {
                Some((bytes, len)) => Scalar::ShortText(bytes, len),
                // SAFETY: the leaf says that the word is a text or zero, and the list keeps it while it is borrowed.
                None => Scalar::Text(unsafe { Text::borrow(word) }.as_bytes()),
            }),
            Leaf::Bools | Leaf::List(_) => None,
        }
    }
}

/// Returns the address and the number of a list's items.
///
/// # Safety
/// `list` is a live list or zero.
#[inline(always)]
unsafe fn items(list: Word) -> (*const Word, usize) {
    // SAFETY: a word that is not zero points to a live list.
    let list = unsafe { (list as *const ListObject).as_ref() };
    list.map_or((std::ptr::dangling(), 0), |list| (list.items.cast_const().cast(), list.len))
}

/// # Safety
/// `list` is zero, or a `List<bool>` that stays unchanged for `'a`.
#[inline(always)]
unsafe fn bools<'a>(list: Word) -> &'a [u8] {
    // SAFETY: the list is live, and each of its items is one initialised byte.
    unsafe {
        let (items, len) = items(list);
        slice::from_raw_parts(items.cast(), len)
    }
}

/// # Safety
/// `a` and `b` point to values that have these leaves.
#[inline(always)]
pub(super) unsafe fn equal(flat: &Flat, a: *const Word, b: *const Word) -> bool {
    for (index, leaf) in flat.leaves.iter().enumerate() {
        // SAFETY: each value has a word for each leaf, which is what that leaf says or zero.
        let is_equal = unsafe {
            let (a, b) = (&*a.add(index), &*b.add(index));
            if matches!(leaf, Leaf::Int) {
                a == b
            } else if matches!(leaf, Leaf::Text) {
                Text::borrow(a) == Text::borrow(b)
            } else {
                equal_others(leaf, *a, *b)
            }
        };
        if !is_equal {
            return false;
        }
    }
    true
}

/// Compares floats or lists, which are kept out of the loop over the commoner leaves.
///
/// # Safety
/// Each word is what the leaf says, or zero.
#[inline(never)]
unsafe fn equal_others(leaf: &Leaf, a: Word, b: Word) -> bool {
    // SAFETY: the words are lists of the leaf's items, or zero. Only the items below their common length are read.
    unsafe {
        match leaf {
            Leaf::Bools => bools(a) == bools(b),
            Leaf::List(item) => {
                let ((a, len), (b, other_len)) = (items(a), items(b));
                let stride = item.leaves.len();
                if len != other_len {
                    false
                } else if item.is_ints {
                    slice::from_raw_parts(a, len * stride) == slice::from_raw_parts(b, len * stride)
                } else {
                    (0..len).all(|index| equal(item, a.add(index * stride), b.add(index * stride)))
                }
            }
            _ => f64::from_bits(a) == f64::from_bits(b),
        }
    }
}

/// # Safety
/// `a` and `b` point to values that have these leaves.
#[inline(always)]
unsafe fn order(flat: &Flat, a: *const Word, b: *const Word, comparison: Comparison) -> Option<Ordering> {
    for (index, leaf) in flat.leaves.iter().enumerate() {
        // SAFETY: each value has a word for each leaf, which is what that leaf says or zero.
        let ordering = unsafe {
            let (a, b) = (&*a.add(index), &*b.add(index));
            if matches!(leaf, Leaf::Int) {
                (*a as i64).cmp(&(*b as i64))
            } else if matches!(leaf, Leaf::Text) {
                Text::borrow(a).order(Text::borrow(b))
            } else {
                order_others(leaf, *a, *b, comparison)?
            }
        };
        if ordering != Ordering::Equal {
            return Some(ordering);
        }
    }
    Some(Ordering::Equal)
}

/// Orders floats or lists.
///
/// # Safety
/// Each word is what the leaf says, or zero.
#[inline(never)]
unsafe fn order_others(leaf: &Leaf, a: Word, b: Word, comparison: Comparison) -> Option<Ordering> {
    // SAFETY: the words are lists of the leaf's items, or zero. Only the items below the lesser length are read.
    unsafe {
        match leaf {
            Leaf::Bools => Some(bools(a).cmp(bools(b))),
            Leaf::List(item) => {
                let ((a, len), (b, other_len)) = (items(a), items(b));
                let stride = item.leaves.len();
                for index in 0..len.min(other_len) {
                    let ordering = order(item, a.add(index * stride), b.add(index * stride), comparison)?;
                    if ordering != Ordering::Equal {
                        return Some(ordering);
                    }
                }
                Some(len.cmp(&other_len))
            }
            _ if comparison == Comparison::TotalOrder => Some(order_floats(f64::from_bits(a), f64::from_bits(b))),
            _ => f64::from_bits(a).partial_cmp(&f64::from_bits(b)),
        }
    }
}

/// Hashes words in pairs, each of which the hasher takes with one multiplication.
#[inline(always)]
pub(super) fn hash_ints(words: &[Word], hasher: &mut impl Hasher) {
    let (pairs, rest) = words.as_chunks();
    for &[low, high] in pairs {
        hasher.write_u128(u128::from(high) << 64 | u128::from(low));
    }
    if let &[last] = rest {
        hasher.write_u128(last.into());
    }
}

/// # Safety
/// `word` is a valid text, or zero.
#[inline(always)]
pub(super) unsafe fn hash_text(word: &Word, hasher: &mut impl Hasher) {
    if object::is_object(*word) {
        // SAFETY: the word is a valid text.
        hasher.write(unsafe { Text::borrow(word) }.as_bytes());
    } else {
        hash_ints(&[*word], hasher);
    }
}

/// Hashes a value, in which each NaN counts as the word `nan`.
///
/// # Safety
/// `value` points to a value that has these leaves.
#[inline(always)]
pub(super) unsafe fn hash(flat: &Flat, value: *const Word, nan: Word, hasher: &mut impl Hasher) {
    for (index, leaf) in flat.leaves.iter().enumerate() {
        // SAFETY: the value has a word for each leaf, which is what that leaf says or zero.
        unsafe {
            let word = &*value.add(index);
            if matches!(leaf, Leaf::Int) {
                hash_ints(&[*word], hasher);
            } else if matches!(leaf, Leaf::Text) {
                hash_text(word, hasher);
            } else if matches!(leaf, Leaf::Float) {
                hash_ints(&[hashed_float(f64::from_bits(*word), nan)], hasher);
            } else {
                hash_ints(&[hash_list(leaf, *word, nan)], hasher);
            }
        }
    }
}

/// # Safety
/// `list` is a list of the items that the leaf says, or zero.
#[inline(never)]
unsafe fn hash_list(leaf: &Leaf, list: Word, nan: Word) -> u64 {
    let mut hasher = HASHER.build_hasher();
    // SAFETY: the word is a list of the leaf's items or zero, and only the items below its length are read.
    unsafe {
        let (items, len) = items(list);
        hash_ints(&[len as Word], &mut hasher);
        match leaf {
            Leaf::List(item) if item.is_ints => {
                hash_ints(slice::from_raw_parts(items, len * item.leaves.len()), &mut hasher)
            }
            Leaf::List(item) => {
                for index in 0..len {
                    hash(item, items.add(index * item.leaves.len()), nan, &mut hasher);
                }
            }
            _ => hasher.write(bools(list)),
        }
    }
    hasher.finish()
}
