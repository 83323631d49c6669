//! The lookups of maps, compiled once for each kind of key. Compiled code calls them directly, and [`super::Map`] picks
//! them by the shape of its keys.
#![expect(unsafe_code, reason = "compiled code passes maps and keys as raw words")]

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use super::flat::{Flat, Leaf};
use super::index::Hash;
use super::representation::MapObject;
use super::scalar::{Comparison, HASHER};
use super::{Body, Shape, ShapeRef, Text, ValueRef, Word, leaves, walk};

/// The lookups for maps whose keys have one shape. Each takes a live map and the address of a key, which it borrows.
/// The address that it returns is valid until the map is next changed.
#[derive(Clone, Copy)]
pub struct KeyFunctions {
    /// Returns the address of the key's value, or null. It writes nothing that another task could see.
    pub find: unsafe extern "C" fn(map: Word, key: *const Word) -> *mut Word,
    /// Returns the address of the key's value in a map that has no other reference. A new key is retained, is marked
    /// if the map is, and gets a placeholder. Past the limit of a map's size it changes nothing and returns null.
    pub find_or_add: unsafe extern "C" fn(map: Word, key: *const Word) -> *mut Word,
}

pub fn key_functions(key: ShapeRef) -> KeyFunctions {
    LazyLock::force(&HASHER);
    Lookups::of(&key).functions
}

/// Returns the hash and the position of a key that the map has.
type Locate = unsafe fn(map: &MapObject, key: *const Word) -> Option<(Hash, usize)>;

pub(super) struct Lookups {
    pub(super) functions: KeyFunctions,
    pub(super) locate: Locate,
}

impl Lookups {
    #[inline(always)]
    pub(super) fn of(key: &Shape) -> &'static Lookups {
        let Some(flat) = key.flat() else { return Lookups::by::<Walked>() };
        match (flat.is_ints, &*flat.leaves) {
            (true, [_]) => Lookups::by::<Ints<1>>(),
            (false, [Leaf::Text]) => Lookups::by::<OneText>(),
            (true, [_, _]) => Lookups::by::<Ints<2>>(),
            (true, [_, _, _]) => Lookups::by::<Ints<3>>(),
            _ => Lookups::by::<Leaves>(),
        }
    }

    #[inline(always)]
    fn by<K: KeyKind>() -> &'static Lookups {
        &const { Lookups { functions: KeyFunctions { find: find::<K>, find_or_add: find_or_add::<K> }, locate: locate::<K> } }
    }
}

/// A way to hash and compare keys. It is only used with maps for whose keys [`Lookups::of`] picks it.
trait KeyKind {
    #[inline(always)]
    fn words(map: &MapObject) -> usize {
        map.shapes().0.words
    }

    /// # Safety
    /// `key` points to a key of the map's type.
    unsafe fn hash(map: &MapObject, key: *const Word) -> u64;

    /// # Safety
    /// `a` and `b` point to keys of the map's type.
    unsafe fn equal(map: &MapObject, a: *const Word, b: *const Word) -> bool;
}

/// Returns the word that is hashed for a NaN. It changes as keys are added, so that keys with NaNs are spread out.
#[inline(always)]
fn nan(map: &MapObject) -> Word {
    map.index.end() as Word
}

struct Ints<const WORDS: usize>;

impl<const WORDS: usize> KeyKind for Ints<WORDS> {
    #[inline(always)]
    fn words(_: &MapObject) -> usize {
        WORDS
    }

    #[inline(always)]
    unsafe fn hash(_: &MapObject, key: *const Word) -> u64 {
        let mut hasher = HASHER.build_hasher();
        // SAFETY: the caller passes a key of the map, and `Lookups::of` picks this kind only for keys of `WORDS` ints.
        leaves::hash_ints(unsafe { &*key.cast::<[Word; WORDS]>() }, &mut hasher);
        hasher.finish()
    }

    #[inline(always)]
    unsafe fn equal(_: &MapObject, a: *const Word, b: *const Word) -> bool {
        // The caller has just stored the key word by word, and a wider load would have to wait for those stores.
        // SAFETY: the caller passes keys of the map, and `Lookups::of` picks this kind only for keys of `WORDS` ints.
        (0..WORDS).all(|index| unsafe { *a.add(index) == *b.add(index) })
    }
}

struct OneText;

impl KeyKind for OneText {
    #[inline(always)]
    fn words(_: &MapObject) -> usize {
        1
    }

    #[inline(always)]
    unsafe fn hash(_: &MapObject, key: *const Word) -> u64 {
        let mut hasher = HASHER.build_hasher();
        // SAFETY: the caller passes a key of the map, and `Lookups::of` picks this kind only for keys of one text.
        unsafe { leaves::hash_text(&*key, &mut hasher) };
        hasher.finish()
    }

    #[inline(always)]
    unsafe fn equal(_: &MapObject, a: *const Word, b: *const Word) -> bool {
        // SAFETY: the caller passes keys of the map, and `Lookups::of` picks this kind only for keys of one text.
        unsafe { Text::borrow(&*a) == Text::borrow(&*b) }
    }
}

/// Keys of any other flat shape.
struct Leaves;

impl Leaves {
    #[inline(always)]
    fn of(map: &MapObject) -> &Flat {
        let Body::Map { key, .. } = &map.header.class.body else { unreachable!("not a map") };
        key.flat().expect("the keys are flat")
    }
}

impl KeyKind for Leaves {
    #[inline(always)]
    unsafe fn hash(map: &MapObject, key: *const Word) -> u64 {
        let mut hasher = HASHER.build_hasher();
        // SAFETY: the key has the leaves of the map's keys.
        unsafe { leaves::hash(Leaves::of(map), key, nan(map), &mut hasher) };
        hasher.finish()
    }

    #[inline(always)]
    unsafe fn equal(map: &MapObject, a: *const Word, b: *const Word) -> bool {
        // SAFETY: both keys have the leaves of the map's keys.
        unsafe { leaves::equal(Leaves::of(map), a, b) }
    }
}

/// Keys of a shape that is not flat.
struct Walked;

impl KeyKind for Walked {
    unsafe fn hash(map: &MapObject, key: *const Word) -> u64 {
        // SAFETY: the key is a value of the shape of the map's keys.
        walk::hash(unsafe { ValueRef::new(map.shapes().0, key) }, nan(map))
    }

    unsafe fn equal(map: &MapObject, a: *const Word, b: *const Word) -> bool {
        // SAFETY: both keys are values of the shape of the map's keys.
        let [a, b] = [a, b].map(|key| unsafe { ValueRef::new(map.shapes().0, key) });
        walk::compare(a, b, Comparison::Equality) == Some(Ordering::Equal)
    }
}

/// Returns the hash of a key, and its position if the map has it.
///
/// # Safety
/// The map's keys are of this kind, and `key` points to one.
#[inline(always)]
unsafe fn search<K: KeyKind>(map: &MapObject, key: *const Word) -> (Hash, Option<usize>) {
    // SAFETY: `key` is of the map's type. The index tries only positions that are in use, and each of those has an
    // entry that starts with a key.
    unsafe {
        let hash = Hash::new(K::hash(map, key));
        let position = map.index.find(
            hash,
            #[inline(always)]
            |position| K::equal(map, key, map.entries.as_ptr().add(position * map.stride)),
        );
        (hash, position)
    }
}

/// # Safety
/// The map's keys are of this kind, and `key` points to one.
unsafe fn locate<K: KeyKind>(map: &MapObject, key: *const Word) -> Option<(Hash, usize)> {
    // SAFETY: the map's keys are of this kind, and `key` points to one.
    let (hash, position) = unsafe { search::<K>(map, key) };
    Some((hash, position?))
}

/// # Safety
/// `map` is a live map whose keys are of this kind, and `key` points to one.
unsafe extern "C" fn find<K: KeyKind>(map: Word, key: *const Word) -> *mut Word {
    // SAFETY: the map is live and its keys are of this kind. A position in use has an entry, whose value follows its key.
    unsafe {
        let map = &*(map as *const MapObject);
        match search::<K>(map, key).1 {
            Some(position) => map.entries.as_ptr().add(position * map.stride + K::words(map)).cast_mut(),
            None => std::ptr::null_mut(),
        }
    }
}

/// # Safety
/// `map` is a map with no other reference whose keys are of this kind, and `key` points to one outside it.
unsafe extern "C" fn find_or_add<K: KeyKind>(map: Word, key: *const Word) -> *mut Word {
    // SAFETY: nothing else refers to the map, and its keys are of this kind. A position in use has an entry, whose
    // value follows its key.
    unsafe {
        let map = &mut *(map as *mut MapObject);
        match search::<K>(map, key) {
            (_, Some(position)) => map.entries.as_mut_ptr().add(position * map.stride + K::words(map)),
            (hash, None) => map.append(hash, key),
        }
    }
}
