//! Strings and bytes, which are stored alike.
//!
//! A text of up to seven bytes is always stored in its word, under a top byte of `0x80 | len`. So short texts need no
//! allocation, and are equal exactly when their words are.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::marker::PhantomData;

use super::object::{self, Constant};
use super::representation::{TextObject, text_bytes};
use super::shape::{Body, Class, ClassRef};
use super::{MAX_BYTES, NotSendOrSync, ShapeKind, ShapeRef, Value, Word, check_size};
use crate::failure::Fallible;

const _: () = assert!(cfg!(target_endian = "little"), "a short text's bytes must come first in its word");
const MAX_SHORT: usize = 7;
static CLASS: Class = Class { tag: 0, body: Body::Text };

/// A short text, or one reference to a text object.
#[repr(transparent)]
pub struct Text(Word, NotSendOrSync);

impl Text {
    pub const EMPTY: Text = Text(0x80 << 56, PhantomData);

    #[inline]
    pub fn new(bytes: impl AsRef<[u8]>) -> Fallible<Text> {
        let bytes = bytes.as_ref();
        if bytes.len() <= MAX_SHORT {
            // Two reads that overlap cover four to seven bytes.
            let word = match (bytes.first_chunk(), bytes.last_chunk()) {
                (Some(&first), Some(&last)) => {
                    Word::from(u32::from_le_bytes(first))
                        | Word::from(u32::from_le_bytes(last)) << (8 * (bytes.len() - 4))
                }
                _ => bytes.iter().rev().fold(0, |word, &byte| word << 8 | Word::from(byte)),
            };
            return Ok(Text(word | (0x80 | bytes.len() as Word) << 56, PhantomData));
        }
        check_size("string", bytes.len(), 1)?;
        Ok(Text::long(bytes, bytes.len()))
    }

    pub fn repeat(bytes: &[u8], times: usize) -> Fallible<Text> {
        check_size("string", times, bytes.len())?;
        let total = bytes.len() * times;
        if total <= MAX_SHORT {
            return Text::new(bytes.repeat(times));
        }
        let text = Text::long(bytes, total);
        let object = text.0 as *mut TextObject;
        // SAFETY: the object is new, so nothing else refers to it, and it has room for `total` bytes. Each copy reads
        // from the filled part and writes just past it, up to `total` at most.
        unsafe {
            let (start, len) = (object.add(1).cast::<u8>(), &mut (*object).len);
            while *len < total {
                let more = (total - *len).min(*len);
                start.add(*len).copy_from_nonoverlapping(start, more);
                *len += more;
            }
        }
        Ok(text)
    }

    pub(super) fn constant(text: &str) -> Fallible<Constant> {
        // SAFETY: the text is new, so its only reference is given up here, and a text has no child.
        Ok(unsafe { Constant::new(Text::new(text)?.into_word()) })
    }

    /// Returns a new object that starts with `bytes`, which are no more than `capacity`.
    fn long(bytes: &[u8], capacity: usize) -> Text {
        let text = object::allocate(ClassRef::from_static(&CLASS), text_bytes(capacity), false).cast::<TextObject>();
        // SAFETY: the new object has room for its fields and for `capacity` bytes, which is at least `bytes.len()`.
        unsafe {
            (&raw mut (*text).len).write(bytes.len());
            (&raw mut (*text).capacity).write(capacity);
            text.add(1).cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        Text(text as Word, PhantomData)
    }

    /// # Safety
    /// `word` is a valid text or a placeholder, and keeps its reference while it is borrowed.
    #[inline]
    pub unsafe fn borrow(word: &Word) -> &Text {
        // SAFETY: `Text` is a transparent word, and this word is a valid text for the length of the borrow.
        unsafe { &*std::ptr::from_ref(word).cast() }
    }

    #[inline]
    pub fn into_word(self) -> Word {
        std::mem::ManuallyDrop::new(self).0
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: `self` keeps its object live and unchanged, and `len` initialised bytes follow the object's fields. A
        // short text's bytes are the first of its word, and the mask keeps their number below eight.
        unsafe {
            if object::is_object(self.0) {
                let text = self.0 as *const TextObject;
                std::slice::from_raw_parts(text.add(1).cast(), (*text).len)
            } else {
                std::slice::from_raw_parts((&raw const self.0).cast(), (self.0 >> 56) as usize & MAX_SHORT)
            }
        }
    }

    /// # Safety
    /// The text has the type `string`, not `bytes`.
    #[inline]
    pub unsafe fn as_str(&self) -> &str {
        // SAFETY: the text is a `string`, and every operation that makes or changes a `string` leaves it UTF-8.
        unsafe { std::str::from_utf8_unchecked(self.as_bytes()) }
    }

    pub fn append(&mut self, more: &[u8]) -> Fallible<()> {
        let len = self.as_bytes().len();
        let total = len + more.len();
        if total <= MAX_SHORT {
            let mut short = self.0.to_le_bytes();
            short[len..total].copy_from_slice(more);
            short[MAX_SHORT] = 0x80 | total as u8;
            self.0 = Word::from_le_bytes(short);
            return Ok(());
        }
        check_size("string", total, 1)?;
        // SAFETY: before the write, the text is copied unless `self` is its only reference, and is grown to hold
        // `total` bytes. `more` cannot lie in an object whose only reference is borrowed mutably.
        unsafe {
            if !object::is_object(self.0) || !object::is_unique(self.0) {
                *self = Text::long(self.as_bytes(), total.next_multiple_of(16));
            }
            let mut text = self.0 as *mut TextObject;
            if (*text).capacity < total {
                let capacity = total.max(2 * (*text).capacity).min(MAX_BYTES);
                text = object::reallocate(text.cast(), text_bytes((*text).capacity), text_bytes(capacity)).cast();
                (*text).capacity = capacity;
                self.0 = text as Word;
            }
            text.add(1).cast::<u8>().add(len).copy_from_nonoverlapping(more.as_ptr(), more.len());
            (*text).len = total;
        }
        Ok(())
    }

    /// Returns the bytes, to be changed in place.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: a short text's `len` bytes are the first of its own word. A long text's follow the fields of its
        // object, which is copied first unless `self` is its only reference.
        unsafe {
            let len = self.as_bytes().len();
            if !object::is_object(self.0) {
                return std::slice::from_raw_parts_mut((&raw mut self.0).cast(), len);
            }
            if !object::is_unique(self.0) {
                *self = Text::long(self.as_bytes(), len);
            }
            std::slice::from_raw_parts_mut((self.0 as *mut TextObject).add(1).cast(), len)
        }
    }
}

/// A text that is marked as shared, for libraries that demand `Send` of the buffers that they are lent. Like any script
/// value, it must be dropped on a worker of its run.
pub(crate) struct SharedText(Text);

// SAFETY: the text is marked, so any worker may change its count, and its bytes cannot change while this refers to it.
// The only owners are the bodies of HTTP messages, which belong to a server's `Session` or to the future of a request,
// and readers over memory, which belong to a handle. Only workers touch those. No job of the blocking pool and no idle
// connection holds one.
unsafe impl Send for SharedText {}

impl SharedText {
    pub(crate) fn new(text: &Text) -> SharedText {
        // SAFETY: the reference that `text` owns keeps its word valid.
        unsafe { object::share(text.0) };
        SharedText(text.clone())
    }
}

impl AsRef<[u8]> for SharedText {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Value {
    /// # Panics
    /// If the shape is not `string`.
    #[inline]
    pub fn string(shape: ShapeRef, text: &str) -> Fallible<Value> {
        assert!(matches!(shape.kind(), ShapeKind::String));
        // SAFETY: a `string` is one text of UTF-8, and the new text's reference moves into the value.
        Ok(unsafe { Value::take(shape, &Text::new(text)?.into_word()) })
    }

    /// # Panics
    /// If the shape is not `bytes`.
    #[inline]
    pub fn bytes(shape: ShapeRef, bytes: &[u8]) -> Fallible<Value> {
        assert!(matches!(shape.kind(), ShapeKind::Bytes));
        // SAFETY: a value of `bytes` is one text, and the new text's reference moves into the value.
        Ok(unsafe { Value::take(shape, &Text::new(bytes)?.into_word()) })
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Text) -> bool {
        self.0 == other.0 || (object::is_object(self.0) && self.as_bytes() == other.as_bytes())
    }
}

impl Clone for Text {
    #[inline]
    fn clone(&self) -> Text {
        // SAFETY: the reference that `self` owns keeps its word valid.
        unsafe { object::retain(self.0) };
        Text(self.0, PhantomData)
    }
}

impl Drop for Text {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a `Text` owns one reference, and is not used after its drop.
        unsafe { object::release(self.0) }
    }
}
