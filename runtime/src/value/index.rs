//! The index of a map: from the hash of a key to the positions of the entries that may have that key.
//!
//! The top byte of a hash is its *tag*, and one word of tags is matched at once. An index of up to eight positions is
//! one such word, with a byte for each position. A larger one has *buckets*, each of which keeps its tags and its
//! positions within one cache line. A hash goes to the bucket that its low bits name, or to the next one that has room.

use std::ops::Range;

use smallvec::SmallVec;

/// The positions of an index that has no buckets.
const FEW: usize = 8;
const SLOTS: usize = 6;

/// The positions that an index has for each of its buckets. With more, lookups would often go on to a second bucket.
/// It is less than [`SLOTS`], so some bucket never overflows, and every search ends.
const LOAD: usize = 4;

const LOW_BITS: u64 = u64::from_le_bytes([0x01; 8]);
const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);

/// The bit of a bucket's tags which says that a hash has passed the bucket because it was full.
const OVERFLOWED: u64 = 1 << 56;

/// The part of a key's hash that the index uses. Its top bit is set, so neither it nor its tag is zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Hash(u32);

impl Hash {
    const HOLE: Hash = Hash(0);

    #[inline(always)]
    pub(super) fn new(hash: u64) -> Hash {
        Hash(hash as u32 | 1 << 31)
    }

    #[inline(always)]
    fn tag(self) -> u64 {
        (self.0 >> 24).into()
    }

    /// Returns each byte of a word that is this hash's tag, and rarely another tag. It never returns a byte whose top
    /// bit is clear.
    #[inline(always)]
    fn matches(self, tags: u64) -> impl Iterator<Item = usize> {
        let differences = tags ^ (self.tag() * LOW_BITS);
        let mut found = differences.wrapping_sub(LOW_BITS) & !differences & HIGH_BITS;
        std::iter::from_fn(move || {
            let byte = std::num::NonZero::new(found)?.trailing_zeros() / 8;
            found &= found - 1;
            Some(byte as usize)
        })
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
struct Bucket {
    /// A byte for each slot, which is zero if the slot is free, and [`OVERFLOWED`].
    tags: u64,
    positions: [u32; SLOTS],
}

#[derive(Clone, Default)]
pub(super) struct Index {
    /// There are none, or a power of two.
    buckets: Box<[Bucket]>,
    /// The tag of each position, while there are no buckets.
    tags: u64,
    /// The hash of each position, by which the buckets are rebuilt without a look at the keys.
    hashes: SmallVec<[Hash; FEW]>,
    /// Every position before this one is a hole.
    first: usize,
}

impl Index {
    /// Returns the number of positions, holes included.
    #[inline]
    pub(super) fn end(&self) -> usize {
        self.hashes.len()
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        FEW.max(self.buckets.len() * LOAD)
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.end() == self.capacity()
    }

    /// Returns whether the holes are worth closing, when `len` positions are in use.
    #[inline]
    pub(super) fn is_sparse(&self, len: usize) -> bool {
        self.end() > FEW.max(2 * len)
    }

    /// Returns the first position from this one on that is not a hole.
    #[inline]
    pub(super) fn position_from(&self, position: usize) -> Option<usize> {
        let start = position.max(self.first);
        Some(start + self.hashes.get(start..)?.iter().position(|&hash| hash != Hash::HOLE)?)
    }

    /// Returns the position for which `is_key` holds. Only positions that are in use are tried.
    #[inline(always)]
    pub(super) fn find(&self, hash: Hash, is_key: impl Fn(usize) -> bool) -> Option<usize> {
        let Some(mask) = self.buckets.len().checked_sub(1) else {
            for position in hash.matches(self.tags) {
                if is_key(position) {
                    return Some(position);
                }
            }
            return None;
        };
        let mut at = hash.0 as usize;
        loop {
            let bucket = &self.buckets[at & mask];
            for slot in hash.matches(bucket.tags) {
                let position = *bucket.positions.get(slot)? as usize;
                if is_key(position) {
                    return Some(position);
                }
            }
            if bucket.tags & OVERFLOWED == 0 {
                return None;
            }
            at += 1;
        }
    }

    /// Gives a hash the next position. The index must not be full.
    #[inline]
    pub(super) fn push(&mut self, hash: Hash) {
        let position = self.end();
        self.hashes.push(hash);
        if self.buckets.is_empty() {
            self.tags |= hash.tag() << (8 * position);
        } else {
            place(&mut self.buckets, hash, position);
        }
    }

    pub(super) fn push_hole(&mut self) {
        assert!(!self.is_full());
        self.first += usize::from(self.first == self.end());
        self.hashes.push(Hash::HOLE);
    }

    pub(super) fn is_hole(&self, position: usize) -> bool {
        self.hashes[position] == Hash::HOLE
    }

    /// Makes a hole of a position that [`Index::find`] has returned for this hash.
    #[inline]
    pub(super) fn remove(&mut self, hash: Hash, position: usize) {
        self.hashes[position] = Hash::HOLE;
        if position == self.first {
            self.first = self.position_from(position + 1).unwrap_or(self.end());
        }
        let Some(mask) = self.buckets.len().checked_sub(1) else {
            self.tags &= !(0xff << (8 * position));
            return;
        };
        for at in hash.0 as usize.. {
            let bucket = &mut self.buckets[at & mask];
            if let Some(slot) = hash.matches(bucket.tags).find(|&slot| bucket.positions[slot] as usize == position) {
                bucket.tags &= !(0xff << (8 * slot));
                return;
            }
        }
    }

    /// Renumbers the `len` positions that are in use from zero, and leaves room for at least half as many again.
    /// `moved` is told of each run of positions that moves down, and where to.
    pub(super) fn rebuild(&mut self, len: usize, mut moved: impl FnMut(Range<usize>, usize)) {
        if len < self.end() {
            let (mut kept, mut next) = (0, 0);
            while let Some(start) = self.position_from(next) {
                let run = self.hashes[start..].iter().take_while(|&&hash| hash != Hash::HOLE).count();
                next = start + run;
                if start > kept {
                    self.hashes.copy_within(start..next, kept);
                    moved(start..next, kept);
                }
                kept += run;
            }
            self.hashes.truncate(kept);
            self.first = 0;
        }
        let capacity = (len + len / 2).next_power_of_two().max(FEW);
        if !(capacity..=2 * capacity).contains(&self.hashes.capacity()) {
            self.hashes.grow(capacity);
        }
        if capacity == FEW {
            self.buckets = Box::default();
            self.tags = self.hashes.iter().rev().fold(0, |tags, hash| tags << 8 | hash.tag());
            return;
        }
        if self.buckets.len() == capacity / LOAD {
            self.buckets.fill(Bucket::default());
        } else {
            // The old buckets go first, so that their memory can serve again.
            self.buckets = Box::default();
            self.buckets = vec![Bucket::default(); capacity / LOAD].into();
        }
        for (position, &hash) in self.hashes.iter().enumerate() {
            place(&mut self.buckets, hash, position);
        }
    }
}

#[inline(always)]
fn place(buckets: &mut [Bucket], hash: Hash, position: usize) {
    let mask = buckets.len() - 1;
    for at in hash.0 as usize.. {
        let bucket = &mut buckets[at & mask];
        let slot = (!bucket.tags & HIGH_BITS).trailing_zeros() as usize / 8;
        if slot < SLOTS {
            bucket.tags |= hash.tag() << (8 * slot);
            bucket.positions[slot] = position as u32;
            return;
        }
        bucket.tags |= OVERFLOWED;
    }
}
