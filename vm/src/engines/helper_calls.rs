//! The steps into a value that need the runtime. The interpreter takes them for every place, and compiled code
//! whenever its own fast path does not apply.
//!
//! Each takes raw words, which the bytecode's types and its ownership rules vouch for: an object argument is live, and
//! one that is changed has been through [`make_unique`].

use kl_runtime::failure::Failure;
use kl_runtime::value::{ClassRef, List, Map, ShapeRef, Value, ValueRef, Word, format, object, record};

use crate::abi::context::Context;

const KEY_CHARS: usize = 80;

/// Gives an object equal to `word` that has no other holder. If `container`, the object that it stands in or zero, is
/// marked as shared, then so must a copy be.
///
/// # Safety
/// `word` is a record, a list or a map, which the caller holds and gives up.
pub(crate) unsafe extern "C" fn make_unique(word: Word, container: Word) -> Word {
    // SAFETY: by the contract.
    unsafe {
        if object::is_unique(word) {
            return word;
        }
        let copy = kl_runtime::value::make_unique(word);
        write_barrier(copy, container);
        copy
    }
}

/// Marks a counted word that is stored into `container`, if that is marked.
///
/// # Safety
/// `word` is live, and `container` is an object or zero.
pub(crate) unsafe extern "C" fn write_barrier(word: Word, container: Word) {
    // SAFETY: by the contract.
    unsafe {
        if container != 0 && object::is_shared(container) {
            object::share(word);
        }
    }
}

/// Where the value of a key is; or null, with a `key` error in flight.
///
/// # Safety
/// `key` points to a key of the map, which has this shape.
pub(crate) unsafe extern "C" fn find_key(
    context: &mut Context<'_>,
    map: Word,
    shape: ShapeRef,
    key: *const Word,
) -> *mut Word {
    // SAFETY: by the contract.
    let (map, key) = unsafe { (Map::borrow(&map), ValueRef::new(shape, key)) };
    map.get(key).map(|value| value.words().as_ptr().cast_mut()).unwrap_or_else(|| {
        context.fail(Failure::new("key", format!("the map has no key {}", format::abridged(key, KEY_CHARS))));
        std::ptr::null_mut()
    })
}

/// Like [`find_key`], but a new key is added, with a placeholder. It fails only past the limit of a map's size.
///
/// # Safety
/// As for [`find_key`]; and the map has no other holder.
pub(crate) unsafe extern "C" fn add_key(
    context: &mut Context<'_>,
    mut map: Word,
    shape: ShapeRef,
    key: *const Word,
) -> *mut Word {
    // SAFETY: by the contract. A map with one holder stays where it is.
    let slot = unsafe { (*(&raw mut map).cast::<Map>()).slot(ValueRef::new(shape, key)) };
    slot.unwrap_or_else(|failure| {
        context.fail(failure);
        std::ptr::null_mut()
    })
}

/// Gives the longer list; or zero, with an error in flight and the list unchanged.
///
/// # Safety
/// `item` points to an item for the list, which has this shape. The caller holds and gives up both.
pub(crate) unsafe extern "C" fn push(
    context: &mut Context<'_>,
    mut list: Word,
    shape: ShapeRef,
    item: *const Word,
) -> Word {
    // SAFETY: by the contract.
    match unsafe { (*(&raw mut list).cast::<List>()).push(Value::take(shape, item)) } {
        Ok(()) => list,
        Err(failure) => {
            context.fail(failure);
            0
        }
    }
}

/// A record whose fields the caller fills in at once.
pub(crate) extern "C" fn new_record(class: ClassRef) -> Word {
    record::allocate(class)
}

/// A record of placeholders.
pub(crate) extern "C" fn new_blank_record(class: ClassRef) -> Word {
    record::blank(class)
}
