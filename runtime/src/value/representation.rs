//! How each kind of counted object lies in memory. Compiled code reads these fields too.

use std::sync::atomic::AtomicI64;

use super::index::Index;
use super::{ClassRef, Shape, Word};

/// The start of every object. A record's fields follow it directly.
#[repr(C)]
pub(super) struct Header {
    pub(super) count: AtomicI64,
    pub(super) class: ClassRef,
}

/// The start of a text. Room for `capacity` bytes follows it, of which the first `len` are initialised. Its
/// length is at least eight, and its capacity is within the limit of a value.
#[repr(C)]
pub(super) struct TextObject {
    pub(super) header: Header,
    pub(super) len: usize,
    pub(super) capacity: usize,
}

/// The start of a list. Room for `capacity` items follows it, and `len` items from `items` on are initialised.
/// Each takes [`Shape::item_bytes`].
#[repr(C)]
pub(super) struct ListObject {
    pub(super) header: Header,
    pub(super) len: usize,
    /// The first item, which may lie past the start of the room, so that a change at the front is cheap.
    pub(super) items: *mut u8,
    /// The length up to which the list can grow without moving its items.
    pub(super) room: usize,
    pub(super) capacity: usize,
}

#[repr(C)]
pub(super) struct MapObject {
    pub(super) header: Header,
    /// The number of entries, holes aside.
    pub(super) len: usize,
    /// The words of an entry.
    pub(super) stride: usize,
    /// Each of the index's positions has an entry here, which is a key and then a value. A hole is all zeros.
    pub(super) entries: Vec<Word>,
    pub(super) index: Index,
}

/// Returns the size of a record whose fields take this many words.
#[inline]
pub(super) fn record_bytes(words: usize) -> usize {
    size_of::<Header>() + words * size_of::<Word>()
}

/// Returns the size of a text with room for this many bytes.
#[inline]
pub(super) fn text_bytes(capacity: usize) -> usize {
    size_of::<TextObject>() + capacity
}

/// Returns the size of a list with room for this many items.
#[inline]
pub(super) fn list_bytes(item: &Shape, capacity: usize) -> usize {
    size_of::<ListObject>() + capacity * item.item_bytes()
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
    pub const MAP_LEN: i32 = offset_of!(super::MapObject, len) as i32;
    pub const TEXT_LEN: i32 = offset_of!(super::TextObject, len) as i32;
    pub const TEXT_CAPACITY: i32 = offset_of!(super::TextObject, capacity) as i32;
    pub const TEXT_BYTES: i32 = size_of::<super::TextObject>() as i32;
}
