//! Lists: unboxed items in one allocation, copied on write. A `bool` takes one byte.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

mod build;

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use super::object::{self, Constant};
use super::representation::{Header, ListObject, list_bytes};
use super::saved::{self, Change};
use super::shape::{Body, ClassRef};
use super::{MAX_BYTES, NotSendOrSync, ShapeKind, ShapeRef, Text, Value, ValueRef, Word, check_size};
use crate::failure::Fallible;

/// One reference to a list object.
#[repr(transparent)]
pub struct List(Word, NotSendOrSync);

impl List {
    /// Returns an empty list of the given list shape, with room for `capacity` items.
    #[inline(always)]
    pub fn new(shape: ShapeRef, capacity: usize) -> Fallible<List> {
        let (class, item) = checked_parts(shape, capacity)?;
        Ok(List::allocate(class, item, capacity))
    }

    pub(super) fn empty_constant(shape: ShapeRef) -> Fallible<Constant> {
        // SAFETY: the list is new, so its only reference is given up here, and it has no item.
        Ok(unsafe { Constant::new(List::new(shape, 0)?.into_word()) })
    }

    #[inline]
    fn allocate(class: ClassRef, item: ShapeRef, capacity: usize) -> List {
        // SAFETY: the object is new, and has the size of a list of this capacity.
        unsafe { List::initialise(object::allocate(class, list_bytes(&item, capacity), false), capacity) }
    }

    /// # Safety
    /// The object is new, and has the class and the size of a list with room for `capacity` items.
    #[inline(always)]
    unsafe fn initialise(header: *mut Header, capacity: usize) -> List {
        let list = header.cast::<ListObject>();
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

    /// Returns the address at which an item is, or would be. A `bool` is one byte there, and any other item is its words.
    #[inline]
    pub fn address(&self, index: usize) -> *mut u8 {
        self.object().items.wrapping_add(index * self.item().item_bytes())
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<ValueRef<'_>> {
        // SAFETY: the items below `len` are values of the item shape, and do not change while `self` is borrowed.
        (index < self.len()).then(|| unsafe { item_at(self.item(), self.address(index)) })
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = ValueRef<'_>> {
        let item = self.item();
        let (items, size) = (self.object().items, item.item_bytes());
        // SAFETY: the items below `len` are values of the item shape, and do not change while `self` is borrowed.
        (0..self.len()).map(move |index| unsafe { item_at(item, items.add(index * size)) })
    }

    /// Returns the bytes of all the items.
    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the `len` items are initialised, and do not change while `self` is borrowed.
        unsafe { slice::from_raw_parts(self.object().items, self.len() * self.item().item_bytes()) }
    }

    /// Returns the words of all the items.
    ///
    /// # Panics
    /// If the items are bools.
    #[inline]
    pub(super) fn words(&self) -> &[Word] {
        assert!(!self.item().is_bool());
        // SAFETY: the `len` items are initialised and aligned words, and do not change while `self` is borrowed.
        unsafe { slice::from_raw_parts(self.object().items.cast(), self.len() * self.item().words) }
    }

    /// Returns the items if they are strings.
    #[inline]
    pub(super) fn strings(&self) -> Option<&[Text]> {
        // SAFETY: a string is one `Text`, and the `len` items do not change while `self` is borrowed.
        let texts = || unsafe { slice::from_raw_parts(self.object().items.cast(), self.len()) };
        matches!(self.item().kind(), ShapeKind::String).then(texts)
    }

    /// Returns a new list of the items in a range, with room for `extra` more.
    fn copy(&self, range: Range<usize>, extra: usize) -> List {
        assert!(range.start <= range.end && range.end <= self.len());
        let item = self.item();
        let copy = List::allocate(self.object().header.class, item, range.len() + extra);
        // SAFETY: the range is within this list, and the new list has room for it. The new list gets its length only
        // when its items are in place, and then a reference of its own to each object in them.
        unsafe {
            copy.address(0).copy_from_nonoverlapping(self.address(range.start), range.len() * item.item_bytes());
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
        if !self.may_change(Change::Shift(range.start as i64)) {
            *self = self.slice(range);
            return;
        }
        let item = self.item();
        let list = self.unique(Change::Noted);
        // SAFETY: the list is unique and owns its `len` items. Each item outside the range is released once, and is
        // then left outside the list, whose start moves by no more than `len` items and so stays within its room.
        unsafe {
            if !item.counted.is_empty() {
                for index in (0..range.start).chain(range.end..len) {
                    item_at(item, list.items.add(index * item.item_bytes())).release();
                }
            }
            list.items = list.items.add(range.start * item.item_bytes());
        }
        list.room -= range.start;
        list.len = range.len();
    }

    #[inline]
    fn is_unique(&self) -> bool {
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { object::is_unique(self.0) }
    }

    /// Returns whether this is the only reference to the list. If so, a durable run is told of the change.
    #[inline]
    fn may_change(&self, change: Change) -> bool {
        // SAFETY: the reference that `self` owns keeps the object live.
        self.is_unique() || unsafe { saved::claim(self.0, change) }
    }

    /// Tells a durable run of a write to an item that compiled code is about to make. The item may be one past the end.
    #[inline]
    pub fn note_write(&self, index: usize) {
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { saved::note(self.0, || Change::Item(index.min(self.len()))) }
    }

    /// Copies the list unless this is the only reference to it.
    #[inline]
    pub fn make_unique(&mut self) {
        self.unique(Change::Noted);
    }

    #[inline]
    fn unique(&mut self, change: Change) -> &mut ListObject {
        if !self.may_change(change) {
            *self = self.copy(0..self.len(), 0);
        }
        // SAFETY: `self` is the only reference to the live object, and stays borrowed mutably.
        unsafe { &mut *(self.0 as *mut ListObject) }
    }

    /// Makes the list unique, with room for `extra` more items.
    #[inline]
    pub fn reserve(&mut self, extra: usize) -> Fallible<()> {
        if self.may_change(Change::From(self.len())) && extra <= self.object().room - self.len() {
            return Ok(());
        }
        self.grow(extra)
    }

    /// Makes the list unique, with room for at least `extra` more items, all of it behind the last.
    #[inline(never)]
    fn grow(&mut self, extra: usize) -> Fallible<()> {
        let item = self.item();
        let least = if item.is_bool() { 16 } else { 4 };
        let len = self.len();
        let needed = len.saturating_add(extra);
        check_size("list", needed, charged_bytes(item))?;
        let capacity = needed.max(2 * len).max(least).min(MAX_BYTES / charged_bytes(item));
        // SAFETY: the object is changed only if `self` is its only reference. Its items first move to the start of its
        // room, so they survive the reallocation, for which `old` is its true size and `capacity` is at least `len`.
        unsafe {
            if !self.may_change(Change::Noted) {
                *self = self.copy(0..len, needed.max(least).min(capacity) - len);
                return Ok(());
            }
            let list = self.0 as *mut ListObject;
            if (*list).room < (*list).capacity {
                list.add(1).cast::<u8>().copy_from((*list).items, len * item.item_bytes());
            }
            let old = list_bytes(&item, (*list).capacity);
            let list = object::reallocate(list.cast(), old, list_bytes(&item, capacity)).cast::<ListObject>();
            (*list).items = list.add(1).cast();
            (*list).room = capacity;
            (*list).capacity = capacity;
            self.0 = list as Word;
            saved::note_move(self.0);
        }
        Ok(())
    }

    /// Marks a value that is being stored, since all that a marked list reaches must be marked.
    #[inline]
    fn share_if_marked(&self, value: ValueRef<'_>) {
        // SAFETY: the reference that `self` owns keeps the object live.
        if unsafe { object::is_shared(self.0) } {
            value.share();
        }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value) -> Fallible<()> {
        self.item().expect_to_hold(&value.borrow().shape());
        self.reserve(1)?;
        // SAFETY: `reserve` has made the list unique, with room for one more item, and the value is of the items' type.
        unsafe {
            let address = self.address(self.len());
            put_item(value, address);
            self.share_if_marked(item_at(self.item(), address));
            (*(self.0 as *mut ListObject)).len += 1;
        }
        Ok(())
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
        if !self.may_change(Change::Noted) || self.object().room == self.object().capacity {
            self.make_room_in_front()?;
        }
        self.share_if_marked(value.borrow());
        let list = self.unique(if index == 0 { Change::Shift(-1) } else { Change::From(0) });
        // SAFETY: the list is unique, and its room is less than its capacity, so one more item fits before the first.
        // The index is at most `len`, and the value is as wide as an item.
        unsafe {
            let size = item.item_bytes();
            let start = list.items.sub(size);
            start.copy_from(list.items, index * size);
            put_item(value, start.add(index * size));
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
        let size = self.item().item_bytes();
        let list = self.unique(Change::Noted);
        let front = (list.room - list.len).div_ceil(2);
        // SAFETY: the list is unique, and has room for `front` more items behind its last, so all can move that far.
        unsafe {
            let start = list.items.add(front * size);
            start.copy_from(list.items, list.len * size);
            list.items = start;
        }
        list.room -= front;
        Ok(())
    }

    fn insert_moving_tail(&mut self, index: usize, value: Value) -> Fallible<()> {
        let len = self.len();
        assert!(index <= len);
        self.item().expect_to_hold(&value.borrow().shape());
        self.reserve(1)?;
        self.unique(Change::From(index));
        self.share_if_marked(value.borrow());
        // SAFETY: `reserve` has made the list unique, with room for one more item. The index is at most `len`, and the
        // value is as wide as an item.
        unsafe {
            if index < len {
                self.address(index + 1).copy_from(self.address(index), (len - index) * self.item().item_bytes());
            }
            put_item(value, self.address(index));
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
        unsafe { self.address(self.len()).copy_from_nonoverlapping(other.address(0), other.bytes().len()) };
        self.unique(Change::Noted).len += other.len();
        Ok(())
    }

    /// Removes an item, and closes the gap from the nearer end.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) -> Option<Value> {
        let item = self.item();
        let len = self.len();
        if index >= len {
            return None;
        }
        let list = self.unique(if index == 0 { Change::Shift(1) } else { Change::From(index) });
        // SAFETY: the list is unique, and the index is below `len`. The item is moved out once, and its words are then
        // overwritten or left outside the list. Both moves stay within the initialised items.
        unsafe {
            let size = item.item_bytes();
            let gap = list.items.add(index * size);
            let value = Value::take(item, item_at(item, gap).words().as_ptr());
            if index < len / 2 {
                if index > 0 {
                    list.items.add(size).copy_from(list.items, index * size);
                }
                list.items = list.items.add(size);
                list.room -= 1;
            } else if index + 1 < len {
                gap.copy_from(gap.add(size), (len - index - 1) * size);
            }
            list.len -= 1;
            Some(value)
        }
    }

    /// Drops the items. A short list keeps its room, since it is likely to be filled again.
    pub fn clear(&mut self) {
        const MOST_KEPT_BYTES: usize = 4096;
        // Items that are not flat may hold handles, which are freed in the order in which a dropped list frees them.
        let item = self.item();
        if !self.is_unique() || list_bytes(&item, self.object().capacity) > MOST_KEPT_BYTES || item.flat().is_none() {
            *self = self.copy(0..0, 0);
            return;
        }
        self.keep(0..0);
        let start = (self.0 as *mut ListObject).wrapping_add(1).cast();
        let list = self.unique(Change::Noted);
        list.items = start;
        list.room = list.capacity;
    }

    /// Returns the bytes of all the items, which the caller may only rearrange by whole items.
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        let size = self.item().item_bytes();
        let list = self.unique(Change::From(0));
        // SAFETY: the list is unique and stays borrowed mutably, and its `len` items are initialised.
        unsafe { slice::from_raw_parts_mut(list.items, list.len * size) }
    }

    /// Returns the words of all the items. The caller must leave them the same items, in any order.
    ///
    /// # Panics
    /// If the items are bools.
    #[inline]
    pub(super) fn words_mut(&mut self) -> &mut [Word] {
        let item = self.item();
        assert!(!item.is_bool());
        let list = self.unique(Change::From(0));
        // SAFETY: the list is unique and stays borrowed mutably, and its `len` items are initialised and aligned words.
        unsafe { slice::from_raw_parts_mut(list.items.cast(), list.len * item.words) }
    }

    pub fn reverse(&mut self) {
        if self.item().is_bool() {
            return self.bytes_mut().reverse();
        }
        let stride = self.item().words;
        let words = self.words_mut();
        words.reverse();
        if stride > 1 {
            for item in words.chunks_exact_mut(stride) {
                item.reverse();
            }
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
#[inline]
fn charged_bytes(item: ShapeRef) -> usize {
    item.item_bytes().max(1)
}

/// Returns the class and the item shape of a list shape, unless that many items would pass the limit.
#[inline(always)]
fn checked_parts(shape: ShapeRef, len: usize) -> Fallible<(ClassRef, ShapeRef)> {
    let &ShapeKind::List { item, class } = shape.kind() else { unreachable!("{} is not a list", shape.name) };
    check_size("list", len, charged_bytes(item))?;
    Ok((class, item))
}

/// # Safety
/// `address` points to a list's item of this shape, which stays unchanged for `'a`.
#[inline(always)]
unsafe fn item_at<'a>(item: ShapeRef, address: *const u8) -> ValueRef<'a> {
    static BOOLS: [Word; 2] = [0, 1];
    // SAFETY: a bool is one byte, for which a static word stands in. Any other item is the words of a value.
    unsafe { ValueRef::new(item, if item.is_bool() { &BOOLS[usize::from(*address != 0)] } else { address.cast() }) }
}

/// Moves a value into a list.
///
/// # Safety
/// `address` is room for a list's item of the value's type.
#[inline(always)]
unsafe fn put_item(value: Value, address: *mut u8) {
    // SAFETY: the room is one byte for a bool, and the aligned words of a value for any other type.
    unsafe {
        if let Some(byte) = value.as_bool_byte() {
            address.write(byte);
        } else {
            value.put(address.cast());
        }
    }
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
