//! A deque that grows by pages. Unlike one that doubles, it never holds two copies of a million entries.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::{Index, IndexMut};

/// Larger pages mean fewer allocations in a long deque, and more waste in a short one.
const PAGE: usize = 512;

/// Slots that are not in use hold `T::default()`.
#[derive(Default)]
pub(super) struct Paged<T> {
    pages: VecDeque<Box<[T; PAGE]>>,
    /// The position of the first entry within the first page.
    start: usize,
    len: usize,
}

impl<T: Default> Paged<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn front(&self) -> Option<&T> {
        (self.len > 0).then(|| &self[0])
    }

    #[inline]
    pub(super) fn back(&self) -> Option<&T> {
        Some(&self[self.len.checked_sub(1)?])
    }

    #[inline(always)]
    pub(super) fn push_back(&mut self, entry: T) {
        let index = self.len;
        if self.start + index == self.pages.len() * PAGE {
            self.add_page();
        }
        self[index] = entry;
        self.len += 1;
    }

    #[cold]
    fn add_page(&mut self) {
        self.pages.push_back(Box::new(std::array::from_fn(|_| T::default())));
    }

    #[inline(always)]
    pub(super) fn pop_front(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        let entry = take(&mut self[0]);
        self.start = (self.start + 1) % PAGE;
        if self.start == 0 {
            self.pages.pop_front();
        }
        Some(entry)
    }

    #[inline]
    pub(super) fn pop_back(&mut self) -> Option<T> {
        let index = self.len.checked_sub(1)?;
        self.len = index;
        Some(take(&mut self[index]))
    }

    /// Returns the index of the first entry that is not `before`, in a deque that has all such entries at its end.
    pub(super) fn partition_point(&self, before: impl Fn(&T) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low.midpoint(high);
            if before(&self[middle]) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        for _ in 0..self.len {
            if let Some(entry) = self.pop_front().filter(&keep) {
                self.push_back(entry);
            }
        }
    }
}

impl<T> Index<usize> for Paged<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.pages[(self.start + index) / PAGE][(self.start + index) % PAGE]
    }
}

impl<T> IndexMut<usize> for Paged<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.pages[(self.start + index) / PAGE][(self.start + index) % PAGE]
    }
}
