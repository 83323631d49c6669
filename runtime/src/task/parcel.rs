//! A value on its way to another task: marked as shared, and two words wide whatever its type.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use crate::value::{NotAtomic, Shape, Value, ValueRef, Word, copy_words};

pub struct Parcel {
    shape: &'static Shape,
    /// The value itself if it fits, or else the address of a boxed slice of its words.
    word: Word,
    counts: NotAtomic,
}

impl Parcel {
    #[inline(always)]
    pub fn new(value: Value) -> Parcel {
        let shape = value.borrow().shape();
        // SAFETY: `put` moves a value of this shape into room for it.
        unsafe { Parcel::fill(shape, |words| value.put(words)) }
    }

    /// Moves a value out of raw words.
    ///
    /// # Safety
    /// `words` points to a value of this shape, which the caller holds and gives up.
    #[inline(always)]
    pub unsafe fn take(shape: &'static Shape, words: *const Word) -> Parcel {
        /// # Safety
        /// As above.
        #[inline(never)]
        unsafe fn take_any(shape: &'static Shape, words: *const Word) -> Word {
            // SAFETY: by the contract.
            ManuallyDrop::new(unsafe { Parcel::fill(shape, |to| copy_words(words, to, shape.words)) }).word
        }
        let is_number = shape.words == 1 && shape.counted.is_empty();
        // SAFETY: by the contract.
        Parcel { shape, word: unsafe { if is_number { *words } else { take_any(shape, words) } }, counts: PhantomData }
    }

    /// # Safety
    /// `write` moves a value of this shape to the address that it is given.
    #[inline(always)]
    unsafe fn fill(shape: &'static Shape, write: impl FnOnce(*mut Word)) -> Parcel {
        let mut word = 0;
        if shape.words <= 1 {
            write(&raw mut word);
        } else {
            let words = Box::into_raw(Box::<[Word]>::new_uninit_slice(shape.words)).cast::<Word>();
            write(words);
            word = words as Word;
        }
        let parcel = Parcel { shape, word, counts: PhantomData };
        if !shape.counted.is_empty() {
            parcel.borrow().share();
        }
        parcel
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
        unsafe fn put_any(parcel: ManuallyDrop<Parcel>, to: *mut Word) {
            // SAFETY: by the contract; and the parcel is not used again.
            unsafe {
                copy_words(parcel.borrow().words().as_ptr(), to, parcel.shape.words);
                parcel.free_box();
            }
        }
        let parcel = ManuallyDrop::new(self);
        // SAFETY: by the contract.
        unsafe { if parcel.shape.words == 1 { to.write(parcel.word) } else { put_any(parcel, to) } }
    }

    #[inline(always)]
    pub fn open(self) -> Value {
        let parcel = ManuallyDrop::new(self);
        // SAFETY: the value moves out, and the parcel is not used again.
        unsafe {
            let value = Value::take(parcel.shape, parcel.borrow().words().as_ptr());
            parcel.free_box();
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

impl Clone for Parcel {
    #[inline]
    fn clone(&self) -> Parcel {
        self.borrow().retain();
        // SAFETY: the new holder was just counted.
        unsafe { Parcel::take(self.shape, self.borrow().words().as_ptr()) }
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        // SAFETY: a parcel is one holder, and this is its end.
        unsafe {
            self.borrow().release();
            self.free_box();
        }
    }
}
