//! Maps: entries in the order of insertion, with an index of their positions beside them, copied on write.
//!
//! Removing an entry leaves a hole, so that it costs O(1). The holes are closed in place when they outnumber the
//! entries, or when the index is full.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use super::index::{Hash, Index};
use super::keys::Lookups;
use super::object::{self, Constant};
use super::representation::MapObject;
use super::saved::{self, Change};
use super::shape::{Body, ClassRef};
use super::{
    MAX_BYTES, NotSendOrSync, ShapeKind, ShapeRef, Value, ValueRef, Word, check_size, copy_words, reserve_within_limit,
};
use crate::failure::Fallible;

/// One reference to a map object.
#[repr(transparent)]
pub struct Map(Word, NotSendOrSync);

impl Map {
    /// Returns an empty map of the given map shape.
    pub fn new(shape: ShapeRef) -> Map {
        let &ShapeKind::Map { class, .. } = shape.kind() else { unreachable!("{} is not a map", shape.name) };
        Map::allocate(class, 0, Vec::new(), Index::default())
    }

    pub(super) fn empty_constant(shape: ShapeRef) -> Constant {
        // SAFETY: the map is new, so its only reference is given up here, and it has no entry.
        unsafe { Constant::new(Map::new(shape).into_word()) }
    }

    #[inline(always)]
    fn allocate(class: ClassRef, len: usize, entries: Vec<Word>, index: Index) -> Map {
        let Body::Map { key, value } = class.body else { unreachable!("not the class of a map") };
        let map = object::allocate(class, size_of::<MapObject>(), false).cast::<MapObject>();
        // SAFETY: the new object has the size and the alignment of a `MapObject`, and each field is written once.
        unsafe {
            (&raw mut (*map).entries).write(entries);
            (&raw mut (*map).index).write(index);
            (&raw mut (*map).len).write(len);
            (&raw mut (*map).stride).write(key.words + value.words);
        }
        Map(map as Word, PhantomData)
    }

    /// # Safety
    /// `word` points to a live map, and keeps its reference while it is borrowed.
    #[inline]
    pub unsafe fn borrow(word: &Word) -> &Map {
        // SAFETY: `Map` is a transparent word, and this word points to a live map for the length of the borrow.
        unsafe { &*std::ptr::from_ref(word).cast() }
    }

    pub fn into_word(self) -> Word {
        std::mem::ManuallyDrop::new(self).0
    }

    #[inline]
    fn object(&self) -> &MapObject {
        // SAFETY: the reference that `self` owns keeps the object live. A map changes only through a `&mut` to its only
        // reference, which cannot exist while `self` is borrowed.
        unsafe { &*(self.0 as *const MapObject) }
    }

    fn class(&self) -> ClassRef {
        self.object().header.class
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.object().len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the first position from this one on that is not a hole.
    #[inline]
    pub fn position_from(&self, position: usize) -> Option<usize> {
        self.object().index.position_from(position)
    }

    /// # Panics
    /// If the position is past the end.
    #[inline]
    pub fn entry(&self, position: usize) -> (ValueRef<'_>, ValueRef<'_>) {
        let map = self.object();
        let (key, value) = map.shapes();
        let words = map.entries[position * map.stride..][..map.stride].as_ptr();
        // SAFETY: the slice is one whole entry, which is a key and a value, and those of a hole are placeholders. The
        // entries do not change while `self` is borrowed.
        unsafe { (ValueRef::new(key, words), ValueRef::new(value, words.add(key.words))) }
    }

    pub fn iter(&self) -> impl Iterator<Item = (ValueRef<'_>, ValueRef<'_>)> {
        std::iter::successors(self.position_from(0), |at| self.position_from(at + 1)).map(|at| self.entry(at))
    }

    /// Returns the lookups for this map's keys.
    ///
    /// # Panics
    /// If the key is not of their type.
    #[inline(always)]
    fn lookups(&self, key: ValueRef<'_>) -> &'static Lookups {
        let keys = self.object().shapes().0;
        keys.expect_to_hold(&key.shape());
        Lookups::of(&keys)
    }

    #[inline(always)]
    pub fn get(&self, key: ValueRef<'_>) -> Option<ValueRef<'_>> {
        // SAFETY: the map is live, and the lookups are those of its keys, of which this is one. An address that they
        // return is that of a value in the entries, which do not change while `self` is borrowed.
        unsafe {
            let value = (self.lookups(key).functions.find)(self.0, key.words().as_ptr());
            (!value.is_null()).then(|| ValueRef::new(self.object().shapes().1, value))
        }
    }

    /// Returns the address of a key's value, to be changed in place. A new key gets a placeholder. If the map is marked
    /// as shared, the caller must mark what it stores there.
    #[inline(always)]
    pub fn slot(&mut self, key: ValueRef<'_>) -> Fallible<*mut Word> {
        let lookups = self.lookups(key);
        self.make_unique();
        // SAFETY: the map is unique, and the lookups are those of its keys, of which this is one.
        let slot = unsafe { (lookups.functions.find_or_add)(self.0, key.words().as_ptr()) };
        if slot.is_null() {
            self.object().check_growth()?;
        }
        Ok(slot)
    }

    /// # Panics
    /// If the key or the value is not of the map's type.
    pub fn insert(&mut self, key: ValueRef<'_>, value: Value) -> Fallible<()> {
        // A value of another type is refused before the key is added, so that no entry is left without a value.
        let values = self.object().shapes().1;
        values.expect_to_hold(&value.borrow().shape());
        let slot = self.slot(key)?;
        // SAFETY: the map is live and unique, and the slot is the value of one entry. The map owns what is there, which
        // is a value of this shape or a placeholder, and the new value takes its place as soon as it is released.
        unsafe {
            if object::is_shared(self.0) {
                value.borrow().share();
            }
            ValueRef::new(values, slot).release();
            value.put(slot);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn remove(&mut self, key: ValueRef<'_>) -> Option<Value> {
        // SAFETY: the lookups are those of this map's keys, of which this is one.
        let (hash, position) = unsafe { (self.lookups(key).locate)(self.object(), key.words().as_ptr()) }?;
        self.make_unique_for(Change::Item(position));
        let value = self.entry(position).1;
        // SAFETY: the map is unique and owns the value, which it forgets next.
        let value = unsafe { Value::take(value.shape(), value.words().as_ptr()) };
        self.unique().vacate(hash, position);
        Some(value)
    }

    /// Copies the map unless this is the only reference to it.
    #[inline]
    pub fn make_unique(&mut self) {
        self.make_unique_for(Change::Noted);
    }

    #[inline]
    fn make_unique_for(&mut self, change: Change) {
        // SAFETY: the reference that `self` owns keeps the object live.
        if !unsafe { object::is_unique(self.0) || saved::claim(self.0, change) } {
            *self = self.copy();
        }
    }

    /// Tells a durable run of a write to a key's value that compiled code is about to make. The key may be new.
    #[inline]
    pub fn note_write(&self, key: ValueRef<'_>) {
        let change = || {
            // SAFETY: the lookups are those of this map's keys, of which this is one.
            let found = unsafe { (self.lookups(key).locate)(self.object(), key.words().as_ptr()) };
            Change::Item(found.map_or(self.positions(), |(_, position)| position))
        };
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { saved::note(self.0, change) }
    }

    /// Returns the number of positions, holes included.
    pub(crate) fn positions(&self) -> usize {
        self.object().index.end()
    }

    /// Returns an empty map that keeps its holes while it is given this many positions. A paused `for` counts on them.
    pub(crate) fn with_positions(shape: ShapeRef, positions: usize) -> Map {
        let mut map = Map::new(shape);
        map.unique().index.rebuild(positions, |_, _| {});
        map
    }

    /// # Panics
    /// If the map has no room for another position.
    pub(crate) fn push_hole(&mut self) {
        let map = self.unique();
        map.index.push_hole();
        map.entries.resize(map.entries.len() + map.stride, 0);
    }

    pub(crate) fn is_hole(&self, position: usize) -> bool {
        self.object().index.is_hole(position)
    }

    #[inline(never)]
    fn copy(&self) -> Map {
        let map = self.object();
        if map.len == 0 {
            return Map::allocate(map.header.class, 0, Vec::new(), Index::default());
        }
        let copy = Map::allocate(map.header.class, map.len, map.entries.clone(), map.index.clone());
        // SAFETY: `self` keeps the children live. The copy is complete, and gets a reference of its own to each.
        unsafe { object::for_each_child(copy.0, |child| object::retain(child)) };
        copy
    }

    #[inline]
    fn unique(&mut self) -> &mut MapObject {
        self.make_unique();
        // SAFETY: `self` is the only reference to the live object, and stays borrowed mutably.
        unsafe { &mut *(self.0 as *mut MapObject) }
    }
}

impl MapObject {
    /// Returns the shapes of a key and a value.
    #[inline(always)]
    pub(super) fn shapes(&self) -> (ShapeRef, ShapeRef) {
        let Body::Map { key, value } = self.header.class.body else { unreachable!("not a map") };
        (key, value)
    }

    /// Refuses one more entry if that passes the limit. Each counts a word for its share of the index.
    #[inline]
    fn check_growth(&self) -> Fallible<()> {
        check_size("map", self.len + 1, (1 + self.stride) * size_of::<Word>())
    }

    /// Adds a key that the map does not have, and returns the address of the placeholder that is its value. Past the
    /// limit it returns null.
    ///
    /// # Safety
    /// `key` points to a key of the map's type, outside the map.
    #[inline(never)]
    pub(super) unsafe fn append(&mut self, hash: Hash, key: *const Word) -> *mut Word {
        if self.check_growth().is_err() {
            return std::ptr::null_mut();
        }
        if self.index.is_full() {
            self.close_holes();
        }
        if self.entries.capacity() - self.entries.len() < self.stride {
            self.grow_entries();
        }
        self.index.push(hash);
        self.len += 1;
        let (keys, values) = self.shapes();
        // SAFETY: the words are a value of this shape, and the entry takes the references that are added to it. The
        // entries have room for a key and a value, and both are written before the length covers them.
        unsafe {
            let key = ValueRef::new(keys, key);
            key.retain();
            if self.header.count.load(Relaxed) < 0 {
                key.share();
            }
            let entry = self.entries.as_mut_ptr().add(self.entries.len());
            copy_words(key.words().as_ptr(), entry, keys.words);
            clear_words(entry.add(keys.words), values.words);
            self.entries.set_len(self.entries.len() + self.stride);
            entry.add(keys.words)
        }
    }

    fn grow_entries(&mut self) {
        const LEAST_ENTRIES: usize = 4;
        if self.entries.capacity() == 0 {
            self.entries = Vec::with_capacity(LEAST_ENTRIES * self.stride);
        } else if self.entries.len() + self.stride <= MAX_BYTES / size_of::<Word>() {
            reserve_within_limit(&mut self.entries, self.stride);
        } else {
            // Holes can take the entries past the limit, and from there they must double as any vector does.
            self.entries.reserve(self.stride);
        }
    }

    /// Makes a hole of the entry that the index has for this hash at this position. It releases the key, and forgets
    /// the value.
    fn vacate(&mut self, hash: Hash, position: usize) {
        let entry = self.entries[position * self.stride..][..self.stride].as_mut_ptr();
        self.index.remove(hash, position);
        self.len -= 1;
        // SAFETY: the map owns the entry's key, and gives it up once, since the entry is zeroed next.
        unsafe {
            ValueRef::new(self.shapes().0, entry).release();
            clear_words(entry, self.stride);
        }
        if self.index.is_sparse(self.len) {
            self.close_holes();
        }
    }

    /// Moves the entries together, and fits the index and the room to their number.
    #[inline(never)]
    fn close_holes(&mut self) {
        if self.len < self.index.end() {
            // SAFETY: `self` is a live object.
            unsafe { saved::note(std::ptr::from_mut(self) as Word, || Change::From(0)) };
        }
        let stride = self.stride;
        let entries = &mut self.entries;
        self.index
            .rebuild(self.len, |from, to| entries.copy_within(from.start * stride..from.end * stride, to * stride));
        entries.truncate(self.len * stride);
        let room = self.index.capacity() * stride;
        if entries.capacity() > 2 * room {
            entries.shrink_to(room);
        }
    }
}

/// Writes zeros. Most values are a word or two, for which a call to `memset` costs more than the stores.
///
/// # Safety
/// `to` is valid for writing `len` words.
#[inline(always)]
unsafe fn clear_words(to: *mut Word, len: usize) {
    const ZEROS: [Word; 4] = [0; 4];
    // SAFETY: both arms write exactly `len` words, and the first reads no more than there are zeros.
    unsafe { if len <= ZEROS.len() { copy_words(ZEROS.as_ptr(), to, len) } else { to.write_bytes(0, len) } }
}

impl Value {
    /// # Panics
    /// If the map is not of this shape.
    pub fn map(shape: ShapeRef, map: Map) -> Value {
        assert!(matches!(shape.kind(), &ShapeKind::Map { class, .. } if class == map.class()));
        // SAFETY: a value of this shape is one map of this class, and the map's reference moves into the value.
        unsafe { Value::take(shape, &map.into_word()) }
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        // SAFETY: a `Map` owns one reference, and is not used after its drop.
        unsafe { object::release(self.0) }
    }
}
