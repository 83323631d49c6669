//! Handles: counted objects that hold a Rust value, such as a mailbox or a task. Tasks may share them freely.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;

use super::Word;
use super::object::{self, Header};
use super::shape::{Body, Class};
use crate::sync::Access;

#[repr(C)]
struct HandleObject<T> {
    header: Header,
    value: T,
}

/// Like an `Arc<T>` that a script can hold as one word. Any script value inside `T` must be marked as shared.
#[repr(transparent)]
pub struct Handle<T>(NonNull<HandleObject<T>>);

// SAFETY: as for `Arc`: the count is atomic, and only `&T` is handed out.
unsafe impl<T: Send + Sync> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Handle<T> {}

impl<T> Handle<T> {
    const CLASS: &'static Class = &Class { tag: 0, body: Body::Handle { drop: Self::drop_value } };

    #[inline]
    pub fn new(value: T) -> Handle<T> {
        const { assert!(align_of::<T>() <= align_of::<Word>()) };
        let object = object::allocate(Self::CLASS, size_of::<HandleObject<T>>(), true).cast::<HandleObject<T>>();
        // SAFETY: the allocation is not null, and has the size and the alignment of a `HandleObject<T>`.
        unsafe {
            (&raw mut (*object).value).write(value);
            Handle(NonNull::new_unchecked(object))
        }
    }

    /// # Safety
    /// `word` points to a `HandleObject<T>` that has no holder left.
    unsafe fn drop_value(word: Word) -> usize {
        // SAFETY: by the contract.
        unsafe { (&raw mut (*(word as *mut HandleObject<T>)).value).drop_in_place() };
        size_of::<HandleObject<T>>()
    }

    #[inline]
    pub fn into_word(self) -> Word {
        ManuallyDrop::new(self).word()
    }

    /// Its identity.
    #[inline]
    pub fn word(&self) -> Word {
        self.0.as_ptr() as Word
    }

    #[inline(always)]
    pub(crate) fn clone_as(&self, access: Access<'_>) -> Handle<T> {
        // SAFETY: we hold the object.
        unsafe { object::retain_handle(self.word(), access) };
        Handle(self.0)
    }

    #[inline(always)]
    pub(crate) fn drop_as(self, access: Access<'_>) {
        // SAFETY: a `Handle` is one holder.
        unsafe { object::release_handle(self.into_word(), access) }
    }

    /// Whether nothing else holds it.
    #[inline]
    pub fn is_unique(&self) -> bool {
        // SAFETY: we hold the object.
        unsafe { object::is_unique(self.word()) }
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: we hold the object.
        unsafe { &self.0.as_ref().value }
    }
}

impl<T> Clone for Handle<T> {
    #[inline]
    fn clone(&self) -> Handle<T> {
        self.clone_as(Access::Shared)
    }
}

impl<T> Drop for Handle<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a `Handle` is one holder.
        unsafe { object::release_handle(self.word(), Access::Shared) }
    }
}
