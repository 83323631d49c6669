//! The helper calls: the functions by which both engines reach the runtime. The interpreter calls them for every place,
//! and compiled code whenever its own fast path does not apply.
//!
//! Each takes raw words. The bytecode's types and ownership rules ensure that an object argument is alive, and that
//! one which is to be changed has been through [`make_unique`].
#![expect(unsafe_code, reason = "the engines pass raw words")]

use kl_compiler::bytecode::Reg;
use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::fiber::{LayoutRef, State};
use kl_runtime::value::{ClassRef, List, Map, ShapeRef, Text, Value, ValueRef, Word, format, object, record};

use crate::abi::{Context, Outcome};

/// The most characters of a missing key that a message quotes.
const KEY_CHARS: usize = 80;

/// What an instruction does with a place, which decides the helper calls that resolving it needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PlaceUse {
    Read,
    /// Each object on the way is made unique.
    Change,
    /// Each object on the way is made unique, and a key at the end may be new. A failure releases the register that
    /// was to be stored.
    Store(Reg),
}

/// # Safety
/// `word` is a counted word whose object, if it has one, is alive.
pub(super) unsafe extern "C" fn retain(word: Word) {
    // SAFETY: the word is a counted word whose object, if it has one, is alive.
    unsafe { object::retain(word) }
}

/// # Safety
/// `word` is a counted word, which the caller holds and gives up.
pub(super) unsafe extern "C" fn release(word: Word) {
    // SAFETY: the caller holds the word, so its object is alive, and the caller does not use it again.
    unsafe { object::release(word) }
}

/// Returns an object equal to `word` that has no other reference. A copy is marked as shared if its container is.
///
/// # Safety
/// `word` is a record, a list or a map, which the caller holds and gives up. `container` is the object that holds it,
/// or zero.
pub(super) unsafe extern "C" fn make_unique(word: Word, container: Word) -> Word {
    // SAFETY: `word` is a live record, list or map whose hold passes to the copy, and `container` is alive or zero.
    unsafe {
        if object::is_unique(word) {
            return word;
        }
        let copy = kl_runtime::value::make_unique(word);
        write_barrier(copy, container);
        copy
    }
}

/// Marks a counted word that is stored into `container` as shared, if the container is marked.
///
/// # Safety
/// `word` is a counted word that the caller holds, and `container` is a live object or zero.
pub(super) unsafe extern "C" fn write_barrier(word: Word, container: Word) {
    // SAFETY: a container that is not zero is a live object, and the caller's hold keeps `word` alive.
    unsafe {
        if container != 0 && object::is_shared(container) {
            object::share(word);
        }
    }
}

/// Returns the address of a key's value, or else null with a `key` error in flight.
///
/// # Safety
/// `map` is a live map whose keys have this shape, and `key` points to such a key.
pub(super) unsafe extern "C" fn find_key(
    context: &mut Context<'_>,
    map: Word,
    shape: ShapeRef,
    key: *const Word,
) -> *mut Word {
    // SAFETY: the word is a map, which the calling frame holds until this returns.
    let map = unsafe { Map::borrow(&map) };
    // SAFETY: the words are a value of this shape, which the calling frame holds until this returns.
    let key = unsafe { ValueRef::new(shape, key) };
    map.get(key).map(|value| value.words().as_ptr().cast_mut()).unwrap_or_else(|| {
        context.fail(Failure::new("key", format!("the map has no key {}", format::abridged(key, KEY_CHARS))));
        std::ptr::null_mut()
    })
}

/// Returns the address of a key's value, which is a placeholder if the key is new. Past the limit of a map's size it
/// returns null, with an error in flight.
///
/// # Safety
/// `map` is a map with no other reference whose keys have this shape, and `key` points to such a key.
pub(super) unsafe extern "C" fn add_key(
    context: &mut Context<'_>,
    mut map: Word,
    shape: ShapeRef,
    key: *const Word,
) -> *mut Word {
    // SAFETY: `Map` is a transparent word, and `key` is a value of this shape. A map with one reference is changed in
    // place, so the caller's copy of the word stays valid.
    let slot = unsafe { (*(&raw mut map).cast::<Map>()).slot(ValueRef::new(shape, key)) };
    slot.unwrap_or_else(|failure| {
        context.fail(failure);
        std::ptr::null_mut()
    })
}

/// Returns the list with the item added, or else zero with an error in flight and the list unchanged.
///
/// # Safety
/// `list` is a list whose items have this shape, and `item` points to one. The caller holds and gives up both.
pub(super) unsafe extern "C" fn push(
    context: &mut Context<'_>,
    mut list: Word,
    shape: ShapeRef,
    item: *const Word,
) -> Word {
    // SAFETY: `List` is a transparent word, and the caller has given up both the list and the item.
    match unsafe { (*(&raw mut list).cast::<List>()).push(Value::take(shape, item)) } {
        Ok(()) => list,
        Err(failure) => {
            context.fail(failure);
            0
        }
    }
}

/// Returns the list, unique and with room for another item, or else zero with an error in flight and the list unchanged.
///
/// # Safety
/// `list` is a list, which the caller holds and gives up.
pub(super) unsafe extern "C" fn grow(context: &mut Context<'_>, mut list: Word) -> Word {
    // SAFETY: `List` is a transparent word, and the caller has given up the list.
    match unsafe { (*(&raw mut list).cast::<List>()).reserve(1) } {
        Ok(()) => list,
        Err(failure) => {
            context.fail(failure);
            0
        }
    }
}

/// # Safety
/// Both words are texts that are alive.
pub(super) unsafe extern "C" fn texts_are_equal(a: Word, b: Word) -> i64 {
    // SAFETY: both words are texts, which the calling frame holds until this returns.
    unsafe { Text::borrow(&a) == Text::borrow(&b) }.into()
}

/// Returns -1, 0 or 1.
///
/// # Safety
/// Both words are texts that are alive.
pub(super) unsafe extern "C" fn compare_texts(a: Word, b: Word) -> i64 {
    // SAFETY: both words are texts, which the calling frame holds until this returns.
    unsafe { Text::borrow(&a).as_bytes().cmp(Text::borrow(&b).as_bytes()) as i64 }
}

/// Returns a record whose fields the caller must fill in at once.
pub(super) extern "C" fn new_record(class: ClassRef) -> Word {
    record::allocate(class)
}

/// Returns a record of placeholders.
pub(super) extern "C" fn new_blank_record(class: ClassRef) -> Word {
    record::blank(class)
}

/// Captures a compiled frame that pauses for the first time, and returns the words of its new state.
///
/// # Safety
/// The caller moves the layout's variables into those words before it calls anything else.
pub(super) unsafe extern "C" fn capture(context: &mut Context<'_>, layout: LayoutRef) -> *mut Word {
    // SAFETY: the caller fills the state in as soon as this returns, and nothing here reads or drops it.
    let state = unsafe { State::allocate(layout) };
    let words = state.words();
    context.captured.push(state);
    words
}

/// Takes the result or the failure of a task.
///
/// # Safety
/// The task's first frame, whose result has this shape, has just ended with this outcome.
#[inline(never)]
pub(super) unsafe fn take_task_result(context: &mut Context<'_>, shape: ShapeRef, outcome: Outcome) -> Fallible<Value> {
    if outcome == Outcome::Failed {
        return Err(context.catch());
    }
    // SAFETY: a first frame that returns leaves its result in the transfer buffer, and nothing else takes it.
    Ok(unsafe { Value::take(shape, context.transfer) })
}
