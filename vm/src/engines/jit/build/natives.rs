//! Builds the natives whose common cases take less time than a call. Any other case still calls the native, which
//! alone defines what it means and how it fails.

use kl_compiler::bytecode::{Binary, Call, Native, Type, Unary, WordKind};

use super::builder::{Builder, Expect};
use super::comparisons::compares_by_words;
use super::locations::Words;
use crate::engines::jit::ssa::{Block, Exit, Op, Value};
use crate::image::LinkedOperand;

/// Each text takes several blocks to compare.
fn has_few_texts(ty: &Type) -> bool {
    const MOST_TEXTS: usize = 3;
    ty.words.iter().filter(|&&kind| kind == WordKind::Counted).count() <= MOST_TEXTS
}

impl<'a> Builder<'a> {
    pub(super) fn native(&mut self, native: Native, call: &'a Call, link: LinkedOperand) {
        let words = self.words(call.arguments.iter().map(|argument| argument.reg));
        let first_type = call.arguments.first().map(|first| self.function.registers[first.reg].ty);
        let ascii_test =
            |test| move |this: &mut Self, other| vec![this.ascii_passes(this.word(call.arguments[0].reg), test, other)];
        match (native.name, first_type, &words[..]) {
            ("equal" | "not_equal" | "less" | "less_or_equal", Some(ty), _)
                if compares_by_words(ty, &self.image.program.types) && has_few_texts(&self.image.program.types[ty]) =>
            {
                let holds = self.comparison(native.name, &self.image.program.types[ty].words, &words);
                self.set_word(call.to, holds);
            }
            ("List._remove_last", ..) => self.remove_last(call.to, call.arguments[0].reg),
            ("Map.get", ..) => self.get_from_map(call.to, call.arguments[0].reg, call.arguments[1].reg),
            ("Map.contains", Some(ty), _) => {
                let address = self.find(words[0], ty, call.arguments[1].reg, false);
                let is_there = self.apply_int(Binary::NotEqual, address, 0);
                self.set_word(call.to, is_there);
            }
            ("Map.len", Some(ty), &[map]) => {
                let table = self.locations.of(Words::Table(ty));
                let length = self.add(Op::MapLength(table), &[map]);
                self.set_word(call.to, length);
            }
            ("string.len" | "bytes.len", _, &[text]) => {
                let length =
                    self.text_length(text, if native.name == "bytes.len" { Expect::True } else { Expect::Either });
                self.set_word(call.to, length);
            }
            ("text.character", _, &[text, index]) => {
                let found = self.character(text, index);
                self.set_words([call.to], found);
            }
            ("bytes.get", _, &[text, index]) => {
                let out_of_range = self.new_block(true);
                self.aside(out_of_range, |this| {
                    this.plain_call(call, link, None);
                    this.end(Exit::default());
                });
                let byte = self.checked_byte(text, index, out_of_range);
                self.set_word(call.to, byte);
            }
            ("bytes.set", _, &[bytes, index, byte]) => {
                self.unless_other(call, link, |this, other| vec![this.set_byte(bytes, index, byte, other)]);
            }
            ("bytes.push", _, &[bytes, byte]) => {
                self.unless_other(call, link, |this, other| vec![this.push_byte(bytes, byte, other)]);
            }
            ("text.append", _, &[text, more]) if !matches!(self.graph[more].op, Op::Object(_)) => {
                self.unless_other(call, link, |this, other| vec![this.append_short(text, more, other)]);
            }
            ("string.slice" | "bytes.slice", _, &[text, from, to]) => self.unless_other(call, link, |this, other| {
                vec![this.short_slice(text, from, to, native.name == "string.slice", other)]
            }),
            ("string.from_code_point", _, &[code_point]) => {
                self.unless_other(call, link, |this, other| vec![this.ascii_character(code_point, other)]);
            }
            ("string.is_digit", ..) => self.unless_other(call, link, ascii_test(|each| each.is_ascii_digit())),
            ("string.is_alphabetic", ..) => self.unless_other(call, link, ascii_test(char::is_alphabetic)),
            ("string.is_alphanumeric", ..) => self.unless_other(call, link, ascii_test(char::is_alphanumeric)),
            ("string.is_whitespace", ..) => self.unless_other(call, link, ascii_test(char::is_whitespace)),
            ("string.is_upper", ..) => self.unless_other(call, link, ascii_test(char::is_uppercase)),
            ("string.is_lower", ..) => self.unless_other(call, link, ascii_test(char::is_lowercase)),
            ("float.to_int", _, &[float]) => {
                self.unless_other(call, link, |this, other| vec![this.truncate(float, other)])
            }
            _ => return self.plain_call(call, link, None),
        }
        self.release_lent(call);
    }

    /// Builds the common case of a native, and a call of it for any other. `common` is given the block that makes the
    /// call, and returns the words of the result and of the `inout` arguments.
    fn unless_other(
        &mut self,
        call: &'a Call,
        link: LinkedOperand,
        common: impl FnOnce(&mut Self, Block) -> Vec<Value>,
    ) {
        let [other, end] = [true, false].map(|is_cold| self.new_block(is_cold));
        let words = common(self, other);
        self.go(end, &words);
        self.block = other;
        self.call_and_join(call, link, None, end);
    }

    /// `words` are those of both operands.
    fn comparison(&mut self, name: &str, kinds: &[WordKind], words: &[Value]) -> Value {
        let (left, right) = words.split_at(kinds.len());
        match name {
            "less" => self.are_in_order(Binary::Less, kinds, left, right),
            "less_or_equal" => self.are_in_order(Binary::LessOrEqual, kinds, left, right),
            "equal" => self.are_equal(kinds, left, right),
            _ => {
                let are_equal = self.are_equal(kinds, left, right);
                self.apply_int(Binary::Equal, are_equal, 0)
            }
        }
    }

    fn truncate(&mut self, float: Value, other: Block) -> Value {
        let size = self.add_of_kind(WordKind::Float, Op::Unary(Unary::FloatAbs), &[float]);
        let limit = self.graph.constant(WordKind::Float, (-(i64::MIN as f64)).to_bits());
        let fits = self.apply(Binary::FloatLess, size, limit);
        self.require(fits, other);
        self.add(Op::ToInt, &[float])
    }
}
