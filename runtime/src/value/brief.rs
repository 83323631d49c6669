//! Shows short strings and small ints in registers. A text that is stored in pieces and then read as words makes the
//! processor wait for those stores, and so for every cache miss before them.

use super::{ShapeKind, Text, ValueRef, Word};

/// The start of a text of UTF-8, for as long as it has fewer than 16 bytes.
#[derive(Default)]
pub struct BriefText {
    /// The bytes, which are followed by zeros.
    bytes: u128,
    len: usize,
}

impl BriefText {
    /// Adds a value as `print` shows it. It returns false, and adds nothing, if the value is too long or not simple.
    #[inline(always)]
    pub fn push(&mut self, value: ValueRef<'_>) -> bool {
        let (bytes, len) = match shown_in_word(value) {
            Some((bytes, len)) => (bytes.into(), len),
            None => match value.as_string().map(str::as_bytes).and_then(in_two_words) {
                Some(shown) => shown,
                None => return false,
            },
        };
        if self.len + len >= size_of::<u128>() {
            return false;
        }
        self.bytes |= bytes << (8 * self.len);
        self.len += len;
        true
    }

    #[inline(always)]
    pub fn into_text(self) -> Text {
        Text::of_two_words(self.bytes, self.len)
    }

    /// Goes on in a buffer, which must be empty.
    #[inline]
    pub fn move_to(self, buffer: &mut Vec<u8>) {
        /// With this much room, the parts that follow can mostly be stored as whole words.
        const LEAST_CAPACITY: usize = 256;
        buffer.reserve(LEAST_CAPACITY);
        buffer.extend_from_slice(&self.bytes.to_le_bytes());
        buffer.truncate(self.len);
    }
}

/// Returns from 8 to 15 bytes as the low bytes of a number, and how many they are.
#[inline(always)]
fn in_two_words(bytes: &[u8]) -> Option<(u128, usize)> {
    let [first, last] = [*bytes.first_chunk()?, *bytes.last_chunk()?].map(Word::from_le_bytes);
    let len = bytes.len();
    (len < size_of::<u128>()).then(|| (u128::from(first) | u128::from(last) << (8 * (len - size_of::<Word>())), len))
}

/// Returns what `print` shows of a short string or a small int as the low bytes of a word, and how many they are.
#[inline(always)]
pub(super) fn shown_in_word(value: ValueRef<'_>) -> Option<(Word, usize)> {
    match (value.kind(), value.words()) {
        (ShapeKind::String, &[word]) => Text::unpack(word),
        (ShapeKind::Int, &[int @ ..100_000_000]) => Some(decimal_digits(int)),
        _ => None,
    }
}

/// Returns the digits of a number below 100,000,000 as the low bytes of a word, and how many they are.
#[inline(always)]
fn decimal_digits(number: u64) -> (Word, usize) {
    // Each step splits every lane of the word in two, and divides by a multiplication that is exact in that range.
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let high = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = high | (fours - 100 * high) << 16;
    let high = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    let ones = high | (twos - 10 * high) << 8;
    let leading_zeros = (ones | 1 << 56).trailing_zeros() as usize / 8;
    ((ones | Word::from_le_bytes([b'0'; 8])) >> (8 * leading_zeros), 8 - leading_zeros)
}
