//! Counted objects: their header, and retaining, releasing, freeing and marking them.
//!
//! A counted word is an object's address only if it is positive. Zero is the placeholder, and a negative word holds
//! a small value itself, such as a short string.
//!
//! | Count | Meaning |
//! |---|---|
//! | above 0 | That many holders, all in one task. Counting is not atomic. |
//! | below 0 | Marked as shared, with minus that many holders. Everything that it reaches is marked too. |
//! | 0 | A constant: never changed in place, and freed only with its program. |
//!
//! In this module "a live word" is a counted word that is not positive or points to an object not yet freed.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::*, fence};

use smallvec::SmallVec;

use super::{Body, ClassRef, Shape, Word};
use crate::sync::{Access, bias};

#[repr(C)]
pub(super) struct Header {
    count: AtomicI64,
    pub(super) class: ClassRef,
}

/// What follows the header of a text.
#[repr(C)]
pub(super) struct TextObject {
    pub(super) header: Header,
    pub(super) len: usize,
    pub(super) capacity: usize,
}

/// The items follow, in room for `capacity` of them. They may start late, so that removing the first is cheap.
#[repr(C)]
pub(super) struct ListObject {
    pub(super) header: Header,
    pub(super) len: usize,
    pub(super) items: *mut Word,
    /// The length up to which the list can grow where it stands.
    pub(super) room: usize,
    pub(super) capacity: usize,
}

/// Each entry is a hash, a key and a value. A removed one is all zeros.
#[repr(C)]
pub(super) struct MapObject {
    pub(super) header: Header,
    pub(super) entries: Vec<Word>,
    pub(super) index: hashbrown::HashTable<u32>,
    /// No entry before this one is in use.
    pub(super) first: usize,
}

/// Byte offsets for compiled code.
pub mod offset {
    use std::mem::offset_of;

    pub const COUNT: i32 = offset_of!(super::Header, count) as i32;
    pub const CLASS: i32 = offset_of!(super::Header, class) as i32;
    pub const CLASS_TAG: i32 = offset_of!(crate::value::Class, tag) as i32;
    pub const RECORD_FIELDS: i32 = size_of::<super::Header>() as i32;
    pub const LIST_LEN: i32 = offset_of!(super::ListObject, len) as i32;
    pub const LIST_ITEMS: i32 = offset_of!(super::ListObject, items) as i32;
    pub const LIST_ROOM: i32 = offset_of!(super::ListObject, room) as i32;
}

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static LIVE: AtomicI64 = AtomicI64::new(0);

/// Counts objects from now on, for [`live_objects`].
pub fn start_counting() {
    IS_COUNTING.store(true, Relaxed);
}

/// How many objects, constants aside, have been made and not freed since [`start_counting`].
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
fn layout(bytes: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and `MAX_BYTES` keeps every object far below `isize::MAX`.
    unsafe { Layout::from_size_align_unchecked(bytes, align_of::<Word>()) }
}

/// A new object with one holder. Only its header is initialised.
#[inline]
pub(super) fn allocate(class: ClassRef, bytes: usize, shared: bool) -> *mut Header {
    adjust_live_count(1);
    // SAFETY: `bytes` includes the header, so it is not zero and the write is within the allocation.
    unsafe {
        let header = alloc::alloc(layout(bytes)).cast::<Header>();
        if header.is_null() {
            alloc::handle_alloc_error(layout(bytes));
        }
        header.write(Header { count: AtomicI64::new(if shared { -1 } else { 1 }), class });
        header
    }
}

/// # Safety
/// The object has one holder and is `old` bytes long.
pub(super) unsafe fn reallocate(header: *mut Header, old: usize, new: usize) -> *mut Header {
    // SAFETY: it was allocated with this layout, and nobody else can hold the old address.
    let moved = unsafe { alloc::realloc(header.cast(), layout(old), new) };
    if moved.is_null() {
        alloc::handle_alloc_error(layout(new));
    }
    moved.cast()
}

#[inline]
pub fn is_object(word: Word) -> bool {
    word as i64 > 0
}

/// # Safety
/// `word` points to an object that outlives `'a`.
#[inline]
unsafe fn count<'a>(word: Word) -> &'a AtomicI64 {
    // SAFETY: by the contract.
    unsafe { &(*(word as *const Header)).count }
}

/// # Safety
/// `word` points to an object.
#[inline(always)]
pub(super) unsafe fn class(word: Word) -> ClassRef {
    // SAFETY: every object starts with a header, whose class never changes.
    unsafe { (*(word as *const Header)).class }
}

/// Whether the caller is the only holder, and so may change the object.
///
/// # Safety
/// `word` points to an object.
#[inline]
pub unsafe fn is_unique(word: Word) -> bool {
    // SAFETY: by the contract. Acquiring orders our writes after the reads of the holder that left last.
    matches!(unsafe { count(word) }.load(Acquire), 1 | -1)
}

/// # Safety
/// `word` points to an object.
#[inline]
pub unsafe fn is_shared(word: Word) -> bool {
    // SAFETY: by the contract.
    unsafe { count(word) }.load(Relaxed) < 0
}

/// # Safety
/// `word` is a live word.
#[inline]
pub unsafe fn retain(word: Word) {
    if is_object(word) {
        // SAFETY: by the contract.
        let count = unsafe { count(word) };
        match count.load(Relaxed) {
            0 => {}
            owners @ 1.. => count.store(owners + 1, Relaxed),
            _ => _ = bias::fetch_add(count, -1, Relaxed),
        }
    }
}

/// # Safety
/// `word` is a live word, which the caller holds and gives up.
#[inline]
pub unsafe fn release(word: Word) {
    // SAFETY: by the contract; with no holder left, the object is ours to free.
    unsafe {
        if decrement(word) {
            free(word);
        }
    }
}

/// Takes one holder away, and tells whether it was the last.
///
/// # Safety
/// As for [`release`].
#[inline]
unsafe fn decrement(word: Word) -> bool {
    if !is_object(word) {
        return false;
    }
    // SAFETY: by the contract.
    let count = unsafe { count(word) };
    match count.load(Acquire) {
        0 => false,
        1 | -1 => true,
        owners @ 2.. => {
            count.store(owners - 1, Relaxed);
            false
        }
        _ => {
            let last = bias::fetch_add(count, 1, Release) == -1;
            if last {
                fence(Acquire);
            }
            last
        }
    }
}

/// [`retain`] for a handle, which is always marked.
///
/// # Safety
/// `word` points to a handle.
#[inline(always)]
pub(super) unsafe fn retain_handle(word: Word, access: Access<'_>) {
    // SAFETY: by the contract.
    access.fetch_add(unsafe { count(word) }, -1, Relaxed);
}

/// # Safety
/// `word` points to a handle, which the caller holds and gives up.
#[inline(always)]
pub(super) unsafe fn release_handle(word: Word, access: Access<'_>) {
    // SAFETY: by the contract; with no holder left, the handle is ours to free.
    unsafe {
        let is_plainly_last = !access.is_exclusive() && count(word).load(Relaxed) == -1;
        if is_plainly_last || access.fetch_add(count(word), 1, Release) == -1 {
            fence(Acquire);
            free_handle(word as *mut Header);
        }
    }
}

/// Calls `visit` with each counted word directly inside an object. What a handle holds is its own business.
///
/// # Safety
/// `word` points to an object.
#[inline(always)]
pub(super) unsafe fn for_each_child(word: Word, mut visit: impl FnMut(Word)) {
    let header = word as *mut Header;
    // SAFETY: the class says which kind of object this is, and where its initialised counted words are.
    unsafe {
        let mut each = |first: *const Word, len: usize, stride: usize, counted: &[u32]| {
            if !counted.is_empty() {
                for part in (0..len).map(|index| first.add(index * stride)) {
                    counted.iter().for_each(|&offset| visit(*part.add(offset as usize)));
                }
            }
        };
        match class(header as Word).body {
            Body::Record { ref counted, .. } => each(header.add(1).cast(), 1, 0, counted),
            Body::List { item } => {
                let list = &*header.cast::<ListObject>();
                each(list.items, list.len, item.words, &item.counted);
            }
            Body::Map { key, value } => {
                let entries = &(*header.cast::<MapObject>()).entries;
                let stride = 1 + key.words + value.words;
                let (first, len) = (entries.as_ptr(), entries.len() / stride);
                each(first.wrapping_add(1), len, stride, &key.counted);
                each(first.wrapping_add(1 + key.words), len, stride, &value.counted);
            }
            Body::Text | Body::Handle { .. } => {}
        }
    }
}

/// Frees an object and all that only it held, in a loop, so that no depth of nesting overflows the stack.
///
/// # Safety
/// `word` points to an object that has no holder left.
#[inline(never)]
unsafe fn free(word: Word) {
    // A dead object's count is spare, so it links the objects that are still to be freed.
    let mut next = word;
    // SAFETY: each object on the list has lost its last holder, so nothing else reads it.
    unsafe {
        count(word).store(0, Relaxed);
        while next != 0 {
            let dead = next;
            next = count(dead).load(Relaxed) as Word;
            for_each_child(dead, |child| {
                if decrement(child) {
                    count(child).store(next as i64, Relaxed);
                    next = child;
                }
            });
            let header = dead as *mut Header;
            let bytes = match class(header as Word).body {
                Body::Record { words, .. } => size_of::<Header>() + words * size_of::<Word>(),
                Body::Text => size_of::<TextObject>() + (*header.cast::<TextObject>()).capacity,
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

#[inline]
pub(super) fn list_bytes(item: &Shape, capacity: usize) -> usize {
    size_of::<ListObject>() + capacity * item.words * size_of::<Word>()
}

/// # Safety
/// The object is `bytes` long, dead, and already taken apart.
#[inline]
unsafe fn deallocate(header: *mut Header, bytes: usize) {
    adjust_live_count(-1);
    // SAFETY: by the contract.
    unsafe { alloc::dealloc(header.cast(), layout(bytes)) }
}

/// Dropping a handle releases values, which may hold handles. Past a few levels those wait their turn instead.
///
/// # Safety
/// `header` is a handle that has no holder left.
#[inline(never)]
unsafe fn free_handle(header: *mut Header) {
    const MAX_NESTING: u32 = 16;
    thread_local! {
        static NESTING: Cell<u32> = const { Cell::new(0) };
        static ANY_WAITING: Cell<bool> = const { Cell::new(false) };
        static WAITING: RefCell<Vec<*mut Header>> = const { RefCell::new(Vec::new()) };
    }
    let nesting = NESTING.get();
    if nesting == MAX_NESTING {
        ANY_WAITING.set(true);
        return WAITING.with_borrow_mut(|waiting| waiting.push(header));
    }
    NESTING.set(nesting + 1);
    let mut next = Some(header);
    while let Some(header) = next.take() {
        // SAFETY: it is a dead handle, by the contract or because it was put to wait as one.
        unsafe {
            let Body::Handle { drop, .. } = class(header as Word).body else { unreachable!("only handles come here") };
            deallocate(header, drop(header as Word));
        }
        if nesting == 0 && ANY_WAITING.get() {
            next = WAITING.with_borrow_mut(Vec::pop);
            ANY_WAITING.set(next.is_some());
        }
    }
    NESTING.set(nesting);
}

/// Marks an object, and all that it reaches, as shared. The walk stops at parts that are marked already.
///
/// # Safety
/// `word` is a live word.
#[inline]
pub unsafe fn share(word: Word) {
    /// # Safety
    /// As above. An unmarked object belongs to the running task, so a plain store marks it.
    #[inline]
    unsafe fn mark(word: Word) -> bool {
        // SAFETY: by the contract.
        let count = is_object(word).then(|| unsafe { count(word) });
        count.filter(|count| count.load(Relaxed) > 0).map(|count| count.store(-count.load(Relaxed), Relaxed)).is_some()
    }

    /// # Safety
    /// `word` points to an object.
    #[inline(never)]
    unsafe fn mark_below(word: Word) {
        let mut pending = SmallVec::<[Word; 16]>::new();
        pending.push(word);
        while let Some(parent) = pending.pop() {
            // SAFETY: a live object's children are live words.
            unsafe { for_each_child(parent, |child| pending.extend(mark(child).then_some(child))) }
        }
    }

    // SAFETY: by the contract.
    unsafe {
        if mark(word) && !matches!(class(word).body, Body::Text) {
            mark_below(word);
        }
    }
}

/// Turns an object into a constant, which [`live_objects`] does not count.
///
/// # Safety
/// `word` points to an object that has one holder, and that holds no other object.
pub(super) unsafe fn make_constant(word: Word) {
    adjust_live_count(-1);
    // SAFETY: the caller holds the object, so it is alive.
    unsafe { count(word) }.store(0, Relaxed);
}

/// # Safety
/// `word` points to a constant, which nothing uses afterwards.
pub(super) unsafe fn free_constant(word: Word) {
    // `free` takes the object off the count of live ones, which it left when it became a constant.
    adjust_live_count(1);
    // SAFETY: a constant has no counted holder, and the caller knows that it has no other user.
    unsafe { free(word) }
}
