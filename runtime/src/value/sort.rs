//! Sorting lists, stably.
//!
//! Ints, floats and short texts are sorted in place as numbers. Any other key is read as a row of *digits*, which are
//! numbers that agree with its order. A digit is packed into one word with the key's index, those words are sorted, and
//! keys that tie go on to their next digit. So most comparisons touch no object.

use smallvec::SmallVec;

use super::compare::total_order;
use super::flat::Leaf;
use super::leaves::{Column, Scalar};
use super::scalar::order_floats;
use super::text::pack;
use super::view::View;
use super::{List, ValueRef, Word, object};

const SIGN: u64 = 1 << 63;

/// The bytes of a text that one digit covers. Its last byte tells whether the text goes on.
const DIGIT_BYTES: usize = 7;

/// Keys that still tie after this many passes are compared instead. More helps keys with longer common prefixes, and
/// wastes more on equal ones.
const MOST_PASSES: usize = 16;

/// This many keys are compared, since a pass over their digits would cost more.
const FEW_KEYS: usize = 4;

/// The indexes of a short list need no allocation.
pub(super) type Indexes = SmallVec<[u64; 32]>;

impl List {
    pub fn sort(&mut self) {
        let item = self.item();
        if self.len() < 2 || item.words == 0 {
            return;
        }
        if item.is_bool() {
            return self.bytes_mut().sort_unstable();
        }
        // Each of these has only one word for each value, so no one can tell whether its sort is stable.
        match item.flat().map(|flat| &*flat.leaves) {
            Some([Leaf::Int]) => sort_as_numbers(self.words_mut(), |word| word ^ SIGN, |number| number ^ SIGN),
            Some([Leaf::Text]) if !self.words().iter().any(|&word| object::is_object(word)) => {
                sort_as_numbers(self.words_mut(), Word::swap_bytes, Word::swap_bytes)
            }
            Some([Leaf::Float]) if !self.words().iter().any(|&word| word == SIGN || f64::from_bits(word).is_nan()) => {
                let float_of = |digit: u64| if digit & SIGN == 0 { !digit } else { digit ^ SIGN };
                sort_as_numbers(self.words_mut(), |word| float_digit(f64::from_bits(word)), float_of)
            }
            Some([Leaf::Float]) => {
                self.words_mut().sort_by(|&a, &b| order_floats(f64::from_bits(a), f64::from_bits(b)))
            }
            _ => self.permute(&mut sorted_indexes(self)),
        }
    }

    /// Puts the items in the order that would sort `keys`, which is as long as this list.
    pub fn sort_like(&mut self, keys: &List) {
        assert_eq!(self.len(), keys.len());
        self.permute(&mut sorted_indexes(keys));
    }

    /// Puts the items in the order of `indexes`, which names each of them once and is overwritten.
    fn permute(&mut self, indexes: &mut [u64]) {
        fn gather<T: Copy>(items: &mut [T], indexes: &mut [u64], pack: fn(T) -> u64, unpack: fn(u64) -> T) {
            for index in indexes.iter_mut() {
                *index = pack(items[*index as usize]);
            }
            for (item, &packed) in items.iter_mut().zip(&*indexes) {
                *item = unpack(packed);
            }
        }
        fn gather_rows<const WORDS: usize>(words: &mut [Word], indexes: &[u64]) {
            let before = SmallVec::<[Word; 128]>::from_slice(words);
            for (to, &from) in words.as_chunks_mut::<WORDS>().0.iter_mut().zip(indexes) {
                *to = before.as_chunks().0[from as usize];
            }
        }
        match self.item().words {
            0 => {}
            1 if self.item().is_bool() => gather(self.bytes_mut(), indexes, u64::from, |packed| packed as u8),
            1 => gather(self.words_mut(), indexes, |word| word, |word| word),
            2 => gather_rows::<2>(self.words_mut(), indexes),
            3 => gather_rows::<3>(self.words_mut(), indexes),
            4 => gather_rows::<4>(self.words_mut(), indexes),
            stride => {
                let words = self.words_mut();
                let before = SmallVec::<[Word; 128]>::from_slice(words);
                for (to, &from) in words.chunks_exact_mut(stride).zip(&*indexes) {
                    to.copy_from_slice(&before[from as usize * stride..][..stride]);
                }
            }
        }
    }
}

/// Sorts words by a number for each, from which the word can be made again.
#[inline(always)]
fn sort_as_numbers(words: &mut [Word], number_of: impl Fn(Word) -> u64, word_of: impl Fn(u64) -> Word) {
    for word in words.iter_mut() {
        *word = number_of(*word);
    }
    sort_numbers(words);
    for word in words {
        *word = word_of(*word);
    }
}

fn sort_numbers(numbers: &mut [u64]) {
    /// Up to this length, comparing every pair without a branch is quicker than mispredicting one for each number.
    const FEW_NUMBERS: usize = 20;
    if numbers.len() > FEW_NUMBERS {
        return numbers.sort_unstable();
    }
    for end in 1..numbers.len() {
        let mut greatest = numbers[end];
        for number in &mut numbers[..end] {
            (*number, greatest) = (greatest.min(*number), greatest.max(*number));
        }
        numbers[end] = greatest;
    }
}

pub(super) fn sorted_indexes(keys: &List) -> Indexes {
    let mut indexes: Indexes = (0..keys.len() as u64).collect();
    let item = keys.item();
    let leaves = item.flat().map(|flat| flat.leaves.len());
    let index_bits = u64::BITS - (keys.len() as u64).leading_zeros();
    Sorter { keys, leaves, index_bits }.sort_tied(&mut indexes, Digit { leaf: 0, byte: 0 }, MOST_PASSES);
    indexes
}

/// The place of a digit in a key.
#[derive(Clone, Copy)]
struct Digit {
    leaf: usize,
    /// The bytes of a text that the digits before have covered.
    byte: usize,
}

impl Digit {
    #[inline(always)]
    fn of(self, scalar: Option<Scalar<'_>>) -> u64 {
        match scalar {
            Some(Scalar::Int(int)) => int as u64 ^ SIGN,
            Some(Scalar::Float(float)) => float_digit(float),
            // A short text has one digit, so it ties with no key that has a second.
            Some(Scalar::ShortText(bytes, len)) => bytes.swap_bytes() | len as u64,
            Some(Scalar::Text(text)) => text_digit(text.get(self.byte..).unwrap_or_default()),
            None => 0,
        }
    }

    /// Returns the place of the next digit, for keys whose digit here ends in the low byte of `number`.
    fn after(self, is_text: bool, number: u64) -> Digit {
        if is_text && usize::from(number as u8) > DIGIT_BYTES {
            Digit { byte: self.byte + DIGIT_BYTES, ..self }
        } else {
            Digit { leaf: self.leaf + 1, byte: 0 }
        }
    }
}

struct Sorter<'a> {
    keys: &'a List,
    /// The number of a key's leaves, if its shape is flat. Any other key has digits only for its leading part.
    leaves: Option<usize>,
    /// The low bits of a packed word, which hold the index.
    index_bits: u32,
}

impl Sorter<'_> {
    /// Sorts rising indexes of keys whose digits before this one are equal.
    #[inline]
    fn sort_tied(&self, indexes: &mut [u64], digit: Digit, passes_left: usize) {
        if indexes.len() < 2 || self.leaves == Some(digit.leaf) {
            return;
        }
        if indexes.len() <= FEW_KEYS || passes_left == 0 {
            return self.sort_by_comparing(indexes);
        }
        match Column::new(self.keys, digit.leaf) {
            Some(column) => self.pass(
                indexes,
                digit,
                passes_left - 1,
                #[inline(always)]
                |index| column.get(index as usize),
            ),
            None if digit.leaf == 0 => {
                self.pass(indexes, digit, passes_left - 1, |index| leading_scalar(self.key(index)))
            }
            None => self.sort_by_comparing(indexes),
        }
    }

    fn sort_by_comparing(&self, indexes: &mut [u64]) {
        indexes.sort_by(|&a, &b| total_order(self.key(a), self.key(b)));
    }

    /// Sorts indexes by one digit, and then those that tie. `scalar` returns the part of a key that has the digit.
    #[inline(never)]
    fn pass<'a>(
        &self,
        indexes: &mut [u64],
        digit: Digit,
        passes_left: usize,
        scalar: impl Fn(u64) -> Option<Scalar<'a>>,
    ) {
        let Some(first) = scalar(indexes[0]) else { return self.sort_by_comparing(indexes) };
        let is_text = matches!(first, Scalar::ShortText(..) | Scalar::Text(_));
        let first = digit.of(Some(first));
        let (mut least, mut greatest, mut varying) = (first, first, 0);
        for &index in &*indexes {
            let number = digit.of(scalar(index));
            least = least.min(number);
            greatest = greatest.max(number);
            varying |= number ^ first;
        }
        if varying == 0 {
            return self.sort_tied(indexes, digit.after(is_text, first), passes_left);
        }
        // The digits of texts that end early all have zeros above their last byte, and bits that never vary can go.
        let gap = (varying >> 8).trailing_zeros().min(55);
        let narrowed = |number: u64| number >> (8 + gap) << 8 | number & 0xff;
        let (least, greatest) = (narrowed(least), narrowed(greatest));
        // Digits that still differ too widely lose their low bits, and those that then tie get another pass.
        let lost_bits = self.index_bits.saturating_sub((greatest - least).leading_zeros());
        for index in indexes.iter_mut() {
            *index |= (narrowed(digit.of(scalar(*index))) - least) >> lost_bits << self.index_bits;
        }
        sort_numbers(indexes);
        for tied in indexes.chunk_by_mut(|a, b| (a ^ b) >> self.index_bits == 0) {
            let number = (tied[0] >> self.index_bits) + least;
            for index in tied.iter_mut() {
                *index &= (1 << self.index_bits) - 1;
            }
            if tied.len() > 1 {
                let next = if lost_bits == 0 { digit.after(is_text, number) } else { digit };
                self.sort_tied(tied, next, passes_left);
            }
        }
    }

    #[inline(always)]
    fn key(&self, index: u64) -> ValueRef<'_> {
        self.keys.get(index as usize).expect("each index is that of a key")
    }
}

#[inline]
fn float_digit(float: f64) -> u64 {
    match float {
        _ if float.is_nan() => u64::MAX,
        ..0.0 => !float.to_bits(),
        _ => float.to_bits() | SIGN,
    }
}

/// Returns the first bytes of a text, and below them their number, or one more if the text goes on.
#[inline]
fn text_digit(text: &[u8]) -> u64 {
    match text.first_chunk() {
        Some(&first) => u64::from_be_bytes(first) & !0xff | (DIGIT_BYTES as u64 + 1),
        None => pack(text).swap_bytes() | text.len() as u64,
    }
}

/// Returns the part of a value that is compared first.
fn leading_scalar(mut value: ValueRef<'_>) -> Option<Scalar<'_>> {
    loop {
        return match value.view() {
            View::Int(int) => Some(Scalar::Int(int)),
            View::Bool(bool) => Some(Scalar::Int(bool.into())),
            View::Float(float) => Some(Scalar::Float(float)),
            View::String(text) => Some(Scalar::Text(text.as_bytes())),
            View::Bytes(bytes) => Some(Scalar::Text(bytes)),
            View::Aggregate { aggregate, tag, .. } if aggregate.variants.len() > 1 => Some(Scalar::Int(tag as i64)),
            View::Aggregate { mut fields, .. } => {
                value = fields.next()?;
                continue;
            }
            _ => None,
        };
    }
}
