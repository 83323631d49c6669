//! Records: the boxes of recursive or large structs and enums, and of closures.
//!
//! A variant without fields, like a closure without captures, needs no object: its word is the complement of its tag.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use super::representation::{Header, record_bytes};
use super::saved::{self, Change};
use super::{Body, ClassRef, Word, object};

/// Returns the word of a variant or a function that needs no record.
#[inline]
pub const fn bare(tag: u64) -> Word {
    !tag
}

#[inline]
fn field_words(class: ClassRef) -> usize {
    let Body::Record { words, .. } = class.body else { unreachable!("not the class of a record") };
    words
}

/// Returns a record whose fields the caller must fill in before anything else sees it.
#[inline]
pub fn allocate(class: ClassRef) -> Word {
    object::allocate(class, record_bytes(field_words(class)), false) as Word
}

/// Returns a record of placeholders.
pub fn blank(class: ClassRef) -> Word {
    let record = allocate(class);
    // SAFETY: the record is new, and was allocated with room for this many words after its header.
    unsafe { fields(record).write_bytes(0, field_words(class)) };
    record
}

/// Returns the address of the fields. A bare tag can have fields of no words, such as `()`, whose address is never
/// read but has to be aligned.
#[inline]
pub fn fields(record: Word) -> *mut Word {
    if object::is_object(record) { (record as *mut Header).wrapping_add(1).cast() } else { std::ptr::dangling_mut() }
}

/// # Safety
/// `record` points to a live record, or is not positive.
#[inline]
pub unsafe fn tag(record: Word) -> u64 {
    // SAFETY: the class is read only if the word is positive, and then it points to a live record.
    if object::is_object(record) { unsafe { object::class(record).tag } } else { !record }
}

/// Returns a record equal to this one, to which the caller owns the only reference.
///
/// # Safety
/// `record` points to a record, whose reference the caller owns and gives up.
pub(super) unsafe fn make_unique(record: Word) -> Word {
    // SAFETY: the caller's reference keeps the record live until it is released last. The copy has the same class, and
    // so the same size. It has the same children too, and gets a reference of its own to each.
    unsafe {
        if object::is_unique(record) || saved::claim(record, Change::Noted) {
            return record;
        }
        let class = object::class(record);
        let copy = allocate(class);
        super::copy_words(fields(record), fields(copy), field_words(class));
        object::for_each_child(record, |child| object::retain(child));
        object::release(record);
        copy
    }
}
