//! The constants that a run computes before `main`, each in a slot that is written once and read by any task.

use std::sync::OnceLock;

use super::{SharedValue, ValueRef};
use crate::failure::{Failure, Fallible};

pub struct ConstantSlots(Box<[OnceLock<SharedValue>]>);

impl ConstantSlots {
    pub fn new(count: usize) -> ConstantSlots {
        ConstantSlots((0..count).map(|_| OnceLock::new()).collect())
    }

    /// Fills a slot. A slot that has a value keeps it.
    pub fn set(&self, index: usize, value: SharedValue) {
        _ = self.0[index].set(value);
    }

    /// Returns the value in a slot. `name` is the constant's, for the error if the slot is empty.
    #[inline]
    pub fn get(&self, index: usize, name: &str) -> Fallible<ValueRef<'_>> {
        let unset = || Failure::new("state", format!("the constant `{name}` is read before it has its value"));
        self.find(index).ok_or_else(unset)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = ValueRef<'_>> {
        (0..self.0.len()).filter_map(|index| self.find(index))
    }

    #[inline]
    pub fn find(&self, index: usize) -> Option<ValueRef<'_>> {
        self.0.get(index)?.get().map(SharedValue::borrow)
    }
}
