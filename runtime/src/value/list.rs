//! Lists: unboxed items in one allocation, copied on write.

use std::marker::PhantomData;

use super::object::{self, ListObject};
use super::shape::{Body, ClassRef};
use super::{MAX_BYTES, NotSendOrSync, ShapeKind, ShapeRef, Text, Value, ValueRef, Word, check_size, copy_words};
use crate::failure::Fallible;

#[repr(transparent)]
pub struct List(Word, NotSendOrSync);

impl List {
    /// An empty list of the given list shape, with room for `capacity` items.
    pub fn new(shape: ShapeRef, capacity: usize) -> Fallible<List> {
        let &ShapeKind::List { item, class } = shape.kind() else { unreachable!("{} is not a list", shape.name) };
        check_size("list", capacity, item_bytes(item))?;
        Ok(List::allocate(class, item, capacity))
    }

    pub fn filled(shape: ShapeRef, len: usize, item: ValueRef<'_>) -> Fallible<List> {
        let mut list = List::new(shape, len)?;
        list.item().expect_to_hold(&item.shape());
        if !item.shape().counted.is_empty() {
            (0..len).for_each(|_| item.retain());
        }
        let object = list.unique();
        // SAFETY: there is room for `len` items, each of which has just been counted.
        unsafe {
            (0..len).for_each(|at| {
                copy_words(item.words().as_ptr(), object.items.add(at * item.words().len()), item.words().len())
            })
        };
        object.len = len;
        Ok(list)
    }

    pub fn of_strings(shape: ShapeRef, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Fallible<List> {
        let mut list = List::new(shape, 0)?;
        assert!(matches!(list.item().kind(), ShapeKind::String));
        for text in texts {
            let word = Text::new(text.as_ref())?.into_word();
            // SAFETY: the items are strings, and this one is UTF-8 and given up.
            list.push(unsafe { Value::take(list.item(), &raw const word) })?;
        }
        Ok(list)
    }

    fn allocate(class: ClassRef, item: ShapeRef, capacity: usize) -> List {
        let list = object::allocate(class, object::list_bytes(&item, capacity), false).cast::<ListObject>();
        // SAFETY: there is room for the fields, and the items follow them.
        unsafe {
            (&raw mut (*list).len).write(0);
            (&raw mut (*list).items).write(list.add(1).cast());
            (&raw mut (*list).room).write(capacity);
            (&raw mut (*list).capacity).write(capacity);
        }
        List(list as Word, PhantomData)
    }

    /// # Safety
    /// `word` points to a list.
    #[inline]
    pub unsafe fn borrow(word: &Word) -> &List {
        // SAFETY: `List` is a transparent word.
        unsafe { &*std::ptr::from_ref(word).cast() }
    }

    #[inline]
    pub fn into_word(self) -> Word {
        std::mem::ManuallyDrop::new(self).0
    }

    #[inline]
    fn object(&self) -> &ListObject {
        // SAFETY: we hold the list.
        unsafe { &*(self.0 as *const ListObject) }
    }

    #[inline]
    pub(super) fn item(&self) -> ShapeRef {
        let Body::List { item } = self.object().header.class.body else { unreachable!("not a list") };
        item
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.object().len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where an item is, or would be.
    #[inline]
    pub fn address(&self, index: usize) -> *mut Word {
        self.object().items.wrapping_add(index * self.item().words)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<ValueRef<'_>> {
        // SAFETY: the items below `len` are initialised.
        (index < self.len()).then(|| unsafe { ValueRef::new(self.item(), self.address(index)) })
    }

    pub fn iter(&self) -> impl Iterator<Item = ValueRef<'_>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// A new list of the items in a range, with room for `extra` more.
    fn copy(&self, range: std::ops::Range<usize>, extra: usize) -> List {
        assert!(range.start <= range.end && range.end <= self.len());
        let item = self.item();
        let copy = List::allocate(self.object().header.class, item, range.len() + extra);
        // SAFETY: the range is within this list, and the copy has room for it and becomes a holder of each item.
        unsafe {
            copy.address(0).copy_from_nonoverlapping(self.address(range.start), range.len() * item.words);
            (*(copy.0 as *mut ListObject)).len = range.len();
            object::for_each_child(copy.0, |child| object::retain(child));
        }
        copy
    }

    pub fn slice(&self, range: std::ops::Range<usize>) -> List {
        self.copy(range, 0)
    }

    /// Makes the list ours alone, by copying it if it has other holders.
    #[inline]
    pub fn make_unique(&mut self) {
        // SAFETY: we hold the list.
        if !unsafe { object::is_unique(self.0) } {
            *self = self.copy(0..self.len(), 0);
        }
    }

    #[inline]
    fn unique(&mut self) -> &mut ListObject {
        self.make_unique();
        // SAFETY: nobody else holds the list.
        unsafe { &mut *(self.0 as *mut ListObject) }
    }

    /// Makes the list ours alone, with room for `extra` more items.
    #[inline]
    pub fn reserve(&mut self, extra: usize) -> Fallible<()> {
        // SAFETY: we hold the list.
        if unsafe { object::is_unique(self.0) } && extra <= self.object().room - self.len() {
            return Ok(());
        }
        self.grow(extra)
    }

    #[cold]
    fn grow(&mut self, extra: usize) -> Fallible<()> {
        const LEAST_CAPACITY: usize = 4;
        let (item, len) = (self.item(), self.len());
        let needed = len.saturating_add(extra);
        check_size("list", needed, item_bytes(item))?;
        let capacity = needed.max(2 * len).max(LEAST_CAPACITY).min(MAX_BYTES / item_bytes(item));
        // SAFETY: the items are moved, within an object that is ours alone, only to where it has room.
        unsafe {
            if !object::is_unique(self.0) {
                *self = self.copy(0..len, needed.max(LEAST_CAPACITY).min(capacity) - len);
                return Ok(());
            }
            let list = self.0 as *mut ListObject;
            if (*list).room < (*list).capacity {
                list.add(1).cast::<Word>().copy_from((*list).items, len * item.words);
            }
            let (old, new) = (object::list_bytes(&item, (*list).capacity), object::list_bytes(&item, capacity));
            let list = object::reallocate(list.cast(), old, new).cast::<ListObject>();
            ((*list).items, (*list).room, (*list).capacity) = (list.add(1).cast(), capacity, capacity);
            self.0 = list as Word;
        }
        Ok(())
    }

    /// Keeps the promise that all that a marked list holds is marked.
    #[inline]
    fn share_if_marked(&self, value: ValueRef<'_>) {
        // SAFETY: we hold the list.
        if unsafe { object::is_shared(self.0) } {
            value.share();
        }
    }

    #[inline]
    pub fn push(&mut self, value: Value) -> Fallible<()> {
        self.insert(self.len(), value)
    }

    /// # Panics
    /// If `index` is past the end, or the value is not of the items' type.
    #[inline]
    pub fn insert(&mut self, index: usize, value: Value) -> Fallible<()> {
        let len = self.len();
        assert!(index <= len);
        self.item().expect_to_hold(&value.borrow().shape());
        self.reserve(1)?;
        self.share_if_marked(value.borrow());
        // SAFETY: the list is ours alone, and has room for one more item.
        unsafe {
            if index < len {
                self.address(index + 1).copy_from(self.address(index), (len - index) * self.item().words);
            }
            value.put(self.address(index));
            (*(self.0 as *mut ListObject)).len += 1;
        }
        Ok(())
    }

    pub fn extend(&mut self, other: &List) -> Fallible<()> {
        self.item().expect_to_hold(&other.item());
        self.reserve(other.len())?;
        if !self.item().counted.is_empty() {
            for item in other.iter() {
                item.retain();
                self.share_if_marked(item);
            }
        }
        // SAFETY: the list is ours alone, so it is not `other`, and it has room for the items just retained.
        unsafe { self.address(self.len()).copy_from_nonoverlapping(other.address(0), other.len() * self.item().words) };
        self.unique().len += other.len();
        Ok(())
    }

    /// Closes the gap from the nearer end.
    #[inline]
    pub fn remove(&mut self, index: usize) -> Option<Value> {
        let (item, len) = (self.item(), self.len());
        if index >= len {
            return None;
        }
        let list = self.unique();
        // SAFETY: the list is ours alone, the item is moved out once, and the moves stay within the items.
        unsafe {
            let gap = list.items.add(index * item.words);
            let value = Value::take(item, gap);
            if index < len / 2 {
                list.items.add(item.words).copy_from(list.items, index * item.words);
                list.items = list.items.add(item.words);
                list.room -= 1;
            } else if index + 1 < len {
                gap.copy_from(gap.add(item.words), (len - index - 1) * item.words);
            }
            list.len -= 1;
            Some(value)
        }
    }

    pub fn clear(&mut self) {
        *self = self.copy(0..0, 0);
    }

    /// The words of all the items, which the caller may only rearrange by whole items.
    pub(super) fn words_mut(&mut self) -> &mut [Word] {
        let words = self.item().words;
        let list = self.unique();
        // SAFETY: the list is ours alone, and the items below `len` are initialised.
        unsafe { std::slice::from_raw_parts_mut(list.items, list.len * words) }
    }

    pub fn reverse(&mut self) {
        let stride = self.item().words.max(1);
        let words = self.words_mut();
        words.reverse();
        words.chunks_exact_mut(stride).for_each(<[Word]>::reverse);
    }

    /// Puts the items in the order of `indexes`, which names each of them once.
    pub(super) fn permute(&mut self, indexes: impl Iterator<Item = usize>) {
        let stride = self.item().words;
        let words = self.words_mut();
        let before = words.to_vec();
        for (to, from) in words.chunks_exact_mut(stride.max(1)).zip(indexes) {
            to.copy_from_slice(&before[from * stride..][..stride]);
        }
    }
}

/// An item of no words still counts toward the limit, so that every list has a greatest length.
fn item_bytes(item: ShapeRef) -> usize {
    (item.words * size_of::<Word>()).max(1)
}

impl Clone for List {
    fn clone(&self) -> List {
        // SAFETY: we hold the list.
        unsafe { object::retain(self.0) };
        List(self.0, PhantomData)
    }
}

impl Drop for List {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a `List` is one holder.
        unsafe { object::release(self.0) }
    }
}
