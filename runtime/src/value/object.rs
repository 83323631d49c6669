//! Reference counting: allocates, retains, releases, frees and marks objects.
//!
//! A counted word is an object's address only if it is positive. Zero is the placeholder, and a negative word holds
//! a small value itself, such as a short string. A counted word is *valid* if it is not positive, or if it points to
//! a live object, which is one that has not been freed.
//!
//! | Count | Meaning |
//! |---|---|
//! | above 0 | The object has that many references, all in one task. Counting is not atomic. |
//! | below 0 | The object is marked as shared, and has minus that many references. All that it reaches is marked too. |
//! | 0 | The object is a constant: it is never changed in place, and is freed only with its program. |
//!
//! In a durable run, the size of a count may also hold a [saved mark](super::saved).
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::*, fence};

use smallvec::SmallVec;

pub use super::representation::offset;
use super::representation::{Header, ListObject, MapObject, TextObject, list_bytes, record_bytes, text_bytes};
use super::saved;
use super::{Body, ClassRef, Word};
use crate::sync::{Access, bias};

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static LIVE: AtomicI64 = AtomicI64::new(0);

/// Starts to count the objects of the whole process, for [`live_objects`].
pub fn start_counting() {
    IS_COUNTING.store(true, Relaxed);
}

/// Returns how many objects, constants aside, have been made and not freed since [`start_counting`].
pub fn live_objects() -> i64 {
    LIVE.load(Relaxed)
}

#[inline]
fn adjust_live_count(change: i64) {
    if IS_COUNTING.load(Relaxed) {
        LIVE.fetch_add(change, Relaxed);
    }
}

#[inline]
fn allocation(bytes: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and `MAX_BYTES` keeps every object far below `isize::MAX`.
    unsafe { Layout::from_size_align_unchecked(bytes, align_of::<Word>()) }
}

/// Returns a new object with one reference, of which only the header is initialised. `bytes` includes the header.
#[inline]
pub(super) fn allocate(class: ClassRef, bytes: usize, shared: bool) -> *mut Header {
    // SAFETY: every object is at least as large as its header, so the size is not zero.
    unsafe { initialise(alloc::alloc(allocation(bytes)), class, bytes, shared) }
}

/// Returns a new object that is all zeros after its header. Pages that are new from the system are left untouched.
pub(super) fn allocate_zeroed(class: ClassRef, bytes: usize) -> *mut Header {
    // SAFETY: every object is at least as large as its header, so the size is not zero.
    unsafe { initialise(alloc::alloc_zeroed(allocation(bytes)), class, bytes, false) }
}

/// # Safety
/// `block` is what the allocator has just returned for an object of this many bytes.
#[inline(always)]
unsafe fn initialise(block: *mut u8, class: ClassRef, bytes: usize, shared: bool) -> *mut Header {
    if block.is_null() {
        alloc::handle_alloc_error(allocation(bytes));
    }
    adjust_live_count(1);
    let header = block.cast::<Header>();
    // SAFETY: the block is aligned for a word, and every object is at least as large as its header.
    unsafe { header.write(Header { count: AtomicI64::new(if shared { -1 } else { 1 }), class }) };
    header
}

/// # Safety
/// The caller owns the only reference to the object, which is `old` bytes long. `new` includes the header.
pub(super) unsafe fn reallocate(header: *mut Header, old: usize, new: usize) -> *mut Header {
    // SAFETY: the object was allocated with this size and alignment, and no other reference keeps its old address.
    let moved = unsafe { alloc::realloc(header.cast(), allocation(old), new) };
    if moved.is_null() {
        alloc::handle_alloc_error(allocation(new));
    }
    moved.cast()
}

#[inline]
pub fn is_object(word: Word) -> bool {
    word as i64 > 0
}

/// # Safety
/// `word` points to an object that stays allocated for `'a`.
#[inline]
pub(super) unsafe fn count<'a>(word: Word) -> &'a AtomicI64 {
    // SAFETY: the object is allocated for `'a`, and every object starts with an initialised header.
    unsafe { &(*(word as *const Header)).count }
}

/// # Safety
/// `word` points to a live object.
#[inline(always)]
pub(super) unsafe fn class(word: Word) -> ClassRef {
    // SAFETY: the object is live, and starts with a header whose class never changes.
    unsafe { (*(word as *const Header)).class }
}

/// Returns whether the object has one reference, whose owner may therefore change it.
///
/// # Safety
/// `word` points to a live object.
#[inline]
pub unsafe fn is_unique(word: Word) -> bool {
    // SAFETY: the object is live for the length of this call.
    let count = unsafe { count(word) };
    // Acquiring orders the caller's writes after the reads of the owner that released the object last.
    matches!(count.load(Acquire), 1 | -1)
}

/// # Safety
/// `word` points to a live object.
#[inline]
pub unsafe fn is_shared(word: Word) -> bool {
    // SAFETY: the object is live for the length of this call.
    unsafe { count(word) }.load(Relaxed) < 0
}

/// Returns the object's count, with its sign.
///
/// # Safety
/// `word` points to a live object.
pub(super) unsafe fn references(word: Word) -> i64 {
    // SAFETY: the object is live for the length of this call.
    saved::references_in(unsafe { count(word) }.load(Acquire))
}

/// Adds a reference.
///
/// # Safety
/// `word` is a valid counted word.
#[inline]
pub unsafe fn retain(word: Word) {
    if is_object(word) {
        // SAFETY: a valid word that is positive points to a live object.
        let count = unsafe { count(word) };
        match count.load(Relaxed) {
            0 => {}
            owners @ 1.. => count.store(owners + 1, Relaxed),
            _ => _ = bias::fetch_add(count, -1, Relaxed),
        }
    }
}

/// Removes a reference, and frees the object if that was the last.
///
/// # Safety
/// `word` is a valid counted word, whose reference the caller owns and gives up.
#[inline]
pub unsafe fn release(word: Word) {
    // SAFETY: the caller's reference is removed once, and the object is freed only if no other is left.
    unsafe {
        // A call that is the last thing here costs the usual paths nothing.
        let on_wide = || {
            release_wide(word);
            false
        };
        if decrement(word, on_wide) {
            free(word);
        }
    }
}

/// Removes a reference, and returns whether the caller must free the object. `on_wide` does both for a wide count.
///
/// # Safety
/// `word` is a valid counted word, whose reference the caller owns and gives up.
#[inline]
unsafe fn decrement(word: Word, on_wide: impl FnOnce() -> bool) -> bool {
    if !is_object(word) {
        return false;
    }
    // SAFETY: the caller's reference keeps the object live until the count is lowered, which is the last access.
    let count = unsafe { count(word) };
    match count.load(Acquire) {
        0 => false,
        1 | -1 => true,
        wide if is_wide(wide) => on_wide(),
        owners @ 2.. => {
            count.store(owners - 1, Relaxed);
            false
        }
        _ => {
            let was_last = bias::fetch_add(count, 1, Release) == -1;
            if was_last {
                fence(Acquire);
            }
            was_last
        }
    }
}

/// Whether a count may hold a saved mark. This is the cheapest test that finds every such count.
#[inline(always)]
pub(super) fn is_wide(count: i64) -> bool {
    i64::from(count as i32) != count
}

/// # Safety
/// `word` points to an object that is no constant, whose reference the caller owns and gives up.
#[cold]
#[inline(never)]
unsafe fn decrement_wide(word: Word) -> bool {
    // SAFETY: the caller's reference keeps the object live until the count is lowered, which is the last access.
    let count = unsafe { count(word) };
    let before = bias::fetch_add(count, -count.load(Relaxed).signum(), AcqRel);
    before.abs() == 1 || saved::was_last_reference(before)
}

/// # Safety
/// `word` points to an object that is no constant, whose reference the caller owns and gives up.
#[cold]
#[inline(never)]
unsafe fn release_wide(word: Word) {
    // SAFETY: the caller's reference is removed once, and the object is freed only if no other is left.
    unsafe {
        if decrement_wide(word) {
            free(word);
        }
    }
}

/// Adds a reference to a handle, which is always marked.
///
/// # Safety
/// `word` points to a live handle.
#[inline(always)]
pub(super) unsafe fn retain_handle(word: Word, access: Access<'_>) {
    // SAFETY: the handle is live for the length of this call.
    access.fetch_add(unsafe { count(word) }, -1, Relaxed);
}

/// # Safety
/// `word` points to a handle, whose reference the caller owns and gives up.
#[inline(always)]
pub(super) unsafe fn release_handle(word: Word, access: Access<'_>) {
    // SAFETY: the caller's reference keeps the handle live until the count is lowered. The handle is freed only if the
    // count was -1, and then no other reference exists from which a new one could be made.
    unsafe {
        // A durable run never has exclusive access.
        let known = (!access.is_exclusive()).then(|| count(word).load(Relaxed));
        if known != Some(-1) && known.is_some_and(is_wide) {
            release_wide(word);
        } else if known == Some(-1) || access.fetch_add(count(word), 1, Release) == -1 {
            fence(Acquire);
            free_handle(word as *mut Header);
        }
    }
}

/// Calls `visit` with each counted word directly inside an object. A handle has none, since its Rust value manages
/// its own references.
///
/// # Safety
/// `word` points to an allocated object whose contents are initialised.
#[inline(always)]
pub(super) unsafe fn for_each_child(word: Word, mut visit: impl FnMut(Word)) {
    let header = word as *mut Header;
    // SAFETY: the class says which kind of object this is, so each cast is to its true type. Each walk covers only
    // the initialised fields, items or entries, at the offsets that their shapes list as counted.
    unsafe {
        match class(word).body {
            Body::Record { ref counted, .. } => visit_parts(header.add(1).cast(), 1, 0, counted, &mut visit),
            Body::List { item } => {
                let list = &*header.cast::<ListObject>();
                visit_parts(list.items.cast(), list.len, item.words, &item.counted, &mut visit);
            }
            Body::Map { key, value } => {
                let MapObject { entries, stride, index, .. } = &*header.cast();
                visit_parts(entries.as_ptr(), index.end(), *stride, &key.counted, &mut visit);
                visit_parts(entries.as_ptr().wrapping_add(key.words), index.end(), *stride, &value.counted, &mut visit);
            }
            Body::Text | Body::Handle { .. } => {}
        }
    }
}

/// Calls `visit` with the counted words of `len` values, which lie `stride` words apart.
///
/// # Safety
/// The values are initialised, and have words at these offsets.
#[inline(always)]
unsafe fn visit_parts(first: *const Word, len: usize, stride: usize, counted: &[u32], visit: &mut impl FnMut(Word)) {
    if !counted.is_empty() {
        for index in 0..len {
            for &offset in counted {
                // SAFETY: the value of this index is initialised, and has a word at this offset.
                visit(unsafe { *first.add(index * stride + offset as usize) });
            }
        }
    }
}

/// Frees an object and all that only it refers to, in a loop, so that no depth of nesting overflows the stack.
///
/// # Safety
/// `word` points to an allocated object that has no reference left.
#[inline(never)]
unsafe fn free(word: Word) {
    // SAFETY: the object has no reference left, and is freed by only one of the two calls.
    unsafe {
        if !free_if_childless(word) {
            free_with_children(word);
        }
    }
}

/// Frees a text, or a list or a record that has no counted word, and returns whether the object was one of those.
///
/// # Safety
/// `word` points to an allocated object that has no reference left.
#[inline(always)]
unsafe fn free_if_childless(word: Word) -> bool {
    let header = word as *mut Header;
    // SAFETY: nothing else reads the object, and its class and capacity give the size with which it was allocated.
    unsafe {
        let bytes = match class(word).body {
            Body::Text => text_bytes((*header.cast::<TextObject>()).capacity),
            Body::Record { words, ref counted } if counted.is_empty() => record_bytes(words),
            Body::List { item } if item.counted.is_empty() => {
                list_bytes(&item, (*header.cast::<ListObject>()).capacity)
            }
            _ => return false,
        };
        deallocate(header, bytes);
    }
    true
}

/// # Safety
/// `word` points to an allocated object that has no reference left, and is no text.
#[inline(never)]
unsafe fn free_with_children(word: Word) {
    // A dead object's count is spare, so it links the objects that are still to be freed. Following those links costs a
    // cache miss each, so an object that needs no walk is freed at once.
    let mut next = word;
    // SAFETY: each object on the list has lost its last reference, so nothing else reads it and it is listed once. It
    // owns one reference to each child, and its class and capacity give the size with which it was allocated.
    unsafe {
        count(word).store(0, Relaxed);
        while next != 0 {
            let dead = next;
            next = count(dead).load(Relaxed) as Word;
            for_each_child(
                dead,
                #[inline(always)]
                |child| {
                    if decrement(child, || decrement_wide(child)) && !free_if_childless(child) {
                        count(child).store(next as i64, Relaxed);
                        next = child;
                    }
                },
            );
            let header = dead as *mut Header;
            let bytes = match class(dead).body {
                Body::Record { words, .. } => record_bytes(words),
                Body::Text => unreachable!("a text has no children"),
                Body::List { item } => list_bytes(&item, (*header.cast::<ListObject>()).capacity),
                Body::Map { .. } => {
                    header.cast::<MapObject>().drop_in_place();
                    size_of::<MapObject>()
                }
                Body::Handle { .. } => {
                    free_handle(header);
                    continue;
                }
            };
            deallocate(header, bytes);
        }
    }
}

/// # Safety
/// The object is `bytes` long and has no reference left, and its contents have been dropped.
#[inline]
unsafe fn deallocate(header: *mut Header, bytes: usize) {
    adjust_live_count(-1);
    // SAFETY: the object was allocated with this size and alignment, and nothing refers to it.
    unsafe { alloc::dealloc(header.cast(), allocation(bytes)) }
}

/// Frees a handle. Its Rust value may own further handles, so past a few levels those are queued and not recursed into.
///
/// # Safety
/// `header` is an allocated handle that has no reference left.
#[inline(never)]
unsafe fn free_handle(header: *mut Header) {
    const MAX_NESTING: u32 = 16;
    thread_local! {
        static NESTING: Cell<u32> = const { Cell::new(0) };
        static ANY_QUEUED: Cell<bool> = const { Cell::new(false) };
        static QUEUE: RefCell<Vec<*mut Header>> = const { RefCell::new(Vec::new()) };
    }
    let nesting = NESTING.get();
    if nesting == MAX_NESTING {
        ANY_QUEUED.set(true);
        return QUEUE.with_borrow_mut(|queue| queue.push(header));
    }
    NESTING.set(nesting + 1);
    let mut next = Some(header);
    while let Some(header) = next.take() {
        // SAFETY: the handle is this call's or a queued one, so it has no reference left and is freed only here. Its
        // class has the function that drops its type of value, which returns the size of its allocation.
        unsafe {
            let Body::Handle { drop, .. } = class(header as Word).body else { unreachable!("only handles come here") };
            deallocate(header, drop(header as Word));
        }
        if nesting == 0 && ANY_QUEUED.get() {
            next = QUEUE.with_borrow_mut(Vec::pop);
            ANY_QUEUED.set(next.is_some());
        }
    }
    NESTING.set(nesting);
}

/// Marks an object, and all that it reaches, as shared. The walk stops at parts that are marked already.
///
/// # Safety
/// `word` is a valid counted word.
#[inline]
pub unsafe fn share(word: Word) {
    // SAFETY: the word is valid, and `mark` returns true only if it points to a live object.
    unsafe {
        if mark(word) && !matches!(class(word).body, Body::Text) {
            mark_descendants(word);
        }
    }
}

/// Marks one object, and returns whether the word was an unmarked object.
///
/// # Safety
/// `word` is a valid counted word.
#[inline]
unsafe fn mark(word: Word) -> bool {
    if !is_object(word) {
        return false;
    }
    // SAFETY: a valid word that is positive points to a live object.
    let count = unsafe { count(word) };
    let owners = count.load(Relaxed);
    if owners > 0 {
        // An unmarked object belongs to the running task alone, so a plain store suffices.
        count.store(-owners, Relaxed);
    }
    owners > 0
}

/// # Safety
/// `word` points to a live object.
#[inline(never)]
unsafe fn mark_descendants(word: Word) {
    let mut pending = SmallVec::<[Word; 16]>::new();
    pending.push(word);
    while let Some(parent) = pending.pop() {
        // SAFETY: each pending object is reached from the live root, so it is live and its children are valid words.
        unsafe {
            for_each_child(parent, |child| {
                if mark(child) {
                    pending.push(child);
                }
            });
        }
    }
}

/// Calls `visit` with an object and with each object that it reaches, once for each way to it.
///
/// # Safety
/// `word` is a valid counted word, and `visit` frees nothing.
unsafe fn for_each_reachable(word: Word, mut visit: impl FnMut(Word)) {
    let mut pending = SmallVec::<[Word; 16]>::new();
    pending.extend(is_object(word).then_some(word));
    while let Some(parent) = pending.pop() {
        visit(parent);
        // SAFETY: each pending object is reached from the live root, and none has been freed.
        unsafe { for_each_child(parent, |child| pending.extend(is_object(child).then_some(child))) };
    }
}

/// The owner of a constant and of all that it reaches, none of which [`live_objects`] counts. Dropping it frees them.
pub(super) struct Constant(Word);

impl Constant {
    /// # Safety
    /// `word` is a valid counted word, whose reference the caller owns and gives up.
    ///
    /// # Panics
    /// If the word reaches a handle, or an object that has another reference.
    pub(super) unsafe fn new(word: Word) -> Constant {
        // SAFETY: the caller's reference keeps every visited object live. A count is cleared only if it is 1, and then
        // the object's only reference is the caller's or that of an object whose count has been cleared.
        unsafe {
            for_each_reachable(word, |object| {
                assert!(count(object).load(Relaxed) == 1, "a constant shares no part with another value");
                count(object).store(0, Relaxed);
                adjust_live_count(-1);
            });
        }
        Constant(word)
    }

    pub(super) fn word(&self) -> Word {
        self.0
    }
}

impl Drop for Constant {
    fn drop(&mut self) {
        // SAFETY: only unsafe code can make a value of a constant's word, and that code must keep this owner alive for as
        // long as the value. So each object again has the one reference that it had in `new`, and the root's is released.
        unsafe {
            for_each_reachable(self.0, |object| {
                count(object).store(1, Relaxed);
                adjust_live_count(1);
            });
            release(self.0);
        }
    }
}
