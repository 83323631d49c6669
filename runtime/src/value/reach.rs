//! Follows a value to the shared objects that it holds, while other tasks run.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::marker::PhantomData;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::{Body, Handle, NotSendOrSync, ValueRef, Word, object};

/// An object that is marked as shared, and that its holder keeps unchanged for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct SharedRef<'a>(Word, PhantomData<ValueRef<'a>>);

/// A reference of its own to a shared list, map or record. While it lasts no task has the only one, so none changes the
/// object in place.
pub(crate) struct Container(Word, NotSendOrSync);

/// A walk over the values of one task, which opens each of the task's own objects once.
#[derive(Default)]
pub(crate) struct Reach {
    opened: HashSet<Word>,
    /// The counted words that the walk has looked at.
    pub(crate) work: u64,
}

impl Reach {
    /// Calls `visit` for each reference to a shared object that is in the value, or in an unshared object that it reaches.
    pub(crate) fn follow<'a>(&mut self, value: ValueRef<'a>, mut visit: impl FnMut(SharedRef<'a>)) {
        let mut pending: SmallVec<[Word; 16]> = value.counted().collect();
        while let Some(word) = pending.pop() {
            self.work += 1;
            // SAFETY: each pending word is in the borrowed value, or in an object that the value keeps live and unchanged.
            unsafe {
                match object::is_object(word).then(|| object::references(word)) {
                    Some(..=-1) => visit(SharedRef(word, PhantomData)),
                    Some(owners @ 1..) if owners == 1 || self.opened.insert(word) => {
                        object::for_each_child(word, |child| pending.push(child));
                    }
                    _ => {}
                }
            }
        }
    }

    /// Calls `visit` for each reference to a shared object that is directly inside a container.
    pub(crate) fn open<'a>(&mut self, container: &'a Container, mut visit: impl FnMut(SharedRef<'a>)) {
        // SAFETY: the container's own reference keeps the object live and unchanged, and so its children too.
        unsafe {
            object::for_each_child(container.0, |child| {
                self.work += 1;
                if object::is_object(child) && object::is_shared(child) {
                    visit(SharedRef(child, PhantomData));
                }
            });
        }
    }

    /// Must come between two tasks, since an object of the first may be freed once that is unlocked.
    pub(crate) fn forget_opened(&mut self) {
        if !self.opened.is_empty() {
            self.opened = HashSet::default();
        }
    }
}

impl SharedRef<'_> {
    /// Returns the address of the object, which is its identity.
    pub(crate) fn word(self) -> Word {
        self.0
    }

    pub(crate) fn is_handle(self) -> bool {
        // SAFETY: the object's holder keeps it live.
        matches!(unsafe { object::class(self.0) }.body, Body::Handle { .. })
    }

    /// Returns a new reference to the object, if it is a handle of a `T`.
    pub(crate) fn handle<T: 'static>(self) -> Option<Handle<T>> {
        // SAFETY: the object's holder keeps it live.
        unsafe { Handle::from_object(self.0) }
    }

    /// Returns a new reference to the object, if it is a list, a map or a record that could hold others.
    pub(crate) fn container(self) -> Option<Container> {
        // SAFETY: the object's holder keeps it live.
        let could_hold = match &unsafe { object::class(self.0) }.body {
            Body::Record { counted, .. } => !counted.is_empty(),
            Body::List { item } => !item.counted.is_empty(),
            Body::Map { key, value } => !key.counted.is_empty() || !value.counted.is_empty(),
            Body::Text | Body::Handle { .. } => false,
        };
        could_hold.then(|| {
            // SAFETY: the object is live, and the container takes the new reference.
            unsafe { object::retain(self.0) };
            Container(self.0, PhantomData)
        })
    }
}

impl Container {
    /// Returns how many references the object has, this one included.
    pub(crate) fn references(&self) -> i64 {
        // SAFETY: the container's own reference keeps the object live.
        -unsafe { object::references(self.0) }
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        // SAFETY: a container owns one reference, and is not used after its drop.
        unsafe { object::release(self.0) }
    }
}
