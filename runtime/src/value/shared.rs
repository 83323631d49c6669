//! A value on its way to another task: marked as shared, and two words wide whatever its type.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use super::{NotSendOrSync, ShapeRef, Value, ValueRef, Word, copy_words};

pub struct SharedValue {
    shape: ShapeRef,
    /// The value itself if it fits, or else the address of a boxed slice of its words.
    word: Word,
    _not_send: NotSendOrSync,
}

impl SharedValue {
    #[inline(always)]
    pub fn new(value: Value) -> SharedValue {
        let shape = value.borrow().shape();
        // SAFETY: `put` moves a value of this shape into room for it.
        unsafe { SharedValue::fill(shape, |words| value.put(words)) }
    }

    /// Moves a value out of raw words.
    ///
    /// # Safety
    /// `words` points to a value of this shape, which the caller holds and gives up.
    #[inline(always)]
    pub unsafe fn take(shape: ShapeRef, words: *const Word) -> SharedValue {
        /// # Safety
        /// As above.
        #[inline(never)]
        unsafe fn take_any(shape: ShapeRef, words: *const Word) -> Word {
            // SAFETY: by the contract.
            ManuallyDrop::new(unsafe { SharedValue::fill(shape, |to| copy_words(words, to, shape.words)) }).word
        }
        let is_number = shape.words == 1 && shape.counted.is_empty();
        // SAFETY: by the contract.
        SharedValue {
            shape,
            word: unsafe { if is_number { *words } else { take_any(shape, words) } },
            _not_send: PhantomData,
        }
    }

    /// # Safety
    /// `write` moves a value of this shape to the address that it is given.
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
        // SAFETY: that is where `fill` put the value, which we hold.
        unsafe { ValueRef::new(self.shape, words) }
    }

    /// Moves the value into raw words, without releasing what was there.
    ///
    /// # Safety
    /// `to` has room for it.
    #[inline(always)]
    pub unsafe fn put(self, to: *mut Word) {
        /// # Safety
        /// As above.
        #[inline(never)]
        unsafe fn put_any(shared: ManuallyDrop<SharedValue>, to: *mut Word) {
            // SAFETY: by the contract; and the parcel is not used again.
            unsafe {
                copy_words(shared.borrow().words().as_ptr(), to, shared.shape.words);
                shared.free_box();
            }
        }
        let shared = ManuallyDrop::new(self);
        // SAFETY: by the contract.
        unsafe { if shared.shape.words == 1 { to.write(shared.word) } else { put_any(shared, to) } }
    }

    #[inline(always)]
    pub fn into_value(self) -> Value {
        let shared = ManuallyDrop::new(self);
        // SAFETY: the value moves out, and the parcel is not used again.
        unsafe {
            let value = Value::take(shared.shape, shared.borrow().words().as_ptr());
            shared.free_box();
            value
        }
    }

    /// # Safety
    /// The parcel is not used again.
    #[inline(always)]
    unsafe fn free_box(&self) {
        if self.shape.words > 1 {
            // SAFETY: `fill` made this box, with this length.
            drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(self.word as *mut Word, self.shape.words)) });
        }
    }
}

impl Clone for SharedValue {
    #[inline]
    fn clone(&self) -> SharedValue {
        self.borrow().retain();
        // SAFETY: the new holder was just counted.
        unsafe { SharedValue::take(self.shape, self.borrow().words().as_ptr()) }
    }
}

impl Drop for SharedValue {
    fn drop(&mut self) {
        // SAFETY: a parcel is one holder, and this is its end.
        unsafe {
            self.borrow().release();
            self.free_box();
        }
    }
}
