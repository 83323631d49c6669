//! The items of the library's `Heap` in rising order, by which a heap is printed, compared and hashed. Their order in
//! its list depends on the pushes and pops that made it, and must not show.

use super::sort::sorted_indexes;
use super::{Aggregate, Fields, Form, ValueRef, View};

impl Aggregate {
    /// Returns whether this is the library's `Heap`, whose one field is a list of the items.
    #[inline(always)]
    pub(super) fn is_heap(&self) -> bool {
        self.form == Form::Opaque && self.name == "Heap"
    }
}

/// Returns the items of the heap that has these fields. A placeholder has none.
#[cold]
pub(super) fn sorted_items(mut fields: Fields<'_>) -> Vec<ValueRef<'_>> {
    let Some(View::List(items)) = fields.next().map(ValueRef::view) else { return Vec::new() };
    sorted_indexes(items).into_iter().filter_map(|index| items.get(index)).collect()
}
