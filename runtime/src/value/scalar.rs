//! What every way to compare and hash values has in common: the kinds of comparison, the rules for floats, and the
//! hasher.

use std::cmp::Ordering;
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use super::Word;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comparison {
    /// Any answer but `Equal` means only that the values differ.
    Equality,
    /// NaN is in no order with anything.
    Order,
    /// NaN comes last.
    TotalOrder,
}

/// The hasher is seeded anew for each process, so that no input can be made to collide. A map's order does not depend
/// on it.
pub(super) static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

#[inline]
pub(super) fn order_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// Returns the word that is hashed for a float. NaN equals nothing, so each one is a new key of a map, and the map
/// varies `nan` to keep those keys from colliding.
#[inline]
pub(super) fn hashed_float(float: f64, nan: Word) -> Word {
    // Adding zero makes the two zeros, which are equal, one.
    if float.is_nan() { nan } else { (float + 0.0).to_bits() }
}
