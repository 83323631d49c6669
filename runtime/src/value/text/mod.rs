//! Strings and bytes, which are stored alike.
//!
//! A text of up to seven bytes is always stored in its word, under a top byte of `0x80 | len`. So short texts need no
//! allocation, and are equal exactly when their words are.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

mod join;

use std::cmp::Ordering;
use std::marker::PhantomData;

use super::object::{self, Constant};
use super::representation::{TextObject, text_bytes};
use super::shape::{Body, Class, ClassRef};
use super::{MAX_BYTES, NotSendOrSync, ShapeKind, ShapeRef, Value, Word, check_size};
use crate::failure::Fallible;

const _: () = assert!(cfg!(target_endian = "little"), "a short text's bytes must come first in its word");
const MAX_SHORT: usize = 7;
static CLASS: Class = Class { tag: 0, body: Body::Text };

/// Returns up to seven bytes as the low bytes of a word.
#[inline(always)]
pub(super) fn pack(bytes: &[u8]) -> Word {
    let len = bytes.len();
    // Two reads that overlap cover four to seven bytes, and three cover one to three.
    if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return Word::from(u32::from_le_bytes(first)) | Word::from(u32::from_le_bytes(last)) << (8 * (len - 4));
    }
    let byte = |at: usize| Word::from(bytes[at]) << (8 * at);
    if len == 0 { 0 } else { byte(0) | byte(len / 2) | byte(len - 1) }
}

/// A short text, or one reference to a text object.
#[repr(transparent)]
pub struct Text(Word, NotSendOrSync);

impl Text {
    pub const EMPTY: Text = Text(0x80 << 56, PhantomData);

    /// Returns the class of all texts that are objects.
    #[inline]
    pub fn class() -> ClassRef {
        ClassRef::from_static(&CLASS)
    }

    #[inline(always)]
    pub fn new(bytes: impl AsRef<[u8]>) -> Fallible<Text> {
        let bytes = bytes.as_ref();
        if bytes.len() <= MAX_SHORT {
            return Ok(Text::short(pack(bytes), bytes.len()));
        }
        Text::new_long(bytes)
    }

    #[inline(never)]
    fn new_long(bytes: &[u8]) -> Fallible<Text> {
        check_size("string", bytes.len(), 1)?;
        Ok(Text::long(bytes, bytes.len()))
    }

    #[inline(always)]
    fn short(bytes: Word, len: usize) -> Text {
        Text(bytes | (0x80 | len as Word) << 56, PhantomData)
    }

    /// Returns the bytes and the length that a word holds, if it is a short text.
    #[inline(always)]
    pub(super) fn unpack(word: Word) -> Option<(Word, usize)> {
        ((word as i64) < 0).then_some((word & (Word::MAX >> 8), (word >> 56) as usize & MAX_SHORT))
    }

    /// Returns the text of the low `len` bytes of a number, whose other bytes are zero.
    #[inline(always)]
    pub(super) fn of_two_words(bytes: u128, len: usize) -> Text {
        if len <= MAX_SHORT {
            return Text::short(bytes as Word, len);
        }
        let text = Text::long(&bytes.to_le_bytes(), size_of::<u128>());
        // SAFETY: the object is new, and its length does not pass the bytes that it was given.
        unsafe { (*(text.0 as *mut TextObject)).len = len.min(size_of::<u128>()) };
        text
    }

    /// Returns the bytes of a short text, without its length.
    #[inline(always)]
    fn short_bytes(&self) -> Word {
        self.0 & (Word::MAX >> 8)
    }

    /// Returns a text with each byte changed.
    #[inline]
    pub fn mapped(bytes: &[u8], change: impl Fn(u8) -> u8) -> Fallible<Text> {
        if bytes.len() <= MAX_SHORT {
            let changed = Word::from_le_bytes(pack(bytes).to_le_bytes().map(change));
            return Ok(Text::short(changed & ((1 << (8 * bytes.len())) - 1), bytes.len()));
        }
        let mut text = Text::new_long(bytes)?;
        for (to, &from) in text.as_bytes_mut().iter_mut().zip(bytes) {
            *to = change(from);
        }
        Ok(text)
    }

    /// Copies the bytes, and returns the address after them.
    ///
    /// # Safety
    /// `to` is valid for writing the bytes, and at least a word. It lies outside the text.
    #[inline(always)]
    unsafe fn write_to(&self, to: *mut u8) -> *mut u8 {
        let bytes = self.as_bytes();
        // SAFETY: a short text writes one word, and a long one its bytes, for either of which there is room.
        unsafe {
            if object::is_object(self.0) {
                copy_bytes(bytes, to);
            } else {
                to.cast::<Word>().write_unaligned(self.0);
            }
            to.add(bytes.len())
        }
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
    #[inline(always)]
    fn long(bytes: &[u8], capacity: usize) -> Text {
        let text = object::allocate(Text::class(), text_bytes(capacity), false).cast::<TextObject>();
        // SAFETY: the new object has room for its fields and for `capacity` bytes, which is at least `bytes.len()`.
        unsafe {
            (&raw mut (*text).len).write(bytes.len());
            (&raw mut (*text).capacity).write(capacity);
            copy_bytes(bytes, text.add(1).cast());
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

    /// Compares the bytes. The first seven of them mostly decide, and those are compared as one number.
    #[inline]
    pub fn order(&self, other: &Text) -> Ordering {
        let start = |text: &Text| text.as_bytes().first_chunk().map_or(text.0, |&first| Word::from_le_bytes(first));
        let (a, b) = (start(self).swap_bytes(), start(other).swap_bytes());
        if (a ^ b) >> 8 != 0 || !(object::is_object(self.0) || object::is_object(other.0)) {
            return a.cmp(&b);
        }
        self.as_bytes().cmp(other.as_bytes())
    }

    #[inline]
    pub fn append(&mut self, more: &[u8]) -> Fallible<()> {
        let len = self.as_bytes().len();
        let total = len + more.len();
        if total <= MAX_SHORT {
            // The text is short, so it has no reference to give up.
            self.0 = Text::short(self.short_bytes() | pack(more) << (8 * len), total).into_word();
            return Ok(());
        }
        check_size("string", total, 1)?;
        // SAFETY: before the write, the text is copied unless `self` is its only reference, and is grown to hold
        // `total` bytes. `more` cannot lie in an object whose only reference is borrowed mutably.
        unsafe {
            let is_own = object::is_object(self.0) && object::is_unique(self.0);
            if !is_own || (*(self.0 as *const TextObject)).capacity < total {
                self.grow(total);
            }
            let text = self.0 as *mut TextObject;
            copy_bytes(more, text.add(1).cast::<u8>().add(len));
            (*text).len = total;
        }
        Ok(())
    }

    /// Makes the text an object with no other reference and with room for `total` bytes, which is at least its length.
    #[inline(never)]
    fn grow(&mut self, total: usize) {
        // SAFETY: a new object has room for a word and for the bytes. An object is reallocated only if `self` is its
        // only reference, from its true size to a larger one.
        unsafe {
            if !object::is_object(self.0) || !object::is_unique(self.0) {
                let copy = Text::long(&[], total.next_multiple_of(16));
                let text = copy.0 as *mut TextObject;
                self.write_to(text.add(1).cast());
                (*text).len = self.as_bytes().len();
                *self = copy;
                return;
            }
            let old = (*(self.0 as *const TextObject)).capacity;
            let capacity = total.max(2 * old).min(MAX_BYTES);
            let text = object::reallocate(self.0 as *mut _, text_bytes(old), text_bytes(capacity)).cast::<TextObject>();
            (*text).capacity = capacity;
            self.0 = text as Word;
        }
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

/// Copies bytes. For up to 16 of them, a call to `memcpy` costs more than the copy.
///
/// # Safety
/// `to` is valid for writing the bytes, and does not overlap them.
#[inline(always)]
unsafe fn copy_bytes(bytes: &[u8], to: *mut u8) {
    let (from, len) = (bytes.as_ptr(), bytes.len());
    // SAFETY: each arm copies exactly the `len` bytes, in pieces that lie within them and may overlap one another.
    unsafe {
        let copy_ends = |width: usize| {
            to.copy_from_nonoverlapping(from, width);
            to.add(len - width).copy_from_nonoverlapping(from.add(len - width), width);
        };
        match len {
            0 => {}
            1 => *to = *from,
            8..=16 => copy_ends(8),
            _ => to.copy_from_nonoverlapping(from, len),
        }
    }
}

/// Compares the bytes of two objects. Up to 16 of them are two words, which may overlap.
#[inline(always)]
fn long_texts_are_equal(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() {
        false
    } else if (8..=16).contains(&a.len()) {
        a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk()
    } else {
        a == b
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

    pub(crate) fn to_value(&self) -> Value {
        Value::text(super::Shape::bytes(), self.0.clone()).expect("any text is bytes")
    }
}

impl AsRef<[u8]> for SharedText {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Value {
    /// Returns a text as `bytes`, or as a `string` if it is UTF-8.
    pub(crate) fn text(shape: ShapeRef, text: Text) -> Option<Value> {
        let is_string = matches!(shape.kind(), ShapeKind::String) && str::from_utf8(text.as_bytes()).is_ok();
        // SAFETY: a `string` is one text of UTF-8, `bytes` are any one text, and the reference moves into the value.
        (is_string || matches!(shape.kind(), ShapeKind::Bytes))
            .then(|| unsafe { Value::take(shape, &text.into_word()) })
    }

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
    #[inline(always)]
    fn eq(&self, other: &Text) -> bool {
        if self.0 == other.0 {
            return true;
        }
        object::is_object(self.0)
            && object::is_object(other.0)
            && long_texts_are_equal(self.as_bytes(), other.as_bytes())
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
