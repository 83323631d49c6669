//! A value on its way to another task: marked as shared, and two words wide whatever its type.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use super::{NotSendOrSync, ShapeRef, Value, ValueRef, Word, copy_words};

pub struct SharedValue {
    shape: ShapeRef,
    /// The value itself if it fits in one word, or else the address of a boxed slice of its words.
    word: Word,
    _not_send: NotSendOrSync,
}

impl SharedValue {
    #[inline(always)]
    pub fn new(value: Value) -> SharedValue {
        let shape = value.borrow().shape();
        // SAFETY: `fill` passes room for a value of this shape, and `put` moves such a value into it.
        unsafe { SharedValue::fill(shape, |words| value.put(words)) }
    }

    /// Moves a value out of raw words.
    ///
    /// # Safety
    /// `words` points to a value of this shape, which the caller owns and gives up.
    #[inline(always)]
    pub unsafe fn take(shape: ShapeRef, words: *const Word) -> SharedValue {
        /// # Safety
        /// `words` points to a value of this shape, which the caller owns and gives up.
        #[inline(never)]
        unsafe fn take_any(shape: ShapeRef, words: *const Word) -> Word {
            // SAFETY: `fill` passes new room for `shape.words` words, and the copy moves the caller's value into it.
            ManuallyDrop::new(unsafe { SharedValue::fill(shape, |to| copy_words(words, to, shape.words)) }).word
        }
        let is_number = shape.words == 1 && shape.counted.is_empty();
        // SAFETY: `words` points to a value of this shape that the caller gives up, and a number is one word of it.
        let word = unsafe { if is_number { *words } else { take_any(shape, words) } };
        SharedValue { shape, word, _not_send: PhantomData }
    }

    /// # Safety
    /// `write` moves a value of this shape to the address that it is passed, which has room for one.
    #[inline(always)]
    unsafe fn fill(shape: ShapeRef, write: impl FnOnce(*mut Word)) -> SharedValue {
        let mut word = 0;
        if shape.words <= 1 {
            write(&raw mut word);
        } else {
            let words = Box::into_raw(Box::<[Word]>::new_uninit_slice(shape.words)).cast::<Word>();
            write(words);
            word = words as Word;
        }
        let shared = SharedValue { shape, word, _not_send: PhantomData };
        if !shape.counted.is_empty() {
            shared.borrow().share();
        }
        shared
    }

    #[inline(always)]
    pub fn borrow(&self) -> ValueRef<'_> {
        let words = if self.shape.words <= 1 { &raw const self.word } else { self.word as *const Word };
        // SAFETY: `fill` put a value of this shape at that address, and `self` owns it and never changes it.
        unsafe { ValueRef::new(self.shape, words) }
    }

    /// Moves the value into raw words, without releasing what was there.
    ///
    /// # Safety
    /// `to` is valid for writing as many words as the value's shape has.
    #[inline(always)]
    pub unsafe fn put(self, to: *mut Word) {
        /// # Safety
        /// `to` is valid for writing as many words as the value's shape has.
        #[inline(never)]
        unsafe fn put_any(shared: ManuallyDrop<SharedValue>, to: *mut Word) {
            // SAFETY: `to` has room for the words and cannot overlap them, since `shared` owns them. The box is freed
            // after the copy, and `shared` is neither used nor dropped afterwards.
            unsafe {
                copy_words(shared.borrow().words().as_ptr(), to, shared.shape.words);
                shared.free_box();
            }
        }
        let shared = ManuallyDrop::new(self);
        // SAFETY: `to` has room for the value's words, and a value of one word is `word` itself.
        unsafe { if shared.shape.words == 1 { to.write(shared.word) } else { put_any(shared, to) } }
    }

    #[inline(always)]
    pub fn into_value(self) -> Value {
        let shared = ManuallyDrop::new(self);
        // SAFETY: the references move into the new value, since `shared` is not dropped. The box is freed after its
        // words have been copied, and is not used afterwards.
        unsafe {
            let value = Value::take(shared.shape, shared.borrow().words().as_ptr());
            shared.free_box();
            value
        }
    }

    /// # Safety
    /// `self` is neither used nor dropped afterwards.
    #[inline(always)]
    unsafe fn free_box(&self) {
        if self.shape.words > 1 {
            // SAFETY: `fill` made this box with this length, and it is freed once because `self` is not used again.
            drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(self.word as *mut Word, self.shape.words)) });
        }
    }
}

impl Clone for SharedValue {
    #[inline]
    fn clone(&self) -> SharedValue {
        self.borrow().retain();
        // SAFETY: the words are a value of this shape, and the copy takes the references that were just added.
        unsafe { SharedValue::take(self.shape, self.borrow().words().as_ptr()) }
    }
}

impl Drop for SharedValue {
    fn drop(&mut self) {
        // SAFETY: a `SharedValue` owns its references and its box, and neither is used after its drop.
        unsafe {
            self.borrow().release();
            self.free_box();
        }
    }
}
