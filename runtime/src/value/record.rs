//! Records: the boxes of recursive or large structs and enums, and of closures.
//!
//! A variant without fields, like a closure without captures, needs no object: its word is the complement of its tag.

use super::Word;
use super::object::{self, Header};
use super::shape::{Body, ClassRef};

#[inline]
pub const fn bare(tag: u64) -> Word {
    !tag
}

/// A record whose fields the caller must fill in before anything else sees it.
#[inline]
pub fn allocate(class: ClassRef) -> Word {
    let Body::Record { words, .. } = class.body else { unreachable!("not the class of a record") };
    object::allocate(class, size_of::<Header>() + words * size_of::<Word>(), false) as Word
}

/// A record of placeholders.
pub fn blank(class: ClassRef) -> Word {
    let Body::Record { words, .. } = class.body else { unreachable!("not the class of a record") };
    let record = allocate(class);
    // SAFETY: the record has that many words.
    unsafe { fields(record).write_bytes(0, words) };
    record
}

/// A bare tag can have fields of no words, such as `()`. Their address is never read, but has to be aligned.
#[inline]
pub fn fields(record: Word) -> *mut Word {
    if object::is_object(record) { (record as *mut Header).wrapping_add(1).cast() } else { std::ptr::dangling_mut() }
}

/// # Safety
/// `record` is a record or a bare tag.
#[inline]
pub unsafe fn tag(record: Word) -> u64 {
    // SAFETY: by the contract.
    if object::is_object(record) { unsafe { object::class(record).tag } } else { !record }
}

/// Gives a record equal to this one that only the caller holds.
///
/// # Safety
/// `record` points to a record, which the caller holds and gives up.
pub(super) unsafe fn make_unique(record: Word) -> Word {
    // SAFETY: by the contract. The copy is filled in at once, and counts as a holder of each field.
    unsafe {
        if object::is_unique(record) {
            return record;
        }
        let class = object::class(record);
        let Body::Record { words, .. } = class.body else { unreachable!("not a record") };
        let copy = allocate(class);
        fields(copy).copy_from_nonoverlapping(fields(record), words);
        object::for_each_child(copy, |child| object::retain(child));
        object::release(record);
        copy
    }
}
