//! Values of any type, owned or borrowed, together with their shapes: the safe face of raw words.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use super::{Aggregate, Form, NotSendOrSync, Shape, ShapeKind, ShapeRef, Variant, Word, object, record};

#[derive(Clone, Copy)]
pub struct ValueRef<'a> {
    shape: ShapeRef,
    words: &'a [Word],
    _not_send: NotSendOrSync,
}

pub struct Value {
    shape: ShapeRef,
    words: SmallVec<[Word; 2]>,
    _not_send: NotSendOrSync,
}

impl<'a> ValueRef<'a> {
    /// # Safety
    /// `words` points to a value of this shape, or to a placeholder, that somebody holds unchanged for `'a`.
    #[inline]
    pub unsafe fn new(shape: ShapeRef, words: *const Word) -> ValueRef<'a> {
        // SAFETY: by the contract.
        ValueRef { shape, words: unsafe { std::slice::from_raw_parts(words, shape.words) }, _not_send: PhantomData }
    }

    #[inline]
    pub fn shape(self) -> ShapeRef {
        self.shape
    }

    #[inline]
    pub fn kind(self) -> &'a ShapeKind {
        self.borrowed_shape().kind()
    }

    #[inline(always)]
    fn borrowed_shape(self) -> &'a Shape {
        // SAFETY: the value is held for `'a`, and the arena of a shape outlives every value of that shape.
        unsafe { &*self.shape.as_ptr() }
    }

    #[inline]
    pub fn words(self) -> &'a [Word] {
        self.words
    }

    #[inline]
    fn counted(self) -> impl Iterator<Item = Word> {
        self.borrowed_shape().counted.iter().map(move |&offset| self.words[offset as usize])
    }

    /// Adds a holder, which the caller must hand to somebody.
    #[inline]
    pub fn retain(self) {
        // SAFETY: the counted words of a value are live.
        self.counted().for_each(|word| unsafe { object::retain(word) });
    }

    /// # Safety
    /// The caller holds the value, and does not use it again.
    #[inline]
    pub unsafe fn release(self) {
        // SAFETY: by the contract.
        self.counted().for_each(|word| unsafe { object::release(word) });
    }

    /// Makes the value fit to reach another task.
    #[inline]
    pub fn share(self) {
        // SAFETY: the counted words of a value are live.
        self.counted().for_each(|word| unsafe { object::share(word) });
    }

    #[inline]
    pub fn to_owned(self) -> Value {
        self.retain();
        // SAFETY: the new holder was just counted.
        unsafe { Value::take(self.shape, self.words.as_ptr()) }
    }

    /// The tag, the variant and the fields of a value whose shape is `aggregate`. A placeholder may have none.
    #[inline]
    pub(super) fn open(self, aggregate: &'a Aggregate) -> Option<(u64, &'a Variant, Fields<'a>)> {
        let (tag, words) = match (aggregate.boxed, aggregate.form) {
            (true, _) if self.words[0] == 0 => return None,
            // SAFETY: a boxed aggregate that is no placeholder is a record.
            (true, _) => (unsafe { record::tag(self.words[0]) }, record::fields(self.words[0]).cast_const()),
            (false, Form::Enum | Form::Option) => (self.words[0], self.words.as_ptr()),
            (false, _) => (0, self.words.as_ptr()),
        };
        let variant = aggregate.variants.get(tag as usize)?;
        Some((tag, variant, Fields { fields: variant.fields.iter(), words, value: PhantomData }))
    }
}

pub struct Fields<'a> {
    fields: std::slice::Iter<'a, super::Field>,
    words: *const Word,
    value: PhantomData<ValueRef<'a>>,
}

impl<'a> Iterator for Fields<'a> {
    type Item = ValueRef<'a>;

    #[inline]
    fn next(&mut self) -> Option<ValueRef<'a>> {
        // SAFETY: these are the fields of the variant that the value has.
        self.fields.next().map(|field| unsafe { ValueRef::new(field.shape, self.words.add(field.offset)) })
    }
}

impl Value {
    /// Moves a value out of raw words.
    ///
    /// # Safety
    /// `words` points to a value of this shape, which the caller holds and gives up.
    #[inline]
    pub unsafe fn take(shape: ShapeRef, words: *const Word) -> Value {
        // SAFETY: by the contract.
        let words = unsafe {
            match shape.words {
                0 => SmallVec::new(),
                1 => SmallVec::from_buf_and_len([*words, 0], 1),
                len => SmallVec::from_slice(std::slice::from_raw_parts(words, len)),
            }
        };
        Value { shape, words, _not_send: PhantomData }
    }

    /// Moves the value into raw words, without releasing what was there.
    ///
    /// # Safety
    /// `to` has room for it.
    #[inline]
    pub unsafe fn put(self, to: *mut Word) {
        let words = std::mem::take(&mut ManuallyDrop::new(self).words);
        // SAFETY: by the contract.
        unsafe { copy_words(words.as_ptr(), to, words.len()) }
    }

    pub fn unit() -> Value {
        Value { shape: Shape::unit(), words: SmallVec::new(), _not_send: PhantomData }
    }

    pub fn int(value: i64) -> Value {
        Value { shape: Shape::int(), words: SmallVec::from_slice(&[value as Word]), _not_send: PhantomData }
    }

    #[inline]
    pub fn borrow(&self) -> ValueRef<'_> {
        ValueRef { shape: self.shape, words: &self.words, _not_send: PhantomData }
    }
}

impl Clone for Value {
    #[inline]
    fn clone(&self) -> Value {
        self.borrow().to_owned()
    }
}

impl Drop for Value {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a `Value` is one holder.
        unsafe { self.borrow().release() }
    }
}

/// Most values are one word, for which a call to `memcpy` costs more than the copy.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_words(from: *const Word, to: *mut Word, len: usize) {
    // SAFETY: by the contract.
    unsafe {
        match len {
            0 => {}
            1 => *to = *from,
            _ => to.copy_from_nonoverlapping(from, len),
        }
    }
}
