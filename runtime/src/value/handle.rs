//! Handles: counted objects that hold a Rust value, such as a mailbox or a task. Tasks may share them freely.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::any::TypeId;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;

use super::object;
use super::representation::Header;
use super::shape::{Body, Class, ClassRef};
use super::{ShapeKind, ShapeRef, Value, ValueRef, Word};
use crate::sync::{Access, Lock};

#[repr(C)]
struct HandleObject<T> {
    header: Header,
    value: T,
}

/// A counted reference, like an `Arc<T>`, that a script can keep in one word. Any script value inside `T` must be
/// marked as shared.
///
/// The count is atomic only once a run has several workers, so a handle is neither `Send` nor `Sync`. Handles pass
/// between workers inside the scheduler, which knows when that is.
#[repr(transparent)]
pub struct Handle<T>(NonNull<HandleObject<T>>);

/// Reaches the value of a handle without keeping it alive.
pub struct WeakRef<T>(Lock<Option<NonNull<T>>>);

/// A handle's object that has a [`WeakRef`].
#[repr(C)]
struct ObjectWithWeakRef<T> {
    object: HandleObject<T>,
    weak: Handle<WeakRef<T>>,
}

impl<T> WeakRef<T> {
    pub(crate) fn dangling() -> WeakRef<T> {
        WeakRef(Lock::new(None))
    }

    /// Passes the value to `call`, or returns `None` if it has been dropped. A drop waits until `call` has returned.
    pub fn with<R>(&self, call: impl FnOnce(&T) -> R) -> Option<R> {
        let value = self.0.lock();
        // SAFETY: the pointer is cleared under this lock before the value is dropped, and the lock is held until `call`
        // has returned.
        value.map(|value| call(unsafe { value.as_ref() }))
    }
}

impl<T: 'static> Handle<T> {
    const CLASS: ClassRef = ClassRef::from_static(
        const { &Class { tag: 0, body: Body::Handle { type_id: TypeId::of::<T>(), drop: Self::drop_value } } },
    );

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

    pub fn with_weak_ref(value: T) -> (Handle<T>, Handle<WeakRef<T>>) {
        let weak = Handle::new(WeakRef::dangling());
        (Handle::reached_by(value, &weak), weak)
    }

    /// Makes a handle, and points a weak reference that reaches nothing at it.
    pub(crate) fn reached_by(value: T, weak: &Handle<WeakRef<T>>) -> Handle<T> {
        const { assert!(align_of::<T>() <= align_of::<Word>()) };
        let class = const {
            &Class { tag: 0, body: Body::Handle { type_id: TypeId::of::<T>(), drop: Self::drop_with_weak_ref } }
        };
        let object = object::allocate(ClassRef::from_static(class), size_of::<ObjectWithWeakRef<T>>(), true)
            .cast::<ObjectWithWeakRef<T>>();
        // SAFETY: the allocation is not null and has room for a `ObjectWithWeakRef<T>`, which starts with a
        // `HandleObject<T>`.
        unsafe {
            let place = &raw mut (*object).object.value;
            place.write(value);
            *weak.0.as_ref().value.0.lock() = NonNull::new(place);
            (&raw mut (*object).weak).write(weak.clone());
            Handle(NonNull::new_unchecked(object.cast()))
        }
    }

    /// # Safety
    /// `word` points to a `ObjectWithWeakRef<T>` that has no reference left.
    unsafe fn drop_with_weak_ref(word: Word) -> usize {
        // SAFETY: `reached_by` wrote both fields. The object has no reference left, so each is dropped once, here.
        unsafe {
            let weak = (&raw const (*(word as *const ObjectWithWeakRef<T>)).weak).read();
            *weak.0.as_ref().value.0.lock() = None;
            Self::drop_value(word);
        }
        size_of::<ObjectWithWeakRef<T>>()
    }

    /// # Safety
    /// `word` points to a `HandleObject<T>` that has no reference left.
    unsafe fn drop_value(word: Word) -> usize {
        // SAFETY: the value was written when the object was made. The object has no reference left, so nothing uses the
        // value or drops it again.
        unsafe { (&raw mut (*(word as *mut HandleObject<T>)).value).drop_in_place() };
        size_of::<HandleObject<T>>()
    }

    /// Returns a new reference to the handle that a value is, or `None` if the value is not a handle of a `T`.
    pub fn from_value(value: ValueRef<'_>) -> Option<Handle<T>> {
        let (ShapeKind::Handle(_), &[word]) = (value.kind(), value.words()) else { return None };
        // SAFETY: the word of a handle is counted and this one is an address, so `value` keeps an object alive there.
        object::is_object(word).then(|| unsafe { Handle::from_object(word) })?
    }

    /// Returns a new reference to an object, if that is a handle of a `T`.
    ///
    /// # Safety
    /// `word` points to a live object.
    pub(super) unsafe fn from_object(word: Word) -> Option<Handle<T>> {
        // SAFETY: the object is live for the length of this call.
        let class = unsafe { object::class(word) };
        if !matches!(class.body, Body::Handle { type_id, .. } if type_id == TypeId::of::<T>()) {
            return None;
        }
        // Only `new` and `reached_by` make an object of such a class, and both start it with a `HandleObject<T>`.
        let borrowed = ManuallyDrop::new(Handle(NonNull::new(word as *mut HandleObject<T>)?));
        Some(Handle::clone(&borrowed))
    }
}

impl<T> Handle<T> {
    #[inline]
    pub fn into_word(self) -> Word {
        ManuallyDrop::new(self).word()
    }

    /// Returns the address of the object, which is its identity.
    #[inline]
    pub fn word(&self) -> Word {
        self.0.as_ptr() as Word
    }

    #[inline(always)]
    pub(crate) fn clone_as(&self, access: Access<'_>) -> Handle<T> {
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { object::retain_handle(self.word(), access) };
        Handle(self.0)
    }

    #[inline(always)]
    pub(crate) fn drop_as(self, access: Access<'_>) {
        // SAFETY: a `Handle` owns one reference, which `into_word` gives up without dropping it.
        unsafe { object::release_handle(self.into_word(), access) }
    }

    /// Returns how many references the object has, this one included.
    pub(crate) fn references(&self) -> i64 {
        // SAFETY: the reference that `self` owns keeps the object live.
        -unsafe { object::references(self.word()) }
    }

    /// Returns whether this is the only reference to the object.
    #[inline]
    pub fn is_unique(&self) -> bool {
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { object::is_unique(self.word()) }
    }
}

impl Value {
    /// Returns a value of a handle's shape. Natives trust that shape's name to say what `T` is.
    pub fn handle<T>(shape: ShapeRef, handle: Handle<T>) -> Value {
        assert!(matches!(shape.kind(), ShapeKind::Handle(_)));
        // SAFETY: a value of a handle's shape is one counted word, and the handle's reference moves into the value.
        unsafe { Value::take(shape, &handle.into_word()) }
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the reference that `self` owns keeps the object live, and only its drop changes the value in place.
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
        // SAFETY: a `Handle` owns one reference, and is not used after its drop.
        unsafe { object::release_handle(self.word(), Access::Shared) }
    }
}
