//! Builds the common cases of the natives of strings and bytes. A *short* text is a negative word, which holds up to
//! seven bytes under a top byte of `0x80 | length`. A *long* text is an object.

use kl_compiler::bytecode::{Binary, WordKind};
use kl_runtime::value::Text;

use super::builder::{Builder, Expect};
use super::locations::Words;
use crate::engines::jit::ssa::{Access, Block, Header, Op, Value, Width};

const MOST_SHORT_BYTES: i64 = 7;
/// The position of the top byte.
const TOP: i64 = 56;
const BYTES_OF_SHORT: i64 = (1 << TOP) - 1;
const EMPTY: i64 = i64::MIN;
/// A text of one byte, without that byte.
const ONE_BYTE: i64 = EMPTY | 1 << TOP;
const FIRST_BEYOND_ASCII: i64 = 0x80;

impl Builder<'_> {
    fn header(&mut self, header: Header, long: Value) -> Value {
        self.add(Op::Header(header, Text::class().into()), &[long])
    }

    fn text_access(&mut self, offset: i32, width: Width) -> Access {
        Access { location: self.locations.of(Words::Text), offset, width }
    }

    fn byte_address(&mut self, long: Value, index: Value) -> Value {
        let bytes = self.header(Header::Bytes, long);
        self.add(Op::Item(1, Text::class().into()), &[bytes, index, long])
    }

    fn shift_right(&mut self, word: Value, bits: Value) -> Value {
        self.add(Op::Unsigned(Binary::ShiftRight), &[word, bits])
    }

    fn bits_in(&mut self, bytes: Value) -> Value {
        self.apply_int(Binary::ShiftLeft, bytes, 3)
    }

    fn is_below(&mut self, value: Value, limit: i64) -> Value {
        let limit = self.int(limit);
        self.add(Op::Below, &[value, limit])
    }

    fn short_length(&mut self, short: Value) -> Value {
        let top = self.apply_int(Binary::ShiftRight, short, TOP);
        self.apply_int(Binary::And, top, MOST_SHORT_BYTES)
    }

    /// `expect` says whether the text is likely to be long.
    pub(super) fn text_length(&mut self, text: Value, expect: Expect) -> Value {
        let is_long = self.is_positive(text);
        self.choose(is_long, expect, |this| this.header(Header::Length, text), |this| this.short_length(text))
    }

    fn require_index(&mut self, text: Value, index: Value, otherwise: Block) {
        let length = self.text_length(text, Expect::True);
        let is_within = self.add(Op::Below, &[index, length]);
        self.require(is_within, otherwise);
    }

    pub(super) fn checked_byte(&mut self, text: Value, index: Value, out_of_range: Block) -> Value {
        self.require_index(text, index, out_of_range);
        self.byte(text, index)
    }

    /// The index is in range.
    fn byte(&mut self, text: Value, index: Value) -> Value {
        let of_long = |this: &mut Self| {
            let (address, access) = (this.byte_address(text, index), this.text_access(0, Width::Byte));
            this.add(Op::Load(access), &[address])
        };
        let of_short = |this: &mut Self| {
            let bits = this.bits_in(index);
            let shifted = this.shift_right(text, bits);
            this.apply_int(Binary::And, shifted, 0xff)
        };
        let is_long = self.is_positive(text);
        self.choose(is_long, Expect::True, of_long, of_short)
    }

    /// Returns the eight bytes of a long text that end with the one at an index. Those before its first are of its header.
    fn word_ending_at(&mut self, long: Value, last: Value) -> Value {
        let (address, access) = (self.byte_address(long, last), self.text_access(-7, Width::Word));
        self.add(Op::Load(access), &[address])
    }

    /// Returns the short text of some bytes of a text. They are in range, and there are from one to seven.
    fn short_part(&mut self, text: Value, from: Value, length: Value) -> Value {
        let end = self.apply(Binary::WrappingAdd, from, length);
        let of_long = |this: &mut Self| {
            let last = this.apply_int(Binary::WrappingSubtract, end, 1);
            this.word_ending_at(text, last)
        };
        let of_short = |this: &mut Self| {
            let unused = this.bits_beyond(end);
            this.apply(Binary::ShiftLeft, text, unused)
        };
        let is_long = self.is_positive(text);
        let at_top = self.choose(is_long, Expect::True, of_long, of_short);
        let unused = self.bits_beyond(length);
        let bytes = self.shift_right(at_top, unused);
        let top = self.apply_int(Binary::ShiftLeft, length, TOP);
        let word = self.apply(Binary::Or, bytes, top);
        self.apply_int(Binary::Or, word, EMPTY)
    }

    /// Returns how many bits of a word are left beside this many bytes.
    fn bits_beyond(&mut self, bytes: Value) -> Value {
        let (all, used) = (self.int(64), self.bits_in(bytes));
        self.apply(Binary::WrappingSubtract, all, used)
    }

    /// Returns the character that starts at an index, and the index after it.
    pub(super) fn character(&mut self, text: Value, index: Value) -> [Value; 2] {
        let first = self.byte(text, index);
        let is_ascii = self.is_below(first, FIRST_BEYOND_ASCII);
        let [wide, end] = [(); 2].map(|()| self.new_block(false));
        self.require(is_ascii, wide);
        let found = [self.apply_int(Binary::Or, first, ONE_BYTE), self.apply_int(Binary::Add, index, 1)];
        self.go(end, &found);

        self.block = wide;
        let mut length = self.int(4);
        for first_of_longer in [0xe0, 0xf0] {
            let is_shorter = self.is_below(first, first_of_longer);
            length = self.apply(Binary::Subtract, length, is_shorter);
        }
        let found = [self.short_part(text, index, length), self.apply(Binary::Add, index, length)];
        self.go(end, &found);
        let joined = self.join(end, &[WordKind::Counted, WordKind::Int]);
        [joined[0], joined[1]]
    }

    /// Returns a slice that is short and not empty. One of a string must also start and end between characters.
    pub(super) fn short_slice(&mut self, text: Value, from: Value, to: Value, is_string: bool, other: Block) -> Value {
        let length = self.apply(Binary::WrappingSubtract, to, from);
        let beyond_one = self.apply_int(Binary::WrappingSubtract, length, 1);
        let is_short = self.is_below(beyond_one, MOST_SHORT_BYTES);
        self.require(is_short, other);
        self.require_index(text, from, other);
        let last = self.apply_int(Binary::WrappingSubtract, to, 1);
        self.require_index(text, last, other);
        let part = self.short_part(text, from, length);
        if is_string {
            // Only an ASCII part is taken, which needs no look at the bytes around it.
            let high_bits = self.apply_int(Binary::And, part, 0x0080_8080_8080_8080);
            let is_ascii = self.apply_int(Binary::Equal, high_bits, 0);
            self.require(is_ascii, other);
        }
        part
    }

    /// Returns a number that agrees with the order of texts. Only two long texts can differ and have the same one.
    pub(super) fn sort_key(&mut self, text: Value) -> Value {
        let of_long = |this: &mut Self| {
            let last = this.int(MOST_SHORT_BYTES);
            let first_bytes = this.word_ending_at(text, last);
            this.apply_int(Binary::Or, first_bytes, !BYTES_OF_SHORT)
        };
        let is_long = self.is_positive(text);
        let word = self.choose(is_long, Expect::Either, of_long, |_| text);
        self.add(Op::SwapBytes, &[word])
    }

    /// Returns a text with a short one appended, if the result is short too or fits in place.
    pub(super) fn append_short(&mut self, text: Value, more: Value, other: Block) -> Value {
        let is_short = self.apply_int(Binary::Less, more, 0);
        self.require(is_short, other);
        let added = self.short_length(more);
        let to_long = |this: &mut Self| {
            let is_unique = this.add(Op::IsUnique(None, Text::class().into()), &[text]);
            this.require(is_unique, other);
            let [length, capacity] = [Header::Length, Header::Capacity].map(|header| this.header(header, text));
            let end_of_word = this.apply_int(Binary::Add, length, 8);
            let has_room = this.apply(Binary::LessOrEqual, end_of_word, capacity);
            this.require(has_room, other);
            let (address, access) = (this.byte_address(text, length), this.text_access(0, Width::Word));
            this.add(Op::Store(access), &[address, more]);
            let total = this.apply(Binary::Add, length, added);
            this.add(Op::SetLength(None, Text::class().into()), &[text, total])
        };
        let to_short = |this: &mut Self| {
            let length = this.short_length(text);
            let total = this.apply(Binary::Add, length, added);
            let fits = this.apply_int(Binary::LessOrEqual, total, MOST_SHORT_BYTES);
            this.require(fits, other);
            let (bytes, used) = (this.apply_int(Binary::And, more, BYTES_OF_SHORT), this.bits_in(length));
            let moved = this.apply(Binary::ShiftLeft, bytes, used);
            let top = this.apply_int(Binary::ShiftLeft, added, TOP);
            let longer = this.apply(Binary::WrappingAdd, text, top);
            this.apply(Binary::Or, longer, moved)
        };
        let is_long = self.is_positive(text);
        self.choose(is_long, Expect::Either, to_long, to_short)
    }

    /// Returns the text of one byte, if the number is from zero up to the limit.
    fn text_of_byte(&mut self, number: Value, limit: i64, other: Block) -> Value {
        let is_within = self.is_below(number, limit);
        self.require(is_within, other);
        self.apply_int(Binary::Or, number, ONE_BYTE)
    }

    pub(super) fn ascii_character(&mut self, code_point: Value, other: Block) -> Value {
        self.text_of_byte(code_point, FIRST_BEYOND_ASCII, other)
    }

    pub(super) fn push_byte(&mut self, bytes: Value, byte: Value, other: Block) -> Value {
        let more = self.text_of_byte(byte, 0x100, other);
        self.append_short(bytes, more, other)
    }

    /// Sets a byte of a long text that has one reference. The result is a new value, since it compares as another.
    pub(super) fn set_byte(&mut self, bytes: Value, index: Value, byte: Value, other: Block) -> Value {
        let is_long = self.is_positive(bytes);
        self.require(is_long, other);
        let length = self.header(Header::Length, bytes);
        for condition in [self.add(Op::Below, &[index, length]), self.is_below(byte, 0x100)] {
            self.require(condition, other);
        }
        let is_unique = self.add(Op::IsUnique(None, Text::class().into()), &[bytes]);
        self.require(is_unique, other);
        let (address, access) = (self.byte_address(bytes, index), self.text_access(0, Width::Byte));
        self.add(Op::Store(access), &[address, byte]);
        self.add(Op::SetLength(None, Text::class().into()), &[bytes, length])
    }

    /// Returns whether a text of one ASCII character passes a test.
    pub(super) fn ascii_passes(&mut self, text: Value, test: fn(char) -> bool, other: Block) -> Value {
        let code_point = self.apply_int(Binary::Xor, text, ONE_BYTE);
        let is_ascii = self.is_below(code_point, FIRST_BEYOND_ASCII);
        self.require(is_ascii, other);
        let passing =
            (0..FIRST_BEYOND_ASCII as u8).filter(|&byte| test(byte.into())).map(|byte| 1_u128 << byte).sum::<u128>();
        let [low, high] = [passing as i64, (passing >> 64) as i64].map(|half| self.int(half));
        let is_low = self.is_below(code_point, 64);
        let half = self.add(Op::Select, &[is_low, low, high]);
        let bit = self.apply_int(Binary::And, code_point, 63);
        let shifted = self.shift_right(half, bit);
        self.apply_int(Binary::And, shifted, 1)
    }
}
