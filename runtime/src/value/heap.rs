//! The items of the library's `Heap` in rising order, by which a heap is printed, compared and hashed. Their order in
//! its list depends on the pushes and pops that made it, and must not show.

use super::sort::sorted_indexes;
use super::{Aggregate, Fields, Form, List, ValueRef, View};

impl Aggregate {
    /// Returns whether this is the library's `Heap`, whose one field is a list of the items.
    #[inline(always)]
    pub(super) fn is_heap(&self) -> bool {
        self.form == Form::Opaque && self.name == "Heap"
    }
}

/// Returns the list of the heap that has these fields. A placeholder has none.
pub(super) fn items(mut fields: Fields<'_>) -> Option<&List> {
    if let View::List(items) = fields.next()?.view() { Some(items) } else { None }
}

#[cold]
pub(super) fn sorted(items: Option<&List>) -> Vec<ValueRef<'_>> {
    let Some(items) = items else { return Vec::new() };
    sorted_indexes(items).into_iter().filter_map(|index| items.get(index as usize)).collect()
}
