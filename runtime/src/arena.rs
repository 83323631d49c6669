//! The owner of a program's shapes, classes and layouts, and the pointers by which values and states refer to them.
//!
//! Those items refer to one another in cycles, and compiled code embeds their addresses, so no Rust lifetime can
//! describe their users. The creator of an [`Arena`] vouches for all of its pointers at once instead.
#![expect(unsafe_code, reason = "the arena hands out pointers that no lifetime describes")]

use std::ops::Deref;
use std::ptr::NonNull;

/// Owns items of any type, each at a fixed address, and frees them when it is dropped.
pub struct Arena {
    items: Vec<NonNull<dyn Send + Sync>>,
}

// SAFETY: the arena owns its items as a list of boxes would, and each item is `Send`.
unsafe impl Send for Arena {}
// SAFETY: a shared reference to the arena has no method, and each item is `Sync`.
unsafe impl Sync for Arena {}

impl Arena {
    /// # Safety
    /// No [`ArenaRef`] that the arena returns may be dereferenced once the arena's drop has begun. That includes the
    /// destructors of its own items, and every value or state that was made with one of them.
    pub unsafe fn new() -> Arena {
        Arena { items: Vec::new() }
    }

    pub fn add<T: Send + Sync + 'static>(&mut self, item: T) -> ArenaRef<T> {
        let item = NonNull::new(Box::into_raw(Box::new(item))).expect("a box is not null");
        self.items.push(item);
        ArenaRef(item)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for item in self.items.drain(..) {
            // SAFETY: `add` made this pointer from a box, and listed it once.
            drop(unsafe { Box::from_raw(item.as_ptr()) });
        }
    }
}

/// A shared pointer to an item of an [`Arena`], or to a static. Two pointers are equal if their addresses are.
///
/// Compiled code passes and stores one as the plain address of its item.
#[repr(transparent)]
pub struct ArenaRef<T>(NonNull<T>);

// SAFETY: the pointer allows only what a `&T` allows, and a `&T` may be sent if `T` is `Sync`.
unsafe impl<T: Sync> Send for ArenaRef<T> {}
// SAFETY: the pointer allows only what a `&T` allows, and a `&T` may be shared if `T` is `Sync`.
unsafe impl<T: Sync> Sync for ArenaRef<T> {}

impl<T> ArenaRef<T> {
    #[inline]
    pub const fn from_static(item: &'static T) -> ArenaRef<T> {
        ArenaRef(NonNull::from_ref(item))
    }

    #[inline]
    pub fn as_ptr(self) -> *const T {
        self.0.as_ptr()
    }
}

impl<T> Deref for ArenaRef<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the item is a static, or else the creator of its arena has promised that the arena outlives every
        // use of this pointer. No `&mut` to an item is made before the arena is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for ArenaRef<T> {
    #[inline]
    fn clone(&self) -> ArenaRef<T> {
        *self
    }
}

impl<T> Copy for ArenaRef<T> {}

impl<T> PartialEq for ArenaRef<T> {
    #[inline]
    fn eq(&self, other: &ArenaRef<T>) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for ArenaRef<T> {}
