//! Equality and order by structure. Values of a flat shape are compared word by word, and any others by the walk.

use std::cmp::Ordering;

use super::scalar::Comparison;
use super::{ValueRef, leaves, walk};

#[inline]
pub fn equal(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
    leaves::try_equal(a, b).unwrap_or_else(|| walk::compare(a, b, Comparison::Equality) == Some(Ordering::Equal))
}

#[inline]
pub fn order(a: ValueRef<'_>, b: ValueRef<'_>) -> Option<Ordering> {
    compare(a, b, Comparison::Order)
}

/// Returns the order of sorting, in which NaN comes last.
#[inline]
pub(super) fn total_order(a: ValueRef<'_>, b: ValueRef<'_>) -> Ordering {
    compare(a, b, Comparison::TotalOrder).unwrap_or(Ordering::Equal)
}

#[inline(always)]
fn compare(a: ValueRef<'_>, b: ValueRef<'_>, comparison: Comparison) -> Option<Ordering> {
    leaves::try_order(a, b, comparison).unwrap_or_else(|| walk::compare(a, b, comparison))
}
