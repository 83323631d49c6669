//! Lists: unboxed items in one allocation, copied on write.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::marker::PhantomData;
use std::ops::Range;

use super::object::{self, Constant};
use super::representation::{ListObject, list_bytes};
use super::shape::{Body, ClassRef};
use super::{MAX_BYTES, NotSendOrSync, ShapeKind, ShapeRef, Value, ValueRef, Word, check_size, copy_words};
use crate::failure::Fallible;

/// One reference to a list object.
#[repr(transparent)]
pub struct List(Word, NotSendOrSync);

impl List {
    /// Returns an empty list of the given list shape, with room for `capacity` items.
    pub fn new(shape: ShapeRef, capacity: usize) -> Fallible<List> {
        let &ShapeKind::List { item, class } = shape.kind() else { unreachable!("{} is not a list", shape.name) };
        check_size("list", capacity, item_bytes(item))?;
        Ok(List::allocate(class, item, capacity))
    }

    pub fn filled(shape: ShapeRef, len: usize, item: ValueRef<'_>) -> Fallible<List> {
        let mut list = List::new(shape, len)?;
        list.item().expect_to_hold(&item.shape());
        if !item.shape().counted.is_empty() {
            for _ in 0..len {
                item.retain();
            }
        }
        let object = list.unique();
        let words = item.words();
        for index in 0..len {
            // SAFETY: the new list has room for `len` items of this width, and each takes one of the added references.
            unsafe { copy_words(words.as_ptr(), object.items.add(index * words.len()), words.len()) };
        }
        object.len = len;
        Ok(list)
    }

    pub fn of_strings(shape: ShapeRef, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Fallible<List> {
        let mut list = List::new(shape, 0)?;
        for text in texts {
            list.push(Value::string(list.item(), text.as_ref())?)?;
        }
        Ok(list)
    }

    pub(super) fn empty_constant(shape: ShapeRef) -> Fallible<Constant> {
        // SAFETY: the list is new, so its only reference is given up here, and it has no item.
        Ok(unsafe { Constant::new(List::new(shape, 0)?.into_word()) })
    }

    fn allocate(class: ClassRef, item: ShapeRef, capacity: usize) -> List {
        let list = object::allocate(class, list_bytes(&item, capacity), false).cast::<ListObject>();
        // SAFETY: the new object has room for these fields, and for `capacity` items directly after them.
        unsafe {
            (&raw mut (*list).len).write(0);
            (&raw mut (*list).items).write(list.add(1).cast());
            (&raw mut (*list).room).write(capacity);
            (&raw mut (*list).capacity).write(capacity);
        }
        List(list as Word, PhantomData)
    }

    /// # Safety
    /// `word` points to a live list, and keeps its reference while it is borrowed.
    #[inline]
    pub unsafe fn borrow(word: &Word) -> &List {
        // SAFETY: `List` is a transparent word, and this word points to a live list for the length of the borrow.
        unsafe { &*std::ptr::from_ref(word).cast() }
    }

    #[inline]
    pub fn into_word(self) -> Word {
        std::mem::ManuallyDrop::new(self).0
    }

    #[inline]
    fn object(&self) -> &ListObject {
        // SAFETY: the reference that `self` owns keeps the object live. A list changes only through a `&mut` to its
        // only reference, which cannot exist while `self` is borrowed.
        unsafe { &*(self.0 as *const ListObject) }
    }

    /// Returns the shape of the items.
    #[inline]
    pub fn item(&self) -> ShapeRef {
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

    /// Returns the address at which an item is, or would be.
    #[inline]
    pub fn address(&self, index: usize) -> *mut Word {
        self.object().items.wrapping_add(index * self.item().words)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<ValueRef<'_>> {
        // SAFETY: the items below `len` are values of the item shape, and do not change while `self` is borrowed.
        (index < self.len()).then(|| unsafe { ValueRef::new(self.item(), self.address(index)) })
    }

    pub fn iter(&self) -> impl Iterator<Item = ValueRef<'_>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// Returns a new list of the items in a range, with room for `extra` more.
    fn copy(&self, range: Range<usize>, extra: usize) -> List {
        assert!(range.start <= range.end && range.end <= self.len());
        let item = self.item();
        let copy = List::allocate(self.object().header.class, item, range.len() + extra);
        // SAFETY: the range is within this list, and the new list has room for it. The new list gets its length only
        // when its items are in place, and then a reference of its own to each object in them.
        unsafe {
            copy.address(0).copy_from_nonoverlapping(self.address(range.start), range.len() * item.words);
            (*(copy.0 as *mut ListObject)).len = range.len();
            object::for_each_child(copy.0, |child| object::retain(child));
        }
        copy
    }

    pub fn slice(&self, range: Range<usize>) -> List {
        self.copy(range, 0)
    }

    /// Drops the items outside a range. A list that has other references is left to them, and only the range is copied.
    ///
    /// # Panics
    /// If the range is not within the list.
    pub fn keep(&mut self, range: Range<usize>) {
        let len = self.len();
        assert!(range.start <= range.end && range.end <= len);
        if range.len() == len {
            return;
        }
        if !self.is_unique() {
            *self = self.slice(range);
            return;
        }
        let item = self.item();
        let list = self.unique();
        // SAFETY: the list is unique and owns its `len` items. Each item outside the range is released once, and is
        // then left outside the list, whose start moves by no more than `len` items and so stays within its room.
        unsafe {
            if !item.counted.is_empty() {
                for index in (0..range.start).chain(range.end..len) {
                    ValueRef::new(item, list.items.add(index * item.words)).release();
                }
            }
            list.items = list.items.add(range.start * item.words);
        }
        list.room -= range.start;
        list.len = range.len();
    }

    #[inline]
    fn is_unique(&self) -> bool {
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { object::is_unique(self.0) }
    }

    /// Copies the list unless this is the only reference to it.
    #[inline]
    pub fn make_unique(&mut self) {
        if !self.is_unique() {
            *self = self.copy(0..self.len(), 0);
        }
    }

    #[inline]
    fn unique(&mut self) -> &mut ListObject {
        self.make_unique();
        // SAFETY: `self` is the only reference to the live object, and stays borrowed mutably.
        unsafe { &mut *(self.0 as *mut ListObject) }
    }

    /// Makes the list unique, with room for `extra` more items.
    #[inline]
    pub fn reserve(&mut self, extra: usize) -> Fallible<()> {
        if self.is_unique() && extra <= self.object().room - self.len() {
            return Ok(());
        }
        self.grow(extra)
    }

    /// Makes the list unique, with room for at least `extra` more items, all of it behind the last.
    #[cold]
    fn grow(&mut self, extra: usize) -> Fallible<()> {
        const LEAST_CAPACITY: usize = 4;
        let item = self.item();
        let len = self.len();
        let needed = len.saturating_add(extra);
        check_size("list", needed, item_bytes(item))?;
        let capacity = needed.max(2 * len).max(LEAST_CAPACITY).min(MAX_BYTES / item_bytes(item));
        // SAFETY: the object is changed only if `self` is its only reference. Its items first move to the start of its
        // room, so they survive the reallocation, for which `old` is its true size and `capacity` is at least `len`.
        unsafe {
            if !object::is_unique(self.0) {
                *self = self.copy(0..len, needed.max(LEAST_CAPACITY).min(capacity) - len);
                return Ok(());
            }
            let list = self.0 as *mut ListObject;
            if (*list).room < (*list).capacity {
                list.add(1).cast::<Word>().copy_from((*list).items, len * item.words);
            }
            let old = list_bytes(&item, (*list).capacity);
            let list = object::reallocate(list.cast(), old, list_bytes(&item, capacity)).cast::<ListObject>();
            (*list).items = list.add(1).cast();
            (*list).room = capacity;
            (*list).capacity = capacity;
            self.0 = list as Word;
        }
        Ok(())
    }

    /// Marks a value that is about to be stored, since all that a marked list reaches must be marked.
    #[inline]
    fn share_if_marked(&self, value: ValueRef<'_>) {
        // SAFETY: the reference that `self` owns keeps the object live.
        if unsafe { object::is_shared(self.0) } {
            value.share();
        }
    }

    #[inline]
    pub fn push(&mut self, value: Value) -> Fallible<()> {
        self.insert_moving_tail(self.len(), value)
    }

    /// Adds an item, and opens the gap for it toward the nearer end.
    ///
    /// # Panics
    /// If `index` is past the end, or the value is not of the items' type.
    #[inline]
    pub fn insert(&mut self, index: usize, value: Value) -> Fallible<()> {
        if index < self.len() / 2 {
            self.insert_moving_head(index, value)
        } else {
            self.insert_moving_tail(index, value)
        }
    }

    fn insert_moving_head(&mut self, index: usize, value: Value) -> Fallible<()> {
        let item = self.item();
        assert!(index <= self.len());
        item.expect_to_hold(&value.borrow().shape());
        if !self.is_unique() || self.object().room == self.object().capacity {
            self.make_room_in_front()?;
        }
        self.share_if_marked(value.borrow());
        let list = self.unique();
        // SAFETY: the list is unique, and its room is less than its capacity, so one more item fits before the first.
        // The index is at most `len`, and the value is as wide as an item.
        unsafe {
            let start = list.items.sub(item.words);
            start.copy_from(list.items, index * item.words);
            value.put(start.add(index * item.words));
            list.items = start;
        }
        list.room += 1;
        list.len += 1;
        Ok(())
    }

    /// Makes the list unique, and moves its items to the middle of a room of twice their number. Both ends get a share
    /// of that room, or insertions at alternate ends would move the items each time.
    #[cold]
    fn make_room_in_front(&mut self) -> Fallible<()> {
        self.grow(1)?;
        let words = self.item().words;
        let list = self.unique();
        let front = (list.room - list.len).div_ceil(2);
        // SAFETY: the list is unique, and has room for `front` more items behind its last, so all can move that far.
        unsafe {
            let start = list.items.add(front * words);
            start.copy_from(list.items, list.len * words);
            list.items = start;
        }
        list.room -= front;
        Ok(())
    }

    #[inline]
    fn insert_moving_tail(&mut self, index: usize, value: Value) -> Fallible<()> {
        let len = self.len();
        assert!(index <= len);
        self.item().expect_to_hold(&value.borrow().shape());
        self.reserve(1)?;
        self.share_if_marked(value.borrow());
        // SAFETY: `reserve` has made the list unique, with room for one more item. The index is at most `len`, and the
        // value is as wide as an item.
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
        // SAFETY: `reserve` has made the list unique, so it is not `other`, and has made room for the items of `other`.
        // The copies take the references that were just added.
        unsafe { self.address(self.len()).copy_from_nonoverlapping(other.address(0), other.len() * self.item().words) };
        self.unique().len += other.len();
        Ok(())
    }

    /// Removes an item, and closes the gap from the nearer end.
    #[inline]
    pub fn remove(&mut self, index: usize) -> Option<Value> {
        let item = self.item();
        let len = self.len();
        if index >= len {
            return None;
        }
        let list = self.unique();
        // SAFETY: the list is unique, and the index is below `len`. The item is moved out once, and its words are then
        // overwritten or left outside the list. Both moves stay within the initialised items.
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

    /// Returns the words of all the items, which the caller may only rearrange by whole items.
    pub(super) fn words_mut(&mut self) -> &mut [Word] {
        let words = self.item().words;
        let list = self.unique();
        // SAFETY: the list is unique and stays borrowed mutably, and its `len` items are initialised.
        unsafe { std::slice::from_raw_parts_mut(list.items, list.len * words) }
    }

    pub fn reverse(&mut self) {
        let stride = self.item().words.max(1);
        let words = self.words_mut();
        words.reverse();
        for item in words.chunks_exact_mut(stride) {
            item.reverse();
        }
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

impl Value {
    /// # Panics
    /// If the list is not of this shape.
    pub fn list(shape: ShapeRef, list: List) -> Value {
        assert!(matches!(shape.kind(), &ShapeKind::List { item, .. } if item == list.item()));
        // SAFETY: a value of this shape is one list of these items, and the list's reference moves into the value.
        unsafe { Value::take(shape, &list.into_word()) }
    }
}

/// Returns what an item counts toward the limit. An item of no words counts too, so that every list has a greatest
/// length.
fn item_bytes(item: ShapeRef) -> usize {
    (item.words * size_of::<Word>()).max(1)
}

impl Clone for List {
    fn clone(&self) -> List {
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { object::retain(self.0) };
        List(self.0, PhantomData)
    }
}

impl Drop for List {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a `List` owns one reference, and is not used after its drop.
        unsafe { object::release(self.0) }
    }
}
