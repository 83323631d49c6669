//! Maps: entries in the order of insertion, with a hash table of their positions beside them, copied on write.
//!
//! Removing an entry leaves a hole, whose hash is zero, so that it costs O(1). The holes are closed when they
//! outnumber the entries.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::marker::PhantomData;

use hashbrown::HashTable;

use super::object::{self, Constant};
use super::representation::MapObject;
use super::shape::{Body, ClassRef};
use super::{MAX_BYTES, NotSendOrSync, ShapeKind, ShapeRef, Value, ValueRef, Word, check_size, reserve_within_limit};
use crate::failure::Fallible;

/// One reference to a map object.
#[repr(transparent)]
pub struct Map(Word, NotSendOrSync);

impl Map {
    /// Returns an empty map of the given map shape.
    pub fn new(shape: ShapeRef) -> Map {
        let &ShapeKind::Map { class, .. } = shape.kind() else { unreachable!("{} is not a map", shape.name) };
        Map::allocate(class, Vec::new(), HashTable::new(), 0)
    }

    pub(super) fn empty_constant(shape: ShapeRef) -> Constant {
        // SAFETY: the map is new, so its only reference is given up here, and it has no entry.
        unsafe { Constant::new(Map::new(shape).into_word()) }
    }

    fn allocate(class: ClassRef, entries: Vec<Word>, index: HashTable<u32>, first: usize) -> Map {
        let map = object::allocate(class, size_of::<MapObject>(), false).cast::<MapObject>();
        // SAFETY: the new object has the size and the alignment of a `MapObject`, and each field is written once.
        unsafe {
            (&raw mut (*map).entries).write(entries);
            (&raw mut (*map).index).write(index);
            (&raw mut (*map).first).write(first);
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

    /// Returns the shapes of a key and a value, and the words of an entry.
    #[inline]
    pub(super) fn shapes(&self) -> (ShapeRef, ShapeRef, usize) {
        let Body::Map { key, value } = self.object().header.class.body else { unreachable!("not a map") };
        (key, value, 1 + key.words + value.words)
    }

    #[inline]
    fn stride(&self) -> usize {
        self.shapes().2
    }

    pub fn len(&self) -> usize {
        self.object().index.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn is_shared(&self) -> bool {
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { object::is_shared(self.0) }
    }

    /// Returns the first position from this one on that is not a hole.
    pub fn position_from(&self, position: usize) -> Option<usize> {
        let map = self.object();
        let stride = self.stride();
        let hashes = (position.max(map.first)..).map_while(|at| Some((at, *map.entries.get(at * stride)?)));
        hashes.filter(|&(_, hash)| hash != 0).map(|(at, _)| at).next()
    }

    /// # Panics
    /// If the position is past the end.
    #[inline]
    pub fn entry(&self, position: usize) -> (ValueRef<'_>, ValueRef<'_>) {
        let (key, value, stride) = self.shapes();
        let words = self.object().entries[position * stride..][..stride].as_ptr();
        // SAFETY: the slice is one whole entry, in which a key and a value follow the hash, and those of a hole are
        // placeholders. The entries do not change while `self` is borrowed.
        unsafe { (ValueRef::new(key, words.add(1)), ValueRef::new(value, words.add(1 + key.words))) }
    }

    pub fn iter(&self) -> impl Iterator<Item = (ValueRef<'_>, ValueRef<'_>)> {
        std::iter::successors(self.position_from(0), |at| self.position_from(at + 1)).map(|at| self.entry(at))
    }

    #[inline]
    pub(super) fn position(&self, hash: u64, is_key: impl Fn(ValueRef<'_>) -> bool) -> Option<usize> {
        let map = self.object();
        let stride = self.stride();
        let is_it = |&at: &u32| map.entries[at as usize * stride] == hash && is_key(self.entry(at as usize).0);
        map.index.find(hash, is_it).map(|&at| at as usize)
    }

    /// Finds a key that is one word, and is equal to another only if their words are.
    #[inline(always)]
    pub(super) fn position_of_word(&self, hash: u64, key: Word) -> Option<usize> {
        let entries = &self.object().entries[..];
        let stride = self.stride();
        self.object().index.find(hash, move |&at| entries[at as usize * stride + 1] == key).map(|&at| at as usize)
    }

    /// Copies the map unless this is the only reference to it.
    #[inline]
    pub fn make_unique(&mut self) {
        // SAFETY: the reference that `self` owns keeps the object and its children live. The copy is complete before
        // its children are walked, and gets a reference of its own to each.
        unsafe {
            if !object::is_unique(self.0) {
                let map = self.object();
                let copy = Map::allocate(map.header.class, map.entries.clone(), map.index.clone(), map.first);
                object::for_each_child(copy.0, |child| object::retain(child));
                *self = copy;
            }
        }
    }

    #[inline]
    fn unique(&mut self) -> &mut MapObject {
        self.make_unique();
        // SAFETY: `self` is the only reference to the live object, and stays borrowed mutably.
        unsafe { &mut *(self.0 as *mut MapObject) }
    }

    /// Returns the address of the value at a position, to be changed in place.
    #[inline]
    pub(super) fn value_address(&mut self, position: usize) -> *mut Word {
        let (key, _, stride) = self.shapes();
        self.unique().entries[position * stride + 1 + key.words..].as_mut_ptr()
    }

    /// Replaces the value at a position.
    ///
    /// # Panics
    /// If the position is past the end, or the value is not of the map's type of values.
    #[inline]
    pub(super) fn replace_value(&mut self, position: usize, value: Value) {
        let (keys, values, stride) = self.shapes();
        values.expect_to_hold(&value.borrow().shape());
        let slot = self.unique().entries[position * stride..][1 + keys.words..stride].as_mut_ptr();
        if self.is_shared() {
            value.borrow().share();
        }
        // SAFETY: the map is unique, and the slot is the value of one entry. The map owns what is there, which is a
        // value of this shape or a placeholder, and the new value takes its place as soon as it is released.
        unsafe {
            ValueRef::new(values, slot).release();
            value.put(slot);
        }
    }

    /// Adds a key that the map does not have, with a placeholder for its value, and returns its position.
    pub(super) fn append(&mut self, hash: u64, key: ValueRef<'_>) -> Fallible<usize> {
        let (keys, _, stride) = self.shapes();
        keys.expect_to_hold(&key.shape());
        check_size("map", self.len() + 1, stride * size_of::<Word>())?;
        self.make_unique();
        key.retain();
        if self.is_shared() {
            key.share();
        }
        let MapObject { entries, index, .. } = self.unique();
        let position = entries.len() / stride;
        // Holes can take the entries past the limit, and from there they must double as any vector does.
        if entries.len() + stride <= MAX_BYTES / size_of::<Word>() {
            reserve_within_limit(entries, stride);
        }
        entries.push(hash);
        entries.extend(key.words());
        entries.resize((position + 1) * stride, 0);
        index.insert_unique(hash, position as u32, |&at| entries[at as usize * stride]);
        Ok(position)
    }

    pub(super) fn remove_at(&mut self, position: usize) -> Value {
        let (key, value, stride) = self.shapes();
        let map = self.unique();
        let entry = &mut map.entries[position * stride..][..stride];
        map.index.find_entry(entry[0], |&at| at as usize == position).expect("an entry is in the index").remove();
        // SAFETY: the map is unique and owns the entry's key and value. Both are moved out once, since the entry is
        // zeroed next.
        let (_key, value) =
            unsafe { (Value::take(key, entry[1..].as_ptr()), Value::take(value, entry[1 + key.words..].as_ptr())) };
        entry.fill(0);

        if map.entries.len() > 2 * stride * map.index.len() {
            let kept = map.entries.chunks_exact(stride).filter(|entry| entry[0] != 0);
            let entries: Vec<Word> = kept.flatten().copied().collect();
            map.index = HashTable::with_capacity(map.index.len());
            for (entry, position) in entries.chunks_exact(stride).zip(0..) {
                map.index.insert_unique(entry[0], position, |&at| entries[at as usize * stride]);
            }
            map.entries = entries;
            map.first = 0;
        }
        while map.entries.get(map.first * stride) == Some(&0) {
            map.first += 1;
        }
        value
    }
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
