//! Makes whole lists at once. A new list is known to be unique and unmarked, so its items need no test of either.

use std::mem::MaybeUninit;
use std::slice;

use super::{List, checked_parts, put_item};
use crate::failure::Fallible;
use crate::value::representation::{ListObject, list_bytes};
use crate::value::{ShapeKind, ShapeRef, Text, Value, ValueRef, Word, copy_words, object};

impl List {
    pub fn filled(shape: ShapeRef, len: usize, value: ValueRef<'_>) -> Fallible<List> {
        let (class, item) = checked_parts(shape, len)?;
        item.expect_to_hold(&value.shape());
        if !item.counted.is_empty() && value.words().iter().any(|&word| object::is_object(word)) {
            for _ in 0..len {
                value.retain();
            }
        }
        let bytes = list_bytes(&item, len);
        let is_zero = value.words().iter().all(|&word| word == 0);
        let block = if is_zero { object::allocate_zeroed(class, bytes) } else { object::allocate(class, bytes, false) };
        // SAFETY: the new list has room for `len` items of this type, and each takes one of the added references. The
        // list gets its length only when they are all in place.
        unsafe {
            let list = List::initialise(block, len);
            let items = list.object().items;
            match value.words() {
                _ if is_zero => {}
                _ if item.is_bool() => items.write_bytes(1, len),
                &[word] => slice::from_raw_parts_mut(items.cast(), len).fill(MaybeUninit::new(word)),
                words => {
                    for index in 0..len {
                        copy_words(words.as_ptr(), items.cast::<Word>().add(index * words.len()), words.len());
                    }
                }
            }
            (*(list.0 as *mut ListObject)).len = len;
            Ok(list)
        }
    }

    /// Returns a list of the values, which starts with room for `expected` of them.
    ///
    /// # Panics
    /// If a value is not of the items' type.
    #[inline(always)]
    pub fn of_values(shape: ShapeRef, expected: usize, values: impl IntoIterator<Item = Value>) -> Fallible<List> {
        let mut list = List::new(shape, expected)?;
        let item = list.item();
        let size = item.item_bytes();
        for value in values {
            item.expect_to_hold(&value.borrow().shape());
            list.make_room_in_new()?;
            // SAFETY: the list is new and has room for one more item, and the value is of the items' type.
            unsafe {
                let list = &mut *(list.0 as *mut ListObject);
                put_item(value, list.items.add(list.len * size));
                list.len += 1;
            }
        }
        Ok(list)
    }

    pub fn of_strings(shape: ShapeRef, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Fallible<List> {
        const LIKELY_ITEMS: usize = 8;
        List::of_counted_strings(shape, LIKELY_ITEMS, texts)
    }

    /// Does what [`List::of_strings`] does, and starts with room for `expected` items.
    #[inline]
    pub fn of_counted_strings(
        shape: ShapeRef,
        expected: usize,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Fallible<List> {
        let mut list = List::new(shape, expected)?;
        assert!(matches!(list.item().kind(), ShapeKind::String));
        for text in texts {
            list.make_room_in_new()?;
            let word = Text::new(text.as_ref())?.into_word();
            // SAFETY: the list is new and has room, and its items are strings, as this text of UTF-8 is.
            unsafe { list.push_word(word) };
        }
        Ok(list)
    }

    /// Returns a `List<int>`, which starts with room for `expected` items.
    #[inline]
    pub fn of_ints(shape: ShapeRef, expected: usize, ints: impl IntoIterator<Item = i64>) -> Fallible<List> {
        let mut list = List::new(shape, expected)?;
        assert!(matches!(list.item().kind(), ShapeKind::Int));
        for int in ints {
            list.make_room_in_new()?;
            // SAFETY: the list is new and has room, and its items are ints.
            unsafe { list.push_word(int as Word) };
        }
        Ok(list)
    }

    /// Makes room for one more item in a list that is known to have no other reference.
    #[inline(always)]
    fn make_room_in_new(&mut self) -> Fallible<()> {
        if self.len() == self.object().room { self.grow(1) } else { Ok(()) }
    }

    /// # Safety
    /// The list is unique and unmarked, and has room. Its items are one word each, and the caller gives up this one.
    #[inline(always)]
    unsafe fn push_word(&mut self, word: Word) {
        // SAFETY: nothing else refers to the list, and it has room for one more word behind its last item.
        unsafe {
            let list = &mut *(self.0 as *mut ListObject);
            list.items.cast::<Word>().add(list.len).write(word);
            list.len += 1;
        }
    }
}
